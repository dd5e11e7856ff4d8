//! What came back from an action, and what the action's patterns make of it.

use std::borrow::Cow;
use std::fmt::Display;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use regex::{Match, Regex};

use crate::config::action::Patterns;
use crate::plan::call::Call;
use crate::process::children::shortage;
use crate::secrets::Secrets;
use crate::verdict::event::RunError;

/// How many of a reply's last lines an error shows.
const SHOWN_LINES: usize = 20;

pub(crate) struct Reply {
    /// Standard output, the body, or the lines that followed.
    pub(crate) text: String,
    /// A command's standard error. Patterns see it, `read` steps do not.
    errors: String,
    pub(super) end: End,
    /// So that no excerpt cuts one in two.
    secrets: Secrets,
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

/// What a reply is, by its status and the action's patterns.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ReplyKind {
    Good,
    /// With the system's reason.
    Refused(String),
    Missing,
    /// With the line that matched.
    Fatal(String),
    Bad(String),
}

impl Reply {
    pub(super) fn new(text: String, end: End) -> Self {
        Self { text, errors: String::new(), end, secrets: Secrets::default() }
    }

    pub(super) fn with_errors(self, errors: String) -> Self {
        Self { errors, ..self }
    }

    pub(crate) fn with_secrets(self, secrets: &Secrets) -> Self {
        Self { secrets: secrets.clone(), ..self }
    }

    /// A part of `text` that is short enough for the history; see [`Secrets::excerpt`].
    pub(crate) fn excerpt(&self, text: &str, focus: &str) -> String {
        self.secrets.excerpt(text, focus)
    }

    pub(crate) fn done(text: String) -> Self {
        Self::new(text, End::Done)
    }

    pub(super) fn failed(why: impl Display) -> Self {
        Self::cut_short(String::new(), why)
    }

    /// `what` failed with `error` before the system was reached.
    pub(super) fn not_started(what: &str, error: &io::Error) -> Self {
        let end = if shortage(error).is_some() { End::Prevented } else { End::Failed };
        Self::new(String::new(), end(cannot(what, error)))
    }

    pub(super) fn prevented(why: String) -> Self {
        Self::new(String::new(), End::Prevented(why))
    }

    pub(super) fn cut_short(text: String, why: impl Display) -> Self {
        Self::new(text, End::Failed(why.to_string()))
    }

    /// The last of the replies that did not hold the answer, when `limit` has passed.
    pub(crate) fn unanswered(self, limit: Duration) -> Self {
        let why = format!("no answer within {}", humantime::format_duration(limit));
        Self { end: End::Failed(why), ..self }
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

    pub(crate) fn kind(&self, patterns: &Patterns<Rc<Regex>>) -> ReplyKind {
        let all = self.all();
        if let Some(found) = patterns.fatal.as_ref().and_then(|it| matches(it, &all).next()) {
            return ReplyKind::Fatal(self.excerpt(line_at(&all, found.start()), found.as_str()));
        }
        match &self.end {
            End::Failed(why) => return ReplyKind::Bad(why.clone()),
            End::Prevented(why) => return ReplyKind::Fatal(why.clone()),
            End::Done | End::Exited(_) | End::Http(_) => {}
        }
        let refused = patterns.refused.as_ref().filter(|refused| has_match(&all, refused));
        if let Some(groups) = refused.and_then(|refused| refused.captures(&all)) {
            return ReplyKind::Refused(self.reason(&all, &groups));
        }
        if patterns.missing.as_ref().is_some_and(|missing| has_match(&all, missing)) {
            return ReplyKind::Missing;
        }
        match (self.failure(), &patterns.ok) {
            (Some(why), _) => ReplyKind::Bad(why),
            (None, Some(ok)) if !has_match(&all, ok) => ReplyKind::Bad(format!(
                "the reply does not match `{}`",
                self.excerpt(ok.as_str(), "")
            )),
            (None, _) => ReplyKind::Good,
        }
    }

    /// What a match of `refused` gives as the reason: its group `reason`, or else its line.
    pub(crate) fn reason(&self, text: &str, groups: &regex::Captures<'_>) -> String {
        let found = groups.get_match();
        let reason = groups
            .name("reason")
            .map_or_else(|| line_at(text, found.start()), |reason| reason.as_str());
        self.excerpt(reason.trim(), found.as_str())
    }

    /// The error for a reply that should have been good, with its last lines.
    pub(crate) fn error(&self, call: &Call, kind: &ReplyKind) -> RunError {
        RunError::new(format!("{}: {}", self.excerpt(&call.to_string(), ""), kind.why()))
            .with_detail(self.last_lines())
    }

    pub(crate) fn last_lines(&self) -> Vec<String> {
        let all = self.all();
        let lines = all.lines().rev().filter(|line| !line.trim().is_empty());
        let mut last: Vec<_> = lines.take(SHOWN_LINES).map(|line| self.excerpt(line, "")).collect();
        last.reverse();
        last
    }
}

impl ReplyKind {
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

pub(crate) fn has_match(text: &str, pattern: &Regex) -> bool {
    // Asking only whether there is a match is faster, and most texts have none.
    pattern.is_match(text) && matches(pattern, text).next().is_some()
}

fn line_at(text: &str, offset: usize) -> &str {
    let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    text[start..].lines().next().unwrap_or_default()
}

pub(crate) fn cannot(what: &str, error: &io::Error) -> String {
    format!("cannot {what}: {}", shortage(error).unwrap_or_else(|| error.to_string()))
}

pub(super) fn timed_out(limit: Duration) -> String {
    let rounded = Duration::from_millis(limit.as_millis().try_into().unwrap_or(u64::MAX));
    format!("no answer within {}", humantime::format_duration(rounded))
}
