//! Splits the program into guardian and orchestrator, which watch each other over a socket.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{self, SigHandler, SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::waitpid;
use nix::unistd::{self, ForkResult, Pid};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::SignalKind;
use tokio::sync::watch;

use super::tree;

const INTERRUPTS: [Signal; 4] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];

/// Which process this is after [`split`].
pub(crate) enum Role<Will> {
    Orchestrator(Lifeline),
    /// The orchestrator has finished, with this exit code.
    Finished(u8),
    /// The orchestrator died, and its processes have been ended. It left these wills.
    Bereaved(Vec<Will>),
}

/// What the orchestrator sends, as a line of JSON each.
#[derive(Serialize, Deserialize)]
enum Message<Will> {
    Will(Will),
    Finished { code: u8, stays: bool },
}

/// The orchestrator's end of the socket.
pub(crate) struct Lifeline(UnixStream);

/// The signals that have asked the run to end. The guardian's death counts as SIGKILL.
#[derive(Clone)]
pub(crate) struct Interrupts(watch::Receiver<Vec<i32>>);

/// Forks. The process must have one thread. The guardian returns when the run is over.
pub(crate) fn split<Will: DeserializeOwned>() -> io::Result<Role<Will>> {
    let signals = SigSet::from_iter(INTERRUPTS);
    // Blocked from before the fork, so that none is lost or kills one side early.
    signals.thread_block()?;
    let hangups_ignored = reset(Signal::SIGHUP)?;
    // An inherited "ignore" would make the kernel reap children before we can.
    reset(Signal::SIGCHLD)?;
    let me = unistd::getpid().as_raw();
    let strangers: Vec<_> = tree::below(me).iter().map(|stat| stat.identity).collect();
    prctl::set_child_subreaper(true)?;
    let (guardian_end, orchestrator_end) = UnixStream::pair()?;

    // SAFETY: there is only one thread, so the child may go on as any program does.
    let orchestrator = match unsafe { unistd::fork() }? {
        ForkResult::Parent { child } => child,
        ForkResult::Child => {
            drop(guardian_end);
            unistd::setsid()?;
            prctl::set_child_subreaper(true)?;
            close_inherited(&orchestrator_end);
            return Ok(Role::Orchestrator(Lifeline(orchestrator_end)));
        }
    };
    drop(orchestrator_end);

    let mut wills = Vec::new();
    let mut finished = None;
    let said = listen(guardian_end, orchestrator, &signals, hangups_ignored);
    for line in said.split(|byte| *byte == b'\n') {
        match serde_json::from_slice(line) {
            Ok(Message::Will(will)) => wills.push(will),
            Ok(Message::Finished { code, stays: true }) => return Ok(Role::Finished(code)),
            Ok(Message::Finished { code, stays: false }) => finished = Some(code),
            Err(_) => {}
        }
    }
    // It has nothing left to do, or has died already.
    let _ = signal::kill(orchestrator, Signal::SIGKILL);
    let _ = waitpid(orchestrator, None);
    // A shell that made itself this program may have left us children, who are not ours.
    let session = unistd::getsid(None)?.as_raw();
    tree::end_children(|child| child.session != session && !strangers.contains(&child.identity));
    Ok(finished.map_or(Role::Bereaved(wills), Role::Finished))
}

