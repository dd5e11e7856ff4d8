//! The result of parsing, and the checks that every value passes, whatever the form.

use super::numbers;
use super::text::{is_name, is_number, trim};
use crate::values::TOTAL_LIMIT;
use crate::verdict::lines::Plain;

/// The values of a file, and how its doubtful lines were read.
#[derive(Debug, Default)]
pub(crate) struct Parsed {
    pub rows: Vec<Row>,
    pub warnings: Vec<Diagnostic>,
}

/// One value. Either every row of a file has a worker, or none has.
#[derive(Debug)]
pub(crate) struct Row {
    pub worker: Option<String>,
    pub name: String,
    pub value: String,
    pub line: usize,
}

/// An error or a warning about a line, counted from 1. The message ends with the fix.
#[derive(Debug)]
pub(crate) struct Diagnostic {
    pub line: usize,
    pub message: String,
}

impl Diagnostic {
    pub(super) fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }

    pub(super) fn too_many_values(line: usize) -> Self {
        Self::new(
            line,
            format!("the file has more than the limit of {TOTAL_LIMIT} values; split it"),
        )
    }

    /// Quotes the start of the user's `text`, and then says `problem`.
    pub(super) fn about(line: usize, text: &str, problem: &str) -> Self {
        let (start, rest) = text.split_at(text.floor_char_boundary(60));
        let more = if rest.is_empty() { "" } else { "..." };
        Self::new(line, format!("`{}{more}` {problem}", Plain(start)))
    }
}

impl Parsed {
    pub(super) fn add(
        &mut self,
        line: usize,
        worker: Option<&str>,
        name: &str,
        value: &str,
    ) -> Result<(), Diagnostic> {
        let refuse = |text, problem: &str| Err(Diagnostic::about(line, text, problem));
        if self.rows.len() == TOTAL_LIMIT {
            Err(Diagnostic::too_many_values(line))
        } else if worker == Some("") {
            refuse(name, "has no worker; name one in every row")
        } else if name.is_empty() {
            refuse(value, "has no name; add one")
        } else if is_number(name) {
            refuse(name, "is a number, where a name belongs; put the name first")
        } else if !is_name(name) {
            let problem = "is no name, as it has spaces, quotes or separators; \
                           correct it, or start the line with `#` if it is a remark";
            refuse(name, problem)
        } else if trim(value).is_empty() {
            refuse(name, "has an empty value; give it one, or remove it")
        } else if let Some(problem) = numbers::ambiguity(value) {
            refuse(value, &problem)
        } else {
            let worker = worker.map(str::to_owned);
            self.rows.push(Row { worker, name: name.into(), value: value.into(), line });
            Ok(())
        }
    }

    pub(super) fn warn(&mut self, line: usize, text: &str, reading: &str) {
        self.warnings.push(Diagnostic::about(line, text, reading));
    }

    /// Checks a value without quotes, which TOML or YAML may mean as something other than its text.
    pub(super) fn check_unquoted(&mut self, line: usize, value: &str) -> Result<(), Diagnostic> {
        let refuse = |problem| Err(Diagnostic::about(line, value, problem));
        if value.starts_with(['[', '{']) && value.parse::<toml::Value>().is_ok() {
            return refuse(r#"is a list or a table; write it as one string, such as "a,b""#);
        } else if numbers::is_grouped_by_underscores(value) {
            return refuse("seems to have thousands separators; remove them, or quote it as text");
        } else if value.starts_with(['[', '{']) || numbers::is_code_literal(value) {
            self.warn(line, value, "is injected as this very text; quote it if that is meant");
        }
        Ok(())
    }
}

/// Refuses `8 # GB` and `8;` in the forms that would take all of that as the value.
pub(super) fn check_no_remark(line: usize, value: &str) -> Result<(), Diagnostic> {
    let before = [" #", " //"].iter().find_map(|start| Some(value.split_once(start)?.0));
    if before.or(value.strip_suffix([',', ';'])).is_some_and(|it| numbers::is_quantity(trim(it))) {
        let problem = "holds a remark or a separator after its number; remove that";
        return Err(Diagnostic::about(line, value, problem));
    }
    Ok(())
}
