//! Makes a failing trial as short as it can be while it fails in the same way.

use std::cell::Cell;
use std::time::Duration;

use futures_util::future::join_all;

use super::Hunter;
use super::edits::Edit;
use super::runner::{Run, Stopped};
use super::schedule::{ResourceId, Schedule};
use super::trial::{Patience, Trial};
use crate::verdict::hunt::failure::Failure;

/// A trial is reliable if it fails in this many runs of as many. The result of shrinking is held to
/// twice that, since it is the closest to not failing.
const RELIABLE: usize = 3;

/// The same on a system that takes longer than this for a plain run.
const RELIABLE_IF_SLOW: usize = 2;
const SLOW: Duration = Duration::from_millis(1500);

/// How many runs a candidate gets if the failure comes only now and then.
const TRIES: usize = 5;

/// The most steps that still read at a glance.
const SHORT_TRIAL: usize = 8;

/// The most runs for one finding.
const BUDGET: usize = 400;

pub(super) struct Shrinker<'a> {
    hunter: &'a Hunter<'a>,
    failure: &'a Failure,
    /// The resource that has failed.
    lost: Option<ResourceId>,
    patience: Patience,
    reliable: usize,
    runs: Cell<usize>,
}

/// Is told of each better trial, with a run in which it has failed.
pub(super) type OnProgress<'a> = &'a mut dyn FnMut(&Trial, Run) -> Result<(), Stopped>;

impl<'a> Shrinker<'a> {
    pub(super) fn new(
        hunter: &'a Hunter<'a>,
        failure: &'a Failure,
        lost: Option<ResourceId>,
        patience: Patience,
    ) -> Self {
        let reliable = if hunter.plain_time > SLOW { RELIABLE_IF_SLOW } else { RELIABLE };
        Self { hunter, failure, lost, patience, reliable, runs: Cell::new(0) }
    }

    /// `None` if `trial` does not fail again with this patience.
    pub(super) async fn shrink(
        &self,
        trial: &Trial,
        on_progress: OnProgress<'_>,
    ) -> Result<Option<Trial>, Stopped> {
        let failed = self.failing_runs(trial, self.reliable).await?.len();
        let mut best = trial.clone();
        if failed < self.reliable {
            let steadier =
                trial.schedule.with_earlier_faults().chain(trial.schedule.with_gaps(false));
            match self.first_reliable(self.trials(steadier), self.reliable).await? {
                Some((steady, _)) => best = steady,
                None if failed > 0 || self.fails_once(trial, TRIES).await?.is_some() => {
                    return self.descend(best, false, on_progress).await.map(Some);
                }
                None => return Ok(None),
            }
        }
        best = self.descend(best, true, on_progress).await?;
        let count = 2 * self.reliable;
        let mut steady = self.first_reliable(self.without_race(&best), count).await?;
        if steady.is_none() && self.failing_runs(&best, count).await?.len() < count {
            steady = self.first_reliable(self.trials(best.schedule.with_gaps(true)), count).await?;
        }
        if let Some((steady, run)) = steady {
            on_progress(&steady, run)?;
            best = steady;
        }
        Ok(Some(best))
    }

    /// Tries edits in waves, until a whole round of them has brought nothing. A reliable trial is
    /// only given up for a reliable one.
    async fn descend(
        &self,
        mut best: Trial,
        is_reliable: bool,
        on_progress: OnProgress<'_>,
    ) -> Result<Trial, Stopped> {
        // Each with the steps that the best trial had when it was tried.
        let mut useless = Vec::<(Edit, usize)>::new();
        while self.runs.get() < BUDGET {
            let wave = self.next_wave(&best, &useless);
            if wave.is_empty() {
                // What was needed in a longer trial may not be needed now.
                let before = useless.len();
                useless.retain(|(edit, steps)| {
                    *steps == best.step_count() || !edit.is_worth_another_try()
                });
                if useless.len() == before {
                    break;
                }
                continue;
            }
            let tries = if is_reliable { 1 } else { TRIES };
            let runs = join_all(wave.iter().map(|(_, trial)| self.fails_once(trial, tries))).await;
            let mut winners = Vec::new();
            for ((edit, trial), run) in wave.into_iter().zip(runs) {
                match run? {
                    Some(run) => winners.push((edit, trial, run)),
                    None => useless.push((edit, best.step_count())),
                }
            }
            winners.sort_by_key(|(_, trial, _)| trial.step_count());
            let together = self.edited(&best, winners.iter().map(|(edit, ..)| edit));
            let together = together.filter(|_| is_reliable && winners.len() > 1);
            let mut better = self.first_reliable(Vec::from_iter(together), self.reliable).await?;
            if let Some((edit, trial, run)) =
                winners.into_iter().next().filter(|_| better.is_none())
            {
                let more = if is_reliable { self.reliable - 1 } else { 0 };
                match self.failing_runs(&trial, more).await?.len() == more {
                    true => better = Some((trial, run)),
                    false => useless.push((edit, best.step_count())),
                }
            }
            if let Some((trial, run)) = better {
                on_progress(&trial, run)?;
                best = trial;
            }
        }
        Ok(best)
    }

