//! Watches a layer, and says what it shows. Whether that is right is not decided here.

pub(crate) mod line_counter;
mod log_conflicts;
pub(crate) mod nearest;
pub(crate) mod query;
pub(crate) mod stream;
pub(crate) mod tail;

use std::sync::LazyLock;

use indexmap::IndexMap;
use indexmap::map::Entry;

use crate::config::extract::Fact;
use crate::config::layer::Layer;
use crate::plan::Plan;
use crate::verdict::Text;
use crate::verdict::event::{ALL_WORKERS, Quantity, Shown};

/// What one line or reply shows of one worker's resources.
type Shows = IndexMap<Text, Shown, foldhash::fast::RandomState>;

/// The run's worker that `fact` is about, if any. `asked` is the one that the query named.
fn worker_of<'a>(
    (plan, layer): (&'a Plan, &Layer),
    fact: &Fact<'_>,
    asked: Option<&'a Text>,
) -> Option<&'a Text> {
    static ALL: LazyLock<Text> = LazyLock::new(|| ALL_WORKERS.into());
    match fact.worker {
        _ if layer.shows == Quantity::Total => Some(&ALL),
        Some(name) => {
            plan.workers.get(name).filter(|worker| asked.is_none_or(|asked| asked == *worker))
        }
        None => asked.or(plan.workers.first().filter(|_| plan.workers.len() == 1)),
    }
}

/// The run's resource that the layer calls `name`, if any.
fn resource_of<'a>(plan: &'a Plan, layer: &Layer, name: &str) -> Option<&'a Text> {
    plan.resources.get(layer.rename.get(name).map_or(name, String::as_str))
}

/// Adds a value. A second, different one for the same resource is a conflict.
fn add(shows: &mut Shows, resource: &Text, value: &str) {
    let value = Text::from(value);
    match shows.entry(resource.clone()) {
        Entry::Vacant(entry) => drop(entry.insert(Shown::Value(value))),
        Entry::Occupied(mut entry) => match entry.get_mut() {
            Shown::Value(first) if *first != value => {
                *entry.get_mut() = Shown::Conflict(vec![first.clone(), value])
            }
            Shown::Conflict(all) if all.len() < 8 && !all.contains(&value) => all.push(value),
            _ => {}
        },
    }
}

/// Whether `shown` differs from what was `reported`, which is brought up to date.
fn has_changed(reported: &mut Shows, resource: &Text, shown: &Shown) -> bool {
    reported.insert(resource.clone(), shown.clone()).as_ref() != Some(shown)
}
