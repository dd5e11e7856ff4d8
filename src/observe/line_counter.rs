//! Counts the lines of a log that match, for an `expect`.

use std::rc::Rc;
use std::time::Instant;

use regex::Regex;

use crate::follow::{Found, Pass, Reader};
use crate::secrets::Secrets;
use crate::verdict::condition::Attempt;

pub(crate) struct LineCounter {
    patterns: Vec<Rc<Regex>>,
    secrets: Secrets,
    counts: Vec<u64>,
    /// The last line that matched each pattern, with its place.
    examples: Vec<Option<String>>,
    empty: bool,
    lossy: bool,
    /// The log ends in an unfinished line, which began after this moment.
    unfinished_since: Option<Instant>,
}

impl LineCounter {
    pub(crate) fn new(patterns: Vec<Rc<Regex>>, secrets: Secrets) -> Self {
        let count = patterns.len();
        Self {
            patterns,
            secrets,
            counts: vec![0; count],
            examples: vec![None; count],
            empty: true,
            lossy: false,
            unfinished_since: None,
        }
    }

    pub(crate) fn unfinished_since(&self) -> Option<Instant> {
        self.unfinished_since
    }

    pub(crate) fn add(&mut self, other: Self) {
        for (index, (count, example)) in other.counts.into_iter().zip(other.examples).enumerate() {
            self.counts[index] += count;
            self.examples[index] = example.or(self.examples[index].take());
        }
        self.empty &= other.empty;
        self.lossy |= other.lossy;
    }

    /// The counts, and as evidence the lines that matched, or `otherwise` if none did.
    pub(crate) fn to_attempt(&self, otherwise: impl FnOnce() -> String) -> Attempt {
        let examples: Vec<_> = self.examples.iter().flatten().map(String::as_str).collect();
        let mut seen = Attempt {
            counts: self.counts.clone(),
            empty: self.empty,
            lossy: self.lossy,
            ..Attempt::default()
        };
        seen.evidence.text =
            if examples.is_empty() { otherwise() } else { examples.join("\n") }.into();
        seen
    }
}

impl Reader for LineCounter {
    fn found(&mut self, found: &Found<'_>) {
        let (Found::Lines(block) | Found::Unfinished(block)) = found else {
            self.lossy = true;
            return;
        };
        self.empty = false;
        for (index, pattern) in self.patterns.iter().enumerate() {
            let last = block.matching(pattern).inspect(|_| self.counts[index] += 1).last();
            if let Some((number, line)) = last {
                self.examples[index] = Some(format!(
                    "{}:{number}: {}",
                    block.file.display(),
                    self.secrets.excerpt(line, "")
                ));
            }
        }
    }

    fn passed(&mut self, pass: Pass) {
        self.unfinished_since = (pass.whole_until < pass.began).then_some(pass.whole_until);
    }
}
