//! The elements of a document, as the values that `macros.html` takes.

use std::fmt::{self, Write};

use minijinja::value::Serde;
use minijinja::{Value, context};

use crate::report::document::parts::class;
use crate::report::document::parts::{Element, MarkedText};
use crate::report::markup::Escaped;
use crate::report::words::around;

/// The most of one value that a table shows.
pub(super) const ENTRY_BYTES: usize = 200;

/// A list for each of [`Element::groups`].
pub(super) fn elements(elements: &[Element]) -> Value {
    Element::groups(elements).map(|group| Value::from_iter(group.iter().map(element))).collect()
}

fn element(element: &Element) -> Value {
    match element {
        Element::Heading(heading) => context! { heading },
        Element::Table(it) => {
            context! { table => table(&it.head, &it.rows), is_prose => it.ends_in_prose }
        }
        Element::Diagnosis(diagnosis) => context! { diagnosis => Serde(diagnosis) },
        Element::Remark(label, text) => context! { label => *label, text, is_literal => false },
        Element::Literal(label, text) => context! { label, text, is_literal => true },
    }
}

/// A finished `<table>`. A page's tables can have 60,000 entries, and a template is several
/// times slower for each.
pub(super) fn table(head: &[String], rows: &[Vec<MarkedText>]) -> Value {
    let write = |html: &mut fmt::Formatter<'_>| {
        html.write_str("<table><tr>")?;
        head.iter().try_for_each(|name| write!(html, "<th>{}", Escaped(name)))?;
        for row in rows {
            html.write_str("\n<tr>")?;
            for (column, entry) in (1..).zip(row) {
                html.write_str("<td")?;
                if entry.mark.is_some() {
                    write!(html, " class={}", class(entry.mark))?;
                }
                if column == row.len() && column < head.len() {
                    write!(html, " colspan={}", head.len() - column + 1)?;
                }
                html.write_char('>')?;
                if let Some(mark) = entry.mark {
                    write!(html, "<i>{}</i>\u{a0}", mark.symbol())?;
                }
                write!(html, "{}", Escaped(&around(&entry.text, 0, ENTRY_BYTES)))?;
            }
        }
        html.write_str("</table>")
    };
    Value::from_safe_string(fmt::from_fn(write).to_string())
}
