//! The lanes of layers: when each showed the right values, and where one was lost.

use indexmap::IndexMap;

use super::{Item, Lane, Shape};
use crate::report::document::cells::entry;
use crate::report::document::{blame, story, sums, tree};
use crate::report::words::{count, duration};
use crate::verdict::Text;
use crate::verdict::findings::{Cell, Findings, Status};

pub(super) fn lanes(findings: &Findings) -> Vec<Lane> {
    let is_checked = |layer: &&Text| findings.cells.iter().any(|cell| cell.layer == **layer);
    let layers: Vec<_> = findings.layers.iter().filter(is_checked).collect();
    let lane = |(index, depth): (usize, usize)| {
        let layer: &Text = layers[index];
        let cells = findings.cells.iter().filter(|cell| cell.layer == *layer);
        let is_skipped = cells.clone().all(|cell| cell.status == Status::NotChecked);
        Lane {
            name: sums::layer_title(findings, layer),
            note: if is_skipped { "not checked" } else { "" }.into(),
            depth,
            items: arrivals(cells.clone()).chain(failures(findings, cells)).collect(),
        }
    };
    tree::arrange(findings, &layers).into_iter().map(lane).collect()
}

fn arrivals<'a>(cells: impl Iterator<Item = &'a Cell>) -> impl Iterator<Item = Item> {
    let moment = |cell: &Cell| cell.arrival.map(|it| it.by_us).or(cell.arrived_us);
    let mut moments = Vec::from_iter(cells.filter_map(moment));
    moments.sort_unstable();
    moments.dedup();
    moments.into_iter().map(|at| Item::mark(Shape::Seen, at, format!("at {}", duration(at))))
}

/// A mark for each check that failed at the layer: at its end, or where a value was wrong on the way.
fn failures<'a>(findings: &Findings, cells: impl Iterator<Item = &'a Cell>) -> Vec<Item> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for cell in cells.filter(|cell| cell.failed()) {
        groups.entry((cell.step, cell.lost_here, cell.on_the_way)).or_default().push(cell);
    }
    let mark = |((step, is_lost, _), cells): ((usize, bool, bool), Vec<&Cell>)| {
        let first = cells[0];
        let ended = story::find(findings, step).and_then(|step| step.ended_us);
        let at = first.shown_us.or(ended).unwrap_or(findings.duration_us);
        let name = blame::value_name(findings, &first.resource, &first.worker);
        let mut title = format!("{name} shows as {}", entry(first).text);
        if cells.len() > 1 {
            title += &format!(", and {} failed", count(cells.len() - 1, "more value"));
        }
        Item::mark(if is_lost { Shape::Lost } else { Shape::Failed }, at, title)
    };
    groups.into_iter().map(mark).collect()
}
