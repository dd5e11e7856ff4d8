//! The dry run of a scenario's steps.

use super::runner::DryRunner;
use crate::config::action::{Action, Reach};
use crate::config::layer::Observer;
use crate::config::names::is_word;
use crate::config::scenario::{
    Actions, Check, Expect, Launch, LinkChange, Settings, StepKind, Subject, WorkerAction,
};
use crate::plan::step::PlannedStep;
use crate::source::{At, InputError};
use crate::verdict::Text;
use crate::verdict::event::Values;

impl<'a> DryRunner<'a> {
    pub(super) fn steps(&mut self) -> Result<(), InputError> {
        let scenario = &self.plan.scenario;
        for planned in self.plan.all_steps() {
            let (number, step) = (planned.number, &planned.spec);
            let finally = if number > scenario.steps.len() { " (finally)" } else { "" };
            let title = step.title().map(|title| format!(": {title}")).unwrap_or_default();
            self.write_line(format!("step {number}{finally}, {}{title}", step.kind.name()));
            self.workers = self.plan.workers_of(planned);
            self.step(planned)?;
        }
        // The workers also leave when the run ends.
        self.workers =
            self.plan.workers.iter().filter(|it| self.held.contains_key(*it)).cloned().collect();
        self.for_workers(&self.plan.target.worker.leave, false)
    }

