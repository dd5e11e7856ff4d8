//! Signals to the command and to its orchestrator, at moments that a test chooses.

use std::fs;

use nix::sys::signal::{Signal, kill, killpg};

use super::{Rig, orchestrator, pid, send, start};
use crate::support::{Sandbox, eventually};

const HANG: &str = "daemon; : > waiting; sleep 3600";
const FINALLY: &str =
    "[[finally]]\ndo = { run = ['sh', '-c', ': > finally; sleep 3600'], timeout = '1h' }";

fn hanging() -> Rig {
    Rig::new().set("inject", HANG).set("cleanup", ": > cleaned")
}

#[test]
fn an_interrupt_ends_the_run_with_its_reports_and_its_clean_up() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT] {
        let rig = hanging();
        // The tests themselves may run under `nohup`.
        let command = start(rig.shell("exec env --default-signal=HUP \"$@\""));
        rig.await_file("waiting");
        killpg(pid(&command), signal).unwrap();
        let done = rig.wait(command);
        assert_eq!(done.exits(128 + signal as i32).verdict()["result"], "ERROR");
        done.read("cleaned");
    }
}

#[test]
fn a_hangup_is_ignored_under_nohup() {
    let rig = Rig::new().set("inject", ": > waiting; await go; show >> app/a.log");
    let command = start(rig.shell("trap '' HUP; exec \"$@\""));
    rig.await_file("waiting");
    send(&command, Signal::SIGHUP);
    rig.sandbox.write("run/go", "");
    rig.wait(command).passes();
}

#[test]
fn further_interrupts_cut_the_last_steps_and_the_clean_up_short() {
    let rig = hanging().steps(FINALLY).set("cleanup", ": > cleaning; sleep 3600");
    let rig = rig.edit("cleanup = {", "cleanup = { timeout = '1h',");
    let mut command = rig.start();
    rig.await_file("waiting");
    send(&command, Signal::SIGINT);
    rig.await_file("finally");
    eventually("the command has ended", || {
        send(&command, Signal::SIGINT);
        command.try_wait().unwrap().is_some()
    });
    rig.wait(command)
        .exits(130)
        .says("the `finally` steps were cut short")
        .says("clean-up was cut");
}

#[test]
fn a_killed_command_leaves_no_component_to_wait_for_its_last_steps_or_its_clean_up() {
    let rig = hanging().steps(FINALLY).set("cleanup", ": > cleaning; await go");
    let mut command = rig.start();
    rig.await_file("waiting");
    send(&command, Signal::SIGKILL);
    command.wait().unwrap();
    rig.await_file("cleaning");
    assert!(!rig.sandbox.processes().iter().any(|(_, line)| line.starts_with("sleep 3600")));
    rig.sandbox.write("run/go", "");
    rig.await_no_process();
    assert_eq!(rig.wait(command).verdict()["result"], "ERROR");
}

#[test]
fn the_guardian_reports_and_cleans_up_for_an_orchestrator_that_dies() {
    for signal in [Signal::SIGKILL, Signal::SIGABRT] {
        let rig =
            hanging().set("cleanup", "sleep 3600 & echo $TOKEN $PASSWORD | tee cleaned; exit 1");
        let rig = rig.set("password", "open-sesame");
        let command = start(rig.shell("ulimit -c 0; exec \"$@\""));
        rig.await_file("waiting");
        kill(orchestrator(&command).unwrap(), signal).unwrap();
        let done = rig.wait(command);
        done.errs_with(&format!("the orchestrator died (killed by {signal})"));
        assert_eq!(done.says("clean-up failed").verdict()["result"], "ERROR");
        assert!(done.read("cleaned").split_whitespace().all(|word| !done.stderr.contains(word)));
    }
}

#[test]
fn a_paused_orchestrator_is_woken_to_end_the_run() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let rig = hanging();
        let mut command = rig.start();
        rig.await_file("waiting");
        kill(orchestrator(&command).unwrap(), Signal::SIGSTOP).unwrap();
        send(&command, signal);
        rig.await_no_process();
        command.wait().unwrap();
    }
}

#[test]
fn the_children_of_a_shell_that_became_resverify_are_left_alone() {
    // One stays a child. The other is orphaned during the run, in a session of its own.
    let script = "exec 3>&1 4>&2 > /dev/null 2>&1; export RESVERIFY_TEST_SANDBOX=$THEIRS; \
                  sleep 3600 3>&- 4>&- & \
                  sh do.sh 'await run/waiting; daemon' 3>&- 4>&- & \
                  RESVERIFY_TEST_SANDBOX=$TMPDIR exec \"$@\" >&3 2>&4";
    for signal in [None, Some(Signal::SIGTERM), Some(Signal::SIGKILL)] {
        let rig = Rig::new().set("inject", "daemon; : > waiting; await go; show >> app/a.log");
        let theirs = Sandbox::new();
        let mut shell = rig.shell(script);
        shell.env("THEIRS", theirs.path("").components().as_path());
        let command = start(shell);
        let sleepers = || {
            let all = theirs.processes();
            (all.len() == 3 && all.iter().all(|(_, line)| line == "sleep 3600 ")).then_some(all)
        };
        eventually("the shell's children have settled", || sleepers().is_some());
        match signal {
            Some(signal) => send(&command, signal),
            None => fs::write(rig.sandbox.dir().join("go"), "").unwrap(),
        }
        rig.await_no_process();
        let code = signal.map_or(0, |signal| if signal == Signal::SIGKILL { -1 } else { 143 });
        rig.wait(command).exits(code);
        for (pid, _) in sleepers().expect("a stranger was ended") {
            kill(nix::unistd::Pid::from_raw(pid), Signal::SIGKILL).unwrap();
        }
    }
}
