//! Measures what resverify costs beyond the system under test.
//!
//! Each figure stands beside a floor that is taken in the same run. `cargo bench` runs all but
//! the hunts, and `cargo bench -- NAME...` the named ones.

mod growth;
mod history;
mod hunt;
mod kubernetes;
mod logs;
mod measure;
mod proxy;
mod release;
mod sim;
mod slurm;

use std::process::{Command, ExitCode};

use measure::Result;

type Benchmark = fn() -> Result<()>;

const ALL: [(&str, Benchmark); 19] = [
    ("sim", sim::run),
    ("parallel", sim::parallel),
    ("latency", logs::latency),
    ("delay", sim::delay),
    ("big-log", logs::big_log),
    ("check", history::run),
    ("slurm", slurm::run),
    ("kubernetes", kubernetes::one_worker),
    ("attach", kubernetes::attach),
    ("workers", kubernetes::many_workers),
    ("proxy", proxy::run),
    ("table", growth::table),
    ("json", growth::json),
    ("replies", growth::replies),
    ("lines", growth::lines),
    ("template", growth::template),
    ("checks", growth::checks),
    ("release-sim", release::sim),
    ("release-real", release::real_systems),
];

/// They take hours together, so they run only by name.
const HUNTS: [(&str, Benchmark); 7] = [
    ("hunt-rate", hunt::rate),
    ("hunt-sim", hunt::sim),
    ("hunt-healthy", hunt::healthy),
    ("hunt-kubernetes", hunt::kubernetes),
    ("hunt-kubernetes-1.18", hunt::old_kubernetes),
    ("hunt-kubernetes-ha", hunt::kubernetes_ha),
    ("hunt-slurm", hunt::slurm),
];

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let done = match &args[..] {
        [role, file] if role == history::PARSE => history::parse(file.as_ref()),
        names => run(names),
    };
    done.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(names: &[String]) -> Result<()> {
    let known = Vec::from_iter(ALL.iter().chain(&HUNTS).map(|(name, _)| *name));
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(format!("unknown benchmark `{name}`: use one of {}", known.join(", ")).into());
    }
    let named = ALL.iter().chain(&HUNTS).filter(|(name, _)| names.iter().any(|it| it == name));
    match &Vec::from_iter(named.chain(ALL.iter().filter(|_| names.is_empty())))[..] {
        [(name, benchmark)] => benchmark().map_err(|error| format!("{name}: {error}").into()),
        // Each gets a process of its own, since a child's peak memory includes its parent's.
        several => several.iter().try_for_each(|(name, _)| {
            let status = Command::new(std::env::current_exe()?).arg(name).status()?;
            if status.success() { Ok(()) } else { Err(format!("{name} has failed").into()) }
        }),
    }
}
