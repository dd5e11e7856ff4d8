//! Makes the verdict once the whole history has been folded.

use super::{Checker, ProofState};
use crate::verdict::event::RunError;
use crate::verdict::findings::{Cell, Problem, Status};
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
        let too_coarse = self.judge_latencies();

        // The checker's rules are done. A sweep's map and `--strict` work on the findings alone.
        let mut findings = self.findings;
        for problem in unproven.into_iter().chain(too_coarse) {
            findings.add_problem(problem);
        }
        if let Some(sweep) = &self.sweep {
            findings.draw_map(&self.layers, sweep);
        }
        for exit in exits {
            findings.add_problem(exit);
        }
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

    /// Holds the run to `--within`. A percentile needs all values, so this comes last.
    fn judge_latencies(&mut self) -> Vec<Problem> {
        let Some(within) = self.findings.about.within.clone() else {
            return Vec::new();
        };
        let too_coarse = within.judge(&mut self.findings);
        let mut cells = std::mem::take(&mut self.findings.cells);
        let is_late = |cell: &Cell| cell.status == Status::Late;
        for row in cells.chunk_by_mut(Cell::shares_row).filter(|row| row.iter().any(is_late)) {
            for cell in row.iter_mut().filter(|cell| is_late(cell)) {
                if let Some(rules) = self.layers.iter().find(|rules| rules.name == cell.layer) {
                    *cell = self.findings.about.tolerate(cell.clone(), &rules.comparison);
                }
            }
            // A value that is lost further on is the graver fault, and keeps the blame.
            if !row.iter().any(|cell| cell.lost_here) {
                self.blame(row, &[]);
            }
            let step = self.findings.steps.iter_mut().find(|step| step.step == row[0].step);
            if let Some(step) =
                step.filter(|it| it.result == Outcome::Pass && row.iter().any(is_late))
            {
                step.result = Outcome::Fail;
            }
        }
        self.findings.cells = cells;
        too_coarse
    }

    /// A problem for each value that was checked, failed nowhere, and was proven nowhere; and for
    /// each match that an earlier run may have left.
    fn unproven_values(&self) -> Vec<Problem> {
        let problems = self.proof_states.iter().filter_map(|state| match state {
            ProofState::Unproven(problem) => Some(Problem::clone(problem)),
            ProofState::Unchecked | ProofState::Decided => None,
        });
        let left = self.findings.cells.iter().filter(|cell| cell.may_be_left());
        problems.chain(left.map(Cell::unproven_here)).collect()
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
