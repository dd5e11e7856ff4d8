//! What a run records: the lines of `history.jsonl`.
//!
//! These types are a stored format. A field may be added with a default; anything else
//! needs a new [`FORMAT`](super::FORMAT) and a migration.

use std::fmt::Display;
use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::compare::Comparison;
use super::condition::{Attempt, Condition};
use super::hunt::Hunt;
use super::known::KnownEntry;
use super::latency::Within;
use super::names::Names;
use super::range::Ranges;
use super::sweep::SweepTerms;
use super::{Micros, Text, wire};

/// The version of the rules by which a check or an `expect` ends. resverify 0.1 recorded none.
pub(crate) const RULES: u32 = 2;

/// One line of a history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// On the first line only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) format: Option<u32>,
    pub(crate) at: Micros,
    pub(crate) event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    RunStarted {
        about: Box<About>,
        layers: Vec<LayerRules>,
    },
    /// The command makes these runs, in this order. Each has its own history, in its folder.
    RunsPlanned {
        runs: Vec<About>,
    },
    /// It is this planned run's turn.
    NextRun {
        name: String,
    },
    /// The run is a sweep, so its verdict gets a map that is drawn from the cells.
    SweepStarted(SweepTerms),
    /// The command is a hunt, and this is how it stands. It replaces the one before.
    Hunted(Box<Hunt>),
    /// `step` counts from 1, on through the `finally` steps.
    StepStarted {
        step: usize,
        kind: Text,
        name: Option<Text>,
        #[serde(flatten)]
        description: StepDescription,
    },
    StepEnded {},
    /// From here on, all that each instance shows is kept for checks that judge `throughout`.
    WatchStarted {},
    /// Earlier runs on the same system sent these values. At `layers`, this run's workers cannot
    /// be told from theirs.
    SentEarlier {
        layers: Vec<Text>,
        values: IndexMap<Text, Vec<Text>>,
    },

    InstanceStarted {
        instance: Text,
        component: Text,
        pid: Option<i32>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        program: Option<Box<ProgramRecord>>,
        /// The worker whose process it is.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        worker: Option<Text>,
    },
    InstanceReady {
        instance: Text,
    },
    /// A step has named this instance's end, before or after it came.
    ExitExpected {
        instance: Text,
    },
    InstanceExited {
        instance: Text,
        status: String,
        last_lines: Vec<String>,
    },

    /// Announces an injection. The looks up to [`Event::Marked`] show what was held before.
    InjectionPrepared {
        changes: Vec<Change>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        must_refuse: Vec<Text>,
        #[serde(default, skip_serializing_if = "InjectionTerms::is_ordinary")]
        terms: InjectionTerms,
        /// Layers that a fault keeps from being asked. What they last showed stands for them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        unasked: Vec<Text>,
    },
    /// For the announced values, only lines that begin after this count.
    Marked {},
    /// The system's answer to one worker. A name that is not listed was accepted.
    Answered {
        worker: Text,
        #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
        rejected: IndexMap<Text, String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        unanswered: Vec<Text>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        sent: Option<SendTimes>,
    },

    /// The system has accepted a job, which takes these amounts of the worker's resources.
    JobPlaced {
        job: Text,
        worker: Text,
        takes: IndexMap<Text, Text>,
    },
    JobFinished {
        job: Text,
    },

    CheckStarted(CheckTerms),
    Looked(Observation),
    CheckEnded {},
    /// Helps to explain a cell of the check that has just ended, and decides nothing.
    CameNearest(Nearest),

    ExpectStarted(Condition),
    Tried(Attempt),
    ExpectEnded {},

    /// Something that a reader should know, and that decides nothing.
    Noted {
        message: String,
    },
    /// The run could not do its work.
    Erred(RunError),
    Interrupted {
        signal: i32,
    },
    /// `entries` is the number of lines before this one.
    RunEnded {
        entries: u64,
    },
}

/// What was run, for the reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct About {
    /// Tells a run from the others of one command, and is the name of its folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<String>,
    /// Tells a run from every other, those of an earlier command too.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) id: String,
    pub(crate) target: String,
    /// What stands in brackets before each line, if not `resverify`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) scenario: Option<String>,
    /// The value that the run has of each `--matrix` variable.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) setting: IndexMap<String, String>,
    /// Which of the `--repeat` runs it is, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) round: Option<usize>,
    /// What a PASS of the scenario does not show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) not_covered: Option<String>,
    /// The arguments that repeat the run, the program's name first.
    pub(crate) command: Vec<String>,
    pub(crate) dir: String,
    /// In RFC 3339.
    pub(crate) started: String,
    pub(crate) version: String,
    pub(crate) workers: usize,
    /// How many steps judge.
    pub(crate) judging_steps: usize,
    /// A PASS also needs a proven value at every layer, and no unproven cell.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) strict: bool,
    /// The run uses events or rules that format 1 does not have.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) extended: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) known: Vec<KnownEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) within: Option<Within>,
    /// The directory of the kept run on whose system it was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) attached_to: Option<String>,
    /// The paths of the programs that the target's variables name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) programs: Vec<String>,
}

