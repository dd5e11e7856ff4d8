//! What all forms agree on: blanks, comments, quotes, names and titles.

use super::ParseError;

/// Trims white space, and the invisible characters that pasting and joining files leave.
pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(is_blank)
}

pub(super) fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{feff}' | '\u{200b}')
}

/// A comment, or the fence of a block that was copied from Markdown.
pub(super) fn is_comment(line: &str) -> bool {
    ["#", "//", "```"].iter().any(|start| line.starts_with(start))
}

/// The quote that ends what `opening` begins. Word processors make the curly ones.
pub(super) fn closing_quote(opening: char) -> Option<char> {
    match opening {
        '"' | '\'' => Some(opening),
        '“' => Some('”'),
        '‘' => Some('’'),
        _ => None,
    }
}

/// Removes one pair of quotes from around the whole of `text`.
pub(super) fn unquote(text: &str) -> &str {
    let mut characters = text.chars();
    let closing = characters.next().and_then(closing_quote);
    closing
        .and_then(|quote| {
            characters.as_str().strip_suffix(quote).filter(|rest| !rest.contains(quote))
        })
        .unwrap_or(text)
}

pub(super) fn is_number(text: &str) -> bool {
    text.contains(|character: char| character.is_ascii_digit()) && text.parse::<f64>().is_ok()
}

pub(super) fn is_name(text: &str) -> bool {
    let is_foreign = |character| {
        is_blank(character) || ",;=|".contains(character) || closing_quote(character).is_some()
    };
    !text.is_empty() && !is_number(text) && !text.contains(is_foreign)
}

/// Whether a line is plainly a heading, and no name with a value in some other notation.
pub(super) fn is_prose(line: &str) -> bool {
    let words: Vec<_> = line.split_whitespace().collect();
    let is_word = |word: &str| word.chars().all(char::is_alphabetic);
    let ends_in_value =
        line.rsplit_once([',', ';', ':', '\t']).is_some_and(|(_, end)| is_number(trim(end)));
    match words[..] {
        _ if ends_in_value || line.contains('=') => false,
        [first, .., last] if last.ends_with(':') => is_word(first),
        [first, second, third, ..] if !first.starts_with(char::is_lowercase) => {
            is_word(first) && is_word(second) && !(words.len() == 3 && is_number(third))
        }
        _ => false,
    }
}

pub(super) fn title_or_value(line: usize, text: &str) -> ParseError {
    let message = format!(
        "`{}` could be a title or a value; start it with `#` if it is a title, \
         or else write it like the other values",
        excerpt(text)
    );
    ParseError::new(line, message)
}

/// The user's text as it may stand in a message: short, and without control characters.
pub(super) fn excerpt(text: &str) -> String {
    const LENGTH: usize = 60;
    let mut shown = String::new();
    for (count, character) in text.chars().enumerate() {
        if count == LENGTH {
            return shown + "...";
        } else if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
