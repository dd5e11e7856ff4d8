//! Closes a check into the verdict's cells, and marks where each value was lost.

use indexmap::IndexSet;

use super::arrivals::Arrivals;
use super::expected_state::{Baseline, Expectation, Proof, SlotId};
use super::final_cell::FinishedLayer;
use super::open_check::OpenCheck;
use super::sums::ZERO;
use super::{Checker, ProofState};
use crate::verdict::Text;
use crate::verdict::event::{Quantity, Shown};
use crate::verdict::findings::{Cell, Problem, Status, mark_loss};
use crate::verdict::result::Outcome;

impl Checker {
    /// Moves the open check's cells, and the answers since the last one, into the findings.
    pub(super) fn close_check(&mut self) {
        let open = self.check.take();
        let mut answers = std::mem::take(&mut self.answer_cells);
        answers.sort_by_key(|(rank, _)| *rank);
        let mut cells = std::mem::take(&mut self.findings.cells);
        let first = cells.len();
        match &open {
            Some(open) => {
                let mut proof_states = std::mem::take(&mut self.proof_states);
                let mut arrivals = std::mem::take(&mut self.arrivals);
                self.add_rows(open, answers, &mut cells, (&mut proof_states, &mut arrivals));
                (self.proof_states, self.arrivals) = (proof_states, arrivals);
                self.forget_checked(open, &cells[first..]);
            }
            None => cells.extend(answers.into_iter().map(|(_, cell)| cell)),
        }
        if cells[first..].iter().any(Cell::failed) {
            self.end_step_as(Outcome::Fail);
        }
        self.findings.cells = cells;
    }

    /// A row for each worker's resource, and then one for each total.
    fn add_rows(
        &self,
        open: &OpenCheck,
        answers: Vec<(Option<usize>, Cell)>,
        cells: &mut Vec<Cell>,
        (proof_states, arrivals): (&mut [ProofState], &mut Arrivals),
    ) {
        let layers = self.finished_layers(open);
        let first = cells.len();
        cells.reserve(self.expected.order.len() * layers.len());
        let mut answers = answers.into_iter().peekable();
        let mut totals = IndexSet::new();
        for &id in &self.expected.order {
            let slot = &self.expected.slots[id];
            while let Some((_, cell)) = answers.next_if(|(rank, _)| *rank == slot.rank) {
                cells.push(cell);
            }
            totals.extend(
                self.expected.related(id, Quantity::Total).filter(|_| slot.expectation.is_some()),
            );
            let Some(expectation) = slot.expectation.as_ref().filter(|_| open.scope.covers(slot))
            else {
                continue;
            };
            let row = cells.len();
            let mut is_decided = false;
            for layer in &layers {
                let shown = self.expected.related(id, layer.rules.shows).unwrap_or(id);
                let mut cell = self.final_cell(layer, shown);
                cell.arrival = arrivals.take(id, layer.check.layer, &cell);
                is_decided |= match cell.status {
                    Status::Known => false,
                    // One that an earlier run may have left is a problem of its own.
                    Status::Match => cell.may_be_left() || self.proves(layer, expectation, shown),
                    // A log that may have missed two changes leaves nothing to prove.
                    Status::NotChecked => {
                        slot.sent.len() > 1 && layer.check.cell(id).is_some_and(|it| it.is_assumed)
                    }
                    _ => true,
                };
                if layer.rules.shows != Quantity::Total {
                    cells.push(cell);
                }
            }
            // A known loss does not prove the other layers, but it may leave none to prove.
            let has = |status| cells[row..].iter().any(|cell| cell.status == status);
            is_decided |= has(Status::Known) && !has(Status::Match);
            self.blame(&mut cells[row..], &[]);
            if expectation.goal.was_injected() && !layers.is_empty() {
                proof_states[expectation.proof_id].update(is_decided, || Problem::Unproven {
                    worker: slot.worker.clone(),
                    resource: slot.resource.clone(),
                    injected: expectation.goal.value().cloned(),
                    step: self.step_number(),
                });
            }
        }
        let failed: Vec<_> = cells[first..].iter().filter(|cell| cell.failed()).cloned().collect();
        for id in totals {
            let row = cells.len();
            let showing = layers.iter().filter(|layer| layer.rules.shows == Quantity::Total);
            cells.extend(showing.map(|layer| self.final_cell(layer, id)));
            self.blame(&mut cells[row..], &failed);
        }
    }

