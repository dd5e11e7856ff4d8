//! `--parallel`: runs side by side, each in processes of its own.

use std::fs;

use nix::sys::signal::{Signal, kill};
use serde_json::Value;

use super::{Rig, orchestrator, send};
use crate::support::{BINARY, Done, Sandbox, repository, run};

/// Three runs at once, each of which hangs in its injection with a daemon started.
fn three_hanging() -> Rig {
    let rig = Rig::new().set("inject", "daemon; : > waiting; sleep 3600");
    rig.set("cleanup", ": > cleaned").args("--repeat 4 -j 3")
}

fn await_all_three(rig: &Rig) {
    (1..=3).for_each(|round| rig.await_file(&format!("round-{round}/waiting")));
}

fn assert_ended_well(rig: &Rig) {
    let dir = rig.sandbox.dir();
    for folder in ["round-1", "round-2", "round-3", "."].map(|name| dir.join(name)) {
        let verdict: Value =
            serde_json::from_slice(&fs::read(folder.join("verdict.json")).unwrap()).unwrap();
        assert_eq!(verdict["result"], "ERROR");
        assert_eq!(folder.join("cleaned").exists(), folder != dir.join("."), "{folder:?}");
    }
    assert!(!dir.join("round-4").exists());
}

#[test]
fn the_lines_are_those_of_one_run_after_another() {
    let args = "-q --grace 100ms --matrix fault=scheduler:wrap,,apiserver:scale:mem -s default -s update mem=1.5";
    let [serial, parallel] = [1, 4].map(|count| run(&format!("{args} -j {count}")));
    assert_eq!(serial.exits(1).failures().len(), 4, "{serial}");
    assert_eq!(parallel.exits(1).stdout, serial.stdout);
}

#[test]
fn runs_overlap_and_are_told_in_their_order_though_they_end_in_another() {
    let first = "await ../inject-2/verdict.json; show >> app/a.log";
    let done =
        Rig::new().arg(format!("--matrix=inject={first},show >> app/a.log")).args("-j 2").run();
    let told = |done: &Done| -> Vec<_> {
        done.stderr
            .lines()
            .filter_map(|line| Some(line.split_once("] run ")?.1.to_owned()))
            .collect()
    };
    assert_eq!(told(done.passes())[1..], ["1 of 2, inject-1: PASS", "2 of 2, inject-2: PASS"]);
}

#[test]
fn an_interrupt_reaches_every_run_and_starts_no_more() {
    let rig = three_hanging();
    let command = rig.start();
    await_all_three(&rig);
    send(&command, Signal::SIGINT);
    rig.wait(command).exits(130).says("1 of 4 runs were not made");
    assert_ended_well(&rig);
}

#[test]
fn every_run_cleans_up_if_the_command_or_its_orchestrator_is_killed() {
    for kills_orchestrator in [false, true] {
        let rig = three_hanging();
        let command = rig.start();
        await_all_three(&rig);
        match kills_orchestrator {
            true => kill(orchestrator(&command).unwrap(), Signal::SIGKILL).unwrap(),
            false => send(&command, Signal::SIGKILL),
        }
        rig.await_no_process();
        assert_ne!(rig.wait(command).code, 0);
        assert_ended_well(&rig);
    }
}

#[test]
fn a_target_that_is_edited_between_two_runs_is_an_error() {
    let inject =
        "echo '[vars.added]' >> ../../target.toml; echo 'default = 1' >> ../../target.toml";
    let first = format!("{inject}; show >> app/a.log");
    let second = "await ../inject-1/verdict.json; show >> app/a.log";
    let rig = Rig::new().arg(format!("--matrix=inject={first},{second},show >> app/a.log"));
    let rig = rig.args("-j 2");
    rig.wait(rig.start()).exits(1).says("edited after the command began run=inject-3");
}

#[test]
fn a_scenario_from_a_pipe_is_refused() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("sh");
    let scenario = repository("src/config/default_scenario.toml");
    command.args(["-c", "cat \"$1\" | \"$0\" -s /dev/stdin --repeat 2 -j 2", BINARY]).arg(scenario);
    sandbox.finish(command).is_refused("`--parallel` cannot read /dev/stdin again");
}
