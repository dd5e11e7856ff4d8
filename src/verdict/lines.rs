//! The KNOWN, FAILURE, VERDICT and closing lines, which programs parse.

use std::fmt::{self, Write};

use super::event::ALL_WORKERS;
use super::findings::{Cell, Problem};
use super::result::{Outcome, Verdict};

/// Displays text on one line, and with nothing that a terminal would obey.
pub(crate) struct Plain<'a>(pub(crate) &'a str);

impl fmt::Display for Plain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            if is_unprintable(c) { write!(f, "{}", c.escape_default()) } else { f.write_char(c) }
        })
    }
}

/// Control characters, and Unicode's own ways to break or reverse a line.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Words as a shell would need them typed.
pub(crate) fn shell_words<S: AsRef<str>>(words: &[S]) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "%+,-./:=@_".contains(c);
    let quote = |word: &S| match word.as_ref() {
        word if !word.is_empty() && word.chars().all(is_plain) => word.to_owned(),
        word => format!("'{}'", word.replace('\'', r"'\''")),
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// With commas between the thousands.
pub(crate) fn number(count: usize) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

/// The first `limit` items, and how many more there are.
pub(crate) fn list<S: AsRef<str>>(items: impl IntoIterator<Item = S>, limit: usize) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(limit).map(|item| item.as_ref().into()).collect();
    match items.count() {
        0 => {}
        more => shown.push(format!("{} more", number(more))),
    }
    match shown.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => String::new(),
    }
}

/// Where `word` stands in `line`, other than as part of a longer word or number.
pub(crate) fn find_word(line: &str, word: &str) -> Option<usize> {
    fn goes_on(mut beside: impl Iterator<Item = char>) -> bool {
        match beside.next() {
            Some('.') => beside.next().is_some_and(|c| c.is_ascii_digit()),
            next => next.is_some_and(char::is_alphanumeric),
        }
    }
    let mut places = line.match_indices(word).map(|(at, _)| at).take_while(|_| !word.is_empty());
    places
        .find(|&at| !goes_on(line[..at].chars().rev()) && !goes_on(line[at + word.len()..].chars()))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", Plain(&text.replace('\\', "\\\\").replace('"', "\\\"")))
}

fn or_none(value: Option<&str>) -> Plain<'_> {
    Plain(value.unwrap_or("<none>"))
}

/// What each line starts with.
pub(crate) fn prefix(label: Option<&str>) -> String {
    format!("[{}] ", Plain(label.unwrap_or("resverify")))
}

impl Verdict {
    pub(crate) fn prefix(&self) -> String {
        prefix(self.findings.about.label.as_deref())
    }

    /// What follows `FAILURE: ` on each such line.
    pub(crate) fn failures(&self) -> impl Iterator<Item = String> {
        self.all_runs().into_iter().flat_map(|run| {
            let cells = run.findings.cells.iter().filter(|cell| cell.failed());
            let problems = run.findings.problems.iter();
            cells
                .map(|cell| run.cell_failure(cell))
                .chain(problems.filter_map(|problem| run.problem_failure(problem)))
        })
    }

    /// What follows `KNOWN: ` on each such line: the FAILURE line that it replaces, and the reason.
    pub(crate) fn known_failures(&self) -> impl Iterator<Item = String> {
        self.all_runs().into_iter().flat_map(|run| {
            let cells = run.findings.cells.iter().filter_map(|cell| {
                let excuse = &cell.known.as_ref()?.excuse;
                Some((run.cell_failure(&cell.unexcused()), excuse))
            });
            let problems = (run.findings.known_problems.iter())
                .map(|known| (run.problem_line(&known.problem), &known.excuse));
            cells.chain(problems).map(|(line, it)| format!("{line} reason={}", quoted(&it.reason)))
        })
    }

    pub(crate) fn cell_failure(&self, cell: &Cell) -> String {
        use super::findings::Status::{Late, Mismatch, Rejected, Unreachable};

        let injected = or_none(cell.injected.as_deref());
        let detail = || quoted(cell.detail.as_deref().unwrap_or_default());
        let facts = match cell.status {
            Rejected => format!("detail={}", detail()),
            Late => format!("injected={injected} detail={}", detail()),
            Unreachable => format!("injected={injected} observed=<none>"),
            Mismatch => {
                let observed = Plain(cell.observed.as_deref().unwrap_or_default());
                format!("injected={injected} observed={observed}")
            }
            _ => format!("injected={injected}"),
        };
        format!(
            "resource={} layer={} status={} {facts}{}",
            Plain(&cell.resource),
            Plain(&cell.layer),
            cell.status,
            self.location_fields(Some(&cell.worker), Some(cell.step)),
        )
    }

