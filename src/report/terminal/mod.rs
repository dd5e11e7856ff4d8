//! The report as lines of text, for a terminal or a pipe.

pub(crate) mod style;
mod table;

use std::path::Path;

use unicode_width::UnicodeWidthStr;

use self::style::{Ink, Style, safe, wrap};
use super::outline::diagnosis::Doctor;
use super::outline::parts::{Block, Diagnosis, Mark, Quote, Room};
use super::outline::{not_covered, outline, repeat, subject};
use super::words::{duration, number};
use super::{PAGE, Verbosity};
use crate::verdict::findings::Problem;
use crate::verdict::{Outcome, Verdict};

/// How many FAILURE lines a terminal gets, unless it asks for all.
const FAILURE_LINES: usize = 20;

/// Every line is indented, so that no name or value can begin one.
const MARGIN: usize = 2;

/// Records were never run, and neither was a run that got no directory.
pub(crate) fn has_report(verdict: &Verdict, verbosity: Verbosity) -> bool {
    verbosity != Verbosity::Quiet && !verdict.findings.about.dir.is_empty()
}

/// All that goes to stdout: the report, and last the lines that programs parse.
pub(crate) fn results(verdict: &Verdict, style: &Style, verbosity: Verbosity) -> String {
    let mut page = Page { style, text: String::new() };
    let about = &verdict.findings.about;
    if has_report(verdict, verbosity) {
        let room = if verbosity == Verbosity::Verbose { Room::UNLIMITED } else { Room::SCREEN };
        let mut blocks = outline(verdict, room);
        if !blocks.is_empty() {
            blocks.insert(0, Block::Heading(subject(verdict)));
        }
        blocks.extend(repeat(&verdict.findings).filter(|_| verdict.outcome() != Outcome::Pass));
        let report = Path::new(&about.dir).join(PAGE);
        blocks.push(Block::Literal("report".into(), report.to_string_lossy().into()));
        page.gap();
        page.blocks(&blocks);
        page.gap();
    }
    if verdict.outcome() == Outcome::Error {
        return page.text;
    }
    let lines = verdict.to_string();
    let mut lines: Vec<_> = lines.split('\n').collect();
    let failures = lines.len().saturating_sub(2);
    // A program may be reading these through a terminal, so only a flood is held back.
    let is_for_a_person = style.columns.is_some() && verbosity == Verbosity::Normal;
    if is_for_a_person && about.workers > 1 && failures > FAILURE_LINES {
        lines.drain(FAILURE_LINES..failures);
        let all = number(failures);
        let notice = format!("The first {FAILURE_LINES} of {all} failures; -v or a pipe gets all.");
        page.prose(MARGIN, Ink::Faint, &notice);
    }
    page.text + &lines.join("\n") + "\n"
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
    let mut page = Page { style, text: String::new() };
    for run in verdict.runs() {
        let doctor = Doctor::new(&run.findings, Room::SCREEN);
        let is_exit = |problem: &&Problem| matches!(problem, Problem::Exited { .. });
        for exit in run.findings.problems.iter().filter(is_exit) {
            let exit = doctor.problem(exit);
            let place = run.findings.about.name.as_ref().map(|name| format!(" (run {name})"));
            page.prose(
                0,
                Ink::Of(Mark::Wrong),
                &format!("warning: {}{}", exit.title, place.unwrap_or_default()),
            );
            if reported != Reported::OnThisScreen || !verdict.findings.runs.is_empty() {
                exit.quotes.iter().for_each(|quote| page.quoted(MARGIN, &quote.lines));
            }
        }
    }
    for gap in not_covered(verdict).iter().filter(|_| reported == Reported::Nowhere) {
        page.prose(0, Ink::Normal, &format!("not covered: {gap}"));
    }
    page.text
}

/// Plain text with no prefix, for a report that has no layout of its own.
pub(super) fn plain(blocks: &[Block]) -> String {
    let mut page = Page { style: &Style::default(), text: String::new() };
    page.blocks(blocks);
    page.text
}

struct Page<'a> {
    style: &'a Style,
    text: String,
}

