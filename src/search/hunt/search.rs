//! The loop of a hunt: makes trials until the time is up, and passes on those that fail.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, stream};
use tokio::sync::watch;

use super::calibrate::cause;
use super::investigate::Suspect;
use super::operation::{Kind, Operation};
use super::runner::{Run, Slot, Stopped};
use super::trial::{Patience, Trial};
use super::{Hunter, generate};
use crate::report::words::{count, duration};
use crate::verdict::hunt::failure::Failure;
use crate::verdict::{Micros, Outcome, Verdict};

/// The hunt gives up after this many trials in a row that could not be judged or made.
const MOST_UNJUDGED: u32 = 20;
const MOST_SKIPPED: usize = 1000;

/// An operation is given up if its step has erred this often, and has never worked.
const MOST_ERRORS: u32 = 2;

/// How many trials with one failure wait for their turn to be shrunk.
const MOST_WAITING: usize = 3;

/// The least time that a value gets in a run that only has to be quick.
const LEAST_PATIENCE: Duration = Duration::from_millis(750);

/// The state of the loop.
pub(super) struct Search {
    began: Instant,
    drawn: Cell<u64>,
    started: Cell<u64>,
    unjudged_in_a_row: Cell<u32>,
    /// How often each operation's step has erred, or `None` once it has worked.
    errors: RefCell<HashMap<Operation, Option<u32>>>,
    /// The slowest arrival in each of the latest trials that passed.
    latencies: RefCell<VecDeque<Micros>>,
    /// Set when no more trials are wanted, not even those that are under way.
    is_over: watch::Sender<bool>,
}

impl Search {
    pub(super) fn new(plain: &Verdict) -> Self {
        Self {
            began: Instant::now(),
            drawn: Cell::new(0),
            started: Cell::new(0),
            unjudged_in_a_row: Cell::new(0),
            errors: RefCell::default(),
            latencies: RefCell::new([slowest_arrival(plain)].into()),
            is_over: watch::Sender::new(false),
        }
    }
}

pub(super) fn slowest_arrival(verdict: &Verdict) -> Micros {
    verdict.findings.cells.iter().filter_map(|cell| cell.latency_us).max().unwrap_or_default()
}

/// A time in which most values arrive, if `usual` is one that a rather slow value has taken.
pub(super) fn quick_patience(usual: Micros, recovery: Duration) -> Duration {
    let usual = Duration::from_millis(usual.div_ceil(100_000) * 100);
    (2 * usual).max(recovery / 12).max(LEAST_PATIENCE).min(recovery)
}

