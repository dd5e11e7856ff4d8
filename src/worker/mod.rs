//! The synthetic workers: they join, stay alive, inject and leave.

mod actions;
mod answers;
mod inject;
mod jobs;
mod keepalive;
mod late_replies;
mod processes;
mod terminals;
mod variables;

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use tokio::task::AbortHandle;

pub(crate) use self::inject::Sending;
pub(crate) use self::keepalive::KEEPALIVE_EVERY;
use self::late_replies::OwedReply;
use self::variables::OwnVariables;
use crate::action::ACTION_TIME;
use crate::action::console::Console;
use crate::config::action::ActionKind;
use crate::config::scenario::Launch;
use crate::config::target::Target;
use crate::deploy::{Deployment, EventSink};
use crate::template::scope::{Holders, Holdings, Scope};
use crate::verdict::Text;
use crate::verdict::event::{Change, RunError, Values};

/// How long a program on a terminal may take to end after its worker has left.
const EXIT_TIME: Duration = Duration::from_secs(5);

pub(crate) struct Workers {
    deployment: Rc<Deployment>,
    events: Rc<dyn EventSink>,
    members: RefCell<IndexMap<Text, Member>>,
    /// They stay when a worker leaves, so that a layer can still be asked for its id.
    variables: RefCell<HashMap<Text, OwnVariables>>,
    /// The jobs that are running.
    jobs: RefCell<HashSet<Text>>,
    /// The variables from before `setup`, for the terminals' command.
    early: Scope,
    /// Tells whenever a worker joins or leaves.
    membership: tokio::sync::watch::Sender<()>,
    keepalive: RefCell<Option<AbortHandle>>,
    /// When the next round of keep-alives is due, while any worker sends them.
    next_keepalive: Cell<Option<tokio::time::Instant>>,
}

#[derive(Default)]
struct Member {
    presence: Presence,
    /// Its `join` actions have been carried out.
    is_known: bool,
    held: Values,
    /// Names that it does not hold and the system may: refused ones, and unanswered removals.
    leftovers: IndexSet<Text>,
    console: Option<Rc<Console>>,
    /// Oldest first.
    owed: Vec<OwedReply>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Presence {
    #[default]
    Absent,
    Alive,
    /// Joined, and sends no keep-alives.
    Silent,
}

impl Workers {
    /// Starts the first workers' terminals, so that they load while the system does.
    pub(crate) fn new<'a>(
        deployment: Rc<Deployment>,
        events: Rc<dyn EventSink>,
        names: impl IntoIterator<Item = &'a Text>,
    ) -> Rc<Self> {
        let members =
            RefCell::new(names.into_iter().map(|name| (name.clone(), Member::default())).collect());
        let workers = Self {
            early: deployment.scope(),
            deployment,
            events,
            members,
            variables: RefCell::default(),
            jobs: RefCell::default(),
            membership: Default::default(),
            next_keepalive: Cell::new(None),
            keepalive: RefCell::default(),
        };
        for name in workers.names().iter().take(workers.target().concurrency()) {
            // If this fails, it fails again and is reported when the worker joins.
            let _ = workers.console(name);
        }
        Rc::new(workers)
    }

    pub(crate) async fn join(self: &Rc<Self>, names: &[Text]) -> Result<(), RunError> {
        let joined = async {
            let spec = &self.target().worker;
            // A process that is given its values by a restart would start in vain before it has any.
            if !spec.injects_by_restart() {
                if spec.process.is_some() {
                    self.start(names, &Launch::default(), None).await?;
                }
                self.make_known(self.actors(names)).await?;
            }
            // A terminal that no action writes to may itself be the worker.
            names.iter().try_for_each(|name| self.console(name).map(drop))
        };
        joined.await.map_err(|error| error.during("worker join failed"))?;
        self.set_presence(names, Presence::Alive);
        Ok(())
    }

    /// What leaving removes. A refused name may have had a value of the system's own, which
    /// goes too.
    pub(crate) fn removals(&self, names: &[Text]) -> Vec<Change> {
        let members = self.members.borrow();
        let removal = |worker: &Text| {
            let member = members.get(worker)?;
            let names = member.held.keys().chain(&member.leftovers);
            let values: Values = names.map(|name| (name.clone(), None)).collect();
            (!values.is_empty()).then(|| Change { worker: worker.clone(), values })
        };
        names.iter().filter_map(removal).collect()
    }

    /// The workers that have joined and not left.
    pub(crate) fn joined(&self) -> Vec<Text> {
        self.names_with(|presence| presence != Presence::Absent)
    }

    pub(crate) async fn leave(self: &Rc<Self>, names: &[Text]) -> Result<(), RunError> {
        self.set_presence(names, Presence::Absent);
        let leave = &self.target().worker.leave;
        let left = match self.target().worker.process {
            Some(_) => self.leave_with_processes(names).await,
            None => self.act(leave, names, ACTION_TIME).await,
        };
        left.map_err(|error| error.during("worker leave failed"))?;
        let was_told =
            leave.iter().any(|action| matches!(action.kind, ActionKind::Send { to: None, .. }));
        self.close_terminals(names, if was_told { EXIT_TIME } else { Duration::ZERO }).await;
        Ok(())
    }

    fn set_presence(self: &Rc<Self>, names: &[Text], presence: Presence) {
        for name in names {
            if let Some(member) = self.members.borrow_mut().get_mut(name) {
                member.presence = presence;
            }
        }
        self.membership.send_replace(());
        self.restart_keepalives();
    }

    fn names_with(&self, wanted: impl Fn(Presence) -> bool) -> Vec<Text> {
        let members = self.members.borrow();
        members.iter().filter(|(_, it)| wanted(it.presence)).map(|(name, _)| name.clone()).collect()
    }

    fn target(&self) -> &Target {
        self.deployment.target()
    }

    pub(crate) fn names(&self) -> Vec<Text> {
        self.members.borrow().keys().cloned().collect()
    }

    fn held(&self, worker: &str) -> Values {
        self.members.borrow().get(worker).map(|member| member.held.clone()).unwrap_or_default()
    }
}

impl Holders for Workers {
    fn holdings(&self, worker: &str) -> Holdings {
        Holdings::at_rest(self.held(worker))
    }

    fn is_known(&self, worker: &str) -> bool {
        self.members.borrow().get(worker).is_some_and(|member| member.is_known)
    }

    fn own_scope(&self, scope: &Scope, worker: &str) -> Option<Scope> {
        let all = self.variables.borrow();
        all.get(worker).filter(|own| own.are_complete).map(|own| own.add_to(scope))
    }
}
