//! Reads a step, and checks which of its keys go together.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::step::{
    Actions, Check, Expect, Inject, Injected, Launch, LinkChange, Settings, Step, StepKind,
    Subject, WorkerAction, WorkerChoice,
};
use crate::config::scalar::{SignalName, Time, WordOr};
use crate::source::{At, FromNode, InputError, Node, NodeValue, from_table, inline_schema};
use crate::template::{PatternTemplate, TextTemplate};

/// Exactly one of `worker`, `inject` (or `remove`), `check`, `start`, `stop`, `restart`,
/// `pause`, `resume`, `cut`, `stall`, `orphan`, `lag`, `heal`, `place`, `finish`, `do` and `expect`.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename = "Step")]
struct StepKeys {
    /// What the workers do.
    worker: Option<WorkerAction>,
    /// Injects once: `given` (the run's values), `next` (those, changed), or `NAME=VALUE` pairs.
    inject: Option<At<WordOr<At<String>>>>,
    /// Resources to remove, in the same injection.
    remove: Option<Vec<At<String>>>,
    /// With `inject`: the names that the system must refuse.
    rejected: Option<Vec<At<String>>>,
    /// With `inject`: with no answer, it may have happened or not, and the run goes on.
    may_fail: Option<bool>,
    /// `true`: judges all that was injected so far.
    check: Option<bool>,
    /// With `check`: also judges all that each instance showed since the check before.
    throughout: Option<bool>,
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
    #[schemars(rename = "as")]
    alias: Option<At<String>>,
    /// Stops this instance's processes, as SIGSTOP does.
    pause: Option<At<String>>,
    /// Lets this paused instance go on.
    resume: Option<At<String>>,
    /// Resets this link's connections, and every new one until it is healed.
    cut: Option<At<String>>,
    /// Holds all bytes of this link back until it is healed.
    stall: Option<At<String>>,
    /// This link's present connections go silent for good. New ones work.
    orphan: Option<At<String>>,
    /// Delays each direction of this link until it is healed.
    lag: Option<At<String>>,
    /// With `lag`: the delay.
    by: Option<Time>,
    /// Ends a cut, stall or lag of this link.
    heal: Option<At<String>>,
    /// Puts a job of this name on the workers.
    place: Option<At<String>>,
    /// With `place`: what the job takes, as `NAME=VALUE` pairs.
    takes: Option<Vec<At<String>>>,
    /// Ends this job.
    finish: Option<At<String>>,
    /// An action that must succeed.
    #[schemars(rename = "do")]
    action: Option<Actions>,
    /// Waits until a condition is met.
    expect: Option<ExpectKeys>,
    /// The workers that the step is for, by their number from 1 or by their name.
    only: Option<Vec<At<WorkerChoice>>>,
    /// What the reports call the step.
    name: Option<String>,
    /// A delay before the step.
    after: Option<Time>,
    /// How long the step may take.
    timeout: Option<Time>,
}

from_table! {
    StepKeys {
        worker, inject, remove, rejected, may_fail, check, throughout, layers, instances, hold,
        each, start, stop, restart, signal, set, ready, alias as "as", pause, resume, cut, stall,
        orphan, lag, by, heal, place, takes, finish, action as "do", expect, only, name, after,
        timeout,
    }
}

/// Exactly one of `reply`, `log`, `files` and `exit`, and what must be true of it.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename = "Expect")]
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
    #[schemars(default)]
    matches: Vec<PatternTemplate>,
    /// The whole reply, but for space around it.
    equals: Option<TextTemplate>,
    /// How often each pattern must be found. 0 means never.
    count: Option<u64>,
}

from_table! { ExpectKeys { reply, log, files, exit, status, matches, equals, count } }

impl FromNode for WorkerAction {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        node.choice(&Self::ALL.map(|choice| (choice.name(), choice)))
    }
}

impl FromNode for WorkerChoice {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        match &node.value {
            NodeValue::Integer(..1) => {
                Err(InputError::new("workers are numbered from 1").hint("the first is `1`"))
            }
            NodeValue::Integer(_) => node.read().map(Self::Number),
            NodeValue::String(name) => Ok(Self::Name(name.clone())),
            _ => Err(node.wrong_type("a worker's number or name")),
        }
    }
}
inline_schema!(WorkerChoice, { "type": ["integer", "string"] });

impl JsonSchema for Step {
    fn schema_name() -> Cow<'static, str> {
        StepKeys::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        StepKeys::json_schema(generator)
    }
}

impl FromNode for Step {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        node.read::<StepKeys>()?.try_into()
    }
}

impl TryFrom<StepKeys> for Step {
    type Error = InputError;

    fn try_from(mut keys: StepKeys) -> Result<Self, InputError> {
        let kinds = keys.take_kinds()?;
        let Ok([kind]) = <[_; 1]>::try_from(kinds) else {
            return Err(InputError::new("a step does exactly one thing").hint(
                "give each `[[steps]]` one of `worker`, `inject` (or `remove`), `check = true`, \
                 `start`, `stop`, `restart`, `pause`, `resume`, `cut`, `stall`, `orphan`, `lag`, \
                 `heal`, `place`, `finish`, `do` and `expect`",
            ));
        };
        let left_over = [
            ("rejected", keys.rejected.is_some()),
            ("may_fail", keys.may_fail.is_some()),
            ("throughout", keys.throughout.is_some()),
            ("by", keys.by.is_some()),
            ("takes", keys.takes.is_some()),
            ("only", keys.only.is_some() && !kind.is_for_workers()),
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
            return Err(InputError::new(format!(
                "`{key}` has no meaning in this `{}` step",
                kind.name()
            ))
            .hint("remove it, or move it to the step that it is for"));
        }
        if keys.only.as_ref().is_some_and(Vec::is_empty) {
            return Err(InputError::new("`only` is empty, so this step would be for no worker")
                .hint("name a worker, or remove `only`"));
        }
        Ok(Self {
            kind,
            only: keys.only.unwrap_or_default(),
            name: keys.name,
            after: keys.after,
            timeout: keys.timeout,
        })
    }
}

