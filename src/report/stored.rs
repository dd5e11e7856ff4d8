//! Reads back what a run stored, and adds the errors that come after its history has ended.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take, Write};
use std::path::Path;

use super::HISTORY;
use crate::verdict::Verdict;
use crate::verdict::event::{About, Entry, Event, RunError};
use crate::verdict::history::Replay;

const LIMIT: u64 = 2 << 30;

/// Reads a `verdict.json`.
pub(crate) fn verdict(path: &Path) -> io::Result<Verdict> {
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

/// Puts `errors` before the end of a complete history. If that fails halfway, as on a full disk,
/// the history is cut short, which is an error too.
pub(super) fn add_errors(history: &Path, errors: &[RunError]) -> io::Result<()> {
    /// Far longer than the line that ends a history.
    const TAIL: u64 = 1024;
    let mut file = File::options().read(true).append(true).open(history)?;
    let length = file.metadata()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(TAIL)))?;
    let mut tail = Vec::new();
    (&file).take(length.min(TAIL)).read_to_end(&mut tail)?;
    let last = tail.split_inclusive(|byte| *byte == b'\n').next_back().unwrap_or_default();
    let end: Entry = serde_json::from_slice(last)?;
    let Event::RunEnded { entries } = end.event else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    file.set_len(length - last.len() as u64)?;
    let ended = Event::RunEnded { entries: entries.saturating_add(errors.len() as u64) };
    for event in errors.iter().cloned().map(Event::Erred).chain([ended]) {
        let line = serde_json::to_string(&Entry { event, ..end.clone() })? + "\n";
        file.write_all(line.as_bytes())?;
    }
    Ok(())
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
