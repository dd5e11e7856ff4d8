//! Splits delimited text into rows of cells.
//!
//! The `csv` crate accepts anything: it would take a quote after a space as text, and let an
//! unclosed one swallow the rows below.

use super::ParseError;
use super::text::{is_blank, is_comment, trim, unquote};

/// A row that is neither blank nor a comment, without its empty trailing cells.
pub(super) struct Record {
    pub line: usize,
    pub cells: Vec<String>,
}

impl Record {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

/// The separator that a first line such as `sep=;` names.
pub(super) fn declared_separator(text: &str) -> Option<char> {
    let first = unquote(text.lines().next()?.trim_matches(' '));
    let (key, rest) = first.split_once('=')?;
    let separator = rest.chars().next().filter(|first| ",;\t|".contains(*first))?;
    (key.eq_ignore_ascii_case("sep") && rest.trim_matches(separator).is_empty())
        .then_some(separator)
}

pub(super) struct Records<'a> {
    rest: &'a str,
    separator: char,
    line: usize,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, separator: char) -> Self {
        let mut records = Self { rest: text, separator, line: 1 };
        if declared_separator(text).is_some() {
            records.skip_line();
        }
        records
    }

    fn skip_line(&mut self) {
        self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
        self.line += 1;
    }

    fn skip_padding(&mut self) {
        let separator = self.separator;
        self.rest = self.rest.trim_start_matches(|c| is_blank(c) && c != separator && c != '\n');
    }

    fn record(&mut self) -> Result<Record, ParseError> {
        let mut record = Record { line: self.line, cells: vec![self.cell()?] };
        while let Some(rest) = self.rest.strip_prefix(self.separator) {
            self.rest = rest;
            record.cells.push(self.cell()?);
        }
        while record.cells.pop_if(|cell| cell.is_empty()).is_some() {}
        Ok(record)
    }

    /// Reads up to the next separator or the end of the line.
    fn cell(&mut self) -> Result<String, ParseError> {
        self.skip_padding();
        // `="007"` is how a spreadsheet is told to keep text as it is.
        let Some(mut rest) = self.rest.strip_prefix('"').or(self.rest.strip_prefix("=\"")) else {
            let end = self.rest.find([self.separator, '\n']).unwrap_or(self.rest.len());
            let (cell, rest) = self.rest.split_at(end);
            self.rest = rest;
            return Ok(unquote(trim(cell)).to_owned());
        };
        let line = self.line;
        let unpaired = || {
            let message = "a quote is not closed at the end of its cell; \
                           close it, and write a quote within a cell twice";
            ParseError::new(line, message)
        };
        let mut cell = String::new();
        loop {
            let (part, after) = rest.split_once('"').ok_or_else(unpaired)?;
            cell.push_str(part);
            self.rest = after;
            let Some(more) = after.strip_prefix('"') else { break };
            cell.push('"');
            rest = more;
        }
        self.line += cell.matches('\n').count();
        self.skip_padding();
        if !self.rest.is_empty() && !self.rest.starts_with([self.separator, '\n']) {
            return Err(unpaired());
        }
        Ok(trim(&cell).to_owned())
    }
}

impl Iterator for Records<'_> {
    type Item = Result<Record, ParseError>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.rest.is_empty() {
            self.skip_padding();
            let record = (!is_comment(self.rest)).then(|| self.record());
            self.skip_line();
            match record {
                None => {}
                Some(Ok(record)) if record.cells.is_empty() || record.cell(0).starts_with("# ") => {
                }
                Some(record) => return Some(record),
            }
        }
        None
    }
}