/// Passes signals on, and collects what the orchestrator says until it has said all.
fn listen(
    mut socket: UnixStream,
    orchestrator: Pid,
    signals: &SigSet,
    hangups_ignored: bool,
) -> Vec<u8> {
    let mut said = Vec::new();
    let flags = SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC;
    let (Ok(signals), Ok(())) =
        (SignalFd::with_flags(signals, flags), socket.set_nonblocking(true))
    else {
        return said;
    };
    loop {
        let mut fds =
            [socket.as_fd(), signals.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let _ = poll(&mut fds, PollTimeout::NONE);
        while let Ok(Some(info)) = signals.read_signal() {
            let signal = Signal::try_from(info.ssi_signo.cast_signed()).ok();
            if !(hangups_ignored && signal == Some(Signal::SIGHUP)) {
                let _ = signal::kill(orchestrator, signal);
            }
        }
        if !socket
            .read_to_end(&mut said)
            .is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
        {
            return said;
        }
    }
}

/// Gives `signal` its default action, and says whether it was ignored, as under `nohup`.
fn reset(signal: Signal) -> io::Result<bool> {
    // SAFETY: no handler is installed, so none can be unsafe to run.
    let old = unsafe { signal::signal(signal, SigHandler::SigDfl) }?;
    Ok(matches!(old, SigHandler::SigIgn))
}

/// A component that held one of the caller's pipes would keep the caller waiting.
fn close_inherited(own: &UnixStream) {
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<i32> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|fd| *fd > 2 && *fd != own.as_raw_fd()) {
        let _ = unistd::close(fd);
    }
}

impl Lifeline {
    /// Starts to take signals and to watch the guardian. Needs the runtime.
    pub(crate) fn interrupts(&self) -> io::Result<Interrupts> {
        let (sender, receiver) = watch::channel(Vec::new());
        for signal in INTERRUPTS {
            let mut arrivals = tokio::signal::unix::signal(SignalKind::from_raw(signal as i32))?;
            let sender = sender.clone();
            tokio::task::spawn_local(async move {
                while arrivals.recv().await.is_some() {
                    sender.send_modify(|all| all.push(signal as i32));
                }
            });
        }
        SigSet::all().thread_unblock()?;

        self.0.set_nonblocking(true)?;
        let mut guardian = tokio::net::UnixStream::from_std(self.0.try_clone()?)?;
        tokio::task::spawn_local(async move {
            // The guardian never writes, so this ends only when it does.
            let _ = guardian.read_u8().await;
            sender.send_modify(|all| all.push(Signal::SIGKILL as i32));
        });
        Ok(Interrupts(receiver))
    }

    /// Tells the guardian what to do if the orchestrator is killed.
    pub(crate) fn leave_will(&self, will: &impl Serialize) {
        self.send(&Message::Will(will));
    }

    /// Lets the guardian exit with `code`. Unless the orchestrator `stays`, it ends here.
    pub(crate) fn finish(&self, code: u8, stays: bool) {
        if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
            let _ =
                (unistd::dup2_stdin(&null), unistd::dup2_stdout(&null), unistd::dup2_stderr(&null));
        }
        self.send(&Message::<()>::Finished { code, stays });
        let _ = self.0.shutdown(std::net::Shutdown::Write);
    }

    fn send(&self, message: &impl Serialize) {
        let mut line = serde_json::to_vec(message).unwrap_or_default();
        line.push(b'\n');
        // This fails if the guardian is dead, which the run learns as an interrupt.
        let _ = (&self.0).write_all(&line);
    }
}

impl Interrupts {
    pub(crate) fn first(&self) -> Option<i32> {
        self.0.borrow().first().copied()
    }

    /// Waits until there have been `count` interrupts, and returns the first.
    pub(crate) async fn reach(&self, count: usize) -> i32 {
        self.wait(|all| all.first().copied().filter(|_| all.len() >= count)).await
    }

    /// Waits for the guardian's end.
    pub(crate) async fn orphaned(&self) {
        self.wait(|all| all.iter().copied().find(|signal| *signal == Signal::SIGKILL as i32)).await;
    }

    /// Waits for a signal, not for the guardian's end.
    pub(crate) async fn signalled(&self) {
        self.wait(|all| all.iter().copied().find(|signal| *signal != Signal::SIGKILL as i32)).await;
    }

    async fn wait(&self, found: impl Fn(&[i32]) -> Option<i32>) -> i32 {
        let mut all = self.0.clone();
        let signal =
            all.wait_for(|all| found(all).is_some()).await.ok().and_then(|all| found(&all));
        match signal {
            Some(signal) => signal,
            None => std::future::pending().await,
        }
    }
}
