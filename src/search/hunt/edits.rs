//! The ways to make a schedule simpler.

use std::collections::BTreeSet;
use std::time::Duration;

use indexmap::IndexSet;

use super::operation::Kind;
use super::schedule::{Move, ResourceId, Schedule, What};

/// Moves are named by their ids, so an edit still means the same after others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Edit {
    Drop(BTreeSet<usize>),
    /// As `Drop`, for all moves of one sort. If the failure needs them, it always will.
    DropAll(BTreeSet<usize>),
    KeepResource(ResourceId),
    DropResource(ResourceId),
    /// Gives all of this worker's moves to the first.
    MergeWorker(usize),
    /// Without the gaps before these moves, and their holds.
    NoWait(BTreeSet<usize>),
    /// A wait that is longer than this becomes a quarter as long.
    Shorten(Duration),
    /// As `Drop`, with a gap in their place. They may have done nothing but make a fault last.
    WaitFor(BTreeSet<usize>),
    NoZero,
    /// Replaces a fault by a milder one, or by one that does not depend on time.
    Replace(Kind, Kind),
    TrustWrites,
}

/// A wait up to this long is not shortened further. It also stands in for dropped moves.
const SHORT: Duration = Duration::from_millis(400);

impl Edit {
    /// Those that would take the most come first. `lost` is the resource that has failed.
    pub(super) fn all(schedule: &Schedule, lost: Option<ResourceId>) -> IndexSet<Self> {
        let moves = &schedule.moves;
        let ids = |test: &dyn Fn(&Move) -> bool| -> BTreeSet<_> {
            moves.iter().filter(|it| test(it)).map(|it| it.id).collect()
        };
        let operations: IndexSet<_> = moves.iter().filter_map(|it| it.what.operation()).collect();
        let workers: IndexSet<_> = moves.iter().filter_map(|it| it.what.worker()).collect();
        let waiting = ids(&|it| !it.wait().is_zero());

        let mut edits = IndexSet::from_iter(lost.map(Self::KeepResource));
        edits.insert(Self::NoWait(waiting.clone()));
        edits.insert(Self::DropAll(ids(&Move::is_fault)));
        for operation in operations.iter().filter(|it| it.kind != Kind::Inject) {
            edits.insert(Self::DropAll(ids(&|it| it.what.operation().as_ref() == Some(operation))));
        }
        for worker in workers.iter().filter(|_| workers.len() > 1) {
            edits.insert(Self::DropAll(ids(&|it| it.what.worker() == Some(*worker))));
        }
        let sizes = std::iter::successors(Some(moves.len().div_ceil(2)), |size| Some(size / 2));
        for size in sizes.take_while(|size| *size > 0) {
            let chunks = moves.rchunks(size).map(|chunk| chunk.iter().map(|it| it.id).collect());
            edits.extend(chunks.map(Self::Drop));
        }
        // Leaving and joining again, for one, can only go together.
        edits.extend(moves.windows(2).map(|pair| Self::Drop([pair[0].id, pair[1].id].into())));
        edits.extend(workers.iter().skip(1).copied().map(Self::MergeWorker));
        edits.extend(schedule.resources.iter().copied().map(Self::DropResource));
        edits.extend(waiting.iter().map(|id| Self::NoWait([*id].into())));
        edits.extend(
            moves
                .iter()
                .map(Move::wait)
                .max()
                .filter(|it| *it > SHORT)
                .map(|it| Self::Shorten(it / 2)),
        );
        edits.extend([Self::NoZero, Self::TrustWrites]);
        edits.extend([
            Self::Replace(Kind::Crash, Kind::Restart),
            Self::Replace(Kind::Stall, Kind::Cut),
        ]);
        let after_fault =
            &moves[moves.iter().position(Move::begins_fault).unwrap_or(moves.len())..];
        let writes = after_fault.windows(2).chain(after_fault.windows(1));
        let writes = writes.filter(|some| some.iter().all(Move::is_write));
        edits.extend(writes.map(|some| Self::WaitFor(some.iter().map(|it| it.id).collect())));
        edits
    }

    pub(super) fn apply(&self, schedule: &mut Schedule) {
        let first_worker = schedule.moves.iter().find_map(|it| it.what.worker());
        match self {
            Self::Drop(ids) | Self::DropAll(ids) => {
                schedule.moves.retain(|it| !ids.contains(&it.id));
            }
            Self::WaitFor(ids) => {
                let first = schedule.moves.iter().position(|it| ids.contains(&it.id));
                schedule.moves.retain(|it| !ids.contains(&it.id));
                if let Some(next) = first.and_then(|index| schedule.moves.get_mut(index)) {
                    next.gap += SHORT;
                }
            }
            Self::KeepResource(id) => schedule.resources = vec![*id],
            Self::DropResource(id) if schedule.resources.len() > 1 => {
                schedule.resources.retain(|other| other != id);
            }
            Self::TrustWrites => schedule.doubts_writes = false,
            _ => schedule.moves.iter_mut().for_each(|it| self.change(it, first_worker)),
        }
    }

    fn change(&self, it: &mut Move, first_worker: Option<usize>) {
        match (self, &mut it.what) {
            (Self::MergeWorker(merged), what) => {
                if let Some(worker) = what.worker_mut().filter(|worker| *worker == merged) {
                    *worker = first_worker.unwrap_or_default();
                }
            }
            (Self::NoWait(ids), _) if ids.contains(&it.id) => it.change_waits(|_| Duration::ZERO),
            (Self::Shorten(limit), _) => it.change_waits(|wait| match wait > *limit {
                true => Duration::from_millis(wait.as_millis() as u64 / 40 * 10),
                false => wait,
            }),
            (Self::NoZero, What::Report { zero, .. }) => *zero = false,
            (Self::Replace(old, new), What::Begin { fault, .. } | What::End { fault })
                if fault.kind == *old =>
            {
                fault.kind = *new;
            }
            _ => {}
        }
    }

    /// Whether it takes all that `other` does, so that it cannot work if `other` did not.
    pub(super) fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Drop(ids), Self::Drop(others)) => ids.is_superset(others) && ids.len() > 2,
            (Self::Drop(ids) | Self::WaitFor(ids), Self::DropAll(others)) => {
                ids.is_superset(others)
            }
            _ => self == other,
        }
    }

    /// Whether it may work on a shorter schedule although it has not on this one.
    pub(super) fn is_worth_another_try(&self) -> bool {
        matches!(self, Self::Drop(_) | Self::NoWait(_) | Self::MergeWorker(_))
    }
}

impl Move {
    /// The longer of its gap and its hold.
    fn wait(&self) -> Duration {
        match self.what {
            What::Check { hold } => hold.max(self.gap),
            _ => self.gap,
        }
    }

    fn change_waits(&mut self, change: impl Fn(Duration) -> Duration) {
        self.gap = change(self.gap);
        if let What::Check { hold } = &mut self.what {
            *hold = change(*hold);
        }
    }
}
