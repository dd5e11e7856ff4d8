//! A file that a target generates.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::path::{Component, Path};

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::config::scalar::WordOr;
use crate::source::{At, InputError, Place};
use crate::template::Template;
use crate::template::escaping::Sink;
use crate::template::scope::Scope;

/// What every run keeps in its directory.
const OWN_FILES: [&str; 5] =
    ["history.jsonl", "verdict.json", "junit.xml", "report.html", "keeper.json"];

/// By their paths in the run directory.
pub(crate) type Files = IndexMap<String, File>;

#[derive(Clone, Debug)]
pub(crate) struct File {
    text: At<String>,
    is_template: bool,
    /// At its first use, which says whether it is a report.
    compiled: OnceCell<Result<Template, InputError>>,
}

/// A file whose text is kept beside the target: exactly one of `template` and `copy`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "File")]
struct Keys {
    /// The name of a template.
    template: Option<At<String>>,
    /// The name of a file to take as it is.
    copy: Option<At<String>>,
}

impl File {
    pub(crate) fn render(&self, scope: &Scope) -> Result<String, InputError> {
        self.render_for(Sink::Text, scope)
    }

    /// As one of the target's reports, where no value may break a line or a column.
    /// It gets its `path` as `report`, so that one template can serve several.
    pub(crate) fn render_report(&self, path: &str, scope: &Scope) -> Result<String, InputError> {
        self.render_for(Sink::Report, &scope.with("report", path))
    }

    /// Whether it reads the variable `name` when it is generated.
    pub(crate) fn reads(&self, name: &str) -> bool {
        self.is_template
            && self.template(Sink::Text).is_ok()
            && self.text.place.source().reads(name)
    }

    /// Fails unless `path` stays inside the run directory.
    pub(crate) fn check_path(&self, path: &str) -> Result<(), InputError> {
        if OWN_FILES.iter().any(|own| Path::new(".").join(path) == Path::new(".").join(own)) {
            let error = self.text.place.error(format!("resverify writes `{path}` itself"));
            return Err(error.hint("choose another name"));
        }
        if is_inside(Path::new(path)) {
            return Ok(());
        }
        Err(self
            .text
            .place
            .error(format!("`{path}` must be a relative path inside the run directory")))
    }

    fn render_for(&self, sink: Sink, scope: &Scope) -> Result<String, InputError> {
        if !self.is_template {
            return Ok(self.text.value.clone());
        }
        self.template(sink)?.render(scope)
    }

    fn template(&self, sink: Sink) -> Result<Template, InputError> {
        self.compiled.get_or_init(|| Template::new(self.text.clone(), sink)).clone()
    }
}

pub(crate) fn is_inside(path: &Path) -> bool {
    path.file_name().is_some()
        && path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

impl<'de> Deserialize<'de> for File {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let At { value, place } = At::<WordOr<Keys>>::deserialize(input)?;
        let (name, is_template) = match value {
            WordOr::Word(value) => {
                return Ok(Self {
                    text: At { value, place },
                    is_template: true,
                    compiled: OnceCell::new(),
                });
            }
            WordOr::Items(items) => match <[_; 1]>::try_from(items) {
                Ok([Keys { template: Some(name), copy: None }]) => (name, true),
                Ok([Keys { template: None, copy: Some(name) }]) => (name, false),
                _ => {
                    return Err(Error::custom(
                        "a file is its text, or a table with one of `template` and `copy`",
                    ));
                }
            },
        };
        let source = place.source().folder.open(&name).map_err(|error| {
            Error::custom(
                error.hint("the name is taken from the target's folder").at(&name.place).raise(),
            )
        })?;
        let text = At { value: source.text.clone(), place: Place::start_of(source) };
        Ok(Self { text, is_template, compiled: OnceCell::new() })
    }
}

impl JsonSchema for File {
    fn schema_name() -> Cow<'static, str> {
        "TextOrFile".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<Keys>()] })
    }
}
