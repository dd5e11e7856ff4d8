//! Makes one verdict of several hunts, with each kind of finding once.

use indexmap::IndexMap;

use super::{Finding, Hunt};
use crate::verdict::event::About;
use crate::verdict::findings::Findings;
use crate::verdict::{Outcome, Verdict};

impl Verdict {
    /// A hunt whose directory is now `dir`, with the paths and the commands that hold there.
    pub(crate) fn hunt_moved_to(mut self, dir: &str) -> Self {
        let Findings { about, hunt: Some(hunt), runs, .. } = &mut self.findings else {
            return self;
        };
        let old = std::mem::replace(&mut about.dir, dir.into());
        let abouts = runs.iter_mut().map(|run| &mut run.findings.about);
        let paths = abouts.flat_map(|about| about.command.iter_mut().chain([&mut about.dir]));
        for path in paths.chain(hunt.unjudged.iter_mut().map(|it| &mut it.dir)) {
            if let Some(rest) = path.strip_prefix(&format!("{old}/findings/")) {
                *path = format!("{dir}/findings/{rest}");
            } else if let Some(rest) = path.strip_prefix(&format!("{old}/unjudged/")) {
                *path = format!("{dir}/unjudged/{rest}");
            }
        }
        self
    }

    /// Each hunt comes with its directory. Of one that could not be read, only the errors count.
    pub(crate) fn of_hunts(hunts: Vec<(String, Self)>) -> Self {
        let (mut all, mut total) = (Findings::default(), Hunt::default());
        let mut kinds = IndexMap::<String, (Finding, Verdict)>::new();
        for (dir, Self { findings, .. }) in hunts {
            let Findings { about, errors, hunt, runs, layers, duration_us, .. } = findings;
            all.errors.extend(errors.into_iter().map(|error| error.during(&dir)));
            let Some(mut hunt) = hunt else {
                continue;
            };
            all.duration_us = all.duration_us.saturating_add(duration_us);
            if total.seeds.is_empty() {
                (all.about, all.layers) = (About { command: Vec::new(), ..about }, layers);
                total.seed = hunt.seed;
            }
            for (finding, mut run) in std::mem::take(&mut hunt.findings).into_iter().zip(runs) {
                run.findings.about.name = Some(format!("{dir}/{}", finding.folder()));
                match kinds.get_mut(&finding.kind) {
                    Some(known) => keep_better(known, (finding, run)),
                    None => drop(kinds.insert(finding.kind.clone(), (finding, run))),
                }
            }
            total.add(hunt);
        }
        (total.findings, all.runs) = kinds.into_values().unzip();
        all.hunt = Some(total);
        Self::new(all)
    }
}

/// The better one is not KNOWN, then came back in replays, and then has fewer steps.
fn keep_better(known: &mut (Finding, Verdict), mut other: (Finding, Verdict)) {
    let rank = |(it, run): &(Finding, Verdict)| {
        let is_known = run.outcome() == Outcome::Pass;
        (is_known, it.replays.is_none_or(|replays| replays.failed == 0), it.steps)
    };
    if rank(&other) < rank(known) {
        std::mem::swap(known, &mut other);
    }
    let (known, other) = (&mut known.0, other.0);
    known.seen = known.seen.saturating_add(other.seen);
    for operations in other.also_after.into_iter().chain([other.operations]) {
        if operations != known.operations && !known.also_after.contains(&operations) {
            known.also_after.push(operations);
        }
    }
}

impl Hunt {
    fn add(&mut self, other: Self) {
        let add_counts = |total: &mut IndexMap<String, u64>, counts: IndexMap<String, u64>| {
            for (name, count) in counts {
                let sum = total.entry(name).or_default();
                *sum = sum.saturating_add(count);
            }
        };
        self.seeds.push(other.seed);
        self.trials = self.trials.saturating_add(other.trials);
        self.judged = self.judged.saturating_add(other.judged);
        self.resources = self.resources.saturating_add(other.resources);
        self.search_us = self.search_us.saturating_add(other.search_us);
        self.recovery_us = self.recovery_us.max(other.recovery_us);
        add_counts(&mut self.operations, other.operations);
        for (fault, counts) in other.pairs {
            add_counts(self.pairs.entry(fault).or_default(), counts);
        }
        add_counts(&mut self.known, other.known);
        let programs = other.programs.into_iter().filter(|path| !self.programs.contains(path));
        self.programs.extend(Vec::from_iter(programs));
        self.versions.extend(other.versions);
        self.unused.extend(other.unused);
        self.unused.retain(|name, _| self.operations.get(name).is_none_or(|count| *count == 0));
        self.unjudged.extend(other.unjudged);
    }
}
