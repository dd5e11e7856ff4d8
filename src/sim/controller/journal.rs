//! The controller's memory across restarts: every change, appended to one file.
//!
//! It outlives the process, not the machine: nothing is synced to disk.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use crate::sim::change::{State, StateChange};

const FILE_NAME: &str = "journal";

pub(super) struct Journal(File);

impl Journal {
    /// Takes the journal in `dir` for this process alone, and replays it.
    pub(super) fn open(dir: &Path) -> io::Result<(Self, State)> {
        fs::create_dir_all(dir)?;
        let path = dir.join(FILE_NAME);
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        if let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other("another controller has it"));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;

        // A line that a kill cut short was never answered, and must not run into the next one.
        let last_newline = bytes.iter().rposition(|&byte| byte == b'\n');
        bytes.truncate(last_newline.map_or(0, |at| at + 1));
        file.set_len(bytes.len() as u64)?;

        let mut state = State::default();
        for (line, number) in String::from_utf8_lossy(&bytes).lines().zip(1..) {
            let damaged = || io::Error::other(format!("line {number} of the journal is damaged"));
            state.apply(StateChange::parse(line).ok_or_else(damaged)?);
        }
        Ok((Self(file), state))
    }

    pub(super) fn append(&mut self, line: &str) -> io::Result<()> {
        self.0.write_all(line.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unfinished_line_is_dropped() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join(FILE_NAME);
        fs::write(&path, "update a mem 8\nupdate a mem 1").unwrap();
        let (mut journal, state) = Journal::open(dir.path()).unwrap();
        assert_eq!(state.hosts["a"]["mem"].as_str(), "8");
        journal.append("leave a\n").unwrap();
        assert_eq!(fs::read_to_string(path).unwrap(), "update a mem 8\nleave a\n");
    }
}
