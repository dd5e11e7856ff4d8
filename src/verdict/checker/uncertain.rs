//! Injections that got no answer, and so may have happened or not.
//!
//! The expected value stays the old one until the first layer shows a new one. From then on every
//! layer must show that, so all end on the same value.

use super::expected_state::{Baseline, Expectation, Goal, Slot, SlotId};
use super::order::shows;
use super::view::Sample;
use super::{Checker, ProofState};
use crate::verdict::Micros;
use crate::verdict::compare::Comparison;
use crate::verdict::event::{Shown, Watch};

impl Slot {
    /// The oldest alternative that `sample` shows, unless it shows the expected value.
    pub(super) fn alternative_shown(
        &self,
        sample: &Sample,
        comparison: &Comparison,
    ) -> Option<usize> {
        let is_shown = |it: &Expectation| {
            sample.epoch >= it.epoch
                && shows(&sample.shown, &it.goal.value().cloned(), self, comparison)
        };
        let found = self.alternatives.iter().position(is_shown)?;
        (!self.expectation.as_ref().is_some_and(is_shown)).then_some(found)
    }
}

impl Checker {
    /// `before` has what each layer showed at the mark.
    pub(super) fn add_alternative(
        &mut self,
        id: SlotId,
        before: Vec<Option<Shown>>,
        goal: Goal,
        answered: Micros,
    ) {
        // Nothing says that it arrived, so it needs no proof.
        self.proof_states.push(ProofState::Decided);
        let proof_id = self.proof_states.len() - 1;
        let slot = &mut self.expected.slots[id];
        let expect = |goal: Goal, previous, epoch| Expectation {
            baselines: Baseline::at_each(&self.layers, before.clone(), &goal, &slot.resource),
            goal,
            previous,
            epoch,
            answered,
            proof_id,
        };
        let old = slot.expectation.take().filter(|old| old.goal != Goal::AsBefore);
        let old = old.unwrap_or_else(|| expect(Goal::Unset, None, 0));
        let new = expect(goal, old.goal.value().cloned(), self.epoch);
        slot.expectation = Some(old);
        slot.alternatives.push(new);
        if !self.expected.uncertain.contains(&id) {
            self.expected.uncertain.push(id);
        }
    }

    /// Takes each alternative that its first layer now shows for the expected value.
    pub(super) fn resolve_alternatives(&mut self, at: Micros) {
        let mut uncertain = std::mem::take(&mut self.expected.uncertain);
        let mut changed = Vec::new();
        for &id in &uncertain {
            if let Some(index) = self.shown_at_first_layer(id) {
                let slot = &mut self.expected.slots[id];
                slot.expectation = slot.alternatives.drain(..=index).next_back();
                changed.push(id);
            }
        }
        uncertain.retain(|id| !self.expected.slots[*id].alternatives.is_empty());
        self.expected.uncertain = uncertain;
        if !changed.is_empty() {
            changed.extend(self.update_sums());
            self.reopen_cells(&changed, at);
        }
    }

    /// The alternative that the first layer of the check shows, of those that can show it.
    fn shown_at_first_layer(&self, id: SlotId) -> Option<usize> {
        let slot = &self.expected.slots[id];
        let newest = slot.alternatives.last()?.goal.value().map(|value| &**value);
        let first = self.check.as_ref()?.layers.iter().find(|check| {
            let rules = &self.layers[check.layer];
            check.unavailable.is_none()
                && rules.shows.is_value()
                && rules.watch != Watch::Probe
                && rules.can_show(&slot.resource, newest)
        })?;
        let sample = self.view(first.layer, &first.instance)?.sample(id)?;
        slot.alternative_shown(sample, &self.layers[first.layer].comparison)
    }
}
