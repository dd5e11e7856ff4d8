//! Writes a tree as TOML, laid out like the shipped files.
//!
//! The `toml` crate's own writer would round numbers to `f64`, and give each table a header.

use toml_writer::{ToTomlKey, ToTomlValue, TomlStringBuilder};

use super::node::{Node, NodeValue};

/// A table or a list that would make a longer line is split.
const WIDTH: usize = 100;

/// The text of `document`, which is a table. Each list of tables in it becomes `[[sections]]`.
pub(crate) fn write_toml(document: &Node) -> String {
    let (mut top, mut sections) = (String::new(), String::new());
    for (key, node) in members(document) {
        match &node.value {
            NodeValue::List(items) if !items.is_empty() && items.iter().all(is_table) => {
                for item in items {
                    sections += &format!("\n[[{key}]]\n");
                    members(item).for_each(|(key, node)| assign(&mut sections, &key, node));
                }
            }
            _ => assign(&mut top, &key, node),
        }
    }
    (top + &sections).trim_start().into()
}

fn is_table(node: &Node) -> bool {
    matches!(node.value, NodeValue::Table(_))
}

/// The members of a table, with their keys quoted where that is needed.
fn members(node: &Node) -> impl Iterator<Item = (String, &Node)> {
    let table = if let NodeValue::Table(table) = &node.value { Some(table) } else { None };
    table.into_iter().flatten().map(|(key, node)| (key.as_str().to_toml_key(), node))
}

fn assign(text: &mut String, key: &str, node: &Node) {
    let line = format!("{key} = {}\n", inline(node));
    let is_long = line.trim_end().chars().count() > WIDTH;
    match &node.value {
        NodeValue::Table(table) if table.len() == 1 || (is_long && !table.is_empty()) => {
            members(node).for_each(|(inner, node)| assign(text, &format!("{key}.{inner}"), node));
        }
        NodeValue::List(items) if is_long => {
            let items: String =
                items.iter().map(|item| format!("    {},\n", inline(item))).collect();
            *text += &format!("{key} = [\n{items}]\n");
        }
        _ => *text += &line,
    }
}

fn inline(node: &Node) -> String {
    match &node.value {
        NodeValue::String(text) => {
            let string = TomlStringBuilder::new(text);
            let unescaped = string.as_basic_pretty().or_else(|| string.as_literal());
            unescaped.unwrap_or_else(|| string.as_basic()).to_toml_value()
        }
        NodeValue::Integer(number) => number.to_string(),
        NodeValue::Float(text) | NodeValue::Date(text) => text.clone(),
        NodeValue::Boolean(value) => value.to_string(),
        NodeValue::List(items) => {
            format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", "))
        }
        NodeValue::Table(table) if table.is_empty() => "{}".into(),
        NodeValue::Table(_) => {
            let members = members(node).map(|(key, node)| format!("{key} = {}", inline(node)));
            format!("{{ {} }}", members.collect::<Vec<_>>().join(", "))
        }
    }
}
