//! Turns a typed value into a [`Node`] that reads back as an equal value.

use indexmap::IndexMap;

use super::node::{Node, NodeValue};
use super::place::At;

pub(crate) trait ToNode {
    fn to_node(&self) -> Node;
}

/// Builds a table, with its keys in the order that they are added.
#[derive(Default)]
pub(crate) struct TableBuilder(IndexMap<At<String>, Node>);

impl TableBuilder {
    pub(crate) fn key(mut self, key: &str, value: &(impl ToNode + ?Sized)) -> Self {
        self.0.insert(key.into(), value.to_node());
        self
    }

    pub(crate) fn optional(self, key: &str, value: &Option<impl ToNode>) -> Self {
        match value {
            Some(value) => self.key(key, value),
            None => self,
        }
    }

    /// Leaves the key out if `value` is `default`.
    pub(crate) fn unless<T: ToNode + PartialEq>(self, key: &str, value: &T, default: T) -> Self {
        if *value == default { self } else { self.key(key, value) }
    }

    pub(crate) fn unless_empty<T>(self, key: &str, value: &T) -> Self
    where
        T: ToNode + PartialEq + Default,
    {
        self.unless(key, value, T::default())
    }

    pub(crate) fn build(self) -> Node {
        NodeValue::Table(self.0).into()
    }
}

impl ToNode for Node {
    fn to_node(&self) -> Node {
        self.clone()
    }
}

impl ToNode for str {
    fn to_node(&self) -> Node {
        NodeValue::String(self.into()).into()
    }
}

impl ToNode for String {
    fn to_node(&self) -> Node {
        self.as_str().to_node()
    }
}

impl ToNode for bool {
    fn to_node(&self) -> Node {
        NodeValue::Boolean(*self).into()
    }
}

macro_rules! whole_numbers {
    ($($type:ty),*) => {$(
        impl ToNode for $type {
            fn to_node(&self) -> Node {
                NodeValue::Integer((*self).into()).into()
            }
        }
    )*};
}
whole_numbers!(i32, i64, u64);

impl ToNode for std::num::NonZeroUsize {
    fn to_node(&self) -> Node {
        (self.get() as u64).to_node()
    }
}

impl<T: ToNode> ToNode for At<T> {
    fn to_node(&self) -> Node {
        self.value.to_node()
    }
}

impl<T: ToNode> ToNode for Vec<T> {
    fn to_node(&self) -> Node {
        NodeValue::List(self.iter().map(T::to_node).collect()).into()
    }
}

impl<T: ToNode> ToNode for IndexMap<String, T> {
    fn to_node(&self) -> Node {
        let add = |table: TableBuilder, (key, value): (&String, &T)| table.key(key, value);
        self.iter().fold(TableBuilder::default(), add).build()
    }
}
