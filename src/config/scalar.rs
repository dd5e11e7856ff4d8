//! The small types of the file formats: times, exact numbers, signals, one-or-many.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::str::FromStr;
use std::time::Duration;

use nix::sys::signal::Signal;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::source::{At, items, typed_as};
use crate::verdict::Micros;
use crate::verdict::number::Number;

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

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        as_typed(input)?.parse().map_err(Error::custom)
    }
}
typed_as!(Time, { "type": ["string", "number"] });

/// A number that keeps all its digits, with or without quotes.
#[derive(Clone, Debug)]
pub(crate) struct Exact(pub(crate) Number);

impl<'de> Deserialize<'de> for Exact {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = as_typed(input)?;
        match text.parse::<Number>() {
            Ok(number) if number > Number::from(0) => Ok(Self(number)),
            _ => Err(Error::custom(format!("`{text}` is not a number above zero"))),
        }
    }
}
typed_as!(Exact, { "type": ["string", "number"] });

/// A string's text or a number's digits.
fn as_typed<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let typed = At::<toml::Value>::deserialize(input)?;
    match typed.value {
        toml::Value::String(text) => Ok(text),
        toml::Value::Integer(whole) => Ok(whole.to_string()),
        toml::Value::Float(_) => Ok(typed.place.text().replace('_', "")),
        other => Err(Error::custom(format!(
            "expected a string or a number, not this {}",
            other.type_str()
        ))),
    }
}

/// A signal, with or without `SIG`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct SignalName(pub(crate) Signal);

impl TryFrom<String> for SignalName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let full = format!("SIG{}", name.strip_prefix("SIG").unwrap_or(&name));
        full.parse()
            .map(Self)
            .map_err(|_| format!("`{name}` is not a signal: write it like TERM, KILL or USR2"))
    }
}
typed_as!(SignalName, { "type": "string" });

/// A word, or else a table or a list of `T`. An untagged enum would lose the places.
#[derive(Clone, Debug)]
pub(crate) enum WordOr<T> {
    Word(String),
    Items(Vec<T>),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for WordOr<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Any<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Any<T> {
            type Value = WordOr<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string, a table or a list")
            }

            fn visit_str<E: Error>(self, word: &str) -> Result<Self::Value, E> {
                Ok(WordOr::Word(word.into()))
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
                Ok(WordOr::Items(vec![T::deserialize(MapAccessDeserializer::new(table))?]))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
                items(SeqAccessDeserializer::new(list)).map(WordOr::Items)
            }
        }

        input.deserialize_any(Any(PhantomData))
    }
}

/// One table, or a list of them.
#[derive(Clone, Debug)]
pub(crate) struct Many<T>(pub(crate) Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Many<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match WordOr::deserialize(input)? {
            WordOr::Items(items) => Ok(Self(items)),
            WordOr::Word(word) => {
                Ok(Self(vec![T::deserialize(StrDeserializer::<D::Error>::new(&word))?]))
            }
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
