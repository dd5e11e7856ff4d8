//! Runs the steps of `read` over a text.

use std::borrow::Cow;
use std::rc::Rc;

use base64::Engine;
use indexmap::{IndexMap, IndexSet};
use regex::Regex;
use schemars::JsonSchema;
use serde_json::Value as Json;
use serde_json_path::JsonPath;

use super::duplicate_keys::interpretations;
use super::json_list::ListPath;
use super::step::{Encoding, NamePaths, ReadStep, ReadStepKind};
use super::yaml;
use crate::config::scalar::Many;
use crate::source::{FromNode, InputError, Node};

/// Each step reads the value that the step before it left. With `reads`, a text goes through
/// several such lists of steps.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(with = "Many<ReadStep>")]
pub(crate) struct Chain(Vec<Many<ReadStep>>);

/// What a chain found.
#[derive(Debug)]
pub(crate) struct Fact<'a> {
    pub(crate) worker: Option<&'a str>,
    pub(crate) resource: Option<&'a str>,
    pub(crate) value: &'a str,
    /// The part of the text that is about this worker, where the chain narrowed it down.
    pub(crate) excerpt: Option<&'a Rc<str>>,
    /// What the `regex` matched that named its resource.
    pub(crate) near: Option<&'a str>,
}

/// What the steps so far have found.
#[derive(Clone, Copy)]
struct PartialFact<'a> {
    worker: Option<&'a str>,
    resource: Option<&'a str>,
    content: Content<'a>,
    excerpt: Option<&'a Rc<str>>,
    near: Option<&'a str>,
}

#[derive(Clone, Copy)]
enum Content<'a> {
    Text(&'a str),
    Json(&'a Json),
}

type OnFact<'f> = dyn FnMut(Fact<'_>) + 'f;

/// Reads what a path selects in a document.
type JsonReader<'r> = dyn Fn(&JsonPath, &Json, &mut OnFact<'_>) -> Result<(), String> + 'r;

impl FromNode for Chain {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        node.read().map(|steps| Self(vec![steps]))
    }
}

impl FromIterator<Self> for Chain {
    fn from_iter<T: IntoIterator<Item = Self>>(all: T) -> Self {
        Self(all.into_iter().flat_map(|chain| chain.0).collect())
    }
}

impl Chain {
    /// Calls `on_fact` with each fact in `text`. Text that a step cannot parse is an error, and
    /// never the same as text with no facts.
    pub(crate) fn read(&self, text: &str, on_fact: &mut OnFact<'_>) -> Result<(), String> {
        let content = Content::Text(text);
        let whole =
            PartialFact { worker: None, resource: None, content, excerpt: None, near: None };
        self.walk(whole, on_fact)
    }

    fn walk(&self, partial: PartialFact<'_>, on_fact: &mut OnFact<'_>) -> Result<(), String> {
        match &self.0[..] {
            [] => walk(&[], partial, on_fact),
            all => all.iter().try_for_each(|steps| walk(steps, partial, on_fact)),
        }
    }

    /// Patterns of which a line must match one to hold any fact.
    pub(crate) fn filters(&self) -> Option<Vec<&Regex>> {
        let firsts = self.0.iter().map(|steps| match steps.first()? {
            ReadStep { kind: ReadStepKind::Regex(regex), only: None, .. } => regex.get().ok(),
            _ => None,
        });
        firsts.collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.iter().all(|steps| steps.is_empty())
    }

    /// Whether each list has a step that sets `field`, which is `worker` or `resource`.
    pub(crate) fn sets(&self, field: &str) -> bool {
        let sets = |step: &ReadStep| match (&step.kind, field) {
            (_, "resource") if step.rename.is_some() => true,
            (ReadStepKind::Branches(chain), _) => chain.sets(field),
            (ReadStepKind::Regex(regex), _) => regex.groups().contains(&field),
            (
                ReadStepKind::Nodes { names: NamePaths { worker, .. }, .. }
                | ReadStepKind::Members { worker, .. },
                "worker",
            ) => worker.is_some(),
            (ReadStepKind::Nodes { names, .. }, _) => names.resource.is_some(),
            (ReadStepKind::Members { .. }, _) => true,
            (ReadStepKind::Decode(_), _) => false,
        };
        !self.is_empty() && self.0.iter().all(|steps| steps.iter().any(sets))
    }
}

pub(crate) fn has_group(regex: &Regex, name: &str) -> bool {
    regex.capture_names().any(|group| group == Some(name))
}

