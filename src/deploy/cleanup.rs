//! The commands that undo what a run made outside its directory.
//!
//! They are filled in before anything starts, so that the guardian can run them if the
//! orchestrator is killed.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::cleanup_dir::CleanupDir;
use crate::action::ACTION_TIME;
use crate::action::command::{Environment, Launcher};
use crate::config::target::Target;
use crate::follow::Relays;
use crate::plan::call::{Pairs, Program, Work};
use crate::process::children::Children;
use crate::secrets::Secrets;
use crate::template::scope::Scope;
use crate::verdict::event::RunError;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Cleanup {
    dir: CleanupDir,
    environment: Environment,
    commands: Vec<(Program, Duration)>,
    /// The guardian knows them from nowhere else.
    secrets: Secrets,
}

impl Cleanup {
    /// `None` if there is no command.
    pub(super) fn new(
        target: &Target,
        scope: &Scope,
        launcher: &Launcher,
    ) -> Result<Option<Self>, RunError> {
        let mut commands = Vec::new();
        for action in target.cleanup.iter() {
            if let Some(call) = action.fill(scope)?
                && let Work::Run(program) = call.work
            {
                commands.push((program, call.timeout.unwrap_or(ACTION_TIME)));
            }
        }
        if commands.is_empty() {
            return Ok(None);
        }
        let dir = CleanupDir::new(&launcher.dir).map_err(|error| {
            RunError::new(format!("cannot open {}: {error}", launcher.dir.display()))
        })?;
        let environment = launcher.environment.clone();
        let mut cleanup = Self { dir, environment, commands, secrets: launcher.secrets.clone() };
        cleanup.save_files(target);
        Ok(Some(cleanup))
    }

    /// Copies the generated files, and those that a word of a command or of its environment
    /// names, in case the directory is deleted. Says whether any has changed.
    pub(super) fn save_files(&mut self, target: &Target) -> bool {
        let of_components = target.components.values().flat_map(|it| it.files.keys());
        let generated = target.files.keys().chain(of_components).map(String::as_str);
        let programs = || self.commands.iter().map(|(program, _)| program);
        let variables = programs().flat_map(|it| &it.env).chain(&self.environment.set);
        let texts = programs().flat_map(|it| &it.argv).chain(variables.map(|(_, value)| value));
        let words = texts.flat_map(|text| {
            text.split(|c: char| c.is_whitespace() || "=:;'\"<()".contains(c)).chain([&**text])
        });
        self.dir.save(generated.chain(words))
    }

    /// Runs every command, whatever becomes of the others, and returns the failures.
    pub(crate) async fn run(&self, children: &Children) -> Vec<RunError> {
        if let Some(dir) = self.dir.find() {
            self.dir.redirect_files(&dir);
            let errors = self.run_in(&dir, children).await;
            // Otherwise the directory went while the commands ran.
            if errors.is_empty() || self.dir.find() == Some(dir) {
                return errors;
            }
        }
        match self.dir.substitute() {
            Ok(dir) => self.run_in(dir.path(), children).await,
            Err(error) => vec![RunError::new(format!(
                "clean-up failed: the run directory is gone, and no other can be made: {error}"
            ))],
        }
    }

    async fn run_in(&self, dir: &Path, children: &Children) -> Vec<RunError> {
        let redirect = |text: &String| self.dir.redirect(text, dir);
        let redirect_values = |pairs: &Pairs| {
            pairs.iter().map(|(name, value)| (name.clone(), redirect(value))).collect()
        };
        let set = redirect_values(&self.environment.set);
        let launcher = Launcher {
            children: children.clone(),
            dir: dir.into(),
            environment: Environment { set, unset: self.environment.unset.clone() },
            relays: Relays::default(),
            secrets: self.secrets.clone(),
            reply_budget: Default::default(),
        };
        let mut errors = Vec::new();
        for (program, limit) in &self.commands {
            let program = Program {
                argv: program.argv.iter().map(redirect).collect(),
                env: redirect_values(&program.env),
                input: program.input.as_ref().map(redirect),
            };
            let reply = launcher.run(&program, *limit).await;
            let error = |why| {
                RunError::new(self.secrets.redact(&format!("clean-up failed: {program}: {why}")))
                    .with_detail(reply.last_lines().iter().map(|line| self.secrets.redact(line)))
            };
            errors.extend(reply.failure().map(error));
        }
        errors
    }
}
