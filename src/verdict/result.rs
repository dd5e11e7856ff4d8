//! The verdict: what every report and the exit code are views of. It is stored as
//! `verdict.json`, so a field may be added with a default, but none may change.

use std::fmt;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::event::{ALL_WORKERS, About, RunError};
use super::findings::{Cell, Findings, INJECTION, Problem, Status, StepRecord};

/// How a verification ended.
///
/// ```
/// use resverify::{Outcome, Verdict};
///
/// assert_eq!(Verdict::of([]).outcome(), Outcome::Fail);
/// assert_eq!(Verdict::from_history("no history").outcome(), Outcome::Error);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Outcome {
    /// Every value arrived, unchanged, at every layer that holds it.
    Pass,
    /// A value was changed, lost or refused, a component died, or nothing was checked.
    Fail,
    /// The run could not do its work, so there is no verdict on the system.
    Error,
}

/// The judgement of a run or of a list of [`Record`](super::Record)s.
///
/// It displays as the FAILURE, VERDICT and closing lines that the program prints, or for
/// [`Outcome::Error`], as the errors.
///
/// ```
/// use resverify::{Record, Verdict};
///
/// let verdict = Verdict::of([Record::accepted("cpu", "1e3").observed("store", 1000)]);
/// verdict.assert_pass();
/// assert!(verdict.to_string().contains("VERDICT resources=1 layers_checked=1 mismatches=0"));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub(crate) findings: Findings,
    totals: Totals,
}

/// What follows from the findings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Totals {
    result: Outcome,
    resources: usize,
    layers_checked: usize,
    mismatches: usize,
    unreachable: usize,
    rejected: usize,
}

#[derive(Serialize)]
struct Stored<'a> {
    format: u32,
    #[serde(flatten)]
    totals: Totals,
    #[serde(flatten)]
    findings: &'a Findings,
}

impl Verdict {
    /// Whether it passed, failed, or could not be reached.
    pub fn outcome(&self) -> Outcome {
        self.totals.result
    }

    /// How many resources were checked or rejected. Each worker's count on their own.
    pub fn resources(&self) -> usize {
        self.totals.resources
    }

    /// How many times a layer showed a wrong value for a resource, or said that it has none.
    pub fn mismatches(&self) -> usize {
        self.totals.mismatches
    }

    /// How many times a layer showed nothing for a resource.
    pub fn unreachable(&self) -> usize {
        self.totals.unreachable
    }

    /// How many injected values the system refused.
    pub fn rejected(&self) -> usize {
        self.totals.rejected
    }

    /// The verdict as the program stores it in `verdict.json`.
    pub fn to_json(&self) -> String {
        // Every key is a string and no value can refuse, so this cannot fail.
        serde_json::to_string(&self.stored()).unwrap_or_default()
    }

    pub(crate) fn layers_checked(&self) -> usize {
        self.totals.layers_checked
    }

    /// The only way to make a verdict, so that its outcome always follows from its findings.
    pub(crate) fn new(mut findings: Findings) -> Self {
        let expected = |step: &StepRecord| &*step.kind == "expect" && step.ended_us.is_some();
        let is_judged = |cell: &Cell| match cell.status {
            // A refusal that is tolerated has put nothing to the test.
            Status::Known => &*cell.layer != INJECTION,
            status => status != Status::NotChecked,
        };
        let judged = findings.cells.iter().any(is_judged)
            || findings.steps.iter().any(expected)
            || !findings.runs.is_empty()
            || findings.hunt.as_ref().is_some_and(|hunt| hunt.judged > 0);
        if !judged && findings.errors.is_empty() && findings.problems.is_empty() {
            findings.problems.push(Problem::NothingChecked {});
        }
        let totals = findings.totals();
        Self { findings, totals }
    }

    /// A verdict on a run that could not be made or read.
    pub(crate) fn of_error(about: About, error: RunError) -> Self {
        Self::new(Findings { about, errors: vec![error], ..Findings::default() })
    }

