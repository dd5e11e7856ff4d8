//! Lays a table out in the width that there is.

use unicode_width::UnicodeWidthStr;

use super::style::{Ink, Style, safe};
use crate::report::outline::parts::{Entry, Mark, Table};

const GAP: usize = 2;

/// No entry is shortened to less than this to fit the window.
const LEAST: usize = 16;

/// Nor is one longer than this. Diagnoses and the other reports have the whole text.
const MOST: usize = 72;

pub(super) fn lines(table: &Table, style: &Style, room: usize) -> Vec<String> {
    let head: Vec<Entry> = table.head.iter().map(|name| safe(name).into()).collect();
    let made_safe = |entry: &Entry| Entry { mark: entry.mark, text: safe(&entry.text) };
    let rows: Vec<Vec<_>> =
        table.rows.iter().map(|row| row.iter().map(made_safe).collect()).collect();

    let mut widths = vec![0; head.len()];
    for row in rows.iter().chain([&head]) {
        let own_columns = row.len().saturating_sub(usize::from(row.len() < head.len()));
        for (width, entry) in widths.iter_mut().zip(&row[..own_columns]) {
            *width = (mark_width(entry.mark, style) + entry.text.width()).clamp(*width, MOST);
        }
    }
    let total = |widths: &[usize]| widths.iter().map(|width| width + GAP).sum::<usize>();
    while total(&widths).saturating_sub(GAP) > room {
        match widths.iter_mut().max().filter(|widest| **widest > LEAST) {
            Some(widest) => *widest -= 1,
            None => return stacked(&head, &rows, style, room),
        }
    }

    let line = |row: &[Entry], ink: Ink| {
        let mut line = String::new();
        for (column, (entry, width)) in row.iter().zip(&widths).enumerate() {
            let spans = row.len() < head.len() && column + 1 == row.len();
            let width = if spans { room.saturating_sub(total(&widths[..column])) } else { *width };
            let (text, used) = cell(entry, ink, style, width);
            line += &text;
            if column + 1 < row.len() {
                line += &" ".repeat((width + GAP).saturating_sub(used));
            }
        }
        line.trim_end().to_owned()
    };
    let body = rows.iter().map(|row| line(row, Ink::Normal));
    [line(&head, Ink::Faint)].into_iter().chain(body).collect()
}

/// For a window too narrow for the columns: each row as a list of its entries.
fn stacked(head: &[Entry], rows: &[Vec<Entry>], style: &Style, room: usize) -> Vec<String> {
    let names = head.iter().skip(1).map(|name| name.text.width()).max().unwrap_or_default();
    let names = names.min(room / 2);
    let mut lines = Vec::new();
    for row in rows {
        let filled =
            head.iter().zip(row).enumerate().filter(|(_, (_, entry))| !entry.text.is_empty());
        for (column, (name, entry)) in filled {
            lines.push(if column == 0 {
                cell(entry, Ink::Strong, style, room).0
            } else {
                let (name, used) = cell(name, Ink::Faint, style, names);
                let (text, _) =
                    cell(entry, Ink::Normal, style, room.saturating_sub(names + 2 * GAP));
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
fn cell(entry: &Entry, ink: Ink, style: &Style, width: usize) -> (String, usize) {
    let marked = mark_width(entry.mark, style);
    let text = style.clip(&entry.text, width.saturating_sub(marked));
    let painted = match entry.mark {
        None => style.paint(ink, &text),
        Some(mark) => {
            let ink = if mark == Mark::Right { ink } else { Ink::Of(mark) };
            format!(
                "{} {}",
                style.paint(Ink::Of(mark), style.symbol(mark)),
                style.paint(ink, &text)
            )
        }
    };
    (painted, marked + text.width())
}
