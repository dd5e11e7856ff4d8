//! Lets one run after another use a system that was kept running.

use std::path::Path;
use std::rc::Rc;

use indexmap::IndexMap;

use super::{LogReaders, Testbed, allow_files_for};
use crate::action::ACTION_TIME;
use crate::clock;
use crate::deploy::EventSink;
use crate::deploy::instance::Instance;
use crate::plan::Plan;
use crate::verdict::Text;
use crate::verdict::event::RunError;
use crate::verdict::findings::Findings;

impl Testbed {
    /// The same system for a run of `plan`, which has begun its history in `dir`.
    /// [`Testbed::take_over`] follows.
    pub(in crate::engine) fn hand_over(
        &self,
        plan: &Rc<Plan>,
        dir: &Path,
        events: Rc<dyn EventSink>,
    ) -> Result<Self, RunError> {
        allow_files_for(plan);
        let (scope, secrets) = (self.deployment.scope_under(plan), self.deployment.secrets());
        let logs = Rc::new(LogReaders::new(plan.clone(), events.clone(), &scope, secrets.clone())?);
        let deployment =
            self.deployment.hand_over(plan.clone(), events.clone(), logs.on_launch())?;
        self.logs.detach();
        Ok(Self { scratch: self.scratch.clone(), ..Self::of(plan, deployment, logs, dir, events) })
    }

    /// Starts the components in `restart` again, watches all, and takes the jobs and the workers
    /// of the `earlier` run away.
    pub(in crate::engine) async fn take_over(
        &self,
        earlier: &Self,
        restart: &[Text],
    ) -> Result<(), RunError> {
        // They go first if the system can take that, so that no new instance learns of them.
        let components = &self.plan.target.components;
        let is_whole = components.keys().all(|name| !self.instances().live(name).is_empty());
        let removed = if is_whole { Some(earlier.remove_workers().await) } else { None };
        for component in components.keys() {
            let is_replaced = restart.iter().any(|name| **name == **component);
            let live = self.instances().live(component);
            for instance in self.instances().of(component) {
                match !is_replaced && live.iter().any(|it| Rc::ptr_eq(it, &instance)) {
                    true => self.deployment.adopt(instance).await,
                    false => self.deployment.retire(&instance).await,
                }
            }
        }
        let restarted = self.deployment.start_again(restart.to_vec()).await;
        let removed = match removed {
            Some(removed) => removed,
            None => earlier.remove_workers().await,
        };
        if let Err(error) = removed {
            self.events.note(format!("the workers of the run before may still be there: {error}"));
        }
        restarted.and_then(|()| self.logs.open_streams(&self.deployment))
    }

    async fn remove_workers(&self) -> Result<(), RunError> {
        let placed = self.plan.all_steps().flat_map(|step| &step.jobs);
        let jobs = IndexMap::<_, _>::from_iter(placed.map(|job| (&job.id, job.clone())));
        let finished = self.workers.finish(&Vec::from_iter(jobs.into_values())).await;
        let joined = self.workers.joined();
        let left = if joined.is_empty() { Ok(()) } else { self.workers.leave(&joined).await };
        self.close_terminals().await;
        finished.and(left)
    }

    /// The instances that run now.
    pub(in crate::engine) fn live_instances(&self) -> Vec<Rc<Instance>> {
        self.deployment.reap();
        self.plan.target.components.keys().flat_map(|name| self.instances().live(name)).collect()
    }

    /// Undoes what the steps did to the links and the instances, even if they were cut short.
    /// `before` are the instances that they began with. One that has died by itself stays down,
    /// since it would probably die again.
    pub(in crate::engine) async fn restore(
        &self,
        before: &[Rc<Instance>],
        findings: &Findings,
    ) -> Result<(), RunError> {
        self.end_faults();
        self.deployment.links.end_orphans();
        let record =
            |instance: &Instance| findings.instances.iter().find(|it| it.instance == instance.name);
        let was_stopped = |instance: &Instance| record(instance).is_some_and(|it| it.exit_expected);
        let mut missing = Vec::new();
        for first in before {
            let is_as_good = |other: &Instance| {
                let is_plain = self.deployment.settings_of(other).is_empty();
                let is_ready = record(other).is_some_and(|it| it.ready_us.is_some());
                !was_stopped(other) && (other.name == first.name || (is_plain && is_ready))
            };
            let live = self.instances().live(&first.component);
            let staying = live.iter().find(|other| is_as_good(other));
            for other in
                live.iter().filter(|it| staying.is_none_or(|staying| staying.name != it.name))
            {
                self.deployment.retire(other).await;
            }
            if staying.is_none() && was_stopped(first) {
                for ended in self.instances().of(&first.component) {
                    self.deployment.retire(&ended).await;
                }
                missing.push(first.component.clone());
            }
        }
        let started = self.deployment.start_again(missing).await;
        self.stop_watching().await;
        // A terminal cannot be kept, so its worker leaves in good order.
        let joined = self.workers.joined();
        if self.plan.target.worker.terminal.is_some() && !joined.is_empty() {
            let _ = clock::timeout(ACTION_TIME, self.workers.leave(&joined)).await;
        }
        self.close_terminals().await;
        started
    }
}
