//! A finding's run directory, which always holds the best scenario so far.

use std::fs;
use std::path::PathBuf;

use super::Hunter;
use super::investigate::causal_operations;
use super::runner::{Run, SCENARIO, Stopped};
use super::trial::{Patience, SPARE, Trial};
use crate::verdict::Verdict;
use crate::verdict::event::RunError;
use crate::verdict::hunt::Finding;
use crate::verdict::lines::{Plain, shell_words};

/// The trial as it was before it was shrunk.
const ORIGINAL: &str = "trial.toml";

pub(super) struct FindingFolder<'a> {
    hunter: &'a Hunter<'a>,
    number: usize,
    path: PathBuf,
    original: Trial,
    /// The original's run, while another is in the folder.
    original_run: Option<Run>,
    /// What is in the folder.
    current: (Trial, Verdict),
}

impl<'a> FindingFolder<'a> {
    pub(super) fn new(
        hunter: &'a Hunter<'a>,
        number: usize,
        trial: &Trial,
        run: Run,
    ) -> Result<Self, Stopped> {
        let path = hunter.dir.join(Finding { number, ..Finding::default() }.folder());
        let current = (trial.clone(), run.keep_at(path.clone())?);
        let folder =
            Self { hunter, number, path, original: trial.clone(), original_run: None, current };
        folder.write().map(|()| folder)
    }

    /// Puts in a better trial, with a run in which it has failed.
    pub(super) fn replace(&mut self, trial: &Trial, run: Run) -> Result<(), Stopped> {
        let is_shorter = trial.step_count() < self.current.0.step_count();
        let old = self.hunter.runner.take_back(&self.path, self.current.1.clone())?;
        self.original_run.get_or_insert(old);
        self.current = (trial.clone(), run.keep_at(self.path.clone())?);
        if is_shorter {
            let story = self.story().collect::<Vec<_>>().join("; ");
            self.hunter.tell(&format!("{} steps: {story}", trial.step_count()));
        }
        self.write()
    }

    /// Goes back to the trial as it was found.
    pub(super) fn restore(&mut self) -> Result<(), Stopped> {
        let Some(run) = self.original_run.take() else {
            return Ok(());
        };
        self.replace(&self.original.clone(), run)?;
        self.original_run = None;
        Ok(())
    }

    /// For one that has turned out to be a known finding.
    pub(super) fn remove(self) -> Result<(), Stopped> {
        self.hunter.tally.remove_finding(self.number);
        self.hunter.tell("that is an earlier finding again");
        Ok(self.hunter.runner.take_back(&self.path, self.current.1).map(drop)?)
    }

    pub(super) fn finish(self) -> Result<(), Stopped> {
        self.hunter.tell(&format!("finding {} is in {}", self.number, self.path.display()));
        self.write()
    }

    /// Writes the scenarios, and records the finding as it is now.
    fn write(&self) -> Result<(), Stopped> {
        let (trial, verdict) = &self.current;
        let mut summary = String::new();
        self.hunter.tally.change_finding(self.number, |finding| {
            finding.run.clone_from(&verdict.findings.about.id);
            finding.steps = trial.step_count();
            finding.operations = causal_operations(trial).iter().map(ToString::to_string).collect();
            summary = finding.origin();
        });
        let text = |trial: &Trial| {
            trial.scenario(&self.hunter.capabilities, Patience::For(self.hunter.recovery)).to_toml()
        };
        for (name, text) in
            [(SCENARIO, self.commented(&text(trial), &summary)), (ORIGINAL, text(&self.original))]
        {
            let path = self.path.join(name);
            fs::write(&path, text).map_err(|error| RunError::cannot_write(&path, &error))?;
        }
        self.hunter.tally.record();
        Ok(())
    }

    /// `toml` with what has failed and the command above it, and each step's words above that step.
    fn commented(&self, toml: &str, found: &str) -> String {
        let verdict = &self.current.1;
        let comment = |line: &str| format!("# {}", Plain(line)).trim_end().to_owned() + "\n";
        let seed = self.hunter.options.seed;
        let mut text = comment(&format!(
            "Found by `resverify hunt` with seed {seed}, {found}. It fails with:"
        ));
        text.extend(verdict.failures().take(5).map(|failure| comment(&format!("  {failure}"))));
        text += &comment("Replay it with:");
        text += &comment(&format!("  {}", shell_words(&verdict.findings.about.command)));
        text.push('\n');
        let mut story = self.story();
        for line in toml.lines() {
            text.extend(story.next_if(|_| line == "[[steps]]").map(comment));
            text.extend([line, "\n"]);
        }
        text
    }

    /// The words of each step that was taken.
    fn story(&self) -> std::iter::Peekable<impl Iterator<Item = &str>> {
        let steps = self.current.1.findings.steps.iter();
        let own = steps.filter(|step| step.name.as_deref() != Some(SPARE));
        own.filter_map(|step| step.description.text.as_deref()).peekable()
    }
}
