//! The condition of an `expect` step, and whether one attempt meets it.

use serde::{Deserialize, Serialize};

use super::Micros;
use super::event::Evidence;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Condition {
    /// An exit code or HTTP status.
    pub(crate) status: Option<i32>,
    /// Patterns that must all be found.
    pub(crate) matches: Vec<String>,
    /// The whole reply, but for space around it.
    pub(crate) equals: Option<String>,
    /// How often each pattern must be found, if not just once or more.
    pub(crate) count: Option<u64>,
    /// How long the condition must last.
    pub(crate) hold: Micros,
    pub(crate) timeout: Micros,
    /// The version of the rules by which the step ended; see [`RULES`](super::event::RULES).
    #[serde(default)]
    pub(crate) rules: u32,
}

/// What one attempt of an `expect` saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Attempt {
    pub(crate) began: Micros,
    pub(crate) evidence: Evidence,
    /// Why the attempt has no answer to judge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) failed: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) status: Option<i32>,
    /// How often each pattern was found.
    pub(crate) counts: Vec<u64>,
    /// The answer is not that of `equals`, and only reads so once secrets are hidden.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) masked: bool,
    /// There was no text to count in.
    pub(crate) empty: bool,
    /// Lines may have gone unread.
    pub(crate) lossy: bool,
    /// The counts are a log's, and can only grow.
    pub(crate) growing: bool,
    /// The instance has ended, so no later attempt can differ.
    pub(crate) last: bool,
}

impl Condition {
    /// Why `attempt` does not meet the condition; `None` if it does.
    pub(crate) fn unmet(&self, attempt: &Attempt) -> Option<String> {
        if let Some(failure) = &attempt.failed {
            return Some(failure.clone());
        }
        if let Some(status) = self.status.filter(|status| attempt.status != Some(*status)) {
            let found = attempt.status.map_or("none".into(), |found| found.to_string());
            return Some(format!("the status is {found}, not {status}"));
        }
        let differs = |text: &&String| attempt.masked || attempt.evidence.text.trim() != *text;
        if let Some(text) = self.equals.as_ref().filter(differs) {
            return Some(format!("the answer is not `{text}`"));
        }
        if self.count.is_some() && attempt.empty {
            return Some("there was nothing to read".into());
        }
        if self.count.is_some() && attempt.lossy {
            return Some("lines were lost, so no count is certain".into());
        }
        self.matches.iter().enumerate().find_map(|(index, pattern)| {
            match (attempt.counts.get(index).copied(), self.count) {
                (None, _) | (Some(0), None) => Some(format!("nothing matches `{pattern}`")),
                (Some(found), Some(count)) if found != count => {
                    Some(format!("saw {found} of {count} for `{pattern}`"))
                }
                _ => None,
            }
        })
    }

    /// Whether no later attempt can meet the condition, given that `attempt` does not.
    pub(crate) fn is_hopeless(&self, attempt: &Attempt) -> bool {
        let cannot_reach =
            |count| attempt.lossy || attempt.counts.iter().any(|found| *found > count);
        attempt.last || (attempt.growing && self.count.is_some_and(cannot_reach))
    }
}