fn walk(
    steps: &[ReadStep],
    partial: PartialFact<'_>,
    on_fact: &mut OnFact<'_>,
) -> Result<(), String> {
    let Some((step, rest)) = steps.split_first() else {
        if !matches!(partial.content, Content::Json(Json::Null)) {
            let PartialFact { worker, resource, excerpt, near, .. } = partial;
            on_fact(Fact { worker, resource, value: &partial.content.text(), excerpt, near });
        }
        return Ok(());
    };
    if step.only.is_some() && step.only.as_deref() != partial.resource {
        return walk(rest, partial, on_fact);
    }
    match &step.kind {
        ReadStepKind::Regex(regex) => {
            let (regex, text) = (regex.get()?, partial.content.text());
            for groups in regex.captures_iter(&text) {
                let group = |name| groups.name(name).map(|group| group.as_str());
                let whole = groups.get_match().as_str();
                let excerpt = group("worker").map(|_| whole.into());
                // A value group that took no part means that there is no value.
                let Some(value) = group("value").or((!has_group(regex, "value")).then_some(whole))
                else {
                    continue;
                };
                let resource = step.resource(group("resource"), partial.resource);
                let next = PartialFact {
                    worker: group("worker").or(partial.worker),
                    resource: resource.as_deref(),
                    content: Content::Text(value),
                    near: group("resource").map(|_| whole).or(partial.near),
                    excerpt: excerpt.as_ref().or(partial.excerpt),
                };
                walk(rest, next, on_fact)?;
            }
        }
        ReadStepKind::Nodes { path, names, value } => partial.content.as_json(
            (&path.whole, path.list.as_ref()),
            on_fact,
            &|path, json, on_fact| {
                for node in path.query(json) {
                    let (worker, resource) =
                        (name_at(&names.worker, node)?, name_at(&names.resource, node)?);
                    let excerpt =
                        (rest.is_empty() && resource.is_some()).then(|| node.to_string().into());
                    let resource = step.resource(resource.as_deref(), partial.resource);
                    let values = match value {
                        Some(path) => path.query(node).all(),
                        None => vec![node],
                    };
                    for value in values {
                        let next = PartialFact {
                            worker: worker.as_deref().or(partial.worker),
                            resource: resource.as_deref(),
                            content: Content::Json(value),
                            near: None,
                            excerpt: excerpt.as_ref().or(partial.excerpt),
                        };
                        walk(rest, next, on_fact)?;
                    }
                }
                Ok(())
            },
        )?,
        ReadStepKind::Members { path, worker } => {
            // The worker's name may stand outside the list.
            let (list, path) = (path.list.as_ref().filter(|_| worker.is_none()), &path.whole);
            partial.content.as_json((path, list), on_fact, &|within, json, on_fact| {
                let worker = name_at(worker, json)?;
                for object in within.query(json).into_iter().filter(|node| !node.is_null()) {
                    let members =
                        object.as_object().ok_or_else(|| format!("`{path}` is not an object"))?;
                    let excerpt = object.to_string().into();
                    for (key, value) in members {
                        let resource = step.resource(Some(key), partial.resource);
                        let next = PartialFact {
                            worker: worker.as_deref().or(partial.worker),
                            resource: resource.as_deref(),
                            content: Content::Json(value),
                            near: None,
                            excerpt: Some(&excerpt),
                        };
                        walk(rest, next, on_fact)?;
                    }
                }
                Ok(())
            })?
        }
        ReadStepKind::Decode(encoding) => {
            let (text, resource) = (partial.content.text(), step.resource(None, partial.resource));
            let partial = PartialFact { resource: resource.as_deref(), ..partial };
            match encoding {
                Encoding::Base64 => {
                    let bytes = base64::prelude::BASE64_STANDARD.decode(text.trim());
                    let bytes = bytes.map_err(|error| format!("it is not base64: {error}"))?;
                    let text = String::from_utf8_lossy(&bytes);
                    walk(rest, PartialFact { content: Content::Text(&text), ..partial }, on_fact)?;
                }
                Encoding::Yaml => {
                    let documents = yaml::documents(&text)?;
                    for content in documents.iter().map(Content::Json) {
                        walk(rest, PartialFact { content, ..partial }, on_fact)?;
                    }
                }
            }
        }
        ReadStepKind::Branches(chain) => {
            let resource = step.resource(None, partial.resource);
            let mut outcome = Ok(());
            chain.walk(PartialFact { resource: resource.as_deref(), ..partial }, &mut |fact| {
                let Fact { worker, resource, value, excerpt, near } = fact;
                let content = Content::Text(value);
                let next = PartialFact { worker, resource, content, excerpt, near };
                outcome = outcome.clone().and(walk(rest, next, on_fact));
            })?;
            outcome?;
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

    fn as_json(
        self,
        (path, list): (&JsonPath, Option<&ListPath>),
        on_fact: &mut OnFact<'_>,
        read: &JsonReader<'_>,
    ) -> Result<(), String> {
        if let Self::Json(json) = self
            && !json.is_string()
        {
            return read(path, json, on_fact);
        }
        let text = self.text();
        let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
        let mut parse = |path, text: &str| match &interpretations(text)?[..] {
            [json] => read(path, json, on_fact),
            several => read_all(path, several, on_fact, read),
        };
        match list.and_then(|path| Some((path, path.find(text)?))) {
            Some((path, list)) => list.for_each(|item| parse(&path.within_item, item)),
            None => parse(path, text),
        }
    }
}

/// Gives each fact that any of `documents` has. A resource that one of them lacks is also given
/// with an empty value, so that the checker sees the conflict.
fn read_all(
    path: &JsonPath,
    documents: &[Json],
    on_fact: &mut OnFact<'_>,
    read: &JsonReader<'_>,
) -> Result<(), String> {
    let mut given = IndexSet::new();
    let mut shown_by = IndexMap::<_, IndexSet<usize>>::new();
    for (index, json) in documents.iter().enumerate() {
        read(path, json, &mut |fact| {
            let cell = (fact.worker.map(String::from), fact.resource.map(String::from));
            shown_by.entry(cell.clone()).or_default().insert(index);
            if given.insert((cell, fact.value.to_owned())) {
                on_fact(fact);
            }
        })?;
    }
    for ((worker, resource), _) in shown_by.iter().filter(|(_, by)| by.len() < documents.len()) {
        let (worker, resource) = (worker.as_deref(), resource.as_deref());
        on_fact(Fact { worker, resource, value: "", excerpt: None, near: None });
    }
    Ok(())
}
