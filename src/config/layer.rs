//! A layer as it is written: where to look, and how to read what is seen there.

use std::num::{NonZeroU16, NonZeroUsize};
use std::slice;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;

use crate::config::action::{Action, REPORTED, Reach};
use crate::config::extract::Chain;
use crate::config::names::{is_word, refuse_wildcards};
use crate::config::probe::Probe;
use crate::config::range::RangeKeys;
use crate::config::scalar::{Exact, Many, Time, units};
use crate::config::target::Target;
use crate::config::tolerance::ToleranceKeys;
use crate::source::{At, FromNode, InputError, Node, from_table, inline_schema};
use crate::template::TextTemplate;
use crate::verdict::Text;
use crate::verdict::compare::Comparison;
use crate::verdict::event::{LayerRules, Quantity, Source, Times, Watch};
use crate::verdict::findings::INJECTION;
use crate::verdict::names::Names;
use crate::verdict::number::Units;

#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "LayerKeys")]
pub(crate) struct Layer {
    pub(crate) name: Text,
    pub(crate) observer: Observer,
    /// The layer's name for a resource, to the user's.
    pub(crate) rename: IndexMap<String, String>,
    /// The most workers that one query is for.
    pub(crate) batch: Option<NonZeroUsize>,
    pub(crate) from: Option<At<String>>,
    pub(crate) shows: Quantity,
    pub(crate) when: Option<TextTemplate>,
    pub(crate) ordered: bool,
    pub(crate) concurrency: Option<NonZeroU16>,
    pub(super) tolerance: Option<ToleranceKeys>,
    range: RangeKeys,
    probes_text: bool,
    scale: Units,
    units: Option<Units>,
    only: Option<Names>,
    pub(crate) skip: Vec<TextTemplate>,
    whole: bool,
    times: TimeFlags,
}

#[derive(Clone, Debug)]
pub(crate) enum Observer {
    Tail { component: At<String>, read: Chain, removed: Chain },
    Stream { action: Action, read: Chain, removed: Chain },
    Poll { action: Action, read: Chain },
    Probe { probe: Probe, steps: Units },
}

/// The times that a layer or the command line gives, each in place of the default.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(from = "[Option<Duration>; 3]", into = "[Option<Duration>; 3]")]
pub(crate) struct TimeFlags {
    pub(crate) settle: Option<Time>,
    pub(crate) grace: Option<Time>,
    pub(crate) timeout: Option<Time>,
}

/// A place where a value must show: exactly one of `tail`, `stream`, `poll` and `probe`.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename = "Layer")]
struct LayerKeys {
    /// One word, which the reports use.
    name: String,
    /// The earlier layer that feeds it, if not the one just before.
    from: Option<At<String>>,
    /// The worker's `value`, what its jobs have `used`, what is `free`, or all workers' `total`.
    #[schemars(default, with = "QuantityName")]
    shows: Quantity,
    /// It exists only if this `{{ expression }}` is true.
    when: Option<TextTemplate>,
    /// Reads each new line of this component's log.
    tail: Option<At<String>>,
    /// Reads each line of this request's reply or this command's output, which does not end.
    stream: Option<Many<Action>>,
    /// Repeats this action, and reads its whole reply.
    poll: Option<Many<Action>>,
    /// Asks with these actions whether `value` fits, and whether the next value up does.
    probe: Option<Many<Action>>,
    /// With `tail`, `stream` or `poll`: the steps from text to worker, resource and value.
    read: Option<Chain>,
    /// In place of `read`: several such lists of steps, each of which reads the whole text.
    reads: Option<Vec<Chain>>,
    /// With `tail` or `stream`: the steps that find a removed resource, or a worker that is gone.
    removed: Option<Chain>,
    /// With `probe`: asks for all of a worker's `values` in one call. If they fit together, each does.
    together: Option<Many<Action>>,
    /// With `probe`: how far up the next value is, for each resource where that is not 1.
    step: Option<IndexMap<String, Exact>>,
    /// With `probe`: the `least` and the `greatest` number that it can ask for.
    range: Option<RangeKeys>,
    /// With `probe`: it can ask for text too.
    text: Option<bool>,
    /// With `poll` or `probe`: how many of its queries run at one time.
    concurrency: Option<NonZeroU16>,
    /// Lets numbers match that differ a little, in place of the target's `tolerance`.
    tolerance: Option<ToleranceKeys>,
    /// With a `poll` that names `workers`: the most workers that one query is for.
    batch: Option<NonZeroUsize>,
    /// The layer's name for a resource, to the user's.
    #[schemars(default)]
    rename: IndexMap<String, String>,
    /// What the layer's number must be multiplied by, for each resource.
    #[schemars(default)]
    scale: IndexMap<String, Exact>,
    /// The units that the layer prints, in place of the target's.
    units: Option<IndexMap<String, Exact>>,
    /// The only resources that the layer holds.
    only: Option<Vec<String>>,
    /// Resources that the layer does not hold. A template gets the `values` of each injection.
    #[schemars(default)]
    skip: Vec<TextTemplate>,
    /// The layer takes an injection in one piece: once one value shows, the rest have only `grace`.
    #[schemars(default)]
    whole: bool,
    /// The layer gets the values of all workers in the order sent. That speeds up a hunt.
    #[schemars(default)]
    ordered: bool,
    /// How long a right value must last.
    settle: Option<Time>,
    /// How long after the injection a wrong value is forgiven.
    grace: Option<Time>,
    /// How long a value may take.
    timeout: Option<Time>,
}

