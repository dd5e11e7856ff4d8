//! Says in a sentence where a value was lost: at each layer that is wrong while its feeder is right.

use indexmap::IndexMap;

use super::cells::ValueRow;
use super::sums;
use crate::report::words::list;
use crate::verdict::Text;
use crate::verdict::findings::{Cell, Findings, Status};

pub(crate) fn sentence(findings: &Findings, row: ValueRow) -> String {
    let first = row.iter().find(|cell| cell.failed()).unwrap_or(&row[0]);
    let name = value_name(findings, &first.resource, &first.worker);
    match first.status {
        Status::Rejected => return format!("{name} was rejected, so it reached no layer"),
        Status::Accepted => return format!("{name} was accepted, but must be refused"),
        _ => {}
    }
    if sums::is_total(findings, first) {
        return total(findings, row, first);
    }
    // Layers that one feeder feeds, and that fail alike, share a clause.
    let mut losses = IndexMap::<_, Vec<_>>::new();
    for lost in row.iter().filter(|cell| cell.lost_here || std::ptr::eq(*cell, first)) {
        let feeder = right_feeder(findings, row.iter(), lost);
        let noun = sums::noun(findings, &lost.layer);
        losses.entry((feeder, noun, symptom(lost))).or_default().push(&lost.layer);
    }
    let clauses = losses.iter().enumerate().map(|(index, ((feeder, noun, symptom), layers))| {
        let name = if index == 0 { &name } else { "it" };
        let at = list(layers, usize::MAX);
        let is_first = layers[..] == [&first.layer]
            && row.iter().take_while(|it| !it.failed()).all(|it| it.status != Status::Match);
        match (feeder, noun) {
            (Some(feeder), None) => format!("{name} is right at {feeder} and {symptom} at {at}"),
            (Some(feeder), Some(noun)) => {
                format!("{name} is right at {feeder}, but its {noun} is {symptom} at {at}")
            }
            (None, Some(noun)) => format!("{name} has its {noun} {symptom} at {at}"),
            (None, None) if is_first => {
                format!("{name} is {symptom} at {at}, the first layer checked")
            }
            (None, None) => format!("{name} is {symptom} at {at}"),
        }
    });
    Vec::from_iter(clauses).join("; ")
}

/// The feeders of a total are in the rows of the workers.
fn total(findings: &Findings, row: ValueRow, first: &Cell) -> String {
    let lost = row.iter().find(|cell| cell.lost_here).unwrap_or(first);
    let (resource, layer, symptom) = (&lost.resource, &lost.layer, symptom(lost));
    let cells = findings.cells.iter().filter(|it| it.step == lost.step && it.resource == *resource);
    let is_wrong = |layer: &&Text| cells.clone().any(|it| it.layer == **layer && it.failed());
    let wrong = findings.upstream_of(layer).find(is_wrong).filter(|_| !lost.lost_here);
    match (wrong, right_feeder(findings, cells.clone(), lost)) {
        (Some(feeder), _) => {
            format!("the total of {resource} is {symptom} at {layer}, after the loss at {feeder}")
        }
        (None, Some(feeder)) => {
            format!("{resource} is right at {feeder}, but its total is {symptom} at {layer}")
        }
        (None, None) => format!("the total of {resource} is {symptom} at {layer}"),
    }
}

/// The nearest layer upstream of `lost` at which one of `cells` matches.
fn right_feeder<'a>(
    findings: &'a Findings,
    cells: impl Iterator<Item = &'a Cell> + Clone,
    lost: &'a Cell,
) -> Option<&'a Text> {
    let is_right =
        |layer: &&Text| cells.clone().any(|it| it.layer == **layer && it.status == Status::Match);
    findings.upstream_of(&lost.layer).find(is_right)
}

fn symptom(cell: &Cell) -> &'static str {
    match cell.status {
        Status::Mismatch if cell.on_the_way && cell.observed.is_none() => "missing on the way",
        Status::Mismatch if cell.on_the_way => "wrong on the way",
        Status::Mismatch if cell.observed.is_none() => "missing",
        Status::Mismatch if cell.injected.is_none() => "present",
        Status::Mismatch => "wrong",
        Status::Late => "late",
        _ => "unreachable",
    }
}

pub(crate) fn value_name(findings: &Findings, resource: &str, worker: &str) -> String {
    match findings.about.workers {
        2.. if !worker.is_empty() => format!("{resource} of {worker}"),
        _ => resource.into(),
    }
}
