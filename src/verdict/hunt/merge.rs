//! Makes one verdict of several hunts, with each kind of finding once.

use indexmap::IndexMap;

use super::{Finding, Hunt};
use crate::verdict::Verdict;
use crate::verdict::event::About;
use crate::verdict::findings::Findings;

impl Verdict {
    /// Each hunt comes with the directory that it lies in now, which may not be where it ran.
    /// Of one that could not be read, only the errors count.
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
                (total.seed, all.about.dir) = (hunt.seed, dir.clone());
            }
            for (finding, run) in std::mem::take(&mut hunt.findings).into_iter().zip(runs) {
                let run = moved(run, &format!("{dir}/{}", finding.folder()));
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

/// `run`, with a command that replays it from `dir`.
fn moved(mut run: Verdict, dir: &str) -> Verdict {
    let about = &mut run.findings.about;
    for word in about.command.iter_mut().filter(|_| !about.dir.is_empty()) {
        if let Some(rest) = word.strip_prefix(&about.dir) {
            *word = format!("{dir}{rest}");
        }
    }
    (about.name, about.dir) = (Some(dir.into()), dir.into());
    run
}

/// The better one came back in replays, and then has fewer steps.
fn keep_better(known: &mut (Finding, Verdict), mut other: (Finding, Verdict)) {
    let rank = |it: &Finding| (it.replays.is_none_or(|replays| replays.failed == 0), it.steps);
    if rank(&other.0) < rank(&known.0) {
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
        self.versions.extend(other.versions);
        self.unused.extend(other.unused);
        self.unused.retain(|name, _| self.operations.get(name).is_none_or(|count| *count == 0));
        self.unjudged.extend(other.unjudged);
    }
}
