//! One step of `read`, and which of its keys go together.

use regex::Regex;
use schemars::JsonSchema;
use serde_json_path::JsonPath;

use crate::source::{FromNode, InputError, Node, from_table, inline_schema};
use crate::template;

#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "ReadStepKeys")]
pub(super) struct ReadStep {
    pub(super) kind: ReadStepKind,
    pub(super) only: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) enum ReadStepKind {
    Regex(Regex),
    Nodes { path: JsonPath, names: NamePaths, value: Option<JsonPath> },
    Members { path: JsonPath, worker: Option<JsonPath> },
    Base64,
}

#[derive(Clone, Debug)]
pub(super) struct NamePaths {
    pub(super) worker: Option<JsonPath>,
    pub(super) resource: Option<JsonPath>,
}

/// One step from text to values: exactly one of `regex`, `json`, `members` and `decode`.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename = "ReadStep")]
struct ReadStepKeys {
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

from_table! {
    ReadStepKeys, "a step" like "{ regex = '...' } or { members = '$.resources' }" {
        regex, json, members, decode, worker, resource, value, only,
    }
}

#[derive(Clone, Copy, JsonSchema)]
#[schemars(rename_all = "lowercase")]
enum Encoding {
    Base64,
}

struct Pattern(Regex);
inline_schema!(Pattern, { "type": "string" });

struct Path(JsonPath);
inline_schema!(Path, { "type": "string" });

impl FromNode for Encoding {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        node.choice(&[("base64", Self::Base64)])
    }
}

impl FromNode for ReadStep {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        node.read::<ReadStepKeys>()?.try_into()
    }
}

impl TryFrom<ReadStepKeys> for ReadStep {
    type Error = InputError;

    fn try_from(keys: ReadStepKeys) -> Result<Self, InputError> {
        let path = |path: Option<Path>| path.map(|path| path.0);
        let names = NamePaths { worker: path(keys.worker), resource: path(keys.resource) };
        let value = path(keys.value);
        let per_node = names.resource.is_some() || value.is_some();
        let kind = match (keys.regex, path(keys.json), path(keys.members), keys.decode) {
            (None, Some(path), None, None) => ReadStepKind::Nodes { path, names, value },
            (None, None, Some(path), None) if !per_node => {
                ReadStepKind::Members { path, worker: names.worker }
            }
            _ if per_node || names.worker.is_some() => {
                return Err(InputError::new(
                    "`resource` and `value` go with `json`, and `worker` with `json` or `members`",
                ));
            }
            (Some(Pattern(regex)), None, None, None) => ReadStepKind::Regex(regex),
            (None, None, None, Some(Encoding::Base64)) => ReadStepKind::Base64,
            _ => {
                return Err(InputError::new(
                    "a step needs exactly one of `regex`, `json`, `members` and `decode`",
                ));
            }
        };
        Ok(Self { kind, only: keys.only })
    }
}

impl FromNode for Pattern {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        let pattern: String = node.read()?;
        if pattern.contains("{{") {
            return Err(InputError::new("a step of `read` is no template").hint(
                r"match every name with a group, such as (?<worker>\S+), and resverify picks",
            ));
        }
        let regex = template::regex(&pattern)?;
        let known = ["worker", "resource", "value"];
        if let Some(group) = regex.capture_names().flatten().find(|group| !known.contains(group)) {
            return Err(InputError::unknown("group", group, known));
        }
        Ok(Self(regex))
    }
}

impl FromNode for Path {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        let path: String = node.read()?;
        let like = "write it like `$.items[*].name`, or `$['a.b']` for a key with odd characters";
        JsonPath::parse(&path).map(Self).map_err(|error| match path.get(error.position()..) {
            _ if !path.starts_with('$') => InputError::new("a JSONPath starts with `$`").hint(like),
            Some(rest) if !rest.is_empty() => {
                InputError::new(format!("bad JSONPath at `{rest}`")).hint(like)
            }
            _ => InputError::new("this JSONPath ends too early").hint(like),
        })
    }
}
