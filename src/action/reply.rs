//! What came back from an action, and what the action's patterns make of it.

use std::borrow::Cow;
use std::fmt::Display;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use regex::{Match, Regex};

use super::REPLY_LIMIT;
use crate::config::action::Patterns;
use crate::plan::call::Call;
use crate::process::children::shortage;
use crate::secrets::whole;
use crate::verdict::event::RunError;

/// How much of a line or reply is kept as evidence.
const EVIDENCE_LIMIT: usize = 1000;

/// How many of a reply's last lines an error shows.
const SHOWN_LINES: usize = 20;

pub(crate) struct Reply {
    /// Standard output, the body, or the lines that followed.
    pub(crate) text: String,
    /// A command's standard error. Patterns see it, `read` steps do not.
    pub(super) errors: String,
    pub(super) end: End,
}

pub(super) enum End {
    Done,
    Exited(i32),
    Http(u16),
    /// The reply is not complete, for this reason.
    Failed(String),
    /// We could not ask, or not the right instance, which says nothing about the system.
    Prevented(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Meaning {
    Good,
    /// With the system's reason.
    Refused(String),
    Missing,
    /// With the line that matched.
    Fatal(String),
    Bad(String),
}

impl Reply {
    pub(super) fn done(text: String) -> Self {
        Self { text, errors: String::new(), end: End::Done }
    }

    pub(super) fn failed(why: impl Display) -> Self {
        Self::cut_short(String::new(), why)
    }

    /// `what` failed with `error` before the system was reached.
    pub(super) fn not_started(what: &str, error: &io::Error) -> Self {
        let end = if shortage(error).is_some() { End::Prevented } else { End::Failed };
        Self { text: String::new(), errors: String::new(), end: end(cannot(what, error)) }
    }

    pub(super) fn prevented(why: String) -> Self {
        Self { text: String::new(), errors: String::new(), end: End::Prevented(why) }
    }

    pub(super) fn cut_short(text: String, why: impl Display) -> Self {
        Self { text, errors: String::new(), end: End::Failed(why.to_string()) }
    }

    /// The exit code or HTTP status.
    pub(crate) fn status(&self) -> Option<i32> {
        match self.end {
            End::Exited(code) => Some(code),
            End::Http(status) => Some(status.into()),
            End::Done | End::Failed(_) | End::Prevented(_) => None,
        }
    }

    pub(crate) fn is_complete(&self) -> bool {
        !matches!(self.end, End::Failed(_) | End::Prevented(_))
    }

    pub(crate) fn is_not_found(&self) -> bool {
        matches!(self.end, End::Http(404))
    }

    /// Why it is no success, whatever it holds.
    pub(crate) fn failure(&self) -> Option<String> {
        match &self.end {
            End::Done | End::Exited(0) | End::Http(200..300) => None,
            End::Exited(code) => Some(format!("exit status {code}")),
            End::Http(status) => Some(format!("HTTP status {status}")),
            End::Failed(why) | End::Prevented(why) => Some(why.clone()),
        }
    }

    /// All that was printed.
    pub(crate) fn all(&self) -> Cow<'_, str> {
        match (self.text.as_str(), self.errors.as_str()) {
            (all, "") | ("", all) => all.into(),
            (text, errors) => {
                format!("{}\n{errors}", text.strip_suffix('\n').unwrap_or(text)).into()
            }
        }
    }

    pub(crate) fn meaning(&self, patterns: &Patterns<Rc<Regex>>) -> Meaning {
        let all = self.all();
        if let Some(found) = patterns.fatal.as_ref().and_then(|it| matches(it, &all).next()) {
            return Meaning::Fatal(clip(line_at(&all, found.start()), found.as_str()));
        }
        match &self.end {
            End::Failed(why) => return Meaning::Bad(why.clone()),
            End::Prevented(why) => return Meaning::Fatal(why.clone()),
            End::Done | End::Exited(_) | End::Http(_) => {}
        }
        let refused = patterns.refused.as_ref().filter(|refused| holds(&all, refused));
        if let Some(groups) = refused.and_then(|refused| refused.captures(&all)) {
            return Meaning::Refused(reason(&all, &groups));
        }
        if patterns.missing.as_ref().is_some_and(|missing| holds(&all, missing)) {
            return Meaning::Missing;
        }
        match (self.failure(), &patterns.ok) {
            (Some(why), _) => Meaning::Bad(why),
            (None, Some(ok)) if !holds(&all, ok) => {
                Meaning::Bad(format!("the reply does not match `{}`", clip(ok.as_str(), "")))
            }
            (None, _) => Meaning::Good,
        }
    }

    /// The error for a reply that should have been good, with its last lines.
    pub(crate) fn error(&self, call: &Call, meaning: &Meaning) -> RunError {
        RunError::new(format!("{}: {}", clip(&call.to_string(), ""), meaning.why()))
            .with_detail(self.last_lines())
    }

    pub(crate) fn last_lines(&self) -> Vec<String> {
        let all = self.all();
        let lines = all.lines().rev().filter(|line| !line.trim().is_empty());
        let mut last: Vec<_> = lines.take(SHOWN_LINES).map(|line| clip(line, "")).collect();
        last.reverse();
        last
    }
}

impl Meaning {
    pub(crate) fn why(&self) -> &str {
        match self {
            Self::Good => "it succeeded",
            Self::Missing => "there is no such thing",
            Self::Refused(why) | Self::Fatal(why) | Self::Bad(why) => why,
        }
    }
}

/// Where `pattern` matches. After the last newline there is no further, empty line.
pub(crate) fn matches<'t>(pattern: &Regex, text: &'t str) -> impl Iterator<Item = Match<'t>> {
    pattern.find_iter(text).filter(|found| found.start() < text.len() || !text.ends_with('\n'))
}

