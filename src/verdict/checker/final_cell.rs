//! Turns a cell of a check that has ended into the cell that the verdict holds.

use super::cell::{CellFailure, CellState, OpenCell, Reading};
use super::expected_state::{Expectation, Proof, Slot, SlotId};
use super::layer_check::LayerCheck;
use super::legacy;
use super::throughout::{Throughout, Violation};
use super::view::{LayerView, Sample};
use crate::verdict::Text;
use crate::verdict::event::{LayerRules, Shown, Source};
use crate::verdict::findings::{
    Cell, ExitRecord, HELD_BEFORE, LEFT_EARLIER, NO_BASELINE, QUERY_FAILS, Status, UNVOUCHED,
};

/// One layer at the end of a check.
pub(super) struct FinishedLayer<'a> {
    pub(super) check: &'a LayerCheck,
    pub(super) view: &'a LayerView,
    pub(super) rules: &'a LayerRules,
    /// How the layer's instance ended, if it has.
    pub(super) exit: Option<&'a ExitRecord>,
    /// resverify 0.1 made the check.
    pub(super) is_legacy: bool,
    /// Set if the check judges what was shown since the one before.
    pub(super) throughout: Option<&'a Throughout>,
}

impl FinishedLayer<'_> {
    pub(super) fn cell(&self, id: SlotId, slot: &Slot, step: usize) -> Cell {
        let goal = slot.expectation.as_ref().and_then(|expectation| expectation.goal.value());
        let mut cell = Cell {
            worker: slot.worker.clone(),
            resource: slot.resource.clone(),
            layer: self.rules.name.clone(),
            status: Status::NotChecked,
            injected: goal.cloned(),
            detail: self.check.unavailable.clone().or_else(|| self.why_out_of_range(slot)),
            step,
            ..Cell::default()
        };
        if let Some((open, expectation)) = self.check.cell(id).zip(slot.expectation.as_ref()) {
            self.judge(&mut cell, open, slot, expectation);
        }
        let violation = self.throughout.and_then(|all| all.violation(self.check.layer, id));
        match violation.filter(|_| !cell.failed()) {
            Some(Violation { sample, why }) => Cell {
                status: Status::Mismatch,
                observed: observed(&sample.shown),
                evidence: Some(sample.evidence.clone()),
                detail: Some(why.as_str().into()),
                on_the_way: true,
                shown_us: Some(sample.at),
                step,
                worker: cell.worker,
                resource: cell.resource,
                layer: cell.layer,
                injected: cell.injected,
                ..Cell::default()
            },
            None => cell,
        }
    }

    fn why_out_of_range(&self, slot: &Slot) -> Option<Text> {
        let LayerRules { range, comparison, .. } = self.rules;
        let value =
            slot.wanted().filter(|_| !range.is_unlimited() && self.rules.holds(&slot.resource))?;
        let number = comparison.injected(&slot.resource, value).ok()?;
        (!range.contains(&slot.resource, &number))
            .then(|| "the probe cannot ask for this value".into())
    }

    fn judge(&self, cell: &mut Cell, open: &OpenCell, slot: &Slot, expectation: &Expectation) {
        let id = open.slot;
        let (status, earlier_failure) = self.status(open);
        if open.is_assumed && status == Status::Match {
            let holds_value = self.view.sample(id).is_some_and(|it| it.shown != Shown::Absent);
            let why = match holds_value {
                true => "the log showed this before, and may have missed the changes since",
                false => "the log shows no value, and had none to take back",
            };
            cell.detail = Some(why.into());
            return;
        }
        cell.status = status;
        let latest = self.view.sample(id).filter(|_| open.reading != Reading::Nothing);
        if let Some(sample) = earlier_failure.map_or(latest, |failure| failure.sample.as_ref()) {
            self.add_evidence(cell, id, sample, expectation);
        }

        let came_late = earlier_failure.is_some_and(|it| !it.regressed) && open.reading.is_right();
        match (status, open.reading) {
            (Status::Match, Reading::Right { since, inexact }) => {
                cell.inexact = inexact;
                cell.arrived_us = Some(since);
                cell.latency_us = Some(since - open.origin);
                cell.gap_us = open.gap;
                cell.detail = self.why_unproven(expectation, latest).map(Text::from);
                cell.unproven = cell.detail.is_some();
            }
            (Status::Mismatch, _) => {
                let values = cell.injected.as_ref().zip(cell.observed.as_ref());
                let ratio = values.and_then(|(injected, observed)| {
                    self.rules.comparison.ratio(&slot.resource, injected, observed)
                });
                cell.ratio = ratio.map(Box::new);
                let regressed = earlier_failure.is_some_and(|failure| failure.regressed);
                cell.detail = match (regressed, open.reading.is_right()) {
                    (true, true) => Some("it was right before this, and again later".into()),
                    (true, false) => Some("it was right before this".into()),
                    (false, _) => came_late.then(|| "the right value came too late".into()),
                };
            }
            (Status::Unreachable, _) => {
                let (coverage, failed) = (self.view.coverage, self.view.failed.as_ref());
                let now = || CellFailure::now(open, status, self.view, coverage, failed);
                let failure = earlier_failure.cloned().unwrap_or_else(now);
                let last = cell.observed.take();
                let mut why = self.why_unreachable(&failure, open.is_down, last, came_late);
                let is_behind = self.rules.is_tailed() && open.reading == Reading::Nothing;
                let old = self.view.sample(id).filter(|_| is_behind && !self.is_legacy);
                if let Some(old) = old.and_then(|sample| observed(&sample.shown)) {
                    why += &format!("; its last value, from before the injection, was {old}");
                }
                cell.detail = Some(why.into());
                cell.evidence = failure.failed_query.or(cell.evidence.take());
            }
            _ => {}
        }
    }

    /// The status, and the earlier failure that it rests on, if not on the latest evidence.
    fn status<'c>(&self, open: &'c OpenCell) -> (Status, Option<&'c CellFailure>) {
        let (coverage, terms) = (self.view.coverage, self.check.terms);
        let in_0_1 = self.is_legacy.then(|| legacy::status(open, coverage, terms)).flatten();
        match (in_0_1, open.state(coverage, terms)) {
            (Some(status), _) if status != Status::Match => (status, None),
            (_, CellState::Ends(status)) => (status, open.failure.as_deref()),
            (in_0_1, _) => (in_0_1.unwrap_or(Status::Unfinished), None),
        }
    }

    /// Copies the observed value, its evidence and the earlier wrong values into `cell`.
    fn add_evidence(
        &self,
        cell: &mut Cell,
        id: SlotId,
        sample: &Sample,
        expectation: &Expectation,
    ) {
        cell.observed = observed(&sample.shown);
        cell.evidence = Some(sample.evidence.clone());
        let is_goal = |shown: &str| {
            let matches =
                |value: &Text| self.rules.comparison.matches(&cell.resource, value, shown);
            expectation.goal.value().is_some_and(matches)
        };
        // A sum passes through other values as it is worked out.
        if !self.rules.shows.is_value() {
            return;
        }
        // What the layer held before is old, not wrong.
        let before = expectation.baselines[self.check.layer].shown.as_ref().and_then(observed);
        let known = [cell.observed.as_ref(), before.as_ref()];
        let earlier = self.view.slot_view(id).into_iter().flat_map(|slot_view| &slot_view.earlier);
        let wrong = earlier.filter(|shown| !is_goal(shown) && !known.contains(&Some(shown)));
        cell.wrong_values = wrong.cloned().collect();
    }

    /// Why a match is unproven, if it is.
    fn why_unproven(
        &self,
        expectation: &Expectation,
        sample: Option<&Sample>,
    ) -> Option<&'static str> {
        let baseline = &expectation.baselines[self.check.layer];
        let needs_proof = expectation.goal.was_injected() && self.rules.shows.is_value();
        if baseline.proof < Proof::Full && needs_proof {
            return Some(match baseline.shown {
                _ if baseline.may_be_left => LEFT_EARLIER,
                Some(_) => HELD_BEFORE,
                None => NO_BASELINE,
            });
        }
        sample.is_some_and(|sample| sample.unvouched).then_some(UNVOUCHED)
    }

    fn why_unreachable(
        &self,
        failure: &CellFailure,
        is_down: bool,
        last: Option<Text>,
        came_late: bool,
    ) -> String {
        let is_stream = self.rules.source == Source::Stream;
        let lines = if is_stream { "stream" } else { "log" };
        let why = match (&self.check.instance, self.exit) {
            (Some(instance), Some(exit)) => format!("{instance} ended ({})", exit.status),
            _ if is_down => "the worker's process has ended".into(),
            _ if failure.failed_query.is_some() && is_stream => "the stream is broken".into(),
            _ if failure.failed_query.is_some() => QUERY_FAILS.into(),
            _ if failure.unfinished_line => "the log ends in an unfinished line".into(),
            _ if came_late => format!("no line of the {lines} showed it in time"),
            _ => format!("no line of the {lines} shows it"),
        };
        match last {
            Some(last) => format!("{why}; the last value, never confirmed, was {last}"),
            None => why,
        }
    }
}

fn observed(shown: &Shown) -> Option<Text> {
    match shown {
        Shown::Value(value) => Some(value.clone()),
        Shown::Conflict(values) => Some(values.join("|").into()),
        Shown::Absent | Shown::Unknown => None,
    }
}
