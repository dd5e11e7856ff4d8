//! Turns a [`Node`] into a typed value.

use std::num::{NonZeroU16, NonZeroUsize};

use indexmap::IndexMap;

use super::error::InputError;
use super::node::{Node, NodeValue};
use super::place::At;

pub(crate) trait FromNode: Sized {
    /// The keys that it takes, if it is a table.
    const KEYS: &'static [&'static str] = &[];

    /// Call it through [`Node::read`], which gives an error its place.
    fn from_node(node: &Node) -> Result<Self, InputError>;
}

impl Node {
    /// An error that has no place of its own is shown at this node.
    pub(crate) fn read<T: FromNode>(&self) -> Result<T, InputError> {
        T::from_node(self).map_err(|error| error.at(&self.place))
    }

    pub(crate) fn as_str(&self) -> Result<&str, InputError> {
        match &self.value {
            NodeValue::String(text) => Ok(text),
            _ => Err(self.wrong_type("a string")),
        }
    }

    /// The one of `choices` that this string names.
    pub(crate) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, InputError> {
        let word = self.as_str()?;
        let found = choices.iter().find(|(name, _)| *name == word).map(|(_, choice)| *choice);
        found.ok_or_else(|| InputError::unknown("choice", word, choices.iter().map(|it| it.0)))
    }
}

/// Implements [`FromNode`] for a struct that is written as a table. It lists each field as:
///
/// - `field`, which is `Default::default()` if the key is absent;
/// - `field = true`, which has that default;
/// - `field = required`;
/// - `field as "key"`, where the key has another name.
///
/// `, "a thing" like "EXAMPLE"` after the type's name is for the error that the value is no table.
/// `and { field }` at the end lists the fields that are no keys.
macro_rules! from_table {
    (
        $type:ident $(, $what:literal like $example:literal)?
        { $($field:ident $(as $key:literal)? $(= $absent:tt)?),* $(,)? }
        $(and { $($other:ident),* })?
    ) => {
        impl $crate::source::FromNode for $type {
            const KEYS: &'static [&'static str] = &[$(from_table!(@key $field $($key)?)),*];

            fn from_node(node: &$crate::source::Node) -> Result<Self, $crate::source::InputError> {
                let $crate::source::NodeValue::Table(members) = &node.value else {
                    return Err(from_table!(@no_table node $($what $example)?));
                };
                $(let mut $field = None;)*
                for (key, value) in members {
                    match key.as_str() {
                        $(from_table!(@key $field $($key)?) => $field = Some(value.read()?),)*
                        _ => return Err(value.unknown_key(key, Self::KEYS)),
                    }
                }
                Ok(Self {
                    $($field: from_table!(@value node $field (from_table!(@key $field $($key)?)) $($absent)?),)*
                    $($($other: Default::default(),)*)?
                })
            }
        }
    };
    (@key $field:ident) => { stringify!($field) };
    (@key $field:ident $key:literal) => { $key };
    (@value $node:ident $field:ident $key:tt) => { $field.unwrap_or_default() };
    (@value $node:ident $field:ident $key:tt required) => {
        $field.ok_or_else(|| $node.missing_key($key))?
    };
    (@value $node:ident $field:ident $key:tt $default:tt) => { $field.unwrap_or($default) };
    (@no_table $node:ident) => { $node.wrong_type("a table") };
    (@no_table $node:ident $what:literal $example:literal) => {
        $node.wrong_type($what).hint(concat!("write it like ", $example))
    };
}
pub(crate) use from_table;

impl FromNode for String {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        node.as_str().map(Self::from)
    }
}

impl FromNode for bool {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        match node.value {
            NodeValue::Boolean(value) => Ok(value),
            _ => Err(node.wrong_type("a boolean")),
        }
    }
}

macro_rules! whole_numbers {
    ($($type:ty),*) => {$(
        impl FromNode for $type {
            fn from_node(node: &Node) -> Result<Self, InputError> {
                let NodeValue::Integer(number) = node.value else {
                    return Err(node.wrong_type("a whole number"));
                };
                number.to_string().parse().map_err(|_| {
                    InputError::new(format!("`{number}` is out of range"))
                        .hint(format!("give a number from {} to {}", Self::MIN, Self::MAX))
                })
            }
        }
    )*};
}
whole_numbers!(i32, i64, u64, NonZeroU16, NonZeroUsize);

impl<T: FromNode> FromNode for Option<T> {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        node.read().map(Some)
    }
}

impl<T: FromNode> FromNode for At<T> {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        Ok(Self { value: node.read()?, place: node.place.clone() })
    }
}

impl<T: FromNode> FromNode for Vec<T> {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        match &node.value {
            NodeValue::List(items) => items.iter().map(Node::read).collect(),
            _ => Err(node.wrong_type("a list")),
        }
    }
}

impl<T: FromNode> FromNode for IndexMap<String, T> {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        let NodeValue::Table(members) = &node.value else {
            return Err(node.wrong_type("a table"));
        };
        members.iter().map(|(key, value)| Ok((key.value.clone(), value.read()?))).collect()
    }
}
