//! `extends`: lays a target's document over that of another.

use indexmap::IndexMap;

use crate::source::{At, InputError, Node, NodeValue};

type Table = IndexMap<At<String>, Node>;

const ACTION_KINDS: [&str; 6] = ["run", "http", "send", "signal", "log", "write"];
const OBSERVERS: [&str; 4] = ["tail", "stream", "poll", "probe"];
const BODIES: [&str; 2] = ["json", "json_text"];
const READERS: [&str; 2] = ["read", "reads"];
/// The keys of a layer that make sense only with the observer that they were written for.
const OBSERVER_KEYS: [&str; 13] = [
    "tail",
    "stream",
    "poll",
    "probe",
    "read",
    "reads",
    "removed",
    "together",
    "step",
    "range",
    "text",
    "batch",
    "concurrency",
];

/// Tables merge, layers merge by name, and anything else of `own` replaces what `base` has.
pub(super) fn merge(base: Node, own: Node) -> Result<Node, InputError> {
    let known = || layers(&base).iter().filter_map(|layer| layer.get("name")?.as_str().ok());
    // A layer that says nothing of how it is watched can only be meant to change an inherited one.
    let changes =
        layers(&own).iter().filter(|it| OBSERVERS.iter().all(|key| it.get(key).is_none()));
    for name in changes.filter_map(|layer| layer.get("name")) {
        let text = name.as_str()?;
        if !known().any(|known| known == text) {
            return Err(InputError::unknown("layer", text, known()).at(&name.place));
        }
    }
    Ok(merge_at(&[], base, own))
}

fn layers(document: &Node) -> &[Node] {
    match document.get("layers").map(|node| &node.value) {
        Some(NodeValue::List(layers)) => layers,
        _ => &[],
    }
}

/// `path` has the keys that lead to the two nodes. A layer's is `["layers", NAME]`.
fn merge_at(path: &[&str], base: Node, mut own: Node) -> Node {
    own.value = match (base.value, own.value) {
        (NodeValue::Table(base), NodeValue::Table(own)) => {
            NodeValue::Table(merge_tables(path, base, own))
        }
        (NodeValue::List(base), NodeValue::List(own)) if path == ["layers"] => {
            NodeValue::List(merge_layers(base, own))
        }
        (_, own) => own,
    };
    own
}

fn merge_tables(path: &[&str], mut base: Table, own: Table) -> Table {
    let changes_kind = |kinds: &[&str]| {
        let kind = |table: &Table| table.keys().find(|key| kinds.contains(&key.as_str())).cloned();
        kind(&own).is_some_and(|own| Some(own) != kind(&base))
    };
    match path {
        ["layers", _] if changes_kind(&OBSERVERS) => {
            base.retain(|key, _| !OBSERVER_KEYS.contains(&key.as_str()));
        }
        ["layers", _] if changes_kind(&READERS) => {
            base.retain(|key, _| !READERS.contains(&key.as_str()))
        }
        _ if is_action(path) && changes_kind(&ACTION_KINDS) => base.clear(),
        _ if is_action(path) && changes_kind(&BODIES) => {
            base.retain(|key, _| !BODIES.contains(&key.as_str()))
        }
        ["files" | "reports", _] | ["components", _, "files", _] | ["worker", "files", _] => {
            base.clear()
        }
        _ => {}
    }
    // It stands in for the probe that it was written beside, and would pass over a new one.
    if matches!(path, ["layers", _]) && own.keys().any(|key| key.as_str() == "probe") {
        base.retain(|key, _| key.as_str() != "together");
    }
    for (key, own) in own {
        // The key is replaced too, so that a mistake in it is shown in the file that is being edited.
        match base.shift_remove_full(&key) {
            Some((index, _, old)) => {
                let merged = merge_at(&[path, &[key.as_str()]].concat(), old, own);
                base.shift_insert(index, key, merged)
            }
            None => base.insert(key, own),
        };
    }
    base
}

fn is_action(path: &[&str]) -> bool {
    matches!(
        path,
        ["setup" | "cleanup"]
            | ["actions" | "jobs", _]
            | ["worker", "join" | "keepalive" | "inject" | "leave" | "ready"]
            | ["components", _, "ready" | "version"]
            | ["layers", _, "stream" | "poll" | "probe" | "together"]
    )
}

/// A new layer goes last, or else just before the first layer that it feeds.
fn merge_layers(mut all: Vec<Node>, own: Vec<Node>) -> Vec<Node> {
    let text = |layer: &Node, key: &str| Some(layer.get(key)?.as_str().ok()?.to_owned());
    let (mut new, mut merged) = (Vec::new(), Vec::new());
    for layer in own {
        // A name that comes twice stays twice, and is refused later.
        let name = text(&layer, "name").filter(|name| !merged.contains(name));
        let old = all.iter_mut().find(|old| name.is_some() && text(old, "name") == name);
        match old.zip(name) {
            Some((old, name)) => {
                *old = merge_at(&["layers", &name], std::mem::take(old), layer);
                merged.push(name);
            }
            None => new.push(layer),
        }
    }
    let mut last = Vec::new();
    for layer in new.into_iter().rev() {
        let name = text(&layer, "name");
        match all.iter().position(|other| name.is_some() && text(other, "from") == name) {
            Some(index) => all.insert(index, layer),
            None => last.push(layer),
        }
    }
    all.extend(last.into_iter().rev());
    all
}
