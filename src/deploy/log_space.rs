//! Notices when a log cannot be written. The line that is lost may be the one with a wrong value.

use std::io::{self, ErrorKind, PipeWriter, Write};
use std::path::Path;
use std::time::Duration;

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use tokio::sync::watch;

use super::Deployment;
use crate::action::command::append;
use crate::verdict::event::RunError;

/// How often the run directory is tried. Only a component sees its own writes fail.
const PROBE_INTERVAL: Duration = Duration::from_millis(200);

/// The first sign that lines were lost.
#[derive(Clone, Default)]
pub(super) struct Loss(watch::Sender<Option<RunError>>);

impl Deployment {
    /// A pipe for a component's output, which goes to the file at `path`.
    pub(super) fn collect_output(&self, path: &Path) -> io::Result<PipeWriter> {
        let (loss, name) = (self.loss.clone(), path.to_owned());
        self.launcher().relays.open(append(path)?, move |error| {
            loss.report(
                RunError::cannot_write(&name, &error).during("a component's output is lost"),
            );
        })
    }

    /// Waits until lines of a log are lost, or may be.
    pub(crate) async fn lines_lost(&self) -> RunError {
        let mut loss = self.loss.0.subscribe();
        loop {
            if let Some(error) = loss.borrow_and_update().clone() {
                return error;
            }
            if tokio::time::timeout(PROBE_INTERVAL, loss.changed()).await.is_err() {
                self.probe();
            }
        }
    }

    /// As [`Deployment::lines_lost`], for all that has been printed by now.
    pub(crate) fn lines_lost_by_now(&self) -> Option<RunError> {
        self.launcher().relays.flush();
        self.probe();
        self.loss.0.borrow().clone()
    }

    fn probe(&self) {
        if let Err(error) = self.check_room().and_then(|()| self.check_sizes()) {
            self.loss.report(error.during("lines of the components' logs may be lost"));
        }
    }

    /// A real write, since the free space says nothing of quotas and reserved blocks.
    fn check_room(&self) -> Result<(), RunError> {
        let dir = self.dir();
        match tempfile::tempfile_in(dir).and_then(|mut file| file.write_all(&[0; 4096])) {
            Err(error)
                if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) =>
            {
                Err(RunError::new(format!("cannot write in {}: {}", dir.display(), error.kind())))
            }
            _ => Ok(()),
        }
    }

    /// The components have inherited our limit on the size of a file.
    fn check_sizes(&self) -> Result<(), RunError> {
        let limit = getrlimit(Resource::RLIMIT_FSIZE).map_or(RLIM_INFINITY, |(soft, _)| soft);
        if limit == RLIM_INFINITY {
            return Ok(());
        }
        let instances = self.registry.all();
        let full = instances.iter().flat_map(|instance| instance.log.paths()).find(|path| {
            path.starts_with(self.dir()) && path.metadata().is_ok_and(|file| file.len() >= limit)
        });
        let why = format!("it has reached the limit of {limit} bytes (`ulimit -f`)");
        full.map_or(Ok(()), |path| Err(RunError::cannot_write(&path, &why)))
    }
}

impl Loss {
    fn report(&self, error: RunError) {
        self.0.send_modify(|first| {
            first.get_or_insert(error);
        });
    }
}
