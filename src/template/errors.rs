//! Turns the template engine's errors into messages with a place and a hint.

use minijinja::ErrorKind;

use super::escaping::{self, Escaping};
use super::tags;
use crate::source::{At, InputError, Place};

/// The filters that a hint may suggest.
const FILTERS: [&str; 22] = [
    "base64", "date", "default", "first", "int", "items", "join", "last", "length", "list",
    "lower", "map", "max", "min", "number", "reject", "replace", "select", "sort", "split", "trim",
    "upper",
];

/// The engine would miss an unknown filter until a run takes the branch that has it.
pub(super) fn check_filters(source: &At<String>, escaping: Escaping) -> Result<(), InputError> {
    let is_unknown = |name: &tags::Name<'_>| {
        let applied = || escaping.environment().empty_state().apply_filter(name.text, &[]);
        name.is_filter && applied().is_err_and(|error| error.kind() == ErrorKind::UnknownFilter)
    };
    tags::names(source).into_iter().find(is_unknown).map_or(Ok(()), |name| {
        let place = source.place.part(source, name.start..name.start + name.text.len());
        Err(InputError::unknown("filter", name.text, FILTERS).at(&place))
    })
}

/// `skipped` bytes of `source` come before what the engine was given.
pub(super) fn place_of(error: &minijinja::Error, source: &At<String>, skipped: usize) -> Place {
    let whole_line = || {
        let lines = source.split_inclusive('\n').take(error.line()?);
        Some(lines.fold(0..0, |before, line| before.end..before.end + line.len()))
    };
    let range = error.range().map(|range| range.start + skipped..range.end + skipped);
    let range = range.or_else(whole_line);
    range.map_or_else(|| source.place.clone(), |range| source.place.part(source, range))
}

pub(super) fn describe(error: &minijinja::Error) -> InputError {
    match (error.kind(), error.detail()) {
        (ErrorKind::InvalidOperation, Some(detail)) => match detail.split_once(escaping::HINT) {
            Some((message, hint)) => InputError::new(message).hint(hint),
            None => InputError::new(detail),
        },
        (ErrorKind::SyntaxError, detail) => {
            InputError::new(format!("bad template: {}", detail.unwrap_or("its syntax is wrong")))
                .hint(
                    "write `{{ expression }}` or `{% statement %}`, and put braces that are only \
                       text between `{% raw %}` and `{% endraw %}`",
                )
        }
        (ErrorKind::OutOfFuel, _) => {
            InputError::new("the template takes more than the limit of steps")
                .hint("look for a loop inside a loop")
        }
        (ErrorKind::UndefinedError, _) => InputError::new("the value is undefined")
            .hint("check the name after the `.` or in the `[ ]`, or add `| default(VALUE)`"),
        (kind, Some(detail)) => InputError::new(format!("{kind} in the template: {detail}")),
        (kind, None) => InputError::new(format!("{kind} in the template")),
    }
}
