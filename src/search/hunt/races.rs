//! Variants of a schedule that each take a race out of it, so that it fails in every run.

use std::time::Duration;

use super::schedule::{Move, Schedule, What};

/// A gap in which a value usually arrives everywhere.
const SETTLING_GAP: Duration = Duration::from_millis(150);

impl Schedule {
    /// For a failure that needs a write to have arrived before the first fault.
    pub(super) fn with_check_before_fault(&self) -> Option<Self> {
        let index = self.moves.iter().position(Move::begins_fault)?;
        let id = self.moves.iter().map(|it| it.id + 1).max()?;
        let mut checked = self.clone();
        checked.moves.insert(index, Move { id, gap: Duration::ZERO, what: What::CHECK });
        Some(checked)
    }

    /// For a failure that needs a write to be on its way when a fault begins: in each variant, one
    /// fault begins before the last write instead.
    pub(super) fn with_earlier_faults(&self) -> impl Iterator<Item = Self> {
        let faults = (0..self.moves.len()).filter(|index| self.moves[*index].begins_fault());
        faults.filter_map(|index| {
            let last = self.moves[..index].iter().rposition(|it| !it.is_fault());
            let last = last.filter(|last| self.moves[*last].is_write())?;
            let mut earlier = self.clone();
            earlier.moves[last..=index].rotate_right(1);
            Some(earlier)
        })
    }

    /// With a gap before each move in turn, if `singly`, and then before all.
    pub(super) fn with_gaps(&self, singly: bool) -> impl Iterator<Item = Self> {
        let all = 1..self.moves.len();
        let singles = all.clone().filter(move |_| singly).map(|index| index..index + 1);
        singles.chain([all]).map(|some| {
            let mut slower = self.clone();
            slower.moves[some].iter_mut().for_each(|it| it.gap = it.gap.max(SETTLING_GAP));
            slower
        })
    }
}
