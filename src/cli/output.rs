//! Prints a verdict, and gives its exit code.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use clap::{Args, ValueEnum};

use super::FAILED;
use crate::report::progress::Progress;
use crate::verdict::{Outcome, Verdict};

#[derive(Args)]
pub(super) struct OutputArgs {
    /// What to print on standard output
    #[arg(long, value_enum, default_value_t)]
    pub(super) format: Format,
    /// Exit with this code on ERROR, to tell it from FAIL
    #[arg(long, value_name = "CODE", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    pub(super) error_exit: u8,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    /// A table and a diagnosis, then the FAILURE, VERDICT and closing lines
    #[default]
    Text,
    /// What verdict.json holds
    Json,
}

impl OutputArgs {
    pub(super) fn progress(&self, label: Option<&str>) -> Progress {
        Progress::new(label)
    }

    /// Results go to stdout, and errors to stderr.
    pub(super) fn conclude(&self, verdict: &Verdict) -> u8 {
        let printed = match (self.format, verdict.outcome()) {
            (Format::Json, _) => print(verdict.to_json()),
            (Format::Text, Outcome::Error) => true,
            (Format::Text, _) => print(verdict),
        };
        if verdict.outcome() == Outcome::Error {
            complain(verdict);
        }
        let interrupted =
            verdict.runs().iter().chain([verdict]).find_map(|run| run.findings.interrupted);
        match (interrupted, verdict.outcome()) {
            (Some(signal), _) => {
                u8::try_from(signal).map_or(self.error_exit, |signal| signal | 128)
            }
            (None, Outcome::Pass) if printed => 0,
            (None, Outcome::Fail) => FAILED,
            (None, _) => self.error_exit,
        }
    }
}

/// Prints a line, and says whether it could. A reader that has stopped reading is no failure.
pub(super) fn print(text: impl Display) -> bool {
    let mut out = BufWriter::new(io::stdout().lock());
    match writeln!(out, "{text}").and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            complain(format!("error: cannot write to standard output: {error}"));
            false
        }
        _ => true,
    }
}

pub(super) fn complain(text: impl Display) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}
