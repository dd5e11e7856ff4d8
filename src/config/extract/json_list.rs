//! Reads a JSON list one item at a time. Parsed whole, it would take up to thirty times its size.

use std::fmt;

use serde::Deserializer;
use serde::de::{SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json_path::JsonPath;

use super::duplicate_keys::raw_members;

/// A JSONPath such as `$.items[*].name`: keys that lead to a list, and a path within each item.
#[derive(Clone, Debug)]
pub(super) struct ListPath {
    keys: Vec<String>,
    pub(super) within_item: JsonPath,
}

/// The text of a list, which is known to be JSON.
pub(super) struct List<'t>(&'t str);

impl ListPath {
    /// `None` if `path` has another form, or looks outside the item.
    pub(super) fn parse(path: &str) -> Option<Self> {
        let (before, after) = path.split_once("[*]").filter(|(_, after)| !after.contains('$'))?;
        let (mut keys, mut rest) = (Vec::new(), before.strip_prefix('$')?);
        while !rest.is_empty() {
            let key;
            (key, rest) = first_key(rest)?;
            keys.push(key.into());
        }
        Some(Self { keys, within_item: JsonPath::parse(&format!("${after}")).ok()? })
    }

    /// `None` unless the keys lead to exactly one list.
    pub(super) fn find<'t>(&self, text: &'t str) -> Option<List<'t>> {
        let member = |object: &'t str, key: &String| {
            let mut found = raw_members(object).ok()?.into_iter().filter(|(name, _)| name == key);
            Some(found.next().filter(|_| found.next().is_none())?.1)
        };
        let value: &RawValue = match self.keys.split_first() {
            None => serde_json::from_str(text).ok()?,
            Some((first, rest)) => rest
                .iter()
                .try_fold(member(text, first)?, |object, key| member(object.get(), key))?,
        };
        value.get().starts_with('[').then_some(List(value.get()))
    }
}

/// Splits `.key` or `['key']` from the start of a path.
fn first_key(path: &str) -> Option<(&str, &str)> {
    let Some(path) = path.strip_prefix('.') else {
        let quote = path.strip_prefix('[')?.chars().next().filter(|it| "'\"".contains(*it))?;
        let (key, rest) = path[2..].split_once(quote).filter(|(key, _)| !key.contains('\\'))?;
        return Some((key, rest.strip_prefix(']')?));
    };
    let end = path.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(path.len());
    (end > 0).then(|| path.split_at(end))
}

impl List<'_> {
    pub(super) fn for_each(
        &self,
        read: impl FnMut(&str) -> Result<(), String>,
    ) -> Result<(), String> {
        let mut list = serde_json::Deserializer::from_str(self.0);
        list.deserialize_seq(ItemsVisitor(read)).map_err(|error| error.to_string())?
    }
}

struct ItemsVisitor<F>(F);

impl<'de, F: FnMut(&str) -> Result<(), String>> Visitor<'de> for ItemsVisitor<F> {
    type Value = Result<(), String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut outcome = Ok(());
        while let Some(item) = list.next_element::<&RawValue>()? {
            outcome = outcome.and_then(|()| self.0(item.get()));
        }
        Ok(outcome)
    }
}
