//! What a document is made of. Its text is raw: each format escapes it in its own way.

use serde::{Serialize, Serializer};

use crate::report::words;
use crate::verdict::Outcome;
use crate::verdict::event::Evidence;
use crate::verdict::lines::find_word;

pub(crate) enum Element {
    Heading(String),
    Table(Table),
    Diagnosis(Diagnosis),
    /// A label and a sentence.
    Remark(&'static str, String),
    /// A label, and a command or path that must stay in one piece to be copied.
    Literal(String, String),
}

#[derive(Default, Serialize)]
pub(crate) struct Table {
    pub(crate) head: Vec<String>,
    /// A row may be shorter than the head. Its last entry then takes the remaining columns.
    pub(crate) rows: Vec<Vec<MarkedText>>,
    /// The last column holds sentences, which are wrapped and never shortened.
    pub(crate) ends_in_prose: bool,
}

/// An entry of a table: text, and perhaps a symbol before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct MarkedText {
    pub(crate) mark: Option<Mark>,
    pub(crate) text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mark {
    Right,
    /// Right, with a caveat that the text names.
    Doubtful,
    Wrong,
    Skipped,
    /// The run ended first, or could not do its work.
    Open,
}

/// One failure: where it happened, and the evidence.
#[derive(Default, Serialize)]
pub(crate) struct Diagnosis {
    pub(crate) title: String,
    /// The value's path: the injection, then each layer before those that it feeds.
    pub(crate) hops: Vec<Hop>,
    pub(crate) quotes: Vec<Quote>,
    pub(crate) remarks: Vec<String>,
}

/// What was injected, or what one layer showed.
#[derive(Default, Serialize)]
pub(crate) struct Hop {
    pub(crate) place: String,
    /// How far it lies behind the first fork of the layers. In a chain, that is 0.
    pub(crate) depth: usize,
    pub(crate) entry: MarkedText,
    /// The value was lost here, and not at a layer before.
    pub(crate) is_blamed: bool,
    pub(crate) latency: Option<String>,
    pub(crate) remarks: Vec<String>,
    pub(crate) quotes: Vec<Quote>,
}

/// Lines of a log or a reply.
#[derive(Default, Serialize)]
pub(crate) struct Quote {
    pub(crate) source: String,
    /// The log, where it is inside the run directory.
    pub(crate) file: Option<String>,
    /// What to look for in the lines.
    pub(crate) value: Option<String>,
    pub(crate) lines: Vec<String>,
}

/// How much a document may hold before it leaves things out.
#[derive(Clone, Copy)]
pub(crate) struct SizeLimits {
    pub(crate) rows: usize,
    pub(crate) diagnoses: usize,
    pub(crate) quoted_lines: usize,
    pub(crate) line_bytes: usize,
    /// Also the steps of a plain run, and the checks that passed before the last.
    pub(crate) everything: bool,
}

impl SizeLimits {
    pub(crate) const SCREEN: Self =
        Self { rows: 32, diagnoses: 5, quoted_lines: 6, line_bytes: 300, everything: false };
    pub(crate) const PAGE: Self =
        Self { rows: 200, diagnoses: 40, quoted_lines: 24, line_bytes: 1200, everything: false };
    pub(crate) const UNLIMITED: Self = Self {
        rows: usize::MAX,
        diagnoses: usize::MAX,
        quoted_lines: usize::MAX,
        line_bytes: usize::MAX,
        everything: true,
    };
}

impl Element {
    pub(crate) fn label(&self) -> Option<&str> {
        match self {
            Self::Remark(label, _) => Some(label),
            Self::Literal(label, _) => Some(label),
            Self::Heading(_) | Self::Table(_) | Self::Diagnosis(_) => None,
        }
    }

    /// Groups consecutive elements that have labels. Any other element is a group of its own.
    pub(crate) fn groups(elements: &[Self]) -> impl Iterator<Item = &[Self]> {
        elements.chunk_by(|a, b| a.label().is_some() && b.label().is_some())
    }
}

impl Mark {
    pub(crate) fn of(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Pass => Self::Right,
            Outcome::Fail => Self::Wrong,
            Outcome::Error => Self::Open,
        }
    }

