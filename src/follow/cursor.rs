//! A position in a log's content, and the splitting of what follows it into lines.
//!
//! A cursor belongs to the content and not to the file, so that it can move on to a copy.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Instant;

use memchr::{memchr, memchr_iter, memrchr};

use super::{Block, Found, LINE_LIMIT, clean};

/// How many bytes are kept from the start and from before the offset, to recognise the content.
const SAMPLE: usize = 1024;
/// The bytes read at once: few enough to stay in the processor's cache between scans.
const CHUNK: usize = 128 * 1024;

// Only a line that spans chunks is measured against the limit.
const _: () = assert!(CHUNK <= LINE_LIMIT);

/// The line at the cursor.
#[derive(Clone, Default)]
enum LineState {
    #[default]
    NotBegun,
    Begun {
        bytes: Vec<u8>,
        /// How many marks it was begun before.
        marks: u8,
        after: Instant,
    },
    TooLong {
        after: Instant,
    },
    /// Its beginning does not count, so neither does the rest.
    Skipped,
}

/// The outcome of one read.
pub(super) enum ReadOutcome {
    Read(usize),
    /// The file ends sooner than its length said.
    End,
    /// The file no longer holds what was read from it.
    Replaced,
}

#[derive(Clone, Default)]
pub(super) struct Cursor {
    offset: u64,
    /// The newlines before `offset`, except those in `uncounted`.
    newlines: u64,
    /// Skipped content, whose lines are counted only once a later line needs its number.
    uncounted: Range<u64>,
    head: Vec<u8>,
    tail: Vec<u8>,
    line: LineState,
    /// Lines that begin before this offset were begun before the mark.
    mark: u64,
}

