//! The verdict: what every report and the exit code are views of. It is stored as
//! `verdict.json`, so a field may be added with a default, but none may change.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::event::{About, Evidence, Nearest, RunError};
use super::number::Number;
use super::sweep::Span;
use super::{FORMAT, Micros, Text};

/// The layer of a cell that holds the system's answer to an injection.
pub(crate) const INJECTION: &str = "injection";

/// How a verification ended.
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Findings {
    pub(crate) about: About,
    pub(crate) duration_us: Micros,
    /// In the order that a value travels.
    pub(crate) layers: Vec<Text>,
    pub(crate) errors: Vec<RunError>,
    /// The signal that ended the run early.
    pub(crate) interrupted: Option<i32>,
    pub(crate) problems: Vec<Problem>,
    pub(crate) notes: Vec<String>,
    pub(crate) steps: Vec<Step>,
    pub(crate) instances: Vec<Instance>,
    pub(crate) injections: Vec<Injection>,
    /// By check, then worker, resource and layer.
    pub(crate) cells: Vec<Cell>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) nearest: Vec<Nearest>,
    /// What a sweep found, by resource, layer and value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) sweep: Vec<Span>,
    /// The runs of a command that made several. It then has no cells of its own.
    #[serde(with = "stored_runs", skip_serializing_if = "Vec::is_empty")]
    pub(crate) runs: Vec<Verdict>,
}

/// One worker's resource at one layer, in one check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cell {
    pub(crate) worker: Text,
    pub(crate) resource: Text,
    pub(crate) layer: Text,
    pub(crate) status: Status,
    /// `None` for a resource that was removed, or that must be as it was.
    pub(crate) injected: Option<Text>,
    /// `None` if the layer has no value, or did not say.
    pub(crate) observed: Option<Text>,
    #[serde(default)]
    pub(crate) step: usize,
    /// This is the first layer at which the resource went wrong.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) lost_here: bool,
    /// The layer may have held the value before it was injected.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) unproven: bool,
    /// The value matches only within the tolerance.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) inexact: bool,
    /// When the right value was first seen, counted from the start of the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) arrived_us: Option<Micros>,
    /// The same, counted from the injection's answer or a later check's start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) latency_us: Option<Micros>,
    /// Observed over injected, where that is a power of ten or of 1024.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) ratio: Option<Box<Number>>,
    /// The system's reason for a rejection, or why the cell is unreachable or unproven.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) detail: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) evidence: Option<Evidence>,
    /// Wrong values that the layer showed before the last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) wrong_values: Vec<Text>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Status {
    Match,
    Mismatch,
    Unreachable,
    /// The system refused the injection.
    Rejected,
    /// It refused, as the scenario requires.
    Refused,
    /// It accepted what the scenario requires it to refuse.
    Accepted,
    /// The layer cannot show this resource.
    NotChecked,
    /// The run ended before the cell could.
    #[default]
    Unfinished,
}

/// A failure that is no cell's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Problem {
    /// No layer shows that the injection, and not something before it, put the value there.
    Unproven {
        worker: Text,
        resource: Text,
        injected: Option<Text>,
        step: usize,
    },
    /// An exit that no step expects. `in_cells`: cells at its layers have failed too.
    Exited {
        instance: Text,
        status: String,
        last_lines: Vec<String>,
        in_cells: bool,
    },
    /// An `expect` that was not met.
    Unmet {
        step: usize,
        reason: String,
        evidence: Evidence,
    },
    NothingChecked {},
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Step {
    pub(crate) step: usize,
    pub(crate) kind: Text,
    pub(crate) name: Option<Text>,
    pub(crate) began_us: Micros,
    pub(crate) ended_us: Option<Micros>,
    pub(crate) result: Outcome,
    /// Tries of an `expect`, or of the action before each, that got no answer.
    #[serde(default)]
    pub(crate) failed_tries: u64,
}

