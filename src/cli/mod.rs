//! Turns arguments into requests, and prints the results.

mod args;
mod check;
mod gate;
mod output;
mod run;
mod stop;
mod tools;

use std::process::ExitCode;

use clap::Parser;

use self::args::{Cli, Command};

/// A FAIL, and an ERROR unless `--error-exit` says otherwise.
const FAILED: u8 = 1;

/// A bad argument or file. Nothing was started.
const USAGE: u8 = 2;

pub(crate) fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(message) => return output::show_usage(&message).into(),
    };
    let done = match cli.command.unwrap_or_else(|| Command::Run(Box::new(cli.run))) {
        Command::Run(args) => args.check_for_subcommand().and_then(|()| run::run(&args)),
        Command::Hunt(args) => run::hunt(&args),
        Command::Check(args) => check::main(&args),
        Command::Sweep(args) => run::sweep(&args),
        Command::Stop { dir } => stop::main(&dir),
        Command::Tool(tool) => tool.main(),
    };
    ExitCode::from(done.unwrap_or_else(|error| {
        output::complain(error);
        USAGE
    }))
}