impl Page<'_> {
    fn blocks(&mut self, blocks: &[Block]) {
        for (index, group) in Block::groups(blocks).enumerate() {
            if index > 0 {
                self.gap();
            }
            let labels = group.iter().filter_map(Block::label).map(str::len).max();
            let labels = labels.unwrap_or_default() + 2;
            group.iter().for_each(|block| self.block(block, labels));
        }
    }

    /// `labels` is the width of the column of labels.
    fn block(&mut self, block: &Block, labels: usize) {
        let style = self.style;
        match block {
            Block::Heading(text) => self.prose(MARGIN, Ink::Strong, text),
            Block::Table(table) => {
                for line in table::lines(table, style, style.room() - MARGIN) {
                    self.line(MARGIN, &line);
                }
            }
            Block::Diagnosis(diagnosis) => self.diagnosis(diagnosis),
            Block::Remark(label, text) => {
                let label = style.paint(Ink::Of(Mark::Doubtful), &format!("{label:labels$}"));
                self.hanging(MARGIN, (&label, labels), Ink::Normal, text);
            }
            Block::Literal(label, text) => {
                let label = style.paint(Ink::Faint, &format!("{label:labels$}"));
                self.line(MARGIN, &(label + &safe(text)));
            }
        }
    }

    fn diagnosis(&mut self, diagnosis: &Diagnosis) {
        let style = self.style;
        self.prose(MARGIN, Ink::Of(Mark::Wrong), &diagnosis.title);
        let indent = 2 * MARGIN;
        let marks = style.symbol(Mark::Wrong).width() + 1;
        let place = |name: &str| style.clip(&safe(name), style.room() / 3);
        let places = diagnosis.way.iter().map(|stop| place(&stop.place).width()).max();
        let head = marks + places.unwrap_or_default() + 2;
        for stop in &diagnosis.way {
            let (mark, place) = (stop.entry.mark, place(&stop.place));
            let symbol = mark.map(|mark| style.paint(Ink::Of(mark), style.symbol(mark)) + " ");
            let padding = " ".repeat(head - marks - place.width());
            let label = [symbol.unwrap_or_else(|| " ".repeat(marks)), place, padding].concat();
            let ink = mark.filter(|mark| *mark != Mark::Right).map_or(Ink::Normal, Ink::Of);
            let time = stop.latency.map(|time| format!("  (after {})", duration(time)));
            let shown = stop.entry.text.clone() + &time.unwrap_or_default();
            self.hanging(indent, (&label, head), ink, &shown);
            let under = indent + marks + 2;
            stop.remarks.iter().for_each(|remark| self.prose(under, Ink::Normal, remark));
            stop.quotes.iter().for_each(|quote| self.quote(under, quote));
        }
        diagnosis.quotes.iter().for_each(|quote| self.quote(indent, quote));
        diagnosis.remarks.iter().for_each(|remark| self.prose(indent, Ink::Normal, remark));
    }

    fn quote(&mut self, indent: usize, quote: &Quote) {
        if !quote.source.is_empty() {
            self.prose(indent, Ink::Faint, &quote.source);
        }
        self.quoted(indent, &quote.lines);
    }

    fn quoted(&mut self, indent: usize, lines: &[String]) {
        let bar = self.style.paint(Ink::Faint, if self.style.unicode { "│ " } else { "| " });
        for line in lines {
            let line = safe(&line.replace('\t', " "));
            for piece in wrap(&line, self.style.room().saturating_sub(indent + 2)) {
                self.line(indent, &format!("{bar}{piece}"));
            }
        }
    }

    fn prose(&mut self, indent: usize, ink: Ink, text: &str) {
        self.hanging(indent, ("", 0), ink, text);
    }

    /// `text` after a label of the given width, and wrapped under itself.
    fn hanging(&mut self, indent: usize, (label, width): (&str, usize), ink: Ink, text: &str) {
        let text = safe(text);
        let room = self.style.room().saturating_sub(indent + width);
        for (index, piece) in wrap(&text, room).into_iter().enumerate() {
            let piece = self.style.paint(ink, piece);
            match index {
                0 => self.line(indent, &format!("{label}{piece}")),
                _ => self.line(indent + width, &piece),
            }
        }
    }

    fn gap(&mut self) {
        self.line(0, "");
    }

    fn line(&mut self, indent: usize, text: &str) {
        self.text.extend([&self.style.prefix, &" ".repeat(indent), text, "\n"]);
    }
}
