//! Why lines of a file may have been missed.

use std::io;

/// Its text completes "lines of FILE may be lost: ".
#[derive(Debug, thiserror::Error)]
pub(crate) enum LossReason {
    #[error("it was truncated, so lines written just before that may be missing")]
    Truncated,
    #[error("it is taken for a copy, but may be an earlier log with the same lines")]
    UncertainCopy,
    #[error("it was rotated away, and closed before its last line was read")]
    ClosedEarly,
    #[error("it cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("it is not a regular file")]
    NotRegularFile,
    #[error("it is no valid pattern: {0}")]
    InvalidPattern(&'static str),
}
