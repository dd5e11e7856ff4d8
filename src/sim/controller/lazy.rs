//! `mode = lazy`: new values wait for refreshes before a query can see them.

use super::Response;
use crate::sim::change::StateChange;
use crate::sim::value::ResourceValue;

const REFRESHES_NEEDED: u32 = 3;

struct Waiting {
    host: String,
    values: Vec<(String, ResourceValue)>,
    refreshes: u32,
}

#[derive(Default)]
pub(super) struct Lazy {
    waiting: Vec<Waiting>,
    calls: u64,
}

impl Lazy {
    /// Holds an update back. Any other change passes, and takes back what it removes.
    pub(super) fn admit(&mut self, change: StateChange) -> Option<StateChange> {
        match change {
            StateChange::Update { host, values } => {
                self.waiting.push(Waiting { host, values, refreshes: 0 });
                return None;
            }
            StateChange::Remove { ref host, ref names } => {
                for update in self.waiting.iter_mut().filter(|update| update.host == *host) {
                    update.values.retain(|(name, _)| !names.contains(name));
                }
            }
            StateChange::Leave { ref host } => self.waiting.retain(|update| update.host != *host),
            StateChange::Join { .. } | StateChange::Place { .. } | StateChange::Finish { .. } => {}
        }
        Some(change)
    }

    /// Gives the updates that may show now. The first two calls go wrong, each in its own way.
    pub(super) fn refresh(&mut self) -> Result<Vec<StateChange>, Response> {
        self.calls += 1;
        match self.calls {
            1 => return Err(Response::Never),
            2 => return Err(Response::Failed("refresh failed: busy")),
            _ => {}
        }
        let due = self.waiting.extract_if(.., |update| {
            update.refreshes += 1;
            update.refreshes == REFRESHES_NEEDED
        });
        Ok(due.map(|Waiting { host, values, .. }| StateChange::Update { host, values }).collect())
    }
}
