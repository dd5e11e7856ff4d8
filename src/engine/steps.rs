//! Takes a scenario's steps.

use std::time::Duration;

use nix::sys::signal::Signal;

use super::Run;
use crate::action::{ACTION_TIME, EventSink};
use crate::clock;
use crate::config::scalar::SignalName;
use crate::config::scenario::{Launch, Settings, Step, StepKind, WorkerMove};
use crate::verdict::event::{Event, RunError};
use crate::verdict::{Outcome, Text};

/// How long a `stop` waits, unless the step says.
const STOP_TIME: Duration = Duration::from_secs(15);

impl Run {
    /// Takes the steps in order, until one fails.
    pub(super) async fn take_steps(&self) {
        for (number, step) in self.plan.scenario.numbered().take(self.plan.scenario.steps.len()) {
            if self.take(number, step).await != Outcome::Pass {
                break;
            }
        }
    }

    /// Takes every `finally` step, whatever becomes of the others.
    pub(super) async fn take_finally(&self) {
        for (number, step) in self.plan.scenario.numbered().skip(self.plan.scenario.steps.len()) {
            if !self.is_undone(&step.kind) {
                self.take(number, step).await;
            }
        }
    }

    /// Whether a `finally` step would end what is not there, because the steps were cut short.
    /// Its ERROR would hide the FAIL that cut them.
    fn is_undone(&self, kind: &StepKind) -> bool {
        match kind {
            StepKind::Worker(WorkerMove::Leave) => !self.workers.have_joined(),
            StepKind::Stop { instance, .. } => {
                let fitting = self.deployment.executor.registry.fitting(instance);
                fitting.iter().all(|instance| instance.has_ended())
            }
            _ => false,
        }
    }

    /// Records `work` as a step, and returns what the checker makes of it.
    pub(crate) async fn step(
        &self,
        number: usize,
        kind: &str,
        name: Option<String>,
        work: impl Future<Output = Result<(), RunError>>,
    ) -> Outcome {
        self.recorder.record(Event::StepStarted {
            step: number,
            kind: kind.into(),
            name: name.map(Text::from),
        });
        if let Err(error) = work.await {
            self.recorder.record(Event::Erred(error));
        }
        self.recorder.record(Event::StepEnded {});
        self.recorder.checker().findings().steps.last().map_or(Outcome::Error, |step| step.result)
    }

    async fn take(&self, number: usize, step: &Step) -> Outcome {
        let work = async {
            if let Some(after) = step.after {
                clock::sleep(after.0).await;
            }
            let done = self.work(number, step).await;
            // The errors of the other steps say by themselves what was being done.
            done.map_err(|error| match step.kind {
                StepKind::Worker(_) | StepKind::Inject(_) | StepKind::Check(_) => error,
                _ => error.during(format!(
                    "step {number} ({}) failed",
                    step.title().as_deref().unwrap_or(step.kind.name())
                )),
            })
        };
        self.step(number, step.kind.name(), step.title(), work).await
    }

    async fn work(&self, number: usize, step: &Step) -> Result<(), RunError> {
        let limit = step.timeout.map(|timeout| timeout.0);
        let scope = self.deployment.scope();
        let registry = &self.deployment.executor.registry;
        let signal =
            |signal: &Option<SignalName>| signal.map_or(Signal::SIGTERM, |signal| signal.0);
        match &step.kind {
            StepKind::Worker(WorkerMove::Join) => within(limit, self.join()).await,
            StepKind::Worker(WorkerMove::Leave) => within(limit, self.leave()).await,
            StepKind::Worker(WorkerMove::Silence) => {
                self.workers.silence();
                Ok(())
            }
            StepKind::Worker(WorkerMove::Resume) => {
                self.workers.keep_alive(scope, true);
                Ok(())
            }
            StepKind::Inject(inject) => {
                let mut later = self.plan.scenario.numbered().skip(number);
                if !later.any(|(_, step)| matches!(step.kind, StepKind::Check(_))) {
                    self.recorder.note(format!(
                        "no `check` follows step {number}, so no layer is checked for its values"
                    ));
                }
                let changes = self.plan.injections.get(&number).map_or(&[][..], Vec::as_slice);
                let must_refuse = inject.rejected.iter().map(|name| name.as_str().into());
                within(limit, self.inject(changes, must_refuse.collect())).await
            }
            StepKind::Check(check) => {
                let before = self.plan.scenario.numbered().find(|(other, _)| other + 1 == number);
                // The step before the first `finally` one may never have been taken.
                let follows_injection = step.after.is_none()
                    && number != self.plan.scenario.steps.len() + 1
                    && before.is_some_and(|(_, before)| {
                        matches!(
                            before.kind,
                            StepKind::Inject(_) | StepKind::Worker(WorkerMove::Leave)
                        )
                    });
                self.check(check, follows_injection, step.timeout).await
            }
            StepKind::Start { component, launch } => {
                self.start(component, Settings::new(), launch, limit).await
            }
            StepKind::Stop { instance, signal: given } => {
                self.deployment
                    .stop(&*registry.find(instance)?, signal(given), limit.unwrap_or(STOP_TIME))
                    .await
            }
            StepKind::Restart { instance, signal: given, launch } => {
                let old = registry.find(instance)?;
                self.deployment.stop(&old, signal(given), limit.unwrap_or(STOP_TIME)).await?;
                self.start(&old.component, self.deployment.settings_of(&old), launch, limit).await
            }
            StepKind::Do(actions) => {
                let actions = self.plan.target.resolve(actions)?;
                within(limit, self.workers.act(actions, &scope, limit.unwrap_or(ACTION_TIME))).await
            }
            StepKind::Expect(expect) => self.expect(number, expect, step.timeout).await,
        }
    }

    pub(crate) async fn join(&self) -> Result<(), RunError> {
        self.workers.join(&self.deployment.scope()).await
    }

    /// `settings` are those that a restarted instance had.
    async fn start(
        &self,
        component: &str,
        mut settings: Settings,
        launch: &Launch,
        limit: Option<Duration>,
    ) -> Result<(), RunError> {
        settings.extend(launch.set.clone());
        let readiness = self.deployment.start(component, settings)?;
        if let Some(alias) = &launch.alias {
            self.deployment.executor.registry.name(alias, readiness.instance.clone());
        }
        if launch.ready {
            return self.deployment.await_ready(readiness, limit).await;
        }
        self.unawaited.borrow_mut().insert(readiness.instance.name.clone(), readiness);
        Ok(())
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
