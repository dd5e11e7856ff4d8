//! `mode = lazy`: new values wait for refreshes before a query can see them.

use super::Answer;
use crate::sim::change::Change;
use crate::sim::value::Value;

const REFRESHES_NEEDED: u32 = 3;

struct Waiting {
    host: String,
    values: Vec<(String, Value)>,
    refreshes: u32,
}

#[derive(Default)]
pub(super) struct Lazy {
    waiting: Vec<Waiting>,
    calls: u64,
}

impl Lazy {
    /// Holds an update back. Any other change passes, and takes back what it removes.
    pub(super) fn admit(&mut self, change: Change) -> Option<Change> {
        match change {
            Change::Update { host, values } => {
                self.waiting.push(Waiting { host, values, refreshes: 0 });
                return None;
            }
            Change::Remove { ref host, ref names } => {
                for update in self.waiting.iter_mut().filter(|update| update.host == *host) {
                    update.values.retain(|(name, _)| !names.contains(name));
                }
            }
            Change::Leave { ref host } => self.waiting.retain(|update| update.host != *host),
            Change::Join { .. } => {}
        }
        Some(change)
    }

    /// Gives the updates that may show now. The first two calls go wrong, each in its own way.
    pub(super) fn refresh(&mut self) -> Result<Vec<Change>, Answer> {
        self.calls += 1;
        match self.calls {
            1 => return Err(Answer::Never),
            2 => return Err(Answer::Failed("refresh failed: busy")),
            _ => {}
        }
        let ripe = self.waiting.extract_if(.., |update| {
            update.refreshes += 1;
            update.refreshes == REFRESHES_NEEDED
        });
        Ok(ripe.map(|Waiting { host, values, .. }| Change::Update { host, values }).collect())
    }
}
