//! Several runs: a line for each, a matrix's settings side by side, and a count of repeats.

use indexmap::{IndexMap, IndexSet};

use super::cells::{entry, mark};
use super::diagnosis::Doctor;
use super::parts::{Block, Entry, Mark, Room, Table};
use super::repeat;
use crate::report::words::{count, duration, number};
use crate::verdict::event::About;
use crate::verdict::findings::Cell;
use crate::verdict::{Outcome, Verdict};

pub(super) fn overview(verdict: &Verdict, room: Room) -> Vec<Block> {
    let runs = &verdict.findings.runs;
    let mut blocks = summary(runs, room);
    let failed = to_explain(runs).filter(|run| run.outcome() == Outcome::Fail);
    for run in failed.take(room.diagnoses) {
        let share = if room.everything { room } else { Room { diagnoses: 2, ..room } };
        blocks.push(Block::Heading(format!("run {}", name(run))));
        blocks.extend(super::failures(&run.findings, share));
        blocks.push(Block::Literal("folder".into(), run.findings.about.dir.clone()));
        blocks.extend(repeat(&run.findings));
    }
    blocks
}

/// The runs that did not pass. Of rounds that went wrong alike, only the first.
pub(crate) fn to_explain(runs: &[Verdict]) -> impl Iterator<Item = &Verdict> {
    let mut explained = IndexSet::new();
    let others = runs.iter().filter(|run| run.outcome() != Outcome::Pass);
    others.filter(move |run| explained.insert((family(&run.findings.about), cause(run))))
}

/// The tables alone.
pub(crate) fn summary(runs: &[Verdict], room: Room) -> Vec<Block> {
    let mut blocks = each(runs, room);
    blocks.extend(rounds(runs).map(Block::Table));
    blocks.extend(matrix(runs, room));
    blocks
}

pub(crate) fn name(run: &Verdict) -> &str {
    run.findings.about.name.as_deref().unwrap_or("run")
}

fn result(run: &Verdict) -> Entry {
    Mark::of(run.outcome()).with(run.outcome().to_string())
}

/// The first thing that went wrong.
fn cause(run: &Verdict) -> String {
    let first = || Doctor::new(&run.findings, Room { diagnoses: 1, ..Room::SCREEN }).diagnoses().0;
    match run.findings.errors.first() {
        Some(error) => error.message.clone(),
        None => first().pop().map(|diagnosis| diagnosis.title).unwrap_or_default(),
    }
}

/// Of too many runs, those that passed are left out.
fn each(runs: &[Verdict], room: Room) -> Vec<Block> {
    let mut table = Table::new(["run", "result", "took", "cause"]);
    let shown = runs.iter().filter(|run| runs.len() <= room.rows || run.outcome() != Outcome::Pass);
    let rows = shown.clone().take(room.rows).map(|run| {
        let took = duration(run.findings.duration_us);
        vec![name(run).into(), result(run), took.into(), cause(run).into()]
    });
    table.rows.extend(rows);
    let passed = runs.iter().filter(|run| run.outcome() == Outcome::Pass).count();
    let mut tally = format!("{} of {}", number(passed), count(runs.len(), "run"));
    if let more @ 1.. = shown.count() - table.rows.len() {
        tally += &format!("; verdict.json has {} more that did not", number(more));
    }
    let table = (!table.rows.is_empty()).then(|| Block::Table(table.trimmed()));
    table.into_iter().chain([Block::Remark("passed", tally)]).collect()
}

fn setting(about: &About) -> String {
    let pairs = about.setting.iter().map(|(name, value)| format!("{name}={value}"));
    pairs.collect::<Vec<_>>().join(" ")
}

/// What the rounds of one repeat share.
fn family(about: &About) -> (&str, String) {
    (about.scenario.as_deref().unwrap_or_default(), setting(about))
}

/// How many rounds of each scenario passed. A matrix has that at the top of its columns.
fn rounds(runs: &[Verdict]) -> Option<Table> {
    let mut scenarios = IndexMap::<_, Vec<_>>::new();
    for run in runs {
        let about = &run.findings.about;
        if about.round.is_some() && about.setting.is_empty() {
            scenarios.entry(family(about).0).or_default().push(run);
        }
    }
    let mut table = Table::new(["scenario", "rounds"]);
    table.rows.extend(scenarios.iter().map(|(name, runs)| vec![(*name).into(), passes(runs)]));
    (scenarios.len() > 1).then_some(table)
}

