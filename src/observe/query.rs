//! Asks a layer: polls it for its values, or probes whether each fits.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Instant;

use futures_util::{StreamExt, stream};
use indexmap::{IndexMap, IndexSet};
use minijinja::Value;

use super::{Shows, add, is_news, resource_of, worker_of};
use crate::action::instance::Instance;
use crate::action::reply::{Meaning, Reply, clip};
use crate::action::{Actor, Errand, Journal, TRY_TIME};
use crate::spec::action::{Action, Reach};
use crate::spec::extract::{Chain, Fact};
use crate::spec::layer::{Layer, Observer};
use crate::spec::plan::Plan;
use crate::spec::scope::{Holders, Scope};
use crate::verdict::Text;
use crate::verdict::checker::Question;
use crate::verdict::event::{Evidence, Look, RunError, Shown, Sighting};
use crate::verdict::number::{Number, Units};

/// One layer's queries in one check, or before one injection.
pub(crate) struct Query<'a> {
    asker: Asker<'a>,
    /// In the groups that one call each answers.
    groups: Vec<Vec<Question>>,
    /// What the looks so far have reported, by worker.
    reported: HashMap<Text, Shows>,
}

pub(crate) struct Asker<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) layer: usize,
    pub(crate) instance: Option<Rc<Instance>>,
    pub(crate) actor: &'a Actor,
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

/// What one reply says of one worker.
#[derive(Default)]
struct Facts {
    held: Shows,
    excerpts: Vec<Rc<str>>,
}

