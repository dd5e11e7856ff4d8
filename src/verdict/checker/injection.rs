//! Follows an injection from its announcement to the answers, and updates the expected state.

use indexmap::IndexMap;

use super::expected_state::{Baseline, Expectation, Goal, Proof, SlotId};
use super::{Checker, ProofState};
use crate::verdict::event::{Change, InjectionTerms, LayerRules, SendTimes, Shown};
use crate::verdict::findings::{Answer, Cell, INJECTION, Injection, Status};
use crate::verdict::record::rejection;
use crate::verdict::{Micros, Text};

/// The latest injection that was announced.
#[derive(Default)]
pub(super) struct PreparedInjection {
    /// The values of each worker that has had no answer yet.
    unanswered: IndexMap<Text, Vec<SentValue>>,
    must_refuse: Vec<Text>,
    terms: InjectionTerms,
    /// A fault kept some layer from saying what it held before.
    lacks_baselines: bool,
    marked: bool,
}

/// What earlier runs on the same system may have left at `layers`.
#[derive(Default)]
pub(super) struct SentEarlier {
    pub(super) layers: Vec<Text>,
    /// By resource.
    pub(super) values: IndexMap<Text, Vec<Text>>,
}

impl SentEarlier {
    fn may_be_at(&self, layer: &LayerRules, resource: &str, value: &str) -> bool {
        let mut values = self.values.get(resource).into_iter().flatten();
        self.layers.contains(&layer.name)
            && values.any(|it| layer.comparison.same(resource, it, value))
    }
}

struct SentValue {
    slot: SlotId,
    value: Option<Text>,
    /// What each layer showed at the mark.
    before: Vec<Option<Shown>>,
}

impl PreparedInjection {
    pub(super) fn is_answered(&self) -> bool {
        self.unanswered.is_empty()
    }

    /// Whether the slot's last sent value is still waiting for its answer.
    pub(super) fn is_sending(&self, worker: &str, slot: SlotId) -> bool {
        self.marked
            && self.unanswered.get(worker).is_some_and(|all| all.iter().any(|it| it.slot == slot))
    }
}

