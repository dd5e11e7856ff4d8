//! The failed trials that wait for their turn to be shrunk.

use std::collections::BTreeSet;

use super::operation::Operation;
use crate::verdict::hunt::failure::Failure;

/// How many trials wait that may all have one cause.
const MOST_ALIKE: usize = 3;

pub(super) struct Queue<T>(Vec<Waiting<T>>);

struct Waiting<T> {
    failure: Failure,
    faults: BTreeSet<Operation>,
    item: T,
}

impl<T> Queue<T> {
    pub(super) fn new() -> Self {
        Self(Vec::new())
    }

    /// Says whether it was taken. One fault often fails many trials, and those must not keep out a
    /// trial that fails in the same way without it.
    pub(super) fn push(&mut self, failure: Failure, faults: BTreeSet<Operation>, item: T) -> bool {
        let is_alike = |other: &&Waiting<T>| {
            other.failure == failure
                && (other.faults == faults || !other.faults.is_disjoint(&faults))
        };
        let has_room = self.0.iter().filter(is_alike).count() < MOST_ALIKE;
        if has_room {
            self.0.push(Waiting { failure, faults, item });
        }
        has_room
    }

    /// A failure that is not `found` yet goes first, and then the trial with the fewest faults,
    /// which is the quickest to shrink and may explain the others.
    pub(super) fn pop(&mut self, found: impl Fn(&Failure) -> bool) -> Option<T> {
        let all = self.0.iter().enumerate();
        let (index, _) = all.min_by_key(|(_, it)| (found(&it.failure), it.faults.len()))?;
        Some(self.0.remove(index).item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::hunt::operation::Kind;
    use crate::verdict::hunt::failure::Symptom;

    #[test]
    fn trials_with_one_fault_neither_keep_out_nor_hold_up_another_loss() {
        let trials: [(_, &[_]); 7] = [
            ("old", &[]),
            ("used", &["a"]),
            ("used", &["a", "b"]),
            ("used", &["a"]),
            ("used", &["a", "c"]),
            ("used", &["d"]),
            ("used", &[]),
        ];
        let mut queue = Queue::new();
        for (number, (place, links)) in trials.into_iter().enumerate() {
            let failure = Failure { place: place.into(), symptom: Symptom::TooLow };
            let faults = links.iter().map(|link| Kind::Orphan.on(link)).collect();
            assert_eq!(queue.push(failure, faults, number), number != 4);
        }
        let order = std::iter::from_fn(|| queue.pop(|failure| &*failure.place == "old"));
        assert_eq!(Vec::from_iter(order), [6, 1, 3, 5, 2, 0]);
    }
}
