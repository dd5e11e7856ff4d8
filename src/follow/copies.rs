//! Tells the copy that a rotation makes from a new log, so that no line is given twice.
//!
//! Content alone cannot tell: two logs may well start alike. So a file that repeats another is a
//! copy if its name says so, or if the other is truncated at about the same time.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::cursor::{Cursor, sample_before};
use super::log_file::{Arrival, FileId, FileRole, LogFile};

/// How far apart a copy under an unrelated name and the truncation of its original may be.
pub(super) const COPY_WINDOW: Duration = Duration::from_millis(500);
const REMEMBERED: usize = 16;

/// Content that was truncated away, and may turn up in a copy.
struct TruncatedContent {
    from: FileId,
    first_path: PathBuf,
    at: Instant,
    cursor: Cursor,
    /// A copy has taken over the reading of it.
    continued: bool,
}

#[derive(Default)]
pub(super) struct CopyDetector {
    /// Newest first.
    truncated: VecDeque<TruncatedContent>,
}

impl CopyDetector {
    /// Remembers how far `file` was read before it was truncated.
    pub fn remember(&mut self, file: &LogFile, cursor: Cursor, now: Instant) {
        self.truncated.push_front(TruncatedContent {
            from: file.id,
            first_path: file.first_path.clone(),
            at: now,
            cursor,
            continued: false,
        });
    }

    /// All content that has been truncated away by now was written before the mark.
    pub fn mark(&mut self) {
        for truncated in &mut self.truncated {
            truncated.cursor.mark(u64::MAX);
        }
    }

    /// Gives a role to each file that has content and no final role, and puts copies before their
    /// originals.
    ///
    /// A suspect is held back for `hold_time`. Returns the files that are taken for copies, but
    /// may not be.
    pub fn decide(
        &mut self,
        files: &mut [LogFile],
        now: Instant,
        hold_time: Duration,
    ) -> Vec<PathBuf> {
        let mut undecided: Vec<_> = (0..files.len())
            .filter(|&index| !files[index].is_decided() && files[index].end > 0)
            .collect();
        // An original's name is shorter than its rotated forms, and it must be decided first.
        undecided.sort_by_key(|&index| files[index].path.as_os_str().len());
        let (mut continuations, mut doubtful) = (Vec::new(), Vec::new());
        for &index in &undecided {
            let role = match compare_with_others(&files[index], files) {
                Ok(ContentMatch::Rotated(original)) => {
                    let (file, other) = (&files[index], &files[original]);
                    // At equal ages, a file that came after the log was read is no predecessor.
                    let may_be_older = created(file) < created(other)
                        || (created(file) == created(other) && undecided.contains(&original));
                    let is_new = file.arrival == Arrival::Appeared
                        && !matches!(file.role, FileRole::Mirror(_));
                    if is_new && may_be_older {
                        doubtful.push(file.path.clone());
                    }
                    Ok(FileRole::Mirror(other.id))
                }
                Ok(ContentMatch::Unknown) => Ok(FileRole::Undecided),
                Ok(content_match) => self.continue_in(&mut files[index], now).map(|from| {
                    continuations.extend(from.map(|from| (files[index].id, from)));
                    let since = match files[index].role {
                        FileRole::Suspect { since } => since,
                        _ => now,
                    };
                    match (from, content_match) {
                        (Some(_), _) => FileRole::Copy,
                        (None, ContentMatch::Alike) if now - since < hold_time => {
                            FileRole::Suspect { since }
                        }
                        (None, _) => FileRole::Original,
                    }
                }),
                Err(error) => Err(error),
            };
            // The file set reports a file that cannot be read.
            files[index].role = role.unwrap_or(FileRole::Undecided);
        }
        for (copy, original) in continuations {
            let position = |id| files.iter().position(|file| file.id == id);
            if let (Some(copy), Some(original)) = (position(copy), position(original))
                && original < copy
            {
                files[original..=copy].rotate_right(1);
            }
        }
        self.truncated.truncate(REMEMBERED);
        doubtful
    }

