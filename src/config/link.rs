//! A TCP connection between two components, which a scenario can break.

use schemars::JsonSchema;

use crate::source::{At, FromNode, InputError, Node, NodeValue, from_table, inline_schema};
use crate::template::TextTemplate;
use crate::template::scope::Scope;

/// A TCP connection between two components. `from` must dial `link.NAME` in place of the port.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(crate) struct Link {
    /// The component that dials.
    pub(crate) from: At<String>,
    /// The component that listens.
    pub(crate) to: At<String>,
    /// Where it listens on 127.0.0.1: the name of one of the target's `ports`, or a number.
    port: LinkPort,
}

from_table! {
    Link, "a link" like r#"{ from = "scheduler", to = "api", port = "api" }"# {
        from = required, to = required, port = required,
    }
}

#[derive(Clone, Debug)]
enum LinkPort {
    Number(u16),
    /// Gives a name or a number.
    Text(TextTemplate),
}
inline_schema!(LinkPort, { "type": ["string", "integer"] });

impl FromNode for LinkPort {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        match node.value {
            NodeValue::Integer(_) => Ok(Self::Number(node.read::<std::num::NonZeroU16>()?.get())),
            _ => node.read().map(Self::Text),
        }
    }
}

impl Link {
    /// The port at which `to` listens. `ports` are the target's, by name.
    pub(crate) fn port(
        &self,
        ports: &indexmap::IndexMap<String, u16>,
        scope: &Scope,
    ) -> Result<u16, InputError> {
        let template = match &self.port {
            LinkPort::Number(number) => return Ok(*number),
            LinkPort::Text(template) => template,
        };
        let text = template.render(scope)?;
        ports.get(&text).copied().or_else(|| text.parse().ok()).ok_or_else(|| {
            let error = InputError::unknown("port", &text, ports.keys()).at(template.place());
            match ports.is_empty() {
                true => error.hint("add it to the target's `ports`, or give a number"),
                false => error,
            }
        })
    }
}
