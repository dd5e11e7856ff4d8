//! Explains each failure: where the value was lost, and the evidence for that.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::cells::{ValueRow, entry, has_failed, injected};
use super::parts::{Diagnosis, Hop, Quote, SizeLimits};
use crate::report::words::{self, count, list};
use crate::verdict::event::RunError;
use crate::verdict::findings::{Cell, Findings, Injection, Problem, Status};

/// Makes the diagnoses of one run.
pub(crate) struct Diagnoser<'a> {
    findings: &'a Findings,
    limits: SizeLimits,
    /// The injections, by resource and value.
    sent: OnceCell<HashMap<(&'a str, &'a str), Vec<&'a Injection>>>,
    /// Each step, worker and resource whose query before the injection failed at some layer.
    without_baseline: OnceCell<HashSet<(usize, &'a str, &'a str)>>,
}

impl<'a> Diagnoser<'a> {
    pub(crate) fn new(findings: &'a Findings, limits: SizeLimits) -> Self {
        Self { findings, limits, sent: OnceCell::new(), without_baseline: OnceCell::new() }
    }

    /// As many diagnoses as the limits allow, causes before effects, and how many are left out.
    pub(crate) fn diagnoses(&self) -> (Vec<Diagnosis>, usize) {
        let (unproven, others): (Vec<_>, Vec<_>) = (self.findings.problems.iter())
            .partition(|problem| matches!(problem, Problem::Unproven { .. }));
        let groups = self.failure_groups();
        let total = others.len() + groups.len() + unproven.len();
        let shown: Vec<_> = (others.into_iter().map(|problem| self.problem(problem)))
            .chain(groups.iter().map(|rows| self.loss(rows)))
            .chain(unproven.into_iter().map(|problem| self.problem(problem)))
            .take(self.limits.diagnoses)
            .collect();
        let left_out = total - shown.len();
        (shown, left_out)
    }

    /// As [`Diagnoser::diagnoses`], without those of cells.
    pub(crate) fn problems(&self) -> (Vec<Diagnosis>, usize) {
        let problems = &self.findings.problems;
        let shown =
            problems.iter().take(self.limits.diagnoses).map(|problem| self.problem(problem));
        (shown.collect(), problems.len().saturating_sub(self.limits.diagnoses))
    }