/// When one worker's values were sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SendTimes {
    pub(crate) first: Micros,
    /// Those that were sent after that, each on its own.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) later: IndexMap<Text, Micros>,
}

impl SendTimes {
    pub(super) fn of(&self, resource: &str) -> Micros {
        self.later.get(resource).copied().unwrap_or(self.first)
    }
}

/// The program of a component. Each field is `None` where it is not known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ProgramRecord {
    pub(crate) version: Option<String>,
    pub(crate) path: Option<String>,
    /// In bytes. It tells two builds of one version apart.
    pub(crate) size: Option<u64>,
}

/// What a step does, for the reports. It decides nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StepDescription {
    /// In words, such as "cut scheduler from apiserver". resverify 0.1 recorded none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) text: Option<Text>,
    /// The link, instance or job that it is about, or what the workers do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) subject: Option<Text>,
    /// For a `pause` or `resume`: the instance that the subject stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) instance: Option<Text>,
    /// The workers that it is for, if not all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) workers: Vec<Text>,
}

/// All that is needed to judge one layer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LayerRules {
    pub(crate) name: Text,
    pub(crate) watch: Watch,
    pub(crate) times: Times,
    /// The layer applies all values of one injection at once.
    pub(crate) whole: bool,
    /// The resources that it holds, if not all.
    pub(crate) only: Option<Names>,
    pub(crate) skip: Names,
    pub(crate) comparison: Comparison,
    /// The layer that feeds it, if the target names one. Otherwise that is the one before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) from: Option<Text>,
    #[serde(default, skip_serializing_if = "Quantity::is_value")]
    pub(crate) shows: Quantity,
    #[serde(default, skip_serializing_if = "Source::is_instance")]
    pub(crate) source: Source,
    /// For a probe: the numbers that it can check.
    #[serde(default, skip_serializing_if = "Ranges::is_unlimited")]
    pub(crate) range: Ranges,
    /// For a probe: it checks text too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) probes_text: bool,
}

/// Where a layer's evidence comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    /// One instance in each check, if any is known.
    #[default]
    Instance,
    /// Each worker's own process.
    Workers,
    /// A stream, which may break and be opened again.
    Stream,
}

impl Source {
    pub(crate) fn is_instance(&self) -> bool {
        *self == Self::Instance
    }
}

/// What a probe shows before a number that does not fit, and before a text that does not.
pub(crate) const DOES_NOT_FIT: [&str; 2] = ["<", "!="];

/// What a layer shows of a resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Quantity {
    /// What the worker reported.
    #[default]
    Value,
    /// What the worker's jobs take together.
    Used,
    /// The value, less what is used.
    Free,
    /// The sum of all workers' values.
    Total,
}

/// Stands in place of a worker's name for a total.
pub(crate) const ALL_WORKERS: &str = "";

impl Quantity {
    pub(crate) fn is_value(&self) -> bool {
        *self == Self::Value
    }
}

/// How a layer is observed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Watch {
    /// `removals`: the log also says when a resource is gone.
    Tail {
        removals: bool,
    },
    Poll,
    Probe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Times {
    pub(crate) settle: Micros,
    pub(crate) grace: Micros,
    pub(crate) timeout: Micros,
}

/// Names and values, in the order given. `None` removes a resource.
pub(crate) type Values = IndexMap<Text, Option<Text>>;

/// What one worker injects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) worker: Text,
    pub(crate) values: Values,
}

/// How an injection's rules differ from the ordinary ones, which are the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct InjectionTerms {
    /// Later checks leave out all that was injected before this.
    pub(crate) judged_alone: bool,
    /// A refusal is REFUSED, which fails nothing, instead of REJECTED.
    pub(crate) may_be_refused: bool,
    /// At a layer that held another value, zero is a wrong value and has only `grace`. Ordinarily
    /// it means that the value has not arrived yet.
    pub(crate) change_to_zero_is_wrong: bool,
    /// A value that is proven at no layer does not fail the run.
    pub(crate) may_be_unproven: bool,
    /// A value that gets no answer may have been taken or not, and is no error.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) may_fail: bool,
}

impl InjectionTerms {
    /// A sweep tries many values, each just after an ordinary one, and expects some to fail.
    pub(crate) const SWEEP: Self = Self {
        judged_alone: true,
        may_be_refused: true,
        change_to_zero_is_wrong: true,
        may_be_unproven: true,
        may_fail: false,
    };

