//! The report as lines of text, for a terminal or a pipe.

#[cfg(feature = "cli")]
pub(crate) mod stream;
pub(crate) mod style;
mod table;

use std::path::Path;

use unicode_width::UnicodeWidthStr;

use self::style::{Emphasis, Style, safe, wrap};
use super::document::diagnosis::Diagnoser;
use super::document::parts::{Diagnosis, Element, Mark, Quote, SizeLimits};
use super::document::{self, not_covered, repeat, subject, tree};
use super::words::number;
use super::{PAGE, Verbosity};
use crate::verdict::findings::Problem;
use crate::verdict::{Outcome, Verdict};

/// How many FAILURE lines a terminal gets, unless it asks for all.
const FAILURE_LINES: usize = 20;

/// Every line is indented, so that no name or value can begin one.
const MARGIN: usize = 2;

/// Only a run with a directory has a report. Records given to `check` have none.
pub(crate) fn has_report(verdict: &Verdict, verbosity: Verbosity) -> bool {
    verbosity != Verbosity::Quiet && !verdict.findings.about.dir.is_empty()
}

/// All that goes to stdout: the report, and last the lines that programs parse.
pub(crate) fn results(verdict: &Verdict, style: &Style, verbosity: Verbosity) -> String {
    let mut writer = TextWriter::new(style);
    let about = &verdict.findings.about;
    if has_report(verdict, verbosity) {
        let limits = if verbosity == Verbosity::Verbose {
            SizeLimits::UNLIMITED
        } else {
            SizeLimits::SCREEN
        };
        let mut elements = document::build(verdict, limits);
        if !elements.is_empty() {
            elements.insert(0, Element::Heading(subject(verdict)));
        }
        elements.extend(repeat(&verdict.findings).filter(|_| verdict.outcome() != Outcome::Pass));
        let report = Path::new(&about.dir).join(PAGE);
        // Merged hunts have a page each, and none for all.
        if verdict.findings.hunt.as_ref().is_none_or(|hunt| hunt.seeds.is_empty()) {
            elements.push(Element::Literal("report".into(), report.to_string_lossy().into()));
        }
        writer.blank_line();
        writer.elements(&elements);
        writer.blank_line();
    }
    if verdict.outcome() == Outcome::Error {
        return writer.text;
    }
    let lines = verdict.to_string();
    let mut lines: Vec<_> = lines.split('\n').collect();
    let failures = lines.len().saturating_sub(2);
    // A program may be reading these through a terminal, so they are cut only when
    // there are many.
    let is_for_a_person = style.columns.is_some() && verbosity == Verbosity::Normal;
    if is_for_a_person && about.workers > 1 && failures > FAILURE_LINES {
        // The KNOWN lines come first, and must not push the others out.
        lines.drain(..verdict.known_failures().count().min(failures - FAILURE_LINES));
        lines.drain(FAILURE_LINES..lines.len() - 2);
        let all = number(failures);
        let notice = format!("The first {FAILURE_LINES} of {all} failures; -v or a pipe gets all.");
        writer.prose(MARGIN, Emphasis::Faint, &notice);
    }
    writer.text + &lines.join("\n") + "\n"
}

/// Where the report goes, as seen from stderr.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reported {
    Nowhere,
    Elsewhere,
    OnThisScreen,
}

