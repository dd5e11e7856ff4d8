//! The cells of each check, as a table of resources by layers and as a summary by layer.

use indexmap::{IndexMap, IndexSet};

use super::parts::{Mark, MarkedText, Table};
use super::{sums, tree};
use crate::report::words::{self, duration, number};
use crate::verdict::event::Quantity;
use crate::verdict::findings::{Cell, Findings, INJECTION, Status};
use crate::verdict::latency::Latency;
use crate::verdict::{Micros, Text};

/// One worker's resource at each layer, the answer to its injection alone, or a resource's totals.
/// Never empty.
pub(crate) type ValueRow<'a> = &'a [Cell];

/// One check, with the answers to the injections before it.
pub(crate) struct CheckResults<'a> {
    pub(crate) findings: &'a Findings,
    pub(crate) step: usize,
    pub(crate) layers: IndexSet<&'a Text>,
    pub(crate) rows: Vec<ValueRow<'a>>,
}

pub(crate) fn checks(findings: &Findings) -> Vec<CheckResults<'_>> {
    let mut checks = IndexMap::new();
    for row in findings.rows() {
        let mut step = row[0].step;
        if is_answer(row) {
            let later = &findings.steps[findings.steps.partition_point(|past| past.step <= step)..];
            step = later.iter().find(|next| &*next.kind == "check").map_or(step, |next| next.step);
        }
        let new = || CheckResults { findings, step, layers: IndexSet::new(), rows: Vec::new() };
        let check = checks.entry(step).or_insert_with(new);
        // The workers' rows have one set of layers, and the totals another.
        if !is_answer(row) && !check.layers.contains(&row[0].layer) {
            check.layers.extend(row.iter().map(|cell| &cell.layer));
        }
        check.rows.push(row);
    }
    for check in checks.values_mut() {
        check.layers.sort_by_cached_key(|layer| findings.layers.iter().position(|it| it == *layer));
    }
    checks.into_values().collect()
}

pub(crate) fn is_answer(row: ValueRow) -> bool {
    &*row[0].layer == INJECTION
}

pub(crate) fn has_failed(row: ValueRow) -> bool {
    row.iter().any(Cell::failed)
}

/// How many of `rows` have a cell with this mark.
pub(crate) fn count_marked(rows: &[ValueRow], wanted: Mark) -> usize {
    rows.iter().filter(|row| row.iter().any(|cell| mark(cell) == wanted)).count()
}

pub(crate) fn injected(cell: &Cell) -> String {
    cell.injected.as_deref().map_or_else(|| "(none)".into(), words::value)
}

/// What the worker of `row` injected, or what the total should be. Empty if the row has neither.
pub(crate) fn source(findings: &Findings, row: ValueRow) -> String {
    let total = row.first().filter(|cell| sums::is_total(findings, cell));
    total.or_else(|| sums::reported(findings, row)).map(injected).unwrap_or_default()
}

pub(crate) fn mark(cell: &Cell) -> Mark {
    match cell.status {
        Status::Match if cell.unproven || cell.inexact => Mark::Doubtful,
        Status::Match if !cell.wrong_values.is_empty() || cell.gap_us > 0 => Mark::Doubtful,
        Status::Match | Status::Refused => Mark::Right,
        Status::Mismatch | Status::Unreachable | Status::Late => Mark::Wrong,
        Status::Rejected | Status::Accepted => Mark::Wrong,
        Status::Known => Mark::Doubtful,
        Status::NotChecked => Mark::Skipped,
        Status::Unfinished => Mark::Open,
    }
}

/// What the layer showed, in a few words.
pub(crate) fn entry(cell: &Cell) -> MarkedText {
    let shown = cell.observed.as_deref().map_or_else(|| "(absent)".into(), words::value);
    mark(cell).with(match cell.status {
        Status::Match if cell.unproven => format!("{shown} (unproven)"),
        Status::Match if cell.inexact => format!("{shown} (inexact)"),
        Status::Match if !cell.wrong_values.is_empty() => format!("{shown} (wrong at first)"),
        Status::Match if cell.gap_us > 0 => format!("{shown} (gap of {})", duration(cell.gap_us)),
        Status::Mismatch if cell.on_the_way => format!("{shown} (on the way)"),
        Status::Match | Status::Mismatch => shown,
        Status::Late => format!("{shown} (late)"),
        Status::Known => match cell.unexcused() {
            // Only a damaged file says that it was KNOWN before.
            Cell { status: Status::Known, .. } => "(KNOWN)".into(),
            failed => format!("{} (KNOWN)", entry(&failed).text),
        },
        Status::Unreachable => "(unreachable)".into(),
        Status::Rejected => "(rejected)".into(),
        Status::Refused => "(refused, as required)".into(),
        Status::Accepted => "(accepted, but must be refused)".into(),
        Status::NotChecked => "(not checked)".into(),
        Status::Unfinished if cell.observed.is_some() => format!("{shown} (unfinished)"),
        Status::Unfinished => "(unfinished)".into(),
    })
}

