//! `report.html`: one page, with no script, that loads nothing.
//!
//! This module chooses what the page holds, and `templates/page.html` lays it out.

mod context;
mod plots;
pub(super) mod timeline;
mod values;

use std::io;

use indexmap::IndexSet;
use minijinja::value::Serde;
use minijinja::{Value, context};

use self::context::{ENTRY_BYTES, elements};
use super::document::diagnosis::Diagnoser;
use super::document::parts::{Element, Mark, SizeLimits};
use super::document::{self, headline, hunt, runs, story, subject, sweep};
use super::{HISTORY, JUNIT, PAGE, VERDICT, templates};
use crate::verdict::Verdict;
use crate::verdict::findings::Findings;

const LIMITS: SizeLimits = SizeLimits::PAGE;

pub(super) fn render(verdict: &Verdict) -> io::Result<String> {
    let (findings, about) = (&verdict.findings, &verdict.findings.about);
    let mut facts = Vec::from_iter(document::repeat(findings));
    facts.extend(document::tested::remarks(verdict));
    facts.extend(document::remarks(verdict, LIMITS));
    let runs = findings.runs.iter().take(LIMITS.rows).map(|run| {
        let file = if super::keeps_only_history(run) { HISTORY } else { PAGE };
        context! { name => runs::name(run), file }
    });
    let page = context! {
        outcome => verdict.outcome().to_string(),
        mark => Serde(Mark::of(verdict.outcome())),
        headline => headline(verdict),
        subject => subject(verdict),
        facts => elements(&facts),
        failures => failures(findings),
        found => found(findings)?,
        sections => sections(findings),
        values => findings.sweep.is_empty().then(|| values::values(findings)).flatten(),
        latency => latency(findings)?,
        timeline => timeline::render(findings)?,
        steps => elements(story::of_scenario(findings, LIMITS).as_slice()),
        runs => Value::from_iter(runs),
        programs => programs(findings),
        dir => &about.dir,
        files => vec![VERDICT, JUNIT, HISTORY],
        started => &about.started,
        version => &about.version,
        page_file => PAGE,
        entry_bytes => ENTRY_BYTES,
        failure_mark => Serde(Mark::Wrong),
        error_mark => Serde(Mark::Open),
    };
    templates::render("page.html", page)
}

/// The command's own errors and failures, then those of each run that needs explaining.
fn failures(findings: &Findings) -> Vec<Value> {
    let of_run = |name: Option<&str>, findings: &Findings, diagnoses: &[Element]| {
        let diagnoser = Diagnoser::new(findings, LIMITS);
        let errors = findings.errors.iter().take(LIMITS.rows).map(|error| diagnoser.error(error));
        context! {
            name,
            errors => Serde(Vec::from_iter(errors)),
            more_errors => findings.errors.len().saturating_sub(LIMITS.rows),
            elements => elements(diagnoses),
        }
    };
    let own = document::failures(findings, LIMITS);
    let has_own = !own.is_empty() || !findings.errors.is_empty();
    let others = runs::to_explain(&findings.runs).filter(|_| findings.hunt.is_none());
    let others = others.take(LIMITS.diagnoses).map(|run| {
        let mut diagnoses =
            document::failures(&run.findings, SizeLimits { diagnoses: 3, ..LIMITS });
        diagnoses.extend(story::of_scenario(&run.findings, SizeLimits::SCREEN));
        diagnoses.extend(document::repeat(&run.findings));
        of_run(Some(runs::name(run)), &run.findings, &diagnoses)
    });
    has_own.then(|| of_run(None, findings, &own)).into_iter().chain(others).collect()
}

/// The findings of a hunt.
fn found(findings: &Findings) -> io::Result<Vec<Value>> {
    let Some(record) = &findings.hunt else {
        return Ok(Vec::new());
    };
    let all = record.findings.iter().zip(&findings.runs).enumerate().take(LIMITS.diagnoses);
    let one = |(index, (finding, run)): (usize, (_, &Verdict))| {
        let story = hunt::story(finding, &run.findings, SizeLimits { diagnoses: 3, ..LIMITS });
        Ok(context! {
            title => hunt::title(record, index, run),
            folder => format!("{}/", finding.folder()),
            timeline => timeline::render(&run.findings)?,
            elements => elements(&story),
        })
    };
    all.map(one).collect()
}

fn sections(findings: &Findings) -> Vec<Value> {
    let mut sections = Vec::new();
    let mut add = |title: &str, content: &[Element]| {
        sections.push(context! { title, elements => elements(content) });
    };
    if let Some(record) = &findings.hunt {
        let table = hunt::tried(record).map(Element::Table);
        add(
            "What was tried",
            &Vec::from_iter(table.into_iter().chain(hunt::remarks(record, LIMITS))),
        );
    } else if !findings.runs.is_empty() {
        add("Runs", &runs::summary(&findings.runs, LIMITS));
    }
    if !findings.sweep.is_empty() {
        let mut tables = vec![Element::Table(sweep::overview(findings))];
        tables.extend(sweep::map(&findings.sweep));
        tables.extend(sweep::unstable(&findings.unstable, LIMITS));
        add("What each layer holds", &tables);
    }
    sections
}

/// The file of each component.
fn programs(findings: &Findings) -> Vec<Value> {
    let programs = findings.instances.iter().filter_map(|instance| {
        let program = instance.program.as_ref()?;
        Some((&*instance.component, program.path.as_deref()?, program.size))
    });
    let programs = IndexSet::<_>::from_iter(programs).into_iter();
    programs.map(|(component, path, size)| context! { component, path, size }).collect()
}

fn latency(findings: &Findings) -> io::Result<Value> {
    let mut html = String::new();
    if findings.sweep.is_empty() {
        plots::latency(&mut html, findings).map_err(io::Error::other)?;
    }
    Ok(Value::from_safe_string(html))
}
