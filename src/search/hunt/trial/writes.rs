//! The steps for what workers do, and when each is valid.

use std::time::Duration;

use super::Builder;
use crate::config::action::Action;
use crate::config::scalar::Time;
use crate::config::scenario::{Inject, Injected, StepKind, WorkerAction};
use crate::search::hunt::operation::Kind;
use crate::search::hunt::schedule::ResourceId;
use crate::verdict::Text;

/// How long an injection waits for an answer that a fault probably keeps from coming.
const BLOCKED_TIME: Time = Time(Duration::from_millis(300));

impl Builder<'_> {
    pub(super) fn report(
        &mut self,
        worker: usize,
        some: &[ResourceId],
        variation: usize,
        zero: bool,
    ) -> bool {
        let (capabilities, joins) = (self.capabilities, !self.has_joined(worker));
        let spec = &capabilities.target.worker;
        let can_join =
            self.reaches(&spec.join) && self.reaches(&spec.inject) && self.can_start_worker();
        if !self.can_inject(worker) || (joins && !can_join) {
            return false;
        }
        // A layer may show a default for what a joined worker has not reported, so it reports all.
        let is_whole = joins || !capabilities.reports_in_part;
        let sent_before = self.workers.get(&worker).map(|it| &it.has_sent);
        let is_new =
            |id, value: &Text| sent_before.is_none_or(|all| !all.contains(&(id, value.clone())));
        let mut values = Vec::new();
        for &id in self.trial.schedule.resources.iter().filter(|id| is_whole || some.contains(id)) {
            let resource = &capabilities.resources[id];
            let zero = Some(Text::from("0"))
                .filter(|it| zero && !joins && resource.can_be_zero && is_new(id, it));
            let varied = resource.values.iter().cycle().skip(variation).take(resource.values.len());
            let fresh = zero.or_else(|| varied.clone().find(|it| is_new(id, it)).cloned());
            let fresh = fresh.filter(|_| joins || capabilities.allows(Kind::Inject, id));
            let given = resource.values.first().filter(|_| is_whole).cloned();
            values.extend(fresh.or(given).map(|value| (id, value)));
        }
        if !joins && !values.iter().any(|(id, value)| is_new(*id, value)) {
            return false;
        }

        let state = self.workers.entry(worker).or_default();
        state.has_joined = true;
        state.holds.extend(values.iter().map(|(id, _)| *id));
        state.has_sent.extend(values.iter().cloned());
        if joins {
            self.add_for(worker, StepKind::Worker(WorkerAction::Join));
        }
        let pair = |(id, value): &(ResourceId, Text)| {
            format!("{}={value}", capabilities.resources[*id].name).into()
        };
        self.inject(worker, Injected::Pairs(values.iter().map(pair).collect()).into());
        true
    }

    pub(super) fn remove(&mut self, worker: usize, resource: ResourceId) -> bool {
        let is_valid = self.can_inject(worker)
            && self.capabilities.allows(Kind::Remove, resource)
            && self.workers.get_mut(&worker).is_some_and(|it| it.holds.remove(&resource));
        if is_valid {
            let name = &*self.capabilities.resources[resource].name;
            let nothing = Inject::from(Injected::Pairs(Vec::new()));
            self.inject(worker, Inject { remove: vec![name.into()], ..nothing });
        }
        is_valid
    }

    pub(super) fn leave(&mut self, worker: usize) -> bool {
        let is_valid = self.can_act(worker, &self.capabilities.target.worker.leave);
        if let Some(state) = self.workers.get_mut(&worker).filter(|_| is_valid) {
            state.has_joined = false;
            state.holds.clear();
            self.faults.retain(|fault| fault.kind != Kind::Silence || self.silent_worker != worker);
            self.add_for(worker, StepKind::Worker(WorkerAction::Leave));
        }
        is_valid
    }

    pub(super) fn place(&mut self, worker: usize, job: usize, id: ResourceId, size: usize) -> bool {
        let (resource, jobs) = (&self.capabilities.resources[id], &self.capabilities.target.jobs);
        let is_valid = jobs.as_ref().is_some_and(|jobs| self.can_act(worker, &jobs.value.place))
            && self.workers.get(&worker).is_some_and(|it| it.holds.contains(&id))
            && !self.jobs.contains_key(&job);
        let Some(size) = resource.job_sizes.iter().cycle().nth(size).filter(|_| is_valid) else {
            return false;
        };
        self.jobs.insert(job, worker);
        let takes = vec![format!("{}={size}", resource.name).into()];
        self.add_for(worker, StepKind::Place { job: job_name(job).into(), takes });
        true
    }

    pub(super) fn finish_job(&mut self, job: usize) -> bool {
        let running = self.jobs.get(&job).zip(self.capabilities.target.jobs.as_ref());
        let is_valid = running.is_some_and(|(worker, jobs)| self.can_act(*worker, &jobs.finish));
        if is_valid {
            self.jobs.remove(&job);
            self.add(StepKind::Finish(job_name(job).into()));
        }
        is_valid
    }

    /// For what must succeed: unlike an injection, it has no `may_fail`.
    fn can_act(&self, worker: usize, actions: &[Action]) -> bool {
        let is_ready =
            self.workers.get(&worker).is_some_and(|it| it.has_joined && !it.is_uncertain);
        is_ready && !self.is_hit(worker) && self.reaches(actions)
    }

    fn can_inject(&self, worker: usize) -> bool {
        let spec = &self.capabilities.target.worker;
        // A client on a terminal may well exit if its server is not there.
        let is_server_down = self.faults.iter().any(|fault| fault.kind.ends_a_process())
            && !self.reaches(&spec.inject);
        let is_stuck = (spec.terminal.is_some() && is_server_down)
            || (spec.injects_by_restart() && !self.can_start_worker())
            || self.is_hit(worker);
        !is_stuck && self.workers.get(&worker).is_none_or(|it| !it.is_uncertain)
    }

    fn inject(&mut self, worker: usize, inject: Inject) {
        let is_blocked = !self.reaches(&self.capabilities.target.worker.inject);
        let can_block = |kind: Kind| !matches!(kind, Kind::Silence | Kind::Lag);
        // A start takes longer than such an injection waits.
        let is_in_doubt = !self.capabilities.target.worker.injects_by_restart()
            && self.trial.schedule.doubts_writes
            && self.faults.iter().any(|it| can_block(it.kind));
        if let Some(state) = self.workers.get_mut(&worker) {
            state.is_uncertain = is_blocked;
        }
        let inject = Inject { may_fail: is_blocked || is_in_doubt, ..inject };
        self.add_for(worker, StepKind::Inject(inject)).timeout = is_blocked.then_some(BLOCKED_TIME);
    }
}

fn job_name(job: usize) -> String {
    format!("job-{}", job + 1)
}
