//! `report.html`: one page, with no script, that loads nothing.

mod blocks;
mod grid;
mod plots;

use std::fmt::{self, Write};

use self::blocks::{Html, class};
use super::markup::Escaped;
use super::outline::diagnosis::Doctor;
use super::outline::parts::{Block, Mark, Room};
use super::outline::{self, headline, is_scenario, runs, subject, sweep};
use super::words::count;
use super::{HISTORY, JUNIT, PAGE, VERDICT};
use crate::verdict::findings::Findings;
use crate::verdict::{Outcome, Verdict};

pub(super) fn render(verdict: &Verdict) -> String {
    let mut html = Html::default();
    // Writing to a string cannot fail.
    let _ = body(&mut html, verdict);
    let title = format!("{}: {}", verdict.outcome(), Escaped(&subject(verdict)));
    // One pass over the template, so that no text that is put in can be taken for a slot.
    let mut pieces = include_str!("page.html").split("{{");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.filter_map(|piece| piece.split_once("}}")).fold(start, |page, (slot, rest)| {
        let filling = match slot {
            "title" => &title,
            "style" => include_str!("style.css"),
            _ => &html.text,
        };
        page + filling + rest
    })
}

fn body(html: &mut Html, verdict: &Verdict) -> fmt::Result {
    let findings = &verdict.findings;
    let mark = Mark::of(verdict.outcome());
    writeln!(
        html,
        "<header><div class=\"badge {}\">{} {}</div>\
         <div><h1>{}</h1><p class=faint>{}</p></div></header>",
        class(Some(mark)),
        mark.symbol(),
        verdict.outcome(),
        Escaped(&headline(verdict)),
        Escaped(&subject(verdict)),
    )?;
    let mut facts: Vec<_> = outline::repeat(findings).into_iter().collect();
    facts.extend(outline::remarks(verdict, Room::PAGE));
    html.blocks(&facts)?;
    failures(html, verdict)?;

    if !findings.runs.is_empty() {
        html.section("Runs")?;
        html.blocks(&runs::summary(&findings.runs, Room::PAGE))?;
    }
    if !findings.sweep.is_empty() {
        html.section("What each layer holds")?;
        html.blocks(&[Block::Table(sweep::glance(findings))])?;
        html.blocks(&sweep::map(&findings.sweep))?;
        html.blocks(&sweep::unstable(&findings.unstable, Room::PAGE))?;
    }
    if findings.sweep.is_empty() {
        if let Some(steps) = outline::steps(findings, Room::PAGE).filter(|_| is_scenario(findings))
        {
            html.section("Steps")?;
            html.blocks(&[Block::Table(steps)])?;
        }
        grid::values(html, findings)?;
        plots::latency(html, findings)?;
    }
    plots::timeline(html, findings)?;
    files(html, findings)
}

fn failures(html: &mut Html, verdict: &Verdict) -> fmt::Result {
    let start = html.text.len();
    diagnoses(html, &verdict.findings, Room::PAGE)?;
    for run in runs::to_explain(&verdict.findings.runs).take(Room::PAGE.diagnoses) {
        html.folder = format!("{}/", runs::name(run));
        html.text += "<h3>run ";
        html.link(PAGE, runs::name(run))?;
        html.text += "</h3>";
        diagnoses(html, &run.findings, Room { diagnoses: 3, ..Room::PAGE })?;
        html.blocks(outline::repeat(&run.findings).as_slice())?;
    }
    html.folder.clear();
    if html.text.len() > start {
        let is_error = verdict.outcome() == Outcome::Error;
        html.text.insert_str(start, if is_error { "<h2>Errors</h2>" } else { "<h2>Failures</h2>" });
    }
    Ok(())
}

fn diagnoses(html: &mut Html, findings: &Findings, room: Room) -> fmt::Result {
    let doctor = Doctor::new(findings, room);
    for error in findings.errors.iter().take(room.rows) {
        html.diagnosis(&doctor.error(error), Mark::Open)?;
    }
    if let more @ 1.. = findings.errors.len().saturating_sub(room.rows) {
        html.aside(&format!("verdict.json has {}.", count(more, "more error")))?;
    }
    html.blocks(&outline::failures(findings, room))
}

fn files(html: &mut Html, findings: &Findings) -> fmt::Result {
    let about = &findings.about;
    html.section("Files")?;
    html.text += "<dl class=facts>";
    if !findings.runs.is_empty() {
        html.text += "<dt>runs<dd>";
        for run in findings.runs.iter().take(Room::PAGE.rows) {
            let file = if super::keeps_only_history(run) { HISTORY } else { PAGE };
            html.link(&format!("{}/{file}", runs::name(run)), runs::name(run))?;
            html.text += " &nbsp; ";
        }
    }
    write!(html, "<dt>folder<dd><code>{}</code><dt>beside this page<dd>", Escaped(&about.dir))?;
    for name in [VERDICT, JUNIT, HISTORY] {
        html.link(name, name)?;
        html.text += " &nbsp; ";
    }
    let (version, started) = (Escaped(&about.version), Escaped(&about.started));
    writeln!(html, "<dt>started<dd>{started}, by resverify {version}</dl>")
}
