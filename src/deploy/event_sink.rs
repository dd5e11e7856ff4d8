//! How the parts of a run report what happens, without knowing who writes the history.

use std::time::Instant;

use crate::verdict::Micros;
use crate::verdict::event::Event;

pub(crate) trait EventSink {
    fn record(&self, event: Event);

    /// `moment` as the history counts it.
    fn time(&self, moment: Instant) -> Micros;

    fn note(&self, message: String) {
        self.record(Event::Noted { message });
    }
}
