//! Says in words what a step does.

use super::Plan;
use super::step::PlannedStep;
use crate::config::action::{Action, ActionKind};
use crate::config::scalar::{SignalName, WordOr};
use crate::config::scenario::{Actions, LinkChange, StepKind, Subject, WorkerAction};
use crate::template::scope::{Holdings, Scope};
use crate::verdict::Text;
use crate::verdict::event::{Change, StepDescription, Values};

/// How many workers or values are named before the rest are counted.
const NAMED: usize = 3;

/// The most characters of a command, a request or a value.
const QUOTED: usize = 60;

impl Plan {
    /// `scope` fills in the step's actions, and `redact` takes the secrets out of a text.
    pub(crate) fn describe(
        &self,
        step: &PlannedStep,
        scope: &Scope,
        redact: &dyn Fn(&str) -> String,
    ) -> StepDescription {
        let teller = Teller { plan: self, step, scope, redact };
        // A job that is finished may run on fewer workers than the step is for.
        let on_some = !step.jobs.is_empty() && step.jobs.len() < self.workers.len();
        StepDescription {
            text: Some(teller.text().into()),
            subject: step.spec.kind.subject().map(Into::into),
            instance: None,
            workers: match on_some {
                true => step.jobs.iter().map(|job| job.worker.clone()).collect(),
                false => step.only.clone(),
            },
        }
    }
}

struct Teller<'a> {
    plan: &'a Plan,
    step: &'a PlannedStep,
    scope: &'a Scope,
    redact: &'a dyn Fn(&str) -> String,
}

