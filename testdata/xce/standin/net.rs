//! The network: an abstract unix socket for each peer, so that no test needs a free port.
//!
//! A caller opens with `client`, `tracer` or `worker HOST`, and a primary that takes it answers
//! `ok`. After that, each request of one line gets an answer of one line.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use crate::switch;

pub const OK: &str = "ok";

/// Hashed, because a socket's name is short.
fn address(peer: &str) -> io::Result<SocketAddr> {
    let mut hasher = DefaultHasher::new();
    (switch::text("NET"), peer).hash(&mut hasher);
    SocketAddr::from_abstract_name(format!("xce-standin-{:x}", hasher.finish()))
}

pub fn listen(peer: &str) -> io::Result<UnixListener> {
    UnixListener::bind_addr(&address(peer)?)
}

pub struct Channel(BufReader<UnixStream>);

impl Channel {
    pub fn new(stream: UnixStream) -> Self {
        Self(BufReader::new(stream))
    }

    /// Calls each of the comma-separated peers until one takes the greeting.
    pub fn to_primary(peers: &str, greeting: &str) -> Option<Self> {
        peers.split(',').find_map(|peer| {
            let mut channel = Self::new(UnixStream::connect_addr(&address(peer).ok()?).ok()?);
            (channel.ask(greeting)? == OK).then_some(channel)
        })
    }

    pub fn send(&mut self, line: &str) -> Option<()> {
        self.0.get_mut().write_all(format!("{line}\n").as_bytes()).ok()
    }

    pub fn receive(&mut self) -> Option<String> {
        let mut line = String::new();
        self.0.read_line(&mut line).ok()?;
        line.strip_suffix('\n').map(str::to_owned)
    }

    pub fn ask(&mut self, request: &str) -> Option<String> {
        self.send(request)?;
        self.receive()
    }
}
