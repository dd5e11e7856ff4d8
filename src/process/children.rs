//! Spawns the orchestrator's children and reaps them.
//!
//! A subreaper must reap orphans with `waitpid(-1)`, which would steal the statuses that
//! `tokio::process` waits for. So all children go through here, on the runtime's one thread.

use std::cell::RefCell;
use std::collections::HashMap;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::rc::Rc;
use std::{fmt, io};

use nix::libc;
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use rustix::process::{WaitOptions, wait, waitpid};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::identity::Identity;
use super::tree;

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ProcessExit(ExitStatus);

#[derive(Clone)]
pub(crate) struct Children(Rc<RefCell<HashMap<i32, watch::Sender<Option<ProcessExit>>>>>);

/// A child that leads a process group of its own.
#[derive(Clone)]
pub(crate) struct Child {
    pid: Pid,
    ending: watch::Receiver<Option<ProcessExit>>,
}

impl Children {
    /// Starts reaping, for as long as the runtime lives.
    pub(crate) fn new() -> io::Result<Self> {
        let mut deaths = signal(SignalKind::child())?;
        let children = Self(Rc::default());
        let reaper = children.clone();
        tokio::task::spawn_local(async move {
            while deaths.recv().await.is_some() {
                reaper.reap();
            }
        });
        Ok(children)
    }

    /// Starts a short-lived command. With no `pre_exec`, this can use the fast `posix_spawn`.
    pub(crate) fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        self.register(command.process_group(0))
    }

    /// Starts a program that the kernel kills if the orchestrator dies: the last resort for
    /// when the guardian is killed with it.
    pub(crate) fn spawn_tied(&self, command: &mut Command) -> io::Result<Child> {
        // SAFETY: the closure runs between fork and exec, and makes only a system call.
        unsafe { command.pre_exec(|| Ok(prctl::set_pdeathsig(Signal::SIGKILL)?)) };
        self.spawn(command)
    }

    pub(super) fn register(&self, command: &mut Command) -> io::Result<Child> {
        let pid = command.spawn()?.id().cast_signed();
        let (sender, ending) = watch::channel(None);
        self.0.borrow_mut().insert(pid, sender);
        Ok(Child { pid: Pid::from_raw(pid), ending })
    }

    /// Collects every child that has ended, and says whether any child is left.
    pub(crate) fn reap(&self) -> bool {
        loop {
            let (pid, ending) = match wait_for(None, WaitOptions::NOHANG) {
                Ok(Some(ended)) => ended,
                other => return other.is_ok(),
            };
            if let Some(sender) = self.0.borrow_mut().remove(&pid) {
                sender.send_replace(Some(ending));
            }
        }
    }

    pub(crate) async fn none_left(&self) {
        let Ok(mut deaths) = signal(SignalKind::child()) else {
            return std::future::pending().await;
        };
        while self.reap() && deaths.recv().await.is_some() {}
    }

    /// Ends every descendant, and returns the ids of those that would not end.
    pub(crate) fn end_all(&self) -> Vec<i32> {
        let left = tree::end_all();
        for (_, sender) in self.0.borrow_mut().drain() {
            sender.send_replace(Some(ProcessExit::killed()));
        }
        left
    }
}

impl Child {
    pub(crate) fn pid(&self) -> i32 {
        self.pid.as_raw()
    }

    pub(crate) fn ending(&self) -> Option<ProcessExit> {
        *self.ending.borrow()
    }

    pub(crate) async fn ended(&self) -> ProcessExit {
        let mut ending = self.ending.clone();
        let ended = ending.wait_for(Option::is_some).await.ok().and_then(|ending| *ending);
        ended.unwrap_or_else(ProcessExit::killed)
    }

    pub(crate) fn identity(&self) -> Option<Identity> {
        Identity::of(self.pid()).filter(|_| self.ending().is_none())
    }

    /// Kills the child and all that it started, unless it has ended and lost its id.
    pub(crate) fn kill(&self) {
        if self.ending().is_some() {
            return;
        }
        let family = tree::family_of(self.pid());
        let _ = killpg(self.pid, Signal::SIGKILL);
        let _ = kill(self.pid, Signal::SIGKILL);
        for process in family {
            let _ = process.signal(Signal::SIGKILL);
        }
    }
}

impl ProcessExit {
    pub(super) fn killed() -> Self {
        Self(ExitStatus::from_raw(libc::SIGKILL))
    }

    /// `None` if a signal ended it.
    pub(crate) fn code(self) -> Option<i32> {
        self.0.code()
    }

    /// The exit code, or as a shell has it, 128 and the signal.
    pub(crate) fn status(self) -> i32 {
        self.0.code().unwrap_or_else(|| 128 + self.0.signal().unwrap_or_default())
    }

    pub(crate) fn is_success(self) -> bool {
        self.0.success()
    }
}

impl fmt::Display for ProcessExit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.signal().map(|number| Signal::try_from(number).map_err(|_| number)) {
            Some(Ok(signal)) => write!(f, "killed by {signal}"),
            Some(Err(number)) => write!(f, "killed by signal {number}"),
            None => write!(f, "exit status {}", self.status()),
        }
    }
}

/// Waits for `child`, or for any. nix's wrapper loses a child that a real-time signal ended.
pub(super) fn wait_for(
    child: Option<Pid>,
    options: WaitOptions,
) -> io::Result<Option<(i32, ProcessExit)>> {
    let ended = match child {
        Some(child) => {
            let child = rustix::process::Pid::from_raw(child.as_raw());
            waitpid(Some(child.ok_or(io::ErrorKind::InvalidInput)?), options)
        }
        None => wait(options),
    }?;
    Ok(ended.map(|(pid, status)| {
        (pid.as_raw_pid(), ProcessExit(ExitStatus::from_raw(status.as_raw())))
    }))
}

/// If a program could not be started because a limit was reached, a message that names the limit.
pub(crate) fn shortage(error: &io::Error) -> Option<String> {
    let limit = match error.raw_os_error()? {
        libc::EMFILE => {
            let (soft, _) = getrlimit(Resource::RLIMIT_NOFILE).ok()?;
            format!("the limit of {soft} open files (`ulimit -n`)")
        }
        libc::ENFILE => "the machine's limit on open files (`sysctl fs.file-max`)".into(),
        libc::EAGAIN => "the limit on processes (`ulimit -u`, or the container's)".into(),
        libc::ENOMEM => "the limit on memory".into(),
        _ => return None,
    };
    Some(limit_message(&limit))
}

pub(super) fn limit_message(limit: &str) -> String {
    format!("{limit} is reached: raise it, or use fewer `--workers`")
}

/// Raises the limit on open files to `needed`, as far as is allowed. It is not raised
/// further, because some daemons close every possible descriptor when they start.
pub(crate) fn allow_open_files(needed: u64) {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE)
        && soft < needed
    {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, needed.min(hard), hard);
    }
}
