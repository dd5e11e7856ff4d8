//! Views of a verdict, one file for each format.

mod document;
mod html;
pub(crate) mod job_summary;
mod junit;
mod markup;
pub(crate) mod progress;
pub(crate) mod stored;
mod templates;
pub(crate) mod terminal;
#[cfg(test)]
mod tests;
pub(crate) mod words;

use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::{fs, io};

use crate::verdict::event::RunError;
use crate::verdict::{Outcome, Verdict};

pub(crate) const HISTORY: &str = "history.jsonl";
const VERDICT: &str = "verdict.json";
const JUNIT: &str = "junit.xml";
const PAGE: &str = "report.html";

/// How much is printed: `-q`, the default, or `-v`.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

type Render = fn(&Verdict) -> io::Result<String>;

/// The files that every run leaves beside its history. The verdict is written last, so that no
/// PASS is on disk while another report can still fail.
const FILES: [(&str, Render); 3] = [
    (JUNIT, junit::render),
    (PAGE, html::render),
    (VERDICT, |verdict| Ok(verdict.to_json() + "\n")),
];

/// A round of `--repeat` that passed keeps no logs or reports.
pub(crate) fn keeps_only_history(run: &Verdict) -> bool {
    run.findings.about.round.is_some() && run.outcome() == Outcome::Pass
}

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
        let _ = fs::File::options().write(true).truncate(true).custom_flags(flags).open(path);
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
    let amended = stored::add_errors(&history, &errors).and_then(|()| stored::judge(&history));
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