fn passes(runs: &[&Verdict]) -> Entry {
    let with = |outcome| runs.iter().filter(|run| run.outcome() == outcome).count();
    let worst = [Outcome::Error, Outcome::Fail].into_iter().find(|outcome| with(*outcome) > 0);
    match runs {
        [] => Entry::default(),
        [run] => result(run),
        _ => Mark::of(worst.unwrap_or(Outcome::Pass)).with(format!(
            "{} of {} passed",
            with(Outcome::Pass),
            runs.len()
        )),
    }
}

/// For each scenario, a column for each setting.
fn matrix(runs: &[Verdict], room: Room) -> Vec<Block> {
    let mut scenarios = IndexMap::<_, IndexMap<_, Vec<_>>>::new();
    for run in runs.iter().filter(|run| !run.findings.about.setting.is_empty()) {
        let (scenario, setting) = family(&run.findings.about);
        scenarios.entry(scenario).or_default().entry(setting).or_default().push(run);
    }
    let mut blocks = Vec::new();
    for (scenario, settings) in &scenarios {
        let heading = (scenarios.len() > 1).then(|| format!("scenario {scenario}"));
        blocks.extend(heading.map(Block::Heading));
        blocks.extend(side_by_side(settings, room));
    }
    blocks
}

fn side_by_side(settings: &IndexMap<String, Vec<&Verdict>>, room: Room) -> Vec<Block> {
    let mut places = IndexMap::<_, Vec<Vec<&Cell>>>::new();
    for (column, runs) in settings.values().enumerate() {
        for run in runs {
            for cell in &run.findings.cells {
                let step = (run.findings.about.judging_steps > 1).then_some(cell.step);
                let columns = places.entry((step, &cell.resource, &cell.layer));
                columns.or_insert_with(|| vec![Vec::new(); settings.len()])[column].push(cell);
            }
        }
    }
    let mut rows: Vec<_> = (places.iter())
        .map(|((step, resource, layer), columns)| {
            let entries: Vec<_> = columns.iter().map(|cells| together(cells)).collect();
            let step = step.map(|step| step.to_string()).unwrap_or_default();
            let place = [step.into(), (***resource).into(), (***layer).into()];
            (Likeness::of(&entries), place.into_iter().chain(entries).collect())
        })
        .collect();
    rows.sort_by_key(|(likeness, _)| *likeness);
    let telling = rows.partition_point(|(likeness, _)| *likeness != Likeness::Same);
    let shown = if room.everything { rows.len() } else { telling.min(room.rows) };

    let names = ["step", "resource", "layer"].into_iter();
    let mut table = Table::new(names.chain(settings.keys().map(String::as_str)));
    let results = settings.values().map(|runs| passes(runs));
    table.rows.push(["", "(the run)", ""].map(Entry::from).into_iter().chain(results).collect());
    let (all, cut) = (rows.len(), telling.saturating_sub(shown));
    table.rows.extend(rows.into_iter().take(shown).map(|(_, row)| row));

    let mut blocks = vec![Block::Table(table.trimmed())];
    if cut > 0 {
        let cut = count(cut, "more row");
        blocks.push(Block::Remark("not shown", format!("{cut} with a difference or a failure")));
    }
    if let same @ 1.. = all - telling.max(shown) {
        let same = count(same, if telling > 0 { "other row" } else { "row" });
        blocks.push(Block::Remark("alike", format!("{same}, with no failure under any setting")));
    }
    blocks
}

/// In the order that rows are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Differs,
    FailsAlike,
    Same,
}

impl Likeness {
    fn of(entries: &[Entry]) -> Self {
        let right = |entry: &Entry| entry.mark == Some(Mark::Right);
        if entries.iter().all(right) {
            Self::Same
        } else if entries.windows(2).any(|pair| pair[0] != pair[1]) {
            Self::Differs
        } else if entries.iter().any(|entry| matches!(entry.mark, Some(Mark::Wrong | Mark::Open))) {
            Self::FailsAlike
        } else {
            Self::Same
        }
    }
}

/// One entry for the cells of all workers and rounds.
fn together(cells: &[&Cell]) -> Entry {
    let Some(first) = cells.first().map(|cell| entry(cell)) else {
        return Mark::Skipped.with("(no cell)");
    };
    if cells.iter().all(|cell| entry(cell) == first) {
        return first;
    }
    let marked = |wanted| cells.iter().filter(|cell| mark(cell) == wanted).count();
    let all = number(cells.len());
    [(Mark::Wrong, "failed"), (Mark::Open, "unfinished"), (Mark::Doubtful, "in doubt")]
        .into_iter()
        .find(|(mark, _)| marked(*mark) > 0)
        .map(|(mark, fate)| mark.with(format!("{} of {all} {fate}", number(marked(mark)))))
        .unwrap_or_else(|| Mark::Right.with(format!("all {all}")))
}
