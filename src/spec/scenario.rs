//! A scenario file: steps to take in order on a fresh deployment.
//!
//! The comments on keys are the descriptions in the JSON Schema.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::action::Action;
use super::scalar::{SignalName, Time, WordOr};
use super::source::{At, Place, Source, SpecError, items, mistake};
use super::target::Target;
use super::template::{PatternTemplate, TextTemplate};
use super::tree::Tree;

pub(crate) type Settings = IndexMap<String, Tree>;

/// The name of one of the target's `actions`, or actions written in place.
pub(crate) type Actions = At<WordOr<Action>>;

/// Steps for resverify to take on a fresh deployment of a target.
#[derive(Debug, Deserialize, JsonSchema)]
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

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Keys")]
#[schemars(with = "Keys")]
pub(crate) struct Step {
    pub(crate) kind: Kind,
    pub(crate) name: Option<String>,
    pub(crate) after: Option<Time>,
    pub(crate) timeout: Option<Time>,
}

#[derive(Debug)]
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

#[derive(Debug)]
pub(crate) struct Inject {
    pub(crate) values: Injected,
    pub(crate) remove: Vec<At<String>>,
    pub(crate) rejected: Vec<At<String>>,
}

#[derive(Debug)]
pub(crate) enum Injected {
    /// The run's values.
    Given,
    /// The run's values, changed from all that were injected before.
    Next,
    Pairs(Vec<At<String>>),
}

#[derive(Debug, Default)]
pub(crate) struct Check {
    pub(crate) hold: Option<Time>,
    pub(crate) layers: Option<Vec<At<String>>>,
    /// Which to watch where a component has several.
    pub(crate) instances: Vec<At<String>>,
    pub(crate) each: Option<Actions>,
}

#[derive(Debug)]
pub(crate) struct Launch {
    pub(crate) set: Settings,
    pub(crate) ready: bool,
    pub(crate) alias: Option<At<String>>,
}

#[derive(Debug)]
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

#[derive(Debug)]
pub(crate) enum Subject {
    Reply(Actions),
    Log(At<String>),
    Files(TextTemplate),
    Exit(At<String>),
}

/// Exactly one of `worker`, `inject` (or `remove`), `check`, `start`, `stop`, `restart`, `do` and `expect`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Step")]
struct Keys {
    /// What all workers do.
    worker: Option<WorkerMove>,
    /// Injects once: `given` (the run's values), `next` (those, changed), or a list of `NAME=VALUE`.
    inject: Option<At<WordOr<At<String>>>>,
    /// Resources to remove, in the same injection.
    remove: Option<Vec<At<String>>>,
    /// With `inject`: the names that the system must refuse.
    rejected: Option<Vec<At<String>>>,
    /// `true`: judges all that was injected so far.
    check: Option<bool>,
    /// With `check`: only these layers.
    layers: Option<Vec<At<String>>>,
    /// With `check`: the instances to watch, where a component has several.
    instances: Option<Vec<At<String>>>,
    /// With `check` or `expect`: how long what is right must stay so.
    hold: Option<Time>,
    /// With `check` or `expect`: an action to run before every try.
    each: Option<Actions>,
    /// Starts a new instance of this component.
    start: Option<At<String>>,
    /// Ends this instance, and waits for it.
    stop: Option<At<String>>,
    /// Stops this instance and starts another.
    restart: Option<At<String>>,
    /// With `stop` or `restart`: the signal, if not TERM.
    signal: Option<SignalName>,
    /// With `start` or `restart`: variables for the new instance.
    set: Option<Settings>,
    /// With `start` or `restart`: whether to wait until it is ready.
    ready: Option<bool>,
    /// A name for the instance that the step starts, or whose log it matches.
    #[serde(rename = "as")]
    alias: Option<At<String>>,
    /// An action that must succeed.
    #[serde(rename = "do")]
    action: Option<Actions>,
    /// Waits until a condition is met.
    expect: Option<ExpectKeys>,
    /// What the reports call the step.
    name: Option<String>,
    /// A delay before the step.
    after: Option<Time>,
    /// How long the step may take.
    timeout: Option<Time>,
}

/// Exactly one of `reply`, `log`, `files` and `exit`, and what must be true of it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Expect")]
struct ExpectKeys {
    /// This action's reply.
    reply: Option<Actions>,
    /// This instance's log, from its start.
    log: Option<At<String>>,
    /// The lines of the files that match this, in the run directory.
    files: Option<TextTemplate>,
    /// This instance's exit, and its log.
    exit: Option<At<String>>,
    /// The exit code or HTTP status.
    status: Option<i32>,
    /// Patterns that must all be found.
    #[serde(default)]
    matches: Vec<PatternTemplate>,
    /// The whole reply, but for space around it.
    equals: Option<TextTemplate>,
    /// How often each pattern must be found. 0 means never.
    count: Option<u64>,
}

impl TryFrom<Keys> for Step {
    type Error = String;

