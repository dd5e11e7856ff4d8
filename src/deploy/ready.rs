//! Waits until an instance is ready.

use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::future::select_all;

use super::Deployment;
use crate::action::backoff::Backoff;
use crate::action::reply::ReplyKind;
use crate::action::{ACTION_TIME, Executor, PreparedAction, TRY_TIME};
use crate::clock;
use crate::config::action::Action;
use crate::deploy::instance::{Instance, InstanceExit, Processes};
use crate::deploy::registry::InstanceRegistry;
use crate::plan::call::Work;
use crate::template::scope::Scope;
use crate::verdict::event::{Event, RunError};

/// The time between two looks at who has the ports, while a component gets ready.
const PORT_CHECKS: Duration = Duration::from_millis(250);

/// A component's `ready` actions. Those that wait for a line listen from the instance's start.
pub(crate) struct Readiness {
    pub(crate) instance: Rc<Instance>,
    actions: Vec<PreparedAction>,
}

impl Deployment {
    /// Fails early if what the instance needs ends, or if another program has one of the ports.
    pub(crate) async fn await_ready(
        &self,
        readiness: Readiness,
        limit: Option<Duration>,
    ) -> Result<(), RunError> {
        let instance = readiness.instance.clone();
        let spec = self.plan.target.components.get(&*instance.component);
        let needed = spec.into_iter().flat_map(|spec| &spec.depends_on);
        let mut needed: Vec<_> = needed.flat_map(|name| self.registry.matching(name)).collect();
        needed.retain(|other| !other.stopped_by_step.get());
        let likely = match &instance.processes {
            Processes::Child(child) => child.identity(),
            Processes::Daemon { .. } | Processes::Outside => None,
        };
        let port_taken = async {
            loop {
                tokio::time::sleep(PORT_CHECKS).await;
                if let Err(error) = self.check_ports(likely.as_slice()) {
                    break error;
                }
            }
        };
        let ready = tokio::select! {
            biased;
            ready = readiness.wait(&self.executor, limit) => ready,
            error = first_exit(&needed), if !needed.is_empty() => Err(error),
            error = port_taken => return Err(error),
        };
        // If it is not ready, this is the likelier cause; if it is, another may have answered.
        self.check_ports(likely.as_slice()).and(ready)?;
        instance.processes.adopt().await;
        self.events.record(Event::InstanceReady { instance: instance.name.clone() });
        Ok(())
    }
}

impl Readiness {
    pub(super) fn new(
        registry: &InstanceRegistry,
        instance: Rc<Instance>,
        actions: &[Action],
        scope: &Scope,
    ) -> Result<Self, RunError> {
        let prepare = |action: &Action| {
            let other = action.on.as_ref().filter(|on| on.value != *instance.component);
            let addressee = other.map_or_else(|| Ok(instance.clone()), |on| registry.find(on))?;
            PreparedAction::new(action, Some(addressee), scope)
        };
        let actions = actions
            .iter()
            .filter_map(|action| prepare(action).transpose())
            .collect::<Result<_, _>>()?;
        Ok(Self { instance, actions })
    }

    /// `limit` replaces each action's own `timeout`.
    async fn wait(mut self, executor: &Executor, limit: Option<Duration>) -> Result<(), RunError> {
        for prepared in &mut self.actions {
            let own = prepared.call.timeout.take();
            let limit = limit.or(own).unwrap_or(ACTION_TIME);
            let tried = tokio::select! {
                biased;
                tried = try_until(executor, prepared, limit) => tried,
                exit = self.instance.ended(), if !matches!(prepared.call.work, Work::Log) => {
                    return Err(ended_early(&self.instance, &exit));
                }
            };
            // If it has ended, that explains the failure better.
            let exit = self.instance.exit.borrow().clone();
            tried.map_err(|error| match exit {
                Some(exit) => ended_early(&self.instance, &exit),
                None => with_last_lines(error, &self.instance),
            })?;
        }
        Ok(())
    }
}

/// Waits until one of `needed` ends. There must be at least one.
async fn first_exit(needed: &[Rc<Instance>]) -> RunError {
    let (exit, index, _) = select_all(needed.iter().map(|other| Box::pin(other.ended()))).await;
    let lost = &needed[index];
    RunError::new(format!("{}, which it needs, has ended: {}", lost.name, exit.status))
        .with_detail(lost.log.last_lines())
}

fn with_last_lines(error: RunError, instance: &Instance) -> RunError {
    let lines = instance.log.last_lines();
    // The reply to a `log` action is those very lines.
    if lines.iter().all(|line| line.trim().is_empty() || error.detail.contains(line)) {
        return error;
    }
    error.with_detail([format!("the last lines of {}:", instance.name)]).with_detail(lines)
}

fn ended_early(instance: &Instance, exit: &InstanceExit) -> RunError {
    let error = RunError::new(format!("it ended before it was ready: {}", exit.status));
    error.with_detail(instance.log.first_and_last_lines())
}

async fn try_until(
    executor: &Executor,
    prepared: &PreparedAction,
    limit: Duration,
) -> Result<(), RunError> {
    let began = Instant::now();
    let waits_by_itself = matches!(prepared.call.work, Work::Log);
    loop {
        let is_last = waits_by_itself || clock::elapsed(began) >= limit;
        let reply = executor
            .perform(prepared, if waits_by_itself { limit } else { TRY_TIME.min(limit) })
            .await;
        match reply.kind(&prepared.call.patterns) {
            ReplyKind::Good => return Ok(()),
            kind @ ReplyKind::Fatal(_) => return Err(reply.error(&prepared.call, &kind)),
            kind if is_last => {
                let waited = format!("not ready within {}", humantime::format_duration(limit));
                return Err(reply.error(&prepared.call, &kind).during(waited));
            }
            _ => Backoff::Eager.sleep(began).await,
        }
    }
}
