//! The life of one run: open its history, set up a testbed, take the steps, tear down, report.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use indexmap::IndexSet;

use super::orchestrator::Orchestrator;
use super::recorder::Recorder;
use super::testbed::Testbed;
use super::{KeptRun, RecoveryTask, Request, ScenarioRun, target_reports};
use crate::config::known;
use crate::config::target::Target;
use crate::deploy::EventSink;
use crate::deploy::directory::Directory;
use crate::plan::Plan;
use crate::plan::programs::MissingProgram;
use crate::process::keeper;
use crate::report;
use crate::report::progress::Progress;
use crate::secrets::Secrets;
use crate::source::InputError;
use crate::verdict::event::{About, Event, RunError};
use crate::verdict::{Outcome, Verdict};

/// How long `finally` steps may take once the command that the user started is dead.
const ORPHAN_TIME: Duration = Duration::from_secs(1);

/// A request whose files have been read and checked.
pub(crate) struct PreparedRun {
    pub(crate) request: Request,
    pub(crate) plan: Rc<Plan>,
    /// The target with all its components and layers, whatever their `when` says.
    pub(super) target: Rc<Target>,
    pub(super) missing: Vec<MissingProgram>,
}

impl PreparedRun {
    /// The run directory that the target asks for, if any.
    pub(crate) fn default_dir(&self) -> Result<Option<PathBuf>, InputError> {
        let dir = self.plan.target.dir.as_ref().map(|dir| dir.render(&self.plan.scope));
        Ok(dir.transpose()?.filter(|dir| !dir.is_empty()).map(PathBuf::from))
    }

    /// Takes the scenario's steps, and leaves the history and the reports in `dir`.
    pub(crate) async fn run(
        &self,
        orchestrator: &Orchestrator,
        dir: Directory,
    ) -> (Verdict, Option<KeptRun>) {
        self.run_with(orchestrator, dir, async |run| run.take_all(&self.plan.steps).await).await
    }