    fn is_ordinary(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct CheckTerms {
    /// The layers to check, each with the instance behind it where one is known.
    pub(crate) layers: IndexMap<Text, Option<Text>>,
    /// The check comes straight after an injection, so times run from its answers.
    pub(crate) follows_injection: bool,
    /// Lengthens `settle` to this.
    pub(crate) hold: Option<Micros>,
    /// Replaces the layers' `timeout`.
    pub(crate) timeout: Option<Micros>,
    /// See [`RULES`].
    #[serde(default)]
    pub(crate) rules: u32,
    /// The workers to check, if not all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) workers: Vec<Text>,
    /// Also judges all that each instance showed since the check before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) throughout: bool,
    /// A fault came before, so a log may have missed two changes that cancel each other.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) after_fault: bool,
    /// Layers that this system cannot show, each with the reason. They are not in `layers`.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) unavailable: IndexMap<Text, Text>,
}

/// One round of queries, or a log read to its end. It lists only what has changed since
/// the look before, in the same check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Observation {
    pub(crate) layer: Text,
    /// Whose log or stream was read. After [`Event::WatchStarted`], also who was asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) instance: Option<Text>,
    /// With lines of a stream: how often that had been opened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) opening: Option<usize>,
    pub(crate) began: Micros,
    /// The log ends in an unfinished line, which began after this moment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) whole_until: Option<Micros>,
    /// The log had none of these lines yet at this moment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) quiet_until: Option<Micros>,
    /// The round of queries before this one began then. It had an answer for every cell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) previous: Option<Micros>,
    /// It only tells when values arrived, and has no evidence.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) timing_only: bool,
    /// The query failed, for all cells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) failed: Option<Evidence>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) sightings: Vec<Sighting>,
}

/// The values of one worker in one log line or reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sighting {
    #[serde(deserialize_with = "wire::text")]
    pub(crate) worker: Text,
    #[serde(with = "wire::shows")]
    pub(crate) shows: Vec<(Text, Shown)>,
    pub(crate) evidence: Evidence,
    /// The line was begun before the latest mark.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) before_mark: bool,
    /// The reply had no records, and no `ok` or `missing` pattern vouches for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) unvouched: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Shown {
    Value(#[serde(deserialize_with = "wire::text")] Text),
    /// The layer says that it has no such resource.
    Absent,
    /// One reply gave several values.
    Conflict(Vec<Text>),
    /// The query for this cell failed.
    Unknown,
}

/// The lines of a log that come nearest to a value that none of them shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Nearest {
    pub(crate) step: usize,
    pub(crate) worker: Text,
    pub(crate) resource: Text,
    pub(crate) layer: Text,
    pub(crate) evidence: Vec<Evidence>,
}

/// Where something was seen: a file and line, or a query; and the line or the answer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Evidence {
    #[serde(deserialize_with = "wire::text")]
    pub(crate) source: Text,
    #[serde(deserialize_with = "wire::text")]
    pub(crate) text: Text,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub(crate) struct RunError {
    pub(crate) message: String,
    /// Output or log lines that show the cause.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) detail: Vec<String>,
}

impl RunError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), detail: Vec::new() }
    }

    pub(crate) fn cannot_write(path: &Path, why: &impl Display) -> Self {
        Self::new(format!("cannot write {}: {why}", path.display()))
    }

    pub(crate) fn with_detail(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.detail.extend(lines);
        self
    }

    /// Puts what was being done in front of the message.
    pub(crate) fn during(mut self, work: impl Display) -> Self {
        self.message = format!("{work}: {}", self.message);
        self
    }
}

impl About {
    /// The oldest format that can hold the run, so that as many versions as possible read it.
    pub(crate) fn format(&self) -> u32 {
        let has_new_rules = self.strict || !self.known.is_empty() || self.within.is_some();
        if has_new_rules || self.extended || self.attached_to.is_some() { 2 } else { 1 }
    }
}

impl Default for Times {
    fn default() -> Self {
        Self { settle: 250_000, grace: 1_000_000, timeout: 15_000_000 }
    }
}

impl LayerRules {
    /// A layer that holds every resource, and has no units or tolerance.
    pub(super) fn plain(name: Text) -> Self {
        Self {
            name,
            watch: Watch::Poll,
            times: Times::default(),
            whole: false,
            only: None,
            skip: Names::default(),
            comparison: Comparison::default(),
            from: None,
            shows: Quantity::Value,
            source: Source::Instance,
            range: Ranges::default(),
            probes_text: false,
        }
    }

    /// Whether the layer can show `value` for `resource`, or with `None`, its removal.
    pub(crate) fn can_show(&self, resource: &str, value: Option<&str>) -> bool {
        let visible = match (self.watch, value) {
            (Watch::Tail { removals }, None) => removals,
            (Watch::Probe, Some(value)) => match self.comparison.injected(resource, value) {
                Ok(number) => self.range.contains(resource, &number),
                Err(_) => self.probes_text,
            },
            _ => true,
        };
        visible && self.holds(resource)
    }

    pub(crate) fn holds(&self, resource: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(resource))
            && !self.skip.contains(resource)
    }

    /// Whether the checker of resverify 0.1 would not know its rules.
    pub(crate) fn needs_format_2(&self) -> bool {
        !(self.shows.is_value() && self.source.is_instance() && self.range.is_unlimited())
            || self.probes_text
            || self.comparison.numbers.is_some()
    }

    pub(crate) fn is_tailed(&self) -> bool {
        matches!(self.watch, Watch::Tail { .. })
    }
}
