//! Words for the layers that show what is used, what is free, or a total.

use super::cells::ValueRow;
use crate::report::words::{self, count, list};
use crate::verdict::event::{ALL_WORKERS, Quantity};
use crate::verdict::findings::{Cell, Findings, JobRecord};

/// How many terms of a sum are named.
const TERMS: usize = 4;

pub(crate) fn quantity(findings: &Findings, layer: &str) -> Quantity {
    findings.shows.get(layer).copied().unwrap_or_default()
}

/// A record has no worker either, so the layer decides.
pub(crate) fn is_total(findings: &Findings, cell: &Cell) -> bool {
    &*cell.worker == ALL_WORKERS && quantity(findings, &cell.layer) == Quantity::Total
}

/// A layer's name, and what it shows if the name does not say.
pub(crate) fn layer_title(findings: &Findings, layer: &str) -> String {
    let shown = match quantity(findings, layer) {
        Quantity::Value => "",
        Quantity::Used => "used",
        Quantity::Free => "free",
        Quantity::Total => "total",
    };
    if layer.contains(shown) { layer.into() } else { format!("{layer} ({shown})") }
}

/// What a sentence calls the sum of some resource. `None` for the value itself.
pub(crate) fn noun(findings: &Findings, layer: &str) -> Option<&'static str> {
    match quantity(findings, layer) {
        Quantity::Value => None,
        Quantity::Used => Some("amount in use"),
        Quantity::Free => Some("free amount"),
        Quantity::Total => Some("total"),
    }
}

/// The cell that has what the worker reported, unless all of the row's layers show sums.
pub(crate) fn reported<'a>(findings: &Findings, row: ValueRow<'a>) -> Option<&'a Cell> {
    row.iter().find(|cell| quantity(findings, &cell.layer).is_value())
}

/// What the sum in `cell` should be, and why.
pub(super) fn explain(findings: &Findings, row: ValueRow, cell: &Cell) -> Option<String> {
    let why = match quantity(findings, &cell.layer) {
        Quantity::Value => return None,
        Quantity::Used => jobs(findings, cell),
        Quantity::Free => {
            let value = reported(findings, row).and_then(|it| it.injected.as_deref());
            let value = value.map(|value| format!("the worker reported {value}, and "));
            value.unwrap_or_default() + &jobs(findings, cell)
        }
        Quantity::Total => workers(findings, cell),
    };
    Some(format!("it should be {}, since {why}", cell.injected.as_deref()?))
}

fn jobs(findings: &Findings, cell: &Cell) -> String {
    let is_running = |job: &&JobRecord| {
        job.worker == cell.worker
            && job.step < cell.step
            && job.finished_step.is_none_or(|step| step > cell.step)
    };
    let term =
        |job: &JobRecord| Some(format!("job {} takes {}", job.job, job.takes.get(&cell.resource)?));
    let terms = list(findings.jobs.iter().filter(is_running).filter_map(term), TERMS);
    if terms.is_empty() { "no job takes any".into() } else { terms }
}

/// The terms are those of the check's own rows, which know what became of a doubtful injection.
fn workers(findings: &Findings, total: &Cell) -> String {
    let rows = findings
        .rows()
        .filter(|row| row[0].step == total.step && row[0].resource == total.resource);
    let cells: Vec<_> = rows.filter_map(|row| reported(findings, row)).collect();
    if cells.len() < findings.about.workers {
        return "that is the sum of what all workers report".into();
    }
    let term = |cell: &&Cell| {
        Some(format!("{} reports {}", cell.worker, words::value(cell.injected.as_ref()?)))
    };
    let terms: Vec<_> = cells.iter().filter_map(term).collect();
    match terms.len() {
        0 => "no worker reports any".into(),
        1..=TERMS => list(terms, TERMS),
        many => format!("that is the sum of what {} report", count(many, "worker")),
    }
}