from_table! {
    LayerKeys {
        name = required, from, shows, when, tail, stream, poll, probe, read, reads, removed, together, step,
        range, text, concurrency, tolerance, batch, rename,
        scale, units, only, skip, whole, ordered, settle, grace, timeout,
    }
}

struct QuantityName;
inline_schema!(QuantityName, { "type": "string", "enum": ["value", "used", "free", "total"] });

impl FromNode for Quantity {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        node.choice(&[
            ("value", Self::Value),
            ("used", Self::Used),
            ("free", Self::Free),
            ("total", Self::Total),
        ])
    }
}

impl FromNode for Layer {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        node.read::<LayerKeys>()?.try_into()
    }
}

impl TryFrom<LayerKeys> for Layer {
    type Error = InputError;

    fn try_from(mut keys: LayerKeys) -> Result<Self, InputError> {
        if !is_word(&keys.name) || [INJECTION, "all"].contains(&&*keys.name) {
            return Err(InputError::new(format!(
                "`{}` cannot name a layer: use another word of letters, digits, `-` and `_`",
                keys.name
            )));
        }
        let steps = keys.step.iter().flat_map(IndexMap::keys);
        let ranges = keys.range.iter().flat_map(|range| range.0.own.keys());
        refuse_wildcards(keys.rename.keys().chain(keys.scale.keys()).chain(steps).chain(ranges))?;
        if let Some(reads) = keys.reads.take()
            && keys.read.replace(Chain::from_iter(reads)).is_some()
        {
            let error = InputError::new("a layer has `read` or `reads`, not both");
            return Err(error.hint("move the steps of `read` into `reads`, as one more list"));
        }
        let is_probe = keys.probe.is_some();
        if !is_probe && (keys.range.is_some() || keys.text.is_some()) {
            return Err(InputError::new("`range` and `text` go with `probe`"));
        }
        if keys.together.is_some() && !(is_probe && keys.shows.is_value()) {
            return Err(InputError::new("`together` goes with a `probe` of values"));
        }
        if !is_probe && keys.poll.is_none() && keys.concurrency.is_some() {
            return Err(InputError::new("`concurrency` goes with `poll` or `probe`"));
        }
        let no_resource = || {
            InputError::new("this layer does not say which resource a value is of").hint(
                "give it a `read` with a group `(?<resource>...)`, `members`, \
                 or `json` and `resource`",
            )
        };
        let mut lines = || {
            let read = keys.read.take().filter(|read| read.sets("resource"));
            read.map(|read| (read, keys.removed.take().unwrap_or_default())).ok_or_else(no_resource)
        };
        let (poll, probe) = (only_action(keys.poll)?, keys.probe);
        let observer = match (keys.tail, only_action(keys.stream)?, poll, probe) {
            (Some(component), None, None, None) => {
                let (read, removed) = lines()?;
                Observer::Tail { component, read, removed }
            }
            (None, Some(action), None, None) => {
                let (read, removed) = lines()?;
                Observer::Stream { action, read, removed }
            }
            (None, None, Some(action), None) => {
                let read = keys.read.take().unwrap_or_default();
                if action.reach != Reach::PerCell && !read.sets("resource") {
                    return Err(no_resource());
                }
                if let Some(template) = action.template_using(&REPORTED) {
                    let error = template.place().error(
                        "a `poll` is not given the values, so that it can neither send \
                         nor echo them",
                    );
                    return Err(error.hint("use `resource` or `resources`"));
                }
                Observer::Poll { action, read }
            }
            (None, None, None, Some(Many(actions))) => Observer::Probe {
                probe: Probe::new(actions, only_action(keys.together)?)?,
                steps: units(&keys.step.take().unwrap_or_default()),
            },
            _ => {
                return Err(InputError::new("a layer is watched in exactly one way")
                    .hint("give it one of `tail`, `stream`, `poll` and `probe`"));
            }
        };
        if keys.read.is_some() || keys.removed.is_some() || keys.step.is_some() {
            return Err(InputError::new(
                "`read` goes with `tail`, `stream` or `poll`, `removed` with `tail` or `stream`, and \
                 `step` with `probe`",
            ));
        }
        let is_bulk = |action: &Action| action.reach == Reach::Once && action.uses(&["workers"]);
        let can_batch = matches!(&observer, Observer::Poll { action, .. } if is_bulk(action));
        if keys.batch.is_some() && (!can_batch || keys.shows == Quantity::Total) {
            return Err(InputError::new(
                "`batch` goes with a `poll` that names `workers`, and not `worker`",
            ));
        }
        let names_worker =
            observer.actions().iter().find_map(|it| it.template_using(&["worker", "held"]));
        if let Some(template) =
            names_worker.filter(|_| keys.shows == Quantity::Total && observer.query().is_some())
        {
            let error = template.place().error("a total belongs to no one worker");
            return Err(error.hint("ask for the whole cluster, or change `shows`"));
        }
        if keys.whole && !keys.shows.is_value() {
            return Err(InputError::new("`whole` has no meaning for a sum").hint("remove it"));
        }
        Ok(Self {
            from: keys.from,
            shows: keys.shows,
            when: keys.when,
            ordered: keys.ordered,
            concurrency: keys.concurrency,
            tolerance: keys.tolerance,
            range: keys.range.unwrap_or_default(),
            probes_text: keys.text.unwrap_or_default(),
            name: keys.name.into(),
            observer,
            rename: keys.rename,
            batch: keys.batch,
            scale: units(&keys.scale),
            units: keys.units.as_ref().map(units),
            only: keys.only.map(Names),
            skip: keys.skip,
            whole: keys.whole,
            times: TimeFlags { settle: keys.settle, grace: keys.grace, timeout: keys.timeout },
        })
    }
}

