//! Attaches to each new instance's log the readers that the run will need.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use indexmap::IndexMap;
use regex::Regex;

use crate::config::layer::Observer;
use crate::config::scenario::{Expect, StepKind};
use crate::deploy::EventSink;
use crate::deploy::instance::Instance;
use crate::observe::line_counter::LineCounter;
use crate::observe::tail::Tail;
use crate::plan::Plan;
use crate::plan::step::PlannedStep;
use crate::secrets::Secrets;
use crate::source::InputError;
use crate::template::scope::Scope;
use crate::verdict::Text;
use crate::verdict::event::Nearest;
use crate::verdict::findings::{Cell, Status};

/// How many cells of a check get their nearest lines.
const EXPLAINED_CELLS: usize = 10;

/// Readers by the instance's name and a key of their own.
type ByInstance<Key, Reader> = RefCell<HashMap<(Text, Key), Rc<RefCell<Reader>>>>;

pub(in crate::engine) struct LogReaders {
    plan: Rc<Plan>,
    events: Rc<dyn EventSink>,
    secrets: Secrets,
    scope: Scope,
    /// The patterns of every `expect`, by their text. A log is counted from its start and is not
    /// kept, so they must be known before it begins.
    counted: IndexMap<Vec<String>, Vec<Rc<Regex>>>,
    /// By layer.
    tails: ByInstance<usize, Tail>,
    counters: ByInstance<Vec<String>, LineCounter>,
}

impl LogReaders {
    pub(super) fn new(
        plan: Rc<Plan>,
        events: Rc<dyn EventSink>,
        scope: &Scope,
        secrets: Secrets,
    ) -> Result<Self, InputError> {
        let mut readers = Self {
            scope: scope.clone(),
            plan: plan.clone(),
            events,
            secrets,
            counted: IndexMap::new(),
            tails: RefCell::default(),
            counters: RefCell::default(),
        };
        for step in plan.all_steps() {
            if let StepKind::Expect(expect) = &step.spec.kind {
                let patterns = readers.patterns(step, expect)?;
                readers.counted.insert(texts(&patterns), patterns);
            }
        }
        Ok(readers)
    }

    /// The variables of an `expect`, which is about the first of its workers.
    pub(in crate::engine) fn scope_of(&self, step: &PlannedStep) -> Scope {
        self.scope.with("worker", step.only.first().or(self.plan.workers.first()).cloned())
    }

    pub(in crate::engine) fn patterns(
        &self,
        step: &PlannedStep,
        expect: &Expect,
    ) -> Result<Vec<Rc<Regex>>, InputError> {
        expect.matches.iter().map(|pattern| pattern.compile(&self.scope_of(step))).collect()
    }

    pub(super) fn attach(&self, instance: &Instance) {
        let Instance { name, component, log, .. } = instance;
        for (index, layer) in self.plan.target.layers.iter().enumerate() {
            if let Observer::Tail { component: tailed, .. } = &layer.observer
                && tailed.value == **component
            {
                let (plan, events) = (self.plan.clone(), self.events.clone());
                let tail = Tail::new(plan, index, name.clone(), events, self.secrets.clone());
                self.tails.borrow_mut().insert((name.clone(), index), log.attach(tail));
            }
        }
        for (key, patterns) in &self.counted {
            let mut counter = self.new_counter(patterns);
            log.replay_startup(&mut counter);
            let counter = log.attach(counter);
            self.counters.borrow_mut().insert((name.clone(), key.clone()), counter);
        }
    }

    /// Takes the readers off the logs, once their run is over.
    pub(super) fn detach(&self) {
        self.tails.take();
        self.counters.take();
    }

    pub(super) fn mark(&self) {
        self.tails.borrow().values().for_each(|tail| tail.borrow_mut().mark());
    }

    /// Reads the instance's log to its end, and records that as a look at `layer`.
    pub(in crate::engine) async fn look(&self, instance: &Instance, layer: usize) {
        if let Some(tail) = self.tails.borrow().get(&(instance.name.clone(), layer)) {
            tail.borrow_mut().want_look();
        }
        instance.log.catch_up().await;
    }

    /// The nearest lines, for the first few of `cells` that no line of the layer's log has shown.
    pub(in crate::engine) fn nearest(
        &self,
        instance: &Instance,
        layer: usize,
        cells: &[Cell],
    ) -> Vec<Nearest> {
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
            evidence: tail.borrow().recent.nearest(cell, &self.secrets),
        };
        unseen.take(EXPLAINED_CELLS).map(explain).collect()
    }

    pub(in crate::engine) fn new_counter(&self, patterns: &[Rc<Regex>]) -> LineCounter {
        LineCounter::new(patterns.to_vec(), self.secrets.clone())
    }

    /// What has counted `patterns` in the instance's log since its start.
    pub(in crate::engine) fn counter(
        &self,
        instance: &Instance,
        patterns: &[Rc<Regex>],
    ) -> Option<Rc<RefCell<LineCounter>>> {
        self.counters.borrow().get(&(instance.name.clone(), texts(patterns))).cloned()
    }
}

fn texts(patterns: &[Rc<Regex>]) -> Vec<String> {
    patterns.iter().map(ToString::to_string).collect()
}
