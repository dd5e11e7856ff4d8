//! Sorts a sweep's cells by value, and says what became of each value.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};

use super::Treatment;
use crate::verdict::Text;
use crate::verdict::compare::Comparison;
use crate::verdict::event::LayerRules;
use crate::verdict::findings::{Cell, INJECTION, Status};
use crate::verdict::number::Number;

/// More reasons for refusing than this must contain something random, so they count as one.
const MOST_REASONS: usize = 8;

/// Held values are no coincidence if there are this many in a row, and the last is this many times
/// the first.
const WIDE: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum NumberSeries {
    Whole,
    Fractions,
    Units,
}

/// What became of one try at one layer.
#[derive(Clone)]
pub(super) struct Trial {
    /// Its place among the cells.
    pub(super) cell: usize,
    pub(super) treatment: Treatment,
    shown: Option<Number>,
}

/// What values must share to be in one span.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct SpanKey {
    pub(super) series: NumberSeries,
    pub(super) treatment: Treatment,
    /// Numbers the different reasons for refusing, from 0.
    reason: usize,
}

/// One value at one layer.
pub(super) struct TriedValue {
    pub(super) text: Text,
    number: Number,
    pub(super) key: SpanKey,
    /// Never empty, and in the order that they were made.
    pub(super) tries: Vec<Trial>,
    /// The try that the map goes by.
    pub(super) typical: Trial,
}

/// One resource's values at one layer, by series and size. Each spelling of a number is a value.
pub(super) type SortedValues = Vec<TriedValue>;

type TriesByValue = BTreeMap<(NumberSeries, Number, Text), Vec<Trial>>;

/// A sweep's cells, sorted by value for each resource and layer.
pub(crate) struct Trials {
    pub(super) resources: IndexMap<Text, IndexMap<Text, SortedValues>>,
    /// The cells that the map cannot show: values that are no number, and REJECTED or ACCEPTED.
    pub(super) unmapped: BTreeSet<usize>,
}

impl Trials {
    /// `confirms` is that of the [terms](super::SweepTerms).
    pub(crate) fn new(cells: &[Cell], layers: &[LayerRules], confirms: bool) -> Self {
        let mut resources = IndexMap::<Text, IndexMap<Text, TriesByValue>>::new();
        let mut unmapped = BTreeSet::new();
        let mut last_shown = HashMap::new();
        for (index, cell) in cells.iter().enumerate() {
            let by_layer = resources.entry(cell.resource.clone()).or_default();
            // A refusal is at no layer, and all layers read injected values alike.
            let rules = layers.iter().find(|layer| layer.name == cell.layer).or(layers.first());
            let before = last_shown.insert((&cell.worker, &cell.resource, &cell.layer), cell);
            let number = rules.zip(cell.injected.as_ref()).and_then(|(rules, text)| {
                let comparison = &rules.comparison;
                Some((comparison, text, comparison.injected(&cell.resource, text).ok()?))
            });
            let Some((comparison, text, value)) = number else {
                unmapped.insert(index);
                continue;
            };
            if let Some(trial) = Trial::new(index, cell, before, &value, comparison) {
                let sorted = by_layer.entry(cell.layer.clone()).or_default();
                sorted
                    .entry((NumberSeries::of(text), value, text.clone()))
                    .or_default()
                    .push(trial);
            } else if cell.failed() {
                unmapped.insert(index);
            }
        }
        let resources = resources.into_iter().map(|(resource, mut layers)| {
            // A refusal counts as a try at every layer, unless no value reached a layer.
            if layers.len() > 1 {
                for (value, refusals) in layers.shift_remove(INJECTION).into_iter().flatten() {
                    for tries in layers.values_mut() {
                        tries.entry(value.clone()).or_default().extend_from_slice(&refusals);
                    }
                }
            }
            let sort = |(layer, tries)| (layer, sort_values(tries, cells, confirms));
            (resource, layers.into_iter().map(sort).collect())
        });
        Self { resources: resources.collect(), unmapped }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Text, &Text, &SortedValues)> {
        self.resources.iter().flat_map(|(resource, by_layer)| {
            by_layer.iter().map(move |(layer, sorted)| (resource, layer, sorted))
        })
    }
}

impl Trial {
    /// `before` is the same worker's last cell for this resource and layer.
    fn new(
        index: usize,
        cell: &Cell,
        before: Option<&Cell>,
        value: &Number,
        comparison: &Comparison,
    ) -> Option<Self> {
        let shown = cell.observed.as_ref().and_then(|it| comparison.observed(&cell.resource, it));
        let is_old = before.is_some_and(|before| {
            before.status == Status::Match && before.observed == cell.observed
        });
        let treatment = match cell.status {
            Status::Match => Treatment::Held,
            Status::Refused => Treatment::Refused,
            Status::Unreachable => Treatment::Unreachable,
            Status::Mismatch if shown.as_ref().is_some_and(|shown| value.rounds_to(shown)) => {
                Treatment::Rounded
            }
            Status::Mismatch if cell.observed.is_none() || is_old => Treatment::Dropped,
            Status::Mismatch => Treatment::Corrupted,
            _ => return None,
        };
        Some(Self { cell: index, treatment, shown })
    }
}