/// What stderr must show even if stdout is never read.
pub(crate) fn warnings(verdict: &Verdict, style: &Style, reported: Reported) -> String {
    let mut writer = TextWriter::new(style);
    for run in verdict.single_runs() {
        let diagnoser = Diagnoser::new(&run.findings, SizeLimits::SCREEN);
        let is_exit = |problem: &&Problem| matches!(problem, Problem::Exited { .. });
        for exit in run.findings.problems.iter().filter(is_exit) {
            let exit = diagnoser.problem(exit);
            let place = run.findings.about.name.as_ref().map(|name| format!(" (run {name})"));
            writer.prose(
                0,
                Emphasis::Of(Mark::Wrong),
                &format!("warning: {}{}", exit.title, place.unwrap_or_default()),
            );
            if reported != Reported::OnThisScreen || !verdict.findings.runs.is_empty() {
                exit.quotes.iter().for_each(|quote| writer.quoted(MARGIN, &quote.lines));
            }
        }
    }
    for entry in verdict.unused_known().iter().filter(|_| reported == Reported::Nowhere) {
        writer.prose(0, Emphasis::Normal, &format!("no longer occurs: {entry}"));
    }
    for gap in not_covered(verdict).iter().filter(|_| reported == Reported::Nowhere) {
        writer.prose(0, Emphasis::Normal, &format!("not covered: {gap}"));
    }
    writer.text
}

/// The report and the closing lines, with no prefix on the former. It is for a failed assertion,
/// so it also has the report of records.
pub(crate) fn explanation(verdict: &Verdict) -> String {
    let mut elements = document::build(verdict, SizeLimits::SCREEN);
    elements.extend(repeat(&verdict.findings));
    let dir = &verdict.findings.about.dir;
    elements.extend((!dir.is_empty()).then(|| Element::Literal("folder".into(), dir.clone())));
    format!("{}\n{verdict}", plain(&elements))
}

/// Plain text with no prefix, for a report that has no layout of its own.
pub(super) fn plain(elements: &[Element]) -> String {
    let style = Style::default();
    let mut writer = TextWriter::new(&style);
    writer.elements(elements);
    writer.text
}

struct TextWriter<'a> {
    style: &'a Style,
    text: String,
    /// Stands before the indent of each line: the branches that pass by a hop's evidence.
    rail: (String, usize),
}

impl<'a> TextWriter<'a> {
    fn new(style: &'a Style) -> Self {
        Self { style, text: String::new(), rail: Default::default() }
    }

    /// The columns that are left after the rail and `indent`.
    fn room(&self, indent: usize) -> usize {
        self.style.usable_width().saturating_sub(self.rail.1 + indent)
    }

    fn elements(&mut self, elements: &[Element]) {
        for (index, group) in Element::groups(elements).enumerate() {
            if index > 0 {
                self.blank_line();
            }
            let labels = group.iter().filter_map(Element::label).map(str::len).max();
            let labels = labels.unwrap_or_default() + 2;
            group.iter().for_each(|element| self.element(element, labels));
        }
    }

    /// `labels` is the width of the column of labels.
    fn element(&mut self, element: &Element, labels: usize) {
        let style = self.style;
        match element {
            Element::Heading(text) => self.prose(MARGIN, Emphasis::Strong, text),
            Element::Table(table) => {
                for line in table::lines(table, style, style.usable_width() - MARGIN) {
                    self.line(MARGIN, &line);
                }
            }
            Element::Diagnosis(diagnosis) => self.diagnosis(diagnosis),
            Element::Remark(label, text) => {
                let label = style.paint(Emphasis::Of(Mark::Doubtful), &format!("{label:labels$}"));
                self.hanging(MARGIN, (&label, labels), Emphasis::Normal, text);
            }
            Element::Literal(label, text) => {
                let label = style.paint(Emphasis::Faint, &format!("{label:labels$}"));
                self.line(MARGIN, &(label + &safe(text)));
            }
        }
    }

