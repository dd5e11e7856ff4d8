//! Views of a verdict, one file for each format.

mod document;
pub(crate) mod stored;
pub(crate) mod terminal;
pub(crate) mod words;

// The library needs only those above.
#[cfg(feature = "cli")]
mod files;
#[cfg(feature = "cli")]
mod html;
#[cfg(feature = "cli")]
pub(crate) mod job_summary;
#[cfg(feature = "cli")]
mod junit;
#[cfg(feature = "cli")]
mod markup;
#[cfg(feature = "cli")]
pub(crate) mod progress;
#[cfg(feature = "cli")]
mod templates;
#[cfg(all(test, feature = "cli"))]
mod tests;

#[cfg(feature = "cli")]
pub(crate) use self::files::{remove, remove_all, write_all, write_all_with};
use crate::verdict::{Outcome, Verdict};

pub(crate) const HISTORY: &str = "history.jsonl";
const VERDICT: &str = "verdict.json";
const JUNIT: &str = "junit.xml";
const PAGE: &str = "report.html";

/// How much is printed: `-q`, the default, or `-v`.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

/// A round of `--repeat` that passed keeps no logs or reports.
pub(crate) fn keeps_only_history(run: &Verdict) -> bool {
    run.findings.about.round.is_some() && run.outcome() == Outcome::Pass
}
