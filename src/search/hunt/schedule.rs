//! A trial before it is a scenario. Any part of it can be dropped: what no longer makes sense is
//! left out when the steps are made, so the generator and the shrinker need no rules of their own.

use std::time::Duration;

use super::operation::{Kind, Operation};

/// An index into the hunt's resources.
pub(super) type ResourceId = usize;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Schedule {
    /// What a worker reports when it joins.
    pub(super) resources: Vec<ResourceId>,
    pub(super) moves: Vec<Move>,
    /// An injection may fail during any fault, and not only during one that is known to be in its way.
    pub(super) doubts_writes: bool,
    /// A start waits until the component is ready. Otherwise the check finds out whether it gets so.
    pub(super) awaits_starts: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Move {
    /// It stays the same while other moves are dropped.
    pub(super) id: usize,
    /// The wait before it.
    pub(super) gap: Duration,
    pub(super) what: What,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum What {
    /// A worker that has not joined does so first, and then reports all resources.
    Report {
        worker: usize,
        resources: Vec<ResourceId>,
        variation: usize,
        zero: bool,
    },
    Remove {
        worker: usize,
        resource: ResourceId,
    },
    Leave {
        worker: usize,
    },
    Place {
        worker: usize,
        job: usize,
        resource: ResourceId,
        size: usize,
    },
    Finish {
        job: usize,
    },
    /// `worker` is for `silence` and for a fault of a worker's process, and `lag` for `lag`.
    Begin {
        fault: Operation,
        worker: usize,
        lag: Duration,
    },
    End {
        fault: Operation,
    },
    /// Ends every fault first.
    Check {
        hold: Duration,
    },
}

impl Schedule {
    pub(super) fn new(resources: Vec<ResourceId>, moves: impl IntoIterator<Item = What>) -> Self {
        let moves = (0..).zip(moves).map(|(id, what)| Move { id, gap: Duration::ZERO, what });
        Self { resources, moves: moves.collect(), doubts_writes: false, awaits_starts: true }
    }

    /// With only the moves before the one that has this `id`.
    pub(super) fn before(&self, id: usize) -> Self {
        let mut start = self.clone();
        start.moves.retain(|it| it.id < id);
        start
    }
}

impl What {
    pub(super) const CHECK: Self = Self::Check { hold: Duration::ZERO };

    pub(super) fn report(worker: usize, resources: &[ResourceId], variation: usize) -> Self {
        Self::Report { worker, resources: resources.into(), variation, zero: false }
    }

    pub(super) fn worker_mut(&mut self) -> Option<&mut usize> {
        match self {
            Self::Report { worker, .. }
            | Self::Remove { worker, .. }
            | Self::Leave { worker }
            | Self::Place { worker, .. } => Some(worker),
            Self::Begin { fault, worker, .. } if fault.has_worker() => Some(worker),
            _ => None,
        }
    }

    pub(super) fn worker(&self) -> Option<usize> {
        self.clone().worker_mut().copied()
    }

    /// `None` for a check. A resource is not named, since most faults do not depend on it.
    pub(super) fn operation(&self) -> Option<Operation> {
        Some(match self {
            Self::Report { .. } => Kind::Inject.on(""),
            Self::Remove { .. } => Kind::Remove.on(""),
            Self::Leave { .. } => Kind::Leave.on(""),
            Self::Place { .. } | Self::Finish { .. } => Kind::Job.on(""),
            Self::Begin { fault, .. } | Self::End { fault } => fault.clone(),
            Self::Check { .. } => return None,
        })
    }
}

impl Move {
    pub(super) fn begins_fault(&self) -> bool {
        matches!(self.what, What::Begin { .. })
    }

    /// Whether it begins or ends a fault.
    pub(super) fn is_fault(&self) -> bool {
        self.what.operation().is_some_and(|operation| operation.kind.is_fault())
    }

    /// Whether it is a worker's or a job's doing.
    pub(super) fn is_write(&self) -> bool {
        self.what.operation().is_some_and(|operation| !operation.kind.is_fault())
    }
}
