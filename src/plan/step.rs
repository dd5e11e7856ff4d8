//! A step that is ready to be taken. It carries all that it needs, so a program can make one too.

use crate::config::scenario::{Scenario, Step, StepKind, WorkerAction};
use crate::source::At;
use crate::verdict::Text;
use crate::verdict::event::{Change, InjectionTerms, Values};

pub(crate) struct PlannedStep {
    /// From 1, on through the `finally` steps.
    pub(crate) number: usize,
    pub(crate) spec: At<Step>,
    /// The workers that its `only` names. Empty for all.
    pub(crate) only: Vec<Text>,
    /// What an `inject` step sends.
    pub(crate) changes: Vec<Change>,
    /// What a `place` or `finish` step is about.
    pub(crate) jobs: Vec<PlannedJob>,
    pub(crate) terms: InjectionTerms,
    /// It comes straight after an injection, so the times of a check run from that one's answers.
    pub(crate) follows_injection: bool,
    /// An earlier step may have kept a layer from seeing a change.
    pub(crate) follows_fault: bool,
    /// A later step is a check.
    pub(crate) precedes_check: bool,
}

/// One job on one worker.
#[derive(Clone)]
pub(crate) struct PlannedJob {
    /// No other job that runs at the same time has it.
    pub(crate) id: Text,
    pub(crate) worker: Text,
    pub(crate) takes: Values,
}

impl PlannedStep {
    /// A step for all workers that sends nothing, and has no step before it.
    pub(crate) fn new(number: usize, spec: At<Step>) -> Self {
        let may_fail = matches!(&spec.kind, StepKind::Inject(inject) if inject.may_fail);
        Self {
            number,
            spec,
            only: Vec::new(),
            changes: Vec::new(),
            jobs: Vec::new(),
            terms: InjectionTerms { may_fail, ..InjectionTerms::default() },
            follows_injection: false,
            follows_fault: false,
            precedes_check: true,
        }
    }

    /// Whether the checker of resverify 0.1 could not judge a history that has it.
    pub(crate) fn needs_format_2(&self) -> bool {
        match &self.spec.kind {
            StepKind::Inject(inject) => inject.may_fail,
            StepKind::Check(check) => check.throughout || !self.only.is_empty(),
            StepKind::Pause(_) | StepKind::Link { .. } | StepKind::Place { .. } => true,
            _ => false,
        }
    }
}

/// The scenario's steps and its `finally` steps, with no workers or values yet.
pub(super) fn number(scenario: &Scenario) -> (Vec<PlannedStep>, Vec<PlannedStep>) {
    let is_check = |step: &Step| matches!(step.kind, StepKind::Check(_));
    let last_check = scenario.numbered().filter(|(_, step)| is_check(step)).last();
    let first_fault = scenario.numbered().find(|(_, step)| is_fault(step));
    let plan = |first: usize, steps: &[At<Step>]| {
        let before = [None].into_iter().chain(steps.iter().map(Some));
        let planned =
            (first..).zip(steps).zip(before).map(|((number, step), before)| PlannedStep {
                follows_injection: step.after.is_none() && before.is_some_and(|it| injects(it)),
                follows_fault: first_fault.is_some_and(|(fault, _)| fault < number),
                precedes_check: last_check.is_some_and(|(check, _)| check > number),
                ..PlannedStep::new(number, step.clone())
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

fn is_fault(step: &Step) -> bool {
    match &step.kind {
        StepKind::Inject(inject) => inject.may_fail,
        StepKind::Stop { .. } | StepKind::Restart { .. } => true,
        StepKind::Pause(_) | StepKind::Link { .. } => true,
        _ => false,
    }
}
