//! Asks a layer: polls it for its values, or probes whether each fits.

mod poll;
mod probe;
mod sequence;
mod together;

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use indexmap::{IndexMap, IndexSet};
use minijinja::Value;

use self::sequence::Sequence;
use self::together::JointCalls;
use super::{Shows, has_changed};
use crate::action::reply::{Reply, ReplyKind};
use crate::action::{PreparedAction, Recipient, TRY_TIME};
use crate::config::action::{Action, ActionKind, Reach};
use crate::config::layer::{Layer, Observer};
use crate::config::probe::{PROBE_ID, Probe};
use crate::deploy::instance::Instance;
use crate::deploy::{Deployment, EventSink};
use crate::plan::Plan;
use crate::template::scope::{Holders, Scope};
use crate::verdict::Text;
use crate::verdict::checker::Question;
use crate::verdict::event::{
    ALL_WORKERS, Event, Evidence, Observation, Quantity, RunError, Shown, Sighting, Source,
};

/// One layer's queries in one check, or before one injection.
pub(crate) struct Query<'a> {
    querier: Querier<'a>,
    /// In the groups that one call each answers.
    groups: Vec<Vec<Question>>,
    /// What the looks so far have reported, by worker.
    reported: HashMap<Text, Shows>,
    /// The workers and resources among those whose reply no pattern vouched for.
    unvouched: HashSet<(Text, Text)>,
    made: Instant,
}

/// What the calls of one look share.
#[derive(Default)]
struct Sending {
    joint_calls: JointCalls,
    /// When the first was sent, which a 429 makes later than it was begun.
    first: Cell<Option<Instant>>,
    was_held: Cell<bool>,
}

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
type QueryResult = Result<Vec<Sighting>, Failure>;

struct Failure {
    evidence: Evidence,
    /// The layer did not answer at all.
    is_unanswered: bool,
}

/// One call and its reply.
struct Exchange {
    source: Text,
    reply: Reply,
    kind: ReplyKind,
    /// The call has an `ok` pattern.
    has_ok: bool,
}

impl<'a> Query<'a> {
    pub(crate) fn new(mut querier: Querier<'a>, mut questions: Vec<Question>) -> Self {
        if querier.layer().shows == Quantity::Total {
            let mut asked = HashSet::new();
            questions.retain(|question| asked.insert(question.resource.clone()));
            questions.iter_mut().for_each(|question| question.worker = ALL_WORKERS.into());
        }
        let resources: IndexSet<_> = questions.iter().map(|question| &question.resource).collect();
        querier.scope = querier.scope.with("resources", Value::from_iter(resources));
        let reach = querier.layer().observer.query().map_or(Reach::Once, |action| action.reach);
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for question in questions {
            let worker = (reach >= Reach::PerWorker).then(|| question.worker.clone());
            let resource = (reach == Reach::PerCell).then(|| question.resource.clone());
            groups.entry((worker, resource)).or_default().push(question);
        }
        let groups = match querier.layer().batch {
            Some(size) => batches(groups.into_values().flatten(), size.get()),
            None => groups.into_values().collect(),
        };
        Self {
            querier,
            groups,
            reported: HashMap::new(),
            unvouched: HashSet::new(),
            made: Instant::now(),
        }
    }

