//! What the checker found: the cells, and all else that a [`Verdict`] follows from. They are
//! stored in `verdict.json`, so a field may be added with a default, but none may change.

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::event::{About, Evidence, Nearest, ProgramRecord, Quantity, RunError, StepDescription};
use super::hunt::Hunt;
use super::known::{KnownCell, KnownProblem};
use super::latency::Arrival;
use super::number::Number;
use super::result::{Outcome, Verdict, stored_runs};
use super::sweep::{Span, Unstable};
use super::{Micros, Text};

/// The layer of a cell that holds the system's answer to an injection.
pub(crate) const INJECTION: &str = "injection";

/// The detail of a cell that is unproven because nothing is known of what the layer held.
pub(crate) const NO_BASELINE: &str = "the query before the injection failed";

/// How the `detail` of an UNREACHABLE cell begins if its evidence is a query that failed.
pub(crate) const QUERY_FAILS: &str = "the query fails";

/// The same for one whose layer had the value already.
pub(crate) const HELD_BEFORE: &str = "the layer showed this before the injection";

/// The same for one that an earlier run on the same system may have left.
pub(crate) const LEFT_EARLIER: &str =
    "an earlier run sent this too, and the layer may still have had it";

/// The same for an absence that an error message would look like too.
pub(crate) const UNVOUCHED: &str =
    "the reply has no records, and no `ok` or `missing` pattern vouches for it";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Findings {
    pub(crate) about: About,
    pub(crate) duration_us: Micros,
    /// In the order that a value travels.
    pub(crate) layers: Vec<Text>,
    /// The layer that feeds each but the first. Empty if the target names no `from`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) feeders: IndexMap<Text, Text>,
    /// The layers that show a sum, and not the value itself.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) shows: IndexMap<Text, Quantity>,
    pub(crate) errors: Vec<RunError>,
    /// The signal that ended the run early.
    pub(crate) interrupted: Option<i32>,
    pub(crate) problems: Vec<Problem>,
    /// The problems that `--known` tolerates.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) known_problems: Vec<KnownProblem>,
    pub(crate) notes: Vec<String>,
    pub(crate) steps: Vec<StepRecord>,
    pub(crate) instances: Vec<InstanceRecord>,
    pub(crate) injections: Vec<Injection>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) jobs: Vec<JobRecord>,
    /// By check, then worker, resource and layer.
    pub(crate) cells: Vec<Cell>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) nearest: Vec<Nearest>,
    /// What a sweep found, by resource, layer and value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) sweep: Vec<Span>,
    /// The values of a sweep that did not fare alike in all their tries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) unstable: Vec<Unstable>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) hunt: Option<Hunt>,
    /// The runs of a command that made several, or of a hunt's findings. It then has no cells of its own.
    #[serde(with = "stored_runs", skip_serializing_if = "Vec::is_empty")]
    pub(crate) runs: Vec<Verdict>,
}

/// One worker's resource at one layer, in one check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cell {
    /// Empty for a total.
    pub(crate) worker: Text,
    pub(crate) resource: Text,
    pub(crate) layer: Text,
    pub(crate) status: Status,
    /// `None` for a resource that was removed, or that must be as it was. At a layer that shows a
    /// sum, it is that sum.
    pub(crate) injected: Option<Text>,
    /// `None` if the layer has no value, or did not say.
    pub(crate) observed: Option<Text>,
    #[serde(default)]
    pub(crate) step: usize,
    /// The resource went wrong here, and not at the layer that feeds this one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) lost_here: bool,
    /// It failed by what the layer showed on the way, which only `throughout` judges.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) on_the_way: bool,
    /// When it showed that, counted from the start of the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shown_us: Option<Micros>,
    /// The evidence for the match is weak. `detail` says why.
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
    /// Only in the first check of the value at this layer, and only if it was seen to arrive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) arrival: Option<Arrival>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) known: Option<Box<KnownCell>>,
    /// For how long queries failed while the value was right. That time did not count.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) gap_us: Micros,
    /// Observed over injected, where that is a power of ten or of 1024.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) ratio: Option<Box<Number>>,
    /// The system's reason for a rejection, or more on why the cell has failed or is unproven.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) detail: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) evidence: Option<Evidence>,
    /// Wrong values that the layer showed before the last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) wrong_values: Vec<Text>,
}

