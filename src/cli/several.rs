//! Makes several runs, one after another, each in a folder of one directory.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::again;
use crate::action::EventSink;
use crate::deploy::directory::Directory;
use crate::engine::Job;
use crate::engine::host::{Host, RecoveryTask};
use crate::engine::recorder::Recorder;
use crate::report::{self, HISTORY};
use crate::verdict::Verdict;
use crate::verdict::event::{About, Event};

/// What the runs have in common.
pub(super) fn about(first: &About) -> About {
    About {
        target: first.target.clone(),
        label: first.label.clone(),
        version: first.version.clone(),
        strict: first.strict,
        ..About::default()
    }
}

/// Leaves a history that lists the runs, and reports that cover them all, in `dir`.
pub(super) async fn run(host: &Host, dir: &Path, about: About, jobs: Vec<Job>) -> Verdict {
    let started = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let about = About { dir: dir.to_string_lossy().into(), started, ..about };
    jobs.iter().take(1).for_each(|job| job.remove_results(dir));
    let recorder = match Recorder::create(dir, host.progress.clone()) {
        Ok(recorder) => recorder,
        Err(error) => return Verdict::of_error(About { command: Vec::new(), ..about }, error),
    };
    host.set_recovery(&RecoveryTask::Report(dir.into()));
    let secrets: Vec<_> =
        jobs.iter().flat_map(|job| job.plan.target.secrets(&job.plan.scope)).collect();
    recorder.hide(&secrets);
    let command = jobs.first().map(|job| again::typed(&job.plan.target)).unwrap_or_default();
    let about = Box::new(About { command, ..about });
    recorder.record(Event::RunStarted { about, layers: Vec::new() });
    recorder
        .record(Event::RunsPlanned { runs: jobs.iter().map(|job| job.about.clone()).collect() });

    let name = |job: &Job| job.about.name.clone().unwrap_or_default();
    // An earlier command's results must not be left to pass for those of a run that is not made.
    for job in &jobs {
        let folder = dir.join(name(job));
        if folder.is_dir()
            && let Ok(_unused) = Directory::claim(Some(&folder))
        {
            job.remove_results(&folder);
            let _ = fs::remove_file(folder.join(HISTORY));
        }
    }

    let all = jobs.len();
    let mut verdicts = HashMap::new();
    for (number, job) in (1..).zip(jobs) {
        if let Some(signal) = host.interrupts.first() {
            recorder.record(Event::Interrupted { signal });
            break;
        }
        let (name, folder) = (name(&job), dir.join(name(&job)));
        recorder.record(Event::NextRun { name: name.clone() });
        let claimed = match Directory::claim(Some(&folder)) {
            Ok(claimed) => claimed,
            Err(error) => {
                recorder.record(Event::Erred(error));
                continue;
            }
        };
        let found = entries(&folder);
        let (verdict, _) = job.run(host, claimed).await;
        host.progress.tell(&format!("run {number} of {all}, {name}: {}", verdict.outcome()));
        if report::keeps_only_history(&verdict) {
            thin_out(&folder, &found);
        }
        let was_interrupted = verdict.findings.interrupted.is_some();
        verdicts.insert(name, verdict);
        if was_interrupted {
            break;
        }
    }
    let verdict = report::write_all(dir, recorder.finish_with(|name| verdicts.remove(name)));
    host.set_recovery(&RecoveryTask::Done);
    verdict
}

/// Keeps the history, which `check` needs, and what was `found` in the folder before the run.
fn thin_out(folder: &Path, found: &HashSet<PathBuf>) {
    for path in entries(folder).difference(found).filter(|path| !path.ends_with(HISTORY)) {
        let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    }
}

fn entries(folder: &Path) -> HashSet<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
