//! What the processes say to the controller: lines of words, over TCP.
//!
//! A client sends one line. The answer is the lines to print, then [`DONE`] or [`FAILED`]. A
//! subscriber sends [`SUBSCRIBE`], and gets a [`Revision`], the state as changes, [`DONE`], and then
//! each later change, with a [`PING`] whenever there has been none for [`PING_INTERVAL`].

use std::fmt;
use std::io::{self, BufRead};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

pub(super) const SUBSCRIBE: &str = "subscribe";
pub(super) const DONE: &str = ".";
pub(super) const FAILED: &str = "!";
pub(super) const PING: &str = "ping";
pub(super) const PING_INTERVAL: Duration = Duration::from_millis(125);

/// Names one state of the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Revision {
    /// Tells one start of the controller from another.
    pub(super) start: u128,
    /// How many changes there have been since that start.
    pub(super) counter: u64,
}

impl Revision {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let (start, counter) = line.strip_prefix("revision ")?.split_once(' ')?;
        Some(Self { start: start.parse().ok()?, counter: counter.parse().ok()? })
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "revision {} {}", self.start, self.counter)
    }
}

pub(super) fn connect(address: impl ToSocketAddrs) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address)?;
    // With no listener yet, the kernel may give us the very port that we call, and connect it.
    if stream.local_addr()? == stream.peer_addr()? {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// The next whole line. A line that a dying peer left unfinished is dropped.
pub(super) fn read_line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    reader.read_line(&mut line)?;
    (line.pop() == Some('\n')).then_some(line).ok_or(io::ErrorKind::UnexpectedEof.into())
}
