//! The waits that a server asks for, with HTTP status 429 or 503.

use std::cell::Cell;
use std::time::{Duration, Instant, SystemTime};

use reqwest::header::{DATE, HeaderMap, RETRY_AFTER};

/// The pause after a 429 that names no wait. It doubles each time, up to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Longer than any run, and short enough to add to an `Instant`.
const LONGEST_WAIT: Duration = Duration::from_hours(24 * 365);

/// What one instance has asked of its clients.
#[derive(Default)]
pub(crate) struct Throttle {
    /// After a 429, no request is sent before this.
    closed_until: Cell<Option<Instant>>,
    /// When the latest reply, if it was a 503, expects the server to be back.
    back_at: Cell<Option<Instant>>,
}

impl Throttle {
    /// Holds all requests back after a 429, of which this request has had `earlier` ones.
    pub(super) fn close(&self, wait: Option<Duration>, earlier: u32) {
        let own = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(earlier)).min(LONGEST_PAUSE);
        let until = Instant::now() + wait.filter(|wait| !wait.is_zero()).unwrap_or(own);
        self.closed_until.update(|known| known.max(Some(until)));
    }

    pub(super) fn expect_back(&self, wait: Option<Duration>) {
        self.back_at.set(wait.map(|wait| Instant::now() + wait));
    }

    /// The end of the wait that a 429 asked for, if that is still to come.
    pub(super) fn closed_until(&self) -> Option<Instant> {
        self.closed_until.get().filter(|until| *until > Instant::now())
    }

    pub(crate) fn back_at(&self) -> Option<Instant> {
        self.back_at.get()
    }
}

/// The wait in `Retry-After`.
pub(super) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    let wait = match text(RETRY_AFTER)?.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        // The server's clock may differ from ours.
        Err(_) => date(RETRY_AFTER)?
            .duration_since(date(DATE).unwrap_or_else(SystemTime::now))
            .unwrap_or_default(),
    };
    Some(wait.min(LONGEST_WAIT))
}
