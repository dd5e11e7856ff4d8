//! Makes a run in a resverify process of its own, so that several can go on side by side.
//!
//! That process has its own guardian and orchestrator, so it leaves nothing behind, just as a run
//! that a user starts. It reads an [`Input`] on stdin, and prints its verdict as JSON.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Command;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use super::orchestrator::{Finished, Orchestrator, orchestrate};
use super::{Request, error_verdict};
use crate::action::command::memory_file;
use crate::config::scenario::Scenario;
use crate::config::target::Target;
use crate::deploy::directory::Directory;
use crate::process::children::Child;
use crate::report::progress::Progress;
use crate::report::{HISTORY, Verbosity, stored};
use crate::stdio;
use crate::verdict::Verdict;
use crate::verdict::event::RunError;

/// The first argument of such a process.
pub(crate) const ARGUMENT: &str = "__request";

#[derive(Serialize, Deserialize)]
pub(crate) struct Input {
    pub(crate) request: Request,
    /// Of the target and the scenario as they were planned. The child reads them again.
    pub(crate) fingerprint: u64,
    pub(crate) dir: PathBuf,
    pub(crate) verbosity: Verbosity,
}

/// Differs if the target or the scenario does.
pub(crate) fn fingerprint(target: &Target, scenario: &Scenario) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one((target.texts(), scenario.to_toml()))
}

/// Makes a run, and gives its verdict and what it printed on stderr. If `cancelled` ends first,
/// the run is interrupted.
pub(crate) async fn run(
    orchestrator: &Orchestrator,
    input: Input,
    cancelled: impl Future<Output = ()>,
) -> (Verdict, String) {
    let request = &input.request;
    let failed = |error| (error_verdict(&request.about, error), String::new());
    let (child, stdout, stderr) = match start(orchestrator, &input) {
        Ok(started) => started,
        Err(error) => return failed(RunError::new(format!("cannot start the run: {error}"))),
    };
    // If the child is killed, its orchestrator holds the pipes until it has cleaned up.
    let output = async { tokio::join!(read_all(stdout), read_all(stderr), child.ended()) };
    let cancel = async {
        cancelled.await;
        child.identity().map(|process| process.signal(Signal::SIGTERM));
        std::future::pending().await
    };
    let (json, printed, how) = tokio::select! {
        output = output => output,
        never = cancel => never,
        never = forward_interrupts(orchestrator, &child) => match never {},
    };
    let printed = String::from_utf8_lossy(&printed).into_owned();
    match Verdict::from_json(&json) {
        Ok(verdict) => (verdict, printed),
        // It takes no signals while it reads its files, so an early one kills it.
        Err(_) if orchestrator.interrupts.first().is_some() => {
            failed(RunError::new("the run was interrupted before it began"))
        }
        Err(_) => failed(
            RunError::new(format!("the run's process gave no verdict: {how}"))
                .with_detail(printed.lines().map(String::from)),
        ),
    }
}

fn start(
    orchestrator: &Orchestrator,
    input: &Input,
) -> io::Result<(Child, pipe::Receiver, pipe::Receiver)> {
    let ((stdout, stdout_writer), (stderr, stderr_writer)) = (io::pipe()?, io::pipe()?);
    let receiver = |reader| pipe::Receiver::from_owned_fd(OwnedFd::from(reader));
    let (stdout, stderr) = (receiver(stdout)?, receiver(stderr)?);
    let mut command = Command::new("/proc/self/exe");
    command.arg(ARGUMENT).stdin(memory_file(&serde_json::to_string(input)?)?);
    command.stdout(stdout_writer).stderr(stderr_writer);
    orchestrator.guardian_link.let_children_finish();
    Ok((orchestrator.children.spawn_tied(&mut command)?, stdout, stderr))
}

async fn read_all(mut pipe: pipe::Receiver) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = pipe.read_to_end(&mut bytes).await;
    bytes
}

/// Forwards each signal to the child. If our guardian dies, the child's guardian gets SIGKILL.
async fn forward_interrupts(
    orchestrator: &Orchestrator,
    child: &Child,
) -> std::convert::Infallible {
    let mut forwarded = 0;
    loop {
        let signal = Signal::try_from(orchestrator.interrupts.nth(forwarded).await);
        if let Some((process, signal)) = child.identity().zip(signal.ok()) {
            let _ = process.signal(signal);
        }
        forwarded += 1;
    }
}

/// The main function of the process that [`run`] starts. The verdict says all, so the exit code
/// only tells whether there is one.
pub(crate) fn main() -> u8 {
    let Ok(Input { request, fingerprint, dir, verbosity }) =
        serde_json::from_reader(io::stdin().lock())
    else {
        return 1;
    };
    let about = request.about.clone();
    let print =
        |verdict: Verdict| stdio::write_all(io::stdout(), &verdict.to_json()).is_err().into();
    let done = request.load().map_err(RunError::from).and_then(|run| {
        if self::fingerprint(&run.plan.target, &run.plan.scenario) != fingerprint {
            return Err(RunError::new(
                "the target or the scenario was edited after the command began",
            ));
        }
        let progress = Progress::new(about.label.as_deref(), verbosity);
        orchestrate(run.plan.target.network, progress, async |orchestrator| {
            let verdict = match Directory::claim(Some(&dir)) {
                Ok(dir) => run.run(orchestrator, dir).await.0,
                Err(error) => error_verdict(&about, error),
            };
            Finished { code: print(verdict), kept: None }
        })
    });
    done.unwrap_or_else(|error| {
        // If the orchestrator died, what it had found by then is in the history.
        let stored = stored::judge(&dir.join(HISTORY)).ok();
        print(match stored.filter(|verdict| verdict.findings.about.id == about.id) {
            Some(verdict) => verdict.with_errors([error]),
            None => error_verdict(&about, error),
        })
    })
}
