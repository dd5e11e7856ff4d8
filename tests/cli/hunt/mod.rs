//! `resverify hunt`, with fixed seeds.

mod interrupts;
mod merging;
mod real_systems;
mod sim;
mod targets;

use serde_json::Value;

use crate::support::{Done, Sandbox};

/// `args` are split at spaces.
#[track_caller]
fn hunt(sandbox: &Sandbox, args: &str) -> Done {
    sandbox.run(["hunt"].into_iter().chain(args.split_whitespace()))
}

fn findings(done: &Done) -> Vec<Value> {
    done.verdict()["hunt"]["findings"].as_array().unwrap().clone()
}

fn kinds(done: &Done) -> Vec<String> {
    let mut kinds: Vec<_> =
        findings(done).iter().map(|it| it["kind"].as_str().unwrap().to_owned()).collect();
    kinds.sort();
    kinds
}

/// The arguments of the command that the report gives for the first finding.
#[track_caller]
fn replay_arguments(done: &Done) -> Vec<String> {
    let line = done.stdout.lines().find(|line| line.contains("  replay  ")).expect("a command");
    shlex::split(line.split_once(" resverify ").unwrap().1).unwrap()
}

/// The names in the run directory.
fn entries(done: &Done) -> Vec<String> {
    let entries = done.dir.read_dir().unwrap().map(|it| it.unwrap().file_name());
    let mut names: Vec<_> = entries.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}
