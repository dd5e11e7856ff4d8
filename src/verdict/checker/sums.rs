//! Works out what is used, free and in total, for the layers that show one of those.

use foldhash::HashMap;
use indexmap::IndexMap;

use super::Checker;
use super::expected_state::{Baseline, Expectation, ExpectedState, Goal, Slot, SlotId};
use super::open_check::CheckScope;
use super::order::is_nothing;
use crate::verdict::Text;
use crate::verdict::event::{ALL_WORKERS, Quantity, Watch};
use crate::verdict::number::Number;

/// How a sum of nothing is written.
pub(super) const ZERO: &str = "0";

#[derive(Default)]
pub(super) struct Sums {
    /// Some layer shows a sum.
    pub(super) are_shown: bool,
    /// Earlier injections have been left out of the expected state, as in a sweep.
    pub(super) are_unknown: bool,
    jobs: IndexMap<Text, Job>,
    /// By worker and resource.
    changes: HashMap<(Text, Text), Changes>,
}

/// How many injections and jobs have changed a sum.
#[derive(Default)]
struct Changes {
    all: usize,
    /// Those that no check has seen arrive.
    unchecked: usize,
    /// Those by jobs since the last injection.
    by_jobs: usize,
}

struct Job {
    worker: Text,
    takes: IndexMap<Text, Text>,
}

impl Sums {
    pub(super) fn place(
        &mut self,
        job: Text,
        worker: Text,
        takes: IndexMap<Text, Text>,
    ) -> Result<(), &'static str> {
        takes.keys().for_each(|resource| self.count_job(&worker, resource));
        match self.jobs.insert(job, Job { worker, takes }) {
            Some(_) => Err("a job is placed twice"),
            None => Ok(()),
        }
    }

    pub(super) fn finish(&mut self, job: &str) -> Result<(), &'static str> {
        let job = self.jobs.shift_remove(job).ok_or("a job ends that was not placed")?;
        job.takes.keys().for_each(|resource| self.count_job(&job.worker, resource));
        Ok(())
    }

    pub(super) fn count_change(&mut self, worker: &Text, resource: &Text) {
        for worker in [worker.clone(), ALL_WORKERS.into()].into_iter().filter(|_| self.are_shown) {
            let changes = self.changes.entry((worker, resource.clone())).or_default();
            changes.all += 1;
            changes.unchecked += 1;
            changes.by_jobs = 0;
        }
    }

    fn count_job(&mut self, worker: &Text, resource: &Text) {
        let key = (worker.clone(), resource.clone());
        let before = self.changes.get(&key).map_or(0, |changes| changes.by_jobs);
        self.count_change(worker, resource);
        self.changes.entry(key).and_modify(|changes| changes.by_jobs = before + 1);
    }

    /// How often the sum may pass through its final value and leave it again.
    pub(super) fn detours(&self, sum: &Slot, expected: &ExpectedState) -> usize {
        if sum.quantity.is_value() {
            return 0;
        }
        let changes = self.changes.get(&(sum.worker.clone(), sum.resource.clone()));
        let is_part = |slot: &&Slot| {
            slot.resource == sum.resource
                && (slot.worker == sum.worker || sum.quantity == Quantity::Total)
        };
        // The sum may show an injection without an answer before the first layer is seen to.
        let uncertain = expected.uncertain.iter().map(|id| &expected.slots[*id]).filter(is_part);
        let alternatives: usize = uncertain.map(|slot| slot.alternatives.len()).sum();
        changes.map_or(0, |changes| changes.unchecked.saturating_sub(1)) + alternatives
    }

    pub(super) fn forget_changes(&mut self, scope: &CheckScope) {
        let covered =
            self.changes.iter_mut().filter(|((worker, _), _)| scope.covers_worker(worker));
        // A job that came and went leaves the sum as it was, so a match does not show that the layer
        // has seen it. A later injection that has arrived does.
        for (_, changes) in covered {
            changes.unchecked = if changes.by_jobs > 1 { changes.by_jobs } else { 0 };
        }
    }

    /// A new instance works its sums out again from nothing.
    pub(super) fn count_from_start(&mut self) {
        self.changes.values_mut().for_each(|changes| changes.unchecked = changes.all);
    }
}

