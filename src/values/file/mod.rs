//! Values files: `NAME=VALUE` lines, tables, JSON objects and YAML maps.
//!
//! The first lines decide the form. Nothing is dropped or misread in silence: a line that could be
//! read in two ways is refused, or read with a warning that says how.

mod assignments;
mod cells;
mod maps;
mod numbers;
mod parsed;
mod table;
#[cfg(test)]
mod tests;
mod text;

use parsed::{Diagnostic, Parsed};
use text::{content_lines, regex};

/// Gives the values of a decoded file in their order, repeated names included.
pub(super) fn parse(text: &str) -> Result<Parsed, Diagnostic> {
    let first = content_lines(text).next().map_or("", |(_, line)| line);
    let is_yaml = || regex!(r"^(---|%YAML|- |[^\s,;]+ *:(\s|$))").is_match(first);
    let parsed = if regex!(r#"^(\{|/\*|\[\s*([{\["]|$))"#).is_match(first) {
        maps::parse_json(text)?
    } else if assignments::is_assignment(first) && table::declared_separator(text).is_none() {
        assignments::parse(text)?
    } else if is_yaml() && !table::has_header(text) {
        // With a header below it, `Cluster: east` is a table's title.
        maps::parse_yaml(text)?
    } else {
        table::parse(text)?
    };
    if parsed.rows.is_empty() {
        let message = "the file holds no values; add a line such as `mem=8`, or a row to its table";
        return Err(Diagnostic::new(1, message));
    }
    Ok(parsed)
}