impl Teller<'_> {
    fn text(&self) -> String {
        let on_jobs =
            || self.workers(&Vec::from_iter(self.step.jobs.iter().map(|it| it.worker.clone())));
        match &self.step.spec.kind {
            StepKind::Worker(action) => self.sentence(match action {
                WorkerAction::Join => ["joins", "join"],
                WorkerAction::Leave => ["leaves", "leave"],
                WorkerAction::Silence => ["falls silent", "fall silent"],
                WorkerAction::Resume => ["sends keep-alives again", "send keep-alives again"],
            }),
            StepKind::Inject(inject) => {
                let doubt = if inject.may_fail { ", which may fail" } else { "" };
                self.injection(&self.step.changes) + doubt
            }
            StepKind::Check(check) => {
                let layers =
                    check.layers.as_ref().map(|all| some_of(all.iter().map(|it| it.as_str())));
                let mut text = format!("check {}", layers.as_deref().unwrap_or("every layer"));
                if !self.step.only.is_empty() {
                    text += &format!(" for {}", self.workers(&self.step.only));
                }
                text.extend(check.throughout.then_some(", throughout"));
                text + &check.hold.map(|hold| format!(", holding {hold}")).unwrap_or_default()
            }
            StepKind::Start { component, .. } => self.to_process("start", component),
            StepKind::Stop { instance, signal } if is_kill(signal) => {
                self.to_process("kill", instance)
            }
            StepKind::Stop { instance, .. } => self.to_process("stop", instance),
            StepKind::Restart { instance, signal, .. } if is_kill(signal) => {
                self.to_process("kill and restart", instance)
            }
            StepKind::Restart { instance, .. } => self.to_process("restart", instance),
            StepKind::Pause(instance) => self.to_process("pause", instance),
            StepKind::Resume(instance) => self.to_process("resume", instance),
            StepKind::Link { link, change } => self.link(link, *change),
            StepKind::Place { job, takes } => {
                let takes = some_of(takes.iter().map(|pair| self.quoted(pair)));
                format!("job {} takes {takes} on {}", job.value, on_jobs())
            }
            StepKind::Finish(job) => format!("job {} ends on {}", job.value, on_jobs()),
            StepKind::Do(actions) => self.actions(actions),
            StepKind::Expect(expect) => match &expect.subject {
                Subject::Reply(actions) => format!("expect a reply: {}", self.actions(actions)),
                Subject::Log(name) => format!("expect lines in the log of {}", name.value),
                Subject::Exit(name) => format!("expect {} to exit", name.value),
                Subject::Files(files) => {
                    let files = files.render(self.scope).unwrap_or_else(|_| files.source().into());
                    format!("expect lines in {}", self.quoted(&files))
                }
            },
        }
    }

    fn to_process(&self, verb: &str, name: &str) -> String {
        match self.plan.target.is_worker(name) {
            true => format!("{verb} {}", self.workers(&self.plan.workers_of(self.step))),
            false => format!("{verb} {name}"),
        }
    }

    /// The step's workers, and the `verb` for one or for several.
    fn sentence(&self, [one, several]: [&str; 2]) -> String {
        let workers = self.plan.workers_of(self.step);
        format!("{} {}", self.workers(&workers), if workers.len() == 1 { one } else { several })
    }

    fn workers(&self, workers: &[Text]) -> String {
        match (workers.len(), self.plan.workers.len()) {
            (_, 1) => "the worker".into(),
            (count, all) if count == all => format!("all {count} workers"),
            _ => some_of(workers),
        }
    }

    fn injection(&self, changes: &[Change]) -> String {
        let Some(Change { values, .. }) = changes.first() else {
            return "inject nothing".into();
        };
        let is_shared = changes.iter().all(|other| other.values == *values);
        let pair = |(name, value): (&Text, &Option<Text>)| match value.as_ref()? {
            value if is_shared => Some(format!("{name}={}", self.quoted(value))),
            _ => Some(name.to_string()),
        };
        let removed = |values: &Values| {
            some_of(values.iter().filter(|(_, value)| value.is_none()).map(|(name, _)| name))
        };
        let (reported, removed) = (some_of(values.iter().filter_map(pair)), removed(values));
        let ending = if changes.len() == 1 { "s" } else { "" };
        let parts = [
            (!reported.is_empty()).then(|| format!("report{ending} {reported}")),
            (!removed.is_empty()).then(|| format!("remove{ending} {removed}")),
        ];
        let workers = Vec::from_iter(changes.iter().map(|change| change.worker.clone()));
        let done = Vec::from_iter(parts.into_iter().flatten()).join(", and ");
        let each = if is_shared || reported.is_empty() { "" } else { ", with values that differ" };
        format!("{} {done}{each}", self.workers(&workers))
    }

    fn link(&self, name: &str, change: LinkChange) -> String {
        let ends = self.plan.target.links.get(name).map(|it| (it.from.as_str(), it.to.as_str()));
        let (from, to) = ends.unwrap_or_default();
        match change {
            LinkChange::Cut => format!("cut {from} from {to}"),
            LinkChange::Stall => format!("stall the link from {from} to {to}"),
            LinkChange::Orphan => format!("orphan the connections from {from} to {to}"),
            LinkChange::Lag(by) => format!("delay the link from {from} to {to} by {by}"),
            LinkChange::Heal => format!("heal the link from {from} to {to}"),
        }
    }

    fn actions(&self, actions: &Actions) -> String {
        match &actions.value {
            WordOr::Word(name) => format!("carry out {name}"),
            WordOr::Items(items) => some_of(items.iter().map(|action| self.action(action))),
        }
    }

    fn action(&self, action: &Action) -> String {
        if let Some(name) = &action.name {
            return name.clone();
        }
        let on = self.plan.target.addressee(action, None).unwrap_or("the system");
        let first = self.plan.workers_of(self.step).into_iter().next().unwrap_or_default();
        let scope = self.scope.with_worker(&first, &Holdings::default());
        let call = action.fill(&scope).ok().flatten().map(|call| self.quoted(&call.to_string()));
        match (&action.kind, call) {
            (ActionKind::Signal(signal), _) => format!("send {} to {on}", signal.0),
            (ActionKind::Log, _) => format!("wait for a line in the log of {on}"),
            (ActionKind::Run { .. }, Some(call)) => format!("run {call}"),
            (ActionKind::Http { .. }, Some(call)) => format!("send {call} to {on}"),
            (ActionKind::Send { .. }, Some(call)) => format!("type {call}"),
            (ActionKind::Write { .. }, Some(call)) => call,
            (ActionKind::Run { .. }, None) => "run a command".into(),
            (ActionKind::Http { .. }, None) => format!("send a request to {on}"),
            (ActionKind::Send { .. }, None) => "type on a terminal".into(),
            (ActionKind::Write { .. }, None) => "write a file".into(),
        }
    }

    fn quoted(&self, text: &str) -> String {
        let text = (self.redact)(text);
        match text.char_indices().nth(QUOTED) {
            Some((end, _)) => format!("{}...", &text[..end]),
            None => text,
        }
    }
}

fn is_kill(signal: &Option<SignalName>) -> bool {
    signal.is_some_and(|signal| signal.0 == nix::sys::signal::Signal::SIGKILL)
}

/// The first few of `items`, and how many more there are.
fn some_of(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    crate::verdict::lines::list(items, NAMED)
}
