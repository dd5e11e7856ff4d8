//! A run of lines, and the search for those that match a pattern.

use std::path::Path;

use memchr::{memchr, memchr_iter, memrchr};
use regex::Regex;

/// Consecutive lines of one file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block<'a> {
    pub file: &'a Path,
    /// The number of the first line in its file, from 1.
    pub first_line: u64,
    /// The lines, after [`clean`](super::clean()).
    pub text: &'a str,
    /// These lines were begun before the latest mark.
    pub before_mark: bool,
    /// This line was unfinished at two marks, so it is older than either.
    pub before_two_marks: bool,
}

impl<'a> Block<'a> {
    /// The number and text of each line that matches on its own.
    ///
    /// `pattern` must be compiled with `multi_line`: one search over the block finds the
    /// candidates, so unrelated lines cost nothing each.
    pub(crate) fn matching(&self, pattern: &Regex) -> impl Iterator<Item = (u64, &'a str)> {
        let text = self.text;
        let bytes = text.as_bytes();
        let mut number = self.first_line;
        let mut start = 0;
        // Lines that start before this offset are tried one by one.
        let mut candidates_end = if needs_single_lines(pattern) { text.len() } else { 0 };
        std::iter::from_fn(move || {
            while start < text.len() {
                if start >= candidates_end {
                    let hit = pattern.find_at(text, start)?;
                    candidates_end = hit.end().max(hit.start() + 1);
                    let passed = &bytes[start..hit.start()];
                    number += memchr_iter(b'\n', passed).count() as u64;
                    start += memrchr(b'\n', passed).map_or(0, |newline| newline + 1);
                    continue;
                }
                let end = memchr(b'\n', &bytes[start..]).map_or(text.len(), |at| start + at);
                let line = (number, &text[start..end]);
                number += 1;
                start = end + 1;
                if pattern.is_match(line.1) {
                    return Some(line);
                }
            }
            None
        })
    }
}

/// Whether the pattern may anchor to the ends of the text, which a search of the block would miss.
fn needs_single_lines(pattern: &Regex) -> bool {
    let source = pattern.as_str();
    let turns_a_flag_off = source.split("(?").skip(1).any(|group| {
        group.trim_start_matches(|flag: char| flag.is_ascii_alphabetic()).starts_with('-')
    });
    turns_a_flag_off || source.contains(r"\A") || source.contains(r"\z")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_a_search_of_each_line_finds() {
        let patterns = [
            "mem=8",
            "^mem=8$",
            r"mem=\s*8",
            r"\Amem",
            r"8\z",
            "(?-m)^é",
            "(?i-m:^MEM)",
            "",
            "^$",
            "$",
            "[^x]*8",
            r"\bmem\b",
            r"\n",
            "(?s)mem.*8",
        ];
        let texts = ["mem=\n8\n\nxmem=8\nmem=8\né mem= 8\nlast\n", "a\nmem=8", "\n", ""];
        for (source, text) in patterns.iter().flat_map(|p| texts.map(|text| (p, text))) {
            let pattern = regex::RegexBuilder::new(source).multi_line(true).build().unwrap();
            let block = Block {
                file: Path::new("log"),
                first_line: 7,
                text,
                before_mark: false,
                before_two_marks: false,
            };
            let expected: Vec<_> =
                (7..).zip(text.lines()).filter(|(_, line)| pattern.is_match(line)).collect();
            let found: Vec<_> = block.matching(&pattern).collect();
            assert_eq!(found, expected, "{source:?} in {text:?}");
        }
    }
}
