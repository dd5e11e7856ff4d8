//! The synthetic workers: they join, stay alive, inject and leave.

mod actions;
mod answers;
mod inject;
mod keepalive;
mod terminals;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use tokio::task::AbortHandle;

use crate::action::ACTION_TIME;
use crate::action::console::Console;
use crate::config::action::ActionKind;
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
    /// The variables from before `setup`, for the terminals' command.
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
            joined: Default::default(),
            keepalive: RefCell::default(),
        };
        for name in workers.names().iter().take(workers.target().concurrency()) {
            // If this fails, it fails again and is reported when the worker joins.
            let _ = workers.console(name);
        }
        Rc::new(workers)
    }

    pub(crate) async fn join(self: &Rc<Self>) -> Result<(), RunError> {
        let joined = async {
            self.act(&self.target().worker.join, ACTION_TIME).await?;
            // A terminal that no action writes to may itself be the worker.
            self.names().iter().try_for_each(|name| self.console(name).map(drop))
        };
        joined.await.map_err(|error| error.during("worker join failed"))?;
        self.joined.send_replace(true);
        self.keep_alive(false);
        Ok(())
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

    pub(crate) async fn leave(&self) -> Result<(), RunError> {
        self.joined.send_replace(false);
        self.silence();
        let leave = &self.target().worker.leave;
        self.act(leave, ACTION_TIME).await.map_err(|error| error.during("worker leave failed"))?;
        let was_told =
            leave.iter().any(|action| matches!(action.kind, ActionKind::Send { to: None, .. }));
        self.close_terminals(if was_told { EXIT_TIME } else { Duration::ZERO }).await;
        Ok(())
    }

    fn target(&self) -> &Target {
        self.deployment.target()
    }

    fn names(&self) -> Vec<Text> {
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
}