impl Cursor {
    /// A cursor past the first `length` bytes, and past the rest of a line that they leave open.
    pub fn after(file: &File, length: u64) -> io::Result<Self> {
        let tail = sample_before(file, length)?;
        if tail.len() as u64 != length.min(SAMPLE as u64) {
            // It was truncated just now, so all that it holds is new.
            return Ok(Self::default());
        }
        let open_line = tail.last().is_some_and(|last| !matches!(last, b'\n' | 0));
        Ok(Self {
            offset: length,
            uncounted: 0..length,
            head: sample_before(file, length.min(SAMPLE as u64))?,
            tail,
            line: if open_line { LineState::Skipped } else { LineState::NotBegun },
            ..Self::default()
        })
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Whether `file` holds the content that this cursor has seen. If so, the head may grow.
    pub fn recognises(&mut self, file: &File) -> io::Result<bool> {
        let head = sample_before(file, SAMPLE as u64)?;
        let same = head.starts_with(&self.head) && sample_before(file, self.offset)? == self.tail;
        if same {
            self.head = head;
        }
        Ok(same)
    }

    /// Whether the two contents agree as far as both heads go.
    pub fn starts_like(&self, other: &Self) -> bool {
        let shared = self.head.len().min(other.head.len());
        shared > 0 && self.head[..shared] == other.head[..shared]
    }

    /// Whether `file`, of `length` bytes, agrees with as much of the tail as it can hold.
    pub fn tail_agrees(&self, file: &File, length: u64) -> io::Result<bool> {
        let start = self.offset - self.tail.len() as u64;
        let shared = length.min(self.offset).saturating_sub(start) as usize;
        Ok(sample_before(file, start + shared as u64)?.ends_with(&self.tail[..shared]))
    }

    pub fn forget_head_past(&mut self, length: u64) {
        self.head.truncate(length.min(SAMPLE as u64) as usize);
    }

    /// Sets the mark at `length`, the present end of the content.
    pub fn mark(&mut self, length: u64) {
        self.mark = length;
        if let LineState::Begun { marks, .. } = &mut self.line {
            *marks = marks.saturating_add(1);
        }
    }

    /// If a line is unfinished, a moment at which it had not been begun.
    pub fn unfinished_after(&self) -> Option<Instant> {
        match self.line {
            LineState::Begun { after, .. } | LineState::TooLong { after } => Some(after),
            LineState::NotBegun | LineState::Skipped => None,
        }
    }

    /// Reads one chunk, no further than `end`.
    pub fn read_chunk(
        &mut self,
        file: &File,
        end: u64,
        buffer: &mut Vec<u8>,
        output: &mut LineSink<'_>,
    ) -> io::Result<ReadOutcome> {
        if !self.uncounted.is_empty() {
            let wanted = (self.uncounted.end - self.uncounted.start).min(CHUNK as u64) as usize;
            let old = read_at(file, self.uncounted.start, sized(buffer, wanted))?;
            self.newlines += count_newlines(old);
            self.uncounted.start += wanted as u64;
            return Ok(ReadOutcome::Read(wanted));
        }
        let before_mark = self.offset < self.mark;
        let end = if before_mark { end.min(self.mark) } else { end };
        let wanted = (end - self.offset).min(CHUNK as u64) as usize;
        // The tail is read again in the same call, so that no truncation can slip in between.
        let known = self.tail.len();
        let start = self.offset - known as u64;
        let bytes = read_at(file, start, sized(buffer, known + wanted))?;
        let same_head = start > 0 || bytes.iter().zip(&self.head).all(|(a, b)| a == b);
        if !same_head || !bytes.starts_with(&self.tail) {
            return Ok(ReadOutcome::Replaced);
        }
        let new = &bytes[known..];
        if new.is_empty() {
            return Ok(ReadOutcome::End);
        }
        self.split(new, before_mark, output);
        self.offset += new.len() as u64;
        bytes[bytes.len().saturating_sub(SAMPLE)..].clone_into(&mut self.tail);
        Ok(ReadOutcome::Read(new.len()))
    }

    /// Delivers the line that never got its newline, if there is one.
    pub fn flush(&mut self, output: &mut LineSink<'_>) {
        if let LineState::Begun { bytes, marks, .. } = &self.line {
            let text = clean(bytes);
            (output.sink)(Found::Unfinished(Block {
                file: output.file,
                first_line: self.newlines + 1,
                text: text.trim_end_matches('\r'),
                before_mark: *marks > 0,
                before_two_marks: *marks > 1,
            }));
        }
        if self.unfinished_after().is_some() {
            self.line = LineState::Skipped;
        }
    }

    fn split(&mut self, mut bytes: &[u8], before_mark: bool, output: &mut LineSink<'_>) {
        if !matches!(self.line, LineState::NotBegun) {
            let Some(newline) = memchr(b'\n', bytes) else {
                return self.extend_line(bytes, before_mark, output);
            };
            self.extend_line(&bytes[..newline], before_mark, output);
            if let LineState::Begun { mut bytes, marks, .. } = std::mem::take(&mut self.line) {
                bytes.push(b'\n');
                self.deliver(&bytes, marks, output);
            }
            self.newlines += 1;
            bytes = &bytes[newline + 1..];
        }
        let (whole, rest) = bytes.split_at(memrchr(b'\n', bytes).map_or(0, |last| last + 1));
        if !whole.is_empty() {
            self.deliver(whole, before_mark.into(), output);
            self.newlines += count_newlines(whole);
        }
        self.extend_line(rest, before_mark, output);
    }

    fn extend_line(&mut self, mut part: &[u8], before_mark: bool, output: &mut LineSink<'_>) {
        if matches!(self.line, LineState::NotBegun) {
            // The hole that a writer leaves after a truncation is no part of its next line.
            let Some(start) = part.iter().position(|byte| *byte != 0) else {
                return;
            };
            part = &part[start..];
            self.line = LineState::Begun {
                bytes: Vec::new(),
                marks: before_mark.into(),
                after: output.written_after,
            };
        }
        if let LineState::Begun { bytes, after, .. } = &mut self.line {
            if bytes.len() + part.len() <= LINE_LIMIT {
                bytes.extend_from_slice(part);
            } else {
                self.line = LineState::TooLong { after: *after };
                (output.sink)(Found::Cut { file: output.file, line: self.newlines + 1 });
            }
        }
    }

    fn deliver(&self, lines: &[u8], marks: u8, output: &mut LineSink<'_>) {
        (output.sink)(Found::Lines(Block {
            file: output.file,
            first_line: self.newlines + 1,
            text: &clean(lines),
            before_mark: marks > 0,
            before_two_marks: marks > 1,
        }));
    }
}

/// Where a cursor's lines go, and what is known of them.
pub(super) struct LineSink<'a> {
    pub file: &'a Path,
    /// Nothing past the cursor had been written at this moment.
    pub written_after: Instant,
    pub sink: &'a mut dyn FnMut(Found<'_>),
}

/// The bytes just before `end`; fewer if the file is shorter than that.
pub(super) fn sample_before(file: &File, end: u64) -> io::Result<Vec<u8>> {
    let length = end.min(SAMPLE as u64);
    Ok(read_at(file, end - length, &mut [0; SAMPLE][..length as usize])?.to_vec())
}

/// Grows `buffer` only as far as is needed, since most passes find a few lines.
fn sized(buffer: &mut Vec<u8>, length: usize) -> &mut [u8] {
    if buffer.len() < length {
        *buffer = vec![0; length];
    }
    &mut buffer[..length]
}

fn read_at<'b>(file: &File, offset: u64, buffer: &'b mut [u8]) -> io::Result<&'b [u8]> {
    loop {
        match file.read_at(buffer, offset) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return Ok(&buffer[..result?]),
        }
    }
}

fn count_newlines(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}
