//! A TOML document as a tree in which every key and value has its place.

use indexmap::IndexMap;
use toml::de::{DeTable, DeValue};

use super::error::{InputError, is_typo};
use super::file::SourceFile;
use super::place::{At, Place};
use super::syntax_errors::reword;

/// Each node names its own file, so one tree can hold nodes of several files.
#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    pub(crate) value: NodeValue,
    pub(crate) place: Place,
    /// The keys that belong at the top of its file, for hints.
    top_keys: &'static [&'static str],
}

#[derive(Clone, Debug)]
pub(crate) enum NodeValue {
    String(String),
    Integer(i128),
    /// The digits as they were typed, without `_`.
    Float(String),
    Boolean(bool),
    /// No key takes one.
    Date(String),
    List(Vec<Node>),
    Table(IndexMap<At<String>, Node>),
}

impl Default for NodeValue {
    fn default() -> Self {
        Self::Table(IndexMap::new())
    }
}

impl From<NodeValue> for Node {
    fn from(value: NodeValue) -> Self {
        Self { value, place: Place::default(), top_keys: &[] }
    }
}

impl Node {
    pub(crate) fn parse(
        file: SourceFile,
        top_keys: &'static [&'static str],
    ) -> Result<Self, InputError> {
        let start = Place::start_of(file);
        let table = DeTable::parse(start.file_text()).map_err(|error| {
            reword(error.message(), &start.with_span(error.span().unwrap_or_default()))
        })?;
        Self::convert(&DeValue::Table(table.into_inner()), start.clone(), top_keys)
    }

    fn convert(
        value: &DeValue<'_>,
        place: Place,
        top_keys: &'static [&'static str],
    ) -> Result<Self, InputError> {
        let child = |child: &toml::Spanned<DeValue<'_>>| {
            Self::convert(child.get_ref(), place.with_span(child.span()), top_keys)
        };
        let value = match value {
            DeValue::String(text) => NodeValue::String(text.to_string()),
            DeValue::Integer(integer) => {
                let number = i128::from_str_radix(integer.as_str(), integer.radix());
                NodeValue::Integer(number.map_err(|_| {
                    place
                        .error("this is no whole number that TOML can hold")
                        .hint("put it in quotes")
                })?)
            }
            DeValue::Float(float) => NodeValue::Float(float.as_str().replace('_', "")),
            DeValue::Boolean(value) => NodeValue::Boolean(*value),
            DeValue::Datetime(date) => NodeValue::Date(date.to_string()),
            DeValue::Array(items) => {
                NodeValue::List(items.iter().map(child).collect::<Result<_, _>>()?)
            }
            DeValue::Table(table) => {
                let members = table.iter().map(|(key, value)| {
                    let place = place.with_span(key.span());
                    Ok((At { value: key.get_ref().to_string(), place }, child(value)?))
                });
                NodeValue::Table(members.collect::<Result<_, InputError>>()?)
            }
        };
        Ok(Self { value, place, top_keys })
    }

    /// The value of `key`, if this is a table that has it.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        match &self.value {
            NodeValue::Table(members) => members.get(&At::from(key)),
            _ => None,
        }
    }

    /// Whether `test` holds for any string or key in the tree.
    pub(crate) fn any_string(&self, test: &impl Fn(&str) -> bool) -> bool {
        match &self.value {
            NodeValue::String(text) => test(text),
            NodeValue::List(items) => items.iter().any(|item| item.any_string(test)),
            NodeValue::Table(members) => {
                members.iter().any(|(key, value)| test(key) || value.any_string(test))
            }
            _ => false,
        }
    }

    /// The error for `key`, whose value this is, in a table that takes only the `valid` keys.
    pub(crate) fn unknown_key(&self, key: &At<String>, valid: &[&str]) -> InputError {
        let error = InputError::unknown("key", key, valid).at(&key.place);
        if valid.iter().any(|valid| is_typo(key, valid)) || !self.top_keys.contains(&key.as_str()) {
            return error;
        }
        let key = &key.value;
        error.hint(format!(
            "all that follows a `[table]` line is in it: move `{key}` above the first"
        ))
    }

    /// The error for this table, which lacks `key`.
    pub(crate) fn missing_key(&self, key: &str) -> InputError {
        let whole = if self.top_keys.contains(&key) { "file" } else { "table" };
        self.place
            .error(format!("missing key `{key}`"))
            .hint(format!("add `{key}` to this {whole}"))
    }

    /// The error for this value, which is not the `expected` type, such as "a list".
    pub(crate) fn wrong_type(&self, expected: &str) -> InputError {
        let found = match self.value {
            NodeValue::String(_) => "a string",
            NodeValue::Integer(_) | NodeValue::Float(_) => "a number",
            NodeValue::Boolean(_) => "a boolean",
            NodeValue::Date(_) => "a date",
            NodeValue::List(_) => "a list",
            NodeValue::Table(_) => "a table",
        };
        let typed = self.place.text();
        let header = typed.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let hint = match (found, expected) {
            ("a table", "a list") if header.unwrap_or(last_key(&self.place)) == "values" => {
                r#"write it like ["cpu=4", "mem=8.5"]"#.into()
            }
            ("a table", "a list") if header.is_some() => {
                format!("write `[{typed}]` above each item")
            }
            (_, "a list") => format!("write [{typed}]"),
            ("a number" | "a boolean" | "a date", "a string") => format!("write {typed:?}"),
            ("a list", "a string") => "give one, without the brackets".into(),
            ("a list", "a table") => "write one table, as `[NAME]` or `{ KEY = VALUE }`".into(),
            (_, "a table") => "write it like { KEY = VALUE }".into(),
            (_, "a boolean") => "write true or false, without quotes".into(),
            ("a string", "a whole number") => "write it without quotes".into(),
            _ => format!("give {expected}"),
        };
        self.place.error(format!("expected {expected}, not {found}")).hint(hint)
    }
}

/// The last part of the key whose value is at `place`.
fn last_key(place: &Place) -> &str {
    let key = place.line_before().trim_end_matches([' ', '\t', '=']);
    key.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
}
