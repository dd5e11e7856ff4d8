//! Explains each failure: where the value was lost, and the evidence for that.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::cells::{ValueRow, entry, has_failed, source};
use super::parts::{Diagnosis, Hop, Quote, SizeLimits};
use super::{blame, story, sums, tree};
use crate::report::words::{self, count, list};
use crate::verdict::event::RunError;
use crate::verdict::findings::{
    Answer, Cell, Findings, Injection, LEFT_EARLIER, Problem, QUERY_FAILS, Status,
};
use crate::verdict::number::Number;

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
                // Each late value has its own time in `detail`, but all tell the same story.
                let is_late = cell.status == Status::Late;
                let changed = cell.observed.as_ref().filter(|_| !is_late).map(|_| &cell.resource);
                let detail = cell.detail.as_ref().filter(|_| !is_late);
                (&cell.layer, cell.status, changed, detail, cell.lost_here)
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
        let is_total = sums::is_total(self.findings, &row[0]);
        let injected = Hop {
            place: if is_total { "all workers" } else { "injected" }.into(),
            entry: source(self.findings, row).into(),
            remarks: self.doubt(row).into_iter().collect(),
            ..Hop::default()
        };
        let layers = Vec::from_iter(row.iter().map(|cell| &cell.layer));
        let hops = tree::arrange(self.findings, &layers)
            .into_iter()
            .map(|(index, depth)| Hop { depth, ..self.hop(row, &row[index], row[index].failed()) });
        Diagnosis {
            title: blame::sentence(self.findings, row) + &self.step_suffix(row[0].step),
            hops: [injected].into_iter().chain(hops).collect(),
            remarks: self.same_failure_remark(others).into_iter().collect(),
            ..Diagnosis::default()
        }
    }

    /// Says so if the row's latest injection got no answer, so that either value could be right.
    fn doubt(&self, row: ValueRow) -> Option<String> {
        let Cell { worker, resource, step, .. } = &row[0];
        let is_own =
            |it: &&Injection| it.step < *step && it.worker == *worker && it.resource == *resource;
        let latest = self.findings.injections.iter().rfind(is_own)?;
        let what = latest.value.as_deref().map_or_else(|| "its removal".into(), words::value);
        (latest.answer == Answer::Unanswered).then(|| {
            format!(
                "step {} sent {what} and got no answer, so the first layer decides what all must show",
                latest.step
            )
        })
    }

    fn same_failure_remark(&self, rows: &[ValueRow]) -> Option<String> {
        let resources: IndexSet<_> = rows.iter().map(|row| &row[0].resource).collect();
        let workers: IndexSet<_> = rows.iter().map(|row| &row[0].worker).collect();
        let is_one = resources.len() == 1;
        let resources = list(resources, 12);
        (!rows.is_empty()).then(|| match self.findings.about.workers {
            0 | 1 => format!("The same goes for {resources}."),
            _ if sums::is_total(self.findings, &rows[0][0]) => {
                format!("The same goes for the total of {resources}.")
            }
            _ if is_one => format!("The same goes for {resources} of {}.", list(workers, 2)),
            _ => format!(
                "The same goes for {} of {}: {resources}.",
                count(rows.len(), "more value"),
                count(workers.len(), "worker"),
            ),
        })
    }

    /// What one layer of `row` showed. With `evidence`, it also quotes the log or reply.
    pub(crate) fn hop(&self, row: ValueRow, cell: &'a Cell, evidence: bool) -> Hop {
        let sum = evidence.then(|| sums::explain(self.findings, row, cell)).flatten();
        let mut remarks = Vec::from_iter(sum);
        // A remark of the run says once why a layer was not checked.
        let is_told = !evidence && cell.status == Status::NotChecked;
        remarks.extend(cell.detail.iter().filter(|_| !is_told).map(ToString::to_string));
        if cell.on_the_way {
            let when = cell.shown_us.and_then(|moment| {
                self.findings.steps.iter().rfind(|step| step.began_us <= moment)
            });
            let when = when.map(|step| format!("seen during step {}, and ", step.step));
            remarks.push(
                when.unwrap_or_default() + "with `throughout` no later value makes up for it",
            );
        }
        let right = match sums::noun(self.findings, &cell.layer) {
            Some(_) => "the right amount",
            None => "the injected value",
        };
        remarks.extend(cell.ratio.iter().map(|ratio| {
            match Number::binary_mixups().find(|(_, mixup)| *mixup == **ratio) {
                Some((unit, _)) => {
                    format!("that is {right} with the units {unit} and {unit}i mixed up")
                }
                None => format!("that is {ratio} times {right}, as a wrong unit would make it"),
            }
        }));
        remarks.extend(self.origin(cell));
        if !cell.wrong_values.is_empty() {
            let earlier = list(cell.wrong_values.iter().map(|value| words::value(value)), 8);
            remarks.push(format!("on the way it showed {earlier}"));
        }
        // The layer may have a name of its own for the resource.
        let names = [&cell.resource, &cell.worker].into_iter().chain(&cell.observed);
        let focus = Vec::from_iter(names.map(|name| &**name).filter(|name| !name.is_empty()));
        let has_cause = cell.detail.as_ref().is_some_and(|why| why.starts_with(QUERY_FAILS));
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
            ..match has_cause {
                true => Quote::from_start(seen, self.limits),
                false => Quote::of(seen, &focus, dir, self.limits),
            }
        };
        let quotes = seen.into_iter().filter(|_| evidence).map(quote).collect();
        let place = sums::layer_title(self.findings, &cell.layer);
        Hop {
            place,
            depth: 0,
            is_blamed: cell.lost_here,
            entry: entry(cell),
            latency: self.findings.latency(cell).map(|latency| latency.to_string()),
            remarks,
            quotes,
        }
    }

    /// Names the step or worker that injected the wrong value, if this run did.
    fn origin(&self, cell: &'a Cell) -> Option<String> {
        let is_value = sums::quantity(self.findings, &cell.layer).is_value();
        let observed =
            cell.observed.as_deref().filter(|_| is_value && cell.status == Status::Mismatch)?;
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
                    blame::value_name(self.findings, resource, worker),
                    self.step_suffix(*step)
                ),
                None,
                Some(self.why_unproven(*step, worker, resource)),
            ),
            Problem::UnprovenCell { worker, resource, layer, step, detail, .. } => (
                format!(
                    "{} is unproven at {layer}{}: {}",
                    blame::value_name(self.findings, resource, worker),
                    self.step_suffix(*step),
                    detail.as_deref().unwrap_or_default(),
                ),
                None,
                Some(match detail.as_deref() {
                    Some(LEFT_EARLIER) => {
                        "Inject a value that no earlier run on this system has sent."
                    }
                    _ => "With --strict, every cell needs proof.",
                }),
            ),
            Problem::UncheckedLayer { layer } => (
                format!("No value was checked at {layer}"),
                None,
                Some(
                    "With --strict, every layer needs a proven value. Inject a resource that this \
                     layer holds, and let a `check` step cover it.",
                ),
            ),
            Problem::TooCoarse { layer, detail } => (
                format!("{layer} was seen too coarsely to tell whether it kept --within: {detail}"),
                None,
                Some(
                    "A value is known only to have come between two looks. Give this layer a \
                     longer limit with --within LAYER=TIME, or use fewer workers.",
                ),
            ),
            Problem::UnusedKnown { entry } => (
                format!("A known failure no longer occurs: {entry}"),
                None,
                Some("With --strict, that fails the run. Take the entry out of the file."),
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

    fn step_suffix(&self, step: usize) -> String {
        match self.findings.about.judging_steps {
            0 | 1 => String::new(),
            _ => format!(", in {}", self.step_name(step)),
        }
    }

    pub(crate) fn step_name(&self, number: usize) -> String {
        story::title_of(self.findings, number)
    }
}

/// A decimal without the zeros that a layer pads it with.
fn unpadded(value: &str) -> &str {
    let is_decimal = value.contains('.') && value.chars().all(|c| "0123456789.-".contains(c));
    if is_decimal { value.trim_end_matches('0').trim_end_matches('.') } else { value }
}
