//! A check: look at every layer for as long as the checker says that a cell needs it.

use std::rc::Rc;
use std::time::Duration;

use futures_util::future::try_join_all;
use indexmap::IndexMap;

use super::ScenarioRun;
use crate::action::backoff::{Backoff, LONGEST_PAUSE};
use crate::config::scalar::Time;
use crate::config::scenario::{Actions, Check};
use crate::deploy::EventSink;
use crate::deploy::instance::Instance;
use crate::observe::query::Query;
use crate::plan::step::PlannedStep;
use crate::verdict::checker::Pending;
use crate::verdict::condition::Attempt;
use crate::verdict::event::{CheckTerms, Event, Evidence, Observation, RULES, RunError};
use crate::verdict::{Micros, Text};

/// How late a sleep may end.
const TIMER_SLACK: Micros = 2_000;

/// Finding a log's next deadline takes longer the more cells it has, so it is not done at every
/// line, but after a pause of this long for each cell.
const PAUSE_PER_CELL: Duration = Duration::from_micros(2);
const LONGEST_DEADLINE_PAUSE: Duration = Duration::from_millis(50);

/// One layer of a check.
struct Watched<'a> {
    layer: usize,
    instance: Option<Rc<Instance>>,
    /// `None` for a layer that is tailed.
    query: Option<Query<'a>>,
}

