//! Walks through a plan without doing anything.
//!
//! Filling in every template finds the undefined variables, the bad patterns and the values
//! that the target cannot carry. What it would do is written down for `--dry-run`.

use std::collections::HashMap;

use super::action::{Action, Reach};
use super::call::{Call, Program, Work, pairs};
use super::file::Files;
use super::layer::Observer;
use super::plan::{Plan, Site};
use super::scenario::{Actions, Check, Expect, Kind, Launch, Settings, Step, Subject, WorkerMove};
use super::scope::{Holdings, Scope};
use super::source::{At, SpecError};
use super::validate::is_word;
use super::variables::{MissingProgram, on_path};
use crate::verdict::Text;
use crate::verdict::event::{Change, Values};

/// Stands for a port that has not been chosen.
const ANY_PORT: u16 = 0;

/// What a run would do.
#[derive(Default)]
pub(crate) struct Rehearsal {
    /// The tree, the commands and the steps, for the first worker.
    pub(crate) script: Vec<String>,
    pub(crate) missing: Vec<MissingProgram>,
}

struct Rehearser<'a> {
    plan: &'a Plan,
    scope: Scope,
    /// For what is filled in before `setup`, and so cannot use what that finds.
    early: Scope,
    /// The names that `as` has given so far, each with its component.
    aliases: Vec<(&'a str, &'a str)>,
    /// What each worker holds; `None` while they have not joined.
    held: Option<HashMap<Text, Values>>,
    injected: bool,
    out: Rehearsal,
}

impl Plan {
    pub(crate) fn rehearse(&self) -> Result<Rehearsal, SpecError> {
        let ports = self.target.ports.iter().map(|name| (name.clone(), ANY_PORT)).collect();
        let site = Site {
            dir: "/DIR".into(),
            scratch: "/DIR/scratch".into(),
            token: "TOKEN".into(),
            ports,
        };
        let out = Rehearsal {
            missing: self.target.missing_programs(&self.scope),
            ..Rehearsal::default()
        };
        let scope = self.scope_at(&site);
        let mut rehearser = Rehearser {
            plan: self,
            early: scope.clone(),
            scope,
            aliases: Vec::new(),
            held: None,
            injected: false,
            out,
        };
        rehearser.deployment()?;
        for (number, step) in self.scenario.numbered() {
            let finally = if number > self.scenario.steps.len() { " (finally)" } else { "" };
            let title = step.title().map(|title| format!(": {title}")).unwrap_or_default();
            rehearser.say(format!("step {number}{finally}, {}{title}", step.kind.name()));
            rehearser.step(number, step)?;
        }
        Ok(rehearser.out)
    }
}

impl<'a> Rehearser<'a> {
    fn deployment(&mut self) -> Result<(), SpecError> {
        let target = &*self.plan.target;
        let early = self.early.clone();
        target.dir.iter().try_for_each(|dir| dir.render(&self.plan.scope).map(drop))?;
        pairs(&target.env, &early)?;
        self.section("tree", |this| this.files(&target.files, &early))?;
        self.section("terminals", |this| {
            let first = this.plan.for_first_worker(&early);
            let own = target.worker.terminal.iter().map(|argv| ("worker", argv, &first));
            for (name, argv, scope) in
                target.terminals.iter().map(|(name, argv)| (name.as_str(), argv, &early)).chain(own)
            {
                let program = Program::new(argv, &Default::default(), scope)?;
                this.need(name, &program);
                this.say(format!("  {name}: {program}"));
            }
            Ok(())
        })?;
        self.section("setup", |this| {
            for action in target.setup.iter() {
                let call = this.action(action, &this.scope.clone(), true)?;
                let ok = call.and_then(|call| call.patterns.ok);
                let groups = ok.iter().flat_map(|ok| ok.capture_names().flatten());
                this.scope = this
                    .scope
                    .with_all(groups.map(|name| (name, format!("/{}", name.to_uppercase()))));
            }
            Ok(())
        })?;
        for (name, component) in &target.components {
            self.say(format!("component {name}"));
            let scope = if component.run.is_some() { &self.scope } else { &early };
            self.component(name, &scope.clone())?;
        }
        self.section("cleanup", |this| {
            target.cleanup.iter().try_for_each(|action| this.action(action, &early, true).map(drop))
        })?;
        let no_verdict = self
            .plan
            .scope
            .with_all(["cells", "injections", "layers"].map(|name| (name, Vec::<u8>::new())));
        target.reports.iter().try_for_each(|(path, file)| {
            file.render_report(path, &no_verdict.with("result", "PASS")).map(drop)
        })
    }

