//! A step that is ready to be taken. It carries all that it needs, so a program can make one too.

use crate::config::scenario::{Scenario, Step, StepKind, WorkerAction};
use crate::source::At;
use crate::verdict::event::{Change, InjectionTerms};

pub(crate) struct PlannedStep {
    /// From 1, on through the `finally` steps.
    pub(crate) number: usize,
    pub(crate) spec: At<Step>,
    /// What an `inject` step sends.
    pub(crate) changes: Vec<Change>,
    pub(crate) terms: InjectionTerms,
    /// It comes straight after an injection, so the times of a check run from that one's answers.
    pub(crate) follows_injection: bool,
    /// A later step is a check.
    pub(crate) precedes_check: bool,
}

/// The scenario's steps and its `finally` steps, with no values yet.
pub(super) fn number(scenario: &Scenario) -> (Vec<PlannedStep>, Vec<PlannedStep>) {
    let is_check = |step: &Step| matches!(step.kind, StepKind::Check(_));
    let last_check = scenario.numbered().filter(|(_, step)| is_check(step)).last();
    let plan = |first: usize, steps: &[At<Step>]| {
        let before = [None].into_iter().chain(steps.iter().map(Some));
        let planned =
            (first..).zip(steps).zip(before).map(|((number, step), before)| PlannedStep {
                number,
                spec: step.clone(),
                changes: Vec::new(),
                terms: InjectionTerms::default(),
                follows_injection: step.after.is_none() && before.is_some_and(|it| injects(it)),
                precedes_check: last_check.is_some_and(|(check, _)| check > number),
            });
        planned.collect()
    };
    // The step before the first `finally` one may never be taken, so the two are planned apart.
    (plan(1, &scenario.steps), plan(scenario.steps.len() + 1, &scenario.finally))
}

/// Leaving counts too: it removes all values.
fn injects(step: &Step) -> bool {
    matches!(step.kind, StepKind::Inject(_) | StepKind::Worker(WorkerAction::Leave))
}
