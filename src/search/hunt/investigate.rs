//! From a trial that has failed to a finding: tell it from the known ones, shrink it, and replay it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Hunter;
use super::hand_over::FindingFolder;
use super::operation::{Kind, Operation};
use super::runner::{Run, Stopped};
use super::shrink::Shrinker;
use super::trial::{Patience, Trial};
use crate::verdict::Micros;
use crate::verdict::hunt::failure::Failure;
use crate::verdict::hunt::{Finding, Replays};

/// Replays are made for about this long, but there are never fewer or more than this.
const REPLAY_TIME: Duration = Duration::from_secs(20);
const REPLAYS: (usize, usize) = (3, 10);

/// The end of the kind of a finding that takes a fault.
const AFTER_FAULT: &str = ":after-fault";

/// A trial that has failed although it had the whole time for recovery.
pub(super) struct Suspect {
    pub(super) number: u64,
    pub(super) found_us: Micros,
    pub(super) trial: Trial,
    pub(super) run: Run,
    pub(super) failure: Failure,
}

/// What is known to make a finding happen. One finding can have several.
pub(super) struct Cause {
    pub(super) finding: usize,
    failure: Failure,
    operations: BTreeSet<Operation>,
}

impl Cause {
    fn of(finding: usize, failure: &Failure, trial: &Trial) -> Self {
        Self { finding, failure: failure.clone(), operations: causal_operations(trial) }
    }

    /// Whether `trial` does all that it takes. A crash does all that a restart does.
    pub(super) fn is_in(&self, trial: &Trial) -> bool {
        let has = trial.operations();
        self.operations.iter().all(|it| {
            has.contains(it)
                || (it.kind == Kind::Restart && has.contains(&Kind::Crash.on(&it.subject)))
        })
    }

    fn needs_fault(&self) -> bool {
        self.operations.iter().any(|operation| operation.kind.is_fault())
    }

    /// The same for causes that make one finding.
    fn kind(&self) -> String {
        format!("{}{}", self.failure, if self.needs_fault() { AFTER_FAULT } else { "" })
    }
}

/// All but the injections, which every trial has.
pub(super) fn causal_operations(trial: &Trial) -> BTreeSet<Operation> {
    trial.operations().into_iter().filter(|it| it.kind != Kind::Inject).collect()
}