impl Hunter<'_> {
    pub(super) async fn search(&self) -> Result<(), Stopped> {
        let next = async |()| {
            let slot = self.runner.slot().await;
            self.next_trial().map(|(number, trial)| (self.try_one(slot, number, trial), ()))
        };
        // Some room is left for shrinking, even if all trials are waiting for lost values.
        let at_once = self.runner.parallelism.total.min(2 * self.runner.parallelism.busy);
        let mut trials = std::pin::pin!(stream::unfold((), next).buffer_unordered(at_once).fuse());
        let mut investigations = FuturesUnordered::new();
        let (mut waiting, mut first_stop) = (Vec::<Failure>::new(), None);
        let mut redraw = tokio::time::interval(Duration::from_millis(250));
        // After an error, all that is under way still runs to its end, so that it cleans up.
        while !trials.is_done() || !investigations.is_empty() {
            let done = tokio::select! {
                tried = trials.next(), if !trials.is_done() => tried.transpose().map(|tried| {
                    self.tally.change(|hunt| hunt.search_us = self.elapsed());
                    let Some(suspect) = tried.flatten().filter(|_| !*self.state.is_over.borrow()) else {
                        return;
                    };
                    self.state.is_over.send_replace(!self.options.keep_going);
                    let failure = suspect.failure.clone();
                    if waiting.iter().filter(|it| **it == failure).count() < MOST_WAITING {
                        waiting.push(failure.clone());
                        investigations.push(async { (failure, self.investigate(suspect).await) });
                    }
                }),
                Some((failure, done)) = investigations.next() => {
                    waiting.iter().position(|it| *it == failure).map(|index| waiting.remove(index));
                    done
                }
                _ = redraw.tick() => Ok(()),
            };
            if let Err(stopped) = done {
                self.state.is_over.send_replace(true);
                first_stop.get_or_insert(stopped);
            }
            self.runner
                .orchestrator
                .progress
                .set_status(self.status(trials.is_done(), waiting.len()));
        }
        first_stop.map_or(Ok(()), Err)
    }

    /// `None` once the search should end.
    fn next_trial(&self) -> Option<(u64, Trial)> {
        let Search { drawn, started, errors, .. } = &self.state;
        let is_over = *self.state.is_over.borrow()
            || self.state.unjudged_in_a_row.get() >= MOST_UNJUDGED
            || self.options.trials.is_some_and(|most| started.get() >= most)
            || (self.is_time_up() && started.get() > 0);
        let is_given_up =
            |it: &Operation| errors.borrow().get(it).is_some_and(|it| *it >= Some(MOST_ERRORS));
        // A trial stays a function of its number, so one that cannot work is skipped, not changed.
        (0..if is_over { 0 } else { MOST_SKIPPED }).find_map(|_| {
            drawn.update(|number| number + 1);
            let trial = generate::trial(&self.capabilities, self.options.seed, drawn.get())?;
            (!trial.operations().iter().any(is_given_up)).then(|| {
                started.update(|count| count + 1);
                (drawn.get(), trial)
            })
        })
    }

    async fn try_one(
        &self,
        slot: Slot<'_>,
        number: u64,
        mut trial: Trial,
    ) -> Result<Option<Suspect>, Stopped> {
        let failure_of = |run: &Run| {
            let failures = run.verdict.findings.failures(self.layers);
            failures
                .into_iter()
                .filter(|_| run.verdict.outcome() == Outcome::Fail)
                .collect::<Vec<_>>()
        };
        let new_failure = |trial: &Trial, run: &Run| {
            let mut failures = failure_of(run);
            failures.dedup();
            let trial = &self.as_far_as_taken(trial, run);
            failures.into_iter().find(|failure| !self.count_as_known(trial, failure))
        };
        // One that will probably show a known finding again is not worth a long wait.
        let is_suspected = self.causes.borrow().iter().any(|cause| cause.is_in(&trial));
        let time = if is_suspected { self.quick_patience() } else { self.recovery };
        let mut run = self.run_trial(slot, &trial, time).await?;
        let mut failure = new_failure(&trial, &run);
        if failure.is_some() && time < self.recovery {
            run = self.run_trial(self.runner.slot().await, &trial, self.recovery).await?;
            failure = new_failure(&trial, &run);
        }
        // A step may have erred because of a loss before it, which a check in its place would show.
        if let Some(start) = self.before_error(&trial, &run.verdict) {
            let slot = self.runner.slot().await;
            let again = self.run_trial(slot, &start, self.recovery).await?;
            if !failure_of(&again).is_empty() {
                (failure, run, trial) = (new_failure(&start, &again), again, start);
            }
        }
        if *self.state.is_over.borrow() {
            return Ok(None);
        }

        self.note_errors(&trial, &run.verdict);
        let has_other_failure = run.verdict.findings.cells.iter().any(|cell| cell.failed());
        if failure_of(&run).is_empty()
            && (has_other_failure || run.verdict.outcome() == Outcome::Error)
        {
            self.state.unjudged_in_a_row.update(|count| count + 1);
            return Ok(self.tally.count_unjudged(run, self.dir).map(|()| None)?);
        }
        self.state.unjudged_in_a_row.set(0);
        self.tally.count_judged(&trial, &run.verdict);
        if run.verdict.outcome() == Outcome::Pass {
            let mut latencies = self.state.latencies.borrow_mut();
            latencies.push_front(slowest_arrival(&run.verdict));
            latencies.truncate(64);
        }
        let trial = self.as_far_as_taken(&trial, &run);
        Ok(failure.map(|failure| Suspect { number, found_us: self.elapsed(), trial, run, failure }))
    }

    /// The run is interrupted if the search ends meanwhile.
    async fn run_trial(
        &self,
        slot: Slot<'_>,
        trial: &Trial,
        patience: Duration,
    ) -> Result<Run, Stopped> {
        let mut is_over = self.state.is_over.subscribe();
        let cancelled = async { drop(is_over.wait_for(|is_over| *is_over).await) };
        let scenario = trial.scenario(&self.capabilities, Patience::For(patience));
        self.runner.run_in(slot, scenario, cancelled).await
    }

    /// A run ends with the check that fails.
    fn as_far_as_taken(&self, trial: &Trial, run: &Run) -> Trial {
        let failed = trial.move_with(Outcome::Fail, &run.verdict);
        let start = failed.and_then(|check| trial.before(check.id + 1, &self.capabilities));
        start.unwrap_or_else(|| trial.clone())
    }

    /// The part of `trial` before the move that has erred, if there is a fault in it.
    fn before_error(&self, trial: &Trial, verdict: &Verdict) -> Option<Trial> {
        let erred = trial.move_with(Outcome::Error, verdict);
        let erred = erred.filter(|_| verdict.findings.interrupted.is_none())?;
        let start = trial.before(erred.id, &self.capabilities)?;
        start.operations().iter().any(|it| it.kind.is_fault()).then_some(start)
    }

    /// Gives up an operation that never works, such as the restart of what ignores SIGTERM.
    fn note_errors(&self, trial: &Trial, verdict: &Verdict) {
        let mut errors = self.state.errors.borrow_mut();
        let operation = trial.move_with(Outcome::Error, verdict).and_then(|it| it.what.operation());
        if let Some(operation) = operation.filter(|it| it.kind != Kind::Inject)
            && let Some(count) = errors.entry(operation.clone()).or_insert(Some(0))
        {
            *count += 1;
            if *count == MOST_ERRORS {
                self.tally
                    .change(|hunt| drop(hunt.unused.insert(operation.to_string(), cause(verdict))));
            }
        } else if verdict.outcome() == Outcome::Pass {
            for operation in trial.operations() {
                self.tally.change(|hunt| drop(hunt.unused.shift_remove(&operation.to_string())));
                errors.insert(operation, None);
            }
        }
    }

    pub(super) fn quick_patience(&self) -> Duration {
        let mut latencies = Vec::from(self.state.latencies.borrow().clone());
        latencies.sort_unstable();
        quick_patience(latencies[latencies.len() * 2 / 3], self.recovery)
    }

    fn elapsed(&self) -> Micros {
        self.state.began.elapsed().as_micros().try_into().unwrap_or(Micros::MAX)
    }

    pub(super) fn is_time_up(&self) -> bool {
        self.time_left() == Some(Duration::ZERO)
    }

    fn time_left(&self) -> Option<Duration> {
        Some(self.options.time?.saturating_sub(self.state.began.elapsed()))
    }

    fn status(&self, has_ended: bool, investigations: usize) -> String {
        let hunt = self.tally.get();
        let elapsed = if has_ended { hunt.search_us } else { self.elapsed() };
        let rate = hunt.trials * 60_000_000 / elapsed.max(1);
        let left = match (self.time_left(), self.options.trials) {
            _ if has_ended || *self.state.is_over.borrow() => None,
            (Some(Duration::ZERO), _) => Some("waiting for the last".into()),
            (Some(left), _) => {
                Some(format!("{} left", duration(left.as_secs() * 1_000_000).replace(".0", "")))
            }
            (None, most) => most.map(|most| format!("{} to go", most.saturating_sub(hunt.trials))),
        };
        let open = hunt.findings.iter().rfind(|finding| finding.replays.is_none());
        let parts = [
            Some(format!("{}, {rate} a minute", count(hunt.trials as usize, "trial"))),
            left,
            (!hunt.findings.is_empty()).then(|| count(hunt.findings.len(), "finding")),
            open.filter(|_| investigations > 0).map(|it| {
                format!("shrinking and replaying: {} of {} steps left", it.steps, it.trial_steps)
            }),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}
