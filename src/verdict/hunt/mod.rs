//! What a hunt tried and found. It is stored in the history and in `verdict.json`, so a field may
//! be added with a default, but none may change.

pub(crate) mod failure;
mod merge;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::event::{About, RunError};
use super::findings::Findings;
use super::lines::number;
use super::{Micros, Verdict};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Hunt {
    pub(crate) seed: u64,
    /// The seeds of all hunts, if this merges several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) seeds: Vec<u64>,
    /// How many trials ran to their end.
    pub(crate) trials: u64,
    /// How many of them passed or lost a value.
    pub(crate) judged: u64,
    /// How many values those checked, as a run counts them.
    pub(crate) resources: usize,
    /// For how long trials were going on.
    pub(crate) search_us: Micros,
    /// How long a value may take to arrive in a trial.
    pub(crate) recovery_us: Micros,
    /// Of each component that tells its version.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) versions: IndexMap<String, String>,
    /// In the order of the verdict's `runs`, which has the run of each.
    pub(crate) findings: Vec<Finding>,
    /// How many judged trials had each operation.
    pub(crate) operations: IndexMap<String, u64>,
    /// For each fault: how many judged trials had each operation while it lasted.
    pub(crate) pairs: IndexMap<String, IndexMap<String, u64>>,
    /// What the hunt left out, with the reason or with what would enable it.
    pub(crate) unused: IndexMap<String, String>,
    /// Why trials could not be judged. Only the first few reasons are kept.
    pub(crate) unjudged: Vec<Unjudged>,
    /// By its fields: in how many trials each entry of `--known` made a failure KNOWN.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) known: IndexMap<String, u64>,
    /// The paths of the components' programs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) programs: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Finding {
    /// Its run directory is `findings/NUMBER`.
    pub(crate) number: usize,
    /// The same for two findings that fail alike, in any hunt.
    pub(crate) kind: String,
    /// The id of its run.
    pub(crate) run: String,
    /// The number of the trial that showed it, and when that trial ended. It is 0 for a run before
    /// the first trial.
    pub(crate) trial: u64,
    pub(crate) found_us: Micros,
    /// How many trials failed in this way.
    pub(crate) seen: u64,
    /// The steps of its scenario, and of the trial before it was shrunk.
    pub(crate) steps: usize,
    pub(crate) trial_steps: usize,
    /// The operations of its scenario, other than `inject`.
    pub(crate) operations: Vec<String>,
    /// Other sets of operations that failed in the same way.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) also_after: Vec<Vec<String>>,
    /// `None` if the hunt ended while it was being shrunk.
    pub(crate) replays: Option<Replays>,
}

/// Runs of a finding's scenario with the whole time for recovery.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Replays {
    pub(crate) made: usize,
    pub(crate) failed: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Unjudged {
    pub(crate) reason: String,
    pub(crate) trials: u64,
    /// The run directory of the first such trial.
    pub(crate) dir: String,
}

impl Hunt {
    pub(crate) fn unjudged_reasons(&self) -> impl Iterator<Item = String> {
        self.unjudged.iter().map(|it| format!("{} (see {})", it.reason, it.dir))
    }
}

impl Finding {
    /// Where it was found, in words.
    pub(crate) fn origin(&self) -> String {
        match self.trial {
            0 => "before the first trial".into(),
            number => format!("in trial {number}"),
        }
    }

    /// Its run directory, within the hunt's.
    pub(crate) fn folder(&self) -> String {
        format!("findings/{}", self.number)
    }
}

impl Findings {
    /// Adds the run of each finding, which `judge` finds by its folder, and the error of a hunt
    /// that has too little to show.
    pub(super) fn conclude_hunt(&mut self, mut judge: impl FnMut(&str) -> Option<Verdict>) {
        let Some(hunt) = &self.hunt else {
            return;
        };
        for finding in &hunt.findings {
            let run = judge(&finding.folder()).filter(|run| run.findings.about.id == finding.run);
            let mut run = run.unwrap_or_else(|| {
                let error = "the history in the finding's folder is missing, or another run's";
                Verdict::of_error(About::default(), RunError::new(error))
            });
            run.findings.about.name = Some(finding.folder());
            self.runs.push(match self.about.excuse_for_kind(&finding.kind) {
                Some(excuse) => run.tolerated(&excuse, &self.about.known),
                None => run,
            });
        }
        let is_enough = hunt.judged > 0 && hunt.judged >= hunt.trials.div_ceil(2);
        let has_failed = self.runs.iter().any(|run| run.failures().next().is_some());
        if !is_enough && !has_failed && self.errors.is_empty() {
            let [judged, trials] = [hunt.judged, hunt.trials].map(|it| number(it as usize));
            let error = RunError::new(format!("only {judged} of {trials} trials could be judged"));
            self.errors.push(error.with_detail(hunt.unjudged_reasons()));
        }
    }
}
