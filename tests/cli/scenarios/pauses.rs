//! `pause` and `resume`, and what becomes of a fault that no step ends.

use std::fs;
use std::process::Stdio;

use super::{JOIN_AND_INJECT, Own, steps};
use crate::support::{BINARY, eventually};

fn is_stopped(pid: i32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|it| it.contains("State:\tT"))
}

/// The start of a scenario whose daemon has a child, and writes that one's id to `child`.
const WITH_CHILD: &str = "set.script = 'sleep 3600 & echo $! > child; echo ready'";

fn child_is(state: &str) -> String {
    let status = "['sh', '-c', 'cat /proc/$(cat child)/status']";
    format!("{{ expect = {{ reply.run = {status}, matches = ['State:.{state}'] }} }}")
}

#[test]
fn a_pause_stops_all_processes_of_an_instance_until_it_is_resumed() {
    let (stopped, sleeping) = (child_is("T"), child_is("S"));
    Own::on_shell(&format!(
        "{WITH_CHILD}
        steps = [{{ pause = 'daemon' }}, {stopped}, {{ resume = 'daemon' }}, {sleeping}]"
    ))
    .run("")
    .passes();
}

#[test]
fn a_check_judges_a_paused_layer() {
    let paused = |then: &str| {
        Own::on_sim(&format!("steps = [{{ pause = 'scheduler' }}, {JOIN_AND_INJECT}, {then}]"))
    };
    paused("{ check = true, timeout = '200ms' }")
        .run("mem=4")
        .exits(1)
        .prints("layer=scheduler status=UNREACHABLE injected=4");
    paused("{ resume = 'scheduler' }, { check = true }").run("mem=4").passes();
    paused("{ restart = 'scheduler' }, { check = true }").run("mem=4").passes();
}

#[test]
fn after_a_failure_the_faults_end_before_the_finally_steps() {
    let own = Own::on_sim(&format!(
        "steps = [
            {JOIN_AND_INJECT}, {{ place = 'job', takes = ['mem=1'] }}, {{ pause = 'controller' }},
            {{ expect.reply.run = ['false'], timeout = '10ms' }}, {{ resume = 'controller' }},
        ]
        finally = [{{ finish = 'job' }}]"
    ));
    assert_eq!(steps(own.run("mem=4").exits(1))[4..], ["5 FAIL", "7 PASS"]);
}

#[test]
fn a_paused_instance_outlives_neither_the_run_nor_its_killing() {
    let until = |step: &str| {
        Own::on_shell(&format!("{WITH_CHILD}\nsteps = [{{ pause = 'daemon' }}, {step}]"))
    };
    until(&child_is("T")).run("").passes();

    let own = until("{ expect.reply.run = ['false'], timeout = '1h' }");
    let mut command = own.sandbox.command(BINARY);
    command.args(own.args()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let stopped = || own.sandbox.processes().iter().filter(|(pid, _)| is_stopped(*pid)).count();
    eventually("the daemon and its child are paused", || stopped() == 2);
    child.kill().unwrap();
    child.wait().unwrap();
    eventually("no process is left", || own.sandbox.processes().is_empty());
}

#[test]
fn a_kept_system_is_resumed_and_healed_and_keeps_its_proxy() {
    let own = Own::on_sim(&format!(
        "steps = [
            {{ cut = 'scheduler-controller' }}, {{ pause = 'apiserver' }}, {JOIN_AND_INJECT},
            {{ place = 'job', takes = ['mem=3'] }}, {{ check = true, layers = ['controller'] }},
        ]"
    ));
    let mut command = own.sandbox.command(BINARY);
    command.args(own.args()).args([
        "--keep-running",
        "--dir",
        "run",
        "--set",
        "used=true",
        "mem=4",
    ]);
    let done = own.sandbox.done(command.output().unwrap());
    done.passes();
    assert!(!own.sandbox.processes().iter().any(|(pid, _)| is_stopped(*pid)));
    eventually("the scheduler has heard of the job", || {
        done.read("logs/scheduler.log").contains("resource=mem value=3")
    });
    own.sandbox.resverify(["stop", "run"]).exits(0);
}