fn only_action(actions: Option<Many<Action>>) -> Result<Option<Action>, InputError> {
    let only = |Many(actions)| match <[_; 1]>::try_from(actions) {
        Ok([action]) => Ok(action),
        Err(_) => Err(InputError::new("a layer is asked with exactly one action")
            .hint("for more, put them in a script")),
    };
    actions.map(only).transpose()
}

impl Observer {
    /// The action that asks the layer, unless it is tailed.
    pub(crate) fn query(&self) -> Option<&Action> {
        match self {
            Self::Poll { action, .. } => Some(action),
            Self::Probe { probe, .. } => Some(probe.answering()),
            Self::Tail { .. } | Self::Stream { .. } => None,
        }
    }

    pub(crate) fn probe(&self) -> Option<&Probe> {
        match self {
            Self::Probe { probe, .. } => Some(probe),
            _ => None,
        }
    }

    /// Its query, or what opens its stream.
    pub(crate) fn action(&self) -> Option<&Action> {
        match self {
            Self::Stream { action, .. } => Some(action),
            _ => self.query(),
        }
    }

    pub(crate) fn actions(&self) -> &[Action] {
        match self {
            Self::Stream { action, .. } | Self::Poll { action, .. } => slice::from_ref(action),
            Self::Probe { probe, .. } => &probe.actions,
            Self::Tail { .. } => &[],
        }
    }

