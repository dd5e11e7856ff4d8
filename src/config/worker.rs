//! `[worker]`: how a synthetic worker joins, reports and leaves, and the process that it may be.

use std::num::{NonZeroU16, NonZeroUsize};

use schemars::JsonSchema;

use crate::config::action::{Action, ActionKind, TemplateTable};
use crate::config::component::Component;
use crate::config::file::Files;
use crate::config::scalar::{Many, Time, WordOr};
use crate::config::scenario::{Scenario, StepKind, Subject};
use crate::config::target::Target;
use crate::config::unsupported::Unsupported;
use crate::source::{At, FromNode, InputError, Node, NodeValue, from_table};
use crate::template::TextTemplate;
use crate::template::argv::Argv;
use crate::template::scope::RESERVED;

/// Stands for each worker's own process wherever a component can be named.
pub(crate) const WORKER: &str = "worker";

#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "WorkerKeys")]
pub(crate) struct Worker {
    pub(crate) name: Option<TextTemplate>,
    pub(crate) on: Option<At<String>>,
    pub(crate) terminal: Option<Argv>,
    /// What each worker runs, if anything. Its `ports` are the worker's, and outlast a restart.
    pub(crate) process: Option<Component>,
    /// For each of the process's `files`.
    pub(crate) paths: Vec<TextTemplate>,
    pub(crate) join: Many<Action>,
    pub(crate) keepalive: Many<Action>,
    pub(crate) every: Option<Time>,
    /// Empty if it is given its values by starting its process again.
    pub(crate) inject: Many<Action>,
    pub(crate) leave: Many<Action>,
    pub(crate) concurrency: Option<NonZeroU16>,
    pub(crate) most: Option<NonZeroUsize>,
    pub(crate) same: Vec<TextTemplate>,
    pub(crate) unsupported: Many<Unsupported>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename = "Worker")]
struct WorkerKeys {
    /// Its name. Where there are several workers, each gets a suffix.
    name: Option<TextTemplate>,
    /// The component that its actions are for.
    on: Option<At<String>>,
    /// A command that each worker keeps on a terminal until it leaves.
    terminal: Option<Argv>,
    /// The command of each worker's own process. Elsewhere, that is the component `worker`.
    run: Option<Argv>,
    /// With `run`: more environment variables.
    env: Option<TemplateTable>,
    /// With `run`: names for free TCP ports, of which each worker gets its own.
    ports: Option<Vec<String>>,
    /// With `run`: files to generate before it starts. Each path is a template.
    files: Option<Files>,
    /// With `run`: where `http` actions for the process go.
    url: Option<TextTemplate>,
    /// With `run`: actions that are tried until each in turn succeeds.
    ready: Option<Many<Action>>,
    /// Makes it known to the system. The groups of an `ok` become variables of that worker.
    #[schemars(default)]
    join: Many<Action>,
    /// Keeps it alive, without sending its values again.
    #[schemars(default)]
    keepalive: Many<Action>,
    /// The time between two rounds of `keepalive`.
    every: Option<Time>,
    /// Reports `values`: actions, or `restart`, which starts its process again with them.
    inject: Option<At<WordOr<Action>>>,
    /// Takes it out of the system.
    #[schemars(default)]
    leave: Many<Action>,
    /// How many workers act, or how many queries of a layer run, at one time.
    concurrency: Option<NonZeroU16>,
    /// The most workers that a run can have.
    most: Option<NonZeroUsize>,
    /// Resources whose values must not be varied from one worker or injection to the next.
    #[schemars(default)]
    same: Vec<TextTemplate>,
    /// The injections that are refused before anything starts.
    #[schemars(default)]
    unsupported: Many<Unsupported>,
}

from_table! {
    WorkerKeys {
        name, on, terminal, run, env, ports, files, url, ready, join, keepalive, every,
        inject = required, leave, concurrency, most, same, unsupported,
    }
}

