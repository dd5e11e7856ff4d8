//! `resverify completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::args::Cli;

pub(super) fn script(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "resverify", &mut script);
    String::from_utf8_lossy(&script).into()
}
