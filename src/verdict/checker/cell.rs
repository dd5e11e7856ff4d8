//! The rules for one cell: when it can end, and as what.

use super::ledger::{Goal, SlotId, Want};
use super::view::{Seen, View};
use crate::verdict::Micros;
use crate::verdict::compare::{Comparison, Likeness};
use crate::verdict::event::{Shown, Times};
use crate::verdict::findings::Status;

/// A cell of the check that is going on.
pub(super) struct OpenCell {
    pub(super) slot: SlotId,
    /// The moment that its times run from.
    pub(super) origin: Micros,
    pub(super) reading: Reading,
    /// When another value of its injection showed at a layer that takes one whole.
    pub(super) sibling_arrived: Option<Micros>,
    /// The wrong value that ended a right one after the timeout. The cell follows no more
    /// evidence then, or a value that comes and goes could keep the check open for ever.
    pub(super) relapse: Option<Box<Seen>>,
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
    Wrong,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Standing {
    Ends(Status),
    /// Right, and to be seen again by a look begun at this moment or later.
    Settles(Micros),
    /// Fails, unless the evidence changes before a look begun at this moment or later.
    Waits(Micros),
}

impl Reading {
    pub(super) fn of(
        seen: &Seen,
        want: &Want,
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
        if not_yet { Self::NotYet } else { Self::Wrong }
    }
}

impl OpenCell {
    pub(super) fn new(slot: SlotId, origin: Micros) -> Self {
        Self { slot, origin, reading: Reading::Nothing, sibling_arrived: None, relapse: None }
    }

    /// Takes `reading`, which is what `seen` amounts to.
    pub(super) fn follow(&mut self, reading: Reading, seen: &Seen, times: Times) {
        if self.relapse.is_some() {
            return;
        }
        self.reading = match (self.reading, reading) {
            (Reading::Right { since, .. }, Reading::Right { inexact, .. }) => {
                Reading::Right { since, inexact }
            }
            (_, Reading::Right { since, inexact }) => {
                Reading::Right { since: since.max(self.origin), inexact }
            }
            // Lines that one slow look reads together may all have been written in time.
            (Reading::Right { since, .. }, _)
                if since < seen.began
                    && seen.began >= self.origin.saturating_add(times.timeout) =>
            {
                self.relapse = Some(Box::new(seen.clone()));
                reading
            }
            _ => reading,
        };
    }

    /// `down`: the layer's component is dead, and its log read to the end.
    pub(super) fn standing(&self, view: &View, times: Times, down: bool) -> Standing {
        if self.relapse.is_some() {
            return Standing::Ends(Status::Mismatch);
        }
        let cell_failed = view.track(self.slot).is_some_and(|track| track.failed.is_some());
        // A query that fails because its component died takes nothing from what had settled.
        let silent = cell_failed || (view.failed.is_some() && !down);
        let timeout = self.origin.saturating_add(times.timeout);
        let after_grace = |from: Micros| from.saturating_add(times.grace).min(timeout);
        let shortened = self.sibling_arrived.map_or(timeout, after_grace);

        let (deadline, status) = match self.reading {
            Reading::Right { since, .. } => {
                // With no settle one look is enough, but not one from before the cell's time.
                let (settled_at, confirmed) = match times.settle {
                    0 => (self.origin, view.looked),
                    settle => (since.saturating_add(settle), view.confirmed),
                };
                if !silent && confirmed >= Some(settled_at) {
                    return Standing::Ends(Status::Match);
                }
                if !silent && !down && view.looked < Some(settled_at) {
                    return Standing::Settles(settled_at);
                }
                // One failed look must not end a value that is still settling at the timeout.
                (timeout.max(settled_at.saturating_add(times.grace)), Status::Unreachable)
            }
            Reading::Nothing if !silent => (shortened, Status::Unreachable),
            Reading::NotYet if !silent => (shortened, Status::Mismatch),
            Reading::Wrong if !silent => (after_grace(self.origin), Status::Mismatch),
            _ => (timeout, Status::Unreachable),
        };
        // Only a look that got an answer can show a mismatch.
        let answered = if view.failed.is_some() { view.confirmed } else { view.looked };
        let seen_at = if status == Status::Mismatch { answered } else { view.looked };
        if seen_at >= Some(deadline) {
            Standing::Ends(status)
        } else if down {
            Standing::Ends(Status::Unreachable)
        } else {
            Standing::Waits(deadline)
        }
    }
}
