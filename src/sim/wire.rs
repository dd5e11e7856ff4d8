//! What the processes say to the controller: lines of words, over TCP.
//!
//! A client sends one line. The answer is the lines to print, then [`DONE`] or [`FAILED`]. A
//! subscriber sends [`SUBSCRIBE`], and gets the state as changes, [`DONE`], then each later change.

use std::io::{self, BufRead};
use std::net::{TcpStream, ToSocketAddrs};

pub(super) const SUBSCRIBE: &str = "subscribe";
pub(super) const DONE: &str = ".";
pub(super) const FAILED: &str = "!";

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
pub(super) fn read_line(reader: &mut impl BufRead) -> Option<String> {
    let mut line = String::new();
    reader.read_line(&mut line).ok()?;
    (line.pop() == Some('\n')).then_some(line)
}
