//! The dry run of the workers' own processes.

use super::runner::DryRunner;
use crate::config::action::Action;
use crate::config::scenario::{Settings, Step, StepKind};
use crate::config::worker::WORKER;
use crate::plan::ANY_PORT;
use crate::source::{At, InputError};
use crate::template::scope::Scope;
use crate::verdict::Text;

impl DryRunner<'_> {
    /// Starts the process of each of `workers`, with what that worker holds.
    pub(super) fn start_workers(
        &mut self,
        workers: &[Text],
        set: &Settings,
    ) -> Result<(), InputError> {
        let target = &*self.plan.target;
        if let Some(path) = target.worker.paths.iter().find(|path| !path.uses(&["worker"]))
            && self.plan.workers.len() > 1
        {
            let error = path.place().error("all workers would share this file");
            return Err(error.hint("put `{{ worker }}` in its path"));
        }
        let scope = self.plan.scope_with(&self.scope, set)?;
        let mut shown = None;
        self.started.extend(workers.iter().cloned());
        for worker in workers {
            self.component(WORKER, &scope.with_worker(worker, &self.holdings(worker)))?;
            let length = *shown.get_or_insert(self.result.script.len());
            self.result.script.truncate(length);
        }
        Ok(())
    }

    /// Refuses a step for workers' processes that do not exist then. Without `worker.run`, `name`
    /// is a component, and has nothing to do with `only`.
    pub(super) fn require_processes(
        &self,
        name: &At<String>,
        step: &At<Step>,
    ) -> Result<(), InputError> {
        let target = &*self.plan.target;
        if !target.is_worker(name) {
            return match step.only.is_empty() || step.kind.process().is_none() {
                true => Ok(()),
                false => Err(name
                    .place
                    .error("the workers of this target have no processes")
                    .hint("give `[worker]` a `run`")),
            };
        }
        let alias = match &step.kind {
            StepKind::Start { launch, .. } | StepKind::Restart { launch, .. } => &launch.alias,
            StepKind::Expect(expect) => &expect.alias,
            _ => &None,
        };
        if let Some(alias) = alias {
            return Err(alias
                .place
                .error("a worker's process takes no name")
                .hint("choose workers with `only`"));
        }
        let by_restart = target.worker.injects_by_restart();
        let has_started = |worker: &&Text| self.started.contains(*worker);
        match self.workers.iter().find(|worker| !has_started(worker)) {
            None => Ok(()),
            Some(worker) => {
                let needed = if by_restart { "inject = \"given\"" } else { "worker = \"join\"" };
                let error = name.place.error(format!("{worker} has no process yet"));
                Err(error.hint(format!("put a step `{needed}` before this")))
            }
        }
    }

    /// `scope` with a worker's own variables, if `action` is given them.
    pub(super) fn with_own_variables(&self, action: &Action, scope: Scope) -> Scope {
        let target = &*self.plan.target;
        if !action.is_bound {
            return scope;
        }
        let scope = target.found_by_join().fold(scope, |scope, name| scope.with_stand_in(name));
        scope.with_ports(target.worker.ports().iter().map(|name| (name.as_str(), ANY_PORT)))
    }
}