impl ScenarioRun<'_> {
    pub(super) async fn check(&self, step: &PlannedStep, check: &Check) -> Result<(), RunError> {
        let _suspension = self.turns.suspend();
        let (mut instances, mut unavailable) = (Vec::new(), IndexMap::new());
        for (layer, rules) in
            self.plan().layers.iter().enumerate().filter(|(_, rules)| check.covers(&rules.name))
        {
            match self.testbed.unavailable(layer)? {
                Some(why) => drop(unavailable.insert(rules.name.clone(), why.into())),
                None => {
                    instances.push((layer, self.testbed.layer_instance(layer, &check.instances)?))
                }
            }
        }
        self.testbed.read_logs().await;
        let named = |(layer, instance): &(usize, Option<Rc<Instance>>)| {
            (
                self.plan().layers[*layer].name.clone(),
                instance.as_ref().map(|instance| instance.name.clone()),
            )
        };
        self.recorder.record(Event::CheckStarted(CheckTerms {
            layers: instances.iter().map(named).collect(),
            follows_injection: step.follows_injection,
            hold: check.hold.map(Time::micros),
            timeout: step.spec.timeout.map(Time::micros),
            rules: RULES,
            workers: step.only.clone(),
            throughout: check.throughout,
            // A scenario that resverify 0.1 could run keeps that version's result.
            after_fault: step.follows_fault && self.plan().needs_format_2(),
            unavailable,
        }));

        let watch = |(layer, instance): (usize, Option<Rc<Instance>>)| {
            let rules = &self.plan().layers[layer];
            let questions = || self.recorder.checker().questions(&rules.name);
            let query = (!rules.is_tailed())
                .then(|| self.testbed.query(layer, instance.clone(), questions()));
            Watched { layer, instance, query }
        };
        let mut watched: Vec<_> = instances.into_iter().map(watch).collect();
        let looking = async {
            match &check.each {
                Some(each) => self.look_together(&mut watched, step, each).await,
                None => try_join_all(watched.iter_mut().map(|layer| self.keep_looking(layer)))
                    .await
                    .map(drop),
            }
        };
        let mut changes = self.recorder.changes();
        let can_end = async {
            while !self.recorder.checker().check_can_end() && changes.changed().await.is_ok() {}
        };
        tokio::select! {
            biased;
            () = can_end => {}
            Err(error) = looking => return Err(error),
        }
        let earlier = self.findings().cells.len();
        self.recorder.record(Event::CheckEnded {});
        if check.layers.is_none() {
            self.testbed.deployment.links.forget_orphans();
        }
        for Watched { layer, instance, .. } in &watched {
            let instance_of = |worker: &Text| {
                instance.clone().or_else(|| self.testbed.instances().of_worker(worker))
            };
            let nearest =
                self.testbed.logs.nearest(instance_of, *layer, &self.findings().cells[earlier..]);
            nearest.into_iter().for_each(|lines| self.recorder.record(Event::CameNearest(lines)));
        }
        Ok(())
    }

    /// Runs the action that comes before every try, and says whether it succeeded.
    pub(super) async fn before_attempt(
        &self,
        step: &PlannedStep,
        each: &Actions,
    ) -> Result<bool, RunError> {
        let began = self.recorder.now();
        let actions = self.plan().target.resolve(each)?;
        let failure = self.testbed.workers.attempt(actions, &self.plan().workers_of(step)).await?;
        if let Some(error) = &failure {
            let evidence = Evidence { source: "each".into(), text: error.detail.join("\n").into() };
            self.recorder.record(Event::Tried(Attempt {
                began,
                evidence,
                failed: Some(error.message.clone()),
                ..Attempt::default()
            }));
        }
        Ok(failure.is_none())
    }

    async fn keep_looking(&self, watched: &mut Watched<'_>) -> Result<(), RunError> {
        let name = &self.plan().layers[watched.layer].name;
        let pending = || self.recorder.checker().pending(name);
        let began = self.recorder.now();
        let mut changes = self.recorder.changes();
        let cells = self.recorder.checker().slot_count().try_into().unwrap_or(u32::MAX);
        let pause = (PAUSE_PER_CELL * cells).min(LONGEST_DEADLINE_PAUSE);
        // A log is read as it grows, so it needs a look only when a deadline has passed.
        while watched.query.is_none() {
            changes.mark_unchanged();
            let due = pending().map(|pending| pending.look_at);
            let deadline = self.recorder.sleep_until(due.unwrap_or_default());
            let change = async {
                // The timer counts whole milliseconds.
                if pause.as_millis() > 0 {
                    tokio::time::sleep(pause).await;
                }
                changes.changed().await
            };
            tokio::select! {
                _ = change => {}
                () = deadline, if due.is_some() => drop(self.look(watched).await?),
            }
        }
        while watched.query.as_ref().is_some_and(|query| !query.is_empty()) {
            let look_began = self.look(watched).await?;
            let (backoff, now) = (self.backoff(watched.layer), self.recorder.now());
            let next = next_look(pending(), backoff, [began, look_began, now]);
            self.recorder.sleep_until(next).await;
        }
        Ok(())
    }

    async fn look_together(
        &self,
        watched: &mut [Watched<'_>],
        step: &PlannedStep,
        each: &Actions,
    ) -> Result<(), RunError> {
        let began = self.recorder.now();
        loop {
            self.before_attempt(step, each).await?;
            let look_began = self.recorder.now();
            try_join_all(watched.iter_mut().map(|layer| self.look(layer))).await?;
            let next = |layer: &Watched<'_>| {
                let pending =
                    self.recorder.checker().pending(&self.plan().layers[layer.layer].name);
                next_look(pending, Backoff::Usual, [began, look_began, self.recorder.now()])
            };
            self.recorder.sleep_until(watched.iter().map(next).min().unwrap_or(Micros::MAX)).await;
        }
    }

    /// Returns when the look began, which is after any wait that the layer had asked for.
    async fn look(&self, watched: &mut Watched<'_>) -> Result<Micros, RunError> {
        let mut began = self.recorder.now();
        let Watched { layer, instance, query } = watched;
        self.testbed.await_signal_handler(*layer, instance.as_deref()).await;
        let is_dead = || instance.as_ref().is_some_and(|instance| self.testbed.is_dead(instance));
        match (query, &*instance) {
            (_, Some(instance)) if instance.has_ended() => {}
            (Some(query), _) if !query.is_empty() => match self.ask(*layer, query).await {
                Ok(look) => {
                    began = look.began;
                    self.recorder.record(Event::Looked(look));
                }
                // The component's exit explains it, and ends the layer's cells.
                Err(_) if is_dead() => {}
                Err(error) => return Err(error),
            },
            (None, instance) if !self.plan().layers[*layer].source.is_instance() => {
                if let Some(look) = self.testbed.read_layer(*layer).await {
                    let instance = instance.as_ref().map(|instance| instance.name.clone());
                    self.recorder.record(Event::Looked(Observation { instance, ..look }));
                }
            }
            (None, Some(instance)) => self.testbed.logs.look(instance, *layer).await,
            _ => {}
        }
        Ok(began)
    }
}

/// When to look again. Polls are rarer once every value is right and only has to stay so.
fn next_look(
    pending: Option<Pending>,
    backoff: Backoff,
    [check_began, look_began, now]: [Micros; 3],
) -> Micros {
    let took = now - look_began;
    let pause = match pending {
        Some(pending) if pending.waiting > 0 => backoff.pause(now - check_began, took),
        _ => LONGEST_PAUSE.max(4 * took),
    };
    match pending {
        // A look that would still be going on at the deadline would only delay the next.
        Some(pending) if pending.look_at < now + pause + 2 * took + TIMER_SLACK => pending.look_at,
        _ => now + pause,
    }
}
