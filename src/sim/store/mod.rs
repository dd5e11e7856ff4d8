//! What one layer holds, after its faults have been applied. It does no I/O and reads no clock.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Bound;
use std::time::Instant;

use super::change::{HostValues, Job, State, StateChange};
use super::fault::{Fault, Faults};
use super::value::ResourceValue;

/// The host attribute that goes back to 1 when its host leaves.
const RESET_ON_LEAVE: &str = "cpuf";

pub(super) enum StoreInput {
    /// The full state, at a start or a reconnection.
    State(State),
    Change(StateChange),
}

/// Something that happened to the layer's values or jobs.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum StoreEvent {
    Stored { host: String, name: String, value: ResourceValue },
    Removed { host: String, name: String },
    HostRemoved { host: String },
    JobPlaced { name: String, job: Job },
    JobFinished { name: String },
}

/// A host and one of its resources.
type ValueKey = (String, String);

struct Held {
    value: ResourceValue,
    /// Tells this write from later ones to the same cell.
    serial: u64,
}

enum Task {
    Apply(StoreInput),
    /// The second half of `blip` or `regress`, void if the cell was written meanwhile.
    Replace {
        cell: ValueKey,
        serial: u64,
        value: ResourceValue,
    },
    Revive {
        host: String,
        values: HostValues,
    },
}

pub(super) struct Store {
    faults: Faults,
    members: BTreeSet<String>,
    held: BTreeMap<String, BTreeMap<String, Held>>,
    jobs: BTreeSet<String>,
    tasks: BTreeMap<(Instant, u64), Task>,
    events: Vec<StoreEvent>,
    serial: u64,
    had_state: bool,
    /// For `reorder`: each cell's update that waits for a second one to come after.
    overtaken: BTreeMap<ValueKey, ResourceValue>,
    /// For `inherit`: what each host held when it left.
    departed: BTreeMap<String, HostValues>,
    /// For `exit-late`: the cells of the first injection that nobody has been shown.
    unshown: Option<BTreeSet<ValueKey>>,
}

impl Store {
    pub(super) fn new(faults: Faults) -> Self {
        Self {
            faults,
            members: BTreeSet::new(),
            held: BTreeMap::new(),
            jobs: BTreeSet::new(),
            tasks: BTreeMap::new(),
            events: Vec::new(),
            serial: 0,
            had_state: false,
            overtaken: BTreeMap::new(),
            departed: BTreeMap::new(),
            unshown: None,
        }
    }

    /// Takes `input` at `now`, and tells what happened up to then.
    pub(super) fn receive(&mut self, input: StoreInput, now: Instant) -> Vec<StoreEvent> {
        let delay = self.faults.time(Fault::Delay).unwrap_or_default();
        self.schedule(now + delay, Task::Apply(input));
        self.advance(now)
    }

    /// Does what is due by `now`, and tells what happened.
    pub(super) fn advance(&mut self, now: Instant) -> Vec<StoreEvent> {
        while let Some(next) = self.tasks.first_entry().filter(|next| next.key().0 <= now) {
            let ((due, _), task) = next.remove_entry();
            self.work(task, due);
        }
        mem::take(&mut self.events)
    }

    pub(super) fn next_due(&self) -> Option<Instant> {
        self.tasks.keys().next().map(|&(due, _)| due)
    }

    pub(super) fn get(&self, host: &str, name: &str) -> Option<&ResourceValue> {
        self.cell(host, name).map(|held| &held.value)
    }

