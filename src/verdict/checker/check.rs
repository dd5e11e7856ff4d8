//! One layer's share of the check that is going on.

use super::cell::{OpenCell, Reading, Standing};
use super::ledger::{Goal, Ledger, Slot, SlotId, Want};
use super::view::View;
use crate::verdict::event::{LayerRules, Shown, Times, Watch};
use crate::verdict::findings::{Cell, Exit, NO_BASELINE, Status};
use crate::verdict::{Micros, Text};

/// Deadlines this close together are served by one look.
const TOGETHER: Micros = 50_000;

pub(super) struct LayerCheck {
    /// The layer's place in the target.
    pub(super) layer: usize,
    pub(super) instance: Option<Text>,
    pub(super) down: bool,
    times: Times,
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
        times: Times,
        ledger: &Ledger,
        origin: impl Fn(&Want) -> Micros,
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
        let cells = ledger.slots.iter().enumerate().map(open).collect();
        Self { layer, instance, down: false, times, cells }
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = SlotId> {
        self.cells.iter().flatten().map(|cell| cell.slot)
    }

    /// Brings the slot's cell up to date with `view`.
    pub(super) fn follow(&mut self, id: SlotId, view: &View, ledger: &Ledger, rules: &LayerRules) {
        let slot = &ledger.slots[id];
        let (Some(Some(cell)), Some(want)) = (self.cells.get_mut(id), &slot.want) else {
            return;
        };
        let seen = view.track(id).and_then(|track| track.seen.as_ref());
        let Some(seen) = seen.filter(|seen| seen.epoch >= want.epoch) else {
            return;
        };
        let reading = Reading::of(seen, want, self.layer, &slot.resource, &rules.comparison);
        cell.follow(reading, seen, self.times);

        if let Reading::Right { since, .. } = cell.reading
            && rules.whole
            && want.past[self.layer].news
            && cell.sibling_arrived.is_none()
        {
            for sibling in ledger.resources_of(&slot.worker) {
                let together = ledger.slots[sibling]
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
        for cell in self.cells.iter().flatten() {
            let (count, deadline) = match cell.standing(view, self.times, self.down) {
                Standing::Ends(_) => continue,
                Standing::Settles(deadline) => (&mut settling, deadline),
                Standing::Waits(deadline) => (&mut waiting, deadline),
            };
            *count += 1;
            deadlines.push(deadline);
        }
        let first = *deadlines.iter().min()?;
        let look_at = deadlines.into_iter().filter(|at| at - first <= TOGETHER).max()?;
        Some(Pending { first, look_at, settling, waiting })
    }

    /// The cell as the verdict holds it. `exit` is that of the layer's instance.
    pub(super) fn close(
        &self,
        id: SlotId,
        slot: &Slot,
        view: &View,
        rules: &LayerRules,
        exit: Option<&Exit>,
    ) -> Cell {
        let mut cell = Cell {
            worker: slot.worker.clone(),
            resource: slot.resource.clone(),
            layer: rules.name.clone(),
            status: Status::NotChecked,
            injected: slot.want.as_ref().and_then(|want| want.goal.value().cloned()),
            ..Cell::default()
        };
        let (Some(Some(open)), Some(want)) = (self.cells.get(id), &slot.want) else {
            return cell;
        };
        cell.status = match open.standing(view, self.times, self.down) {
            Standing::Ends(status) => status,
            Standing::Settles(_) | Standing::Waits(_) => Status::Unfinished,
        };

        let track = view.track(id);
        let latest = track
            .and_then(|track| track.seen.as_ref())
            .filter(|_| open.reading != Reading::Nothing);
        if let (Some(track), Some(seen)) = (track, open.relapse.as_deref().or(latest)) {
            let is_goal = |shown: &str| {
                want.goal
                    .value()
                    .is_some_and(|value| rules.comparison.matches(&slot.resource, value, shown))
            };
            cell.observed = observed(&seen.shown);
            cell.evidence = Some(seen.evidence.clone());
            // What the layer held before is old, not wrong.
            let before = want.past[self.layer].shown.as_ref().and_then(observed);
            let known = [cell.observed.as_ref(), before.as_ref()];
            let wrong = track
                .earlier
                .iter()
                .filter(|shown| !is_goal(shown) && !known.contains(&Some(shown)));
            cell.wrong_values = wrong.cloned().collect();
        }

        match (cell.status, open.reading) {
            (Status::Match, Reading::Right { since, inexact }) => {
                let past = &want.past[self.layer];
                cell.inexact = inexact;
                cell.arrived_us = Some(since);
                cell.latency_us = Some(since - open.origin);
                cell.unproven = !past.proves && want.goal != Goal::AsBefore;
                cell.detail = cell.unproven.then(|| match past.shown {
                    Some(_) => "the layer showed this before the injection".into(),
                    None => NO_BASELINE.into(),
                });
            }
            (Status::Mismatch, _) => {
                let values = cell.injected.as_ref().zip(cell.observed.as_ref());
                let ratio = values.and_then(|(injected, observed)| {
                    rules.comparison.ratio(&slot.resource, injected, observed)
                });
                cell.ratio = ratio.map(Box::new);
            }
            (Status::Unreachable, _) => {
                let failed =
                    track.and_then(|track| track.failed.as_deref()).or(view.failed.as_ref());
                let last = cell.observed.take();
                cell.detail = Some(self.why_unreachable(view, failed.is_some(), exit, last).into());
                cell.evidence = failed.cloned().or(cell.evidence);
            }
            _ => {}
        }
        cell
    }

    fn why_unreachable(
        &self,
        view: &View,
        failed: bool,
        exit: Option<&Exit>,
        last: Option<Text>,
    ) -> String {
        let why = match (&self.instance, exit) {
            (Some(instance), Some(exit)) => format!("{instance} ended ({})", exit.status),
            _ if failed => "the query fails".into(),
            _ if view.unfinished => "the log ends in an unfinished line".into(),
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
