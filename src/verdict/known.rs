//! `--known`: failures that a run tolerates. They are stored, so a field may be added with a
//! default, but none may change.

use std::fmt;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::compare::Comparison;
use super::event::About;
use super::findings::{Cell, Findings, Problem, Status};
use super::names::fits;
use super::result::Verdict;

/// With more failures than this in a run, the entries that are made from it leave the values out.
const MOST_EXACT_ENTRIES: usize = 1000;

/// Describes failures by the fields of their FAILURE lines. A field that is `None` fits any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct KnownEntry {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) scenario: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) resource: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) layer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) component: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) status: Option<String>,
    /// Empty for no value, as is `observed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) injected: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) observed: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) step: Option<usize>,
    /// The kind of a hunt's finding. Such an entry has no other field but its reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) kind: Option<String>,
    pub(crate) reason: String,
}

/// Why a failure is tolerated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Excuse {
    /// The places of all entries that fit it, in the run's `about`.
    pub(crate) entries: Vec<usize>,
    /// That of the first.
    pub(crate) reason: String,
}

/// What a cell whose status is KNOWN would have been.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KnownCell {
    pub(crate) status: Status,
    #[serde(flatten)]
    pub(crate) excuse: Excuse,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KnownProblem {
    pub(crate) problem: Problem,
    #[serde(flatten)]
    pub(crate) excuse: Excuse,
}

impl KnownEntry {
    /// All the fields of a cell that has failed.
    fn of_cell(cell: &Cell, about: &About) -> Self {
        let value = |value: Option<&str>| Some(value.unwrap_or_default().to_owned());
        Self {
            scenario: about.scenario.clone(),
            resource: Some(cell.resource.to_string()),
            layer: Some(cell.layer.to_string()),
            status: Some(cell.status.to_string()),
            injected: value(cell.injected.as_deref()),
            observed: value(cell.observed.as_deref()),
            step: Some(cell.step),
            ..Self::default()
        }
    }

    /// The same for a problem. `None` for one that no entry may excuse.
    fn of_problem(problem: &Problem, findings: &Findings) -> Option<Self> {
        let mut entry = Self {
            scenario: findings.about.scenario.clone(),
            resource: problem.resource().map(Into::into),
            layer: problem.layer().map(Into::into),
            status: Some(problem.status().into()),
            step: problem.step(),
            ..Self::default()
        };
        match problem {
            Problem::NothingChecked {} | Problem::UnusedKnown { .. } => return None,
            Problem::Unproven { injected, .. } | Problem::UnprovenCell { injected, .. } => {
                entry.injected = Some(injected.as_deref().unwrap_or_default().into());
                entry.layer.get_or_insert("all".into());
            }
            Problem::Exited { instance, .. } => {
                let record = findings.instances.iter().find(|it| it.instance == *instance);
                entry.component = Some(record.map_or(instance, |it| &it.component).to_string());
            }
            Problem::Unmet { .. } | Problem::UncheckedLayer { .. } | Problem::TooCoarse { .. } => {}
        }
        Some(entry)
    }

    /// Whether every field that it has fits that of `failure`. Values compare as a layer's do.
    fn covers(&self, failure: &Self, comparison: &Comparison) -> bool {
        fn holds<T>(own: &Option<T>, other: &Option<T>, fits: impl Fn(&T, &T) -> bool) -> bool {
            own.as_ref().is_none_or(|own| other.as_ref().is_some_and(|other| fits(own, other)))
        }
        let name = |pattern: &String, name: &String| fits(pattern, name);
        let resource = failure.resource.as_deref().unwrap_or_default();
        let number = |value: &str| comparison.observed(resource, value);
        holds(&self.scenario, &failure.scenario, name)
            && holds(&self.resource, &failure.resource, name)
            && holds(&self.layer, &failure.layer, name)
            && holds(&self.component, &failure.component, name)
            && holds(&self.kind, &failure.kind, name)
            && holds(&self.status, &failure.status, PartialEq::eq)
            && holds(&self.step, &failure.step, PartialEq::eq)
            && holds(&self.injected, &failure.injected, |a, b| comparison.same(resource, a, b))
            && holds(&self.observed, &failure.observed, |a, b| {
                a == b || number(a).is_some_and(|a| Some(a) == number(b))
            })
            && self.kind.is_some() == failure.kind.is_some()
            // A crash is too grave to be excused in passing.
            && (failure.component.is_none() || self.component.is_some() || self.status.is_some())
    }

