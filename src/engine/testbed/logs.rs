//! Attaches to each new instance's log the readers that the run will need, and reads the streams.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Instant;

use indexmap::IndexMap;
use regex::Regex;
use tokio::task::JoinSet;

use crate::config::layer::Observer;
use crate::config::scenario::{Expect, StepKind};
use crate::deploy::instance::Instance;
use crate::deploy::{Deployment, EventSink, OnLaunch};
use crate::observe::line_counter::LineCounter;
use crate::observe::stream::Stream;
use crate::observe::tail::{ReadUntil, Tail};
use crate::plan::Plan;
use crate::plan::step::PlannedStep;
use crate::secrets::Secrets;
use crate::source::InputError;
use crate::template::scope::Scope;
use crate::verdict::Text;
use crate::verdict::event::{Event, Nearest, Observation, RunError, Source};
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
    /// By layer. It is used for a stream, and for the logs of the workers' processes.
    read_until: Vec<ReadUntil>,
    /// By layer.
    streams: RefCell<HashMap<usize, Rc<Stream>>>,
    /// They keep the streams open until they are dropped.
    stream_tasks: RefCell<JoinSet<()>>,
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
            read_until: plan.layers.iter().map(|_| ReadUntil::default()).collect(),
            streams: RefCell::default(),
            stream_tasks: RefCell::default(),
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

    /// For the deployment to call with each new instance.
    pub(super) fn on_launch(self: &Rc<Self>) -> Box<OnLaunch> {
        let readers = self.clone();
        Box::new(move |instance| readers.attach(instance))
    }

    fn attach(&self, instance: &Instance) {
        let Instance { name, component, worker, log, .. } = instance;
        for (index, layer) in self.plan.target.layers.iter().enumerate() {
            if let Observer::Tail { component: tailed, .. } = &layer.observer
                && tailed.value == **component
            {
                let mut tail = self.new_tail(index, Some(name));
                if worker.is_some() {
                    tail = tail.shared(self.read_until[index].clone(), worker.clone());
                }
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

    fn new_tail(&self, layer: usize, instance: Option<&Text>) -> Tail {
        Tail::new(
            self.plan.clone(),
            layer,
            instance.cloned(),
            self.events.clone(),
            self.secrets.clone(),
        )
    }

    /// Opens the stream of each layer that has one, and that the system can show.
    pub(super) fn open_streams(&self, deployment: &Rc<Deployment>) -> Result<(), RunError> {
        for (index, layer) in self.plan.target.layers.iter().enumerate() {
            if self.plan.layers[index].source != Source::Stream
                || layer.unavailable(&self.plan.target, &deployment.scope())?.is_some()
            {
                continue;
            }
            let tail = self.new_tail(index, None).shared(self.read_until[index].clone(), None);
            let stream = Rc::new(Stream::new(&layer.name, tail, deployment, self.events.clone()));
            self.streams.borrow_mut().insert(index, stream.clone());
            let (deployment, events) = (deployment.clone(), self.events.clone());
            self.stream_tasks.borrow_mut().spawn_local(async move {
                let error = stream.keep_open(&deployment.target().layers[index], &deployment).await;
                events.record(Event::Erred(error));
            });
        }
        Ok(())
    }

    pub(super) fn close_streams(&self) {
        self.stream_tasks.take();
    }

    pub(super) fn stream(&self, layer: usize) -> Option<Rc<Stream>> {
        self.streams.borrow().get(&layer).cloned()
    }

    /// Reads a tailed layer's logs or its stream up to now. Where no single log can tell how far
    /// that is, this gives the look to record.
    pub(super) async fn read(&self, layer: usize, deployment: &Deployment) -> Option<Observation> {
        let (rules, target) = (&self.plan.layers[layer], &self.plan.target);
        let began = self.events.time(Instant::now());
        let mut look = Observation { layer: rules.name.clone(), began, ..Observation::default() };
        if let Some(stream) = self.stream(layer) {
            stream.catch_up().await;
            look.failed = stream.failure();
        } else {
            for instance in deployment.registry.of(target.layers[layer].component(target)?) {
                instance.log.catch_up().await;
                let tail = self.tail(&instance, layer).filter(|_| !instance.log.is_closed());
                let unfinished = tail.and_then(|tail| tail.borrow().unfinished_since);
                look.whole_until = look.whole_until.into_iter().chain(unfinished).min();
            }
        }
        if look.failed.is_none() {
            self.read_until[layer].update(|old| old.max(look.whole_until.or(Some(began))));
        }
        (!rules.source.is_instance()).then_some(look)
    }

    fn tail(&self, instance: &Instance, layer: usize) -> Option<Rc<RefCell<Tail>>> {
        self.tails.borrow().get(&(instance.name.clone(), layer)).cloned()
    }

    /// Takes the readers off the logs, once their run is over.
    pub(super) fn detach(&self) {
        self.tails.take();
        self.counters.take();
    }

    pub(super) fn mark(&self) {
        self.tails.borrow().values().for_each(|tail| tail.borrow_mut().mark());
        for stream in self.streams.borrow().values() {
            stream.log.mark();
            stream.tail.borrow_mut().mark();
        }
    }

    /// Reads the instance's log to its end, and records that as a look at `layer`.
    pub(in crate::engine) async fn look(&self, instance: &Instance, layer: usize) {
        if let Some(tail) = self.tail(instance, layer) {
            tail.borrow_mut().want_look();
        }
        instance.log.catch_up().await;
    }

    /// The nearest lines, for the first few of `cells` that no line of the layer's log has shown.
    pub(in crate::engine) fn nearest(
        &self,
        instance_of: impl Fn(&Text) -> Option<Rc<Instance>>,
        layer: usize,
        cells: &[Cell],
    ) -> Vec<Nearest> {
        // The cells of an instance that has ended need no other explanation.
        let tail_of = |worker| match (self.stream(layer), instance_of(worker)) {
            (_, Some(instance)) if instance.has_ended() => None,
            (Some(stream), _) => Some(stream.tail.clone()),
            (None, instance) => self.tail(&*instance?, layer),
        };
        let unseen = cells.iter().filter(|cell| {
            cell.status == Status::Unreachable
                && cell.evidence.is_none()
                && cell.layer == self.plan.layers[layer].name
        });
        let explain = |(cell, tail): (&Cell, Rc<RefCell<Tail>>)| Nearest {
            step: cell.step,
            worker: cell.worker.clone(),
            resource: cell.resource.clone(),
            layer: cell.layer.clone(),
            evidence: tail.borrow().recent.nearest(cell, &self.secrets),
        };
        unseen
            .filter_map(|cell| Some((cell, tail_of(&cell.worker)?)))
            .take(EXPLAINED_CELLS)
            .map(explain)
            .collect()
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
