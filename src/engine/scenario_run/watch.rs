//! Polls the layers between checks, for a check that judges `throughout`. Logs are read anyway.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::{Mutex, watch};

use super::ScenarioRun;
use crate::deploy::EventSink;
use crate::deploy::instance::Instance;
use crate::observe::query::Query;
use crate::verdict::event::{Event, Observation, RunError, Shown, Watch};

/// The pause between two polls of a layer. Slow polls get a longer one.
const POLL_PAUSE: Duration = Duration::from_millis(20);

/// Keeps the polls between checks out of the way of the steps' own.
pub(super) struct Turns {
    /// By layer. Two queries at once could be recorded out of their order.
    layers: Vec<Mutex<()>>,
    /// A step is asking the layers itself, or is in the middle of changing a value.
    is_suspended: watch::Sender<bool>,
}

/// While this lives, no poll between checks begins.
pub(super) struct Suspension<'a>(&'a Turns);

impl Turns {
    pub(super) fn new(layers: usize) -> Self {
        Self {
            layers: (0..layers).map(|_| Mutex::new(())).collect(),
            is_suspended: watch::Sender::new(false),
        }
    }

    pub(super) fn suspend(&self) -> Suspension<'_> {
        self.is_suspended.send_replace(true);
        Suspension(self)
    }
}

impl Drop for Suspension<'_> {
    fn drop(&mut self) {
        self.0.is_suspended.send_replace(false);
    }
}

impl ScenarioRun<'_> {
    /// Takes `steps`, and beside them polls the layers if a check needs that.
    pub(in crate::engine) async fn watching(&self, steps: impl Future<Output = ()>) {
        if !self.plan().judges_throughout() {
            return steps.await;
        }
        let layers = self.plan().layers.iter().enumerate();
        let polled = layers.filter(|(_, it)| it.watch == Watch::Poll && it.shows.is_value());
        let polled = polled.filter(|(layer, _)| self.testbed.unavailable(*layer) == Ok(None));
        let polls = async {
            join_all(polled.map(|(layer, _)| self.keep_polling(layer))).await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = steps => {}
            () = polls => {}
        }
    }

    /// One look of a step's own, once a poll that is under way has ended.
    pub(super) async fn ask(
        &self,
        layer: usize,
        query: &mut Query<'_>,
    ) -> Result<Observation, RunError> {
        let _turn = self.turns.layers[layer].lock().await;
        let mut look = query.look(self.recorder).await?;
        if self.plan().judges_throughout() {
            look.instance = query.instance().map(|instance| instance.name.clone());
        }
        Ok(look)
    }

    async fn keep_polling(&self, layer: usize) -> Infallible {
        let mut suspended = self.turns.is_suspended.subscribe();
        let mut query = None;
        loop {
            let turn = self.turns.layers[layer].lock().await;
            if suspended.has_changed().unwrap_or_default() || *suspended.borrow() {
                // A query tells only what has changed since its own last look.
                query = None;
                drop(turn);
                let _ = suspended.wait_for(|is_suspended| !is_suspended).await;
                continue;
            }
            let began = self.recorder.now();
            if let Some(instance) = self.instance_to_poll(layer) {
                let name = |instance: Option<&Rc<Instance>>| instance.map(|it| it.name.clone());
                let kept = query
                    .take()
                    .filter(|it: &Query<'_>| name(it.instance()) == name(instance.as_ref()));
                let query = query.insert(kept.unwrap_or_else(|| {
                    let questions =
                        self.recorder.checker().questions_so_far(&self.plan().layers[layer].name);
                    self.testbed.query(layer, instance, questions)
                }));
                self.poll(query).await;
            }
            drop(turn);
            let took = Duration::from_micros(self.recorder.now() - began);
            tokio::time::sleep(POLL_PAUSE.max(2 * took.min(10 * POLL_PAUSE))).await;
        }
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
    async fn poll(&self, query: &mut Query<'_>) {
        if query.is_empty() {
            return;
        }
        let Ok(mut look) = query.look(self.recorder).await else {
            return;
        };
        // A reply with no records, which no pattern vouches for, may be an error message.
        look.sightings
            .retain(|it| !it.unvouched && it.shows.iter().all(|(_, it)| *it != Shown::Unknown));
        look.instance = query.instance().map(|instance| instance.name.clone());
        let has_ended = query.instance().is_some_and(|instance| self.testbed.is_dead(instance));
        if look.failed.is_none() && !look.sightings.is_empty() && !has_ended {
            self.recorder.record(Event::Looked(look));
        }
    }
}
