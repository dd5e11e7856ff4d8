//! The summary of a GitHub Actions job.
//!
//! GitHub reads it as Markdown, but not inside a block of HTML, and makes no links, mentions or
//! emoji inside `code` and `pre`. So all that a run supplies goes there, escaped.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;

use super::markup::Escaped;
use super::outline::diagnosis::Doctor;
use super::outline::parts::{Block, Entry, Room, Table};
use super::outline::{headline, not_covered, outline, repeat, subject};
use super::terminal::plain;
use super::words::around;
use crate::verdict::{Outcome, Verdict};

/// GitHub drops a step's summary that passes 1 MiB, and a step may run many commands.
const LIMIT: usize = 48 * 1024;

const ROOM: Room = Room { diagnoses: 10, quoted_lines: 12, ..Room::SCREEN };

pub(crate) fn append(path: &Path, verdict: &Verdict) -> io::Result<()> {
    OpenOptions::new().create(true).append(true).open(path)?.write_all(render(verdict).as_bytes())
}

pub(super) fn render(verdict: &Verdict) -> String {
    let icon = match verdict.outcome() {
        Outcome::Pass => "✅",
        Outcome::Fail => "❌",
        Outcome::Error => "⚠️",
    };
    let mut text = format!(
        "\n<h3>{icon} resverify: {} {}</h3>\n\n<p>{}</p>\n\n",
        verdict.outcome(),
        code(&subject(verdict)),
        Escaped(&headline(verdict)),
    );

    // What every report must say comes before what may not fit.
    let mut blocks: Vec<_> = repeat(&verdict.findings).into_iter().collect();
    blocks.extend(not_covered(verdict).into_iter().map(|gap| Block::Remark("not covered", gap)));
    let doctor = Doctor::new(&verdict.findings, ROOM);
    let errors = verdict.findings.errors.iter();
    blocks.extend(errors.map(|error| Block::Diagnosis(doctor.error(error))));
    let is_told = |block: &Block| matches!(block, Block::Remark("not covered", _));
    blocks.extend(outline(verdict, ROOM).into_iter().filter(|block| !is_told(block)));

    let mut is_cut = false;
    for block in blocks.iter().map(html) {
        if text.len() + block.len() <= LIMIT {
            text += &(block + "\n\n");
        } else {
            is_cut = true;
        }
    }
    if is_cut {
        text +=
            "<p>Some of the findings do not fit here. <code>report.html</code> has them.</p>\n\n";
    }
    text
}

fn html(block: &Block) -> String {
    match block {
        Block::Heading(text) => format!("<h4>{}</h4>", code(text)),
        Block::Table(Table { head, rows }) => {
            let names: String =
                head.iter().map(|name| format!("<th>{}</th>", code(name))).collect();
            let row = |row: &Vec<Entry>| {
                format!("\n<tr>{}</tr>", String::from_iter(row.iter().map(cell)))
            };
            format!(
                "<table>\n<tr>{names}</tr>{}\n</table>",
                String::from_iter(rows.iter().map(row))
            )
        }
        Block::Diagnosis(_) => {
            let text = plain(std::slice::from_ref(block));
            let lines: Vec<_> = text.lines().map(|line| Escaped(line).to_string()).collect();
            format!("<pre>{}</pre>", lines.join("\n"))
        }
        Block::Remark(label, text) => format!("<p><b>{label}</b> {}</p>", whole(text)),
        Block::Literal(label, text) => format!("<p><b>{}</b> {}</p>", Escaped(label), whole(text)),
    }
}

fn cell(entry: &Entry) -> String {
    let mark = entry.mark.map(|mark| format!("<b>{}</b>&nbsp;", mark.symbol()));
    format!("<td>{}{}</td>", mark.unwrap_or_default(), code(&entry.text))
}

fn code(text: &str) -> String {
    whole(&around(text, 0, ROOM.line_bytes))
}

fn whole(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("<code>{}</code>", Escaped(text)) }
}
