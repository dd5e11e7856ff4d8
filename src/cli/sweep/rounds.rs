//! The steps of a sweep. It only chooses what to try next: the checker says what became of it.
//!
//! In a round each worker tries one value, so that a refusal hides no other. Just before, the
//! worker reports an ordinary value, so that whatever a layer then shows is an answer to the try.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::candidates;
use crate::action::Journal;
use crate::run::Run;
use crate::spec::scenario::Check;
use crate::spec::values::Collector;
use crate::verdict::event::{Change, Event, RunError, Values};
use crate::verdict::findings::Answer;
use crate::verdict::sweep::{Edge, Trials};
use crate::verdict::{Outcome, Text};

/// A resource and a value.
type Pair = (Text, Text);

pub(super) struct Rounds<'a> {
    run: &'a Run,
    /// The ordinary value of each resource that is still being swept.
    ordinary: IndexMap<Text, Text>,
    /// What each worker last had accepted for each resource.
    held: HashMap<(Text, Text), Text>,
    tried: HashSet<Pair>,
    /// How many values the target's `allow` has kept out.
    forbidden: usize,
    steps: usize,
}

impl<'a> Rounds<'a> {
    pub(super) fn new(run: &'a Run, ordinary: IndexMap<Text, Text>) -> Self {
        let tried = ordinary.clone().into_iter().collect();
        Self { run, ordinary, held: HashMap::new(), tried, forbidden: 0, steps: 0 }
    }

    /// `command` makes a plain run, once it has values.
    pub(super) async fn take(mut self, command: Vec<String>) {
        let run = self.run;
        run.recorder.record(Event::SweepStarted { command });
        self.search().await;
        if self.forbidden > 0 {
            let count = self.forbidden;
            run.recorder
                .note(format!("{count} value(s) were not tried: the target cannot carry them"));
        }
    }

    /// `None` if it could not go on to the end.
    async fn search(&mut self) -> Option<()> {
        let run = self.run;
        self.step("worker", "join", run.join()).await?;
        let first = candidates::first(&run.plan.target.comparison().units);
        let every = self.ordinary.keys().flat_map(|resource| {
            first.iter().map(|value| (resource.clone(), Text::from(value.as_str())))
        });
        let mut pairs: Vec<_> = every.collect();
        let mut round = 0;
        loop {
            pairs.retain(|pair| self.admit(pair));
            if pairs.is_empty() {
                return Some(());
            }
            for pairs in pairs.chunks(run.plan.workers.len()) {
                round += 1;
                self.round(round, pairs).await?;
            }
            pairs = self.narrowing();
        }
    }

    async fn round(&mut self, round: usize, pairs: &[Pair]) -> Option<()> {
        let tries: Vec<_> = self.run.plan.workers.iter().zip(pairs).collect();
        let resets =
            tries.iter().filter_map(|(worker, (resource, _))| self.reset(worker, resource));
        self.report(&format!("round {round}, ordinary values"), resets.collect()).await?;

        let trials = self.trials();
        let recorder = &self.run.recorder;
        self.ordinary.retain(|resource, value| {
            let is_lost = trials.is_lost(resource, value);
            if is_lost {
                recorder.note(format!("{resource} is swept no further: even {value} is lost"));
            }
            !is_lost
        });
        let changes = tries
            .iter()
            .filter(|(_, (resource, _))| self.ordinary.contains_key(resource))
            .map(|(worker, (resource, value))| change(worker, resource, value));
        self.report(&format!("round {round}"), changes.collect()).await
    }

    /// Gives the worker the ordinary value of `next`, and of any other resource that it tried
    /// before: an odd value left there could sway what becomes of the next one.
    fn reset(&self, worker: &Text, next: &Text) -> Option<Change> {
        let is_due = |(resource, ordinary): &(&Text, &Text)| {
            // A layer need not log a value that changes nothing.
            let held = self.held.get(&(worker.clone(), (*resource).clone()));
            held.map_or(*resource == next, |held| held != *ordinary)
        };
        let due = self.ordinary.iter().filter(is_due);
        let values: Values = due.map(|(name, value)| (name.clone(), Some(value.clone()))).collect();
        (!values.is_empty()).then(|| Change { worker: worker.clone(), values })
    }

    async fn report(&mut self, name: &str, changes: Vec<Change>) -> Option<()> {
        if changes.is_empty() {
            return Some(());
        }
        let run = self.run;
        let known = run.recorder.checker().findings().injections.len();
        self.step("inject", name, run.inject(&changes, Vec::new())).await?;
        self.step("check", name, run.check(&Check::default(), true, None)).await?;

        let checker = run.recorder.checker();
        for sent in &checker.findings().injections[known..] {
            if let (Answer::Accepted, Some(value)) = (&sent.answer, &sent.value) {
                self.held.insert((sent.worker.clone(), sent.resource.clone()), value.clone());
            }
        }
        // With a component gone, further values would say nothing about themselves.
        checker.findings().instances.iter().all(|instance| instance.exit.is_none()).then_some(())
    }

    async fn step(
        &mut self,
        kind: &str,
        name: &str,
        work: impl Future<Output = Result<(), RunError>>,
    ) -> Option<()> {
        self.steps += 1;
        let outcome = self.run.step(self.steps, kind, Some(name.into()), work).await;
        (outcome != Outcome::Error).then_some(())
    }

    /// The workers are shared among all edges, so that they narrow together.
    fn narrowing(&self) -> Vec<Pair> {
        let mut edges = self.trials().edges();
        edges.retain(|edge| self.ordinary.contains_key(&edge.resource));
        let share = (self.run.plan.workers.len() / edges.len().max(1)).max(1);
        let cut = |Edge { resource, below, above }| {
            let numbers = candidates::between(below, above, share).into_iter();
            numbers.map(move |number| (resource.clone(), number.to_string().into()))
        };
        edges.into_iter().flat_map(cut).collect()
    }

    /// Whether the value is new, and one that the target can carry.
    fn admit(&mut self, pair: &Pair) -> bool {
        if !self.tried.insert(pair.clone()) {
            return false;
        }
        let collector = Collector::new(&self.run.plan.target);
        let is_allowed = collector.add(&mut Values::new(), &pair.0, Some(&pair.1)).is_ok();
        self.forbidden += usize::from(!is_allowed);
        is_allowed
    }

    fn trials(&self) -> Trials {
        Trials::new(&self.run.recorder.checker().findings().cells, &self.run.plan.layers)
    }
}

fn change(worker: &Text, resource: &Text, value: &Text) -> Change {
    Change { worker: worker.clone(), values: [(resource.clone(), Some(value.clone()))].into() }
}
