//! Judges a stored history again.

use std::fmt::Display;

use serde::Deserialize;

use super::checker::Checker;
use super::event::{Entry, RunError};
use super::{FORMAT, Verdict};

impl Verdict {
    /// Judges the contents of a `history.jsonl`, as the run that wrote it did.
    ///
    /// A history that is cut short, damaged or of a newer format gives
    /// [`Outcome::Error`](super::Outcome::Error), and the verdict displays which. So does that of
    /// a command with several runs, since it only lists them: judge the one in each run's folder.
    pub fn from_history(history: impl AsRef<[u8]>) -> Self {
        Self::from_histories(history.as_ref(), |_| None)
    }

    /// If `history` lists several runs, `read` gives the history of each by its name.
    pub(crate) fn from_histories(
        history: &[u8],
        mut read: impl FnMut(&str) -> Option<Vec<u8>>,
    ) -> Self {
        let mut checker = Checker::default();
        let trouble = replay(history, &mut checker).err();
        checker.finish(trouble.map(RunError::new), |name| read(name).map(Self::from_history))
    }
}

fn replay(history: &[u8], checker: &mut Checker) -> Result<(), String> {
    let mut rest = history;
    let mut number = 0;
    while !rest.is_empty() {
        number += 1;
        let end = memchr::memchr(b'\n', rest);
        let end = end.ok_or_else(|| format!("the history is cut short in line {number}"))?;
        let line;
        (line, rest) = rest.split_at(end + 1);
        if number == 1 {
            check_format(line)?;
        }
        let damaged = |why: &dyn Display| format!("line {number} of the history is damaged: {why}");
        // Checking the encoding once is faster than for each string.
        let line = str::from_utf8(line).map_err(|error| damaged(&error))?;
        checker.apply(serde_json::from_str::<Entry>(line).map_err(|error| damaged(&error))?);
    }
    Ok(())
}

/// Reads the version alone, since all else may differ in a newer format.
pub(super) fn check_format(json: &[u8]) -> Result<(), String> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u64,
    }

    match serde_json::from_slice(json) {
        Ok(Versioned { format }) if format == u64::from(FORMAT) => Ok(()),
        Ok(Versioned { format }) => Err(format!(
            "the file has format {format}, and this resverify reads only up to format {FORMAT}: \
             use a newer one"
        )),
        Err(error) => Err(format!("the file is no history or verdict of resverify: {error}")),
    }
}
