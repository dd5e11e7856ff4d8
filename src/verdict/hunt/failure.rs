//! The way in which a run failed, apart from the values and workers that it had.

use std::fmt;

use crate::verdict::event::{LayerRules, Watch};
use crate::verdict::findings::{Answer, Cell, Findings, Problem, Status};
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
            let is_excused = self.takes_zero_for_none(cell, symptom);
            (!is_excused).then(|| Failure { place: cell.layer.clone(), symptom })
        });
        exits.chain(losses).collect()
    }

    /// Whether the layer shows no value where zero may have been the last one sent, or the reverse.
    fn takes_zero_for_none(&self, cell: &Cell, symptom: Symptom) -> bool {
        let earlier = self.injections.iter().rev().filter(|sent| {
            sent.step <= cell.step
                && (&sent.worker, &sent.resource) == (&cell.worker, &cell.resource)
        });
        let unanswered = earlier
            .take_while(|sent| sent.answer != Answer::Accepted)
            .filter(|sent| sent.answer == Answer::Unanswered);
        let mut sent = unanswered.map(|sent| &sent.value).chain([&cell.injected]);
        let is_zero = |value: &Text| value.parse().is_ok_and(|it: Number| it.is_zero());
        match symptom {
            Symptom::Missing => sent.flatten().any(is_zero),
            Symptom::Zero => sent.any(Option::is_none),
            _ => false,
        }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verdict::findings::Injection;

    fn sent(step: usize, worker: &str, value: Option<&str>, answer: Answer) -> Injection {
        let (worker, value) = (worker.into(), value.map(Into::into));
        Injection { worker, resource: "cpu".into(), value, answer, step, sent_us: None, at_us: 0 }
    }

    /// The kinds of a run whose worker sent 3 in step 2 and 4 in step 4, and was checked in step 6.
    /// `unanswered` is one more step and its value.
    fn kinds(
        injected: Option<&str>,
        observed: Option<&str>,
        unanswered: Option<(usize, Option<&str>)>,
    ) -> Vec<String> {
        let mut injections = Vec::from(
            [(2, "a", "3"), (4, "a", "4"), (4, "b", "5")]
                .map(|(step, worker, value)| sent(step, worker, Some(value), Answer::Accepted)),
        );
        injections.extend(unanswered.map(|(step, it)| sent(step, "a", it, Answer::Unanswered)));
        injections.sort_by_key(|sent| sent.step);
        let cell = Cell {
            worker: "a".into(),
            resource: "cpu".into(),
            layer: "db".into(),
            status: Status::Mismatch,
            injected: injected.map(Into::into),
            observed: observed.map(Into::into),
            step: 6,
            lost_here: true,
            ..Cell::default()
        };
        let findings = Findings { injections, cells: vec![cell], ..Findings::default() };
        findings
            .failures(&[LayerRules::plain("db".into())])
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    #[test]
    fn a_wrong_value_is_told_by_where_it_came_from() {
        assert_eq!(kinds(Some("4"), Some("3.0"), None), ["db:stale"]);
        assert_eq!(kinds(None, Some("4"), None), ["db:leftover"]);
        assert_eq!(kinds(Some("4"), Some("5"), None), ["db:swapped"]);
        assert_eq!(kinds(Some("4"), Some("9"), None), ["db:wrong"]);
        assert_eq!(kinds(Some("4"), Some("0"), None), ["db:zero"]);
        assert_eq!(kinds(Some("4"), None, Some((5, Some("6")))), ["db:missing"]);
    }

    #[test]
    fn zero_for_no_value_or_the_reverse_is_no_loss() {
        assert!(kinds(Some("0"), None, None).is_empty());
        assert!(kinds(None, Some("0"), None).is_empty());
        assert!(kinds(Some("4"), None, Some((5, Some("0")))).is_empty());
        assert!(kinds(Some("4"), Some("0"), Some((5, None))).is_empty());
    }

    #[test]
    fn a_zero_that_was_replaced_or_came_after_the_check_excuses_nothing() {
        for step in [3, 7] {
            assert_eq!(kinds(Some("4"), None, Some((step, Some("0")))), ["db:missing"]);
            assert_eq!(kinds(Some("4"), Some("0"), Some((step, None))), ["db:zero"]);
        }
    }
}
