//! One layer's share of the check that is going on.

use super::cell::{Failure, OpenCell, Reading, Standing, Terms};
use super::expected::{Expectation, ExpectedState, Goal, Slot, SlotId};
use super::view::{Line, Progress, Seen, View};
use crate::verdict::event::{Evidence, LayerRules, Watch};
use crate::verdict::findings::Status;
use crate::verdict::{Micros, Text};

/// How long a look that confirms a value may be put off, so that it serves other cells too.
const CONFIRMING_SLACK: Micros = 50_000;

/// The same for a look that can fail a cell. The layer gains that time, so it is short.
const FAILING_SLACK: Micros = 2_000;

pub(super) struct LayerCheck {
    /// The layer's place in the target.
    pub(super) layer: usize,
    pub(super) instance: Option<Text>,
    pub(super) terms: Terms,
    /// By slot. `None` where the layer is not asked.
    cells: Vec<Option<OpenCell>>,
}

/// What a layer's cells still wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pending {
    /// A look begun before this lets no cell end, unless it shows something new.
    pub(crate) first: Micros,
    /// A good moment for the next look: `first`, or a deadline just after it.
    pub(crate) look_at: Micros,
    /// How many cells are right and need only be seen again.
    pub(crate) settling: usize,
    /// How many are not.
    pub(crate) waiting: usize,
}

impl LayerCheck {
    /// `origin` says from when each wanted value is timed.
    pub(super) fn new(
        (layer, rules): (usize, &LayerRules),
        instance: Option<Text>,
        terms: Terms,
        expected: &ExpectedState,
        origin: impl Fn(&Expectation) -> Micros,
    ) -> Self {
        let open = |(id, slot): (SlotId, &Slot)| {
            let want = slot.want.as_ref()?;
            let visible = match &want.goal {
                Goal::AsBefore => rules.watch == Watch::Poll && want.past[layer].shown.is_some(),
                Goal::Absent | Goal::Value(_) => true,
            };
            let value = want.goal.value().map(|value| &**value);
            (visible && rules.can_show(&slot.resource, value))
                .then(|| OpenCell::new(id, origin(want)))
        };
        let cells = expected.slots.iter().enumerate().map(open).collect();
        Self { layer, instance, terms, cells }
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = SlotId> {
        self.cells.iter().flatten().map(|cell| cell.slot)
    }

    pub(super) fn cell(&self, id: SlotId) -> Option<&OpenCell> {
        self.cells.get(id)?.as_ref()
    }

    /// Judges the lines that were read between the mark and the start of the check, as if the
    /// check had been open then.
    pub(super) fn replay(&mut self, lines: &[Line], expected: &ExpectedState, rules: &LayerRules) {
        let mut view = View::default();
        for Line { slot, seen, after } in lines {
            self.keep_failure(*slot, &view, *after, None);
            self.follow(*slot, seen, expected, rules);
            view.see(*slot, seen.clone());
        }
    }

    /// Makes the cell's failure final, if it has failed by `progress`. This comes before every
    /// change to the cell's evidence. `failed` is the latest query, if it failed for all cells.
    pub(super) fn keep_failure(
        &mut self,
        id: SlotId,
        view: &View,
        progress: Progress,
        failed: Option<&Evidence>,
    ) {
        let Some(Some(cell)) = self.cells.get_mut(id) else {
            return;
        };
        if cell.failure.is_none()
            && let Standing::Ends(status @ (Status::Mismatch | Status::Unreachable)) =
                cell.standing(progress, self.terms)
        {
            cell.failure = Some(Box::new(Failure::now(cell, status, view, progress, failed)));
        }
    }

    /// As [`LayerCheck::keep_failure`], before a change that bears on all cells.
    pub(super) fn keep_failures(&mut self, view: &View) {
        for id in 0..self.cells.len() {
            self.keep_failure(id, view, view.progress, view.failed.as_ref());
        }
    }

    /// Tells the cell whether the query that began at `began` has failed for it.
    pub(super) fn queried(&mut self, id: SlotId, view: &View, began: Micros) {
        if let Some(Some(cell)) = self.cells.get_mut(id) {
            cell.queried(began, view.failed_query(id).is_some());
        }
    }

    /// Gives the slot's cell the latest evidence.
    pub(super) fn follow(
        &mut self,
        id: SlotId,
        seen: &Seen,
        expected: &ExpectedState,
        rules: &LayerRules,
    ) {
        let slot = &expected.slots[id];
        let (Some(Some(cell)), Some(want)) = (self.cells.get_mut(id), &slot.want) else {
            return;
        };
        if seen.epoch < want.epoch {
            return;
        }
        let reading = Reading::of(seen, want, self.layer, &slot.resource, &rules.comparison);
        cell.follow(reading, seen, self.terms.times);

        if let Reading::Right { since, .. } = cell.reading
            && rules.whole
            && want.past[self.layer].news
            && cell.sibling_arrived.is_none()
        {
            for sibling in expected.resources_of(&slot.worker) {
                let together = expected.slots[sibling]
                    .want
                    .as_ref()
                    .is_some_and(|other| other.epoch == want.epoch);
                if together && let Some(Some(cell)) = self.cells.get_mut(sibling) {
                    cell.sibling_arrived = Some(since);
                }
            }
        }
    }

    pub(super) fn pending(&self, view: &View) -> Option<Pending> {
        let (mut settling, mut waiting) = (0, 0);
        let mut deadlines = Vec::new();
        let mut latest = Micros::MAX;
        for cell in self.cells.iter().flatten() {
            let (count, deadline, slack) = match cell.standing(view.progress, self.terms) {
                Standing::Ends(_) => continue,
                Standing::Settles(deadline) => (&mut settling, deadline, CONFIRMING_SLACK),
                Standing::Waits(deadline) => (&mut waiting, deadline, FAILING_SLACK),
            };
            *count += 1;
            deadlines.push(deadline);
            latest = latest.min(deadline.saturating_add(slack));
        }
        let first = *deadlines.iter().min()?;
        let look_at = deadlines.into_iter().filter(|at| *at <= latest).max()?;
        Some(Pending { first, look_at, settling, waiting })
    }
}

impl Failure {
    /// `cell` as it stands in `view`.
    pub(super) fn now(
        cell: &OpenCell,
        status: Status,
        view: &View,
        progress: Progress,
        failed: Option<&Evidence>,
    ) -> Self {
        let track = view.track(cell.slot);
        let seen = track.and_then(|track| track.seen.clone());
        Self {
            status,
            seen: seen.filter(|_| cell.reading != Reading::Nothing),
            failed_query: track.and_then(|track| track.failed.as_deref()).or(failed).cloned(),
            unfinished_line: progress.unfinished,
            regressed: false,
        }
    }
}
