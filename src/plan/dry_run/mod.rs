//! Walks through a plan without doing anything.
//!
//! Filling in every template finds the undefined variables, the bad patterns and the values
//! that the target cannot carry. Each gets the variables that the run will give it, no more and
//! no fewer. What the run would do is written down for `--dry-run`.

mod deployment;
mod processes;
mod runner;
mod steps;
mod workers;

use std::collections::HashMap;

pub(crate) use self::runner::DryRun;
use self::runner::DryRunner;
use super::{Plan, Site};
use crate::secrets::Secrets;
use crate::source::InputError;
use crate::verdict::event::Values;

impl Plan {
    pub(crate) fn dry_run(&self) -> Result<DryRun, InputError> {
        let secrets = Secrets::of(&self.secrets());
        let mut dry_run = self.walk_through().map_err(|mut error| {
            error.message = secrets.redact(&error.message);
            error
        })?;
        dry_run.script.iter_mut().for_each(|line| *line = secrets.redact(line));
        Ok(dry_run)
    }

    fn walk_through(&self) -> Result<DryRun, InputError> {
        let site = Site::stand_in(&self.target);
        let result =
            DryRun { missing: self.target.missing_programs(&self.scope), ..DryRun::default() };
        let why = "a `setup` or `version` action finds it, and this is filled in before or without that action";
        let found = self.target.found_in_the_run();
        let scope =
            found.fold(self.scope_at(&site), |scope, name| scope.with_unavailable(name, why));
        let mut runner = DryRunner {
            plan: self,
            before_setup: scope.clone(),
            scope,
            aliases: Vec::new(),
            settings: HashMap::new(),
            held: HashMap::new(),
            started: Default::default(),
            workers: self.workers.iter().cloned().collect(),
            injected: Values::new(),
            result,
        };
        runner.deployment()?;
        runner.steps()?;
        runner.all_actions()?;
        Ok(runner.result)
    }
}
