//! Waits until an instance is ready.

use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::future::select_all;

use super::Deployment;
use crate::action::backoff::Backoff;
use crate::action::instance::{Body, Exit, Instance};
use crate::action::reply::Meaning;
use crate::action::{ACTION_TIME, Executor, PreparedAction, TRY_TIME};
use crate::clock;
use crate::config::action::Action;
use crate::plan::call::Work;
use crate::template::scope::Scope;
use crate::verdict::event::{Event, RunError};

/// The time between two looks at who has the ports, while a component gets ready.
const PORT_CHECKS: Duration = Duration::from_millis(250);

/// A component's `ready` actions. Those that wait for a line listen from the instance's start.
pub(crate) struct Readiness {
    pub(crate) instance: Rc<Instance>,
    errands: Vec<PreparedAction>,
}

impl Deployment {
    /// Fails early if what the instance needs ends, or if a stranger has one of the ports.
    pub(crate) async fn await_ready(
        &self,
        readiness: Readiness,
        limit: Option<Duration>,
    ) -> Result<(), RunError> {
        let instance = readiness.instance.clone();
        let spec = self.plan.target.components.get(&*instance.component);
        let needed = spec.into_iter().flat_map(|spec| &spec.depends_on);
        let mut needed: Vec<_> =
            needed.flat_map(|name| self.executor.registry.fitting(name)).collect();
        needed.retain(|other| !other.retired.get());
        let likely = match &instance.body {
            Body::Child(child) => child.identity(),
            Body::Daemon { .. } | Body::Outside => None,
        };
        let usurped = async {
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
            error = first_loss(&needed), if !needed.is_empty() => Err(error),
            error = usurped => return Err(error),
        };
        // If it is not ready, this is the likelier cause; if it is, another may have answered.
        self.check_ports(likely.as_slice()).and(ready)?;
        instance.body.adopt().await;
        self.events.record(Event::InstanceReady { instance: instance.name.clone() });
        Ok(())
    }
}

impl Readiness {
    pub(super) fn new(
        executor: &Executor,
        instance: Rc<Instance>,
        actions: &[Action],
        scope: &Scope,
    ) -> Result<Self, RunError> {
        let errand = |action: &Action| {
            let other = action.on.as_ref().filter(|on| on.value != *instance.component);
            let addressee =
                other.map_or_else(|| Ok(instance.clone()), |on| executor.registry.find(on))?;
            PreparedAction::new(action, Some(addressee), scope)
        };
        let errands = actions
            .iter()
            .filter_map(|action| errand(action).transpose())
            .collect::<Result<_, _>>()?;
        Ok(Self { instance, errands })
    }

    /// `limit` replaces each action's own `timeout`.
    async fn wait(mut self, executor: &Executor, limit: Option<Duration>) -> Result<(), RunError> {
        for errand in &mut self.errands {
            let own = errand.call.timeout.take();
            let limit = limit.or(own).unwrap_or(ACTION_TIME);
            let tried = tokio::select! {
                biased;
                tried = try_until(executor, errand, limit) => tried,
                exit = self.instance.ended(), if !matches!(errand.call.work, Work::Log) => {
                    return Err(ended_early(&self.instance, &exit));
                }
            };
            // Its end is the better account of a try that failed.
            let exit = self.instance.exit.borrow().clone();
            tried.map_err(|error| exit.map_or(error, |exit| ended_early(&self.instance, &exit)))?;
        }
        Ok(())
    }
}

/// Waits until one of `needed` ends. There must be at least one.
async fn first_loss(needed: &[Rc<Instance>]) -> RunError {
    let (exit, index, _) = select_all(needed.iter().map(|other| Box::pin(other.ended()))).await;
    let lost = &needed[index];
    RunError::new(format!("{}, which it needs, has ended: {}", lost.name, exit.status))
        .with_detail(lost.log.last_lines())
}

fn ended_early(instance: &Instance, exit: &Exit) -> RunError {
    let error = RunError::new(format!("it ended before it was ready: {}", exit.status));
    error.with_detail(instance.log.first_and_last_lines())
}

async fn try_until(
    executor: &Executor,
    errand: &PreparedAction,
    limit: Duration,
) -> Result<(), RunError> {
    let began = Instant::now();
    let waits_by_itself = matches!(errand.call.work, Work::Log);
    loop {
        let is_last = waits_by_itself || clock::elapsed(began) >= limit;
        let reply = executor
            .perform(errand, if waits_by_itself { limit } else { TRY_TIME.min(limit) })
            .await;
        match reply.meaning(&errand.call.patterns) {
            Meaning::Good => return Ok(()),
            meaning @ Meaning::Fatal(_) => return Err(reply.error(&errand.call, &meaning)),
            meaning if is_last => {
                let waited = format!("not ready within {}", humantime::format_duration(limit));
                return Err(reply.error(&errand.call, &meaning).during(waited));
            }
            _ => Backoff::Eager.sleep(began).await,
        }
    }
}
