//! The dry run of a scenario's steps.

use super::runner::DryRunner;
use crate::config::action::{Action, Reach};
use crate::config::layer::Observer;
use crate::config::names::is_word;
use crate::config::scenario::{
    Actions, Check, Expect, Launch, Settings, StepKind, Subject, WorkerAction,
};
use crate::plan::step::PlannedStep;
use crate::source::{At, InputError};

impl<'a> DryRunner<'a> {
    pub(super) fn steps(&mut self) -> Result<(), InputError> {
        let scenario = &self.plan.scenario;
        for planned in self.plan.all_steps() {
            let (number, step) = (planned.number, &planned.spec);
            let finally = if number > scenario.steps.len() { " (finally)" } else { "" };
            let title = step.title().map(|title| format!(": {title}")).unwrap_or_default();
            self.write_line(format!("step {number}{finally}, {}{title}", step.kind.name()));
            self.step(planned)?;
        }
        // The workers also leave when the run ends.
        let leave = &self.plan.target.worker.leave;
        if self.held.is_some() { self.for_workers(leave, false) } else { Ok(()) }
    }

    fn step(&mut self, planned: &'a PlannedStep) -> Result<(), InputError> {
        let (target, step) = (&*self.plan.target, &planned.spec);
        let put_before = |message: &str, key: &str| {
            Err(step.place.error(message).hint(format!("put a step `{key}` before this")))
        };
        match &step.kind {
            StepKind::Worker(WorkerAction::Join) if self.held.is_some() => {
                put_before("the workers have joined already", "worker = \"leave\"")
            }
            StepKind::Worker(WorkerAction::Join) => {
                self.held = Some(Default::default());
                self.for_workers(&target.worker.join, true)?;
                self.for_workers(&target.worker.keepalive, true)
            }
            StepKind::Worker(_) | StepKind::Inject(_) if self.held.is_none() => {
                put_before("the workers have not joined", "worker = \"join\"")
            }
            StepKind::Worker(WorkerAction::Leave) => {
                self.for_workers(&target.worker.leave, true)?;
                self.held = None;
                self.injected.values_mut().for_each(|value| *value = None);
                Ok(())
            }
            StepKind::Worker(WorkerAction::Silence | WorkerAction::Resume) => Ok(()),
            StepKind::Inject(_) => {
                self.inject(&planned.changes, &step.place)?;
                self.for_workers(&target.worker.keepalive, false)
            }
            StepKind::Check(_) if self.injected.is_empty() => put_before(
                "nothing has been injected that this step could check",
                "inject = \"given\"",
            ),
            StepKind::Check(check) => self.check(check),
            StepKind::Start { component, launch } => target
                .component(component)
                .and_then(|_| self.launch(component, Settings::new(), launch)),
            StepKind::Restart { instance, launch, .. } => {
                let old = self.settings.get(instance.as_str()).cloned().unwrap_or_default();
                self.launch(instance, old, launch)
            }
            StepKind::Stop { instance, .. } => {
                target.component_of(instance, &self.aliases).map(drop)
            }
            StepKind::Do(actions) => self.carry_out(actions),
            StepKind::Expect(expect) => self.expect(expect),
        }
    }

    fn check(&mut self, check: &'a Check) -> Result<(), InputError> {
        let target = &*self.plan.target;
        let names = || target.layers.iter().map(|layer| &layer.name);
        if let Some(name) =
            check.layers.iter().flatten().find(|name| !names().any(|known| **known == ***name))
        {
            return Err(InputError::unknown("layer", name, names()).at(&name.place));
        }
        let mut watched = Vec::new();
        for name in &check.instances {
            let component = target.component_of(name, &self.aliases)?;
            let mut checked = target.layers.iter().filter(|layer| check.covers(&layer.name));
            if !checked.any(|layer| layer.component(target) == Some(component)) {
                return Err(name.place.error("no layer of this check watches this instance"));
            }
            if watched.contains(&component) {
                let error =
                    name.place.error(format!("a check watches one instance of `{component}`"));
                return Err(error.hint("give each instance a check of its own"));
            }
            watched.push(component);
        }
        check.each.iter().try_for_each(|each| self.carry_out(each))?;
        let layers = target.layers.iter().enumerate();
        for (index, layer) in layers.filter(|(_, layer)| check.covers(&layer.name)) {
            self.write_line(format!("  layer {}", layer.name));
            let start = self.result.script.len();
            if let Observer::Tail { component, .. } = &layer.observer {
                self.write_line(format!("  tail the log of {}", component.value));
            }
            self.query(index, &self.injected.clone(), true)?;
            self.result.script[start..].iter_mut().for_each(|line| line.insert_str(0, "  "));
        }
        Ok(())
    }

