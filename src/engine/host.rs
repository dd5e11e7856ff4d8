//! What the orchestrator gives every run, and how a command comes to be one.

use std::path::PathBuf;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::clock::Ticker;
use crate::config::target::Network;
use crate::deploy::cleanup::Cleanup;
use crate::follow::Wakeups;
use crate::process::children::Children;
use crate::process::guardian::{self, Role};
use crate::process::guardian_link::{GuardianLink, Interrupts};
use crate::process::{network, tree};
use crate::report::progress::Progress;
use crate::report::{self, HISTORY, stored};
use crate::verdict::Verdict;
use crate::verdict::event::RunError;

pub(crate) struct Host {
    pub(crate) interrupts: Interrupts,
    pub(crate) progress: Rc<Progress>,
    pub(super) children: Children,
    pub(super) wakeups: Wakeups,
    pub(super) guardian_link: GuardianLink,
    /// Why nothing may be started.
    pub(super) refusal: Option<RunError>,
}

/// What the guardian does if the orchestrator is killed.
#[derive(Serialize, Deserialize)]
pub(crate) enum RecoveryTask {
    /// Write the reports of the history in this directory.
    Report(PathBuf),
    /// It replaces an earlier one of the same run.
    CleanUp(Cleanup),
    /// The wills of the latest run have been seen to.
    Done,
}

/// How a command's work has ended.
pub(crate) struct Ending {
    pub(crate) code: u8,
    /// What `--keep-running` leaves.
    pub(crate) kept: Option<super::Kept>,
}

impl Host {
    pub(crate) fn set_recovery(&self, will: &RecoveryTask) {
        self.guardian_link.set_recovery(will);
    }
}

/// Does `work` in an orchestrator, and returns its exit code in the process that the user started.
pub(crate) fn orchestrate(
    network: Network,
    progress: Progress,
    work: impl AsyncFnOnce(&Host) -> Ending,
) -> Result<u8, RunError> {
    let cannot = |error| RunError::new(format!("cannot start the run: {error}"));
    let mut wills = Vec::new();
    let guardian_link = match guardian::split(|will| take_will(&mut wills, will)).map_err(cannot)? {
        Role::Orchestrator(guardian_link) => guardian_link,
        Role::Finished(code) => return Ok(code),
        Role::OrchestratorDied(ending) => {
            let died =
                format!("the orchestrator died ({ending}), and its processes have been ended");
            let errors = execute(wills).into_iter().map(|error| error.message);
            return Err(RunError::new(died).with_detail(errors));
        }
    };
    let private = (network == Network::Private).then(network::make_private);
    let refusal = private.and_then(Result::err).map(|error| {
        let need = "this target runs only in a private network namespace";
        RunError::new(format!("{need}, and none can be made: {error}"))
            .with_detail(["run it as root, or allow user namespaces".into()])
    });
    let orchestrated = block_on(async {
        let (interrupts, children) = (guardian_link.interrupts()?, Children::new()?);
        let host = Host {
            interrupts,
            progress: Rc::new(progress),
            children,
            wakeups: Wakeups::new(),
            guardian_link,
            refusal,
        };
        let ticker = Ticker::start()?;
        let Ending { mut code, mut kept } = work(&host).await;
        // A keeper may live for days, and judges nothing.
        drop(ticker);
        if code == 0 && host.guardian_link.has_lost_output() {
            code = u8::try_from(128 + host.interrupts.reach(1).await).unwrap_or(u8::MAX);
        }
        // No one would learn that it is still running.
        if let Some(kept) = kept.take_if(|_| host.interrupts.first().is_some()) {
            kept.end(&host).await;
        }
        host.guardian_link.finish(code, kept.is_some());
        if let Some(kept) = kept {
            kept.keep(&host).await;
        }
        // Nothing is left to undo, and dropping thousands of workers takes time.
        std::process::exit(code.into())
    });
    orchestrated.map_err(cannot)
}

fn block_on<T>(work: impl Future<Output = std::io::Result<T>>) -> std::io::Result<T> {
    // One thread: a child's id is then never reaped, and free again, while we signal it.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio::task::LocalSet::new().block_on(&runtime, work)
}

/// Keeps in `open` the wills that are still owed.
fn take_will(open: &mut Vec<RecoveryTask>, will: RecoveryTask) {
    match will {
        RecoveryTask::Done => open.truncate(
            open.iter()
                .rposition(|will| matches!(will, RecoveryTask::Report(_)))
                .unwrap_or_default(),
        ),
        will => {
            open.pop_if(|last| {
                matches!((&*last, &will), (RecoveryTask::CleanUp(_), RecoveryTask::CleanUp(_)))
            });
            open.push(will);
        }
    }
}

/// Carries out the wills of a dead orchestrator, and returns what failed.
fn execute(wills: Vec<RecoveryTask>) -> Vec<RunError> {
    let mut errors = Vec::new();
    for will in wills.into_iter().rev() {
        match will {
            RecoveryTask::CleanUp(cleanup) => {
                let cleaned = block_on(async { Ok(cleanup.run(&Children::new()?).await) });
                errors.extend(cleaned.unwrap_or_else(|error| {
                    vec![RunError::new(format!("clean-up failed: {error}"))]
                }));
            }
            RecoveryTask::Report(dir) => {
                let verdict = stored::judge(&dir.join(HISTORY));
                report::write_all(&dir, verdict.unwrap_or_else(|_| Verdict::from_history("")));
            }
            RecoveryTask::Done => {}
        }
    }
    tree::end_all();
    errors
}
