//! One start of a component: its processes, its log and its address.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use nix::sys::signal::Signal;
use regex::Regex;
use tokio::sync::watch;

use super::http::Endpoint;
use crate::follow::Log;
use crate::process::children::Child;
use crate::process::identity::Identity;
use crate::process::tree;
use crate::verdict::Text;

pub(crate) struct Instance {
    /// The component's name, with `.2` and so on after the first.
    pub(crate) name: Text,
    pub(crate) component: Text,
    pub(crate) log: Log,
    pub(crate) endpoint: Option<Endpoint>,
    pub(crate) body: Body,
    /// Set when it has ended and its log has been read.
    pub(crate) exit: watch::Sender<Option<Exit>>,
    /// A step has seen to its end, so its component's name no longer fits it.
    pub(crate) retired: Cell<bool>,
}

/// What an instance runs as.
pub(crate) enum Body {
    Child(Child),
    /// Whichever of the run's descendants fit `pattern`. `seen`: there has been one.
    Daemon {
        launcher: Option<Child>,
        pattern: Rc<Regex>,
        seen: Cell<bool>,
    },
    /// It is not the run's, and nothing is known of its processes.
    Outside,
}

#[derive(Clone, Debug)]
pub(crate) struct Exit {
    pub(crate) status: String,
    pub(crate) code: Option<i32>,
}

impl Instance {
    pub(crate) fn has_ended(&self) -> bool {
        self.exit.borrow().is_some()
    }

    pub(crate) async fn ended(&self) -> Exit {
        let mut exit = self.exit.subscribe();
        loop {
            if let Some(exit) = exit.borrow_and_update().clone() {
                return exit;
            }
            let _ = exit.changed().await;
        }
    }

    pub(crate) fn signal(&self, signal: Signal) -> Result<(), String> {
        let processes = self.body.processes();
        let reached = processes.iter().filter(|process| process.signal(signal).is_ok()).count();
        if reached == 0 { Err(format!("{} has no process to signal", self.name)) } else { Ok(()) }
    }
}

impl Body {
    pub(crate) fn processes(&self) -> Vec<Identity> {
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
                seen.set(seen.get() || !found.is_empty());
                found
            }
            Self::Outside => Vec::new(),
        }
    }

    /// Whether it is known to be dead, though that may not have been acted on.
    pub(crate) fn is_dead(&self) -> bool {
        match self {
            Self::Child(child) => child.ending().is_some(),
            Self::Daemon { seen, .. } => seen.get() && self.processes().is_empty(),
            Self::Outside => false,
        }
    }

    /// Waits for its death, which for a daemon that was never found is for ever.
    pub(crate) async fn died(&self) -> Exit {
        let child = match self {
            Self::Child(child) => child,
            Self::Daemon { launcher: Some(launcher), .. }
                if !launcher.ended().await.is_success() =>
            {
                launcher
            }
            Self::Daemon { seen, .. } => return self.daemon_died(seen).await,
            Self::Outside => std::future::pending().await,
        };
        let ending = child.ended().await;
        Exit { status: ending.to_string(), code: Some(ending.status()) }
    }

    async fn daemon_died(&self, seen: &Cell<bool>) -> Exit {
        let mut pause = Duration::from_millis(1);
        loop {
            let processes = self.processes();
            if !processes.is_empty() {
                join_all(processes.into_iter().map(Identity::ended)).await;
            } else if seen.get() {
                return Exit { status: "its process is gone".into(), code: None };
            } else {
                // The kernel tells no one when a grandchild starts.
                tokio::time::sleep(pause).await;
                pause = pause.mul_f32(1.2).min(Duration::from_secs(1));
            }
        }
    }
}
