//! Makes the calls that answer one group of questions.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use indexmap::IndexSet;
use minijinja::Value;

use super::sequence::Sequence;
use super::sighting;
use super::together::JointCalls;
use crate::action::reply::{Reply, ReplyKind};
use crate::action::{PreparedAction, Recipient, TRY_TIME};
use crate::config::action::Action;
use crate::config::layer::{Layer, Observer};
use crate::config::probe::PROBE_ID;
use crate::deploy::Deployment;
use crate::deploy::instance::Instance;
use crate::plan::Plan;
use crate::template::scope::{Holders, Scope};
use crate::verdict::Text;
use crate::verdict::checker::Question;
use crate::verdict::event::{Evidence, RunError, Shown, Sighting, Source};

/// What it takes to send one layer's queries.
pub(crate) struct Querier<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) layer: usize,
    pub(crate) instance: Option<Rc<Instance>>,
    pub(crate) deployment: &'a Rc<Deployment>,
    pub(crate) holders: &'a dyn Holders,
    pub(crate) scope: Scope,
}

/// What became of one group of questions.
pub(super) type QueryResult = Result<Vec<Sighting>, Failure>;

pub(super) struct Failure {
    pub(super) evidence: Evidence,
    /// The layer did not answer at all.
    pub(super) is_unanswered: bool,
}

/// One call and its reply.
pub(super) struct Exchange {
    pub(super) source: Text,
    pub(super) reply: Reply,
    pub(super) kind: ReplyKind,
    /// The call has an `ok` pattern.
    pub(super) has_ok: bool,
}

/// What the calls of one look share.
#[derive(Default)]
pub(super) struct Sending {
    pub(super) joint_calls: JointCalls,
    /// When the first was sent, which a 429 makes later than it was begun.
    pub(super) first: Cell<Option<Instant>>,
    pub(super) was_held: Cell<bool>,
}

