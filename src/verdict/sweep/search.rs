//! What a sweep's trials leave open, and so what is worth trying next.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::Treatment;
use super::trials::{NumberSeries, SortedValues, Trials, TriedValue, is_widely_held};
use crate::verdict::Text;

/// How many tries confirm a failure.
const TRIES: usize = 2;

/// How many it takes at the end of a span once a value has been unstable, since a stray failure
/// may then come twice.
pub(crate) const MOST_TRIES: usize = 4;

/// Two whole numbers that a layer treats differently, with some between them still to try.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Edge {
    pub(crate) resource: Text,
    pub(crate) below: u128,
    pub(crate) above: u128,
}

impl Trials {
    /// Where to look next: for each resource and layer, the first step from one treatment to
    /// another. Later steps of that kind are left alone until the layer holds a wide range again,
    /// since a float has one at every other number.
    pub(crate) fn edges(&self) -> IndexSet<Edge> {
        let mut edges = IndexSet::new();
        for (resource, _, sorted) in self.iter() {
            let runs: Vec<_> = whole(sorted).chunk_by(|a, b| a.key == b.key).collect();
            let mut steps = HashSet::new();
            let mut has_held = false;
            for (lower, upper) in runs.iter().zip(runs.iter().skip(1)) {
                let (from, to) = (lower[0].key, upper[0].key);
                has_held |= from.treatment == Treatment::Held;
                if is_widely_held(lower) {
                    steps.clear();
                }
                let by_chance = from.treatment.is_finding()
                    && to.treatment == Treatment::Held
                    && has_held
                    && !is_widely_held(upper);
                if !by_chance && steps.insert((from, to)) {
                    let resource = resource.clone();
                    let gap = gap(lower, &upper[0]);
                    edges.extend(gap.map(|(below, above)| Edge { resource, below, above }));
                }
            }
        }
        edges
    }

    /// Whether some value has not fared alike in all its tries.
    pub(crate) fn is_unstable(&self) -> bool {
        self.iter().flat_map(|(.., sorted)| sorted).any(|tried| tried.strays().next().is_some())
    }

    /// The resources and values to try again: those that were not held, at either end of a run
    /// with one key. Once a value has been unstable, those between the ends are in doubt too.
    pub(crate) fn unconfirmed(&self) -> IndexSet<(Text, Text)> {
        let is_unstable = self.is_unstable();
        let mut pairs = IndexSet::new();
        for (resource, _, sorted) in self.iter() {
            let runs = sorted.chunk_by(|a, b| a.key == b.key);
            for run in runs.filter(|run| run[0].key.treatment != Treatment::Held) {
                for (index, tried) in run.iter().enumerate() {
                    let is_end = index == 0 || index + 1 == run.len();
                    let needed = match (is_end, is_unstable) {
                        (true, true) => MOST_TRIES,
                        (false, false) => 1,
                        _ => TRIES,
                    };
                    if tried.tries.len() < needed {
                        pairs.insert((resource.clone(), tried.text.clone()));
                    }
                }
            }
        }
        pairs
    }

    /// Whether some layer showed nothing in its last tries of `value`, each of which costs a
    /// `timeout`.
    pub(crate) fn is_lost(&self, resource: &str, value: &str) -> bool {
        let values = self.layers_of(resource).flatten().filter(|tried| &*tried.text == value);
        let mut latest = values.filter_map(|tried| tried.tries.last_chunk::<TRIES>());
        latest.any(|tries| tries.iter().all(|trial| trial.treatment >= Treatment::Dropped))
    }

    /// Whether a try of `number` could show something new: some layer holds a number next to
    /// it, and none can be expected to keep it waiting until `timeout`.
    pub(crate) fn is_worth_sampling(&self, resource: &str, number: u128) -> bool {
        let mut is_held = false;
        for values in self.layers_of(resource).map(whole) {
            let at = values
                .partition_point(|tried| tried.text.parse().is_ok_and(|it: u128| it < number));
            let around = &values[at.saturating_sub(1)..values.len().min(at + 1)];
            let mut treatments = around.iter().map(|tried| tried.key.treatment);
            if treatments.clone().any(|it| it == Treatment::Held) {
                is_held = true;
            } else if treatments.any(|it| it >= Treatment::Dropped) {
                return false;
            }
        }
        is_held
    }

    fn layers_of(&self, resource: &str) -> impl Iterator<Item = &SortedValues> {
        self.resources.get(resource).into_iter().flat_map(IndexMap::values)
    }
}

fn whole(sorted: &SortedValues) -> &[TriedValue] {
    &sorted[..sorted.partition_point(|tried| tried.key.series == NumberSeries::Whole)]
}

/// The numbers on either side of what is still to try between a run and the next value.
fn gap(run: &[TriedValue], next: &TriedValue) -> Option<(u128, u128)> {
    let above: u128 = next.text.parse().ok()?;
    let mut ends = (1..).zip(run.iter().rev().filter_map(|tried| tried.text.parse::<u128>().ok()));
    // An even number can outlast the start of rounding, and so does not locate it.
    let odd = ends.clone().find(|(_, it)| next.key.treatment != Treatment::Rounded || it % 2 == 1);
    let (tried_between, below) = odd.or_else(|| ends.next())?;
    (above - below > tried_between).then_some((below, above))
}
