//! Finds the names in a template's tags. The template engine tells neither where a variable
//! stands nor which filters are used in a branch that is not taken.

use std::ops::Range;

/// A name, and where it starts.
pub(super) struct Name<'a> {
    pub(super) text: &'a str,
    pub(super) start: usize,
    pub(super) is_filter: bool,
}

/// What stands inside each `{{ }}` and `{% %}`.
pub(super) fn code(template: &str) -> Vec<Range<usize>> {
    let mut all = Vec::new();
    let (mut at, mut is_raw) = (0, false);
    while let Some(brace) = template[at..].find('{') {
        at += brace + 1;
        let closing = match template.as_bytes().get(at) {
            Some(b'%') => "%}",
            Some(b'{') if !is_raw => "}}",
            Some(b'#') if !is_raw => {
                at += template[at..].find("#}").unwrap_or(0);
                continue;
            }
            _ => continue,
        };
        let inside = &template[at + 1..];
        let word = inside.trim_start_matches(['-', '+', ' ']);
        if is_raw {
            is_raw = !word.starts_with("endraw");
            continue;
        }
        is_raw = closing == "%}" && word.starts_with("raw");
        let end =
            unquoted(inside).map(|(end, _)| end).find(|&end| inside[end..].starts_with(closing));
        let Some(end) = end else { break };
        all.push(at + 1..at + 1 + end);
        at += 1 + end;
    }
    all
}

/// The names in the tags, except field names after a `.`.
pub(super) fn names(template: &str) -> Vec<Name<'_>> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut names = Vec::new();
    for range in code(template) {
        let inside = &template[range.clone()];
        for (at, _) in unquoted(inside).filter(|(_, c)| c.is_ascii_alphabetic() || *c == '_') {
            let (before, rest) = inside.split_at(at);
            if !before.ends_with(|c| is_part(c) || c == '.') {
                names.push(Name {
                    text: rest.split(|c| !is_part(c)).next().unwrap_or(rest),
                    start: range.start + at,
                    is_filter: before.trim_end().ends_with('|'),
                });
            }
        }
    }
    names
}

/// The characters outside string literals.
fn unquoted(code: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut quote, mut is_escaped) = (None, false);
    code.char_indices().filter(move |&(_, c)| {
        match quote {
            None if c == '"' || c == '\'' => quote = Some(c),
            None => return true,
            Some(_) if is_escaped || c == '\\' => is_escaped = !is_escaped,
            Some(opening) if c == opening => quote = None,
            Some(_) => {}
        }
        false
    })
}
