//! Prints a verdict, and gives its exit code.

use std::fmt::Display;
use std::io;

use clap::{Args, ValueEnum};

use super::{FAILED, USAGE};
use crate::report::progress::{ERASE, Progress};
use crate::report::terminal::Reported;
use crate::report::terminal::style::Style;
use crate::report::{Verbosity, job_summary, terminal};
use crate::source::InputError;
use crate::stdio;
use crate::verdict::lines::Plain;
use crate::verdict::{Outcome, Verdict};

#[derive(Args)]
pub(super) struct OutputArgs {
    /// What to print on standard output
    #[arg(long, value_enum, default_value_t)]
    pub(super) format: Format,
    /// Exit with this code on ERROR, to tell it from FAIL
    #[arg(long, value_name = "CODE", default_value_t = FAILED)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..))]
    error_exit: u8,
    /// Print no report and no progress, only the FAILURE, VERDICT and closing lines
    #[arg(short, long, overrides_with = "verbose")]
    quiet: bool,
    /// Tell of each step as it happens, and leave nothing out of the report
    #[arg(short, long)]
    verbose: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    /// A table and a diagnosis, then the FAILURE, VERDICT and closing lines
    #[default]
    Text,
    /// What verdict.json holds
    Json,
    /// Only for `check`: a file for --known that tolerates what has failed
    Known,
}

impl OutputArgs {
    /// For a command that makes runs. Its exit code must be that of its verdict.
    pub(super) fn refuse_known_format(&self) -> Result<(), InputError> {
        if self.format != Format::Known {
            return Ok(());
        }
        Err(InputError::new("only `check` has `--format known`").hint(
            "make the run with `--dir DIR`, and then use `resverify check DIR --format known`",
        ))
    }

    pub(super) fn progress(&self, label: Option<&str>) -> Progress {
        Progress::new(label, self.verbosity())
    }

    pub(super) fn verbosity(&self) -> Verbosity {
        match (self.quiet, self.verbose) {
            (true, _) => Verbosity::Quiet,
            (_, true) => Verbosity::Verbose,
            _ => Verbosity::Normal,
        }
    }

    /// Results go to stdout, and errors to stderr.
    pub(super) fn conclude(&self, verdict: &Verdict) -> u8 {
        let label = verdict.findings.about.label.as_deref();
        let (out, err) = (Style::of(io::stdout(), label), Style::of(io::stderr(), label));
        let reported = match (out.columns, err.columns) {
            _ if self.format != Format::Text
                || !terminal::has_report(verdict, self.verbosity()) =>
            {
                Reported::Nowhere
            }
            (Some(_), Some(_)) => Reported::OnThisScreen,
            _ => Reported::Elsewhere,
        };
        // An orchestrator that was killed has left its line of progress.
        let erase = if err.redraws { ERASE } else { "" };
        let warnings = terminal::warnings(verdict, &err, reported);
        stdio::tell(&[erase, &warnings].concat());

        if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty())
            && let Err(error) = job_summary::append(path.as_ref(), verdict)
        {
            self.progress(label).say(&format!("warning: cannot write the job summary: {error}"));
        }

        let results = match self.format {
            Format::Json => verdict.to_json(),
            // An ERROR has no such file.
            Format::Known => String::new(),
            Format::Text => terminal::results(verdict, &out, self.verbosity()),
        };
        let printed = results.is_empty() || print(results.strip_suffix('\n').unwrap_or(&results));
        if verdict.outcome() == Outcome::Error {
            complain(verdict);
        }
        let interrupted =
            verdict.single_runs().iter().chain([verdict]).find_map(|run| run.findings.interrupted);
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

/// Prints `text`, and gives the exit code.
pub(super) fn show(text: &str) -> u8 {
    if print(text.trim_end()) { 0 } else { FAILED }
}

/// Prints the help, the version or a mistake in the arguments, and gives the exit code.
pub(super) fn show_usage(message: &clap::Error) -> u8 {
    let text = |style: Style| match message.render() {
        text if style.colour => text.ansi().to_string(),
        text => text.to_string(),
    };
    if message.use_stderr() {
        stdio::tell(&text(Style::of(io::stderr(), None)));
        return USAGE;
    }
    show(&text(Style::of(io::stdout(), None)))
}

/// As [`show`], for lines that hold a user's text.
pub(super) fn show_lines(lines: &[String]) -> u8 {
    show(&lines.iter().map(|line| Plain(line).to_string()).collect::<Vec<_>>().join("\n"))
}

/// Prints a line, and says whether it could. A reader that has stopped reading is no failure.
fn print(text: &str) -> bool {
    match [text, "\n"].into_iter().try_for_each(|part| stdio::write_all(io::stdout(), part)) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            complain(format!("error: cannot write to standard output: {error}"));
            false
        }
        _ => true,
    }
}

pub(super) fn complain(text: impl Display) {
    stdio::tell(&format!("{text}\n"));
}
