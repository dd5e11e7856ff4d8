//! What a sweep found: which values each layer can hold.
//!
//! A sweep's checks leave a cell for each value and layer. [`Trials`] sorts those by value and
//! says what became of each, and neighbours that fared alike make a [`Span`].

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::Text;
use super::compare::Comparison;
use super::event::LayerRules;
use super::findings::{Cell, Findings, INJECTION, Status};
use super::number::Number;

/// Neighbouring values that were tried, and that one layer treats alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) resource: Text,
    pub(crate) layer: Text,
    /// The kind of values: `whole numbers`, `fractions` or `units`.
    pub(crate) series: Text,
    pub(crate) treatment: Treatment,
    /// The first and last value of the span, as they were injected.
    pub(crate) from: Text,
    pub(crate) to: Text,
    /// What the layer showed for `from`, or the reason for refusing it.
    pub(crate) observed: Option<Text>,
    /// The arguments that inject `from` again, the program's name first.
    pub(crate) command: Vec<String>,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Treatment {
    Held,
    /// The system refused the injection.
    Refused,
    /// The layer shows a number near the injected one.
    Rounded,
    /// The layer shows something else.
    Corrupted,
    /// The layer has no value, or still the one from before.
    Dropped,
    /// The layer did not say.
    Unreachable,
}

/// Two whole numbers that a layer treats differently, with some between them still to try.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Edge {
    pub(crate) resource: Text,
    pub(crate) below: u128,
    pub(crate) above: u128,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Series {
    Whole,
    Fractions,
    Units,
}

/// What became of one value at one layer.
#[derive(Clone)]
struct Trial {
    /// Its place among the cells.
    cell: usize,
    treatment: Treatment,
    shown: Option<Number>,
}

/// One resource's trials at one layer, by size. Two spellings of a number are two values.
type Ladder = BTreeMap<(Series, Number, Text), Trial>;

/// A sweep's cells, as the ladders of each resource by layer.
pub(crate) struct Trials {
    resources: IndexMap<Text, IndexMap<Text, Ladder>>,
    /// The cells whose value is no number.
    off_ladder: BTreeSet<usize>,
}

