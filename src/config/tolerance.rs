//! `tolerance`: by how much numbers may differ and still match.

use schemars::JsonSchema;

use crate::config::scalar::Exact;
use crate::source::{FromNode, InputError, Node, from_table};
use crate::verdict::compare::Tolerance;

#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "Keys")]
pub(super) struct ToleranceKeys(pub(super) Tolerance);

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename = "Tolerance")]
struct Keys {
    /// Numbers match when they differ by less than this fraction of the injected one.
    fraction: Exact,
    /// The least amount that this may come to.
    least: Option<Exact>,
    /// The greatest amount that this may come to.
    greatest: Option<Exact>,
}

from_table! { Keys { fraction = required, least, greatest } }

impl FromNode for ToleranceKeys {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        let Keys { fraction: Exact(fraction), least, greatest } = node.read()?;
        let (least, greatest) = (least.map(|it| it.0), greatest.map(|it| it.0));
        let (message, hint) = match (&least, &greatest) {
            (_, None) if fraction >= 1.into() => (
                "with a `fraction` of 1 or more, a number would match its own tenth",
                "write 5 % as 0.05, or set `greatest`",
            ),
            (Some(least), Some(greatest)) if least > greatest => {
                ("`least` is more than `greatest`", "swap them")
            }
            _ => return Ok(Self(Tolerance { fraction, least, greatest })),
        };
        Err(InputError::new(message).hint(hint))
    }
}
