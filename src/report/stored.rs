//! Reads back what a run stored.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Take};
use std::path::{Path, PathBuf};

use super::HISTORY;
use crate::verdict::Verdict;
use crate::verdict::event::{About, RunError};
use crate::verdict::history::Replay;

const LIMIT: u64 = 2 << 30;

/// Judges a run directory, a `history.jsonl` or a `verdict.json`. An error names the file.
pub(crate) fn open(path: &Path) -> io::Result<Verdict> {
    let file = if path.is_dir() { path.join(HISTORY) } else { path.into() };
    let is_verdict = file.extension().is_some_and(|extension| extension == "json");
    let verdict = if is_verdict { verdict(&file) } else { judge(&file) };
    let cannot = |error: io::Error| {
        io::Error::new(error.kind(), format!("cannot read {}: {error}", file.display()))
    };
    let (verdict, dir) = (verdict.map_err(cannot)?, directory_of(path));
    let has_moved =
        Path::new(&verdict.findings.about.dir).canonicalize().ok() != dir.canonicalize().ok();
    Ok(if has_moved { verdict.hunt_moved_to(&dir.to_string_lossy()) } else { verdict })
}

/// The run directory that `path` is, or is in.
pub(crate) fn directory_of(path: &Path) -> PathBuf {
    let dir = if path.is_dir() { Some(path) } else { path.parent() };
    Path::new(".").join(dir.unwrap_or(path)).components().collect()
}

fn verdict(path: &Path) -> io::Result<Verdict> {
    let mut json = Vec::new();
    read(path, |file| file.read_to_end(&mut json).map(drop))?;
    let unreadable = |why| Verdict::of_error(About::default(), RunError::new(why));
    Ok(Verdict::from_json(&json).unwrap_or_else(unreadable))
}

/// Judges a history, with those of any runs that it lists, which lie in folders beside it.
pub(crate) fn judge(history: &Path) -> io::Result<Verdict> {
    let of_run = |name: &str| {
        let run = replay(&history.with_file_name(name).join(HISTORY)).ok()?;
        Some(run.finish(|_| None))
    };
    Ok(replay(history)?.finish(of_run))
}

fn replay(history: &Path) -> io::Result<Replay> {
    let (mut replay, mut line) = (Replay::default(), Vec::new());
    read(history, |file| {
        let mut lines = BufReader::with_capacity(1 << 17, file);
        while lines.read_until(b'\n', &mut line)? > 0 && replay.take(&line).is_continue() {
            line.clear();
        }
        Ok(())
    })?;
    Ok(replay)
}

fn read(path: &Path, with: impl FnOnce(&mut Take<File>) -> io::Result<()>) -> io::Result<()> {
    let mut file = File::open(path)?.take(LIMIT + 1);
    if file.get_ref().metadata()?.len() <= LIMIT {
        with(&mut file)?;
        // A pipe has no length.
        if file.limit() > 0 {
            return Ok(());
        }
    }
    Err(io::Error::other(format!("it is larger than the limit of {} GiB", LIMIT >> 30)))
}
