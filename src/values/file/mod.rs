//! Values files: `NAME=VALUE` lines, tables and JSON objects.
//!
//! The form is told from the content. What could be read in two ways is refused, and no line that
//! may hold a value is skipped.

mod assignments;
mod header;
mod json;
mod numbers;
mod records;
mod table;
#[cfg(test)]
mod tests;
mod text;

use text::{excerpt, is_comment, is_name, is_number, trim};

/// One value. Either every row of a file has a worker, or none has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Row {
    pub worker: Option<String>,
    pub name: String,
    pub value: String,
    /// Counted from 1.
    pub line: usize,
}

/// Why a file was refused, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub(crate) struct ParseError {
    pub line: usize,
    pub message: String,
}

impl ParseError {
    fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}

/// Gives the values of a decoded file in their order, repeated names included.
pub(crate) fn parse(text: &str) -> Result<Vec<Row>, ParseError> {
    let mut content = text.lines().map(trim).filter(|line| !line.is_empty() && !is_comment(line));
    let rows = if content.next().is_some_and(json::begins) {
        json::parse(text)?
    } else if assignments::is_form_of(text) {
        assignments::parse(text)?
    } else {
        table::parse(text)?
    };
    if rows.is_empty() {
        let message = "the file holds no values; add a line such as `mem=8`, or a row to its table";
        return Err(ParseError::new(1, message));
    }
    Ok(rows)
}

impl Row {
    /// Makes a row, with the checks that all forms share.
    fn new(worker: Option<&str>, name: &str, value: &str, line: usize) -> Result<Self, ParseError> {
        let shown = excerpt(name);
        let problem = if worker == Some("") {
            Some(format!("`{shown}` has no worker; name one in every row"))
        } else if name.is_empty() {
            Some(format!("the value `{}` has no name; add one", excerpt(value)))
        } else if is_number(name) {
            Some(format!("`{shown}` is a number, where a name belongs; put the name first"))
        } else if !is_name(name) {
            Some(format!(
                "`{shown}` is no name, as it has spaces, quotes or separators; \
                 correct it, or start the line with `#` if it is a remark"
            ))
        } else if trim(value).is_empty() {
            Some(format!("`{shown}` has an empty value; give it one, or remove it"))
        } else {
            numbers::ambiguity(value)
        };
        if let Some(message) = problem {
            return Err(ParseError::new(line, message));
        }
        Ok(Self {
            worker: worker.map(str::to_owned),
            name: name.to_owned(),
            value: value.to_owned(),
            line,
        })
    }
}
