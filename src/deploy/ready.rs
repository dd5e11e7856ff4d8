//! Waits until an instance is ready.

use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::action::instance::{Exit, Instance};
use crate::action::pace::Pace;
use crate::action::reply::Meaning;
use crate::action::{ACTION_TIME, Actor, Errand, TRY_TIME};
use crate::spec::action::Action;
use crate::spec::call::Work;
use crate::spec::scope::Scope;
use crate::verdict::event::RunError;

/// A component's `ready` actions. Those that wait for a line listen from the instance's start.
pub(crate) struct Readiness {
    pub(crate) instance: Rc<Instance>,
    errands: Vec<Errand>,
}

impl Readiness {
    pub(super) fn new(
        actor: &Actor,
        instance: Rc<Instance>,
        actions: &[Action],
        scope: &Scope,
    ) -> Result<Self, RunError> {
        let errand = |action: &Action| {
            let other = action.on.as_ref().filter(|on| on.value != *instance.component);
            let addressee =
                other.map_or_else(|| Ok(instance.clone()), |on| actor.roster.find(on))?;
            Errand::new(action, Some(addressee), scope)
        };
        let errands = actions
            .iter()
            .filter_map(|action| errand(action).transpose())
            .collect::<Result<_, _>>()?;
        Ok(Self { instance, errands })
    }

    /// `limit` replaces each action's own `timeout`.
    pub(super) async fn wait(
        mut self,
        actor: &Actor,
        limit: Option<Duration>,
    ) -> Result<(), RunError> {
        for errand in &mut self.errands {
            let own = errand.call.timeout.take();
            let limit = limit.or(own).unwrap_or(ACTION_TIME);
            let tried = tokio::select! {
                biased;
                tried = try_until(actor, errand, limit) => tried,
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

fn ended_early(instance: &Instance, exit: &Exit) -> RunError {
    let error = RunError::new(format!("it ended before it was ready: {}", exit.status));
    error.with_detail(instance.log.first_and_last_lines())
}

async fn try_until(actor: &Actor, errand: &Errand, limit: Duration) -> Result<(), RunError> {
    let began = Instant::now();
    let waits_by_itself = matches!(errand.call.work, Work::Log);
    loop {
        let is_last = waits_by_itself || began.elapsed() >= limit;
        let reply =
            actor.perform(errand, if waits_by_itself { limit } else { TRY_TIME.min(limit) }).await;
        match reply.meaning(&errand.call.patterns) {
            Meaning::Good => return Ok(()),
            meaning @ Meaning::Fatal(_) => return Err(reply.error(&errand.call, &meaning)),
            meaning if is_last => {
                let waited = format!("not ready within {}", humantime::format_duration(limit));
                return Err(reply.error(&errand.call, &meaning).during(waited));
            }
            _ => Pace::Eager.sleep(began).await,
        }
    }
}
