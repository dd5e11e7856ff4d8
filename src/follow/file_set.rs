//! Keeps the set of open files in step with the disk: new names, truncations, files to close.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::copies::{CopyDetector, generation, is_rotated_name};
use super::cursor::Cursor;
use super::log_file::{Arrival, FileId, FileRole, LogFile};
use super::loss::LossReason;
use super::source::{Listing, LogSource, is_absent};

/// How many renamed or deleted files stay open for a writer that still holds them.
pub(super) const UNLISTED_LIMIT: usize = 32;
/// How often one update lists again, so that ceaseless rotation cannot hold it up.
const RELISTINGS: usize = 4;

/// The open files of one log.
pub(super) struct FileSet {
    pub sources: Vec<LogSource>,
    /// In the order of reading: a file comes before its successor.
    pub files: Vec<LogFile>,
    /// Possible losses that the caller has not been told of yet.
    pub losses: Vec<(PathBuf, LossReason)>,
    /// When the last finished pass began.
    pub read_until: Instant,
    copies: CopyDetector,
    /// The places that are known, and reported, to be unreadable.
    unreadable: HashSet<PathBuf>,
    /// The bytes to skip in files that could not be opened at the start.
    old_lengths: HashMap<FileId, u64>,
}

impl FileSet {
    pub fn new(sources: Vec<LogSource>, arrival: Arrival) -> Self {
        let mut file_set = Self {
            sources,
            files: Vec::new(),
            losses: Vec::new(),
            read_until: Instant::now(),
            copies: CopyDetector::default(),
            unreadable: HashSet::new(),
            old_lengths: HashMap::new(),
        };
        // One listing can miss a file that is being renamed, whose content would then look new.
        file_set.list(arrival);
        file_set.list(arrival);
        file_set
    }

    /// Brings names, lengths and roles up to date. A possible copy is held back for `hold_time`.
    pub fn update(&mut self, hold_time: Duration) {
        let now = Instant::now();
        self.list(Arrival::Appeared);
        let mut truncated = self.measure(now);
        // A rotation since the listing has left a file that comes before what was just measured.
        for _ in 0..RELISTINGS {
            if !truncated && self.files.iter().all(|file| file.end == file.cursor.offset()) {
                break;
            }
            let known = self.names();
            self.list(Arrival::Appeared);
            if !truncated && self.names() == known && !self.has_grown() {
                break;
            }
            truncated = self.measure(now);
        }
        for path in self.copies.decide(&mut self.files, now, hold_time) {
            self.losses.push((path, LossReason::UncertainCopy));
        }
    }

    /// Sets the mark at the ends that the latest update found.
    pub fn mark(&mut self) {
        self.copies.mark();
        for file in &mut self.files {
            file.cursor.mark(file.end);
        }
    }

    /// Closes the idlest of the files that no source matches, if there are too many.
    pub fn close_surplus(&mut self) {
        let mut unlisted: Vec<_> = self.files.iter().filter(|file| !file.listed).collect();
        if unlisted.len() <= UNLISTED_LIMIT {
            return;
        }
        // Without its original, a mirror would look like a new log.
        unlisted
            .retain(|file| !self.files.iter().any(|other| other.role == FileRole::Mirror(file.id)));
        unlisted.sort_by_key(|file| file.active_at);
        unlisted.truncate(unlisted.len().saturating_sub(UNLISTED_LIMIT));
        let mut surplus = HashSet::new();
        for file in unlisted {
            surplus.insert(file.id);
            if file.unfinished_after().is_some() || matches!(file.role, FileRole::Suspect { .. }) {
                self.losses.push((file.path.clone(), LossReason::ClosedEarly));
            }
        }
        self.files.retain(|file| !surplus.contains(&file.id));
    }

    /// Reports, once for each file, that the one at `index` cannot be read. This pass skips it.
    pub fn fail(&mut self, index: usize, error: io::Error) {
        let file = &mut self.files[index];
        file.end = file.cursor.offset();
        if !std::mem::replace(&mut file.failed, true) {
            self.losses.push((file.path.clone(), LossReason::Unreadable(error)));
        }
    }

