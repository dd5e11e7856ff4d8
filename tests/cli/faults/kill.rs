//! Signals at seeded random stages of a run, from its start to its last report.
//!
//! `RESVERIFY_TEST_KILLS` sets how many plain runs each test ends, and `RESVERIFY_TEST_SEED` when.
//! A quarter as many hunts and attached runs are ended.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use resverify::{Outcome, Verdict};
use serde_json::Value;

use super::{Rig, orchestrator, pid, start};
use crate::support::{BINARY, Sandbox, eventually};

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

struct Round {
    number: usize,
    victim: Victim,
    stage: usize,
}

impl Victim {
    fn signal(self, command: &mut Child, signal: Signal) {
        match self {
            Self::Command => kill(pid(command), signal).unwrap(),
            Self::Group => killpg(pid(command), signal).unwrap(),
            Self::Orchestrator => eventually("there is an orchestrator, or no command", || {
                command.try_wait().unwrap().is_some()
                    || orchestrator(command).is_some_and(|id| kill(id, signal).is_ok())
            }),
        }
    }
}

/// The first quarter signal at once, while the command is still starting, but no more than three.
fn rounds(count: usize, last_stage: usize) -> impl Iterator<Item = Round> {
    let rng_seed = RngSeed::Fixed(setting("RESVERIFY_TEST_SEED", 1));
    let mut random = TestRunner::new(Config { rng_seed, ..Config::default() });
    let victims = [Victim::Command, Victim::Group, Victim::Orchestrator].into_iter().cycle();
    victims.take(count).enumerate().map(move |(number, victim)| {
        let latest = if number < (count / 4).min(3) { 0 } else { last_stage };
        Round { number, victim, stage: (0..=latest).new_tree(&mut random).unwrap().current() }
    })
}

