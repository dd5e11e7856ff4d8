//! Rules for the names that a file gives.

use crate::source::InputError;

/// Whether `name` can stand in a line of output and in a file's name.
pub(crate) fn is_word(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

/// A key names one resource. One with a `*` would match none, and so silently have no effect.
pub(super) fn refuse_wildcards<'a>(
    mut keys: impl Iterator<Item = &'a String>,
) -> Result<(), InputError> {
    keys.find(|key| key.contains('*')).map_or(Ok(()), |key| {
        let error =
            InputError::new(format!("`{key}` is the key of a table, where `*` has no meaning"));
        Err(error.hint("give each resource a key of its own"))
    })
}
