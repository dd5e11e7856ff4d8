//! JSON in which an object repeats a key. Parsers differ on which value counts, so here each
//! of them counts.

use std::fmt;

use indexmap::IndexMap;
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::VALUE_LIMIT;

const REPEAT_LIMIT: usize = 64;

/// Documents without repeated keys, such that each value of `text` is in at least one.
pub(super) fn interpretations(text: &str) -> Result<Vec<Json>, String> {
    let Counts { colons, values } = counts(text);
    if values > VALUE_LIMIT {
        return Err(format!(
            "the JSON has more than the limit of {VALUE_LIMIT} values; ask for less, \
             or read its list item by item, as `json = '$.items[*]'` does"
        ));
    }
    let json = serde_json::from_str(text).map_err(not_json)?;
    if members(&json) == colons {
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

/// What the punctuation outside strings tells.
#[derive(Default)]
struct Counts {
    /// One for each member, repeated or not.
    colons: usize,
    values: usize,
}

fn counts(text: &str) -> Counts {
    let (mut counts, mut in_string) = (Counts::default(), false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b':' if !in_string => counts.colons += 1,
            b',' | b'[' | b'{' if !in_string => counts.values += 1,
            _ => {}
        }
    }
    counts
}

fn split(text: &str) -> Result<Vec<Json>, String> {
    if text.starts_with('{') {
        let mut choices = IndexMap::<_, Vec<_>>::new();
        for (key, value) in raw_members(text).map_err(not_json)? {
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

/// The members of an object, repeated ones too, with their values unparsed.
pub(super) fn raw_members(text: &str) -> serde_json::Result<Vec<(String, &RawValue)>> {
    let mut object = serde_json::Deserializer::from_str(text);
    let members = object.deserialize_map(MembersVisitor)?;
    object.end().map(|()| members)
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
