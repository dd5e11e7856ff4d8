//! Outputs that are closed, full or never read, and a directory that cannot be written.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::unix::fs::symlink;
use std::process::Stdio;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::signal::Signal;

use super::{Rig, send};
use crate::support::eventually;

/// A pipe in which the next write blocks.
fn full_pipe() -> (PipeReader, PipeWriter) {
    let (reader, mut writer) = io::pipe().unwrap();
    fcntl(&writer, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
    while writer.write(&[0; 4096]).is_ok() {}
    fcntl(&writer, FcntlArg::F_SETFL(OFlag::empty())).unwrap();
    (reader, writer)
}

#[test]
fn a_run_goes_on_without_its_outputs() {
    for redirection in [">&-", "2>&-", "<&- >&- 2>&-", "2> /dev/full"] {
        let rig = Rig::new();
        let done = rig.sandbox.finish(rig.shell(&format!("exec \"$@\" {redirection}")));
        assert_eq!(done.exits(0).verdict()["result"], "PASS");
    }
}

#[test]
fn a_reader_that_has_left_changes_no_exit_code() {
    for (inject, code) in [("show >> app/a.log", 0), ("show 7 >> app/a.log", 1)] {
        let rig = Rig::new().set("inject", inject).args("--grace 50ms");
        let (_, writer) = io::pipe().unwrap();
        let command = rig.command().stderr(writer.try_clone().unwrap()).stdout(writer).spawn();
        rig.wait(command.unwrap()).exits(code).verdict();
    }
}

#[test]
fn a_verdict_that_cannot_be_printed_is_no_success() {
    let rig = Rig::new();
    let done = rig.sandbox.finish(rig.shell("exec \"$@\" > /dev/full"));
    done.errs_with("cannot write to standard output");
}

#[test]
fn a_signal_ends_a_run_whose_stderr_is_never_read() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let (_reader, mut writer) = io::pipe().unwrap();
        // The cut line gets a note, which is printed while the components run.
        let inject =
            "daemon; : > waiting; await go; filler 600000 >> app/a.log; : > cut; sleep 3600";
        let rig = Rig::new().set("inject", inject);
        let stderr = writer.try_clone().unwrap();
        let command = rig.command().stdout(Stdio::null()).stderr(stderr).spawn().unwrap();
        rig.await_file("waiting");
        fcntl(&writer, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
        while writer.write(&[0]).is_ok() {}
        fcntl(&writer, FcntlArg::F_SETFL(OFlag::empty())).unwrap();
        rig.sandbox.write("run/go", "");
        rig.await_file("cut");
        send(&command, signal);
        rig.await_no_process();
        assert_eq!(rig.wait(command).verdict()["result"], "ERROR");
    }
}

#[test]
fn a_signal_ends_a_run_whose_stdout_is_never_read() {
    for keep in ["", "--keep-running"] {
        let (_reader, writer) = full_pipe();
        let rig = Rig::new().args(keep);
        let mut command = rig.command().stdout(writer).stderr(Stdio::null()).spawn().unwrap();
        rig.await_file("verdict.json");
        send(&command, Signal::SIGTERM);
        eventually("the command has ended", || command.try_wait().unwrap().is_some());
        rig.wait(command).exits(143);
    }
}

#[test]
fn a_run_that_cannot_be_recorded_is_an_error() {
    let rig = Rig::new();
    rig.sandbox.write("run/logs/old", "");
    symlink("/dev/full", rig.sandbox.dir().join("history.jsonl")).unwrap();
    let done = rig.sandbox.finish(rig.command());
    assert_eq!(done.errs_with("No space left on device").verdict()["result"], "ERROR");
}

#[test]
fn a_disk_that_fills_during_the_run_is_an_error() {
    // In blocks of 512 bytes: the history breaks off at a different entry each time.
    for blocks in 0..4 {
        let rig = Rig::new();
        let done = rig.sandbox.finish(rig.shell(&format!("ulimit -f {blocks}; exec \"$@\"")));
        done.errs_with("cannot write");
        assert_ne!(rig.sandbox.resverify(["check", "run"]).code, 0);
    }
}

#[test]
fn a_report_that_cannot_be_written_is_an_error() {
    let rig = Rig::new();
    rig.sandbox.write("run/verdict.json/in-the-way", "");
    rig.sandbox.finish(rig.command()).errs_with("cannot write").says("verdict.json");
}

#[test]
fn a_directory_that_cannot_be_made_is_an_error() {
    let rig = Rig::new();
    rig.sandbox.write("run", "");
    rig.sandbox.finish(rig.command()).errs_with("cannot use the directory");
}
