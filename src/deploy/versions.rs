//! Finds out which program each component runs, and asks it for its version.

use super::Deployment;
use crate::action::{PreparedAction, TRY_TIME};
use crate::config::scenario::Settings;
use crate::plan::call::{Program, Work};
use crate::plan::programs::find_program;
use crate::plan::version::read_version;
use crate::verdict::event::{ProgramRecord, RunError};

/// The most characters of a version.
const LIMIT: usize = 200;

/// What a component's `version` last gave.
pub(super) struct KnownVersion {
    command: String,
    version: Option<String>,
    /// The program that was asked.
    asked: Option<String>,
}

impl Deployment {
    /// What a new instance runs. `own` is the first word of its command, if it has one.
    pub(super) fn program_record(
        &self,
        component: &str,
        own: Option<&str>,
    ) -> Option<ProgramRecord> {
        let launches = self.launches.borrow();
        let known = launches.versions.get(component);
        let find = |program: &str| match program.contains('/') {
            true => find_program(&self.dir().join(program).to_string_lossy()),
            false => find_program(program),
        };
        let path = own.or(known.and_then(|it| it.asked.as_deref())).and_then(find);
        (known.is_some() || path.is_some()).then(|| ProgramRecord {
            version: known.and_then(|it| it.version.clone()),
            size: path.as_ref().and_then(|path| path.metadata().ok()).map(|file| file.len()),
            path: path.map(|path| self.secrets().redact(&path.to_string_lossy())),
        })
    }

    /// Whether the run goes on without `component`, because its version is `unsupported`.
    pub(crate) fn is_left_out(&self, component: &str) -> Result<bool, RunError> {
        match self.plan.target.unsupported(component, &self.scope())? {
            Some(reason) if self.plan.target.cannot_do_without(component) => {
                Err(RunError::new(format!("{component} cannot be started: {reason}")))
            }
            reason => Ok(reason.is_some()),
        }
    }

    /// Carries out the component's `version`, unless that very command has been run before.
    /// A program that does not tell its version may still work, so a failure is only noted.
    pub(crate) async fn learn_version(
        &self,
        component: &str,
        settings: &Settings,
    ) -> Result<(), RunError> {
        let spec = self.plan.target.components.get(component);
        let Some(action) = spec.and_then(|spec| spec.version.as_ref()) else {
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
        let (version, scope) = read_version(action, &prepared.call, &reply, &self.scope());
        self.scope.replace(scope);
        let version = version.map(|text| self.secrets().redact(text));
        let asked = match &prepared.call.work {
            Work::Run(program) => Some(Program::name(program).to_owned()),
            _ => None,
        };
        let version = version.map(|text| text.chars().take(LIMIT).collect());
        let known = KnownVersion { command, version, asked };
        self.launches.borrow_mut().versions.insert(component.into(), known);
        Ok(())
    }
}
