//! What each kind of step does.

use std::time::Duration;

use nix::sys::signal::Signal;

use super::ScenarioRun;
use crate::action::ACTION_TIME;
use crate::clock;
use crate::config::scalar::SignalName;
use crate::config::scenario::{Settings, StepKind, WorkerAction};
use crate::deploy::EventSink;
use crate::plan::step::PlannedStep;
use crate::verdict::Text;
use crate::verdict::event::RunError;

/// How long a `stop` waits, unless the step says.
const STOP_TIME: Duration = Duration::from_secs(15);

impl ScenarioRun<'_> {
    pub(super) async fn perform(&self, step: &PlannedStep) -> Result<(), RunError> {
        let PlannedStep { number, spec, .. } = step;
        if let Some(after) = spec.after {
            clock::sleep(after.0).await;
        }
        self.dispatch(step).await.map_err(|error| match spec.kind {
            // Their errors say by themselves what was being done.
            StepKind::Worker(_) | StepKind::Inject(_) | StepKind::Check(_) => error,
            _ => error.during(format!(
                "step {number} ({}) failed",
                spec.title().as_deref().unwrap_or(spec.kind.name())
            )),
        })
    }

    async fn dispatch(&self, step: &PlannedStep) -> Result<(), RunError> {
        let (testbed, workers) = (self.testbed, &self.testbed.workers);
        if let Some(name) = step.spec.kind.process()
            && testbed.deployment.is_left_out(name)?
        {
            self.recorder.note(format!("step {} is left out with its component", step.number));
            return Ok(());
        }
        let limit = step.spec.timeout.map(|timeout| timeout.0);
        let names = &self.plan().workers_of(step)[..];
        let stop = |name, signal: &Option<SignalName>| {
            let signal = signal.map_or(Signal::SIGTERM, |signal| signal.0);
            testbed.stop((name, names), signal, limit.unwrap_or(STOP_TIME))
        };
        match &step.spec.kind {
            StepKind::Worker(WorkerAction::Join) => within(limit, workers.join(names)).await,
            StepKind::Worker(WorkerAction::Leave) => {
                within(limit, self.leave(&self.joined_of(step))).await
            }
            StepKind::Worker(WorkerAction::Silence) => {
                workers.silence(&self.joined_of(step));
                Ok(())
            }
            StepKind::Worker(WorkerAction::Resume) => {
                workers.resume(&self.joined_of(step));
                Ok(())
            }
            StepKind::Inject(inject) => {
                if !step.precedes_check {
                    self.recorder.note(format!(
                        "no `check` follows step {}, so no layer is checked for its values",
                        step.number
                    ));
                }
                // With `may_fail`, the limit is for the answer, and running out is no error.
                within(limit.filter(|_| !inject.may_fail), self.inject(step, inject)).await
            }
            StepKind::Check(check) => self.check(step, check).await,
            StepKind::Start { component, launch } => {
                testbed.start((component, names), Settings::new(), launch, limit).await
            }
            StepKind::Stop { instance, signal } => stop(instance, signal).await.map(drop),
            StepKind::Restart { instance, signal, launch } => {
                let (component, settings) = stop(instance, signal).await?;
                testbed.start((&component, names), settings, launch, limit).await
            }
            StepKind::Pause(instance) => testbed.pause(instance, names).await,
            StepKind::Resume(instance) => testbed.resume(instance, names),
            StepKind::Link { link, change } => {
                testbed.deployment.links.change(link, *change);
                Ok(())
            }
            StepKind::Place { .. } => within(limit, workers.place(&step.jobs)).await,
            StepKind::Finish(_) => within(limit, workers.finish(&step.jobs)).await,
            StepKind::Do(actions) => {
                let actions = self.plan().target.resolve(actions)?;
                within(limit, workers.act(actions, names, limit.unwrap_or(ACTION_TIME))).await
            }
            StepKind::Expect(expect) => self.expect(step, expect).await,
        }
    }

    /// Those of the step's workers that have joined. That is all, unless the steps were cut short.
    fn joined_of(&self, step: &PlannedStep) -> Vec<Text> {
        let mut joined = self.testbed.workers.joined();
        joined.retain(|name| step.only.is_empty() || step.only.contains(name));
        joined
    }

    /// Whether a `finally` step would end something that is not there, because the steps were
    /// cut short. Its ERROR would hide the FAIL that cut them.
    pub(super) fn has_nothing_to_end(&self, step: &PlannedStep) -> bool {
        match &step.spec.kind {
            StepKind::Worker(WorkerAction::Leave) => self.joined_of(step).is_empty(),
            StepKind::Finish(_) => {
                !step.jobs.iter().any(|job| self.testbed.workers.is_running(&job.id))
            }
            StepKind::Stop { instance, .. } | StepKind::Resume(instance)
                if self.plan().target.is_worker(instance) =>
            {
                let all = self.testbed.find_all(instance, &self.plan().workers_of(step));
                all.unwrap_or_default().iter().all(|it| it.has_ended())
            }
            StepKind::Stop { instance, .. } | StepKind::Resume(instance) => {
                self.testbed.instances().matching(instance).iter().all(|it| it.has_ended())
            }
            _ => false,
        }
    }
}

async fn within(
    limit: Option<Duration>,
    work: impl Future<Output = Result<(), RunError>>,
) -> Result<(), RunError> {
    let Some(limit) = limit else {
        return work.await;
    };
    let late = || {
        RunError::new(format!("the step did not end within {}", humantime::format_duration(limit)))
    };
    clock::timeout(limit, work).await.unwrap_or_else(|_| Err(late()))
}
