//! `unsupported`: a case that the target cannot handle, with the reason to tell the user.

use schemars::JsonSchema;

use crate::source::{InputError, from_table};
use crate::template::scope::Scope;
use crate::template::{Template, TextTemplate};

/// A case that the target cannot handle.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(crate) struct Unsupported {
    /// The `{{ expression }}` that is true in this case.
    when: TextTemplate,
    /// What the user is told.
    reason: TextTemplate,
}

from_table! {
    Unsupported, "a case" like r#"{ when = "{{ minor | int < 20 }}", reason = "..." }"# {
        when = required, reason = required,
    }
}

impl Unsupported {
    /// The reason of the first of `cases` that is known to apply.
    pub(crate) fn first(cases: &[Self], scope: &Scope) -> Result<Option<String>, InputError> {
        for Self { when, reason } in cases {
            reason.check(scope)?;
            if when.holds_if_known(scope)? == Some(true) {
                return reason.render(scope).map(Some);
            }
        }
        Ok(None)
    }

    pub(super) fn templates(&self) -> [&Template; 2] {
        [&self.when, &self.reason]
    }
}
