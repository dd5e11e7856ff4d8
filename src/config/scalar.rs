//! The small types of the file formats: times, exact numbers, signals, one-or-many.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::time::Duration;

use indexmap::IndexMap;
use nix::sys::signal::Signal;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::source::{FromNode, InputError, Node, NodeValue, ToNode, inline_schema};
use crate::verdict::Micros;
use crate::verdict::number::{Number, Units};

const TIME_LIMIT: Duration = Duration::from_secs(7 * 24 * 3600);

/// A span of time with its unit, such as `250ms`, or a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Time(pub(crate) Duration);

impl Time {
    pub(crate) fn micros(self) -> Micros {
        self.0.as_micros().try_into().unwrap_or(Micros::MAX)
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let seconds =
            text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        match seconds.or_else(|| humantime::parse_duration(text).ok()) {
            Some(time) if time <= TIME_LIMIT => Ok(Self(time)),
            Some(_) => Err(format!("`{text}` is longer than the limit of 7 days")),
            None => Err(format!("`{text}` is not a time: write it like 250ms, 15s or 2m")),
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

impl ToNode for Time {
    fn to_node(&self) -> Node {
        self.to_string().to_node()
    }
}

impl FromNode for Time {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        string_or_number(node)?.parse().map_err(InputError::new)
    }
}
inline_schema!(Time, { "type": ["string", "number"] });

/// A number that keeps all its digits, with or without quotes.
#[derive(Clone, Debug)]
pub(crate) struct Exact(pub(crate) Number);

impl FromNode for Exact {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        let text = string_or_number(node)?;
        match text.parse::<Number>() {
            Ok(number) if number > Number::from(0) => Ok(Self(number)),
            _ => Err(InputError::new(format!("`{text}` is not a number above zero"))),
        }
    }
}
inline_schema!(Exact, { "type": ["string", "number"] });

pub(super) fn units(table: &IndexMap<String, Exact>) -> Units {
    table.iter().map(|(name, factor)| (name.clone(), factor.0.clone())).collect()
}

/// A string's text or a number's digits.
pub(super) fn string_or_number(node: &Node) -> Result<String, InputError> {
    match &node.value {
        NodeValue::String(text) | NodeValue::Float(text) => Ok(text.clone()),
        NodeValue::Integer(number) => Ok(number.to_string()),
        _ => Err(node.wrong_type("a string or a number")),
    }
}

/// A signal, with or without `SIG`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SignalName(pub(crate) Signal);

impl ToNode for SignalName {
    fn to_node(&self) -> Node {
        self.0.as_str().trim_start_matches("SIG").to_node()
    }
}

impl FromNode for SignalName {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        let name = node.as_str()?;
        let full = format!("SIG{}", name.strip_prefix("SIG").unwrap_or(name));
        full.parse().map(Self).map_err(|_| {
            InputError::new(format!("`{name}` is not a signal: write it like TERM, KILL or USR2"))
        })
    }
}
inline_schema!(SignalName, { "type": "string" });

/// A word, or else a table or a list of `T`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum WordOr<T> {
    Word(String),
    Items(Vec<T>),
}

impl<T: FromNode> FromNode for WordOr<T> {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        match &node.value {
            NodeValue::String(word) => Ok(Self::Word(word.clone())),
            NodeValue::Table(_) | NodeValue::List(_) => Ok(Self::Items(node.read::<Many<T>>()?.0)),
            _ => Err(node.wrong_type("a string, a table or a list")),
        }
    }
}

impl<T: ToNode> ToNode for WordOr<T> {
    fn to_node(&self) -> Node {
        let items: Vec<_> = match self {
            Self::Word(word) => return word.to_node(),
            Self::Items(items) => items.iter().map(T::to_node).collect(),
        };
        match &items[..] {
            [only] if matches!(only.value, NodeValue::Table(_)) => only.clone(),
            _ => NodeValue::List(items).into(),
        }
    }
}

/// One table, or a list of them.
#[derive(Clone, Debug)]
pub(crate) struct Many<T>(pub(crate) Vec<T>);

impl<T: FromNode> FromNode for Many<T> {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        match node.value {
            NodeValue::List(_) => node.read().map(Self),
            _ => Ok(Self(vec![node.read()?])),
        }
    }
}

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for Many<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: JsonSchema> JsonSchema for Many<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("OneOrMany{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let (one, many) = (generator.subschema_for::<T>(), generator.subschema_for::<Vec<T>>());
        json_schema!({ "anyOf": [one, many] })
    }
}

impl<T: JsonSchema> JsonSchema for WordOr<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("WordOr{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<Many<T>>()] })
    }
}
