//! The record by which `stop` finds the orchestrator that `--keep-running` left behind.

use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::identity::Identity;

/// How long the keeper may take to stop its components.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
struct Keeper {
    process: Identity,
    /// Ids and start times both begin again at each boot.
    boot: String,
}

/// Records this process as the keeper of the run in `dir`.
pub(crate) fn register(dir: &Path) -> io::Result<()> {
    let process = Identity::of(std::process::id().cast_signed()).ok_or(io::ErrorKind::NotFound)?;
    fs::write(record(dir), serde_json::to_vec(&Keeper { process, boot: boot() })?)
}

pub(crate) fn unregister(dir: &Path) {
    let _ = fs::remove_file(record(dir));
}

/// Ends the keeper of the run in `dir` and waits for it. False if there is none.
pub(crate) fn stop(dir: &Path) -> io::Result<bool> {
    let keeper: Keeper = match fs::read(record(dir)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        read => serde_json::from_slice(&read?)?,
    };
    if keeper.boot != boot() || !keeper.process.is_running() || !holds(keeper.process, dir)? {
        return Ok(false);
    }
    keeper.process.signal(Signal::SIGTERM)?;
    let _ = keeper.process.signal(Signal::SIGCONT);
    if keeper.process.wait(PATIENCE) {
        Ok(true)
    } else {
        Err(io::Error::other(format!("the keeper, process {}, did not end", keeper.process.pid)))
    }
}

/// Whether `process` holds the lock on `dir`. A record proves nothing: it may have been copied
/// from another run, or edited.
fn holds(process: Identity, dir: &Path) -> io::Result<bool> {
    let folder = File::open(dir)?;
    let id = |file: fs::Metadata| (file.dev(), file.ino());
    let wanted = id(folder.metadata()?);
    let has_no_locks = matches!(folder.try_lock_shared(), Err(TryLockError::Error(_)));
    drop(folder);
    let about = Path::new("/proc").join(process.pid.to_string());
    let open = match fs::read_dir(about.join("fd")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        open => open?,
    };
    Ok(open.flatten().any(|fd| {
        let info = || fs::read_to_string(about.join("fdinfo").join(fd.file_name()));
        fs::metadata(fd.path()).is_ok_and(|file| id(file) == wanted)
            && (has_no_locks || info().is_ok_and(|info| info.contains("FLOCK")))
    }))
}

fn record(dir: &Path) -> PathBuf {
    dir.join("keeper.json")
}

fn boot() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}
