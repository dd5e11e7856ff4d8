//! The lanes of workers. Where there are many, those that fared alike share one.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::{FOREVER, Item, Lane, Shape, caption, effects};
use crate::report::document::{is_scenario, story};
use crate::report::words::count;
use crate::verdict::Text;
use crate::verdict::event::ALL_WORKERS;
use crate::verdict::findings::{Findings, StepRecord};

/// Up to so many workers of a scenario have a lane each.
const OWN_LANES: usize = 6;

const MAX_LANES: usize = 12;

/// The steps in which one worker differs from others.
#[derive(Default, PartialEq, Eq, Hash)]
struct Fate {
    /// Those that are for some workers only, and name this one.
    chosen: BTreeSet<usize>,
    unanswered: BTreeSet<usize>,
    failed: BTreeSet<usize>,
}

pub(super) fn lanes(findings: &Findings) -> Vec<Lane> {
    let fates = fates(findings);
    let is_each_alone = is_scenario(findings) && findings.about.workers <= OWN_LANES;
    let mut groups = IndexMap::<_, Vec<&Text>>::new();
    for (worker, fate) in &fates {
        groups.entry((fate, is_each_alone.then_some(*worker))).or_default().push(worker);
    }
    // The verdict has no name for a worker that never injects, and that no step singles out.
    let (plain, nameless) = (Fate::default(), findings.about.workers.saturating_sub(fates.len()));
    if nameless > 0 {
        groups.entry((&plain, None)).or_default();
    }
    if groups.len() > MAX_LANES {
        groups.sort_by_cached_key(|(fate, _), _| fate.failed.is_empty());
    }
    let size = |(key, names): (&(&Fate, Option<&Text>), &Vec<&Text>)| {
        names.len() + if *key == (&plain, None) { nameless } else { 0 }
    };
    let mut lanes = Vec::new();
    for group @ ((fate, _), names) in groups.iter().take(MAX_LANES) {
        let (name, note) = match (size(group), &names[..]) {
            (1, [name]) => (name.to_string(), String::new()),
            (size, []) => (count(size, "worker"), String::new()),
            (size, _) if size == findings.about.workers => (count(size, "worker"), String::new()),
            (size, [first, ..]) => (count(size, "worker"), format!("such as {first}")),
        };
        lanes.push(Lane { name, note, items: items(findings, fate), depth: 0 });
    }
    if let more @ 1.. = groups.iter().skip(MAX_LANES).map(size).sum() {
        lanes.push(Lane {
            name: count(more, "more worker"),
            note: "not drawn".into(),
            ..Lane::default()
        });
    }
    lanes.retain(|lane| !lane.items.is_empty() || !lane.note.is_empty());
    lanes
}

fn fates(findings: &Findings) -> IndexMap<&Text, Fate> {
    let mut fates = IndexMap::<_, Fate>::new();
    for sent in &findings.injections {
        fates.entry(&sent.worker).or_default();
    }
    for step in &findings.steps {
        for worker in &step.description.workers {
            fates.entry(worker).or_default().chosen.insert(step.step);
        }
        for sent in story::unanswered(findings, step) {
            fates.entry(&sent.worker).or_default().unanswered.insert(step.step);
        }
    }
    for cell in findings.cells.iter().filter(|it| it.failed() && &*it.worker != ALL_WORKERS) {
        fates.entry(&cell.worker).or_default().failed.insert(cell.step);
    }
    // Answers come in any order. This puts `w9` before `w10`.
    fates.sort_by(|a, _, b, _| (a.len(), a).cmp(&(b.len(), b)));
    fates
}

fn items(findings: &Findings, fate: &Fate) -> Vec<Item> {
    let is_own =
        |step: &StepRecord| step.description.workers.is_empty() || fate.chosen.contains(&step.step);
    let own: Vec<_> = effects(findings).filter(|(step, _)| is_own(step)).collect();
    let mut items = Vec::new();
    for (index, (step, at)) in own.iter().copied().enumerate() {
        let until = |ends: &[&str]| {
            let end = own[index + 1..].iter().find(|(later, _)| ends.contains(&deed(later)));
            [at, end.map_or(FOREVER, |(_, at)| *at)]
        };
        let shape = match deed(step) {
            "join" => {
                items.push(Item::span(Shape::Present, until(&["leave"]), "", String::new()));
                Shape::Joins
            }
            "silence" => {
                let span = until(&["resume", "leave", "join", "silence"]);
                items.push(Item::span(Shape::Fault, span, "silent", caption(step)));
                continue;
            }
            "leave" => Shape::Leaves,
            "inject" if fate.failed.contains(&step.step) => Shape::Failed,
            "inject" if fate.unanswered.contains(&step.step) => Shape::Unanswered,
            "inject" => Shape::Reports,
            "place" => Shape::JobBegins,
            "finish" => Shape::JobEnds,
            // With one worker, the lanes of the layers say all.
            "check" if fate.failed.contains(&step.step) && findings.about.workers > 1 => {
                Shape::Failed
            }
            _ => continue,
        };
        items.push(Item::mark(shape, at, caption(step)));
    }
    items
}

/// The verb of a step that is for workers. An instance can `resume` too.
fn deed(step: &StepRecord) -> &str {
    match &*step.kind {
        "worker" | "inject" | "place" | "finish" | "check" => story::verb(step),
        _ => "",
    }
}
