//! The latest evidence from one log, or from one layer's queries.

use super::ledger::{Epoch, SlotId};
use crate::verdict::event::{Evidence, Look, Shown};
use crate::verdict::{Micros, Text};

/// How many earlier values a cell remembers.
const EARLIER_LIMIT: usize = 8;

#[derive(Default)]
pub(super) struct View {
    tracks: Vec<Option<Track>>,
    /// When the latest look began, whatever came of it.
    pub(super) looked: Option<Micros>,
    /// Up to when the layer is known to have shown what the tracks say.
    pub(super) confirmed: Option<Micros>,
    /// The latest query, if it failed for all cells.
    pub(super) failed: Option<Evidence>,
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
    /// When the look that saw it began, and when it ended.
    pub(super) began: Micros,
    pub(super) at: Micros,
    pub(super) epoch: Epoch,
    pub(super) evidence: Evidence,
}

impl View {
    pub(super) fn track(&self, slot: SlotId) -> Option<&Track> {
        self.tracks.get(slot)?.as_ref()
    }

    /// What the slot shows, if that is known.
    pub(super) fn shown(&self, slot: SlotId) -> Option<&Shown> {
        let track =
            self.track(slot).filter(|track| track.failed.is_none() && self.failed.is_none())?;
        Some(&track.seen.as_ref()?.shown)
    }

    /// Whether `look` differs from the last in how it ended.
    pub(super) fn turns(&self, look: &Look) -> bool {
        look.failed.is_some() != self.failed.is_some()
            || look.whole_until.is_some() != self.unfinished
    }

    /// Takes the times and the end of `look`; its sightings go through [`View::see`].
    pub(super) fn look(&mut self, look: &Look) {
        self.looked = self.looked.max(Some(look.began));
        self.failed.clone_from(&look.failed);
        self.unfinished = look.whole_until.is_some();
        if look.failed.is_none() {
            self.confirmed = self.confirmed.max(Some(look.whole_until.unwrap_or(look.began)));
        }
    }

    pub(super) fn see(&mut self, slot: SlotId, seen: Seen) {
        if self.tracks.len() <= slot {
            self.tracks.resize_with(slot + 1, || None);
        }
        let track = self.tracks[slot].get_or_insert_default();
        // With several files, a line begun before the mark can end after a later one.
        if track.seen.as_ref().is_some_and(|last| last.epoch > seen.epoch) {
            return;
        }
        if seen.shown == Shown::Unknown {
            track.failed = Some(Box::new(seen.evidence));
            return;
        }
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
}
