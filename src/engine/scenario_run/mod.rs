//! Takes steps on a testbed, and records them.
//!
//! `steps` says what each kind of step does. Injections, checks and `expect`s have a file each.

mod attempts;
mod check;
mod expect;
mod inject;
mod steps;
mod watch;

use std::cell::Ref;

use self::watch::Turns;
use super::recorder::Recorder;
use super::testbed::Testbed;
use crate::config::scenario::StepKind;
use crate::deploy::EventSink;
use crate::plan::Plan;
use crate::plan::step::PlannedStep;
use crate::verdict::Outcome;
use crate::verdict::event::{Event, RunError};
use crate::verdict::findings::Findings;

pub(crate) struct ScenarioRun<'a> {
    pub(super) testbed: &'a Testbed,
    pub(crate) recorder: &'a Recorder,
    turns: Turns,
    /// It watches the layers more closely while a value is on its way.
    times_arrivals: bool,
}

impl<'a> ScenarioRun<'a> {
    pub(super) fn new(testbed: &'a Testbed, recorder: &'a Recorder, times_arrivals: bool) -> Self {
        Self { testbed, recorder, turns: Turns::new(testbed.plan.layers.len()), times_arrivals }
    }

    pub(crate) fn plan(&self) -> &'a Plan {
        &self.testbed.plan
    }

    /// What the checker has found so far.
    pub(crate) fn findings(&self) -> Ref<'a, Findings> {
        Ref::map(self.recorder.checker(), |checker| checker.findings())
    }

    /// Whether nothing has failed so far.
    pub(super) fn has_passed(&self) -> bool {
        let findings = self.findings();
        findings.errors.is_empty() && findings.steps.iter().all(|step| step.result == Outcome::Pass)
    }

    /// Takes the steps in order, until one fails.
    pub(super) async fn take_all(&self, steps: &[PlannedStep]) {
        for step in steps {
            if self.take(step).await != Outcome::Pass {
                break;
            }
        }
    }

    /// Takes every step that still has something to do, whatever becomes of the others.
    pub(super) async fn take_finally(&self, steps: &[PlannedStep]) {
        for step in steps {
            if !self.has_nothing_to_end(step) {
                self.take(step).await;
            }
        }
    }

    /// Takes one step, and returns what the checker makes of it.
    pub(crate) async fn take(&self, step: &PlannedStep) -> Outcome {
        let deployment = &self.testbed.deployment;
        let redact = |text: &str| deployment.secrets().redact(text);
        let mut description = self.plan().describe(step, &deployment.scope(), &redact);
        if let StepKind::Pause(name) | StepKind::Resume(name) = &step.spec.kind {
            let instance = deployment.find(name, self.plan().workers_of(step).first());
            description.instance = instance.ok().map(|it| it.name.clone());
        }
        self.recorder.record(Event::StepStarted {
            description,
            step: step.number,
            kind: step.spec.kind.name().into(),
            name: step.spec.title().map(Into::into),
        });
        if let Err(error) = self.perform(step).await {
            self.recorder.record(Event::Erred(error));
        }
        self.recorder.record(Event::StepEnded {});
        self.findings().steps.last().map_or(Outcome::Error, |step| step.result)
    }

    /// Records `error`, unless the run has an error already, of which this may be an effect.
    pub(super) fn record_first_error(&self, error: Option<RunError>) {
        let is_first = self.findings().errors.is_empty();
        if let Some(error) = error.filter(|_| is_first) {
            self.recorder.record(Event::Erred(error));
        }
    }

    /// Records why the work was cut short, and ends the step that it was in.
    pub(super) fn abandon_step(&self, why: Event) {
        self.recorder.record(why);
        let is_open = self.findings().steps.last().is_some_and(|step| step.ended_us.is_none());
        if is_open {
            self.recorder.record(Event::StepEnded {});
        }
    }
}
