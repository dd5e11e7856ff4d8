//! A mistake in the input, shown with its place and a hint.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::place::Place;
use crate::verdict::lines::Plain;

/// A mistake in an argument or a file, found before anything starts.
#[derive(Clone, Debug)]
pub(crate) struct InputError {
    pub(crate) message: String,
    pub(crate) hint: Option<String>,
    place: Place,
}

impl InputError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, place: Place::default() }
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

    /// For a mistake in what has no [`Place`], such as a line of a values file.
    pub(crate) fn within(mut self, place: &str) -> Self {
        self.message.insert_str(0, &format!("{place}: "));
        self
    }

    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Sets the place, unless the error has one already: the innermost is the most exact.
    pub(crate) fn at(mut self, place: &Place) -> Self {
        if self.place.file().is_none() {
            self.place = place.clone();
        }
        self
    }
}

impl Place {
    pub(crate) fn error(&self, message: impl Into<String>) -> InputError {
        InputError::new(message).at(self)
    }
}

/// The one of `valid` that `name` is most likely a typo of.
pub(crate) fn nearest<'a>(name: &str, valid: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let scored = valid.map(|other| (strsim::normalized_damerau_levenshtein(name, other), other));
    scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

/// Whether the two differ by no more than case, and one letter or one swap of two.
pub(crate) fn is_typo(typed: &str, name: &str) -> bool {
    strsim::damerau_levenshtein(&typed.to_lowercase(), &name.to_lowercase()) <= 1
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message =
            self.message.lines().map(|line| Plain(line).to_string()).collect::<Vec<_>>().join("\n");
        let snippet = self.place.file().map(|file| {
            let span = &self.place.span;
            let span =
                file.text.floor_char_boundary(span.start)..file.text.ceil_char_boundary(span.end);
            Snippet::source(&file.text)
                .path(&file.name)
                .annotation(AnnotationKind::Primary.span(span))
        });
        let hint = self.hint.iter().map(|hint| Level::HELP.message(Plain(hint).to_string()));
        let report = Level::ERROR.primary_title(message).elements(snippet).elements(hint);
        f.write_str(&Renderer::plain().render(&[report]))
    }
}

impl std::error::Error for InputError {}
