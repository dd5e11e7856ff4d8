//! Watches the layers outside checks: for a check that judges `throughout`, and to time the values
//! that are on their way.

use std::cell::Cell;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use tokio::sync::{Mutex, watch};

use super::ScenarioRun;
use crate::action::backoff::Backoff;
use crate::deploy::EventSink;
use crate::deploy::instance::Instance;
use crate::observe::query::Query;
use crate::verdict::Micros;
use crate::verdict::event::{Event, Evidence, Observation, RunError, Shown, Watch};

/// The pause between two polls for `throughout`. Slow polls and long waits get a longer one.
const POLL_PAUSE: Micros = 20_000;

/// The shortest pause before a poll that only times values, unless the run has `--within`.
const TIMING_PAUSE: Micros = 10_000;

/// Keeps the polls between checks out of the way of the steps' own.
pub(super) struct Turns {
    layers: Vec<LayerTurns>,
    /// With the number of changes so far.
    phase: watch::Sender<(Phase, u64)>,
}

#[derive(Default)]
struct LayerTurns {
    /// Two queries at once could be recorded out of their order.
    lock: Mutex<()>,
    /// When the latest look began that had an answer for every cell.
    previous: Cell<Option<Micros>>,
    /// How long the latest look took.
    took: Cell<Micros>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Free,
    /// Values are changing, so what a poll shows is not judged.
    Injecting,
    /// A step is asking the layers itself.
    Suspended,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Throughout,
    Timing,
}

/// While this lives, no poll between checks begins.
pub(super) struct Suspension<'a>(&'a Turns);

impl Turns {
    pub(super) fn new(layers: usize) -> Self {
        Self {
            layers: (0..layers).map(|_| LayerTurns::default()).collect(),
            phase: watch::Sender::new((Phase::Free, 0)),
        }
    }

    pub(super) fn suspend(&self) -> Suspension<'_> {
        self.enter(Phase::Suspended);
        Suspension(self)
    }

    fn enter(&self, new: Phase) {
        self.phase.send_modify(|(phase, changes)| {
            // A step's own looks may have left some workers out.
            if *phase == Phase::Suspended {
                self.layers.iter().for_each(|layer| layer.previous.set(None));
            }
            (*phase, *changes) = (new, *changes + 1);
        });
    }
}

impl Suspension<'_> {
    /// Lets the polls go on that only time values.
    pub(super) fn allow_timing(&self) {
        self.0.enter(Phase::Injecting);
    }
}

impl Drop for Suspension<'_> {
    fn drop(&mut self) {
        self.0.enter(Phase::Free);
    }
}

