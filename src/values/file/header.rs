//! Recognises a table's header, and says what each column holds.

use super::ParseError;
use super::records::Record;
use super::text::{excerpt, is_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Heading {
    Worker,
    Name,
    Value,
    Unit,
    Remark,
    Other,
}

impl Heading {
    pub fn of(cell: &str) -> Self {
        let word = cell.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        match word.strip_suffix('s').filter(|_| word != "res").unwrap_or(&word) {
            "worker" | "workername" | "host" | "hostname" | "node" | "nodename" => Self::Worker,
            "name" | "resource" | "resourcename" | "res" | "key" | "metric" | "variable"
            | "var" | "parameter" | "param" | "attribute" | "property" | "setting" => Self::Name,
            "value" | "val" | "resourcevalue" | "amount" | "quantity" | "qty" => Self::Value,
            "unit" | "uom" => Self::Unit,
            "comment" | "note" | "remark" | "description" => Self::Remark,
            _ => Self::Other,
        }
    }
}

/// Where the parts of a value stand in a row.
pub(super) enum Layout {
    /// A row for each value.
    Long { worker: Option<usize>, name: usize, value: usize },
    /// A row for each worker, and a column for each name.
    Wide { worker: usize, names: Vec<(usize, String)> },
}

/// Whether `record` heads a name and a value column. No row of data looks like that.
pub(super) fn is_long_header(record: &Record) -> bool {
    let has = |heading| record.cells.iter().any(|cell| Heading::of(cell) == heading);
    has(Heading::Name) && has(Heading::Value)
}

/// Whether `record` heads a row for each worker, rather than being data of a worker called `node`.
pub(super) fn is_wide_header(record: &Record, below: &[Record]) -> bool {
    let mut filled = record.cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty());
    let repeats_as_data = |(column, cell): (usize, &String)| {
        below.iter().any(|row| row.cells != record.cells && row.cell(column) == cell)
    };
    // In `w1,type,node`, the last word is a value.
    let is_long_row = record.cells.len() == 3
        && Heading::of(record.cell(2)) == Heading::Worker
        && below.iter().all(|row| is_name(row.cell(1)));
    !is_long_row
        && record.cells.iter().any(|cell| Heading::of(cell) == Heading::Worker)
        && filled.clone().count() > 1
        && filled.clone().all(|(_, cell)| is_name(cell) || Heading::of(cell) != Heading::Other)
        && !filled.any(repeats_as_data)
}

pub(super) fn layout(header: &Record) -> Result<Layout, ParseError> {
    let refuse = |message: String| Err(ParseError::new(header.line, message));
    let headings: Vec<_> = header.cells.iter().map(|cell| Heading::of(cell)).collect();
    let column = |heading| {
        let mut found = (0..headings.len()).filter(|&column| headings[column] == heading);
        match (found.next(), found.next()) {
            (Some(first), Some(second)) => {
                let [first, second] = [first, second].map(|column| excerpt(header.cell(column)));
                let message = format!("`{first}` and `{second}` head the same thing; keep one");
                Err(ParseError::new(header.line, message))
            }
            (first, _) => Ok(first),
        }
    };
    if headings.contains(&Heading::Unit) {
        return refuse(
            "a unit column would change what the values mean; \
             write each unit with its value, as in `8Gi`, and remove the column"
                .into(),
        );
    }
    match (column(Heading::Worker)?, column(Heading::Name)?, column(Heading::Value)?) {
        (worker, Some(name), Some(value)) => Ok(Layout::Long { worker, name, value }),
        (Some(worker), None, None) => {
            let names: Vec<_> = (header.cells.iter().cloned().enumerate())
                .filter(|(column, name)| headings[*column] == Heading::Other && !name.is_empty())
                .collect();
            let heading = header.cell(worker);
            if header.cells.len() == 2 && !heading.to_lowercase().starts_with("worker") {
                return refuse(format!(
                    "`{}` could head a column of workers or be the name of a value; \
                     call the column `worker`, or put a header `name,value` above",
                    excerpt(heading)
                ));
            }
            Ok(Layout::Wide { worker, names })
        }
        _ => Err(unknown_header(header)),
    }
}

/// Whether `record` is a header in part, and so cannot be taken for data.
pub(super) fn is_partial_header(record: &Record) -> bool {
    let names_a_column = Heading::of(record.cell(0)) == Heading::Name;
    record
        .cells
        .iter()
        .skip(1)
        .map(|cell| cell.to_lowercase())
        .any(|cell| cell == "value" || (names_a_column && cell.starts_with("value")))
}

pub(super) fn unknown_header(record: &Record) -> ParseError {
    let message = "this looks like a header, but its columns are not known; \
                   call them `name` and `value`, and `worker` if there is one";
    ParseError::new(record.line, message)
}
