//! Follows a command that makes several runs, and gathers their verdicts.

use super::Checker;
use crate::verdict::Verdict;
use crate::verdict::event::{About, RunError};

/// The runs that a command has planned. Each has a history of its own.
#[derive(Default)]
pub(super) struct PlannedRuns {
    runs: Vec<About>,
    /// How many have begun.
    begun: usize,
}

impl PlannedRuns {
    pub(super) fn list(&mut self, runs: Vec<About>) -> Result<(), &'static str> {
        if !self.runs.is_empty() {
            return Err("runs are planned twice");
        }
        if !runs.iter().all(|run| !run.id.is_empty() && run.name.as_deref().is_some_and(is_folder))
        {
            return Err("a planned run has no id, or a name that is no folder's");
        }
        self.runs = runs;
        Ok(())
    }

    pub(super) fn begin(&mut self, name: &str) -> Result<(), &'static str> {
        let next = self.runs.get(self.begun).filter(|run| run.name.as_deref() == Some(name));
        next.ok_or("a run begins out of turn")?;
        self.begun += 1;
        Ok(())
    }
}

impl Checker {
    /// Adds the verdict of each run that has begun. `judge` finds it by the run's name.
    pub(super) fn collect_runs(&mut self, mut judge: impl FnMut(&str) -> Option<Verdict>) {
        let PlannedRuns { runs, begun } = std::mem::take(&mut self.planned);
        let (all, findings) = (runs.len(), &mut self.findings);
        for about in runs.into_iter().take(begun) {
            let verdict = match about.name.as_deref().and_then(&mut judge) {
                Some(verdict) if verdict.findings.about.id == about.id => verdict,
                Some(_) => Verdict::of_error(about, RunError::new(NOT_ITS_OWN)),
                None => Verdict::of_error(about, RunError::new(MISSING)),
            };
            findings.interrupted = findings.interrupted.or(verdict.findings.interrupted);
            findings.runs.push(verdict);
        }
        if begun < all {
            let unmade = all - begun;
            findings.errors.push(RunError::new(format!("{unmade} of {all} runs were not made")));
        }
    }
}

const MISSING: &str = "the history in the run's folder is missing";
const NOT_ITS_OWN: &str = "the history in the run's folder is damaged, or another run's";

/// A name from a stored file must not lead out of the directory.
fn is_folder(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric()) && !name.contains('/')
}
