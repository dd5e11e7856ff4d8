//! The run directory, which one run at a time may use.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::action::command::append;
use crate::follow::LogSource;
use crate::verdict::event::RunError;

pub(crate) const LOGS: &str = "logs";

/// A directory that is locked for as long as this lives.
pub(crate) struct Directory {
    path: PathBuf,
    lock: File,
}

impl Directory {
    /// Makes `path` if it is missing, or with `None`, a new temporary directory.
    pub(crate) fn claim(path: Option<&Path>) -> Result<Self, RunError> {
        let path = match path {
            Some(path) => std::path::absolute(path).map(|path| path.components().collect()),
            None => private_folder("resverify-", &std::env::temp_dir()).map(TempDir::keep),
        };
        let path: PathBuf =
            path.map_err(|error| RunError::new(format!("cannot make a run directory: {error}")))?;
        let cannot = |why: &dyn std::fmt::Display| {
            RunError::new(format!("cannot use the directory {}: {why}", path.display()))
        };
        if path.to_str().is_none() {
            return Err(cannot(&"its path is not UTF-8"));
        }
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&path)
            .map_err(|error| cannot(&error))?;
        let lock = File::open(&path).map_err(|error| cannot(&error))?;
        // A file system that has no locks is no reason to refuse.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(cannot(&"another run is using it").with_detail([
                "wait for it, or if it was kept running, end it with `resverify stop DIR`".into(),
            ]));
        }
        Ok(Self { path, lock })
    }

    /// A path that leads to the directory even after a rename, for this process alone.
    pub(crate) fn lasting_path(&self) -> PathBuf {
        path_of(&self.lock)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

/// The kernel's link to an open file.
pub(crate) fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Makes a folder with a new name inside `parent`, for its owner alone.
pub(crate) fn private_folder(prefix: &str, parent: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new()
        .prefix(prefix)
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(std::path::absolute(parent)?)
}

/// The files that a target's path or pattern stands for.
pub(crate) fn log_source(dir: &Path, pattern: &str) -> LogSource {
    // The directory's own name is no pattern, whatever it holds.
    let (base, rest) = match Path::new(pattern).strip_prefix(dir) {
        Ok(rest) => (dir, rest.to_string_lossy()),
        Err(_) if pattern.starts_with('/') => {
            (Path::new("/"), pattern.trim_start_matches('/').into())
        }
        Err(_) => (dir, pattern.into()),
    };
    if rest.contains(['*', '?', '[']) {
        LogSource::Glob { base: base.into(), pattern: rest.into() }
    } else {
        LogSource::File(base.join(&*rest))
    }
}

/// Ends each old log in `dir` with `line`, which no program would write. Without it, a log that
/// is emptied and filled with the very same lines again would look unchanged.
pub(super) fn append_separator(dir: &Path, sources: &[LogSource], line: &str) {
    let is_old = |path: &PathBuf| {
        path.starts_with(dir) && fs::metadata(path).is_ok_and(|file| file.len() > 0)
    };
    for path in sources.iter().flat_map(LogSource::paths).filter(is_old) {
        let _ = append(&path).and_then(|mut file| file.write_all(format!("\n{line}\n").as_bytes()));
    }
}