impl Checker {
    /// Brings the expectation of every sum up to date, and gives the slots that have changed.
    pub(super) fn update_sums(&mut self) -> Vec<SlotId> {
        if !self.sums.are_shown {
            return Vec::new();
        }
        let mut changed = Vec::new();
        for ((quantity, worker, resource), sum) in self.work_out_sums() {
            let id = self.expected.slot(quantity, &worker, &resource);
            let sum = sum.filter(|_| !self.sums.are_unknown);
            let goal = sum.map(|sum| Goal::Value(String::from(sum).into()));
            let is_gone = quantity != Quantity::Total && {
                let value = self.expected.slot(Quantity::Value, &worker, &resource);
                self.expected.slots[value].wanted().is_none()
            };
            let slot = &mut self.expected.slots[id];
            let was_gone = std::mem::replace(&mut slot.is_gone, is_gone);
            if was_gone == is_gone
                && slot.expectation.as_ref().map(|old| &old.goal) == goal.as_ref()
            {
                continue;
            }
            // With epoch 0 a log's last line counts, however old it is.
            slot.expectation = goal.map(|goal| Expectation {
                baselines: Baseline::at_each(
                    &self.layers,
                    vec![None; self.layers.len()],
                    &goal,
                    &resource,
                ),
                goal,
                previous: None,
                epoch: 0,
                answered: 0,
                proof_id: 0,
            });
            changed.push(id);
        }
        changed
    }

    /// Whether nothing has been injected, and the system shows a value of its own instead.
    fn has_own_value(&self, expectation: &Expectation, resource: &str) -> bool {
        let mut layers = self.layers.iter().zip(&expectation.baselines);
        !expectation.goal.was_injected()
            && layers.any(|(rules, Baseline { shown, .. })| {
                rules.shows.is_value()
                    && rules.watch != Watch::Probe
                    && shown.as_ref().is_some_and(|it| !is_nothing(it, resource, &rules.comparison))
            })
    }

    /// `None` stands for a sum that has no one right value, such as one of text.
    fn work_out_sums(&self) -> IndexMap<(Quantity, Text, Text), Option<Number>> {
        let mut sums = IndexMap::new();
        let Some(comparison) = self.layers.first().map(|layer| &layer.comparison) else {
            return sums;
        };
        let zero = || Some(Number::from(0));
        let add = |sum: &mut Option<Number>, more: Option<&Number>| {
            *sum = sum.as_ref().zip(more).map(|(sum, more)| sum + more);
        };
        let mut taken = HashMap::default();
        for job in self.sums.jobs.values() {
            for (resource, amount) in &job.takes {
                let sum = taken.entry((&job.worker, resource)).or_insert_with(zero);
                add(sum, comparison.injected(resource, amount).ok().as_ref());
            }
        }
        for slot in self.expected.order.iter().map(|id| &self.expected.slots[*id]) {
            let Some(expectation @ Expectation { goal, .. }) = &slot.expectation else {
                continue;
            };
            let Slot { worker, resource, .. } = slot;
            let value = comparison.injected(resource, goal.value().map_or(ZERO, |it| it)).ok();
            let value = value.filter(|_| !self.has_own_value(expectation, resource));
            let used = match taken.get(&(worker, resource)) {
                // Systems differ in what they count for a worker or resource that is gone.
                Some(_) if goal.value().is_none() => None,
                Some(used) => used.clone(),
                None => zero(),
            };
            let used = used.filter(|_| value.is_some());
            // They also differ in what is free once jobs take more than there is.
            let both = value.as_ref().zip(used.as_ref());
            let free = both.filter(|(value, used)| used <= value).map(|(value, used)| value - used);
            let total = sums.entry((Quantity::Total, ALL_WORKERS.into(), resource.clone()));
            add(total.or_insert_with(zero), value.as_ref());
            sums.insert((Quantity::Used, worker.clone(), resource.clone()), used);
            sums.insert((Quantity::Free, worker.clone(), resource.clone()), free);
        }
        sums.retain(|(quantity, ..), _| self.layers.iter().any(|layer| layer.shows == *quantity));
        sums
    }
}
