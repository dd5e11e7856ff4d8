//! Writes and removes the reports in a run directory.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::{HISTORY, JUNIT, PAGE, VERDICT, html, junit, stored};
use crate::verdict::Verdict;
use crate::verdict::event::{Entry, Event, RunError};

type Render = fn(&Verdict) -> io::Result<String>;

/// The files that every run leaves beside its history. The verdict is written last, so that no
/// PASS is on disk while another report can still fail.
const FILES: [(&str, Render); 3] = [
    (JUNIT, junit::render),
    (PAGE, html::render),
    (VERDICT, |verdict| Ok(verdict.to_json() + "\n")),
];

/// Removes an earlier run's reports, which would be mistaken for those of a run that is killed.
pub(crate) fn remove_all(dir: &Path) {
    for (name, _) in FILES {
        remove(&dir.join(name));
    }
}

/// Removes a report, or if its folder does not allow that, empties it.
pub(crate) fn remove(path: &Path) {
    if fs::remove_file(path).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
        let flags = nix::libc::O_NOFOLLOW | nix::libc::O_NONBLOCK;
        let _ = File::options().write(true).truncate(true).custom_flags(flags).open(path);
    }
}

/// Writes every report that can be written. If one cannot, the verdict becomes an error, and
/// the others and the history say so.
pub(crate) fn write_all(dir: &Path, verdict: Verdict) -> Verdict {
    write_all_with(dir, verdict, |_| Vec::new())
}

/// As [`write_all`]. `others` writes further reports, and returns its failures.
pub(crate) fn write_all_with(
    dir: &Path,
    verdict: Verdict,
    others: impl Fn(&Verdict) -> Vec<RunError>,
) -> Verdict {
    let write_one = |(name, render): (&str, Render), verdict: &Verdict| {
        write(&dir.join(name), render(verdict)).err()
    };
    let mut errors = others(&verdict);
    if errors.is_empty() {
        errors.extend(FILES.into_iter().find_map(|file| write_one(file, &verdict)));
    }
    if errors.is_empty() {
        return verdict;
    }
    remove_all(dir);
    let history = dir.join(HISTORY);
    let amended = add_errors(&history, &errors).and_then(|()| stored::judge(&history));
    let verdict = amended.unwrap_or_else(|_| verdict.with_errors(errors));
    others(&verdict);
    for file in FILES {
        write_one(file, &verdict);
    }
    verdict
}

/// A reader sees the whole file or none of it.
fn write(path: &Path, text: io::Result<String>) -> Result<(), RunError> {
    let partial = path.with_added_extension("partial");
    let written = text.and_then(|text| fs::write(&partial, text));
    written.and_then(|()| fs::rename(&partial, path)).map_err(|error| {
        let _ = fs::remove_file(&partial);
        RunError::cannot_write(path, &error)
    })
}

/// Puts `errors` before the end of a complete history. If that fails halfway, as on a full disk,
/// the history is cut short, which is an error too.
fn add_errors(history: &Path, errors: &[RunError]) -> io::Result<()> {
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
