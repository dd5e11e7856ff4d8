//! Rewords the TOML parser's most common errors, and adds the fix.

use super::error::InputError;
use super::place::Place;

pub(super) fn reword(message: &str, place: &Place) -> InputError {
    let typed = place.text();
    if message == "duplicate key" {
        let is_table = place.line_before().trim_start().starts_with('[');
        place.error(format!("`{typed}` is given twice")).hint(if is_table {
            "merge the two tables, or rename one; for a list, write each as `[[NAME]]`"
        } else {
            "keep one of them"
        })
    } else if message.starts_with("string values must be quoted") {
        place.error("a string needs quotes").hint(format!("write {typed:?}"))
    } else if message.starts_with("missing escaped value") {
        place
            .error("between double quotes, `\\` starts an escape")
            .hint("put a pattern between single quotes, or write `\\\\`")
    } else {
        place.error(message)
    }
}
