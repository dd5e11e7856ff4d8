//! How soon hunts find what there is to find, and whether they find what is not there.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::{env, thread};

use serde_json::Value;

use crate::measure::{BINARY, Result, Started, percentile};

/// Each fault of `sim` that loses a value, and that one injection does not show.
const FAULTS: [&str; 15] = [
    "controller:freeze",
    "scheduler:add",
    "apiserver:reorder",
    "scheduler:linger",
    "apiserver:forget",
    "controller:inherit",
    "scheduler:revive",
    "apiserver:swap",
    "scheduler:deaf",
    "apiserver:no-ping",
    "scheduler:missed-leave",
    "apiserver:rewind",
    "controller:torn",
    "scheduler:stale-total",
    "scheduler:forget-jobs",
];

/// A hunt for one fault spends most of its time waiting for the lost value.
const HUNTS_FOR_EACH_CORE: usize = 3;

pub fn sim() -> Result<()> {
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let work = Mutex::new(FAULTS.iter().flat_map(|fault| (1..=10).map(move |seed| (*fault, seed))));
    let next = || work.lock().ok()?.next();
    let take_turns = || {
        let hunts = std::iter::from_fn(next);
        Vec::from_iter(
            hunts.map(|(fault, seed)| (fault, find(fault, seed).map_err(|it| it.to_string()))),
        )
    };
    let results: Vec<_> = thread::scope(|scope| {
        let threads =
            Vec::from_iter((0..HUNTS_FOR_EACH_CORE * cores).map(|_| scope.spawn(take_turns)));
        threads.into_iter().flat_map(|thread| thread.join().unwrap_or_default()).collect()
    });
    println!("fault                   found  trials: median  most  steps: most  replays");
    for fault in FAULTS {
        let own = results.iter().filter(|(name, _)| *name == fault).map(|(_, it)| it.clone());
        let found: Vec<_> =
            own.collect::<std::result::Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        let trials: Vec<_> = found.iter().map(|it| it.trial).collect();
        if trials.is_empty() {
            println!("{fault:22}      0");
            continue;
        }
        println!(
            "{fault:22}  {:5}  {:14}  {:4}  {:11}  {:7}",
            found.len(),
            percentile(trials.clone(), 50),
            percentile(trials, 100),
            percentile(found.iter().map(|it| it.steps).collect(), 100),
            found.iter().filter(|it| it.replays).count(),
        );
    }
    Ok(())
}

#[derive(Clone)]
struct Found {
    trial: f64,
    steps: f64,
    /// Its scenario fails with the fault, and passes without it.
    replays: bool,
}

fn find(fault: &str, seed: u32) -> Result<Option<Found>> {
    let (name, set) = (format!("{}-{seed}", fault.replace(':', "-")), format!("fault={fault}"));
    let record =
        hunt(&name, &["--trials", "1000", "--seed", &seed.to_string(), "--set", &set], None)?;
    let finding = &record["findings"][0];
    let Some((trial, steps)) = finding["trial"].as_f64().zip(finding["steps"].as_f64()) else {
        return Ok(None);
    };
    let replay = |set: &str| -> Result<_> {
        let mut command = Command::new(BINARY);
        command
            .args(["--error-exit", "3", "--set", set, "--dir"])
            .arg(folder(&name).join("replay"));
        command.arg("-s").arg(folder(&name).join("findings/1/scenario.toml"));
        Ok(command.output()?.status.code())
    };
    Ok(Some(Found {
        trial,
        steps,
        replays: [replay(&set)?, replay("fault=")?] == [Some(1), Some(0)],
    }))
}

pub fn healthy() -> Result<()> {
    let busy = || Command::new("sh").args(["-c", "while :; do :; done"]).spawn().map(Started);
    let _loops = [busy()?, busy()?];
    report("healthy", &["--trials", "2000", "--seed", "1", "--keep-going"], None)
}

pub fn rate() -> Result<()> {
    report("rate-sim", &["--seed", "1"], None)?;
    report("rate-kubernetes", &["-t", "kubernetes", "--seed", "1", "--for", "90s"], None)
}

pub fn kubernetes() -> Result<()> {
    with_three_seeds("kubernetes", &["-t", "kubernetes", "--trials", "100"], None)
}

pub fn old_kubernetes() -> Result<()> {
    let name = "RESVERIFY_TEST_KUBERNETES_VERSIONS";
    let versions = env::var_os(name).ok_or(format!("set {name}, as for the tests"))?;
    let programs = Path::new(&versions).join("1.18/bin");
    with_three_seeds("kubernetes-1.18", &["-t", "kubernetes", "--for", "5m"], Some(&programs))
}

pub fn kubernetes_ha() -> Result<()> {
    with_three_seeds("kubernetes-ha", &["-t", "kubernetes-ha", "--for", "10m"], None)
}

pub fn slurm() -> Result<()> {
    with_three_seeds("slurm", &["-t", "slurm", "--for", "10m"], None)
}

fn with_three_seeds(name: &str, args: &[&str], programs: Option<&Path>) -> Result<()> {
    ["1", "2", "3"].into_iter().try_for_each(|seed| {
        report(
            &format!("{name}-{seed}"),
            &[args, &["--keep-going", "--seed", seed]].concat(),
            programs,
        )
    })
}

fn report(name: &str, args: &[&str], programs: Option<&Path>) -> Result<()> {
    let record = hunt(name, args, programs)?;
    let seconds = |micros: &Value| micros.as_f64().unwrap_or_default() / 1e6;
    let rate = 60.0 * record["trials"].as_f64().unwrap_or_default() / seconds(&record["search_us"]);
    let (trials, judged, folder) = (&record["trials"], &record["judged"], folder(name));
    println!(
        "{name}: {trials} trials, {judged} judged, {rate:.0} a minute, in {}",
        folder.display()
    );
    for it in record["findings"].as_array().into_iter().flatten() {
        println!(
            "  {} {}: trial {} after {:.0} s, {} steps of {}, {} of {} replays",
            it["kind"],
            it["operations"],
            it["trial"],
            seconds(&it["found_us"]),
            it["steps"],
            it["trial_steps"],
            it["replays"]["failed"],
            it["replays"]["made"],
        );
    }
    Ok(())
}

/// The `hunt` of its verdict. `programs` goes first on PATH.
fn hunt(name: &str, args: &[&str], programs: Option<&Path>) -> Result<Value> {
    let path = env::var_os("PATH").unwrap_or_default();
    let path =
        env::join_paths(programs.map(PathBuf::from).into_iter().chain(env::split_paths(&path)))?;
    let mut command = Command::new(BINARY);
    command.args(["hunt", "-q", "--format", "json", "--dir"]).arg(folder(name)).args(args);
    let output = command.env("PATH", path).stdin(Stdio::null()).output()?;
    let mut verdict: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    if !matches!(verdict["result"].as_str(), Some("PASS" | "FAIL")) {
        return Err(format!("{name}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(verdict["hunt"].take())
}

/// It is kept, since a finding needs explaining.
fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("hunts").join(name)
}
