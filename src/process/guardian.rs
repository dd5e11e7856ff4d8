//! Splits the program into guardian and orchestrator, which watch each other over a socket.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{self, SigHandler, SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{self, ForkResult, Pid};
use rustix::process::WaitOptions;
use serde::de::DeserializeOwned;

use super::children::{ProcessExit, wait_for};
use super::guardian_link::{GuardianLink, Message};
use super::tree;

pub(super) const INTERRUPTS: [Signal; 4] =
    [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];

/// Which process this is after [`split`].
pub(crate) enum Role {
    Orchestrator(GuardianLink),
    /// The orchestrator has finished, with this exit code.
    Finished(u8),
    /// The orchestrator died in this way, and its processes have been ended.
    OrchestratorDied(ProcessExit),
}

/// Forks. The process must have one thread. The guardian returns when the run is over, and
/// meanwhile gives each recovery task that the orchestrator sends to `on_recovery_task`.
pub(crate) fn split<RecoveryTask: DeserializeOwned>(
    mut on_recovery_task: impl FnMut(RecoveryTask),
) -> io::Result<Role> {
    let me = unistd::getpid();
    if !fs::read_link("/proc/self").is_ok_and(|link| link == Path::new(&me.to_string())) {
        return Err(io::Error::other("its processes could not be found: mount /proc"));
    }
    let mut signals = SigSet::from_iter(INTERRUPTS);
    // Blocked from before the fork, so that none is lost or kills one side early.
    signals.thread_block()?;
    // A SIGHUP that is ignored, as under `nohup`, stays without effect.
    if matches!(set_handler(Signal::SIGHUP, SigHandler::SigDfl)?, SigHandler::SigIgn) {
        signals.remove(Signal::SIGHUP);
    }
    // An inherited "ignore" would make the kernel reap children before we can.
    set_handler(Signal::SIGCHLD, SigHandler::SigDfl)?;
    // A write past the limit on a file's size then fails as on a full disk. Unlike "ignore",
    // a handler is not inherited by the components.
    set_handler(Signal::SIGXFSZ, SigHandler::Handler(do_nothing))?;

    // A shell that started this program with `exec` may have left us children. A subreaper could not
    // tell their orphans from the run's, so we fork, and the child becomes the guardian.
    if !tree::below(me.as_raw()).is_empty() {
        if let Some(guardian) = fork()? {
            return Ok(Role::Finished(forward_signals_to(guardian, signals)?));
        }
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        if unistd::getppid() != me {
            signal::raise(Signal::SIGKILL)?;
        }
    }

    prctl::set_child_subreaper(true)?;
    let signal_fd = SignalFd::with_flags(&signals, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
    let (guardian_end, orchestrator_end) = UnixStream::pair()?;
    guardian_end.set_nonblocking(true)?;
    let Some(orchestrator) = fork()? else {
        drop((guardian_end, signal_fd));
        prctl::set_child_subreaper(true)?;
        // If it is paused when the guardian dies, it must wake to end the run.
        prctl::set_pdeathsig(Signal::SIGCONT)?;
        close_inherited(&orchestrator_end);
        exit_on_any_panic();
        return Ok(Role::Orchestrator(GuardianLink::new(orchestrator_end)));
    };
    drop(orchestrator_end);

    let (mut finished, mut lets_children_finish) = (None, false);
    listen(&guardian_end, orchestrator, &signal_fd, |line| match serde_json::from_slice(line) {
        Ok(Message::RecoveryTask(task)) => on_recovery_task(task),
        Ok(Message::LetChildrenFinish) => lets_children_finish = true,
        Ok(Message::Finished { code, stays }) => finished = Some((code, stays)),
        Err(_) => {}
    });
    drop(guardian_end);
    if let Some((code, true)) = finished {
        return Ok(Role::Finished(code));
    }
    // It has nothing left to do, or has died already.
    let _ = signal::kill(orchestrator, Signal::SIGKILL);
    let ending = wait_for(Some(orchestrator), WaitOptions::empty()).ok().flatten();
    if lets_children_finish {
        tree::await_all();
    }
    tree::end_all();
    if let Some((code, _)) = finished {
        return Ok(Role::Finished(code));
    }
    // Recovery may block, and no process is left to clean up, so signals may now end us.
    while let Ok(Some(_)) = signal_fd.read_signal() {}
    signals.thread_unblock()?;
    Ok(Role::OrchestratorDied(ending.map_or_else(ProcessExit::killed, |(_, ending)| ending)))
}

/// Returns the child's id, or in the child, which gets a session of its own, `None`.
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: there is only one thread, so the child may go on as any program does.
    match unsafe { unistd::fork() }? {
        ForkResult::Parent { child } => Ok(Some(child)),
        ForkResult::Child => Ok(unistd::setsid().map(|_| None)?),
    }
}

/// Passes signals on to `guardian` until it ends, and returns its exit code.
fn forward_signals_to(guardian: Pid, mut signals: SigSet) -> io::Result<u8> {
    signals.add(Signal::SIGCHLD);
    signals.thread_block()?;
    loop {
        if let Some((_, ending)) = wait_for(Some(guardian), WaitOptions::NOHANG)? {
            return Ok(u8::try_from(ending.status()).unwrap_or(u8::MAX));
        }
        match signals.wait()? {
            Signal::SIGCHLD => {}
            signal => signal::kill(guardian, signal)?,
        }
    }
}

/// Passes signals on, and gives each line of the orchestrator's to `on_line` until the socket
/// closes.
fn listen(
    socket: &UnixStream,
    orchestrator: Pid,
    signal_fd: &SignalFd,
    mut on_line: impl FnMut(&[u8]),
) {
    let (mut lines, mut line) = (BufReader::new(socket), Vec::new());
    loop {
        let mut fds =
            [socket.as_fd(), signal_fd.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let _ = poll(&mut fds, PollTimeout::NONE);
        while let Ok(Some(info)) = signal_fd.read_signal() {
            let _ = signal::kill(orchestrator, Signal::try_from(info.ssi_signo.cast_signed()).ok());
            let _ = signal::kill(orchestrator, Signal::SIGCONT);
            // This reaches it even while it is stuck in a write.
            let _ = lines.get_mut().write(&[0]);
        }
        loop {
            match lines.read_until(b'\n', &mut line) {
                Ok(1..) => on_line(&std::mem::take(&mut line)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Ok(0) | Err(_) => return,
            }
        }
    }
}

/// Sets what `signal` does, and returns what it did before.
fn set_handler(signal: Signal, handler: SigHandler) -> io::Result<SigHandler> {
    // SAFETY: the only function that is installed does nothing.
    Ok(unsafe { signal::signal(signal, handler) }?)
}

extern "C" fn do_nothing(_: libc::c_int) {}

/// The runtime would go on without a task that panics, such as the one that notices a
/// component's death, and the run could then pass.
fn exit_on_any_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(101);
    }));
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

#[cfg(test)]
mod tests {
    use std::process::Command;

    /// The hook is for a whole process, so the test runs again in one of its own.
    #[test]
    fn a_panic_ends_the_process_even_if_it_is_caught() {
        const INNER: &str = "RESVERIFY_TEST_PANIC";
        if std::env::var_os(INNER).is_some() {
            super::exit_on_any_panic();
            let _ = std::panic::catch_unwind(|| panic!("as in a task"));
            std::process::exit(0);
        }
        let mut again = Command::new(std::env::current_exe().unwrap());
        again.arg("a_panic_ends_the_process").env(INNER, "");
        assert_eq!(again.output().unwrap().status.code(), Some(101));
    }
}
