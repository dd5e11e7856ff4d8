//! Plans a run on a kept system, and refuses one that the running components do not fit.

use std::path::Path;
use std::rc::Rc;

use indexmap::IndexSet;

use super::{AttachRequest, KeptSystem};
use crate::config::catalog;
use crate::config::layer::TimeFlags;
use crate::config::scenario::Scenario;
use crate::engine::{PreparedRun, Request};
use crate::plan::variables::Assignment;
use crate::plan::{Plan, Rerun, RunOptions};
use crate::report::progress::Progress;
use crate::source::InputError;
use crate::values::{Collector, Given};
use crate::verdict::Text;
use crate::verdict::event::About;
use crate::verdict::lines::list;

pub(super) struct Attachment {
    pub(super) run: PreparedRun,
    pub(super) restart: Vec<Text>,
    /// Those at which this run's workers cannot be told from those of earlier runs.
    pub(super) shared_layers: Vec<Text>,
    pub(super) notes: Vec<String>,
}

impl KeptSystem {
    pub(super) fn plan(
        &self,
        request: AttachRequest,
        progress: &Progress,
    ) -> Result<Attachment, InputError> {
        let AttachRequest { cwd, scenario, values_file, pairs, options, restart, about, .. } =
            request;
        let (given, warnings) = Collector::new(&self.target).given(values_file.as_ref(), &pairs)?;
        progress.write(warnings);
        let has_own_values = given.is_some();
        let scenario_name =
            if catalog::is_path(&scenario) { absolute(&cwd, &scenario) } else { scenario };
        let scenario = Rc::new(catalog::scenario(&self.target, &scenario_name)?);
        if !scenario.deploy {
            let error = InputError::new(format!(
                "the scenario `{}` starts the system itself",
                scenario.name
            ));
            return Err(error.hint("run it without `--attach`"));
        }

        let mut options = self.merged(RunOptions { values: given, ..options }, &cwd);
        let (rerun, shared_layers) = self.keep_apart(&scenario, &options, has_own_values)?;
        options.rerun = Some(rerun);
        let attached_to = Some(self.testbed.deployment.dir().to_string_lossy().into());
        let about = About { attached_to, ..about };
        let request = Request { scenario: scenario_name, options, about, ..Request::default() };
        let (run, _) = request.prepare(&self.target, &scenario)?;
        if has_own_values {
            run.check_takes_values()?;
        }
        PreparedRun::check_limits(std::slice::from_ref(&run))?;

        let restart = self.check_restart(&restart)?;
        let mut notes = Vec::from_iter(self.check_fit(&run, &restart)?);
        if !catalog::target(&self.request.target)
            .is_ok_and(|now| now.texts() == self.target.texts())
        {
            notes.push(
                "the target was edited since the system was started; this run has it as it was"
                    .into(),
            );
        }
        Ok(Attachment { run, restart, shared_layers, notes })
    }

    /// `own`, with the options of the kept run for what it does not say.
    fn merged(&self, own: RunOptions, cwd: &Path) -> RunOptions {
        let kept = &self.request.options;
        let resolve = |Assignment { name, text }: &Assignment| {
            let is_path = self.target.vars.get(name).is_some_and(|it| it.is_path(text));
            Assignment {
                name: name.clone(),
                text: if is_path { absolute(cwd, text) } else { text.clone() },
            }
        };
        let staying = kept.set.iter().filter(|old| own.set.iter().all(|new| new.name != old.name));
        let (times, old_times) = (own.times, kept.times);
        let names_workers = matches!(own.values, Some(Given::PerWorker(_)));
        RunOptions {
            set: staying.cloned().chain(own.set.iter().map(resolve)).collect(),
            workers: own.workers.or(kept.workers.filter(|_| !names_workers)),
            values: own.values.or(kept.values.clone()),
            times: TimeFlags {
                settle: times.settle.or(old_times.settle),
                grace: times.grace.or(old_times.grace),
                timeout: times.timeout.or(old_times.timeout),
            },
            rerun: None,
        }
    }

