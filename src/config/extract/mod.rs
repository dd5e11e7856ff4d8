//! Turns a reply or a log line into (worker, resource, value), by a chain of steps.

mod keys;
mod readings;

use std::borrow::Cow;
use std::rc::Rc;

use base64::Engine;
use indexmap::{IndexMap, IndexSet};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json_path::JsonPath;

use self::keys::Keys;
use self::readings::readings;
use super::scalar::Many;

/// Each step reads the value that the step before it left.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct Chain(Many<Step>);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Keys")]
#[schemars(with = "Keys")]
struct Step {
    kind: Kind,
    only: Option<String>,
}

#[derive(Clone, Debug)]
enum Kind {
    Regex(Regex),
    Nodes { path: JsonPath, names: NamePaths, value: Option<JsonPath> },
    Members { path: JsonPath, worker: Option<JsonPath> },
    Base64,
}

#[derive(Clone, Debug)]
struct NamePaths {
    worker: Option<JsonPath>,
    resource: Option<JsonPath>,
}

/// What a chain found.
#[derive(Debug)]
pub(crate) struct Fact<'a> {
    pub(crate) worker: Option<&'a str>,
    pub(crate) resource: Option<&'a str>,
    pub(crate) value: &'a str,
    /// The part of the text that is about this worker, where the chain narrowed it down.
    pub(crate) excerpt: Option<&'a Rc<str>>,
}

/// A record on its way through the chain.
#[derive(Clone, Copy)]
struct Record<'a> {
    worker: Option<&'a str>,
    resource: Option<&'a str>,
    content: Content<'a>,
    excerpt: Option<&'a Rc<str>>,
}

#[derive(Clone, Copy)]
enum Content<'a> {
    Text(&'a str),
    Json(&'a Json),
}

type Found<'f> = dyn FnMut(Fact<'_>) + 'f;

type JsonReader<'r> = dyn Fn(&Json, &mut Found<'_>) -> Result<(), String> + 'r;

impl Chain {
    /// Gives `found` each fact in `text`. Text that a step cannot parse is an error, and
    /// never the same as text with no facts.
    pub(crate) fn read(&self, text: &str, found: &mut Found<'_>) -> Result<(), String> {
        let content = Content::Text(text);
        walk(&self.0, Record { worker: None, resource: None, content, excerpt: None }, found)
    }

