//! Turns a cell of a check that has ended into the cell that the verdict holds.

use super::cell::{Failure, OpenCell, Reading, Standing};
use super::check::LayerCheck;
use super::expected::{Expectation, Goal, Proof, Slot, SlotId};
use super::legacy;
use super::view::{Seen, View};
use crate::verdict::Text;
use crate::verdict::event::{LayerRules, Shown};
use crate::verdict::findings::{Cell, Exit, HELD_BEFORE, NO_BASELINE, Status, UNVOUCHED};

/// One layer at the end of a check.
pub(super) struct Closing<'a> {
    pub(super) check: &'a LayerCheck,
    pub(super) view: &'a View,
    pub(super) rules: &'a LayerRules,
    /// That of the layer's instance.
    pub(super) exit: Option<&'a Exit>,
    /// resverify 0.1 made the check.
    pub(super) is_legacy: bool,
}

impl Closing<'_> {
    pub(super) fn cell(&self, id: SlotId, slot: &Slot, want: &Expectation) -> Cell {
        let mut cell = Cell {
            worker: slot.worker.clone(),
            resource: slot.resource.clone(),
            layer: self.rules.name.clone(),
            status: Status::NotChecked,
            injected: want.goal.value().cloned(),
            ..Cell::default()
        };
        let Some(open) = self.check.cell(id) else {
            return cell;
        };
        let (status, kept) = self.status(open);
        cell.status = status;
        let latest = self.view.track(id).and_then(|track| track.seen.as_ref());
        let latest = latest.filter(|_| open.reading != Reading::Nothing);
        if let Some(seen) = kept.map_or(latest, |failure| failure.seen.as_ref()) {
            self.quote(&mut cell, id, seen, want);
        }

        let came_late = kept.is_some_and(|it| !it.regressed) && open.reading.is_right();
        match (status, open.reading) {
            (Status::Match, Reading::Right { since, inexact }) => {
                cell.inexact = inexact;
                cell.arrived_us = Some(since);
                cell.latency_us = Some(since - open.origin);
                cell.gap_us = open.gap;
                cell.detail = self.doubt(want, latest).map(Text::from);
                cell.unproven = cell.detail.is_some();
            }
            (Status::Mismatch, _) => {
                let values = cell.injected.as_ref().zip(cell.observed.as_ref());
                let ratio = values.and_then(|(injected, observed)| {
                    self.rules.comparison.ratio(&slot.resource, injected, observed)
                });
                cell.ratio = ratio.map(Box::new);
                let regressed = kept.is_some_and(|failure| failure.regressed);
                cell.detail = match (regressed, open.reading.is_right()) {
                    (true, true) => Some("it was right before this, and again later".into()),
                    (true, false) => Some("it was right before this".into()),
                    (false, _) => came_late.then(|| "the right value came too late".into()),
                };
            }
            (Status::Unreachable, _) => {
                let (progress, failed) = (self.view.progress, self.view.failed.as_ref());
                let now = || Failure::now(open, status, self.view, progress, failed);
                let failure = kept.cloned().unwrap_or_else(now);
                let last = cell.observed.take();
                cell.detail = Some(self.why_unreachable(&failure, last, came_late).into());
                cell.evidence = failure.failed_query.or(cell.evidence);
            }
            _ => {}
        }
        cell
    }

    /// The status, and the earlier failure that it rests on, if not on the latest evidence.
    fn status<'c>(&self, open: &'c OpenCell) -> (Status, Option<&'c Failure>) {
        let (progress, terms) = (self.view.progress, self.check.terms);
        let then = self.is_legacy.then(|| legacy::status(open, progress, terms)).flatten();
        match (then, open.standing(progress, terms)) {
            (Some(status), _) if status != Status::Match => (status, None),
            (_, Standing::Ends(status)) => (status, open.failure.as_deref()),
            (then, _) => (then.unwrap_or(Status::Unfinished), None),
        }
    }

    fn quote(&self, cell: &mut Cell, id: SlotId, seen: &Seen, want: &Expectation) {
        cell.observed = observed(&seen.shown);
        cell.evidence = Some(seen.evidence.clone());
        let is_goal = |shown: &str| {
            let matches =
                |value: &Text| self.rules.comparison.matches(&cell.resource, value, shown);
            want.goal.value().is_some_and(matches)
        };
        // What the layer held before is old, not wrong.
        let before = want.past[self.check.layer].shown.as_ref().and_then(observed);
        let known = [cell.observed.as_ref(), before.as_ref()];
        let earlier = self.view.track(id).into_iter().flat_map(|track| &track.earlier);
        let wrong = earlier.filter(|shown| !is_goal(shown) && !known.contains(&Some(shown)));
        cell.wrong_values = wrong.cloned().collect();
    }

    /// Why a match is unproven, if it is.
    fn doubt(&self, want: &Expectation, seen: Option<&Seen>) -> Option<&'static str> {
        let past = &want.past[self.check.layer];
        if past.proof < Proof::Full && want.goal != Goal::AsBefore {
            return Some(if past.shown.is_some() { HELD_BEFORE } else { NO_BASELINE });
        }
        seen.is_some_and(|seen| seen.unvouched).then_some(UNVOUCHED)
    }

    fn why_unreachable(&self, failure: &Failure, last: Option<Text>, came_late: bool) -> String {
        let why = match (&self.check.instance, self.exit) {
            (Some(instance), Some(exit)) => format!("{instance} ended ({})", exit.status),
            _ if failure.failed_query.is_some() => "the query fails".into(),
            _ if failure.unfinished_line => "the log ends in an unfinished line".into(),
            _ if came_late => "no line of the log showed it in time".into(),
            _ => "no line of the log shows it".into(),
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
