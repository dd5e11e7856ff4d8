//! Times, counts and lists as people read them.

pub(crate) use crate::verdict::latency::duration;
pub(super) use crate::verdict::lines::{list, number};

/// `noun` must take a plain `s`.
pub(crate) fn count(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// A value, in quotes if it is empty or has spaces at either end.
pub(super) fn value(text: &str) -> String {
    if text.is_empty() || text.trim() != text { format!("\"{text}\"") } else { text.into() }
}

/// At most about `limit` bytes of `text`, around the byte at `centre`.
pub(super) fn around(text: &str, centre: usize, limit: usize) -> String {
    let start = centre.saturating_sub(limit / 3).min(text.len().saturating_sub(limit));
    let (start, end) =
        (text.ceil_char_boundary(start), text.floor_char_boundary(start.saturating_add(limit)));
    let gap = |is_there: bool| if is_there { "[...]" } else { "" };
    [gap(start > 0), &text[start..end.max(start)], gap(end < text.len())].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_says_what_it_leaves_out() {
        assert_eq!(list(["a"], 2), "a");
        assert_eq!(list(["a", "b", "c"], 3), "a, b and c");
        assert_eq!(list(vec!["a"; 1_003], 2), "a, a and 1,001 more");
    }

    #[test]
    fn an_excerpt_keeps_its_centre_and_whole_characters() {
        let text = format!("{}mem=8{}", "é".repeat(50), "é".repeat(50));
        assert_eq!(around(&text, 100, 15), "[...]éémem=8éé[...]");
        assert_eq!(around("short", 3, 15), "short");
    }
}
