//! `--strict`: a PASS also needs a proven value at every layer, no unproven cell, and no
//! entry of `--known` that fits nothing.

use foldhash::HashSet;

use super::findings::{Cell, Findings, Problem};
use super::result::{Outcome, Verdict};

impl Verdict {
    /// The verdict under `--strict`. Of several runs, each is held to it.
    pub(crate) fn strict(self) -> Self {
        let has_passed = self.outcome() == Outcome::Pass;
        let mut findings = self.findings;
        findings.about.strict = true;
        // The run of a finding ends at its loss, even if that is KNOWN.
        if findings.hunt.is_none() {
            findings.runs = findings.runs.into_iter().map(Self::strict).collect();
        }
        // A run that fails stops early, and what it never came to check would only distract.
        if has_passed && findings.hunt.is_none() {
            for problem in findings.lack_of_proof() {
                findings.add_problem(problem);
            }
        }
        let mut verdict = Self::new(findings);
        let unused = verdict.unused_known().into_iter().filter(|_| has_passed);
        let unused =
            Vec::from_iter(unused.map(|it| Problem::UnusedKnown { entry: it.to_string() }));
        if unused.is_empty() {
            return verdict;
        }
        verdict.findings.problems.extend(unused);
        Self::new(verdict.findings)
    }
}

impl Findings {
    fn lack_of_proof(&self) -> Vec<Problem> {
        let unproven = self.cells.iter().filter(|cell| cell.unproven).map(Cell::unproven_here);
        // A matched absence does not count as a value. An unproven match does, since it is
        // reported above.
        let matches = self.cells.iter().filter(|cell| cell.has_passed());
        let checked: HashSet<_> =
            matches.filter(|cell| cell.injected.is_some()).map(|cell| &cell.layer).collect();
        let unchecked = self.layers.iter().filter(|layer| !checked.contains(layer));
        let unchecked = unchecked.map(|layer| Problem::UncheckedLayer { layer: layer.clone() });
        unproven.chain(unchecked).collect()
    }
}
