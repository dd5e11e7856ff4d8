//! The steps of a scenario.

use std::num::NonZeroUsize;

use indexmap::IndexMap;
use schemars::JsonSchema;

use crate::config::action::Action;
use crate::config::scalar::{SignalName, Time, WordOr};
use crate::config::worker::WORKER;
use crate::source::At;
use crate::template::tree::Tree;
use crate::template::{PatternTemplate, TextTemplate};

/// Values for the target's variables.
pub(crate) type Settings = IndexMap<String, Tree>;

/// The name of one of the target's `actions`, or actions written in place.
pub(crate) type Actions = At<WordOr<Action>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Step {
    pub(crate) kind: StepKind,
    /// The workers that it is for. Empty for all.
    pub(crate) only: Vec<At<WorkerChoice>>,
    pub(crate) name: Option<String>,
    pub(crate) after: Option<Time>,
    pub(crate) timeout: Option<Time>,
}

/// After adding a kind, follow the compiler, and read its keys in `StepKeys::take_kinds`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum StepKind {
    Worker(WorkerAction),
    Inject(Inject),
    Check(Check),
    Start { component: At<String>, launch: Launch },
    Stop { instance: At<String>, signal: Option<SignalName> },
    Restart { instance: At<String>, signal: Option<SignalName>, launch: Launch },
    Pause(At<String>),
    Resume(At<String>),
    Link { link: At<String>, change: LinkChange },
    Place { job: At<String>, takes: Vec<At<String>> },
    Finish(At<String>),
    Do(Actions),
    Expect(Box<Expect>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum WorkerChoice {
    /// From 1.
    Number(NonZeroUsize),
    Name(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LinkChange {
    /// Resets its connections, and every new one.
    Cut,
    /// Holds all bytes back.
    Stall,
    /// Its present connections go silent for good.
    Orphan,
    /// Delays each direction.
    Lag(Time),
    /// Ends a cut, a stall and a lag.
    Heal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(rename_all = "lowercase")]
pub(crate) enum WorkerAction {
    Join,
    Leave,
    Silence,
    Resume,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Inject {
    pub(crate) values: Injected,
    pub(crate) remove: Vec<At<String>>,
    pub(crate) rejected: Vec<At<String>>,
    pub(crate) may_fail: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Injected {
    /// The run's values.
    Given,
    /// The run's values, altered to differ from every earlier injection.
    Next,
    Pairs(Vec<At<String>>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Check {
    pub(crate) hold: Option<Time>,
    pub(crate) layers: Option<Vec<At<String>>>,
    /// Which to watch where a component has several.
    pub(crate) instances: Vec<At<String>>,
    pub(crate) each: Option<Actions>,
    pub(crate) throughout: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Launch {
    pub(crate) set: Settings,
    pub(crate) ready: bool,
    pub(crate) alias: Option<At<String>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Expect {
    pub(crate) subject: Subject,
    pub(crate) status: Option<i32>,
    pub(crate) matches: Vec<PatternTemplate>,
    pub(crate) equals: Option<TextTemplate>,
    pub(crate) count: Option<u64>,
    pub(crate) hold: Option<Time>,
    pub(crate) each: Option<Actions>,
    pub(crate) alias: Option<At<String>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Subject {
    Reply(Actions),
    Log(At<String>),
    Files(TextTemplate),
    Exit(At<String>),
}

impl StepKind {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Worker(_) => "worker",
            Self::Inject(_) => "inject",
            Self::Check(_) => "check",
            Self::Start { .. } => "start",
            Self::Stop { .. } => "stop",
            Self::Restart { .. } => "restart",
            Self::Pause(_) => "pause",
            Self::Resume(_) => "resume",
            Self::Link { change, .. } => change.name(),
            Self::Place { .. } => "place",
            Self::Finish(_) => "finish",
            Self::Do(_) => "do",
            Self::Expect(_) => "expect",
        }
    }

    /// Whether it adds to the verdict.
    pub(crate) fn judges(&self) -> bool {
        matches!(self, Self::Check(_) | Self::Expect(_))
    }

    /// Whether `only` can narrow it to some workers.
    pub(crate) fn is_for_workers(&self) -> bool {
        match self {
            Self::Worker(_)
            | Self::Inject(_)
            | Self::Check(_)
            | Self::Place { .. }
            | Self::Finish(_)
            | Self::Do(_)
            | Self::Expect(_) => true,
            Self::Start { .. }
            | Self::Stop { .. }
            | Self::Restart { .. }
            | Self::Pause(_)
            | Self::Resume(_) => self.subject() == Some(WORKER),
            Self::Link { .. } => false,
        }
    }

    /// The component or instance that it starts, stops, pauses or resumes.
    pub(crate) fn process(&self) -> Option<&At<String>> {
        match self {
            Self::Start { component: name, .. }
            | Self::Stop { instance: name, .. }
            | Self::Restart { instance: name, .. }
            | Self::Pause(name)
            | Self::Resume(name) => Some(name),
            _ => None,
        }
    }

    /// What the workers do, or the instance, link, job or named action that it is about.
    pub(crate) fn subject(&self) -> Option<&str> {
        match self {
            Self::Worker(action) => Some(action.name()),
            Self::Start { component: name, .. }
            | Self::Stop { instance: name, .. }
            | Self::Restart { instance: name, .. }
            | Self::Pause(name)
            | Self::Resume(name)
            | Self::Link { link: name, .. }
            | Self::Place { job: name, .. }
            | Self::Finish(name) => Some(name),
            Self::Do(At { value: WordOr::Word(name), .. }) => Some(name),
            Self::Inject(_) | Self::Check(_) | Self::Do(_) | Self::Expect(_) => None,
        }
    }
}

impl Step {
    /// Its own name, or else what it is about.
    pub(crate) fn title(&self) -> Option<String> {
        self.name.clone().or_else(|| self.kind.subject().map(String::from))
    }
}

impl LinkChange {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Cut => "cut",
            Self::Stall => "stall",
            Self::Orphan => "orphan",
            Self::Lag(_) => "lag",
            Self::Heal => "heal",
        }
    }
}

impl WorkerAction {
    pub(crate) const ALL: [Self; 4] = [Self::Join, Self::Leave, Self::Silence, Self::Resume];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Join => "join",
            Self::Leave => "leave",
            Self::Silence => "silence",
            Self::Resume => "resume",
        }
    }
}

impl Check {
    pub(crate) fn covers(&self, layer: &str) -> bool {
        self.layers.as_ref().is_none_or(|layers| layers.iter().any(|name| name.value == layer))
    }
}

impl From<StepKind> for Step {
    fn from(kind: StepKind) -> Self {
        Self { kind, only: Vec::new(), name: None, after: None, timeout: None }
    }
}

impl From<Injected> for Inject {
    fn from(values: Injected) -> Self {
        Self { values, remove: Vec::new(), rejected: Vec::new(), may_fail: false }
    }
}

impl From<Subject> for Expect {
    fn from(subject: Subject) -> Self {
        Self {
            subject,
            status: None,
            matches: Vec::new(),
            equals: None,
            count: None,
            hold: None,
            each: None,
            alias: None,
        }
    }
}

impl Default for Launch {
    fn default() -> Self {
        Self { set: Settings::new(), ready: true, alias: None }
    }
}
