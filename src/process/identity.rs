//! Identifies a process by its id together with its start time, since ids are used again.

use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;
use std::{fs, io};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::FromRead;
use rustix::process::{PidfdFlags, pidfd_open, pidfd_send_signal};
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
    is_stopped: bool,
}

impl Stat {
    pub(super) fn of(pid: i32) -> Option<Self> {
        // By its path, which takes one descriptor. A run may be ending because it has few left.
        let stat = procfs::process::Stat::from_file(format!("/proc/{pid}/stat")).ok()?;
        Some(Self {
            identity: Identity { pid, started: stat.starttime },
            parent: stat.ppid,
            group: stat.pgrp,
            // A leader shows as a zombie while its other threads still run.
            is_zombie: stat.state == 'Z' && stat.num_threads <= 1,
            is_stopped: matches!(stat.state, 'T' | 't'),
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

    pub(crate) fn is_stopped(self) -> bool {
        Stat::of(self.pid).is_some_and(|stat| stat.identity == self && stat.is_stopped)
    }

    /// Its arguments, joined by spaces. `procfs` would refuse those that are not UTF-8.
    pub(crate) fn command_line(self) -> String {
        let arguments = fs::read(format!("/proc/{}/cmdline", self.pid)).unwrap_or_default();
        String::from_utf8_lossy(&arguments).trim_end_matches('\0').replace('\0', " ")
    }

    /// Sends `signal`, unless the id now belongs to another process or to none.
    pub(crate) fn signal(self, signal: Signal) -> io::Result<()> {
        let pidfd = self.pidfd();
        if !self.is_running() {
            return Err(Errno::ESRCH.into());
        }
        let Some(pidfd) = pidfd else {
            return Ok(kill(Pid::from_raw(self.pid), signal)?);
        };
        let signal = rustix::process::Signal::from_named_raw(signal as i32).ok_or(Errno::EINVAL)?;
        Ok(pidfd_send_signal(pidfd, signal)?)
    }

    pub(crate) async fn ended(self) {
        // SAFETY: an `OwnedFd` stays open, and the same, for as long as it lives.
        let register = |fd| unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE) }.ok();
        let pidfd = self.pidfd().and_then(register);
        if let Some(pidfd) = pidfd.filter(|_| self.is_running())
            && pidfd.readable().await.is_ok()
        {
            return;
        }
        while self.is_running() {
            tokio::time::sleep(POLL).await;
        }
    }

    /// Blocks until the process has ended, and says whether it did within `limit`.
    pub(super) fn wait(self, limit: Duration) -> bool {
        let pidfd = self.pidfd();
        let began = std::time::Instant::now();
        while self.is_running() && began.elapsed() < limit {
            let mut pidfds: Vec<_> =
                pidfd.iter().map(|fd| PollFd::new(fd.as_fd(), PollFlags::POLLIN)).collect();
            let _ = poll(&mut pidfds, PollTimeout::try_from(POLL).unwrap_or(PollTimeout::ZERO));
        }
        !self.is_running()
    }

    /// A descriptor that keeps referring to whichever process has the id now.
    fn pidfd(self) -> Option<OwnedFd> {
        pidfd_open(rustix::process::Pid::from_raw(self.pid)?, PidfdFlags::empty()).ok()
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::io::Read;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_process_is_found_and_ended_whatever_bytes_its_name_holds() {
        let rename = r#"printf %s "$0" > /proc/self/comm; echo; read line"#;
        let mut command = Command::new("sh");
        command.args(["-c", rename]).arg(OsStr::from_bytes(b"\xff) Z 1 1 (\n"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();

        let stat = Stat::of(child.id().cast_signed()).unwrap();
        assert_eq!((stat.parent, stat.is_zombie), (std::process::id().cast_signed(), false));
        assert!(stat.identity.command_line().ends_with(" \u{fffd}) Z 1 1 (\n"));
        let earlier = Identity { started: stat.identity.started - 1, ..stat.identity };
        assert!(earlier.signal(Signal::SIGKILL).is_err());

        stat.identity.signal(Signal::SIGUSR1).unwrap();
        assert!(stat.identity.wait(Duration::from_secs(120)));
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::SIGUSR1 as i32));
    }
}
