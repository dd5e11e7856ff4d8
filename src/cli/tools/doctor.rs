//! `resverify doctor`.

use std::collections::HashMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use crate::cli::FAILED;
use crate::cli::output::show_lines;
use crate::config::catalog;
use crate::config::target::{Network, Target};
use crate::plan::call::{Program, Work};
use crate::plan::variables::Assignment;
use crate::plan::version::read_version;
use crate::process::network;
use crate::source::InputError;
use crate::template::scope::{RESERVED, Scope};
use crate::verdict::lines::Plain;

pub(super) fn main(named: Option<&str>, set: &[Assignment]) -> Result<u8, InputError> {
    let names = named.map_or_else(|| catalog::built_in_targets().collect(), |name| vec![name]);
    let mut lines = Vec::new();
    let mut lacks_something = false;
    for name in names {
        let target = catalog::target(name)?.configured_by(set)?;
        let Prerequisites { lacks, needs, gaps } = examine(&target, set)?;
        let state = match (lacks.is_empty(), needs.is_empty()) {
            (false, _) => "not ready",
            (true, false) => "ready, as far as can be told without its required variables",
            (true, true) if !gaps.is_empty() => "ready, but not at every layer",
            (true, true) => "ready",
        };
        lacks_something |= !lacks.is_empty();
        lines.push(format!("{}: {state}", target.name));
        lines.extend(lacks.iter().chain(&needs).chain(&gaps).map(|line| format!("  {line}")));
    }
    let code = show_lines(&lines);
    Ok(if lacks_something && named.is_some() { FAILED } else { code })
}

struct Prerequisites {
    /// What this machine lacks, with the remedies.
    lacks: Vec<String>,
    /// What each run must be given.
    needs: Vec<String>,
    /// What a run would leave out, with the reasons.
    gaps: Vec<String>,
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
    let mut gaps = Vec::new();
    if lacks.is_empty() {
        for (name, what) in unsupported_components(target, &scope)? {
            match target.cannot_do_without(name) {
                true => lacks.push(format!("{name} cannot be started{what}")),
                false => gaps.push(format!("{name} is left out{what}")),
            }
        }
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
    Ok(Prerequisites { lacks, needs: needs.collect(), gaps })
}

/// Each with the end of a sentence that has its version and the reason. Only a target that has
/// an `unsupported` is asked for its versions.
fn unsupported_components<'t>(
    target: &'t Target,
    scope: &Scope,
) -> Result<Vec<(&'t str, String)>, InputError> {
    if target.components.values().all(|component| component.unsupported.is_empty()) {
        return Ok(Vec::new());
    }
    let unknown = target.found_in_the_run().chain(RESERVED.iter().map(|(name, _)| *name));
    let unknown = Vec::from_iter(unknown.filter(|name| scope.get(name).is_none()));
    let mut scope = unknown.iter().fold(scope.clone(), |scope, name| scope.with_stand_in(name));
    let mut versions = HashMap::new();
    for (name, component) in &target.components {
        if let Some(action) = component.version.as_ref().filter(|it| !it.uses(&unknown))
            && let Some(call) = action.fill(&scope)?
            && let Work::Run(program) = &call.work
        {
            let reply = output(program, target.network).unwrap_or_default();
            let version;
            (version, scope) = read_version(action, &call, &reply, &scope);
            versions.insert(name, version.map(|it| format!(" in version {}", Plain(it))));
        }
    }
    let mut found = Vec::new();
    for name in target.components.keys() {
        let version = versions.remove(name).flatten().unwrap_or_default();
        let reason = target.unsupported(name, &scope)?;
        found.extend(reason.map(|it| (name.as_str(), format!("{version}: {}", Plain(&it)))));
    }
    Ok(found)
}

/// All that `program` prints.
fn output(program: &Program, network: Network) -> io::Result<String> {
    let mut command = command(program.name(), network);
    let output = command.args(program.argv.iter().skip(1)).envs(program.env.clone()).output()?;
    Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

fn command(program: &str, network: Network) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null());
    if network == Network::Private {
        // SAFETY: this process has one thread, so its child may allocate before it executes.
        unsafe { command.pre_exec(network::make_private) };
    }
    command
}

/// Tries it in a child process, since a process cannot leave a user namespace.
fn try_private_network() -> io::Result<()> {
    let mut child = command("/proc/self/exe", Network::Private);
    child.arg("--version").stdout(Stdio::null());
    // A successful spawn is the answer, so the exit status does not matter.
    let _ = child.spawn()?.wait();
    Ok(())
}
