//! The summary of a GitHub Actions job.
//!
//! GitHub reads it as Markdown, but not inside a block of HTML, and makes no links, mentions or
//! emoji inside `code` and `pre`. So all that a run supplies goes there, escaped.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;

use minijinja::value::Serde;
use minijinja::{Value, context};

use super::document::diagnosis::Diagnoser;
use super::document::parts::{Element, SizeLimits};
use super::document::{self, headline, not_covered, repeat, subject};
use super::templates;
use super::terminal::plain;
use crate::verdict::{Outcome, Verdict};

/// GitHub drops a step's summary that passes 1 MiB, and a step may run many commands.
const MAX_BYTES: usize = 48 * 1024;

const LIMITS: SizeLimits = SizeLimits { diagnoses: 10, quoted_lines: 12, ..SizeLimits::SCREEN };

pub(crate) fn append(path: &Path, verdict: &Verdict) -> io::Result<()> {
    OpenOptions::new().create(true).append(true).open(path)?.write_all(render(verdict)?.as_bytes())
}

pub(super) fn render(verdict: &Verdict) -> io::Result<String> {
    let icon = match verdict.outcome() {
        Outcome::Pass => "✅",
        Outcome::Fail => "❌",
        Outcome::Error => "⚠️",
    };
    let head = context! {
        icon,
        outcome => verdict.outcome().to_string(),
        subject => subject(verdict),
        headline => headline(verdict),
        entry_bytes => LIMITS.line_bytes,
    };
    let mut text = format!("\n{}\n\n", templates::render("summary_head.html", head)?);

    // What every report must say comes before what may not fit.
    let mut elements: Vec<_> = repeat(&verdict.findings).into_iter().collect();
    elements
        .extend(not_covered(verdict).into_iter().map(|gap| Element::Remark("not covered", gap)));
    let diagnoser = Diagnoser::new(&verdict.findings, LIMITS);
    let errors = verdict.findings.errors.iter();
    elements.extend(errors.map(|error| Element::Diagnosis(diagnoser.error(error))));
    let is_told = |element: &Element| matches!(element, Element::Remark("not covered", _));
    elements
        .extend(document::build(verdict, LIMITS).into_iter().filter(|element| !is_told(element)));

    let mut is_cut = false;
    for element in elements.iter().map(html) {
        let element = element?;
        if text.len() + element.len() <= MAX_BYTES {
            text += &(element + "\n\n");
        } else {
            is_cut = true;
        }
    }
    if is_cut {
        text +=
            "<p>Some of the findings do not fit here. <code>report.html</code> has them.</p>\n\n";
    }
    Ok(text)
}

fn html(element: &Element) -> io::Result<String> {
    let entry_bytes = LIMITS.line_bytes;
    let context = match element {
        Element::Heading(heading) => context! { heading, entry_bytes },
        Element::Table(table) => context! { table => Serde(table), entry_bytes },
        Element::Diagnosis(_) => {
            let text = plain(std::slice::from_ref(element));
            context! { lines => Value::from_iter(text.lines()) }
        }
        Element::Remark(label, text) => context! { label => *label, text },
        Element::Literal(label, text) => context! { label, text },
    };
    templates::render("summary_element.html", context)
}
