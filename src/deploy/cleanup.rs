//! The commands that undo what a run made outside its directory.
//!
//! They are filled in before anything starts, so that the guardian can run them if the
//! orchestrator is killed.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::action::ACTION_TIME;
use crate::action::command::{Environment, Launcher};
use crate::process::children::Children;
use crate::secrets;
use crate::spec::action::Action;
use crate::spec::call::{Program, Work};
use crate::spec::scope::Scope;
use crate::verdict::event::RunError;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Cleanup {
    dir: PathBuf,
    environment: Environment,
    commands: Vec<(Program, Duration)>,
    /// The guardian knows them from nowhere else.
    secrets: Vec<String>,
}

impl Cleanup {
    pub(super) fn new(
        actions: &[Action],
        scope: &Scope,
        launcher: &Launcher,
    ) -> Result<Self, RunError> {
        let mut commands = Vec::new();
        for action in actions {
            if let Some(call) = action.fill(scope)?
                && let Work::Run(program) = call.work
            {
                commands.push((program, call.timeout.unwrap_or(ACTION_TIME)));
            }
        }
        Ok(Self {
            dir: launcher.dir.clone(),
            environment: launcher.environment.clone(),
            commands,
            secrets: secrets::all(),
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.commands.is_empty()
    }

    /// Runs every command, whatever becomes of the others, and returns the failures.
    pub(crate) async fn run(&self, children: &Children) -> Vec<RunError> {
        let launcher = Launcher {
            children: children.clone(),
            dir: self.dir.clone(),
            environment: self.environment.clone(),
        };
        let _hidden = secrets::hide(&self.secrets);
        let mut errors = Vec::new();
        for (program, limit) in &self.commands {
            let reply = launcher.run(program, *limit).await;
            let error = |why| {
                RunError::new(secrets::redact(&format!("clean-up failed: {program}: {why}")))
                    .with_detail(reply.last_lines().iter().map(|line| secrets::redact(line)))
            };
            errors.extend(reply.failure().map(error));
        }
        errors
    }
}
