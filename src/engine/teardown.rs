//! Ends a run's processes, or with `--keep-running`, stays with them until `stop`.

use std::time::Duration;

use super::Run;
use super::host::Host;
use crate::action::instance::Body;
use crate::action::{ACTION_TIME, EventSink};
use crate::clock;
use crate::deploy::directory::{Directory, LOGS};
use crate::follow::flush_relays;
use crate::process::{keeper, tree};
use crate::verdict::event::{Event, RunError};

/// How long workers get to leave a system that is about to be thrown away.
const COURTESY_TIME: Duration = Duration::from_millis(200);

/// How long a directory may take to be emptied, once the keeper's record has gone from it.
const EMPTYING_TIME: Duration = Duration::from_secs(1);

/// A finished run whose components go on.
pub(crate) struct Kept {
    pub(super) run: Run,
    pub(super) dir: Directory,
}

impl Run {
    /// Does all that comes before the processes are killed, and says whether they stay instead.
    pub(super) async fn wind_down(&self, host: &Host, keep_running: bool) -> bool {
        self.deployment.stop_watching().await;
        if let Some(error) = self.deployment.lines_lost_by_now()
            && !self.has_erred()
        {
            self.recorder.record(Event::Erred(error));
        }
        let executor = &self.deployment.executor;
        let (outside, started): (Vec<_>, Vec<_>) =
            executor.registry.all().into_iter().partition(|it| matches!(it.body, Body::Outside));
        let keep = keep_running && !started.is_empty() && host.interrupts.first().is_none();
        // Otherwise the workers may be in a system that outlives the run.
        let is_ours = !started.is_empty() && outside.is_empty();

        // What is traced from here on is no part of any check, and a failure here changes nothing.
        let must_leave = self.plan.target.worker.terminal.is_some()
            || (!is_ours && self.deployment.cleanup().is_none());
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
            for console in executor.consoles.values() {
                console.close().await;
            }
            match keeper::register(&executor.launcher.dir) {
                Ok(()) if !tree::descendants().is_empty() => return true,
                Ok(()) => keeper::unregister(&executor.launcher.dir, Vec::new()),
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
        let Some(cleanup) = self.deployment.cleanup() else {
            return Vec::new();
        };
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
        let dir = self.dir.lasting_path();
        let record = keeper::record(&dir);
        let mut listener = host.wakeups.listener();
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
            () = host.interrupts.signalled() => {}
            () = host.children.none_left() => {}
            // No `stop` could find this process any more.
            () = emptied => {}
        }
        self.end(host).await;
    }

    pub(super) async fn end(self, host: &Host) {
        self.run.workers.silence();
        let mut errors = match self.run.deployment.cleanup() {
            Some(cleanup) => cleanup.run(&host.children).await,
            None => Vec::new(),
        };
        self.run.deployment.stop_politely().await;
        errors.extend(end_processes(host).err());
        let lines = |error: RunError| {
            let detail = error.detail.into_iter().map(|line| format!("  {line}"));
            [error.message].into_iter().chain(detail)
        };
        let failures: Vec<_> = errors.into_iter().flat_map(lines).collect();
        // Someone still listens if the run was interrupted just as it was to be kept.
        failures.iter().for_each(|line| host.progress.say(line));
        keeper::unregister(&self.dir.lasting_path(), failures);
    }
}

pub(super) fn end_processes(host: &Host) -> Result<(), RunError> {
    let left = host.children.end_all();
    flush_relays();
    if left.is_empty() {
        return Ok(());
    }
    Err(RunError::new(format!("these processes could not be ended: {left:?}")))
}
