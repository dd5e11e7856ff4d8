//! Works out what is used, free and in total, for the layers that show one of those.

use foldhash::HashMap;
use indexmap::IndexMap;

use super::Checker;
use super::expected_state::{Baseline, Expectation, Goal, Slot, SlotId};
use crate::verdict::Text;
use crate::verdict::event::{ALL_WORKERS, Quantity};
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
    /// By worker and resource: the injections and jobs since a check last covered the sums.
    changes: HashMap<(Text, Text), usize>,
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
        takes.keys().for_each(|resource| self.count_change(&worker, resource));
        match self.jobs.insert(job, Job { worker, takes }) {
            Some(_) => Err("a job is placed twice"),
            None => Ok(()),
        }
    }

    pub(super) fn finish(&mut self, job: &str) -> Result<(), &'static str> {
        let job = self.jobs.shift_remove(job).ok_or("a job ends that was not placed")?;
        job.takes.keys().for_each(|resource| self.count_change(&job.worker, resource));
        Ok(())
    }

    pub(super) fn count_change(&mut self, worker: &Text, resource: &Text) {
        for worker in [worker.clone(), ALL_WORKERS.into()].into_iter().filter(|_| self.are_shown) {
            *self.changes.entry((worker, resource.clone())).or_default() += 1;
        }
    }

    /// How often the sum may pass through its final value and leave it again.
    pub(super) fn detours(&self, slot: &Slot) -> usize {
        if slot.quantity.is_value() {
            return 0;
        }
        let changes = self.changes.get(&(slot.worker.clone(), slot.resource.clone()));
        changes.map_or(0, |changes| changes - 1)
    }

    pub(super) fn forget_changes(&mut self) {
        self.changes.clear();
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
            let slot = &mut self.expected.slots[id];
            if slot.expectation.as_ref().map(|old| &old.goal) == goal.as_ref() {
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
            let Some(Expectation { goal, .. }) = &slot.expectation else {
                continue;
            };
            let Slot { worker, resource, .. } = slot;
            let value = comparison.injected(resource, goal.value().map_or(ZERO, |it| it)).ok();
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
