//! Tables, with commas, semicolons or tabs between their cells.

use super::header::{self, Heading, Layout};
use super::records::{Record, Records, declared_separator};
use super::text::{excerpt, is_name, is_number, is_prose, title_or_value};
use super::{ParseError, Row, numbers};

/// How many rows are looked at to find the separator and the header.
const TOP: usize = 50;

pub(super) fn parse(text: &str) -> Result<Vec<Row>, ParseError> {
    let separator = declared_separator(text).unwrap_or_else(|| likeliest_separator(text));
    let mut records = Records::new(text, separator);
    let mut top: Vec<_> = records.by_ref().take(TOP).collect::<Result<_, _>>()?;
    let Some(table) = Table::take_head(&mut top, separator)? else {
        return Ok(Vec::new());
    };
    let mut rows = Vec::new();
    for record in top.into_iter().map(Ok).chain(records) {
        table.read(&record?, &mut rows)?;
    }
    check_total(&rows)?;
    if separator == ';' {
        numbers::check_points(&rows)?;
    }
    Ok(rows)
}

/// Refuses a last row that seems to be a spreadsheet's sum of the others.
fn check_total(rows: &[Row]) -> Result<(), ParseError> {
    let [first, .., last] = rows else {
        return Ok(());
    };
    let label = last.worker.as_ref().unwrap_or(&last.name);
    let is_total = ["total", "totals", "sum"].iter().any(|word| label.eq_ignore_ascii_case(word));
    if is_total && first.line != last.line {
        let message = format!(
            "`{label}` could be the sum of the rows above; remove it, \
             or move it up if it is a value"
        );
        return Err(ParseError::new(last.line, message));
    }
    Ok(())
}

/// The separator that gives a header, or else the most rows that begin with a name.
fn likeliest_separator(text: &str) -> char {
    let fit = |separator: &char| {
        let top: Vec<_> = Records::new(text, *separator).take(TOP).flatten().collect();
        let splits = |record: &&Record| {
            let first = record.cells.iter().find(|cell| !cell.is_empty());
            record.cells.len() > 1 && first.is_some_and(|cell| is_name(cell) || is_number(cell))
        };
        (top.iter().any(header::is_long_header), top.iter().filter(splits).count())
    };
    // The last wins a tie.
    ['\t', ';', ','].into_iter().max_by_key(fit).unwrap_or(',')
}

struct Table {
    separator: char,
    header: Option<Record>,
    layout: Layout,
    width: usize,
}

impl Table {
    /// Removes the titles and the header from `top`. It gives `None` for a file with no rows.
    fn take_head(top: &mut Vec<Record>, separator: char) -> Result<Option<Self>, ParseError> {
        let first_split = top.iter().position(|record| !is_title(record));
        let header_at = top
            .iter()
            .position(header::is_long_header)
            .or_else(|| first_split.filter(|&at| header::is_wide_header(&top[at], &top[at + 1..])));
        // Without a header, a lone cell may as well be a row that lacks its value.
        let start = header_at.or(first_split).unwrap_or(top.len());
        for record in top.drain(..start) {
            let text = record.cells.join(&separator.to_string());
            let is_plain_title = is_title(&record)
                && (header_at.is_some() || (record.cells.len() == 1 && is_prose(&text)));
            if !is_plain_title && first_split.is_none() {
                let message = format!(
                    "`{}` is neither NAME=VALUE nor a row of a table; write a value as \
                     `mem=8` or `mem,8`, and start a title with `#`",
                    excerpt(&text)
                );
                return Err(ParseError::new(record.line, message));
            } else if !is_plain_title {
                return Err(title_or_value(record.line, &text));
            }
        }
        let Some(first) = top.first() else {
            return Ok(None);
        };
        let width = first.cells.len();
        if header_at.is_some() {
            let layout = header::layout(first)?;
            return Ok(Some(Self { separator, header: Some(top.remove(0)), layout, width }));
        }
        if header::is_partial_header(first) {
            return Err(header::unknown_header(first));
        }
        let layout = match first.cells.iter().skip_while(|cell| cell.is_empty()).count() {
            2 => Layout::Long { worker: None, name: width - 2, value: width - 1 },
            3 if !is_number(first.cell(width - 2)) => {
                Layout::Long { worker: Some(width - 3), name: width - 2, value: width - 1 }
            }
            _ => {
                return Err(misfit(
                    first,
                    separator,
                    "is neither name,value nor worker,name,value",
                ));
            }
        };
        Ok(Some(Self { separator, header: None, layout, width }))
    }

