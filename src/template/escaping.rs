//! Escapes each value that a template inserts, as the destination of the text needs.
//!
//! An author writes no escaping filter, and so cannot forget one.

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use base64::Engine;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Object, ObjectRepr, Rest, Value, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior};
use percent_encoding::utf8_percent_encode;

use super::limits::{self, REPORT_STEP_LIMIT, STEP_LIMIT};
use super::tree;
use crate::secrets::URL_RESERVED;
use crate::source::InputError;
use crate::verdict::lines::{Plain, is_unprintable};
use crate::verdict::number::Number;

/// Marks the start of each inserted value, until `finish` has checked the whole text.
const INSERTED: char = '\u{1}';

/// Separates the message from the hint in an error that passes through the template engine.
pub(super) const HINT: char = '\u{2}';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Escaping {
    /// An argument, a variable, a file or a JSON string: the text as it is.
    Text,
    Url,
    Pattern,
    /// Lines for a program that splits them into words.
    Lines,
    /// A target's own report, in which a value must not break a line or a column.
    Report,
    /// The text of a JSON document, in which each inserted value is a JSON value.
    Json,
}

impl Escaping {
    pub(super) fn environment(self) -> &'static Environment<'static> {
        static ALL: [LazyLock<Environment<'static>>; 6] = [
            LazyLock::new(|| Escaping::Text.new_environment()),
            LazyLock::new(|| Escaping::Url.new_environment()),
            LazyLock::new(|| Escaping::Pattern.new_environment()),
            LazyLock::new(|| Escaping::Lines.new_environment()),
            LazyLock::new(|| Escaping::Report.new_environment()),
            LazyLock::new(|| Escaping::Json.new_environment()),
        ];
        &ALL[self as usize]
    }

    /// Checks where the inserted values stand in `text`, and removes their marks.
    pub(super) fn finish(self, text: String) -> Result<String, InputError> {
        let plain = |part: &str| part.replace(INSERTED, "");
        match self {
            Self::Url => {
                let path = text.split('?').next().unwrap_or_default();
                let mut segments =
                    path.split('/').filter(|part| part.contains(INSERTED)).map(plain);
                if let Some(segment) =
                    segments.find(|segment| ["", ".", ".."].contains(&&**segment))
                {
                    return Err(InputError::new(format!(
                        "`{segment}` cannot be a segment of a URL"
                    )));
                }
            }
            Self::Lines => {
                if let Some(line) =
                    text.lines().find(|line| line.trim_start().starts_with(INSERTED))
                {
                    let error = InputError::new(format!(
                        "`{}` starts with inserted text, which would be the command",
                        plain(line)
                    ));
                    return Err(error.hint("start each line with a word of the target's own"));
                }
            }
            Self::Json => {
                if let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(&text) {
                    let error = InputError::new(format!("this does not come out as JSON: {error}"));
                    return Err(error.hint("each `{{ }}` brings its own quotes"));
                }
            }
            Self::Text | Self::Pattern | Self::Report => return Ok(text),
        }
        Ok(plain(&text))
    }

    fn new_environment(self) -> Environment<'static> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_fuel(Some(if self == Self::Report {
            REPORT_STEP_LIMIT
        } else {
            STEP_LIMIT
        }));
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        if let Ok(syntax) = SyntaxConfig::builder().keep_trailing_newline(true).build() {
            environment.set_syntax(syntax);
        }
        environment.set_formatter(move |out, _, value| Ok(out.write_str(&self.insert(value)?)?));
        environment
            .add_filter("base64", |text: &str| base64::prelude::BASE64_STANDARD.encode(text));
        environment.add_function("range", limits::range);
        environment.add_filter("date", date);
        environment.add_filter("number", number);
        environment.add_filter("quote", quote);
        environment.add_filter("with_prefix", with_prefix);
        environment.add_filter("without_prefix", without_prefix);
        environment
    }

    fn insert(self, value: &Value) -> Result<String, Error> {
        if self == Self::Json && !value.is_undefined() {
            let json = tree::json(value).map(|json| json.to_string());
            return json.ok_or_else(|| invalid("this value has no form in JSON"));
        }
        if is_list(value) {
            let items =
                value.try_iter()?.map(|item| self.insert(&item)).collect::<Result<Vec<_>, _>>()?;
            return match self {
                // This matches nothing, where an empty group would match everywhere.
                Self::Pattern if items.is_empty() => Ok(r"[^\s\S]".into()),
                Self::Pattern => {
                    // Longest first, so that a name is not taken for one that it starts with.
                    let mut items = items;
                    items.sort_by_key(|item| std::cmp::Reverse(item.len()));
                    Ok(format!("(?:{})", items.join("|")))
                }
                Self::Lines => Ok(items.join(" ")),
                _ => scalar(value),
            };
        }
        let text = scalar(value)?;
        Ok(match self {
            Self::Text | Self::Json => text,
            Self::Url => format!("{INSERTED}{}", utf8_percent_encode(&text, URL_RESERVED)),
            Self::Pattern => regex::escape(&text),
            Self::Report => Plain(&text).to_string(),
            Self::Lines
                if text.is_empty()
                    || text.contains(|c: char| c.is_whitespace() || is_unprintable(c)) =>
            {
                return Err(invalid(format!(
                    "`{text}` is not one word, so this target cannot send it"
                )));
            }
            Self::Lines => format!("{INSERTED}{text}"),
        })
    }
}

