//! A scenario file: steps to take in order on a fresh deployment.
//!
//! The comments on keys are the descriptions in the JSON Schema.

mod keys;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use self::keys::Keys;
use super::action::Action;
use super::scalar::{SignalName, Time, WordOr};
use super::target::Target;
use crate::source::{At, InputError, Place, Source, items};
use crate::template::tree::Tree;
use crate::template::{PatternTemplate, TextTemplate};

pub(crate) type Settings = IndexMap<String, Tree>;

/// The name of one of the target's `actions`, or actions written in place.
pub(crate) type Actions = At<WordOr<Action>>;

/// Steps for resverify to take on a fresh deployment of a target.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Scenario {
    #[serde(skip)]
    pub(crate) name: String,
    #[serde(skip)]
    pub(crate) place: Place,

    /// One line, for `resverify list`.
    #[serde(default)]
    pub(crate) description: String,
    /// What a PASS does not show. Every report repeats it.
    pub(crate) not_covered: Option<String>,
    /// Whether `-s all` runs it.
    #[serde(default = "yes")]
    pub(crate) in_all: bool,
    /// Whether the components are started before the first step.
    #[serde(default = "yes")]
    pub(crate) deploy: bool,
    /// Variables of the target. `--set` wins.
    #[serde(default)]
    pub(crate) set: Settings,
    /// The `NAME=VALUE` pairs to inject when the command line gives none.
    pub(crate) values: Option<Vec<At<String>>>,
    /// Taken in order, until one fails.
    #[serde(deserialize_with = "items")]
    pub(crate) steps: Vec<At<Step>>,
    /// Taken last, on every path.
    #[serde(default, deserialize_with = "items")]
    pub(crate) finally: Vec<At<Step>>,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Keys")]
#[schemars(with = "Keys")]
pub(crate) struct Step {
    pub(crate) kind: Kind,
    pub(crate) name: Option<String>,
    pub(crate) after: Option<Time>,
    pub(crate) timeout: Option<Time>,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Worker(WorkerMove),
    Inject(Inject),
    Check(Check),
    Start { component: At<String>, launch: Launch },
    Stop { instance: At<String>, signal: Option<SignalName> },
    Restart { instance: At<String>, signal: Option<SignalName>, launch: Launch },
    Do(Actions),
    Expect(Box<Expect>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum WorkerMove {
    Join,
    Leave,
    Silence,
    Resume,
}

#[derive(Clone, Debug)]
pub(crate) struct Inject {
    pub(crate) values: Injected,
    pub(crate) remove: Vec<At<String>>,
    pub(crate) rejected: Vec<At<String>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Injected {
    /// The run's values.
    Given,
    /// The run's values, changed from all that were injected before.
    Next,
    Pairs(Vec<At<String>>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Check {
    pub(crate) hold: Option<Time>,
    pub(crate) layers: Option<Vec<At<String>>>,
    /// Which to watch where a component has several.
    pub(crate) instances: Vec<At<String>>,
    pub(crate) each: Option<Actions>,
}

#[derive(Clone, Debug)]
pub(crate) struct Launch {
    pub(crate) set: Settings,
    pub(crate) ready: bool,
    pub(crate) alias: Option<At<String>>,
}

#[derive(Clone, Debug)]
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

#[derive(Clone, Debug)]
pub(crate) enum Subject {
    Reply(Actions),
    Log(At<String>),
    Files(TextTemplate),
    Exit(At<String>),
}

impl Kind {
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

    pub(crate) fn judges(&self) -> bool {
        matches!(self, Self::Check(_) | Self::Expect(_))
    }
}

impl Step {
    /// Its own name, or else what it is about.
    pub(crate) fn title(&self) -> Option<String> {
        self.name.clone().or_else(|| match &self.kind {
            Kind::Worker(action) => Some(format!("{action:?}").to_lowercase()),
            Kind::Start { component: name, .. }
            | Kind::Stop { instance: name, .. }
            | Kind::Restart { instance: name, .. } => Some(name.value.clone()),
            Kind::Do(At { value: WordOr::Word(name), .. }) => Some(name.clone()),
            _ => None,
        })
    }
}

impl Scenario {
    pub(crate) fn parse(name: &str, source: Source) -> Result<Self, InputError> {
        let At { value, place } = source.parse::<Self>()?;
        if !value.steps.iter().any(|step| step.kind.judges()) {
            return Err(place
                .error("this scenario judges nothing")
                .hint("give it a `check` or an `expect` step"));
        }
        Ok(Self { name: name.into(), place, ..value })
    }

    /// The steps and then the `finally` steps, each with its number.
    pub(crate) fn numbered(&self) -> impl Iterator<Item = (usize, &At<Step>)> {
        (1..).zip(self.steps.iter().chain(&self.finally))
    }
}

impl Target {
    pub(crate) fn resolve<'a>(&'a self, actions: &'a Actions) -> Result<&'a [Action], InputError> {
        let found = match &actions.value {
            WordOr::Items(actions) => actions.as_slice(),
            WordOr::Word(name) => self.actions.get(name).ok_or_else(|| {
                InputError::unknown("action", name, self.actions.keys()).at(&actions.place)
            })?,
        };
        if found.is_empty() {
            return Err(actions.place.error("there is no action in this list"));
        }
        Ok(found)
    }
}
