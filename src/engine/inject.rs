//! An injection: read what the layers hold, mark the logs, and let the workers report.

use std::time::Duration;

use futures_util::future::try_join_all;

use super::Run;
use crate::action::EventSink;
use crate::verdict::Text;
use crate::verdict::checker::Question;
use crate::verdict::event::{Change, Event, InjectionTerms, RunError};

/// The pauses before each new try of a look before the injection that failed.
const RETRIES: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(100)];

impl Run {
    pub(crate) async fn inject(
        &self,
        changes: &[Change],
        must_refuse: Vec<Text>,
        terms: InjectionTerms,
    ) -> Result<(), RunError> {
        self.prepare(changes, must_refuse.clone(), terms).await?;
        self.workers.inject(changes, &must_refuse, &self.deployment.scope()).await
    }

    /// To the checker, leaving is the removal of all that the workers hold.
    pub(super) async fn leave(&self) -> Result<(), RunError> {
        let removals = self.workers.removals();
        self.prepare(&removals, Vec::new(), InjectionTerms::default()).await?;
        self.workers.leave(&self.deployment.scope()).await?;
        for Change { worker, .. } in removals {
            self.recorder.record(Event::Answered {
                worker,
                rejected: Default::default(),
                unanswered: Vec::new(),
            });
        }
        Ok(())
    }

    async fn prepare(
        &self,
        changes: &[Change],
        must_refuse: Vec<Text>,
        terms: InjectionTerms,
    ) -> Result<(), RunError> {
        self.recorder.record(Event::InjectionPrepared {
            changes: changes.to_vec(),
            must_refuse,
            terms,
        });
        let queried = self.plan.layers.iter().enumerate().filter(|(_, layer)| !layer.is_tailed());
        try_join_all(queried.map(|(layer, _)| self.look_before(layer, changes))).await?;

        let executor = &self.deployment.executor;
        executor.catch_up().await;
        executor.registry.all().iter().for_each(|instance| instance.log.mark());
        self.readers.mark();
        self.recorder.record(Event::Marked {});
        Ok(())
    }

    async fn look_before(&self, layer: usize, changes: &[Change]) -> Result<(), RunError> {
        // With no one instance to ask, what the layer held stays unknown.
        let instance = match self.layer_instance(layer, &[]) {
            Ok(instance) if !instance.as_ref().is_some_and(|instance| instance.has_ended()) => {
                instance
            }
            _ => return Ok(()),
        };
        let rules = &self.plan.layers[layer];
        let questions = changes.iter().flat_map(|Change { worker, values }| {
            let shown = values
                .iter()
                .filter(|(resource, value)| rules.can_show(resource, value.as_deref()));
            shown.map(|(resource, value)| Question {
                worker: worker.clone(),
                resource: resource.clone(),
                value: value.clone(),
            })
        });
        self.await_signal_handler(layer, instance.as_deref()).await;
        let mut query = self.query(layer, instance, questions.collect());
        let mut retries = RETRIES.into_iter();
        while !query.is_empty() {
            let look = match query.look(&*self.recorder).await {
                Ok(look) => look,
                // This look is only a precaution. If the fault lasts, the check reports it.
                Err(error) => {
                    self.recorder.note(format!("before the injection, {}", error.message));
                    break;
                }
            };
            // One that was slow to fail would be so again.
            let was_quick = self.recorder.now() - look.began < rules.times.grace;
            self.recorder.record(Event::Looked(look));
            match retries.next().filter(|_| was_quick && query.has_gaps()) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => break,
            }
        }
        Ok(())
    }
}