/// The least and the most that each of some values took, both in ascending order.
pub(crate) struct Latencies {
    least: Vec<Micros>,
    pub(crate) most: Vec<Micros>,
}

impl Latencies {
    pub(crate) fn of<'a>(findings: &Findings, cells: impl Iterator<Item = &'a Cell>) -> Self {
        Self::new(cells.filter_map(|cell| findings.latency(cell)))
    }

    fn new(latencies: impl Iterator<Item = Latency>) -> Self {
        let (mut least, mut most): (Vec<_>, Vec<_>) =
            latencies.map(|it| (it.least, it.most)).unzip();
        least.sort_unstable();
        most.sort_unstable();
        Self { least, most }
    }

    /// By nearest rank. The true percentile lies between the two ends.
    pub(crate) fn percentile(&self, percent: usize) -> Option<Latency> {
        let index = (self.most.len() * percent).div_ceil(100).saturating_sub(1);
        Some(Latency { least: *self.least.get(index)?, most: *self.most.get(index)? })
    }

    /// The same in words, or nothing.
    pub(crate) fn text(&self, percent: usize) -> String {
        self.percentile(percent).map(|latency| latency.to_string()).unwrap_or_default()
    }
}

impl<'a> CheckResults<'a> {
    pub(crate) fn has_failed(&self) -> bool {
        self.rows.iter().any(|row| has_failed(row))
    }