    pub(crate) fn instance(&self) -> Option<&Rc<Instance>> {
        self.querier.instance.as_ref()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// Whether the last look left a cell without an answer.
    pub(crate) fn has_gaps(&self) -> bool {
        self.reported.is_empty()
            || self.reported.values().flat_map(Shows::values).any(|shown| *shown == Shown::Unknown)
    }

    /// Whether the last look had a reply with no records, which no pattern vouches for.
    pub(crate) fn has_unvouched(&self) -> bool {
        !self.unvouched.is_empty()
    }

    /// Asks every question once. An error is a reply that the target calls fatal.
    pub(crate) async fn look(&mut self, events: &dyn EventSink) -> Result<Observation, RunError> {
        self.await_return().await;
        if self.querier.layer().observer.probe().is_some_and(Probe::is_sequence) {
            // The probes of a look that was given up may still be clearing away.
            drop(self.querier.deployment.probes.write().await);
        }
        let joint_calls = self.querier.joint_calls(&self.groups);
        let (begun, sending) = (Instant::now(), Sending { joint_calls, ..Sending::default() });
        let look = self.ask_all(&sending).await?;
        // The layer was not seen during the wait, so that time must not count as settling.
        if sending.was_held.get() {
            let text = "HTTP status 429: the server asked for a wait".into();
            events.record(Event::Looked(Observation {
                layer: look.layer.clone(),
                began: events.time(begun),
                failed: Some(Evidence { source: look.layer.clone(), text }),
                ..Observation::default()
            }));
        }
        Ok(Observation { began: events.time(sending.first.get().unwrap_or(begun)), ..look })
    }

    /// Waits as long as a 503 has asked. That is only the server's guess, so it must neither put off
    /// the look that ends the layer's `timeout`, nor take its place.
    async fn await_return(&self) {
        let endpoint = self.querier.instance.as_ref().and_then(|it| it.endpoint.as_ref());
        let is_http = self
            .querier
            .layer()
            .observer
            .query()
            .is_some_and(|action| matches!(action.kind, ActionKind::Http { .. }));
        let Some(back_at) = endpoint.filter(|_| is_http).and_then(|it| it.throttle.back_at())
        else {
            return;
        };
        let timeout =
            Duration::from_micros(self.querier.plan.layers[self.querier.layer].times.timeout);
        let left = timeout.checked_sub(self.made.elapsed()).unwrap_or(timeout);
        tokio::time::sleep(back_at.saturating_duration_since(Instant::now()).min(left)).await;
    }

    async fn ask_all(&mut self, sending: &Sending) -> Result<Observation, RunError> {
        let querier = &self.querier;
        let mut look =
            Observation { layer: querier.layer().name.clone(), ..Observation::default() };
        let own = querier.layer().concurrency.map(|count| count.get().into());
        let at_once = own.unwrap_or(querier.plan.target.concurrency());
        let mut answers = stream::iter(&self.groups)
            .map(async |group| (group, querier.answer(group, sending).await))
            .buffer_unordered(at_once);
        let mut sightings = Vec::new();
        let (mut failures, mut unanswered, mut done) = (0, 0, 0);
        while let Some((group, answer)) = answers.next().await {
            done += 1;
            let failure = match answer? {
                Ok(mut found) => {
                    sightings.append(&mut found);
                    continue;
                }
                Err(failure) => failure,
            };
            failures += 1;
            unanswered += usize::from(failure.is_unanswered);
            // A layer that hangs would otherwise cost its time limit for every worker.
            if failures == self.groups.len() || (unanswered == done && unanswered > at_once) {
                look.failed = Some(failure.evidence);
                return Ok(look);
            }
            sightings.extend(
                group
                    .iter()
                    .map(|question| sighting(question, Shown::Unknown, failure.evidence.clone())),
            );
        }
        for mut sighting in sightings {
            let reported = self.reported.entry(sighting.worker.clone()).or_default();
            sighting.shows.retain(|(resource, shown)| {
                let cell = (sighting.worker.clone(), resource.clone());
                let vouching_differs = match sighting.unvouched {
                    true => self.unvouched.insert(cell),
                    false => self.unvouched.remove(&cell),
                };
                has_changed(reported, resource, shown) || vouching_differs
            });
            if !sighting.shows.is_empty() {
                look.sightings.push(sighting);
            }
        }
        Ok(look)
    }
}

impl Querier<'_> {
    fn layer(&self) -> &Layer {
        &self.plan.target.layers[self.layer]
    }

    async fn answer(&self, group: &[Question], sending: &Sending) -> Result<QueryResult, RunError> {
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

    async fn ask(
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
    fn prepare(&self, action: &Action, scope: &Scope) -> Result<Option<PreparedAction>, RunError> {
        let recipient = self.instance.clone().map(|instance| instance as Rc<dyn Recipient>);
        PreparedAction::new(action, recipient, scope)
    }

    async fn perform(&self, prepared: PreparedAction) -> Option<(PreparedAction, Reply)> {
        let reply = self.deployment.executor.perform(&prepared, TRY_TIME).await;
        Some((prepared, reply))
    }

    fn failed(&self, error: RunError) -> RunError {
        error.during(format!("{} check failed", self.layer().name))
    }

    /// `call` gives the action that decides and its reply, or `None` if it was ended.
    async fn exchange(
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
    fn evidence(&self, why: Option<&str>) -> Evidence {
        let all = self.reply.all();
        let parts = why.into_iter().chain([all.trim()]).filter(|part| !part.is_empty());
        Evidence {
            source: self.source.clone(),
            text: self.reply.excerpt(&parts.collect::<Vec<_>>().join(": "), "").into(),
        }
    }

    fn failure(&self, why: &str) -> Failure {
        Failure { evidence: self.evidence(Some(why)), is_unanswered: !self.reply.is_complete() }
    }
}

/// Groups of `size` workers in the order of their names, so that a range of keys can ask for one.
fn batches(questions: impl Iterator<Item = Question>, size: usize) -> Vec<Vec<Question>> {
    let mut workers = BTreeMap::<_, Vec<_>>::new();
    for question in questions {
        workers.entry(question.worker.clone()).or_default().push(question);
    }
    let mut workers = workers.into_values().peekable();
    let mut batches = Vec::new();
    while workers.peek().is_some() {
        batches.push(workers.by_ref().take(size).flatten().collect());
    }
    batches
}

fn sighting(question: &Question, shown: Shown, evidence: Evidence) -> Sighting {
    Sighting {
        worker: question.worker.clone(),
        shows: [(question.resource.clone(), shown)].into(),
        evidence,
        before_mark: false,
        unvouched: false,
    }
}
