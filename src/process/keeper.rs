//! The keeper is the orchestrator that `--keep-running` leaves running. `stop` finds it by the
//! record in `keeper.json`.

use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::identity::Identity;

/// How long the keeper may take to stop its components.
const STOP_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
struct Keeper {
    process: Identity,
    /// Ids and start times both begin again at each boot.
    boot: String,
    /// What went wrong when it ended the run, line by line. The record then stays.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    failures: Vec<String>,
}

/// What `stop` found.
pub(crate) enum Stopped {
    Now,
    NothingRuns,
    /// The keeper has ended, now or earlier, and this went wrong.
    Badly(Vec<String>),
}

/// Records this process as the keeper of the run in `dir`.
pub(crate) fn register(dir: &Path) -> io::Result<()> {
    write(dir, Vec::new())
}

/// Removes the record, or if there are `failures`, leaves them in it for `stop`.
pub(crate) fn unregister(dir: &Path, failures: Vec<String>) {
    let _ = fs::remove_file(socket(dir));
    if failures.is_empty() {
        let _ = fs::remove_file(record(dir));
    } else if record(dir).exists() {
        // If this fails, `stop` still sees that the record has stayed.
        let _ = write(dir, failures);
    }
}

fn write(dir: &Path, failures: Vec<String>) -> io::Result<()> {
    let process = Identity::of(std::process::id().cast_signed()).ok_or(io::ErrorKind::NotFound)?;
    fs::write(record(dir), serde_json::to_vec(&Keeper { process, boot: boot_id(), failures })?)
}

fn read(dir: &Path) -> io::Result<Option<Keeper>> {
    match fs::read(record(dir)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => Ok(Some(serde_json::from_slice(&read?)?)),
    }
}

/// Ends the keeper of the run in `dir` and waits for it.
pub(crate) fn stop(dir: &Path) -> io::Result<Stopped> {
    let Some(Keeper { process, boot: its_boot, .. }) = read(dir)? else {
        return Ok(Stopped::NothingRuns);
    };
    let runs = its_boot == boot_id() && process.is_running() && holds_lock(process, dir)?;
    if runs {
        // It may be ending by itself.
        process.signal(Signal::SIGTERM).or_else(|error| match process.is_running() {
            true => Err(error),
            false => Ok(()),
        })?;
        let _ = process.signal(Signal::SIGCONT);
        if !process.wait(STOP_TIMEOUT) {
            let pid = process.pid;
            return Err(io::Error::other(format!("the keeper, process {pid}, did not end")));
        }
    }
    Ok(match read(dir)?.filter(|left| left.process == process) {
        Some(left) if !left.failures.is_empty() => Stopped::Badly(left.failures),
        Some(_) if runs => Stopped::Badly(vec!["the keeper died before it was done".into()]),
        None if runs => Stopped::Now,
        _ => Stopped::NothingRuns,
    })
}

/// Whether `process` holds the lock on `dir`. A record proves nothing: it may have been copied
/// from another run, or edited.
fn holds_lock(process: Identity, dir: &Path) -> io::Result<bool> {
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

pub(crate) fn record(dir: &Path) -> PathBuf {
    dir.join("keeper.json")
}

/// Where the keeper listens for `--attach`.
pub(crate) fn socket(dir: &Path) -> PathBuf {
    dir.join("keeper.sock")
}

fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}
