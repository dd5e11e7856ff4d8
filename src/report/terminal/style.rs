//! What a stream can show, and text made safe for it.

use std::borrow::Cow;

use anstyle::AnsiColor;
use textwrap::{Options, WordSplitter};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::report::document::parts::Mark;
use crate::verdict::lines::{Plain, prefix};

/// Below this, nothing can be laid out, and the terminal is left to wrap.
const NARROWEST: usize = 24;

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Style {
    /// What each line starts with.
    pub(crate) prefix: String,
    /// The terminal's width. `None` for a pipe or a file.
    pub(crate) columns: Option<usize>,
    pub(crate) colour: bool,
    pub(crate) unicode: bool,
    /// A line can be drawn again in its place.
    pub(crate) redraws: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Emphasis {
    Normal,
    Strong,
    Faint,
    Of(Mark),
}

impl Style {
    /// The same stream's style, for a target that may have a label.
    pub(crate) fn labelled(self, label: Option<&str>) -> Self {
        let is_terminal = self.columns.is_some();
        Self {
            prefix: if is_terminal && label.is_none() { String::new() } else { prefix(label) },
            ..self
        }
    }

    /// The columns that are left after the prefix.
    pub(crate) fn usable_width(&self) -> usize {
        let after_prefix = |columns: usize| columns.saturating_sub(self.prefix.width());
        self.columns.map_or(usize::MAX, |columns| after_prefix(columns).max(NARROWEST))
    }

    pub(crate) fn paint(&self, emphasis: Emphasis, text: &str) -> String {
        if !self.colour || text.is_empty() {
            return text.into();
        }
        let style = match emphasis {
            Emphasis::Normal => anstyle::Style::new(),
            Emphasis::Strong => anstyle::Style::new().bold(),
            Emphasis::Faint | Emphasis::Of(Mark::Skipped) => anstyle::Style::new().dimmed(),
            Emphasis::Of(Mark::Right) => AnsiColor::Green.on_default(),
            Emphasis::Of(Mark::Doubtful | Mark::Open) => AnsiColor::Yellow.on_default(),
            Emphasis::Of(Mark::Wrong) => AnsiColor::Red.on_default().bold(),
        };
        format!("{style}{text}{style:#}")
    }

    pub(crate) fn symbol(&self, mark: Mark) -> &'static str {
        match mark {
            _ if self.unicode => mark.symbol(),
            Mark::Right => "ok",
            Mark::Doubtful => "~~",
            Mark::Wrong => "!!",
            Mark::Skipped => "--",
            Mark::Open => "??",
        }
    }

    /// Shortens `text` in its middle, since names and numbers differ most at their ends.
    pub(crate) fn clip(&self, text: &str, width: usize) -> String {
        if text.width() <= width {
            return text.into();
        }
        let gap = if self.unicode { "…" } else { "..." };
        let available = width.saturating_sub(gap.width());
        let head = fitting(text, available.div_ceil(2));
        let starts = text.char_indices().rev().map(|(at, _)| &text[at..]);
        let tail = starts.take_while(|tail| tail.width() + head.width() <= available).last();
        [head, gap, tail.unwrap_or_default()].concat()
    }
}

/// `text` on one line, with no control characters, and nothing that a program could mistake
/// for a FAILURE, VERDICT or closing line, even in the middle of a line.
pub(crate) fn safe(text: &str) -> String {
    const LOOKALIKES: [(&str, &str); 7] = [
        ("KNOWN: ", r"KNOWN\: "),
        ("FAILURE: ", r"FAILURE\: "),
        ("VERDICT resources=", r"VERDICT\ resources="),
        ("] VERDICT", r"]\ VERDICT"),
        ("result=PASS", r"result\=PASS"),
        ("PASS: ", r"PASS\: "),
        ("FAIL: ", r"FAIL\: "),
    ];
    LOOKALIKES.iter().fold(Plain(text).to_string(), |text, (real, escaped)| {
        if text.contains(real) { text.replace(real, escaped) } else { text }
    })
}

/// The longest start of `text` that is no wider than `width`.
pub(crate) fn fitting(text: &str, width: usize) -> &str {
    let mut used = 0;
    let over = text.char_indices().find(|(_, c)| {
        used += c.width().unwrap_or_default();
        used > width
    });
    over.map_or(text, |(at, _)| &text[..at])
}

/// Breaks `text` into lines, between words where it can.
pub(super) fn wrap(text: &str, width: usize) -> Vec<Cow<'_, str>> {
    // `textwrap` drops the spaces at the end of a line, which are evidence in a quoted one.
    if text.width() <= width {
        return vec![text.into()];
    }
    textwrap::wrap(text, Options::new(width.max(8)).word_splitter(WordSplitter::NoHyphenation))
}
