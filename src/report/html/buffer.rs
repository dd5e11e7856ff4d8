//! The markup that the latency plot writes. It passes all text through [`Escaped`], as the templates do.

use std::fmt::{self, Write};

use crate::report::markup::Escaped;

#[derive(Default)]
pub(super) struct Html {
    pub(super) text: String,
}

impl Write for Html {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.text.write_str(text)
    }
}

impl Html {
    pub(super) fn section(&mut self, title: &str) -> fmt::Result {
        writeln!(self, "<h2>{}</h2>", Escaped(title))
    }

    pub(super) fn aside(&mut self, text: &str) -> fmt::Result {
        writeln!(self, "<p class=faint>{}</p>", Escaped(text))
    }
}
