//! One layer's part of the check that is going on.

use std::cell::Cell;

use super::cell::{CellFailure, CellState, LayerTerms, OpenCell, Reading};
use super::expected_state::{Expectation, ExpectedState, Goal, Slot, SlotId};
use super::order::{Order, shows};
use super::view::{BacklogLine, Coverage, LayerView, Sample};
use crate::verdict::event::{Evidence, LayerRules, Watch};
use crate::verdict::findings::Status;
use crate::verdict::{Micros, Text};

/// How long an observation that confirms a value may be put off, so that it serves other cells too.
const CONFIRMING_SLACK: Micros = 50_000;

/// The same for one that can fail a cell. The layer gains that time, so it is short.
const FAILING_SLACK: Micros = 2_000;

pub(super) struct LayerCheck {
    /// The layer's place in the target.
    pub(super) layer: usize,
    pub(super) instance: Option<Text>,
    pub(super) terms: LayerTerms,
    /// By slot. `None` where the layer is not asked.
    cells: Vec<Option<OpenCell>>,
    /// Why the system cannot show the layer, if it cannot. It has no cells then.
    pub(super) unavailable: Option<Text>,
    /// Where [`LayerCheck::can_end`] last found a cell that cannot. It changes no answer.
    last_open: Cell<usize>,
}

/// What a layer's cells still wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pending {
    /// An observation begun before this lets no cell end, unless it shows something new.
    pub(crate) first: Micros,
    /// A good moment for the next one: `first`, or a deadline just after it.
    pub(crate) look_at: Micros,
    /// How many cells are right and need only be seen again.
    pub(crate) settling: usize,
    /// How many are not.
    pub(crate) waiting: usize,
}

impl LayerCheck {
    /// A check with no cells yet.
    pub(super) fn new(layer: usize, instance: Option<Text>, terms: LayerTerms) -> Self {
        Self {
            layer,
            instance,
            terms,
            cells: Vec::new(),
            unavailable: None,
            last_open: Cell::new(0),
        }
    }

    /// Gives the slot a new cell, whose times run from `origin`, or none if the layer cannot show
    /// what is expected.
    pub(super) fn open(
        &mut self,
        (id, slot): (SlotId, &Slot),
        rules: &LayerRules,
        origin: Micros,
    ) -> Option<&mut OpenCell> {
        if self.cells.len() <= id {
            self.cells.resize_with(id + 1, || None);
        }
        let can_show = |expectation: &Expectation| {
            let visible = match (&expectation.goal, rules.watch) {
                // A probe asks about one value, and which is not known.
                (_, Watch::Probe) if slot.is_undecided() => false,
                (Goal::AsBefore, watch) => {
                    watch == Watch::Poll && expectation.baselines[self.layer].shown.is_some()
                }
                (Goal::Absent | Goal::Value(_) | Goal::Unset, _) => true,
            };
            visible && rules.can_show(&slot.resource, slot.wanted().map(|it| &**it))
        };
        let is_open =
            slot.quantity == rules.shows && slot.expectation.as_ref().is_some_and(can_show);
        self.cells[id] = is_open.then(|| OpenCell::new(id, origin));
        self.cells[id].as_mut()
    }

    /// Takes the slot's cell away, and says whether it did. One that has failed stays.
    pub(super) fn close(&mut self, id: SlotId) -> bool {
        let cell = self.cells.get_mut(id);
        cell.and_then(|cell| cell.take_if(|cell| cell.failure.is_none())).is_some()
    }

