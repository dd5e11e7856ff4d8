//! The rules for one cell: when it can end, and as what.
//!
//! No deadline here depends on `settle`, and a failure is never taken back. That is why a longer
//! `settle`, or a check that other cells keep open, cannot turn a failure into a match.

use super::expected_state::{Expectation, Goal, SlotId};
use super::order::{Order, is_nothing};
use super::sums::ZERO;
use super::view::{Coverage, Sample};
use crate::verdict::Micros;
use crate::verdict::compare::{Comparison, Equality};
use crate::verdict::event::{Evidence, Shown, Times};
use crate::verdict::findings::Status;

/// A cell of the check that is going on.
pub(super) struct OpenCell {
    pub(super) slot: SlotId,
    /// The moment that its times run from.
    pub(super) origin: Micros,
    /// Follows the evidence even after a failure, so that reports can say what came later.
    pub(super) reading: Reading,
    /// At a `whole` layer: when the first value of the same injection showed there.
    pub(super) sibling_arrived: Option<Micros>,
    /// When the first of the queries began that are failing now.
    pub(super) failing_since: Option<Micros>,
    /// For how long queries failed after the value became right, up to the last that succeeded.
    pub(super) gap: Micros,
    pub(super) failure: Option<Box<CellFailure>>,
    /// Its log has had no reason to show anything, so it counts as right until a line comes.
    pub(super) is_assumed: bool,
    /// For a sum: how often it may still stop being right, as earlier changes reach the layer.
    pub(super) detours: usize,
    /// The layer is in the worker's own process, and that has ended.
    pub(super) is_down: bool,
}

/// A failure, with the evidence as it was when the cell failed.
#[derive(Clone)]
pub(super) struct CellFailure {
    pub(super) status: Status,
    pub(super) sample: Option<Sample>,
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

/// Whether a cell can end now, or what it waits for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum CellState {
    Ends(Status),
    /// Right, and to be seen again by an observation begun at this moment or later.
    Settles(Micros),
    /// Not right, or not confirmed. An observation begun at this moment or later can fail it.
    Waits(Micros),
}

/// What all cells of a layer share in one check.
#[derive(Clone, Copy)]
pub(super) struct LayerTerms {
    pub(super) times: Times,
    pub(super) is_tailed: bool,
    /// The layer's component is dead, and its log read to the end.
    pub(super) down: bool,
}

impl Reading {
    pub(super) fn of(
        sample: &Sample,
        order: Order,
        expectation: &Expectation,
        layer: usize,
        resource: &str,
        comparison: &Comparison,
    ) -> Self {
        let before = expectation.baselines[layer].shown.as_ref();
        let equality = match (&expectation.goal, &sample.shown) {
            (Goal::Value(value), Shown::Value(shown)) => comparison.compare(resource, value, shown),
            (Goal::Absent, Shown::Absent) => Equality::Equal,
            (Goal::AsBefore | Goal::Unset, shown) if before == Some(shown) => Equality::Equal,
            (Goal::Unset, shown) if is_nothing(shown, resource, comparison) => Equality::Equal,
            _ => Equality::Different,
        };
        if equality != Equality::Different {
            return Self::Right { since: sample.at, inexact: equality == Equality::Close };
        }
        let not_yet = match &sample.shown {
            Shown::Value(shown) => {
                let is_zero = comparison.shows_zero(resource, shown);
                before == Some(&sample.shown)
                    || (is_zero && !expectation.baselines[layer].zero_is_wrong)
                    || expectation
                        .previous
                        .as_ref()
                        .is_some_and(|old| comparison.matches(resource, old, shown))
            }
            Shown::Absent => true,
            Shown::Conflict(_) | Shown::Unknown => false,
        };
        match order {
            _ if not_yet => Self::NotYet,
            Order::Later | Order::Same => Self::CatchingUp,
            Order::Neither => Self::Wrong,
        }
    }

    /// A sum is worked out step by step, so no value is wrong before the timeout. A layer may leave
    /// out a sum of zero.
    pub(super) fn of_sum(
        sample: &Sample,
        sum: &str,
        resource: &str,
        comparison: &Comparison,
    ) -> Self {
        let equality = match &sample.shown {
            Shown::Value(shown) => comparison.compare(resource, sum, shown),
            Shown::Absent if sum == ZERO => Equality::Equal,
            Shown::Absent | Shown::Conflict(_) | Shown::Unknown => Equality::Different,
        };
        match equality {
            Equality::Different => Self::NotYet,
            _ => Self::Right { since: sample.at, inexact: equality == Equality::Close },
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
            is_assumed: false,
            detours: 0,
            is_down: false,
        }
    }