impl Hunter<'_> {
    /// The number of a finding that explains this failure of `trial`.
    pub(super) fn known_finding(&self, trial: &Trial, failure: &Failure) -> Option<usize> {
        let target = &*self.capabilities.target;
        let component = |failure: &Failure| {
            let layer = target.layers.iter().find(|layer| layer.name == failure.place);
            layer.and_then(|layer| layer.component(target)).unwrap_or(&failure.place).to_owned()
        };
        // One fault can show in several ways, by what was written meanwhile. Each way of a layer
        // becomes a finding while there is time, since it may have a cause of its own. What `--known`
        // tolerates explains no other way, or the hunt would pass with it.
        let is_related = |cause: &Cause| {
            cause.needs_fault()
                && !self.tally.is_tolerated(&cause.kind())
                && component(&cause.failure) == component(failure)
                && (cause.failure.place != failure.place || self.is_time_up())
        };
        let causes = self.causes.borrow();
        let cause =
            causes.iter().find(|it| (it.failure == *failure || is_related(it)) && it.is_in(trial));
        cause.map(|cause| cause.finding)
    }

    /// Only shrinking tells whether it takes a fault, and so which kind it is.
    pub(super) fn may_be_tolerated(&self, failure: &Failure) -> bool {
        ["", AFTER_FAULT].iter().any(|end| self.tally.is_tolerated(&format!("{failure}{end}")))
    }

    /// If it is taken, [`Self::investigate_next`] must be called once more.
    pub(super) fn enqueue(&self, suspect: Suspect) -> bool {
        let faults = suspect.trial.operations().into_iter().filter(|it| it.kind.is_fault());
        let (failure, faults) = (suspect.failure.clone(), faults.collect());
        self.suspects.borrow_mut().push(failure, faults, suspect)
    }

    fn has_finding(&self, failure: &Failure) -> bool {
        let is_alike = |it: &Finding| it.kind.trim_end_matches(AFTER_FAULT) == failure.to_string();
        self.tally.get().findings.iter().any(is_alike)
    }

    pub(super) async fn investigate_next(&self) -> Result<(), Stopped> {
        // One at a time, since the cause of one may explain the next.
        let turn = self.shrinking.lock().await;
        let Some(suspect) = self.suspects.borrow_mut().pop(|it| self.has_finding(it)) else {
            return Ok(());
        };
        let known = |it: &Suspect| self.known_finding(&it.trial, &it.failure);
        let lasting = if known(&suspect).is_none() { self.lasting(&suspect).await } else { None };
        let suspect = lasting.unwrap_or(suspect);
        if let Some(known) = known(&suspect) {
            self.tally.count_again(known);
            return Ok(());
        }
        let Suspect { number: trial_number, found_us, trial, run, failure } = suspect;
        // After an interrupt nothing is shrunk, so only its failure can tell it from the others.
        if self.runner.orchestrator.interrupts.first().is_some() && self.has_finding(&failure) {
            return Ok(());
        }
        let findings = &run.verdict.findings;
        let cell = findings.cells.iter().find(|cell| cell.lost_here && cell.layer == failure.place);
        let resources = &self.capabilities.resources;
        let lost = cell.and_then(|cell| resources.iter().position(|it| it.name == cell.resource));
        let number = self.tally.add_finding(Finding {
            kind: Cause::of(0, &failure, &trial).kind(),
            trial: trial_number,
            found_us,
            seen: 1,
            trial_steps: trial.step_count(),
            ..Finding::default()
        });
        let mut folder = FindingFolder::new(self, number, &trial, run)?;
        self.tell(&format!(
            "a trial has failed ({failure}); shrinking its {} steps",
            trial.step_count()
        ));

        let (full, mut turn) = (Patience::For(self.recovery), Some(turn));
        let replayer = Shrinker::new(self, &failure, lost, full);
        let made = self.replay_count();
        for patience in self.patiences(&failure) {
            let mut on_progress = |better: &Trial, run| folder.replace(better, run);
            let shrinker = Shrinker::new(self, &failure, lost, patience);
            let Some(short) = shrinker.shrink(&trial, &mut on_progress).await? else {
                continue;
            };
            // The replays mostly wait, so the next failure need not wait for them.
            let cause = Cause::of(number, &failure, &short);
            let made = if self.concluded_as(&cause).is_some() { 1 } else { made };
            self.causes.borrow_mut().push(cause);
            turn.take();
            let mut runs = replayer.failing_runs(&short, made).await?;
            let replays = Replays { made, failed: runs.len() };
            if let Some(run) = runs.pop() {
                folder.replace(&short, run)?;
                return self.conclude(folder, Cause::of(number, &failure, &short), replays);
            }
            if patience == full {
                return self.conclude(folder, Cause::of(number, &failure, &short), replays);
            }
            // It was only slow, so what is left of it is not what had failed.
            self.causes.borrow_mut().retain(|cause| cause.finding != number);
            folder.restore()?;
        }
        let failed = replayer.failing_runs(&trial, made).await?.len();
        self.conclude(folder, Cause::of(number, &failure, &trial), Replays { made, failed })
    }

    /// The ways to run a candidate, the quickest first. Only the last is sure.
    fn patiences(&self, failure: &Failure) -> Vec<Patience> {
        let (quick, capabilities) = (self.quick_patience(), &self.capabilities);
        let has_room = capabilities.target.worker.at_most(usize::MAX) > capabilities.most_workers;
        let is_ordered = capabilities.most_workers > 1
            && has_room
            && capabilities.target.layers.iter().any(|it| it.name == failure.place && it.ordered);
        let times = std::iter::successors(Some(quick), |time| Some(*time * 4));
        let times = times.take_while(|time| *time * 2 <= self.recovery).chain([self.recovery]);
        let overtaken = is_ordered.then_some(Patience::UntilOvertaken(quick));
        overtaken.into_iter().chain(times.map(Patience::For)).collect()
    }

    fn replay_count(&self) -> usize {
        let waves = REPLAY_TIME.div_duration_f32(self.recovery);
        ((waves * self.runner.parallelism.total as f32) as usize).clamp(REPLAYS.0, REPLAYS.1)
    }

    /// The finding of the same kind whose replays are done.
    fn concluded_as(&self, cause: &Cause) -> Option<usize> {
        let hunt = self.tally.get();
        let found = hunt.findings.iter().find(|it| it.replays.is_some() && it.kind == cause.kind());
        found.map(|finding| finding.number)
    }

    /// Lists the finding, or adds it to an earlier one of its kind.
    fn conclude(
        &self,
        folder: FindingFolder<'_>,
        cause: Cause,
        replays: Replays,
    ) -> Result<(), Stopped> {
        let (number, kind, earlier) = (cause.finding, cause.kind(), self.concluded_as(&cause));
        let operations: Vec<_> = cause.operations.iter().map(ToString::to_string).collect();
        let mut causes = self.causes.borrow_mut();
        causes.retain(|known| known.finding != number);
        // One that never came back was not shrunk, and says nothing of what it takes.
        if replays.failed > 0 {
            causes.push(Cause { finding: earlier.unwrap_or(number), ..cause });
        }
        let Some(earlier) = earlier else {
            self.tally.change_finding(number, |it| (it.kind, it.replays) = (kind, Some(replays)));
            return folder.finish();
        };
        self.tally.change_finding(earlier, |finding| {
            finding.seen += 1;
            if finding.operations != operations && !finding.also_after.contains(&operations) {
                finding.also_after.push(operations);
            }
        });
        folder.remove()
    }
}
