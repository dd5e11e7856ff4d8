//! Tables, with commas, semicolons or tabs between their cells.

use std::collections::HashSet;

use super::cells::{TableRow, split};
use super::numbers::{self, is_quantity};
use super::parsed::{Diagnostic, Parsed, check_no_remark};
use super::text::{content_lines, is_name, is_number, regex, unquote};
use crate::values::TOTAL_LIMIT;

const SEPARATORS: [char; 3] = [',', ';', '\t'];
const TITLE_OR_VALUE: &str = "could be a title or a value; start a title with `#`, \
                              and write every value in one form: `mem=8`, `mem,8` or `mem: 8`";
const UNKNOWN_HEADER: &str = "looks like a header, but its columns are not known; \
                              call them `name` and `value`, and `worker` if there is one";

/// What a column holds.
#[derive(Clone, Copy, PartialEq)]
enum Column {
    Worker,
    Name,
    Value,
    Unit,
    Remark,
    Unnamed,
    /// Ignored beside `Name` and `Value`. Without those, it holds the resource that heads it.
    Other,
}

impl Column {
    fn headed(cell: &str) -> Self {
        if cell.starts_with(|c: char| c.is_ascii_digit()) {
            return Self::Other;
        }
        let word = cell.to_lowercase().replace([' ', '_', '-'], "");
        match word.strip_suffix('s').filter(|_| word != "res").unwrap_or(&word) {
            "worker" | "workername" | "host" | "hostname" | "node" | "nodename" => Self::Worker,
            "name" | "resource" | "resourcename" | "res" | "key" | "metric" | "variable"
            | "var" | "parameter" | "param" | "attribute" | "property" | "setting" => Self::Name,
            "value" | "val" | "resourcevalue" | "amount" | "quantity" | "qty" => Self::Value,
            "unit" | "uom" => Self::Unit,
            "comment" | "note" | "remark" | "description" => Self::Remark,
            _ if cell.is_empty() => Self::Unnamed,
            _ => Self::Other,
        }
    }
}

