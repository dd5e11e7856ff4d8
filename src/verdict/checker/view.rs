//! The latest evidence from one log, or from one layer's queries.

use super::expected::{Epoch, SlotId};
use super::order::{Order, Position};
use crate::verdict::event::{Evidence, Observation, Shown};
use crate::verdict::{Micros, Text};

/// How many earlier values a cell remembers.
const EARLIER_LIMIT: usize = 8;

#[derive(Default)]
pub(super) struct View {
    tracks: Vec<Option<Track>>,
    /// By slot.
    positions: Vec<Position>,
    pub(super) progress: Progress,
    /// The latest query, if it failed for all cells.
    pub(super) failed: Option<Evidence>,
    /// The lines that were read during an injection, for the check that may follow it.
    pub(super) backlog: Vec<Line>,
}

/// How far in time the looks have come.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    /// When the latest look began, whatever came of it.
    pub(super) looked: Option<Micros>,
    /// Up to when the layer is known to have shown what the tracks say.
    pub(super) confirmed: Option<Micros>,
    /// The latest query failed for all cells.
    pub(super) failed: bool,
    /// The log ends in an unfinished line.
    pub(super) unfinished: bool,
}

/// What the layer last showed of one slot.
#[derive(Default)]
pub(super) struct Track {
    /// `None` until a query for it succeeds.
    pub(super) seen: Option<Seen>,
    /// The latest query for this slot, if it failed.
    pub(super) failed: Option<Box<Evidence>>,
    /// The values before the latest, since the last mark before it.
    pub(super) earlier: Vec<Text>,
}

#[derive(Clone)]
pub(super) struct Seen {
    pub(super) shown: Shown,
    /// When the look that saw it ended.
    pub(super) at: Micros,
    pub(super) epoch: Epoch,
    pub(super) order: Order,
    /// The reply had no records, and no pattern vouches for it.
    pub(super) unvouched: bool,
    pub(super) evidence: Evidence,
}

pub(super) struct Line {
    pub(super) slot: SlotId,
    pub(super) seen: Seen,
    /// How far the log had been read without it.
    pub(super) after: Progress,
}

impl View {
    pub(super) fn track(&self, slot: SlotId) -> Option<&Track> {
        self.tracks.get(slot)?.as_ref()
    }

    /// What the slot shows, if that is known.
    pub(super) fn shown(&self, slot: SlotId) -> Option<&Shown> {
        let track = self.track(slot).filter(|_| self.failed_query(slot).is_none())?;
        Some(&track.seen.as_ref()?.shown)
    }

    /// The latest query for the slot, if it failed.
    pub(super) fn failed_query(&self, slot: SlotId) -> Option<&Evidence> {
        self.track(slot).and_then(|track| track.failed.as_deref()).or(self.failed.as_ref())
    }

    pub(super) fn position(&mut self, slot: SlotId) -> &mut Position {
        if self.positions.len() <= slot {
            self.positions.resize_with(slot + 1, Position::default);
        }
        &mut self.positions[slot]
    }

    /// Forgets what the queries said, but not how far the layer had come.
    pub(super) fn forget_answers(&mut self) {
        *self = Self { positions: std::mem::take(&mut self.positions), ..Self::default() };
    }

    pub(super) fn forget_positions(&mut self) {
        self.positions.clear();
    }

    /// Whether `look` differs from the last in how it ended.
    pub(super) fn turns(&self, look: &Observation) -> bool {
        look.failed.is_some() != self.progress.failed
            || look.whole_until.is_some() != self.progress.unfinished
    }

    /// Takes note that the log had no further line at `moment`.
    pub(super) fn was_quiet_until(&mut self, moment: Option<Micros>) {
        self.progress.looked = self.progress.looked.max(moment);
        self.progress.confirmed = self.progress.confirmed.max(moment);
    }

    /// Takes the times and the end of `look`; its sightings go through [`View::see`].
    pub(super) fn look(&mut self, look: &Observation) {
        self.failed.clone_from(&look.failed);
        let confirmed = look.failed.is_none().then(|| look.whole_until.unwrap_or(look.began));
        self.progress = Progress {
            looked: self.progress.looked.max(Some(look.began)),
            confirmed: self.progress.confirmed.max(confirmed),
            failed: look.failed.is_some(),
            unfinished: look.whole_until.is_some(),
        };
    }

    /// With several files, a line begun before the mark can end after a later one.
    pub(super) fn has_later_line(&self, slot: SlotId, epoch: Epoch) -> bool {
        self.track(slot).and_then(|track| track.seen.as_ref()).is_some_and(|it| it.epoch > epoch)
    }

    pub(super) fn query_failed(&mut self, slot: SlotId, evidence: Evidence) {
        self.track_mut(slot).failed = Some(Box::new(evidence));
    }

    pub(super) fn see(&mut self, slot: SlotId, seen: Seen) {
        let track = self.track_mut(slot);
        track.failed = None;
        let epoch = seen.epoch;
        match track.seen.replace(seen) {
            Some(old) if old.epoch != epoch => track.earlier.clear(),
            Some(Seen { shown: Shown::Value(old), .. })
                if track.earlier.len() < EARLIER_LIMIT && !track.earlier.contains(&old) =>
            {
                track.earlier.push(old);
            }
            _ => {}
        }
    }

    fn track_mut(&mut self, slot: SlotId) -> &mut Track {
        if self.tracks.len() <= slot {
            self.tracks.resize_with(slot + 1, || None);
        }
        self.tracks[slot].get_or_insert_default()
    }
}