    fn final_cell(&self, layer: &FinishedLayer<'_>, id: SlotId) -> Cell {
        let cell = layer.cell(id, &self.expected.slots[id], self.step_number());
        self.findings.about.tolerate(cell, &layer.rules.comparison)
    }

    fn finished_layers<'a>(&'a self, open: &'a OpenCheck) -> Vec<FinishedLayer<'a>> {
        let finished = open.layers.iter().filter_map(|check| {
            Some(FinishedLayer {
                check,
                view: self.view(check.layer, &check.instance)?,
                rules: &self.layers[check.layer],
                exit: self.exit_of(check.instance.as_deref()),
                is_legacy: open.is_legacy,
                throughout: self.throughout.as_ref().filter(|_| open.is_throughout),
            })
        });
        finished.collect()
    }

    /// Whether a match of the slot `shown` at `layer` proves that the injection arrived.
    fn proves(&self, layer: &FinishedLayer<'_>, injection: &Expectation, shown: SlotId) -> bool {
        let baseline = &injection.baselines[layer.check.layer];
        let slot = &self.expected.slots[shown];
        match layer.rules.shows {
            Quantity::Value => baseline.proof > Proof::None,
            Quantity::Used => false,
            Quantity::Free | Quantity::Total => slot.expectation.as_ref().is_some_and(|sum| {
                let before = baseline.shown.clone().map(|shown| match shown {
                    Shown::Absent => Shown::Value(ZERO.into()),
                    shown => shown,
                });
                Baseline::new(before, &sum.goal, &slot.resource, layer.rules).lacked_goal
            }),
        }
    }

    /// Marks each failed cell of `row` whose feeder is right. For a total, `others` are the failed
    /// cells of the workers.
    pub(super) fn blame(&self, row: &mut [Cell], others: &[Cell]) {
        if self.findings.feeders.is_empty() && others.is_empty() {
            return mark_loss(row);
        }
        for index in 0..row.len() {
            let cell = &row[index];
            // `None` for a layer that has nothing to say, so that its own feeder decides.
            let has_failed = |layer: &Text| {
                let mut others = others.iter().filter(|other| other.resource == cell.resource);
                let own =
                    row.iter().find(|it| it.layer == *layer && it.status != Status::NotChecked);
                others.any(|other| other.layer == *layer).then_some(true).or(own.map(Cell::failed))
            };
            let is_lost_here = cell.failed()
                && self.findings.upstream_of(&cell.layer).find_map(has_failed) != Some(true);
            row[index].lost_here = is_lost_here;
        }
    }

    /// Notes whose layers have failed, and drops what counts only since the last check.
    fn forget_checked(&mut self, open: &OpenCheck, cells: &[Cell]) {
        let failed: IndexSet<_> =
            cells.iter().filter(|it| it.failed()).map(|it| &it.layer).collect();
        for check in &open.layers {
            let rules = &self.layers[check.layer];
            if failed.contains(&rules.name) {
                self.instances_with_failures.extend(check.instance.clone());
            }
        }
        let is_covered = |layer| open.layers.iter().any(|check| check.layer == layer);
        let mut layers = self.layers.iter().enumerate();
        if layers.all(|(index, rules)| rules.shows.is_value() || is_covered(index)) {
            self.sums.forget_changes(&open.scope);
        }
        if (0..self.layers.len()).all(is_covered) {
            let covered = self.expected.slots.iter_mut().filter(|slot| open.scope.covers(slot));
            covered.for_each(|slot| slot.outage_after = None);
        }
        self.expire_alternatives(&open.scope);
        if let Some(throughout) = &mut self.throughout {
            let slots = &self.expected.slots;
            throughout.forget(|layer, id| is_covered(layer) && open.scope.covers(&slots[id]));
        }
    }
}

impl ProofState {
    /// Takes the result of one check.
    fn update(&mut self, is_decided: bool, problem: impl FnOnce() -> Problem) {
        if is_decided {
            *self = Self::Decided;
        } else if let Self::Unchecked = self {
            *self = Self::Unproven(Box::new(problem()));
        }
    }
}
