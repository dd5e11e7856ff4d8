//! `[hunt]`: what a target tells `resverify hunt`.

use schemars::JsonSchema;

use crate::config::scalar::{Time, WordOr};
use crate::config::scenario::{Actions, Settings};
use crate::source::{At, from_table};

/// Refines `resverify hunt`, which also works without it.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(deny_unknown_fields, rename = "Hunt")]
pub(crate) struct HuntSettings {
    /// Variables for every trial. `--set` wins.
    #[schemars(default)]
    pub(crate) set: Settings,
    /// How long the system may take to be right again after a fault.
    pub(crate) recovery: Option<Time>,
    /// What the system does not promise to survive, such as `crash:controller`.
    #[schemars(default)]
    pub(crate) without: Vec<At<String>>,
    /// Faults of the target's own.
    #[schemars(default)]
    pub(crate) faults: Vec<At<OwnFault>>,
}

from_table! { HuntSettings { set, recovery, without, faults } }

#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields, rename = "Fault")]
pub(crate) struct OwnFault {
    /// One word, for reports, `--only` and `--without`. By default the name of its action.
    name: Option<String>,
    /// Brings the fault about.
    #[schemars(rename = "do")]
    pub(crate) begin: Actions,
    /// Ends it. Without this, the fault is over once `do` is.
    pub(crate) undo: Option<Actions>,
}

from_table! {
    OwnFault, "a fault" like r#"{ do = "compact" }"# { name, begin as "do" = required, undo }
}

impl HuntSettings {
    /// Each fault with its name.
    pub(crate) fn named_faults(&self) -> impl Iterator<Item = (String, &At<OwnFault>)> {
        self.faults.iter().enumerate().map(|(index, fault)| {
            let name = match (&fault.name, &fault.begin.value) {
                (Some(name), _) | (None, WordOr::Word(name)) => name.clone(),
                (None, WordOr::Items(_)) => format!("fault-{}", index + 1),
            };
            (name, fault)
        })
    }
}
