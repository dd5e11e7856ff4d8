//! Parses TOML so that every value remembers its place, and shows a mistake at that place.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::ops::{Deref, Range};
use std::rc::Rc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use super::catalog::Folder;
use crate::verdict::lines::Plain;

/// A file that a user wrote.
#[derive(Debug, Default)]
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    /// Where the files that it names are.
    pub(crate) folder: Folder,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Place {
    source: Rc<Source>,
    span: Range<usize>,
}

/// A value, and where it was written.
#[derive(Clone, Debug, Default)]
pub(crate) struct At<T> {
    pub(crate) value: T,
    pub(crate) place: Place,
}

/// A mistake in an argument or a file, found before anything starts.
#[derive(Clone, Debug)]
pub(crate) struct SpecError {
    pub(crate) message: String,
    pub(crate) hint: Option<String>,
    place: Option<Place>,
}

thread_local! {
    /// The file being parsed: serde has no way to hand it down.
    static PARSING: RefCell<Rc<Source>> = RefCell::default();
}

impl Source {
    pub(super) fn parse<T: DeserializeOwned>(self) -> Result<At<T>, SpecError> {
        let source = Rc::new(self);
        PARSING.set(source.clone());
        match toml::from_str(&source.text) {
            Ok(value) => Ok(At { value, place: Place { source, span: 0..0 } }),
            Err(error) => {
                let place = Place { source, span: error.span().unwrap_or_default() };
                Err(reword(error.message()).at(&place))
            }
        }
    }
}

/// Turns serde's list of valid names into the nearest one.
fn reword(message: &str) -> SpecError {
    for (serde_says, kind) in [("unknown field `", "key"), ("unknown variant `", "choice")] {
        if let Some((name, valid)) =
            message.strip_prefix(serde_says).and_then(|rest| rest.split_once('`'))
        {
            return SpecError::unknown(kind, name, valid.split('`').skip(1).step_by(2));
        }
    }
    SpecError::new(message.replace("missing field", "missing key"))
}

impl Place {
    /// The start of `source`.
    pub(super) fn start_of(source: Source) -> Self {
        Self { source: Rc::new(source), span: 0..0 }
    }

    pub(crate) fn source(&self) -> &Source {
        &self.source
    }

    /// The value as it was typed.
    pub(super) fn text(&self) -> &str {
        self.source.text.get(self.span.clone()).unwrap_or_default()
    }

    pub(crate) fn error(&self, message: impl Into<String>) -> SpecError {
        SpecError::new(message).at(self)
    }
}

impl SpecError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, place: None }
    }

    /// `name` is none of the `valid` names of its `kind`.
    pub(crate) fn unknown<S: AsRef<str>>(
        kind: &str,
        name: &str,
        valid: impl IntoIterator<Item = S>,
    ) -> Self {
        let valid: Vec<_> = valid.into_iter().map(|name| name.as_ref().to_owned()).collect();
        let likeness = |other: &&String| strsim::normalized_damerau_levenshtein(name, other);
        let nearest = valid.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let hint = match nearest {
            Some(nearest) if likeness(&nearest) >= 0.5 => format!("did you mean `{nearest}`?"),
            Some(_) => format!("use one of: {}", valid.join(", ")),
            None => "none is declared".into(),
        };
        Self::new(format!("unknown {kind} `{name}`")).hint(hint)
    }

    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub(crate) fn at(mut self, place: &Place) -> Self {
        self.place.get_or_insert_with(|| place.clone());
        self
    }
}

impl fmt::Display for SpecError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message =
            self.message.lines().map(|line| Plain(line).to_string()).collect::<Vec<_>>().join("\n");
        let snippet = self.place.iter().map(|Place { source, span }| {
            let span = source.text.floor_char_boundary(span.start)
                ..source.text.ceil_char_boundary(span.end);
            Snippet::source(&source.text)
                .path(&source.name)
                .annotation(AnnotationKind::Primary.span(span))
        });
        let hint = self.hint.iter().map(|hint| Level::HELP.message(Plain(hint).to_string()));
        let report = Level::ERROR.primary_title(message).elements(snippet).elements(hint);
        f.write_str(&Renderer::plain().render(&[report]))
    }
}

impl std::error::Error for SpecError {}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let spanned = toml::Spanned::<T>::deserialize(input)?;
        let place = Place { source: PARSING.with_borrow(Rc::clone), span: spanned.span() };
        Ok(Self { value: spanned.into_inner(), place })
    }
}

impl<T: JsonSchema> JsonSchema for At<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// Gives a type with its own `Deserialize` the schema of what is typed for it.
macro_rules! typed_as {
    ($type:ty, $schema:tt) => {
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(super) use typed_as;
