//! A worker's own variables: its ports, and what its `join` actions have found.

use indexmap::IndexMap;

use super::Workers;
use super::actions::Actors;
use crate::action::ACTION_TIME;
use crate::action::reply::Reply;
use crate::config::extract::has_group;
use crate::plan::call::Call;
use crate::template::scope::Scope;
use crate::verdict::Text;
use crate::verdict::event::RunError;

#[derive(Default)]
pub(super) struct OwnVariables {
    ports: Vec<(String, u16)>,
    found: IndexMap<String, String>,
    /// The worker has joined at least once.
    pub(super) are_complete: bool,
}

impl OwnVariables {
    pub(super) fn add_to(&self, scope: &Scope) -> Scope {
        let ports = self.ports.iter().map(|(name, port)| (name.as_str(), *port));
        scope.with_ports(ports).with_all(&self.found)
    }
}

impl Workers {
    /// Carries out the `join` actions.
    pub(super) async fn make_known(&self, actors: Actors<'_>) -> Result<(), RunError> {
        let actors = Actors { learns: true, ..actors };
        self.act_with(&self.target().worker.join, &actors, ACTION_TIME, |error, _| Err(error))
            .await?;
        for name in actors.names {
            self.members.borrow_mut().entry(name.clone()).or_default().is_known = true;
            self.variables.borrow_mut().entry(name.clone()).or_default().are_complete = true;
        }
        Ok(())
    }

    /// Gives `workers` the groups that the `ok` of a `join` action has found in `reply`.
    pub(super) fn learn(&self, workers: &[Text], call: &Call, reply: &Reply) {
        let text = reply.all();
        let Some(groups) = call.patterns.ok.as_ref().and_then(|ok| ok.captures(&text)) else {
            return;
        };
        let own = |name: &&str| call.patterns.ok.iter().any(|ok| has_group(ok, name));
        for name in self.target().found_by_join().filter(own) {
            let text = groups.name(name).map_or("", |group| group.as_str());
            for worker in workers {
                let mut all = self.variables.borrow_mut();
                all.entry(worker.clone()).or_default().found.insert(name.into(), text.into());
            }
        }
    }

    /// Gives the worker its ports, unless it has them.
    pub(super) fn reserve_ports(&self, worker: &Text) -> Result<(), RunError> {
        let mut all = self.variables.borrow_mut();
        let own = all.entry(worker.clone()).or_default();
        if own.ports.is_empty() {
            own.ports = self.deployment.reserve_ports(self.target().worker.ports())?;
        }
        Ok(())
    }

    /// `scope` with those of the worker's variables that are known by now.
    pub(super) fn with_variables(&self, scope: &Scope, worker: &str) -> Scope {
        let own = self.variables.borrow().get(worker).map(|own| own.add_to(scope));
        let why =
            "a `join` action finds it, and this is filled in before that action has its reply";
        let found = self.target().found_by_join();
        found.fold(own.unwrap_or(scope.clone()), |scope, name| scope.with_unavailable(name, why))
    }
}