    /// `None` for a problem that the lines of its cells already tell.
    pub(crate) fn problem_failure(&self, problem: &Problem) -> Option<String> {
        let is_told = matches!(problem, Problem::Exited { in_cells: true, .. });
        (!is_told).then(|| self.problem_line(problem))
    }

    pub(crate) fn problem_line(&self, problem: &Problem) -> String {
        match problem {
            Problem::Unproven { worker, resource, injected, step } => format!(
                "resource={} layer=all status=UNPROVEN injected={}{}",
                Plain(resource),
                or_none(injected.as_deref()),
                self.location_fields(Some(worker), Some(*step)),
            ),
            Problem::UnprovenCell { worker, resource, layer, injected, step, .. } => format!(
                "resource={} layer={} status=UNPROVEN injected={}{}",
                Plain(resource),
                Plain(layer),
                or_none(injected.as_deref()),
                self.location_fields(Some(worker), Some(*step)),
            ),
            Problem::UncheckedLayer { layer } => {
                format!(
                    "layer={} status=NOT_CHECKED{}",
                    Plain(layer),
                    self.location_fields(None, None)
                )
            }
            Problem::TooCoarse { layer, detail } => format!(
                "layer={} status=TOO_COARSE detail={}{}",
                Plain(layer),
                quoted(detail),
                self.location_fields(None, None),
            ),
            Problem::UnusedKnown { entry } => format!("known={} status=UNUSED", quoted(entry)),
            Problem::Exited { instance, status, .. } => format!(
                "component={} status=EXITED detail={}{}",
                Plain(instance),
                quoted(status),
                self.location_fields(None, None),
            ),
            Problem::Unmet { step, reason, evidence } => format!(
                "expect={} status=UNMET detail={}{}",
                quoted(&evidence.source),
                quoted(reason),
                self.location_fields(None, Some(*step)),
            ),
            Problem::NothingChecked {} => {
                format!(
                    "no resources were checked -- nothing to verify{}",
                    self.location_fields(None, None)
                )
            }
        }
    }

    /// The fields that tell one worker, step or run from the others, where there are others.
    fn location_fields(&self, worker: Option<&str>, step: Option<usize>) -> String {
        let about = &self.findings.about;
        let worker = worker.filter(|name| self.findings.sweep.is_empty() && *name != ALL_WORKERS);
        let worker =
            worker.filter(|_| about.workers > 1).map(|name| format!(" worker={}", Plain(name)));
        let step = step.filter(|_| about.judging_steps > 1).map(|step| format!(" step={step}"));
        let run = about.name.as_ref().map(|name| format!(" run={}", Plain(name)));
        [worker, step, run].into_iter().flatten().collect()
    }

    /// The runs that it covers, at any depth, and then itself.
    pub(crate) fn all_runs(&self) -> Vec<&Self> {
        self.findings.runs.iter().flat_map(Self::all_runs).chain([self]).collect()
    }

    fn error_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for run in self.all_runs() {
            for error in &run.findings.errors {
                lines.push(format!(
                    "FAIL: {}{}",
                    Plain(&error.message),
                    run.location_fields(None, None)
                ));
                lines.extend(error.detail.iter().map(|line| format!("  | {}", Plain(line))));
            }
        }
        lines
    }

    fn result_lines(&self) -> impl Iterator<Item = String> {
        let (resources, layers) = (self.resources(), self.layers_checked());
        let (mismatches, unreachable, rejected) =
            (self.mismatches(), self.unreachable(), self.rejected());
        let result = self.outcome();
        let verdict = format!(
            "VERDICT resources={resources} layers_checked={layers} mismatches={mismatches} \
             unreachable={unreachable} rejected={rejected} result={result}"
        );
        let counts = if result == Outcome::Pass {
            "zero mismatches, zero unreachable, zero rejected".into()
        } else {
            format!(
                "{mismatches} mismatch(es), {unreachable} unreachable, {rejected} rejected \
                 -- see FAILURE lines above"
            )
        };
        let closing =
            format!("{result}: {resources} resource(s), {layers} layers checked, {counts}");
        let hunt = self.findings.hunt.as_ref().map(|hunt| {
            let (trials, judged, findings) = (hunt.trials, hunt.judged, hunt.findings.len());
            format!("HUNT trials={trials} judged={judged} findings={findings}")
        });
        let failures = self.failures().map(|failure| format!("FAILURE: {failure}"));
        let known = self.known_failures().map(|failure| format!("KNOWN: {failure}"));
        known.chain(failures).chain(hunt).chain([verdict, closing])
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = self.prefix();
        let mut separator = "";
        let mut write =
            |line: String| write!(f, "{}{prefix}{line}", std::mem::replace(&mut separator, "\n"));
        match self.outcome() {
            Outcome::Error => self.error_lines().into_iter().try_for_each(&mut write),
            _ => self.result_lines().try_for_each(&mut write),
        }
    }
}
