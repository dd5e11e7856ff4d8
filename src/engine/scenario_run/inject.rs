//! An injection: read what the layers hold, mark the logs, and let the workers report.

use std::time::Duration;

use futures_util::future::try_join_all;

use super::ScenarioRun;
use crate::config::scenario::Inject;
use crate::deploy::EventSink;
use crate::plan::step::PlannedStep;
use crate::template::scope::Holders;
use crate::verdict::Text;
use crate::verdict::checker::Question;
use crate::verdict::event::{Change, Event, InjectionTerms, Quantity, RunError, Watch};
use crate::worker::Sending;

/// If the look before an injection fails, it is tried again after each of these pauses.
const RETRIES: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(100)];

/// How long an injection that may fail waits for an answer, unless its step says.
const MAY_FAIL_TIME: Duration = Duration::from_secs(2);

impl ScenarioRun<'_> {
    pub(super) async fn inject(&self, step: &PlannedStep, inject: &Inject) -> Result<(), RunError> {
        let suspension = self.turns.suspend();
        let must_refuse: Vec<_> = inject.rejected.iter().map(|name| name.as_str().into()).collect();
        self.announce(&step.changes, must_refuse.clone(), step.terms).await?;
        suspension.allow_timing();
        let patience = step.spec.timeout.map_or(MAY_FAIL_TIME, |timeout| timeout.0);
        let sending =
            Sending { must_refuse: &must_refuse, patience: inject.may_fail.then_some(patience) };
        self.testbed.workers.inject(&step.changes, &sending).await
    }

    /// To the checker, leaving is the removal of all that the workers hold.
    pub(super) async fn leave(&self, names: &[Text]) -> Result<(), RunError> {
        let _suspension = self.turns.suspend();
        let removals = self.testbed.workers.removals(names);
        self.announce(&removals, Vec::new(), InjectionTerms::default()).await?;
        self.testbed.workers.leave(names).await?;
        for Change { worker, .. } in removals {
            self.recorder.record(Event::Answered {
                worker,
                rejected: Default::default(),
                unanswered: Vec::new(),
                sent: None,
            });
        }
        Ok(())
    }

    /// Records what is about to be injected, reads what the layers hold, and marks the logs.
    async fn announce(
        &self,
        changes: &[Change],
        must_refuse: Vec<Text>,
        terms: InjectionTerms,
    ) -> Result<(), RunError> {
        self.testbed.await_streams().await;
        let layers = &self.plan().layers;
        // A probe of a sum would have to know the sum that the injection leads to, and what is
        // used proves nothing.
        let can_be_asked = |layer: &usize| match layers[*layer].watch {
            Watch::Tail { .. } => false,
            Watch::Poll => layers[*layer].shows != Quantity::Used,
            Watch::Probe => layers[*layer].shows.is_value(),
        };
        // Waiting for a layer that cannot answer would make the fault last longer.
        let (unasked, asked): (Vec<_>, Vec<_>) = (0..layers.len())
            .filter(can_be_asked)
            .filter(|layer| self.testbed.unavailable(*layer) == Ok(None))
            .partition(|layer| self.testbed.is_behind_fault(*layer, terms.may_fail));
        self.recorder.record(Event::InjectionPrepared {
            changes: changes.to_vec(),
            must_refuse,
            terms,
            unasked: unasked.into_iter().map(|layer| layers[layer].name.clone()).collect(),
        });
        try_join_all(asked.into_iter().map(|layer| self.read_baseline(layer, changes))).await?;

        self.testbed.mark_logs().await;
        self.recorder.record(Event::Marked {});
        Ok(())
    }

    async fn read_baseline(&self, layer: usize, changes: &[Change]) -> Result<(), RunError> {
        // With no one instance to ask, what the layer held stays unknown.
        let instance = match self.testbed.layer_instance(layer, &[]) {
            Ok(instance) if !instance.as_ref().is_some_and(|instance| instance.has_ended()) => {
                instance
            }
            _ => return Ok(()),
        };
        let rules = &self.plan().layers[layer];
        let questions = changes.iter().flat_map(|Change { worker, values }| {
            let shown = values
                .iter()
                .filter(|(resource, value)| rules.can_show(resource, value.as_deref()));
            let held = rules.probes_text.then(|| self.testbed.workers.holdings(worker).values);
            shown.map(move |(resource, value)| Question {
                previous: held.as_ref().and_then(|held| held.get(resource)?.clone()),
                worker: worker.clone(),
                resource: resource.clone(),
                value: value.clone(),
            })
        });
        self.testbed.await_signal_handler(layer, instance.as_deref()).await;
        let mut query = self.testbed.query(layer, instance, questions.collect());
        let mut retries = RETRIES.into_iter();
        while !query.is_empty() {
            let look = match self.ask(layer, &mut query).await {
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
