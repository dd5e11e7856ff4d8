//! Follows all that each instance shows between two checks: only values that were sent, in order.

use foldhash::{HashMap, HashSet};

use super::expected_state::{Slot, SlotId};
use super::order::{is_nothing, shows};
use super::view::Sample;
use crate::verdict::Text;
use crate::verdict::compare::Comparison;
use crate::verdict::event::{LayerRules, Shown};

#[derive(Default)]
pub(super) struct Throughout {
    /// By layer, instance and slot.
    sequences: HashMap<(usize, Option<Text>, SlotId), Sequence>,
    /// By resource: what a worker had before anything was sent, which is the system's default.
    /// It counts for all layers and workers, since a fault may hide it from some until later.
    defaults: HashMap<Text, HashSet<Text>>,
    /// By layer and slot: the first since the last check of that layer.
    violations: HashMap<(usize, SlotId), Violation>,
}

/// A value that an instance should not have shown when it did.
pub(super) struct Violation {
    pub(super) sample: Sample,
    pub(super) why: String,
}

/// How far one instance has come among the sent values. Of equal ones, the earliest is assumed.
#[derive(Default)]
struct Sequence {
    passed: usize,
    /// The places of those that it has shown.
    seen: Vec<usize>,
    last: Option<Sample>,
}

impl Throughout {
    pub(super) fn observe(
        &mut self,
        (layer, instance): (usize, &Option<Text>),
        (id, slot): (SlotId, &Slot),
        sample: &Sample,
        rules: &LayerRules,
    ) {
        let comparison = &rules.comparison;
        // A sum has no order that could be known, and a conflict is judged if it lasts.
        if !slot.quantity.is_value() || matches!(sample.shown, Shown::Conflict(_)) {
            return;
        }
        let is_default = self.is_default(&sample.shown, slot, comparison);
        let sequence = self.sequences.entry((layer, instance.clone(), id)).or_default();
        if slot.is_outage(&sample.shown, rules) && Some(sequence.passed) <= slot.outage_after {
            return;
        }
        if let Err(why) = sequence.advance(sample, is_default, slot, comparison) {
            let violation = Violation { sample: sample.clone(), why };
            self.violations.entry((layer, id)).or_insert(violation);
        }
    }

    fn is_default(&mut self, shown: &Shown, slot: &Slot, comparison: &Comparison) -> bool {
        let Shown::Value(value) = shown else {
            return false;
        };
        // Layers differ in their units.
        let number = comparison.observed(&slot.resource, value);
        let value = number.map_or_else(|| value.clone(), |it| String::from(it).into());
        let defaults = self.defaults.entry(slot.resource.clone()).or_default();
        if slot.sent.is_empty() {
            defaults.insert(value.clone());
        }
        defaults.contains(&value)
    }

    /// The value that was sent last has been refused, and taken off the slot's list.
    pub(super) fn refuse_last(&mut self, id: SlotId, slot: &Slot) {
        for ((layer, _, _), sequence) in self.sequences.iter_mut().filter(|(key, _)| key.2 == id) {
            if let Some(sample) =
                sequence.last.clone().filter(|_| sequence.passed > slot.sent.len())
            {
                sequence.passed = slot.sent.len();
                let why = "it showed this, which was refused".into();
                self.violations.entry((*layer, id)).or_insert(Violation { sample, why });
            }
        }
    }

    /// An instance has started. It may be the one that answers for a layer with no component.
    pub(super) fn forget_nameless(&mut self) {
        self.sequences.retain(|(_, instance, _), _| instance.is_some());
    }

    /// The layer's stream has been opened again, and may start from the beginning.
    pub(super) fn forget_layer(&mut self, layer: usize) {
        self.sequences.retain(|(index, ..), _| *index != layer);
    }

    pub(super) fn violation(&self, layer: usize, id: SlotId) -> Option<&Violation> {
        self.violations.get(&(layer, id))
    }

    /// Drops the violations that a check has `covered`, by layer and slot.
    pub(super) fn forget(&mut self, covered: impl Fn(usize, SlotId) -> bool) {
        self.violations.retain(|(layer, id), _| !covered(*layer, *id));
    }
}

impl Sequence {
    fn advance(
        &mut self,
        sample: &Sample,
        is_default: bool,
        slot: &Slot,
        comparison: &Comparison,
    ) -> Result<(), String> {
        let shown = &sample.shown;
        let last = self.last.replace(sample.clone()).map(|last| last.shown);
        self.passed = self.passed.min(slot.sent.len());
        let shows_nothing = is_nothing(shown, &slot.resource, comparison);
        let is_unset = is_default || shows_nothing;
        if last.as_ref() == Some(shown) || (is_unset && self.passed == 0) {
            return Ok(());
        }
        // Whether zero and absence are told apart is left to the cell.
        let fits = |sent: &Option<Text>| match sent {
            None => is_unset,
            Some(value) if shows_nothing => {
                comparison.injected(&slot.resource, value).is_ok_and(|it| it.is_zero())
            }
            Some(_) => shows(shown, sent, slot, comparison),
        };
        let (behind, ahead) = slot.sent.split_at(self.passed.saturating_sub(1));
        let lands_late = |index: &usize| {
            let sent = &behind[*index];
            slot.overtaken.contains(sent) && !self.seen.contains(index) && fits(sent)
        };
        if let Some(index) = (0..behind.len()).find(lands_late) {
            self.seen.push(index);
            return Ok(());
        }
        if let Some(skipped) = ahead.iter().position(fits) {
            self.seen.push(behind.len() + skipped);
            self.passed = behind.len() + skipped + 1;
            return Ok(());
        }
        let was_sent = behind.iter().any(fits);
        // A system may reset a value on its way to removing it.
        if !was_sent && slot.sent[self.passed..].contains(&None) {
            return Ok(());
        }
        let reached = ahead.first().filter(|_| self.passed > 0);
        Err(match reached.map(|sent| sent.as_deref().unwrap_or("its removal")) {
            Some(reached) if was_sent || is_unset => {
                format!("it went back to this after it had shown {reached}")
            }
            _ => "it showed this, which was never sent".into(),
        })
    }
}
