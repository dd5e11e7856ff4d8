//! Judges a stored history again.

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
