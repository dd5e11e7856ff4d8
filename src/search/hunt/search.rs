//! The loop of a hunt: makes trials until the time is up, and passes on those that fail.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::{Duration, Instant};

use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, stream};
use tokio::sync::watch;

use super::attempt::Tried;
use super::calibrate::cause;
use super::investigate::Suspect;
use super::operation::{Kind, Operation};
use super::runner::{Slot, Stopped};
use super::schedule::Schedule;
use super::trial::Trial;
use super::{Hunter, generate};
use crate::report::words::{count, duration};
use crate::verdict::event::RunError;
use crate::verdict::{Micros, Outcome, Verdict};

/// The hunt gives up after this many trials in a row that could not be judged or made.
const MOST_UNJUDGED: u32 = 20;
const MOST_SKIPPED: usize = 1000;

/// An operation is given up if its step has erred this often, and has never worked.
const MOST_ERRORS: u32 = 2;

/// The least time that a value gets in a run that only has to be quick.
const LEAST_PATIENCE: Duration = Duration::from_millis(750);

/// The state of the loop.
pub(super) struct Search {
    began: Instant,
    /// Runs before the first trial that have lost a value. They are tried first, as trial 0.
    leads: RefCell<Vec<Schedule>>,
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
    pub(super) fn new(plain: &Verdict, leads: Vec<Schedule>) -> Self {
        Self {
            began: Instant::now(),
            leads: RefCell::new(leads),
            drawn: Cell::new(0),
            started: Cell::new(0),
            unjudged_in_a_row: Cell::new(0),
            errors: RefCell::default(),
            latencies: RefCell::new([slowest_arrival(plain)].into()),
            is_over: watch::Sender::new(false),
        }
    }

    /// Waits until the trials that are under way are no longer wanted.
    pub(super) async fn ended(&self) {
        let _ = self.is_over.subscribe().wait_for(|is_over| *is_over).await;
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
            let next = self.next_trial()?;
            let tried = async move {
                let (number, trial) = next?;
                self.try_one(slot, number, trial).await
            };
            Some((tried, ()))
        };
        // Some room is left for shrinking, even if all trials are waiting for lost values.
        let at_once = self.runner.parallelism.total.min(2 * self.runner.parallelism.busy);
        let mut trials = std::pin::pin!(stream::unfold((), next).buffer_unordered(at_once).fuse());
        let mut investigations = FuturesUnordered::new();
        let mut first_stop = None;
        let mut redraw = tokio::time::interval(Duration::from_millis(250));
        // After an error, all that is under way still runs to its end, so that it cleans up.
        while !trials.is_done() || !investigations.is_empty() {
            let done = tokio::select! {
                tried = trials.next(), if !trials.is_done() => tried.transpose().map(|tried| {
                    self.tally.change(|hunt| hunt.search_us = self.elapsed());
                    let Some(suspect) = tried.flatten().filter(|_| !*self.state.is_over.borrow()) else {
                        return;
                    };
                    if !self.options.keep_going && !self.may_be_tolerated(&suspect.failure) {
                        self.state.is_over.send_replace(true);
                    }
                    if self.enqueue(suspect) {
                        investigations.push(self.investigate_next());
                    }
                }),
                Some(done) = investigations.next() => {
                    if !self.options.keep_going && self.tally.has_new_finding() {
                        self.state.is_over.send_replace(true);
                    }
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
                .set_status(self.status(trials.is_done(), investigations.len()));
        }
        first_stop.map_or(Ok(()), Err)
    }

    /// `None` once the search should end.
    fn next_trial(&self) -> Option<Result<(u64, Trial), Stopped>> {
        let Search { leads, drawn, started, errors, .. } = &self.state;
        let is_over = *self.state.is_over.borrow()
            || self.options.trials.is_some_and(|most| started.get() >= most)
            || (self.is_time_up() && started.get() > 0);
        let is_given_up =
            |it: &Operation| errors.borrow().get(it).is_some_and(|it| *it >= Some(MOST_ERRORS));
        if is_over {
            return None;
        }
        started.update(|count| count + 1);
        let lead = std::iter::from_fn(|| leads.borrow_mut().pop())
            .find_map(|it| Trial::of(&self.capabilities, &it));
        // A trial stays a function of its number, so one that cannot work is skipped, not changed.
        let mut drawn = (0..MOST_SKIPPED).filter_map(|_| {
            drawn.update(|number| number + 1);
            Some((
                drawn.get(),
                generate::trial(&self.capabilities, self.options.seed, drawn.get())?,
            ))
        });
        let can_work = |(_, trial): &(_, Trial)| !trial.operations().iter().any(is_given_up);
        let next = lead.map(|trial| (0, trial)).or_else(|| drawn.find(can_work));
        Some(next.ok_or_else(|| self.give_up("every trial has an operation that does not work")))
    }

    async fn try_one(
        &self,
        slot: Slot<'_>,
        number: u64,
        trial: Trial,
    ) -> Result<Option<Suspect>, Stopped> {
        let Tried { trial, run, is_patient } = self.try_patiently(slot, trial).await?;
        if *self.state.is_over.borrow() {
            return Ok(None);
        }
        self.note_errors(&trial, &run.verdict);
        let findings = &run.verdict.findings;
        let failures = findings.failures(self.layers);
        let has_other_failure = findings.cells.iter().any(|cell| cell.failed());
        if failures.is_empty() && (has_other_failure || run.verdict.outcome() == Outcome::Error) {
            self.tally.count_unjudged(run, self.dir)?;
            self.state.unjudged_in_a_row.update(|count| count + 1);
            if self.state.unjudged_in_a_row.get() == MOST_UNJUDGED {
                return Err(
                    self.give_up(&format!("{MOST_UNJUDGED} trials in a row could not be judged"))
                );
            }
            return Ok(None);
        }
        self.state.unjudged_in_a_row.set(0);
        self.tally.count_judged(&trial, &run.verdict);
        if run.verdict.outcome() == Outcome::Pass {
            let mut latencies = self.state.latencies.borrow_mut();
            latencies.push_front(slowest_arrival(&run.verdict));
            latencies.truncate(64);
        }
        let trial = self.as_far_as_taken(&trial, &run);
        let known = failures.iter().filter_map(|failure| self.known_finding(&trial, failure));
        BTreeSet::from_iter(known).into_iter().for_each(|known| self.tally.count_again(known));
        let new = failures
            .into_iter()
            .filter(|it| is_patient && self.known_finding(&trial, it).is_none());
        // One that `--known` lists must not hide another of the same trial.
        let failure = new.min_by_key(|it| self.may_be_tolerated(it));
        Ok(failure.map(|failure| Suspect { number, found_us: self.elapsed(), trial, run, failure }))
    }

    fn give_up(&self, why: &str) -> Stopped {
        let error = RunError::new(format!("the hunt gave up, since {why}"));
        error.with_detail(self.tally.get().unjudged_reasons()).into()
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
                let seconds = left.as_secs().max(1);
                Some(format!("{} left", duration(seconds * 1_000_000).replace(".0", "")))
            }
            (None, most) => most.map(|most| format!("{} to go", most.saturating_sub(hunt.trials))),
        };
        let open = hunt.findings.iter().rfind(|finding| finding.replays.is_none());
        let parts = [
            Some(format!("{}, {rate} a minute", count(hunt.trials as usize, "trial"))),
            left,
            (!hunt.findings.is_empty()).then(|| count(hunt.findings.len(), "finding")),
            open.filter(|_| investigations > 0).map(|it| {
                format!("shrinking and replaying: now {} steps, from {}", it.steps, it.trial_steps)
            }),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}
