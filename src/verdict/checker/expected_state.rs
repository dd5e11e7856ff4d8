//! What each worker should hold: the injections that the system has accepted so far.

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};

use super::uncertain::Alternative;
use crate::verdict::event::{ALL_WORKERS, LayerRules, Quantity, Shown, Sighting};
use crate::verdict::{Micros, Text};

/// Stands for one resource of one worker, or for one sum.
pub(super) type SlotId = usize;

/// One worker's slots, by the place of their resource in [`ExpectedState::resources`].
type SlotIds = IndexMap<usize, SlotId, RandomState>;

/// How many marks have been set. A line counts for an injection of its own epoch or before.
pub(super) type Epoch = u32;

#[derive(Default)]
pub(super) struct ExpectedState {
    /// By worker. Every value that a layer shows is looked up here, so the hashers are fast ones.
    ids: IndexMap<Text, SlotIds, RandomState>,
    /// All slots share these names, which then stay in the processor's cache.
    resources: IndexSet<Text, RandomState>,
    /// The slots of sums, by worker and resource.
    sum_ids: HashMap<(Quantity, Text, Text), SlotId>,
    pub(super) slots: Vec<Slot>,
    /// The slots that may have alternatives.
    pub(super) uncertain: IndexSet<SlotId>,
    /// The slots that were ever injected, in the order given.
    pub(super) order: Vec<SlotId>,
    /// Those whose latest process has ended.
    pub(super) down_workers: HashSet<Text>,
}

pub(super) struct Slot {
    pub(super) worker: Text,
    pub(super) resource: Text,
    pub(super) quantity: Quantity,
    /// Its place in [`ExpectedState::order`].
    pub(super) rank: Option<usize>,
    pub(super) expectation: Option<Expectation>,
    /// What it may hold in place of `expectation`, since an injection got no answer.
    pub(super) alternatives: Vec<Alternative>,
    /// The values that were sent and not refused, in order. `None` is a removal.
    pub(super) sent: Vec<Option<Text>>,
    /// Those of them that had no answer when the next was sent, and so may come out of order.
    pub(super) overtaken: Vec<Option<Text>>,
    /// For what is used or free: the worker does not have the resource.
    pub(super) is_gone: bool,
    /// If the worker's process was stopped since the last check of all layers: how many of `sent`
    /// it may have had then.
    pub(super) outage_after: Option<usize>,
}

/// What the layers should show for one slot.
pub(super) struct Expectation {
    pub(super) goal: Goal,
    /// The value that was injected before this one.
    pub(super) previous: Option<Text>,
    pub(super) epoch: Epoch,
    /// When the system answered the injection.
    pub(super) answered: Micros,
    /// Its place among the checker's proof states. Repeated injections of one value share it.
    pub(super) proof_id: usize,
    /// One for each layer.
    pub(super) baselines: Vec<Baseline>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Goal {
    Value(Text),
    Absent,
    /// Whatever each layer held before a refused injection.
    AsBefore,
    /// Nothing, zero or the system's own default: the only injections so far got no answer.
    Unset,
}

/// What one layer held before an injection.
pub(super) struct Baseline {
    /// `None` if it did not say.
    pub(super) shown: Option<Shown>,
    /// The layer did not hold the goal, so seeing it there shows that this injection arrived.
    pub(super) lacked_goal: bool,
    /// How well the goal there shows that this injection, or an equal one before it, arrived.
    pub(super) proof: Proof,
    /// Zero is a wrong value like any other, and does not mean "not arrived yet".
    pub(super) zero_is_wrong: bool,
    /// An earlier run on the same system may have left the goal there.
    pub(super) may_be_left: bool,
}

/// How well a match shows that an injection put the value there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Proof {
    None,
    /// A new line of a log that showed the value before too. Only `--strict` asks for more.
    Weak,
    Full,
}

