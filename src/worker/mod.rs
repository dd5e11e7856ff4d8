//! The synthetic workers: they join, stay alive, inject and leave.

mod answers;
mod inject;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use indexmap::{IndexMap, IndexSet};
use tokio::task::AbortHandle;

use crate::action::console::Console;
use crate::action::reply::Meaning;
use crate::action::{ACTION_TIME, Actor, Errand, Journal, TRY_TIME};
use crate::spec::action::{Action, Kind, Reach};
use crate::spec::call::Program;
use crate::spec::scope::{Holdings, Scope};
use crate::verdict::Text;
use crate::verdict::event::{Change, RunError, Values};

/// The time between two rounds of keep-alives, unless the target gives one.
const KEEPALIVE_EVERY: Duration = Duration::from_secs(10);

/// How long a program on a terminal may take to end after its worker has left.
const EXIT_TIME: Duration = Duration::from_secs(5);

pub(crate) struct Workers {
    actor: Rc<Actor>,
    journal: Rc<dyn Journal>,
    members: RefCell<IndexMap<Text, Member>>,
    /// The variables of the terminals' command.
    early: Scope,
    joined: tokio::sync::watch::Sender<bool>,
    keepalive: RefCell<Option<AbortHandle>>,
}

#[derive(Default)]
struct Member {
    held: Values,
    /// The names that the system refused, as a step required.
    refused: IndexSet<Text>,
    console: Option<Rc<Console>>,
}

