//! The scheduler and the apiserver: they follow the controller, and trace what they hold.

use std::convert::Infallible;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::daemon;
use super::fault::{Fault, Faults};
use super::store::{Store, StoreEvent};
use super::subscription::Subscription;
use super::sums::Sums;
use super::trace::Trace;

/// With `traces_sums`, it also traces what is used on each host, and each resource's total.
pub(super) fn run(
    port: u16,
    trace: Trace,
    traces_sums: bool,
    faults: Faults,
) -> Result<Infallible, String> {
    let (sender, inputs) = mpsc::channel();
    let subscription = Subscription::new(port, faults.clone(), sender);
    thread::Builder::new()
        .spawn(move || subscription.follow())
        .map_err(|error| format!("cannot start a thread: {error}"))?;

    let mut sums = traces_sums.then(|| Sums::new(faults.clone()));
    let exits = faults.has(&Fault::Exit);
    let mut store = Store::new(faults);
    let mut ready = false;
    loop {
        let timeout = store
            .next_due()
            .map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
        let events = match inputs.recv_timeout(timeout) {
            Ok(input) => store.receive(input, Instant::now()),
            Err(RecvTimeoutError::Timeout) => store.advance(Instant::now()),
            Err(RecvTimeoutError::Disconnected) => return Err("lost the reader thread".into()),
        };
        let sums = sums.iter_mut().flat_map(|sums| sums.update(&events));
        let lines = events.iter().map(|event| trace.line(event));
        daemon::log_all(lines.chain(sums.map(|sum| sum.to_string())));

        // The first input is the state, which the controller sends as it registers us.
        if !ready {
            ready = true;
            daemon::log(trace.ready_line());
            if exits {
                daemon::crash();
            }
        }
        for event in &events {
            if let StoreEvent::Stored { host, name, .. } = event
                && store.is_last_to_show(host, name)
            {
                daemon::crash_soon();
            }
        }
    }
}
