//! With `--keep-running`, the orchestrator stays with the components until `stop`.

use std::time::Duration;

use tokio::net::{UnixListener, UnixStream};

use super::PreparedRun;
use super::attach::{self, KeptSystem};
use super::orchestrator::Orchestrator;
use super::testbed::Testbed;
use crate::deploy::directory::{Directory, LOGS};
use crate::process::keeper;
use crate::report::progress::Progress;
use crate::verdict::event::RunError;

/// How long a directory may take to be emptied, once the keeper's record has gone from it.
const EMPTYING_TIME: Duration = Duration::from_secs(1);

/// A finished run whose components go on.
pub(crate) struct KeptRun {
    pub(super) system: KeptSystem,
    dir: Directory,
    /// `None` if the directory cannot hold a socket.
    listener: Option<UnixListener>,
}

impl KeptRun {
    pub(super) fn new(
        run: &PreparedRun,
        testbed: Testbed,
        dir: Directory,
        progress: &Progress,
    ) -> Self {
        let listener = attach::listen(&dir.lasting_path()).inspect_err(|error| {
            progress.say(&format!("warning: no run can attach to this one: {error}"));
        });
        Self { system: KeptSystem::new(run, testbed), dir, listener: listener.ok() }
    }

    /// Makes the runs that attach, until a signal, the last component's end or the directory's.
    /// Then it ends the rest.
    pub(super) async fn keep(mut self, orchestrator: &Orchestrator) {
        let (mut awaits_restart, mut accepted) = (false, None);
        loop {
            // The caller's directory may be deleted or unmounted meanwhile.
            let _ = std::env::set_current_dir("/");
            let (Some(client), Some(listener)) =
                (self.next_client(orchestrator, awaits_restart, accepted).await, &self.listener)
            else {
                break;
            };
            accepted = attach::serve(&mut self.system, orchestrator, listener, client).await;
            // A bad build of the only component must not cost the user the system.
            awaits_restart = !orchestrator.children.reap();
        }
        self.end(orchestrator).await;
    }

    /// `None` once there is nothing to keep any more.
    async fn next_client(
        &self,
        orchestrator: &Orchestrator,
        awaits_restart: bool,
        accepted: Option<UnixStream>,
    ) -> Option<UnixStream> {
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
            biased;
            () = orchestrator.interrupts.signalled() => None,
            () = orchestrator.children.none_left(), if !awaits_restart => None,
            // No `stop` could find this process any more.
            () = emptied => None,
            Some(client) = std::future::ready(accepted) => Some(client),
            client = attach::accept(self.listener.as_ref()) => Some(client),
        }
    }

    pub(super) async fn end(self, orchestrator: &Orchestrator) {
        drop(self.listener);
        let testbed = &self.system.testbed;
        testbed.workers.silence(&testbed.workers.joined());
        let mut errors = match testbed.deployment.cleanup() {
            Some(cleanup) => cleanup.run(&orchestrator.children).await,
            None => Vec::new(),
        };
        testbed.deployment.send_stop_signals().await;
        errors.extend(orchestrator.end_processes(Some(testbed)).err());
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