    /// The verdict with `errors` added, of which any makes it an ERROR.
    pub(crate) fn with_errors(mut self, errors: impl IntoIterator<Item = RunError>) -> Self {
        let mut errors = errors.into_iter().peekable();
        if errors.peek().is_none() {
            return self;
        }
        self.findings.errors.extend(errors);
        Self::new(self.findings)
    }

    /// The verdicts of the single runs: its own, or those that it covers.
    pub(crate) fn single_runs(&self) -> &[Verdict] {
        if self.findings.runs.is_empty() { std::slice::from_ref(self) } else { &self.findings.runs }
    }

    /// Reads a `verdict.json`.
    pub(crate) fn from_json(json: &[u8]) -> Result<Self, String> {
        super::history::check_format(json)?;
        let unreadable = |error| format!("the verdict cannot be read: {error}");
        let totals: Totals = serde_json::from_slice(json).map_err(unreadable)?;
        let verdict = Self::new(serde_json::from_slice(json).map_err(unreadable)?);
        if verdict.totals != totals {
            return Err("the verdict's result and counts do not follow from its cells".into());
        }
        Ok(verdict)
    }

    fn stored(&self) -> Stored<'_> {
        Stored {
            format: self.findings.about.format(),
            totals: self.totals,
            findings: &self.findings,
        }
    }
}

impl Findings {
    fn totals(&self) -> Totals {
        let total = |own: usize, count: fn(&Verdict) -> usize| {
            own + self.runs.iter().map(count).sum::<usize>()
        };
        let cells = |status| self.cells.iter().filter(|cell| cell.status == status).count();
        let any_run = |outcome| self.runs.iter().any(|run| run.outcome() == outcome);
        // What else went wrong in a hunt does not undo a loss that it has found.
        let has_lost = |run: &Verdict| run.failures().next().is_some();
        let has_finding = self.hunt.is_some() && self.runs.iter().any(has_lost);
        let result = if has_finding && self.interrupted.is_none() {
            Outcome::Fail
        } else if !self.errors.is_empty()
            || cells(Status::Unfinished) > 0
            || any_run(Outcome::Error)
        {
            Outcome::Error
        } else if self.cells.iter().any(Cell::failed)
            || !self.problems.is_empty()
            || any_run(Outcome::Fail)
        {
            Outcome::Fail
        } else {
            Outcome::Pass
        };
        Totals {
            result,
            resources: match &self.hunt {
                Some(hunt) => hunt.resources,
                None => total(self.resources(), Verdict::resources),
            },
            layers_checked: self
                .runs
                .iter()
                .map(Verdict::layers_checked)
                .fold(self.layers.len(), Ord::max),
            mismatches: total(cells(Status::Mismatch), Verdict::mismatches),
            unreachable: total(cells(Status::Unreachable), Verdict::unreachable),
            rejected: total(cells(Status::Rejected), Verdict::rejected),
        }
    }

    fn resources(&self) -> usize {
        let rows = self.rows().flat_map(<[Cell]>::first);
        // Records have no steps, and each counts even if its name comes twice.
        if self.steps.is_empty() {
            return rows.count();
        }
        // A sweep spreads one resource's values over its workers, so it counts each name once.
        let by_worker = self.sweep.is_empty();
        rows.filter(|cell| &*cell.worker != ALL_WORKERS)
            .map(|cell| (by_worker.then_some(&cell.worker), &cell.resource))
            .collect::<HashSet<_>>()
            .len()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "PASS",
            Self::Fail => "FAIL",
            Self::Error => "ERROR",
        })
    }
}

/// Keeps serde out of [`Verdict`]'s public interface.
pub(super) mod stored_runs {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{Findings, Verdict};

    pub(crate) fn serialize<S: Serializer>(runs: &[Verdict], out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(runs.iter().map(Verdict::stored))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        input: D,
    ) -> Result<Vec<Verdict>, D::Error> {
        Ok(Vec::<Findings>::deserialize(input)?.into_iter().map(Verdict::new).collect())
    }
}
