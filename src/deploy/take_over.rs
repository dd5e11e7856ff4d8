//! Hands a system that was kept running over to a later run, and starts parts of it again.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::rc::Rc;

use minijinja::Value;
use minijinja::value::merge_maps;
use nix::sys::signal::Signal;

use super::instance::Instance;
use super::launch::{END_TIME, kill_all};
use super::{Deployment, EventSink, OnLaunch, environment, executor, write_files};
use crate::action::command::Launcher;
use crate::clock;
use crate::config::component::Component;
use crate::config::scenario::Settings;
use crate::plan::call::{Program, pairs};
use crate::plan::{ANY_PORT, Plan};
use crate::template::scope::Scope;
use crate::verdict::Text;
use crate::verdict::event::{Event, RunError};

impl Deployment {
    /// The variables as they would be under `plan`. Ports, keys and what the set-up found stay.
    pub(crate) fn scope_under(&self, plan: &Plan) -> Scope {
        let planned = plan.target.vars.keys().map(String::as_str).chain(["workers", "resources"]);
        let planned = planned.filter_map(|name| Some((name, plan.scope.get(name)?)));
        let mut scope = self.scope().with_all(planned).compacted();
        scope.option_like = plan.scope.option_like.clone();
        scope
    }

    /// Whether the component's command, environment or files differ between two sets of variables.
    pub(crate) fn differs(&self, component: &str, scopes: [&Scope; 2]) -> bool {
        let target = self.target();
        let texts = |spec: &Component, scope: &Scope| {
            let ports = spec.ports.iter().map(|name| (name.as_str(), ANY_PORT));
            let scope = &scope.with("instance", "").with_ports(ports);
            let command =
                spec.run.as_ref().and_then(|argv| Program::new(argv, &spec.env, scope).ok());
            let files = spec.files.values().chain(target.files.values());
            let files = Vec::from_iter(files.map(|file| file.render(scope).ok()));
            (command.map(|it| (it.argv, it.env)), files, pairs(&target.env, scope).ok())
        };
        target
            .components
            .get(component)
            .is_some_and(|it| texts(it, scopes[0]) != texts(it, scopes[1]))
    }

    /// The same system, for a run of `plan` that reports to `events`. This deployment can still
    /// carry out actions, but starts nothing any more. If it fails, nothing has been handed over.
    pub(crate) fn hand_over(
        &self,
        plan: Rc<Plan>,
        events: Rc<dyn EventSink>,
        on_launch: Box<OnLaunch>,
    ) -> Result<Self, RunError> {
        let (old_scope, mut scope) = (self.scope(), self.scope_under(&plan));
        let mut links = self.links.clone();
        for name in self.links.lacking(&plan) {
            let ports = scope.get("link").unwrap_or_default();
            let direct = ports.get_attr(name).ok().and_then(|port| u16::try_from(port).ok());
            let dialled = links.add_proxy(name, direct.unwrap_or(ANY_PORT))?;
            scope = scope
                .with("link", merge_maps([ports, Value::from_pairs([(name.as_str(), dialled)])]));
        }
        // What a step has written to a file stays, unless the file's variables have changed.
        let files = plan.target.files.iter();
        let changed = files.filter(|(_, it)| it.render(&old_scope).ok() != it.render(&scope).ok());
        write_files(self.dir(), changed, &scope)?;
        let Launcher { children, dir, relays, secrets, .. } = self.launcher();
        let launcher = Launcher {
            children: children.clone(),
            dir: dir.clone(),
            environment: environment(&plan.target, &scope)?,
            relays: relays.clone(),
            secrets: secrets.clone(),
            reply_budget: Default::default(),
        };
        let executor = executor(&plan.target, &scope, launcher)?;

        let mut launches = self.launches.take();
        launches.gap_notes.clear();
        // A program may have been rebuilt under its old name.
        launches.versions.clear();
        self.registry.forget_aliases();
        Ok(Self {
            plan,
            executor,
            probes: self.probes.clone(),
            registry: self.registry.clone(),
            links,
            cleanup: self.cleanup.clone(),
            loss: self.loss.clone(),
            events,
            wakeups: self.wakeups.clone(),
            scope: RefCell::new(scope),
            launches: RefCell::new(launches),
            on_launch,
        })
    }

    /// Makes an instance that an earlier run has started a part of this one. What it has logged so
    /// far is not.
    pub(crate) async fn adopt(&self, instance: Rc<Instance>) {
        instance.log.catch_up().await;
        self.announce(&instance);
        self.events.record(Event::InstanceReady { instance: instance.name.clone() });
        self.watch(instance);
    }

    /// Ends an instance that is not being watched, and all that it has started. No history tells of it.
    pub(crate) async fn retire(&self, instance: &Instance) {
        instance.stopped_by_step.set(true);
        if instance.has_ended() {
            return;
        }
        let processes = instance.processes.with_family();
        if instance.signal(Signal::SIGTERM).is_ok() {
            let _ = clock::timeout(END_TIME, instance.processes.died()).await;
        }
        kill_all(processes).await;
        // A daemon that was never found has no end to wait for.
        let exit = clock::timeout(END_TIME, instance.processes.died()).await;
        instance.log.close().await;
        instance.exit.send_replace(exit.ok());
    }

    /// Starts each component after those that it needs, and waits until it is
    /// ready. One that fails does not keep the others down.
    pub(crate) async fn start_again(&self, mut components: Vec<Text>) -> Result<(), RunError> {
        components.sort_by_key(|name| Reverse(self.target().with_dependents([&**name]).len()));
        let mut result = Ok(());
        for name in components {
            let started = async {
                self.learn_version(&name, &Settings::new()).await?;
                if self.is_left_out(&name)? {
                    return Ok(());
                }
                self.await_ready(self.start(&name, Settings::new())?, None).await
            };
            let started =
                started.await.map_err(|it| it.during(format!("cannot start {name} again")));
            result = result.and(started);
        }
        result
    }
}
