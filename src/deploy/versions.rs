//! Asks the components' programs for their versions.

use super::Deployment;
use crate::action::{PreparedAction, TRY_TIME};
use crate::config::scenario::Settings;
use crate::plan::call::{Program, Work};
use crate::plan::programs::find_program;
use crate::verdict::event::{ProgramRecord, RunError};

/// The group of `ok` that is the version itself. The other groups become variables.
const VERSION: &str = "version";

/// The most characters of a version.
const LIMIT: usize = 200;

/// What a component's `version` last gave.
pub(super) struct KnownVersion {
    command: String,
    pub(super) record: ProgramRecord,
}

impl Deployment {
    /// Carries out the component's `version`, unless that very command has been run before.
    /// A program that does not tell its version may still work, so a failure is only noted.
    pub(crate) async fn learn_version(
        &self,
        component: &str,
        settings: &Settings,
    ) -> Result<(), RunError> {
        let spec = self.plan.target.components.get(component);
        let Some((spec, action)) = spec.and_then(|spec| Some((spec, spec.version.as_ref()?)))
        else {
            return Ok(());
        };
        let scope = self.plan.scope_with(&self.scope(), settings)?;
        let Some(prepared) = PreparedAction::new(action, None, &scope)? else {
            self.scope.replace(self.scope().with_all(action.groups().map(|name| (name, ""))));
            return Ok(());
        };
        let command = prepared.call.to_string();
        let is_known = |known: &KnownVersion| known.command == command;
        if self.launches.borrow().versions.get(component).is_some_and(is_known) {
            return Ok(());
        }

        let reply = self.executor.succeed(&prepared, TRY_TIME).await.inspect_err(|error| {
            self.events.note(format!("the version of {component} is not known: {error}"));
        });
        let reply = reply.map(|reply| reply.all().to_string()).unwrap_or_default();
        let groups = prepared.call.patterns.ok.as_ref().and_then(|ok| ok.captures(&reply));
        let group = |name| Some(groups.as_ref()?.name(name)?.as_str());
        let variables = action.groups().filter(|name| *name != VERSION);
        let variables = variables.map(|name| (name, group(name).unwrap_or_default()));
        self.scope.replace(self.scope().with_all(variables));

        let whole = groups.as_ref().and_then(|groups| groups.get(0)).map(|it| it.as_str());
        let version = group(VERSION).or(whole).or(reply.trim().lines().next());
        let version = version.map(|text| self.secrets().redact(text.trim()));
        let first_word = spec.run.as_ref().and_then(|argv| argv.templates().next());
        let own = first_word.and_then(|word| word.words(&scope).ok()?.into_iter().next());
        let asked = match &prepared.call.work {
            Work::Run(program) => Some(Program::name(program).to_owned()),
            _ => None,
        };
        let path = own.or(asked).and_then(|program| find_program(&program));
        let record = ProgramRecord {
            version: version.map(|text| text.chars().take(LIMIT).collect()),
            size: path.as_ref().and_then(|path| path.metadata().ok()).map(|file| file.len()),
            path: path.map(|path| self.secrets().redact(&path.to_string_lossy())),
        };
        let known = KnownVersion { command, record };
        self.launches.borrow_mut().versions.insert(component.into(), known);
        Ok(())
    }
}
