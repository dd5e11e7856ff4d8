//! Why the library could give no verdict.

use std::fmt;

/// A mistake in what the library was given, or a program that it cannot run.
///
/// A system that does not start is no such error. It gives a verdict whose outcome is
/// [`Outcome::Error`](crate::Outcome::Error).
///
/// ```
/// let error = resverify::Rules::new().unit("m", "milli").unwrap_err();
/// assert_eq!(error.to_string(), "the factor of the unit `m` must be a number above zero, not `milli`");
/// ```
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What sort of [`Error`] it is.
///
/// ```
/// use resverify::{ErrorKind, Run};
///
/// let error = Run::new("sim").program("no-such-program").verify().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::ProgramMissing);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A bad rule, value, variable, target or scenario. Nothing was started.
    InvalidInput,
    /// The `resverify` program was not found.
    ProgramMissing,
    /// A file could not be read or made, or the program ended without a verdict.
    Io,
}

impl Error {
    pub(super) fn new(kind: ErrorKind, message: String) -> Self {
        Self { kind, message }
    }

    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// `unwrap` and `?` in a test show this, so the message keeps its lines.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)
    }
}