    /// `settings` are those that a restarted instance had.
    fn launch(
        &mut self,
        name: &'a At<String>,
        mut settings: Settings,
        launch: &'a Launch,
    ) -> Result<(), InputError> {
        let target = &*self.plan.target;
        let component = target.component_of(name, &self.aliases)?;
        if target.components[component].run.is_none() {
            let error = name.place.error(format!("a step cannot start `{component}`"));
            return Err(error.hint("give the component `run`"));
        }
        settings.extend(launch.set.clone());
        let scope = self.plan.scope_with(&self.scope, &settings)?;
        let names = launch.alias.iter().map(|alias| alias.as_str()).chain([component]);
        self.settings.extend(names.map(|name| (name, settings.clone())));
        let missing = target.missing_programs(&scope).into_iter();
        self.result
            .missing
            .extend(missing.filter(|program| launch.set.contains_key(&program.name)));
        self.component(component, &scope)?;
        launch.alias.iter().try_for_each(|alias| self.alias(alias, component))
    }

    fn expect(&mut self, expect: &'a Expect) -> Result<(), InputError> {
        let scope = self.plan.for_first_worker(&self.before_setup);
        expect.each.iter().try_for_each(|each| self.carry_out(each))?;
        match &expect.subject {
            Subject::Reply(actions) => match self.resolve(actions)? {
                [action] if action.reach != Reach::PerCell => self.reply(action)?,
                _ => {
                    let error = actions.place.error("this has more than one reply");
                    return Err(error.hint("give one action that names no `resource` or `value`"));
                }
            },
            Subject::Files(files) => {
                self.write_line(format!("  the files {}", files.render(&scope)?))
            }
            Subject::Log(name) | Subject::Exit(name) => {
                let component = self.plan.target.component_of(name, &self.aliases)?;
                let what = if matches!(expect.subject, Subject::Log(_)) { "log" } else { "exit" };
                self.write_line(format!("  the {what} of {}", name.value));
                expect.alias.iter().try_for_each(|alias| self.alias(alias, component))?;
            }
        }
        for pattern in &expect.matches {
            let count = expect.count.map(|count| format!(" {count} time(s)")).unwrap_or_default();
            let regex = pattern.compile(&scope)?;
            let every_character: String = ('\0'..='é').filter(|c| *c != '\n').collect();
            if regex.is_match("") && regex.is_match(&every_character) {
                let error = pattern.place().error(format!("`{regex}` matches any text"));
                return Err(error.hint("name what must be there, or write `.` for any character"));
            }
            self.write_line(format!("  matches `{regex}`{count}"));
        }
        expect.equals.iter().try_for_each(|text| text.render(&scope).map(drop))
    }

    fn alias(&mut self, alias: &'a At<String>, component: &'a str) -> Result<(), InputError> {
        let taken =
            self.aliases.iter().any(|(name, other)| *name == alias.value && *other != component);
        if taken || !is_word(alias) || self.plan.target.components.contains_key(&alias.value) {
            let error = alias.place.error(format!("`{}` cannot name this instance", alias.value));
            return Err(error.hint("choose one word that no component has or uses"));
        }
        self.aliases.push((alias, component));
        Ok(())
    }

    fn carry_out(&mut self, actions: &'a Actions) -> Result<(), InputError> {
        self.for_workers(self.resolve(actions)?, true)
    }

    fn resolve(&self, actions: &'a Actions) -> Result<&'a [Action], InputError> {
        let target = &*self.plan.target;
        let actions = target.resolve(actions)?;
        actions
            .iter()
            .try_for_each(|action| target.validate_action(action, None, &self.aliases))?;
        Ok(actions)
    }
}
