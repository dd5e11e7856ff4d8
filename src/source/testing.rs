//! Helpers for the tests of what is read from TOML.

use indexmap::IndexMap;

use super::file::SourceFile;
use super::from_node::FromNode;
use super::node::Node;

pub(crate) fn file(text: &str) -> SourceFile {
    SourceFile { text: text.into(), ..SourceFile::default() }
}

/// Reads one TOML value.
pub(crate) fn parse<T: FromNode>(value: &str) -> T {
    let document = Node::parse(file(&format!("key = {value}")), &[]).unwrap();
    document.read::<IndexMap<String, T>>().unwrap().pop().unwrap().1
}
