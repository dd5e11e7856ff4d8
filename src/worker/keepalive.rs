//! Keeps the workers alive, beside whatever step is being taken.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use super::{Presence, Workers};
use crate::action::TRY_TIME;
use crate::verdict::Text;
use crate::verdict::event::RunError;

/// The time between two rounds of keep-alives, unless the target gives one.
pub(crate) const KEEPALIVE_EVERY: Duration = Duration::from_secs(10);

impl Workers {
    pub(crate) fn silence(self: &Rc<Self>, names: &[Text]) {
        self.set_presence(names, Presence::Silent);
    }

    /// Their keep-alives go on, with a round at once.
    pub(crate) fn resume(self: &Rc<Self>, names: &[Text]) {
        self.next_keepalive.set(Some(Instant::now()));
        self.set_presence(names, Presence::Alive);
    }

    /// Ends a round that is under way, which may be for a worker that must send no more.
    pub(super) fn restart_keepalives(self: &Rc<Self>) {
        if let Some(task) = self.keepalive.take() {
            task.abort();
        }
        let (spec, alive) = (&self.target().worker, self.names_with(|it| it == Presence::Alive));
        if spec.keepalive.is_empty() || alive.is_empty() {
            return self.next_keepalive.set(None);
        }
        let every = spec.every.map_or(KEEPALIVE_EVERY, |every| every.0);
        let mut due = self.next_keepalive.get().unwrap_or_else(|| Instant::now() + every);
        let workers = self.clone();
        let task = tokio::task::spawn_local(async move {
            let mut was_failing = false;
            loop {
                workers.next_keepalive.set(Some(due));
                tokio::time::sleep_until(due).await;
                // A scenario may have stopped the very component that takes them.
                let failure = workers.keepalive_round(&alive).await;
                if let Some(error) = failure.as_ref().filter(|_| !was_failing) {
                    workers.events.note(format!("a keep-alive failed: {error}"));
                }
                was_failing = failure.is_some();
                due = Instant::now() + every;
            }
        });
        self.keepalive.replace(Some(task.abort_handle()));
    }

    /// Gives the first failure, which must not cost the other workers their turn.
    async fn keepalive_round(&self, names: &[Text]) -> Option<RunError> {
        let first = RefCell::new(None);
        let go_on = |error, _| {
            first.borrow_mut().get_or_insert(error);
            Ok(())
        };
        let _ = self
            .act_with(&self.target().worker.keepalive, &self.actors(names), TRY_TIME, go_on)
            .await;
        first.into_inner()
    }
}
