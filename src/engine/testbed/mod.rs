//! The system under test, running: its deployment, its workers and the readers of its logs.
//!
//! A testbed knows nothing of steps or checks. It does what it is told, and reports events.

mod faults;
mod logs;
mod reuse;
mod teardown;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use futures_util::future::try_join_all;
use nix::sys::signal::Signal;

use self::logs::LogReaders;
use super::RecoveryTask;
use super::orchestrator::Orchestrator;
use crate::clock;
use crate::config::action::ActionKind;
use crate::config::scenario::{Launch, Settings};
use crate::deploy::cleanup::Cleanup;
use crate::deploy::instance::Instance;
use crate::deploy::registry::InstanceRegistry;
use crate::deploy::{Deployment, EventSink, Readiness, RunResources};
use crate::observe::query::{Querier, Query};
use crate::plan::Plan;
use crate::process::children::allow_open_files;
use crate::report::HISTORY;
use crate::secrets::Secrets;
use crate::source::At;
use crate::verdict::Text;
use crate::verdict::checker::Question;
use crate::verdict::event::{Observation, RunError};
use crate::worker::Workers;

pub(super) struct Testbed {
    pub(super) plan: Rc<Plan>,
    pub(super) deployment: Rc<Deployment>,
    pub(super) workers: Rc<Workers>,
    pub(super) logs: Rc<LogReaders>,
    events: Rc<dyn EventSink>,
    /// By instance: the readiness that a step did not wait for.
    unawaited: RefCell<HashMap<Text, Readiness>>,
    scratch: Option<PathBuf>,
    /// By the file system's clock, which can lag behind the system's.
    began: SystemTime,
}

impl Testbed {
    /// Generates the files in `dir`. No component starts before [`Testbed::bring_up`].
    pub(super) fn new(
        plan: &Rc<Plan>,
        orchestrator: &Orchestrator,
        dir: &Path,
        events: Rc<dyn EventSink>,
        secrets: &Secrets,
    ) -> Result<Self, RunError> {
        orchestrator.network_error.clone().map_or(Ok(()), Err)?;
        allow_files_for(plan);
        let mut resources = RunResources::prepare(plan, dir, secrets.clone())?;
        let scratch = resources.scratch.take();
        let logs = LogReaders::new(plan.clone(), events.clone(), &resources.scope, secrets.clone());
        let logs = Rc::new(logs?);
        let deployment = Deployment::new(
            plan.clone(),
            resources,
            (orchestrator.children.clone(), orchestrator.wakeups.clone()),
            events.clone(),
            logs.on_launch(),
        )?;
        if let Some(cleanup) = deployment.cleanup() {
            orchestrator.set_recovery(&RecoveryTask::CleanUp(cleanup));
        }
        let scratch = scratch.map(tempfile::TempDir::keep);
        Ok(Self { scratch, ..Self::of(plan, deployment, logs, dir, events) })
    }

    /// `dir` has the run's history, which has only just been begun.
    fn of(
        plan: &Rc<Plan>,
        deployment: Deployment,
        logs: Rc<LogReaders>,
        dir: &Path,
        events: Rc<dyn EventSink>,
    ) -> Self {
        let written = std::fs::metadata(dir.join(HISTORY)).and_then(|file| file.modified());
        let deployment = Rc::new(deployment);
        Self {
            plan: plan.clone(),
            workers: Workers::new(deployment.clone(), events.clone(), &plan.workers),
            deployment,
            logs,
            events,
            unawaited: RefCell::default(),
            scratch: None,
            began: written.unwrap_or_else(|_| SystemTime::now()),
        }
    }

    pub(super) async fn bring_up(&self, orchestrator: &Orchestrator) -> Result<(), RunError> {
        let tell_guardian =
            |cleanup: &Cleanup| orchestrator.set_recovery(&RecoveryTask::CleanUp(cleanup.clone()));
        self.deployment.bring_up(tell_guardian).await?;
        self.logs.open_streams(&self.deployment)
    }

    pub(super) fn instances(&self) -> &InstanceRegistry {
        &self.deployment.registry
    }

    /// Starts a new instance, or the processes of `workers`. `settings` are those that a restarted
    /// instance had.
    pub(super) async fn start(
        &self,
        (component, workers): (&str, &[Text]),
        mut settings: Settings,
        launch: &Launch,
        limit: Option<Duration>,
    ) -> Result<(), RunError> {
        if self.plan.target.is_worker(component) {
            return self.workers.start(workers, launch, limit).await;
        }
        settings.extend(launch.set.clone());
        self.deployment.learn_version(component, &settings).await?;
        let readiness = self.deployment.start(component, settings)?;
        if let Some(alias) = &launch.alias {
            self.instances().add_alias(alias, readiness.instance.clone());
        }
        if launch.ready {
            return self.deployment.await_ready(readiness, limit).await;
        }
        self.unawaited.borrow_mut().insert(readiness.instance.name.clone(), readiness);
        Ok(())
    }

    /// Stops the instances that `name` stands for, and gives their component and the first's settings.
    pub(super) async fn stop(
        &self,
        (name, workers): (&str, &[Text]),
        signal: Signal,
        limit: Duration,
    ) -> Result<(Text, Settings), RunError> {
        let instances = self.find_all(name, workers)?;
        try_join_all(instances.iter().map(|it| self.deployment.stop(it, signal, limit))).await?;
        let first =
            instances.first().map(|it| (it.component.clone(), self.deployment.settings_of(it)));
        Ok(first.unwrap_or_else(|| (name.into(), Settings::new())))
    }

