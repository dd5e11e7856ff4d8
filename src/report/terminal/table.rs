//! Lays a table out in the available width.

use unicode_width::UnicodeWidthStr;

use super::style::{Emphasis, Style, safe, wrap};
use crate::report::document::parts::{Mark, MarkedText, Table};

const GAP: usize = 2;

/// No entry is shortened to less than this to fit the window.
const MIN_COLUMN_WIDTH: usize = 16;

/// No entry is shown longer than this. Diagnoses and the other reports have the whole text.
const MAX_COLUMN_WIDTH: usize = 72;

pub(super) fn lines(table: &Table, style: &Style, available: usize) -> Vec<String> {
    if table.ends_in_prose {
        return with_prose(table, style, available);
    }
    let head: Vec<MarkedText> = table.head.iter().map(|name| safe(name).into()).collect();
    let made_safe = |entry: &MarkedText| MarkedText { mark: entry.mark, text: safe(&entry.text) };
    let rows: Vec<Vec<_>> =
        table.rows.iter().map(|row| row.iter().map(made_safe).collect()).collect();

    let mut widths = vec![0; head.len()];
    for row in rows.iter().chain([&head]) {
        let own_columns = row.len().saturating_sub(usize::from(row.len() < head.len()));
        for (width, entry) in widths.iter_mut().zip(&row[..own_columns]) {
            *width = (mark_width(entry.mark, style) + entry.text.width())
                .clamp(*width, MAX_COLUMN_WIDTH);
        }
    }
    let total = |widths: &[usize]| widths.iter().map(|width| width + GAP).sum::<usize>();
    while total(&widths).saturating_sub(GAP) > available {
        match widths.iter_mut().max().filter(|widest| **widest > MIN_COLUMN_WIDTH) {
            Some(widest) => *widest -= 1,
            None => return stacked(&head, &rows, style, available),
        }
    }

    let line = |row: &[MarkedText], emphasis: Emphasis| {
        let mut line = String::new();
        for (column, (entry, width)) in row.iter().zip(&widths).enumerate() {
            let spans = row.len() < head.len() && column + 1 == row.len();
            let width =
                if spans { available.saturating_sub(total(&widths[..column])) } else { *width };
            let (text, used) = cell(entry, emphasis, style, width);
            line += &text;
            if column + 1 < row.len() {
                line += &" ".repeat((width + GAP).saturating_sub(used));
            }
        }
        line.trim_end().to_owned()
    };
    let body = rows.iter().map(|row| line(row, Emphasis::Normal));
    [line(&head, Emphasis::Faint)].into_iter().chain(body).collect()
}

/// The last column is wrapped beside the others, or in a narrow window, under them.
fn with_prose(table: &Table, style: &Style, available: usize) -> Vec<String> {
    let head: Vec<MarkedText> = table.head.iter().map(MarkedText::from).collect();
    let rows = || [&head].into_iter().chain(&table.rows).filter_map(|row| row.split_last());
    let width = |entry: &MarkedText| mark_width(entry.mark, style) + safe(&entry.text).width();
    let widest = |column: usize| rows().filter_map(|(_, row)| row.get(column)).map(width).max();
    let widths: Vec<_> = (0..).map_while(widest).collect();
    let beside: usize = widths.iter().map(|width| width + GAP).sum();
    let is_beside = beside + MIN_COLUMN_WIDTH <= available;
    let indent = if is_beside { beside } else { GAP };

    let mut lines = Vec::new();
    for (index, (prose, entries)) in rows().enumerate() {
        let emphasis = if index == 0 { Emphasis::Faint } else { Emphasis::Normal };
        let mut start = String::new();
        for (entry, width) in entries.iter().zip(&widths) {
            let entry = MarkedText { mark: entry.mark, text: safe(&entry.text) };
            let (text, used) = cell(&entry, emphasis, style, *width);
            start += &(text + &" ".repeat((width + GAP).saturating_sub(used)));
        }
        if !is_beside {
            lines.push(std::mem::replace(&mut start, " ".repeat(indent)).trim_end().into());
        }
        for piece in wrap(&safe(&prose.text), available.saturating_sub(indent)) {
            let start = std::mem::replace(&mut start, " ".repeat(indent));
            lines.push(start + &style.paint(emphasis, &piece));
        }
    }
    lines
}

/// For a window too narrow for the columns: each row as a list of its entries.
fn stacked(
    head: &[MarkedText],
    rows: &[Vec<MarkedText>],
    style: &Style,
    available: usize,
) -> Vec<String> {
    let names = head.iter().skip(1).map(|name| name.text.width()).max().unwrap_or_default();
    let names = names.min(available / 2);
    let mut lines = Vec::new();
    for row in rows {
        let filled =
            head.iter().zip(row).enumerate().filter(|(_, (_, entry))| !entry.text.is_empty());
        for (column, (name, entry)) in filled {
            lines.push(if column == 0 {
                cell(entry, Emphasis::Strong, style, available).0
            } else {
                let (name, used) = cell(name, Emphasis::Faint, style, names);
                let (text, _) =
                    cell(entry, Emphasis::Normal, style, available.saturating_sub(names + 2 * GAP));
                format!("  {name}{}{text}", " ".repeat((names + GAP).saturating_sub(used)))
            });
        }
    }
    lines
}

fn mark_width(mark: Option<Mark>, style: &Style) -> usize {
    mark.map_or(0, |mark| style.symbol(mark).width() + 1)
}

/// The entry in at most `width` columns, and how many it takes.
fn cell(entry: &MarkedText, emphasis: Emphasis, style: &Style, width: usize) -> (String, usize) {
    let marked = mark_width(entry.mark, style);
    let text = style.clip(&entry.text, width.saturating_sub(marked));
    let painted = match entry.mark {
        None => style.paint(emphasis, &text),
        Some(mark) => {
            let emphasis = if mark == Mark::Right { emphasis } else { Emphasis::Of(mark) };
            format!(
                "{} {}",
                style.paint(Emphasis::Of(mark), style.symbol(mark)),
                style.paint(emphasis, &text)
            )
        }
    };
    (painted, marked + text.width())
}
