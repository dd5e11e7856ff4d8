//! Opens a check and feeds it the observations.

use foldhash::HashSet;

use super::Checker;
use super::cell::{LayerTerms, Reading};
use super::expected_state::{ExpectedState, Goal, Slot, SlotId};
use super::layer_check::{LayerCheck, Pending};
use super::order::shows;
use super::sums::{Sums, ZERO};
use super::uncertain::can_decide;
use super::view::{LayerView, Sample};
use crate::verdict::event::{
    ALL_WORKERS, CheckTerms, LayerRules, Observation, Quantity, RULES, Shown, Source, Times, Watch,
};
use crate::verdict::{Micros, Text};

pub(super) struct OpenCheck {
    began: Micros,
    /// resverify 0.1 made it.
    pub(super) is_legacy: bool,
    pub(super) is_throughout: bool,
    pub(super) scope: CheckScope,
    /// In the target's order.
    pub(super) layers: Vec<LayerCheck>,
}

/// What decides which cells a check has, and how they start.
pub(super) struct CheckScope {
    /// Empty for all.
    workers: HashSet<Text>,
    /// A log may have missed two changes that cancel each other, as a value and its removal do.
    logs_may_skip: bool,
}

impl CheckScope {
    pub(super) fn covers(&self, slot: &Slot) -> bool {
        self.covers_worker(&slot.worker)
    }

    /// A total is covered whichever workers the check is for.
    pub(super) fn covers_worker(&self, worker: &str) -> bool {
        self.workers.is_empty() || worker == ALL_WORKERS || self.workers.contains(worker)
    }

    fn open_cell(
        &self,
        check: &mut LayerCheck,
        (id, origin): (SlotId, Micros),
        (expected, sums): (&ExpectedState, &Sums),
        (rules, view): (&LayerRules, &LayerView),
    ) {
        let slot = &expected.slots[id];
        let is_down =
            rules.source == Source::Workers && expected.down_workers.contains(&slot.worker);
        // A process that has ended cannot show that it holds nothing.
        let is_covered = self.covers(slot) && !(is_down && slot.wanted().is_none());
        let Some(cell) = is_covered.then(|| check.open((id, slot), rules, origin)).flatten() else {
            return;
        };
        cell.is_down = is_down;
        cell.detours = sums.detours(slot, expected);
        let last = view.sample(id).map_or(&Shown::Absent, |last| &last.shown);
        let holds_none = *last == Shown::Absent;
        let needs_no_line = || match slot.expectation.as_ref().map(|it| &it.goal) {
            Some(Goal::Unset) => holds_none,
            Some(Goal::Value(sum)) if !slot.quantity.is_value() => holds_none && &**sum == ZERO,
            Some(goal @ (Goal::Value(_) | Goal::Absent)) => {
                self.logs_may_skip && shows(last, &goal.value().cloned(), slot, &rules.comparison)
            }
            Some(Goal::AsBefore) | None => false,
        };
        if rules.is_tailed() && needs_no_line() {
            cell.is_assumed = true;
            cell.reading = Reading::Right { since: origin, inexact: false };
        }
    }
}

/// A cell that a layer is asked about.
pub(crate) struct Question {
    pub(crate) worker: Text,
    pub(crate) resource: Text,
    /// `None` if it should be absent, or as it was.
    pub(crate) value: Option<Text>,
    /// The value before that, if it is known.
    pub(crate) previous: Option<Text>,
}

impl Checker {
    /// What the layer's cells still wait for; `None` if all of them can end.
    pub(crate) fn pending(&self, layer: &str) -> Option<Pending> {
        let check = self.layer_check(layer)?;
        check.pending(self.view(check.layer, &check.instance)?)
    }

    pub(crate) fn check_can_end(&self) -> bool {
        let mut checks = self.check.iter().flat_map(|open| &open.layers);
        checks.all(|check| {
            self.view(check.layer, &check.instance).is_none_or(|view| check.can_end(view))
        })
    }

    /// The layer's cells in the check that is going on.
    pub(crate) fn questions(&self, layer: &str) -> Vec<Question> {
        let slots = self.layer_check(layer).into_iter().flat_map(LayerCheck::slots);
        let ask = |id: usize| {
            let slot = &self.expected.slots[id];
            let value = slot.wanted().cloned();
            let previous = slot.expectation.as_ref().and_then(|it| it.previous.clone());
            Question {
                worker: slot.worker.clone(),
                resource: slot.resource.clone(),
                value,
                previous,
            }
        };
        slots.map(ask).collect()
    }

