//! Reads a values file that is a system's own description of its nodes.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::{Collected, Collector, Given, TOTAL_LIMIT, ValuesFile, check_worker, ranges};
use crate::config::extract::Chain;
use crate::config::import::Import;
use crate::source::InputError;
use crate::verdict::Text;
use crate::verdict::event::Values;
use crate::verdict::lines::Plain;

/// The most names that a remark lists.
const LISTED: usize = 30;

struct Record {
    worker: Option<String>,
    name: String,
    value: String,
}

impl Collector<'_> {
    /// `None` if the file has none of the target's forms.
    pub(super) fn import(&self, file: &ValuesFile) -> Result<Option<Collected>, InputError> {
        let mut forms = self.target.import.iter().map(|it| (it, records(&it.read, &file.text)));
        let Some((import, found)) = forms.find(|(_, found)| !found.is_empty()) else {
            return Ok(None);
        };
        let given = self.workers(import, &found).map_err(|error| within(&file.name, error))?;
        let all = import.all.as_ref().map(|all| records(all, &file.text)).unwrap_or_default();
        let (count, values) = match &given {
            Given::Shared(values) => (1, vec![values]),
            Given::PerWorker(workers) => (workers.len(), workers.values().collect()),
        };
        let names = values.into_iter().flat_map(Values::keys).map(|name| &**name);
        let (name, form) = (Plain(&file.name), Plain(&import.name));
        let mut remarks = format!("{name}: read {count} worker(s) as {form}: {}\n", listed(names));
        for (what, names) in left_out(import, &found, &all).filter(|(_, it)| !it.is_empty()) {
            remarks += &format!("{name}: left out{what}: {names}\n");
        }
        Ok(Some(Collected { given: Some(given), remarks, set: import.set.clone() }))
    }

    fn workers(&self, import: &Import, found: &[Record]) -> Result<Given, InputError> {
        let (mut shared, mut defaults, mut total) = (Values::new(), Values::new(), 0);
        let mut workers = IndexMap::<Text, Values>::new();
        for group in found.chunk_by(|a, b| a.worker == b.worker) {
            let Some(worker) = &group[0].worker else {
                group
                    .iter()
                    .try_for_each(|it| self.add_spelled(&mut shared, &it.name, &it.value))?;
                continue;
            };
            let (mut own, are_defaults) = (Values::new(), is_defaults(import, worker));
            for Record { name, value, .. } in group {
                self.add_spelled(&mut own, name, value).map_err(|error| within(worker, error))?;
                if are_defaults {
                    // One may be given again, in the next line of defaults.
                    defaults.append(&mut own);
                }
            }
            if are_defaults {
                continue;
            }
            let values = Values::from_iter(defaults.clone().into_iter().chain(own));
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
            (false, true) => Ok(Given::PerWorker(workers)),
            (true, false) => Ok(Given::Shared(shared)),
            (true, true) => Err(InputError::new("it has only defaults").hint("add a worker")),
            (false, false) => Err(InputError::new("some values belong to no worker")
                .hint("give the whole description of each")),
        }
    }
}

fn is_defaults(import: &Import, worker: &str) -> bool {
    import.defaults.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(worker))
}

/// A text that the steps cannot parse has another form, and so no records.
fn records(chain: &Chain, text: &str) -> Vec<Record> {
    let mut found = Vec::new();
    let outcome = chain.read(text, &mut |fact| {
        found.extend(fact.resource.map(|name| Record {
            worker: fact.worker.map(String::from),
            name: name.into(),
            value: fact.value.into(),
        }));
    });
    outcome.map_or_else(|_| Vec::new(), |()| found)
}

/// The names, and the workers, that only `all` has.
fn left_out(
    import: &Import,
    found: &[Record],
    all: &[Record],
) -> impl Iterator<Item = (&'static str, String)> {
    let names: HashSet<_> = found.iter().map(|it| &it.name).collect();
    let workers: HashSet<_> = found.iter().flat_map(|it| &it.worker).collect();
    let other_names = all.iter().map(|it| &it.name).filter(|it| !names.contains(it));
    let other_workers = all.iter().flat_map(|it| &it.worker);
    let other_workers =
        other_workers.filter(|it| !workers.contains(it) && !is_defaults(import, it));
    [
        ("", listed(other_names.map(String::as_str))),
        (", as they have no values", listed(other_workers.map(String::as_str))),
    ]
    .into_iter()
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names = IndexSet::<&str>::from_iter(names);
    let shown = Vec::from_iter(names.iter().take(LISTED).map(|name| Plain(name).to_string()));
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

fn within(place: &str, mut error: InputError) -> InputError {
    error.message.insert_str(0, &format!("{place}: "));
    error
}
