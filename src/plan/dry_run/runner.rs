//! The state of a dry run, and the script that it writes.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::config::action::Action;
use crate::config::file::is_inside;
use crate::config::scenario::Settings;
use crate::plan::Plan;
use crate::plan::call::{Call, Program, Work};
use crate::plan::programs::MissingProgram;
use crate::source::InputError;
use crate::template::scope::Scope;
use crate::verdict::Text;
use crate::verdict::event::Values;

/// What a run would do.
#[derive(Default)]
pub(crate) struct DryRun {
    /// The files, the commands and the steps, for the first worker.
    pub(crate) script: Vec<String>,
    pub(crate) missing: Vec<MissingProgram>,
}

pub(super) struct DryRunner<'a> {
    pub(super) plan: &'a Plan,
    pub(super) scope: Scope,
    /// For what is filled in before `setup`, and so cannot use what that finds.
    pub(super) before_setup: Scope,
    /// The names that `as` has given so far, each with its component.
    pub(super) aliases: Vec<(&'a str, &'a str)>,
    /// The variables of each named instance, and of each component's latest.
    pub(super) settings: HashMap<&'a str, Settings>,
    /// What each worker that has joined holds.
    pub(super) held: HashMap<Text, Values>,
    /// Those of them whose process has been started.
    pub(super) started: HashSet<Text>,
    /// The workers that the step is for.
    pub(super) workers: Vec<Text>,
    /// The first worker's latest value of each resource that was injected so far.
    pub(super) injected: Values,
    pub(super) result: DryRun,
}

impl DryRunner<'_> {
    /// Fills `action` in, and with `show` adds it to the script. `None` if its `when` is false.
    pub(super) fn action(
        &mut self,
        action: &Action,
        scope: &Scope,
        show: bool,
    ) -> Result<Option<Call>, InputError> {
        // With one `serial` for all, a pattern that has it is compiled only once.
        let scope = self.with_own_variables(action, scope.with("serial", 1));
        let Some(call) = action.fill(&scope)? else {
            return Ok(None);
        };
        if let Work::Write { path, .. } = &call.work
            && !path.starts_with('/')
            && !is_inside(Path::new(path))
        {
            let error = action.place.error(format!("`{path}` is outside the run directory"));
            return Err(error.hint("give a relative path without `..`"));
        }
        if show {
            self.write_line(format!("  {call}"));
            let content = match &call.work {
                Work::Run(program) => {
                    self.note_program(program);
                    program.input.as_ref()
                }
                Work::Http(request) => request.json.as_ref(),
                Work::Write { text, .. } => Some(text),
                Work::Send { .. } | Work::Signal(_) | Work::Log => None,
            };
            self.write_block(content.map_or("", String::as_str));
        }
        Ok(Some(call))
    }

    pub(super) fn note_program(&mut self, program: &Program) {
        let has_own_path = program.env.iter().any(|(name, _)| name == "PATH");
        self.plan.target.note_if_missing(program.name(), has_own_path, &mut self.result.missing);
    }

    /// Leaves the heading out if `body` writes nothing.
    pub(super) fn section(
        &mut self,
        heading: &str,
        body: impl FnOnce(&mut Self) -> Result<(), InputError>,
    ) -> Result<(), InputError> {
        self.write_line(heading.into());
        let start = self.result.script.len();
        body(self)?;
        if self.result.script.len() == start {
            self.result.script.pop();
        }
        Ok(())
    }

    pub(super) fn write_line(&mut self, line: String) {
        self.result.script.push(line);
    }

    pub(super) fn write_block(&mut self, text: &str) {
        self.result.script.extend(text.lines().map(|line| format!("    | {line}")));
    }
}

/// Fails if `when` left out an action that the run needs. `what` names it in the error.
pub(super) fn forbid_skipping(
    action: &Action,
    call: Option<Call>,
    what: &str,
) -> Result<(), InputError> {
    match (call, &action.when) {
        (None, Some(when)) => {
            let error = when.place().error(format!("this is false, but {what} cannot be left out"));
            Err(error.hint("remove `when`"))
        }
        _ => Ok(()),
    }
}
