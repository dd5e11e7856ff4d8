//! Says what `--known` has tolerated, and which of its entries had nothing to tolerate.

use indexmap::{IndexMap, IndexSet};

use super::diagnosis::Diagnoser;
use super::parts::{Element, SizeLimits};
use crate::report::words::{count, list};
use crate::verdict::Verdict;

pub(super) fn remarks(verdict: &Verdict, limits: SizeLimits) -> Vec<Element> {
    let mut by_reason = IndexMap::<_, IndexSet<_>>::new();
    for run in verdict.all_runs().into_iter().map(|run| &run.findings) {
        for (cell, known) in run.cells.iter().filter_map(|cell| Some((cell, cell.known.as_ref()?)))
        {
            let place = format!("{} at {} ({})", cell.resource, cell.layer, known.status);
            by_reason.entry(&known.excuse.reason).or_default().insert(place);
        }
        for known in &run.known_problems {
            let title = Diagnoser::new(run, limits).problem(&known.problem).title;
            by_reason.entry(&known.excuse.reason).or_default().insert(title);
        }
    }
    let findings = &verdict.findings;
    for entry in findings.about.known.iter() {
        let trials = findings.hunt.as_ref().and_then(|hunt| hunt.known.get(&entry.to_string()));
        let place =
            trials.map(|trials| format!("{entry}, in {}", count(*trials as usize, "trial")));
        by_reason.entry(&entry.reason).or_default().extend(place);
    }
    let known =
        by_reason.iter().filter(|(_, places)| !places.is_empty()).map(|(reason, places)| {
            Element::Remark("KNOWN", format!("{}: {reason}", list(places, limits.rows / 5)))
        });
    // Under `--strict`, each has a diagnosis.
    let unused = verdict.unused_known().into_iter().filter(|_| findings.problems.is_empty());
    let unused =
        unused.map(|it| Element::Remark("no longer occurs", format!("{it}: {}", it.reason)));
    known.take(limits.rows).chain(unused.take(limits.rows)).collect()
}
