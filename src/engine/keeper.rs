//! With `--keep-running`, the orchestrator stays with the components until `stop`.

use std::time::Duration;

use super::orchestrator::Orchestrator;
use super::testbed::Testbed;
use crate::deploy::directory::{Directory, LOGS};
use crate::process::keeper;
use crate::verdict::event::RunError;

/// How long a directory may take to be emptied, once the keeper's record has gone from it.
const EMPTYING_TIME: Duration = Duration::from_secs(1);

/// A finished run whose components go on.
pub(crate) struct KeptRun {
    pub(super) testbed: Testbed,
    pub(super) dir: Directory,
}

impl KeptRun {
    /// Waits for a signal, the last component's end or the directory's, and then ends the rest.
    pub(super) async fn keep(self, orchestrator: &Orchestrator) {
        // The caller's directory may be deleted or unmounted meanwhile.
        let _ = std::env::set_current_dir("/");
        let dir = self.dir.lasting_path();
        let record = keeper::record(&dir);
        let mut listener = orchestrator.wakeups.listener();
        let emptied = async {
            listener.watch(vec![record.clone()]);
            while record.exists() {
                listener.changed().await;
            }
            // The clean-up must not start among files that are about to go.
            listener.watch(vec![dir.clone()]);
            let _ = tokio::time::timeout(EMPTYING_TIME, async {
                while dir.join(LOGS).exists() {
                    listener.changed().await;
                }
            })
            .await;
        };
        tokio::select! {
            () = orchestrator.interrupts.signalled() => {}
            () = orchestrator.children.none_left() => {}
            // No `stop` could find this process any more.
            () = emptied => {}
        }
        self.end(orchestrator).await;
    }

    pub(super) async fn end(self, orchestrator: &Orchestrator) {
        self.testbed.workers.silence(&self.testbed.workers.joined());
        let mut errors = match self.testbed.deployment.cleanup() {
            Some(cleanup) => cleanup.run(&orchestrator.children).await,
            None => Vec::new(),
        };
        self.testbed.deployment.send_stop_signals().await;
        errors.extend(orchestrator.end_processes(Some(&self.testbed)).err());
        let lines = |error: RunError| {
            let detail = error.detail.into_iter().map(|line| format!("  {line}"));
            [error.message].into_iter().chain(detail)
        };
        let failures: Vec<_> = errors.into_iter().flat_map(lines).collect();
        // Someone still listens if the run was interrupted just as it was to be kept.
        failures.iter().for_each(|line| orchestrator.progress.say(line));
        keeper::unregister(&self.dir.lasting_path(), failures);
    }
}
