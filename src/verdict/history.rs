//! Judges a stored history again.

use serde::Deserialize;

use super::checker::Checker;
use super::event::{Entry, RunError};
use super::{FORMAT, Verdict};

impl Verdict {
    /// Judges the contents of a `history.jsonl`, as the run that wrote it did.
    ///
    /// A history that is cut short, damaged or of a newer format gives
    /// [`Outcome::Error`](super::Outcome::Error), and the verdict displays which.
    pub fn from_history(history: impl AsRef<[u8]>) -> Self {
        let mut checker = Checker::default();
        let trouble = replay(history.as_ref(), &mut checker).err();
        checker.finish(trouble.map(RunError::new))
    }
}

fn replay(history: &[u8], checker: &mut Checker) -> Result<(), String> {
    for (index, line) in history.split_inclusive(|byte| *byte == b'\n').enumerate() {
        let number = index + 1;
        if !line.ends_with(b"\n") {
            return Err(format!("the history is cut short in line {number}"));
        }
        if index == 0 {
            check_format(line)?;
        }
        let entry: Entry = serde_json::from_slice(line)
            .map_err(|error| format!("line {number} of the history is damaged: {error}"))?;
        checker.apply(entry);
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
