//! The rules for an `expect` step: when it can end, and as what.

use crate::verdict::Micros;
use crate::verdict::condition::{Attempt, Condition};
use crate::verdict::event::{Evidence, RULES};

pub(super) struct OpenExpect {
    condition: Condition,
    deadline: Micros,
    /// Since when every attempt with an answer has met the condition.
    met_since: Option<Micros>,
    /// When the first of the attempts began that have had no answer since.
    failing_since: Option<Micros>,
    /// The last attempt, and the last that had an answer.
    last: Option<Attempt>,
    last_answer: Option<Evidence>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Expecting {
    Met,
    Unmet {
        reason: String,
        evidence: Evidence,
    },
    /// An attempt begun at this moment or later can end the step.
    Until(Micros),
}

impl OpenExpect {
    pub(super) fn new(condition: Condition, at: Micros) -> Self {
        let deadline = at.saturating_add(condition.timeout);
        Self {
            condition,
            deadline,
            met_since: None,
            failing_since: None,
            last: None,
            last_answer: None,
        }
    }

    pub(super) fn tried(&mut self, attempt: Attempt, at: Micros) {
        if attempt.failed.is_some() {
            self.failing_since.get_or_insert(attempt.began);
        } else {
            // Time in which attempts fail does not count towards `hold`. In 0.1 it did.
            let failing_since = self.failing_since.take().filter(|_| self.condition.rules >= RULES);
            let gap = failing_since.map_or(0, |from| attempt.began.saturating_sub(from));
            self.met_since = self.met_since.map(|since| since.saturating_add(gap));
            let met = self.condition.unmet(&attempt).is_none();
            self.met_since = self.met_since.or(Some(at)).filter(|_| met);
            self.last_answer = Some(attempt.evidence.clone());
        }
        self.last = Some(attempt);
    }

    /// Whether `attempt` could change anything.
    pub(super) fn can_change_state(&self, attempt: &Attempt) -> bool {
        let same = self
            .last
            .as_ref()
            .is_some_and(|last| *last == Attempt { began: last.began, ..attempt.clone() });
        !same || matches!(self.state(), Expecting::Until(due) if attempt.began >= due)
    }

    pub(super) fn state(&self) -> Expecting {
        let Some(last) = &self.last else {
            return Expecting::Until(self.deadline);
        };
        let held_at = self.met_since.map(|since| since.saturating_add(self.condition.hold));
        match (self.condition.unmet(last), held_at) {
            (None, Some(held_at))
                if self.condition.hold > 0 && !last.last && last.began < held_at =>
            {
                Expecting::Until(held_at)
            }
            (None, _) => Expecting::Met,
            (Some(reason), _) => {
                let deadline = match held_at.and(self.failing_since) {
                    // As for a cell, a gap in a hold may last for `timeout`, wherever it falls.
                    Some(from) if self.condition.rules >= RULES => {
                        from.saturating_add(self.condition.timeout)
                    }
                    _ => self.deadline.max(held_at.unwrap_or_default()),
                };
                if last.began < deadline && !self.condition.is_hopeless(last) {
                    return Expecting::Until(deadline);
                }
                let evidence = self.last_answer.as_ref().unwrap_or(&last.evidence).clone();
                Expecting::Unmet { reason, evidence }
            }
        }
    }
}
