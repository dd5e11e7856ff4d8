//! `--keep-running` and `stop`.

use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::Rig;
use crate::support::{BINARY, Done, PATIENCE, Sandbox};

/// A run that was kept. Its caller read three pipes to their ends, so the keeper holds none.
fn kept() -> Rig {
    let rig = Rig::new().set("app", "daemon; serve").set("cleanup", ": > cleaned");
    let rig = rig.arg("--keep-running");
    let caller = rig.shell("{ \"$@\" 3>&1 >&4 | cat; } 4>&1");
    let output = assert_cmd::Command::from_std(caller).timeout(PATIENCE).output().unwrap();
    rig.sandbox.done(output).passes().says("resverify stop");
    assert!(!rig.sandbox.dir().join("cleaned").exists());
    rig
}

fn record(rig: &Rig) -> Value {
    serde_json::from_slice(&fs::read(rig.sandbox.dir().join("keeper.json")).unwrap()).unwrap()
}

fn ids(sandbox: &Sandbox) -> Vec<i32> {
    sandbox.processes().iter().map(|(id, _)| *id).collect()
}

/// `stop`, where processes may stay.
fn try_stop(sandbox: &Sandbox, dir: &str) -> Done {
    sandbox.done(sandbox.command(BINARY).args(["stop", dir]).output().unwrap())
}

#[test]
fn a_kept_run_holds_its_directory_until_it_is_stopped() {
    let rig = kept();
    let before = ids(&rig.sandbox);
    assert_eq!(before.len(), 5, "the keeper, two components and a daemon with its child");
    rig.sandbox.done(rig.command().output().unwrap()).errs_with("resverify stop DIR");
    assert_eq!(ids(&rig.sandbox), before);

    rig.sandbox.resverify(["stop", "run"]).exits(0).says("stopped the run").read("cleaned");
    rig.sandbox.resverify(["stop", "run"]).exits(0).says("nothing of the run");
    rig.sandbox.resverify(["check", "run"]).passes();
    rig.sandbox.resverify(["stop", "."]).exits(2).says("not the directory of a run");
}

#[test]
fn a_paused_keeper_is_stopped_too() {
    let rig = kept();
    let keeper = record(&rig)["process"]["pid"].as_i64().unwrap();
    kill(Pid::from_raw(keeper.try_into().unwrap()), Signal::SIGSTOP).unwrap();
    rig.sandbox.resverify(["stop", "run"]).exits(0);
}

#[test]
fn a_stale_copied_or_edited_record_signals_nothing() {
    let rig = kept();
    let (sandbox, real) = (&rig.sandbox, record(&rig));
    let before = ids(sandbox);
    let naming = |pid: i32, later: u64| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        let started: u64 = stat.split(' ').nth(21).unwrap().parse().unwrap();
        json!({"process": {"pid": pid, "started": started + later}, "boot": real["boot"]})
    };
    let sleeper = sandbox.processes().iter().find(|(_, line)| line.starts_with("sleep")).unwrap().0;
    sandbox.write("other/history.jsonl", "");
    for record in [real.clone(), naming(sleeper, 0), naming(sleeper, 1)] {
        sandbox.write("other/keeper.json", record.to_string());
        try_stop(sandbox, "other").exits(0).says("nothing of the run");
    }
    sandbox.write("other/keeper.json", "{");
    try_stop(sandbox, "other").exits(1).says("cannot stop");
    assert_eq!(ids(sandbox), before);
    sandbox.resverify(["stop", "run"]).exits(0);
}

#[test]
fn an_interrupted_run_is_not_kept() {
    let rig = Rig::new().set("inject", ": > waiting; sleep 3600").arg("--keep-running");
    let command = rig.start();
    rig.await_file("waiting");
    super::send(&command, Signal::SIGINT);
    rig.wait(command).exits(130);
}

#[test]
fn a_run_with_no_process_to_keep_says_so() {
    let sandbox = Sandbox::new();
    let layer =
        "[[layers]]\nname = 'l'\npoll = { run = ['cat', '{{ resource }}'], missing = 'No such' }";
    let inject = "worker.inject = { write = '{{ resource }}', text = '{{ value }}' }";
    sandbox.write("t.toml", format!("{inject}\n{layer}"));
    sandbox.run(["-t", "t.toml", "--keep-running", "a=1"]).passes().says("nothing is kept running");
}
