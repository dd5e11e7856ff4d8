//! The public API beyond the verdict itself: its typed parts, rules for records, and whole runs.

mod cell;
mod error;
mod problem;
mod rules;
mod run;

use std::path::Path;

pub use self::cell::{Cell, Evidence};
pub use self::error::{Error, ErrorKind};
pub use self::problem::{Problem, ProblemKind};
pub use self::rules::Rules;
pub use self::run::Run;
use crate::report::{stored, terminal};
use crate::verdict::{Outcome, Verdict};

impl Verdict {
    /// Judges what a command has stored, as `resverify check` does: the directory of one run, of
    /// several, of a sweep or of a hunt. The path of a `history.jsonl` or a `verdict.json` works too.
    ///
    /// ```
    /// use resverify::{Outcome, Verdict};
    ///
    /// let verdict = Verdict::from_dir("testdata/release-0.1/several")?;
    /// assert_eq!((verdict.outcome(), verdict.runs().len()), (Outcome::Fail, 4));
    /// # Ok::<(), resverify::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Io`] if the file cannot be read at all. One that is damaged gives a verdict
    /// whose outcome is [`Outcome::Error`].
    pub fn from_dir(dir: impl AsRef<Path>) -> Result<Self, Error> {
        stored::open(dir.as_ref()).map_err(|error| Error::new(ErrorKind::Io, error.to_string()))
    }

    /// Every cell, in the order of the FAILURE lines. Those of its [runs](Self::runs) are among them.
    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        let runs = self.all_runs().into_iter();
        runs.flat_map(|run| run.findings.cells.iter().map(move |cell| Cell { run, cell }))
    }

    /// The cells that fail the run.
    pub fn failed_cells(&self) -> impl Iterator<Item = Cell<'_>> {
        self.cells().filter(|cell| cell.cell.failed())
    }

    /// The failures that belong to no cell, those of its [runs](Self::runs) too.
    pub fn problems(&self) -> impl Iterator<Item = Problem<'_>> {
        let runs = self.all_runs().into_iter();
        runs.flat_map(|run| {
            run.findings.problems.iter().map(move |problem| Problem { run, problem })
        })
    }

    /// The message of each cause of [`Outcome::Error`].
    pub fn errors(&self) -> impl Iterator<Item = &str> {
        self.all_runs().into_iter().flat_map(|run| &run.findings.errors).map(|it| &*it.message)
    }

    /// The verdict of each run of a command that made several, or of each finding of a hunt.
    /// It is empty for a single run.
    pub fn runs(&self) -> &[Self] {
        &self.findings.runs
    }

    /// What tells this run from the others of its command: the name of its folder.
    pub fn name(&self) -> Option<&str> {
        self.findings.about.name.as_deref()
    }

    /// Fails a test unless the outcome is [`Outcome::Pass`].
    ///
    /// ```should_panic
    /// use resverify::{Record, Verdict};
    ///
    /// // "mem is right at store and wrong at cache"
    /// Verdict::of([Record::accepted("mem", 8.5).observed("store", 8.5).observed("cache", 8)]).assert_pass();
    /// ```
    ///
    /// # Panics
    ///
    /// With the table and the diagnosis that the program would print, and the FAILURE lines.
    #[track_caller]
    pub fn assert_pass(&self) {
        let outcome = self.outcome();
        assert!(
            outcome == Outcome::Pass,
            "the verdict is {outcome}\n\n{}",
            terminal::explanation(self)
        );
    }
}
