//! The subcommands that start no system.

use clap::Subcommand;

use super::output::print;
use crate::spec::catalog;
use crate::spec::source::SpecError;

#[derive(Subcommand)]
pub(super) enum Tool {
    /// Show the built-in targets
    List,
}

impl Tool {
    pub(super) fn main(self) -> Result<u8, SpecError> {
        for name in catalog::built_in_targets() {
            print(format!("{name}: {}", catalog::target(name)?.description));
        }
        Ok(0)
    }
}
