//! Finds this process's descendants, and ends them.

use std::fs;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill, killpg};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getpid};
use rustix::process::WaitOptions;

use super::children::wait_for;
use super::identity::{Identity, Stat};

/// How long to wait for processes that SIGKILL does not end, such as those stuck in I/O.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// Every running descendant.
pub(crate) fn descendants() -> Vec<Identity> {
    running(below(getpid().as_raw()))
}

/// `leader`'s descendants, and the orphans in its process group.
pub(crate) fn family_of(leader: i32) -> Vec<Identity> {
    let mut family = below(leader);
    let in_group = |stat: &Stat| stat.group == leader && stat.identity.pid != leader;
    for orphan in children_of(getpid().as_raw()).into_iter().filter(in_group) {
        family.extend(below(orphan.identity.pid));
        family.push(orphan);
    }
    running(family)
}

/// Gives every descendant time to end by itself, as much as a clean-up command has.
pub(super) fn await_all() {
    let deadline = Instant::now() + Duration::from_secs(60);
    while let Some(process) = descendants().first()
        && process.wait(deadline.saturating_duration_since(Instant::now()))
    {}
}

/// Kills and reaps every descendant, and returns the ids of those that would not end.
///
/// Only children are signalled, and their ids cannot be used again before we reap them.
/// That is enough for a subreaper: each death makes the next generation its children.
pub(crate) fn end_all() -> Vec<i32> {
    let deaths = SigSet::from(Signal::SIGCHLD);
    let mask = deaths.thread_swap_mask(SigmaskHow::SIG_BLOCK);
    let wakeups =
        SignalFd::with_flags(&deaths, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC).ok();
    let began = Instant::now();
    let left = loop {
        let children = children_of(getpid().as_raw());
        if children.is_empty() || began.elapsed() > KILL_TIMEOUT {
            break children;
        }
        let mut reaped = false;
        for child in &children {
            let pid = Pid::from_raw(child.identity.pid);
            // The whole group at once, so that it cannot fork faster than we kill.
            if child.group == child.identity.pid {
                let _ = killpg(pid, Signal::SIGKILL);
            }
            let _ = kill(pid, Signal::SIGKILL);
            reaped |= wait_for(Some(pid), WaitOptions::NOHANG).is_ok_and(|ended| ended.is_some());
        }
        if !reaped {
            let mut fds: Vec<_> =
                wakeups.iter().map(|fd| PollFd::new(fd.as_fd(), PollFlags::POLLIN)).collect();
            let _ = poll(&mut fds, 50u8);
            let _ = wakeups.as_ref().map(SignalFd::read_signal);
        }
    };
    let _ = mask.map(|mask| mask.thread_set_mask());
    left.iter().map(|stat| stat.identity.pid).collect()
}

/// Every descendant of `root`, zombies included.
pub(super) fn below(root: i32) -> Vec<Stat> {
    let mut found = children_of(root);
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|stat| stat.identity.pid) {
        found.extend(children_of(parent));
        next += 1;
    }
    found
}

fn running(processes: Vec<Stat>) -> Vec<Identity> {
    processes.into_iter().filter(|stat| !stat.is_zombie).map(|stat| stat.identity).collect()
}

/// `procfs` needs several descriptors at once for this, and skips a thread if it gets none. A run
/// that has reached its limit on open files must still find its processes.
fn children_of(parent: i32) -> Vec<Stat> {
    let candidates = if Path::new("/proc/thread-self/children").exists() {
        let lists = ids_in(&format!("/proc/{parent}/task")).into_iter().filter_map(|task| {
            fs::read_to_string(format!("/proc/{parent}/task/{task}/children")).ok()
        });
        lists.collect::<String>().split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
    } else {
        ids_in("/proc")
    };
    candidates.into_iter().filter_map(Stat::of).filter(|stat| stat.parent == parent).collect()
}

fn ids_in(folder: &str) -> Vec<i32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}
