//! Runs one trial, and again if its first run leaves a doubt.

use std::time::Duration;

use super::Hunter;
use super::runner::{Run, Slot, Stopped};
use super::trial::{Patience, Trial};
use crate::verdict::{Outcome, Verdict};

pub(super) struct Tried {
    /// It is shorter than the one that was drawn if a step of that one has erred.
    pub(super) trial: Trial,
    pub(super) run: Run,
    /// The run had the whole time for recovery, so a failure in it can be a new finding.
    pub(super) is_patient: bool,
}

impl Hunter<'_> {
    pub(super) async fn try_patiently(
        &self,
        slot: Slot<'_>,
        trial: Trial,
    ) -> Result<Tried, Stopped> {
        // One that will probably show a known finding again is not worth a long wait.
        let has_known_cause = self.causes.borrow().iter().any(|cause| cause.is_in(&trial));
        let time = if has_known_cause { self.quick_patience() } else { self.recovery };
        let run = self.run_trial(slot, &trial, time).await?;
        let mut tried = Tried { trial, run, is_patient: time == self.recovery };

        let taken = self.as_far_as_taken(&tried.trial, &tried.run);
        let failures = tried.run.verdict.findings.failures(self.layers);
        if !tried.is_patient && failures.iter().any(|it| self.known_finding(&taken, it).is_none()) {
            tried = self.try_again(tried.trial).await?;
        }
        if let Some(start) = self.up_to_error(&tried.trial, &tried.run.verdict) {
            let again = self.try_again(start).await?;
            if !again.run.verdict.findings.failures(self.layers).is_empty() {
                tried = again;
            }
        }
        Ok(tried)
    }

    async fn try_again(&self, trial: Trial) -> Result<Tried, Stopped> {
        let run = self.run_trial(self.runner.slot().await, &trial, self.recovery).await?;
        Ok(Tried { trial, run, is_patient: true })
    }

    /// The run is interrupted if the search ends meanwhile.
    async fn run_trial(
        &self,
        slot: Slot<'_>,
        trial: &Trial,
        patience: Duration,
    ) -> Result<Run, Stopped> {
        let scenario = trial.scenario(&self.capabilities, Patience::For(patience));
        self.runner.run_in(slot, scenario, self.state.ended()).await
    }

    /// A run ends with the check that fails.
    pub(super) fn as_far_as_taken(&self, trial: &Trial, run: &Run) -> Trial {
        let failed = trial.move_with(Outcome::Fail, &run.verdict);
        let start = failed
            .and_then(|check| Trial::of(&self.capabilities, &trial.schedule.before(check.id + 1)));
        start.unwrap_or_else(|| trial.clone())
    }

    /// A step may err because a fault has lost something, or because a component does not come back.
    /// This trial has a check in the place of that step, which would show either.
    fn up_to_error(&self, trial: &Trial, verdict: &Verdict) -> Option<Trial> {
        let findings = &verdict.findings;
        let erred =
            trial.move_with(Outcome::Error, verdict).filter(|_| findings.interrupted.is_none())?;
        let step = findings.steps.iter().find(|step| step.result == Outcome::Error)?;
        let is_start = matches!(&*step.kind, "start" | "restart");
        let mut schedule = trial.schedule.before(erred.id + usize::from(is_start));
        schedule.awaits_starts = !is_start;
        let start = Trial::of(&self.capabilities, &schedule)?;
        start.operations().iter().any(|it| it.kind.is_fault()).then_some(start)
    }
}
