//! Keeps the workers alive, beside whatever step is being taken.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use super::Workers;
use crate::action::TRY_TIME;
use crate::verdict::event::RunError;

/// The time between two rounds of keep-alives, unless the target gives one.
const KEEPALIVE_EVERY: Duration = Duration::from_secs(10);

impl Workers {
    /// Starts the keep-alives; `at_once` does not wait for the first round.
    pub(crate) fn keep_alive(self: &Rc<Self>, at_once: bool) {
        self.silence();
        let spec = &self.target().worker;
        if spec.keepalive.is_empty() {
            return;
        }
        let every = spec.every.map_or(KEEPALIVE_EVERY, |every| every.0);
        let workers = self.clone();
        let task = tokio::task::spawn_local(async move {
            let mut pause = if at_once { Duration::ZERO } else { every };
            let mut was_failing = false;
            loop {
                tokio::time::sleep(std::mem::replace(&mut pause, every)).await;
                // A scenario may have stopped the very component that takes them.
                let failure = workers.keepalive_round().await;
                if let Some(error) = failure.as_ref().filter(|_| !was_failing) {
                    workers.events.note(format!("a keep-alive failed: {error}"));
                }
                was_failing = failure.is_some();
            }
        });
        self.keepalive.replace(Some(task.abort_handle()));
    }

    /// Gives the first failure, which must not cost the other workers their turn.
    async fn keepalive_round(&self) -> Option<RunError> {
        let first = RefCell::new(None);
        let go_on = |error, _| {
            first.borrow_mut().get_or_insert(error);
            Ok(())
        };
        let _ = self.act_with(&self.target().worker.keepalive, TRY_TIME, go_on).await;
        first.into_inner()
    }

    pub(crate) fn silence(&self) {
        if let Some(task) = self.keepalive.take() {
            task.abort();
        }
    }
}
