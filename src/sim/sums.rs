//! What the scheduler works out from the values and jobs that it holds.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use bigdecimal::BigDecimal;

use super::change::Job;
use super::fault::{Fault, Faults};
use super::store::StoreEvent;

/// By host and resource.
type Amounts = BTreeMap<(String, String), BigDecimal>;

/// A sum that has changed. It prints as its line in the log.
pub(super) enum Sum {
    Used { host: String, name: String, amount: BigDecimal },
    Total { name: String, amount: BigDecimal },
}

pub(super) struct Sums {
    faults: Faults,
    values: Amounts,
    totals: BTreeMap<String, BigDecimal>,
    jobs: BTreeMap<String, Job>,
    used: Amounts,
}

impl Sums {
    pub(super) fn new(faults: Faults) -> Self {
        Self {
            faults,
            values: Amounts::new(),
            totals: BTreeMap::new(),
            jobs: BTreeMap::new(),
            used: Amounts::new(),
        }
    }

    /// Takes all of `events` before it tells a sum, so that none is from halfway through a state.
    pub(super) fn update(&mut self, events: &[StoreEvent]) -> Vec<Sum> {
        let mut touched = BTreeSet::new();
        for event in events {
            match event {
                StoreEvent::Stored { host, name, value } => {
                    if let Some(value) = value.as_decimal() {
                        self.store(host, name, value);
                        touched.insert(name);
                    }
                }
                StoreEvent::Removed { host, name } => {
                    if let Some(old) = self.values.remove(&(host.clone(), name.clone())) {
                        *self.totals.entry(name.clone()).or_default() -= old;
                        touched.insert(name);
                    }
                }
                StoreEvent::HostRemoved { host } if self.faults.has(&Fault::ForgetJobs) => {
                    self.jobs.retain(|_, job| job.host != *host);
                }
                StoreEvent::HostRemoved { .. } => {}
                StoreEvent::JobPlaced { name, job } => {
                    self.jobs.insert(name.clone(), job.clone());
                }
                StoreEvent::JobFinished { name } => {
                    self.jobs.remove(name);
                }
            }
        }
        let mut sums = self.recount_used();
        sums.extend(touched.into_iter().filter_map(|name| {
            Some(Sum::Total { name: name.clone(), amount: self.totals.get(name)?.clone() })
        }));
        sums
    }

    fn store(&mut self, host: &str, name: &str, value: BigDecimal) {
        let old = self.values.insert((host.into(), name.into()), value.clone());
        let went_down = old.as_ref().is_some_and(|old| value < *old);
        if !(went_down && self.faults.has(&Fault::StaleTotal)) {
            *self.totals.entry(name.into()).or_default() += value - old.unwrap_or_default();
        }
    }

    fn recount_used(&mut self) -> Vec<Sum> {
        let mut used: Amounts = self.used.keys().map(|key| (key.clone(), 0.into())).collect();
        for Job { host, takes } in self.jobs.values() {
            for (name, amount) in takes {
                *used.entry((host.clone(), name.clone())).or_default() +=
                    amount.as_decimal().unwrap_or_default();
            }
        }
        let before = std::mem::replace(&mut self.used, used.clone());
        let changed = used.into_iter().filter(|(key, amount)| before.get(key) != Some(amount));
        changed.map(|((host, name), amount)| Sum::Used { host, name, amount }).collect()
    }
}

impl fmt::Display for Sum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Used { name, amount, .. } | Self::Total { name, amount }) = self;
        match self {
            Self::Used { host, .. } => write!(f, "sum used host={host}")?,
            Self::Total { .. } => write!(f, "sum total")?,
        }
        write!(f, " resource={name} value={}", amount.normalized().to_plain_string())
    }
}
