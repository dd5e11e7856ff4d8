//! Asks a layer: polls it for its values, or probes whether each fits.

mod poll;
mod probe;
mod querier;
mod sequence;
mod together;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use indexmap::{IndexMap, IndexSet};
use minijinja::Value;

pub(crate) use self::querier::Querier;
use self::querier::{Exchange, QueryResult, Sending};
use super::{Shows, has_changed};
use crate::config::action::{ActionKind, Reach};
use crate::config::probe::Probe;
use crate::deploy::EventSink;
use crate::deploy::instance::Instance;
use crate::verdict::Text;
use crate::verdict::checker::Question;
use crate::verdict::event::{
    ALL_WORKERS, Event, Evidence, Observation, Quantity, RunError, Shown, Sighting,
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
                let cell = || (sighting.worker.clone(), resource.clone());
                let vouching_differs = match sighting.unvouched {
                    true => self.unvouched.insert(cell()),
                    false => !self.unvouched.is_empty() && self.unvouched.remove(&cell()),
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
