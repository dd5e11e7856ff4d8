//! `range`: the numbers that a probe can ask for.

use indexmap::IndexMap;

use crate::config::scalar::string_or_number;
use crate::source::{FromNode, InputError, Node, NodeValue, from_table, inline_schema};
use crate::verdict::number::{Number, Units};
use crate::verdict::range::{Range, Ranges};

/// `least` and `greatest` for all resources, and a table of them for each that has its own.
#[derive(Clone, Debug, Default)]
pub(super) struct RangeKeys(pub(super) Ranges);

inline_schema!(RangeKeys, {
    "type": "object",
    "additionalProperties": {
        "type": ["string", "number", "object"],
        "properties": {
            "least": { "type": ["string", "number"] },
            "greatest": { "type": ["string", "number"] },
        },
        "additionalProperties": false,
    },
});

struct Ends {
    least: Option<Bound>,
    greatest: Option<Bound>,
}

from_table! { Ends, "a range" like "{ least = 1 } or { memory = { least = 10 } }" { least, greatest } }

struct Bound(Number);

impl FromNode for Bound {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        let text = string_or_number(node)?;
        text.parse()
            .map(Self)
            .map_err(|_| InputError::new(format!("`{text}` is not a plain number")))
    }
}

impl FromNode for Range {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        let Ends { least, greatest } = node.read()?;
        let (least, greatest) = (least.map(|it| it.0), greatest.map(|it| it.0));
        if least.as_ref().zip(greatest.as_ref()).is_some_and(|(least, most)| least >= most) {
            let error = InputError::new("`least` must be less than `greatest`");
            return Err(error.hint("a probe asks for a value and for the next one up"));
        }
        Ok(Self { least, greatest })
    }
}

impl FromNode for RangeKeys {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        let (mut usual, mut own) = (node.clone(), IndexMap::new());
        if let NodeValue::Table(members) = &mut usual.value {
            let is_table = |_: &_, node: &mut Node| matches!(node.value, NodeValue::Table(_));
            for (name, range) in members.extract_if(.., is_table) {
                own.insert(name.value, range.read()?);
            }
        }
        let usual: Range = usual.read()?;
        for Range { least, greatest } in own.values_mut() {
            *least = least.take().or(usual.least.clone());
            *greatest = greatest.take().or(usual.greatest.clone());
        }
        Ok(Self(Ranges { usual, own }))
    }
}

impl RangeKeys {
    /// The values that can be checked. The next one up must be in the range too.
    pub(super) fn of_values(&self, steps: &Units) -> Ranges {
        let lowered = |range: &Range, step: Option<&Number>| Range {
            least: range.least.clone(),
            greatest: range.greatest.as_ref().map(|most| most - step.unwrap_or(&1.into())),
        };
        let stepped = steps.keys().filter(|_| self.0.usual.greatest.is_some());
        let names = self.0.own.keys().chain(stepped);
        let own = names.map(|name| (name.clone(), lowered(self.0.of(name), steps.get(name))));
        Ranges { usual: lowered(&self.0.usual, None), own: own.collect() }
    }
}
