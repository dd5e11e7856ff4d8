//! What a sweep found: which values each layer can hold.
//!
//! A sweep's checks leave a cell for each try and layer. [`Trials`] sorts those by value, for each
//! resource and layer. From that, `search` says what to try next, and `map` makes a [`Span`] of
//! neighbouring values that had the same [`Treatment`].

mod map;
#[cfg(any(feature = "cli", test))]
mod search;
mod trials;

use serde::{Deserialize, Serialize};

#[cfg(feature = "cli")]
pub(crate) use self::search::{Edge, MOST_TRIES};
#[cfg(any(feature = "cli", test))]
pub(crate) use self::trials::Trials;
use super::Text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SweepTerms {
    /// The arguments for a plain run of this system, without the values.
    pub(crate) command: Vec<String>,
    /// The sweep tries failed values again. One that did not was stored by 0.1, and its map is
    /// drawn by the rules of 0.1, since its FAILURE lines follow from the map.
    #[serde(default)]
    pub(crate) confirms: bool,
}

/// Neighbouring values that were tried, and that one layer treats alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) resource: Text,
    pub(crate) layer: Text,
    /// The kind of values: `whole numbers`, `fractions` or `units`.
    pub(crate) series: Text,
    pub(crate) treatment: Treatment,
    /// The first and last value of the span, as they were injected.
    pub(crate) from: Text,
    pub(crate) to: Text,
    /// Set if some of the values from `from` to `to` fared otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) share: Option<Share>,
    /// What the layer showed for `from`, or the reason for refusing it.
    pub(crate) observed: Option<Text>,
    /// The arguments that inject `from` again, the program's name first.
    pub(crate) command: Vec<String>,
}

/// How many of the values that were tried in a span had its treatment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Share {
    pub(crate) alike: usize,
    pub(crate) tried: usize,
}

/// Some tries of a value that fared otherwise than the map says of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unstable {
    pub(crate) resource: Text,
    pub(crate) layer: Text,
    pub(crate) value: Text,
    pub(crate) treatment: Treatment,
    /// What the layer showed the first time, or the reason for the refusal.
    pub(crate) observed: Option<Text>,
    /// It had this treatment `times` times in `tries` tries.
    pub(crate) times: usize,
    pub(crate) tries: usize,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Treatment {
    Held,
    /// The system refused the injection.
    Refused,
    /// The layer shows a number near the injected one.
    Rounded,
    /// The layer shows something else.
    Corrupted,
    /// The layer has no value, or still the one from before.
    Dropped,
    /// The layer did not say.
    Unreachable,
}

impl Treatment {
    pub(crate) fn is_finding(self) -> bool {
        self > Self::Refused
    }
}
