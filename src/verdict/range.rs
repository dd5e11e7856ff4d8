//! The values that a probe can check.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::number::Number;

/// Both ends belong to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Range {
    pub(crate) least: Option<Number>,
    pub(crate) greatest: Option<Number>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ranges {
    /// For each resource that has none of its own.
    pub(crate) usual: Range,
    pub(crate) own: IndexMap<String, Range>,
}

impl Ranges {
    pub(crate) fn of(&self, resource: &str) -> &Range {
        self.own.get(resource).unwrap_or(&self.usual)
    }

    pub(crate) fn contains(&self, resource: &str, number: &Number) -> bool {
        let Range { least, greatest } = self.of(resource);
        least.iter().all(|least| least <= number) && greatest.iter().all(|most| number <= most)
    }

    pub(crate) fn is_unlimited(&self) -> bool {
        *self == Self::default()
    }
}