    /// The cells to ask a polled layer about between checks: all that were ever sent.
    pub(crate) fn questions_so_far(&self, layer: &str) -> Vec<Question> {
        let rules = self.layer_index(layer).map(|index| &self.layers[index]);
        let slots = self.expected.order.iter().map(|id| &self.expected.slots[*id]);
        let shown = slots.filter(|slot| rules.is_some_and(|it| it.holds(&slot.resource)));
        let ask = |Slot { worker, resource, .. }: &Slot| Question {
            worker: worker.clone(),
            resource: resource.clone(),
            value: None,
            previous: None,
        };
        shown.map(ask).collect()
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
        let mut named = terms.layers.keys().chain(terms.unavailable.keys());
        if named.any(|layer| self.layer_index(layer).is_none()) {
            return Err("a check names an unknown layer");
        }
        if terms.throughout && self.throughout.is_none() {
            return Err("a check judges what was not watched");
        }
        self.forget_queries(&[]);
        self.update_sums();
        let scope = CheckScope {
            workers: terms.workers.iter().cloned().collect(),
            logs_may_skip: terms.after_fault || terms.throughout,
        };
        let has_unknown_sums =
            Vec::from_iter(self.layers.iter().map(|it| self.has_unknown_sums(it, &terms, &scope)));
        let mut layers = Vec::new();
        for (index, rules) in self.layers.iter().enumerate() {
            let unavailable = terms.unavailable.get(&rules.name);
            let Some(instance) = terms.layers.get(&rules.name).or(unavailable.and(Some(&None)))
            else {
                continue;
            };
            let times = Times {
                settle: rules.times.settle.max(terms.hold.unwrap_or_default()),
                grace: rules.times.grace,
                timeout: terms.timeout.unwrap_or(rules.times.timeout),
            };
            let down = self.exit_of(instance.as_deref()).is_some();
            let shared = LayerTerms { times, is_tailed: rules.is_tailed(), down };
            let mut check = LayerCheck::new(index, instance.clone(), shared);
            check.unavailable = unavailable.cloned();
            let view = self.views[index].entry(view_key(rules, instance)).or_default();
            // A log line counts only until its instance ends.
            if down {
                *view = LayerView::default();
            }
            let checked_before = self.last_checked_instances[index].replace(instance.clone());
            if !rules.is_tailed() && checked_before.is_some_and(|before| before != *instance) {
                view.forget_positions();
            }
            let is_skipped = unavailable.is_some() || has_unknown_sums[index];
            for (id, slot) in self.expected.slots.iter().enumerate().filter(|_| !is_skipped) {
                let just_sent = slot.expectation.as_ref().filter(|expectation| {
                    terms.follows_injection && expectation.epoch == self.epoch
                });
                let origin = just_sent.map_or(at, |expectation| expectation.answered);
                let state = (&self.expected, &self.sums);
                scope.open_cell(&mut check, (id, origin), state, (rules, view));
            }
            if terms.follows_injection {
                check.replay(&view.backlog, &self.expected, rules);
            }
            for id in 0..self.expected.slots.len() {
                if let Some(sample) = view.sample(id) {
                    check.update(id, sample, &self.expected, rules);
                }
                // A stream may have broken before the check.
                if rules.source == Source::Stream {
                    check.queried(id, view, at);
                }
            }
            layers.push(check);
        }
        self.drop_backlogs();
        let (is_legacy, is_throughout) = (terms.rules < RULES, terms.throughout);
        self.check = Some(OpenCheck { began: at, is_legacy, is_throughout, scope, layers });
        self.resolve_alternatives(at);
        Ok(())
    }

    /// Whether `rules` show sums that depend on an injection without an answer, and the check
    /// cannot follow that to its end.
    fn has_unknown_sums(&self, rules: &LayerRules, terms: &CheckTerms, scope: &CheckScope) -> bool {
        let slots = self.expected.uncertain.iter().map(|id| &self.expected.slots[*id]);
        let mut undecided = slots.filter(|slot| slot.is_undecided() && rules.holds(&slot.resource));
        let is_decided_here = |slot: &Slot| {
            let mut checked = self.layers.iter().filter(|it| terms.layers.contains_key(&it.name));
            // A probe asks about one sum from the start.
            rules.watch != Watch::Probe && checked.any(|it| can_decide(it, slot))
        };
        !rules.shows.is_value()
            && undecided.any(|slot| match scope.covers(slot) {
                true => !is_decided_here(slot),
                false => rules.shows == Quantity::Total,
            })
    }

