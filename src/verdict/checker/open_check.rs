//! Opens a check, feeds it the observations, and closes it into the verdict's cells.

use super::cell::LayerTerms;
use super::expected_state::{Goal, Proof};
use super::final_cell::FinishedLayer;
use super::layer_check::{LayerCheck, Pending};
use super::view::{LayerView, Sample};
use super::{Checker, ProofState};
use crate::verdict::event::{CheckTerms, LayerRules, Observation, RULES, Shown, Times};
use crate::verdict::findings::{Cell, Status, mark_loss};
use crate::verdict::result::Outcome;
use crate::verdict::{Micros, Text};

pub(super) struct OpenCheck {
    began: Micros,
    /// resverify 0.1 made it.
    is_legacy: bool,
    /// In the target's order.
    layers: Vec<LayerCheck>,
}

/// A cell that a layer is asked about.
pub(crate) struct Question {
    pub(crate) worker: Text,
    pub(crate) resource: Text,
    /// `None` if it should be absent, or as it was.
    pub(crate) value: Option<Text>,
}

impl Checker {
    /// What the layer's cells still wait for; `None` if all of them can end.
    pub(crate) fn pending(&self, layer: &str) -> Option<Pending> {
        let check = self.layer_check(layer)?;
        check.pending(self.view(check.layer, &check.instance)?)
    }

    pub(crate) fn check_can_end(&self) -> bool {
        self.layers.iter().all(|layer| self.pending(&layer.name).is_none())
    }

    /// The layer's cells in the check that is going on.
    pub(crate) fn questions(&self, layer: &str) -> Vec<Question> {
        let slots = self.layer_check(layer).into_iter().flat_map(LayerCheck::slots);
        let ask = |id: usize| {
            let slot = &self.expected.slots[id];
            let value =
                slot.expectation.as_ref().and_then(|expectation| expectation.goal.value().cloned());
            Question { worker: slot.worker.clone(), resource: slot.resource.clone(), value }
        };
        slots.map(ask).collect()
    }

    /// Whether `observation` can change anything. The history keeps only those that can.
    pub(super) fn can_change_state(&self, observation: &Observation) -> bool {
        let view = self
            .layer_index(&observation.layer)
            .and_then(|layer| self.view(layer, &observation.instance));
        let Some(view) = view
            .filter(|view| observation.sightings.is_empty() && !view.changes_health(observation))
        else {
            return true;
        };
        // With an unfinished line, any observation may bring the confirmation that a cell lacks.
        let confirms = observation.whole_until > view.coverage.confirmed;
        self.pending(&observation.layer)
            .is_some_and(|pending| confirms || observation.began >= pending.first)
    }

