//! Several runs: a line for each, a matrix's settings side by side, and a count of repeats.

use indexmap::{IndexMap, IndexSet};

use super::cells::{entry, mark};
use super::diagnosis::Diagnoser;
use super::parts::{Element, Mark, MarkedText, SizeLimits, Table};
use super::{repeat, story};
use crate::report::words::{count, duration, number};
use crate::verdict::event::About;
use crate::verdict::findings::Cell;
use crate::verdict::{Outcome, Verdict};

pub(super) fn overview(verdict: &Verdict, limits: SizeLimits) -> Vec<Element> {
    let runs = &verdict.findings.runs;
    let mut elements = summary(runs, limits);
    let failed = to_explain(runs).filter(|run| run.outcome() == Outcome::Fail);
    for run in failed.take(limits.diagnoses) {
        let share = if limits.everything { limits } else { SizeLimits { diagnoses: 2, ..limits } };
        elements.push(Element::Heading(format!("run {}", name(run))));
        elements.extend(story::of_scenario(&run.findings, limits));
        elements.extend(super::failures(&run.findings, share));
        elements.push(Element::Literal("folder".into(), run.findings.about.dir.clone()));
        elements.extend(repeat(&run.findings));
    }
    elements
}

/// The runs that did not pass. Rounds that failed for one cause count once.
pub(crate) fn to_explain(runs: &[Verdict]) -> impl Iterator<Item = &Verdict> {
    let mut explained = IndexSet::new();
    let others = runs.iter().filter(|run| run.outcome() != Outcome::Pass);
    others.filter(move |run| explained.insert((repeat_key(&run.findings.about), cause(run))))
}

/// The tables of the runs, without diagnoses.
pub(crate) fn summary(runs: &[Verdict], limits: SizeLimits) -> Vec<Element> {
    let mut elements = run_table(runs, limits);
    elements.extend(rounds(runs).map(Element::Table));
    elements.extend(matrix(runs, limits));
    elements
}

pub(crate) fn name(run: &Verdict) -> &str {
    run.findings.about.name.as_deref().unwrap_or("run")
}

fn result(run: &Verdict) -> MarkedText {
    match run.findings.excuses().count() {
        known @ 1.. if run.outcome() == Outcome::Pass => {
            Mark::Doubtful.with(format!("PASS, {} KNOWN", number(known)))
        }
        _ => Mark::of(run.outcome()).with(run.outcome().to_string()),
    }
}

/// The first thing that went wrong.
fn cause(run: &Verdict) -> String {
    let first = || {
        Diagnoser::new(&run.findings, SizeLimits { diagnoses: 1, ..SizeLimits::SCREEN })
            .diagnoses()
            .0
    };
    match run.findings.errors.first() {
        Some(error) => error.message.clone(),
        None => first().pop().map(|diagnosis| diagnosis.title).unwrap_or_default(),
    }
}

/// A row for each run. If there are too many, those that passed are left out.
fn run_table(runs: &[Verdict], limits: SizeLimits) -> Vec<Element> {
    let mut table = Table::new(["run", "result", "took", "cause"]);
    let shown =
        runs.iter().filter(|run| runs.len() <= limits.rows || run.outcome() != Outcome::Pass);
    let rows = shown.clone().take(limits.rows).map(|run| {
        let took = duration(run.findings.duration_us);
        vec![name(run).into(), result(run), took.into(), cause(run).into()]
    });
    table.rows.extend(rows);
    let passed = runs.iter().filter(|run| run.outcome() == Outcome::Pass).count();
    let mut tally = format!("{} of {}", number(passed), count(runs.len(), "run"));
    if let more @ 1.. = shown.count() - table.rows.len() {
        tally += &format!("; verdict.json has {} more that did not", number(more));
    }
    let table = (!table.rows.is_empty()).then(|| Element::Table(table.trimmed()));
    table.into_iter().chain([Element::Remark("passed", tally)]).collect()
}

fn setting(about: &About) -> String {
    let pairs = about.setting.iter().map(|(name, value)| format!("{name}={value}"));
    pairs.collect::<Vec<_>>().join(" ")
}

/// The scenario and the setting, which all rounds of one `--repeat` share.
fn repeat_key(about: &About) -> (&str, String) {
    (about.scenario.as_deref().unwrap_or_default(), setting(about))
}