    /// The failed rows, grouped so that one diagnosis explains each group.
    fn failure_groups(&self) -> Vec<Vec<ValueRow<'a>>> {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for row in self.findings.rows().filter(|row| has_failed(row)) {
            let symptom = |cell: &'a Cell| {
                let changed = cell.observed.as_ref().map(|_| &cell.resource);
                (&cell.layer, cell.status, changed, cell.detail.as_ref())
            };
            let symptoms: Vec<_> = row.iter().filter(|cell| cell.failed()).map(symptom).collect();
            groups.entry((row[0].step, symptoms)).or_default().push(row);
        }
        groups.into_values().collect()
    }

    /// Explains the first of `rows`, and names the others.
    pub(crate) fn loss(&self, rows: &[ValueRow<'a>]) -> Diagnosis {
        let Some((row, others)) = rows.split_first() else {
            return Diagnosis::default();
        };
        let at = row.iter().position(Cell::failed).unwrap_or_default();
        let (lost, name) = (&row[at], self.value_name(&row[0].resource, &row[0].worker));
        let before = row[..at].iter().rfind(|cell| cell.status == Status::Match);
        let symptom = match lost.status {
            Status::Mismatch if lost.observed.is_none() => "missing",
            Status::Mismatch if lost.injected.is_none() => "present",
            Status::Mismatch => "wrong",
            _ => "unreachable",
        };
        let title = match (lost.status, before) {
            (Status::Rejected, _) => format!("{name} was rejected, so it reached no layer"),
            (Status::Accepted, _) => format!("{name} was accepted, but must be refused"),
            (_, Some(before)) => {
                format!("{name} is right at {} and {symptom} at {}", before.layer, lost.layer)
            }
            (_, None) => format!("{name} is {symptom} at {}, the first layer checked", lost.layer),
        };
        let source =
            Hop { place: "injected".into(), entry: injected(lost).into(), ..Hop::default() };
        let hops = row.iter().map(|cell| self.hop(cell, cell.failed()));
        Diagnosis {
            title: title + &self.step_suffix(lost.step),
            hops: [source].into_iter().chain(hops).collect(),
            remarks: self.same_failure_remark(others).into_iter().collect(),
            ..Diagnosis::default()
        }
    }

    fn same_failure_remark(&self, rows: &[ValueRow]) -> Option<String> {
        let resources: IndexSet<_> = rows.iter().map(|row| &row[0].resource).collect();
        let workers: IndexSet<_> = rows.iter().map(|row| &row[0].worker).collect();
        let is_one = resources.len() == 1;
        let resources = list(resources, 12);
        (!rows.is_empty()).then(|| match self.findings.about.workers {
            0 | 1 => format!("The same goes for {resources}."),
            _ if is_one => format!("The same goes for {resources} of {}.", list(workers, 2)),
            _ => format!(
                "The same goes for {} of {}: {resources}.",
                count(rows.len(), "more value"),
                count(workers.len(), "worker"),
            ),
        })
    }

    /// What one layer showed. With `evidence`, it also quotes the log or reply.
    pub(crate) fn hop(&self, cell: &'a Cell, evidence: bool) -> Hop {
        let mut remarks: Vec<String> = cell.detail.iter().map(ToString::to_string).collect();
        remarks.extend(cell.ratio.iter().map(|ratio| {
            format!("that is {ratio} times the injected value, as a wrong unit would make it")
        }));
        remarks.extend(self.origin(cell));
        if !cell.wrong_values.is_empty() {
            let earlier = list(cell.wrong_values.iter().map(|value| words::value(value)), 8);
            remarks.push(format!("on the way it showed {earlier}"));
        }
        let focus = [&*cell.resource, &*cell.worker];
        let dir = &self.findings.about.dir;
        let mut seen: Vec<_> = cell.evidence.iter().collect();
        let place = (cell.step, &cell.worker, &cell.resource, &cell.layer);
        let mut nearest = self.findings.nearest.iter();
        if let Some(nearest) =
            nearest.find(|it| (it.step, &it.worker, &it.resource, &it.layer) == place)
        {
            remarks.push(match nearest.evidence.is_empty() {
                true => "the log has no line since the injection".into(),
                false => "these lines come nearest:".into(),
            });
            seen.extend(&nearest.evidence);
        }
        let quote = |seen| Quote {
            value: cell.observed.as_deref().map(Into::into),
            ..Quote::of(seen, &focus, dir, self.limits)
        };
        let quotes = seen.into_iter().filter(|_| evidence).map(quote).collect();
        let place = cell.layer.to_string();
        Hop { place, entry: entry(cell), latency: cell.latency_us, remarks, quotes }
    }

    /// Names the step or worker that injected the wrong value, if this run did.
    fn origin(&self, cell: &'a Cell) -> Option<String> {
        let observed = cell.observed.as_deref().filter(|_| cell.status == Status::Mismatch)?;
        let sent = self.sent.get_or_init(|| {
            let mut sent = HashMap::<_, Vec<_>>::new();
            for injection in &self.findings.injections {
                if let Some(value) = &injection.value {
                    sent.entry((&*injection.resource, unpadded(value)))
                        .or_default()
                        .push(injection);
                }
            }
            sent
        });
        let senders = sent.get(&(&*cell.resource, unpadded(observed)))?;
        let own = senders.iter().rfind(|sent| sent.worker == cell.worker && sent.step < cell.step);
        match (own, &senders[..]) {
            (Some(old), _) if old.value != cell.injected => {
                Some(format!("that is what step {} injected", old.step))
            }
            (None, [other]) if other.worker != cell.worker => {
                Some(format!("that is what {} injected", other.worker))
            }
            _ => None,
        }
    }

    pub(crate) fn problem(&self, problem: &Problem) -> Diagnosis {
        let (title, quote, remark) = match problem {
            Problem::Exited { instance, status, last_lines, .. } => (
                format!("{instance} ended: {status}, and no step expects that"),
                (!last_lines.is_empty() && !self.is_in_an_error(last_lines))
                    .then(|| Quote::last_lines("its last lines", last_lines, self.limits)),
                None,
            ),
            Problem::Unmet { step, reason, evidence } => {
                let mut seen = Quote::of(evidence, &[], &self.findings.about.dir, self.limits);
                let what = if seen.lines.is_empty() { "nothing seen" } else { "last seen" };
                seen.source = format!("{what} in {}", seen.source);
                (format!("{} was not met: {reason}", self.step_name(*step)), Some(seen), None)
            }
            Problem::Unproven { worker, resource, step, .. } => (
                format!(
                    "{} is proven at no layer{}",
                    self.value_name(resource, worker),
                    self.step_suffix(*step)
                ),
                None,
                Some(self.why_unproven(*step, worker, resource)),
            ),
            Problem::UnprovenCell { worker, resource, layer, step, detail, .. } => (
                format!(
                    "{} is unproven at {layer}{}: {}",
                    self.value_name(resource, worker),
                    self.step_suffix(*step),
                    detail.as_deref().unwrap_or_default(),
                ),
                None,
                Some("With --strict, every cell needs proof."),
            ),
            Problem::UncheckedLayer { layer } => (
                format!("No value was checked at {layer}"),
                None,
                Some(
                    "With --strict, every layer needs a proven value. Inject a resource that this \
                     layer holds, and let a `check` step cover it.",
                ),
            ),
            Problem::NothingChecked {} => (
                "Nothing was checked".into(),
                None,
                Some("No layer was asked about any value, so the run shows nothing."),
            ),
        };
        Diagnosis {
            title,
            quotes: quote.into_iter().collect(),
            remarks: remark.into_iter().map(Into::into).collect(),
            ..Diagnosis::default()
        }
    }

    fn why_unproven(&self, step: usize, worker: &str, resource: &str) -> &'static str {
        let without_baseline = self.without_baseline.get_or_init(|| {
            let cells = self.findings.cells.iter().filter(|cell| cell.lacks_baseline());
            cells.map(|cell| (cell.step, &*cell.worker, &*cell.resource)).collect()
        });
        if without_baseline.contains(&(step, worker, resource)) {
            "The query before the injection failed, so the value may have been there already. \
             If it fails because the layer has no value yet, give the query's key `missing` \
             a pattern for that reply."
        } else {
            "Each layer held this value before the injection, or cannot show it. \
             Inject a value that the system does not hold already."
        }
    }

    /// Whether an error quotes the lines already, as that of a failed start does.
    fn is_in_an_error(&self, lines: &[String]) -> bool {
        self.findings.errors.iter().any(|error| error.detail.ends_with(lines))
    }

    pub(crate) fn error(&self, error: &RunError) -> Diagnosis {
        let limits =
            SizeLimits { quoted_lines: self.limits.quoted_lines.saturating_mul(2), ..self.limits };
        let detail =
            (!error.detail.is_empty()).then(|| Quote::last_lines("", &error.detail, limits));
        Diagnosis {
            title: error.message.clone(),
            quotes: detail.into_iter().collect(),
            ..Diagnosis::default()
        }
    }

    fn value_name(&self, resource: &str, worker: &str) -> String {
        match self.findings.about.workers {
            0 | 1 => resource.into(),
            _ => format!("{resource} of {worker}"),
        }
    }

    fn step_suffix(&self, step: usize) -> String {
        match self.findings.about.judging_steps {
            0 | 1 => String::new(),
            _ => format!(", in {}", self.step_name(step)),
        }
    }

    pub(crate) fn step_name(&self, number: usize) -> String {
        let step = self.findings.steps.iter().find(|step| step.step == number);
        match step.map(|step| step.name.as_ref().unwrap_or(&step.kind)) {
            Some(name) => format!("step {number} ({name})"),
            None => format!("step {number}"),
        }
    }
}

/// A decimal without the zeros that a layer pads it with.
fn unpadded(value: &str) -> &str {
    let is_decimal = value.contains('.') && value.chars().all(|c| "0123456789.-".contains(c));
    if is_decimal { value.trim_end_matches('0').trim_end_matches('.') } else { value }
}
