//! A JSON object or a YAML map: of values, or of workers with theirs.

use std::collections::HashSet;
use std::fmt;

use regex::Captures;
use saphyr_parser::{Event, Parser, ScalarStyle};
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use super::parsed::{Diagnostic, Parsed, check_no_remark};
use super::text::{regex, trim};

/// What a key holds.
enum Content<'a> {
    Scalar(&'a str),
    Map,
    List,
    Null,
}

/// Turns the keys of a map into rows, in the order of the file.
#[derive(Default)]
struct Builder {
    parsed: Parsed,
    workers: HashSet<String>,
    /// The worker whose map is open: its line, its name, and how many rows came before it.
    open: Option<(usize, String, usize)>,
}

impl Builder {
    fn add(&mut self, line: usize, key: &str, content: Content) -> Result<(), Diagnostic> {
        let (key, count) = (trim(key), self.parsed.rows.len());
        let worker = self.open.as_ref().map(|(_, name, _)| name.as_str());
        let mixed = "mixes workers with plain values; put all values under workers, or none";
        let problem = match content {
            Content::List => r#"is a list; write it as one string, such as "a,b""#,
            Content::Null => "is null; give it a value, or remove it",
            Content::Scalar(_) if worker.is_none() && !self.workers.is_empty() => mixed,
            Content::Scalar(value) => return self.parsed.add(line, worker, key, value),
            Content::Map if worker.is_some() => "is nested too deeply; a worker holds only values",
            Content::Map if count > 0 && self.workers.is_empty() => mixed,
            Content::Map if !self.workers.insert(key.into()) => "is given twice; keep one of them",
            Content::Map => {
                self.open = Some((line, key.into(), count));
                return Ok(());
            }
        };
        Err(Diagnostic::about(line, key, problem))
    }

    fn end_map(&mut self) -> Result<(), Diagnostic> {
        match self.open.take() {
            Some((line, worker, count)) if count == self.parsed.rows.len() => {
                Err(Diagnostic::about(line, &worker, "has no values; give it some, or remove it"))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn parse_json(text: &str) -> Result<Parsed, Diagnostic> {
    // Comments, and then trailing commas, become spaces. Each pattern first skips a whole string.
    let blank = |found: &Captures| match found.get(1) {
        Some(extra) => extra.as_str().replace(|c| c != '\n', " ") + &found[2],
        None => found[0].to_owned(),
    };
    let text =
        regex!(r#""(?:[^"\\]|\\.)*"|((?://|#|```).*|/\*(?s:.*?)\*/)()"#).replace_all(text, blank);
    let text = regex!(r#""(?:[^"\\]|\\.)*"|(,)(\s*\})"#).replace_all(&text, blank);
    let line_starts: Vec<_> = text.split('\n').map(str::as_ptr).collect();
    let line_of = |part: &str| line_starts.partition_point(|start| *start <= part.as_ptr());
    let mut builder = Builder::default();
    add_object(&mut builder, &text, &line_of)?;
    Ok(builder.parsed)
}

/// `line_of` tells where a slice of the file starts.
fn add_object(
    builder: &mut Builder,
    object: &str,
    line_of: &impl Fn(&str) -> usize,
) -> Result<(), Diagnostic> {
    let invalid = |part: &str, error: serde_json::Error| {
        let report = error.to_string();
        let message = format!(
            "this is not valid JSON ({}); write one JSON object, such as {{\"mem\": 8.5}}, \
             with double quotes and decimal points",
            report.split(" at line ").next().unwrap_or_default()
        );
        Diagnostic::new(line_of(part) + error.line().saturating_sub(1), message)
    };
    let mut reader = serde_json::Deserializer::from_str(object);
    let members = reader.deserialize_map(Members).and_then(|all| reader.end().map(|()| all));
    for (key, raw) in members.map_err(|error| invalid(object, error))? {
        let raw = raw.get();
        let string: String;
        let content = match raw.chars().next() {
            Some('{') => Content::Map,
            Some('[') => Content::List,
            Some('n') => Content::Null,
            Some('"') => {
                string = serde_json::from_str(raw).map_err(|error| invalid(raw, error))?;
                Content::Scalar(&string)
            }
            _ => Content::Scalar(raw),
        };
        builder.add(line_of(raw), &key, content)?;
        if raw.starts_with('{') {
            add_object(builder, raw, line_of)?;
        }
    }
    builder.end_map()
}

/// Keeps what a `serde_json::Map` loses: repeated keys, and the place and spelling of each value.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

pub(super) fn parse_yaml(text: &str) -> Result<Parsed, Diagnostic> {
    // The parser knows no `//` comments, and wants a plain space after a key.
    let extras = regex!(r"(?m)^ *(?://|```).*|^( *\S+ *:)[\t\u{a0}]");
    let text = extras.replace_all(text, "$1 ");
    let mut builder = Builder::default();
    let mut key: Option<(usize, String)> = None;
    let mut in_root_map = false;
    for event in Parser::new_from_str(&text) {
        let (event, span) = event.map_err(|error| {
            let fix = "write each value like `mem: 8.5`, and start a title with `#`";
            let line = error.marker().line().min(text.split('\n').count());
            Diagnostic::new(line, format!("this is not valid YAML ({}); {fix}", error.info()))
        })?;
        let refuse = |message| Err(Diagnostic::new(span.start.line(), message));
        match (event, key.take()) {
            (Event::Alias(_) | Event::Scalar(.., Some(_)), _) => {
                return refuse("aliases and tags are not read; write the value itself");
            }
            (Event::Scalar(value, ScalarStyle::Plain, ..), Some((line, key))) => {
                if span.end.line() > span.start.line() && !value.is_empty() {
                    return refuse("this value runs on into the next line; put it on one line");
                }
                check_no_remark(line, &value)?;
                builder.parsed.check_unquoted(line, &value)?;
                let is_null = matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                builder.add(
                    line,
                    &key,
                    if is_null { Content::Null } else { Content::Scalar(&value) },
                )?;
            }
            (Event::Scalar(value, ..), Some((line, key))) => {
                builder.add(line, &key, Content::Scalar(&value))?;
            }
            (Event::MappingStart(..), Some((line, key))) => {
                builder.add(line, &key, Content::Map)?
            }
            (Event::SequenceStart(..), Some((line, key))) => {
                builder.add(line, &key, Content::List)?
            }
            (Event::Scalar(name, ..), None) if in_root_map => {
                key = Some((span.start.line(), name.into()))
            }
            // A closing `---` starts an empty document.
            (Event::Scalar(nothing, ..), None) if nothing.is_empty() => {}
            (Event::MappingStart(..), None) if !in_root_map && builder.parsed.rows.is_empty() => {
                in_root_map = true
            }
            (Event::DocumentEnd, _) => in_root_map = false,
            (Event::Scalar(..) | Event::MappingStart(..) | Event::SequenceStart(..), None) => {
                return refuse("the file must be one YAML map, with lines such as `mem: 8.5`");
            }
            (Event::MappingEnd, _) => builder.end_map()?,
            _ => {}
        }
    }
    Ok(builder.parsed)
}
