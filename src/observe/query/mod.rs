//! Asks a layer: polls it for its values, or probes whether each fits.

mod poll;
mod probe;

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use indexmap::{IndexMap, IndexSet};
use minijinja::Value;

use super::{Shows, is_news};
use crate::action::instance::Instance;
use crate::action::reply::{Meaning, Reply, clip};
use crate::action::{EventSink, Executor, PreparedAction, TRY_TIME};
use crate::config::action::{Action, ActionKind, Reach};
use crate::config::layer::{Layer, Observer};
use crate::plan::Plan;
use crate::template::scope::{Holders, Scope};
use crate::verdict::Text;
use crate::verdict::checker::Question;
use crate::verdict::event::{Evidence, Observation, RunError, Shown, Sighting};
use crate::verdict::number::Number;

/// One layer's queries in one check, or before one injection.
pub(crate) struct Query<'a> {
    asker: Asker<'a>,
    /// In the groups that one call each answers.
    groups: Vec<Vec<Question>>,
    /// What the looks so far have reported, by worker.
    reported: HashMap<Text, Shows>,
    /// The workers and resources among those whose reply no pattern vouched for.
    unvouched: HashSet<(Text, Text)>,
    made: Instant,
    has_noted_429: bool,
}

/// When the calls of one look were sent, which a 429 makes later than they were begun.
#[derive(Default)]
struct Sending {
    first: Cell<Option<Instant>>,
    was_held: Cell<bool>,
}

pub(crate) struct Asker<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) layer: usize,
    pub(crate) instance: Option<Rc<Instance>>,
    pub(crate) executor: &'a Executor,
    pub(crate) holders: &'a dyn Holders,
    pub(crate) scope: Scope,
}

/// What became of one group of questions.
type Answer = Result<Vec<Sighting>, Failure>;

struct Failure {
    evidence: Evidence,
    /// The layer did not answer at all.
    is_silence: bool,
}

/// One call and its reply.
struct Asked {
    source: Text,
    reply: Reply,
    meaning: Meaning,
    /// The call has an `ok` pattern.
    has_ok: bool,
}

impl<'a> Query<'a> {
    pub(crate) fn new(mut asker: Asker<'a>, questions: Vec<Question>) -> Self {
        let resources: IndexSet<_> = questions.iter().map(|question| &question.resource).collect();
        asker.scope = asker.scope.with("resources", Value::from_iter(resources));
        let reach = asker.layer().observer.query().map_or(Reach::Once, |action| action.reach);
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for question in questions {
            let worker = (reach >= Reach::PerWorker).then(|| question.worker.clone());
            let resource = (reach == Reach::PerCell).then(|| question.resource.clone());
            groups.entry((worker, resource)).or_default().push(question);
        }
        let groups = match asker.layer().batch {
            Some(size) => batches(groups.into_values().flatten(), size.get()),
            None => groups.into_values().collect(),
        };
        Self {
            asker,
            groups,
            reported: HashMap::new(),
            unvouched: HashSet::new(),
            made: Instant::now(),
            has_noted_429: false,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// Whether the last look left a cell without an answer.
    pub(crate) fn has_gaps(&self) -> bool {
        self.reported.is_empty()
            || self.reported.values().flat_map(Shows::values).any(|shown| *shown == Shown::Unknown)
    }

    /// Asks every question once. An error is a reply that the target calls fatal.
    pub(crate) async fn look(&mut self, events: &dyn EventSink) -> Result<Observation, RunError> {
        self.await_return().await;
        let (begun, sending) = (Instant::now(), Sending::default());
        let look = self.ask_all(&sending).await?;
        if sending.was_held.get() && !std::mem::replace(&mut self.has_noted_429, true) {
            events.note(format!(
                "{} asked for a wait with HTTP status 429, and was not seen meanwhile",
                look.layer
            ));
        }
        Ok(Observation { began: events.time(sending.first.get().unwrap_or(begun)), ..look })
    }

    /// Waits as a 503 has asked. That is only the server's guess, so it must neither put off
    /// the look that ends the layer's `timeout`, nor take its place.
    async fn await_return(&self) {
        let endpoint = self.asker.instance.as_ref().and_then(|it| it.endpoint.as_ref());
        let is_http = self
            .asker
            .layer()
            .observer
            .query()
            .is_some_and(|action| matches!(action.kind, ActionKind::Http { .. }));
        let Some(back_at) = endpoint.filter(|_| is_http).and_then(|it| it.throttle.back_at())
        else {
            return;
        };
        let timeout = Duration::from_micros(self.asker.plan.layers[self.asker.layer].times.timeout);
        let left = timeout.checked_sub(self.made.elapsed()).unwrap_or(timeout);
        tokio::time::sleep(back_at.saturating_duration_since(Instant::now()).min(left)).await;
    }

    async fn ask_all(&mut self, sending: &Sending) -> Result<Observation, RunError> {
        let asker = &self.asker;
        let mut look = Observation { layer: asker.layer().name.clone(), ..Observation::default() };
        let at_once = asker.plan.target.concurrency();
        let mut answers = stream::iter(&self.groups)
            .map(async |group| (group, asker.answer(group, sending).await))
            .buffer_unordered(at_once);
        let mut sightings = Vec::new();
        let (mut failures, mut silences, mut done) = (0, 0, 0);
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
            silences += usize::from(failure.is_silence);
            // A layer that hangs would otherwise cost its time limit for every worker.
            if failures == self.groups.len() || (silences == done && silences > at_once) {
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
                is_news(reported, resource, shown) || vouching_differs
            });
            if !sighting.shows.is_empty() {
                look.sightings.push(sighting);
            }
        }
        Ok(look)
    }
}

