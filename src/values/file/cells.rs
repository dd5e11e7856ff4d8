//! Splits a table into rows of cells.

use regex::Regex;

use super::numbers;
use super::parsed::Diagnostic;
use super::text::{is_number, trim, unquote};

/// A row of the table that is not blank.
pub(super) struct TableRow {
    pub line: usize,
    pub cells: Vec<String>,
    separator: char,
}

impl TableRow {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub fn diagnostic(&self, problem: &str) -> Diagnostic {
        Diagnostic::about(
            self.line,
            self.cells.join(&self.separator.to_string()).trim_matches(self.separator),
            problem,
        )
    }

    /// The error for a cell and the next, if they may be one number with a comma in it.
    pub fn split_number(&self, column: usize) -> Option<Diagnostic> {
        let number = format!("{}{}{}", self.cell(column), self.separator, self.cell(column + 1));
        let problem = numbers::ambiguity(&number)
            .filter(|_| is_number(self.cell(column)) && self.separator == ',')?;
        Some(Diagnostic::about(self.line, &number, &problem))
    }

    /// The error for too many cells. A decimal comma is the likeliest cause.
    pub fn too_wide(&self, problem: &str) -> Diagnostic {
        let fix = "use one separator, quote a value that holds it, and name any further columns in a header";
        let split = (0..self.cells.len()).find_map(|column| self.split_number(column));
        split.unwrap_or_else(|| self.diagnostic(&format!("{problem}; {fix}")))
    }
}

/// The rows of `text`, from the line numbered `start`. `admit` sees each with the first, and may end the reading.
pub(super) fn split(
    text: &str,
    start: usize,
    separator: char,
    mut admit: impl FnMut(&TableRow, &TableRow) -> Result<(), Diagnostic>,
) -> Result<Vec<TableRow>, Diagnostic> {
    let error = |error: &dyn ToString| Diagnostic::new(start, error.to_string());
    let pattern = |pattern: &str| {
        let pattern = pattern.replace('Q', r#""(?:[^"]|"")*""#).replace('P', r"[\s--S\n]*");
        Regex::new(&pattern.replace('S', &regex::escape(&separator.to_string())))
            .map_err(|it| error(&it))
    };
    // `csv` knows neither our comments nor padding (P) around a quoted cell (Q), and it accepts a
    // quote that is never closed. `="007"` is how a spreadsheet is told to keep text.
    let extras = pattern(r"(?m)^P(?:#|//|```).*|(^|S)P=?(Q)P")?;
    let well_quoted = pattern(r#"^(?:(?:Q|[^"S][^S]*)?(?:S|$))*$"#)?;
    let text: String = text.split_inclusive('\n').skip(start - 1).collect();
    let text = extras.replace_all(&text, "$1$2");
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator as u8);
    let mut reader = builder.from_reader(text.as_bytes());
    let (mut rows, mut record) = (Vec::new(), csv::StringRecord::new());
    let mut before = reader.position().clone();
    while reader.read_record(&mut record).map_err(|it| error(&it))? {
        let raw = text.get(before.byte() as usize..reader.position().byte() as usize).unwrap_or("");
        let blank_lines = raw.len() - raw.trim_start_matches('\n').len();
        let line = start + before.line() as usize - 1 + blank_lines;
        before = reader.position().clone();
        if raw.contains('"') && !well_quoted.is_match(raw.trim_matches('\n')) {
            let message = "a quote is not closed at the end of its cell; \
                           close it, and write a quote within a cell twice";
            return Err(Diagnostic::new(line, message));
        }
        // Quotes that `csv` has left inside a quoted cell are part of the value.
        let is_quoted = |cell: &str| raw.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
        let clean = |cell| {
            if unquote(cell) == cell || is_quoted(cell) { trim(cell) } else { unquote(cell) }
        };
        let row = TableRow {
            line,
            separator,
            cells: record.iter().map(|cell| clean(cell).into()).collect(),
        };
        if row.cells.iter().any(|cell| !cell.is_empty()) && !row.cell(0).starts_with("# ") {
            admit(&row, rows.first().unwrap_or(&row))?;
            rows.push(row);
        }
    }
    Ok(rows)
}