/// How a [`Cell`](crate::Cell) has ended. It displays as in the FAILURE lines.
///
/// ```
/// use resverify::{Record, Status, Verdict};
///
/// let verdict = Verdict::of([Record::accepted("cpu", 4).observed("store", 4).unreachable("cache")]);
/// let statuses: Vec<_> = verdict.cells().map(|cell| cell.status()).collect();
/// assert_eq!(statuses, [Status::Match, Status::Unreachable]);
/// assert_eq!(Status::NotChecked.to_string(), "NOT_CHECKED");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum Status {
    /// The layer showed the injected value.
    Match,
    /// It showed another value, or said that it has none.
    Mismatch,
    /// It showed nothing.
    Unreachable,
    /// It showed the injected value, but later than `--within` allows.
    Late,
    /// It has failed in a way that `--known` tolerates.
    Known,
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

/// A failure that belongs to no cell.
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
    /// A match that is marked unproven: under `--strict`, or if an earlier run may have left it.
    UnprovenCell {
        worker: Text,
        resource: Text,
        layer: Text,
        injected: Option<Text>,
        step: usize,
        detail: Option<Text>,
    },
    /// Under `--strict`: a layer at which no value was checked.
    UncheckedLayer {
        layer: Text,
    },
    /// Under `--within`: the layer was not seen often enough to tell whether it kept the limit.
    TooCoarse {
        layer: Text,
        detail: String,
    },
    /// Under `--strict`: an entry of `--known`, as its fields, that fitted no failure.
    UnusedKnown {
        entry: String,
    },
}

impl Problem {
    /// The `status` of its FAILURE line.
    pub(crate) fn status(&self) -> &'static str {
        match self {
            Self::Unproven { .. } | Self::UnprovenCell { .. } => "UNPROVEN",
            Self::Exited { .. } => "EXITED",
            Self::Unmet { .. } => "UNMET",
            Self::NothingChecked {} => "NOTHING_CHECKED",
            Self::UncheckedLayer { .. } => "NOT_CHECKED",
            Self::TooCoarse { .. } => "TOO_COARSE",
            Self::UnusedKnown { .. } => "UNUSED",
        }
    }

    pub(crate) fn resource(&self) -> Option<&str> {
        match self {
            Self::Unproven { resource, .. } | Self::UnprovenCell { resource, .. } => Some(resource),
            _ => None,
        }
    }

    pub(crate) fn layer(&self) -> Option<&str> {
        match self {
            Self::UnprovenCell { layer, .. }
            | Self::UncheckedLayer { layer }
            | Self::TooCoarse { layer, .. } => Some(layer),
            _ => None,
        }
    }

    pub(crate) fn step(&self) -> Option<usize> {
        match self {
            Self::Unproven { step, .. }
            | Self::UnprovenCell { step, .. }
            | Self::Unmet { step, .. } => Some(*step),
            _ => None,
        }
    }
}

/// One step of the scenario that was begun.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StepRecord {
    pub(crate) step: usize,
    pub(crate) kind: Text,
    pub(crate) name: Option<Text>,
    #[serde(flatten)]
    pub(crate) description: StepDescription,
    pub(crate) began_us: Micros,
    pub(crate) ended_us: Option<Micros>,
    pub(crate) result: Outcome,
    /// Tries of an `expect`, or of the action before each, that got no answer.
    #[serde(default)]
    pub(crate) failed_tries: u64,
}

/// One start of a component.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct InstanceRecord {
    pub(crate) instance: Text,
    pub(crate) component: Text,
    pub(crate) pid: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) program: Option<Box<ProgramRecord>>,
    /// The worker whose process it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) worker: Option<Text>,
    pub(crate) started_us: Micros,
    pub(crate) ready_us: Option<Micros>,
    /// `None` if it ran until the run ended.
    pub(crate) exit: Option<ExitRecord>,
    pub(crate) exit_expected: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ExitRecord {
    pub(crate) at_us: Micros,
    pub(crate) status: String,
    pub(crate) last_lines: Vec<String>,
}

