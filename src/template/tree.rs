//! Any TOML value, with templates at its leaves: a JSON body, or a variable's default.

use std::fmt;

use minijinja::value::{Value, ValueKind};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::source::{At, InputError, Place, typed_as};
use crate::template::escaping::{self, Digits, Sink};
use crate::template::scope::Scope;
use crate::template::{Template, TextTemplate};

#[derive(Clone, Debug)]
pub(crate) struct Tree {
    node: Node<Template>,
    pub(crate) place: Place,
}

#[derive(Clone, Debug)]
enum Node<T> {
    Text(T),
    Fixed(Value),
    /// Its digits are in the file.
    Fraction,
    List(Vec<Tree>),
    Table(Vec<(TextTemplate, Tree)>),
}

impl Tree {
    pub(crate) fn evaluate(&self, scope: &Scope) -> Result<Value, InputError> {
        Ok(match &self.node {
            Node::Text(template) => template.evaluate(scope)?,
            Node::Fixed(value) => value.clone(),
            Node::Fraction => Value::from_object(Digits(self.place.text().replace(['_', '+'], ""))),
            Node::List(items) => {
                items.iter().map(|item| item.evaluate(scope)).collect::<Result<Value, _>>()?
            }
            Node::Table(members) => {
                let member = |(key, tree): &(TextTemplate, Tree)| {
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
        match &self.node {
            Node::Text(template) => vec![template],
            Node::Fixed(_) | Node::Fraction => Vec::new(),
            Node::List(items) => items.iter().flat_map(Self::templates).collect(),
            Node::Table(members) => members
                .iter()
                .flat_map(|(key, tree)| tree.templates().into_iter().chain([&**key]))
                .collect(),
        }
    }
}

impl fmt::Display for Tree {
    /// On one line, with its templates as they were written.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.node {
            Node::Text(template) => write!(f, "{template:?}"),
            Node::Fixed(_) | Node::Fraction => f.write_str(self.place.text()),
            Node::List(items) => {
                write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
            Node::Table(members) => {
                let members =
                    members.iter().map(|(key, tree)| format!("{} = {tree}", key.source()));
                write!(f, "{{{}}}", members.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

fn json(value: &Value) -> Option<serde_json::Value> {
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

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let At { value, place } = At::<Node<String>>::deserialize(input)?;
        let node = match value {
            Node::Text(value) => Node::Text(
                Template::new(At { value, place: place.clone() }, Sink::Text)
                    .map_err(|error| Error::custom(error.raise()))?,
            ),
            Node::Fixed(value) => Node::Fixed(value),
            Node::Fraction => Node::Fraction,
            Node::List(items) => Node::List(items),
            Node::Table(members) => Node::Table(members),
        };
        Ok(Self { node, place })
    }
}
typed_as!(Tree, true);

impl<'de> Deserialize<'de> for Node<String> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(AnyNode)
    }
}

struct AnyNode;

impl<'de> Visitor<'de> for AnyNode {
    type Value = Node<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string, a number, a boolean, a list or a table")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Node::Text(text.into()))
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Self::Value, E> {
        Ok(Node::Fixed(value.into()))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Self::Value, E> {
        Ok(Node::Fixed(value.into()))
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<Self::Value, E> {
        Ok(Node::Fraction)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| table.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Node::Table)
    }
}
