//! Times each value from its sending to its arrival at each layer. No cell's status depends on it
//! but LATE.

use super::Checker;
use super::expected_state::{Epoch, Slot, SlotId};
use super::order::shows;
use crate::verdict::event::{LayerRules, Observation, Shown};
use crate::verdict::findings::Cell;
use crate::verdict::latency::Arrival;
use crate::verdict::{Micros, Text};

#[derive(Default)]
pub(super) struct Arrivals {
    /// By slot.
    timings: Vec<Option<Timing>>,
    /// By layer: how many values are on their way to it.
    awaited: Vec<usize>,
}

/// The value that was sent last for one slot.
struct Timing {
    value: Option<Text>,
    epoch: Epoch,
    /// `None` until the answer tells it.
    sent: Option<Micros>,
    /// By layer.
    windows: Vec<Window>,
}

#[derive(Clone, Copy, PartialEq)]
enum Window {
    /// The layer cannot show the value, or a check has reported its arrival.
    Untimed,
    /// The layer showed the value before it was sent.
    Held,
    Awaited {
        after: Micros,
    },
    Arrived {
        after: Micros,
        by: Micros,
    },
}

impl Arrivals {
    pub(super) fn new(layers: usize) -> Self {
        Self { timings: Vec::new(), awaited: vec![0; layers] }
    }

    /// `value` is about to be sent. `before` has what each of `layers` shows.
    pub(super) fn start(
        &mut self,
        (id, slot): (SlotId, &Slot),
        (value, epoch): (&Option<Text>, Epoch),
        before: &[Option<Shown>],
        layers: &[LayerRules],
    ) {
        if self.timings.len() <= id {
            self.timings.resize_with(id + 1, || None);
        }
        // Sending a value again does not make it younger.
        let is_on_its_way = |old: &Timing| {
            old.value == *value && old.windows.iter().any(|window| *window != Window::Untimed)
        };
        if self.timings[id].as_ref().is_some_and(is_on_its_way) {
            return;
        }
        self.forget(id);
        let window = |(before, rules): (&Option<Shown>, &LayerRules)| {
            let is_held =
                |shown| !rules.is_tailed() && shows(shown, value, slot, &rules.comparison);
            if !rules.shows.is_value() || !rules.can_show(&slot.resource, value.as_deref()) {
                Window::Untimed
            } else if before.as_ref().is_some_and(is_held) {
                Window::Held
            } else {
                Window::Awaited { after: 0 }
            }
        };
        let windows = vec![Window::Untimed; layers.len()];
        self.timings[id] = Some(Timing { value: value.clone(), epoch, sent: None, windows });
        for (layer, window) in before.iter().zip(layers).map(window).enumerate() {
            self.replace(id, layer, window);
        }
    }

    /// `sent` is `None` for a value that was refused, or whose sending was not recorded.
    pub(super) fn answer(&mut self, id: SlotId, sent: Option<Micros>) {
        match (self.timings.get_mut(id), sent) {
            (Some(Some(timing)), Some(sent)) => drop(timing.sent.get_or_insert(sent)),
            _ => self.forget(id),
        }
    }

    /// Ends the timing of a cell that a check has judged, and gives its arrival if it matches.
    pub(super) fn take(&mut self, id: SlotId, layer: usize, cell: &Cell) -> Option<Arrival> {
        let window = self.replace(id, layer, Window::Untimed)?;
        let timing = self.timings[id].as_ref().filter(|timing| timing.value == cell.injected)?;
        let (sent_us, arrived) = timing.sent.zip(cell.arrived_us)?;
        let (after, by) = match window {
            Window::Arrived { after, by } => (after, by),
            // The last word was that of another instance than the one that was checked.
            Window::Awaited { .. } => (0, arrived),
            Window::Held | Window::Untimed => return None,
        };
        Some(Arrival { sent_us, after_us: after.max(sent_us), by_us: by.max(sent_us) })
    }

    fn forget(&mut self, id: SlotId) {
        for layer in 0..self.awaited.len() {
            self.replace(id, layer, Window::Untimed);
        }
    }

    fn replace(&mut self, id: SlotId, layer: usize, new: Window) -> Option<Window> {
        let old = std::mem::replace(&mut self.timings.get_mut(id)?.as_mut()?.windows[layer], new);
        let count = |window| usize::from(matches!(window, Window::Awaited { .. }));
        self.awaited[layer] = self.awaited[layer] + count(new) - count(old);
        Some(old)
    }
}

impl Checker {
    /// Whether a value is on its way to the layer at this place in the target.
    pub(crate) fn awaits_arrival(&self, layer: usize) -> bool {
        self.arrivals.awaited.get(layer).is_some_and(|count| *count > 0)
    }

    /// Narrows the windows of the values that `look`, which ended at `at`, shows at `layer`.
    /// `ids` are their slots.
    pub(super) fn time_arrivals(
        &mut self,
        at: Micros,
        layer: usize,
        look: &Observation,
        ids: &[SlotId],
    ) {
        let rules = &self.layers[layer];
        if !rules.shows.is_value() {
            return;
        }
        // Up to when the layer showed none of this, and from when it is known to have shown it.
        let (unchanged_until, shown_from) = match rules.is_tailed() {
            true => (look.quiet_until, look.quiet_until),
            false => (look.previous, Some(look.began)),
        };
        let mut ids = ids.iter().copied();
        for sighting in &look.sightings {
            let epoch = self.epoch.saturating_sub(sighting.before_mark.into());
            for ((_, shown), id) in sighting.shows.iter().zip(&mut ids) {
                let timing = self.arrivals.timings.get(id).and_then(Option::as_ref);
                let Some(timing) = timing.filter(|timing| timing.epoch <= epoch) else {
                    continue;
                };
                let is_right =
                    || shows(shown, &timing.value, &self.expected.slots[id], &rules.comparison);
                let window = match timing.windows[layer] {
                    Window::Untimed => continue,
                    _ if *shown == Shown::Unknown => continue,
                    _ if !is_right() => Window::Awaited { after: shown_from.unwrap_or_default() },
                    Window::Awaited { after } => Window::Arrived {
                        after: after.max(unchanged_until.unwrap_or_default()),
                        by: at,
                    },
                    Window::Held | Window::Arrived { .. } => continue,
                };
                self.arrivals.replace(id, layer, window);
            }
        }
    }
}