/// One start of a component.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Instance {
    pub(crate) instance: Text,
    pub(crate) component: Text,
    pub(crate) pid: Option<i32>,
    pub(crate) started_us: Micros,
    pub(crate) ready_us: Option<Micros>,
    /// `None` if it ran until the run ended.
    pub(crate) exit: Option<Exit>,
    pub(crate) exit_expected: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Exit {
    pub(crate) at_us: Micros,
    pub(crate) status: String,
    pub(crate) last_lines: Vec<String>,
}

/// One value that was sent, and the system's answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Injection {
    pub(crate) worker: Text,
    pub(crate) resource: Text,
    pub(crate) value: Option<Text>,
    pub(crate) answer: Answer,
    pub(crate) step: usize,
    pub(crate) at_us: Micros,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Answer {
    Accepted,
    Rejected(Text),
    Unanswered,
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
        let expected = |step: &Step| &*step.kind == "expect" && step.ended_us.is_some();
        let judged = findings.cells.iter().any(|cell| cell.status != Status::NotChecked)
            || findings.steps.iter().any(expected)
            || !findings.runs.is_empty();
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
        let known = self.findings.errors.len();
        self.findings.errors.extend(errors);
        if self.findings.errors.len() > known { Self::new(self.findings) } else { self }
    }

    /// The verdicts of the single runs: its own, or those that it covers.
    pub(crate) fn runs(&self) -> &[Verdict] {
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
        Stored { format: FORMAT, totals: self.totals, findings: &self.findings }
    }
}

impl Findings {
    fn totals(&self) -> Totals {
        let total = |own: usize, count: fn(&Verdict) -> usize| {
            own + self.runs.iter().map(count).sum::<usize>()
        };
        let cells = |status| self.cells.iter().filter(|cell| cell.status == status).count();
        let any_run = |outcome| self.runs.iter().any(|run| run.outcome() == outcome);
        let result = if !self.errors.is_empty()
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
            resources: total(self.resources(), Verdict::resources),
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
        // Which worker tried a value of a sweep is chance.
        let by_worker = self.sweep.is_empty();
        rows.map(|cell| (by_worker.then_some(&cell.worker), &cell.resource))
            .collect::<HashSet<_>>()
            .len()
    }

    /// The cells of each resource in each check, in the order of the layers; and each answer
    /// to an injection that has a cell, alone.
    pub(crate) fn rows(&self) -> impl Iterator<Item = &[Cell]> {
        // A row's cells mostly share their names, which then need not be read.
        let same = |a: &Text, b: &Text| Text::ptr_eq(a, b) || a == b;
        self.cells.chunk_by(move |a, b| {
            a.step == b.step && same(&a.resource, &b.resource) && same(&a.worker, &b.worker)
        })
    }
}

impl Cell {
    /// The problem that this cell's value is proven at no layer.
    pub(super) fn unproven(&self) -> Problem {
        Problem::Unproven {
            worker: self.worker.clone(),
            resource: self.resource.clone(),
            injected: self.injected.clone(),
            step: self.step,
        }
    }

    pub(crate) fn failed(&self) -> bool {
        matches!(
            self.status,
            Status::Mismatch | Status::Unreachable | Status::Rejected | Status::Accepted
        )
    }
}

/// Marks the first failed cell of one resource's row.
pub(super) fn mark_loss(row: &mut [Cell]) {
    if let Some(first) = row.iter_mut().find(|cell| cell.failed()) {
        first.lost_here = true;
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

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Match => "MATCH",
            Self::Mismatch => "MISMATCH",
            Self::Unreachable => "UNREACHABLE",
            Self::Rejected => "REJECTED",
            Self::Refused => "REFUSED",
            Self::Accepted => "ACCEPTED",
            Self::NotChecked => "NOT_CHECKED",
            Self::Unfinished => "UNFINISHED",
        })
    }
}

/// Keeps serde out of [`Verdict`]'s public interface.
mod stored_runs {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{Findings, Verdict};

    pub(super) fn serialize<S: Serializer>(runs: &[Verdict], out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(runs.iter().map(Verdict::stored))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        input: D,
    ) -> Result<Vec<Verdict>, D::Error> {
        Ok(Vec::<Findings>::deserialize(input)?.into_iter().map(Verdict::new).collect())
    }
}
