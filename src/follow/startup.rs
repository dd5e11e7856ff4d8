//! Keeps what an instance logged as it started, for runs that attach to it later.

use std::path::PathBuf;

use super::{Block, Found, Reader};

/// The most bytes that are kept.
const LIMIT: usize = 1 << 20;

#[derive(Default)]
pub(super) struct StartupLines {
    /// Each with its file and the number of its first line.
    blocks: Vec<(PathBuf, u64, String)>,
    bytes: usize,
    is_complete: bool,
}

impl StartupLines {
    pub(super) fn add(&mut self, block: &Block<'_>) {
        self.bytes = self.bytes.saturating_add(block.text.len());
        if !self.is_complete && self.bytes <= LIMIT {
            self.blocks.push((block.file.into(), block.first_line, block.text.into()));
        }
    }

    /// Later lines are about a run's values, and must not count for another run.
    pub(super) fn end(&mut self) {
        self.is_complete = true;
    }

    pub(super) fn replay(&self, reader: &mut impl Reader) {
        for (file, first_line, text) in &self.blocks {
            let first_line = *first_line;
            let block =
                Block { file, first_line, text, before_mark: true, before_two_marks: false };
            reader.found(&Found::Lines(block));
        }
    }
}
