//! The values of each check: a grid of rows that open to their evidence, and if there are many
//! values, a compact listing of all.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::context::{elements, table};
use crate::report::document::cells::{self, CheckResults, ValueRow, has_failed, mark, source};
use crate::report::document::diagnosis::Diagnoser;
use crate::report::document::parts::{Element, Mark, MarkedText, SizeLimits, Table};
use crate::report::document::{is_scenario, story};
use crate::report::words::number;
use crate::verdict::findings::Findings;

/// How many values a page lists without their evidence.
const LISTED_VALUES: usize = 60_000;

/// The rows in one folded part of a listing. A browser lays out only the parts that are open.
const ROWS_PER_PART: usize = 250;

/// How many rows of a grid show before the rest is asked for.
const UNFOLDED_ROWS: usize = 24;

/// How many checks have a grid. Those that failed come first, and then the latest.
const DETAILED_CHECKS: usize = 24;

/// How many of the other checks get a line.
const LISTED_CHECKS: usize = 2000;

/// What `values.html` shows. `None` if nothing was checked.
pub(super) fn values(findings: &Findings) -> Option<Value> {
    let mut checks = cells::checks(findings);
    checks.sort_by_cached_key(|check| Reverse((check.has_failed(), check.step)));
    let mut folded = checks.split_off(checks.len().min(DETAILED_CHECKS));
    for part in [&mut checks, &mut folded] {
        part.sort_by_cached_key(|check| (!check.has_failed(), check.step));
    }
    let folded = (!folded.is_empty()).then(|| listing(&by_check(&folded), folded.len(), "check"));
    (!checks.is_empty()).then(|| context! { checks => grids(findings, &checks), folded })
}

fn by_check(checks: &[CheckResults]) -> Table {
    let mut table = Table::new(["step", "values"]);
    for check in checks.iter().take(LISTED_CHECKS) {
        let with = |wanted| cells::count_marked(&check.rows, wanted);
        let all = number(check.rows.len());
        let remarkable = [
            (Mark::Wrong, "failed"),
            (Mark::Open, "unfinished"),
            (Mark::Doubtful, "with a caveat"),
        ];
        let result = match remarkable.into_iter().find(|(mark, _)| with(*mark) > 0) {
            Some((mark, word)) => mark.with(format!("{} of {all} {word}", number(with(mark)))),
            None if with(Mark::Right) == 0 => Mark::Skipped.with("not checked"),
            None => Mark::Right.with(number(with(Mark::Right))),
        };
        table.rows.push(vec![story::title_of(check.findings, check.step).into(), result]);
    }
    table
}

fn grids(findings: &Findings, checks: &[CheckResults]) -> Vec<Value> {
    let limits = SizeLimits { quoted_lines: 12, line_bytes: 600, ..SizeLimits::PAGE };
    let diagnoser = Diagnoser::new(findings, limits);
    let workers = findings.about.workers > 1;
    let contexts = checks.iter().map(|check| {
        // The checks share the page's limits.
        let max_grid_rows = (limits.rows / checks.len()).max(UNFOLDED_ROWS);
        let max_listed = LISTED_VALUES / checks.len();
        let mut rows = check.rows.clone();
        rows.sort_by_key(|row| !has_failed(row));
        let (total, failed) = (rows.len(), rows.partition_point(|row| has_failed(row)));
        let is_long = total > max_grid_rows;

        let mut overview = Vec::new();
        if is_scenario(findings) {
            overview.push(Element::Heading(diagnoser.step_name(check.step)));
        }
        if (workers || is_long) && !check.layers.is_empty() {
            overview.push(Element::Table(check.by_layer()));
        }
        let shown = if is_long { failed.clamp(UNFOLDED_ROWS / 2, max_grid_rows) } else { total };
        let grid = check.table(rows[..shown].iter().copied(), workers);
        let mut grid_rows =
            rows.iter().zip(&grid.rows).map(|(row, entries)| grid_row(&diagnoser, row, entries));
        let listing = is_long.then(|| {
            if workers {
                let (table, total) = by_worker(check, max_listed);
                listing(&table, total, "worker")
            } else {
                let table = check.table(rows.iter().copied().take(max_listed / 8), false);
                listing(&table, total, "resource")
            }
        });
        context! {
            overview => elements(&overview),
            total,
            failed,
            head => Serde(&grid.head),
            rows => Value::from_iter(grid_rows.by_ref().take(UNFOLDED_ROWS)),
            folded_rows => Value::from_iter(grid_rows),
            listing,
        }
    });
    contexts.collect()
}

fn grid_row<'a>(diagnoser: &Diagnoser<'a>, row: ValueRow<'a>, entries: &[MarkedText]) -> Value {
    let hops = row.iter().map(|cell| {
        let mut hop = diagnoser.hop(row, cell, true);
        if hop.remarks.is_empty() && hop.quotes.is_empty() {
            hop.remarks.push(hop.entry.text.clone());
        }
        hop
    });
    context! { entries => Serde(entries), hops => Serde(Vec::from_iter(hops)) }
}

/// What each worker injected, those with a failure first; and how many workers there are.
fn by_worker(check: &CheckResults, listed: usize) -> (Table, usize) {
    let resources: IndexSet<_> = check.rows.iter().map(|row| &row[0].resource).collect();
    let mut workers = IndexMap::<_, Vec<ValueRow>>::new();
    for row in &check.rows {
        workers.entry(check.worker_name(row)).or_default().push(row);
    }
    workers.sort_by_cached_key(|_, rows| !rows.iter().any(|row| has_failed(row)));
    let mut table = Table::new(["worker"].into_iter().chain(resources.iter().map(|name| &***name)));
    for (worker, rows) in workers.iter().take(listed / resources.len().max(1)) {
        let mut entries = vec![MarkedText::default(); table.head.len()];
        entries[0] = (*worker).into();
        for row in rows {
            let column = resources.get_index_of(&row[0].resource).unwrap_or_default() + 1;
            let marked = |wanted| row.iter().find(|cell| mark(cell) == wanted);
            let trouble = [Mark::Wrong, Mark::Open].into_iter().find_map(marked);
            let injected = source(check.findings, row);
            match trouble {
                Some(cell) => {
                    entries[column] = mark(cell).with(format!("{injected} at {}", cell.layer));
                }
                None if entries[column].mark.is_none() => entries[column] = injected.into(),
                None => {}
            }
        }
        table.rows.push(entries);
    }
    (table, workers.len())
}

/// A long table in folded parts. It has the first of `total` rows, each about one `noun`.
fn listing(Table { head, rows, .. }: &Table, total: usize, noun: &str) -> Value {
    let is_wrong = |entry: &MarkedText| entry.mark == Some(Mark::Wrong);
    let parts = rows.chunks(ROWS_PER_PART).enumerate().map(|(index, part)| {
        context! {
            first => index * ROWS_PER_PART + 1,
            last => index * ROWS_PER_PART + part.len(),
            failed => part.iter().filter(|row| row.iter().any(is_wrong)).count(),
            table => table(head, part),
        }
    });
    context! { noun, parts => Value::from_iter(parts), left_out => total - rows.len() }
}
