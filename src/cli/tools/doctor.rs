//! `resverify doctor`.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use crate::cli::FAILED;
use crate::cli::output::show_lines;
use crate::config::catalog;
use crate::config::target::{Network, Target};
use crate::plan::variables::Assignment;
use crate::process::network;
use crate::source::InputError;

pub(super) fn main(named: Option<&str>, set: &[Assignment]) -> Result<u8, InputError> {
    let names = named.map_or_else(|| catalog::built_in_targets().collect(), |name| vec![name]);
    let mut lines = Vec::new();
    let mut lacks_something = false;
    for name in names {
        let target = catalog::target(name)?.configured_by(set)?;
        let Prerequisites { lacks, needs } = examine(&target, set)?;
        let state = match (lacks.is_empty(), needs.is_empty()) {
            (false, _) => "not ready",
            (true, false) => "ready, as far as can be told without its required variables",
            (true, true) => "ready",
        };
        lacks_something |= !lacks.is_empty();
        lines.push(format!("{}: {state}", target.name));
        lines.extend(lacks.iter().chain(&needs).map(|line| format!("  {line}")));
    }
    let code = show_lines(&lines);
    Ok(if lacks_something && named.is_some() { FAILED } else { code })
}

struct Prerequisites {
    /// What this machine lacks, with the remedies.
    lacks: Vec<String>,
    /// What each run must be given.
    needs: Vec<String>,
}

fn examine(target: &Target, set: &[Assignment]) -> Result<Prerequisites, InputError> {
    let scope = target.known_variables(set)?;
    let mut lacks = Vec::new();
    for programs in target.all_missing_programs(&scope).chunk_by(|a, b| a.remedy == b.remedy) {
        lacks.extend(programs.iter().map(ToString::to_string));
        let remedy = programs.first().and_then(|program| program.remedy.as_deref());
        lacks.push(format!("  {}", remedy.unwrap_or("install it, or put its folder on PATH")));
    }
    if target.network == Network::Private
        && let Err(error) = try_private_network()
    {
        lacks.push(format!("no private network namespace can be made: {error}"));
        lacks.push(format!("  {}", network::REMEDY));
    }
    let unset = target
        .vars
        .iter()
        .filter(|(name, variable)| variable.default.is_none() && scope.is_stand_in(name));
    let needs = unset.map(|(name, variable)| {
        let mut line = format!("a run needs --set {name}=VALUE");
        line.extend(variable.env.iter().map(|name| format!(" or ${name}")));
        if variable.help.is_empty() { line } else { format!("{line}: {}", variable.help) }
    });
    Ok(Prerequisites { lacks, needs: needs.collect() })
}

/// Tries it in a child process, since a process cannot leave a user namespace.
fn try_private_network() -> io::Result<()> {
    let mut child = Command::new("/proc/self/exe");
    child.arg("--version").stdin(Stdio::null()).stdout(Stdio::null());
    // SAFETY: this process has one thread, so its child may allocate before it executes.
    unsafe { child.pre_exec(network::make_private) };
    // A successful spawn is the answer, so the exit status does not matter.
    let _ = child.spawn()?.wait();
    Ok(())
}
