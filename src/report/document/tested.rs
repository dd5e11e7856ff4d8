//! Says which versions and programs a run has tested.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use super::parts::Element;
use crate::report::words::list;
use crate::verdict::Verdict;
use crate::verdict::findings::Findings;

/// For a run, or for all of a command's.
pub(crate) fn remarks(verdict: &Verdict) -> Vec<Element> {
    // The findings of a hunt have tested what the hunt has.
    let runs = verdict.findings.runs.iter().filter(|_| verdict.findings.hunt.is_none());
    let all = Vec::from_iter(runs.chain([verdict]).map(|run| &run.findings));
    facts(&all).map(|(label, text)| Element::Remark(label, text)).collect()
}

/// Each with its label.
pub(crate) fn facts(runs: &[&Findings]) -> impl Iterator<Item = (&'static str, String)> + use<> {
    let facts = [
        ("versions", versions(runs)),
        ("programs", programs(runs)),
        ("attached to", runs.iter().find_map(|run| run.about.attached_to.clone())),
    ];
    facts.into_iter().filter_map(|(label, text)| Some((label, text?)))
}

/// The components that tell their versions. Those that have the same are named together.
fn versions(runs: &[&Findings]) -> Option<String> {
    let mut components = IndexMap::<_, IndexSet<_>>::new();
    for instance in runs.iter().flat_map(|run| &run.instances) {
        if let Some(version) = instance.program.as_ref().and_then(|it| it.version.as_deref()) {
            components.entry(version).or_default().insert(&*instance.component);
        }
    }
    for (component, version) in
        runs.iter().flat_map(|run| &run.hunt).flat_map(|hunt| &hunt.versions)
    {
        components.entry(version).or_default().insert(component);
    }
    let parts =
        components.into_iter().map(|(version, names)| format!("{} {version}", list(names, 8)));
    Some(Vec::from_iter(parts).join("; ")).filter(|text| !text.is_empty())
}

/// Those in one folder are named together.
fn programs(runs: &[&Findings]) -> Option<String> {
    let started = runs
        .iter()
        .flat_map(|run| &run.instances)
        .filter_map(|it| it.program.as_ref()?.path.as_ref());
    let of_trials = runs.iter().flat_map(|run| &run.hunt).flat_map(|hunt| &hunt.programs);
    let named = runs.iter().flat_map(|run| &run.about.programs);
    let mut folders = IndexMap::<_, IndexSet<_>>::new();
    for path in started.chain(of_trials).chain(named).map(Path::new) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        folders.entry(path.parent().unwrap_or(path)).or_default().insert(name);
    }
    let parts =
        folders.into_iter().map(|(dir, names)| format!("{} in {}", list(names, 8), dir.display()));
    Some(Vec::from_iter(parts).join("; ")).filter(|text| !text.is_empty())
}
