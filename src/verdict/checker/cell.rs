//! The rules for one cell: when it can end, and as what.
//!
//! No deadline here depends on `settle`, and a failure is never taken back. That is why a longer
//! `settle`, or a check that other cells keep open, cannot turn a failure into a match.

use super::expected::{Expectation, Goal, SlotId};
use super::order::Order;
use super::view::{Progress, Seen};
use crate::verdict::Micros;
use crate::verdict::compare::{Comparison, Likeness};
use crate::verdict::event::{Evidence, Shown, Times};
use crate::verdict::findings::Status;

/// A cell of the check that is going on.
pub(super) struct OpenCell {
    pub(super) slot: SlotId,
    /// The moment that its times run from.
    pub(super) origin: Micros,
    /// Follows the evidence even after a failure, so that reports can say what came later.
    pub(super) reading: Reading,
    /// When another value of its injection showed at a layer that takes one whole.
    pub(super) sibling_arrived: Option<Micros>,
    /// When the first of the queries began that are failing now.
    pub(super) failing_since: Option<Micros>,
    /// For how long queries have failed since the value became right, not counting those.
    pub(super) gap: Micros,
    pub(super) failure: Option<Box<Failure>>,
}

/// A failure, with the evidence as it was when the cell failed.
#[derive(Clone)]
pub(super) struct Failure {
    pub(super) status: Status,
    pub(super) seen: Option<Seen>,
    pub(super) failed_query: Option<Evidence>,
    pub(super) unfinished_line: bool,
    /// The value had been right before.
    pub(super) regressed: bool,
}

/// What the latest evidence amounts to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reading {
    Nothing,
    Right {
        since: Micros,
        inexact: bool,
    },
    /// Zero, absence or the old value: the new one may still be on its way.
    NotYet,
    /// A still older value, at a layer that shows what was sent in order.
    CatchingUp,
    Wrong,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Standing {
    Ends(Status),
    /// Right, and to be seen again by a look begun at this moment or later.
    Settles(Micros),
    /// Not right, or not confirmed. A look begun at this moment or later can fail it.
    Waits(Micros),
}

/// What all cells of a layer share in one check.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub(super) times: Times,
    pub(super) is_tailed: bool,
    /// The layer's component is dead, and its log read to the end.
    pub(super) down: bool,
}

impl Reading {
    pub(super) fn of(
        seen: &Seen,
        want: &Expectation,
        layer: usize,
        resource: &str,
        comparison: &Comparison,
    ) -> Self {
        let before = want.past[layer].shown.as_ref();
        let likeness = match (&want.goal, &seen.shown) {
            (Goal::Value(value), Shown::Value(shown)) => comparison.compare(resource, value, shown),
            (Goal::Absent, Shown::Absent) => Likeness::Equal,
            (Goal::AsBefore, shown) if before == Some(shown) => Likeness::Equal,
            _ => Likeness::Different,
        };
        if likeness != Likeness::Different {
            return Self::Right { since: seen.at, inexact: likeness == Likeness::Close };
        }
        let not_yet = match &seen.shown {
            Shown::Value(shown) => {
                let is_zero = comparison.observed(resource, shown).is_some_and(|it| it.is_zero());
                before == Some(&seen.shown)
                    || (is_zero && !want.past[layer].zero_is_final)
                    || want
                        .previous
                        .as_ref()
                        .is_some_and(|old| comparison.matches(resource, old, shown))
            }
            Shown::Absent => true,
            Shown::Conflict(_) | Shown::Unknown => false,
        };
        match seen.order {
            _ if not_yet => Self::NotYet,
            Order::Later | Order::Same => Self::CatchingUp,
            Order::Neither => Self::Wrong,
        }
    }

    pub(super) fn is_right(self) -> bool {
        matches!(self, Self::Right { .. })
    }
}

impl OpenCell {
    pub(super) fn new(slot: SlotId, origin: Micros) -> Self {
        Self {
            slot,
            origin,
            reading: Reading::Nothing,
            sibling_arrived: None,
            failing_since: None,
            gap: 0,
            failure: None,
        }
    }

