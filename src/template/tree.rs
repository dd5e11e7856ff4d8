//! Any TOML value, with templates at its leaves: a JSON body, or a variable's default.

use std::fmt;

use minijinja::value::{Value, ValueKind};

use super::compiled::Template;
use super::escaping::{self, Digits, Escaping};
use super::scope::Scope;
use crate::source::{
    FromNode, InputError, Node, NodeValue, Place, TableBuilder, ToNode, inline_schema,
};

/// A program makes one from a [`Node`], as in `true.to_node().read()`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tree {
    value: TreeValue,
    pub(crate) place: Place,
}

#[derive(Clone, Debug, PartialEq)]
enum TreeValue {
    Text(Template),
    Boolean(bool),
    Integer(i64),
    /// With all its digits.
    Float(String),
    List(Vec<Tree>),
    Table(Vec<(Template, Tree)>),
}

impl Tree {
    pub(crate) fn evaluate(&self, scope: &Scope) -> Result<Value, InputError> {
        Ok(match &self.value {
            TreeValue::Text(template) => template.evaluate(scope)?,
            TreeValue::Boolean(value) => (*value).into(),
            TreeValue::Integer(number) => (*number).into(),
            TreeValue::Float(digits) => Value::from_object(Digits(digits.clone())),
            TreeValue::List(items) => {
                items.iter().map(|item| item.evaluate(scope)).collect::<Result<Value, _>>()?
            }
            TreeValue::Table(members) => {
                let member = |(key, tree): &(Template, Tree)| {
                    Ok((key.render(scope)?, tree.evaluate(scope)?))
                };
                Value::from_pairs(
                    members.iter().map(member).collect::<Result<Vec<_>, InputError>>()?,
                )
            }
        })
    }

    /// Serialised after its leaves are filled, so that no value can change its shape.
    pub(crate) fn to_json(&self, scope: &Scope) -> Result<String, InputError> {
        let json = json(&self.evaluate(scope)?);
        Ok(json.ok_or_else(|| self.place.error("a value here has no form in JSON"))?.to_string())
    }

    pub(crate) fn templates(&self) -> Vec<&Template> {
        match &self.value {
            TreeValue::Text(template) => vec![template],
            TreeValue::Boolean(_) | TreeValue::Integer(_) | TreeValue::Float(_) => Vec::new(),
            TreeValue::List(items) => items.iter().flat_map(Self::templates).collect(),
            TreeValue::Table(members) => members
                .iter()
                .flat_map(|(key, tree)| tree.templates().into_iter().chain([key]))
                .collect(),
        }
    }
}

impl fmt::Display for Tree {
    /// On one line, with its templates as they were written.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            TreeValue::Text(template) => write!(f, "{template:?}"),
            TreeValue::Boolean(value) => value.fmt(f),
            TreeValue::Integer(number) => number.fmt(f),
            TreeValue::Float(digits) => digits.fmt(f),
            TreeValue::List(items) => {
                write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
            TreeValue::Table(members) => {
                let members =
                    members.iter().map(|(key, tree)| format!("{} = {tree}", key.source()));
                write!(f, "{{{}}}", members.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

pub(super) fn json(value: &Value) -> Option<serde_json::Value> {
    Some(match value.kind() {
        ValueKind::None => serde_json::Value::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::String => value.as_str()?.into(),
        ValueKind::Number | ValueKind::Plain => {
            serde_json::Value::Number(value.to_string().parse().ok()?)
        }
        ValueKind::Map => {
            let member = |key: Value| Some((key.to_string(), json(&value.get_item(&key).ok()?)?));
            serde_json::Value::Object(value.try_iter().ok()?.map(member).collect::<Option<_>>()?)
        }
        _ if escaping::is_list(value) => {
            value.try_iter().ok()?.map(|item| json(&item)).collect::<Option<_>>()?
        }
        _ => return None,
    })
}

impl FromNode for Tree {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        let value = match &node.value {
            NodeValue::String(_) => TreeValue::Text(Template::new(node.read()?, Escaping::Text)?),
            NodeValue::Boolean(value) => TreeValue::Boolean(*value),
            NodeValue::Integer(_) => TreeValue::Integer(node.read()?),
            NodeValue::Float(digits) => TreeValue::Float(digits.replace('+', "")),
            NodeValue::List(_) => TreeValue::List(node.read()?),
            NodeValue::Table(members) => {
                let members = members.iter().map(|(key, value)| {
                    Ok((Template::new(key.clone(), Escaping::Text)?, value.read()?))
                });
                TreeValue::Table(members.collect::<Result<_, InputError>>()?)
            }
            NodeValue::Date(_) => {
                return Err(node.wrong_type("a string, a number, a boolean, a list or a table"));
            }
        };
        Ok(Self { value, place: node.place.clone() })
    }
}
inline_schema!(Tree, true);

impl ToNode for Tree {
    fn to_node(&self) -> Node {
        match &self.value {
            TreeValue::Text(template) => template.source().to_node(),
            TreeValue::Boolean(value) => value.to_node(),
            TreeValue::Integer(number) => number.to_node(),
            TreeValue::Float(digits) => NodeValue::Float(digits.clone()).into(),
            TreeValue::List(items) => items.to_node(),
            TreeValue::Table(members) => members
                .iter()
                .fold(TableBuilder::default(), |table, (key, tree)| table.key(key.source(), tree))
                .build(),
        }
    }
}
