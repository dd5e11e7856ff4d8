//! What all forms agree on: blanks, comments, quotes and names.

/// A fixed pattern, compiled at its first use.
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: std::sync::LazyLock<::regex::Regex> =
            std::sync::LazyLock::new(|| ::regex::Regex::new($pattern).expect("a fixed pattern"));
        &*REGEX
    }};
}
pub(super) use regex;

/// The opening and closing quotes. Word processors make the curly ones.
pub(super) const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];

/// The trimmed lines that are neither blank nor comments, each with its number.
pub(super) fn content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().map(trim)).filter(|(_, line)| !line.is_empty() && !is_comment(line))
}

/// Trims white space, and the invisible characters that pasting and joining files leave.
pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'))
}

/// A comment, or the fence of a block that was copied from Markdown.
pub(super) fn is_comment(line: &str) -> bool {
    ["#", "//", "```"].iter().any(|start| line.starts_with(start))
}

/// Trims `text`, and removes one pair of quotes from around the whole of it.
pub(super) fn unquote(text: &str) -> &str {
    let text = trim(text);
    let inside = |&(open, close): &(char, char)| {
        text.strip_prefix(open)?.strip_suffix(close).filter(|rest| !rest.contains(close))
    };
    QUOTES.iter().find_map(inside).unwrap_or(text)
}

pub(super) fn is_number(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok()
}

pub(super) fn is_name(text: &str) -> bool {
    let is_forbidden = |c: char| c.is_whitespace() || ",;=|\"'“‘\u{feff}\u{200b}".contains(c);
    !text.is_empty() && !is_number(text) && !text.contains(is_forbidden) && !text.ends_with(':')
}
