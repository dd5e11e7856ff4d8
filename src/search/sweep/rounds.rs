//! The steps of a sweep. It only chooses what to try next: the checker says what became of it.
//!
//! In a round each worker tries one value, so that a refusal hides no other. Just before, the
//! worker reports an ordinary value, so that whatever a layer then shows is an answer to the try.
//! Between seeded numbers, the last one serves for that if every layer held it.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::candidates;
use crate::config::scenario::{Check, Inject, Injected, Step, StepKind, WorkerAction};
use crate::deploy::EventSink;
use crate::engine::ScenarioRun;
use crate::plan::step::PlannedStep;
use crate::source::At;
use crate::values::Collector;
use crate::verdict::event::{Change, Event, InjectionTerms, LayerRules, Values};
use crate::verdict::findings::Answer;
use crate::verdict::sweep::{Edge, MOST_TRIES, SweepTerms, Trials};
use crate::verdict::{Outcome, Text};

/// A resource and a value.
type Pair = (Text, Text);

pub(super) struct Rounds<'a> {
    run: &'a ScenarioRun<'a>,
    /// The ordinary value of each resource that is still being swept.
    ordinary: IndexMap<Text, Text>,
    /// What each worker last had accepted for each resource.
    held: HashMap<(Text, Text), Text>,
    /// The workers whose last try was a seeded number that no layer got wrong.
    sampling: HashSet<Text>,
    /// How often each value has been chosen.
    tried: HashMap<Pair, usize>,
    /// How many values the target's `allow` has kept out.
    forbidden: usize,
    rounds: usize,
    steps: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Chosen,
    Seeded,
}

impl<'a> Rounds<'a> {
    pub(super) fn new(run: &'a ScenarioRun<'a>, ordinary: IndexMap<Text, Text>) -> Self {
        // An ordinary value is tried before every other, and so needs no try of its own.
        let tried = ordinary.clone().into_iter().map(|pair| (pair, MOST_TRIES)).collect();
        let (held, sampling) = Default::default();
        Self { run, ordinary, held, sampling, tried, forbidden: 0, rounds: 0, steps: 0 }
    }

    /// `command` makes a plain run, once it has values. `samples` is the flag's value.
    pub(super) async fn take(mut self, command: Vec<String>, samples: Option<u16>) {
        let run = self.run;
        run.recorder.record(Event::SweepStarted(SweepTerms { command, confirms: true }));
        let affordable = candidates::affordable(run.plan().workers.len(), self.ordinary.len());
        let finished = self.search(samples.unwrap_or(affordable)).await.is_some();
        if finished && samples.is_none() && affordable < candidates::THOROUGH {
            run.recorder.note(format!(
                "to save time, only {affordable} seeded numbers of each magnitude were tried: \
                 `--samples {}` is less likely to miss a rare fault",
                candidates::THOROUGH
            ));
        }
        if self.forbidden > 0 {
            let count = self.forbidden;
            run.recorder
                .note(format!("{count} value(s) were not tried: the target cannot carry them"));
        }
    }

    /// `None` if it could not go on to the end.
    async fn search(&mut self, samples: u16) -> Option<()> {
        let run = self.run;
        self.step(StepKind::Worker(WorkerAction::Join), "join", Vec::new()).await?;
        let first = candidates::first(&run.plan().target.comparison().units);
        let every = self.ordinary.keys().flat_map(|resource| {
            first.iter().map(|value| (resource.clone(), Text::from(value.as_str())))
        });
        let mut pairs: Vec<_> = every.collect();
        pairs.retain(|pair| self.admit(pair));
        self.try_all(&pairs, Origin::Chosen).await?;
        self.locate().await?;
        let seeded = self.seeded(samples);
        self.try_all(&seeded, Origin::Seeded).await?;
        self.locate().await
    }

    /// Narrows every edge and confirms it. Where values are unstable, confirming comes first,
    /// or each round's strays would be new edges without end.
    async fn locate(&mut self) -> Option<()> {
        loop {
            let trials = self.trials();
            let mut choices = [Self::narrowing, Self::confirming];
            if trials.is_unstable() {
                choices.reverse();
            }
            let mut choices = choices.into_iter().map(|choose| choose(self, &trials));
            match choices.find(|pairs| !pairs.is_empty()) {
                Some(pairs) => self.try_all(&pairs, Origin::Chosen).await?,
                None => return Some(()),
            }
        }
    }

    async fn try_all(&mut self, pairs: &[Pair], origin: Origin) -> Option<()> {
        for pairs in pairs.chunks(self.run.plan().workers.len()) {
            self.round(pairs, origin).await?;
        }
        Some(())
    }

    async fn round(&mut self, pairs: &[Pair], origin: Origin) -> Option<()> {
        // Each round starts at another worker, so that a faulty one does not confirm itself.
        let workers = self.run.plan().workers.iter().cycle().skip(self.rounds);
        let mut tries: Vec<_> = workers.zip(pairs).collect();
        tries.retain(|(_, (resource, _))| self.ordinary.contains_key(resource));
        self.rounds += 1;
        let name = format!("round {}", self.rounds);
        if origin == Origin::Chosen {
            self.sampling.clear();
        }

        let resets = tries.iter().filter_map(|(worker, pair)| self.reset(worker, pair));
        if !self.report(&format!("{name}, ordinary values"), resets.collect()).await?.is_empty() {
            self.give_up_lost();
            tries.retain(|(_, (resource, _))| self.ordinary.contains_key(resource));
        }
        let changes =
            tries.iter().map(|(worker, (resource, value))| change(worker, resource, value));
        let failed = self.report(&name, changes.collect()).await?;
        if origin == Origin::Seeded {
            self.sampling.extend(tries.iter().map(|(worker, _)| (*worker).clone()));
            self.sampling.retain(|worker| !failed.contains(worker));
        }
        Some(())
    }

