//! Copies what a program prints to its log, so that a write which fails is ours to see.
//!
//! Each pipe has a thread, so a program waits only for the disk, however busy the run is.
//! Whoever is about to look at a log calls [`Relays::flush`], and then finds in it all that had
//! been printed by then.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::AsFd;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, SigmaskHow};
use rustix::buffer::spare_capacity;

/// More would use up a user's allowance for pipes (64 MiB) with few components.
const PIPE_SIZE: i32 = 256 << 10;

/// As much as a program can make its pipe hold, so that one read empties it.
const BUFFER_SIZE: usize = 1 << 20;

/// The relays of one run. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Relays(Rc<RefCell<Vec<Weak<Relay>>>>);

struct Relay {
    pipe: PipeReader,
    /// Locked from a read to its write, which keeps the bytes in order.
    sink: Mutex<(File, Vec<u8>)>,
    on_loss: Box<dyn Fn(io::Error) + Send + Sync>,
}

impl Relays {
    /// Gives a pipe whose bytes go to `log` until its last writer has closed it. Bytes that cannot
    /// be written are dropped, so that the writer goes on, and `on_loss` is told why.
    pub(crate) fn open(
        &self,
        log: File,
        on_loss: impl Fn(io::Error) + Send + Sync + 'static,
    ) -> io::Result<PipeWriter> {
        let (pipe, writer) = io::pipe()?;
        fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        // A smaller pipe is only slower.
        let _ = fcntl(&pipe, FcntlArg::F_SETPIPE_SZ(PIPE_SIZE));
        let sink = Mutex::new((log, Vec::with_capacity(BUFFER_SIZE)));
        let relay = Arc::new(Relay { pipe, sink, on_loss: Box::new(on_loss) });
        self.0.borrow_mut().push(Arc::downgrade(&relay));

        // The thread inherits the mask, so every signal still goes to this one.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let spawned = std::thread::Builder::new().spawn(move || {
            while relay.copy() {
                let more = PollFd::new(relay.pipe.as_fd(), PollFlags::POLLIN);
                let _ = poll(&mut [more], PollTimeout::NONE);
            }
        });
        mask.thread_set_mask()?;
        spawned.map(|_| writer)
    }

    /// Returns once all that has been printed so far is in its log, or has been reported as lost.
    pub(crate) fn flush(&self) {
        self.0.borrow_mut().retain(|relay| relay.upgrade().is_some_and(|relay| relay.copy()));
    }
}

impl Relay {
    /// Copies what the pipe holds, and says whether more can come.
    fn copy(&self) -> bool {
        let mut sink = self.sink.lock().unwrap_or_else(PoisonError::into_inner);
        let (log, buffer) = &mut *sink;
        buffer.clear();
        let copied =
            match rustix::io::read(&self.pipe, spare_capacity(buffer)).map_err(io::Error::from) {
                Ok(0) => return false,
                Ok(_) => log.write_all(buffer),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(()),
                Err(error) => Err(error),
            };
        copied.unwrap_or_else(&self.on_loss);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_flush_the_log_has_every_byte_in_order() {
        let log = tempfile::NamedTempFile::new().unwrap();
        let relays = Relays::default();
        let mut pipe = relays.open(log.reopen().unwrap(), |error| panic!("{error}")).unwrap();
        // More than the pipe holds, with no flush to make room.
        let mut printed = "x".repeat(4 * BUFFER_SIZE);
        pipe.write_all(printed.as_bytes()).unwrap();
        for number in 0..2000 {
            let line = format!("{number}\n");
            pipe.write_all(line.as_bytes()).unwrap();
            printed += &line;
            relays.flush();
            assert_eq!(log.as_file().metadata().unwrap().len(), printed.len() as u64);
        }
        assert!(std::fs::read_to_string(log.path()).unwrap() == printed);
    }
}