impl ExpectedState {
    /// The slots of `worker`, to look many resources up in.
    pub(super) fn worker(&mut self, worker: &Text) -> WorkerSlots<'_> {
        let entry = self.ids.entry(worker.clone());
        let name = entry.key().clone();
        let (resources, slots) = (&mut self.resources, &mut self.slots);
        WorkerSlots { name, ids: entry.or_default(), resources, slots }
    }

    /// The slot of each thing that `sightings` show, in their order.
    pub(super) fn slots_of(&mut self, quantity: Quantity, sightings: &[Sighting]) -> Vec<SlotId> {
        let mut ids = Vec::new();
        for Sighting { worker, shows, .. } in sightings {
            if quantity.is_value() {
                let mut slots = self.worker(worker);
                ids.extend(shows.iter().map(|(resource, _)| slots.slot(resource)));
            } else {
                ids.extend(shows.iter().map(|(resource, _)| self.slot(quantity, worker, resource)));
            }
        }
        ids
    }

    /// The slot that a layer which shows `quantity` has for the worker's resource.
    pub(super) fn slot(&mut self, quantity: Quantity, worker: &Text, resource: &Text) -> SlotId {
        if quantity.is_value() {
            return self.worker(worker).slot(resource);
        }
        *self.sum_ids.entry(sum_key(quantity, worker, resource)).or_insert_with(|| {
            let (_, worker, resource) = sum_key(quantity, worker, resource);
            self.slots.push(Slot::new(quantity, worker, resource));
            self.slots.len() - 1
        })
    }

    /// As [`ExpectedState::slot`] for the worker and resource of the slot `id`, if it exists.
    pub(super) fn related(&self, id: SlotId, quantity: Quantity) -> Option<SlotId> {
        let Slot { worker, resource, .. } = &self.slots[id];
        match quantity {
            Quantity::Value => Some(id),
            _ => self.sum_ids.get(&sum_key(quantity, worker, resource)).copied(),
        }
    }

    pub(super) fn resources_of(&self, worker: &str) -> impl Iterator<Item = SlotId> {
        self.ids.get(worker).into_iter().flat_map(|ids| ids.values().copied())
    }

    /// Gives the slot its place in the reports, unless it has one.
    pub(super) fn rank(&mut self, id: SlotId) {
        if self.slots[id].rank.is_none() {
            self.slots[id].rank = Some(self.order.len());
            self.order.push(id);
        }
    }
}

pub(super) struct WorkerSlots<'a> {
    name: Text,
    ids: &'a mut SlotIds,
    resources: &'a mut IndexSet<Text, RandomState>,
    slots: &'a mut Vec<Slot>,
}

impl WorkerSlots<'_> {
    pub(super) fn slot(&mut self, resource: &Text) -> SlotId {
        let known = self.resources.get_index_of(resource);
        let index = known.unwrap_or_else(|| self.resources.insert_full(resource.clone()).0);
        *self.ids.entry(index).or_insert_with(|| {
            let resource = self.resources[index].clone();
            self.slots.push(Slot::new(Quantity::Value, self.name.clone(), resource));
            self.slots.len() - 1
        })
    }
}

fn sum_key(quantity: Quantity, worker: &Text, resource: &Text) -> (Quantity, Text, Text) {
    let worker = if quantity == Quantity::Total { ALL_WORKERS.into() } else { worker.clone() };
    (quantity, worker, resource.clone())
}

impl Slot {
    fn new(quantity: Quantity, worker: Text, resource: Text) -> Self {
        Self {
            worker,
            resource,
            quantity,
            rank: None,
            expectation: None,
            alternatives: Vec::new(),
            sent: Vec::new(),
            overtaken: Vec::new(),
            is_gone: false,
            outage_after: None,
        }
    }

    /// The value to look for. `None` if there should be none, or whatever there was.
    pub(super) fn wanted(&self) -> Option<&Text> {
        self.expectation.as_ref()?.goal.value().filter(|_| !self.is_gone)
    }
}

impl Goal {
    pub(super) fn value(&self) -> Option<&Text> {
        match self {
            Self::Value(value) => Some(value),
            Self::Absent | Self::AsBefore | Self::Unset => None,
        }
    }

    /// Whether it comes from an injection that the system took, and so needs proof.
    pub(super) fn was_injected(&self) -> bool {
        matches!(self, Self::Value(_) | Self::Absent)
    }
}

impl Baseline {
    /// `before` has what each of `layers` showed.
    pub(super) fn at_each(
        layers: &[LayerRules],
        before: Vec<Option<Shown>>,
        goal: &Goal,
        resource: &str,
    ) -> Vec<Self> {
        let new = |(shown, layer)| Self::new(shown, goal, resource, layer);
        before.into_iter().zip(layers).map(new).collect()
    }

    pub(super) fn new(
        shown: Option<Shown>,
        goal: &Goal,
        resource: &str,
        layer: &LayerRules,
    ) -> Self {
        let is_goal = |held: &Text| {
            goal.value().is_some_and(|value| layer.comparison.matches(resource, value, held))
        };
        let lacked_goal = match &shown {
            // A layer that stays as it was shows nothing of the injection.
            _ if !goal.was_injected() => false,
            // A query that failed may have hidden the value. A log that is silent hides nothing.
            None | Some(Shown::Unknown) => layer.is_tailed(),
            Some(Shown::Absent) => *goal != Goal::Absent,
            Some(Shown::Value(held)) => !is_goal(held),
            Some(Shown::Conflict(held)) => !held.iter().any(is_goal),
        };
        let proof = match (lacked_goal, layer.is_tailed()) {
            (true, _) => Proof::Full,
            (false, true) => Proof::Weak,
            (false, false) => Proof::None,
        };
        Self { shown, lacked_goal, proof, zero_is_wrong: false, may_be_left: false }
    }
}
