//! The texts that no history, report or message may hold.
//!
//! Whatever shortens a text must know them too, since half a secret is not found later.

use std::cell::{Ref, RefCell};
use std::ops::Range;
use std::rc::Rc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

/// What is escaped where a template inserts text, and so perhaps a secret, into a URL.
pub(crate) const URL_RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) const REDACTED: &str = "[secret]";

/// A shorter line of a secret that has several, such as a lone brace, is no secret by itself.
const SHORTEST_LINE: usize = 8;

/// How much of a line or reply is kept as evidence.
pub(crate) const EVIDENCE_LIMIT: usize = 1000;

/// The secrets of one run. Clones share them, since a step can add more.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Secrets(Rc<RefCell<Vec<String>>>);

impl Secrets {
    pub(crate) fn of(secrets: &[String]) -> Self {
        let all = Self::default();
        all.add(secrets);
        all
    }

    pub(crate) fn add(&self, secrets: &[String]) {
        let mut all = self.0.borrow_mut();
        all.extend(secrets.iter().flat_map(|secret| spellings(secret)));
        all.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        all.dedup();
    }

    /// Every spelling of every secret, the longest first, since it may hold a shorter one.
    pub(crate) fn spellings(&self) -> Ref<'_, [String]> {
        Ref::map(self.0.borrow(), Vec::as_slice)
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        replace(text, &self.spellings())
    }

    /// The most of `text[range]` that cuts neither a character nor a secret in two.
    pub(crate) fn slice<'a>(&self, text: &'a str, range: Range<usize>) -> &'a str {
        if range.start == 0 && range.end >= text.len() {
            return text;
        }
        let (mut start, mut end) =
            (text.ceil_char_boundary(range.start), text.floor_char_boundary(range.end));
        for secret in self.spellings().iter() {
            let across = |cut: usize| {
                let from = cut.saturating_sub(secret.len() - 1);
                let near = &text.as_bytes()[from..text.len().min(cut + secret.len() - 1)];
                memchr::memmem::find(near, secret.as_bytes()).map(|offset| from + offset)
            };
            start = across(start).map_or(start, |found| found + secret.len());
            end = across(end).unwrap_or(end);
        }
        text.get(start..end).unwrap_or_default()
    }

    /// `text`, or if it is long, its start and what is around the last `focus` in it.
    pub(crate) fn excerpt(&self, text: &str, focus: &str) -> String {
        if text.len() <= EVIDENCE_LIMIT {
            return text.into();
        }
        let head = EVIDENCE_LIMIT / 4;
        let room = EVIDENCE_LIMIT - head;
        let centre = text.rfind(focus).unwrap_or(text.len());
        let start = centre.saturating_sub(room / 3).min(text.len() - room).max(head);
        let end = start + room;
        let rest = if end < text.len() { " [...]" } else { "" };
        if start == head {
            [self.slice(text, 0..end), rest].concat()
        } else {
            [self.slice(text, 0..head), " [...] ", self.slice(text, start..end), rest].concat()
        }
    }
}

pub(crate) fn replace(text: &str, secrets: &[String]) -> String {
    secrets.iter().fold(text.into(), |text: String, secret| text.replace(secret, REDACTED))
}

/// As it stands between the quotes of a JSON string.
fn in_json(secret: &str) -> String {
    let json = serde_json::Value::from(secret).to_string();
    json[1..json.len() - 1].to_owned()
}

/// As it is, line by line, and as it stands in JSON, a URL, a pattern or a shell's word.
fn spellings(secret: &str) -> Vec<String> {
    let mut all = vec![
        secret.to_owned(),
        in_json(secret),
        utf8_percent_encode(secret, URL_RESERVED).to_string(),
        regex::escape(secret),
        secret.replace('\'', r"'\''"),
    ];
    all.extend(secret.lines().filter(|line| line.len() >= SHORTEST_LINE).map(String::from));
    all.retain(|spelling| !spelling.is_empty());
    all.sort();
    all.dedup();
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cut_leaves_a_part_of_a_secret() {
        let secrets = Secrets::of(&["XYZZY".into()]);
        let text = "aé XYZZY b XYZZYXYZZY é";
        for start in 0..=text.len() {
            for end in start..=text.len() + 1 {
                let shown = secrets.redact(secrets.slice(text, start..end));
                assert!(!shown.contains(['X', 'Y', 'Z']), "{start}..{end}: {shown}");
            }
        }
        assert_eq!(secrets.slice(text, 1..11), "é XYZZY b");
    }

    #[test]
    fn a_secret_is_found_however_it_is_escaped_and_by_every_clone() {
        let secrets = Secrets::default();
        secrets.clone().add(&["a'b\"c.d".into(), "a'b".into()]);
        let text = r#"a'b"c.d a'b\"c.d a%27b%22c.d a'b"c\.d a'\''b"c.d"#;
        assert_eq!(secrets.redact(text), [REDACTED; 5].join(" "));
    }
}
