//! One start of a component: its processes, its log and its address.

use std::cell::Cell;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::{LocalBoxFuture, join_all};
use nix::sys::signal::{SigSet, Signal};
use regex::Regex;
use tokio::sync::watch;

use super::registry::InstanceRegistry;
use super::shared_address;
use crate::action::Recipient;
use crate::action::backoff::Backoff;
use crate::action::http::Endpoint;
use crate::clock;
use crate::follow::Log;
use crate::process::children::{Child, ProcessExit};
use crate::process::identity::Identity;
use crate::process::tree;
use crate::template::scope::Scope;
use crate::verdict::Text;
use crate::verdict::event::ProgramRecord;

/// How long after it is ready a daemon is looked for before the run goes on.
const ADOPTION_TIME: Duration = Duration::from_secs(1);

/// How long a launcher gets to pass on the exit status of its daemon.
const LAUNCHER_TIME: Duration = Duration::from_millis(250);

/// How long a `pause` waits for a process that is inside the kernel, as one that waits for a
/// paused child to `exec`. It stops as soon as it comes out.
const PAUSE_TIME: Duration = Duration::from_millis(250);

pub(crate) struct Instance {
    /// The component's or the worker's name, with `.2` and so on after the first.
    pub(crate) name: Text,
    pub(crate) component: Text,
    /// The worker whose process it is.
    pub(crate) worker: Option<Text>,
    pub(super) program: Option<ProgramRecord>,
    /// When its program's file had last changed as it started.
    pub(super) built: Option<SystemTime>,
    /// The variables that it was started with.
    pub(crate) scope: Scope,
    pub(crate) log: Log,
    pub(crate) endpoint: Option<Endpoint>,
    pub(crate) processes: Processes,
    /// Set when it has ended and its log has been read.
    pub(crate) exit: watch::Sender<Option<InstanceExit>>,
    /// A step has stopped it or waited for its exit, so its component's name no longer finds it.
    pub(crate) stopped_by_step: Cell<bool>,
    /// A `pause` step has stopped its processes.
    pub(crate) is_paused: Cell<bool>,
    /// The signals that actions have sent it.
    pub(super) signalled: Cell<SigSet>,
    /// To find other instances at its address.
    pub(super) registry: Weak<InstanceRegistry>,
}

/// The processes of an instance.
pub(crate) enum Processes {
    Child(Child),
    /// Those of the run's descendants whose command line matches `pattern`. `seen` turns true
    /// once there has been one.
    Daemon {
        launcher: Option<Child>,
        pattern: Rc<Regex>,
        seen: watch::Sender<bool>,
    },
    /// It is not the run's, and nothing is known of its processes.
    Outside,
}

#[derive(Clone, Debug)]
pub(crate) struct InstanceExit {
    pub(crate) status: String,
    pub(crate) code: Option<i32>,
}

impl Instance {
    pub(crate) fn has_ended(&self) -> bool {
        self.exit.borrow().is_some()
    }

    /// Whether its program's file has changed since it started.
    pub(crate) fn is_outdated(&self) -> bool {
        self.built != built(self.program.as_ref())
    }

    pub(crate) async fn ended(&self) -> InstanceExit {
        let mut exit = self.exit.subscribe();
        loop {
            if let Some(exit) = exit.borrow_and_update().clone() {
                return exit;
            }
            let _ = exit.changed().await;
        }
    }

    /// Says so if it died of a signal that an action sent, and that is not meant to end it.
    pub(crate) fn explain(&self, exit: InstanceExit) -> InstanceExit {
        let signal = exit.code.and_then(|code| Signal::try_from(code - 128).ok());
        let status = match signal.filter(|signal| self.signalled.get().contains(*signal)) {
            None | Some(Signal::SIGKILL | Signal::SIGTERM | Signal::SIGINT) => exit.status,
            Some(signal) => format!(
                "{}; resverify sent {signal}, so a wrapper script must use `exec`",
                exit.status
            ),
        };
        InstanceExit { status, ..exit }
    }

    /// Stops its processes and all that they started, and waits until they have stopped.
    pub(crate) async fn pause(&self) -> Result<(), String> {
        self.signal(Signal::SIGSTOP)?;
        self.is_paused.set(true);
        let began = Instant::now();
        loop {
            // One that still ran may have started another, so the family is listed anew.
            let mut running = self.processes.with_family();
            running
                .retain(|process| !process.is_stopped() && process.signal(Signal::SIGSTOP).is_ok());
            if running.is_empty() || clock::elapsed(began) > PAUSE_TIME {
                return Ok(());
            }
            Backoff::Eager.sleep(began).await;
        }
    }

    pub(crate) fn resume(&self) {
        self.is_paused.set(false);
        for process in self.processes.with_family() {
            let _ = process.signal(Signal::SIGCONT);
        }
    }

    pub(crate) fn signal(&self, signal: Signal) -> Result<(), String> {
        let processes = self.processes.list();
        let reached = processes.iter().filter(|process| process.signal(signal).is_ok()).count();
        if reached == 0 { Err(format!("{} has no process to signal", self.name)) } else { Ok(()) }
    }
}

