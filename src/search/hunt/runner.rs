//! Runs scenarios side by side, each in a process and a folder of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::config::scenario::Scenario;
use crate::config::target::Target;
use crate::deploy::directory::private_folder;
use crate::deploy::keys;
use crate::engine::orchestrator::Orchestrator;
use crate::engine::{Request, subprocess};
use crate::report::{self, HISTORY, Verbosity, stored};
use crate::search::command_line;
use crate::verdict::Verdict;
use crate::verdict::event::RunError;

pub(super) const SCENARIO: &str = "scenario.toml";

/// Why the hunt cannot go on.
pub(super) enum Stopped {
    Interrupted,
    Erred(RunError),
}

impl From<RunError> for Stopped {
    fn from(error: RunError) -> Self {
        Self::Erred(error)
    }
}

/// How many runs go on at one time.
#[derive(Clone, Copy)]
pub(super) struct Parallelism {
    /// Of those that are younger than `busy_time`. An older one is probably only waiting.
    pub(super) busy: usize,
    pub(super) busy_time: Duration,
    pub(super) total: usize,
}

pub(super) struct Runner<'a> {
    pub(super) orchestrator: &'a Orchestrator,
    pub(super) parallelism: Parallelism,
    target: &'a Target,
    request: &'a Request,
    /// Holds the folder of each run that is going on.
    dir: &'a Path,
    busy: Semaphore,
    total: Semaphore,
}

/// The right to make one run.
pub(super) struct Slot<'a> {
    busy: Option<SemaphorePermit<'a>>,
    _total: Option<SemaphorePermit<'a>>,
}

/// A run that has ended. Its folder goes when this does.
pub(super) struct Run {
    pub(super) verdict: Verdict,
    folder: TempDir,
}

impl Parallelism {
    pub(super) fn exactly(count: usize) -> Self {
        Self { busy: count, busy_time: Duration::MAX, total: count }
    }
}

impl<'a> Runner<'a> {
    pub(super) fn new(
        orchestrator: &'a Orchestrator,
        (target, request): (&'a Target, &'a Request),
        dir: &'a Path,
        parallelism: Parallelism,
    ) -> Self {
        let (busy, total) = (Semaphore::new(parallelism.busy), Semaphore::new(parallelism.total));
        Self { orchestrator, parallelism, target, request, dir, busy, total }
    }

    pub(super) fn with(&self, parallelism: Parallelism) -> Self {
        Self::new(self.orchestrator, (self.target, self.request), self.dir, parallelism)
    }

    pub(super) async fn slot(&self) -> Slot<'_> {
        let total = self.total.acquire().await.ok();
        Slot { _total: total, busy: self.busy.acquire().await.ok() }
    }

    pub(super) async fn run(&self, scenario: Scenario) -> Result<Run, Stopped> {
        self.run_in(self.slot().await, scenario, std::future::pending()).await
    }

    /// The run is interrupted when `cancelled` ends. Its verdict then says so.
    pub(super) async fn run_in(
        &self,
        mut slot: Slot<'_>,
        scenario: Scenario,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Run, Stopped> {
        let go_on =
            || self.orchestrator.interrupts.first().map_or(Ok(()), |_| Err(Stopped::Interrupted));
        go_on()?;
        let folder = self.new_folder()?;
        let file = folder.path().join(SCENARIO);
        fs::write(&file, scenario.to_toml())
            .map_err(|error| RunError::cannot_write(&file, &error))?;
        let mut request = self.request.clone();
        (request.scenario, request.is_trial) = (file.to_string_lossy().into(), true);
        request.about.id = keys::random(4)?;
        request.about.command = command_line::without_values(self.target, &request);
        let input = subprocess::Input {
            request,
            fingerprint: subprocess::fingerprint(self.target, &scenario),
            dir: folder.path().into(),
            verbosity: Verbosity::Quiet,
        };
        let grow_old = async {
            tokio::time::sleep(self.parallelism.busy_time).await;
            slot.busy = None;
            std::future::pending().await
        };
        let (verdict, _) = tokio::select! {
            ended = subprocess::run(self.orchestrator, input, cancelled) => ended,
            never = grow_old => never,
        };
        go_on().map(|()| Run { verdict, folder })
    }

    fn new_folder(&self) -> Result<TempDir, RunError> {
        private_folder("", self.dir).map_err(|error| RunError::cannot_write(self.dir, &error))
    }

    /// Takes a run back from where [`Run::keep_at`] has put it.
    pub(super) fn take_back(&self, path: &Path, verdict: Verdict) -> Result<Run, RunError> {
        let folder = self.new_folder()?;
        fs::rename(path, folder.path()).map_err(|error| RunError::cannot_write(path, &error))?;
        Ok(Run { verdict, folder })
    }
}

impl Run {
    /// Moves its folder to `path`. Its history and reports then name that place.
    pub(super) fn keep_at(self, path: PathBuf) -> Result<Verdict, RunError> {
        let in_json =
            |path: &str| serde_json::Value::from(path).to_string().trim_matches('"').to_owned();
        let (old, new) =
            (in_json(&self.verdict.findings.about.dir), in_json(&path.to_string_lossy()));
        let history = path.join(HISTORY);
        let moved = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::rename(self.folder.path(), &path)?;
            // A run that could not begin has no history.
            if old.is_empty() {
                return Ok(self.verdict.clone());
            }
            fs::write(&history, fs::read_to_string(&history)?.replace(&old, &new))?;
            Ok(report::write_all(&path, stored::judge(&history)?))
        };
        moved().map_err(|error: std::io::Error| RunError::cannot_write(&path, &error))
    }
}