/// The separator that a first line such as `sep=;` names.
pub(super) fn declared_separator(text: &str) -> Option<char> {
    let found = regex!(r#"^ *"?(?i-u:sep)=([,;\t|])[,;\t|" ]*(?:\n|$)"#).captures(text)?;
    found[1].chars().next()
}

/// Whether a line is a header. No line with a YAML key is.
pub(super) fn has_header(text: &str) -> bool {
    content_lines(text)
        .any(|(_, line)| !line.contains(':') && header_separator(line, &SEPARATORS).is_some())
}

pub(super) fn parse(text: &str) -> Result<Parsed, Diagnostic> {
    let declared = declared_separator(text);
    let separators = declared.as_ref().map_or(&SEPARATORS[..], std::slice::from_ref);
    let is_filled = |line: &str| cells(line, separators).any(|cell| !cell.is_empty());
    let lines = content_lines(text).skip(declared.iter().len()).filter(|(_, it)| is_filled(it));
    let lines: Vec<_> = lines.collect();
    let (titles, body) =
        lines.split_at(lines.iter().take_while(|(_, it)| is_title(it, separators)).count());
    let Some(&(start, top)) = body.first().or(titles.first()) else {
        return Ok(Parsed::default());
    };
    let header = header_separator(top, separators);
    // No name holds a separator, so a row's first one is the table's, unless it is a tab as padding.
    let first_separator = top.find(separators).map(|at| {
        top[at..].trim_start().chars().next().filter(|c| separators.contains(c)).unwrap_or('\t')
    });
    let above_header = body.iter().any(|(_, line)| {
        heads_names_and_values(cells(line, separators).take_while(|cell| !cell.contains('"')))
    });
    let Some(separator) = header.or(first_separator.filter(|_| !above_header)) else {
        let (line, text) = if above_header { (start, top) } else { lines[0] };
        return Err(Diagnostic::about(line, text, TITLE_OR_VALUE));
    };
    let mut parsed = Parsed::default();
    for (line, title) in titles {
        parsed.warn(*line, title, "was skipped as a title; start it with `#` if that is meant");
    }
    let rows = split(text, start, separator, value_counter(header.is_some()))?;
    if let [first, below @ ..] = &rows[..] {
        if header.is_some() && !is_data_like_a_header(first, below) {
            let columns = columns_of_header(first, below, &mut parsed)?;
            add_rows(&mut parsed, &columns, Some(first), below)?;
        } else if let Some((line, title)) = titles.first() {
            return Err(Diagnostic::about(*line, title, TITLE_OR_VALUE));
        } else {
            let columns = columns_without_header(first, &mut parsed)?;
            add_rows(&mut parsed, &columns, None, &rows)?;
        }
    }
    check_spreadsheet_habits(&parsed, separator)?;
    Ok(parsed)
}

/// Refuses a table as soon as its rows so far surely hold too many values.
fn value_counter(has_header: bool) -> impl FnMut(&TableRow, &TableRow) -> Result<(), Diagnostic> {
    let (mut count, mut value_columns) = (0, None);
    move |row, first| {
        let value_columns: &Vec<_> = value_columns.get_or_insert_with(|| {
            let columns = Vec::from_iter(first.cells.iter().map(|cell| Column::headed(cell)));
            let all = |wanted| (0..columns.len()).filter(|at| columns[*at] == wanted).collect();
            match has_header {
                true if columns.contains(&Column::Value) => all(Column::Value),
                true if columns.len() > 3 => all(Column::Other),
                // Three columns may yet turn out to be a worker, a name and a value.
                _ => Vec::from_iter(first.cells.iter().rposition(|cell| !cell.is_empty())),
            }
        });
        if row.cells != first.cells {
            count += value_columns.iter().filter(|at| !row.cell(**at).is_empty()).count();
        }
        if count > TOTAL_LIMIT { Err(Diagnostic::too_many_values(row.line)) } else { Ok(()) }
    }
}

/// The cells of a single line, roughly: enough to tell a title from a header or a row.
fn cells<'a>(line: &'a str, separators: &[char]) -> impl Iterator<Item = &'a str> {
    line.split(separators).map(unquote)
}

fn heads_names_and_values<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let columns: Vec<_> = cells.map(Column::headed).collect();
    columns.contains(&Column::Name) && columns.contains(&Column::Value)
}

/// The separator that makes `line` a header, of names and values or of workers and resources.
fn header_separator(line: &str, separators: &[char]) -> Option<char> {
    separators.iter().copied().find(|separator| {
        let cells: Vec<_> =
            line.split(*separator).map(unquote).filter(|it| !it.is_empty()).collect();
        let has_worker = cells.iter().any(|cell| Column::headed(cell) == Column::Worker);
        let is_heading = |cell: &&str| is_name(cell) || Column::headed(cell) != Column::Other;
        heads_names_and_values(cells.iter().copied())
            || (has_worker && cells.len() > 1 && cells.iter().all(is_heading))
    })
}

/// Whether `line` is no header, no row, and no name with a number, as `swap 8` and `swap: 8Gi` are.
fn is_title(line: &str, separators: &[char]) -> bool {
    let filled: Vec<_> = cells(line, separators).filter(|cell| !cell.is_empty()).collect();
    let is_value = match filled[..] {
        [only] => only.split_once([' ', ':', '=']).is_some_and(|(_, rest)| {
            let rest = rest.split(" #").next().unwrap_or(rest).trim_matches([' ', ':', '=']);
            // `Report 2025` is a title.
            is_quantity(rest) && !regex!("^[A-Z][a-z]+ 20[0-3][0-9]$").is_match(only)
        }),
        [first, ..] => is_name(first.trim_end_matches(':')) || is_number(first),
        [] => false,
    };
    !is_value && header_separator(line, separators).is_none()
}

