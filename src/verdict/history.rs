//! Judges a stored history again.

use std::fmt::Display;
use std::ops::ControlFlow;

use serde::Deserialize;

use super::checker::Checker;
use super::event::{Entry, RunError};
use super::upgrade::Upgrade;
use super::{FORMAT, Verdict};

impl Verdict {
    /// Judges the contents of a `history.jsonl`, as the run that wrote it did.
    ///
    /// A history that is cut short, damaged or of a newer format gives
    /// [`Outcome::Error`](super::Outcome::Error), and the verdict displays which. So does that of
    /// a command with several runs, since it only lists them: judge the one in each run's folder.
    pub fn from_history(history: impl AsRef<[u8]>) -> Self {
        let mut replay = Replay::default();
        let _ = history
            .as_ref()
            .split_inclusive(|byte| *byte == b'\n')
            .try_for_each(|line| replay.take(line));
        replay.finish(|_| None)
    }
}

/// Judges a history line by line, so that it need not be held whole.
#[derive(Default)]
pub(crate) struct Replay {
    upgrade: Upgrade,
    checker: Checker,
    read_error: Option<RunError>,
}

impl Replay {
    /// Takes the next line, with its newline. Breaks at a line that cannot be read.
    pub(crate) fn take(&mut self, line: &[u8]) -> ControlFlow<()> {
        match parse(line, self.checker.entries() + 1) {
            Ok(mut entry) => {
                self.upgrade.apply(&mut entry.event);
                self.checker.apply(entry);
                ControlFlow::Continue(())
            }
            Err(why) => {
                self.read_error = Some(RunError::new(why));
                ControlFlow::Break(())
            }
        }
    }

    /// If the history lists several runs, `judge` gives the verdict of each by its name.
    pub(crate) fn finish(self, judge: impl FnMut(&str) -> Option<Verdict>) -> Verdict {
        self.checker.finish(self.read_error, judge)
    }
}

fn parse(line: &[u8], number: u64) -> Result<Entry, String> {
    if !line.ends_with(b"\n") {
        return Err(format!("the history is cut short in line {number}"));
    }
    if number == 1 {
        check_format(line)?;
    }
    let damaged = |why: &dyn Display| format!("line {number} of the history is damaged: {why}");
    // Checking the encoding once is faster than for each string.
    let line = str::from_utf8(line).map_err(|error| damaged(&error))?;
    serde_json::from_str(line).map_err(|error| damaged(&error))
}

/// Reads the version alone, since all else may differ in a newer format.
pub(super) fn check_format(json: &[u8]) -> Result<(), String> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u64,
    }

    match serde_json::from_slice(json) {
        Ok(Versioned { format }) if (1..=FORMAT.into()).contains(&format) => Ok(()),
        Ok(Versioned { format }) => Err(format!(
            "the file has format {format}, and this resverify reads only up to format {FORMAT}: \
             use a newer one"
        )),
        Err(error) => Err(format!("the file is no history or verdict of resverify: {error}")),
    }
}