pub(super) fn built(program: Option<&ProgramRecord>) -> Option<SystemTime> {
    std::fs::metadata(program?.path.as_ref()?).and_then(|file| file.modified()).ok()
}

impl Recipient for Instance {
    fn name(&self) -> &str {
        &self.name
    }

    fn log(&self) -> &Log {
        &self.log
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        self.endpoint.as_ref()
    }

    fn signal_for_action(&self, signal: Signal) -> Result<(), String> {
        self.signal(signal).inspect(|()| self.signalled.update(|sent| sent | signal))
    }

    fn exit_status(&self) -> LocalBoxFuture<'_, String> {
        Box::pin(async { self.ended().await.status })
    }

    fn confirm_reply(&self) -> LocalBoxFuture<'_, Result<(), String>> {
        let others = self.registry.upgrade().map(|registry| registry.all()).unwrap_or_default();
        let sharers = shared_address::sharers(others, self);
        Box::pin(async move { shared_address::check(self, &sharers).await })
    }
}

impl Processes {
    pub(crate) fn list(&self) -> Vec<Identity> {
        match self {
            Self::Child(child) => child.identity().into_iter().collect(),
            Self::Daemon { pattern, seen, .. } => {
                let fitting = || {
                    let mut found = tree::descendants();
                    found.retain(|process| pattern.is_match(&process.command_line()));
                    found
                };
                // One search can miss a process that changes its parent meanwhile.
                let found =
                    Some(fitting()).filter(|found| !found.is_empty()).unwrap_or_else(fitting);
                if !found.is_empty() {
                    seen.send_replace(true);
                }
                found
            }
            Self::Outside => Vec::new(),
        }
    }

    /// The id of the process that the component's command became.
    pub(super) fn started_pid(&self) -> Option<i32> {
        match self {
            Self::Child(child) | Self::Daemon { launcher: Some(child), .. } => Some(child.pid()),
            Self::Daemon { launcher: None, .. } | Self::Outside => None,
        }
    }

    /// All that [`Processes::list`] have started.
    pub(super) fn family(&self) -> Vec<Identity> {
        self.list().iter().flat_map(|process| tree::family_of(process.pid)).collect()
    }

    /// [`Processes::list`], and all that those have started.
    pub(super) fn with_family(&self) -> Vec<Identity> {
        let with_own = |leader: Identity| [leader].into_iter().chain(tree::family_of(leader.pid));
        self.list().into_iter().flat_map(with_own).collect()
    }

    /// Whether it is known to be dead. Its exit may not have been recorded yet.
    pub(crate) fn is_dead(&self) -> bool {
        match self {
            Self::Child(child) => child.ending().is_some(),
            Self::Daemon { seen, .. } => {
                let was_seen = *seen.borrow();
                was_seen && self.list().is_empty()
            }
            Self::Outside => false,
        }
    }

    /// Whether it is a daemon that has never been found, so that its death would go unnoticed.
    pub(crate) fn is_unknown(&self) -> bool {
        matches!(self, Self::Daemon { seen, .. } if self.list().is_empty() && !*seen.borrow())
    }

    /// Finds a daemon now, so that its death can be noticed later. Its launcher may say that it is ready
    /// while it has been forked, and still has the launcher's command line.
    pub(crate) async fn adopt(&self) {
        let began = Instant::now();
        while self.is_unknown() && clock::elapsed(began) < ADOPTION_TIME {
            Backoff::Usual.sleep(began).await;
        }
    }

    /// Waits for its death, which for a daemon that is never found is for ever.
    pub(crate) async fn died(&self) -> InstanceExit {
        let exit = |ending: ProcessExit| InstanceExit {
            status: ending.to_string(),
            code: Some(ending.status()),
        };
        let (launcher, seen) = match self {
            Self::Child(child) => return exit(child.ended().await),
            Self::Daemon { launcher: Some(launcher), seen, .. } => (launcher, seen),
            Self::Daemon { launcher: None, seen, .. } => return self.daemon_died(seen).await,
            Self::Outside => std::future::pending().await,
        };
        // A launcher may outlive its daemon. Until that is adopted, what fits may be only a helper.
        let outlived = async {
            let _ = seen.subscribe().wait_for(|seen| *seen).await;
            let exit = self.daemon_died(seen).await;
            clock::sleep(LAUNCHER_TIME).await;
            exit
        };
        tokio::select! {
            biased;
            ending = launcher.ended() => {
                if ending.is_success() { self.daemon_died(seen).await } else { exit(ending) }
            }
            exit = outlived => exit,
        }
    }

    /// The kernel tells no one when a grandchild starts, so until one is found we look.
    async fn daemon_died(&self, seen: &watch::Sender<bool>) -> InstanceExit {
        let began = Instant::now();
        loop {
            let processes = self.list();
            if !processes.is_empty() {
                join_all(processes.into_iter().map(Identity::ended)).await;
            } else if *seen.borrow() {
                return InstanceExit { status: "its process is gone".into(), code: None };
            } else {
                Backoff::Usual.sleep(began).await;
            }
        }
    }
}