/// How many rounds of each scenario passed. A matrix has that at the top of its columns.
fn rounds(runs: &[Verdict]) -> Option<Table> {
    let mut scenarios = IndexMap::<_, Vec<_>>::new();
    for run in runs {
        let about = &run.findings.about;
        if about.round.is_some() && about.setting.is_empty() {
            scenarios.entry(repeat_key(about).0).or_default().push(run);
        }
    }
    let mut table = Table::new(["scenario", "rounds"]);
    table.rows.extend(scenarios.iter().map(|(name, runs)| vec![(*name).into(), passes(runs)]));
    (scenarios.len() > 1).then_some(table)
}

fn passes(runs: &[&Verdict]) -> MarkedText {
    let with = |outcome| runs.iter().filter(|run| run.outcome() == outcome).count();
    let worst = [Outcome::Error, Outcome::Fail].into_iter().find(|outcome| with(*outcome) > 0);
    match runs {
        [] => MarkedText::default(),
        [run] => result(run),
        _ => Mark::of(worst.unwrap_or(Outcome::Pass)).with(format!(
            "{} of {} passed",
            with(Outcome::Pass),
            runs.len()
        )),
    }
}

/// For each scenario, a column for each setting.
fn matrix(runs: &[Verdict], limits: SizeLimits) -> Vec<Element> {
    let mut scenarios = IndexMap::<_, IndexMap<_, Vec<_>>>::new();
    for run in runs.iter().filter(|run| !run.findings.about.setting.is_empty()) {
        let (scenario, setting) = repeat_key(&run.findings.about);
        scenarios.entry(scenario).or_default().entry(setting).or_default().push(run);
    }
    let mut elements = Vec::new();
    for (scenario, settings) in &scenarios {
        let heading = (scenarios.len() > 1).then(|| format!("scenario {scenario}"));
        elements.extend(heading.map(Element::Heading));
        elements.extend(side_by_side(settings, limits));
    }
    elements
}

fn side_by_side(settings: &IndexMap<String, Vec<&Verdict>>, limits: SizeLimits) -> Vec<Element> {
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
            let entries: Vec<_> = columns.iter().map(|cells| combined(cells)).collect();
            let step = step.map(|step| step.to_string()).unwrap_or_default();
            let place = [step.into(), (***resource).into(), (***layer).into()];
            (Agreement::of(&entries), place.into_iter().chain(entries).collect())
        })
        .collect();
    rows.sort_by_key(|(agreement, _)| *agreement);
    let notable = rows.partition_point(|(agreement, _)| *agreement != Agreement::Same);
    let shown = if limits.everything { rows.len() } else { notable.min(limits.rows) };

    let names = ["step", "resource", "layer"].into_iter();
    let mut table = Table::new(names.chain(settings.keys().map(String::as_str)));
    let results = settings.values().map(|runs| passes(runs));
    table
        .rows
        .push(["", "(the run)", ""].map(MarkedText::from).into_iter().chain(results).collect());
    let (all, cut) = (rows.len(), notable.saturating_sub(shown));
    table.rows.extend(rows.into_iter().take(shown).map(|(_, row)| row));

    let mut elements = vec![Element::Table(table.trimmed())];
    if cut > 0 {
        let cut = count(cut, "more row");
        elements
            .push(Element::Remark("not shown", format!("{cut} with a difference or a failure")));
    }
    if let same @ 1.. = all - notable.max(shown) {
        let same = count(same, if notable > 0 { "other row" } else { "row" });
        elements
            .push(Element::Remark("alike", format!("{same}, with no failure under any setting")));
    }
    elements
}

/// How a row's entries compare across the settings. Rows are shown in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Agreement {
    Differs,
    FailsAlike,
    Same,
}

impl Agreement {
    fn of(entries: &[MarkedText]) -> Self {
        let right = |entry: &MarkedText| entry.mark == Some(Mark::Right);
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
fn combined(cells: &[&Cell]) -> MarkedText {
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
        .map(|(mark, word)| mark.with(format!("{} of {all} {word}", number(marked(mark)))))
        .unwrap_or_else(|| Mark::Right.with(format!("all {all}")))
}