impl Trials {
    pub(crate) fn new(cells: &[Cell], layers: &[LayerRules]) -> Self {
        let mut resources = IndexMap::<Text, IndexMap<Text, Ladder>>::new();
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
                keep_worst(ladder, (Series::of(text), value, text.clone()), trial);
            }
        }
        for ladders in resources.values_mut() {
            // A refusal is a rung of each layer's ladder, if there are any.
            if ladders.len() > 1 {
                for (key, trial) in ladders.shift_remove(INJECTION).into_iter().flatten() {
                    ladders.values_mut().for_each(|it| keep_worst(it, key.clone(), trial.clone()));
                }
            }
            ladders.values_mut().for_each(unmask_ceiling);
        }
        Self { resources, off_ladder }
    }

    /// Where to look next: on each ladder, the first step from one treatment to another. Later
    /// steps of that kind are left alone, since a float has one at every other number.
    pub(crate) fn edges(&self) -> IndexSet<Edge> {
        let mut edges = IndexSet::new();
        for (resource, ladder) in self.ladders().map(|(resource, _, ladder)| (resource, ladder)) {
            let rungs: Vec<(u128, _)> = ladder
                .iter()
                .filter_map(|((.., text), trial)| Some((text.parse().ok()?, trial.treatment)))
                .collect();
            let mut kinds = HashSet::new();
            let first_held = rungs.iter().find(|(_, treatment)| *treatment == Treatment::Held);
            for (index, &(above, to)) in rungs.iter().enumerate().skip(1) {
                let from = rungs[index - 1].1;
                let by_chance =
                    from.is_finding() && to == Treatment::Held && first_held != Some(&(above, to));
                if from == to || by_chance || !kinds.insert((from, to)) {
                    continue;
                }
                // An even number can outlast the start of rounding, and so does not locate it.
                let earlier = rungs[..index].iter().rev().take_while(|(_, it)| *it == from);
                let mut ends = (1..).zip(earlier.map(|(number, _)| *number));
                let odd = ends.find(|(_, number)| to != Treatment::Rounded || number % 2 == 1);
                let (tried, below) = odd.unwrap_or((1, rungs[index - 1].0));
                if above - below > tried {
                    edges.insert(Edge { resource: resource.clone(), below, above });
                }
            }
        }
        edges
    }

    /// Whether some layer shows nothing of `value`, so that each try of it costs a `timeout`.
    pub(crate) fn is_lost(&self, resource: &str, value: &str) -> bool {
        let mut rungs =
            self.resources.get(resource).into_iter().flat_map(IndexMap::values).flatten();
        rungs.any(|((.., text), trial)| &**text == value && trial.treatment >= Treatment::Dropped)
    }

    fn ladders(&self) -> impl Iterator<Item = (&Text, &Text, &Ladder)> {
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

impl Treatment {
    fn is_finding(self) -> bool {
        self > Self::Refused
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

    fn name(self) -> &'static str {
        match self {
            Self::Whole => "whole numbers",
            Self::Fractions => "fractions",
            Self::Units => "units",
        }
    }
}

/// Of the trials of one value, the first of the worst kind speaks.
fn keep_worst(ladder: &mut Ladder, key: (Series, Number, Text), trial: Trial) {
    if ladder.get(&key).is_none_or(|known| known.treatment < trial.treatment) {
        ladder.insert(key, trial);
    }
}

/// A layer that cuts all large numbers down to one does not round the first of them.
fn unmask_ceiling(ladder: &mut Ladder) {
    let mut ceilings = BTreeSet::new();
    let whole = ladder.iter_mut().filter(|((series, ..), _)| *series == Series::Whole);
    for (_, Trial { treatment, shown, .. }) in whole.rev() {
        if *treatment == Treatment::Corrupted {
            ceilings.insert(shown.clone());
        } else if *treatment == Treatment::Rounded && ceilings.contains(shown) {
            *treatment = Treatment::Corrupted;
        }
    }
}

/// Rungs that make one span, by the cells of the first and the last.
struct Stretch {
    kind: (Series, Treatment),
    first: usize,
    last: usize,
}

fn stretches(ladder: &Ladder) -> Vec<Stretch> {
    let mut all = Vec::<Stretch>::new();
    for ((series, ..), trial) in ladder {
        let kind = (*series, trial.treatment);
        // Past the end of what a layer holds, some numbers come through by chance.
        if let [earlier @ .., changed, held] = &all[..]
            && trial.treatment.is_finding()
            && changed.kind == kind
            && held.kind == (*series, Treatment::Held)
            && earlier.iter().any(|stretch| stretch.kind == held.kind)
        {
            all.pop();
        }
        match all.last_mut().filter(|open| open.kind == kind) {
            Some(open) => open.last = trial.cell,
            None => all.push(Stretch { kind, first: trial.cell, last: trial.cell }),
        }
    }
    all
}

impl Findings {
    /// Draws the map, and keeps of all cells one for each span: a finding then fails once, and
    /// not for every value that showed it. `command` makes a run with no values.
    pub(super) fn condense(&mut self, layers: &[LayerRules], command: &[String]) {
        let trials = Trials::new(&self.cells, layers);
        // A failure that is on no ladder must not go missing.
        let mut kept = trials.off_ladder.clone();
        for (resource, layer, ladder) in trials.ladders() {
            for Stretch { kind: (series, treatment), first, last } in stretches(ladder) {
                kept.insert(first);
                let value = |cell: usize| self.cells[cell].injected.clone().unwrap_or_default();
                let (from, cell) = (value(first), &self.cells[first]);
                let end_of_flags = resource.starts_with('-').then(|| "--".into());
                let operands = end_of_flags.into_iter().chain([format!("{resource}={from}")]);
                self.sweep.push(Span {
                    resource: resource.clone(),
                    layer: layer.clone(),
                    series: series.name().into(),
                    treatment,
                    from,
                    to: value(last),
                    observed: match treatment {
                        Treatment::Refused => cell.detail.clone(),
                        _ => cell.observed.clone(),
                    },
                    command: command.iter().cloned().chain(operands).collect(),
                });
            }
        }
        for resource in trials.resources.keys() {
            self.fail_if_never_held(resource, &kept);
        }

        let cells = std::mem::take(&mut self.cells).into_iter().enumerate();
        self.cells = cells.filter(|(index, _)| kept.contains(index)).map(|(_, it)| it).collect();
        let shown: HashSet<_> =
            self.cells.iter().map(|cell| (&cell.worker, &cell.resource, &cell.injected)).collect();
        self.injections.retain(|sent| shown.contains(&(&sent.worker, &sent.resource, &sent.value)));
    }

    /// A sweep of a mistyped name must not pass for the reason that nothing was changed.
    fn fail_if_never_held(&mut self, resource: &Text, kept: &BTreeSet<usize>) {
        let own = || self.cells.iter().enumerate().filter(|(_, cell)| cell.resource == *resource);
        let decides =
            |cell: &Cell| cell.failed() || (cell.status == Status::Match && !cell.unproven);
        if own().any(|(_, cell)| decides(cell)) {
            return;
        }
        let refusal = own().find(|(at, cell)| cell.status == Status::Refused && kept.contains(at));
        if let Some((index, _)) = refusal {
            let cell = &mut self.cells[index];
            (cell.status, cell.lost_here) = (Status::Rejected, true);
        } else {
            self.problems
                .extend(own().take(1).map(|(_, cell)| cell.unproven()).collect::<Vec<_>>());
        }
    }
}
