//! The way in which a run failed, apart from the values and workers that it had.

use std::fmt;

use crate::verdict::event::{LayerRules, Watch};
use crate::verdict::findings::{Cell, Findings, Problem, Status};
use crate::verdict::number::Number;
use crate::verdict::{Outcome, Text};

/// Two runs fail in the same way if they have one of these in common.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Failure {
    /// A layer, or for an exit, a component.
    pub(crate) place: Text,
    pub(crate) symptom: Symptom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Symptom {
    Exited,
    Unreachable,
    /// It ended right, but showed something wrong on the way.
    Transient,
    Missing,
    Zero,
    /// An earlier value of the worker's.
    Stale,
    /// A value that was removed, or whose worker has left.
    Leftover,
    /// A value of another worker's.
    Swapped,
    Wrong,
    TooLow,
    TooHigh,
}

impl Findings {
    /// The exits and the losses of a run, each at the layer that is to blame. A refusal is none,
    /// and neither is a lack of proof, nor a layer that does not tell zero from no value.
    pub(crate) fn failures(&self, layers: &[LayerRules]) -> Vec<Failure> {
        // An error that comes after a failed check, as in the clean-up, takes nothing back.
        let first = self.steps.iter().map(|step| step.result).find(|it| *it != Outcome::Pass);
        if self.interrupted.is_some() || (!self.errors.is_empty() && first != Some(Outcome::Fail)) {
            return Vec::new();
        }
        let exits = self.problems.iter().filter_map(|problem| {
            let Problem::Exited { instance, .. } = problem else {
                return None;
            };
            let record = self.instances.iter().find(|it| it.instance == *instance)?;
            Some(Failure { place: record.component.clone(), symptom: Symptom::Exited })
        });
        let losses = self.cells.iter().filter(|cell| cell.lost_here).filter_map(|cell| {
            let symptom = self.symptom(cell, layers)?;
            let is_nothing_either_way = match (symptom, cell.injected.as_deref()) {
                (Symptom::Missing, Some(sent)) => sent.parse().is_ok_and(|it: Number| it.is_zero()),
                (symptom, sent) => symptom == Symptom::Zero && sent.is_none(),
            };
            (!is_nothing_either_way).then(|| Failure { place: cell.layer.clone(), symptom })
        });
        exits.chain(losses).collect()
    }

    /// `None` unless the layer of `cell` has failed.
    pub(crate) fn symptom(&self, cell: &Cell, layers: &[LayerRules]) -> Option<Symptom> {
        let rules = layers.iter().find(|rules| rules.name == cell.layer)?;
        match cell.status {
            Status::Unreachable => return Some(Symptom::Unreachable),
            Status::Mismatch if cell.on_the_way => return Some(Symptom::Transient),
            Status::Mismatch => {}
            _ => return None,
        }
        let (comparison, resource) = (&rules.comparison, &*cell.resource);
        let observed = cell.observed.as_deref().filter(|text| !text.is_empty());
        if !rules.shows.is_value() {
            let sum = cell.injected.as_ref().and_then(|it| comparison.injected(resource, it).ok());
            let is_more = |text: &str| {
                text.starts_with('>') || comparison.observed(resource, text) > sum.clone()
            };
            return Some(if observed.is_some_and(is_more) {
                Symptom::TooHigh
            } else {
                Symptom::TooLow
            });
        }
        let Some(observed) = observed else {
            return Some(Symptom::Missing);
        };
        let senders = self.injections.iter().filter(|sent| {
            let is_shown = |value: &Text| comparison.matches(resource, value, observed);
            sent.resource == cell.resource && sent.value.as_ref().is_some_and(is_shown)
        });
        let was_its_own = senders.clone().any(|sent| sent.worker == cell.worker);
        Some(match &cell.injected {
            None if was_its_own || rules.watch == Watch::Probe => Symptom::Leftover,
            Some(_) if was_its_own => Symptom::Stale,
            _ if comparison.shows_zero(resource, observed) => Symptom::Zero,
            _ if senders.count() > 0 => Symptom::Swapped,
            _ => Symptom::Wrong,
        })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let symptom = match self.symptom {
            Symptom::Exited => "exited",
            Symptom::Unreachable => "unreachable",
            Symptom::Transient => "transient",
            Symptom::Missing => "missing",
            Symptom::Zero => "zero",
            Symptom::Stale => "stale",
            Symptom::Leftover => "leftover",
            Symptom::Swapped => "swapped",
            Symptom::Wrong => "wrong",
            Symptom::TooLow => "too-low",
            Symptom::TooHigh => "too-high",
        };
        write!(f, "{}:{symptom}", self.place)
    }
}
