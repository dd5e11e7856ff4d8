//! A check: look at every layer for as long as the checker says that a cell needs it.

use std::rc::Rc;
use std::time::Duration;

use futures_util::future::try_join_all;

use super::Run;
use crate::action::EventSink;
use crate::action::backoff::{Backoff, LONGEST_PAUSE};
use crate::action::instance::Instance;
use crate::config::action::ActionKind;
use crate::config::scalar::Time;
use crate::config::scenario::{Actions, Check};
use crate::observe::query::{Asker, Query};
use crate::source::At;
use crate::verdict::Micros;
use crate::verdict::checker::{Pending, Question};
use crate::verdict::condition::Attempt;
use crate::verdict::event::{CheckTerms, Event, Evidence, RULES, RunError};

/// How late a sleep may end.
const TIMER_SLACK: Micros = 2_000;

struct Watched<'a> {
    layer: usize,
    instance: Option<Rc<Instance>>,
    /// `None` for a layer that is tailed.
    query: Option<Query<'a>>,
}

impl Run {
    pub(crate) async fn check(
        &self,
        check: &Check,
        follows_injection: bool,
        timeout: Option<Time>,
    ) -> Result<(), RunError> {
        let mut instances = Vec::new();
        for (layer, _) in
            self.plan.layers.iter().enumerate().filter(|(_, rules)| check.covers(&rules.name))
        {
            instances.push((layer, self.layer_instance(layer, &check.instances)?));
        }
        self.deployment.executor.catch_up().await;
        let named = |(layer, instance): &(usize, Option<Rc<Instance>>)| {
            (
                self.plan.layers[*layer].name.clone(),
                instance.as_ref().map(|instance| instance.name.clone()),
            )
        };
        self.recorder.record(Event::CheckStarted(CheckTerms {
            layers: instances.iter().map(named).collect(),
            follows_injection,
            hold: check.hold.map(Time::micros),
            timeout: timeout.map(Time::micros),
            rules: RULES,
        }));

        let watch = |(layer, instance): (usize, Option<Rc<Instance>>)| {
            let rules = &self.plan.layers[layer];
            let questions = || self.recorder.checker().questions(&rules.name);
            let query =
                (!rules.is_tailed()).then(|| self.query(layer, instance.clone(), questions()));
            Watched { layer, instance, query }
        };
        let mut watched: Vec<_> = instances.into_iter().map(watch).collect();
        let looking = async {
            match &check.each {
                Some(each) => self.look_together(&mut watched, each).await,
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
        let earlier = self.recorder.checker().findings().cells.len();
        self.recorder.record(Event::CheckEnded {});
        for Watched { layer, instance, .. } in &watched {
            // One that has ended is explained by its exit.
            let Some(instance) = instance.as_ref().filter(|instance| !instance.has_ended()) else {
                continue;
            };
            let nearest = self.readers.nearest(
                instance,
                *layer,
                &self.recorder.checker().findings().cells[earlier..],
            );
            nearest.into_iter().for_each(|lines| self.recorder.record(Event::CameNearest(lines)));
        }
        Ok(())
    }

    /// The instance behind a layer: one of `chosen`, or else its component's only one.
    pub(super) fn layer_instance(
        &self,
        layer: usize,
        chosen: &[At<String>],
    ) -> Result<Option<Rc<Instance>>, RunError> {
        let registry = &self.deployment.executor.registry;
        let Some(component) = self.plan.target.layers[layer].component(&self.plan.target) else {
            return Ok(None);
        };
        let chosen =
            chosen.iter().map(|name| registry.find(name)).collect::<Result<Vec<_>, _>>()?;
        let own = chosen.into_iter().find(|instance| &*instance.component == component);
        let step = || format!("{} check failed", self.plan.layers[layer].name);
        own.map_or_else(|| registry.find(component), Ok)
            .map(Some)
            .map_err(|error| error.during(step()))
    }

    pub(super) fn query(
        &self,
        layer: usize,
        instance: Option<Rc<Instance>>,
        questions: Vec<Question>,
    ) -> Query<'_> {
        let asker = Asker {
            plan: &self.plan,
            layer,
            instance,
            executor: &self.deployment.executor,
            holders: &*self.workers,
            scope: self.deployment.scope(),
        };
        Query::new(asker, questions)
    }

    /// A signal can kill a process that is still starting, so a layer that is asked with one
    /// first gets its `timeout` to become ready, even after `ready = false`.
    pub(super) async fn await_signal_handler(&self, layer: usize, instance: Option<&Instance>) {
        let query = self.plan.target.layers[layer].observer.query();
        let signals = query.is_some_and(|action| matches!(action.kind, ActionKind::Signal(_)));
        let take = |instance: &Instance| self.unawaited.borrow_mut().remove(&instance.name);
        if let Some(readiness) = instance.filter(|_| signals).and_then(take) {
            let limit = Duration::from_micros(self.plan.layers[layer].times.timeout);
            // If it never is, the looks will show that.
            let _ = self.deployment.await_ready(readiness, Some(limit)).await;
        }
    }

    /// Runs the action that comes before every try, and says whether it succeeded.
    pub(super) async fn before_try(&self, each: &Actions) -> Result<bool, RunError> {
        let began = self.recorder.now();
        let actions = self.plan.target.resolve(each)?;
        let failure = self.workers.attempt(actions, &self.deployment.scope()).await?;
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
        let name = &self.plan.layers[watched.layer].name;
        let pending = || self.recorder.checker().pending(name);
        let began = self.recorder.now();
        let mut changes = self.recorder.changes();
        // A log is read as it grows, so it needs a look only when a deadline has passed.
        while watched.query.is_none() {
            let due = pending().map(|pending| pending.look_at);
            let deadline = self.recorder.sleep_until(due.unwrap_or_default());
            tokio::select! {
                _ = changes.changed() => {}
                () = deadline, if due.is_some() => self.look(watched).await?,
            }
        }
        while watched.query.as_ref().is_some_and(|query| !query.is_empty()) {
            let look_began = self.recorder.now();
            self.look(watched).await?;
            let next = next_look(pending(), began, look_began, self.recorder.now());
            self.recorder.sleep_until(next).await;
        }
        Ok(())
    }

    async fn look_together(
        &self,
        watched: &mut [Watched<'_>],
        each: &Actions,
    ) -> Result<(), RunError> {
        let began = self.recorder.now();
        loop {
            self.before_try(each).await?;
            let look_began = self.recorder.now();
            try_join_all(watched.iter_mut().map(|layer| self.look(layer))).await?;
            let next = |layer: &Watched<'_>| {
                let pending = self.recorder.checker().pending(&self.plan.layers[layer.layer].name);
                next_look(pending, began, look_began, self.recorder.now())
            };
            self.recorder.sleep_until(watched.iter().map(next).min().unwrap_or(Micros::MAX)).await;
        }
    }

    async fn look(&self, watched: &mut Watched<'_>) -> Result<(), RunError> {
        let Watched { layer, instance, query } = watched;
        self.await_signal_handler(*layer, instance.as_deref()).await;
        let is_dead = || {
            self.deployment.executor.launcher.children.reap();
            instance.as_ref().is_some_and(|instance| instance.body.is_dead())
        };
        match (query, &*instance) {
            (_, Some(instance)) if instance.has_ended() => {}
            (Some(query), _) if !query.is_empty() => match query.look(&*self.recorder).await {
                Ok(look) => self.recorder.record(Event::Looked(look)),
                // That the component has died is the better account of it.
                Err(_) if is_dead() => {}
                Err(error) => return Err(error),
            },
            (None, Some(instance)) => self.readers.look(instance, *layer).await,
            _ => {}
        }
        Ok(())
    }
}

/// When to look again. Values that only need to last are asked for seldom.
fn next_look(
    pending: Option<Pending>,
    check_began: Micros,
    look_began: Micros,
    now: Micros,
) -> Micros {
    let took = now - look_began;
    let pause = match pending {
        Some(pending) if pending.waiting > 0 => Backoff::Usual.pause(now - check_began, took),
        _ => LONGEST_PAUSE.max(4 * took),
    };
    match pending {
        // A look that would still be going on at the deadline would only delay the next.
        Some(pending) if pending.look_at < now + pause + 2 * took + TIMER_SLACK => pending.look_at,
        _ => now + pause,
    }
}
