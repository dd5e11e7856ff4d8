//! The dry run of the workers' actions and the layers' queries.

use indexmap::IndexMap;
use minijinja::Value;

use super::runner::{DryRunner, forbid_skipping};
use crate::config::action::{Action, REPORTED, Reach};
use crate::config::layer::Observer;
use crate::config::probe::{PROBE_ID, Probe, joint_values};
use crate::config::unsupported::Unsupported;
use crate::plan::step::PlannedJob;
use crate::source::{InputError, Place};
use crate::template::scope::Holdings;
use crate::verdict::Text;
use crate::verdict::event::{Change, Values};

impl DryRunner<'_> {
    pub(super) fn inject(&mut self, changes: &[Change], step: &Place) -> Result<(), InputError> {
        let target = &*self.plan.target;
        // Each layer is asked before an injection, whether or not a check covers it.
        let all: IndexMap<_, _> = changes.iter().flat_map(|change| &change.values).collect();
        let all = all.into_iter().map(|(name, value)| (name.clone(), value.clone())).collect();
        (0..target.layers.len()).try_for_each(|layer| self.query(layer, &all, false))?;

        for (index, Change { worker, values }) in changes.iter().enumerate() {
            let held = self.held.entry(worker.clone()).or_default();
            let holdings = Holdings { values: values.clone(), before: held.clone() };
            *held = holdings.after();
            let scope = self.scope.with_worker(worker, &holdings);
            if let Some(reason) = Unsupported::first(&target.worker.unsupported, &scope)? {
                let message = format!("this target cannot carry the values of {worker}: {reason}");
                return Err(InputError::new(message));
            }
            let mut is_sent = target.worker.injects_by_restart();
            for action in target.worker.inject.iter() {
                is_sent |= self.for_worker(action, worker, &holdings, index == 0)?;
            }
            if !is_sent {
                let error = step.error("this target cannot send this injection");
                return Err(error.hint("the `when` of each of its `inject` actions is false"));
            }
        }
        if target.worker.injects_by_restart() {
            let workers = Vec::from_iter(changes.iter().map(|change| change.worker.clone()));
            self.start_workers(&workers, &Default::default())?;
        }
        self.injected.extend(changes.first().into_iter().flat_map(|first| first.values.clone()));
        Ok(())
    }

    /// Asks a layer, if it is not tailed, about those of `values` that it can show.
    pub(super) fn query(
        &mut self,
        layer: usize,
        values: &Values,
        show: bool,
    ) -> Result<(), InputError> {
        let (rules, observer) =
            (&self.plan.layers[layer], &self.plan.target.layers[layer].observer);
        let Some(action) = observer.query() else {
            return Ok(());
        };
        let asked: Vec<_> =
            values.iter().filter(|(name, value)| rules.can_show(name, value.as_deref())).collect();
        let resources = Value::from_iter(asked.iter().map(|(name, _)| *name));
        let scope = match (observer, self.plan.workers.first()) {
            (Observer::Probe { .. }, Some(worker)) => {
                self.scope.with_worker(worker, &self.holdings(worker))
            }
            _ => self.plan.for_first_worker(&self.scope),
        };
        let scope = scope.with("resources", resources);
        let calls = if action.reach == Reach::PerCell { asked.len() } else { 1 };
        for &(name, value) in asked.iter().take(calls) {
            // A probe asks with a plain number, and with 1 for a removed resource.
            let number = value.as_ref().and_then(|text| rules.comparison.injected(name, text).ok());
            let text = value.clone().unwrap_or("1".into());
            let value = number.map_or(text, |number| number.to_string().into());
            let scope = scope.with_cell(name, Some(&value));
            let is_sequence = observer.probe().is_some_and(Probe::is_sequence);
            let scope = if is_sequence { scope.with(PROBE_ID, 1) } else { scope };
            for each in observer.probe().map_or(observer.actions(), Probe::of_question) {
                let call = self.action(each, &scope, show)?;
                if std::ptr::eq(each, action) {
                    forbid_skipping(action, call, "a layer's query")?;
                }
            }
        }
        if let Some(together) = observer.probe().and_then(Probe::together)
            && let Some(numbers) = joint_values(asked, &rules.comparison)
        {
            self.action(together, &scope.with_values(&numbers), show)?;
        }
        Ok(())
    }

    /// With `show`, adds what is done for the first worker to the script.
    pub(super) fn for_workers(&mut self, actions: &[Action], show: bool) -> Result<(), InputError> {
        for action in actions {
            // Any worker's name is safe to insert, so only values need a check for each worker.
            let differs = action.reach == Reach::PerCell || action.uses(&REPORTED);
            let count = if differs { self.workers.len() } else { 1 };
            for (index, worker) in
                Vec::from(&self.workers[..count.min(self.workers.len())]).iter().enumerate()
            {
                self.for_worker(action, worker, &self.holdings(worker), show && index == 0)?;
            }
        }
        Ok(())
    }

    pub(super) fn jobs(
        &mut self,
        actions: &[Action],
        jobs: &[PlannedJob],
    ) -> Result<(), InputError> {
        // All jobs of a step take the same.
        let Some(job) = jobs.first() else {
            return Ok(());
        };
        let for_job = self.scope.with("job", &job.id);
        let scope = std::mem::replace(&mut self.scope, for_job);
        let holdings = Holdings::at_rest(job.takes.clone());
        for action in actions {
            self.for_worker(action, &job.worker, &holdings, true)?;
        }
        self.scope = scope;
        Ok(())
    }

    /// The action of an `expect`, which is for the first worker.
    pub(super) fn reply(&mut self, action: &Action) -> Result<(), InputError> {
        let Some(worker) = &self.workers.first().cloned() else {
            return Ok(());
        };
        let call =
            self.action(action, &self.scope.with_worker(worker, &self.holdings(worker)), true)?;
        forbid_skipping(action, call, "the action of an `expect`")
    }

    /// Checks the variables and patterns of the actions that this plan may not have reached.
    pub(super) fn all_actions(&self) -> Result<(), InputError> {
        let target = &*self.plan.target;
        let any = Text::from("any");
        let scope = target
            .found_in_the_run()
            .fold(self.scope.clone(), |scope, name| scope.with_stand_in(name));
        let scope = scope
            .with_worker(&any, &Holdings::default())
            .with_cell(&any, None)
            .with_now_and_serial();
        let named = target.actions.values().flat_map(|list| list.iter());
        let of_jobs = target.jobs.iter().flat_map(|jobs| jobs.actions());
        let for_job = scope.with("job", &any);
        let others = target.worker.actions().chain(named).map(|action| (action, &scope));
        for (action, scope) in others.chain(of_jobs.map(|action| (action, &for_job))) {
            let scope = &self.with_own_variables(action, scope.clone());
            action.templates().iter().try_for_each(|template| template.check(scope))?;
            for pattern in action.patterns.all().filter(|pattern| pattern.is_literal()) {
                pattern.compile(scope)?;
            }
        }
        Ok(())
    }

    pub(super) fn holdings(&self, worker: &Text) -> Holdings {
        let held = self.held.get(worker);
        Holdings::at_rest(held.cloned().unwrap_or_default())
    }

    /// Returns whether the action would run at all.
    fn for_worker(
        &mut self,
        action: &Action,
        worker: &Text,
        holdings: &Holdings,
        show: bool,
    ) -> Result<bool, InputError> {
        let scope = self.scope.with_worker(worker, holdings);
        if action.reach != Reach::PerCell {
            return Ok(self.action(action, &scope, show)?.is_some());
        }
        let mut is_done = false;
        for (name, value) in &holdings.values {
            is_done |= self.action(action, &scope.with_cell(name, value.as_ref()), show)?.is_some();
        }
        Ok(is_done)
    }
}
