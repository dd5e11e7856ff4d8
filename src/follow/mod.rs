//! Whole lines from files that grow and rotate.
//!
//! A [`Follower`] reads in passes. Each pass first updates the set of files: it finds new files,
//! truncations and copies, and notes every file's length. Then it reads up to those lengths.
//!
//! A mark is a moment that the caller sets, such as that of an injection. Each line says whether it
//! was begun before the mark.
//!
//! What leaves no trace between two passes cannot be noticed: a file that comes and goes, lines
//! written to an empty file and truncated away, or a file refilled with the very same bytes.

mod block;
mod clean;
mod copies;
mod cursor;
mod file_set;
mod follower;
mod log;
mod log_file;
mod loss;
mod relay;
mod rotation;
mod source;
mod startup;
#[cfg(test)]
mod tests;
mod wakeups;

use std::path::Path;
use std::time::Instant;

pub(crate) use self::{
    block::Block,
    clean::clean,
    follower::Follower,
    log::{Log, Pass, Reader},
    loss::LossReason,
    relay::Relays,
    rotation::is_same_log,
    source::LogSource,
    wakeups::{ChangeListener, Wakeups},
};

/// The most bytes in a line, without its newline. A longer one is never delivered.
pub(crate) const LINE_LIMIT: usize = 512 * 1024;

/// How far a call of [`Follower::read`] got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PassStatus {
    /// Call again.
    More,
    /// The pass has reached the end that every file had at `began`.
    Done {
        began: Instant,
        /// Every byte written before this moment has been delivered in whole lines. It is earlier
        /// than `began` while a line is unfinished, or a file that may be a copy is held back.
        whole_until: Instant,
    },
}

/// What a [`Follower`] gives to its caller.
#[derive(Debug)]
pub(crate) enum Found<'a> {
    /// Whole lines, each with its newline.
    Lines(Block<'a>),
    /// A last line that never got its newline.
    Unfinished(Block<'a>),
    /// A line longer than [`LINE_LIMIT`], of which nothing is delivered.
    Cut { file: &'a Path, line: u64 },
    /// Lines of this file may have been missed.
    Lost { file: &'a Path, why: LossReason },
}
