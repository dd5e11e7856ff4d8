//! Parses TOML so that every value remembers its place, and shows a mistake at that place.

pub(crate) mod encoding;
pub(crate) mod toml_errors;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt;
use std::ops::{Deref, Range};
use std::rc::Rc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use crate::config::catalog::Folder;
use crate::source::toml_errors::reword;
use crate::verdict::lines::Plain;

/// A file that a user wrote.
#[derive(Debug, Default)]
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    /// Where the files that it names are.
    pub(crate) folder: Folder,
    /// The variables that its templates read, as far as those have been compiled.
    pub(crate) variables: RefCell<HashSet<String>>,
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
pub(crate) struct InputError {
    pub(crate) message: String,
    pub(crate) hint: Option<String>,
    place: Option<Place>,
}

thread_local! {
    /// The file being parsed: serde has no way to hand it down.
    static PARSING: RefCell<Rc<Source>> = RefCell::default();
    /// The mistake that ends the parsing: serde hands up only its message.
    static RAISED: RefCell<Option<InputError>> = RefCell::default();
}

impl Source {
    /// Whether a template in it reads the variable `name`.
    pub(crate) fn reads(&self, name: &str) -> bool {
        self.variables.borrow().contains(name)
    }

    pub(crate) fn parse<T: DeserializeOwned + JsonSchema>(self) -> Result<At<T>, InputError> {
        let source = Rc::new(self);
        PARSING.set(source.clone());
        let error = match toml::from_str(&source.text) {
            Ok(value) => return Ok(At { value, place: Place { source, span: 0..0 } }),
            Err(error) => error,
        };
        let place = Place { source, span: error.span().unwrap_or_default() };
        let raised = RAISED.take().filter(|raised| raised.message == error.message());
        let error = raised.unwrap_or_else(|| {
            let schema = schemars::schema_for!(T);
            let keys = schema.get("properties").and_then(|keys| keys.as_object());
            let top: Vec<_> = keys.into_iter().flat_map(|keys| keys.keys().cloned()).collect();
            reword(error.message(), &place, &top)
        });
        Err(error.at(&place))
    }
}

/// Reads a list so that a mistake in an item is shown there, and not at the first item.
pub(crate) fn items<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    /// The parser adds its place to an error that passes through a newtype.
    #[derive(Deserialize)]
    struct Item<T>(T);

    Ok(Vec::<Item<T>>::deserialize(input)?.into_iter().map(|item| item.0).collect())
}

/// The error of a `TryFrom`, with its hint.
pub(crate) fn mistake(message: impl Into<String>, hint: impl Into<String>) -> String {
    InputError::new(message).hint(hint).raise()
}

impl Place {
    /// The start of `source`.
    pub(crate) fn start_of(source: Source) -> Self {
        Self { source: Rc::new(source), span: 0..0 }
    }

    pub(crate) fn source(&self) -> &Source {
        &self.source
    }

    /// The value as it was typed.
    pub(crate) fn text(&self) -> &str {
        self.source.text.get(self.span.clone()).unwrap_or_default()
    }

    /// What stands before it on its line.
    pub(crate) fn line_before(&self) -> &str {
        let before = self.source.text.get(..self.span.start).unwrap_or_default();
        before.rsplit('\n').next().unwrap_or_default()
    }

    /// The place of `range` in `value`, which is the string or the whole file that is here.
    pub(crate) fn part(&self, value: &str, range: Range<usize>) -> Self {
        let typed = if self.span.is_empty() { &self.source.text } else { self.text() };
        // Escapes may have moved it.
        let moved = || {
            let part = value.get(range.clone()).filter(|part| !part.is_empty())?;
            let earlier = value[..range.start].matches(part).count();
            Some(typed.match_indices(part).nth(earlier)?.0)
        };
        let Some(offset) = typed.find(value).map(|start| start + range.start).or_else(moved) else {
            return self.clone();
        };
        let start = self.span.start + offset;
        Self { source: self.source.clone(), span: start..start + range.len() }
    }

    pub(crate) fn error(&self, message: impl Into<String>) -> InputError {
        InputError::new(message).at(self)
    }
}

impl InputError {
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
        let hint = match nearest(name, valid.iter().map(String::as_str)) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None if valid.is_empty() => format!("no {kind} is declared: declare this one"),
            None => format!("use one of: {}", valid.join(", ")),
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

    /// The message to fail a `Deserialize` with. The hint and the place are kept for it.
    pub(crate) fn raise(self) -> String {
        let message = self.message.clone();
        RAISED.set(Some(self));
        message
    }
}

/// The one of `valid` that `name` may be a slip for.
pub(crate) fn nearest<'a>(name: &str, valid: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let scored = valid.map(|other| (strsim::normalized_damerau_levenshtein(name, other), other));
    scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

impl fmt::Display for InputError {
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

impl std::error::Error for InputError {}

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
pub(crate) use typed_as;

impl<T> From<T> for At<T> {
    fn from(value: T) -> Self {
        Self { value, place: Place::default() }
    }
}
