//! The scheduler and the apiserver: they follow the controller, and trace what they hold.

use std::convert::Infallible;
use std::io::{BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::change::{State, StateChange};
use super::fault::{Fault, Faults};
use super::store::{Store, StoreEvent, StoreInput};
use super::trace::Trace;
use super::{daemon, wire};

const FIRST_RETRY: Duration = Duration::from_micros(500);
const SLOWEST_RETRY: Duration = Duration::from_millis(20);

pub(super) fn run(port: u16, trace: Trace, faults: Faults) -> Result<Infallible, String> {
    let (sender, inputs) = mpsc::channel();
    thread::Builder::new()
        .spawn(move || follow(port, &sender))
        .map_err(|error| format!("cannot start a thread: {error}"))?;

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
        daemon::log_all(events.iter().map(|event| trace.line(event)));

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

/// Passes on all that the controller sends, through any number of its restarts.
fn follow(port: u16, inputs: &Sender<StoreInput>) {
    let mut pause = FIRST_RETRY;
    loop {
        let Some((mut reader, state)) = subscribe(port) else {
            thread::sleep(pause);
            pause = (pause + pause / 4).min(SLOWEST_RETRY);
            continue;
        };
        pause = FIRST_RETRY;
        let mut next = Some(StoreInput::State(state));
        while let Some(input) = next {
            if inputs.send(input).is_err() {
                return;
            }
            let line = wire::read_line(&mut reader);
            next = line.as_deref().and_then(StateChange::parse).map(StoreInput::Change);
        }
        daemon::log("lost the controller, reconnecting");
    }
}

fn subscribe(port: u16) -> Option<(BufReader<TcpStream>, State)> {
    let mut stream = wire::connect((Ipv4Addr::LOCALHOST, port)).ok()?;
    stream.write_all(format!("{}\n", wire::SUBSCRIBE).as_bytes()).ok()?;
    let mut reader = BufReader::new(stream);
    let mut state = State::default();
    loop {
        match wire::read_line(&mut reader)?.as_str() {
            wire::DONE => return Some((reader, state)),
            line => state.apply(StateChange::parse(line)?),
        }
    }
}
