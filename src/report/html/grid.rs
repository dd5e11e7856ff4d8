//! The values of each check: rows that open to their evidence, and for many, compact tables.

use std::fmt::{self, Write};

use indexmap::{IndexMap, IndexSet};

use super::blocks::{Html, class};
use crate::report::markup::Escaped;
use crate::report::outline::cells::{Check, Row, checks, has_failed, injected, mark};
use crate::report::outline::diagnosis::Doctor;
use crate::report::outline::is_scenario;
use crate::report::outline::parts::{Block, Entry, Mark, Room, Table};
use crate::report::words::{count, number};
use crate::verdict::findings::Findings;

/// How many values a page lists without their evidence.
const LISTED_VALUES: usize = 60_000;

/// The rows in one folded part. A browser lays out only the parts that are open.
const PART: usize = 250;

/// How many rows of a grid show before the rest is asked for.
const UNFOLDED: usize = 24;

pub(super) fn values(html: &mut Html, findings: &Findings) -> fmt::Result {
    let mut checks = checks(findings);
    if checks.is_empty() {
        return Ok(());
    }
    html.section("Values")?;
    checks.sort_by_key(|check| !check.has_failed());
    let doctor = Doctor::new(findings, Room { quoted_lines: 12, line_bytes: 600, ..Room::PAGE });
    let workers = findings.about.workers > 1;
    let (opening, listed) =
        ((Room::PAGE.rows / checks.len()).max(UNFOLDED), LISTED_VALUES / checks.len());
    for check in &checks {
        if is_scenario(findings) {
            html.blocks(&[Block::Heading(doctor.step_name(check.step))])?;
        }
        let mut rows = check.rows.clone();
        rows.sort_by_key(|row| !has_failed(row));
        let is_long = rows.len() > opening;
        if (workers || is_long) && !check.layers.is_empty() {
            html.blocks(&[Block::Table(check.by_layer())])?;
        }
        if is_long {
            let failed = rows.partition_point(|row| has_failed(row));
            let (all, shown) = (rows.len(), failed.clamp(UNFOLDED / 2, opening));
            html.aside(&format!(
                "{} in all, of which {} failed. The first {shown}, with their evidence:",
                count(all, "value"),
                number(failed),
            ))?;
            grid(html, &doctor, check, &rows[..shown], workers)?;
            let (table, all) = match workers {
                true => by_worker(check, listed),
                false => (check.table(rows.iter().copied().take(listed / 8), false), all),
            };
            folded(html, table, all, if workers { "worker" } else { "resource" })?;
        } else {
            grid(html, &doctor, check, &rows, workers)?;
        }
    }
    Ok(())
}

fn grid<'a>(
    html: &mut Html,
    doctor: &Doctor<'a>,
    check: &Check<'a>,
    rows: &[Row<'a>],
    workers: bool,
) -> fmt::Result {
    let table = check.table(rows.iter().copied(), workers);
    let columns = table.head.len();
    write!(
        html,
        "<div class=\"card grid\" style=\"--columns:{columns}\"><div class=\"head faint\">"
    )?;
    table.head.iter().try_for_each(|name| write!(html, "<span>{}</span>", Escaped(name)))?;
    html.text += "</div>\n";
    for (index, (row, entries)) in rows.iter().zip(&table.rows).enumerate() {
        if index == UNFOLDED {
            let more = count(rows.len() - index, "more row");
            write!(html, "<details class=part><summary>{more}</summary>")?;
        }
        html.text += "<details class=row><summary>";
        for (column, (name, entry)) in (1..).zip(table.head.iter().zip(entries)) {
            // The answer to an injection stands under all layers.
            let spans = column == entries.len() && column < columns;
            let (name, style) = match spans {
                true => ("answer", format!(" style=\"grid-column:{column}/-1\"")),
                false => (name.as_str(), String::new()),
            };
            let (class, name) = (class(entry.mark), Escaped(name));
            write!(html, "<span class={class} data-column=\"{name}\"{style}><span>")?;
            html.entry(entry)?;
            html.text += "</span></span>";
        }
        html.text += "</summary><div>";
        for cell in *row {
            let mut stop = doctor.stop(cell, true);
            if stop.remarks.is_empty() && stop.quotes.is_empty() {
                stop.remarks.push(stop.entry.text.clone());
            }
            html.evidence(&stop)?;
        }
        html.text += "</div></details>\n";
    }
    writeln!(html, "{}</div>", if rows.len() > UNFOLDED { "</details>" } else { "" })
}

/// What each worker injected, those with a failure first; and how many workers there are.
fn by_worker(check: &Check, listed: usize) -> (Table, usize) {
    let resources: IndexSet<_> = check.rows.iter().map(|row| &row[0].resource).collect();
    let mut workers = IndexMap::<_, Vec<Row>>::new();
    for row in &check.rows {
        workers.entry(&row[0].worker).or_default().push(row);
    }
    workers.sort_by_cached_key(|_, rows| !rows.iter().any(|row| has_failed(row)));
    let mut table = Table::new(["worker"].into_iter().chain(resources.iter().map(|name| &***name)));
    for (worker, rows) in workers.iter().take(listed / resources.len().max(1)) {
        let mut entries = vec![Entry::default(); table.head.len()];
        entries[0] = (***worker).into();
        for row in rows {
            let column = resources.get_index_of(&row[0].resource).unwrap_or_default() + 1;
            let marked = |wanted| row.iter().find(|cell| mark(cell) == wanted);
            let trouble = [Mark::Wrong, Mark::Open].into_iter().find_map(marked);
            match trouble {
                Some(cell) => {
                    entries[column] =
                        mark(cell).with(format!("{} at {}", injected(cell), cell.layer));
                }
                None if entries[column].mark.is_none() => {
                    entries[column] = injected(&row[0]).into()
                }
                None => {}
            }
        }
        table.rows.push(entries);
    }
    (table, workers.len())
}

fn folded(html: &mut Html, Table { head, rows }: Table, all: usize, noun: &str) -> fmt::Result {
    html.aside(&format!("Every {noun}, those with a failure first:"))?;
    html.text += "<div class=card>";
    for (index, part) in rows.chunks(PART).enumerate() {
        let (first, last) = (index * PART + 1, index * PART + part.len());
        let is_wrong = |entry: &Entry| entry.mark == Some(Mark::Wrong);
        write!(html, "<details class=part><summary>{noun}s {} to {}", number(first), number(last))?;
        if let failed @ 1.. = part.iter().filter(|row| row.iter().any(is_wrong)).count() {
            write!(html, " <span class=wrong>{} {failed} failed</span>", Mark::Wrong.symbol())?;
        }
        html.text += "</summary>";
        html.table(&Table { head: head.clone(), rows: part.to_vec() })?;
        html.text += "</details>\n";
    }
    html.text += "</div>\n";
    match all - rows.len() {
        0 => Ok(()),
        more => html.aside(&format!("verdict.json has {} more.", count(more, noun))),
    }
}
