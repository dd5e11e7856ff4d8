//! `NAME=VALUE` lines, as in a shell script or an `.env` file. Nothing is expanded.

use super::parsed::{Diagnostic, Parsed};
use super::text::{QUOTES, content_lines, is_name, regex, trim, unquote};

/// No row of a table is an assignment, since a name holds no separator.
pub(super) fn is_assignment(line: &str) -> bool {
    // After a tab, `="007"` is a spreadsheet's cell of text.
    !line.contains("\t=\"") && split(line).is_some_and(|(name, _)| is_name(name))
}

pub(super) fn parse(text: &str) -> Result<Parsed, Diagnostic> {
    let mut parsed = Parsed::default();
    for (line, content) in content_lines(text) {
        let refuse = |problem| Diagnostic::about(line, content, problem);
        let (name, rest) = split(content).ok_or_else(|| {
            refuse("is not NAME=VALUE; correct it, or start it with `#` if it is a remark")
        })?;
        let value = if QUOTES.iter().any(|(open, _)| trim(rest).starts_with(*open)) {
            quoted_value(trim(rest)).map_err(refuse)?
        } else {
            let value = unquoted_value(rest).map_err(refuse)?;
            parsed.check_unquoted(line, value)?;
            value.to_owned()
        };
        if rest.contains('\\') && regex!(r"\\[ntuU]").is_match(&value) && !rest.contains('\'') {
            parsed.warn(line, &value, "keeps its backslash; put it in '' if that is meant");
        }
        parsed.add(line, None, name, &value)?;
    }
    Ok(parsed)
}

fn split(line: &str) -> Option<(&str, &str)> {
    // A spreadsheet quotes a whole line that holds a comma.
    let (name, rest) = unquote(line).split_once('=')?;
    let exported = trim(name).strip_prefix("export").filter(|it| it.starts_with([' ', '\t']));
    Some((unquote(exported.unwrap_or(name)), rest))
}

fn quoted_value(text: &str) -> Result<String, &'static str> {
    let quoted = regex!(r#"^(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|“([^”]*)”|‘([^’]*)’)[\s;,]*(.*)"#);
    let found = quoted.captures(text).ok_or("has no closing quote; add one on this line")?;
    let (_, [value, after]) = found.extract();
    if content_lines(after).next().is_some() {
        Err("has text that follows the closing quote; move that inside, or to a line of its own")
    } else if text.starts_with('"') {
        Ok(regex!(r#"\\(["\\])"#).replace_all(value, "$1").into_owned())
    } else {
        Ok(value.to_owned())
    }
}

fn unquoted_value(text: &str) -> Result<&str, &'static str> {
    let end = regex!(r"[\s;](#|//)").find(text).map_or(text.len(), |comment| comment.start());
    let value = trim(text[..end].trim_end_matches(|c: char| c.is_whitespace() || ";,".contains(c)));
    if regex!(r"; | ;|[\s;,].*=").is_match(value) {
        return Err("could be one value or more; put each value on a line of its own \
                    and `#` before a remark, or else quote the value");
    }
    Ok(value)
}