impl Asker<'_> {
    fn layer(&self) -> &Layer {
        &self.plan.target.layers[self.layer]
    }

    async fn answer(&self, group: &[Question], sending: &Sending) -> Result<Answer, RunError> {
        match (&self.layer().observer, group.first()) {
            (Observer::Poll { action, read }, Some(first)) => {
                let asked = match self.layer().batch {
                    Some(_) => self.narrowed_to(group).ask(action, first, None, sending).await?,
                    None => self.ask(action, first, None, sending).await?,
                };
                Ok(self.read(&asked, read, action.reach, group))
            }
            (Observer::Probe { action, steps }, Some(question)) => {
                self.probe(action, steps, question, sending).await
            }
            _ => Ok(Ok(Vec::new())),
        }
    }

    /// An asker to whom `workers` are only those of `group`.
    fn narrowed_to(&self, group: &[Question]) -> Self {
        let workers: IndexSet<_> = group.iter().map(|question| &question.worker).collect();
        let scope = self.scope.with("workers", Value::from_iter(workers));
        Self { scope, instance: self.instance.clone(), ..*self }
    }

    async fn ask(
        &self,
        action: &Action,
        question: &Question,
        value: Option<&Number>,
        sending: &Sending,
    ) -> Result<Asked, RunError> {
        let value = value.map(|value| Text::from(value.to_string()));
        // What a probe must ask for can depend on the worker's other values.
        let scope = match value {
            Some(_) => {
                self.scope.with_worker(&question.worker, &self.holders.holdings(&question.worker))
            }
            None => self.scope.with("worker", &question.worker),
        };
        let scope = scope.with_cell(&question.resource, value.as_ref());
        let step = || format!("{} check failed", self.layer().name);
        let errand = PreparedAction::new(action, self.instance.clone(), &scope)?;
        let errand = errand.ok_or_else(|| RunError::new("its `when` is false").during(step()))?;
        let begun = Instant::now();
        let reply = self.executor.perform(&errand, TRY_TIME).await;
        sending.add(begun, errand.held_until.get());
        match reply.meaning(&errand.call.patterns) {
            meaning @ Meaning::Fatal(_) => Err(reply.error(&errand.call, &meaning).during(step())),
            meaning => {
                let source = clip(&errand.call.to_string(), "").into();
                Ok(Asked { source, reply, meaning, has_ok: errand.call.patterns.ok.is_some() })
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

impl Asked {
    fn evidence(&self, why: Option<&str>) -> Evidence {
        let all = self.reply.all();
        let parts = why.into_iter().chain([all.trim()]).filter(|part| !part.is_empty());
        Evidence {
            source: self.source.clone(),
            text: clip(&parts.collect::<Vec<_>>().join(": "), "").into(),
        }
    }

    fn failure(&self, why: &str) -> Failure {
        Failure { evidence: self.evidence(Some(why)), is_silence: !self.reply.is_complete() }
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
