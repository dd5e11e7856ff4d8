//! Plans a run on a kept system.

use std::path::Path;
use std::rc::Rc;

use super::{AttachRequest, KeptSystem};
use crate::config::catalog;
use crate::config::layer::TimeFlags;
use crate::config::scenario::Scenario;
use crate::engine::{PreparedRun, Request};
use crate::plan::variables::Assignment;
use crate::plan::{Plan, Rerun, RunOptions};
use crate::report::progress::Progress;
use crate::source::InputError;
use crate::values::{Collected, Collector, Given};
use crate::verdict::Text;
use crate::verdict::event::About;

/// Some values cannot be varied, so the search for new ones must end.
const MOST_SKIPPED_ROUNDS: usize = 16;

pub(super) struct Attachment {
    pub(super) run: PreparedRun,
    pub(super) restart: Vec<Text>,
    /// Those at which this run's workers cannot be told from those of earlier runs.
    pub(super) shared_layers: Vec<Text>,
}

impl KeptSystem {
    pub(super) fn plan(
        &self,
        request: AttachRequest,
        progress: &Progress,
    ) -> Result<Attachment, InputError> {
        let AttachRequest { cwd, scenario, values_file, pairs, options, restart, about, .. } =
            request;
        let Collected { given, remarks, .. } =
            Collector::new(&self.target).given(values_file.as_ref(), &pairs)?;
        progress.write(remarks);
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

        let own_set = options.set.clone();
        let mut options = self.merged(RunOptions { values: given, ..options }, &cwd);
        let (rerun, shared_layers) = self.keep_apart(&scenario, &options, has_own_values)?;
        options.rerun = Some(rerun);
        let attached_to = Some(self.testbed.deployment.dir().to_string_lossy().into());
        let about = About { attached_to, ..about };
        let request = Request { scenario: scenario_name, options, about, ..Request::default() };
        let (mut run, _) = request.prepare(&self.target, &scenario)?;
        if has_own_values {
            run.check_takes_values()?;
        }
        PreparedRun::check_limits(std::slice::from_ref(&run))?;
        PreparedRun::warn_of_misspellings(std::slice::from_ref(&run), progress);

        let restart = self.check_restart(&restart)?;
        let mut gaps = self.check_fit(&run, &own_set, &restart)?;
        if !catalog::target(&self.request.target)
            .is_ok_and(|now| now.texts() == self.target.texts())
        {
            gaps.push("The edits to the target since the system was started.".into());
        }
        // Unlike a note, this shows even with `-q`.
        let gaps = Vec::from_iter(run.request.about.not_covered.take().into_iter().chain(gaps));
        run.request.about.not_covered = Some(gaps.join(" ")).filter(|text| !text.is_empty());
        Ok(Attachment { run, restart, shared_layers })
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
            && !target.components.keys().any(|name| deployment.differs(name, scopes.each_ref()));
        let shared =
            target.layers.iter().filter(|layer| !can_rename || !layer.tells_workers_apart(target));
        let shared = Vec::from_iter(shared.map(|layer| layer.name.clone()));
        let rerun = if can_rename { renamed } else { same };
        if has_own_values || shared.is_empty() {
            return Ok((rerun, shared));
        }
        // The next round may have values that someone has typed.
        let varied =
            |skipped| Rerun { first_round: self.earlier.rounds + skipped, ..rerun.clone() };
        let is_new =
            |rerun: &Rerun| plan_with(rerun).is_ok_and(|plan| !self.earlier.has_any_of(&plan));
        Ok(((0..MOST_SKIPPED_ROUNDS).map(varied).find(is_new).unwrap_or_else(|| varied(0)), shared))
    }
}

fn absolute(cwd: &Path, path: &str) -> String {
    cwd.join(path).to_string_lossy().into()
}
