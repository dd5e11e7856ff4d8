//! The texts that no history, report or message may hold.
//!
//! Whatever shortens a text must know them too, since half a secret is not found later. So they
//! are kept for the thread, and not handed down to every such place.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::{Rc, Weak};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// What is escaped where a template inserts text, and so perhaps a secret, into a URL.
pub(crate) const URL_RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) const REDACTED: &str = "[secret]";

/// A shorter line of a secret that has several, such as a lone brace, is no secret by itself.
const SHORTEST_LINE: usize = 8;

thread_local! {
    static HIDDEN: RefCell<Vec<Weak<[String]>>> = RefCell::default();
}

/// Some secrets are hidden for as long as this lives.
#[must_use]
pub(crate) struct Hidden {
    _spellings: Rc<[String]>,
}

pub(crate) fn hide(secrets: &[String]) -> Hidden {
    let spellings: Rc<[_]> = secrets.iter().flat_map(|secret| spellings(secret)).collect();
    HIDDEN.with_borrow_mut(|hidden| {
        hidden.retain(|some| some.strong_count() > 0);
        hidden.push(Rc::downgrade(&spellings));
    });
    Hidden { _spellings: spellings }
}

/// Every spelling of every secret, the longest first, since it may hold a shorter one.
pub(crate) fn all() -> Vec<String> {
    let mut all: Vec<_> = HIDDEN.with_borrow(|hidden| {
        hidden.iter().filter_map(Weak::upgrade).flat_map(|some| some.to_vec()).collect()
    });
    all.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
    all.dedup();
    all
}

pub(crate) fn redact(text: &str) -> String {
    replace(text, &all())
}

pub(crate) fn replace(text: &str, secrets: &[String]) -> String {
    secrets.iter().fold(text.into(), |text: String, secret| text.replace(secret, REDACTED))
}

/// The most of `text[range]` that has only whole characters and only whole secrets.
pub(crate) fn whole(text: &str, range: Range<usize>) -> &str {
    if range.start == 0 && range.end >= text.len() {
        return text;
    }
    let (mut start, mut end) =
        (text.ceil_char_boundary(range.start), text.floor_char_boundary(range.end));
    for secret in all() {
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
        let _hidden = hide(&["XYZZY".into()]);
        let text = "aé XYZZY b XYZZYXYZZY é";
        for start in 0..=text.len() {
            for end in start..=text.len() + 1 {
                let shown = redact(whole(text, start..end));
                assert!(!shown.contains(['X', 'Y', 'Z']), "{start}..{end}: {shown}");
            }
        }
        assert_eq!(whole(text, 1..11), "é XYZZY b");
    }

    #[test]
    fn a_secret_is_found_however_it_is_escaped_and_only_while_it_is_hidden() {
        let hidden = hide(&["a'b\"c.d".into(), "a'b".into()]);
        let text = r#"a'b"c.d a'b\"c.d a%27b%22c.d a'b"c\.d a'\''b"c.d"#;
        assert_eq!(redact(text), [REDACTED; 5].join(" "));
        drop(hidden);
        assert_eq!(redact(text), text);
    }
}