    fn step(&mut self, planned: &'a PlannedStep) -> Result<(), InputError> {
        let (target, step) = (&*self.plan.target, &planned.spec);
        let put_before = |message: &str, key: &str| {
            Err(step.place.error(message).hint(format!("put a step `{key}` before this")))
        };
        let (joined, absent): (Vec<_>, Vec<_>) =
            self.workers.iter().partition(|worker| self.held.contains_key(*worker));
        let who = |some: &[&Text]| match some {
            [first, ..] if some.len() < self.plan.workers.len() => format!("{first} has"),
            _ => "the workers have".into(),
        };
        let expected = match &step.kind {
            StepKind::Expect(expect) => match &expect.subject {
                Subject::Log(name) | Subject::Exit(name) => Some(name),
                Subject::Reply(_) | Subject::Files(_) => None,
            },
            _ => None,
        };
        step.kind
            .process()
            .or(expected)
            .iter()
            .try_for_each(|it| self.require_processes(it, step))?;
        match &step.kind {
            StepKind::Worker(WorkerAction::Join) if !joined.is_empty() => {
                put_before(&format!("{} joined already", who(&joined)), "worker = \"leave\"")
            }
            StepKind::Worker(WorkerAction::Join) => {
                self.held.extend(self.workers.iter().map(|name| (name.clone(), Values::new())));
                if target.worker.process.is_some() && !target.worker.injects_by_restart() {
                    self.start_workers(&self.workers.clone(), &Settings::new())?;
                }
                self.for_workers(&target.worker.join, true)?;
                self.for_workers(&target.worker.keepalive, true)
            }
            StepKind::Worker(_) | StepKind::Inject(_) | StepKind::Place { .. }
                if !absent.is_empty() =>
            {
                put_before(&format!("{} not joined", who(&absent)), "worker = \"join\"")
            }
            StepKind::Worker(WorkerAction::Leave) => {
                self.for_workers(&target.worker.leave, true)?;
                self.workers.iter().for_each(|name| drop(self.held.remove(name)));
                self.started.retain(|name| self.held.contains_key(name));
                if self.held.is_empty() {
                    self.injected.values_mut().for_each(|value| *value = None);
                }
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
            StepKind::Check(_) if !self.has_injected_for(planned) => put_before(
                "nothing has been injected for the workers of this check",
                "inject = \"given\"",
            ),
            StepKind::Check(check) => self.check(check),
            StepKind::Start { component: name, launch }
            | StepKind::Restart { instance: name, launch, .. }
                if target.is_worker(name) =>
            {
                self.start_workers(&self.workers.clone(), &launch.set)
            }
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
            StepKind::Pause(instance) | StepKind::Resume(instance) => self.pause(planned, instance),
            StepKind::Link { link, change } => {
                let ends = target.link(link)?;
                target.component(&ends.from).and(target.component(&ends.to))?;
                let is_fault = |kind: &StepKind| matches!(kind, StepKind::Link { link: other, .. } if other == link);
                if *change == LinkChange::Heal && !self.follows(planned, is_fault) {
                    let error = link.place.error("no step before this has broken the link");
                    return Err(error.hint("name the link that was cut, stalled or delayed"));
                }
                self.require_dialled(link)
            }
            StepKind::Place { .. } => {
                target.jobs.iter().try_for_each(|all| self.jobs(&all.value.place, &planned.jobs))
            }
            StepKind::Finish(_) => {
                target.jobs.iter().try_for_each(|all| self.jobs(&all.finish, &planned.jobs))
            }
            StepKind::Do(actions) => self.carry_out(actions),
            StepKind::Expect(expect) => self.expect(expect),
        }
    }

    /// Whether a step before `planned` is of the `wanted` kind.
    fn follows(&self, planned: &PlannedStep, wanted: impl Fn(&StepKind) -> bool) -> bool {
        self.plan.all_steps().take(planned.number - 1).any(|step| wanted(&step.spec.kind))
    }

    /// Whether an earlier step has injected for one of the workers that `planned` is for.
    fn has_injected_for(&self, planned: &PlannedStep) -> bool {
        let earlier = self.plan.all_steps().take(planned.number - 1);
        let mut changes = earlier.flat_map(|step| &step.changes);
        planned.only.is_empty() || changes.any(|change| planned.only.contains(&change.worker))
    }

    /// For a `pause` or a `resume`.
    fn pause(&self, planned: &PlannedStep, instance: &At<String>) -> Result<(), InputError> {
        let target = &*self.plan.target;
        let name = target.component_of(instance, &self.aliases)?;
        if target.spec(name).is_some_and(|it| it.run.is_none() && it.adopt.is_none()) {
            let error = instance.place.error(format!("`{name}` has no process to pause"));
            return Err(error.hint("give the component `run` or `adopt`"));
        }
        let pauses = |kind: &StepKind| {
            matches!(kind, StepKind::Pause(other)
                if target.component_of(other, &self.aliases).is_ok_and(|other| other == name))
        };
        if matches!(planned.spec.kind, StepKind::Resume(_)) && !self.follows(planned, pauses) {
            let error = instance.place.error(format!("no step before this pauses `{name}`"));
            return Err(error.hint("for a worker's keep-alives, write `worker = \"resume\"`"));
        }
        Ok(())
    }

    /// A link that nothing dials would be broken to no effect, and the run would pass.
    fn require_dialled(&self, link: &At<String>) -> Result<(), InputError> {
        if self.plan.target.reads("link") || self.plan.scenario.reads("link") {
            return Ok(());
        }
        let error = link.place.error(format!("nothing dials the link `{}`", link.value));
        Err(error.hint(format!("give its `from` the port `{{{{ link['{}'] }}}}`", link.value)))
    }

    fn check(&mut self, check: &'a Check) -> Result<(), InputError> {
        let target = &*self.plan.target;
        let names = || target.layers.iter().map(|layer| &layer.name);
        if let Some(name) =
            check.layers.iter().flatten().find(|name| !names().any(|known| **known == ***name))
        {
            return Err(target.unknown("layer", name, names()));
        }
        let mut watched = Vec::new();
        for name in &check.instances {
            let component = target.component_of(name, &self.aliases)?;
            if target.is_worker(component) {
                return Err(name
                    .place
                    .error("a worker has one process at a time")
                    .hint("choose workers with `only`"));
            }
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
            if let Observer::Stream { .. } = &layer.observer {
                self.write_line("  read its stream".into());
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
        let scope = self.before_setup.with("worker", self.workers.first().cloned());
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
        if taken || !is_word(alias) || self.plan.target.spec(alias).is_some() {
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
