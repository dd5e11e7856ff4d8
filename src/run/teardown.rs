//! Ends a run's processes, or with `--keep-running`, stays with them until `stop`.

use std::path::Path;
use std::time::Duration;

use super::Run;
use super::host::Host;
use crate::action::instance::Body;
use crate::action::{ACTION_TIME, Journal};
use crate::clock;
use crate::deploy::directory::Directory;
use crate::process::{keeper, tree};
use crate::verdict::event::{Event, RunError};

/// How long workers get to leave a system that is about to be thrown away.
const COURTESY_TIME: Duration = Duration::from_millis(200);

/// A finished run whose components go on.
pub(crate) struct Kept {
    pub(super) run: Run,
    pub(super) dir: Directory,
}

impl Run {
    /// Does all that comes before the processes are killed, and says whether they stay instead.
    pub(super) async fn wind_down(&self, host: &Host, keep_running: bool) -> bool {
        self.deployment.stop_watching().await;
        let actor = &self.deployment.actor;
        let (outside, started): (Vec<_>, Vec<_>) =
            actor.roster.all().into_iter().partition(|it| matches!(it.body, Body::Outside));
        let keep = keep_running && !started.is_empty() && host.interrupts.first().is_none();
        // Otherwise the workers may be in a system that outlives the run.
        let is_ours = !started.is_empty() && outside.is_empty();

        // What is traced from here on is no part of any check, and a failure here changes nothing.
        let must_leave = self.plan.target.worker.terminal.is_some()
            || (!is_ours && self.deployment.cleanup.is_empty());
        if must_leave && self.workers.have_joined() {
            let limit = if keep || !is_ours { ACTION_TIME } else { COURTESY_TIME };
            let scope = self.deployment.scope();
            tokio::select! {
                left = clock::timeout(limit, self.workers.leave(&scope)) => {
                    if let (Ok(Err(error)), false) = (left, is_ours) {
                        self.recorder.note(error.message);
                    }
                }
                _ = host.interrupts.reach(2) => {}
                () = host.interrupts.orphaned(), if is_ours => {}
            }
        }
        if keep {
            self.workers.close_terminals(Duration::ZERO).await;
            for console in actor.consoles.values() {
                console.close().await;
            }
            match keeper::register(&actor.launcher.dir) {
                Ok(()) if !tree::descendants().is_empty() => return true,
                Ok(()) => keeper::unregister(&actor.launcher.dir),
                Err(error) => self
                    .recorder
                    .record(Event::Erred(RunError::new(format!("cannot keep the run: {error}")))),
            }
        }
        if keep_running && host.interrupts.first().is_none() {
            self.recorder
                .note("nothing is kept running: the run has no process of its own left".into());
        }
        self.workers.silence();
        for error in self.clean_up(host).await {
            self.recorder.record(Event::Erred(error));
        }
        tokio::select! {
            biased;
            () = host.interrupts.orphaned() => {}
            _ = host.interrupts.reach(2) => {}
            () = self.deployment.stop_politely() => {}
        }
        false
    }

    async fn clean_up(&self, host: &Host) -> Vec<RunError> {
        let cleanup = &self.deployment.cleanup;
        if cleanup.is_empty() {
            return Vec::new();
        }
        // The first interrupt is the one that asks for this.
        let impatience = host.interrupts.count().max(1) + 1;
        tokio::select! {
            biased;
            () = host.interrupts.orphaned() => {}
            _ = host.interrupts.reach(impatience) => {
                return vec![RunError::new("the clean-up was cut short")];
            }
            errors = cleanup.run(&host.children) => return errors,
        }
        // Whoever killed the command takes the run for ended, so a slow clean-up must not keep
        // its processes alive.
        host.children.end_all();
        cleanup.run(&host.children).await
    }
}

impl Kept {
    /// Waits for a signal, the last component's end or the directory's, and then ends the rest.
    pub(super) async fn keep(self, host: &Host) {
        // The caller's directory may be deleted or unmounted meanwhile.
        let _ = std::env::set_current_dir("/");
        let deleted = async {
            let mut listener = host.wakeups.listener();
            listener.watch(self.dir.path().parent().map(Path::to_owned).into_iter().collect());
            while !self.dir.is_deleted() {
                listener.changed().await;
            }
        };
        tokio::select! {
            () = host.interrupts.signalled() => {}
            () = host.children.none_left() => {}
            // No `stop` could find this process any more.
            () = deleted => {}
        }
        self.end(host).await;
    }

    pub(super) async fn end(self, host: &Host) {
        self.run.workers.silence();
        self.run.deployment.cleanup.run(&host.children).await;
        self.run.deployment.stop_politely().await;
        host.children.end_all();
        keeper::unregister(self.dir.path());
    }
}

pub(super) fn end_processes(host: &Host, journal: &dyn Journal) {
    let left = host.children.end_all();
    if !left.is_empty() {
        journal.record(Event::Erred(RunError::new(format!(
            "these processes could not be ended: {left:?}"
        ))));
    }
}