/// Whether `first` only has a word such as `node` in it: `w1,type,node`, or `node,type,linux`
/// above more values of that worker.
fn is_data_like_a_header(first: &TableRow, below: &[TableRow]) -> bool {
    let is_worker = |column| Column::headed(first.cell(column)) == Column::Worker;
    let repeats = |row: &TableRow| row.cell(0) == first.cell(0) && row.cells != first.cells;
    first.cells.len() == 3
        && first.cells.iter().all(|cell| Column::headed(cell) != Column::Value)
        && below.iter().all(|row| is_name(row.cell(1)))
        && (is_worker(2) || below.iter().any(repeats))
}

fn columns_of_header(
    header: &TableRow,
    below: &[TableRow],
    parsed: &mut Parsed,
) -> Result<Vec<Column>, Diagnostic> {
    let columns: Vec<_> = header.cells.iter().map(|cell| Column::headed(cell)).collect();
    let count = |wanted| columns.iter().filter(|column| **column == wanted).count();
    let [workers, names, values] = [Column::Worker, Column::Name, Column::Value].map(count);
    let width = columns.len() - count(Column::Unnamed);
    let says_worker = header.cells.iter().any(|cell| cell.to_lowercase().starts_with("worker"));
    if count(Column::Unit) > 0 {
        let problem = "has a unit column; write each unit with its value, as in `8Gi`";
        return Err(header.diagnostic(problem));
    } else if workers.max(names).max(values) > 1 {
        return Err(header.diagnostic("has two headings for the same thing; keep one"));
    } else if names != values {
        return Err(header.diagnostic(UNKNOWN_HEADER));
    } else if names == 0 && width == 2 && !says_worker {
        return Err(header.diagnostic(
            "could head a column of workers or be a name and a value; \
             call the column `worker`, or put a header `name,value` above",
        ));
    } else if names == 0 && width == 3 && below.iter().all(|row| is_name(row.cell(1))) {
        let reading = "was taken as a resource; call it `name` if its column holds names";
        parsed.warn(header.line, header.cell(1), reading);
    }
    if header.cell(0).is_empty() && below.iter().any(|row| !row.cell(0).is_empty()) {
        parsed.warnings.push(header.diagnostic("has no heading for column 1, which was ignored"));
    }
    let ignored = if names == 0 { Column::Remark } else { Column::Other };
    for (heading, _) in header.cells.iter().zip(&columns).filter(|(_, it)| **it == ignored) {
        parsed.warn(header.line, heading, "heads a column that was ignored");
    }
    Ok(columns)
}

fn columns_without_header(
    first: &TableRow,
    parsed: &mut Parsed,
) -> Result<Vec<Column>, Diagnostic> {
    let start = first.cells.iter().take_while(|cell| cell.is_empty()).count();
    let end = first.cells.iter().rposition(|cell| !cell.is_empty()).unwrap_or(start);
    let heads_names = Column::headed(first.cell(start)) == Column::Name;
    let last = first.cell(end).to_lowercase();
    let named: &[_] = match end - start {
        _ if last == "value" || (heads_names && last.starts_with("value")) => {
            return Err(first.diagnostic(UNKNOWN_HEADER));
        }
        0 => {
            return Err(
                first.diagnostic("lacks its name or its value; add it, or start a title with `#`")
            );
        }
        1 => &[Column::Name, Column::Value],
        2 if !is_number(first.cell(end - 1)) => &[Column::Worker, Column::Name, Column::Value],
        _ => return Err(first.too_wide("is neither name,value nor worker,name,value")),
    };
    if !last.starts_with(|c: char| c.is_ascii_digit()) && !is_quantity(&last) || heads_names {
        let reading = format!(
            "was taken as a value, not as a header; start the table with `{}name,value`, \
             in place of this line if it is a header",
            if named.len() == 3 { "worker," } else { "" }
        );
        parsed.warnings.push(first.diagnostic(&reading));
    }
    Ok([&vec![Column::Unnamed; start], named].concat())
}

