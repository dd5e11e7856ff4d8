//! Reads a values file that is a system's own description of its nodes.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::{Collected, Collector, Given, TOTAL_LIMIT, ValuesFile, check_worker, ranges};
use crate::config::extract::Chain;
use crate::config::import::Import;
use crate::source::InputError;
use crate::verdict::Text;
use crate::verdict::event::Values;
use crate::verdict::lines::{Plain, list};

/// The most names that a remark lists.
const LISTED: usize = 30;

/// Without a name, it says only that the worker exists.
struct Record {
    worker: Option<String>,
    name: Option<String>,
    value: String,
}

impl Collector<'_> {
    /// `None` if the file has none of the target's forms.
    pub(super) fn import(&self, file: &ValuesFile) -> Result<Option<Collected>, InputError> {
        let mut forms = self.target.import.iter().map(|it| (it, records(&it.read, &file.text)));
        let Some((import, found)) =
            forms.find(|(_, found)| found.iter().any(|it| it.name.is_some()))
        else {
            return Ok(None);
        };
        let (given, empty) =
            self.workers(import, &found).map_err(|error| error.within(&file.name))?;
        let all = import.all.as_ref().map(|all| records(all, &file.text)).unwrap_or_default();
        let (count, values) = match &given {
            Given::Shared(values) => (1, vec![values]),
            Given::PerWorker(workers) => (workers.len(), workers.values().collect()),
        };
        let names = values.into_iter().flat_map(Values::keys).map(|name| &**name);
        let (name, form) = (Plain(&file.name), Plain(&import.name));
        let mut remarks = format!("{name}: read {count} worker(s) as {form}: {}\n", listed(names));
        let read: HashSet<_> = found.iter().map(|it| &it.name).collect();
        let others =
            all.iter().filter(|it| !read.contains(&it.name)).flat_map(|it| it.name.as_deref());
        let left_out =
            [("", listed(others)), (", as they have no values", listed(empty.into_iter()))];
        for (what, names) in left_out.iter().filter(|(_, names)| !names.is_empty()) {
            remarks += &format!("{name}: left out{what}: {names}\n");
        }
        Ok(Some(Collected { given: Some(given), remarks, set: import.set.clone() }))
    }

    /// The values, and the workers that have none.
    fn workers<'r>(
        &self,
        import: &Import,
        found: &'r [Record],
    ) -> Result<(Given, Vec<&'r str>), InputError> {
        let (mut shared, mut total) = (Values::new(), 0);
        // By the name as written, in lower case: all that an alias makes of it is replaced together.
        let mut defaults = IndexMap::<String, Values>::new();
        let (mut workers, mut empty) = (IndexMap::<Text, Values>::new(), Vec::new());
        for group in found.chunk_by(|a, b| a.worker == b.worker) {
            let mut pairs = group.iter().filter_map(|it| Some((it.name.as_ref()?, &it.value)));
            let Some(worker) = &group[0].worker else {
                pairs.try_for_each(|(name, value)| self.add_spelled(&mut shared, name, value))?;
                continue;
            };
            let are_defaults = import.defaults.iter().any(|it| it.eq_ignore_ascii_case(worker));
            let (mut own, mut inherited) = (Values::new(), defaults.clone());
            for (name, value) in pairs {
                inherited.shift_remove(&name.to_lowercase());
                if !value.is_empty() {
                    self.add_spelled(&mut own, name, value)
                        .map_err(|error| error.within(worker))?;
                }
                if are_defaults {
                    inherited.insert(name.to_lowercase(), std::mem::take(&mut own));
                }
            }
            if are_defaults {
                defaults = inherited;
                continue;
            }
            let values = Values::from_iter(inherited.into_values().flatten().chain(own));
            if values.is_empty() {
                empty.push(worker.as_str());
                continue;
            }
            for name in if import.ranges { ranges::expand(worker)? } else { vec![worker.clone()] } {
                check_worker(&name)?;
                total += values.len();
                if total > TOTAL_LIMIT {
                    let message = format!("there are more than the limit of {TOTAL_LIMIT} values");
                    return Err(InputError::new(message));
                }
                if workers.insert(name.as_str().into(), values.clone()).is_some() {
                    let error = InputError::new(format!("`{name}` is described twice"));
                    return Err(error.hint("keep one of them"));
                }
            }
        }
        match (workers.is_empty(), shared.is_empty()) {
            (false, true) => Ok((Given::PerWorker(workers), empty)),
            (true, false) => Ok((Given::Shared(shared), empty)),
            (true, true) => Err(InputError::new("it has only defaults").hint("add a worker")),
            (false, false) => Err(InputError::new("some values belong to no worker")
                .hint("give the whole description of each")),
        }
    }
}

/// A text that the steps cannot parse has another form, and so no records.
fn records(chain: &Chain, text: &str) -> Vec<Record> {
    let mut found = Vec::new();
    let outcome = chain.read(text, &mut |fact| {
        found.push(Record {
            worker: fact.worker.map(String::from),
            name: fact.resource.map(String::from),
            value: fact.value.into(),
        });
    });
    outcome.map_or_else(|_| Vec::new(), |()| found)
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    list(IndexSet::<&str>::from_iter(names).iter().map(|name| Plain(name).to_string()), LISTED)
}
