//! One open file, known by device and inode whatever its name becomes.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Instant;

use nix::fcntl::OFlag;

use super::cursor::Cursor;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub fn of(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }
}

/// How the file was first seen with its present content. It says how likely that is a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arrival {
    /// It was there at the start, and is skipped.
    Skipped,
    /// It was there at the start, and is read.
    Present,
    Appeared,
    Truncated,
}

/// Whether a file is a log of its own or repeats another, which decides whether it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileRole {
    /// Empty, or not yet compared with the others.
    Undecided,
    /// It repeats another file under an unrelated name, and is held back for a moment.
    Suspect { since: Instant },
    /// It repeats this file under a rotated name, and is not read while it does.
    Mirror(FileId),
    /// A log in its own right.
    Original,
    /// The copy of content that was truncated away. Nobody will finish its last line.
    Copy,
}

pub(super) struct LogFile {
    pub handle: File,
    pub id: FileId,
    /// The name under which it was last seen.
    pub path: PathBuf,
    pub first_path: PathBuf,
    /// Whether a source still matches it.
    pub listed: bool,
    pub arrival: Arrival,
    pub role: FileRole,
    pub cursor: Cursor,
    /// Its length at the latest update of the file set.
    pub end: u64,
    /// When the last pass that read all of it began.
    pub read_until: Instant,
    /// When it was last seen to grow or under a matching name.
    pub active_at: Instant,
    /// Whether a failure to read it has been reported.
    pub failed: bool,
}

impl LogFile {
    /// Opens `path` at its start. It gives `None` if that is no regular file any more.
    pub fn open(path: &Path, arrival: Arrival, read_until: Instant) -> io::Result<Option<Self>> {
        // A FIFO may have taken the name since it was listed, and must not block.
        let flags = OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
        let handle = OpenOptions::new().read(true).custom_flags(flags.bits()).open(path)?;
        let metadata = handle.metadata()?;
        Ok(metadata.is_file().then(|| Self {
            handle,
            id: FileId::of(&metadata),
            path: path.to_owned(),
            first_path: path.to_owned(),
            listed: true,
            arrival,
            role: FileRole::Undecided,
            cursor: Cursor::default(),
            end: metadata.len(),
            read_until,
            active_at: Instant::now(),
            failed: false,
        }))
    }

    /// Takes the file's length, and says whether it still holds what was seen in it.
    pub fn measure(&mut self) -> io::Result<bool> {
        let length = self.handle.metadata()?.len();
        if length != self.end {
            self.active_at = Instant::now();
        }
        self.end = length;
        self.cursor.recognises(&self.handle)
    }

    pub fn is_decided(&self) -> bool {
        matches!(self.role, FileRole::Original | FileRole::Copy)
    }

    pub fn has_unread(&self) -> bool {
        self.is_decided() && self.cursor.offset() < self.end
    }

    /// Notes that the pass which `began` then is over, and gives the moment up to which all of
    /// this file has been delivered.
    pub fn end_pass(&mut self, began: Instant) -> Instant {
        match self.role {
            FileRole::Suspect { .. } => return self.read_until,
            FileRole::Undecided if self.end > 0 && !self.failed => return self.read_until,
            _ => self.read_until = began,
        }
        self.unfinished_after().unwrap_or(began)
    }

    /// If a line may yet be finished, a moment at which it had not been begun.
    pub fn unfinished_after(&self) -> Option<Instant> {
        self.cursor.unfinished_after().filter(|_| self.role == FileRole::Original)
    }
}
