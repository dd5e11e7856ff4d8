//! The latest evidence from one log, or from one layer's queries.

use super::expected_state::{Epoch, SlotId};
use super::order::{Order, Position};
use crate::verdict::event::{Evidence, Observation, Shown};
use crate::verdict::{Micros, Text};

/// How many earlier values a cell remembers.
const EARLIER_LIMIT: usize = 8;

#[derive(Default)]
pub(super) struct LayerView {
    /// By slot.
    slots: Vec<Option<SlotView>>,
    /// By slot.
    positions: Vec<Position>,
    pub(super) coverage: Coverage,
    /// The latest query, if it failed for all cells.
    pub(super) failed: Option<Evidence>,
    /// The lines that were read during an injection, for the check that may follow it.
    pub(super) backlog: Vec<BacklogLine>,
    /// For a stream: the opening that the latest line came from.
    opening: usize,
}

/// How far in time the observations of a layer reach.
#[derive(Clone, Copy, Default)]
pub(super) struct Coverage {
    /// When the latest observation began, whatever came of it.
    pub(super) observed: Option<Micros>,
    /// Up to when the layer is known to have shown the latest samples.
    pub(super) confirmed: Option<Micros>,
    /// The latest query failed for all cells.
    pub(super) failed: bool,
    /// The log ends in an unfinished line.
    pub(super) unfinished: bool,
}

/// What the layer last showed of one slot.
#[derive(Default)]
pub(super) struct SlotView {
    /// `None` until a query for it succeeds.
    pub(super) sample: Option<Sample>,
    /// The latest query for this slot, if it failed.
    pub(super) failed: Option<Box<Evidence>>,
    /// The values that it showed earlier in the same epoch.
    pub(super) earlier: Vec<Text>,
}

/// What one log line or reply showed of one slot.
#[derive(Clone)]
pub(super) struct Sample {
    pub(super) shown: Shown,
    /// When the observation that saw it ended.
    pub(super) at: Micros,
    pub(super) epoch: Epoch,
    pub(super) order: Order,
    /// The reply had no records, and no pattern vouches for it.
    pub(super) unvouched: bool,
    pub(super) evidence: Evidence,
}

/// A log line that was read before its check began.
pub(super) struct BacklogLine {
    pub(super) slot: SlotId,
    pub(super) sample: Sample,
    /// How far the log had been read without it.
    pub(super) after: Coverage,
}

impl LayerView {
    pub(super) fn slot_view(&self, slot: SlotId) -> Option<&SlotView> {
        self.slots.get(slot)?.as_ref()
    }

    /// The slot's latest sample, even if a later query has failed.
    pub(super) fn sample(&self, slot: SlotId) -> Option<&Sample> {
        self.slot_view(slot)?.sample.as_ref()
    }

    /// What the slot shows, if that is known.
    pub(super) fn shown(&self, slot: SlotId) -> Option<&Shown> {
        Some(&self.sample(slot).filter(|_| self.failed_query(slot).is_none())?.shown)
    }

    /// The latest query for the slot, if it failed.
    pub(super) fn failed_query(&self, slot: SlotId) -> Option<&Evidence> {
        self.slot_view(slot)
            .and_then(|slot_view| slot_view.failed.as_deref())
            .or(self.failed.as_ref())
    }

    pub(super) fn position(&mut self, slot: SlotId) -> &mut Position {
        if self.positions.len() <= slot {
            self.positions.resize_with(slot + 1, Position::default);
        }
        &mut self.positions[slot]
    }

    /// Forgets what the queries said, but keeps the positions among the sent values.
    pub(super) fn forget_answers(&mut self) {
        *self = Self { positions: std::mem::take(&mut self.positions), ..Self::default() };
    }

    pub(super) fn forget_positions(&mut self) {
        self.positions.clear();
    }

    /// Says whether the stream was opened again. It may then go through the sent values once more.
    pub(super) fn read_from(&mut self, opening: usize) -> bool {
        let is_new = std::mem::replace(&mut self.opening, opening) != opening;
        if is_new {
            self.forget_positions();
        }
        is_new
    }

    pub(super) fn forget(&mut self, slot: SlotId) {
        self.slots.get_mut(slot).map(Option::take);
        self.positions.get_mut(slot).map(std::mem::take);
    }

    /// Whether queries start or stop failing with `observation`, or the log gains or loses an
    /// unfinished line.
    pub(super) fn changes_health(&self, observation: &Observation) -> bool {
        observation.failed.is_some() != self.coverage.failed
            || observation.whole_until.is_some() != self.coverage.unfinished
    }

    /// Takes note that the log had no further line at `moment`.
    pub(super) fn was_quiet_until(&mut self, moment: Option<Micros>) {
        self.coverage.observed = self.coverage.observed.max(moment);
        self.coverage.confirmed = self.coverage.confirmed.max(moment);
    }

    /// Takes the times and the failure of `observation`, but not its sightings.
    pub(super) fn advance(&mut self, observation: &Observation) {
        self.failed.clone_from(&observation.failed);
        let confirmed = observation
            .failed
            .is_none()
            .then(|| observation.whole_until.unwrap_or(observation.began));
        self.coverage = Coverage {
            observed: self.coverage.observed.max(Some(observation.began)),
            confirmed: self.coverage.confirmed.max(confirmed),
            failed: observation.failed.is_some(),
            unfinished: observation.whole_until.is_some(),
        };
    }

    /// With several files, a line begun before the mark can end after a later one.
    pub(super) fn has_later_line(&self, slot: SlotId, epoch: Epoch) -> bool {
        self.sample(slot).is_some_and(|it| it.epoch > epoch)
    }

    /// Keeps a line for the check that may follow. The slot's last line from before the mark goes
    /// first, or that check would not see that a value was right before it went wrong.
    pub(super) fn add_to_backlog(&mut self, slot: SlotId, sample: Sample, after: Coverage) {
        if let Some(old) = self.sample(slot).filter(|old| old.epoch < sample.epoch).cloned() {
            self.backlog.push(BacklogLine { slot, sample: old, after: Coverage::default() });
        }
        self.backlog.push(BacklogLine { slot, sample, after });
    }

    pub(super) fn query_failed(&mut self, slot: SlotId, evidence: Evidence) {
        self.slot_view_mut(slot).failed = Some(Box::new(evidence));
    }

    pub(super) fn record(&mut self, slot: SlotId, sample: Sample) {
        let slot_view = self.slot_view_mut(slot);
        slot_view.failed = None;
        let epoch = sample.epoch;
        match slot_view.sample.replace(sample) {
            Some(old) if old.epoch != epoch => slot_view.earlier.clear(),
            Some(Sample { shown: Shown::Value(old), .. })
                if slot_view.earlier.len() < EARLIER_LIMIT && !slot_view.earlier.contains(&old) =>
            {
                slot_view.earlier.push(old);
            }
            _ => {}
        }
    }

    fn slot_view_mut(&mut self, slot: SlotId) -> &mut SlotView {
        if self.slots.len() <= slot {
            self.slots.resize_with(slot + 1, || None);
        }
        self.slots[slot].get_or_insert_default()
    }
}
