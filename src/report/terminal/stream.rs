//! Finds out what standard output or standard error can show.

use std::env;
use std::io::IsTerminal;
use std::os::fd::AsFd;

use super::style::Style;

impl Style {
    pub(crate) fn of(stream: impl AsFd + IsTerminal, label: Option<&str>) -> Self {
        if !stream.is_terminal() {
            return Self::default().labelled(label);
        }
        let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable);
        let capable = variable("TERM").is_none_or(|term| term != "dumb");
        Self {
            prefix: String::new(),
            columns: Some(columns(stream)),
            colour: capable && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            unicode: locale
                .is_some_and(|name| name.to_lowercase().replace('-', "").contains("utf8")),
            redraws: capable,
        }
        .labelled(label)
    }
}

pub(crate) fn columns(stream: impl AsFd) -> usize {
    terminal_size::terminal_size_of(stream).map_or(80, |(width, _)| width.0.into())
}