    fn component(&mut self, name: &str, scope: &Scope) -> Result<(), SpecError> {
        let component = &self.plan.target.components[name];
        let scope = &scope
            .with("instance", name)
            .with_ports(component.ports.iter().map(|name| (name.as_str(), ANY_PORT)));
        self.files(&component.files, scope)?;
        if let Some(argv) = &component.run {
            let program = Program::new(argv, &component.env, scope)?;
            self.need(name, &program);
            self.say(format!("  {program}"));
        }
        if let Some(adopt) = &component.adopt {
            self.say(format!("  adopt the daemon that matches `{}`", adopt.compile(scope)?));
        }
        if let Some(url) = &component.url
            && !["http://", "https://", "unix:"]
                .iter()
                .any(|scheme| url.render(scope).map_or(true, |url| url.starts_with(scheme)))
        {
            return Err(url.place().error("a `url` starts with http://, https:// or unix:"));
        }
        pairs(&component.headers, scope)?;
        component
            .logs
            .iter()
            .chain(&component.url)
            .chain(&component.ca)
            .try_for_each(|text| text.render(scope).map(drop))?;
        component.ready.iter().try_for_each(|action| self.action(action, scope, true).map(drop))
    }

    fn step(&mut self, number: usize, step: &'a At<Step>) -> Result<(), SpecError> {
        let target = &*self.plan.target;
        let needs_workers = matches!(
            step.kind,
            Kind::Inject(_)
                | Kind::Worker(WorkerMove::Leave | WorkerMove::Silence | WorkerMove::Resume)
        );
        if needs_workers && self.held.is_none() {
            return Err(step
                .place
                .error("the workers have not joined")
                .hint("put a step `worker = \"join\"` before this"));
        }
        match &step.kind {
            Kind::Worker(WorkerMove::Join) if self.held.is_some() => {
                Err(step.place.error("the workers have joined already"))
            }
            Kind::Worker(WorkerMove::Join) => {
                self.held = Some(HashMap::new());
                self.for_workers(&target.worker.join)?;
                self.for_workers(&target.worker.keepalive)?;
                // They also leave when the run ends.
                let said = self.out.script.len();
                self.for_workers(&target.worker.leave)?;
                self.out.script.truncate(said);
                Ok(())
            }
            Kind::Worker(WorkerMove::Leave) => {
                self.for_workers(&target.worker.leave)?;
                self.held = None;
                Ok(())
            }
            Kind::Worker(WorkerMove::Silence | WorkerMove::Resume) => Ok(()),
            Kind::Inject(_) => self.plan.injections[&number]
                .iter()
                .enumerate()
                .try_for_each(|(index, change)| self.inject(change, index == 0)),
            Kind::Check(_) if !self.injected => {
                Err(step.place.error("nothing has been injected that this step could check"))
            }
            Kind::Check(check) => self.check(check),
            Kind::Start { component, launch } => {
                target.component(component).and_then(|_| self.launch(component, launch))
            }
            Kind::Restart { instance, launch, .. } => self.launch(instance, launch),
            Kind::Stop { instance, .. } => target.component_of(instance, &self.aliases).map(drop),
            Kind::Do(actions) => self.named(actions),
            Kind::Expect(expect) => self.expect(expect),
        }
    }