    /// Starts the cells of `slots` anew at `at`, since another value is expected now.
    pub(super) fn reopen_cells(&mut self, slots: &[SlotId], at: Micros) {
        let Some(OpenCheck { scope, layers, .. }) = &mut self.check else {
            return;
        };
        for check in layers.iter_mut().filter(|check| check.unavailable.is_none()) {
            let rules = &self.layers[check.layer];
            let Some(view) = self.views[check.layer].get(&view_key(rules, &check.instance)) else {
                continue;
            };
            for &id in slots {
                let was_open = check.close(id);
                // A query keeps the questions that it began with, and a probe's name the old value.
                let opens = match rules.watch {
                    Watch::Tail { .. } => check.cell(id).is_none(),
                    Watch::Poll => was_open,
                    Watch::Probe => false,
                };
                if opens {
                    scope.open_cell(check, (id, at), (&self.expected, &self.sums), (rules, view));
                    check.queried(id, view, at);
                }
                if let Some(sample) = view.sample(id) {
                    check.update(id, sample, &self.expected, rules);
                }
            }
        }
    }

    pub(super) fn observe(
        &mut self,
        at: Micros,
        observation: Observation,
    ) -> Result<(), &'static str> {
        let index = self.layer_index(&observation.layer).ok_or("a look names an unknown layer")?;
        let ids = self.expected.slots_of(self.layers[index].shows, &observation.sightings);
        self.time_arrivals(at, index, &observation, &ids);
        if observation.timing_only {
            return Ok(());
        }
        let rules = &self.layers[index];
        let mut check = None;
        if let Some(open) = &mut self.check {
            let watched = |check: &&mut LayerCheck| {
                check.layer == index
                    && (!has_own_views(rules) || check.instance == observation.instance)
            };
            check = open.layers.iter_mut().find(watched);
            let too_early = !rules.is_tailed() && observation.began < open.began;
            if too_early || check.as_ref().is_some_and(|check| check.terms.down) {
                return Ok(());
            }
        }
        let view = self.views[index].entry(view_key(rules, &observation.instance)).or_default();
        view.was_quiet_until(observation.quiet_until);
        if observation.opening.is_some_and(|opening| view.read_from(opening)) {
            self.throughout.iter_mut().for_each(|all| all.forget_layer(index));
        }
        // Most observations only move the clock for the cells that they do not name, which cannot
        // undo a failure. Visiting all cells at every line would make a long log quadratic.
        let affects_all_cells = view.changes_health(&observation) || view.coverage.unfinished;
        if let Some(check) = check.as_mut().filter(|_| affects_all_cells) {
            check.finalize_failures(view);
        }
        let (before, failed_before) = (view.coverage, view.failed.take());
        view.advance(&observation);

        let mut ids = ids.into_iter();
        for sighting in observation.sightings {
            let epoch = self.epoch.saturating_sub(sighting.before_mark.into());
            for ((_, shown), id) in sighting.shows.into_iter().zip(&mut ids) {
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
                    // What a probe shows depends on what it was asked.
                    if let Some(throughout) = &mut self.throughout
                        && rules.watch != Watch::Probe
                        && rules.holds(&slot.resource)
                    {
                        let source = (index, &observation.instance);
                        throughout.observe(source, (id, slot), &sample, rules);
                    }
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
        self.resolve_alternatives(at);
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

    /// What a query said in one check, or before one injection, does not carry over. It does for
    /// the layers `kept`, which cannot be asked now.
    pub(super) fn forget_queries(&mut self, kept: &[Text]) {
        for (views, rules) in self.views.iter_mut().zip(&self.layers) {
            if !rules.is_tailed() && !kept.contains(&rules.name) {
                views.values_mut().for_each(LayerView::forget_answers);
            }
        }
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

    pub(super) fn view(&self, layer: usize, instance: &Option<Text>) -> Option<&LayerView> {
        self.views[layer].get(&view_key(&self.layers[layer], instance))
    }
}

/// Each instance's log or stream has a view of its own. A layer's queries share one, and so do the
/// logs of the workers.
fn has_own_views(rules: &LayerRules) -> bool {
    rules.is_tailed() && rules.source != Source::Workers
}

fn view_key(rules: &LayerRules, instance: &Option<Text>) -> Option<Text> {
    instance.clone().filter(|_| has_own_views(rules))
}
