//! Walks through a plan without doing anything.
//!
//! Filling in every template finds the undefined variables, the bad patterns and the values
//! that the target cannot carry. Each gets the variables that the run will give it, no more and
//! no fewer. What the run would do is written down for `--dry-run`.

mod deployment;
mod steps;
mod workers;

use std::collections::HashMap;
use std::path::Path;

use super::call::{Call, Program, Work};
use super::programs::MissingProgram;
use super::{ANY_PORT, Plan, Site};
use crate::config::action::Action;
use crate::config::file::is_inside;
use crate::config::scenario::Settings;
use crate::secrets::Secrets;
use crate::source::InputError;
use crate::template::scope::Scope;
use crate::verdict::Text;
use crate::verdict::event::Values;

/// What a run would do.
#[derive(Default)]
pub(crate) struct DryRun {
    /// The tree, the commands and the steps, for the first worker.
    pub(crate) script: Vec<String>,
    pub(crate) missing: Vec<MissingProgram>,
}

struct DryRunner<'a> {
    plan: &'a Plan,
    scope: Scope,
    /// For what is filled in before `setup`, and so cannot use what that finds.
    early: Scope,
    /// The names that `as` has given so far, each with its component.
    aliases: Vec<(&'a str, &'a str)>,
    /// The variables of each named instance, and of each component's latest.
    settings: HashMap<&'a str, Settings>,
    /// What each worker holds; `None` while they have not joined.
    held: Option<HashMap<Text, Values>>,
    /// The first worker's latest value of all that was injected so far.
    injected: Values,
    out: DryRun,
}

impl Plan {
    pub(crate) fn dry_run(&self) -> Result<DryRun, InputError> {
        let secrets = Secrets::of(&self.secrets());
        let mut rehearsal = self.walk_through().map_err(|mut error| {
            error.message = secrets.redact(&error.message);
            error
        })?;
        rehearsal.script.iter_mut().for_each(|line| *line = secrets.redact(line));
        Ok(rehearsal)
    }

    fn walk_through(&self) -> Result<DryRun, InputError> {
        let site = Site::stand_in(&self.target);
        let out =
            DryRun { missing: self.target.missing_programs(&self.scope), ..DryRun::default() };
        let why = "a `setup` action finds it, and this is filled in before or without that action";
        let found = self.target.found_by_setup();
        let scope = found.fold(self.scope_at(&site), |scope, name| scope.withholding(name, why));
        let mut runner = DryRunner {
            plan: self,
            early: scope.clone(),
            scope,
            aliases: Vec::new(),
            settings: HashMap::new(),
            held: None,
            injected: Values::new(),
            out,
        };
        runner.deployment()?;
        runner.steps()?;
        runner.all_actions()?;
        Ok(runner.out)
    }
}

impl DryRunner<'_> {
    /// Fills `action` in, and with `say` writes it down. `None` if its `when` is false.
    fn action(
        &mut self,
        action: &Action,
        scope: &Scope,
        say: bool,
    ) -> Result<Option<Call>, InputError> {
        let Some(call) = action.fill(scope)? else {
            return Ok(None);
        };
        if let Work::Write { path, .. } = &call.work
            && !path.starts_with('/')
            && !is_inside(Path::new(path))
        {
            let error = action.place.error(format!("`{path}` is outside the run directory"));
            return Err(error.hint("give a relative path without `..`"));
        }
        if say {
            self.say(format!("  {call}"));
            let content = match &call.work {
                Work::Run(program) => {
                    self.need(program);
                    program.input.as_ref()
                }
                Work::Http(request) => request.json.as_ref(),
                Work::Write { text, .. } => Some(text),
                Work::Send { .. } | Work::Signal(_) | Work::Log => None,
            };
            self.quote(content.map_or("", String::as_str));
        }
        Ok(Some(call))
    }

    fn need(&mut self, program: &Program) {
        let has_own_path = program.env.iter().any(|(name, _)| name == "PATH");
        self.plan.target.note_if_missing(program.name(), has_own_path, &mut self.out.missing);
    }

    /// Leaves the heading out if `body` says nothing.
    fn section(
        &mut self,
        heading: &str,
        body: impl FnOnce(&mut Self) -> Result<(), InputError>,
    ) -> Result<(), InputError> {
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

    fn quote(&mut self, text: &str) {
        self.out.script.extend(text.lines().map(|line| format!("    | {line}")));
    }
}

/// For an action that the run cannot do without.
fn required(action: &Action, call: Option<Call>, what: &str) -> Result<(), InputError> {
    match (call, &action.when) {
        (None, Some(when)) => {
            let error = when.place().error(format!("this is false, but {what} cannot be left out"));
            Err(error.hint("remove `when`"))
        }
        _ => Ok(()),
    }
}