impl Checker {
    pub(super) fn prepare(
        &mut self,
        changes: Vec<Change>,
        must_refuse: Vec<Text>,
        terms: InjectionTerms,
        unasked: &[Text],
    ) -> Result<(), &'static str> {
        if !self.prepared.is_answered() {
            return Err("an injection starts inside another");
        }
        self.forget_queries(unasked);
        if terms.judged_alone {
            self.sums.are_unknown = true;
            self.expected.slots.iter_mut().for_each(|slot| slot.expectation = None);
        }
        let lacks_baselines = !unasked.is_empty();
        self.prepared = PreparedInjection {
            must_refuse,
            terms,
            lacks_baselines,
            ..PreparedInjection::default()
        };
        for change in changes {
            let mut slots = self.expected.worker(&change.worker);
            let send = |(resource, value)| SentValue {
                slot: slots.slot(&resource),
                value,
                before: Vec::new(),
            };
            let sent: Vec<_> = change.values.into_iter().map(send).collect();
            sent.iter().for_each(|sent| self.expected.rank(sent.slot));
            self.prepared.unanswered.insert(change.worker, sent);
        }
        Ok(())
    }

    pub(super) fn mark(&mut self, at: Micros) {
        self.resolve_alternatives(at);
        self.epoch = self.epoch.saturating_add(1);
        self.prepared.marked = true;
        self.drop_backlogs();
        self.is_injecting = true;
        for sent in self.prepared.unanswered.values_mut().flatten() {
            // Of several instances' logs, the newest that shows the slot counts.
            let shown = |(views, rules): (&IndexMap<_, super::LayerView>, &LayerRules)| {
                let slot = self.expected.related(sent.slot, rules.shows)?;
                views.values().rev().find_map(|view| view.shown(slot)).cloned()
            };
            sent.before = self.views.iter().zip(&self.layers).map(shown).collect();

            // A layer can show the value before the answer is recorded, so it counts as sent now.
            let slot = &mut self.expected.slots[sent.slot];
            for (views, rules) in self.views.iter_mut().zip(&self.layers) {
                for view in views.values_mut() {
                    view.position(sent.slot).before_sending(slot, &rules.comparison);
                }
            }
            if !self.prepared.terms.judged_alone {
                let value = (&sent.value, self.epoch);
                self.arrivals.start((sent.slot, slot), value, &sent.before, &self.layers);
            }
            slot.note_overtaken();
            slot.sent.push(sent.value.clone());
        }
    }

    pub(super) fn answer(
        &mut self,
        at: Micros,
        worker: &str,
        (rejected, unanswered): (&IndexMap<Text, String>, &[Text]),
        times: Option<&SendTimes>,
    ) -> Result<(), &'static str> {
        let sent = self.prepared.unanswered.swap_remove(worker).filter(|_| self.prepared.marked);
        for sent in sent.ok_or("an answer has no injection")? {
            let slot = &mut self.expected.slots[sent.slot];
            let answer = match rejected.get(&slot.resource) {
                _ if unanswered.contains(&slot.resource) => Answer::Unanswered,
                Some(reason) => Answer::Rejected(rejection(reason)),
                None => Answer::Accepted,
            };
            let sent_us = times.map(|times| times.of(&slot.resource));
            let is_rejected = matches!(answer, Answer::Rejected(_));
            self.arrivals.answer(sent.slot, sent_us.filter(|_| !is_rejected));
            if is_rejected {
                slot.sent.pop();
                if let Some(throughout) = &mut self.throughout {
                    throughout.refuse_last(sent.slot, slot);
                }
            } else {
                self.sums.count_change(&slot.worker, &slot.resource);
            }
            let slot = &self.expected.slots[sent.slot];
            let must_refuse = self.prepared.must_refuse.contains(&slot.resource);
            let (status, detail) = match (&answer, must_refuse) {
                (Answer::Accepted, false) => (None, None),
                (Answer::Accepted, true) => (Some(Status::Accepted), None),
                (Answer::Rejected(why), false) if !self.prepared.terms.may_be_refused => {
                    (Some(Status::Rejected), Some(why.clone()))
                }
                (Answer::Rejected(why), _) => (Some(Status::Refused), Some(why.clone())),
                (Answer::Unanswered, _) if self.prepared.terms.may_fail => (None, None),
                (Answer::Unanswered, _) => (Some(Status::Unfinished), None),
            };
            let injection = Injection {
                worker: slot.worker.clone(),
                resource: slot.resource.clone(),
                value: sent.value.clone(),
                answer,
                step: self.step_number(),
                sent_us,
                at_us: at,
            };
            if let Some(status) = status {
                let (cell, plain) = (answer_cell(&injection, status, detail), Default::default());
                let comparison = self.layers.first().map_or(&plain, |layer| &layer.comparison);
                self.answer_cells.push((slot.rank, self.findings.about.tolerate(cell, comparison)));
            }
            let goal = sent.value.clone().map_or(Goal::Absent, Goal::Value);
            match injection.answer {
                Answer::Accepted => self.set_expectation(sent, goal, at),
                Answer::Rejected(_) if must_refuse && slot.expectation.is_none() => {
                    self.set_expectation(sent, Goal::AsBefore, at);
                }
                Answer::Unanswered if self.prepared.terms.may_fail => {
                    self.add_alternative(sent.slot, sent.before, goal, at);
                }
                Answer::Rejected(_) | Answer::Unanswered => {}
            }
            self.findings.injections.push(injection);
        }
        Ok(())
    }

    fn set_expectation(&mut self, sent: SentValue, goal: Goal, answered: Micros) {
        let terms = self.prepared.terms;
        let slot = &mut self.expected.slots[sent.slot];
        let was_uncertain = slot.alternatives.iter().any(|it| it.expectation.goal == goal);
        slot.alternatives.retain(|it| it.may_land_late && it.expectation.goal != goal);
        let mut baselines = Baseline::at_each(&self.layers, sent.before, &goal, &slot.resource);
        for baseline in baselines.iter_mut().filter(|_| terms.change_to_zero_is_wrong) {
            baseline.zero_is_wrong = matches!(baseline.shown, Some(Shown::Value(_)));
        }
        for (baseline, layer) in baselines.iter_mut().zip(&self.layers) {
            let is_old = |value: &Text| self.sent_earlier.may_be_at(layer, &slot.resource, value);
            // A log that has been silent in this run may still repeat what it holds.
            if goal.value().is_some_and(is_old)
                && !(baseline.lacked_goal && baseline.shown.is_some())
            {
                (baseline.proof, baseline.may_be_left) = (Proof::None, true);
            }
        }
        let same = |old: &Expectation| match (&old.goal, &goal, self.layers.first()) {
            (Goal::Value(old), Goal::Value(new), Some(layer)) => {
                layer.comparison.same(&slot.resource, old, new)
            }
            (old, new, _) => old == new,
        };
        let (proof_id, previous) = match slot.expectation.take() {
            // Re-injecting the same value keeps the first injection's proof.
            Some(old) if same(&old) => {
                for (new, old) in baselines.iter_mut().zip(old.baselines) {
                    new.proof = new.proof.max(old.proof);
                }
                (old.proof_id, old.previous)
            }
            old => {
                // What was refused never arrived, so its removal has nothing to prove.
                let refused = old.as_ref().is_some_and(|old| !old.goal.was_injected());
                // An injection without an answer may have put the value there already.
                let needs_no_proof = was_uncertain
                    || terms.may_be_unproven
                    || self.prepared.lacks_baselines
                    || (refused && goal == Goal::Absent);
                let state =
                    if needs_no_proof { ProofState::Decided } else { ProofState::Unchecked };
                self.proof_states.push(state);
                (self.proof_states.len() - 1, old.and_then(|old| old.goal.value().cloned()))
            }
        };
        slot.expectation =
            Some(Expectation { goal, previous, epoch: self.epoch, answered, proof_id, baselines });
    }
}

fn answer_cell(injection: &Injection, status: Status, detail: Option<Text>) -> Cell {
    let mut cell = Cell {
        worker: injection.worker.clone(),
        resource: injection.resource.clone(),
        layer: INJECTION.into(),
        injected: injection.value.clone(),
        step: injection.step,
        status,
        detail,
        ..Cell::default()
    };
    cell.lost_here = cell.failed();
    cell
}
