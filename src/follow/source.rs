//! Which files a follower reads, and which folders they may appear in.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::loss::LossReason;

/// One file, or all that match a pattern. Neither they nor their folders need exist yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum LogSource {
    File(PathBuf),
    /// `base` is literal. `pattern` is relative to it, and may have wildcards in any part.
    Glob {
        base: PathBuf,
        pattern: String,
    },
}

impl LogSource {
    /// The regular files that match now, in order of name.
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        let listing = Listing::of(std::slice::from_ref(self));
        listing.files.into_iter().map(|(path, _)| path).collect()
    }
}

/// What some sources match at one moment.
#[derive(Default)]
pub(super) struct Listing {
    pub files: Vec<(PathBuf, Metadata)>,
    /// The folders in which a change would alter `files`. Some may not exist.
    pub folders: Vec<PathBuf>,
    /// The places that could not be looked at, each with the reason.
    pub problems: Vec<(PathBuf, LossReason)>,
}

impl Listing {
    pub fn of(sources: &[LogSource]) -> Self {
        let mut listing = Self::default();
        for source in sources {
            match source {
                LogSource::File(path) => listing.add_file(path, true),
                LogSource::Glob { base, pattern } => {
                    let parts: Vec<_> = Path::new(pattern).iter().collect();
                    listing.walk(base, &parts);
                }
            }
        }
        listing.files.sort_by(|a, b| a.0.cmp(&b.0));
        listing.files.dedup_by(|a, b| a.0 == b.0);
        listing
    }

    fn walk(&mut self, path: &Path, parts: &[&OsStr]) {
        let Some((part, rest)) = parts.split_first() else {
            return self.add_file(path, false);
        };
        let text = part.to_string_lossy();
        if !text.contains(['*', '?', '[']) {
            return self.walk(&path.join(part), rest);
        }
        let pattern = match glob::Pattern::new(&text) {
            Ok(pattern) => pattern,
            Err(error) => {
                let why = LossReason::InvalidPattern(error.msg);
                return self.problems.push((path.join(part), why));
            }
        };
        self.folders.push(path.to_owned());
        let entries = match fs::read_dir(or_current(path)) {
            Ok(entries) => entries,
            Err(error) => return self.add_problem(path, error),
        };
        let any_depth = text == "**";
        if any_depth && !rest.is_empty() {
            self.walk(path, rest);
        }
        for entry in entries.flatten() {
            let name = entry.file_name();
            // `file_type` does not follow links, so `**` cannot go round in a circle.
            if any_depth && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.walk(&path.join(name), parts);
            } else if (!any_depth || rest.is_empty()) && pattern.matches(&name.to_string_lossy()) {
                self.walk(&path.join(name), rest);
            }
        }
    }

    fn add_file(&mut self, path: &Path, named_outright: bool) {
        self.folders.extend(path.parent().map(Path::to_owned));
        match fs::metadata(path) {
            Ok(metadata) if metadata.is_file() => self.files.push((path.to_owned(), metadata)),
            Ok(_) if named_outright => {
                self.problems.push((path.to_owned(), LossReason::NotRegularFile));
            }
            Ok(_) => {}
            Err(error) => self.add_problem(path, error),
        }
    }

    fn add_problem(&mut self, path: &Path, error: io::Error) {
        if !is_absent(&error) {
            self.problems.push((path.to_owned(), LossReason::Unreadable(error)));
        }
    }

    /// The existing folders to watch, with those that links lead to.
    pub fn into_watchable(self) -> Vec<PathBuf> {
        let link_targets = self
            .files
            .iter()
            .filter(|(path, _)| path.is_symlink())
            .filter_map(|(path, _)| fs::canonicalize(path).ok());
        let mut places = self.folders;
        places.dedup();
        places.extend(link_targets);
        let mut folders: Vec<_> = places
            .iter()
            .filter_map(|place| place.ancestors().map(or_current).find(|path| path.is_dir()))
            .map(Path::to_owned)
            .collect();
        folders.sort();
        folders.dedup();
        folders
    }
}

pub(super) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn or_current(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}