    /// The cell ends on the evidence that it has, whatever the layer shows of other workers later.
    pub(super) fn mark_down(&mut self, id: SlotId, view: &LayerView) {
        if let Some(Some(cell)) = self.cells.get_mut(id) {
            cell.is_down = true;
        }
        self.finalize_failure(id, view, view.coverage, view.failed.as_ref());
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = SlotId> {
        self.cells.iter().flatten().map(|cell| cell.slot)
    }

    pub(super) fn cell(&self, id: SlotId) -> Option<&OpenCell> {
        self.cells.get(id)?.as_ref()
    }

    /// Judges the lines that were read between the mark and the start of the check, as if the
    /// check had been open then.
    pub(super) fn replay(
        &mut self,
        lines: &[BacklogLine],
        expected: &ExpectedState,
        rules: &LayerRules,
    ) {
        let mut view = LayerView::default();
        for BacklogLine { slot, sample, after } in lines {
            self.finalize_failure(*slot, &view, *after, None);
            self.update(*slot, sample, expected, rules);
            view.record(*slot, sample.clone());
        }
    }

    /// Makes the cell's failure final, if it has failed by `coverage`. This comes before every
    /// change to the cell's evidence. `failed` is the latest query, if it failed for all cells.
    pub(super) fn finalize_failure(
        &mut self,
        id: SlotId,
        view: &LayerView,
        coverage: Coverage,
        failed: Option<&Evidence>,
    ) {
        let Some(Some(cell)) = self.cells.get_mut(id) else {
            return;
        };
        if cell.failure.is_none()
            && let CellState::Ends(status @ (Status::Mismatch | Status::Unreachable)) =
                cell.state(coverage, self.terms)
        {
            cell.failure = Some(Box::new(CellFailure::now(cell, status, view, coverage, failed)));
        }
    }

    /// As [`LayerCheck::finalize_failure`], before a change that affects all cells.
    pub(super) fn finalize_failures(&mut self, view: &LayerView) {
        for id in 0..self.cells.len() {
            self.finalize_failure(id, view, view.coverage, view.failed.as_ref());
        }
    }

    /// Tells the cell whether the query that began at `began` has failed for it.
    pub(super) fn queried(&mut self, id: SlotId, view: &LayerView, began: Micros) {
        if let Some(Some(cell @ OpenCell { is_down: false, .. })) = self.cells.get_mut(id) {
            cell.queried(began, view.failed_query(id).is_some());
        }
    }

    /// Gives the slot's cell the latest evidence.
    pub(super) fn update(
        &mut self,
        id: SlotId,
        sample: &Sample,
        expected: &ExpectedState,
        rules: &LayerRules,
    ) {
        let slot = &expected.slots[id];
        let (Some(Some(cell)), Some(expectation)) = (self.cells.get_mut(id), &slot.expectation)
        else {
            return;
        };
        if sample.epoch < expectation.epoch || cell.is_down {
            return;
        }
        let (resource, comparison) = (&slot.resource, &rules.comparison);
        if let Some(sum) = expectation.goal.value().filter(|_| !slot.quantity.is_value()) {
            let reading = Reading::of_sum(sample, sum, resource, comparison);
            return cell.update(reading, sample, Order::Neither, self.terms.times);
        }
        let is_late = |sent| shows(&sample.shown, sent, slot, comparison);
        let order = match sample.order.unless_refused(&sample.shown, slot, comparison) {
            _ if slot.alternative_shown(sample, comparison).is_some() => Order::Later,
            _ if slot.is_outage(&sample.shown, rules)
                && (!cell.reading.is_right() || slot.was_sent_before_outage(rules)) =>
            {
                Order::Later
            }
            Order::Neither if slot.overtaken.iter().any(is_late) => {
                // It may have landed between two injections of the expected value.
                let goal = expectation.goal.value();
                let mut equal = slot.sent.iter().filter(|sent| sent.as_ref() == goal);
                if equal.nth(1).is_some() { Order::Later } else { Order::Same }
            }
            order => order,
        };
        let reading = Reading::of(sample, order, expectation, self.layer, resource, comparison);
        cell.update(reading, sample, order, self.terms.times);

        if let Reading::Right { since, .. } = cell.reading
            && rules.whole
            && expectation.baselines[self.layer].lacked_goal
            && cell.sibling_arrived.is_none()
        {
            for sibling in expected.resources_of(&slot.worker) {
                let together = expected.slots[sibling]
                    .expectation
                    .as_ref()
                    .is_some_and(|other| other.epoch == expectation.epoch);
                if together && let Some(Some(cell)) = self.cells.get_mut(sibling) {
                    cell.sibling_arrived = Some(since);
                }
            }
        }
    }

    /// It is asked at every line of a log, so it does not go over the cells that have ended each time.
    pub(super) fn can_end(&self, view: &LayerView) -> bool {
        let is_open =
            |cell: &OpenCell| !matches!(cell.state(view.coverage, self.terms), CellState::Ends(_));
        let mut ids = (self.last_open.get()..self.cells.len()).chain(0..self.last_open.get());
        let open = ids.find(|id| self.cell(*id).is_some_and(is_open));
        open.inspect(|id| self.last_open.set(*id)).is_none()
    }

    pub(super) fn pending(&self, view: &LayerView) -> Option<Pending> {
        let (mut settling, mut waiting) = (0, 0);
        let mut deadlines = Vec::new();
        let mut latest = Micros::MAX;
        for cell in self.cells.iter().flatten() {
            let (count, deadline, slack) = match cell.state(view.coverage, self.terms) {
                CellState::Ends(_) => continue,
                CellState::Settles(deadline) => (&mut settling, deadline, CONFIRMING_SLACK),
                CellState::Waits(deadline) => (&mut waiting, deadline, FAILING_SLACK),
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

impl CellFailure {
    /// The failure of `cell`, with the evidence that `view` has now.
    pub(super) fn now(
        cell: &OpenCell,
        status: Status,
        view: &LayerView,
        coverage: Coverage,
        failed: Option<&Evidence>,
    ) -> Self {
        let slot_view = view.slot_view(cell.slot);
        let sample = slot_view.and_then(|slot_view| slot_view.sample.clone());
        Self {
            status,
            sample: sample.filter(|_| cell.reading != Reading::Nothing),
            failed_query: slot_view
                .and_then(|slot_view| slot_view.failed.as_deref())
                .or(failed)
                .cloned(),
            unfinished_line: coverage.unfinished,
            regressed: false,
        }
    }
}
