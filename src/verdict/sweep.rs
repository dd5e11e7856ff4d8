//! What a sweep found: which values each layer can hold.

use serde::{Deserialize, Serialize};

use super::Text;

/// Neighbouring values that were tried, and that one layer treats alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) resource: Text,
    pub(crate) layer: Text,
    /// The kind of values, such as `whole numbers`, `fractions` or `units`.
    pub(crate) series: Text,
    pub(crate) treatment: Treatment,
    /// The first and last value of the span, as they were injected.
    pub(crate) from: Text,
    pub(crate) to: Text,
    /// What the layer showed for `from`, or the reason for refusing it.
    pub(crate) observed: Option<Text>,
    /// The arguments that inject `from` again, the program's name first.
    pub(crate) command: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
