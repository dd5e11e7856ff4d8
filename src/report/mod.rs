//! Views of a verdict, one file for each format.

mod html;
pub(crate) mod job_summary;
mod junit;
mod markup;
mod outline;
pub(crate) mod progress;
pub(crate) mod stored;
pub(crate) mod terminal;
#[cfg(test)]
mod tests;
mod words;

use std::fs;
use std::path::Path;

use crate::verdict::event::RunError;
use crate::verdict::{Outcome, Verdict};

pub(crate) const HISTORY: &str = "history.jsonl";
const VERDICT: &str = "verdict.json";
const JUNIT: &str = "junit.xml";
const PAGE: &str = "report.html";

/// How much a person wants to be told.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

type Render = fn(&Verdict) -> String;

/// The files that every run leaves beside its history.
const FILES: [(&str, Render); 3] =
    [(VERDICT, |verdict| verdict.to_json() + "\n"), (JUNIT, junit::render), (PAGE, html::render)];

/// Of many rounds, only those that went wrong are worth their logs and reports.
pub(crate) fn keeps_only_history(run: &Verdict) -> bool {
    run.findings.about.round.is_some() && run.outcome() == Outcome::Pass
}

/// Removes an earlier run's reports, which would pass for those of a run that is killed.
pub(crate) fn remove_all(dir: &Path) {
    for (name, _) in FILES {
        let _ = fs::remove_file(dir.join(name));
    }
}

/// Writes every report that can be written. If one cannot, the verdict becomes an error, and
/// the others say so.
pub(crate) fn write_all(dir: &Path, verdict: Verdict) -> Verdict {
    let write_each = |verdict: &Verdict| -> Vec<RunError> {
        FILES
            .iter()
            .filter_map(|(name, render)| write(&dir.join(name), &render(verdict)).err())
            .collect()
    };
    let errors = write_each(&verdict);
    if errors.is_empty() {
        return verdict;
    }
    remove_all(dir);
    let verdict = verdict.with_errors(errors);
    write_each(&verdict);
    verdict
}

/// A reader sees the whole file or none of it.
fn write(path: &Path, text: &str) -> Result<(), RunError> {
    let partial = path.with_added_extension("partial");
    fs::write(&partial, text).and_then(|()| fs::rename(&partial, path)).map_err(|error| {
        let _ = fs::remove_file(&partial);
        RunError::cannot_write(path, &error)
    })
}
