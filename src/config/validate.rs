//! Reads a target, and checks that its parts fit together.

use crate::config::action::{Action, ActionKind, REPORTED, Reach};
use crate::config::catalog;
use crate::config::component::Component;
use crate::config::layer::{Layer, Observer};
use crate::config::names::{is_word, refuse_wildcards};
use crate::config::scenario::generic;
use crate::config::target::Target;
use crate::config::worker::WORKER;
use crate::source::{At, FromNode, InputError, Node, SourceFile};
use crate::template::scope::RESERVED;
use crate::verdict::event::Quantity;

/// The variables that only a target's own reports get.
const REPORT_VARIABLES: [&str; 5] = ["report", "result", "layers", "cells", "injections"];

impl Target {
    pub(crate) fn parse(name: &str, file: SourceFile) -> Result<Self, InputError> {
        let (document, bases) = catalog::with_bases(Node::parse(file, Self::KEYS)?)?;
        let mut target: Self = document.read()?;
        target.name = name.into();
        target.place = document.place.clone();
        (target.document, target.bases) = (document, bases);
        target.bind_to_workers();
        target.validate()?;
        Ok(target)
    }

    /// Checks that what every run needs is still there, once `when` has left things out.
    pub(crate) fn validate_remains(&self) -> Result<(), InputError> {
        if self.layers.is_empty() {
            let error = self.place.error("`when` leaves out every layer");
            return Err(error.hint("set a variable that turns one on"));
        }
        self.validate_worker()?;
        self.validate_jobs()?;
        self.components.iter().try_for_each(|(name, it)| self.validate_component(name, it))
    }

    fn validate(&self) -> Result<(), InputError> {
        for (name, variable) in &self.vars {
            let is_hidden = !self.reports.is_empty() && REPORT_VARIABLES.contains(&name.as_str());
            // Reserved only where they are used, since older targets may have such variables.
            let is_hidden = is_hidden
                || (name == "link" && !self.links.is_empty())
                || (name == "job" && self.jobs.is_some());
            if is_hidden || RESERVED.iter().any(|(reserved, _)| reserved == name) {
                let error =
                    variable.place.error(format!("`{name}` is a variable of resverify's own"));
                return Err(error.hint("choose another name"));
            }
            if !is_word(name) || name.contains('-') || name.starts_with(|c: char| c.is_numeric()) {
                let error = variable.place.error(format!("no template could use `{name}`"));
                return Err(error.hint("name it with letters, digits and `_`, and no digit first"));
            }
        }
        for (path, file) in self.files.iter().chain(&self.reports) {
            file.check_path(path)?;
        }
        for (name, component) in &self.components {
            self.validate_component(name, component)?;
        }
        refuse_wildcards(self.allow.value_of.keys())
            .map_err(|error| error.at(&self.allow.place))?;
        if let Some(name) = self.in_all.iter().find(|it| !generic::NAMES.contains(&it.as_str())) {
            return Err(
                InputError::unknown("generic scenario", name, generic::NAMES).at(&name.place)
            );
        }
        for import in &self.import {
            if let Some(name) = import.set.keys().find(|name| !self.vars.contains_key(*name)) {
                return Err(
                    InputError::unknown("variable", name, self.vars.keys()).at(&import.place)
                );
            }
        }
        self.validate_worker()?;
        self.validate_links()?;
        self.validate_jobs()?;
        self.validate_layers()?;
        for action in self.cleanup.iter() {
            if !matches!(action.kind, ActionKind::Run { .. }) || action.reach != Reach::Once {
                let error =
                    action.place.error("a `cleanup` action must be one `run` for all workers");
                return Err(error.hint("it may have to run when nothing else of the run is left"));
            }
            if let Some(pattern) = action.patterns.all().next() {
                let error = pattern.place().error("the reply of a `cleanup` action is not read");
                return Err(error.hint("remove the pattern: only the exit status counts"));
            }
        }
        // An `on` that is no component may be an instance that a scenario names.
        let is_addressed =
            |action: &&Action| action.on.as_ref().is_none_or(|on| self.spec(on).is_some());
        for action in self.actions.values().flat_map(|all| all.iter()).filter(is_addressed) {
            self.validate_action(action, None, &[])?;
        }
        self.setup.iter().try_for_each(|action| self.validate_setup(action))
    }

    fn validate_setup(&self, action: &Action) -> Result<(), InputError> {
        let on = action.on.as_ref().map(|on| self.component(on)).transpose()?;
        if action.needs_component() || on.is_some_and(|component| component.run.is_some()) {
            let error = action.place.error("`setup` comes before the components start");
            return Err(error.hint("put this action at the end of the component's `ready`"));
        }
        self.validate_workerless_action(action, None)
    }

    /// For an action that belongs to no worker, and so has no worker's terminal.
    fn validate_workerless_action(
        &self,
        action: &Action,
        owner: Option<&str>,
    ) -> Result<(), InputError> {
        if matches!(action.kind, ActionKind::Send { to: None, .. }) {
            let error = action.place.error("this `send` cannot use a worker's terminal");
            return Err(error.hint("declare one in `terminals`, and name it with `to`"));
        }
        self.validate_action(action, owner, &[])
    }