    fn inject(&mut self, change: &Change, say: bool) -> Result<(), SpecError> {
        self.injected = true;
        let held = self.held.get_or_insert_default().entry(change.worker.clone()).or_default();
        let holdings = Holdings { values: change.values.clone(), before: held.clone() };
        *held = holdings.after();
        self.plan
            .target
            .worker
            .inject
            .iter()
            .try_for_each(|action| self.for_worker(action, &change.worker, &holdings, say))
    }

    fn check(&mut self, check: &'a Check) -> Result<(), SpecError> {
        let target = &*self.plan.target;
        let names = || target.layers.iter().map(|layer| &layer.name);
        if let Some(name) =
            check.layers.iter().flatten().find(|name| !names().any(|known| **known == ***name))
        {
            return Err(SpecError::unknown("layer", name, names()).at(&name.place));
        }
        check
            .instances
            .iter()
            .try_for_each(|name| target.component_of(name, &self.aliases).map(drop))?;
        check.each.iter().try_for_each(|each| self.named(each))?;
        let first = self.plan.injections.values().flat_map(|changes| changes.first());
        let holdings = Holdings {
            values: first.flat_map(|change| change.values.clone()).collect(),
            ..Holdings::default()
        };
        for (layer, rules) in target
            .layers
            .iter()
            .zip(&self.plan.layers)
            .filter(|(layer, _)| check.covers(&layer.name))
        {
            self.say(format!("  layer {}", layer.name));
            match &layer.observer {
                Observer::Tail { component, .. } => {
                    self.say(format!("    tail the log of {}", component.value))
                }
                Observer::Poll { action, .. } | Observer::Probe { action, .. } => {
                    let mut holdings = holdings.clone();
                    holdings.values.retain(|name, value| {
                        value.is_some() && rules.can_show(name, value.as_deref())
                    });
                    let said = self.out.script.len();
                    self.plan
                        .workers
                        .first()
                        .iter()
                        .try_for_each(|worker| self.for_worker(action, worker, &holdings, true))?;
                    self.out.script[said..].iter_mut().for_each(|line| line.insert_str(0, "  "));
                }
            }
        }
        Ok(())
    }

    fn launch(&mut self, name: &'a At<String>, launch: &'a Launch) -> Result<(), SpecError> {
        let component = self.plan.target.component_of(name, &self.aliases)?;
        if self.plan.target.components[component].run.is_none() {
            return Err(name.place.error("only a component with `run` can be started by a step"));
        }
        let scope = self.with(&launch.set)?;
        self.component(component, &scope)?;
        launch.alias.iter().try_for_each(|alias| self.alias(alias, component))
    }

    fn with(&mut self, set: &Settings) -> Result<Scope, SpecError> {
        let scope = self.plan.scope_with(&self.scope, set)?;
        let missing = self.plan.target.missing_programs(&scope);
        self.out
            .missing
            .extend(missing.into_iter().filter(|program| set.contains_key(&program.name)));
        Ok(scope)
    }

    fn expect(&mut self, expect: &'a Expect) -> Result<(), SpecError> {
        let scope = self.plan.for_first_worker(&self.early);
        expect.each.iter().try_for_each(|each| self.named(each))?;
        match &expect.subject {
            Subject::Reply(actions) => match self.plan.target.resolve(actions)? {
                [action] if action.reach != Reach::PerCell => self.named(actions)?,
                _ => {
                    return Err(actions.place.error(
                        "`reply` takes one action, which does not name `resource` or `value`",
                    ));
                }
            },
            Subject::Files(files) => self.say(format!("  the files {}", files.render(&scope)?)),
            Subject::Log(name) | Subject::Exit(name) => {
                let component = self.plan.target.component_of(name, &self.aliases)?;
                let what = if matches!(expect.subject, Subject::Log(_)) { "log" } else { "exit" };
                self.say(format!("  the {what} of {}", name.value));
                expect.alias.iter().try_for_each(|alias| self.alias(alias, component))?;
            }
        }
        for pattern in &expect.matches {
            let count = expect.count.map(|count| format!(" {count} time(s)")).unwrap_or_default();
            self.say(format!("  matches `{}`{count}", pattern.compile(&scope)?));
        }
        expect.equals.iter().try_for_each(|text| text.render(&scope).map(drop))
    }

