//! What one run is asked to do, as data that can be handed to another process.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::PreparedRun;
use crate::config::catalog;
use crate::config::scenario::Scenario;
use crate::config::target::Target;
use crate::deploy::keys;
use crate::plan::{Plan, RunOptions};
use crate::source::InputError;
use crate::verdict::event::About;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Request {
    /// A built-in target's name, or a path.
    pub(crate) target: String,
    /// The name of one of the target's scenarios, or a path.
    pub(crate) scenario: String,
    pub(crate) options: RunOptions,
    pub(crate) keep_running: bool,
    /// Where the entries in `about` came from, for the command that repeats the run.
    pub(crate) known_file: Option<String>,
    /// It is a trial of a hunt, which writes the reports of the few that it keeps.
    pub(crate) is_trial: bool,
    /// What the reports call the run. Planning adds what follows from the files, and an id.
    pub(crate) about: About,
}

impl Request {
    /// Reads the target and the scenario, and plans the run.
    pub(crate) fn load(self) -> Result<PreparedRun, InputError> {
        let target = Rc::new(catalog::target(&self.target)?);
        let scenario = Rc::new(catalog::scenario(&target, &self.scenario)?);
        Ok(self.prepare(&target, &scenario)?.0)
    }

    /// Plans the run, and finds every mistake that can be found before anything starts. Also
    /// gives what `--dry-run` prints.
    pub(crate) fn prepare(
        mut self,
        target: &Rc<Target>,
        scenario: &Rc<Scenario>,
    ) -> Result<(PreparedRun, Vec<String>), InputError> {
        if self.about.id.is_empty() {
            self.about.id = keys::random(4).map_err(|error| InputError::new(error.message))?;
        }
        let plan_with =
            |options| Plan::new(target.clone(), scenario.clone(), options, &self.about.id);
        let mut plan = plan_with(&self.options)?;
        // Values that the scenario does not take must not name its workers either.
        if self.options.values.is_some() && !plan.takes_values() {
            plan = plan_with(&RunOptions { values: None, ..self.options.clone() })?;
        }
        let dry_run = plan.dry_run()?;
        self.about = About {
            target: target.name.clone(),
            label: target.label(),
            scenario: Some(scenario.name.clone()),
            not_covered: scenario.not_covered.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            workers: plan.workers.len(),
            judging_steps: plan.all_steps().filter(|step| step.spec.kind.judges()).count(),
            extended: plan.needs_format_2(),
            programs: plan.target.program_paths(&plan.scope),
            ..self.about
        };
        let (plan, target) = (Rc::new(plan), target.clone());
        let run = PreparedRun { request: self, plan, target, missing: dry_run.missing };
        Ok((run, dry_run.script))
    }
}
