//! What the guardian does if the orchestrator is killed.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::deploy::cleanup::Cleanup;
use crate::process::children::Children;
use crate::process::tree;
use crate::report::{self, HISTORY, stored};
use crate::verdict::Verdict;
use crate::verdict::event::RunError;

#[derive(Serialize, Deserialize)]
pub(crate) enum RecoveryTask {
    /// Write the reports of the history in this directory.
    Report(PathBuf),
    /// It replaces an earlier one of the same run.
    CleanUp(Cleanup),
    /// Remove this folder of the run's own.
    Remove(PathBuf),
    /// The latest run has finished its own clean-up and reports.
    Done,
}

/// The tasks that the guardian would have to do now, in the order in which they came.
#[derive(Default)]
pub(super) struct Recovery(Vec<RecoveryTask>);

impl Recovery {
    pub(super) fn update(&mut self, task: RecoveryTask) {
        let tasks = &mut self.0;
        match task {
            RecoveryTask::Done => {
                let latest = tasks.iter().rposition(|task| matches!(task, RecoveryTask::Report(_)));
                tasks.truncate(latest.unwrap_or_default());
            }
            RecoveryTask::CleanUp(_) => {
                tasks.pop_if(|last| matches!(last, RecoveryTask::CleanUp(_)));
                tasks.push(task);
            }
            RecoveryTask::Report(_) | RecoveryTask::Remove(_) => tasks.push(task),
        }
    }

    /// Does the tasks, the latest first, and returns what failed.
    pub(super) fn run(self) -> Vec<RunError> {
        let mut errors = Vec::new();
        for task in self.0.into_iter().rev() {
            match task {
                RecoveryTask::CleanUp(cleanup) => {
                    let cleaned = block_on(async { Ok(cleanup.run(&Children::new()?).await) });
                    errors.extend(cleaned.unwrap_or_else(|error| {
                        vec![RunError::new(format!("clean-up failed: {error}"))]
                    }));
                }
                RecoveryTask::Report(dir) => {
                    let verdict = stored::judge(&dir.join(HISTORY));
                    report::write_all(&dir, verdict.unwrap_or_else(|_| Verdict::from_history("")));
                }
                RecoveryTask::Remove(folder) => drop(std::fs::remove_dir_all(folder)),
                RecoveryTask::Done => {}
            }
        }
        tree::end_all();
        errors
    }
}

pub(super) fn block_on<T>(work: impl Future<Output = std::io::Result<T>>) -> std::io::Result<T> {
    // One thread: a child's id is then never reaped, and free again, while we signal it.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio::task::LocalSet::new().block_on(&runtime, work)
}