    fn validate_component(&self, name: &str, component: &At<Component>) -> Result<(), InputError> {
        if !is_word(name) {
            return Err(component
                .place
                .error("a component's name must be letters, digits, `-` and `_`"));
        }
        component.files.iter().try_for_each(|(path, file)| file.check_path(path))?;
        component
            .ready
            .iter()
            .try_for_each(|action| self.validate_workerless_action(action, Some(name)))?;
        if let Some(action) = &component.version
            && (!matches!(action.kind, ActionKind::Run { .. }) || action.reach != Reach::Once)
        {
            let error = action.place.error("`version` must be one `run` for all workers");
            return Err(error.hint("it is carried out before anything starts"));
        }
        if let (None, Some(key)) = (&component.cert, &component.key) {
            return Err(key
                .place()
                .error("`key` needs `cert`")
                .hint("name the certificate's file"));
        }
        component.depends_on.iter().try_for_each(|other| self.refuse_worker(other))?;
        let mut needed: Vec<_> = component.depends_on.iter().collect();
        let mut seen = Vec::new();
        while let Some(other) = needed.pop() {
            if other.value == name {
                let error = other.place.error(format!("`{name}` would wait for itself"));
                return Err(error.hint("take one name out of this circle of `depends_on`"));
            }
            if !seen.contains(&&other.value) {
                seen.push(&other.value);
                needed.extend(&self.component(other)?.depends_on);
            }
        }
        for on in component.ready.iter().filter_map(|action| action.on.as_ref()) {
            if on.value != name && !seen.contains(&&on.value) && self.component(on)?.run.is_some() {
                let error = on.place.error(format!("`{}` may not have started by then", on.value));
                return Err(error.hint(format!("add it to the `depends_on` of `{name}`")));
            }
        }
        Ok(())
    }

    fn validate_worker(&self) -> Result<(), InputError> {
        let worker = &self.worker;
        worker.on.iter().try_for_each(|on| self.component(on).map(drop))?;
        if let Some(process) = &worker.process {
            if let Some(other) = self.components.get(WORKER) {
                let error =
                    other.place.error("with `worker.run`, `worker` is each worker's process");
                return Err(error.hint("give this component another name"));
            }
            process
                .ready
                .iter()
                .try_for_each(|it| self.validate_workerless_action(it, Some(WORKER)))?;
        }
        if let Some(action) = worker.keepalive.iter().find(|action| action.uses(&REPORTED)) {
            let error =
                action.place.error("a `keepalive` that sends the values would hide their loss");
            return Err(error.hint("send only what keeps the worker alive"));
        }
        worker.actions().try_for_each(|action| self.validate_action(action, None, &[]))
    }

    /// For where one instance must be meant.
    fn refuse_worker(&self, name: &At<String>) -> Result<(), InputError> {
        match self.is_worker(name) {
            true => {
                Err(name.place.error("this cannot be a worker's process").hint("name a component"))
            }
            false => Ok(()),
        }
    }

    fn validate_links(&self) -> Result<(), InputError> {
        for (name, link) in &self.links {
            if !is_word(name) {
                return Err(link.place.error("a link's name must be letters, digits, `-` and `_`"));
            }
            self.component(&link.from)?;
            self.component(&link.to)?;
            self.refuse_worker(&link.to)?;
        }
        Ok(())
    }

    fn validate_jobs(&self) -> Result<(), InputError> {
        let Some(jobs) = &self.jobs else {
            return Ok(());
        };
        if jobs.value.place.is_empty() || jobs.finish.is_empty() {
            return Err(jobs.place.error("`place` and `finish` each need an action"));
        }
        jobs.actions().try_for_each(|action| self.validate_action(action, None, &[]))
    }

    fn validate_layers(&self) -> Result<(), InputError> {
        if self.layers.is_empty() {
            return Err(self.place.error("a target needs at least one of `[[layers]]`"));
        }
        for (index, layer) in self.layers.iter().enumerate() {
            if self.layers[..index].iter().any(|other| other.name == layer.name) {
                return Err(layer
                    .place
                    .error(format!("there are two layers named `{}`", layer.name))
                    .hint("rename one"));
            }
            let earlier = || self.layers[..index].iter().map(|other| &*other.name);
            if let Some(from) =
                layer.from.as_ref().filter(|it| !earlier().any(|name| name == ***it))
            {
                let error = InputError::unknown("layer", from, earlier()).at(&from.place);
                return Err(match self.layers.iter().any(|other| *other.name == ***from) {
                    true => from
                        .place
                        .error("a layer must come after the one that feeds it")
                        .hint("list the layers in the order that a value travels"),
                    false => error,
                });
            }
            self.validate_observer(layer)?;
        }
        Ok(())
    }

