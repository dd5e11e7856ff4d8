//! The steps that begin and end faults, and what each fault keeps from working.

use std::time::Duration;

use indexmap::IndexSet;
use nix::sys::signal::Signal;

use super::Builder;
use crate::config::action::Action;
use crate::config::hunt::OwnFault;
use crate::config::scalar::{SignalName, Time};
use crate::config::scenario::{Actions, Launch, LinkChange, StepKind, WorkerAction};
use crate::config::worker::WORKER;
use crate::search::hunt::operation::{Kind, Operation};

impl<'a> Builder<'a> {
    /// The faults that a move can end.
    pub(in crate::search::hunt) fn open_faults(&self) -> Vec<Operation> {
        self.faults.iter().filter(|fault| fault.kind != Kind::Orphan).cloned().collect()
    }

    pub(super) fn begin(&mut self, fault: &Operation, worker: usize, lag: Duration) -> bool {
        if !self.can_begin(fault, worker) {
            return false;
        }
        if self.is_of_a_process(fault) {
            self.hit_worker = worker;
        }
        let subject = || fault.subject.as_str().into();
        let link = |change| StepKind::Link { link: subject(), change };
        match fault.kind {
            Kind::Silence => {
                self.silent_worker = worker;
                self.add_for(worker, StepKind::Worker(WorkerAction::Silence))
            }
            Kind::Restart => self.add(StepKind::Stop { instance: subject(), signal: None }),
            Kind::Crash => {
                let signal = Some(SignalName(Signal::SIGKILL));
                self.add(StepKind::Stop { instance: subject(), signal })
            }
            Kind::Pause => self.add(StepKind::Pause(subject())),
            Kind::Cut => self.add(link(LinkChange::Cut)),
            Kind::Stall => self.add(link(LinkChange::Stall)),
            Kind::Orphan => self.add(link(LinkChange::Orphan)),
            Kind::Lag => self.add(link(LinkChange::Lag(Time(lag)))),
            Kind::Own => {
                let Some(own) = self.own(fault) else {
                    return false;
                };
                self.add(StepKind::Do(own.begin.clone()));
                if own.undo.is_none() {
                    return true;
                }
                return self.faults.insert(fault.clone());
            }
            Kind::Inject | Kind::Remove | Kind::Leave | Kind::Job => return false,
        };
        self.faults.insert(fault.clone())
    }

    fn can_begin(&self, fault: &Operation, worker: usize) -> bool {
        let has = |test: &dyn Fn(&Operation) -> bool| self.faults.iter().any(test);
        let is_taken = has(&|other| {
            other.subject == fault.subject
                && other.kind.is_for_a_link() == fault.kind.is_for_a_link()
                && other.kind.is_for_a_component() == fault.kind.is_for_a_component()
        });
        let is_any_down = has(&|other| other.kind.ends_a_process());
        // What is down must be able to start again, and an orphaned connection cannot be healed.
        let could_block_a_start = has(&|other| matches!(other.kind, Kind::Orphan | Kind::Own));
        !is_taken
            && (self.has_joined(worker) || !self.is_of_a_process(fault))
            && match fault.kind {
                Kind::Silence => self.has_joined(worker),
                // A process that cannot reach what it needs may take long to stop in good order.
                Kind::Restart => {
                    !self.impaired(None).contains(&*fault.subject) && !could_block_a_start
                }
                Kind::Crash => !could_block_a_start,
                Kind::Orphan => !is_any_down,
                Kind::Own => self.own(fault).is_some_and(|own| {
                    self.reaches_all(&own.begin) && (own.undo.is_none() || !is_any_down)
                }),
                _ => true,
            }
    }

