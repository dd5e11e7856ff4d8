//! Answers that a worker's terminal still owes, after injections that gave up waiting for them.

use std::rc::Rc;
use std::time::Duration;

use regex::Regex;

use super::Workers;
use super::answers::completion;
use crate::config::action::Patterns;
use crate::verdict::Text;

/// How long an injection without `may_fail` waits for them. A program that has lost its
/// connection may never answer.
const LATE_REPLY_TIME: Duration = Duration::from_secs(2);

pub(super) struct OwedReply {
    pub(super) patterns: Patterns<Rc<Regex>>,
    pub(super) names: Vec<Text>,
}

impl Workers {
    /// Lets the owed replies pass, so that none is taken for the answer to the next injection.
    /// Returns those that have not come. `patience` is that injection's.
    pub(super) async fn await_owed(
        &self,
        worker: &Text,
        patience: Option<Duration>,
    ) -> Vec<OwedReply> {
        let member =
            self.members.borrow_mut().get_mut(worker).and_then(|member| {
                Some((member.console.clone()?, std::mem::take(&mut member.owed)))
            });
        let Some((console, mut owed)) = member.filter(|(_, owed)| !owed.is_empty()) else {
            return Vec::new();
        };
        let mut awaited = Vec::from_iter(owed.iter().map(|it| completion(&it.patterns, &it.names)));
        let mut arrived = 0;
        let mut all_arrive = |lines: &str| {
            for line in lines.split_inclusive('\n') {
                arrived += usize::from(awaited.get_mut(arrived).is_some_and(|ends| ends(line)));
            }
            arrived == awaited.len()
        };
        let limit = patience.unwrap_or(LATE_REPLY_TIME);
        console.await_late_reply(&mut all_arrive, limit).await;
        drop(awaited);
        owed.split_off(arrived)
    }

    pub(super) fn owe(&self, worker: &Text, owed: Vec<OwedReply>) {
        if let Some(member) = self.members.borrow_mut().get_mut(worker) {
            member.owed = owed;
        }
    }
}
