//! `target.toml`: how to start a system, act as its worker, and watch its layers.
//!
//! The comments on keys are the descriptions in the JSON Schema.

use indexmap::IndexMap;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::action::{Action, Table};
use crate::config::file::Files;
use crate::config::layer::Layer;
use crate::config::scalar::{Exact, Many, SignalName, Time};
use crate::source::{At, InputError, Place, Source, items, mistake, typed_as};
use crate::template::argv::Argv;
use crate::template::tree::Tree;
use crate::template::{PatternTemplate, TextTemplate};
use crate::verdict::compare::{Comparison, Tolerance};
use crate::verdict::names::Names;
use crate::verdict::number::Units;

/// A system for resverify to verify.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Target {
    #[serde(skip)]
    pub(crate) name: String,
    #[serde(skip)]
    pub(crate) place: Place,

    /// One line, for `resverify list`.
    #[serde(default)]
    pub(crate) description: String,
    /// What stands in brackets before each line of output.
    label: Option<Label>,
    /// The `NAME=VALUE` pairs to inject when the command line gives none.
    #[serde(default)]
    pub(crate) values: Vec<At<String>>,
    /// What `--set` can change.
    #[serde(default)]
    pub(crate) vars: IndexMap<String, At<Variable>>,

    /// What each suffix of a number multiplies by.
    #[serde(default)]
    units: IndexMap<String, Exact>,
    /// Resources that compare as text even where they look like numbers.
    #[serde(default)]
    text: Vec<String>,
    /// Resources that are comma-separated lists in any order.
    #[serde(default)]
    lists: Vec<String>,
    /// Lets numbers match that differ a little.
    pub(crate) tolerance: Option<At<ToleranceKeys>>,
    /// Patterns that names and values must match in full.
    #[serde(default)]
    pub(crate) allow: At<Allow>,

    /// The run directory when `--dir` gives none. If empty, a new temporary one.
    pub(crate) dir: Option<TextTemplate>,
    /// `private` runs everything in a network namespace that has only loopback.
    #[serde(default)]
    pub(crate) network: Network,
    /// Names for free TCP ports, which templates get as `port.NAME`.
    #[serde(default)]
    pub(crate) ports: Vec<String>,
    /// Environment variables for every program.
    #[serde(default)]
    pub(crate) env: Table,
    /// Environment variables that no program inherits.
    #[serde(default)]
    pub(crate) unset: Vec<String>,
    /// Files to generate in the run directory before anything starts.
    #[serde(default)]
    pub(crate) files: Files,
    /// Actions to carry out, in order, before the components start.
    #[serde(default)]
    pub(crate) setup: Many<Action>,
    /// The system's long-lived processes.
    #[serde(default)]
    pub(crate) components: IndexMap<String, At<Component>>,
    /// Commands to keep on a terminal for the whole run, for `send` with `to`.
    #[serde(default)]
    pub(crate) terminals: IndexMap<String, Argv>,
    /// The synthetic worker.
    pub(crate) worker: At<Worker>,
    /// Where a value must show, in the order that it travels.
    #[serde(deserialize_with = "items")]
    pub(crate) layers: Vec<At<Layer>>,
    /// Actions that scenarios can use by name.
    #[serde(default)]
    pub(crate) actions: IndexMap<String, Many<Action>>,
    /// Commands that undo what the run made outside its directory. They run on every path.
    #[serde(default)]
    pub(crate) cleanup: Many<Action>,
    /// More files to write from the verdict. One that comes out empty is not written.
    #[serde(default)]
    pub(crate) reports: Files,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, such as { default = VALUE }")]
