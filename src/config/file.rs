//! A file that a target generates.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::path::{Component, Path};
use std::rc::Rc;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::config::scalar::WordOr;
use crate::source::{At, FromNode, InputError, Node, Place, from_table};
use crate::template::escaping::Escaping;
use crate::template::scope::Scope;
use crate::template::{self, Template};

/// The files that resverify itself writes in the run directory.
const RESERVED_FILES: [&str; 5] =
    ["history.jsonl", "verdict.json", "junit.xml", "report.html", "keeper.json"];

/// By their paths in the run directory.
pub(crate) type Files = IndexMap<String, File>;

#[derive(Clone, Debug)]
pub(crate) struct File {
    text: Rc<At<String>>,
    is_template: bool,
    /// Compiled at its first use, because a report is escaped differently.
    compiled: Rc<OnceCell<Result<Template, InputError>>>,
}

/// A file whose text is kept beside the target: exactly one of `template` and `copy`.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename = "File")]
struct FileKeys {
    /// The name of a template.
    template: Option<At<String>>,
    /// The name of a file to take as it is.
    copy: Option<At<String>>,
}

from_table! { FileKeys { template, copy } }

impl File {
    pub(crate) fn render(&self, scope: &Scope) -> Result<String, InputError> {
        self.render_for(Escaping::Text, scope)
    }

    /// As one of the target's reports, where no value may break a line or a column.
    /// It gets its `path` as `report`, so that one template can serve several.
    pub(crate) fn render_report(&self, path: &str, scope: &Scope) -> Result<String, InputError> {
        self.render_for(Escaping::Report, &scope.with("report", path))
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    /// Whether it reads the variable `name` when it is generated.
    pub(super) fn reads(&self, name: &str) -> bool {
        self.is_template && template::reads(&self.text, name)
    }

    /// Fails unless `path` stays inside the run directory.
    pub(crate) fn check_path(&self, path: &str) -> Result<(), InputError> {
        if RESERVED_FILES.iter().any(|own| Path::new(".").join(path) == Path::new(".").join(own)) {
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

    fn render_for(&self, escaping: Escaping, scope: &Scope) -> Result<String, InputError> {
        if !self.is_template {
            return Ok(self.text.value.clone());
        }
        self.template(escaping)?.render(scope)
    }

    fn template(&self, escaping: Escaping) -> Result<Template, InputError> {
        self.compiled.get_or_init(|| Template::new(At::clone(&self.text), escaping)).clone()
    }
}

/// Whether `path` is relative and cannot leave its directory.
pub(crate) fn is_inside(path: &Path) -> bool {
    path.file_name().is_some()
        && path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

impl FromNode for File {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        let (text, is_template) = match node.read::<WordOr<FileKeys>>()? {
            WordOr::Word(_) => (node.read()?, true),
            WordOr::Items(items) => match &items[..] {
                [FileKeys { template: Some(name), copy: None }] => (open_beside(name)?, true),
                [FileKeys { template: None, copy: Some(name) }] => (open_beside(name)?, false),
                _ => {
                    return Err(InputError::new(
                        "a file is its text, or a table with one of `template` and `copy`",
                    ));
                }
            },
        };
        Ok(Self { text: Rc::new(text), is_template, compiled: Rc::default() })
    }
}

/// The text of the file `name`, which is looked up beside the file that names it.
fn open_beside(name: &At<String>) -> Result<At<String>, InputError> {
    let mut file = name.place.folder().open(name).map_err(|error| {
        error.hint("the name is taken from the target's folder").at(&name.place)
    })?;
    file.base = name.place.file().and_then(|it| it.base.clone());
    Ok(At { value: file.text.clone(), place: Place::start_of(file) })
}

impl JsonSchema for File {
    fn schema_name() -> Cow<'static, str> {
        "TextOrFile".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<FileKeys>()] })
    }
}
