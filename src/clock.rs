//! Measures time without the spans in which the whole machine stood still.
//!
//! A paused virtual machine or a frozen container comes back with every deadline past, though the
//! system has had no chance to meet them. A thread that ticks finds such spans: it cannot be late
//! for long unless nothing ran. Every time limit of a run must use this module.

use std::io;
use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, SigmaskHow};

const TICK: Duration = Duration::from_millis(25);

/// A shorter wait between two ticks is only a busy machine.
const SHORTEST_STANDSTILL: Duration = Duration::from_millis(100);

static STANDSTILLS: Mutex<Standstills> =
    Mutex::new(Standstills { last_tick: None, all: Vec::new() });

struct Standstills {
    /// `None` while no thread ticks.
    last_tick: Option<Instant>,
    /// The start and the end of each, in order.
    all: Vec<(Instant, Instant)>,
}

/// Standstills are found for as long as this lives.
pub(crate) struct Ticker(());

/// A time limit has run out.
pub(crate) struct TimedOut;

impl Ticker {
    pub(crate) fn start() -> io::Result<Self> {
        ticked().last_tick = Some(Instant::now());
        let ticker = Self(());
        // The thread inherits the mask, so no signal goes to it.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let started = std::thread::Builder::new().spawn(|| {
            while ticked().last_tick.is_some() {
                std::thread::sleep(TICK);
            }
        });
        mask.thread_set_mask()?;
        started.map(|_| ticker)
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        ticked().last_tick = None;
    }
}

impl Standstills {
    fn tick(&mut self, now: Instant) {
        let Some(last) = self.last_tick.as_mut().map(|last| std::mem::replace(last, now)) else {
            return;
        };
        if now - last >= SHORTEST_STANDSTILL {
            self.all.push((last + TICK, now));
        }
    }

    fn between(&self, from: Instant, to: Instant) -> Duration {
        let recent = self.all.iter().rev().take_while(|(_, end)| *end > from);
        recent.map(|(start, end)| to.min(*end).saturating_duration_since(from.max(*start))).sum()
    }
}

/// Whoever reads the clock ticks too, so no one can come ahead of the thread after a standstill.
fn ticked() -> MutexGuard<'static, Standstills> {
    let mut standstills = STANDSTILLS.lock().unwrap_or_else(PoisonError::into_inner);
    standstills.tick(Instant::now());
    standstills
}

/// For how long the machine ran between the two moments.
pub(crate) fn between(from: Instant, to: Instant) -> Duration {
    to.saturating_duration_since(from).saturating_sub(ticked().between(from, to))
}

pub(crate) fn elapsed(since: Instant) -> Duration {
    between(since, Instant::now())
}

/// For how long the machine has stood still since that moment.
pub(crate) fn standstill(since: Instant) -> Duration {
    let now = Instant::now();
    ticked().between(since, now)
}

/// Waits until the machine has run for `time` since `from`.
pub(crate) async fn sleep_from(from: Instant, time: Duration) {
    loop {
        tokio::time::sleep_until((from + standstill(from) + time).into()).await;
        if elapsed(from) >= time {
            return;
        }
    }
}

pub(crate) async fn sleep(time: Duration) {
    sleep_from(Instant::now(), time).await;
}

/// Gives `work` until the machine has run for `limit`.
pub(crate) async fn timeout<T>(
    limit: Duration,
    work: impl Future<Output = T>,
) -> Result<T, TimedOut> {
    let expiry = pin!(sleep_from(Instant::now(), limit));
    tokio::select! {
        biased;
        done = work => Ok(done),
        () = expiry => Err(TimedOut),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_long_waits_between_ticks_count_and_only_their_part_in_the_span() {
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let mut standstills = Standstills { last_tick: Some(start), all: Vec::new() };
        [25, 124, 1149, 1174, 3199].into_iter().for_each(|millis| standstills.tick(at(millis)));
        let between = |from, to| standstills.between(at(from), at(to)).as_millis();
        assert_eq!([between(0, 124), between(0, 1174), between(0, 4000)], [0, 1000, 3000]);
        assert_eq!([between(649, 1299), between(3199, 4000)], [600, 0]);
    }
}