pub(crate) struct Variable {
    /// Its value, and its type. Without one it must be set.
    pub(crate) default: Option<Tree>,
    /// An environment variable that sets it, unless empty.
    pub(crate) env: Option<String>,
    /// What it is for.
    #[serde(default)]
    pub(crate) help: String,
    /// It names a program that must exist. The text says how to get it.
    pub(crate) program: Option<String>,
    /// It is a path, which is taken from the current directory.
    #[serde(default)]
    pub(crate) path: bool,
    /// It must appear in no history or report.
    #[serde(default)]
    pub(crate) secret: bool,
    /// A pattern that it must match in full when it is set.
    pub(crate) allow: Option<WholePattern>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Tolerance")]
pub(crate) struct ToleranceKeys {
    /// Numbers match when they differ by less than this fraction of the injected one.
    fraction: Exact,
    /// The least amount that this may come to.
    least: Option<Exact>,
    /// The greatest amount that this may come to.
    greatest: Option<Exact>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Allow {
    /// For the name of a resource.
    pub(crate) resource: Option<WholePattern>,
    /// For a value.
    pub(crate) value: Option<WholePattern>,
    /// For the values of single resources, in place of `value`.
    #[serde(default)]
    pub(crate) value_of: IndexMap<String, WholePattern>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Network {
    #[default]
    Host,
    Private,
}

/// With neither `run` nor `adopt`, a part of the system that is already running.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Component {
    /// The command that starts it. What it prints is its log.
    pub(crate) run: Option<Argv>,
    /// A pattern for the command line of a daemon that `run` or a set-up action leaves behind.
    pub(crate) adopt: Option<PatternTemplate>,
    /// More environment variables.
    #[serde(default)]
    pub(crate) env: Table,
    /// Names for free TCP ports of which each instance gets its own.
    #[serde(default)]
    pub(crate) ports: Vec<String>,
    /// Files to generate before it starts, and again when a step changes its variables.
    #[serde(default)]
    pub(crate) files: Files,
    /// Components that must be ready before it starts.
    #[serde(default)]
    pub(crate) depends_on: Vec<At<String>>,
    /// Actions that are tried until each in turn succeeds.
    #[serde(default)]
    pub(crate) ready: Many<Action>,
    /// Log files that it writes itself. `*` stands for any characters.
    #[serde(default)]
    pub(crate) logs: Vec<TextTemplate>,
    /// Where `http` actions go: `http://HOST:PORT`, `https://HOST:PORT` or `unix:PATH`.
    pub(crate) url: Option<TextTemplate>,
    /// Headers for every request.
    #[serde(default)]
    pub(crate) headers: Table,
    /// The one certificate file to trust for `https`.
    pub(crate) ca: Option<TextTemplate>,
    /// A signal to try when the run ends, before it is killed.
    pub(crate) stop: Option<SignalName>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Worker {
    /// Its name. Where there are several workers, each gets a suffix.
    pub(crate) name: Option<TextTemplate>,
    /// The component that its actions are for.
    pub(crate) on: Option<At<String>>,
    /// A command that each worker keeps on a terminal until it leaves.
    pub(crate) terminal: Option<Argv>,
    /// Makes it known to the system.
    #[serde(default)]
    pub(crate) join: Many<Action>,
    /// Keeps it alive, without sending its values again.
    #[serde(default)]
    pub(crate) keepalive: Many<Action>,
    /// The time between two rounds of `keepalive`.
    pub(crate) every: Option<Time>,
    /// Reports `values`.
    pub(crate) inject: Many<Action>,
    /// Takes it out of the system.
    #[serde(default)]
    pub(crate) leave: Many<Action>,
    /// How many workers act, or how many queries of a layer run, at one time.
    pub(crate) concurrency: Option<std::num::NonZeroU16>,
    /// Resources whose values must not be varied from one worker or injection to the next.
    #[serde(default)]
    pub(crate) same: Vec<TextTemplate>,
}

/// A text that can stand in brackets before a line that programs parse.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Label(String);
typed_as!(Label, { "type": "string" });

/// A pattern that must match all of a text.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct WholePattern {
    pub(crate) source: String,
    regex: Regex,
}
typed_as!(WholePattern, { "type": "string" });

impl Worker {
    pub(crate) fn actions(&self) -> impl Iterator<Item = &Action> {
        [&self.join, &self.keepalive, &self.inject, &self.leave]
            .into_iter()
            .flat_map(|list| list.iter())
    }
}

impl TryFrom<String> for Label {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        if label.trim().is_empty() || label.contains(['[', ']']) {
            return Err(mistake(
                "a label cannot be empty or hold brackets",
                "write what goes between the brackets, or remove `label`",
            ));
        }
        Ok(Self(label))
    }
}

impl WholePattern {
    pub(crate) fn allows(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }
}

impl TryFrom<String> for WholePattern {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let regex = crate::template::regex(&format!(r"\A(?:{source})\z"));
        Ok(Self { regex: regex.map_err(InputError::raise)?, source })
    }
}

impl Target {
    pub(crate) fn parse(name: &str, source: Source) -> Result<Self, InputError> {
        let At { value, place } = source.parse::<Self>()?;
        let target = Self { name: name.into(), place, ..value };
        target.validate()?;
        Ok(target)
    }

    /// How values compare at a layer that has no units or scale of its own.
    pub(crate) fn comparison(&self) -> Comparison {
        let number = |exact: &Exact| exact.0.clone();
        Comparison {
            units: units(&self.units),
            text: Names(self.text.clone()),
            lists: Names(self.lists.clone()),
            tolerance: self.tolerance.as_ref().map(|keys| Tolerance {
                fraction: number(&keys.fraction),
                least: keys.least.as_ref().map(number),
                greatest: keys.greatest.as_ref().map(number),
            }),
            ..Comparison::default()
        }
    }

    /// The component or instance that `action` is for. `owner` is the name of the table that
    /// it stands in, such as a layer's.
    pub(crate) fn addressee<'a>(
        &'a self,
        action: &'a Action,
        owner: Option<&'a str>,
    ) -> Option<&'a str> {
        let named = action.on.as_ref().map(|on| on.as_str());
        let owner = owner.filter(|owner| self.components.contains_key(*owner));
        let only = self.components.keys().next().filter(|_| self.components.len() == 1);
        let usual = self.worker.on.as_deref().or(only).map(String::as_str);
        named.or(owner).or(usual.filter(|_| action.needs_component()))
    }

    pub(crate) fn label(&self) -> Option<String> {
        self.label.as_ref().map(|label| label.0.clone())
    }

    pub(crate) fn concurrency(&self) -> usize {
        self.worker.concurrency.map_or(8, |count| count.get().into())
    }

    /// Whether one of its templates or files reads the variable `name`.
    pub(crate) fn reads(&self, name: &str) -> bool {
        let own = self.components.values().flat_map(|component| component.files.values());
        own.chain(self.files.values()).any(|file| file.reads(name))
            || self.place.source().reads(name)
    }
}

pub(crate) fn units(table: &IndexMap<String, Exact>) -> Units {
    table.iter().map(|(name, factor)| (name.clone(), factor.0.clone())).collect()
}