impl StepKeys {
    fn take_kinds(&mut self) -> Result<Vec<StepKind>, InputError> {
        let mut kinds: Vec<_> = self
            .worker
            .map(StepKind::Worker)
            .into_iter()
            .chain(self.action.take().map(StepKind::Do))
            .collect();
        if self.inject.is_some() || self.remove.is_some() {
            let values = match self.inject.take().map(|inject| inject.value) {
                Some(WordOr::Word(word)) if word == "given" => Injected::Given,
                Some(WordOr::Word(word)) if word == "next" => Injected::Next,
                Some(WordOr::Word(_)) => {
                    return Err(InputError::new("this is nothing to inject")
                        .hint("write \"given\", \"next\" or a list such as [\"mem=4\"]"));
                }
                Some(WordOr::Items(pairs)) => Injected::Pairs(pairs),
                None => Injected::Pairs(Vec::new()),
            };
            let (remove, rejected) =
                (self.remove.take().unwrap_or_default(), self.rejected.take().unwrap_or_default());
            let may_fail = self.may_fail.take().unwrap_or_default();
            if may_fail && !rejected.is_empty() {
                return Err(InputError::new(
                    "with no answer, nothing would show that it is refused",
                )
                .hint("give `may_fail` and `rejected` a step each"));
            }
            kinds.push(StepKind::Inject(Inject { values, remove, rejected, may_fail }));
        }
        if self.check == Some(true) {
            if self.layers.as_ref().is_some_and(Vec::is_empty) {
                return Err(InputError::new("`layers` is empty, so this step would check nothing"));
            }
            let instances = self.instances.take().unwrap_or_default();
            kinds.push(StepKind::Check(Check {
                hold: self.hold.take(),
                layers: self.layers.take(),
                instances,
                each: self.each.take(),
                throughout: self.throughout.take().unwrap_or_default(),
            }));
        }
        if let Some(component) = self.start.take() {
            kinds.push(StepKind::Start { component, launch: self.take_launch() });
        }
        if let Some(instance) = self.stop.take() {
            kinds.push(StepKind::Stop { instance, signal: self.signal.take() });
        }
        if let Some(instance) = self.restart.take() {
            kinds.push(StepKind::Restart {
                instance,
                signal: self.signal.take(),
                launch: self.take_launch(),
            });
        }
        kinds.extend(self.pause.take().map(StepKind::Pause));
        kinds.extend(self.resume.take().map(StepKind::Resume));
        kinds.extend(self.take_link_changes()?);
        if let Some(job) = self.place.take() {
            let takes = self.takes.take().filter(|takes| !takes.is_empty()).ok_or_else(|| {
                InputError::new("`place` needs `takes`").hint(r#"write it like takes = ["cpu=2"]"#)
            })?;
            kinds.push(StepKind::Place { job, takes });
        }
        kinds.extend(self.finish.take().map(StepKind::Finish));
        if let Some(expect) = self.expect.take() {
            kinds.push(StepKind::Expect(Box::new(self.take_expect(expect)?)));
        }
        Ok(kinds)
    }

    fn take_link_changes(&mut self) -> Result<Vec<StepKind>, InputError> {
        let mut changes = vec![
            (self.cut.take(), LinkChange::Cut),
            (self.stall.take(), LinkChange::Stall),
            (self.orphan.take(), LinkChange::Orphan),
            (self.heal.take(), LinkChange::Heal),
        ];
        if self.lag.is_some() {
            let needed =
                || InputError::new("`lag` needs `by`").hint(r#"write it like by = "200ms""#);
            changes.push((self.lag.take(), LinkChange::Lag(self.by.take().ok_or_else(needed)?)));
        }
        let given = |(link, change): (Option<_>, _)| Some(StepKind::Link { link: link?, change });
        Ok(changes.into_iter().filter_map(given).collect())
    }

    fn take_launch(&mut self) -> Launch {
        Launch {
            set: self.set.take().unwrap_or_default(),
            ready: self.ready.take().unwrap_or(true),
            alias: self.alias.take(),
        }
    }

    fn take_expect(&mut self, keys: ExpectKeys) -> Result<Expect, InputError> {
        let ExpectKeys { status, matches, equals, count, .. } = keys;
        let subject = match (keys.reply, keys.log, keys.files, keys.exit) {
            (Some(action), None, None, None) => Subject::Reply(action),
            (None, Some(instance), None, None) => Subject::Log(instance),
            (None, None, Some(files), None) => Subject::Files(files),
            (None, None, None, Some(instance)) => Subject::Exit(instance),
            _ => {
                return Err(InputError::new(
                    "`expect` needs exactly one of `reply`, `log`, `files` and `exit`",
                ));
            }
        };
        let is_lines = matches!(subject, Subject::Log(_) | Subject::Files(_));
        if matches.is_empty() && (is_lines || count.is_some()) {
            return Err(InputError::new("this `expect` needs `matches`"));
        }
        if (status.is_some() && is_lines)
            || (equals.is_some() && !matches!(subject, Subject::Reply(_)))
        {
            return Err(InputError::new(
                "`status` goes with `reply` or `exit`, and `equals` with `reply`",
            ));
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
