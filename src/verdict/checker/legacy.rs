//! How a cell ended under the rules of resverify 0.1.
//!
//! That version ended a check as soon as its own rules allowed, so its histories lack observations
//! that today's rules would wait for. Such a cell ends as it did then, and never as unfinished.

use super::cell::{LayerTerms, OpenCell, Reading};
use super::view::Coverage;
use crate::verdict::findings::Status;

/// The status that the latest evidence had, if the cell could end.
pub(super) fn status(cell: &OpenCell, coverage: Coverage, terms: LayerTerms) -> Option<Status> {
    let is_query_failing = cell.is_query_failing(coverage, terms);
    let timeout = cell.timeout(terms);
    let due = cell.sibling_arrived.map_or(timeout, |from| cell.end_of_grace(from, terms));
    let (deadline, status) = match cell.reading {
        Reading::Right { since, .. } => {
            let settled_at = since.saturating_add(terms.times.settle);
            let is_settled = match terms.times.settle {
                0 => coverage.observed >= Some(cell.origin),
                _ => coverage.confirmed >= Some(settled_at),
            };
            if is_settled && !is_query_failing {
                return Some(Status::Match);
            }
            (timeout.max(settled_at.saturating_add(terms.times.grace)), Status::Unreachable)
        }
        _ if is_query_failing => (timeout, Status::Unreachable),
        Reading::Nothing => (due, Status::Unreachable),
        Reading::NotYet => (due, Status::Mismatch),
        Reading::CatchingUp | Reading::Wrong => {
            (cell.end_of_grace(cell.origin, terms), Status::Mismatch)
        }
    };
    let is_unanswered = status == Status::Mismatch && coverage.failed;
    let seen_at = if is_unanswered { coverage.confirmed } else { coverage.observed };
    (seen_at >= Some(deadline)).then_some(status).or(terms.down.then_some(Status::Unreachable))
}
