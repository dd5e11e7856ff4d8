//! The run and all its processes are stopped for longer than any of its time limits.

use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Rig, notes};
use crate::support::eventually;

const LIMIT: Duration = Duration::from_secs(3);

/// Stops everything once `waiting` exists, and lets the target go on after resverify has.
/// resverify must not be starting a command then: SIGSTOP would not stop its other threads.
fn stand_still(rig: Rig) {
    let command = rig.start();
    rig.await_file("waiting");
    let mut stopped = Vec::new();
    // Twice, for a process that was forked meanwhile.
    for (pid, _) in [rig.sandbox.processes(), rig.sandbox.processes()].concat() {
        stopped.extend(kill(Pid::from_raw(pid), Signal::SIGSTOP).map(|()| Pid::from_raw(pid)));
    }
    let began = Instant::now();
    eventually("the limit has passed", || began.elapsed() > LIMIT);
    for pid in stopped {
        let _ = kill(pid, Signal::SIGCONT);
    }
    rig.sandbox.write("run/go", "");
    let done = rig.wait(command);
    assert!(notes(done.passes()).contains("stood still"), "{done}");
}

#[test]
fn a_standstill_does_not_count_towards_a_layers_timeout() {
    let app = "echo ready; checking; : > waiting; await go; show 16; serve";
    stand_still(Rig::new().set("app", app).set("inject", ":").args("--timeout 3s"));
}

#[test]
fn nor_towards_the_time_of_an_action() {
    let rig = Rig::new().set("inject", ": > waiting; await go; show >> app/a.log");
    stand_still(rig.edit("[worker.inject]", "[worker.inject]\ntimeout = '3s'"));
}

#[test]
fn nor_towards_that_of_a_start() {
    stand_still(Rig::new().set("app", ": > waiting; await go; serve").edit("\"1h\"", "'3s'"));
}
