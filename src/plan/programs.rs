//! Finds the programs that a target needs.

use std::path::{Path, PathBuf};
use std::{env, fmt};

use nix::unistd::{AccessFlags, access};

use crate::config::action::{Action, ActionKind, TemplateTable};
use crate::config::target::Target;
use crate::template::argv::Argv;
use crate::template::scope::Scope;

/// Where daemons are installed, which an ordinary user's PATH often leaves out.
const DAEMON_FOLDERS: [&str; 2] = ["/usr/sbin", "/sbin"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct MissingProgram {
    /// The variable or component that names it.
    pub(crate) name: String,
    pub(crate) program: String,
    /// How to get it.
    pub(crate) remedy: Option<String>,
}

impl Target {
    /// The programs that the variables in `scope` name and that cannot be run.
    pub(crate) fn missing_programs(&self, scope: &Scope) -> Vec<MissingProgram> {
        let known = self.vars.iter().filter(|(name, _)| !scope.is_stand_in(name));
        let missing = known.filter_map(|(name, variable)| {
            let remedy = Some(variable.program.clone()?);
            let program = scope.get(name)?.to_string();
            let is_missing = find_program(&program).is_none();
            is_missing.then(|| MissingProgram { name: name.clone(), program, remedy })
        });
        missing.collect()
    }

    /// The paths of the programs that the variables in `scope` name.
    pub(crate) fn program_paths(&self, scope: &Scope) -> Vec<String> {
        let named = self.vars.iter().filter(|(_, variable)| variable.program.is_some());
        let paths = named.filter_map(|(name, _)| find_program(&scope.get(name)?.to_string()));
        paths.map(|path| path.to_string_lossy().into()).collect()
    }

    /// [`Self::missing_programs`], and those of all commands that `scope` can fill in.
    pub(crate) fn all_missing_programs(&self, scope: &Scope) -> Vec<MissingProgram> {
        let is_left_out = |action: &Action| {
            let when = action.when.as_ref().filter(|when| !when.uses_stand_in(scope));
            when.is_some_and(|when| when.evaluate(scope).is_ok_and(|value| !value.is_true()))
        };
        let none = TemplateTable::new();
        let actions = self.unnamed_actions().filter(|action| !is_left_out(action));
        let of_actions = actions.filter_map(|action| match &action.kind {
            ActionKind::Run { argv, env, .. } => Some((argv, env)),
            _ => None,
        });
        let commands = (self.specs())
            .filter_map(|(_, component)| Some((component.run.as_ref()?, &component.env)))
            .chain(self.terminals.values().chain(&self.worker.terminal).map(|argv| (argv, &none)))
            .chain(of_actions);
        let program = |argv: &Argv| {
            let first = argv.templates().next().filter(|first| !first.uses_stand_in(scope))?;
            first.words(scope).ok()?.into_iter().next()
        };
        let mut missing = self.missing_programs(scope);
        for (argv, env) in commands {
            if let Some(program) = program(argv) {
                self.note_if_missing(&program, env.contains_key("PATH"), &mut missing);
            }
        }
        missing
    }

    /// Adds `program` to `missing` if it is not on PATH. One that is named by a path is not
    /// checked, since the run itself may create it.
    pub(super) fn note_if_missing(
        &self,
        program: &str,
        has_own_path: bool,
        missing: &mut Vec<MissingProgram>,
    ) {
        let is_elsewhere = program.contains('/') || has_own_path || self.env.contains_key("PATH");
        let is_noted = missing.iter().any(|missing| missing.program == program);
        if !is_elsewhere && !is_noted && on_path(program).is_none() {
            missing.push(MissingProgram {
                name: program.into(),
                program: program.into(),
                remedy: None,
            });
        }
    }

    /// Every action except those in `[actions]`, which run only if a scenario names them.
    fn unnamed_actions(&self) -> impl Iterator<Item = &Action> {
        let ready = self.specs().flat_map(|(_, component)| component.ready.iter());
        let queries = self.layers.iter().flat_map(|layer| layer.observer.actions());
        self.setup
            .iter()
            .chain(self.worker.actions())
            .chain(self.jobs.iter().flat_map(|jobs| jobs.actions()))
            .chain(ready)
            .chain(self.cleanup.iter())
            .chain(queries)
    }
}

pub(crate) fn find_program(program: &str) -> Option<PathBuf> {
    if program.contains('/') {
        return Some(PathBuf::from(program)).filter(|path| is_executable(path));
    }
    on_path(program).or_else(|| {
        DAEMON_FOLDERS
            .iter()
            .map(|folder| Path::new(folder).join(program))
            .find(|path| is_executable(path))
    })
}

/// Searches as `exec` will. The `which` crate differs: it expands a `~` in PATH.
pub(super) fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| is_executable(path))
}

fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
}

impl fmt::Display for MissingProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.program.contains('/') {
            write!(f, "{} binary missing: {}", self.name, self.program)
        } else {
            write!(f, "{} not found on PATH", self.program)
        }
    }
}
