//! Says which versions and programs a run has tested.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use super::parts::{Element, SizeLimits};
use crate::report::words::list;
use crate::verdict::Verdict;
use crate::verdict::findings::Findings;

/// For a run, or for all of a command's.
pub(crate) fn remarks(verdict: &Verdict, limits: SizeLimits) -> Vec<Element> {
    // The findings of a hunt have tested what the hunt has.
    let runs = verdict.findings.runs.iter().filter(|_| verdict.findings.hunt.is_none());
    let all: IndexSet<_> = runs.chain([verdict]).flat_map(|run| facts(&run.findings)).collect();
    all.into_iter()
        .take(limits.rows / 4)
        .map(|(label, text)| Element::Remark(label, text))
        .collect()
}

/// Each with its label.
pub(crate) fn facts(findings: &Findings) -> impl Iterator<Item = (&'static str, String)> {
    let facts = [
        ("versions", versions(findings)),
        ("programs", programs(findings)),
        ("attached to", findings.about.attached_to.clone()),
    ];
    facts.into_iter().filter_map(|(label, text)| Some((label, text?)))
}

/// The components that tell their versions. Those that have the same are named together.
fn versions(findings: &Findings) -> Option<String> {
    let mut components = IndexMap::<_, IndexSet<_>>::new();
    for instance in &findings.instances {
        if let Some(version) = instance.program.as_ref().and_then(|it| it.version.as_deref()) {
            components.entry(version).or_default().insert(&*instance.component);
        }
    }
    for (component, version) in findings.hunt.iter().flat_map(|hunt| &hunt.versions) {
        components.entry(version).or_default().insert(component);
    }
    let parts =
        components.into_iter().map(|(version, names)| format!("{} {version}", list(names, 8)));
    Some(Vec::from_iter(parts).join("; ")).filter(|text| !text.is_empty())
}

/// Those in one folder are named together.
fn programs(findings: &Findings) -> Option<String> {
    let started = findings.instances.iter().filter_map(|it| it.program.as_ref()?.path.as_ref());
    let of_trials = findings.hunt.iter().flat_map(|hunt| &hunt.programs);
    let mut folders = IndexMap::<_, IndexSet<_>>::new();
    for path in started.chain(of_trials).chain(&findings.about.programs).map(Path::new) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        folders.entry(path.parent().unwrap_or(path)).or_default().insert(name);
    }
    let parts =
        folders.into_iter().map(|(dir, names)| format!("{} in {}", list(names, 8), dir.display()));
    Some(Vec::from_iter(parts).join("; ")).filter(|text| !text.is_empty())
}
