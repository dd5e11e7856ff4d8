//! Sorts a sweep's cells by value, and says what became of each value.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};

use super::Treatment;
use crate::verdict::Text;
use crate::verdict::compare::Comparison;
use crate::verdict::event::LayerRules;
use crate::verdict::findings::{Cell, INJECTION, Status};
use crate::verdict::number::Number;

/// With more reasons for refusing than this, they hold something random and are taken for one.
const MOST_REASONS: usize = 8;

/// So many held values, over such a factor, did not come through by chance.
const WIDE: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Series {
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
pub(super) struct Kind {
    pub(super) series: Series,
    pub(super) treatment: Treatment,
    /// Which of the ladder's reasons a refusal gave.
    reason: usize,
}

/// One value at one layer.
pub(super) struct Rung {
    pub(super) text: Text,
    number: Number,
    pub(super) kind: Kind,
    /// Never empty, and in the order that they were made.
    pub(super) tries: Vec<Trial>,
    /// The try that the map goes by.
    pub(super) typical: Trial,
}

/// One resource's values at one layer, by series and size. Two spellings of a number are two values.
pub(super) type Ladder = Vec<Rung>;

type TriesByValue = BTreeMap<(Series, Number, Text), Vec<Trial>>;

/// A sweep's cells, as the ladders of each resource by layer.
pub(crate) struct Trials {
    pub(super) resources: IndexMap<Text, IndexMap<Text, Ladder>>,
    /// The cells whose value is no number.
    pub(super) off_ladder: BTreeSet<usize>,
}

impl Trials {
    /// `confirms` is that of the [terms](super::SweepTerms).
    pub(crate) fn new(cells: &[Cell], layers: &[LayerRules], confirms: bool) -> Self {
        let mut resources = IndexMap::<Text, IndexMap<Text, TriesByValue>>::new();
        let mut off_ladder = BTreeSet::new();
        let mut last_shown = HashMap::new();
        for (index, cell) in cells.iter().enumerate() {
            let ladders = resources.entry(cell.resource.clone()).or_default();
            // A refusal is at no layer, and all layers read injected values alike.
            let rules = layers.iter().find(|layer| layer.name == cell.layer).or(layers.first());
            let before = last_shown.insert((&cell.worker, &cell.resource, &cell.layer), cell);
            let number = rules.zip(cell.injected.as_ref()).and_then(|(rules, text)| {
                let comparison = &rules.comparison;
                Some((comparison, text, comparison.injected(&cell.resource, text).ok()?))
            });
            let Some((comparison, text, value)) = number else {
                off_ladder.insert(index);
                continue;
            };
            if let Some(trial) = Trial::new(index, cell, before, &value, comparison) {
                let ladder = ladders.entry(cell.layer.clone()).or_default();
                ladder.entry((Series::of(text), value, text.clone())).or_default().push(trial);
            }
        }
        let resources = resources.into_iter().map(|(resource, mut layers)| {
            // A refusal is a rung of each layer's ladder, if there are any.
            if layers.len() > 1 {
                for (value, refusals) in layers.shift_remove(INJECTION).into_iter().flatten() {
                    for tries in layers.values_mut() {
                        tries.entry(value.clone()).or_default().extend_from_slice(&refusals);
                    }
                }
            }
            let ladder = |(layer, tries)| (layer, ladder(tries, cells, confirms));
            (resource, layers.into_iter().map(ladder).collect())
        });
        Self { resources: resources.collect(), off_ladder }
    }

    pub(super) fn ladders(&self) -> impl Iterator<Item = (&Text, &Text, &Ladder)> {
        self.resources.iter().flat_map(|(resource, ladders)| {
            ladders.iter().map(move |(layer, ladder)| (resource, layer, ladder))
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

impl Rung {
    /// The tries that were not held, and fared otherwise than the typical one.
    pub(super) fn strays(&self) -> impl Iterator<Item = &Trial> {
        let usual = [Treatment::Held, self.typical.treatment];
        self.tries.iter().filter(move |trial| !usual.contains(&trial.treatment))
    }
}

impl Series {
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

/// Whether `run`, which is of one kind, is held and too wide for that to be chance.
pub(super) fn is_widely_held(run: &[Rung]) -> bool {
    matches!(run, [first, .., last] if first.kind.treatment == Treatment::Held
        && run.len() >= WIDE
        && last.number >= &first.number * &Number::from(WIDE as u64))
}

fn ladder(values: TriesByValue, cells: &[Cell], confirms: bool) -> Ladder {
    let rung = |((series, number, text), mut tries): (_, Vec<Trial>)| {
        tries.sort_by_key(|trial| trial.cell);
        let treatments = || tries.iter().map(|trial| trial.treatment);
        let treatment = if confirms { usual(&tries) } else { treatments().max() }?;
        let typical = tries.iter().find(|trial| trial.treatment == treatment)?.clone();
        Some(Rung { text, number, kind: Kind { series, treatment, reason: 0 }, tries, typical })
    };
    let mut ladder: Ladder = values.into_iter().filter_map(rung).collect();
    let whole = ladder.partition_point(|rung| rung.kind.series == Series::Whole);
    if confirms {
        unmask_ceiling(&mut ladder[..whole]);
        number_reasons(&mut ladder, cells);
    } else {
        unmask_ceiling_as_in_0_1(&mut ladder[..whole]);
    }
    ladder
}

/// A layer that held a value once can hold it. Else the commonest treatment counts, and of
/// several such the latest.
fn usual(tries: &[Trial]) -> Option<Treatment> {
    let treatments = || tries.iter().map(|trial| trial.treatment);
    let times = |treatment: &Treatment| treatments().filter(|it| it == treatment).count();
    treatments().find(|it| *it == Treatment::Held).or_else(|| treatments().max_by_key(times))
}

/// A layer that cuts all large numbers down to one does not round the first of them. It may
/// well round smaller ones up to it.
fn unmask_ceiling(whole: &mut [Rung]) {
    let mut ceiling = None;
    for Rung { number, kind, typical, .. } in whole.iter_mut().rev() {
        let Some(shown) = &typical.shown else { continue };
        if kind.treatment == Treatment::Rounded && ceiling == Some(shown) && *number > *shown {
            kind.treatment = Treatment::Corrupted;
        }
        ceiling = (kind.treatment == Treatment::Corrupted).then_some(shown);
    }
}

fn unmask_ceiling_as_in_0_1(whole: &mut [Rung]) {
    let mut ceilings = BTreeSet::new();
    for Rung { kind, typical, .. } in whole.iter_mut().rev() {
        if kind.treatment == Treatment::Corrupted {
            ceilings.insert(&typical.shown);
        } else if kind.treatment == Treatment::Rounded && ceilings.contains(&typical.shown) {
            kind.treatment = Treatment::Corrupted;
        }
    }
}

fn number_reasons(ladder: &mut Ladder, cells: &[Cell]) {
    let mut reasons = IndexSet::new();
    for rung in ladder.iter_mut().filter(|rung| rung.kind.treatment == Treatment::Refused) {
        let reason = cells[rung.typical.cell].detail.as_deref().unwrap_or_default();
        rung.kind.reason = reasons.insert_full(wording(reason)).0;
    }
    if reasons.len() > MOST_REASONS {
        ladder.iter_mut().for_each(|rung| rung.kind.reason = 0);
    }
}

/// A reason without the words that have a digit: the value in any spelling, the worker, a time.
fn wording(reason: &str) -> Vec<&str> {
    let words = reason.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty() && !word.contains(|c: char| c.is_ascii_digit())).collect()
}
