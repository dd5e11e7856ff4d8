//! What a person is told about a verdict, in no format yet: tables, diagnoses and remarks.

pub(super) mod cells;
pub(super) mod diagnosis;
pub(super) mod parts;
pub(super) mod runs;
pub(super) mod sweep;

use indexmap::IndexSet;

use self::cells::{Check, checks};
use self::diagnosis::Doctor;
use self::parts::{Block, Entry, Mark, Room, Table};
use super::words::{self, count, duration, list};
use crate::verdict::findings::{Cell, Findings, NO_BASELINE, Problem, Status, UNVOUCHED};
use crate::verdict::lines::shell_words;
use crate::verdict::{Outcome, Verdict};

/// All but the errors, which each format places in its own way.
pub(super) fn outline(verdict: &Verdict, room: Room) -> Vec<Block> {
    let findings = &verdict.findings;
    let mut blocks = Vec::new();
    if !findings.sweep.is_empty() {
        blocks.extend(sweep::map(&findings.sweep));
        blocks.extend(sweep::unstable(&findings.unstable, room));
    } else if !findings.runs.is_empty() {
        blocks.extend(runs::overview(verdict, room));
    } else {
        if room.everything || is_scenario(findings) {
            blocks.extend(steps(findings, room).map(Block::Table));
        }
        blocks.extend(tables(findings, room));
    }
    // The tables of many workers have listed the first failures already.
    let is_crowded = findings.about.workers > 1 && !room.everything;
    let diagnoses = if is_crowded { room.diagnoses.div_ceil(2) } else { room.diagnoses };
    blocks.extend(failures(findings, Room { diagnoses, ..room }));
    blocks.extend(remarks(verdict, room));
    blocks
}

