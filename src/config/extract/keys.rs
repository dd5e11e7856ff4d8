//! A step of `read` as it is written, and which of its keys go together.
//!
//! The comments on keys are the descriptions in the JSON Schema.

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json_path::JsonPath;

use super::{Kind, NamePaths, Step};
use crate::source::{InputError, mistake, typed_as};
use crate::template;

/// One step from text to values: exactly one of `regex`, `json`, `members` and `decode`.
#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a step, such as { regex = '...' } or { members = '$.resources' }"
)]
#[schemars(rename = "ReadStep")]
pub(super) struct Keys {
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
        let regex = template::regex(&pattern).map_err(InputError::raise)?;
        let known = ["worker", "resource", "value"];
        if let Some(group) = regex.capture_names().flatten().find(|group| !known.contains(group)) {
            return Err(InputError::unknown("group", group, known).raise());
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
