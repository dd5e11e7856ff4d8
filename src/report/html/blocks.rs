//! The parts of an outline, as HTML.

use std::fmt::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::report::markup::Escaped;
use crate::report::outline::parts::{Block, Diagnosis, Entry, Mark, Quote, Stop, Table};
use crate::report::words::{around, duration};
use crate::verdict::lines::find_word;

/// The most of one value that a table shows.
const ENTRY_BYTES: usize = 200;

const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'/').remove(b'.').remove(b'-');

#[derive(Default)]
pub(super) struct Html {
    pub(super) text: String,
    /// From the page to the folder of the run that is being told of.
    pub(super) folder: String,
}

impl Write for Html {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.text.write_str(text)
    }
}

pub(super) fn class(mark: Option<Mark>) -> &'static str {
    match mark {
        Some(Mark::Right) => "right",
        Some(Mark::Doubtful) => "doubtful",
        Some(Mark::Wrong) => "wrong",
        Some(Mark::Skipped) => "skipped",
        Some(Mark::Open) => "open",
        None => "plain",
    }
}

impl Html {
    pub(super) fn section(&mut self, title: &str) -> fmt::Result {
        writeln!(self, "<h2>{title}</h2>")
    }

    pub(super) fn aside(&mut self, text: &str) -> fmt::Result {
        writeln!(self, "<p class=faint>{}</p>", Escaped(text))
    }

    /// A link to a file of the run.
    pub(super) fn link(&mut self, path: &str, text: &str) -> fmt::Result {
        let path = format!("./{}{path}", self.folder);
        write!(self, "<a href=\"{}\">{}</a>", utf8_percent_encode(&path, IN_A_PATH), Escaped(text))
    }

    pub(super) fn blocks(&mut self, blocks: &[Block]) -> fmt::Result {
        for group in Block::groups(blocks) {
            let is_list = group[0].label().is_some();
            self.text += if is_list { "<dl class=facts>" } else { "" };
            group.iter().try_for_each(|block| self.block(block))?;
            self.text += if is_list { "</dl>\n" } else { "" };
        }
        Ok(())
    }

    fn block(&mut self, block: &Block) -> fmt::Result {
        match block {
            Block::Heading(text) => writeln!(self, "<h3>{}</h3>", Escaped(text)),
            Block::Table(table) => {
                self.text += "<div class=card>";
                self.table(table)?;
                writeln!(self, "</div>")
            }
            Block::Diagnosis(diagnosis) => self.diagnosis(diagnosis, Mark::Wrong),
            Block::Remark(label, text) => write!(self, "<dt>{label}<dd>{}", Escaped(text)),
            Block::Literal(label, text) => {
                write!(self, "<dt>{}<dd><code>{}</code>", Escaped(label), Escaped(text))
            }
        }
    }

    pub(super) fn table(&mut self, table: &Table) -> fmt::Result {
        self.text += "<table><tr>";
        table.head.iter().try_for_each(|name| write!(self, "<th>{}", Escaped(name)))?;
        for row in &table.rows {
            self.text += "\n<tr>";
            for (column, entry) in (1..).zip(row) {
                self.text += "<td";
                if entry.mark.is_some() {
                    write!(self, " class={}", class(entry.mark))?;
                }
                if column == row.len() && column < table.head.len() {
                    write!(self, " colspan={}", table.head.len() - column + 1)?;
                }
                self.text += ">";
                self.entry(entry)?;
            }
        }
        write!(self, "</table>")
    }

    /// Takes its colour from the class of what holds it.
    pub(super) fn entry(&mut self, entry: &Entry) -> fmt::Result {
        if let Some(mark) = entry.mark {
            write!(self, "<i>{}</i>\u{a0}", mark.symbol())?;
        }
        write!(self, "{}", Escaped(&around(&entry.text, 0, ENTRY_BYTES)))
    }

    pub(super) fn diagnosis(&mut self, diagnosis: &Diagnosis, mark: Mark) -> fmt::Result {
        let (class, symbol, title) = (class(Some(mark)), mark.symbol(), Escaped(&diagnosis.title));
        write!(self, "<article><h3 class={class}><i>{symbol}</i> {title}</h3>")?;
        self.way(&diagnosis.way)?;
        diagnosis.quotes.iter().try_for_each(|quote| self.quote("", quote))?;
        diagnosis
            .remarks
            .iter()
            .try_for_each(|remark| write!(self, "<p>{}</p>", Escaped(remark)))?;
        writeln!(self, "</article>")
    }

    fn way(&mut self, stops: &[Stop]) -> fmt::Result {
        if stops.is_empty() {
            return Ok(());
        }
        self.text += "<ol class=way>";
        for stop in stops {
            let time = stop.latency.map(|time| format!(", {}", duration(time))).unwrap_or_default();
            let (class, place) = (class(stop.entry.mark), Escaped(&stop.place));
            write!(self, "<li class={class}><div><small>{place}{}</small><code>", Escaped(&time))?;
            self.entry(&stop.entry)?;
            self.text += "</code></div>";
        }
        self.text += "</ol>";
        stops.iter().try_for_each(|stop| self.evidence(stop))
    }

    pub(super) fn evidence(&mut self, stop: &Stop) -> fmt::Result {
        if !stop.remarks.is_empty() {
            let remarks = stop.remarks.join("; ");
            write!(self, "<p><b>{}</b>: {}</p>", Escaped(&stop.place), Escaped(&remarks))?;
        }
        let caption = match stop.latency {
            Some(time) => format!("{}, after {}: ", stop.place, duration(time)),
            None if stop.remarks.is_empty() => format!("{}: ", stop.place),
            None => String::new(),
        };
        stop.quotes.iter().try_for_each(|quote| self.quote(&caption, quote))
    }

    fn quote(&mut self, caption: &str, quote: &Quote) -> fmt::Result {
        write!(self, "<figure><figcaption>{}", Escaped(caption))?;
        match &quote.file {
            Some(file) => self.link(file, &quote.source)?,
            None => write!(self, "{}", Escaped(&quote.source))?,
        }
        self.text += "</figcaption>";
        if !quote.lines.is_empty() {
            self.text += "<pre>\n";
            quote.lines.iter().try_for_each(|line| self.quoted(line, quote.value.as_deref()))?;
            self.text += "</pre>";
        }
        write!(self, "</figure>")
    }

    /// Marks `value` only where it stands once, and so cannot be another's.
    fn quoted(&mut self, line: &str, value: Option<&str>) -> fmt::Result {
        let found = value.and_then(|value| {
            let (before, rest) = line.split_at(find_word(line, value)?);
            let after = &rest[value.len()..];
            find_word(after, value).is_none().then_some([before, value, after].map(Escaped))
        });
        match found {
            Some([before, value, after]) => writeln!(self, "{before}<mark>{value}</mark>{after}"),
            None => writeln!(self, "{}", Escaped(line)),
        }
    }
}
