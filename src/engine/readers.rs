//! Attaches to each new instance's log what the run will need from it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::Regex;

use crate::action::EventSink;
use crate::action::instance::Instance;
use crate::config::layer::Observer;
use crate::config::scenario::{Expect, StepKind};
use crate::observe::tail::Tail;
use crate::observe::tally::Tally;
use crate::plan::Plan;
use crate::source::InputError;
use crate::template::scope::Scope;
use crate::verdict::Text;
use crate::verdict::event::Nearest;
use crate::verdict::findings::{Cell, Status};

/// The readers of each instance's log, by its name and the number of a layer or step.
type ByInstance<R> = RefCell<HashMap<(Text, usize), Rc<RefCell<R>>>>;

pub(super) struct Readers {
    plan: Rc<Plan>,
    events: Rc<dyn EventSink>,
    /// The variables of an `expect`'s patterns.
    pub(super) scope: Scope,
    /// The patterns of each `expect`, by its step. A log is counted from its start and never
    /// kept, so they must be known before it begins.
    pub(super) patterns: HashMap<usize, Vec<Rc<Regex>>>,
    tails: ByInstance<Tail>,
    tallies: ByInstance<Tally>,
}

impl Readers {
    pub(super) fn new(
        plan: Rc<Plan>,
        events: Rc<dyn EventSink>,
        scope: &Scope,
    ) -> Result<Self, InputError> {
        let scope = plan.for_first_worker(scope);
        let compile = |expect: &Expect| {
            expect.matches.iter().map(|pattern| pattern.compile(&scope)).collect::<Result<_, _>>()
        };
        let mut patterns = HashMap::new();
        for (number, step) in plan.scenario.numbered() {
            if let StepKind::Expect(expect) = &step.kind {
                patterns.insert(number, compile(expect)?);
            }
        }
        Ok(Self {
            plan,
            events,
            scope,
            patterns,
            tails: RefCell::default(),
            tallies: RefCell::default(),
        })
    }

    pub(super) fn attach(&self, instance: &Instance) {
        for (index, layer) in self.plan.target.layers.iter().enumerate() {
            if let Observer::Tail { component, .. } = &layer.observer
                && component.value == *instance.component
            {
                let tail =
                    Tail::new(self.plan.clone(), index, instance.name.clone(), self.events.clone());
                self.tails
                    .borrow_mut()
                    .insert((instance.name.clone(), index), instance.log.attach(tail));
            }
        }
        for (step, patterns) in &self.patterns {
            self.tallies.borrow_mut().insert(
                (instance.name.clone(), *step),
                instance.log.attach(Tally::new(patterns.clone())),
            );
        }
    }

    pub(super) fn mark(&self) {
        self.tails.borrow().values().for_each(|tail| tail.borrow_mut().mark());
    }

    /// Reads the instance's log to its end, and records that as a look at `layer`.
    pub(super) async fn look(&self, instance: &Instance, layer: usize) {
        if let Some(tail) = self.tails.borrow().get(&(instance.name.clone(), layer)) {
            tail.borrow_mut().want_look();
        }
        instance.log.catch_up().await;
    }

    /// The nearest lines, for the first few of `cells` that no line of the layer's log has shown.
    pub(super) fn nearest(
        &self,
        instance: &Instance,
        layer: usize,
        cells: &[Cell],
    ) -> Vec<Nearest> {
        const EXPLAINED: usize = 10;
        let tails = self.tails.borrow();
        let Some(tail) = tails.get(&(instance.name.clone(), layer)) else {
            return Vec::new();
        };
        let unseen = cells.iter().filter(|cell| {
            cell.status == Status::Unreachable
                && cell.evidence.is_none()
                && cell.layer == self.plan.layers[layer].name
        });
        let explain = |cell: &Cell| Nearest {
            step: cell.step,
            worker: cell.worker.clone(),
            resource: cell.resource.clone(),
            layer: cell.layer.clone(),
            evidence: tail.borrow().recent.nearest(cell),
        };
        unseen.take(EXPLAINED).map(explain).collect()
    }

    pub(super) fn tally(&self, instance: &Instance, step: usize) -> Option<Rc<RefCell<Tally>>> {
        self.tallies.borrow().get(&(instance.name.clone(), step)).cloned()
    }
}
