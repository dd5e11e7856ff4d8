//! The process that does a command's work, supervised by a guardian.

use std::rc::Rc;

use super::recovery::{Recovery, block_on};
use super::testbed::Testbed;
use super::{KeptRun, RecoveryTask};
use crate::clock::Ticker;
use crate::config::target::Network;
use crate::follow::Wakeups;
use crate::process::children::Children;
use crate::process::guardian::{self, Role};
use crate::process::guardian_link::{GuardianLink, Interrupts};
use crate::process::network;
use crate::report::progress::Progress;
use crate::verdict::event::RunError;

/// What all runs of one process share.
pub(crate) struct Orchestrator {
    pub(crate) interrupts: Interrupts,
    pub(crate) progress: Rc<Progress>,
    pub(super) children: Children,
    pub(super) wakeups: Wakeups,
    pub(super) guardian_link: GuardianLink,
    /// The target needs a private network, and none could be made. Nothing may start then.
    pub(super) network_error: Option<RunError>,
}

/// How a command's work has ended.
pub(crate) struct Finished {
    pub(crate) code: u8,
    /// What `--keep-running` leaves.
    pub(crate) kept: Option<KeptRun>,
}

impl Orchestrator {
    pub(crate) fn set_recovery(&self, task: &RecoveryTask) {
        self.guardian_link.set_recovery(task);
    }

    /// For a run that another command has asked for, and that this one's interrupts do not concern.
    pub(super) fn on_behalf(&self, interrupts: Interrupts, progress: Progress) -> Self {
        Self {
            interrupts,
            progress: Rc::new(progress),
            children: self.children.clone(),
            wakeups: self.wakeups.clone(),
            guardian_link: self.guardian_link.clone(),
            network_error: None,
        }
    }

    /// Kills all that has been started, and writes the rest of the testbed's output to its logs.
    pub(super) fn end_processes(&self, testbed: Option<&Testbed>) -> Result<(), RunError> {
        let left = self.children.end_all();
        testbed.into_iter().for_each(Testbed::flush_output);
        if left.is_empty() {
            return Ok(());
        }
        Err(RunError::new(format!("these processes could not be ended: {left:?}")))
    }
}

/// Does `work` in an orchestrator, and returns its exit code in the process that the user started.
pub(crate) fn orchestrate(
    network: Network,
    progress: Progress,
    work: impl AsyncFnOnce(&Orchestrator) -> Finished,
) -> Result<u8, RunError> {
    let cannot = |error| RunError::new(format!("cannot start the run: {error}"));
    let mut recovery = Recovery::default();
    let guardian_link = match guardian::split(|task| recovery.update(task)).map_err(cannot)? {
        Role::Orchestrator(guardian_link) => guardian_link,
        Role::Finished(code) => return Ok(code),
        Role::OrchestratorDied(how) => {
            let died = format!("the orchestrator died ({how}), and its processes have been ended");
            let errors = recovery.run().into_iter().map(|error| error.message);
            return Err(RunError::new(died).with_detail(errors));
        }
    };
    let private = (network == Network::Private).then(network::make_private);
    let network_error = private.and_then(Result::err).map(|error| {
        let need = "this target runs only in a private network namespace";
        RunError::new(format!("{need}, and none can be made: {error}"))
            .with_detail([network::REMEDY.into()])
    });
    let orchestrated = block_on(async {
        let orchestrator = Orchestrator {
            interrupts: guardian_link.interrupts()?,
            progress: Rc::new(progress),
            children: Children::new()?,
            wakeups: Wakeups::new(),
            guardian_link,
            network_error,
        };
        let Orchestrator { interrupts, guardian_link, .. } = &orchestrator;
        let ticker = Ticker::start()?;
        let Finished { mut code, mut kept } = work(&orchestrator).await;
        // A keeper may live for days, and judges nothing until a run attaches.
        drop(ticker);
        if code == 0 && guardian_link.has_lost_output() {
            code = u8::try_from(128 + interrupts.wait_for_count(1).await).unwrap_or(u8::MAX);
        }
        // After an interrupt, no one would learn that it is still running.
        if let Some(kept) = kept.take_if(|_| interrupts.first().is_some()) {
            kept.end(&orchestrator).await;
        }
        guardian_link.finish(code, kept.is_some());
        if let Some(kept) = kept {
            kept.keep(&orchestrator).await;
        }
        // Nothing is left to undo, and dropping thousands of workers takes time.
        std::process::exit(code.into())
    });
    orchestrated.map_err(cannot)
}