fn add_rows(
    parsed: &mut Parsed,
    columns: &[Column],
    header: Option<&TableRow>,
    rows: &[TableRow],
) -> Result<(), Diagnostic> {
    let find = |wanted| columns.iter().position(|column| *column == wanted);
    let (worker, name) = (find(Column::Worker), find(Column::Name));
    let holds_values = if name.is_some() { Column::Value } else { Column::Other };
    // An unnamed first column below a header is the row index that data frames write.
    let is_named = |at| {
        columns.get(at).is_some_and(|it| *it != Column::Unnamed) || (at == 0 && header.is_some())
    };
    // Files that were joined repeat their header.
    let rows = rows.iter().filter(|row| header.is_none_or(|header| header.cells != row.cells));
    for row in rows.clone() {
        if (0..row.cells.len()).any(|at| !is_named(at) && !row.cell(at).is_empty()) {
            return Err(row.too_wide("has more cells than the table has columns"));
        }
        for at in (0..columns.len()).filter(|at| columns[*at] == holds_values) {
            let (value, next) = (row.cell(at), row.cell(at + 1));
            let name =
                name.map(|name| row.cell(name)).or(header.map(|it| it.cell(at))).unwrap_or("");
            if worker.is_some() && at >= row.cells.len() {
                return Err(row.diagnostic("has fewer cells than the first row; leave a cell empty for a resource that it lacks"));
            } else if worker.is_some() && value.is_empty() {
                // The worker lacks this resource.
                continue;
            } else if header.is_none() && is_quantity(name) {
                let problem = "is a quantity, where a name belongs; give each name and its value \
                               a row, below a header `name,value`";
                return Err(Diagnostic::about(row.line, name, problem));
            } else if columns.get(at + 1) == Some(&Column::Remark) && is_number(next) {
                row.split_number(at).map_or(Ok(()), Err)?;
            } else if numbers::is_grouped_by_underscores(value) {
                parsed.warn(row.line, value, "is injected as text; a number has no underscores");
            }
            check_no_remark(row.line, value)?;
            parsed.add(row.line, worker.map(|worker| row.cell(worker)), name, value)?;
        }
    }
    let with_values: HashSet<_> = parsed.rows.iter().map(|row| row.worker.as_deref()).collect();
    match rows.into_iter().find(|row| !with_values.contains(&worker.map(|at| row.cell(at)))) {
        Some(row) => Err(row.diagnostic("gives its worker no values; add some, or remove the row")),
        None => Ok(()),
    }
}

/// Refuses a last row that may be a sum, and `1.024` where it may be 1024.
fn check_spreadsheet_habits(parsed: &Parsed, separator: char) -> Result<(), Diagnostic> {
    if let [first, .., last] = &parsed.rows[..]
        && let label = last.worker.as_ref().unwrap_or(&last.name)
        && ["total", "totals", "sum"].contains(&&*label.to_lowercase())
        && first.line != last.line
    {
        let problem =
            "could be the sum of the rows above; remove it, or move it up if it is a value";
        return Err(Diagnostic::about(last.line, label, problem));
    }
    // Semicolons come from locales that write 1.000 for a thousand. One `2.5` rules that out.
    let mut pointed =
        parsed.rows.iter().filter(|it| it.value.contains('.') && is_number(&it.value));
    if separator == ';'
        && let Some(row) = pointed.clone().next()
        && pointed.all(|row| numbers::may_be_grouped_by_point(&row.value))
    {
        let problem = "is among semicolons, so its point could be a thousands separator; \
                       remove the point, or add a `0` at the end if it is a decimal point";
        return Err(Diagnostic::about(row.line, &row.value, problem));
    }
    Ok(())
}