    pub(crate) fn with(self, text: impl Into<String>) -> MarkedText {
        MarkedText { mark: Some(self), text: text.into() }
    }

    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Right => "✓",
            Self::Doubtful => "~",
            Self::Wrong => "✗",
            Self::Skipped => "-",
            Self::Open => "?",
        }
    }
}

/// The CSS class that colours a mark.
pub(crate) fn class(mark: Option<Mark>) -> &'static str {
    match mark {
        Some(Mark::Right) => "right",
        Some(Mark::Doubtful) => "doubtful",
        Some(Mark::Wrong) => "wrong",
        Some(Mark::Skipped) => "skipped",
        Some(Mark::Open) => "open",
        None => "plain",
    }
}

/// A template reads `mark.class` and `mark.symbol`.
impl Serialize for Mark {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("class", class(Some(*self))), ("symbol", self.symbol())])
    }
}

impl<S: Into<String>> From<S> for MarkedText {
    fn from(text: S) -> Self {
        Self { mark: None, text: text.into() }
    }
}

impl Table {
    pub(crate) fn new<S: Into<String>>(head: impl IntoIterator<Item = S>) -> Self {
        Self { head: head.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Without the columns in which no row has anything.
    pub(crate) fn trimmed(mut self) -> Self {
        for column in (0..self.head.len()).rev() {
            let is_blank = |row: &Vec<MarkedText>| row.get(column) == Some(&MarkedText::default());
            if self.rows.iter().all(is_blank) {
                self.head.remove(column);
                self.rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        self
    }
}

impl Quote {
    /// Quotes from the line of `evidence` that best matches the words in `focus`, or else its end.
    pub(crate) fn of(evidence: &Evidence, focus: &[&str], dir: &str, limits: SizeLimits) -> Self {
        let lines: Vec<_> = evidence.text.lines().collect();
        let named = |line: &str| {
            focus
                .iter()
                .fold(0, |score, word| 2 * score + u32::from(find_word(line, word).is_some()))
        };
        let best = (0..lines.len()).rev().max_by_key(|&index| named(lines[index]));
        let range = match best.filter(|&index| named(lines[index]) > 0) {
            // A value follows its name, so earlier lines belong to another resource.
            Some(first) if lines.len() > limits.quoted_lines => {
                first..lines.len().min(first + limits.quoted_lines / 3)
            }
            _ => lines.len().saturating_sub(limits.quoted_lines)..lines.len(),
        };
        let excerpt = |line: &&str| {
            let centre = focus.iter().find_map(|word| find_word(line, word));
            words::around(line, centre.unwrap_or_default(), limits.line_bytes)
        };
        let inside = evidence.source.strip_prefix(dir).and_then(|rest| rest.strip_prefix('/'));
        let inside = inside.filter(|_| !dir.is_empty());
        let place = inside.and_then(|source| source.rsplit_once(':'));
        Self {
            source: words::around(inside.unwrap_or(&evidence.source), 0, limits.line_bytes),
            file: place
                .filter(|(_, line)| line.parse::<u64>().is_ok())
                .map(|(file, _)| file.into()),
            value: None,
            lines: lines[range].iter().map(excerpt).collect(),
        }
    }

    /// For a query that failed, whose evidence begins with the cause. Its last lines may tell more.
    pub(crate) fn from_start(evidence: &Evidence, limits: SizeLimits) -> Self {
        let mut quote = Self::of(evidence, &[], "", limits);
        let mut lines = evidence.text.lines();
        if let Some(cause) = lines.next().filter(|_| lines.count() >= quote.lines.len()) {
            quote.lines.splice(..1, [words::around(cause, 0, limits.line_bytes), "[...]".into()]);
        }
        quote
    }

    /// The last of `lines`.
    pub(crate) fn last_lines(
        source: impl Into<String>,
        lines: &[String],
        limits: SizeLimits,
    ) -> Self {
        let last = &lines[lines.len().saturating_sub(limits.quoted_lines.saturating_mul(2))..];
        let lines = last.iter().map(|line| words::around(line, 0, limits.line_bytes)).collect();
        Self { source: source.into(), lines, ..Self::default() }
    }
}
