//! Carries out a list of actions for some workers: once, for each worker, or for each value.

use std::cell::Cell;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::Workers;
use crate::action::reply::ReplyKind;
use crate::action::{PreparedAction, TRY_TIME};
use crate::config::action::{Action, ActionKind, Reach};
use crate::template::scope::{Holders, Holdings, Scope};
use crate::verdict::Text;
use crate::verdict::event::{RunError, Values};

/// For whom a list of actions is carried out.
pub(super) struct Actors<'a> {
    pub(super) names: &'a [Text],
    pub(super) scope: Scope,
    /// What the actions get as `values`, if not what each worker holds.
    pub(super) values: Option<&'a Values>,
    /// The groups of each `ok` become variables of the workers.
    pub(super) learns: bool,
}

impl Workers {
    pub(super) fn actors<'a>(&self, names: &'a [Text]) -> Actors<'a> {
        let mut scope = self.deployment.scope();
        if names.len() < self.members.borrow().len() {
            scope = scope.with("workers", minijinja::Value::from_iter(names));
        }
        Actors { names, scope, values: None, learns: false }
    }

    /// Carries out `actions`, which must succeed. Each runs for all of `names` before the next.
    pub(crate) async fn act(
        &self,
        actions: &[Action],
        names: &[Text],
        usual: Duration,
    ) -> Result<(), RunError> {
        self.act_with(actions, &self.actors(names), usual, |error, _| Err(error)).await
    }

    /// Tries `actions` once, and gives their failure. Only a fatal reply is an error.
    pub(crate) async fn attempt(
        &self,
        actions: &[Action],
        names: &[Text],
    ) -> Result<Option<RunError>, RunError> {
        let was_fatal = Cell::new(false);
        let stop = |error, is_fatal| {
            was_fatal.set(is_fatal);
            Err(error)
        };
        match self.act_with(actions, &self.actors(names), TRY_TIME, stop).await {
            Err(error) if was_fatal.get() => Err(error),
            done => Ok(done.err()),
        }
    }

    /// As [`Workers::act`], but each failure goes to `failed`, with whether the reply was
    /// fatal. It goes on unless that returns an error.
    pub(super) async fn act_with(
        &self,
        actions: &[Action],
        actors: &Actors<'_>,
        usual: Duration,
        failed: impl Fn(RunError, bool) -> Result<(), RunError>,
    ) -> Result<(), RunError> {
        // A line may be written as soon as the action before it starts, so all listen from here.
        let mut listening = Vec::new();
        for action in actions {
            listening.push(if matches!(action.kind, ActionKind::Log) {
                self.deployment.read_logs().await;
                Some(self.prepare_all(action, actors).collect::<Vec<_>>())
            } else {
                None
            });
        }
        for (action, listening) in actions.iter().zip(listening) {
            let prepared_all: Box<dyn Iterator<Item = _>> = match listening {
                Some(prepared_all) => Box::new(prepared_all.into_iter()),
                None => Box::new(self.prepare_all(action, actors)),
            };
            let succeed = async |prepared: Result<PreparedAction, RunError>| {
                let prepared = match prepared {
                    Ok(prepared) => prepared,
                    Err(error) => return failed(error, false),
                };
                let reply = self.deployment.executor.perform(&prepared, usual).await;
                match reply.kind(&prepared.call.patterns) {
                    ReplyKind::Good => {
                        if actors.learns {
                            let own = prepared.worker.as_ref().map(std::slice::from_ref);
                            self.learn(own.unwrap_or(actors.names), &prepared.call, &reply);
                        }
                        Ok(())
                    }
                    bad => failed(
                        reply.error(&prepared.call, &bad),
                        matches!(bad, ReplyKind::Fatal(_)),
                    ),
                }
            };
            stream::iter(prepared_all)
                .map(Ok)
                .try_for_each_concurrent(self.target().concurrency(), &succeed)
                .await?;
        }
        Ok(())
    }

    /// Prepares `action` for the first of `names`, if it names a worker.
    pub(crate) fn prepare_for_first(
        &self,
        action: &Action,
        names: &[Text],
    ) -> Result<Option<PreparedAction>, RunError> {
        let actors = Actors { names: &names[..names.len().min(1)], ..self.actors(names) };
        self.prepare_all(action, &actors).next().transpose()
    }

    /// One prepared action for each thing that `action` names. A worker's are made only when asked for.
    fn prepare_all<'a>(
        &'a self,
        action: &'a Action,
        Actors { names, scope, values, .. }: &'a Actors<'a>,
    ) -> impl Iterator<Item = Result<PreparedAction, RunError>> {
        let is_once = action.reach == Reach::Once;
        let once = is_once.then(|| {
            let prepared = self.prepare(action, scope, None)?;
            Ok(prepared.map(|prepared| prepared.for_each_of(*names)))
        });
        let each = names.iter().filter(move |_| !is_once).flat_map(move |name| {
            let holdings = values.cloned().map_or_else(|| self.holdings(name), Holdings::at_rest);
            let calls = calls(action, scope, name, &holdings);
            calls.into_iter().map(move |(scope, _)| self.prepare(action, &scope, Some(name)))
        });
        once.into_iter().chain(each).filter_map(Result::transpose)
    }

    pub(super) fn prepare(
        &self,
        action: &Action,
        scope: &Scope,
        worker: Option<&Text>,
    ) -> Result<Option<PreparedAction>, RunError> {
        let sender = worker.filter(|_| matches!(action.kind, ActionKind::Send { to: None, .. }));
        let console = sender.map(|worker| self.console(worker)).transpose()?.flatten();
        let bound = worker.filter(|_| action.is_bound);
        let scope = &bound.map_or(scope.clone(), |worker| self.with_variables(scope, worker));
        let prepared = self.deployment.prepare(action, scope, worker)?;
        Ok(prepared.map(|prepared| prepared.of_worker(worker, console).for_each_of(bound)))
    }
}

/// The variables of each call of `action` for `worker`, with the resources that the call is about.
pub(super) fn calls(
    action: &Action,
    scope: &Scope,
    worker: &Text,
    holdings: &Holdings,
) -> Vec<(Scope, Vec<Text>)> {
    let scope = scope.with_worker(worker, holdings);
    match action.reach {
        Reach::PerCell => holdings
            .values
            .iter()
            .map(|(name, value)| (scope.with_cell(name, value.as_ref()), vec![name.clone()]))
            .collect(),
        Reach::PerWorker | Reach::Once => vec![(scope, holdings.values.keys().cloned().collect())],
    }
}