    pub(super) fn start_check(
        &mut self,
        at: Micros,
        terms: CheckTerms,
    ) -> Result<(), &'static str> {
        if self.check.is_some() || !self.prepared.is_answered() {
            return Err("a check starts inside another step");
        }
        if terms.layers.keys().any(|layer| self.layer_index(layer).is_none()) {
            return Err("a check names an unknown layer");
        }
        self.forget_queries();
        let mut layers = Vec::new();
        for (index, rules) in self.layers.iter().enumerate() {
            let Some(instance) = terms.layers.get(&rules.name) else {
                continue;
            };
            let times = Times {
                settle: rules.times.settle.max(terms.hold.unwrap_or_default()),
                grace: rules.times.grace,
                timeout: terms.timeout.unwrap_or(rules.times.timeout),
            };
            let down = self.exit_of(instance.as_deref()).is_some();
            let shared = LayerTerms { times, is_tailed: rules.is_tailed(), down };
            let mut check = LayerCheck::new(
                (index, rules),
                instance.clone(),
                shared,
                &self.expected,
                |expectation| {
                    if terms.follows_injection && expectation.epoch == self.epoch {
                        expectation.answered
                    } else {
                        at
                    }
                },
            );
            let view = self.views[index].entry(view_key(rules, instance)).or_default();
            // A log line counts only until its instance ends.
            if down {
                *view = LayerView::default();
            }
            let checked_before = self.last_checked_instances[index].replace(instance.clone());
            if !rules.is_tailed() && checked_before.is_some_and(|before| before != *instance) {
                view.forget_positions();
            }
            if terms.follows_injection {
                check.replay(&view.backlog, &self.expected, rules);
            }
            for id in 0..self.expected.slots.len() {
                if let Some(sample) = view.sample(id) {
                    check.update(id, sample, &self.expected, rules);
                }
            }
            layers.push(check);
        }
        self.drop_backlogs();
        self.check = Some(OpenCheck { began: at, is_legacy: terms.rules < RULES, layers });
        Ok(())
    }

    pub(super) fn observe(
        &mut self,
        at: Micros,
        observation: Observation,
    ) -> Result<(), &'static str> {
        let index = self.layer_index(&observation.layer).ok_or("a look names an unknown layer")?;
        let rules = &self.layers[index];
        let mut check = None;
        if let Some(open) = &mut self.check {
            let watched = |check: &&mut LayerCheck| {
                check.layer == index
                    && (!rules.is_tailed() || check.instance == observation.instance)
            };
            check = open.layers.iter_mut().find(watched);
            let too_early = !rules.is_tailed() && observation.began < open.began;
            if too_early || check.as_ref().is_some_and(|check| check.terms.down) {
                return Ok(());
            }
        }
        let view = self.views[index].entry(view_key(rules, &observation.instance)).or_default();
        view.was_quiet_until(observation.quiet_until);
        // Most observations only move the clock for the cells that they do not name, which cannot
        // undo a failure. Visiting all cells at every line would make a long log quadratic.
        let affects_all_cells = view.changes_health(&observation) || view.coverage.unfinished;
        if let Some(check) = check.as_mut().filter(|_| affects_all_cells) {
            check.finalize_failures(view);
        }
        let (before, failed_before) = (view.coverage, view.failed.take());
        view.advance(&observation);

        let mut ids = Vec::new();
        for sighting in observation.sightings {
            let epoch = self.epoch.saturating_sub(sighting.before_mark.into());
            let mut slots = self.expected.worker(&sighting.worker);
            ids.extend(sighting.shows.iter().map(|(name, _)| slots.slot(name)));
            for (id, (_, shown)) in ids.drain(..).zip(sighting.shows) {
                if view.has_later_line(id, epoch) {
                    continue;
                }
                if let Some(check) = &mut check {
                    check.finalize_failure(id, view, before, failed_before.as_ref());
                }
                let evidence = sighting.evidence.clone();
                if shown == Shown::Unknown {
                    view.query_failed(id, evidence);
                } else {
                    let slot = &self.expected.slots[id];
                    let order = view.position(id).advance(&shown, slot, &rules.comparison);
                    let unvouched = sighting.unvouched;
                    let sample = Sample { shown, at, epoch, order, unvouched, evidence };
                    if let Some(check) = &mut check {
                        check.update(id, &sample, &self.expected, rules);
                    } else if self.is_injecting && rules.is_tailed() && !sighting.before_mark {
                        view.add_to_backlog(id, sample.clone(), before);
                    }
                    view.record(id, sample);
                }
                if let Some(check) = &mut check {
                    check.queried(id, view, observation.began);
                }
            }
        }
        if let Some(check) = check.filter(|_| affects_all_cells) {
            (0..self.expected.slots.len())
                .for_each(|id| check.queried(id, view, observation.began));
        }
        Ok(())
    }

    /// Called once no check can follow the latest injection directly any more.
    pub(super) fn drop_backlogs(&mut self) {
        self.is_injecting = false;
        let views = self.views.iter_mut().flat_map(|views| views.values_mut());
        views.for_each(|view| view.backlog = Vec::new());
    }

    /// A new instance may now answer a layer's queries, and go through the sent values again.
    pub(super) fn forget_queried_positions(&mut self) {
        self.queried_views().for_each(LayerView::forget_positions);
    }

    pub(super) fn mark_layers_down(&mut self, instance: &Text) {
        for check in self.check.iter_mut().flat_map(|open| &mut open.layers) {
            check.terms.down |= check.instance.as_ref() == Some(instance);
        }
    }

    /// Moves the open check's cells, and the answers since the last one, into the findings.
    pub(super) fn close_check(&mut self) {
        let open = self.check.take();
        let is_legacy = open.as_ref().is_some_and(|open| open.is_legacy);
        let layers = open.map(|open| open.layers).unwrap_or_default();
        let mut answers = std::mem::take(&mut self.answer_cells);
        answers.sort_by_key(|(rank, _)| *rank);
        let mut answers = answers.into_iter().peekable();
        let mut cells = std::mem::take(&mut self.findings.cells);
        let mut proof_states = std::mem::take(&mut self.proof_states);
        let first = cells.len();
        cells.reserve(self.expected.order.len() * layers.len());

        let watched: Vec<_> = layers
            .iter()
            .filter_map(|check| {
                Some(FinishedLayer {
                    check,
                    view: self.view(check.layer, &check.instance)?,
                    rules: &self.layers[check.layer],
                    exit: self.exit_of(check.instance.as_deref()),
                    is_legacy,
                })
            })
            .collect();
        let mut failed_at = vec![false; watched.len()];
        for &id in &self.expected.order {
            let slot = &self.expected.slots[id];
            while let Some((_, cell)) = answers.next_if(|(rank, _)| *rank == slot.rank) {
                cells.push(cell);
            }
            let Some(expectation) = slot.expectation.as_ref().filter(|_| !watched.is_empty())
            else {
                continue;
            };
            let row = cells.len();
            let mut is_decided = false;
            for (layer, failed) in watched.iter().zip(&mut failed_at) {
                let cell = layer.cell(id, slot, expectation);
                *failed |= cell.failed();
                is_decided |= match cell.status {
                    Status::Match => expectation.baselines[layer.check.layer].proof > Proof::None,
                    status => status != Status::NotChecked,
                };
                cells.push(Cell { step: self.step_number(), ..cell });
            }
            mark_loss(&mut cells[row..]);
            if expectation.goal != Goal::AsBefore {
                proof_states[expectation.proof_id].update(is_decided, row);
            }
        }

        let failed_layers = layers.iter().zip(failed_at).filter(|(_, failed)| *failed);
        self.instances_with_failures
            .extend(failed_layers.filter_map(|(check, _)| check.instance.clone()));
        if cells[first..].iter().any(Cell::failed) {
            self.end_step_as(Outcome::Fail);
        }
        (self.findings.cells, self.proof_states) = (cells, proof_states);
    }

    /// What a query said in one check, or before one injection, does not carry over.
    pub(super) fn forget_queries(&mut self) {
        self.queried_views().for_each(LayerView::forget_answers);
    }

    fn queried_views(&mut self) -> impl Iterator<Item = &mut LayerView> {
        let queried = self.views.iter_mut().zip(&self.layers).filter(|(_, it)| !it.is_tailed());
        queried.flat_map(|(views, _)| views.values_mut())
    }

    fn layer_index(&self, name: &str) -> Option<usize> {
        self.layers.iter().position(|layer| &*layer.name == name)
    }

    fn layer_check(&self, name: &str) -> Option<&LayerCheck> {
        let index = self.layer_index(name)?;
        self.check.as_ref()?.layers.iter().find(|check| check.layer == index)
    }

    fn view(&self, layer: usize, instance: &Option<Text>) -> Option<&LayerView> {
        self.views[layer].get(&view_key(&self.layers[layer], instance))
    }
}

/// Each instance's log has a view of its own; a layer's queries share one.
fn view_key(rules: &LayerRules, instance: &Option<Text>) -> Option<Text> {
    instance.clone().filter(|_| rules.is_tailed())
}

impl ProofState {
    /// Takes the result of one check. `first` is the index of the value's first cell in it.
    fn update(&mut self, is_decided: bool, first: usize) {
        if is_decided {
            *self = Self::Decided;
        } else if let Self::Unchecked = self {
            *self = Self::Unproven { cell: first };
        }
    }
}