impl Querier<'_> {
    pub(super) fn layer(&self) -> &Layer {
        &self.plan.target.layers[self.layer]
    }

    pub(super) async fn answer(
        &self,
        group: &[Question],
        sending: &Sending,
    ) -> Result<QueryResult, RunError> {
        let is_bound = self.layer().observer.actions().iter().any(|action| action.is_bound);
        let Some(Question { worker, .. }) = group.first().filter(|_| is_bound) else {
            return self.answer_here(group, sending).await;
        };
        let evidence =
            |text: String| Evidence { source: self.layer().name.clone(), text: text.into() };
        let is_own = self.plan.layers[self.layer].source == Source::Workers;
        let scope = self.holders.own_scope(&self.scope, worker);
        // A worker without an id or a process can have nothing there.
        let Some(scope) = scope.filter(|_| !is_own || self.holders.is_known(worker)) else {
            let absent =
                |it| sighting(it, Shown::Absent, evidence(format!("{worker} has not joined")));
            return Ok(Ok(group.iter().map(absent).collect()));
        };
        let instance =
            if is_own { self.deployment.registry.of_worker(worker) } else { self.instance.clone() };
        if is_own && instance.iter().any(|it| it.processes.is_dead()) {
            let evidence = evidence(format!("{worker} has no process"));
            return Ok(Err(Failure { evidence, is_unanswered: false }));
        }
        Self { scope, instance, ..*self }.answer_here(group, sending).await
    }

    async fn answer_here(
        &self,
        group: &[Question],
        sending: &Sending,
    ) -> Result<QueryResult, RunError> {
        match (&self.layer().observer, group.first()) {
            (Observer::Poll { action, read }, Some(first)) => {
                let exchange = match self.layer().batch {
                    Some(_) => self.narrowed_to(group).ask(action, first, None, sending).await?,
                    None => self.ask(action, first, None, sending).await?,
                };
                Ok(self.read(&exchange, read, action.reach, group))
            }
            (Observer::Probe { probe, steps }, Some(question)) => {
                self.probe(probe, steps, question, sending).await
            }
            (Observer::Tail { .. } | Observer::Stream { .. }, _) | (_, None) => Ok(Ok(Vec::new())),
        }
    }

    /// A querier for which `workers` are only those of `group`.
    fn narrowed_to(&self, group: &[Question]) -> Self {
        let workers: IndexSet<_> = group.iter().map(|question| &question.worker).collect();
        let scope = self.scope.with("workers", Value::from_iter(workers));
        Self { scope, instance: self.instance.clone(), ..*self }
    }

    pub(super) async fn ask(
        &self,
        action: &Action,
        question: &Question,
        value: Option<Text>,
        sending: &Sending,
    ) -> Result<Exchange, RunError> {
        // What a probe must ask for can depend on the worker's other values.
        let scope = match value {
            Some(_) => {
                self.scope.with_worker(&question.worker, &self.holders.holdings(&question.worker))
            }
            None => self.scope.with("worker", &question.worker),
        };
        let scope = scope.with_cell(&question.resource, value.as_ref());
        let (before, after) = match &self.layer().observer {
            Observer::Probe { probe, .. } => probe.around(),
            _ => Default::default(),
        };
        let is_alone = before.is_empty() && after.is_empty();
        let id = || scope.with_now_and_serial().get("serial");
        let scope = if is_alone { scope } else { scope.with(PROBE_ID, id()) };
        let left_out = || self.failed(RunError::new("its `when` is false"));
        let answering = self.prepare(action, &scope)?.ok_or_else(left_out)?;
        if is_alone {
            return self.exchange(self.perform(answering), sending).await;
        }
        let [before, after] = [before, after].map(|all| {
            all.iter()
                .filter_map(|it| self.prepare(it, &scope).transpose())
                .collect::<Result<_, _>>()
        });
        let sequence = Sequence { before: before?, answering, after: after? };
        self.exchange(sequence.perform(self.deployment), sending).await
    }

    /// `None` if its `when` is false.
    pub(super) fn prepare(
        &self,
        action: &Action,
        scope: &Scope,
    ) -> Result<Option<PreparedAction>, RunError> {
        let recipient = self.instance.clone().map(|instance| instance as Rc<dyn Recipient>);
        PreparedAction::new(action, recipient, scope)
    }

    pub(super) async fn perform(
        &self,
        prepared: PreparedAction,
    ) -> Option<(PreparedAction, Reply)> {
        let reply = self.deployment.executor.perform(&prepared, TRY_TIME).await;
        Some((prepared, reply))
    }

    fn failed(&self, error: RunError) -> RunError {
        error.during(format!("{} check failed", self.layer().name))
    }

    /// `call` gives the action that decides and its reply, or `None` if it was ended.
    pub(super) async fn exchange(
        &self,
        call: impl Future<Output = Option<(PreparedAction, Reply)>>,
        sending: &Sending,
    ) -> Result<Exchange, RunError> {
        let begun = Instant::now();
        let (prepared, reply) =
            call.await.ok_or_else(|| self.failed(RunError::new("the probe was ended")))?;
        sending.add(begun, prepared.held_until.get());
        match reply.kind(&prepared.call.patterns) {
            kind @ ReplyKind::Fatal(_) => Err(self.failed(reply.error(&prepared.call, &kind))),
            kind => {
                let source = reply.excerpt(&prepared.call.to_string(), "").into();
                Ok(Exchange { source, reply, kind, has_ok: prepared.call.patterns.ok.is_some() })
            }
        }
    }
}

impl Sending {
    fn add(&self, begun: Instant, held_until: Option<Instant>) {
        let sent = held_until.unwrap_or(begun);
        self.first.update(|first| Some(first.map_or(sent, |first| first.min(sent))));
        self.was_held.update(|was_held| was_held || held_until.is_some());
    }
}

impl Exchange {
    pub(super) fn evidence(&self, why: Option<&str>) -> Evidence {
        let all = self.reply.all();
        let parts = why.into_iter().chain([all.trim()]).filter(|part| !part.is_empty());
        Evidence {
            source: self.source.clone(),
            text: self.reply.excerpt(&parts.collect::<Vec<_>>().join(": "), "").into(),
        }
    }

    pub(super) fn failure(&self, why: &str) -> Failure {
        Failure { evidence: self.evidence(Some(why)), is_unanswered: !self.reply.is_complete() }
    }
}
