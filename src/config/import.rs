//! `[[import]]`: how to read a system's own description of its nodes as values.

use indexmap::IndexMap;
use schemars::JsonSchema;

use crate::config::extract::Chain;
use crate::source::from_table;

/// A form of file that `--from` takes besides the usual ones.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(crate) struct Import {
    /// What the form is called, as in "read 3 workers from FILE as NAME".
    pub(crate) name: String,
    /// The steps that find the values. A file has this form if they find any.
    pub(crate) read: Chain,
    /// Steps that find all that the file says. The user is told which of it `read` leaves out.
    pub(crate) all: Option<Chain>,
    /// A worker's name may stand for several, as in `n[01-08,12]`.
    #[schemars(default)]
    pub(crate) ranges: bool,
    /// The name, in any case, whose values are the defaults of the workers after it.
    pub(crate) defaults: Option<String>,
    /// Variables to set, as by `--set`, when a file has this form.
    #[schemars(default)]
    pub(crate) set: IndexMap<String, String>,
}

from_table! { Import { name = required, read = required, all, ranges, defaults, set } }
