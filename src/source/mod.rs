//! Reads and writes TOML in which every value remembers its place, and shows a mistake there.
//!
//! A [`SourceFile`] is parsed into a tree of [`Node`]s, which [`FromNode`] turns into typed values.
//! Serde is not used for this, because it can neither hand a file down to a value nor hand a hint
//! up with an error.

pub(crate) mod encoding;
mod error;
mod file;
mod from_node;
mod node;
mod open;
mod place;
mod schema;
mod syntax_errors;
#[cfg(test)]
pub(crate) mod testing;
mod to_node;
mod write;

pub(crate) use self::error::{InputError, is_typo, nearest};
pub(crate) use self::file::{Folder, SourceFile};
pub(crate) use self::from_node::{FromNode, from_table};
pub(crate) use self::node::{Node, NodeValue};
pub(crate) use self::place::{At, Place};
pub(crate) use self::schema::inline_schema;
pub(crate) use self::to_node::{TableBuilder, ToNode};
pub(crate) use self::write::write_toml;