    /// New names keep the workers apart from those of earlier runs, where the target allows them.
    /// At a layer where that is not so, new values must do it. Also gives those layers.
    fn keep_apart(
        &self,
        scenario: &Rc<Scenario>,
        options: &RunOptions,
        has_own_values: bool,
    ) -> Result<(Rerun, Vec<Text>), InputError> {
        let system_id = self.request.about.id.clone();
        let same = Rerun { system_id, ..Rerun::default() };
        let renamed =
            Rerun { worker_suffix: format!("-r{}", self.earlier.count + 1), ..same.clone() };
        let plan_with = |rerun: &Rerun| {
            let options = RunOptions { rerun: Some(rerun.clone()), ..options.clone() };
            Plan::new(self.target.clone(), scenario.clone(), &options, "")
        };
        let (plan, deployment) = (plan_with(&same)?, &self.testbed.deployment);
        let scopes = [&plan, &plan_with(&renamed)?].map(|plan| deployment.scope_under(plan));
        let target = &plan.target;
        let can_rename = target.worker.name.is_none()
            && !target.setup.iter().chain(target.cleanup.iter()).any(|it| it.uses(&["workers"]))
            && deployment.differing(scopes.each_ref()).is_empty();
        let shared =
            target.layers.iter().filter(|layer| !can_rename || !layer.tells_workers_apart());
        let shared = Vec::from_iter(shared.map(|layer| layer.name.clone()));
        let first_round = if has_own_values || shared.is_empty() { 0 } else { self.earlier.rounds };
        Ok((Rerun { first_round, ..if can_rename { renamed } else { same } }, shared))
    }

    fn check_restart(&self, names: &[String]) -> Result<Vec<Text>, InputError> {
        let components = &self.testbed.plan.target.components;
        let check = |name: &String| match components.get(name) {
            None => Err(InputError::unknown("component", name, components.keys())),
            Some(component) if component.run.is_none() => {
                let error = InputError::new(format!(
                    "`{name}` has no `run`, so it cannot be started again"
                ));
                Err(error.hint("stop the system, and start it again"))
            }
            Some(_) => Ok(Text::from(name.as_str())),
        };
        IndexSet::<_>::from_iter(names).into_iter().map(check).collect()
    }

    /// A run on components that were started for other variables would test something else than
    /// it says. Gives a note if `--set` reaches only some of those that it concerns.
    fn check_fit(&self, run: &PreparedRun, restart: &[Text]) -> Result<Option<String>, InputError> {
        let (deployment, old, new) = (&self.testbed.deployment, &self.testbed.plan, &run.plan);
        let is_changed = |name: &&String| old.scope.get(name) != new.scope.get(name);
        let changed = Vec::from_iter(new.target.vars.keys().filter(is_changed).map(String::as_str));
        if !old.target.components.keys().eq(new.target.components.keys())
            || new.target.setup.iter().any(|action| action.uses(&changed))
        {
            let error = InputError::new("this run needs other components, or another set-up");
            return Err(error.hint("stop the system, and start it again with these variables"));
        }
        let stays = |name: &&str| !restart.iter().any(|other| **other == **name);
        let refuse = |why: &str, names: &[&str]| {
            let error = InputError::new(format!("{why}: {}", list(names, usize::MAX)));
            let flags = Vec::from_iter(names.iter().map(|name| format!("--restart {name}")));
            match names.iter().all(|name| new.target.components[*name].run.is_some()) {
                true => error.hint(format!("add `{}`", flags.join(" "))),
                false => error.hint("stop the system, and start it again"),
            }
        };

        deployment.reap();
        let components = new.target.components.keys().map(String::as_str).filter(stays);
        let down = Vec::from_iter(components.filter(|it| deployment.registry.live(it).len() != 1));
        if !down.is_empty() {
            return Err(refuse("these have ended, or run more than once", &down));
        }
        let with_flags = old.scope_with_flags(&deployment.scope(), &run.request.options.set)?;
        let mut needed = deployment.differing([&with_flags, &deployment.scope_under(new)]);
        let lacking = deployment.links.lacking(new);
        needed.extend(lacking.into_iter().map(|link| new.target.links[link].from.as_str()));
        let needed = Vec::from_iter(IndexSet::<_>::from_iter(needed).into_iter().filter(stays));
        if !needed.is_empty() {
            return Err(refuse("this scenario or these workers need another start of", &needed));
        }
        let concerned = deployment.differing([&deployment.scope(), &with_flags]);
        let staying = Vec::from_iter(concerned.iter().copied().filter(stays));
        match staying.len() {
            0 => Ok(None),
            count if count == concerned.len() => Err(refuse(
                "`--set` reaches a component only when it starts, and concerns",
                &staying,
            )),
            _ => Ok(Some(format!(
                "`--set` has not reached {}, which kept running",
                list(staying, usize::MAX)
            ))),
        }
    }
}

fn absolute(cwd: &Path, path: &str) -> String {
    cwd.join(path).to_string_lossy().into()
}