    fn try_from(mut keys: Keys) -> Result<Self, String> {
        let kinds = keys.take_kinds()?;
        let Ok([kind]) = <[_; 1]>::try_from(kinds) else {
            return Err(mistake(
                "a step does exactly one thing",
                "give each `[[steps]]` one of `worker`, `inject` (or `remove`), `check = true`, \
                 `start`, `stop`, `restart`, `do` and `expect`",
            ));
        };
        let left_over = [
            ("rejected", keys.rejected.is_some()),
            ("layers", keys.layers.is_some()),
            ("instances", keys.instances.is_some()),
            ("hold", keys.hold.is_some()),
            ("each", keys.each.is_some()),
            ("signal", keys.signal.is_some()),
            ("set", keys.set.is_some()),
            ("ready", keys.ready.is_some()),
            ("as", keys.alias.is_some()),
        ];
        if let Some((key, _)) = left_over.iter().find(|(_, given)| *given) {
            return Err(mistake(
                format!("`{key}` has no meaning in this `{}` step", kind.name()),
                "remove it, or move it to the step that it is for",
            ));
        }
        Ok(Self { kind, name: keys.name, after: keys.after, timeout: keys.timeout })
    }
}

impl Keys {
    fn take_kinds(&mut self) -> Result<Vec<Kind>, String> {
        let mut kinds: Vec<_> = self
            .worker
            .map(Kind::Worker)
            .into_iter()
            .chain(self.action.take().map(Kind::Do))
            .collect();
        if self.inject.is_some() || self.remove.is_some() {
            let values = match self.inject.take().map(|inject| inject.value) {
                Some(WordOr::Word(word)) if word == "given" => Injected::Given,
                Some(WordOr::Word(word)) if word == "next" => Injected::Next,
                Some(WordOr::Word(_)) => {
                    return Err("`inject` is \"given\", \"next\" or a list of NAME=VALUE".into());
                }
                Some(WordOr::Items(pairs)) => Injected::Pairs(pairs),
                None => Injected::Pairs(Vec::new()),
            };
            let (remove, rejected) =
                (self.remove.take().unwrap_or_default(), self.rejected.take().unwrap_or_default());
            kinds.push(Kind::Inject(Inject { values, remove, rejected }));
        }
        if self.check == Some(true) {
            if self.layers.as_ref().is_some_and(Vec::is_empty) {
                return Err("`layers` is empty, so this step would check nothing".into());
            }
            let instances = self.instances.take().unwrap_or_default();
            kinds.push(Kind::Check(Check {
                hold: self.hold.take(),
                layers: self.layers.take(),
                instances,
                each: self.each.take(),
            }));
        }
        if let Some(component) = self.start.take() {
            kinds.push(Kind::Start { component, launch: self.take_launch() });
        }
        if let Some(instance) = self.stop.take() {
            kinds.push(Kind::Stop { instance, signal: self.signal.take() });
        }
        if let Some(instance) = self.restart.take() {
            kinds.push(Kind::Restart {
                instance,
                signal: self.signal.take(),
                launch: self.take_launch(),
            });
        }
        if let Some(expect) = self.expect.take() {
            kinds.push(Kind::Expect(Box::new(self.take_expect(expect)?)));
        }
        Ok(kinds)
    }

    fn take_launch(&mut self) -> Launch {
        Launch {
            set: self.set.take().unwrap_or_default(),
            ready: self.ready.take().unwrap_or(true),
            alias: self.alias.take(),
        }
    }

    fn take_expect(&mut self, keys: ExpectKeys) -> Result<Expect, &'static str> {
        let ExpectKeys { status, matches, equals, count, .. } = keys;
        let subject = match (keys.reply, keys.log, keys.files, keys.exit) {
            (Some(action), None, None, None) => Subject::Reply(action),
            (None, Some(instance), None, None) => Subject::Log(instance),
            (None, None, Some(files), None) => Subject::Files(files),
            (None, None, None, Some(instance)) => Subject::Exit(instance),
            _ => return Err("`expect` needs exactly one of `reply`, `log`, `files` and `exit`"),
        };
        let is_lines = matches!(subject, Subject::Log(_) | Subject::Files(_));
        if matches.is_empty() && (is_lines || count.is_some()) {
            return Err("this `expect` needs `matches`");
        }
        if (status.is_some() && is_lines)
            || (equals.is_some() && !matches!(subject, Subject::Reply(_)))
        {
            return Err("`status` goes with `reply` or `exit`, and `equals` with `reply`");
        }
        let alias = self.alias.take_if(|_| matches!(subject, Subject::Log(_)));
        Ok(Expect {
            subject,
            status,
            matches,
            equals,
            count,
            hold: self.hold.take(),
            each: self.each.take(),
            alias,
        })
    }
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
    pub(super) fn parse(name: &str, source: Source) -> Result<Self, SpecError> {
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
    pub(crate) fn resolve<'a>(&'a self, actions: &'a Actions) -> Result<&'a [Action], SpecError> {
        let found = match &actions.value {
            WordOr::Items(actions) => actions.as_slice(),
            WordOr::Word(name) => self.actions.get(name).ok_or_else(|| {
                SpecError::unknown("action", name, self.actions.keys()).at(&actions.place)
            })?,
        };
        if found.is_empty() {
            return Err(actions.place.error("there is no action in this list"));
        }
        Ok(found)
    }
}
