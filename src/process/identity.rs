//! Knows a process by its id together with its start time, since ids are used again.

use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::time::Duration;
use std::{fs, io};

use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// How often to look where the kernel cannot tell us of an exit (before Linux 5.3).
const POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(crate) pid: i32,
    /// In clock ticks since boot.
    started: u64,
}

/// What `/proc/PID/stat` says.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stat {
    pub(super) identity: Identity,
    pub(super) parent: i32,
    pub(super) group: i32,
    pub(super) is_zombie: bool,
}

impl Stat {
    pub(super) fn of(pid: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The program's name comes before this and may hold any byte.
        let after_name = stat.rsplit(|byte| *byte == b')').next()?;
        let fields: Vec<_> = str::from_utf8(after_name).ok()?.split_whitespace().collect();
        let id = |index: usize| fields.get(index)?.parse::<i32>().ok();
        Some(Self {
            identity: Identity { pid, started: fields.get(19)?.parse().ok()? },
            parent: id(1)?,
            group: id(2)?,
            // A leader shows as a zombie while its other threads still run.
            is_zombie: *fields.first()? == "Z" && id(17)? <= 1,
        })
    }
}

impl Identity {
    pub(crate) fn of(pid: i32) -> Option<Self> {
        Some(Stat::of(pid)?.identity)
    }

    pub(crate) fn is_running(self) -> bool {
        Stat::of(self.pid).is_some_and(|stat| stat.identity == self && !stat.is_zombie)
    }

    /// Its arguments, with a space between each two.
    pub(crate) fn command_line(self) -> String {
        let arguments = fs::read(format!("/proc/{}/cmdline", self.pid)).unwrap_or_default();
        String::from_utf8_lossy(&arguments).trim_end_matches('\0').replace('\0', " ")
    }

    /// Sends `signal`, unless the id now belongs to another process or to none.
    pub(crate) fn signal(self, signal: Signal) -> io::Result<()> {
        let handle = self.handle();
        if !self.is_running() {
            return Err(io::Error::from_raw_os_error(libc::ESRCH));
        }
        let Some(handle) = handle else {
            return Ok(kill(Pid::from_raw(self.pid), signal)?);
        };
        let no_info = std::ptr::null::<libc::siginfo_t>();
        // SAFETY: the descriptor is open and the call accepts a null `info`. nix has no wrapper.
        let result = unsafe {
            libc::syscall(
                libc::SYS_pidfd_send_signal,
                handle.as_raw_fd(),
                signal as libc::c_int,
                no_info,
                0,
            )
        };
        if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    pub(crate) async fn ended(self) {
        // SAFETY: an `OwnedFd` stays open, and the same, for as long as it lives.
        let register = |fd| unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE) }.ok();
        let handle = self.handle().and_then(register);
        if let Some(handle) = handle.filter(|_| self.is_running())
            && handle.readable().await.is_ok()
        {
            return;
        }
        while self.is_running() {
            tokio::time::sleep(POLL).await;
        }
    }

    /// Blocks until the process has ended, and says whether it did within `limit`.
    pub(super) fn wait(self, limit: Duration) -> bool {
        let handle = self.handle();
        let began = std::time::Instant::now();
        while self.is_running() && began.elapsed() < limit {
            let mut handles: Vec<_> =
                handle.iter().map(|fd| PollFd::new(fd.as_fd(), PollFlags::POLLIN)).collect();
            let _ = poll(&mut handles, PollTimeout::try_from(POLL).unwrap_or(PollTimeout::ZERO));
        }
        !self.is_running()
    }

    /// A descriptor that keeps referring to whichever process has the id now.
    fn handle(self) -> Option<OwnedFd> {
        // SAFETY: the call takes two integers. nix has no wrapper.
        let fd = unsafe { libc::syscall(libc::SYS_pidfd_open, self.pid, 0) };
        let fd = i32::try_from(fd).ok().filter(|fd| *fd >= 0)?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        Some(unsafe { OwnedFd::from_raw_fd(fd) })
    }
}