    /// Takes `reading`, which is what `sample` amounts to.
    pub(super) fn update(&mut self, reading: Reading, sample: &Sample, order: Order, times: Times) {
        if std::mem::take(&mut self.is_assumed) {
            self.reading = Reading::Nothing;
        }
        let mut regressed = self.reading.is_right() && !reading.is_right() && order != Order::Later;
        if regressed && self.detours > 0 {
            (self.detours, regressed) = (self.detours - 1, false);
        }
        if regressed || (reading == Reading::Wrong && times.grace == 0) {
            self.failure.get_or_insert_with(|| {
                Box::new(CellFailure {
                    status: Status::Mismatch,
                    sample: Some(sample.clone()),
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

    pub(super) fn state(&self, coverage: Coverage, terms: LayerTerms) -> CellState {
        if let Some(failure) = &self.failure {
            return CellState::Ends(failure.status);
        }
        let terms = LayerTerms { down: terms.down || self.is_down, ..terms };
        let (deadline, status) = match self.reading {
            Reading::Right { since, .. } => return self.settling(since, coverage, terms),
            _ if self.is_query_failing(coverage, terms) => {
                (self.timeout(terms), Status::Unreachable)
            }
            Reading::Nothing => (self.due(terms), Status::Unreachable),
            Reading::NotYet | Reading::CatchingUp => (self.due(terms), Status::Mismatch),
            Reading::Wrong => (self.end_of_grace(self.origin, terms), Status::Mismatch),
        };
        // Only an observation that got an answer can show a mismatch.
        let answered = if coverage.failed { coverage.confirmed } else { coverage.observed };
        let seen_at = if status == Status::Mismatch { answered } else { coverage.observed };
        let end_of_grace = self.end_of_grace(self.origin, terms);
        if seen_at >= Some(deadline) {
            CellState::Ends(status)
        } else if terms.down {
            CellState::Ends(Status::Unreachable)
        } else if terms.is_tailed && coverage.observed < Some(end_of_grace) {
            // An observation at that moment tells which lines were written after `grace`.
            CellState::Waits(end_of_grace)
        } else {
            CellState::Waits(deadline)
        }
    }

    /// The state of a cell whose value has been right from `since` on.
    fn settling(&self, since: Micros, coverage: Coverage, terms: LayerTerms) -> CellState {
        let is_query_failing = self.is_query_failing(coverage, terms);
        // With no settle one observation is enough, but not one from before the cell's time.
        let (settled_at, confirmed) = match terms.times.settle {
            0 => (self.origin, coverage.observed),
            settle => (since.saturating_add(settle).saturating_add(self.gap), coverage.confirmed),
        };
        if !is_query_failing && confirmed >= Some(settled_at) {
            return CellState::Ends(Status::Match);
        }
        let unconfirmed_since = self.failing_since.or_else(|| {
            coverage.unfinished.then(|| since.max(coverage.confirmed.unwrap_or_default()))
        });
        let deadline = unconfirmed_since.map(|from| from.saturating_add(terms.times.timeout));
        match deadline {
            _ if terms.down => CellState::Ends(Status::Unreachable),
            Some(deadline) if coverage.observed >= Some(deadline) => {
                CellState::Ends(Status::Unreachable)
            }
            Some(deadline) if is_query_failing || coverage.observed >= Some(settled_at) => {
                CellState::Waits(deadline)
            }
            Some(deadline) => CellState::Settles(settled_at.min(deadline)),
            None => CellState::Settles(settled_at),
        }
    }

    /// Whether the cell's queries are failing. It does not count if all fail because the component
    /// died: the cell then ends on the evidence that it has.
    pub(super) fn is_query_failing(&self, coverage: Coverage, terms: LayerTerms) -> bool {
        self.failing_since.is_some() && !(coverage.failed && terms.down)
    }

    pub(super) fn timeout(&self, terms: LayerTerms) -> Micros {
        self.origin.saturating_add(terms.times.timeout)
    }

    pub(super) fn end_of_grace(&self, from: Micros, terms: LayerTerms) -> Micros {
        from.saturating_add(terms.times.grace).min(self.timeout(terms))
    }

    /// By when the value must have arrived.
    fn due(&self, terms: LayerTerms) -> Micros {
        self.sibling_arrived.map_or(self.timeout(terms), |from| self.end_of_grace(from, terms))
    }
}