    /// Takes `reading`, which is what `seen` amounts to.
    pub(super) fn follow(&mut self, reading: Reading, seen: &Seen, times: Times) {
        let regressed =
            self.reading.is_right() && !reading.is_right() && seen.order != Order::Later;
        if regressed || (reading == Reading::Wrong && times.grace == 0) {
            self.failure.get_or_insert_with(|| {
                Box::new(Failure {
                    status: Status::Mismatch,
                    seen: Some(seen.clone()),
                    failed_query: None,
                    unfinished_line: false,
                    regressed,
                })
            });
        }
        self.reading = match (self.reading, reading) {
            (Reading::Right { since, .. }, Reading::Right { inexact, .. }) => {
                Reading::Right { since, inexact }
            }
            (_, Reading::Right { since, inexact }) => {
                (self.gap, self.failing_since) = (0, None);
                Reading::Right { since: since.max(self.origin), inexact }
            }
            _ => reading,
        };
    }

    /// Notes whether the query that began at `began` has failed for this cell.
    pub(super) fn queried(&mut self, began: Micros, failed: bool) {
        if failed {
            self.failing_since.get_or_insert(began);
        } else if let Some(from) = self.failing_since.take() {
            self.gap = self.gap.saturating_add(began.saturating_sub(from));
        }
    }

    pub(super) fn standing(&self, progress: Progress, terms: Terms) -> Standing {
        if let Some(failure) = &self.failure {
            return Standing::Ends(failure.status);
        }
        let (deadline, status) = match self.reading {
            Reading::Right { since, .. } => return self.settling(since, progress, terms),
            _ if self.is_silent(progress, terms) => (self.timeout(terms), Status::Unreachable),
            Reading::Nothing => (self.due(terms), Status::Unreachable),
            Reading::NotYet | Reading::CatchingUp => (self.due(terms), Status::Mismatch),
            Reading::Wrong => (self.end_of_grace(self.origin, terms), Status::Mismatch),
        };
        // Only a look that got an answer can show a mismatch.
        let answered = if progress.failed { progress.confirmed } else { progress.looked };
        let seen_at = if status == Status::Mismatch { answered } else { progress.looked };
        let end_of_grace = self.end_of_grace(self.origin, terms);
        if seen_at >= Some(deadline) {
            Standing::Ends(status)
        } else if terms.down {
            Standing::Ends(Status::Unreachable)
        } else if terms.is_tailed && progress.looked < Some(end_of_grace) {
            // That look tells which lines were written after `grace`.
            Standing::Waits(end_of_grace)
        } else {
            Standing::Waits(deadline)
        }
    }

    /// The standing of a value that has been right from `since` on.
    fn settling(&self, since: Micros, progress: Progress, terms: Terms) -> Standing {
        let is_silent = self.is_silent(progress, terms);
        // With no settle one look is enough, but not one from before the cell's time.
        let (settled_at, confirmed) = match terms.times.settle {
            0 => (self.origin, progress.looked),
            settle => (since.saturating_add(settle).saturating_add(self.gap), progress.confirmed),
        };
        if !is_silent && confirmed >= Some(settled_at) {
            return Standing::Ends(Status::Match);
        }
        let unconfirmed_since = self.failing_since.or_else(|| {
            progress.unfinished.then(|| since.max(progress.confirmed.unwrap_or_default()))
        });
        let deadline = unconfirmed_since.map(|from| from.saturating_add(terms.times.timeout));
        match deadline {
            _ if terms.down => Standing::Ends(Status::Unreachable),
            Some(deadline) if progress.looked >= Some(deadline) => {
                Standing::Ends(Status::Unreachable)
            }
            Some(deadline) if is_silent || progress.looked >= Some(settled_at) => {
                Standing::Waits(deadline)
            }
            Some(deadline) => Standing::Settles(settled_at.min(deadline)),
            None => Standing::Settles(settled_at),
        }
    }

    /// A query that fails for all cells because its component died takes nothing from them.
    pub(super) fn is_silent(&self, progress: Progress, terms: Terms) -> bool {
        self.failing_since.is_some() && !(progress.failed && terms.down)
    }

    pub(super) fn timeout(&self, terms: Terms) -> Micros {
        self.origin.saturating_add(terms.times.timeout)
    }

    pub(super) fn end_of_grace(&self, from: Micros, terms: Terms) -> Micros {
        from.saturating_add(terms.times.grace).min(self.timeout(terms))
    }

    /// By when the value must have arrived.
    fn due(&self, terms: Terms) -> Micros {
        self.sibling_arrived.map_or(self.timeout(terms), |from| self.end_of_grace(from, terms))
    }
}
