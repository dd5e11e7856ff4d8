//! One run, from its directory to its verdict: deploy, take the steps, tear down.
//!
//! A run only records what happens. When to go on waiting, it asks the checker.

mod check;
mod expect;
pub(crate) mod host;
mod inject;
mod own_reports;
mod readers;
pub(crate) mod recorder;
mod redaction;
mod steps;
mod teardown;
mod tries;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use self::host::{Host, RecoveryTask};
use self::readers::Readers;
use self::recorder::Recorder;
pub(crate) use self::teardown::Kept;
use crate::action::EventSink;
use crate::deploy::cleanup::Cleanup;
use crate::deploy::directory::Directory;
use crate::deploy::{Deployment, Readiness, RunResources};
use crate::plan::Plan;
use crate::plan::programs::MissingProgram;
use crate::process::children::allow_open_files;
use crate::process::keeper;
use crate::report;
use crate::verdict::event::{About, Event, RunError};
use crate::verdict::{Outcome, Text, Verdict};
use crate::worker::Workers;

/// How long `finally` steps may take once the command that the user started is dead.
const ORPHAN_TIME: Duration = Duration::from_secs(1);

/// A run that is yet to be made.
pub(crate) struct Job {
    pub(crate) plan: Rc<Plan>,
    /// What the rehearsal found missing.
    pub(crate) missing: Vec<MissingProgram>,
    /// The run adds its directory and its time.
    pub(crate) about: About,
    pub(crate) keep_running: bool,
}

/// A run that is going on.
pub(crate) struct Run {
    pub(crate) plan: Rc<Plan>,
    pub(crate) recorder: Rc<Recorder>,
    deployment: Deployment,
    workers: Rc<Workers>,
    readers: Rc<Readers>,
    /// By instance: the readiness that a step did not wait for.
    unawaited: RefCell<HashMap<Text, Readiness>>,
    scratch: Option<PathBuf>,
    /// By the file system's clock, which can lag behind the system's.
    began: SystemTime,
}

impl Job {
    /// Takes the scenario's steps, and leaves the history and the reports in `dir`.
    pub(crate) async fn run(&self, host: &Host, dir: Directory) -> (Verdict, Option<Kept>) {
        self.run_with(host, dir, Run::take_steps).await
    }

    /// As [`Job::run`], with `steps` in place of the scenario's.
    pub(crate) async fn run_with(
        &self,
        host: &Host,
        dir: Directory,
        steps: impl AsyncFnOnce(&Run),
    ) -> (Verdict, Option<Kept>) {
        let path = dir.path().to_owned();
        let started = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let about = About { dir: path.to_string_lossy().into(), started, ..self.about.clone() };
        self.remove_results(&path);
        let recorder = match Recorder::create(&path, host.progress.clone()) {
            Ok(recorder) => Rc::new(recorder),
            // Only a history hides secrets, and the command may hold one.
            Err(error) => {
                return (Verdict::of_error(About { command: Vec::new(), ..about }, error), None);
            }
        };
        host.set_recovery(&RecoveryTask::Report(path.clone()));
        recorder.hide(&self.plan.target.secrets(&self.plan.scope));
        self.plan.injections.values().for_each(|changes| recorder.expect_values(changes));
        recorder
            .record(Event::RunStarted { about: Box::new(about), layers: self.plan.layers.clone() });

        let run = self
            .begin(host, &dir, &recorder)
            .inspect_err(|error| recorder.record(Event::Erred(error.clone())))
            .ok();
        let mut keep = false;
        if let Some(run) = &run {
            run.drive(host, steps).await;
            keep = run.wind_down(host, self.keep_running).await;
        }
        if !keep && let Err(error) = teardown::end_processes(host) {
            recorder.record(Event::Erred(error));
        }

        let verdict = recorder.finish();
        if let Some(scratch) = run.as_ref().and_then(|run| run.scratch.as_ref())
            && verdict.outcome() == Outcome::Pass
            && !keep
        {
            let _ = std::fs::remove_dir_all(scratch);
        }
        let own = |verdict: &Verdict| own_reports::write(&self.plan, &path, verdict);
        let verdict = report::write_all_with(&path, verdict, own);
        host.set_recovery(&RecoveryTask::Done);
        (verdict, run.filter(|_| keep).map(|run| Kept { run, dir }))
    }

