//! The lanes of components and links.

use indexmap::{IndexMap, IndexSet};

use super::{FOREVER, Item, Lane, Shape, caption, effects};
use crate::report::words::duration;
use crate::verdict::findings::{Findings, InstanceRecord, StepRecord};
use crate::verdict::{Micros, Text};

/// A lane for each component, and one more for each instance that runs beside another.
pub(super) fn components(findings: &Findings) -> Vec<Lane> {
    let mut components = IndexMap::<_, Vec<_>>::new();
    for instance in &findings.instances {
        components.entry(&instance.component).or_default().push(instance);
    }
    let mut lanes = Vec::new();
    for instances in components.values() {
        // Each lane of the component, with the end of its latest instance.
        let mut own: Vec<(Micros, Lane)> = Vec::new();
        for instance in instances {
            let free = own.iter().position(|(end, _)| *end <= instance.started_us);
            let index = free.unwrap_or_else(|| {
                own.push((0, Lane { name: instance.instance.to_string(), ..Lane::default() }));
                own.len() - 1
            });
            let (end, lane) = &mut own[index];
            *end = end_of(instance);
            lane.items.extend(life(instance));
            lane.items.extend(pauses(findings, instance));
            lane.items.extend(ending(instance, instances));
            if let Some(exit) = instance.exit.as_ref().filter(|_| !instance.exit_expected) {
                lane.note.clone_from(&exit.status);
            }
        }
        lanes.extend(own.into_iter().map(|(_, lane)| lane));
    }
    lanes
}

fn end_of(instance: &InstanceRecord) -> Micros {
    instance.exit.as_ref().map_or(FOREVER, |exit| exit.at_us)
}

fn life(instance: &InstanceRecord) -> impl Iterator<Item = Item> {
    let (name, started, end) = (&instance.instance, instance.started_us, end_of(instance));
    let title = |what, moment| format!("{name} {what} at {}", duration(moment));
    let starting = [started, instance.ready_us.unwrap_or(end)];
    let running = (instance.ready_us)
        .map(|ready| Item::span(Shape::Running, [ready, end], "", title("was ready", ready)));
    [Item::span(Shape::Starting, starting, "", title("started", started))]
        .into_iter()
        .chain(running)
}

fn pauses(findings: &Findings, instance: &InstanceRecord) -> Vec<Item> {
    let own = effects(findings)
        .filter(|(step, _)| step.description.instance.as_ref() == Some(&instance.instance));
    let pauses = own.clone().filter(|(step, _)| &*step.kind == "pause").map(|(pause, from)| {
        let resumed = own.clone().find(|(it, _)| it.step > pause.step && &*it.kind == "resume");
        let to = resumed.map_or(FOREVER, |(_, at)| at).min(end_of(instance));
        Item::span(Shape::Fault, [from, to], "paused", caption(pause))
    });
    pauses.collect()
}

/// How `instance` ended, and the time until one of `all` is ready, unless one is already.
fn ending(instance: &InstanceRecord, all: &[&InstanceRecord]) -> Vec<Item> {
    let Some(exit) = &instance.exit else {
        return Vec::new();
    };
    let title = format!("{} ended at {}: {}", instance.instance, duration(exit.at_us), exit.status);
    let (mark, span, label) = match instance.exit_expected {
        true if exit.status.contains("SIGKILL") => (Shape::Stopped, Shape::Fault, "killed"),
        true => (Shape::Stopped, Shape::Fault, "stopped"),
        false => (Shape::Failed, Shape::Crashed, "crashed"),
    };
    let others = all.iter().filter(|other| end_of(other) > exit.at_us);
    let back = others.filter_map(|other| other.ready_us).min().unwrap_or(FOREVER);
    let down =
        (back > exit.at_us).then(|| Item::span(span, [exit.at_us, back], label, title.clone()));
    down.into_iter().chain([Item::mark(mark, exit.at_us, title)]).collect()
}

/// A lane for each link that a step touches.
pub(super) fn links(findings: &Findings) -> Vec<Lane> {
    let mut links = IndexMap::<_, Vec<_>>::new();
    for (step, at) in effects(findings) {
        let is_for_link = matches!(&*step.kind, "cut" | "stall" | "lag" | "orphan" | "heal");
        if let Some(link) = step.description.subject.as_ref().filter(|_| is_for_link) {
            links.entry(link).or_default().push((step, at));
        }
    }
    let lane = |(name, steps): (&Text, Vec<_>)| Lane {
        name: name.to_string(),
        items: link_faults(&steps),
        ..Lane::default()
    };
    links.into_iter().map(lane).collect()
}

/// Faults add up until the link is healed, so each span names all that hold then.
fn link_faults(steps: &[(&StepRecord, Micros)]) -> Vec<Item> {
    let mut items = vec![Item::span(Shape::Present, [0, FOREVER], "", String::new())];
    let (orphans, changes): (Vec<_>, Vec<_>) =
        steps.iter().partition(|(step, _)| &*step.kind == "orphan");
    // No heal brings an orphaned connection back.
    items.extend(orphans.iter().map(|(step, at): &(&StepRecord, _)| {
        Item::span(Shape::Orphaned, [*at, FOREVER], "orphaned", caption(step))
    }));
    let mut holding = IndexSet::new();
    for (index, (step, at)) in changes.iter().enumerate() {
        holding.insert(match &*step.kind {
            "cut" => "cut",
            "stall" => "stalled",
            "lag" => "delayed",
            _ => {
                holding.clear();
                continue;
            }
        });
        let until = changes.get(index + 1).map_or(FOREVER, |(_, at)| *at);
        let label = Vec::from_iter(holding.iter().copied()).join(", ");
        items.push(Item::span(Shape::Fault, [*at, until], &label, caption(step)));
    }
    items
}