/// What was run, in a line.
pub(super) fn subject(verdict: &Verdict) -> String {
    let Findings { about, runs, duration_us, sweep, .. } = &verdict.findings;
    let scenario = about.scenario.as_ref().filter(|name| *name != "default" && runs.is_empty());
    let parts = [
        Some(about.target.clone()).filter(|target| !target.is_empty()),
        scenario.map(|name| format!("scenario {name}")),
        (!sweep.is_empty()).then(|| "sweep".into()),
        (!runs.is_empty()).then(|| count(runs.len(), "run")),
        (about.workers > 1).then(|| count(about.workers, "worker")),
        (*duration_us > 0).then(|| duration(*duration_us)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// The verdict in a sentence, which holds no text of the run's.
pub(super) fn headline(verdict: &Verdict) -> String {
    let findings = &verdict.findings;
    let passed = findings.runs.iter().filter(|run| run.outcome() == Outcome::Pass).count();
    let rows = findings.rows().filter(|row| cells::has_failed(row));
    let failed: IndexSet<_> = rows.map(|row| (&row[0].worker, &row[0].resource)).collect();
    let (values, layers) = (verdict.resources(), verdict.layers_checked());
    let has = |wanted: fn(&Problem) -> bool| findings.problems.iter().any(wanted);
    let is_qualified = |cell: &Cell| cell.inexact || cell.status != Status::Match;
    match verdict.outcome() {
        _ if findings.interrupted.is_some() => "The run was interrupted".into(),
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
        _ if has(|problem| matches!(problem, Problem::Unmet { .. })) => {
            "An expectation was not met".into()
        }
        Outcome::Fail => "The run does not prove that the values arrived".into(),
    }
}

/// Whether the steps are other than join, inject and check.
pub(super) fn is_scenario(findings: &Findings) -> bool {
    let kinds = findings.steps.iter().map(|step| &*step.kind);
    findings.steps.len() > 3 || kinds.zip(["worker", "inject", "check"]).any(|(a, b)| a != b)
}

/// Of too many steps, the last: a run stops at the one that fails.
pub(super) fn steps(findings: &Findings, room: Room) -> Option<Table> {
    let mut table = Table::new(["step", "does", "name", "took", "failed tries"]);
    let skipped = findings.steps.len().saturating_sub(room.rows.saturating_mul(2));
    if skipped > 0 {
        let gap = ["...".into(), count(skipped, "step")].map(Entry::from);
        table.rows.push(gap.into_iter().chain(vec![Entry::default(); 3]).collect());
    }
    table.rows.extend(findings.steps[skipped..].iter().map(|step| {
        let ended = step.ended_us.unwrap_or(findings.duration_us);
        let tries = (step.failed_tries > 0).then(|| step.failed_tries.to_string());
        vec![
            Mark::of(step.result).with(step.step.to_string()),
            (*step.kind).into(),
            step.name.as_deref().unwrap_or_default().into(),
            duration(ended.saturating_sub(step.began_us)).into(),
            tries.unwrap_or_default().into(),
        ]
    }));
    (!table.rows.is_empty()).then(|| table.trimmed())
}

/// The checks that failed, or else the last.
fn tables(findings: &Findings, room: Room) -> Vec<Block> {
    let checks = checks(findings);
    let doctor = Doctor::new(findings, room);
    let any_failed = checks.iter().any(Check::has_failed);
    let mut blocks = Vec::new();
    for (index, check) in checks.iter().enumerate() {
        let is_shown = if any_failed { check.has_failed() } else { index + 1 == checks.len() };
        if is_shown || room.everything {
            if is_scenario(findings) {
                blocks.push(Block::Heading(doctor.step_name(check.step)));
            }
            blocks.extend(check_tables(check, findings.about.workers > 1, room));
        }
    }
    blocks
}

fn check_tables(check: &Check, workers: bool, room: Room) -> Vec<Block> {
    let mut blocks = Vec::new();
    let fits = check.rows.len() <= room.rows;
    if fits {
        let mut table = check.table(check.rows.iter().copied(), workers);
        table.rows.extend(check.slowest().filter(|_| !workers));
        blocks.push(Block::Table(table));
    } else if let Some(table) =
        workers.then(|| check.by_resource()).filter(|table| table.rows.len() <= room.rows)
    {
        blocks.push(Block::Table(table));
    }
    if (workers || !fits) && !check.layers.is_empty() {
        blocks.push(Block::Table(check.by_layer()));
    }
    let failed = check.rows.iter().copied().filter(|row| cells::has_failed(row));
    if let total @ 1.. = failed.clone().count()
        && !fits
    {
        let shown = total.min(room.rows / 4);
        let heading = count(total, "failed value");
        blocks.push(Block::Heading(match shown < total {
            true => format!("The first {shown} of {heading}"),
            false => heading,
        }));
        blocks.push(Block::Table(check.table(failed.take(shown), workers)));
    }
    blocks
}

pub(super) fn failures(findings: &Findings, room: Room) -> Vec<Block> {
    let doctor = Doctor::new(findings, room);
    // The map tells what became of a sweep's values.
    let (diagnoses, left_out) =
        if findings.sweep.is_empty() { doctor.diagnoses() } else { doctor.problems() };
    let more = (left_out > 0).then(|| {
        Block::Remark(
            "not shown",
            format!("{}; verdict.json has all", count(left_out, "more finding")),
        )
    });
    diagnoses.into_iter().map(Block::Diagnosis).chain(more).collect()
}

/// What a reader should know even of a PASS.
pub(super) fn remarks<'a>(verdict: &'a Verdict, room: Room) -> Vec<Block> {
    let mut blocks = Vec::new();
    let runs = verdict.runs().iter().map(|run| &run.findings);
    let runs =
        || runs.clone().chain((!verdict.findings.runs.is_empty()).then_some(&verdict.findings));
    let cells = runs().filter(|run| run.sweep.is_empty()).flat_map(|run| &run.cells);
    let marked: Vec<_> = cells.filter(|cell| cells::mark(cell) != Mark::Right).collect();
    let mut reserve = |label, meaning: &str, applies: fn(&Cell) -> Option<String>| {
        let place = |cell: &&'a Cell| Some((&cell.resource, &cell.layer, applies(cell)?));
        let places: IndexSet<_> = marked.iter().filter_map(place).collect();
        if !places.is_empty() {
            let place =
                |(resource, layer, more): &(_, _, _)| format!("{resource} at {layer}{more}");
            let places = list(places.iter().map(place), room.rows / 5);
            blocks.push(Block::Remark(label, format!("{places}: {meaning}")));
        }
    };
    reserve("unproven", "the layer may have held the value before the injection", |cell| {
        (cell.unproven && !cell.lacks_baseline() && !cell.is_unvouched()).then(String::new)
    });
    reserve("unproven", UNVOUCHED, |cell| cell.is_unvouched().then(String::new));
    reserve("unproven", NO_BASELINE, |cell| cell.lacks_baseline().then(String::new));
    reserve("inexact", "equal only within the target's tolerance", |cell| {
        cell.inexact.then(String::new)
    });
    reserve("wrong at first", "the right value came later", |cell| {
        let earlier = cell.wrong_values.iter().map(|value| words::value(value));
        (cell.status == Status::Match && earlier.len() > 0)
            .then(|| format!(" ({})", list(earlier, 3)))
    });
    reserve("gap", "queries failed for that long, which did not count as settling", |cell| {
        (cell.gap_us > 0).then(|| format!(" ({})", duration(cell.gap_us)))
    });
    reserve("not checked", "the layer cannot show it", |cell| {
        (cell.status == Status::NotChecked).then(String::new)
    });

    let notes: IndexSet<_> = runs().flat_map(|run| &run.notes).collect();
    let shown = notes.len().min(room.rows / 4);
    blocks.extend(notes.iter().take(shown).map(|note| Block::Remark("note", (*note).clone())));
    if shown < notes.len() {
        let more = count(notes.len() - shown, "more note");
        blocks.push(Block::Remark("not shown", format!("{more}; verdict.json has all")));
    }
    blocks.extend(not_covered(verdict).into_iter().map(|gap| Block::Remark("not covered", gap)));
    blocks
}

/// What a PASS of each run does not show: what its scenario says, and the layers that it left out.
pub(super) fn not_covered(verdict: &Verdict) -> IndexSet<String> {
    let mut gaps = IndexSet::new();
    for run in verdict.runs() {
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
    let matches =
        |layer: &str| cells.iter().any(|it| &*it.layer == layer && it.status == Status::Match);
    let unchecked = layers.iter().filter(|layer| run.outcome() == Outcome::Pass && !matches(layer));
    let unchecked = list(unchecked, usize::MAX);
    (!unchecked.is_empty()).then(|| format!("No value was checked at {unchecked}."))
}

/// The command that makes the run again.
pub(super) fn repeat(findings: &Findings) -> Option<Block> {
    let command = &findings.about.command;
    let label = if findings.runs.is_empty() { "repeat" } else { "repeat all" };
    (!command.is_empty()).then(|| Block::Literal(label.into(), shell_words(command)))
}
