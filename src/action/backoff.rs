//! How long to pause between two tries of something that gives no notice.

use std::time::{Duration, Instant};

use crate::verdict::Micros;

const SHORTEST_PAUSE: Micros = 1_000;
pub(crate) const LONGEST_PAUSE: Micros = 250_000;

/// Each try slows the system that it measures, so the pauses grow as a wait goes on.
#[derive(Clone, Copy)]
pub(crate) enum Backoff {
    /// For a start, where each moment of delay is added to the run.
    Eager,
    /// For a value that is being timed. The pauses are how coarse its latency is.
    Timing,
    Usual,
}

impl Backoff {
    /// `took` is the time of the last try, since tries must leave half of the time to the system.
    pub(crate) fn pause(self, waited: Micros, took: Micros) -> Micros {
        let share = match self {
            Self::Eager => waited / 50,
            Self::Timing => waited / 16,
            Self::Usual => waited / 4,
        };
        share.clamp(SHORTEST_PAUSE, LONGEST_PAUSE).max(took)
    }

    /// Pauses in a wait that `began` then, and whose tries cost the system little.
    pub(crate) async fn sleep(self, began: Instant) {
        let waited = began.elapsed().as_micros().try_into().unwrap_or(Micros::MAX);
        tokio::time::sleep(Duration::from_micros(self.pause(waited, 0))).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_with_the_wait_and_with_the_cost_of_a_try() {
        let pauses =
            |backoff: Backoff| [0, 100_000, 60_000_000].map(|waited| backoff.pause(waited, 0));
        assert_eq!(pauses(Backoff::Eager), [1_000, 2_000, 250_000]);
        assert_eq!(pauses(Backoff::Usual), [1_000, 25_000, 250_000]);
        assert_eq!(Backoff::Usual.pause(0, 900_000), 900_000);
    }
}