    /// A pattern without which a line holds no fact.
    pub(crate) fn filter(&self) -> Option<&Regex> {
        match self.0.first()? {
            Step { kind: Kind::Regex(regex), only: None } => Some(regex),
            _ => None,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether some step sets `field`, which is `worker` or `resource`.
    pub(crate) fn sets(&self, field: &str) -> bool {
        self.0.iter().any(|step| match (&step.kind, field) {
            (Kind::Regex(regex), _) => has_group(regex, field),
            (
                Kind::Nodes { names: NamePaths { worker, .. }, .. } | Kind::Members { worker, .. },
                "worker",
            ) => worker.is_some(),
            (Kind::Nodes { names, .. }, _) => names.resource.is_some(),
            (Kind::Members { .. }, _) => true,
            (Kind::Base64, _) => false,
        })
    }
}

pub(crate) fn has_group(regex: &Regex, name: &str) -> bool {
    regex.capture_names().any(|group| group == Some(name))
}

fn walk(steps: &[Step], record: Record<'_>, found: &mut Found<'_>) -> Result<(), String> {
    let Some((step, rest)) = steps.split_first() else {
        if !matches!(record.content, Content::Json(Json::Null)) {
            let Record { worker, resource, excerpt, .. } = record;
            found(Fact { worker, resource, value: &record.content.text(), excerpt });
        }
        return Ok(());
    };
    if step.only.is_some() && step.only.as_deref() != record.resource {
        return walk(rest, record, found);
    }
    match &step.kind {
        Kind::Regex(regex) => {
            let text = record.content.text();
            for groups in regex.captures_iter(&text) {
                let group = |name| groups.name(name).map(|found| found.as_str());
                let whole = groups.get_match().as_str();
                let excerpt = group("worker").map(|_| whole.into());
                // A value group that took no part means that there is no value.
                let Some(value) = group("value").or((!has_group(regex, "value")).then_some(whole))
                else {
                    continue;
                };
                let next = Record {
                    worker: group("worker").or(record.worker),
                    resource: group("resource").or(record.resource),
                    content: Content::Text(value),
                    excerpt: excerpt.as_ref().or(record.excerpt),
                };
                walk(rest, next, found)?;
            }
        }
        Kind::Nodes { path, names, value } => record.content.as_json(found, &|json, found| {
            for node in path.query(json) {
                let (worker, resource) =
                    (name_at(&names.worker, node)?, name_at(&names.resource, node)?);
                let excerpt =
                    (rest.is_empty() && resource.is_some()).then(|| node.to_string().into());
                let values = match value {
                    Some(path) => path.query(node).all(),
                    None => vec![node],
                };
                for value in values {
                    let next = Record {
                        worker: worker.as_deref().or(record.worker),
                        resource: resource.as_deref().or(record.resource),
                        content: Content::Json(value),
                        excerpt: excerpt.as_ref().or(record.excerpt),
                    };
                    walk(rest, next, found)?;
                }
            }
            Ok(())
        })?,
        Kind::Members { path, worker } => record.content.as_json(found, &|json, found| {
            let worker = name_at(worker, json)?;
            for object in path.query(json).into_iter().filter(|node| !node.is_null()) {
                let members =
                    object.as_object().ok_or_else(|| format!("`{path}` is not an object"))?;
                let excerpt = object.to_string().into();
                for (key, value) in members {
                    let next = Record {
                        worker: worker.as_deref().or(record.worker),
                        resource: Some(key),
                        content: Content::Json(value),
                        excerpt: Some(&excerpt),
                    };
                    walk(rest, next, found)?;
                }
            }
            Ok(())
        })?,
        Kind::Base64 => {
            let bytes = base64::prelude::BASE64_STANDARD.decode(record.content.text().trim());
            let bytes = bytes.map_err(|error| format!("it is not base64: {error}"))?;
            let text = String::from_utf8_lossy(&bytes);
            walk(rest, Record { content: Content::Text(&text), ..record }, found)?;
        }
    }
    Ok(())
}

fn name_at<'a>(path: &Option<JsonPath>, json: &'a Json) -> Result<Option<Cow<'a, str>>, String> {
    let name = |path: &JsonPath| match path.query(json).exactly_one() {
        Ok(node) => Ok(Content::Json(node).text()),
        Err(_) => Err(format!("`{path}` does not select exactly one name")),
    };
    path.as_ref().map(name).transpose()
}

impl<'a> Content<'a> {
    /// A string without its quotes, a number as it was written, a list with commas.
    fn text(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Json(Json::String(text)) => text.into(),
            Self::Json(Json::Array(items)) => items
                .iter()
                .map(|item| Content::Json(item).text())
                .collect::<Vec<_>>()
                .join(",")
                .into(),
            Self::Json(other) => other.to_string().into(),
        }
    }

    fn as_json(self, found: &mut Found<'_>, read: &JsonReader<'_>) -> Result<(), String> {
        match self {
            Self::Json(json) if !json.is_string() => read(json, found),
            _ => match &readings(&self.text())?[..] {
                [json] => read(json, found),
                several => read_all(several, found, read),
            },
        }
    }
}

/// Gives each fact that one of `readings` has. A resource that another lacks is also given as
/// empty, so that the layer is in conflict with itself.
fn read_all(readings: &[Json], found: &mut Found<'_>, read: &JsonReader<'_>) -> Result<(), String> {
    let mut given = IndexSet::new();
    let mut shown_by = IndexMap::<_, IndexSet<usize>>::new();
    for (index, json) in readings.iter().enumerate() {
        read(json, &mut |fact| {
            let cell = (fact.worker.map(String::from), fact.resource.map(String::from));
            shown_by.entry(cell.clone()).or_default().insert(index);
            if given.insert((cell, fact.value.to_owned())) {
                found(fact);
            }
        })?;
    }
    for ((worker, resource), _) in shown_by.iter().filter(|(_, by)| by.len() < readings.len()) {
        let (worker, resource) = (worker.as_deref(), resource.as_deref());
        found(Fact { worker, resource, value: "", excerpt: None });
    }
    Ok(())
}