impl ScenarioRun<'_> {
    /// Takes `steps`, and watches the layers beside them.
    pub(in crate::engine) async fn watching(&self, steps: impl Future<Output = ()>) {
        let layers = &self.plan().layers;
        let watched = (0..layers.len()).filter(|layer| {
            layers[*layer].shows.is_value() && self.testbed.unavailable(*layer) == Ok(None)
        });
        let polled = watched.clone().filter(|layer| layers[*layer].watch == Watch::Poll);
        let tailed = watched.filter(|layer| layers[*layer].is_tailed());
        let watching = async {
            let polls = join_all(polled.map(|layer| self.keep_polling(layer)));
            join(polls, join_all(tailed.map(|layer| self.keep_reading(layer)))).await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = steps => {}
            () = watching => {}
        }
    }

    /// One look of a step's own, once a poll that is under way has ended.
    pub(super) async fn ask(
        &self,
        layer: usize,
        query: &mut Query<'_>,
    ) -> Result<Observation, RunError> {
        let _turn = self.turns.layers[layer].lock.lock().await;
        let mut look = self.look_at(layer, query).await?;
        if self.plan().judges_throughout() {
            look.instance = query.instance().map(|instance| instance.name.clone());
        }
        Ok(look)
    }

    /// How a check spaces its looks at `layer` now.
    pub(super) fn backoff(&self, layer: usize) -> Backoff {
        let is_polled = self.plan().layers[layer].watch == Watch::Poll;
        let is_worth_it = is_polled || self.findings().about.within.is_some();
        if is_worth_it && self.is_timing(layer) { Backoff::Timing } else { Backoff::Usual }
    }

    fn is_timing(&self, layer: usize) -> bool {
        self.times_arrivals && self.recorder.checker().awaits_arrival(layer)
    }

    /// How long ago a step began or a value was sent.
    fn quiet_time(&self) -> Micros {
        let findings = self.findings();
        let step = findings.steps.last().map(|step| step.began_us);
        let latest = step.max(findings.injections.last().map(|sent| sent.at_us));
        self.recorder.now().saturating_sub(latest.unwrap_or_default())
    }

    async fn look_at(&self, layer: usize, query: &mut Query<'_>) -> Result<Observation, RunError> {
        let LayerTurns { previous, took, .. } = &self.turns.layers[layer];
        let mut look = query.look(self.recorder).await?;
        took.set(self.recorder.now().saturating_sub(look.began));
        look.previous = previous.get().filter(|_| !look.sightings.is_empty());
        if look.failed.is_none() && !query.has_gaps() {
            previous.set(Some(look.began));
        }
        Ok(look)
    }

    /// A log is read when it grows. Reading it in between shows when a line was not there yet.
    async fn keep_reading(&self, layer: usize) -> Infallible {
        let (mut changes, mut took) = (self.recorder.changes(), 0);
        loop {
            while !self.is_timing(layer) {
                let _ = changes.changed().await;
            }
            sleep(Backoff::Eager.pause(self.quiet_time(), 20 * took)).await;
            let began = self.recorder.now();
            self.testbed.read_layer(layer).await;
            // A pass that found lines did what had to be done anyway, so its time counts little.
            took = (self.recorder.now() - began).min(500);
        }
    }

    async fn keep_polling(&self, layer: usize) -> Infallible {
        let turns = &self.turns.layers[layer];
        let (mut phases, mut changes) = (self.turns.phase.subscribe(), self.recorder.changes());
        let is_throughout = self.plan().judges_throughout();
        let purpose = || match self.turns.phase.borrow().0 {
            Phase::Suspended => None,
            Phase::Free if is_throughout => Some(Purpose::Throughout),
            Phase::Free | Phase::Injecting => self.is_timing(layer).then_some(Purpose::Timing),
        };
        let mut last = None;
        loop {
            while purpose().is_none() {
                tokio::select! {
                    _ = phases.changed() => {}
                    _ = changes.changed() => {}
                }
            }
            if purpose() == Some(Purpose::Timing) {
                phases.mark_unchanged();
                tokio::select! {
                    () = sleep(self.timing_pause(turns.took.get())) => {}
                    _ = phases.changed(), if is_throughout => continue,
                }
            }
            let turn = turns.lock.lock().await;
            let (Some(purpose), began) = (purpose(), self.recorder.now()) else {
                continue;
            };
            if let Some(instance) = self.instance_to_poll(layer) {
                // A query tells only what has changed since its own last look.
                let name = instance.as_ref().map(|instance| instance.name.clone());
                let key = (self.turns.phase.borrow().1, name);
                let kept = last.take().filter(|(old, _)| *old == key);
                let (_, query) = last.insert(kept.unwrap_or_else(|| {
                    let questions =
                        self.recorder.checker().questions_so_far(&self.plan().layers[layer].name);
                    (key, self.testbed.query(layer, instance, questions))
                }));
                self.poll(layer, query, purpose).await;
            }
            drop(turn);
            if purpose == Purpose::Throughout {
                let took = self.recorder.now() - began;
                let least = POLL_PAUSE.max(2 * took.min(10 * POLL_PAUSE));
                // Most changes follow a step closely, so the next step ends a long pause.
                let steps = self.findings().steps.len();
                sleep(least).await;
                let next_step = async {
                    while self.findings().steps.len() == steps && changes.changed().await.is_ok() {}
                };
                let rest = Backoff::Timing.pause(self.quiet_time(), least) - least;
                let _ = tokio::time::timeout(Duration::from_micros(rest), next_step).await;
            }
        }
    }

    /// Polls slow the system that they time. Unless the run is judged by that time, a costly one
    /// is made rarely.
    fn timing_pause(&self, took: Micros) -> Micros {
        let least = match self.findings().about.within {
            Some(_) => took,
            None => TIMING_PAUSE.max(took * (1 + took / POLL_PAUSE).saturating_pow(3).min(20)),
        };
        Backoff::Timing.pause(self.quiet_time(), least)
    }

    /// `None` while the layer cannot be asked, and `Some(None)` for one that has no component.
    fn instance_to_poll(&self, layer: usize) -> Option<Option<Rc<Instance>>> {
        let instance = self.testbed.layer_instance(layer, &[]).ok()?;
        let is_ready = |instance: &Rc<Instance>| {
            let findings = self.findings();
            findings
                .instances
                .iter()
                .any(|it| it.instance == instance.name && it.ready_us.is_some())
        };
        let can_answer =
            !self.testbed.is_behind_fault(layer, true) && instance.iter().all(is_ready);
        can_answer.then_some(instance)
    }

    /// Records what the layer shows. A query that fails here says nothing of the values.
    async fn poll(&self, layer: usize, query: &mut Query<'_>, purpose: Purpose) {
        if query.is_empty() {
            return;
        }
        let Ok(mut look) = self.look_at(layer, query).await else {
            return;
        };
        look.sightings.retain(|it| it.shows.iter().all(|(_, it)| *it != Shown::Unknown));
        match purpose {
            Purpose::Timing => {
                look.timing_only = true;
                look.sightings.iter_mut().for_each(|it| it.evidence = Evidence::default());
            }
            Purpose::Throughout => {
                // A reply with no records, which no pattern vouches for, may be an error message.
                look.sightings.retain(|it| !it.unvouched);
                look.instance = query.instance().map(|instance| instance.name.clone());
            }
        }
        let has_ended = query.instance().is_some_and(|instance| self.testbed.is_dead(instance));
        // What is not recorded must not count as a look that showed nothing new.
        if has_ended || (purpose == Purpose::Throughout && query.has_unvouched()) {
            self.turns.layers[layer].previous.set(None);
        }
        if look.failed.is_none() && !look.sightings.is_empty() && !has_ended {
            self.recorder.record(Event::Looked(look));
        }
    }
}

async fn sleep(time: Micros) {
    tokio::time::sleep(Duration::from_micros(time)).await;
}
