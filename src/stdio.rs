//! Writes to standard output and standard error.
//!
//! The caller may have made them non-blocking. That flag is shared with the caller, so it stays,
//! and a write that finds no room waits for it.

use std::io;
use std::os::fd::AsFd;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

pub(crate) fn write_all(stream: impl AsFd, text: &str) -> io::Result<()> {
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        match nix::unistd::write(&stream, rest) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => rest = &rest[count..],
            Err(Errno::EINTR) => {}
            Err(Errno::EAGAIN) => {
                // Whatever ends the wait, the next write tells how things stand.
                let room = PollFd::new(stream.as_fd(), PollFlags::POLLOUT);
                let _ = poll(&mut [room], PollTimeout::NONE);
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Writes to standard error, whose failure there is nowhere to report.
pub(crate) fn tell(text: &str) {
    let _ = write_all(io::stderr(), text);
}
