//! `finally` steps run on every path, and the steps after a failed one do not.

use std::fs;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Own, steps};
use crate::support::{BINARY, Done, eventually};

const MET: &str = "{ expect = { log = 'daemon', matches = ['ready'] } }";
const UNMET: &str = "{ expect = { log = 'daemon', matches = ['never'] }, timeout = '10ms' }";
const MARK: &str = "{ do = { write = 'cleaned', text = '' } }";

/// Says that it has begun, and lasts until there is a file `go`.
const WAIT: &str =
    "{ do.run = ['sh', '-c', 'touch waiting; until [ -e go ]; do sleep 0.01; done'] }";

fn scenario(steps: &str, finally: &str) -> Own {
    Own::on_shell(&format!("steps = [{steps}]\nfinally = [{finally}]"))
}

/// Sends SIGINT during [`WAIT`], and calls `then` with the run's process.
fn interrupted(own: &Own, then: impl FnOnce(Pid)) -> Done {
    let dir = own.sandbox.dir();
    let mut command = own.sandbox.command(BINARY);
    command.args(own.args()).arg("--dir").arg(&dir).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = command.spawn().unwrap();
    let pid = Pid::from_raw(child.id() as i32);
    eventually("the step has begun", || dir.join("waiting").exists());
    kill(pid, Signal::SIGINT).unwrap();
    then(pid);
    let done = own.sandbox.done(child.wait_with_output().unwrap());
    assert_eq!(own.sandbox.processes(), []);
    assert_eq!(done.exits(130).verdict()["result"], "ERROR");
    done
}

fn await_notice(own: &Own) {
    let history = || fs::read_to_string(own.sandbox.dir().join("history.jsonl")).unwrap();
    eventually("the signal has arrived", || history().contains("another signal ends them"));
}

#[test]
fn they_follow_a_pass_a_failure_and_an_error() {
    let cases = [
        (MET, "PASS", &["1 PASS", "2 PASS", "3 PASS"][..]),
        (UNMET, "FAIL", &["1 FAIL", "3 PASS"]),
        ("{ do.run = ['false'] }", "ERROR", &["1 ERROR", "3 PASS"]),
        ("{ do.run = ['sleep', 'infinity'], timeout = '10ms' }", "ERROR", &["1 ERROR", "3 PASS"]),
    ];
    for (first, result, taken) in cases {
        let own = scenario(&format!("{first}, {MET}"), MARK);
        let done = own.run("");
        assert_eq!(done.verdict()["result"], result, "{done}");
        assert_eq!(steps(&done), taken);
        assert!(done.dir.join("cleaned").exists());
    }
}

#[test]
fn they_follow_a_deployment_that_fails() {
    let own = scenario(MET, MARK);
    let done = own.run("--set script=exit");
    assert_eq!(steps(done.errs_with("deployment failed at step daemon")), ["2 PASS"]);
}

#[test]
fn one_that_fails_is_an_error_and_stops_no_other() {
    let own = scenario(MET, &format!("{{ name = 'tidy', do.run = ['false'] }}, {MARK}"));
    let done = own.run("");
    assert_eq!(steps(done.errs_with("step 2 (tidy) failed")), ["1 PASS", "2 ERROR", "3 PASS"]);
}

#[test]
fn undoing_what_was_never_done_does_not_hide_the_failure() {
    let later = "{ worker = 'join' }, { start = 'daemon', as = 'second' }";
    let undo = "{ worker = 'leave' }, { stop = 'second' }";
    let own = scenario(&format!("{UNMET}, {later}"), undo);
    assert_eq!(steps(own.run("").prints("result=FAIL")), ["1 FAIL"]);
    let own = scenario(&format!("{MET}, {later}"), undo);
    assert_eq!(steps(own.run("").passes()).len(), 5);
}

#[test]
fn they_follow_an_interruption() {
    let own = scenario(&format!("{WAIT}, {MET}"), MARK);
    assert_eq!(steps(&interrupted(&own, |_| {})), ["1 ERROR", "3 PASS"]);
}

#[test]
fn a_first_signal_among_them_lets_them_finish() {
    let own = scenario(MET, &format!("{WAIT}, {MARK}"));
    let done = interrupted(&own, |_| {
        await_notice(&own);
        own.sandbox.write("run/go", "");
    });
    assert_eq!(steps(&done), ["1 PASS", "2 PASS", "3 PASS"]);
}

#[test]
fn a_second_signal_ends_them() {
    let own = scenario(MET, &format!("{WAIT}, {MARK}"));
    let done = interrupted(&own, |pid| {
        await_notice(&own);
        // The same signal so soon would be taken for an echo of the first.
        kill(pid, Signal::SIGTERM).unwrap();
    });
    assert_eq!(steps(done.says("cut short")), ["1 PASS", "2 ERROR"]);
}
