//! What the start and the end of a worker's own process mean for its cells.

use super::Checker;
use super::expected_state::Slot;
use super::order::is_nothing;
use crate::verdict::Text;
use crate::verdict::event::{DOES_NOT_FIT, LayerRules, Shown, Source, Watch};

impl Checker {
    pub(super) fn worker_started(&mut self, worker: &Text) {
        if self.expected.down_workers.remove(worker) {
            self.expect_outage(worker);
        }
        // As with a component, a new process must log the values again.
        let layers = self.views.iter_mut().zip(&self.layers);
        let own_logs = layers.filter(|(_, it)| it.source == Source::Workers && it.is_tailed());
        for view in own_logs.flat_map(|(views, _)| views.values_mut()) {
            self.expected.resources_of(worker).for_each(|id| view.forget(id));
        }
    }

    pub(super) fn worker_ended(&mut self, worker: &Text) {
        self.expected.down_workers.insert(worker.clone());
        let checks = self.check.iter_mut().flat_map(|open| &mut open.layers);
        for check in checks.filter(|check| self.layers[check.layer].source == Source::Workers) {
            let slots = self.expected.slots.iter().enumerate();
            for (id, _) in slots.filter(|(_, slot)| slot.worker == *worker) {
                self.views[check.layer].values().for_each(|view| check.mark_down(id, view));
            }
        }
    }

    /// A system may drop a worker's values while its process is away.
    pub(super) fn expect_outage(&mut self, worker: &Text) {
        for id in Vec::from_iter(self.expected.resources_of(worker)) {
            let slot = &mut self.expected.slots[id];
            let is_for_the_next = self.prepared.is_sending(worker, id);
            slot.outage_after = Some(slot.sent.len().saturating_sub(is_for_the_next.into()));
            self.sums.count_change(worker, &slot.resource);
        }
    }
}

impl Slot {
    /// Whether a layer may have the wanted value from a process that was stopped. Once it shows
    /// what only the next one has sent, the outage is over.
    pub(super) fn was_sent_before_outage(&self, rules: &LayerRules) -> bool {
        let mut earlier = self.sent.iter().take(self.outage_after.unwrap_or_default()).flatten();
        let is_wanted = |old: &Text| {
            self.wanted().is_some_and(|it| rules.comparison.same(&self.resource, it, old))
        };
        earlier.any(is_wanted)
    }

    /// Whether a layer may show this only because the worker's process was away.
    pub(super) fn is_outage(&self, shown: &Shown, rules: &LayerRules) -> bool {
        let does_not_fit = || matches!(shown, Shown::Value(text) if DOES_NOT_FIT.iter().any(|it| text.starts_with(it)));
        self.outage_after.is_some()
            && self.wanted().is_some()
            && (is_nothing(shown, &self.resource, &rules.comparison)
                || (rules.watch == Watch::Probe && does_not_fit()))
    }
}