    /// As [`PreparedRun::run`], with `steps` in place of the scenario's.
    pub(crate) async fn run_with(
        &self,
        orchestrator: &Orchestrator,
        dir: Directory,
        steps: impl AsyncFnOnce(&ScenarioRun<'_>),
    ) -> (Verdict, Option<KeptRun>) {
        let (plan, path) = (&self.plan, dir.path());
        let secrets = Secrets::default();
        let recorder = match self.begin(orchestrator, path, &secrets) {
            Ok(recorder) => recorder,
            Err(verdict) => return (*verdict, None),
        };
        let testbed = self
            .check_programs()
            .and_then(|()| Testbed::new(plan, orchestrator, path, recorder.clone(), &secrets))
            .inspect_err(|error| recorder.record(Event::Erred(error.clone())))
            .ok();
        let mut is_kept = false;
        if let Some(testbed) = &testbed {
            let run = ScenarioRun::new(testbed, &recorder, !self.request.is_trial);
            run.take_all_on(orchestrator, testbed.bring_up(orchestrator), steps).await;
            is_kept = testbed.tear_down(orchestrator, self.request.keep_running).await;
        }
        if !is_kept && let Err(error) = orchestrator.end_processes(testbed.as_ref()) {
            recorder.record(Event::Erred(error));
        }

        let verdict = recorder.finish();
        if verdict.outcome() == Outcome::Pass && !is_kept {
            testbed.iter().for_each(Testbed::remove_scratch);
        }
        let verdict = self.write_reports(path, verdict, &secrets);
        orchestrator.set_recovery(&RecoveryTask::Done);
        let keep = |testbed| KeptRun::new(self, testbed, dir, &orchestrator.progress);
        (verdict, testbed.filter(|_| is_kept).map(keep))
    }

    /// Starts the history in `dir`, and adds the run's own to `secrets`. If that fails, the error
    /// is the run's verdict.
    pub(super) fn begin(
        &self,
        orchestrator: &Orchestrator,
        dir: &Path,
        secrets: &Secrets,
    ) -> Result<Rc<Recorder>, Box<Verdict>> {
        let plan = &self.plan;
        self.remove_results(dir);
        secrets.add(&plan.target.secrets(&plan.scope));
        let about = self.request.about.clone();
        let recorder = Recorder::start(orchestrator, dir, about, &plan.layers, secrets)?;
        plan.all_steps().for_each(|step| recorder.expect_values(&step.changes));
        if plan.judges_throughout() {
            recorder.record(Event::WatchStarted {});
        }
        Ok(Rc::new(recorder))
    }

    pub(super) fn write_reports(&self, dir: &Path, verdict: Verdict, secrets: &Secrets) -> Verdict {
        let write_own =
            |verdict: &Verdict| target_reports::write(&self.plan, dir, verdict, secrets);
        if self.request.is_trial {
            let errors = write_own(&verdict);
            return verdict.with_errors(errors);
        }
        // A passing round's reports would only be removed again. The target's own are still made,
        // since a mistake in one is an ERROR.
        if report::keeps_only_history(&verdict) && write_own(&verdict).is_empty() {
            return verdict;
        }
        report::write_all_with(dir, verdict, write_own)
    }

    /// Refuses a `--within` for a layer that none of `runs` times, since it could never fail.
    pub(crate) fn check_limits(runs: &[Self]) -> Result<(), InputError> {
        let layers = runs.iter().flat_map(|run| &run.plan.layers);
        let timed =
            IndexSet::<_>::from_iter(layers.filter(|it| it.shows.is_value()).map(|it| &*it.name));
        let limits = runs.iter().take(1).flat_map(|run| &run.request.about.within);
        match limits.flat_map(|within| within.layers.keys()).find(|it| !timed.contains(it.as_str()))
        {
            Some(name) => Err(InputError::new(format!(
                "`--within` cannot time `{name}` in this run"
            ))
            .hint(format!("name a layer that shows values: {}", Vec::from_iter(timed).join(", ")))),
            None => Ok(()),
        }
    }

    /// Warns of names in `--known` that look misspelt. All `runs` have the same entries.
    pub(crate) fn warn_of_misspellings(runs: &[Self], progress: &Progress) {
        let scenarios = Vec::from_iter(runs.iter().map(|run| run.plan.scenario.name.as_str()));
        if let Some(Self { request, target, .. }) = runs.first() {
            let warnings = known::misspellings(&request.about.known, target, &scenarios);
            warnings.iter().for_each(|warning| progress.say(warning));
        }
    }

    /// Refuses the user's values if the scenario would not inject them.
    pub(crate) fn check_takes_values(&self) -> Result<(), InputError> {
        match self.plan.takes_values() {
            true => Ok(()),
            false => Err(takes_no_values(&format!("the scenario `{}`", self.plan.scenario.name))),
        }
    }

    /// Removes the reports that an earlier run left in `dir`, and its keeper's record.
    pub(crate) fn remove_results(&self, dir: &Path) {
        keeper::unregister(dir, Vec::new());
        report::remove_all(dir);
        target_reports::remove(&self.plan, dir);
    }

    pub(super) fn check_programs(&self) -> Result<(), RunError> {
        let Some((first, others)) = self.missing.split_first() else {
            return Ok(());
        };
        let mut remedies: Vec<_> =
            self.missing.iter().filter_map(|program| program.remedy.clone()).collect();
        remedies.dedup();
        Err(RunError::new(first.to_string())
            .with_detail(others.iter().map(ToString::to_string).chain(remedies)))
    }
}

impl ScenarioRun<'_> {
    /// Takes `steps` once the system is up, then the `finally` steps, and then stops watching.
    pub(super) async fn take_all_on(
        &self,
        orchestrator: &Orchestrator,
        bring_up: impl Future<Output = Result<(), RunError>>,
        steps: impl AsyncFnOnce(&ScenarioRun<'_>),
    ) {
        take_steps(self, orchestrator, bring_up, steps).await;
        take_finally_steps(self, orchestrator).await;
        self.testbed.stop_watching().await;
        self.record_first_error(self.testbed.lost_lines());
    }
}

/// Deploys and takes the steps, unless an interrupt or a fault of the testbed comes first.
async fn take_steps(
    run: &ScenarioRun<'_>,
    orchestrator: &Orchestrator,
    bring_up: impl Future<Output = Result<(), RunError>>,
    steps: impl AsyncFnOnce(&ScenarioRun<'_>),
) {
    let work = async {
        bring_up.await?;
        run.watching(steps(run)).await;
        run.record_first_error(run.testbed.lost_worker());
        run.record_first_error(run.testbed.unused_link().filter(|_| run.has_passed()));
        Ok(())
    };
    let cut_short = tokio::select! {
        biased;
        signal = orchestrator.interrupts.wait_for_count(1) => Some(Event::Interrupted { signal }),
        error = run.testbed.wait_for_lost_lines() => Some(Event::Erred(error)),
        done = work => done.err().map(Event::Erred),
        error = run.testbed.wait_for_lost_worker() => Some(Event::Erred(error)),
        () = run.recorder.write_fails() => None,
    };
    cut_short.into_iter().for_each(|why| run.abandon_step(why));
    // The steps that were to end the faults are skipped, and `finally` needs a system that answers.
    if !run.has_passed() {
        run.testbed.end_faults();
    }
}

async fn take_finally_steps(run: &ScenarioRun<'_>, orchestrator: &Orchestrator) {
    let interrupts = &orchestrator.interrupts;
    let orphaned = async {
        interrupts.orphaned().await;
        tokio::time::sleep(ORPHAN_TIME).await;
    };
    // One signal lets them finish, whether it comes before them or among them.
    let second_signal = async {
        interrupts.wait_for_count(1).await;
        run.recorder.note("the `finally` steps go on; another signal ends them".into());
        interrupts.wait_for_count(2).await;
    };
    let finished = tokio::select! {
        biased;
        () = run.take_finally(&run.plan().finally) => true,
        () = second_signal => false,
        () = orphaned => false,
    };
    let is_recorded = run.findings().interrupted.is_some();
    if let Some(signal) = interrupts.first().filter(|_| !is_recorded) {
        run.abandon_step(Event::Interrupted { signal });
    }
    if !finished {
        run.abandon_step(Event::Erred(RunError::new("the `finally` steps were cut short")));
    }
}

/// For a run that has no history. Its command is left out, since only a history hides secrets.
pub(crate) fn error_verdict(about: &About, error: RunError) -> Verdict {
    Verdict::of_error(About { command: Vec::new(), ..about.clone() }, error)
}

pub(crate) fn takes_no_values(who: &str) -> InputError {
    InputError::new(format!("{who} injects only values of its own"))
        .hint("leave NAME=VALUE and --from out")
}
