//! A subscriber's connection to the controller, which it makes again whenever it breaks.

use std::io::{self, BufReader, ErrorKind, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::mpsc::Sender;
use std::thread;
use std::time::Duration;

use super::change::{State, StateChange};
use super::fault::{Fault, Faults};
use super::store::StoreInput;
use super::wire::Revision;
use super::{daemon, wire};

const FIRST_RETRY: Duration = Duration::from_micros(500);
const SLOWEST_RETRY: Duration = Duration::from_millis(20);

/// A connection that misses three pings counts as dead.
const SILENCE_LIMIT: Duration = wire::PING_INTERVAL.saturating_mul(4);

/// The wait for the state doubles up to this, so that a slow link gets its turn.
const LONGEST_WAIT: Duration = Duration::from_secs(8);

pub(super) struct Subscription {
    port: u16,
    faults: Faults,
    inputs: Sender<StoreInput>,
    /// Of the latest input that was passed on.
    revision: Option<Revision>,
}

struct Connection {
    reader: BufReader<TcpStream>,
    /// Of the latest input that was read.
    revision: Revision,
}

impl Subscription {
    pub(super) fn new(port: u16, faults: Faults, inputs: Sender<StoreInput>) -> Self {
        Self { port, faults, inputs, revision: None }
    }

    /// Passes on all that the controller sends, through any number of restarts and broken links.
    pub(super) fn follow(mut self) -> ! {
        loop {
            let (mut connection, state) = self.connect();
            self.pass_on(connection.revision, StoreInput::State(state));
            let error = loop {
                match connection.next_change() {
                    Ok(change) => self.pass_on(connection.revision, StoreInput::Change(change)),
                    Err(error) => break error,
                }
            };
            while self.faults.has(&Fault::Deaf) && error.kind() == ErrorKind::ConnectionReset {
                thread::park();
            }
            daemon::log("lost the controller, reconnecting");
        }
    }

    fn connect(&self) -> (Connection, State) {
        let (mut pause, mut wait) = (FIRST_RETRY, SILENCE_LIMIT);
        let limit = |time| Some(time).filter(|_| !self.faults.has(&Fault::NoPing));
        loop {
            match Connection::open(self.port, limit(wait), limit(SILENCE_LIMIT)) {
                Ok(opened) => return opened,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    wait = (2 * wait).min(LONGEST_WAIT);
                }
                Err(_) => {
                    thread::sleep(pause);
                    pause = (pause + pause / 4).min(SLOWEST_RETRY);
                }
            }
        }
    }

    /// A state that is held already is left out, so a reconnection that missed nothing has no effect.
    fn pass_on(&mut self, revision: Revision, input: StoreInput) {
        let is_held = |held: Revision| match self.faults.has(&Fault::Rewind) {
            true => revision.counter <= held.counter,
            false => revision == held,
        };
        if !self.revision.is_some_and(is_held) {
            self.revision = Some(revision);
            // The receiver ends only with the process.
            let _ = self.inputs.send(input);
        }
    }
}

impl Connection {
    /// Subscribes, and reads the state. The times are how long a read may take, then and afterwards.
    fn open(
        port: u16,
        for_state: Option<Duration>,
        for_changes: Option<Duration>,
    ) -> io::Result<(Self, State)> {
        let mut stream = wire::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_read_timeout(for_state)?;
        stream.write_all(format!("{}\n", wire::SUBSCRIBE).as_bytes())?;
        let mut reader = BufReader::new(stream);
        let revision = Revision::parse(&wire::read_line(&mut reader)?);
        let revision = revision.ok_or(ErrorKind::InvalidData)?;
        let mut state = State::default();
        loop {
            match wire::read_line(&mut reader)?.as_str() {
                wire::DONE => break,
                line => state.apply(StateChange::parse(line).ok_or(ErrorKind::InvalidData)?),
            }
        }
        reader.get_ref().set_read_timeout(for_changes)?;
        Ok((Self { reader, revision }, state))
    }

    fn next_change(&mut self) -> io::Result<StateChange> {
        loop {
            let line = wire::read_line(&mut self.reader)?;
            if line != wire::PING {
                self.revision.counter += 1;
                return StateChange::parse(&line).ok_or(ErrorKind::InvalidData.into());
            }
        }
    }
}