    /// Files are measured one by one. If one has grown since, this pass might hold a line of
    /// another that was written after a line which is left for the next pass.
    fn has_grown(&self) -> bool {
        let grew = |file: &LogFile| file.handle.metadata().is_ok_and(|now| now.len() > file.end);
        self.files.len() > 1 && self.files.iter().any(grew)
    }

    /// The current name of each file. If two listings differ in these, either may have missed one.
    fn names(&self) -> Vec<Option<PathBuf>> {
        self.files.iter().map(|file| file.listed.then(|| file.path.clone())).collect()
    }

    fn list(&mut self, arrival: Arrival) {
        let Listing { files: listed, mut problems, .. } = Listing::of(&self.sources);
        let now = Instant::now();
        let mut known = HashMap::with_capacity(self.files.len());
        for file in &mut self.files {
            file.listed = false;
            known.insert(file.id, file);
        }
        let mut new = Vec::new();
        for (path, metadata) in listed {
            match known.get_mut(&FileId::of(&metadata)) {
                Some(file) => {
                    // Of several names for one file, the first that it had is preferred.
                    if !file.listed || file.first_path == path {
                        file.path = path;
                    }
                    file.listed = true;
                    file.active_at = now;
                }
                None => new.push((path, metadata)),
            }
        }
        new.sort_by_key(|(path, metadata)| (metadata.modified().ok(), Reverse(generation(path))));
        for (path, metadata) in new {
            match self.open(&path, &metadata, arrival) {
                Err(error) if !is_absent(&error) => {
                    problems.push((path, LossReason::Unreadable(error)))
                }
                _ => {}
            }
        }
        let reported = std::mem::take(&mut self.unreadable);
        for (path, why) in problems {
            if self.unreadable.insert(path.clone()) && !reported.contains(&path) {
                self.losses.push((path, why));
            }
        }
    }

    fn open(&mut self, path: &Path, listed: &Metadata, arrival: Arrival) -> io::Result<()> {
        let opened = LogFile::open(path, arrival, self.read_until).inspect_err(|_| {
            if arrival == Arrival::Skipped {
                self.old_lengths.insert(FileId::of(listed), listed.len());
            }
        });
        let Some(mut file) = opened? else {
            return Ok(());
        };
        if self.files.iter().any(|other| other.id == file.id) {
            return Ok(());
        }
        let old_length = self.old_lengths.remove(&file.id);
        if let Some(length) = old_length.or((arrival == Arrival::Skipped).then_some(file.end)) {
            file.cursor = Cursor::after(&file.handle, length)?;
        }
        // A listing can miss a generation that is being renamed, and find the next newer one.
        let successor = self.files.iter().position(|other| {
            (other.listed && is_rotated_name(path, &other.path))
                || is_older_generation(&file, other)
        });
        self.files.insert(successor.unwrap_or(self.files.len()), file);
        Ok(())
    }

    /// Takes every file's length, and says whether one was truncated.
    fn measure(&mut self, now: Instant) -> bool {
        let mut truncated = false;
        // Successors first: what was written before their last line is then within the pass too.
        for index in (0..self.files.len()).rev() {
            let result = self.files[index].measure().and_then(|intact| {
                if intact {
                    return Ok(true);
                }
                truncated = true;
                self.restart_truncated(index, now);
                self.files[index].measure()
            });
            if let Err(error) = result {
                self.fail(index, error);
            }
        }
        truncated
    }

    fn restart_truncated(&mut self, index: usize, now: Instant) {
        let file = &mut self.files[index];
        let cursor = std::mem::take(&mut file.cursor);
        if !matches!(file.role, FileRole::Copy | FileRole::Mirror(_)) {
            self.losses.push((file.path.clone(), LossReason::Truncated));
        }
        if file.is_decided() || cursor.offset() > 0 {
            self.copies.remember(file, cursor, now);
        }
        file.arrival = Arrival::Truncated;
        file.role = FileRole::Undecided;
    }
}

/// Whether both are numbered rotations of one log, and `file` is the older.
fn is_older_generation(file: &LogFile, other: &LogFile) -> bool {
    let age = |file: &LogFile| {
        let generation = generation(&file.path)?;
        Some((file.handle.metadata().ok()?.modified().ok()?, Reverse(generation)))
    };
    file.path.with_extension("") == other.path.with_extension("")
        && age(file).zip(age(other)).is_some_and(|(file, other)| file < other)
}