/// One job on one worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct JobRecord {
    pub(crate) job: Text,
    pub(crate) worker: Text,
    pub(crate) takes: IndexMap<Text, Text>,
    /// The step that placed it.
    pub(crate) step: usize,
    pub(crate) finished_step: Option<usize>,
}

/// One value that was sent, and the system's answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Injection {
    pub(crate) worker: Text,
    pub(crate) resource: Text,
    pub(crate) value: Option<Text>,
    pub(crate) answer: Answer,
    pub(crate) step: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sent_us: Option<Micros>,
    /// When the answer came.
    pub(crate) at_us: Micros,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Answer {
    Accepted,
    Rejected(Text),
    Unanswered,
}

impl Findings {
    /// The layers through which a value comes to `layer`, the nearest first.
    pub(crate) fn upstream_of<'a>(&'a self, layer: &'a Text) -> impl Iterator<Item = &'a Text> {
        let feeder = |layer: &&'a Text| match self.feeders.is_empty() {
            true => self.layers.iter().take_while(|other| other != layer).last(),
            false => self.feeders.get(*layer),
        };
        // The limit ends a circle in a damaged file.
        std::iter::successors(Some(layer), feeder).skip(1).take(self.layers.len())
    }

    /// The cells of each resource in each check, in the order of the layers; and each answer
    /// to an injection that has a cell, alone.
    pub(crate) fn rows(&self) -> impl Iterator<Item = &[Cell]> {
        self.cells.chunk_by(Cell::shares_row)
    }
}

impl Cell {
    pub(super) fn shares_row(&self, other: &Self) -> bool {
        // A row's cells mostly share one allocation of each name, so compare pointers first.
        let same = |a: &Text, b: &Text| Text::ptr_eq(a, b) || a == b;
        self.step == other.step
            && same(&self.resource, &other.resource)
            && same(&self.worker, &other.worker)
    }

    /// Whether it is unproven because the query before the injection failed.
    pub(crate) fn lacks_baseline(&self) -> bool {
        self.unproven && self.detail.as_deref() == Some(NO_BASELINE)
    }

    /// Whether it is unproven because an earlier run on the same system may have left the value.
    pub(super) fn may_be_left(&self) -> bool {
        self.unproven && self.detail.as_deref() == Some(LEFT_EARLIER)
    }

    /// Whether it is unproven because no pattern vouches for the reply.
    pub(crate) fn is_unvouched(&self) -> bool {
        self.unproven && self.detail.as_deref() == Some(UNVOUCHED)
    }

    /// The problem that this cell's value is proven at no layer.
    pub(super) fn unproven(&self) -> Problem {
        Problem::Unproven {
            worker: self.worker.clone(),
            resource: self.resource.clone(),
            injected: self.injected.clone(),
            step: self.step,
        }
    }

    /// The problem that it is marked unproven.
    pub(super) fn unproven_here(&self) -> Problem {
        Problem::UnprovenCell {
            worker: self.worker.clone(),
            resource: self.resource.clone(),
            layer: self.layer.clone(),
            injected: self.injected.clone(),
            step: self.step,
            detail: self.detail.clone(),
        }
    }

    pub(crate) fn failed(&self) -> bool {
        use Status::{Accepted, Late, Mismatch, Rejected, Unreachable};
        matches!(self.status, Mismatch | Unreachable | Late | Rejected | Accepted)
    }

    /// Whether the layer was checked, and does not fail the run.
    pub(crate) fn has_passed(&self) -> bool {
        matches!(self.status, Status::Match | Status::Known)
    }
}

fn is_zero(time: &Micros) -> bool {
    *time == 0
}

/// Marks the first failed cell of one resource's row.
pub(super) fn mark_loss(row: &mut [Cell]) {
    if let Some(first) = row.iter_mut().find(|cell| cell.failed()) {
        first.lost_here = true;
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Match => "MATCH",
            Self::Mismatch => "MISMATCH",
            Self::Unreachable => "UNREACHABLE",
            Self::Late => "LATE",
            Self::Known => "KNOWN",
            Self::Rejected => "REJECTED",
            Self::Refused => "REFUSED",
            Self::Accepted => "ACCEPTED",
            Self::NotChecked => "NOT_CHECKED",
            Self::Unfinished => "UNFINISHED",
        })
    }
}
