//! Turns a reply or a log line into (worker, resource, value), by a chain of steps.

use std::borrow::Cow;
use std::rc::Rc;

use base64::Engine;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json_path::JsonPath;

use super::scalar::Many;
use super::source::{SpecError, mistake, typed_as};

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

/// One step from text to values: exactly one of `regex`, `json`, `members` and `decode`.
#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a step, such as { regex = '...' } or { members = '$.resources' }"
)]
#[schemars(rename = "ReadStep")]
struct Keys {
    /// A record for each match. The groups `worker`, `resource` and `value` set those fields.
    regex: Option<Pattern>,
    /// A record for each node that this JSONPath selects.
    json: Option<Path>,
    /// A record for each member of the objects that this JSONPath selects. The key is the resource.
    members: Option<Path>,
    /// Decodes the value.
    decode: Option<Encoding>,
    /// The JSONPath of the worker's name: in each node of `json`, or in what `members` reads.
    worker: Option<Path>,
    /// With `json`: the JSONPath of the resource's name in each node.
    resource: Option<Path>,
    /// With `json`: the JSONPath of the value in each node.
    value: Option<Path>,
    /// The step is for this resource alone. Other records pass through.
    only: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Encoding {
    Base64,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Pattern(Regex);
typed_as!(Pattern, { "type": "string" });

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Path(JsonPath);
typed_as!(Path, { "type": "string" });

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

impl Chain {
    /// Gives `found` each fact in `text`. Text that a step cannot parse is an error, and
    /// never the same as text with no facts.
    pub(crate) fn read(&self, text: &str, found: &mut Found<'_>) -> Result<(), String> {
        walk(
            &self.0,
            Record { worker: None, resource: None, content: Content::Text(text), excerpt: None },
            found,
        )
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
    pub(super) fn sets(&self, field: &str) -> bool {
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
        Kind::Nodes { path, names, value } => {
            let json = record.content.json()?;
            for node in path.query(&json) {
                let (worker, resource) =
                    (name_at(&names.worker, node)?, name_at(&names.resource, node)?);
                let excerpt =
                    (rest.is_empty() && resource.is_some()).then(|| node.to_string().into());
                for value in
                    value.as_ref().map_or_else(|| vec![node], |path| path.query(node).all())
                {
                    let next = Record {
                        worker: worker.as_deref().or(record.worker),
                        resource: resource.as_deref().or(record.resource),
                        content: Content::Json(value),
                        excerpt: excerpt.as_ref().or(record.excerpt),
                    };
                    walk(rest, next, found)?;
                }
            }
        }
        Kind::Members { path, worker } => {
            let json = record.content.json()?;
            let worker = name_at(worker, &json)?;
            for object in path.query(&json).into_iter().filter(|node| !node.is_null()) {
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
        }
        Kind::Base64 => {
            let bytes = base64::prelude::BASE64_STANDARD.decode(record.content.text().trim());
            let bytes = bytes.map_err(|error| format!("it is not base64: {error}"))?;
            walk(
                rest,
                Record { content: Content::Text(&String::from_utf8_lossy(&bytes)), ..record },
                found,
            )?;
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

    fn json(self) -> Result<Cow<'a, Json>, String> {
        match self {
            Self::Json(json) if !json.is_string() => Ok(Cow::Borrowed(json)),
            _ => serde_json::from_str(&self.text())
                .map(Cow::Owned)
                .map_err(|error| format!("it is not JSON: {error}")),
        }
    }
}

impl TryFrom<Keys> for Step {
    type Error = &'static str;

    fn try_from(keys: Keys) -> Result<Self, &'static str> {
        let path = |path: Option<Path>| path.map(|path| path.0);
        let names = NamePaths { worker: path(keys.worker), resource: path(keys.resource) };
        let value = path(keys.value);
        let per_node = names.resource.is_some() || value.is_some();
        let kind = match (keys.regex, path(keys.json), path(keys.members), keys.decode) {
            (None, Some(path), None, None) => Kind::Nodes { path, names, value },
            (None, None, Some(path), None) if !per_node => {
                Kind::Members { path, worker: names.worker }
            }
            _ if per_node || names.worker.is_some() => {
                return Err(
                    "`resource` and `value` go with `json`, and `worker` with `json` or `members`",
                );
            }
            (Some(Pattern(regex)), None, None, None) => Kind::Regex(regex),
            (None, None, None, Some(Encoding::Base64)) => Kind::Base64,
            _ => return Err("a step needs exactly one of `regex`, `json`, `members` and `decode`"),
        };
        Ok(Self { kind, only: keys.only })
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        if pattern.contains("{{") {
            return Err(mistake(
                "a step of `read` is no template",
                r"match every name with a group, such as (?<worker>\S+), and resverify picks",
            ));
        }
        let regex = super::template::regex(&pattern).map_err(SpecError::raise)?;
        let known = ["worker", "resource", "value"];
        if let Some(group) = regex.capture_names().flatten().find(|group| !known.contains(group)) {
            return Err(SpecError::unknown("group", group, known).raise());
        }
        Ok(Self(regex))
    }
}

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let like = "write it like `$.items[*].name`, or `$['a.b']` for a key with odd characters";
        JsonPath::parse(&path).map(Self).map_err(|error| match path.get(error.position()..) {
            _ if !path.starts_with('$') => mistake("a JSONPath starts with `$`", like),
            Some(rest) if !rest.is_empty() => mistake(format!("bad JSONPath at `{rest}`"), like),
            _ => mistake("this JSONPath ends too early", like),
        })
    }
}
