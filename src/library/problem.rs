//! A failure that belongs to no cell.

use std::fmt;

use super::Evidence;
use crate::verdict::{Verdict, findings};

/// A failure that belongs to no [`Cell`](crate::Cell). It displays as the text of its FAILURE line.
///
/// ```
/// let verdict = resverify::Verdict::of([]);
/// let problem = verdict.problems().next().unwrap();
/// assert_eq!(problem.to_string(), "no resources were checked -- nothing to verify");
/// ```
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub(super) run: &'a Verdict,
    pub(super) problem: &'a findings::Problem,
}

/// What sort of [`Problem`] it is.
///
/// ```
/// use resverify::{ProblemKind, Verdict};
///
/// let kinds: Vec<_> = Verdict::of([]).problems().map(|problem| problem.kind()).collect();
/// assert_eq!(kinds, [ProblemKind::NothingChecked]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ProblemKind {
    /// A value may have been there before the injection: at every layer, or at the one that it names.
    Unproven,
    /// A component has ended, and no step expects that.
    Exited,
    /// An `expect` step was not met.
    Unmet,
    /// No layer was asked about any value.
    NothingChecked,
    /// Under `--strict`: no value was checked at a layer.
    UncheckedLayer,
    /// Under `--within`: a layer was not seen often enough to tell whether it was late.
    TooCoarse,
    /// Under `--strict`: an entry of `--known` fits no failure.
    UnusedKnown,
}

impl<'a> Problem<'a> {
    /// What sort of problem it is.
    pub fn kind(&self) -> ProblemKind {
        use findings::Problem as Stored;
        match self.problem {
            Stored::Unproven { .. } | Stored::UnprovenCell { .. } => ProblemKind::Unproven,
            Stored::Exited { .. } => ProblemKind::Exited,
            Stored::Unmet { .. } => ProblemKind::Unmet,
            Stored::NothingChecked {} => ProblemKind::NothingChecked,
            Stored::UncheckedLayer { .. } => ProblemKind::UncheckedLayer,
            Stored::TooCoarse { .. } => ProblemKind::TooCoarse,
            Stored::UnusedKnown { .. } => ProblemKind::UnusedKnown,
        }
    }

    /// The resource that it is about, if any.
    pub fn resource(&self) -> Option<&'a str> {
        self.problem.resource()
    }

    /// The layer that it is about, if any.
    pub fn layer(&self) -> Option<&'a str> {
        self.problem.layer()
    }

    /// The number of the step that it is about, if any.
    pub fn step(&self) -> Option<usize> {
        self.problem.step()
    }

    /// For an exit: the component's name, with `.2` and so on after its first start.
    pub fn instance(&self) -> Option<&'a str> {
        match self.problem {
            findings::Problem::Exited { instance, .. } => Some(instance),
            _ => None,
        }
    }

    /// For an exit: the last lines of the component's log.
    pub fn last_lines(&self) -> &'a [String] {
        match self.problem {
            findings::Problem::Exited { last_lines, .. } => last_lines,
            _ => &[],
        }
    }

    /// For an `expect`: what was last seen.
    pub fn evidence(&self) -> Option<Evidence<'a>> {
        match self.problem {
            findings::Problem::Unmet { evidence, .. } => Some(Evidence(evidence)),
            _ => None,
        }
    }
}

impl fmt::Display for Problem<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.run.problem_line(self.problem))
    }
}

impl fmt::Debug for Problem<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.problem.fmt(f)
    }
}

impl PartialEq for Problem<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.problem == other.problem
    }
}
