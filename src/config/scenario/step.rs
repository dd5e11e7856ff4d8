//! The steps of a scenario.

use indexmap::IndexMap;
use schemars::JsonSchema;

use crate::config::action::Action;
use crate::config::scalar::{SignalName, Time, WordOr};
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
    Do(Actions),
    Expect(Box<Expect>),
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
            Self::Do(_) => "do",
            Self::Expect(_) => "expect",
        }
    }

    /// Whether it adds to the verdict.
    pub(crate) fn judges(&self) -> bool {
        match self {
            Self::Check(_) | Self::Expect(_) => true,
            Self::Worker(_)
            | Self::Inject(_)
            | Self::Start { .. }
            | Self::Stop { .. }
            | Self::Restart { .. }
            | Self::Do(_) => false,
        }
    }
}

impl Step {
    /// Its own name, or else what it is about.
    pub(crate) fn title(&self) -> Option<String> {
        self.name.clone().or_else(|| match &self.kind {
            StepKind::Worker(action) => Some(action.name().into()),
            StepKind::Start { component: name, .. }
            | StepKind::Stop { instance: name, .. }
            | StepKind::Restart { instance: name, .. } => Some(name.value.clone()),
            StepKind::Do(At { value: WordOr::Word(name), .. }) => Some(name.clone()),
            _ => None,
        })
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
        Self { kind, name: None, after: None, timeout: None }
    }
}

impl From<Injected> for Inject {
    fn from(values: Injected) -> Self {
        Self { values, remove: Vec::new(), rejected: Vec::new() }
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