    fn cells_at(&self, layer: &Text) -> impl Iterator<Item = &'a Cell> {
        let rows = self.rows.iter().filter(|row| !is_answer(row));
        rows.filter_map(move |row| row.iter().find(|cell| cell.layer == *layer))
    }

    /// Tells the row of a total from those of the workers.
    pub(crate) fn resource_name(&self, row: ValueRow) -> String {
        let total = if sums::is_total(self.findings, &row[0]) { "total " } else { "" };
        format!("{total}{}", row[0].resource)
    }

    pub(crate) fn worker_name(&self, row: ValueRow<'a>) -> &'a str {
        if sums::is_total(self.findings, &row[0]) { "(all)" } else { &row[0].worker }
    }

    /// The column of injected values does not say what is used or free, so a wrong entry must.
    fn entry(&self, cell: &Cell) -> MarkedText {
        let mut entry = entry(cell);
        let shows = sums::quantity(self.findings, &cell.layer);
        if cell.failed() && matches!(shows, Quantity::Used | Quantity::Free) {
            entry.text += &format!(" (should be {})", injected(cell));
        }
        entry
    }

    pub(crate) fn table(&self, rows: impl Iterator<Item = ValueRow<'a>>, workers: bool) -> Table {
        let names = ["worker", "resource", "injected"].into_iter().skip(usize::from(!workers));
        let layers = self.layers.iter().map(|layer| sums::layer_title(self.findings, layer));
        let mut table = Table::new(names.map(String::from).chain(layers));
        if self.layers.is_empty() {
            table.head.push("answer".into());
        }
        for row in rows {
            let first = &row[0];
            let mut entries: Vec<MarkedText> =
                workers.then(|| self.worker_name(row).into()).into_iter().collect();
            entries.extend([self.resource_name(row).into(), source(self.findings, row).into()]);
            if is_answer(row) {
                entries.push(entry(first));
            } else {
                let at = |layer: &&Text| row.iter().find(|cell| cell.layer == **layer);
                let entry = |layer| at(layer).map(|cell| self.entry(cell)).unwrap_or_default();
                entries.extend(self.layers.iter().map(entry));
            }
            table.rows.push(entries);
        }
        table
    }

    /// The last row of the table: each layer's highest latency.
    pub(crate) fn slowest(&self) -> Option<Vec<MarkedText>> {
        let slowest = |layer: &&Text| Latencies::of(self.findings, self.cells_at(layer)).text(100);
        let times: Vec<_> = self.layers.iter().map(slowest).collect();
        let has_any = times.iter().any(|time| !time.is_empty());
        let row =
            ["".into(), "latency".into()].into_iter().chain(times.into_iter().map(Into::into));
        has_any.then(|| row.collect())
    }

    pub(crate) fn by_layer(&self) -> Table {
        type Counted = (&'static str, Mark, fn(&Cell) -> bool);
        const COUNTED: [Counted; 9] = [
            ("match", Mark::Right, |cell| cell.status == Status::Match),
            ("mismatch", Mark::Wrong, |cell| cell.status == Status::Mismatch),
            ("unreachable", Mark::Wrong, |cell| cell.status == Status::Unreachable),
            ("late", Mark::Wrong, |cell| cell.status == Status::Late),
            ("KNOWN", Mark::Doubtful, |cell| cell.status == Status::Known),
            ("unproven", Mark::Doubtful, |cell| cell.unproven),
            ("inexact", Mark::Doubtful, |cell| cell.inexact),
            ("not checked", Mark::Skipped, |cell| cell.status == Status::NotChecked),
            ("unfinished", Mark::Open, |cell| cell.status == Status::Unfinished),
        ];
        let counted = COUNTED.iter().map(|(name, ..)| *name);
        let names = ["layer", "fed by"].into_iter().chain(counted);
        let mut table = Table::new(names.chain(["p50", "p90", "p99", "max"]));
        let forks = tree::forks(self.findings);
        for layer in &self.layers {
            let mut counts = [0; COUNTED.len()];
            for cell in self.cells_at(layer) {
                for (count, (.., applies)) in counts.iter_mut().zip(COUNTED) {
                    *count += usize::from(applies(cell));
                }
            }
            let counts = counts.into_iter().zip(COUNTED).map(|(count, (_, mark, _))| match count {
                0 => MarkedText::default(),
                count => mark.with(number(count)),
            });
            let latencies = Latencies::of(self.findings, self.cells_at(layer));
            let times = [50, 90, 99, 100].map(|percent| latencies.text(percent).into());
            let feeder = self.findings.feeders.get(*layer).filter(|_| forks);
            let names =
                [sums::layer_title(self.findings, layer).into(), feeder.map_or("", |it| it).into()];
            table.rows.push(names.into_iter().chain(counts).chain(times).collect());
        }
        table.trimmed()
    }

    /// For each resource, the values of its first and last worker, and how many arrived.
    pub(crate) fn by_resource(&self) -> Table {
        let mut resources = IndexMap::<_, Vec<ValueRow>>::new();
        for row in &self.rows {
            let is_total = sums::is_total(self.findings, &row[0]);
            resources.entry((&row[0].resource, is_total)).or_default().push(row);
        }
        let mut table = Table::new(["resource", "first worker", "last worker", "workers"]);
        for ((_, is_total), rows) in resources {
            let value = |row: Option<&ValueRow>| {
                row.map(|row| source(self.findings, row)).unwrap_or_default()
            };
            let with = |wanted| count_marked(&rows, wanted);
            let all = number(rows.len());
            let result = match (with(Mark::Wrong), with(Mark::Open)) {
                (0, 0) if is_total => Mark::Right.with("all together"),
                (0, 0) => Mark::Right.with(all),
                (1.., _) if is_total => Mark::Wrong.with("all together"),
                (0, open) => Mark::Open.with(format!("{} of {all} unfinished", number(open))),
                (failed, _) => Mark::Wrong.with(format!("{} of {all} failed", number(failed))),
            };
            let ends = [rows.first(), rows.last()].map(|row| value(row.filter(|_| !is_total)));
            let names = [self.resource_name(rows[0])].into_iter().chain(ends);
            table.rows.push(names.map(MarkedText::from).chain([result]).collect());
        }
        table
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_go_by_nearest_rank() {
        let of = |latencies: Vec<Micros>| {
            let latencies =
                Latencies::new(latencies.into_iter().map(|most| Latency { least: 0, most }));
            [50, 90, 99, 100].map(|percent| Some(latencies.percentile(percent)?.most))
        };
        assert_eq!(of((1..=200).collect()), [100, 180, 198, 200].map(Some));
        assert_eq!(of(vec![1, 2, 9]), [2, 9, 9, 9].map(Some));
        assert_eq!(of(Vec::new()), [None; 4]);
    }
}
