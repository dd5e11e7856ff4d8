//! `--strict`: a PASS also needs a proven value at every layer, and no unproven cell.

use foldhash::HashSet;

use super::findings::{Findings, Problem, Status};
use super::result::{Outcome, Verdict};

impl Verdict {
    /// The verdict under `--strict`. Of several runs, each is held to it.
    pub(crate) fn strict(self) -> Self {
        let has_passed = self.outcome() == Outcome::Pass;
        let mut findings = self.findings;
        findings.about.strict = true;
        findings.runs = findings.runs.into_iter().map(Self::strict).collect();
        // A run that fails stops early, and what it never came to check would only distract.
        if has_passed && findings.hunt.is_none() {
            findings.problems = findings.lack_of_proof();
        }
        Self::new(findings)
    }
}

impl Findings {
    fn lack_of_proof(&self) -> Vec<Problem> {
        let unproven = self.cells.iter().filter(|cell| cell.unproven);
        let unproven = unproven.map(|cell| Problem::UnprovenCell {
            worker: cell.worker.clone(),
            resource: cell.resource.clone(),
            layer: cell.layer.clone(),
            injected: cell.injected.clone(),
            step: cell.step,
            detail: cell.detail.clone(),
        });
        // A matched absence does not count as a value. An unproven match does, since it is
        // reported above.
        let matches = self.cells.iter().filter(|cell| cell.status == Status::Match);
        let checked: HashSet<_> =
            matches.filter(|cell| cell.injected.is_some()).map(|cell| &cell.layer).collect();
        let unchecked = self.layers.iter().filter(|layer| !checked.contains(layer));
        let unchecked = unchecked.map(|layer| Problem::UncheckedLayer { layer: layer.clone() });
        unproven.chain(unchecked).collect()
    }
}