    fn validate_observer(&self, layer: &At<Layer>) -> Result<(), InputError> {
        let is_bound = layer.observer.actions().iter().any(|action| action.is_bound)
            || layer.component(self).is_some_and(|name| self.is_worker(name));
        if is_bound && (layer.batch.is_some() || layer.shows == Quantity::Total) {
            let error = layer.place.error("this layer looks at one worker at a time");
            return Err(error.hint(r#"it can have neither `batch` nor `shows = "total"`"#));
        }
        if let Some(probe) = layer.observer.probe()
            && let Some(together) = probe.together().filter(|it| !it.names_worker())
            && probe.of_question().iter().any(Action::names_worker)
        {
            let error = together.place.error("another worker could give this `together` its yes");
            return Err(error.hint("name the worker in it, as the `probe` does"));
        }
        let (action, message, hint) = match &layer.observer {
            Observer::Tail { component, .. } => {
                let tailed = self.component(component)?;
                if tailed.run.is_none() && tailed.logs.is_empty() {
                    return Err(component
                        .place
                        .error("this component has no log: give it `run` or `logs`"));
                }
                return Ok(());
            }
            Observer::Stream { action, .. } => {
                let can_go_on =
                    matches!(action.kind, ActionKind::Run { .. } | ActionKind::Http { .. });
                if can_go_on && action.reach == Reach::Once {
                    return self.validate_workerless_action(action, Some(&layer.name));
                }
                let hint = "name no worker, resource or value in it, and let `read` find them";
                (action, "a `stream` is one `run` or `http` for all workers", hint)
            }
            Observer::Poll { .. } | Observer::Probe { .. } => {
                for action in layer.observer.actions() {
                    self.validate_workerless_action(action, Some(&layer.name))?;
                }
                let Some(action) = layer.observer.query() else {
                    return Ok(());
                };
                let has_reply = match action.kind {
                    ActionKind::Run { .. } | ActionKind::Http { .. } => true,
                    ActionKind::Send { .. } | ActionKind::Signal(_) => action.patterns.ok.is_some(),
                    ActionKind::Log | ActionKind::Write { .. } => false,
                };
                if has_reply {
                    return Ok(());
                }
                let hint =
                    "use `run` or `http`, or `send` or `signal` with an `ok` that ends the reply";
                (action, "this action has no reply to read", hint)
            }
        };
        Err(action.place.error(message).hint(hint))
    }

    /// `instances` are a scenario's names for instances, each with its component.
    pub(crate) fn validate_action(
        &self,
        action: &Action,
        owner: Option<&str>,
        instances: &[(&str, &str)],
    ) -> Result<(), InputError> {
        if let Some(on) = &action.on {
            self.component_of(on, instances)?;
        }
        let addressee = self.addressee(action, owner).map(|name| {
            instances
                .iter()
                .find(|(instance, _)| *instance == name)
                .map_or(name, |(_, component)| component)
        });
        let component = addressee.and_then(|name| self.spec(name));
        let name = addressee.unwrap_or_default();
        let (message, hint) = match (&action.kind, component) {
            (_, None) if action.needs_component() => {
                ("this action needs a component".into(), "name it with `on`, here or in `[worker]`")
            }
            (ActionKind::Http { .. }, Some(component)) if component.url.is_none() => (
                format!("this request is for `{name}`, which has no `url`"),
                "give it one, or name another component with `on`",
            ),
            (ActionKind::Signal(_), Some(component))
                if component.run.is_none() && component.adopt.is_none() =>
            {
                (format!("`{name}` has no process to signal"), "give it `run` or `adopt`")
            }
            (ActionKind::Log, Some(component))
                if component.run.is_none() && component.logs.is_empty() =>
            {
                (format!("`{name}` has no log"), "give it `run` or `logs`")
            }
            (ActionKind::Send { to: Some(to), .. }, _)
                if !self.terminals.contains_key(&to.value) =>
            {
                return Err(
                    InputError::unknown("terminal", to, self.terminals.keys()).at(&to.place)
                );
            }
            (ActionKind::Send { to: None, .. }, _) if self.worker.terminal.is_none() => (
                "there is no terminal to send this to".into(),
                "give `[worker]` a `terminal`, or name one of `terminals` with `to`",
            ),
            _ => return Ok(()),
        };
        Err(action.place.error(message).hint(hint))
    }

    pub(crate) fn component(&self, name: &At<String>) -> Result<&Component, InputError> {
        let names = || self.specs().map(|(name, _)| name);
        self.spec(name).ok_or_else(|| self.unknown("component", name, names()))
    }

    /// The component that `name` stands for: its own, or that of one of `instances`.
    pub(crate) fn component_of<'a>(
        &'a self,
        name: &At<String>,
        instances: &[(&'a str, &'a str)],
    ) -> Result<&'a str, InputError> {
        let all = || self.specs().map(|(name, _)| (name, name)).chain(instances.iter().copied());
        let found = all().find(|(known, _)| *known == name.value).map(|(_, component)| component);
        found.ok_or_else(|| self.unknown("component", name, all().map(|(known, _)| known)))
    }
}
