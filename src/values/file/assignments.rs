//! `NAME=VALUE` lines, as in a shell script or an `.env` file. Nothing is expanded.

use super::text::{
    closing_quote, excerpt, is_blank, is_comment, is_name, is_prose, title_or_value, trim, unquote,
};
use super::{ParseError, Row, records};

/// Whether any line is an assignment. No row of a table is, since a name holds no separator.
pub(super) fn is_form_of(text: &str) -> bool {
    // After a tab, `="007"` is a spreadsheet's cell of text.
    let assigns =
        |line: &str| !line.contains("\t=\"") && split(line).is_some_and(|(name, _)| is_name(name));
    records::declared_separator(text).is_none() && content(text).any(|(_, line)| assigns(line))
}

pub(super) fn parse(text: &str) -> Result<Vec<Row>, ParseError> {
    let mut rows = Vec::new();
    for (number, line) in content(text) {
        let Some((name, rest)) = split(line) else {
            if !rows.is_empty() || line.starts_with('[') {
                let message = format!(
                    "`{}` is not NAME=VALUE; correct it, or start it with `#` if it is a remark",
                    excerpt(line)
                );
                return Err(ParseError::new(number, message));
            } else if is_prose(line) {
                continue;
            }
            return Err(title_or_value(number, line));
        };
        let value = value(rest).map_err(|message| ParseError::new(number, message))?;
        rows.push(Row::new(None, name, &value, number)?);
    }
    Ok(rows)
}

/// The numbered lines that are neither blank nor comments.
fn content(text: &str) -> impl Iterator<Item = (usize, &str)> {
    // A spreadsheet quotes a whole line that holds a comma.
    let lines = text.lines().map(|line| unquote(trim(line)));
    (1..).zip(lines).filter(|(_, line)| {
        let is_ini_comment = line.starts_with(';') && !line.contains('=') || line.starts_with("; ");
        !line.is_empty() && !is_comment(line) && !is_ini_comment
    })
}

fn split(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.split_once('=')?;
    let exported = trim(name).strip_prefix("export").filter(|name| name.starts_with(is_blank));
    Some((unquote(trim(exported.unwrap_or(name))), rest))
}

fn value(rest: &str) -> Result<String, String> {
    let mut characters = trim(rest).chars();
    let Some(quote) = characters.next().and_then(closing_quote) else {
        return bare_value(rest).map(str::to_owned);
    };
    let mut value = String::new();
    loop {
        match characters.next() {
            None => return Err(format!("the value has no closing {quote}; add one on this line")),
            Some(character) if character == quote => break,
            Some('\\') if quote == '"' && characters.as_str().starts_with(['"', '\\']) => {
                value.extend(characters.next());
            }
            Some(character) => value.push(character),
        }
    }
    let after = characters.as_str().trim_start_matches(is_terminator);
    if after.is_empty() || is_comment(after) {
        return Ok(value);
    }
    Err(format!(
        "`{}` follows the closing quote; move it inside the quotes or to a line of its own",
        excerpt(after)
    ))
}

fn bare_value(rest: &str) -> Result<&str, String> {
    let comment = rest.char_indices().find(|&(at, character)| {
        (is_blank(character) || character == ';') && is_comment(&rest[at + character.len_utf8()..])
    });
    let value = comment.map_or(rest, |(at, _)| &rest[..at]);
    let value = trim(value.trim_end_matches(is_terminator));
    let later_parts = value.split_once(is_terminator).map(|(_, later)| later);
    let has_remark = value.contains("; ") || value.contains(" ;");
    if has_remark || later_parts.is_some_and(|later| later.contains('=')) {
        return Err(format!(
            "`{}` could be one value or more; put each value on a line of its own \
             and `#` before a remark, or else quote it",
            excerpt(value)
        ));
    }
    Ok(value)
}

fn is_terminator(character: char) -> bool {
    is_blank(character) || matches!(character, ';' | ',')
}
