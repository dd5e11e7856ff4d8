//! A hunt that is interrupted or killed.

use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{entries, findings};
use crate::faults::{orchestrator, pid};
use crate::support::{BINARY, Done, Sandbox, eventually};

fn start(sandbox: &Sandbox, args: &str) -> Child {
    let mut command = sandbox.command(BINARY);
    command.args(["hunt", "--dir", "run", "--seed", "1", "--for", "1h"]).args(args.split(' '));
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn end(sandbox: &Sandbox, process: Pid, hunt: Child, signal: Signal) -> Done {
    kill(process, signal).unwrap();
    let done = sandbox.done(hunt.wait_with_output().unwrap());
    eventually("no process is left", || sandbox.processes().is_empty());
    done
}

#[test]
fn an_interrupt_keeps_the_best_scenario_so_far() {
    let sandbox = Sandbox::new();
    // With `--keep-going` it cannot end by itself first.
    let hunt = start(&sandbox, "--keep-going --timeout 1s --set fault=controller:freeze mem=8");
    eventually("there is a finding", || sandbox.path("run/findings/1/trial.toml").exists());
    let done = end(&sandbox, pid(&hunt), hunt, Signal::SIGINT);
    assert!(!findings(done.exits(130)).is_empty(), "{done}");
    sandbox.resverify(super::replay_arguments(&done)).prints(" result=FAIL\n");
    assert_eq!(
        sandbox.resverify(["check", "run", "--format", "json"]).stdout,
        done.read("verdict.json")
    );
}

#[test]
fn a_sigkill_leaves_no_process_and_no_trial() {
    kill_during_a_pause(pid);
}

#[test]
fn nor_does_one_of_the_orchestrator() {
    kill_during_a_pause(|hunt| orchestrator(hunt).unwrap());
}

fn kill_during_a_pause(process: fn(&Child) -> Pid) {
    let sandbox = Sandbox::new();
    let hunt = start(&sandbox, "--only pause,cut");
    eventually("an instance is paused", || {
        let stat = |(pid, _): (i32, _)| std::fs::read_to_string(format!("/proc/{pid}/stat")).ok();
        sandbox.processes().into_iter().filter_map(stat).any(|stat| stat.contains(") T "))
    });
    let done = end(&sandbox, process(&hunt), hunt, Signal::SIGKILL);
    assert_eq!(done.verdict()["result"], "ERROR");
    assert_eq!(entries(&done), ["history.jsonl", "junit.xml", "report.html", "verdict.json"]);
}
