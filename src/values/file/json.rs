//! A JSON object of values, or of workers with theirs.
//!
//! `serde_json` checks the syntax. The rows come from the tokens, since a parsed document has lost
//! its line numbers, its repeated keys and the spelling of its numbers.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::IgnoredAny;

use super::text::{excerpt, trim};
use super::{ParseError, Row};

const STRING: &str = r#""(?:[^"\\]|\\.)*""#;

static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| outside_strings(r"(?://|#|```).*|/\*(?s:.*?)\*/"));
static LAST_COMMA: LazyLock<Regex> = LazyLock::new(|| outside_strings(r",\s*\}"));
static TOKEN: LazyLock<Regex> = LazyLock::new(|| outside_strings(r"[{}\[]|[-+.0-9A-Za-z]+"));

/// Matches a whole string, or else `pattern` as group 1.
fn outside_strings(pattern: &str) -> Regex {
    Regex::new(&format!("{STRING}|({pattern})")).expect("the pattern is fixed and valid")
}

/// Whether a file's first line of content begins a JSON document.
pub(super) fn begins(line: &str) -> bool {
    let opens_array = |rest: &str| trim(rest).is_empty() || trim(rest).starts_with(['{', '[', '"']);
    line.starts_with('{')
        || line.starts_with("/*")
        || line.strip_prefix('[').is_some_and(opens_array)
}

pub(super) fn parse(text: &str) -> Result<Vec<Row>, ParseError> {
    let text = without(&LAST_COMMA, &without(&COMMENT, text, |c| c == '\n'), |c| c != ',');
    if let Err(error) = serde_json::from_str::<IgnoredAny>(&text) {
        let report = error.to_string();
        let cause = report.split(" at line ").next().unwrap_or_default();
        let message = format!(
            "this is not valid JSON ({cause}, column {}); write one object, such as \
             {{\"mem\": 8.5}}, with double quotes and decimal points",
            error.column()
        );
        return Err(ParseError::new(error.line(), message));
    }
    let (mut line, mut counted) = (1, 0);
    let mut tokens = TOKEN.find_iter(&text).map(|token| {
        line += text[counted..token.start()].matches('\n').count();
        counted = token.start();
        (line, token.as_str())
    });
    match tokens.next() {
        Some((_, "{")) => {}
        other => {
            let message = r#"the file must be one JSON object, such as {"mem": 8.5}, not a list"#;
            return Err(ParseError::new(other.map_or(1, |(line, _)| line), message));
        }
    }
    let mut rows = Vec::new();
    read_object(&mut tokens, None, &mut rows)?;
    Ok(rows)
}

/// Removes what group 1 of `pattern` matches, but for the characters to `keep`.
fn without(pattern: &Regex, text: &str, keep: fn(char) -> bool) -> String {
    let replace = |found: &Captures<'_>| match found.get(1) {
        Some(unwanted) => unwanted.as_str().replace(|character| !keep(character), " "),
        None => found[0].to_owned(),
    };
    pattern.replace_all(text, replace).into_owned()
}

/// Reads the members of an object, up to its closing brace.
fn read_object<'a>(
    tokens: &mut impl Iterator<Item = (usize, &'a str)>,
    worker: Option<&str>,
    rows: &mut Vec<Row>,
) -> Result<(), ParseError> {
    while let Some((line, key)) = tokens.next().filter(|(_, token)| *token != "}")
        && let Some((_, token)) = tokens.next()
    {
        let key = scalar(key, line)?;
        let key = trim(&key);
        let refuse = |problem| Err(ParseError::new(line, format!("`{}` {problem}", excerpt(key))));
        let has_worker = worker.is_some() || token == "{";
        match token {
            "[" => return refuse(r#"is a list; write it as one string, such as "a,b""#),
            "null" => return refuse("is null; give it a value, or remove it"),
            "{" if worker.is_some() => {
                return refuse("is nested too deeply; a worker's object holds only values");
            }
            _ if rows.first().is_some_and(|first| first.worker.is_some() != has_worker) => {
                return refuse(
                    "mixes workers with plain values; put all values under workers, or none",
                );
            }
            "{" => {
                let before = rows.len();
                read_object(tokens, Some(key), rows)?;
                if rows.len() == before {
                    return refuse("has no values; give it some, or remove it");
                }
            }
            _ => rows.push(Row::new(worker, key, &scalar(token, line)?, line)?),
        }
    }
    Ok(())
}

/// The content of a string, or the very text of a number or a boolean.
fn scalar(token: &str, line: usize) -> Result<String, ParseError> {
    if !token.starts_with('"') {
        return Ok(token.to_owned());
    }
    serde_json::from_str(token).map_err(|_| {
        let message =
            format!("{} has a broken `\\u` escape; write the character itself", excerpt(token));
        ParseError::new(line, message)
    })
}
