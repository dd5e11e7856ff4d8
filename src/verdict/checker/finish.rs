//! Makes the verdict once the whole history has been folded.

use super::{Checker, ProofState};
use crate::verdict::event::RunError;
use crate::verdict::findings::{Problem, Status};
use crate::verdict::result::{Outcome, Verdict};

impl Checker {
    /// `io_error` is why the history could not be read or written to its end.
    /// `judge` gives the verdict of a planned run by its name, if it has a history.
    pub(crate) fn finish(
        mut self,
        io_error: Option<RunError>,
        judge: impl FnMut(&str) -> Option<Verdict>,
    ) -> Verdict {
        self.end_history(io_error, judge);
        let (unproven, exits) = (self.unproven_values(), self.unexpected_exits());

        // The checker's rules are done. A sweep's map and `--strict` work on the findings alone.
        let mut findings = self.findings;
        findings.problems.extend(unproven);
        if let Some(sweep) = &self.sweep {
            findings.draw_map(&self.layers, sweep);
        }
        findings.problems.extend(exits);
        let is_strict = findings.about.strict;
        let verdict = Verdict::new(findings);
        if is_strict { verdict.strict() } else { verdict }
    }

    /// Closes what is still open, and records an error if the history is not whole.
    fn end_history(
        &mut self,
        io_error: Option<RunError>,
        mut judge: impl FnMut(&str) -> Option<Verdict>,
    ) {
        let inside_step = self.open_step().is_some()
            || self.check.is_some()
            || self.expect.is_some()
            || !self.prepared.is_answered();
        self.close_check();
        self.end_step_as(Outcome::Error);
        let unfinished =
            inside_step || self.findings.cells.iter().any(|cell| cell.status == Status::Unfinished);
        let cut = (!self.ended).then(|| "the history is cut short: the run did not end".to_owned());
        let error = self.damage.take().map(RunError::new).or(io_error).or(cut.map(RunError::new));
        self.findings.errors.extend(error);
        self.collect_runs(&mut judge);
        self.findings.conclude_hunt(judge);
        if unfinished && self.findings.errors.is_empty() {
            self.findings.errors.push(RunError::new("the run ended before it could judge"));
        }
    }

    /// A problem for each value that was checked, failed nowhere, and was proven nowhere.
    fn unproven_values(&self) -> Vec<Problem> {
        let problems = self.proof_states.iter().filter_map(|state| match state {
            ProofState::Unproven(problem) => Some(Problem::clone(problem)),
            ProofState::Unchecked | ProofState::Decided => None,
        });
        problems.collect()
    }

    fn unexpected_exits(&self) -> Vec<Problem> {
        let instances = self.findings.instances.iter().filter(|instance| !instance.exit_expected);
        let problems = instances.filter_map(|instance| {
            let exit = instance.exit.clone()?;
            Some(Problem::Exited {
                instance: instance.instance.clone(),
                status: exit.status,
                last_lines: exit.last_lines,
                in_cells: self.instances_with_failures.contains(&instance.instance),
            })
        });
        problems.collect()
    }
}
