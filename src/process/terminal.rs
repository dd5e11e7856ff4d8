//! Runs a program on a terminal, so that it flushes each line.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::libc;
use nix::pty::{PtyMaster, grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::sys::termios::{SetArg, cfmakeraw, tcgetattr, tcsetattr};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::children::{Child, Children, limit_message};

pub(crate) struct Terminal {
    master: AsyncFd<PtyMaster>,
    pub(crate) child: Child,
}

impl Terminal {
    pub(crate) fn spawn(children: &Children, mut command: Command) -> io::Result<Self> {
        let flags = OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK;
        let master = posix_openpt(flags).map_err(|error| match error {
            // Its usual text speaks of a full disk.
            Errno::ENOSPC => {
                io::Error::other(limit_message("the limit on terminals (`sysctl kernel.pty.max`)"))
            }
            error => error.into(),
        })?;
        grantpt(&master)?;
        unlockpt(&master)?;
        let slave = open_raw(&ptsname_r(&master)?)?;
        command.stdin(slave.try_clone()?).stdout(slave.try_clone()?).stderr(slave);
        let detach = || {
            nix::unistd::setsid()?;
            Ok(prctl::set_pdeathsig(Signal::SIGKILL)?)
        };
        // SAFETY: the closure runs between fork and exec, and makes only system calls.
        unsafe { command.pre_exec(detach) };
        // SAFETY: a `PtyMaster` owns its descriptor, which stays the same while it lives.
        let master = unsafe { AsyncFd::register(master) }?;
        Ok(Self { master, child: children.register(&mut command)? })
    }

    /// Appends what the program prints next to `text`; false once nothing more can come.
    pub(crate) async fn read(&self, text: &mut Vec<u8>) -> bool {
        let read = self.master.async_io(Interest::READABLE, |master| read_into(master, text));
        // Linux reports the end of a terminal's output as an error.
        read.await.is_ok_and(|count| count > 0)
    }

    /// Appends what has been printed already, without waiting.
    pub(crate) fn drain(&self, text: &mut Vec<u8>) {
        // Bounded, in case the program never stops printing.
        for _ in 0..64 {
            if !read_into(self.master.get_ref(), text).is_ok_and(|count| count > 0) {
                break;
            }
        }
    }

    pub(crate) async fn write(&self, mut text: &[u8]) -> io::Result<()> {
        while !text.is_empty() {
            let mut ready = self.master.writable().await?;
            if ready.ready().is_write_closed() {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            if let Ok(written) = ready.try_io(|master| master.get_ref().write(text)) {
                text = &text[written?..];
            }
        }
        Ok(())
    }
}

fn read_into(mut master: &PtyMaster, text: &mut Vec<u8>) -> io::Result<usize> {
    let mut chunk = [0; 8192];
    let count = master.read(&mut chunk)?;
    text.extend_from_slice(&chunk[..count]);
    Ok(count)
}

/// In raw mode the kernel neither echoes nor cuts a line at 4096 bytes.
fn open_raw(path: &str) -> io::Result<File> {
    let slave =
        OpenOptions::new().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path)?;
    let mut mode = tcgetattr(&slave)?;
    cfmakeraw(&mut mode);
    tcsetattr(&slave, SetArg::TCSANOW, &mode)?;
    Ok(slave)
}
