//! Turns a schedule into steps, and leaves out each move that would not be valid where it stands.

mod faults;
mod scenario;
mod writes;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::time::Duration;

use indexmap::IndexSet;

pub(super) use self::scenario::{Patience, SPARE};
use super::capabilities::Capabilities;
use super::operation::Operation;
use super::schedule::{Move, ResourceId, Schedule, What};
use crate::config::scalar::Time;
use crate::config::scenario::{Check, Step, StepKind, WorkerChoice};
use crate::verdict::{Outcome, Text, Verdict};

#[derive(Clone)]
pub(super) struct Trial {
    /// The moves that were valid.
    pub(super) schedule: Schedule,
    /// Each with the move that it comes from, as an index into `schedule.moves`.
    steps: Vec<(Step, usize)>,
    workers: usize,
    /// Each fault, with each operation that came while it lasted.
    pub(super) pairs: BTreeSet<(Operation, Operation)>,
}

/// A trial so far, and the state that it leaves the system in.
pub(super) struct Builder<'a> {
    capabilities: &'a Capabilities,
    trial: Trial,
    /// By their number in the schedule. Their order is that in the scenario.
    workers: indexmap::IndexMap<usize, Worker>,
    /// The worker of each running job.
    jobs: BTreeMap<usize, usize>,
    /// The faults that go on. An orphaned connection counts until the next check.
    faults: IndexSet<Operation>,
    silent_worker: usize,
    /// The worker whose process is down or paused, while one of `faults` says so.
    hit_worker: usize,
    /// The wait before the next step.
    gap: Duration,
}

#[derive(Default)]
struct Worker {
    has_joined: bool,
    holds: BTreeSet<ResourceId>,
    /// A value is sent only once, so that an old one cannot pass for a new one.
    has_sent: BTreeSet<(ResourceId, Text)>,
    /// A report of its may be stuck in a fault, and could then overtake a later one.
    is_uncertain: bool,
}

impl Trial {
    /// `None` if nothing is left to check.
    pub(super) fn of(capabilities: &Capabilities, schedule: &Schedule) -> Option<Self> {
        let mut builder = Builder::new(capabilities, schedule.before(0));
        for next in &schedule.moves {
            builder.push(next.clone());
        }
        builder.finish()
    }

    pub(super) fn step_count(&self) -> usize {
        self.steps.len()
    }

    pub(super) fn operations(&self) -> BTreeSet<Operation> {
        self.schedule.moves.iter().filter_map(|it| it.what.operation()).collect()
    }

    /// The first move whose step has had this `result` in a run of this trial.
    pub(super) fn move_with(&self, result: Outcome, verdict: &Verdict) -> Option<&Move> {
        let index = verdict.findings.steps.iter().position(|step| step.result == result)?;
        self.schedule.moves.get(self.steps.get(index)?.1)
    }
}

impl<'a> Builder<'a> {
    /// `schedule` has no moves yet.
    pub(super) fn new(capabilities: &'a Capabilities, schedule: Schedule) -> Self {
        Self {
            capabilities,
            trial: Trial { schedule, steps: Vec::new(), workers: 0, pairs: BTreeSet::new() },
            workers: Default::default(),
            jobs: BTreeMap::new(),
            faults: IndexSet::new(),
            silent_worker: 0,
            hit_worker: 0,
            gap: Duration::ZERO,
        }
    }

    /// Adds the move if it is valid here, and says whether it was.
    pub(super) fn push(&mut self, next: Move) -> bool {
        let during = self.faults.clone();
        self.gap = next.gap;
        let is_valid = match &next.what {
            What::Report { worker, resources, variation, zero } => {
                self.report(*worker, resources, *variation, *zero)
            }
            What::Remove { worker, resource } => self.remove(*worker, *resource),
            What::Leave { worker } => self.leave(*worker),
            What::Place { worker, job, resource, size } => {
                self.place(*worker, *job, *resource, *size)
            }
            What::Finish { job } => self.finish_job(*job),
            What::Begin { fault, worker, lag } => self.begin(fault, *worker, *lag),
            What::End { fault } => self.end(fault),
            What::Check { hold } => self.check(*hold),
        };
        if is_valid {
            let operation =
                next.what.operation().filter(|_| !matches!(next.what, What::End { .. }));
            let pairs = during.into_iter().filter_map(|fault| Some((fault, operation.clone()?)));
            self.trial.pairs.extend(pairs);
            self.trial.schedule.moves.push(next);
        }
        is_valid
    }

    pub(super) fn finish(mut self) -> Option<Trial> {
        let id = self.trial.schedule.moves.iter().map(|it| it.id + 1).max()?;
        self.push(Move { id, gap: Duration::ZERO, what: What::CHECK });
        self.trial.workers = self.workers.len();
        (self.trial.workers > 0).then_some(self.trial)
    }

    pub(super) fn has_joined(&self, worker: usize) -> bool {
        self.workers.get(&worker).is_some_and(|it| it.has_joined)
    }

    fn check(&mut self, hold: Duration) -> bool {
        let is_check = |(step, _): &(Step, _)| matches!(step.kind, StepKind::Check(_));
        if self.workers.is_empty() || self.trial.steps.last().is_some_and(is_check) {
            return false;
        }
        self.end_all_faults();
        let hold = (!hold.is_zero()).then_some(Time(hold));
        self.add(StepKind::Check(Check { throughout: true, hold, ..Check::default() }));
        self.workers.values_mut().for_each(|worker| worker.is_uncertain = false);
        true
    }

    fn add(&mut self, kind: StepKind) -> &mut Step {
        let gap = std::mem::take(&mut self.gap);
        let mut step = Step { after: (!gap.is_zero()).then_some(Time(gap)), ..kind.into() };
        if step.kind.process().is_some_and(|name| self.capabilities.target.is_worker(name)) {
            step.only = only(self.workers.get_index_of(&self.hit_worker).unwrap_or_default());
        }
        &mut self.trial.steps.push_mut((step, self.trial.schedule.moves.len())).0
    }

    fn add_for(&mut self, worker: usize, kind: StepKind) -> &mut Step {
        let index = self.workers.get_index_of(&worker).unwrap_or_default();
        let step = self.add(kind);
        step.only = only(index);
        step
    }
}

/// The `only` of a step for the worker at `index`.
fn only(index: usize) -> Vec<crate::source::At<WorkerChoice>> {
    vec![WorkerChoice::Number(NonZeroUsize::MIN.saturating_add(index)).into()]
}
