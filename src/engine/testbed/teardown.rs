//! Takes a testbed down: the workers leave, the clean-up runs, and the components stop.

use std::time::Duration;

use super::Testbed;
use crate::action::ACTION_TIME;
use crate::clock;
use crate::deploy::instance::Processes;
use crate::engine::orchestrator::Orchestrator;
use crate::process::{keeper, tree};
use crate::verdict::event::{Event, RunError};

/// How long workers get to leave a system that is about to be thrown away.
const QUICK_LEAVE_TIME: Duration = Duration::from_millis(200);

impl Testbed {
    /// Records every death that has happened by now. Later ones are no part of the run.
    pub(in crate::engine) async fn stop_watching(&self) {
        self.logs.close_streams();
        self.deployment.stop_watching().await;
    }

    /// Does all that comes before the processes are killed, and says whether they stay instead.
    pub(in crate::engine) async fn tear_down(
        &self,
        orchestrator: &Orchestrator,
        keep_running: bool,
    ) -> bool {
        self.end_faults();
        let interrupts = &orchestrator.interrupts;
        let (outside, started): (Vec<_>, Vec<_>) = (self.instances().all().into_iter())
            .partition(|instance| matches!(instance.processes, Processes::Outside));
        let keep = keep_running && !started.is_empty() && interrupts.first().is_none();
        // Otherwise the workers may be in a system that outlives the run.
        let started_all = !started.is_empty() && outside.is_empty();

        // What is logged from here on is no part of any check, and a failure here changes nothing.
        let must_leave = self.plan.target.worker.terminal.is_some()
            || (!started_all && self.deployment.cleanup().is_none());
        let joined = self.workers.joined();
        if must_leave && !joined.is_empty() {
            let limit = if keep || !started_all { ACTION_TIME } else { QUICK_LEAVE_TIME };
            tokio::select! {
                left = clock::timeout(limit, self.workers.leave(&joined)) => {
                    if let (Ok(Err(error)), false) = (left, started_all) {
                        self.events.note(error.message);
                    }
                }
                _ = interrupts.wait_for_count(2) => {}
                () = interrupts.orphaned(), if started_all => {}
            }
        }
        if keep && self.register_keeper().await {
            return true;
        }
        if keep_running && interrupts.first().is_none() {
            let note = "nothing is kept running: the run has no process of its own left";
            self.events.note(note.into());
        }
        self.workers.silence(&self.workers.joined());
        for error in self.clean_up(orchestrator).await {
            self.events.record(Event::Erred(error));
        }
        tokio::select! {
            biased;
            () = interrupts.orphaned() => {}
            _ = interrupts.wait_for_count(2) => {}
            () = self.deployment.send_stop_signals() => {}
        }
        false
    }

    /// Closes the terminals, and says whether anything is left to keep.
    async fn register_keeper(&self) -> bool {
        self.close_terminals().await;
        let dir = self.deployment.dir();
        match keeper::register(dir) {
            Ok(()) if !tree::descendants().is_empty() => return true,
            Ok(()) => keeper::unregister(dir, Vec::new()),
            Err(error) => {
                let error = RunError::new(format!("cannot keep the run: {error}"));
                self.events.record(Event::Erred(error));
            }
        }
        false
    }

    /// A worker with a terminal goes with it. Any other stays joined.
    pub(super) async fn close_terminals(&self) {
        if self.plan.target.worker.terminal.is_some() {
            self.workers.close_terminals(&self.workers.names(), Duration::ZERO).await;
        }
        self.deployment.close_terminals().await;
    }

    /// Writes to the logs all that the components have printed.
    pub(in crate::engine) fn flush_output(&self) {
        self.deployment.launcher().relays.flush();
    }

    pub(in crate::engine) fn remove_scratch(&self) {
        if let Some(scratch) = &self.scratch {
            let _ = std::fs::remove_dir_all(scratch);
        }
    }

    async fn clean_up(&self, orchestrator: &Orchestrator) -> Vec<RunError> {
        let Some(cleanup) = self.deployment.cleanup() else {
            return Vec::new();
        };
        // The first interrupt is the one that asks for this.
        let one_more = orchestrator.interrupts.count().max(1) + 1;
        tokio::select! {
            biased;
            () = orchestrator.interrupts.orphaned() => {}
            _ = orchestrator.interrupts.wait_for_count(one_more) => {
                return vec![RunError::new("the clean-up was cut short")];
            }
            errors = cleanup.run(&orchestrator.children) => return errors,
        }
        // Whoever killed the command takes the run for ended, so a slow clean-up must not keep
        // its processes alive.
        orchestrator.children.end_all();
        cleanup.run(&orchestrator.children).await
    }
}