    /// The fields that it has, without the reason.
    pub(crate) fn fields(&self) -> impl Iterator<Item = (&'static str, String)> {
        let Self { scenario, resource, layer, component, status, injected, observed, .. } =
            self.clone();
        let fields = [
            ("scenario", scenario),
            ("resource", resource),
            ("layer", layer),
            ("component", component),
            ("status", status),
            ("injected", injected),
            ("observed", observed),
            ("step", self.step.map(|step| step.to_string())),
            ("kind", self.kind.clone()),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }
}

impl fmt::Display for KnownEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = self.fields().map(|(name, value)| format!("{name}={value}"));
        f.write_str(&Vec::from_iter(fields).join(" "))
    }
}

impl About {
    fn excuse(&self, failure: &KnownEntry, comparison: &Comparison) -> Option<Excuse> {
        let fitting = |index: &usize| self.known[*index].covers(failure, comparison);
        let entries: Vec<_> = (0..self.known.len()).filter(fitting).collect();
        Some(Excuse { reason: self.known[*entries.first()?].reason.clone(), entries })
    }

    /// For a hunt's finding of this kind.
    pub(crate) fn excuse_for_kind(&self, kind: &str) -> Option<Excuse> {
        let finding = KnownEntry { kind: Some(kind.into()), ..KnownEntry::default() };
        self.excuse(&finding, &Comparison::default())
    }

    /// Makes a failed cell KNOWN if an entry fits it.
    pub(super) fn tolerate(&self, mut cell: Cell, comparison: &Comparison) -> Cell {
        if cell.failed()
            && !self.known.is_empty()
            && let Some(excuse) = self.excuse(&KnownEntry::of_cell(&cell, self), comparison)
        {
            cell.mark_known(excuse);
        }
        cell
    }
}

impl Cell {
    fn mark_known(&mut self, excuse: Excuse) {
        let status = std::mem::replace(&mut self.status, Status::Known);
        (self.known, self.lost_here) = (Some(Box::new(KnownCell { status, excuse })), false);
    }

    /// The cell as it would be with no `--known`.
    pub(crate) fn unexcused(&self) -> Self {
        let status = self.known.as_ref().map_or(self.status, |known| known.status);
        Self { status, known: None, ..self.clone() }
    }
}

impl Findings {
    /// Adds `problem` to those that fail the run or to the known ones, and says whether it fails.
    pub(super) fn add_problem(&mut self, problem: Problem) -> bool {
        let failure = KnownEntry::of_problem(&problem, self);
        let excuse = failure.and_then(|it| self.about.excuse(&it, &Comparison::default()));
        let fails = excuse.is_none();
        match excuse {
            Some(excuse) => self.known_problems.push(KnownProblem { problem, excuse }),
            None => self.problems.push(problem),
        }
        fails
    }

    /// The excuses of its own failures, and not of those of any runs that it covers.
    pub(crate) fn excuses(&self) -> impl Iterator<Item = &Excuse> {
        let of_cells = self.cells.iter().filter_map(|cell| Some(&cell.known.as_ref()?.excuse));
        of_cells.chain(self.known_problems.iter().map(|known| &known.excuse))
    }

    /// Whether the run came to its last check, so that every failure had its chance.
    fn is_complete(&self) -> bool {
        let judging = self.steps.iter().filter(|step| matches!(&*step.kind, "check" | "expect"));
        self.errors.is_empty() && judging.count() >= self.about.judging_steps
    }
}

