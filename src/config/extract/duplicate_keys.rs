//! JSON in which an object repeats a key. Parsers differ on which value counts, so here each
//! of them counts.

use std::fmt;

use indexmap::IndexMap;
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::Value as Json;
use serde_json::value::RawValue;

const REPEAT_LIMIT: usize = 64;

/// Documents without repeated keys, such that each value of `text` is in at least one.
pub(super) fn interpretations(text: &str) -> Result<Vec<Json>, String> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let json = serde_json::from_str(text).map_err(not_json)?;
    if members(&json) == colons(text) {
        return Ok(vec![json]);
    }
    split(text.trim())
}

fn not_json(error: serde_json::Error) -> String {
    format!("it is not JSON: {error}")
}

fn members(json: &Json) -> usize {
    match json {
        Json::Array(items) => items.iter().map(members).sum(),
        Json::Object(object) => object.len() + object.values().map(members).sum::<usize>(),
        _ => 0,
    }
}

/// Counts the colons outside strings: one for each member, repeated or not.
fn colons(text: &str) -> usize {
    let (mut count, mut in_string) = (0, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b':' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

fn split(text: &str) -> Result<Vec<Json>, String> {
    if text.starts_with('{') {
        let mut choices = IndexMap::<_, Vec<_>>::new();
        let members = serde_json::Deserializer::from_str(text).deserialize_map(MembersVisitor);
        for (key, value) in members.map_err(not_json)? {
            choices.entry(key).or_default().extend(split(value.get())?);
        }
        let (keys, choices): (Vec<_>, Vec<_>) = choices.into_iter().unzip();
        combine(&choices, |values| Json::Object(keys.iter().cloned().zip(values).collect()))
    } else if text.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(text).map_err(not_json)?;
        let choices = items.iter().map(|item| split(item.get())).collect::<Result<Vec<_>, _>>()?;
        combine(&choices, Json::Array)
    } else {
        Ok(vec![serde_json::from_str(text).map_err(not_json)?])
    }
}

/// The nth document takes the nth choice of each part, or its last.
fn combine(choices: &[Vec<Json>], build: impl Fn(Vec<Json>) -> Json) -> Result<Vec<Json>, String> {
    let count = choices.iter().map(Vec::len).max().unwrap_or(1);
    if count > REPEAT_LIMIT {
        return Err(format!("the JSON repeats its keys past the limit of {REPEAT_LIMIT} times"));
    }
    let pick = |nth| choices.iter().filter_map(move |part| part.get(nth).or(part.last()).cloned());
    Ok((0..count).map(|nth| build(pick(nth).collect())).collect())
}

struct MembersVisitor;

impl<'de> Visitor<'de> for MembersVisitor {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| object.next_entry().transpose()).collect()
    }
}