    fn give_up_lost(&mut self) {
        let trials = self.trials();
        let recorder = &self.run.recorder;
        self.ordinary.retain(|resource, value| {
            let is_lost = trials.is_lost(resource, value);
            if is_lost {
                recorder.note(format!("{resource} is swept no further: even {value} is lost"));
            }
            !is_lost
        });
    }

    /// Gives the worker the ordinary value of `next`, and of any other resource that it tried
    /// before: an odd value left there could sway what becomes of the next one.
    fn reset(&self, worker: &Text, (next, value): &Pair) -> Option<Change> {
        let can_stay = |held: &Text| {
            let differs = |layer: &LayerRules| !layer.comparison.matches(next, value, held);
            self.sampling.contains(worker) && self.run.plan().layers.iter().all(differs)
        };
        let is_due = |(resource, ordinary): &(&Text, &Text)| {
            // A layer need not log a value that changes nothing.
            let held = self.held.get(&(worker.clone(), (*resource).clone()));
            held.map_or(*resource == next, |held| {
                held != *ordinary && !(*resource == next && can_stay(held))
            })
        };
        let due = self.ordinary.iter().filter(is_due);
        let values: Values = due.map(|(name, value)| (name.clone(), Some(value.clone()))).collect();
        (!values.is_empty()).then(|| Change { worker: worker.clone(), values })
    }

    /// Injects and checks, and gives the workers of which some layer showed something wrong.
    async fn report(&mut self, name: &str, changes: Vec<Change>) -> Option<HashSet<Text>> {
        if changes.is_empty() {
            return Some(HashSet::new());
        }
        let run = self.run;
        let known = run.findings().injections.len();
        let judged = run.findings().cells.len();
        let values = Injected::Pairs(Vec::new());
        let inject = Inject::from(values);
        self.step(StepKind::Inject(inject), name, changes).await?;
        self.step(StepKind::Check(Check::default()), name, Vec::new()).await?;

        let findings = run.findings();
        for sent in &findings.injections[known..] {
            if let (Answer::Accepted, Some(value)) = (&sent.answer, &sent.value) {
                self.held.insert((sent.worker.clone(), sent.resource.clone()), value.clone());
            }
        }
        let failed = findings.cells[judged..].iter().filter(|cell| cell.failed());
        let failed = failed.map(|cell| cell.worker.clone()).collect();
        // With a component gone, further values would say nothing about themselves.
        findings.instances.iter().all(|it| it.exit.is_none() || it.exit_expected).then_some(failed)
    }

    async fn step(&mut self, kind: StepKind, name: &str, changes: Vec<Change>) -> Option<()> {
        self.steps += 1;
        let step = Step { name: Some(name.into()), ..kind.into() };
        let step = PlannedStep {
            changes,
            terms: InjectionTerms::SWEEP,
            follows_injection: true,
            ..PlannedStep::new(self.steps, At::from(step))
        };
        (self.run.take(&step).await != Outcome::Error).then_some(())
    }

    /// The workers are shared among all edges, so that they narrow together.
    fn narrowing(&mut self, trials: &Trials) -> Vec<Pair> {
        let mut edges = trials.edges();
        edges.retain(|edge| self.ordinary.contains_key(&edge.resource));
        let share = (self.run.plan().workers.len() / edges.len().max(1)).max(1);
        let cut = |Edge { resource, below, above }| {
            let numbers = candidates::between(below, above, share).into_iter();
            numbers.map(move |number| (resource.clone(), number.to_string().into()))
        };
        edges.into_iter().flat_map(cut).filter(|pair| self.admit(pair)).collect()
    }

    fn confirming(&mut self, trials: &Trials) -> Vec<Pair> {
        let is_due = |pair: &Pair| {
            let tries = self.tried.entry(pair.clone()).or_default();
            *tries += 1;
            *tries <= MOST_TRIES && self.ordinary.contains_key(&pair.0)
        };
        trials.unconfirmed().into_iter().filter(is_due).collect()
    }

    fn seeded(&mut self, count: u16) -> Vec<Pair> {
        let (trials, numbers) = (self.trials(), candidates::seeded(count));
        let mut pairs = Vec::new();
        for resource in self.ordinary.keys() {
            let useful = numbers.iter().filter(|it| trials.is_worth_sampling(resource, **it));
            pairs.extend(useful.map(|number| (resource.clone(), number.to_string().into())));
        }
        // Those that the target cannot carry are not missed, so the note does not count them.
        pairs.retain(|pair| self.is_allowed(pair) && self.admit(pair));
        pairs
    }

    /// Whether the value is new, and one that the target can carry.
    fn admit(&mut self, pair: &Pair) -> bool {
        if self.tried.contains_key(pair) {
            return false;
        }
        self.tried.insert(pair.clone(), 1);
        let is_allowed = self.is_allowed(pair);
        self.forbidden += usize::from(!is_allowed);
        is_allowed
    }

    fn is_allowed(&self, (resource, value): &Pair) -> bool {
        Collector::new(&self.run.plan().target)
            .add(&mut Values::new(), resource, Some(value))
            .is_ok()
    }

    fn trials(&self) -> Trials {
        Trials::new(&self.run.findings().cells, &self.run.plan().layers, true)
    }
}

fn change(worker: &Text, resource: &Text, value: &Text) -> Change {
    Change { worker: worker.clone(), values: [(resource.clone(), Some(value.clone()))].into() }
}