pub(crate) fn holds(text: &str, pattern: &Regex) -> bool {
    // Asking only whether there is a match is faster, and most texts have none.
    pattern.is_match(text) && matches(pattern, text).next().is_some()
}

/// What a match of `refused` gives as the reason: its group `reason`, or else its line.
pub(crate) fn reason(text: &str, groups: &regex::Captures<'_>) -> String {
    let found = groups.get_match();
    let reason = groups
        .name("reason")
        .map_or_else(|| line_at(text, found.start()), |reason| reason.as_str());
    clip(reason.trim(), found.as_str())
}

fn line_at(text: &str, offset: usize) -> &str {
    let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    text[start..].lines().next().unwrap_or_default()
}

/// `text`, or if it is long, its start and what is around the last `focus` in it.
pub(crate) fn clip(text: &str, focus: &str) -> String {
    if text.len() <= EVIDENCE_LIMIT {
        return text.into();
    }
    let head = EVIDENCE_LIMIT / 4;
    let room = EVIDENCE_LIMIT - head;
    let centre = text.rfind(focus).unwrap_or(text.len());
    let start = centre.saturating_sub(room / 3).min(text.len() - room).max(head);
    let end = start + room;
    let rest = if end < text.len() { " [...]" } else { "" };
    if start == head {
        [whole(text, 0..end), rest].concat()
    } else {
        [whole(text, 0..head), " [...] ", whole(text, start..end), rest].concat()
    }
}

pub(crate) fn cannot(what: &str, error: &io::Error) -> String {
    format!("cannot {what}: {}", shortage(error).unwrap_or_else(|| error.to_string()))
}

pub(super) fn timed_out(limit: Duration) -> String {
    let rounded = Duration::from_millis(limit.as_millis().try_into().unwrap_or(u64::MAX));
    format!("no answer within {}", humantime::format_duration(rounded))
}

pub(super) fn too_long() -> String {
    format!("the reply is longer than the limit of {} MiB", REPLY_LIMIT >> 20)
}
