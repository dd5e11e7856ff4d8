//! A template type for each kind of escaping, so that a key's type says how values are escaped.

use std::ops::Deref;
use std::rc::Rc;
use std::str::FromStr;

use regex::Regex;

use super::compiled::Template;
use super::escaping::Escaping;
use super::scope::Scope;
use crate::source::{FromNode, InputError, Node, ToNode, inline_schema};

macro_rules! templates {
    ($($(#[$doc:meta])* $name:ident: $escaping:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub(crate) struct $name(Template);

        impl Deref for $name {
            type Target = Template;

            fn deref(&self) -> &Template {
                &self.0
            }
        }

        impl FromNode for $name {
            fn from_node(node: &Node) -> Result<Self, InputError> {
                Template::new(node.read()?, $escaping).map(Self)
            }
        }

        impl FromStr for $name {
            type Err = InputError;

            fn from_str(text: &str) -> Result<Self, InputError> {
                Template::new(text.into(), $escaping).map(Self)
            }
        }

        impl ToNode for $name {
            fn to_node(&self) -> Node {
                self.source().to_node()
            }
        }

        inline_schema!($name, { "type": "string" });
    )*};
}

templates! {
    TextTemplate: Escaping::Text;
    /// `METHOD /path`.
    RequestTemplate: Escaping::Url;
    PatternTemplate: Escaping::Pattern;
    LinesTemplate: Escaping::Lines;
    JsonTemplate: Escaping::Json;
}

impl PatternTemplate {
    pub(crate) fn compile(&self, scope: &Scope) -> Result<Rc<Regex>, InputError> {
        self.0.regex(scope)
    }
}