pub(crate) fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

/// The text of a value that is no list or table.
pub(crate) fn scalar(value: &Value) -> Result<String, Error> {
    match value.kind() {
        ValueKind::Bool => Ok(value.is_true().to_string()),
        ValueKind::String | ValueKind::Number | ValueKind::Plain => Ok(value.to_string()),
        ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
        ValueKind::None => Err(invalid_with_hint(
            "the value is none, as that of a removed resource is",
            "test for that with `is none`, in an `if` or in `when`",
        )),
        ValueKind::Seq | ValueKind::Iterable => {
            Err(invalid_with_hint("a list cannot stand inside text", "add `| join(',')`"))
        }
        ValueKind::Map => Err(invalid_with_hint(
            "a table cannot stand inside text",
            "pick one member, or loop with `{% for name, value in TABLE | items %}`",
        )),
        kind => Err(invalid(format!("a {kind} cannot stand inside text"))),
    }
}

/// The digits that the filter `number` made, which JSON gets without quotes.
#[derive(Debug)]
pub(super) struct Digits(pub(super) String);

impl Object for Digits {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The filter `number`. In a table it converts each value. A removed value stays none.
fn number(value: &Value) -> Result<Value, Error> {
    if value.kind() == ValueKind::Map {
        let convert = |name| Ok((Value::clone(&name), number(&value.get_item(&name)?)?));
        return Ok(Value::from_pairs(
            value.try_iter()?.map(convert).collect::<Result<Vec<_>, Error>>()?,
        ));
    }
    if value.is_none() {
        return Ok(value.clone());
    }
    let text = scalar(value)?;
    let number: Number =
        text.parse().map_err(|why| invalid(format!("this target cannot send `{text}`: {why}")))?;
    Ok(Value::from_object(Digits(number.to_string())))
}

/// A string in double quotes that JSON, TOML, YAML and HCL all read back as `value`.
fn quote(value: &Value) -> Result<String, Error> {
    let json = serde_json::Value::from(scalar(value)?).to_string();
    // In HCL, these two begin an interpolation and a directive.
    Ok(json.replace("${", r"\u0024{").replace("%{", r"\u0025{"))
}

/// The members of a table whose names start with `prefix`, each under the rest of its name.
fn with_prefix(table: &Value, prefix: &str) -> Result<Value, Error> {
    pick(table, |name| name.strip_prefix(prefix))
}

/// The members of a table whose names start with none of `prefixes`.
fn without_prefix(table: &Value, prefixes: Rest<String>) -> Result<Value, Error> {
    pick(table, |name| Some(name).filter(|_| !prefixes.iter().any(|it| name.starts_with(it))))
}

fn pick(table: &Value, new_name: impl Fn(&str) -> Option<&str>) -> Result<Value, Error> {
    let member = |name: Value| {
        let new_name = new_name(name.as_str()?)?.to_owned();
        Some(table.get_item(&name).map(|value| (new_name, value)))
    };
    Ok(Value::from_pairs(table.try_iter()?.filter_map(member).collect::<Result<Vec<_>, _>>()?))
}

fn date(seconds: u32) -> String {
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.into()))
        .to_string()
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

fn invalid_with_hint(message: &str, hint: &str) -> Error {
    invalid(format!("{message}{HINT}{hint}"))
}