    pub(super) fn actions_mut(&mut self) -> &mut [Action] {
        match self {
            Self::Stream { action, .. } | Self::Poll { action, .. } => slice::from_mut(action),
            Self::Probe { probe, .. } => &mut probe.actions,
            Self::Tail { .. } => &mut [],
        }
    }

    /// Its `read` and `removed`, if it reads lines as they come.
    pub(crate) fn line_readers(&self) -> Option<[&Chain; 2]> {
        match self {
            Self::Tail { read, removed, .. } | Self::Stream { read, removed, .. } => {
                Some([read, removed])
            }
            Self::Poll { .. } | Self::Probe { .. } => None,
        }
    }
}

// A `Time` deserialises only from a user's file, and a request must do so from JSON.
impl From<[Option<Duration>; 3]> for TimeFlags {
    fn from(times: [Option<Duration>; 3]) -> Self {
        let [settle, grace, timeout] = times.map(|time| time.map(Time));
        Self { settle, grace, timeout }
    }
}

impl From<TimeFlags> for [Option<Duration>; 3] {
    fn from(flags: TimeFlags) -> Self {
        [flags.settle, flags.grace, flags.timeout].map(|time| time.map(|time| time.0))
    }
}

impl TimeFlags {
    /// `times`, with those replaced that are given here.
    pub(crate) fn over(self, times: Times) -> Times {
        Times {
            settle: self.settle.map_or(times.settle, Time::micros),
            grace: self.grace.map_or(times.grace, Time::micros),
            timeout: self.timeout.map_or(times.timeout, Time::micros),
        }
    }
}

impl Layer {
    /// `base` is how values compare in the whole target.
    pub(super) fn rules_with(
        &self,
        base: Comparison,
        source: Source,
        flags: TimeFlags,
    ) -> LayerRules {
        LayerRules {
            name: self.name.clone(),
            watch: match &self.observer {
                Observer::Tail { removed, .. } | Observer::Stream { removed, .. } => {
                    Watch::Tail { removals: !removed.is_empty() }
                }
                Observer::Poll { .. } => Watch::Poll,
                Observer::Probe { .. } => Watch::Probe,
            },
            times: flags.over(self.times.over(Times::default())),
            source,
            probes_text: self.probes_text,
            range: match &self.observer {
                Observer::Probe { steps, .. } => self.range.of_values(steps),
                _ => Default::default(),
            },
            whole: self.whole,
            from: self.from.as_ref().map(|from| from.as_str().into()),
            shows: self.shows,
            only: self.only.clone(),
            skip: Names(
                self.skip
                    .iter()
                    .filter(|it| it.is_literal())
                    .map(|it| it.source().into())
                    .collect(),
            ),
            comparison: Comparison {
                layer_units: self.units.clone(),
                scale: self.scale.clone(),
                tolerance: self.tolerance.clone().map(|keys| keys.0).or(base.tolerance.clone()),
                ..base
            },
        }
    }

    /// Whether it can tell one worker's values from another's.
    pub(crate) fn tells_workers_apart(&self, target: &Target) -> bool {
        match &self.observer {
            _ if self.shows == Quantity::Total => true,
            Observer::Tail { component, .. } if target.is_worker(component) => true,
            Observer::Tail { read, removed, .. } | Observer::Stream { read, removed, .. } => {
                read.sets("worker") && (removed.is_empty() || removed.sets("worker"))
            }
            Observer::Poll { action, read } => action.names_worker() || read.sets("worker"),
            Observer::Probe { probe, .. } => probe.of_question().iter().any(Action::names_worker),
        }
    }
}