    fn diagnosis(&mut self, diagnosis: &Diagnosis) {
        let style = self.style;
        self.prose(MARGIN, Emphasis::Of(Mark::Wrong), &diagnosis.title);
        let indent = 2 * MARGIN;
        let marks = style.symbol(Mark::Wrong).width() + 1;
        let depths = Vec::from_iter(diagnosis.hops.iter().map(|hop| hop.depth));
        let widest = style.usable_width() / 3;
        let place = |index: usize| {
            let name = style.clip(&safe(&diagnosis.hops[index].place), widest);
            (branches(style, &depths, index, true), name)
        };
        let places: Vec<_> = (0..depths.len()).map(place).collect();
        let width = |(branches, name): &(String, String)| branches.width() + name.width();
        let head = marks + places.iter().map(width).max().unwrap_or_default() + 2;
        for (index, (hop, place)) in diagnosis.hops.iter().zip(&places).enumerate() {
            let mark = hop.entry.mark;
            let symbol = mark.map(|mark| style.paint(Emphasis::Of(mark), style.symbol(mark)) + " ");
            let symbol = symbol.unwrap_or_else(|| " ".repeat(marks));
            let padding = " ".repeat(head - marks - width(place));
            let label =
                [symbol, style.paint(Emphasis::Faint, &place.0), place.1.clone(), padding].concat();
            let emphasis =
                mark.filter(|mark| *mark != Mark::Right).map_or(Emphasis::Normal, Emphasis::Of);
            let time = hop.latency.as_ref().map(|time| format!("  (after {time})"));
            let shown = hop.entry.text.clone() + &time.unwrap_or_default();
            self.hanging(indent, (&label, head), emphasis, &shown);
            let passing = branches(style, &depths, index, false);
            let rail = " ".repeat(indent + marks) + &style.paint(Emphasis::Faint, &passing);
            self.rail = (rail, indent + marks + passing.width());
            hop.remarks.iter().for_each(|remark| self.prose(2, Emphasis::Normal, remark));
            hop.quotes.iter().for_each(|quote| self.quote(2, quote));
            self.rail = Default::default();
        }
        diagnosis.quotes.iter().for_each(|quote| self.quote(indent, quote));
        diagnosis.remarks.iter().for_each(|remark| self.prose(indent, Emphasis::Normal, remark));
    }

    fn quote(&mut self, indent: usize, quote: &Quote) {
        if !quote.source.is_empty() {
            self.prose(indent, Emphasis::Faint, &quote.source);
        }
        self.quoted(indent, &quote.lines);
    }

    fn quoted(&mut self, indent: usize, lines: &[String]) {
        let bar = self.style.paint(Emphasis::Faint, if self.style.unicode { "│ " } else { "| " });
        for line in lines {
            let line = safe(&line.replace('\t', " "));
            for piece in wrap(&line, self.room(indent + 2)) {
                self.line(indent, &format!("{bar}{piece}"));
            }
        }
    }

    fn prose(&mut self, indent: usize, emphasis: Emphasis, text: &str) {
        self.hanging(indent, ("", 0), emphasis, text);
    }

    /// `text` after a label of the given width, and wrapped under itself.
    fn hanging(
        &mut self,
        indent: usize,
        (label, width): (&str, usize),
        emphasis: Emphasis,
        text: &str,
    ) {
        let text = safe(text);
        let available = self.room(indent + width);
        for (index, piece) in wrap(&text, available).into_iter().enumerate() {
            let piece = self.style.paint(emphasis, &piece);
            match index {
                0 => self.line(indent, &format!("{label}{piece}")),
                _ => self.line(indent + width, &piece),
            }
        }
    }

    fn blank_line(&mut self) {
        self.line(0, "");
    }

    fn line(&mut self, indent: usize, text: &str) {
        self.text.extend([&self.style.prefix, &self.rail.0, &" ".repeat(indent), text, "\n"]);
    }
}

/// The lines of the tree to the left of hop `index`: on its own line, or on those below that.
fn branches(style: &Style, depths: &[usize], index: usize, is_own_line: bool) -> String {
    let [fork, last, passing] =
        if style.unicode { ["├─ ", "└─ ", "│  "] } else { ["|- ", "`- ", "|  "] };
    let own = depths[index];
    let feeds = !is_own_line && depths.get(index + 1).is_some_and(|next| *next > own);
    let branch = |depth| match (is_own_line && depth == own, tree::continues(depths, index, depth))
    {
        (true, true) => fork,
        (true, false) => last,
        (false, true) => passing,
        (false, false) => "   ",
    };
    (1..=own + usize::from(feeds)).map(branch).collect()
}
