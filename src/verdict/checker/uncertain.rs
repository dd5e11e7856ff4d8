//! Injections that got no answer, and so may have happened or not.
//!
//! The expected value stays as it is until the first layer shows an alternative. From then on every
//! layer must show that, so all end on the same value.
//!
//! A request without an answer may still wait in a socket, and be carried out after a later one.
//! It is taken to be over once a check has ended.

use super::expected_state::{Baseline, Expectation, Goal, Slot, SlotId};
use super::open_check::CheckScope;
use super::order::shows;
use super::view::Sample;
use super::{Checker, ProofState};
use crate::verdict::Micros;
use crate::verdict::compare::Comparison;
use crate::verdict::event::{LayerRules, Shown, Watch};

/// A value that the system may hold in place of the expected one.
pub(super) struct Alternative {
    pub(super) expectation: Expectation,
    /// It may yet replace a value that was sent after it.
    pub(super) may_land_late: bool,
}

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
        let found = self.alternatives.iter().position(|it| is_shown(&it.expectation))?;
        let expected = self.expectation.as_ref()?;
        (sample.epoch >= expected.epoch && !is_shown(expected)).then_some(found)
    }

    /// Whether something was sent after the expected value, and may have replaced it.
    pub(super) fn is_undecided(&self) -> bool {
        let epoch = self.expectation.as_ref().map(|it| it.epoch);
        self.alternatives.iter().any(|it| Some(it.expectation.epoch) > epoch)
    }

    /// Comes before a further value is sent, which may overtake those without an answer.
    pub(super) fn note_overtaken(&mut self) {
        for alternative in self.alternatives.iter().filter(|it| it.may_land_late) {
            let value = alternative.expectation.goal.value().cloned();
            if !self.overtaken.contains(&value) {
                self.overtaken.push(value);
            }
        }
    }

    fn take_alternative(&mut self, index: usize) {
        let taken = self.alternatives.remove(index).expectation;
        let epoch = taken.epoch;
        // If the old value was sent later, the layer may only be slow to show it.
        let old = self.expectation.replace(taken);
        let old = old.map(|expectation| Alternative { expectation, may_land_late: false });
        self.alternatives.extend(old);
        self.alternatives.retain(|it| it.may_land_late || it.expectation.epoch > epoch);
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
        let expectation = expect(goal, old.goal.value().cloned(), self.epoch);
        slot.expectation = Some(old);
        slot.alternatives.push(Alternative { expectation, may_land_late: true });
        self.expected.uncertain.insert(id);
    }

    /// Takes each alternative that its first layer now shows for the expected value.
    pub(super) fn resolve_alternatives(&mut self, at: Micros) {
        let mut uncertain = std::mem::take(&mut self.expected.uncertain);
        let mut changed = Vec::new();
        for &id in &uncertain {
            if let Some(index) = self.shown_at_first_layer(id) {
                self.expected.slots[id].take_alternative(index);
                changed.push(id);
            }
        }
        uncertain.retain(|id| !self.expected.slots[*id].alternatives.is_empty());
        self.expected.uncertain = uncertain;
        if !changed.is_empty() && self.check.is_some() {
            changed.extend(self.update_sums());
            self.reopen_cells(&changed, at);
        }
    }

    /// After a check, what it covered can no longer land late.
    pub(super) fn expire_alternatives(&mut self, scope: &CheckScope) {
        for &id in &self.expected.uncertain {
            let slot = &mut self.expected.slots[id];
            if scope.covers(slot) {
                let epoch = slot.expectation.as_ref().map(|it| it.epoch);
                slot.alternatives.retain(|it| Some(it.expectation.epoch) > epoch);
                slot.alternatives.iter_mut().for_each(|it| it.may_land_late = false);
            }
        }
    }

    /// The alternative that the first layer shows, of those that can decide. In a check, only its
    /// own layers count.
    fn shown_at_first_layer(&self, id: SlotId) -> Option<usize> {
        let slot = &self.expected.slots[id];
        let (layer, sample) = match &self.check {
            Some(open) => {
                let mut available = open.layers.iter().filter(|it| it.unavailable.is_none());
                let first = available.find(|it| can_decide(&self.layers[it.layer], slot))?;
                (first.layer, self.view(first.layer, &first.instance)?.sample(id)?)
            }
            None => {
                let first = self.layers.iter().position(|rules| can_decide(rules, slot))?;
                (first, self.views[first].values().rev().find_map(|view| view.sample(id))?)
            }
        };
        slot.alternative_shown(sample, &self.layers[layer].comparison)
    }
}

/// Whether the layer can tell which of the slot's values holds.
pub(super) fn can_decide(rules: &LayerRules, slot: &Slot) -> bool {
    let can_show = |it: &Alternative| {
        rules.can_show(&slot.resource, it.expectation.goal.value().map(|value| &**value))
    };
    rules.shows.is_value() && rules.watch != Watch::Probe && slot.alternatives.iter().all(can_show)
}