impl FromNode for Worker {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        let keys: WorkerKeys = node.read()?;
        let of_process = ["env", "ports", "files", "url", "ready"].into_iter();
        let mut strays = of_process.filter_map(|key| Some((key, node.get(key)?)));
        if let (Some((key, stray)), None) = (strays.next(), &keys.run) {
            let error = stray.place.error(format!("`{key}` is for a worker that is a process"));
            return Err(error.hint("give `[worker]` a `run`, or remove this"));
        }
        let inject = match keys.inject.map(|At { value, place }| (value, place)) {
            Some((WordOr::Word(word), place)) if word != "restart" => {
                let error = place.error(format!("`{word}` is no way to inject"));
                return Err(error.hint(r#"write an action like { run = ["true"] }, or "restart""#));
            }
            Some((WordOr::Word(_), place)) if keys.run.is_none() => {
                let error = place.error("this worker has no process to restart");
                return Err(error.hint("give `[worker]` a `run`"));
            }
            Some((WordOr::Word(_), _)) => Vec::new(),
            Some((WordOr::Items(actions), _)) if !actions.is_empty() => actions,
            _ => return Err(InputError::new("`inject` needs an action")),
        };
        let path = |key: &At<String>| {
            let mut text = Node::from(NodeValue::String(key.value.clone()));
            text.place = key.place.clone();
            text.read()
        };
        let paths = match node.get("files").map(|files| &files.value) {
            Some(NodeValue::Table(files)) => files.keys().map(path).collect::<Result<_, _>>()?,
            _ => Vec::new(),
        };
        let process = keys.run.map(|run| Component {
            run: Some(run),
            env: keys.env.unwrap_or_default(),
            ports: keys.ports.unwrap_or_default(),
            files: keys.files.unwrap_or_default(),
            url: keys.url,
            ready: keys.ready.unwrap_or_default(),
            ..Component::default()
        });
        Ok(Self {
            name: keys.name,
            on: keys.on,
            terminal: keys.terminal,
            process,
            paths,
            join: keys.join,
            keepalive: keys.keepalive,
            every: keys.every,
            inject: Many(inject),
            leave: keys.leave,
            concurrency: keys.concurrency,
            most: keys.most,
            same: keys.same,
            unsupported: keys.unsupported,
        })
    }
}

impl Worker {
    pub(crate) fn actions(&self) -> impl Iterator<Item = &Action> {
        [&self.join, &self.keepalive, &self.inject, &self.leave]
            .into_iter()
            .flat_map(|list| list.iter())
    }

    pub(crate) fn injects_by_restart(&self) -> bool {
        self.inject.is_empty()
    }

    pub(crate) fn can_leave(&self) -> bool {
        !self.leave.is_empty() || self.terminal.is_some() || self.process.is_some()
    }

    pub(crate) fn ports(&self) -> &[String] {
        self.process.as_ref().map_or(&[], |process| &process.ports)
    }

    /// `wished`, or the most that the target can have if that is less.
    pub(crate) fn at_most(&self, wished: usize) -> usize {
        self.most.map_or(wished, |most| most.get().min(wished))
    }
}

// An action runs for each worker if it uses a worker's own variables or is for its process. Only
// the whole target tells that, so the actions are bound once it has been read.
impl Target {
    /// The variables that `join` finds for each worker. Any other of the same name wins.
    pub(crate) fn found_by_join(&self) -> impl Iterator<Item = &str> {
        self.worker.join.iter().flat_map(Action::groups).filter(|name| {
            !self.vars.contains_key(*name)
                && !RESERVED.iter().any(|(reserved, _)| reserved == name)
                && !self.found_in_the_run().any(|found| found == *name)
        })
    }

    pub(crate) fn has_workers_own_variables(&self) -> bool {
        self.worker.process.is_some() || self.found_by_join().next().is_some()
    }

    pub(super) fn bind_to_workers(&mut self) {
        if !self.has_workers_own_variables() {
            return;
        }
        let target = self.clone();
        let Worker { join, keepalive, inject, leave, .. } = &mut self.worker.value;
        // Each worker must get an id of its own.
        let is_read =
            |group: &str| target.found_by_join().any(|it| it == group && target.reads(it));
        for action in join.0.iter_mut().filter(|action| action.groups().any(is_read)) {
            action.bind_to_worker();
        }
        let jobs = self.jobs.iter_mut().flat_map(|it| [&mut it.value.place, &mut it.value.finish]);
        let lists = [join, keepalive, inject, leave].into_iter().chain(jobs);
        for action in lists.chain(self.actions.values_mut()).flat_map(|list| &mut list.0) {
            target.bind(action, None);
        }
        for At { value: layer, .. } in &mut self.layers {
            layer
                .observer
                .actions_mut()
                .iter_mut()
                .for_each(|it| target.bind(it, Some(&layer.name)));
        }
    }

    pub(crate) fn bind_scenario(&self, scenario: &mut Scenario) {
        for step in scenario.steps.iter_mut().chain(&mut scenario.finally) {
            let lists = match &mut step.value.kind {
                StepKind::Do(actions) => [Some(actions), None],
                StepKind::Check(check) => [check.each.as_mut(), None],
                StepKind::Expect(expect) => match &mut expect.subject {
                    Subject::Reply(actions) => [Some(actions), expect.each.as_mut()],
                    _ => [None, expect.each.as_mut()],
                },
                _ => continue,
            };
            for list in lists.into_iter().flatten() {
                if let WordOr::Items(actions) = &mut list.value {
                    actions.iter_mut().for_each(|action| self.bind(action, None));
                }
            }
        }
    }

    fn bind(&self, action: &mut Action, owner: Option<&str>) {
        let ports = Vec::from_iter(self.worker.ports().iter().map(|name| format!("port.{name}")));
        let uses_port = action.uses(&Vec::from_iter(ports.iter().map(String::as_str)));
        if uses_port && matches!(action.kind, ActionKind::Run { .. }) {
            action.on.get_or_insert(At { value: WORKER.into(), place: action.place.clone() });
        }
        if uses_port
            || action.uses(&Vec::from_iter(self.found_by_join()))
            || self.addressee(action, owner).is_some_and(|name| self.is_worker(name))
        {
            action.bind_to_worker();
        }
    }
}