impl TriedValue {
    /// The tries whose treatment is neither `Held` nor the typical one.
    pub(super) fn strays(&self) -> impl Iterator<Item = &Trial> {
        let usual = [Treatment::Held, self.typical.treatment];
        self.tries.iter().filter(move |trial| !usual.contains(&trial.treatment))
    }
}

impl NumberSeries {
    fn of(value: &str) -> Self {
        match Number::split(value) {
            (digits, "") if digits.contains('.') => Self::Fractions,
            (_, "") => Self::Whole,
            _ => Self::Units,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Whole => "whole numbers",
            Self::Fractions => "fractions",
            Self::Units => "units",
        }
    }
}

/// Whether `run`, whose values share one key, is held and too wide for that to be chance.
pub(super) fn is_widely_held(run: &[TriedValue]) -> bool {
    matches!(run, [first, .., last] if first.key.treatment == Treatment::Held
        && run.len() >= WIDE
        && last.number >= &first.number * &Number::from(WIDE as u64))
}

fn sort_values(values: TriesByValue, cells: &[Cell], confirms: bool) -> SortedValues {
    let summarize = |((series, number, text), mut tries): (_, Vec<Trial>)| {
        tries.sort_by_key(|trial| trial.cell);
        let treatments = || tries.iter().map(|trial| trial.treatment);
        let treatment = if confirms { usual(&tries) } else { treatments().max() }?;
        let typical = tries.iter().find(|trial| trial.treatment == treatment)?.clone();
        Some(TriedValue {
            text,
            number,
            key: SpanKey { series, treatment, reason: 0 },
            tries,
            typical,
        })
    };
    let mut sorted: SortedValues = values.into_iter().filter_map(summarize).collect();
    let whole = sorted.partition_point(|tried| tried.key.series == NumberSeries::Whole);
    if confirms {
        mark_clamped(&mut sorted[..whole]);
        number_reasons(&mut sorted, cells);
    } else {
        mark_clamped_as_in_0_1(&mut sorted[..whole]);
    }
    sorted
}

/// A layer that held a value once can hold it. Otherwise the most frequent treatment counts, and
/// in a tie the latest.
fn usual(tries: &[Trial]) -> Option<Treatment> {
    let treatments = || tries.iter().map(|trial| trial.treatment);
    let times = |treatment: &Treatment| treatments().filter(|it| it == treatment).count();
    treatments().find(|it| *it == Treatment::Held).or_else(|| treatments().max_by_key(times))
}

/// Where a layer clamps large numbers to a maximum, those just above the maximum look rounded.
/// This marks them corrupted like the rest. A number that is rounded up to it stays rounded.
fn mark_clamped(whole: &mut [TriedValue]) {
    let mut ceiling = None;
    for TriedValue { number, key, typical, .. } in whole.iter_mut().rev() {
        let Some(shown) = &typical.shown else { continue };
        if key.treatment == Treatment::Rounded && ceiling == Some(shown) && *number > *shown {
            key.treatment = Treatment::Corrupted;
        }
        ceiling = (key.treatment == Treatment::Corrupted).then_some(shown);
    }
}

fn mark_clamped_as_in_0_1(whole: &mut [TriedValue]) {
    let mut ceilings = BTreeSet::new();
    for TriedValue { key, typical, .. } in whole.iter_mut().rev() {
        if key.treatment == Treatment::Corrupted {
            ceilings.insert(&typical.shown);
        } else if key.treatment == Treatment::Rounded && ceilings.contains(&typical.shown) {
            key.treatment = Treatment::Corrupted;
        }
    }
}

fn number_reasons(sorted: &mut SortedValues, cells: &[Cell]) {
    let mut reasons = IndexSet::new();
    for tried in sorted.iter_mut().filter(|tried| tried.key.treatment == Treatment::Refused) {
        let reason = cells[tried.typical.cell].detail.as_deref().unwrap_or_default();
        tried.key.reason = reasons.insert_full(wording(reason)).0;
    }
    if reasons.len() > MOST_REASONS {
        sorted.iter_mut().for_each(|tried| tried.key.reason = 0);
    }
}

/// A reason without the words that have a digit: the value in any spelling, the worker, a time.
fn wording(reason: &str) -> Vec<&str> {
    let words = reason.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty() && !word.contains(|c: char| c.is_ascii_digit())).collect()
}