    /// Whether it has died, even if that has not been recorded yet.
    pub(super) fn is_dead(&self, instance: &Instance) -> bool {
        self.deployment.reap();
        instance.processes.is_dead()
    }

    /// The instance behind a layer: one of `chosen`, or else its component's only one. The workers'
    /// processes are none.
    pub(super) fn layer_instance(
        &self,
        layer: usize,
        chosen: &[At<String>],
    ) -> Result<Option<Rc<Instance>>, RunError> {
        let (target, instances) = (&self.plan.target, self.instances());
        let component = target.layers[layer].component(target);
        let Some(component) = component.filter(|name| !target.is_worker(name)) else {
            return Ok(None);
        };
        let chosen = chosen.iter().map(|name| instances.find(name));
        let chosen = chosen.collect::<Result<Vec<_>, _>>()?;
        let own = chosen.into_iter().find(|instance| &*instance.component == component);
        own.map_or_else(|| instances.find(component), Ok)
            .map(Some)
            .map_err(|error| error.during(format!("{} check failed", target.layers[layer].name)))
    }

    /// Why this system cannot show `layer`, if it has turned out that it cannot.
    pub(super) fn unavailable(&self, layer: usize) -> Result<Option<String>, RunError> {
        let target = &self.plan.target;
        Ok(target.layers[layer].unavailable(target, &self.deployment.scope())?)
    }

    pub(super) fn query(
        &self,
        layer: usize,
        instance: Option<Rc<Instance>>,
        questions: Vec<Question>,
    ) -> Query<'_> {
        let querier = Querier {
            plan: &self.plan,
            layer,
            instance,
            deployment: &self.deployment,
            holders: &*self.workers,
            scope: self.deployment.scope(),
        };
        Query::new(querier, questions)
    }

    /// A signal can kill a process that is still starting, so a layer that is asked with one
    /// first gets its `timeout` to become ready, even after `ready = false`.
    pub(super) async fn await_signal_handler(&self, layer: usize, instance: Option<&Instance>) {
        let query = self.plan.target.layers[layer].observer.query();
        let signals = query.is_some_and(|action| matches!(action.kind, ActionKind::Signal(_)));
        let take = |instance: &Instance| self.unawaited.borrow_mut().remove(&instance.name);
        if let Some(readiness) = instance.filter(|_| signals).and_then(take) {
            let limit = Duration::from_micros(self.plan.layers[layer].times.timeout);
            // If it never gets ready, its queries fail, and the check reports that.
            let _ = self.deployment.await_ready(readiness, Some(limit)).await;
        }
    }

    /// Reads every log and every stream up to now.
    pub(super) async fn read_logs(&self) {
        for stream in (0..self.plan.layers.len()).filter_map(|layer| self.logs.stream(layer)) {
            stream.catch_up().await;
        }
        self.deployment.read_logs().await;
    }

    /// See [`LogReaders::read`].
    pub(super) async fn read_layer(&self, layer: usize) -> Option<Observation> {
        self.logs.read(layer, &self.deployment).await
    }

    /// Gives each stream its layer's `timeout` to open, or it would miss what is sent next.
    pub(super) async fn await_streams(&self) {
        for (layer, rules) in self.plan.layers.iter().enumerate() {
            if let Some(stream) =
                self.logs.stream(layer).filter(|_| !self.is_behind_fault(layer, true))
            {
                stream.catch_up().await;
                let _ = clock::timeout(Duration::from_micros(rules.times.timeout), stream.opened())
                    .await;
            }
        }
    }

    /// The instances that a step for `workers` means by `name`.
    pub(super) fn find_all(
        &self,
        name: &str,
        workers: &[Text],
    ) -> Result<Vec<Rc<Instance>>, RunError> {
        let count = if self.plan.target.is_worker(name) { workers.len() } else { 1 };
        (0..count).map(|index| self.deployment.find(name, workers.get(index))).collect()
    }

    /// From here on, lines count for the next injection.
    pub(super) async fn mark_logs(&self) {
        self.read_logs().await;
        self.instances().all().iter().for_each(|instance| instance.log.mark());
        self.logs.mark();
    }

    /// Whether the file was written during this run.
    pub(super) fn has_written(&self, path: &Path) -> bool {
        path.metadata().and_then(|file| file.modified()).is_ok_and(|time| time >= self.began)
    }

    /// Waits until lines of a log are lost, or may be.
    pub(super) async fn wait_for_lost_lines(&self) -> RunError {
        self.deployment.lines_lost().await
    }

    /// The same, if it has happened by now.
    pub(super) fn lost_lines(&self) -> Option<RunError> {
        self.deployment.lines_lost_by_now()
    }

    /// Waits until the terminal of a joined worker ends.
    pub(super) async fn wait_for_lost_worker(&self) -> RunError {
        self.workers.terminal_ends().await
    }

    /// The same, if it has happened by now.
    pub(super) fn lost_worker(&self) -> Option<RunError> {
        self.deployment.reap();
        self.workers.ended_terminal()
    }
}

/// Each worker may hold a terminal or a connection open.
fn allow_files_for(plan: &Plan) {
    allow_open_files(1024 + 2 * plan.workers.len() as u64);
}
