//! Makes several runs, each in a folder of one directory: for scenarios, `--matrix` and `--repeat`.

mod batch;
mod matrix;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, future, stream};

pub(crate) use self::batch::{Batch, Variations};
pub(crate) use self::matrix::Axis;
use super::command_line;
use crate::deploy::EventSink;
use crate::deploy::directory::Directory;
use crate::engine::orchestrator::Orchestrator;
use crate::engine::recorder::Recorder;
use crate::engine::{PreparedRun, RecoveryTask, error_verdict, subprocess};
use crate::process::children::allow_open_files;
use crate::report::{self, HISTORY};
use crate::secrets::Secrets;
use crate::verdict::Verdict;
use crate::verdict::event::{About, Event};
use crate::verdict::lines::list;

/// Leaves a history that lists the runs, and reports that cover them all, in `dir`.
async fn run_all(orchestrator: &Orchestrator, dir: &Path, batch: &Batch) -> Verdict {
    let Batch { runs, parallel, .. } = batch;
    allow_open_files(1024 + 2 * *parallel as u64);
    let secrets = Secrets::default();
    runs.iter().for_each(|run| secrets.add(&run.plan.target.secrets(&run.plan.scope)));
    batch.first().remove_results(dir);
    let about =
        About { command: command_line::as_typed(&batch.first().plan.target), ..batch.about() };
    let recorder = match Recorder::start(orchestrator, dir, about, &[], &secrets) {
        Ok(recorder) => recorder,
        Err(verdict) => return *verdict,
    };
    if !batch.skipped.is_empty() {
        recorder.note(format!("--skip has left out {}", list(&batch.skipped, usize::MAX)));
    }
    // The command's own `about` has the entries once for all.
    let planned = |run: &PreparedRun| About { known: Vec::new(), ..run.request.about.clone() };
    let planned = runs.iter().map(planned).collect();
    recorder.record(Event::RunsPlanned { runs: planned });
    runs.iter().for_each(|run| remove_old_results(run, &dir.join(name(run))));

    let (interrupts, progress) = (&orchestrator.interrupts, &orchestrator.progress);
    let mut finished = stream::iter(runs.iter().enumerate())
        .take_while(|_| future::ready(interrupts.first().is_none()))
        .map(async |(index, run)| {
            recorder.record(Event::NextRun { name: name(run).into() });
            (index, run_one(orchestrator, run, &dir.join(name(run)), *parallel > 1).await)
        })
        .buffer_unordered(*parallel);
    // A run that ends early waits here, so that the output keeps its order.
    let mut unprinted = BTreeMap::new();
    let mut verdicts = HashMap::new();
    loop {
        if *parallel > 1 {
            let done = verdicts.len() + unprinted.len();
            progress.set_status(format!("{done} of {} runs are done", runs.len()));
        }
        let Some((index, result)) = finished.next().await else {
            break;
        };
        unprinted.insert(index, result);
        while let Some((verdict, printed)) = unprinted.remove(&verdicts.len()) {
            let (number, name) = (verdicts.len() + 1, name(&runs[verdicts.len()]));
            progress.write(printed);
            progress.tell(&format!(
                "run {number} of {}, {name}: {}",
                runs.len(),
                verdict.outcome()
            ));
            verdicts.insert(name, verdict);
        }
    }
    let is_recorded = verdicts.values().any(|verdict| verdict.findings.interrupted.is_some());
    if let Some(signal) = interrupts.first().filter(|_| !is_recorded) {
        recorder.record(Event::Interrupted { signal });
    }
    let verdict = report::write_all(dir, recorder.finish_with(|name| verdicts.remove(name)));
    orchestrator.set_recovery(&RecoveryTask::Done);
    verdict
}

fn name(run: &PreparedRun) -> &str {
    run.request.about.name.as_deref().unwrap_or_default()
}

/// An earlier command's results must not be taken for those of a run that is not made.
fn remove_old_results(run: &PreparedRun, folder: &Path) {
    if folder.is_dir()
        && let Ok(_lock) = Directory::claim(Some(folder))
    {
        run.remove_results(folder);
        let _ = fs::remove_file(folder.join(HISTORY));
    }
}

/// The verdict, and what the run has printed but not shown yet.
async fn run_one(
    orchestrator: &Orchestrator,
    run: &PreparedRun,
    folder: &Path,
    in_subprocess: bool,
) -> (Verdict, String) {
    let before = entries(folder);
    let (verdict, printed) = if in_subprocess {
        let input = subprocess::Input {
            request: run.request.clone(),
            fingerprint: subprocess::fingerprint(&run.plan.target, &run.plan.scenario),
            dir: folder.into(),
            verbosity: orchestrator.progress.verbosity(),
        };
        subprocess::run(orchestrator, input, future::pending()).await
    } else {
        let verdict = match Directory::claim(Some(folder)) {
            Ok(folder) => run.run(orchestrator, folder).await.0,
            Err(error) => error_verdict(&run.request.about, error),
        };
        (verdict, String::new())
    };
    if report::keeps_only_history(&verdict) {
        // `check` needs the history, and what was there before is not ours.
        for path in entries(folder).difference(&before).filter(|path| !path.ends_with(HISTORY)) {
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        }
    }
    (verdict, printed)
}

fn entries(folder: &Path) -> HashSet<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