    /// Twice as many edits as can run at one time, each of which makes another scenario.
    fn next_wave(&self, best: &Trial, useless: &[(Edit, usize)]) -> Vec<(Edit, Trial)> {
        let scenario = |trial: &Trial| trial.scenario(&self.hunter.capabilities, self.patience);
        let is_useless =
            |edit: &Edit| useless.iter().any(|(it, _)| it == edit || edit.includes(it));
        let mut seen = vec![scenario(best)];
        let mut wave = Vec::new();
        for edit in Edit::all(&best.schedule, self.lost) {
            let Some(trial) = self.edited(best, [&edit]).filter(|it| !seen.contains(&scenario(it)))
            else {
                continue;
            };
            seen.push(scenario(&trial));
            if !is_useless(&edit) {
                wave.push((edit, trial));
            }
            if wave.len() == 2 * self.hunter.runner.parallelism.busy {
                break;
            }
        }
        wave
    }

    /// `None` if the edits leave no trial, a longer one, or an operation that the hunt may not use.
    fn edited<'e>(
        &self,
        trial: &Trial,
        edits: impl IntoIterator<Item = &'e Edit>,
    ) -> Option<Trial> {
        let capabilities = &self.hunter.capabilities;
        let mut schedule = trial.schedule.clone();
        edits.into_iter().for_each(|edit| edit.apply(&mut schedule));
        let edited = Trial::of(capabilities, &schedule)?;
        let mut faults = edited.operations().into_iter().filter(|it| it.kind.is_fault());
        let is_allowed = faults.all(|fault| capabilities.operations.contains(&fault));
        (is_allowed && edited.step_count() <= trial.step_count()).then_some(edited)
    }

    fn trials(&self, schedules: impl Iterator<Item = Schedule>) -> Vec<Trial> {
        schedules.filter_map(|schedule| Trial::of(&self.hunter.capabilities, &schedule)).collect()
    }

    /// Whether a write or a fault comes first is a race, which a few runs may all win. These
    /// variants have none, and that is worth a step while the trial stays short.
    fn without_race(&self, trial: &Trial) -> Vec<Trial> {
        let earlier: Vec<_> = trial.schedule.with_earlier_faults().collect();
        let checked = [&trial.schedule]
            .into_iter()
            .chain(&earlier)
            .filter_map(Schedule::with_check_before_fault);
        let mut trials = self.trials(checked);
        trials.retain(|it| (trial.step_count() + 1..=SHORT_TRIAL).contains(&it.step_count()));
        trials.extend(self.trials(earlier.into_iter()));
        trials
    }

    /// The first of `trials` that fails in each of `count` runs.
    async fn first_reliable(
        &self,
        trials: Vec<Trial>,
        count: usize,
    ) -> Result<Option<(Trial, Run)>, Stopped> {
        for trial in trials {
            // One run tells most, so more are made with it only where they cost no time.
            let first = count.min(self.hunter.runner.parallelism.busy).min(self.reliable);
            let mut runs = self.failing_runs(&trial, first).await?;
            if runs.len() == first
                && self.failing_runs(&trial, count - first).await?.len() == count - first
            {
                return Ok(runs.pop().map(|run| (trial, run)));
            }
        }
        Ok(None)
    }

    async fn fails_once(&self, trial: &Trial, tries: usize) -> Result<Option<Run>, Stopped> {
        for _ in 0..tries {
            if let Some(run) = self.failing_runs(trial, 1).await?.pop() {
                return Ok(Some(run));
            }
        }
        Ok(None)
    }

    /// Makes `count` runs, and gives those that fail in the same way.
    pub(super) async fn failing_runs(
        &self,
        trial: &Trial,
        count: usize,
    ) -> Result<Vec<Run>, Stopped> {
        let Hunter { runner, capabilities, layers, .. } = self.hunter;
        self.runs.update(|runs| runs + count);
        let runs = (0..count).map(|_| runner.run(trial.scenario(capabilities, self.patience)));
        let mut runs = join_all(runs).await.into_iter().collect::<Result<Vec<_>, _>>()?;
        runs.retain(|Run { verdict, .. }| {
            let last = verdict.findings.steps.last();
            last.is_none_or(|step| step.name.as_deref() != Some(super::trial::SPARE))
                && verdict.findings.failures(layers).contains(self.failure)
        });
        Ok(runs)
    }
}