impl Verdict {
    /// The run of a hunt's finding whose kind `excuse` is for. Another loss in it still fails, unless
    /// one of the `known` kinds is at its place too.
    pub(super) fn tolerated(self, excuse: &Excuse, known: &[KnownEntry]) -> Self {
        let mut findings = self.findings;
        let places = known.iter().filter_map(|entry| entry.kind.as_deref()?.split(':').next());
        let is_listed = |place: &str| places.clone().any(|pattern| fits(pattern, place));
        let is_explained = |cell: &Cell| {
            let mut upstream = findings.upstream_of(&cell.layer);
            cell.failed()
                && (is_listed(&cell.layer) || (!cell.lost_here && upstream.any(|it| is_listed(it))))
        };
        let explained = Vec::from_iter(findings.cells.iter().map(is_explained));
        for (cell, _) in findings.cells.iter_mut().zip(explained).filter(|(_, it)| *it) {
            cell.mark_known(excuse.clone());
        }
        for mut problem in std::mem::take(&mut findings.problems) {
            let component = KnownEntry::of_problem(&problem, &findings).and_then(|it| it.component);
            if component.is_none_or(|name| is_listed(&name)) {
                findings.known_problems.push(KnownProblem { problem, excuse: excuse.clone() });
                continue;
            }
            // The cells that told of it may be KNOWN now.
            if let Problem::Exited { in_cells, .. } = &mut problem {
                *in_cells = false;
            }
            findings.problems.push(problem);
        }
        Self::new(findings)
    }

    /// The entries that could have fitted a failure, and fitted none. Of several runs, only all
    /// together can tell.
    pub(crate) fn unused_known(&self) -> Vec<&KnownEntry> {
        let Findings { about, hunt, .. } = &self.findings;
        if about.known.is_empty() || about.name.is_some() || !self.findings.errors.is_empty() {
            return Vec::new();
        }
        let runs = || self.single_runs().iter().map(|run| &run.findings);
        let used: HashSet<_> =
            runs().flat_map(Findings::excuses).flat_map(|it| &it.entries).collect();
        let is_unused = |entry: &KnownEntry| match hunt {
            Some(hunt) => entry.scenario.is_none() && !hunt.known.contains_key(&entry.to_string()),
            None => {
                let scenario =
                    KnownEntry { scenario: entry.scenario.clone(), ..Default::default() };
                let is_for = |run: &&Findings| {
                    let own =
                        KnownEntry { scenario: run.about.scenario.clone(), ..Default::default() };
                    scenario.covers(&own, &Comparison::default())
                };
                let mut runs = runs().filter(is_for).peekable();
                entry.kind.is_none() && runs.peek().is_some() && runs.all(Findings::is_complete)
            }
        };
        let entries = about.known.iter().enumerate();
        entries
            .filter(|(index, it)| !used.contains(index) && is_unused(it))
            .map(|it| it.1)
            .collect()
    }

    /// The entries of a file that tolerates what has failed here, and little else. Those that the
    /// run had and used come first, with their reasons. The new ones have none.
    pub(crate) fn known_entries(&self) -> Vec<KnownEntry> {
        let Findings { about, hunt, .. } = &self.findings;
        let unused = self.unused_known();
        let kept = about.known.iter().filter(|entry| !unused.contains(entry)).cloned();
        let new = match hunt {
            Some(hunt) => (hunt.findings.iter().zip(&self.findings.runs))
                .filter(|(_, run)| run.failures().next().is_some())
                .map(|(it, _)| KnownEntry { kind: Some(it.kind.clone()), ..Default::default() })
                .collect(),
            None => Vec::from_iter(self.single_runs().iter().flat_map(Self::new_entries)),
        };
        Vec::from_iter(indexmap::IndexSet::<_>::from_iter(kept.chain(new)))
    }

    fn new_entries(&self) -> Vec<KnownEntry> {
        let findings = &self.findings;
        let cells = findings.cells.iter().filter(|cell| cell.failed());
        let cells = cells.map(|cell| KnownEntry::of_cell(cell, &findings.about));
        let problems =
            findings.problems.iter().filter_map(|it| KnownEntry::of_problem(it, findings));
        // A step that was not reached has other values.
        let keeps_values = findings.is_complete() && cells.clone().count() <= MOST_EXACT_ENTRIES;
        let narrow = |entry: KnownEntry| KnownEntry {
            step: entry.step.filter(|_| entry.resource.is_none()),
            injected: entry.injected.filter(|_| keeps_values),
            observed: entry.observed.filter(|_| keeps_values),
            ..entry
        };
        cells.chain(problems).map(narrow).collect()
    }
}
