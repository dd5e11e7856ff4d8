//! The orchestrator's side of its socket to the guardian, and the signals that interrupt a run.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd;
use serde::{Deserialize, Serialize};
use tokio::signal::unix::SignalKind;
use tokio::sync::watch;

use super::guardian::INTERRUPTS;

/// A signal that comes again this soon is the same request, sent both to the process and to
/// its group, as `timeout` does.
const DUPLICATE_WINDOW: Duration = Duration::from_millis(100);

/// How many milliseconds an output may stay full once the run has been asked to end.
const STALL_LIMIT_MS: u8 = 250;

/// How many milliseconds pass between two checks for a full output.
const STALL_POLL_MS: u8 = 50;

/// What the orchestrator sends, as a line of JSON each.
#[derive(Serialize, Deserialize)]
pub(super) enum Message<RecoveryTask> {
    RecoveryTask(RecoveryTask),
    /// The children are runs with guardians of their own, and end by themselves.
    LetChildrenFinish,
    Finished {
        code: u8,
        stays: bool,
    },
}

/// The orchestrator's end of the socket.
#[derive(Clone)]
pub(crate) struct GuardianLink(Arc<Shared>);

struct Shared {
    socket: UnixStream,
    is_finished: AtomicBool,
    has_lost_output: AtomicBool,
}

/// The signals that have asked the run to end. The guardian's death counts as SIGKILL.
#[derive(Clone)]
pub(crate) struct Interrupts(watch::Receiver<Vec<i32>>);

impl GuardianLink {
    pub(super) fn new(socket: UnixStream) -> Self {
        Self(Arc::new(Shared { socket, is_finished: false.into(), has_lost_output: false.into() }))
    }

    /// Starts to take signals and to watch the guardian. Needs the runtime.
    pub(crate) fn interrupts(&self) -> io::Result<Interrupts> {
        let (sender, interrupts) = Interrupts::channel();
        Interrupts::take_signals(&sender)?;
        // The new thread inherits the blocked signals, so all of them go to the main thread.
        SigSet::all().thread_block()?;
        let shared = self.0.clone();
        std::thread::Builder::new().spawn(move || shared.watch_guardian(&sender))?;
        SigSet::all().thread_unblock()?;
        Ok(interrupts)
    }

    /// Whether an interrupt has cut stdout or stderr off, because no one was reading.
    pub(crate) fn has_lost_output(&self) -> bool {
        self.0.has_lost_output.load(Ordering::SeqCst)
    }

    /// Tells the guardian what to do if the orchestrator is killed.
    pub(crate) fn set_recovery(&self, task: &impl Serialize) {
        self.send(&Message::RecoveryTask(task));
    }

    /// If the orchestrator is killed, the guardian then gives its children time to clean up.
    pub(crate) fn let_children_finish(&self) {
        self.send(&Message::<()>::LetChildrenFinish);
    }

    /// Lets the guardian exit with `code`. Unless the orchestrator `stays`, it ends here.
    pub(crate) fn finish(&self, code: u8, stays: bool) {
        self.0.is_finished.store(true, Ordering::SeqCst);
        if let Ok(null) = null() {
            let _ =
                (unistd::dup2_stdin(&null), unistd::dup2_stdout(&null), unistd::dup2_stderr(&null));
        }
        self.send(&Message::<()>::Finished { code, stays });
        let _ = self.0.socket.shutdown(std::net::Shutdown::Write);
    }

    fn send(&self, message: &impl Serialize) {
        let mut line = serde_json::to_vec(message).unwrap_or_default();
        line.push(b'\n');
        // This fails if the guardian is dead, which the run learns as an interrupt.
        let _ = (&self.0.socket).write_all(&line);
    }
}

impl Shared {
    /// Waits for the guardian to die or to send a byte, which it does for each signal. From then
    /// on it cuts off any output that stalls. It runs in a thread of its own, because the main
    /// one may be stuck in a write to a reader that has stopped reading.
    fn watch_guardian(&self, interrupts: &watch::Sender<Vec<i32>>) {
        let is_alive = || {
            let is_alive = (&self.socket).read(&mut [0; 64]).is_ok_and(|count| count > 0);
            if !is_alive {
                interrupts.send_modify(|all| all.push(Signal::SIGKILL as i32));
            }
            is_alive
        };
        let mut was_alive = is_alive();
        while !self.is_finished.load(Ordering::SeqCst) {
            self.cut_off_if_stalled(io::stdout().as_fd(), unistd::dup2_stdout);
            self.cut_off_if_stalled(io::stderr().as_fd(), unistd::dup2_stderr);
            if !was_alive {
                std::thread::sleep(Duration::from_millis(STALL_POLL_MS.into()));
            } else if is_ready(self.socket.as_fd(), PollFlags::POLLIN, STALL_POLL_MS) {
                was_alive = is_alive();
            }
        }
    }

    fn cut_off_if_stalled(&self, output: BorrowedFd<'_>, replace: fn(File) -> nix::Result<()>) {
        if !is_ready(output, PollFlags::POLLOUT, STALL_LIMIT_MS) {
            self.has_lost_output.store(true, Ordering::SeqCst);
            let _ = null().map(replace);
            // After any handled signal the write starts again, and finds the new file.
            let _ = kill(unistd::getpid(), Signal::SIGCHLD);
        }
    }
}

pub(crate) fn is_ready(fd: BorrowedFd<'_>, events: PollFlags, milliseconds: u8) -> bool {
    poll(&mut [PollFd::new(fd, events)], milliseconds).is_ok_and(|count| count > 0)
}

fn null() -> io::Result<File> {
    File::options().read(true).write(true).open("/dev/null")
}

impl Interrupts {
    /// The sender gets the list of all signals so far.
    pub(crate) fn channel() -> (watch::Sender<Vec<i32>>, Self) {
        let (sender, receiver) = watch::channel(Vec::new());
        (sender, Self(receiver))
    }

    /// Adds each signal that this process gets from now on.
    pub(crate) fn take_signals(sender: &watch::Sender<Vec<i32>>) -> io::Result<()> {
        for signal in INTERRUPTS {
            let mut arrivals = tokio::signal::unix::signal(SignalKind::from_raw(signal as i32))?;
            let sender = sender.clone();
            tokio::task::spawn_local(async move {
                let mut last = None::<Instant>;
                while arrivals.recv().await.is_some() {
                    if last.is_none_or(|last| last.elapsed() > DUPLICATE_WINDOW) {
                        last = Some(Instant::now());
                        sender.send_modify(|all| all.push(signal as i32));
                    }
                }
            });
        }
        Ok(())
    }

    pub(crate) fn first(&self) -> Option<i32> {
        self.0.borrow().first().copied()
    }

    pub(crate) fn count(&self) -> usize {
        self.0.borrow().len()
    }

    /// Waits until there have been `count` interrupts, and returns the first.
    pub(crate) async fn wait_for_count(&self, count: usize) -> i32 {
        self.wait(|all| all.first().copied().filter(|_| all.len() >= count)).await
    }

    /// Waits for the interrupt with this index, and returns its signal.
    pub(crate) async fn nth(&self, index: usize) -> i32 {
        self.wait(|all| all.get(index).copied()).await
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