impl Workers {
    /// Starts the first workers' terminals, so that they load while the system does.
    pub(crate) fn new<'a>(
        actor: Rc<Actor>,
        journal: Rc<dyn Journal>,
        names: impl IntoIterator<Item = &'a Text>,
        early: Scope,
    ) -> Rc<Self> {
        let members =
            RefCell::new(names.into_iter().map(|name| (name.clone(), Member::default())).collect());
        let workers = Self {
            actor,
            journal,
            members,
            early,
            joined: Default::default(),
            keepalive: RefCell::default(),
        };
        for name in workers.names().iter().take(workers.actor.target.concurrency()) {
            // If this fails, it fails again and is reported when the worker joins.
            let _ = workers.console(name);
        }
        Rc::new(workers)
    }

    pub(crate) async fn join(self: &Rc<Self>, scope: &Scope) -> Result<(), RunError> {
        let joined = async {
            self.act(&self.actor.target.worker.join, scope, ACTION_TIME).await?;
            // A terminal that no action writes to may itself be the worker.
            self.names().iter().try_for_each(|name| self.console(name).map(drop))
        };
        joined.await.map_err(|error| error.during("worker join failed"))?;
        self.joined.send_replace(true);
        self.keep_alive(scope.clone(), false);
        Ok(())
    }

    /// Starts the keep-alives; `at_once` does not wait for the first round.
    pub(crate) fn keep_alive(self: &Rc<Self>, scope: Scope, at_once: bool) {
        self.silence();
        let spec = &self.actor.target.worker;
        if spec.keepalive.is_empty() {
            return;
        }
        let every = spec.every.map_or(KEEPALIVE_EVERY, |every| every.0);
        let workers = self.clone();
        let task = tokio::task::spawn_local(async move {
            let mut pause = if at_once { Duration::ZERO } else { every };
            let mut was_failing = false;
            loop {
                tokio::time::sleep(std::mem::replace(&mut pause, every)).await;
                // A scenario may have stopped the very component that takes them.
                let failure = workers.keepalive_round(&scope).await;
                if let Some(error) = failure.as_ref().filter(|_| !was_failing) {
                    workers.journal.note(format!("a keep-alive failed: {error}"));
                }
                was_failing = failure.is_some();
            }
        });
        self.keepalive.replace(Some(task.abort_handle()));
    }

    /// Gives the first failure, which must not cost the other workers their turn.
    async fn keepalive_round(&self, scope: &Scope) -> Option<RunError> {
        let first = RefCell::new(None);
        let go_on = |error, _| {
            first.borrow_mut().get_or_insert(error);
            Ok(())
        };
        let _ = self.act_or(&self.actor.target.worker.keepalive, scope, TRY_TIME, go_on).await;
        first.into_inner()
    }

    pub(crate) fn silence(&self) {
        if let Some(task) = self.keepalive.take() {
            task.abort();
        }
    }

    /// What leaving removes. A refused name may have had a value of the system's own, which
    /// goes too.
    pub(crate) fn removals(&self) -> Vec<Change> {
        let removal = |(worker, member): (&Text, &Member)| Change {
            worker: worker.clone(),
            values: (member.held.keys().chain(&member.refused))
                .map(|name| (name.clone(), None))
                .collect(),
        };
        let members = self.members.borrow();
        members.iter().map(removal).filter(|change| !change.values.is_empty()).collect()
    }

    pub(crate) fn have_joined(&self) -> bool {
        *self.joined.borrow()
    }

    pub(crate) async fn leave(&self, scope: &Scope) -> Result<(), RunError> {
        self.joined.send_replace(false);
        self.silence();
        let leave = &self.actor.target.worker.leave;
        self.act(leave, scope, ACTION_TIME)
            .await
            .map_err(|error| error.during("worker leave failed"))?;
        let was_told =
            leave.iter().any(|action| matches!(action.kind, Kind::Send { to: None, .. }));
        self.close_terminals(if was_told { EXIT_TIME } else { Duration::ZERO }).await;
        Ok(())
    }

    pub(crate) async fn close_terminals(&self, patience: Duration) {
        let consoles = self.consoles();
        join_all(consoles.iter().map(|(_, console)| console.close(patience))).await;
        self.members.borrow_mut().values_mut().for_each(|member| *member = Member::default());
    }

    /// Waits until the terminal of a worker that has joined ends: the worker is gone with it.
    pub(crate) async fn lost(&self) -> RunError {
        let mut joined = self.joined.subscribe();
        loop {
            let _ = joined.wait_for(|joined| *joined).await;
            let consoles = self.consoles();
            let mut endings: stream::FuturesUnordered<_> =
                consoles.iter().map(|(_, console)| console.ended_idle()).collect();
            tokio::select! {
                biased;
                _ = joined.changed() => {}
                Some(_) = endings.next() => if let Some(error) = self.loss() {
                    return error;
                },
            }
        }
    }

    /// The same, if it has happened already.
    pub(crate) fn loss(&self) -> Option<RunError> {
        self.consoles().iter().filter(|_| self.have_joined()).find_map(|(name, console)| {
            let error = RunError::new(format!(
                "the terminal of {name} ended while it was joined: {}",
                console.ending()?
            ));
            Some(error.with_detail(console.last_lines()))
        })
    }

    /// Carries out `actions`, which must succeed. Each runs for all workers before the next.
    pub(crate) async fn act(
        &self,
        actions: &[Action],
        scope: &Scope,
        usual: Duration,
    ) -> Result<(), RunError> {
        self.act_or(actions, scope, usual, |error, _| Err(error)).await
    }

    /// Tries `actions` once, and gives their failure. Only a fatal reply is an error.
    pub(crate) async fn attempt(
        &self,
        actions: &[Action],
        scope: &Scope,
    ) -> Result<Option<RunError>, RunError> {
        let was_fatal = Cell::new(false);
        let stop = |error, is_fatal| {
            was_fatal.set(is_fatal);
            Err(error)
        };
        match self.act_or(actions, scope, TRY_TIME, stop).await {
            Err(error) if was_fatal.get() => Err(error),
            done => Ok(done.err()),
        }
    }

    /// As [`Workers::act`], where `failed` hears of each failure and whether the reply was
    /// fatal, and says if that ends it.
    async fn act_or(
        &self,
        actions: &[Action],
        scope: &Scope,
        usual: Duration,
        failed: impl Fn(RunError, bool) -> Result<(), RunError>,
    ) -> Result<(), RunError> {
        let names = self.names();
        // A line may be written as soon as the action before it starts, so all listen from here.
        let mut listening = Vec::new();
        for action in actions {
            listening.push(if matches!(action.kind, Kind::Log) {
                self.actor.catch_up().await;
                Some(self.errands(action, scope, &names).collect::<Vec<_>>())
            } else {
                None
            });
        }
        for (action, listening) in actions.iter().zip(listening) {
            let errands: Box<dyn Iterator<Item = _>> = match listening {
                Some(errands) => Box::new(errands.into_iter()),
                None => Box::new(self.errands(action, scope, &names)),
            };
            let succeed = async |errand: Result<Errand, RunError>| {
                let errand = match errand {
                    Ok(errand) => errand,
                    Err(error) => return failed(error, false),
                };
                let reply = self.actor.perform(&errand, usual).await;
                match reply.meaning(&errand.call.patterns) {
                    Meaning::Good => Ok(()),
                    bad => {
                        failed(reply.error(&errand.call, &bad), matches!(bad, Meaning::Fatal(_)))
                    }
                }
            };
            stream::iter(errands)
                .map(Ok)
                .try_for_each_concurrent(self.actor.target.concurrency(), &succeed)
                .await?;
        }
        Ok(())
    }

    /// `scope`, with the worker and what it holds.
    pub(crate) fn own_scope(&self, scope: &Scope, worker: &Text) -> Scope {
        let held = self.held(worker);
        scope.with_worker(worker, &Holdings { values: held.clone(), before: held })
    }

    /// Prepares `action` for the first worker, if it names one.
    pub(crate) fn errand_for_first(
        &self,
        action: &Action,
        scope: &Scope,
    ) -> Result<Option<Errand>, RunError> {
        let names = self.names();
        self.errands(action, scope, &names[..names.len().min(1)]).next().transpose()
    }

    /// One errand for each thing that `action` names, made when it is asked for.
    fn errands<'a>(
        &'a self,
        action: &'a Action,
        scope: &'a Scope,
        names: &'a [Text],
    ) -> impl Iterator<Item = Result<Errand, RunError>> {
        let once = (action.reach == Reach::Once).then(|| (scope.clone(), None));
        let each = names.iter().filter(|_| action.reach != Reach::Once).flat_map(|name| {
            let held = self.held(name);
            let own = self.own_scope(scope, name);
            let scopes = match action.reach {
                Reach::PerCell => held
                    .iter()
                    .map(|(resource, value)| own.with_cell(resource, value.as_ref()))
                    .collect(),
                Reach::PerWorker | Reach::Once => vec![own],
            };
            scopes.into_iter().map(move |scope| (scope, Some(name)))
        });
        once.into_iter().chain(each).filter_map(move |(scope, name)| {
            let errand = self.errand(action, &scope, name).transpose()?;
            Some(
                errand
                    .map(|errand| if name.is_none() { errand.for_each_of(names) } else { errand }),
            )
        })
    }

    fn errand(
        &self,
        action: &Action,
        scope: &Scope,
        worker: Option<&Text>,
    ) -> Result<Option<Errand>, RunError> {
        let worker = worker.filter(|_| matches!(action.kind, Kind::Send { to: None, .. }));
        let console = worker.map(|worker| self.console(worker)).transpose()?.flatten();
        Ok(self.actor.errand(action, scope)?.map(|errand| errand.on_console(console)))
    }

    /// The worker's terminal, which is started if it has none yet.
    fn console(&self, worker: &Text) -> Result<Option<Rc<Console>>, RunError> {
        let mut members = self.members.borrow_mut();
        let (Some(argv), Some(member)) =
            (&self.actor.target.worker.terminal, members.get_mut(worker))
        else {
            return Ok(None);
        };
        if member.console.is_none() {
            let program =
                Program::new(argv, &Default::default(), &self.early.with("worker", worker))?;
            member.console =
                Some(Console::start(&self.actor.launcher, &program).map_err(RunError::new)?);
        }
        Ok(member.console.clone())
    }

    fn consoles(&self) -> Vec<(Text, Rc<Console>)> {
        self.members
            .borrow()
            .iter()
            .filter_map(|(name, member)| Some((name.clone(), member.console.clone()?)))
            .collect()
    }

    fn names(&self) -> Vec<Text> {
        self.members.borrow().keys().cloned().collect()
    }

    fn held(&self, worker: &str) -> Values {
        self.members.borrow().get(worker).map(|member| member.held.clone()).unwrap_or_default()
    }
}
