//! A verdict as a document of tables, diagnoses and remarks, which each format then renders.

pub(super) mod blame;
pub(super) mod cells;
pub(super) mod diagnosis;
pub(super) mod hunt;
mod known;
pub(super) mod parts;
pub(super) mod runs;
pub(super) mod story;
pub(super) mod sums;
pub(super) mod sweep;
pub(super) mod tested;
pub(super) mod tree;

use indexmap::{IndexMap, IndexSet};

use self::cells::{CheckResults, checks};
use self::diagnosis::Diagnoser;
use self::parts::{Element, Mark, SizeLimits};
pub(super) use self::story::is_scenario;
use super::words::{self, count, duration, list};
use crate::verdict::findings::{Cell, Findings, NO_BASELINE, Problem, Status, UNVOUCHED};
use crate::verdict::lines::shell_words;
use crate::verdict::{Outcome, Verdict};

/// The whole document except the errors, which each format places in its own way.
pub(super) fn build(verdict: &Verdict, limits: SizeLimits) -> Vec<Element> {
    let findings = &verdict.findings;
    let mut elements = tested::remarks(verdict);
    if let Some(hunt) = &findings.hunt {
        elements.extend(hunt::overview(hunt, verdict, limits));
    } else if !findings.sweep.is_empty() {
        elements.extend(sweep::map(&findings.sweep));
        elements.extend(sweep::unstable(&findings.unstable, limits));
    } else if !findings.runs.is_empty() {
        elements.extend(runs::overview(verdict, limits));
    } else {
        if limits.everything || is_scenario(findings) {
            elements.extend(story::steps(findings, limits).map(Element::Table));
        }
        elements.extend(tables(findings, limits));
    }
    // The tables of many workers have listed the first failures already.
    let has_many_workers = findings.about.workers > 1 && !limits.everything;
    let diagnoses = if has_many_workers { limits.diagnoses.div_ceil(2) } else { limits.diagnoses };
    elements.extend(failures(findings, SizeLimits { diagnoses, ..limits }));
    elements.extend(remarks(verdict, limits));
    elements
}