/// Says how long that took.
fn await_nothing_left(sandbox: &Sandbox, command: &mut Child, case: &str) -> Duration {
    let signalled = Instant::now();
    eventually("nothing is left", || {
        let (waited, left) = (signalled.elapsed(), sandbox.processes());
        let is_over = left.is_empty() && command.try_wait().unwrap().is_some();
        assert!(is_over || waited < PROMISE, "{case}: {left:?}");
        is_over
    });
    signalled.elapsed()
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

fn command_in(sandbox: &Sandbox, args: &str) -> Command {
    let mut command = sandbox.command(BINARY);
    command.args(args.split(' '));
    command
}

fn runs_of_hunt(sandbox: &Sandbox) -> impl Iterator<Item = PathBuf> {
    let folders = |dir: PathBuf| dir.read_dir().into_iter().flatten().flatten().map(|it| it.path());
    folders(sandbox.dir()).flat_map(folders)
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

    let count = setting("RESVERIFY_TEST_KILLS", 12) as usize;
    let (mut unbegun, mut complete, mut slowest) = (0, 0, Duration::ZERO);
    for Round { number, victim, stage: wanted } in rounds(count, last_stage) {
        let _ = fs::remove_dir_all(&dir);
        let signal = signals[number / 3 % signals.len()];
        let case = format!("round {number}: {signal} to the {victim:?} at stage {wanted}");

        let mut command = rig.start();
        // A run may have fewer entries than the first had.
        eventually(&case, || stage(&dir) >= wanted || dir.join("verdict.json").exists());
        victim.signal(&mut command, signal);
        slowest = slowest.max(await_nothing_left(&rig.sandbox, &mut command, &case));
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

#[test]
fn sigkill_at_any_moment_of_a_hunt_leaves_nothing_and_no_pass() {
    // The runs before the first trial have about half as many entries.
    const LAST_STAGE: usize = 600;
    let count = setting("RESVERIFY_TEST_KILLS", 12) as usize / 4;
    let mut slowest = Duration::ZERO;
    for Round { number, victim, stage: wanted } in rounds(count, LAST_STAGE) {
        let (sandbox, case) =
            (Sandbox::new(), format!("seed {number}: the {victim:?} at stage {wanted}"));
        let mut hunt = sandbox.command(BINARY);
        hunt.args(["hunt", "--dir", "run", "--for", "1h", "--seed", &number.to_string()]);
        let (mut hunt, mut stages) = (start(hunt), HashMap::new());
        eventually(&case, || {
            for trial in runs_of_hunt(&sandbox) {
                // Its folder goes when it has passed.
                let latest = stages.entry(trial.clone()).or_default();
                *latest = stage(&trial).max(*latest);
            }
            stages.values().sum::<usize>() >= wanted
        });
        victim.signal(&mut hunt, Signal::SIGKILL);
        slowest = slowest.max(await_nothing_left(&sandbox, &mut hunt, &case));
        let done = sandbox.done(hunt.wait_with_output().unwrap());
        assert_ne!(done.code, 0, "{case}\n{done}");
        assert_ne!(sandbox.resverify(["check", "run"]).code, 0, "{case}\n{done}");
    }
    println!("{count} hunts: the slowest left a process for {slowest:?}");
}

/// The runs of the test above are so short that they would soon end by themselves.
#[test]
fn sigkill_of_a_hunt_ends_a_run_that_would_go_on_for_an_hour() {
    for Round { victim, .. } in rounds(3, 0) {
        let (sandbox, case) = (Sandbox::new(), format!("the {victim:?}"));
        let mut hunt = sandbox.command(BINARY);
        hunt.args(["hunt", "--dir", "run", "--settle", "1h"]);
        let mut hunt = start(hunt);
        let is_checking = |run: PathBuf| {
            fs::read_to_string(run.join("history.jsonl"))
                .is_ok_and(|it| it.contains("check_started"))
        };
        eventually(&case, || runs_of_hunt(&sandbox).any(is_checking));
        victim.signal(&mut hunt, Signal::SIGKILL);
        await_nothing_left(&sandbox, &mut hunt, &case);
    }
}

#[test]
fn sigkill_at_any_moment_of_an_attached_run_leaves_the_system_as_it_was() {
    let sandbox = Sandbox::new();
    let command = |args| command_in(&sandbox, args);
    let finish = |args| sandbox.done(command(args).output().unwrap());
    finish("--keep-running --dir kept --settle 0 mem=8").passes();
    let steps = "{ worker = 'join' }, { pause = 'apiserver' }, { inject = 'given' }, \
                 { restart = 'scheduler' }, { resume = 'apiserver' }, { check = true }";
    sandbox.write("steps.toml", format!("steps = [{steps}]"));
    let (attach, dir) = ("--attach kept -s steps.toml --dir run", sandbox.dir());
    finish(attach).passes();
    let (last_stage, usual) = (stage(&dir), sandbox.processes().len());

    let count = setting("RESVERIFY_TEST_KILLS", 12) as usize / 4;
    for Round { number, stage: wanted, .. } in rounds(count, last_stage) {
        let _ = fs::remove_dir_all(&dir);
        let case = format!("round {number}, at stage {wanted}");
        let mut attached = start(command(attach));
        eventually(&case, || stage(&dir) >= wanted || dir.join("verdict.json").exists());
        // The keeper is its orchestrator, and must live on.
        Victim::Group.signal(&mut attached, Signal::SIGKILL);
        attached.wait().unwrap();
        finish("--attach kept --strict").passes();
        assert_eq!(sandbox.processes().len(), usual, "{case}: {:?}", sandbox.processes());
        let history = fs::read_to_string(dir.join("history.jsonl")).unwrap_or_default();
        let says_pass = Verdict::from_history(&history).outcome() == Outcome::Pass;
        assert!(history.contains("check_ended") || !says_pass, "{case}\n{history}");
    }
    println!("{count} attached runs");
    sandbox.resverify(["stop", "kept"]).exits(0);
}

#[test]
fn a_client_that_died_while_the_keeper_was_busy_does_not_keep_the_next_out() {
    let sandbox = Sandbox::new();
    let command = |args| command_in(&sandbox, args);
    sandbox.done(command("--keep-running --dir kept --settle 0").output().unwrap()).passes();
    let record = fs::read_to_string(sandbox.path("kept/keeper.json")).unwrap();
    let record: Value = serde_json::from_str(&record).unwrap();
    let keeper = nix::unistd::Pid::from_raw(record["process"]["pid"].as_i64().unwrap() as i32);
    let attach = || {
        let client = start(command("--attach kept"));
        let about = Path::new("/proc").join(client.id().to_string());
        // It makes its event loop once it is connected, and sleeps there once its request is sent.
        eventually("it waits for the keeper", || {
            let mut open = about.join("fd").read_dir().unwrap().flatten();
            open.any(|fd| {
                fd.path().read_link().is_ok_and(|it| it.ends_with("anon_inode:[eventpoll]"))
            }) && fs::read_to_string(about.join("stat")).unwrap().contains(") S ")
        });
        client
    };

    kill(keeper, Signal::SIGSTOP).unwrap();
    let mut first = attach();
    Victim::Group.signal(&mut first, Signal::SIGKILL);
    first.wait().unwrap();
    let second = attach();
    kill(keeper, Signal::SIGCONT).unwrap();
    sandbox.done(second.wait_with_output().unwrap()).passes();
    sandbox.resverify(["stop", "kept"]).exits(0);
}