    /// Removes the reports that an earlier run left in `dir`, and its keeper's record.
    pub(crate) fn remove_results(&self, dir: &Path) {
        keeper::unregister(dir, Vec::new());
        report::remove_all(dir);
        own_reports::remove(&self.plan, dir);
    }

    fn begin(
        &self,
        host: &Host,
        dir: &Directory,
        recorder: &Rc<Recorder>,
    ) -> Result<Run, RunError> {
        if let Some((first, others)) = self.missing.split_first() {
            let mut remedies: Vec<_> =
                self.missing.iter().filter_map(|program| program.remedy.clone()).collect();
            remedies.dedup();
            return Err(RunError::new(first.to_string())
                .with_detail(others.iter().map(ToString::to_string).chain(remedies)));
        }
        host.refusal.clone().map_or(Ok(()), Err)?;
        let plan = &self.plan;
        allow_open_files(1024 + 2 * plan.workers.len() as u64);
        let began =
            std::fs::metadata(dir.path().join(report::HISTORY)).and_then(|file| file.modified());

        let mut resources = RunResources::prepare(plan, dir.path())?;
        recorder.hide(&resources.secrets);
        let (early, scratch) = (resources.scope.clone(), resources.scratch.take());
        let readers = Rc::new(Readers::new(plan.clone(), recorder.clone(), &early)?);
        let attach = readers.clone();
        let tools = (host.children.clone(), host.wakeups.clone());
        let deployment = Deployment::new(
            plan.clone(),
            resources,
            tools,
            recorder.clone(),
            Box::new(move |instance| attach.attach(instance)),
        )?;
        if let Some(cleanup) = deployment.cleanup() {
            host.set_recovery(&RecoveryTask::CleanUp(cleanup));
        }
        let workers =
            Workers::new(deployment.executor.clone(), recorder.clone(), &plan.workers, early);
        let began = began.unwrap_or_else(|_| SystemTime::now());
        Ok(Run {
            plan: plan.clone(),
            recorder: recorder.clone(),
            deployment,
            workers,
            readers,
            unawaited: RefCell::default(),
            scratch: scratch.map(tempfile::TempDir::keep),
            began,
        })
    }
}

impl Run {
    /// Deploys and takes the steps, and then on every path the `finally` steps.
    async fn drive(&self, host: &Host, steps: impl AsyncFnOnce(&Run)) {
        let work = async {
            let renew_will =
                |cleanup: &Cleanup| host.set_recovery(&RecoveryTask::CleanUp(cleanup.clone()));
            self.deployment.bring_up(renew_will).await?;
            steps(self).await;
            host.children.reap();
            self.workers.loss().filter(|_| !self.has_erred()).map_or(Ok(()), Err)
        };
        let cut_short = tokio::select! {
            biased;
            signal = host.interrupts.reach(1) => Some(Event::Interrupted { signal }),
            error = self.deployment.lines_lost() => Some(Event::Erred(error)),
            done = work => done.err().map(Event::Erred),
            error = self.workers.lost() => Some(Event::Erred(error)),
            () = self.recorder.broken() => None,
        };
        self.abandon_step(cut_short);

        let orphaned = async {
            host.interrupts.orphaned().await;
            tokio::time::sleep(ORPHAN_TIME).await;
        };
        // One signal lets them finish, whether it comes before them or among them.
        let insisted = async {
            host.interrupts.reach(1).await;
            self.recorder.note("the `finally` steps go on; another signal ends them".into());
            host.interrupts.reach(2).await;
        };
        let finished = tokio::select! {
            biased;
            () = self.take_finally() => true,
            () = insisted => false,
            () = orphaned => false,
        };
        let is_known = self.recorder.checker().findings().interrupted.is_some();
        if let Some(signal) = host.interrupts.first().filter(|_| !is_known) {
            self.abandon_step(Some(Event::Interrupted { signal }));
        }
        if !finished {
            let error = RunError::new("the `finally` steps were cut short");
            self.abandon_step(Some(Event::Erred(error)));
        }
    }

    fn has_erred(&self) -> bool {
        !self.recorder.checker().findings().errors.is_empty()
    }

    /// Records why the work was cut short, and ends the step that it was in.
    fn abandon_step(&self, why: Option<Event>) {
        let Some(why) = why else {
            return;
        };
        self.recorder.record(why);
        let is_open = self
            .recorder
            .checker()
            .findings()
            .steps
            .last()
            .is_some_and(|step| step.ended_us.is_none());
        if is_open {
            self.recorder.record(Event::StepEnded {});
        }
    }
}
