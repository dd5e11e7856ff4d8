//! A whole scenario: read from a file or made by a program, and written back.

use std::num::NonZeroUsize;

use schemars::JsonSchema;

use super::step::{Actions, Settings, Step};
use crate::config::action::Action;
use crate::config::scalar::WordOr;
use crate::config::target::Target;
use crate::source::{
    At, FromNode, InputError, Node, Place, SourceFile, TableBuilder, ToNode, from_table, write_toml,
};
use crate::template;

/// Steps for resverify to take on a fresh deployment of a target.
#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(crate) struct Scenario {
    #[schemars(skip)]
    pub(crate) name: String,
    #[schemars(skip)]
    pub(crate) place: Place,
    /// It was made from what the target has.
    #[schemars(skip)]
    pub(crate) is_generic: bool,

    /// One line, for `resverify list`.
    #[schemars(default)]
    pub(crate) description: String,
    /// What a PASS does not show. Every report repeats it.
    pub(crate) not_covered: Option<String>,
    /// Whether `-s all` runs it.
    #[schemars(default = "yes")]
    pub(crate) in_all: bool,
    /// Whether the components are started before the first step.
    #[schemars(default = "yes")]
    pub(crate) deploy: bool,
    /// Variables of the target. `--set` wins.
    #[schemars(default)]
    pub(crate) set: Settings,
    /// The `NAME=VALUE` pairs to inject when the command line gives none.
    pub(crate) values: Option<Vec<At<String>>>,
    /// How many workers there are, unless the command line says.
    pub(crate) workers: Option<NonZeroUsize>,
    /// Taken in order, until one fails.
    pub(crate) steps: Vec<At<Step>>,
    /// Taken last, on every path.
    #[schemars(default)]
    pub(crate) finally: Vec<At<Step>>,
}

from_table! {
    Scenario {
        description, not_covered, in_all = true, deploy = true, set, values, workers,
        steps = required, finally,
    } and { name, place, is_generic }
}

fn yes() -> bool {
    true
}

impl ToNode for Scenario {
    fn to_node(&self) -> Node {
        let Self {
            name: _,
            place: _,
            is_generic: _,
            description,
            not_covered,
            in_all,
            deploy,
            set,
            values,
            workers,
            steps,
            finally,
        } = self;
        TableBuilder::default()
            .unless_empty("description", description)
            .optional("not_covered", not_covered)
            .unless("in_all", in_all, true)
            .unless("deploy", deploy, true)
            .unless_empty("set", set)
            .optional("values", values)
            .optional("workers", workers)
            .key("steps", steps)
            .unless_empty("finally", finally)
            .build()
    }
}

impl Scenario {
    /// A scenario with the defaults of a file. [`Self::validate`] is left to the caller.
    pub(crate) fn new(name: &str, steps: impl IntoIterator<Item = impl Into<Step>>) -> Self {
        Self {
            name: name.into(),
            place: Place::default(),
            is_generic: false,
            description: String::new(),
            not_covered: None,
            in_all: true,
            deploy: true,
            set: Settings::new(),
            values: None,
            workers: None,
            steps: steps.into_iter().map(|step| At::from(step.into())).collect(),
            finally: Vec::new(),
        }
    }

    pub(crate) fn parse(name: &str, file: SourceFile) -> Result<Self, InputError> {
        let At { value, place } = Node::parse(file, Self::KEYS)?.read::<At<Self>>()?;
        let scenario = Self { name: name.into(), place, ..value };
        scenario.validate()?;
        Ok(scenario)
    }

    /// Refuses a scenario that could not fail.
    pub(crate) fn validate(&self) -> Result<(), InputError> {
        if self.steps.iter().any(|step| step.kind.judges()) {
            return Ok(());
        }
        let error = self.place.error("this scenario judges nothing");
        Err(error.hint("give it a `check` or an `expect` step"))
    }

    /// The text of a file that [`Self::parse`] reads back as an equal scenario. The name is not
    /// in it, since a scenario is named after its file.
    pub(crate) fn to_toml(&self) -> String {
        write_toml(&self.to_node())
    }

    /// Whether one of its templates may read the variable `name`.
    pub(crate) fn reads(&self, name: &str) -> bool {
        self.to_node().any_string(&|text| template::reads(text, name))
    }

    /// The steps and then the `finally` steps, each with its number.
    pub(crate) fn numbered(&self) -> impl Iterator<Item = (usize, &At<Step>)> {
        (1..).zip(self.steps.iter().chain(&self.finally))
    }
}

impl Target {
    /// The actions that a step names or holds.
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
