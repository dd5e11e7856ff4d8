//! Finds the lines of a log that come nearest to a value that no line has shown.
//!
//! Only the start and the end of what was logged since the mark are kept for that: a value is
//! mostly logged soon after its injection, and a reason for its absence last.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::path::PathBuf;

use crate::follow::Block;
use crate::secrets::Secrets;
use crate::verdict::event::Evidence;
use crate::verdict::findings::Cell;
use crate::verdict::lines::find_word;

/// How many bytes are kept at each end, but for the line that passes that.
const KEPT: usize = 128 * 1024;

const LINES: usize = 3;

/// The most bytes in the nearest part of a reply. A terminal shows that many whole.
const PART: usize = 280;

/// How many places of each word in a reply are compared.
const PLACES: usize = 200;

#[derive(Default)]
pub(crate) struct RecentLines {
    start: Vec<Piece>,
    end: VecDeque<Piece>,
    /// The bytes in `start` and in `end`.
    sizes: (usize, usize),
}

struct Piece {
    file: PathBuf,
    first_line: u64,
    text: String,
}

/// The part of a long `reply` that has most of the words in `wanted`, which may be a pattern.
pub(crate) fn nearest_part<'a>(reply: &'a str, wanted: &str, secrets: &Secrets) -> Option<&'a str> {
    // What follows a backslash is no letter of a word.
    let pieces =
        wanted.split('\\').enumerate().map(|(index, it)| it.get(index.min(1)..).unwrap_or(it));
    let words = pieces.flat_map(|it| it.split(|c: char| !c.is_alphanumeric()));
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    let around = |at: usize| secrets.slice(reply, at.saturating_sub(PART / 3)..at + PART * 2 / 3);
    let places = words.iter().flat_map(|word| reply.match_indices(word).take(PLACES));
    let score = |part: &str| {
        words.iter().filter(|it| part.contains(**it)).map(|it| it.len()).sum::<usize>()
    };
    let line = |at: usize| {
        let start = reply[..at].rfind('\n').map_or(0, |newline| newline + 1);
        Some(reply[start..].lines().next().unwrap_or_default()).filter(|line| line.len() <= PART)
    };
    places
        .map(|(at, _)| line(at).unwrap_or_else(|| around(at)))
        .min_by_key(|part| Reverse(score(part)))
}

impl RecentLines {
    pub(super) fn keep(&mut self, block: &Block<'_>) {
        if block.before_mark {
            return;
        }
        let text = block.text;
        let piece = |from: usize, to: usize| Piece {
            file: block.file.into(),
            first_line: block.first_line
                + memchr::memchr_iter(b'\n', &text.as_bytes()[..from]).count() as u64,
            text: text[from..to].into(),
        };
        let head = line_end(text, KEPT.saturating_sub(self.sizes.0));
        if head > 0 {
            self.start.push(piece(0, head));
            self.sizes.0 += head;
        }
        let tail = line_end(text, text.len().saturating_sub(KEPT)).max(head);
        if tail > head {
            self.end.clear();
            self.sizes.1 = 0;
        }
        if tail < text.len() {
            self.end.push_back(piece(tail, text.len()));
            self.sizes.1 += text.len() - tail;
        }
        while let Some(old) = self.end.pop_front_if(|old| self.sizes.1 - old.text.len() >= KEPT) {
            self.sizes.1 -= old.text.len();
        }
    }

    /// The few lines that name most of the cell, or else the last, in the order of the log.
    pub(crate) fn nearest(&self, cell: &Cell, secrets: &Secrets) -> Vec<Evidence> {
        let words = [&*cell.resource, cell.injected.as_deref().unwrap_or_default(), &*cell.worker];
        let score = |line: &str| {
            words
                .iter()
                .fold(0, |score, word| 2 * score + u8::from(find_word(line, word).is_some()))
        };
        let lines = self.start.iter().chain(&self.end).flat_map(|piece| {
            (piece.first_line..).zip(piece.text.lines()).map(move |line| (piece, line))
        });
        let mut lines: Vec<_> =
            (lines.filter(|(_, (_, text))| !text.trim().is_empty()).enumerate())
                .map(|(place, (piece, line))| (score(line.1), place, piece, line))
                .collect();
        lines.sort_unstable_by_key(|(score, place, ..)| Reverse((*score, *place)));
        let best = lines.first().map_or(0, |(score, ..)| *score);
        lines.truncate(LINES);
        // A line that only names the worker adds nothing to one that names the resource.
        lines.retain(|(score, ..)| 2 * score >= best);
        lines.sort_unstable_by_key(|(_, place, ..)| *place);
        let quote = |(_, _, piece, (number, text)): (_, _, &Piece, (u64, &str))| Evidence {
            source: format!("{}:{number}", piece.file.display()).into(),
            text: secrets.excerpt(text, &cell.resource).into(),
        };
        lines.into_iter().map(quote).collect()
    }
}

/// The first end of a line at or after `offset`, where the start of the text counts as one.
fn line_end(text: &str, offset: usize) -> usize {
    let Some(from) = offset.min(text.len()).checked_sub(1) else {
        return 0;
    };
    memchr::memchr(b'\n', &text.as_bytes()[from..]).map_or(text.len(), |at| from + at + 1)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn recent(blocks: &[&str]) -> RecentLines {
        let (mut recent, mut first_line) = (RecentLines::default(), 1);
        for text in blocks {
            recent.keep(&Block {
                file: Path::new("log"),
                first_line,
                text,
                before_mark: false,
                before_two_marks: false,
            });
            first_line += text.lines().count() as u64;
        }
        recent
    }

    fn nearest(recent: &RecentLines) -> Vec<String> {
        let (worker, resource, injected) = ("w1".into(), "mem".into(), Some("8.5".into()));
        let lines = recent
            .nearest(&Cell { worker, resource, injected, ..Cell::default() }, &Secrets::default());
        lines.iter().map(|line| format!("{} {}", line.source, line.text)).collect()
    }

    #[test]
    fn lines_that_name_the_resource_come_before_the_last() {
        let log = recent(&["w1 joined\nmemory is low\nw1 has mem: 8.5\n", "mem is odd\nidle\n"]);
        assert_eq!(nearest(&log), ["log:3 w1 has mem: 8.5", "log:4 mem is odd"]);
        assert_eq!(nearest(&recent(&["a\nb\n", "c\n\nd\n"])), ["log:2 b", "log:3 c", "log:5 d"]);
    }

    #[test]
    fn of_a_flood_only_both_ends_are_kept() {
        let flood = "nothing to see, é\n".repeat(50_000);
        let log = recent(&[&format!("mem first\n{flood}"), "mem between\n", &flood, "mem last\n"]);
        assert_eq!(nearest(&log), ["log:1 mem first", "log:100003 mem last"]);
        assert!(log.sizes.0 + log.sizes.1 < 3 * KEPT, "{:?}", log.sizes);
    }
}