    /// If `file` holds truncated content, moves its cursor past what was read, and names the
    /// original.
    fn continue_in(&mut self, file: &mut LogFile, now: Instant) -> io::Result<Option<FileId>> {
        for truncated in &mut self.truncated {
            let plausible = is_rotated_name(&file.path, &truncated.first_path)
                || (may_be_any_copy(file, &truncated.first_path)
                    && now - truncated.at < COPY_WINDOW);
            if truncated.from == file.id
                || !plausible
                || !truncated.cursor.starts_like(&file.cursor)
                || !truncated.cursor.tail_agrees(&file.handle, file.end)?
            {
                continue;
            }
            if truncated.continued || file.end < truncated.cursor.offset() {
                file.cursor = Cursor::after(&file.handle, file.end)?;
            } else {
                file.cursor = truncated.cursor.clone();
                // The head may have been seen further than the copy goes.
                file.cursor.forget_head_past(file.end);
                truncated.continued = true;
            }
            return Ok(Some(truncated.from));
        }
        Ok(None)
    }
}

#[derive(Clone, Copy)]
enum ContentMatch {
    Unique,
    /// It repeats the start of a file with an unrelated name.
    Alike,
    /// It repeats the start of the file at this index, under a rotated name.
    Rotated(usize),
    /// A file that it may repeat was truncated just now; the next update will tell.
    Unknown,
}

/// Compares `file` with the logs that are being read.
fn compare_with_others(file: &LogFile, files: &[LogFile]) -> io::Result<ContentMatch> {
    let mut content_match = ContentMatch::Unique;
    for (index, other) in files.iter().enumerate() {
        if !other.is_decided() || !other.cursor.starts_like(&file.cursor) {
            continue;
        }
        // A new file that was last written before the other was created is no copy, whatever it holds.
        let written = file.handle.metadata()?.modified()?;
        if file.arrival == Arrival::Appeared
            && created(other).is_some_and(|created| written < created)
        {
            continue;
        }
        // Among files that were there at the start, a rotated name may as well be an earlier log.
        let rotated =
            file.arrival != Arrival::Present && is_rotated_name(&file.path, &other.first_path);
        if !rotated && !may_be_any_copy(file, &other.first_path) {
            continue;
        }
        if sample_before(&file.handle, file.end)? == sample_before(&other.handle, file.end)? {
            if rotated {
                return Ok(ContentMatch::Rotated(index));
            }
            content_match = ContentMatch::Alike;
        } else if !other.cursor.clone().recognises(&other.handle)? {
            return Ok(ContentMatch::Unknown);
        }
    }
    Ok(content_match)
}

/// When the file was created, if the file system knows.
fn created(file: &LogFile) -> Option<SystemTime> {
    file.handle.metadata().and_then(|metadata| metadata.created()).ok()
}

/// Whether `file` could be a copy of the log at `original`, if its name need not say so.
fn may_be_any_copy(file: &LogFile, original: &Path) -> bool {
    match file.arrival {
        Arrival::Appeared => file.path != original && !is_rotated_name(original, &file.path),
        Arrival::Present => is_rotated_name(&file.path, original),
        // Some rotations shift the generations by copying each over the next.
        Arrival::Truncated => {
            file.path.file_stem() == original.file_stem()
                && generation(&file.path) > generation(original)
        }
        Arrival::Skipped => false,
    }
}

/// Whether `path` is named as a rotation of `original`: `app.log.1` or `app-old.log` for `app.log`.
pub(super) fn is_rotated_name(path: &Path, original: &Path) -> bool {
    let (Some(name), Some(base), Some(stem)) =
        (path.file_name(), original.file_name(), original.file_stem())
    else {
        return false;
    };
    let [name, base, stem] = [name, base, stem].map(|part| part.as_encoded_bytes());
    let extends = |name: &[u8], start: &[u8]| {
        matches!(name.strip_prefix(start), Some([b'.' | b'-' | b'_' | b'~', ..]))
    };
    extends(name, base)
        || name.strip_suffix(&base[stem.len()..]).is_some_and(|name| extends(name, stem))
}

/// The 2 of `app.log.2`. A higher number is an older file.
pub(super) fn generation(path: &Path) -> Option<u32> {
    path.extension()?.to_str()?.parse().ok()
}