/// What was run, in a line.
pub(super) fn subject(verdict: &Verdict) -> String {
    let Findings { about, runs, duration_us, sweep, hunt, .. } = &verdict.findings;
    let scenario = about.scenario.as_ref().filter(|name| *name != "default" && runs.is_empty());
    let parts = [
        Some(about.target.clone()).filter(|target| !target.is_empty()),
        scenario.map(|name| format!("scenario {name}")),
        (!sweep.is_empty()).then(|| "sweep".into()),
        match hunt {
            Some(hunt) => Some(hunt::subject(hunt)),
            None => (!runs.is_empty()).then(|| count(runs.len(), "run")),
        },
        (about.workers > 1).then(|| count(about.workers, "worker")),
        (*duration_us > 0).then(|| duration(*duration_us)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// The verdict in a sentence. It holds no names or values from the run.
pub(super) fn headline(verdict: &Verdict) -> String {
    let findings = &verdict.findings;
    if let Some(headline) =
        findings.hunt.as_ref().and_then(|it| hunt::headline(it, verdict.outcome()))
    {
        return headline;
    }
    let passed = findings.runs.iter().filter(|run| run.outcome() == Outcome::Pass).count();
    let rows = findings.rows().filter(|row| cells::has_failed(row));
    let (totals, rows): (Vec<_>, Vec<_>) = rows.partition(|row| sums::is_total(findings, &row[0]));
    let failed: IndexSet<_> = rows.iter().map(|row| (&row[0].worker, &row[0].resource)).collect();
    let (values, layers) = (verdict.resources(), verdict.layers_checked());
    let has = |wanted: fn(&Problem) -> bool| findings.problems.iter().any(wanted);
    let is_qualified = |cell: &Cell| cell.inexact || cell.status != Status::Match;
    match verdict.outcome() {
        _ if findings.interrupted.is_some() => "The run was interrupted".into(),
        Outcome::Pass if let known @ 1.. = verdict.known_failures().count() => {
            format!("Nothing failed but for {}", count(known, "KNOWN failure"))
        }
        _ if passed < findings.runs.len() => {
            let others = words::number(findings.runs.len() - passed);
            format!("{others} of {} did not pass", count(findings.runs.len(), "run"))
        }
        Outcome::Pass if passed > 0 => format!("All {} passed", count(passed, "run")),
        Outcome::Error => "The run could not do its work, so there is no verdict".into(),
        _ if has(|problem| matches!(problem, Problem::Exited { .. })) => {
            "A component ended when no step expected it".into()
        }
        Outcome::Pass if !findings.sweep.is_empty() => "No value was corrupted or lost".into(),
        Outcome::Fail if sweep::is_only_unstable(findings) => {
            "Some values failed, but not in every try".into()
        }
        Outcome::Fail if !findings.sweep.is_empty() => "Some values cannot be held".into(),
        Outcome::Pass if is_scenario(findings) => {
            format!("All {} passed", count(findings.steps.len(), "step"))
        }
        Outcome::Pass if findings.cells.iter().any(is_qualified) => {
            format!("{} arrived wherever that could be checked", count(values, "value"))
        }
        Outcome::Pass => {
            format!("{} arrived unchanged at {}", count(values, "value"), count(layers, "layer"))
        }
        Outcome::Fail if !failed.is_empty() => {
            format!("{} of {} failed", words::number(failed.len()), count(values, "value"))
        }
        Outcome::Fail if !totals.is_empty() => format!("{} failed", count(totals.len(), "total")),
        _ if has(|problem| matches!(problem, Problem::Unmet { .. })) => {
            "An expectation was not met".into()
        }
        _ if has(|problem| matches!(problem, Problem::TooCoarse { .. })) => {
            "The run cannot tell whether the values arrived in time".into()
        }
        _ if has(|problem| matches!(problem, Problem::UnusedKnown { .. })) => {
            "A known failure no longer occurs".into()
        }
        Outcome::Fail => "The run does not prove that the values arrived".into(),
    }
}

/// The checks that failed, or else the last.
fn tables(findings: &Findings, limits: SizeLimits) -> Vec<Element> {
    let checks = checks(findings);
    let diagnoser = Diagnoser::new(findings, limits);
    let any_failed = checks.iter().any(CheckResults::has_failed);
    let mut elements = Vec::new();
    for (index, check) in checks.iter().enumerate() {
        let is_shown = if any_failed { check.has_failed() } else { index + 1 == checks.len() };
        if is_shown || limits.everything {
            if is_scenario(findings) {
                elements.push(Element::Heading(diagnoser.step_name(check.step)));
            }
            elements.extend(check_tables(check, findings.about.workers > 1, limits));
        }
    }
    elements
}

fn check_tables(check: &CheckResults, workers: bool, limits: SizeLimits) -> Vec<Element> {
    let mut elements = Vec::new();
    let fits = check.rows.len() <= limits.rows;
    if fits {
        let mut table = check.table(check.rows.iter().copied(), workers);
        table.rows.extend(check.slowest().filter(|_| !workers));
        elements.push(Element::Table(table));
    } else if let Some(table) =
        workers.then(|| check.by_resource()).filter(|table| table.rows.len() <= limits.rows)
    {
        elements.push(Element::Table(table));
    }
    if (workers || !fits) && !check.layers.is_empty() {
        elements.push(Element::Table(check.by_layer()));
    }
    let failed = check.rows.iter().copied().filter(|row| cells::has_failed(row));
    if let total @ 1.. = failed.clone().count()
        && !fits
    {
        let shown = total.min(limits.rows / 4);
        let heading = count(total, "failed value");
        elements.push(Element::Heading(match shown < total {
            true => format!("The first {shown} of {heading}"),
            false => heading,
        }));
        elements.push(Element::Table(check.table(failed.take(shown), workers)));
    }
    elements
}

pub(super) fn failures(findings: &Findings, limits: SizeLimits) -> Vec<Element> {
    let diagnoser = Diagnoser::new(findings, limits);
    // A sweep's own tables already say what became of its values.
    let (diagnoses, left_out) =
        if findings.sweep.is_empty() { diagnoser.diagnoses() } else { diagnoser.problems() };
    let more = (left_out > 0).then(|| {
        Element::Remark(
            "not shown",
            format!("{}; verdict.json has all", count(left_out, "more finding")),
        )
    });
    diagnoses.into_iter().map(Element::Diagnosis).chain(more).collect()
}

/// Caveats and notes, which matter even in a PASS.
pub(super) fn remarks<'a>(verdict: &'a Verdict, limits: SizeLimits) -> Vec<Element> {
    let mut elements = known::remarks(verdict, limits);
    // The caveats of a hunt's findings are in their own reports.
    let runs = verdict.findings.runs.iter().filter(|_| verdict.findings.hunt.is_none());
    let runs = || runs.clone().chain([verdict]).map(|run| &run.findings);
    let cells = runs().filter(|run| run.sweep.is_empty()).flat_map(|run| &run.cells);
    let marked: Vec<_> = cells.filter(|cell| cells::mark(cell) != Mark::Right).collect();
    let mut add_caveat = |label, meaning: &str, applies: fn(&Cell) -> Option<String>| {
        let place = |cell: &&'a Cell| Some((&cell.resource, &cell.layer, applies(cell)?));
        let places: IndexSet<_> = marked.iter().filter_map(place).collect();
        if !places.is_empty() {
            let place =
                |(resource, layer, more): &(_, _, _)| format!("{resource} at {layer}{more}");
            let places = list(places.iter().map(place), limits.rows / 5);
            elements.push(Element::Remark(label, format!("{places}: {meaning}")));
        }
    };
    add_caveat("unproven", "the layer may have held the value before the injection", |cell| {
        (cell.unproven && !cell.lacks_baseline() && !cell.is_unvouched()).then(String::new)
    });
    add_caveat("unproven", UNVOUCHED, |cell| cell.is_unvouched().then(String::new));
    add_caveat("unproven", NO_BASELINE, |cell| cell.lacks_baseline().then(String::new));
    add_caveat("inexact", "equal only within the target's tolerance", |cell| {
        cell.inexact.then(String::new)
    });
    add_caveat("wrong at first", "the right value came later", |cell| {
        let earlier = cell.wrong_values.iter().map(|value| words::value(value));
        (cell.status == Status::Match && earlier.len() > 0)
            .then(|| format!(" ({})", list(earlier, 3)))
    });
    add_caveat("gap", "queries failed for that long, which did not count as settling", |cell| {
        (cell.gap_us > 0).then(|| format!(" ({})", duration(cell.gap_us)))
    });
    add_caveat("not checked", "the layer cannot show it", |cell| {
        (cell.status == Status::NotChecked && cell.detail.is_none()).then(String::new)
    });
    let workers = runs().map(|run| run.about.workers).max().unwrap_or_default();
    elements.extend(unchecked_for_a_reason(&marked, workers, limits));
    let doubts: IndexSet<_> = runs().flat_map(story::doubts).collect();
    let doubts = doubts.into_iter().take(limits.rows / 4);
    elements.extend(doubts.map(|doubt| Element::Remark("no answer", doubt)));

    let notes: IndexSet<_> = runs().flat_map(|run| &run.notes).collect();
    let shown = notes.len().min(limits.rows / 4);
    elements.extend(notes.iter().take(shown).map(|note| Element::Remark("note", (*note).clone())));
    if shown < notes.len() {
        let more = count(notes.len() - shown, "more note");
        elements.push(Element::Remark("not shown", format!("{more}; verdict.json has all")));
    }
    elements
        .extend(not_covered(verdict).into_iter().map(|gap| Element::Remark("not covered", gap)));
    elements
}

/// A remark for each layer and reason, such as a version that is too old.
fn unchecked_for_a_reason(cells: &[&Cell], all_workers: usize, limits: SizeLimits) -> Vec<Element> {
    let mut reasons = IndexMap::<_, [IndexSet<_>; 2]>::new();
    for cell in cells.iter().filter(|cell| cell.status == Status::NotChecked) {
        if let Some(why) = &cell.detail {
            let [resources, workers] = reasons.entry((&cell.layer, why)).or_default();
            resources.insert(&cell.resource);
            workers.insert(&cell.worker);
        }
    }
    let remarks = reasons.into_iter().map(|((layer, why), [resources, workers])| {
        let resources = list(resources, limits.rows / 5);
        let is_some = workers.len() < all_workers && !workers.iter().any(|name| name.is_empty());
        let whose = if is_some { format!(", for {}", list(workers, 1)) } else { String::new() };
        Element::Remark("not checked", format!("{resources} at {layer}{whose}: {why}"))
    });
    remarks.collect()
}

/// What a PASS of each run does not show: what its scenario says, and the layers that it left out.
pub(super) fn not_covered(verdict: &Verdict) -> IndexSet<String> {
    let mut gaps = IndexSet::new();
    for run in verdict.single_runs().iter().filter(|run| run.findings.hunt.is_none()) {
        let about = &run.findings.about;
        let said = about.not_covered.as_ref();
        let said = said.map(|gap| gap.split_whitespace().collect::<Vec<_>>().join(" "));
        let scenario = about.scenario.as_ref().filter(|_| !verdict.findings.runs.is_empty());
        gaps.extend(said.into_iter().chain(unchecked_layers(run)).map(|gap| match scenario {
            Some(scenario) => format!("({scenario}) {gap}"),
            None => gap,
        }));
    }
    gaps
}

/// The closing line counts all of the target's layers, so a PASS must name those that it lacks.
fn unchecked_layers(run: &Verdict) -> Option<String> {
    let Findings { layers, cells, .. } = &run.findings;
    let matches = |layer: &str| cells.iter().any(|it| &*it.layer == layer && it.has_passed());
    let unchecked = layers.iter().filter(|layer| run.outcome() == Outcome::Pass && !matches(layer));
    let unchecked = list(unchecked, usize::MAX);
    (!unchecked.is_empty()).then(|| format!("No value was checked at {unchecked}."))
}

/// The command that repeats the run.
pub(super) fn repeat(findings: &Findings) -> Option<Element> {
    let command = &findings.about.command;
    let label =
        if findings.runs.is_empty() || findings.hunt.is_some() { "repeat" } else { "repeat all" };
    (!command.is_empty()).then(|| Element::Literal(label.into(), shell_words(command)))
}
