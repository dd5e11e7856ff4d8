//! The subcommands that start no system. The comments on arguments are their help text.

mod completions;
mod doctor;
mod init;
mod list;
mod man;
mod schema;

use std::path::PathBuf;

use clap::Subcommand;

use super::output::show;
use crate::plan::variables::Assignment;
use crate::source::InputError;

#[derive(Subcommand)]
pub(super) enum Tool {
    /// Show the built-in targets, or all about one target
    List {
        /// A built-in target, or the file or folder of your own
        target: Option<String>,
    },
    /// Say what a target lacks on this machine, and how to get it
    ///
    /// It starts no system and contacts nothing. The exit code is 1 if TARGET is given and lacks
    /// something.
    Doctor {
        /// A built-in target, or the file or folder of your own [default: all built-in ones]
        target: Option<String>,
        /// Set a variable of the target; may repeat
        #[arg(long, value_name = "VAR=VALUE", requires = "target")]
        set: Vec<Assignment>,
    },
    /// Write a small target that passes as it is, to make your own from
    Init {
        /// The folder, which is made if it is missing. No file is overwritten
        dir: PathBuf,
        /// Copy this built-in target instead
        #[arg(long, value_name = "NAME")]
        from: Option<String>,
    },
    /// Print the JSON Schema of a target, scenario or --known file, for editors
    Schema {
        /// The kind of file
        #[arg(value_enum, default_value_t)]
        kind: schema::SchemaKind,
    },
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man,
}

impl Tool {
    pub(super) fn main(self) -> Result<u8, InputError> {
        match self {
            Self::List { target } => list::main(target.as_deref()),
            Self::Doctor { target, set } => doctor::main(target.as_deref(), &set),
            Self::Init { dir, from } => init::main(&dir, from.as_deref()),
            Self::Schema { kind } => Ok(show(&schema::text(kind))),
            Self::Completions { shell } => Ok(show(&completions::script(shell))),
            Self::Man => Ok(show(&man::page())),
        }
    }
}
