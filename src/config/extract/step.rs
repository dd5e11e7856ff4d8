//! One step of `read`, and which of its keys go together.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde_json_path::JsonPath;

use super::Chain;
use super::json_list::ListPath;
use crate::source::{FromNode, InputError, Node, from_table, inline_schema};
use crate::template::LazyRegex;

/// What `rename` can hold besides plain text.
const NAME: &str = "{name}";
const OUTER: &str = "{outer}";

#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "ReadStepKeys")]
pub(super) struct ReadStep {
    pub(super) kind: ReadStepKind,
    pub(super) only: Option<String>,
    pub(super) rename: Option<String>,
}

impl ReadStep {
    /// The resource's name after this step, which found `name` within the resource `outer`.
    pub(super) fn resource<'a>(
        &self,
        name: Option<&'a str>,
        outer: Option<&'a str>,
    ) -> Option<Cow<'a, str>> {
        let Some(rename) = &self.rename else {
            return name.or(outer).map(Cow::from);
        };
        let (name, outer) = (name.or(outer).unwrap_or_default(), outer.unwrap_or_default());
        let parts = rename.split(NAME).map(|part| part.replace(OUTER, outer));
        Some(Vec::from_iter(parts).join(name).into())
    }
}

#[derive(Clone, Debug)]
pub(super) enum ReadStepKind {
    Regex(LazyRegex),
    Nodes { path: Path, names: NamePaths, value: Option<JsonPath> },
    Members { path: Path, worker: Option<JsonPath> },
    Decode(Encoding),
    Branches(Chain),
}

#[derive(Clone, Debug)]
pub(super) struct NamePaths {
    pub(super) worker: Option<JsonPath>,
    pub(super) resource: Option<JsonPath>,
}

/// One step from text to values: exactly one of `regex`, `json`, `members`, `decode` and `reads`.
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
    /// Several lists of steps, each of which reads the whole value.
    reads: Option<Vec<Chain>>,
    /// The JSONPath of the worker's name: in each node of `json`, or in what `members` reads.
    worker: Option<Path>,
    /// With `json`: the JSONPath of the resource's name in each node.
    resource: Option<Path>,
    /// With `json`: the JSONPath of the value in each node.
    value: Option<Path>,
    /// The step is for this resource alone. Other records pass through.
    only: Option<String>,
    /// The resource's new name. `{name}` is the one found, and `{outer}` that of the step before.
    rename: Option<String>,
}

from_table! {
    ReadStepKeys, "a step" like "{ regex = '...' } or { members = '$.resources' }" {
        regex, json, members, decode, reads, worker, resource, value, only, rename,
    }
}

#[derive(Clone, Copy, Debug, JsonSchema)]
#[schemars(rename_all = "lowercase")]
pub(super) enum Encoding {
    Base64,
    Yaml,
}

struct Pattern(LazyRegex);
inline_schema!(Pattern, { "type": "string" });

#[derive(Clone, Debug)]
pub(super) struct Path {
    pub(super) whole: JsonPath,
    pub(super) list: Option<ListPath>,
}
inline_schema!(Path, { "type": "string" });

impl FromNode for Encoding {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        node.choice(&[("base64", Self::Base64), ("yaml", Self::Yaml)])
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
        let path = |path: Option<Path>| path.map(|path| path.whole);
        let names = NamePaths { worker: path(keys.worker), resource: path(keys.resource) };
        let value = path(keys.value);
        let per_node = names.resource.is_some() || value.is_some();
        let kind = match (keys.regex, keys.json, keys.members, keys.decode, keys.reads) {
            (None, Some(path), None, None, None) => ReadStepKind::Nodes { path, names, value },
            (None, None, Some(path), None, None) if !per_node => {
                ReadStepKind::Members { path, worker: names.worker }
            }
            _ if per_node || names.worker.is_some() => {
                return Err(InputError::new(
                    "`resource` and `value` go with `json`, and `worker` with `json` or `members`",
                ));
            }
            (Some(Pattern(regex)), None, None, None, None) => ReadStepKind::Regex(regex),
            (None, None, None, Some(encoding), None) => ReadStepKind::Decode(encoding),
            (None, None, None, None, Some(all)) => {
                ReadStepKind::Branches(all.into_iter().collect())
            }
            _ => {
                return Err(InputError::new(
                    "a step needs exactly one of `regex`, `json`, `members`, `decode` and `reads`",
                ));
            }
        };
        if keys
            .rename
            .as_ref()
            .is_some_and(|it| it.replace(NAME, "").replace(OUTER, "").contains('{'))
        {
            let error = InputError::new("`rename` is no template");
            return Err(error.hint(format!("it can hold only `{NAME}` and `{OUTER}`")));
        }
        Ok(Self { kind, only: keys.only, rename: keys.rename })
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
        let regex = LazyRegex::new(pattern, &node.place)?;
        let known = ["worker", "resource", "value"];
        if let Some(group) = regex.groups().into_iter().find(|group| !known.contains(group)) {
            return Err(InputError::unknown("group", group, known));
        }
        Ok(Self(regex))
    }
}

impl FromNode for Path {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        let path: String = node.read()?;
        let like = "write it like `$.items[*].name`, or `$['a.b']` for a key with odd characters";
        let with_list = |whole| Self { whole, list: ListPath::parse(&path) };
        JsonPath::parse(&path).map(with_list).map_err(|error| match path.get(error.position()..) {
            _ if !path.starts_with('$') => InputError::new("a JSONPath starts with `$`").hint(like),
            Some(rest) if !rest.is_empty() => {
                InputError::new(format!("bad JSONPath at `{rest}`")).hint(like)
            }
            _ => InputError::new("this JSONPath ends too early").hint(like),
        })
    }
}
