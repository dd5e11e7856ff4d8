//! Signals at seeded random stages of a run, from its start to its last report.
//!
//! `RESVERIFY_TEST_KILLS` sets how many runs each test ends, and `RESVERIFY_TEST_SEED` when.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use resverify::{Outcome, Verdict};
use serde_json::Value;

use super::{Rig, orchestrator, pid};
use crate::support::{BINARY, eventually};

/// Within this time of the signal, nothing is left.
const PROMISE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
enum Victim {
    Command,
    Group,
    Orchestrator,
}

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().unwrap())
}

fn stubborn() -> Rig {
    Rig::new()
        .set("first", "trap '' TERM; daemon; rm daemon; serve")
        .set("app", "trap '' TERM; (sleep 3600 &); serve")
        .set("inject", "daemon; show >> app/a.log")
}

/// How far a run has got: a count of the entries in its history, and of its files and folders.
fn stage(dir: &Path) -> usize {
    let history = fs::read_to_string(dir.join("history.jsonl")).unwrap_or_default();
    history.lines().count() + fs::read_dir(dir).map_or(0, Iterator::count)
}

fn end_runs_with(signals: &[Signal]) {
    let rig = stubborn();
    let dir = rig.sandbox.dir();
    // The same programs, in a directory whose name starts with the same letters.
    let (bystander, its_dir) = (stubborn(), rig.sandbox.path("run-2"));
    let mut keep = bystander.sandbox.command(BINARY);
    keep.args(&bystander.args).arg("--keep-running").arg("--dir").arg(&its_dir);
    bystander.sandbox.done(keep.output().unwrap()).passes();
    let ids = || bystander.sandbox.processes().iter().map(|(id, _)| *id).collect::<Vec<_>>();
    let bystanders = ids();
    assert!(bystanders.len() >= 8, "{bystanders:?}");

    rig.sandbox.done(rig.command().output().unwrap()).passes();
    let last_stage = stage(&dir);

    let rng_seed = RngSeed::Fixed(setting("RESVERIFY_TEST_SEED", 1));
    let mut random = TestRunner::new(Config { rng_seed, ..Config::default() });
    let count = setting("RESVERIFY_TEST_KILLS", 12) as usize;
    let victims = [Victim::Command, Victim::Group, Victim::Orchestrator].into_iter().cycle();
    let (mut unbegun, mut complete, mut slowest) = (0, 0, Duration::ZERO);
    for (round, victim) in victims.take(count).enumerate() {
        let _ = fs::remove_dir_all(&dir);
        let signal = signals[round / 3 % signals.len()];
        // The first rounds signal at once, while the command is still starting.
        let latest = if round < 3 { 0 } else { last_stage };
        let wanted = (0..=latest).new_tree(&mut random).unwrap().current();
        let case = format!("round {round}: {signal} to the {victim:?} at stage {wanted}");

        let mut command = rig.start();
        // A run may have fewer entries than the first had.
        eventually(&case, || stage(&dir) >= wanted || dir.join("verdict.json").exists());
        match victim {
            Victim::Command => kill(pid(&command), signal).unwrap(),
            Victim::Group => killpg(pid(&command), signal).unwrap(),
            Victim::Orchestrator => eventually("there is an orchestrator, or no command", || {
                command.try_wait().unwrap().is_some()
                    || orchestrator(&command).is_some_and(|id| kill(id, signal).is_ok())
            }),
        }
        let signalled = Instant::now();
        eventually("nothing is left", || {
            let (waited, left) = (signalled.elapsed(), rig.sandbox.processes());
            let is_over = left.is_empty() && command.try_wait().unwrap().is_some();
            assert!(is_over || waited < PROMISE, "{case}: {left:?}");
            slowest = slowest.max(waited);
            is_over
        });
        let done = rig.wait(command);
        assert_eq!(ids(), bystanders, "{case}");

        let read = |name| fs::read_to_string(dir.join(name)).unwrap_or_default();
        let history = read("history.jsonl");
        let is_complete = ["check_ended", "run_ended"].iter().all(|end| history.contains(end));
        let says_pass = Verdict::from_history(&history).outcome() == Outcome::Pass
            || serde_json::from_str(&read("verdict.json"))
                .is_ok_and(|v: Value| v["result"] == "PASS")
            || done.stdout.contains("result=PASS")
            || done.code == 0;
        assert!(is_complete || !says_pass, "{case}\n{done}\n{history}");
        unbegun += usize::from(history.is_empty());
        complete += usize::from(says_pass);
    }
    println!(
        "{count} runs: {unbegun} had no history yet, {complete} had passed; \
         the slowest left a process for {slowest:?}"
    );
    bystander.sandbox.resverify(["stop".as_ref(), its_dir.as_os_str()]).exits(0);
}

#[test]
fn sigkill_at_any_moment_leaves_nothing_and_no_false_pass() {
    end_runs_with(&[Signal::SIGKILL]);
}

#[test]
fn an_interrupt_at_any_moment_leaves_nothing_and_no_false_pass() {
    end_runs_with(&[Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]);
}