    /// Every host, resource and value.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &str, &ResourceValue)> {
        self.held.iter().flat_map(|(host, cells)| {
            cells.iter().map(|(name, held)| (host.as_str(), name.as_str(), &held.value))
        })
    }

    /// Notes that a cell was shown. True once: for the last one that `exit-late` waited for.
    pub(super) fn is_last_to_show(&mut self, host: &str, name: &str) -> bool {
        self.unshown.as_mut().is_some_and(|cells| {
            cells.remove(&(host.to_owned(), name.to_owned())) && cells.is_empty()
        })
    }

    fn cell(&self, host: &str, name: &str) -> Option<&Held> {
        self.held.get(host)?.get(name)
    }

    fn schedule(&mut self, due: Instant, task: Task) {
        self.serial += 1;
        self.tasks.insert((due, self.serial), task);
    }

    fn work(&mut self, task: Task, now: Instant) {
        match task {
            Task::Apply(StoreInput::State(state)) => self.replace_all(state, now),
            Task::Apply(StoreInput::Change(change)) => match change {
                StateChange::Join { host, .. } => self.join(host),
                StateChange::Update { host, values } => self.update(&host, values, now),
                StateChange::Remove { host, names } => self.remove(&host, names),
                StateChange::Leave { host } => self.leave(host, now),
                StateChange::Place { name, job } => self.place(name, job),
                StateChange::Finish { name } => self.finish(name),
            },
            Task::Replace { cell: (host, name), serial, value } => {
                if self.cell(&host, &name).is_some_and(|held| held.serial == serial) {
                    self.hold(&host, &name, Held { value, serial });
                }
            }
            Task::Revive { host, values } => self.write_all(&host, values),
        }
    }

    fn replace_all(&mut self, state: State, now: Instant) {
        let is_first = !mem::replace(&mut self.had_state, true);
        self.members = state.hosts.keys().cloned().collect();
        if is_first && self.faults.has(&Fault::Forget) {
            return;
        }
        let (before, jobs_before) = match self.faults.has(&Fault::MissedLeave) {
            true => Default::default(),
            false => (mem::take(&mut self.held), mem::take(&mut self.jobs)),
        };
        for (host, values) in state.hosts {
            let host = self.filed_under(&host);
            for (name, value) in values {
                self.put(&host, &name, value, now);
            }
        }
        for (host, cells) in before {
            for name in cells.into_keys() {
                if self.get(&host, &name).is_none() {
                    self.events.push(StoreEvent::Removed { host: host.clone(), name });
                }
            }
            if !self.members.contains(&host) {
                self.events.push(StoreEvent::HostRemoved { host });
            }
        }
        for name in jobs_before.into_iter().filter(|name| !state.jobs.contains_key(name)) {
            self.finish(name);
        }
        for (name, job) in state.jobs {
            self.place(name, job);
        }
    }

    fn place(&mut self, name: String, job: Job) {
        self.jobs.insert(name.clone());
        self.events.push(StoreEvent::JobPlaced { name, job });
    }

    fn finish(&mut self, name: String) {
        self.jobs.remove(&name);
        self.events.push(StoreEvent::JobFinished { name });
    }

    fn join(&mut self, host: String) {
        if let Some(old_values) = self.departed.get(&host).cloned() {
            self.write_all(&host, old_values);
        }
        self.members.insert(host);
    }

    fn update(&mut self, host: &str, values: Vec<(String, ResourceValue)>, now: Instant) {
        let host = self.filed_under(host);
        for (name, value) in values {
            self.update_cell(&host, name, value, now);
        }
        if self.faults.has(&Fault::ExitLate) && self.unshown.is_none() {
            let names = self.held.get(&host).into_iter().flat_map(BTreeMap::keys);
            self.unshown = Some(names.map(|name| (host.clone(), name.clone())).collect());
        }
    }

    fn update_cell(&mut self, host: &str, name: String, value: ResourceValue, now: Instant) {
        // An inherited value that the next update healed would be no fault worth finding.
        if let Some(inherited) =
            self.departed.get(host).and_then(|old_values| old_values.get(&name))
        {
            self.write(host, &name, inherited.clone());
            return;
        }
        let value = match self.get(host, &name) {
            Some(_) if self.faults.has(&Fault::Freeze) => return,
            Some(held) if self.faults.has(&Fault::Add) => held.plus(&value),
            _ => value,
        };
        self.put(host, &name, value.clone(), now);
        if self.faults.has(&Fault::Reorder) {
            let cell = (host.to_owned(), name);
            if let Some(earlier) = self.overtaken.remove(&cell) {
                self.put(host, &cell.1, earlier, now);
            } else {
                self.overtaken.insert(cell, value);
            }
        }
    }

    fn remove(&mut self, host: &str, names: Vec<String>) {
        if self.faults.has(&Fault::Linger) {
            return;
        }
        let host = self.filed_under(host);
        for name in names {
            if let Some(cells) = self.held.get_mut(&host) {
                cells.remove(&name);
            }
            self.events.push(StoreEvent::Removed { host: host.clone(), name });
        }
    }

    fn leave(&mut self, host: String, now: Instant) {
        if let Some(lateness) = self.faults.time(Fault::Revive) {
            let values = self.values_of(&host);
            self.schedule(now + lateness, Task::Revive { host: host.clone(), values });
        }
        if self.faults.has(&Fault::Inherit) {
            self.departed.insert(host.clone(), self.values_of(&host));
        }
        if self.get(&host, RESET_ON_LEAVE).is_some() {
            self.put(&host, RESET_ON_LEAVE, ResourceValue::number(1.into()), now);
        }
        for name in self.held.remove(&host).unwrap_or_default().into_keys() {
            let cell = (host.clone(), name);
            self.overtaken.remove(&cell);
            self.events.push(StoreEvent::Removed { host: cell.0, name: cell.1 });
        }
        self.members.remove(&host);
        self.events.push(StoreEvent::HostRemoved { host });
    }

    fn values_of(&self, host: &str) -> HostValues {
        let cells = self.held.get(host).into_iter().flatten();
        cells.map(|(name, held)| (name.clone(), held.value.clone())).collect()
    }

    /// With `swap`, the next member by name, in a ring: no order of arrival changes that.
    fn filed_under(&self, host: &str) -> String {
        if !self.faults.has(&Fault::Swap) {
            return host.to_owned();
        }
        let later = self.members.range::<str, _>((Bound::Excluded(host), Bound::Unbounded));
        let next = later.chain(&self.members).next();
        next.map_or(host, String::as_str).to_owned()
    }

    /// Writes a value by way of the faults that spoil one.
    fn put(&mut self, host: &str, name: &str, mut value: ResourceValue, now: Instant) {
        for fault in self.faults.iter() {
            value = match fault {
                Fault::Drop(resource) if resource == name => return,
                Fault::Corrupt(resource) if resource == name => value.corrupted(),
                Fault::Scale(resource) if resource == name => value.scaled(),
                Fault::Truncate => value.truncated(),
                Fault::Wrap => value.wrapped(),
                _ => value,
            };
        }
        let blip = self.faults.time(Fault::Blip);
        let regress = self.faults.time(Fault::Regress);
        let right_from = now + blip.unwrap_or_default();
        let first = if blip.is_some() { value.corrupted() } else { value.clone() };
        let serial = self.write(host, name, first);
        let replace = |value| Task::Replace { cell: (host.into(), name.into()), serial, value };
        if blip.is_some() {
            self.schedule(right_from, replace(value.clone()));
        }
        if let Some(time) = regress {
            self.schedule(right_from + time, replace(value.corrupted()));
        }
    }

    fn write_all(&mut self, host: &str, values: HostValues) {
        for (name, value) in values {
            self.write(host, &name, value);
        }
    }

    /// Writes a value as it is, and gives the serial of that write.
    fn write(&mut self, host: &str, name: &str, value: ResourceValue) -> u64 {
        self.serial += 1;
        self.hold(host, name, Held { value, serial: self.serial });
        self.serial
    }

    fn hold(&mut self, host: &str, name: &str, held: Held) {
        let value = held.value.clone();
        self.events.push(StoreEvent::Stored { host: host.into(), name: name.into(), value });
        self.held.entry(host.into()).or_default().insert(name.into(), held);
    }
}