    fn alias(&mut self, alias: &'a At<String>, component: &'a str) -> Result<(), SpecError> {
        let taken =
            self.aliases.iter().any(|(name, other)| *name == alias.value && *other != component);
        if taken || !is_word(alias) || self.plan.target.components.contains_key(&alias.value) {
            return Err(alias
                .place
                .error("an instance's name must be one word that no component has or uses"));
        }
        self.aliases.push((alias, component));
        Ok(())
    }

    fn named(&mut self, actions: &'a Actions) -> Result<(), SpecError> {
        let actions = self.plan.target.resolve(actions)?;
        actions
            .iter()
            .try_for_each(|action| self.plan.target.validate_action(action, None, &self.aliases))?;
        self.for_workers(actions)
    }

    fn for_workers(&mut self, actions: &[Action]) -> Result<(), SpecError> {
        let Some(worker) = self.plan.workers.first() else {
            return Ok(());
        };
        let held =
            self.held.as_ref().and_then(|held| held.get(worker)).cloned().unwrap_or_default();
        let holdings = Holdings { values: held.clone(), before: held };
        actions.iter().try_for_each(|action| self.for_worker(action, worker, &holdings, true))
    }

    fn for_worker(
        &mut self,
        action: &Action,
        worker: &Text,
        holdings: &Holdings,
        say: bool,
    ) -> Result<(), SpecError> {
        let scope = self.scope.with_worker(worker, holdings);
        if action.reach != Reach::PerCell {
            return self.action(action, &scope, say).map(drop);
        }
        holdings.values.iter().try_for_each(|(name, value)| {
            self.action(action, &scope.with_cell(name, value.as_ref()), say).map(drop)
        })
    }

    fn action(
        &mut self,
        action: &Action,
        scope: &Scope,
        say: bool,
    ) -> Result<Option<Call>, SpecError> {
        let call = action.fill(scope)?;
        if let Some(call) = call.as_ref().filter(|_| say) {
            self.say(format!("  {call}"));
            if let Work::Run(program) = &call.work {
                self.need(program.name(), program);
            }
        }
        Ok(call)
    }

    fn files(&mut self, files: &Files, scope: &Scope) -> Result<(), SpecError> {
        for (path, file) in files {
            self.say(format!("  file {path}"));
            let text = file.render(scope)?;
            self.out.script.extend(text.lines().map(|line| format!("    | {line}")));
        }
        Ok(())
    }

    /// A program that is named by a path may be one that the run itself will make.
    fn need(&mut self, user: &str, program: &Program) {
        let name = program.name();
        let own_path = self.plan.target.env.contains_key("PATH")
            || program.env.iter().any(|(name, _)| name == "PATH");
        let known = self.out.missing.iter().any(|missing| missing.program == name);
        if !name.contains('/') && !own_path && !known && on_path(name).is_none() {
            self.out.missing.push(MissingProgram {
                name: user.into(),
                program: name.into(),
                remedy: None,
            });
        }
    }

    /// Leaves the heading out if `body` says nothing.
    fn section(
        &mut self,
        heading: &str,
        body: impl FnOnce(&mut Self) -> Result<(), SpecError>,
    ) -> Result<(), SpecError> {
        self.say(heading.into());
        let said = self.out.script.len();
        body(self)?;
        if self.out.script.len() == said {
            self.out.script.pop();
        }
        Ok(())
    }

    fn say(&mut self, line: String) {
        self.out.script.push(line);
    }
}

impl Check {
    pub(crate) fn covers(&self, layer: &str) -> bool {
        self.layers.as_ref().is_none_or(|layers| layers.iter().any(|name| name.value == layer))
    }
}