    fn read(&self, record: &Record, rows: &mut Vec<Row>) -> Result<(), ParseError> {
        // Files that were joined repeat their header.
        if self.header.as_ref().is_some_and(|header| header.cells == record.cells) {
            return Ok(());
        }
        let mut filled = (0..record.cells.len()).filter(|&column| !record.cell(column).is_empty());
        if filled.any(|column| !self.has_column(column)) {
            return Err(misfit(
                record,
                self.separator,
                "has more cells than the table has columns",
            ));
        }
        let mut add = |worker: Option<usize>, name: &str, column: usize| {
            self.check_value(record, column)?;
            let worker = worker.map(|worker| record.cell(worker));
            rows.push(Row::new(worker, name, record.cell(column), record.line)?);
            Ok(())
        };
        match &self.layout {
            Layout::Long { worker: Some(_), .. }
                if self.header.is_none() && record.cells.len() < self.width =>
            {
                Err(misfit(record, self.separator, "has fewer cells than the first row"))
            }
            Layout::Long { worker, name, value } => add(*worker, record.cell(*name), *value),
            Layout::Wide { worker, names } => {
                names.iter().try_for_each(|(column, name)| add(Some(*worker), name, *column))
            }
        }
    }

    fn has_column(&self, column: usize) -> bool {
        match (&self.header, &self.layout) {
            // An unnamed first column is the row index that data frames write.
            (Some(header), _) => column == 0 || !header.cell(column).is_empty(),
            (None, Layout::Long { worker, name, value }) => {
                (worker.unwrap_or(*name)..=*value).contains(&column)
            }
            (None, Layout::Wide { .. }) => false,
        }
    }

    /// Refuses a value that runs into a remark, or has one run into it.
    fn check_value(&self, record: &Record, column: usize) -> Result<(), ParseError> {
        let value = record.cell(column);
        if let Some((number, _)) = value.split_once(" #")
            && is_number(number.trim_end())
        {
            let message = format!(
                "`{}` holds a remark; move that to a line of its own or to a `comment` column",
                excerpt(value)
            );
            return Err(ParseError::new(record.line, message));
        }
        let next = record.cell(column + 1);
        let may_have_spilled = self.separator == ','
            && is_number(next)
            && (self.header.iter()).any(|row| Heading::of(row.cell(column + 1)) == Heading::Remark);
        let error = may_have_spilled.then(|| numbers::split_by_comma(value, next, record.line));
        error.flatten().map_or(Ok(()), Err)
    }
}

/// Whether `record` cannot be a row of values: it has one cell, or begins with words.
fn is_title(record: &Record) -> bool {
    let mut filled = record.cells.iter().filter(|cell| !cell.is_empty());
    let Some(first) = filled.next() else {
        return true;
    };
    if filled.next().is_none() {
        // This keeps a row with another separator from passing for a title.
        return !first.split_once([',', ';', '\t']).is_some_and(|(name, _)| is_name(name));
    }
    is_prose(first)
}

/// The error for a row of the wrong width. A decimal comma is the likeliest cause.
fn misfit(record: &Record, separator: char, problem: &str) -> ParseError {
    let mut pairs = record.cells.windows(2).filter(|_| separator == ',');
    let split = pairs.find_map(|pair| numbers::split_by_comma(&pair[0], &pair[1], record.line));
    split.unwrap_or_else(|| {
        let message = format!(
            "`{}` {problem}; use one separator, quote a value that holds it, \
             and name any further columns in a header",
            excerpt(&record.cells.join(&separator.to_string()))
        );
        ParseError::new(record.line, message)
    })
}