    pub(super) fn end(&mut self, fault: &Operation) -> bool {
        if !self.faults.contains(fault) {
            return false;
        }
        let subject = || fault.subject.as_str().into();
        match fault.kind {
            Kind::Silence => {
                _ = self.add_for(self.silent_worker, StepKind::Worker(WorkerAction::Resume))
            }
            Kind::Restart | Kind::Crash
                if !self.impaired(Some(fault)).contains(&*fault.subject)
                    && (self.can_start_worker() || !self.is_of_a_process(fault)) =>
            {
                self.start(&fault.subject);
            }
            Kind::Pause => _ = self.add(StepKind::Resume(subject())),
            Kind::Cut | Kind::Stall | Kind::Lag => {
                self.add(StepKind::Link { link: subject(), change: LinkChange::Heal });
            }
            Kind::Own => match self.own(fault).and_then(|own| own.undo.as_ref()) {
                Some(undo) if self.faults.len() == 1 => _ = self.add(StepKind::Do(undo.clone())),
                _ => return false,
            },
            _ => return false,
        }
        self.faults.shift_remove(fault)
    }

    /// Ends what can end, which lets more end, and then the rest whatever is in their way.
    pub(super) fn end_all_faults(&mut self) {
        while self.open_faults().iter().any(|fault| self.end(fault)) {}
        let mut rest = std::mem::take(&mut self.faults);
        rest.sort_by_key(|fault| self.is_of_a_process(fault));
        for fault in rest {
            if fault.kind.ends_a_process() {
                self.start(&fault.subject);
            } else if let Some(undo) = self.own(&fault).and_then(|own| own.undo.as_ref()) {
                self.add(StepKind::Do(undo.clone()));
            }
        }
    }

    /// A stop that is straight before it becomes one `restart` with it.
    fn start(&mut self, component: &str) {
        let launch = Launch { ready: self.trial.schedule.awaits_starts, ..Launch::default() };
        match self.trial.steps.last_mut().map(|(step, _)| &mut step.kind) {
            Some(kind)
                if self.gap.is_zero()
                    && kind.subject() == Some(component)
                    && let StepKind::Stop { signal, .. } = *kind =>
            {
                *kind = StepKind::Restart { instance: component.into(), signal, launch };
            }
            _ => _ = self.add(StepKind::Start { component: component.into(), launch }),
        }
    }

    /// Whether it is a fault of one worker's process.
    fn is_of_a_process(&self, fault: &Operation) -> bool {
        fault.kind.is_for_a_component() && self.capabilities.target.is_worker(&fault.subject)
    }

    /// Whether the worker's own process is down or paused.
    pub(super) fn is_hit(&self, worker: usize) -> bool {
        self.hit_worker == worker && self.faults.iter().any(|fault| self.is_of_a_process(fault))
    }

    /// Whether a worker's process, if it has one, can get ready now.
    pub(super) fn can_start_worker(&self) -> bool {
        self.capabilities.target.worker.process.is_none()
            || (self.reaches(&[]) && !self.impaired(None).contains(WORKER))
    }

    /// Whether no fault is in the way of `actions`.
    pub(super) fn reaches(&self, actions: &[Action]) -> bool {
        // Nothing says what a fault of the target's own is in the way of.
        self.faults.iter().all(|fault| fault.kind != Kind::Own)
            && self.capabilities.addressees(actions).is_disjoint(&self.impaired(None))
    }

    fn reaches_all(&self, actions: &Actions) -> bool {
        self.capabilities.target.resolve(actions).is_ok_and(|actions| self.reaches(actions))
    }

    /// The components that may not answer, were it not for the fault `but`. One worker's process
    /// is in no other's way.
    fn impaired(&self, but: Option<&Operation>) -> IndexSet<&str> {
        let target = &*self.capabilities.target;
        let hit = self
            .faults
            .iter()
            .filter(|fault| Some(*fault) != but && !self.is_of_a_process(fault))
            .filter_map(|fault| match fault.kind {
                Kind::Restart | Kind::Crash | Kind::Pause => Some(fault.subject.as_str()),
                Kind::Cut | Kind::Stall | Kind::Orphan => {
                    Some(target.links.get(&fault.subject)?.from.as_str())
                }
                _ => None,
            });
        target.with_dependents(hit)
    }

    fn own(&self, fault: &Operation) -> Option<&'a OwnFault> {
        let mut all = self.capabilities.target.hunt.named_faults();
        let found = all.find(|(name, _)| fault.kind == Kind::Own && *name == fault.subject);
        found.map(|(_, own)| &own.value)
    }
}