/// One call and its reply.
struct Asked {
    source: Text,
    reply: Reply,
    meaning: Meaning,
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
        Self { asker, groups, reported: HashMap::new() }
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
    pub(crate) async fn look(&mut self, journal: &dyn Journal) -> Result<Look, RunError> {
        let asker = &self.asker;
        let mut look = Look {
            layer: asker.layer().name.clone(),
            began: journal.time(Instant::now()),
            ..Look::default()
        };
        let at_once = asker.plan.target.concurrency();
        let mut answers = stream::iter(&self.groups)
            .map(async |group| (group, asker.answer(group).await))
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
            sighting.shows.retain(|(resource, shown)| is_news(reported, resource, shown));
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

    async fn answer(&self, group: &[Question]) -> Result<Answer, RunError> {
        match (&self.layer().observer, group.first()) {
            (Observer::Poll { action, read }, Some(first)) => {
                let asked = match self.layer().batch {
                    Some(_) => self.narrowed_to(group).ask(action, first, None).await?,
                    None => self.ask(action, first, None).await?,
                };
                Ok(self.read(&asked, read, action.reach, group))
            }
            (Observer::Probe { action, steps }, Some(question)) => {
                self.probe(action, steps, question).await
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
        let errand = Errand::new(action, self.instance.clone(), &scope)?;
        let errand = errand.ok_or_else(|| RunError::new("its `when` is false").during(step()))?;
        let reply = self.actor.perform(&errand, TRY_TIME).await;
        match reply.meaning(&errand.call.patterns) {
            meaning @ Meaning::Fatal(_) => Err(reply.error(&errand.call, &meaning).during(step())),
            meaning => {
                Ok(Asked { source: clip(&errand.call.to_string(), "").into(), reply, meaning })
            }
        }
    }

    fn read(&self, asked: &Asked, chain: &Chain, reach: Reach, group: &[Question]) -> Answer {
        let text = match &asked.meaning {
            Meaning::Good => Some(asked.reply.text.trim_end_matches('\n')),
            Meaning::Missing => None,
            _ if asked.reply.is_not_found() => None,
            meaning => return Err(asked.failure(meaning.why())),
        };
        let named = |least| group.first().filter(|_| reach >= least);
        let (only_worker, only_resource) = (named(Reach::PerWorker), named(Reach::PerCell));
        let mut found = HashMap::<&Text, Facts>::new();
        let mut take = |fact: Fact<'_>| {
            let Some(worker) = worker_of(self.plan, &fact, only_worker.map(|it| &it.worker)) else {
                return;
            };
            let resource = match fact.resource {
                Some(name) => resource_of(self.plan, self.layer(), name),
                None => only_resource.map(|question| &question.resource),
            };
            found.entry(worker).or_default().take(resource, &fact);
        };
        if let Some(text) = text
            && let Err(why) = chain.read(text, &mut take)
        {
            return Err(asked.failure(&format!("the reply cannot be read: {why}")));
        }

        let whole = Text::from(clip(asked.reply.all().trim(), ""));
        let nothing = Facts::default();
        let mut sightings = Vec::new();
        for questions in group.chunk_by(|a, b| a.worker == b.worker) {
            let worker = &questions[0].worker;
            let Facts { held, excerpts } = found.get(worker).unwrap_or(&nothing);
            let shown = |question: &Question| {
                held.get(&question.resource).cloned().unwrap_or(Shown::Absent)
            };
            let shows = questions
                .iter()
                .map(|question| (question.resource.clone(), shown(question)))
                .collect();
            let text = if excerpts.is_empty() {
                whole.clone()
            } else {
                clip(&excerpts.join("\n"), "").into()
            };
            sightings.push(Sighting {
                worker: worker.clone(),
                shows,
                evidence: Evidence { source: asked.source.clone(), text },
                before_mark: false,
            });
        }
        Ok(sightings)
    }

    /// The layer holds V if V fits and the next value up does not.
    async fn probe(
        &self,
        action: &Action,
        steps: &Units,
        question: &Question,
    ) -> Result<Answer, RunError> {
        let comparison = &self.plan.layers[self.layer].comparison;
        let step = steps.get(&*question.resource).cloned().unwrap_or_else(|| Number::from(1));
        let value = question
            .value
            .as_ref()
            .and_then(|value| comparison.injected(&question.resource, value).ok());
        let seen =
            |asked: &Asked, shown| Ok(Ok(vec![sighting(question, shown, asked.evidence(None))]));
        let bound = |sign: char, value: &Number| Shown::Value(format!("{sign}{value}").into());

        // What is removed is probed like zero, which always fits.
        let mut fitted = None;
        if let Some(value) = &value {
            let asked = self.ask(action, question, Some(value)).await?;
            match &asked.meaning {
                Meaning::Good => fitted = Some(asked.evidence(None)),
                Meaning::Refused(_) => return seen(&asked, bound('<', value)),
                Meaning::Missing => return seen(&asked, Shown::Absent),
                meaning => return Ok(Err(asked.failure(meaning.why()))),
            }
        }
        let base = value.clone().unwrap_or_else(|| Number::from(0));
        let asked = self.ask(action, question, Some(&(&base + &step))).await?;
        match (&asked.meaning, fitted) {
            (Meaning::Good, _) => seen(&asked, bound('>', &base)),
            (Meaning::Refused(_), Some(Evidence { source, text })) => {
                let next = asked.evidence(None);
                let evidence = Evidence {
                    source,
                    text: format!("{text}\n{}: {}", next.source, next.text).into(),
                };
                Ok(Ok(vec![sighting(question, Shown::Value(base.to_string().into()), evidence)]))
            }
            (Meaning::Refused(_) | Meaning::Missing, _) => seen(&asked, Shown::Absent),
            (meaning, _) => Ok(Err(asked.failure(meaning.why()))),
        }
    }
}

impl Facts {
    /// `resource` is `None` for one that the run does not inject, which still serves as evidence.
    fn take(&mut self, resource: Option<&Text>, fact: &Fact<'_>) {
        if let Some(excerpt) = fact.excerpt
            && self.excerpts.last().is_none_or(|last| !Rc::ptr_eq(last, excerpt))
        {
            self.excerpts.push(excerpt.clone());
        }
        if let Some(resource) = resource {
            add(&mut self.held, resource, fact.value);
        }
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
    }
}
