//! A line that cannot be written may be the one with the wrong value.

use std::fs;
use std::os::unix::fs::symlink;

use super::{READY, Rig};
use crate::support::{BINARY, Done, eventually};

/// Runs with a disk of 1 MiB, which is gone afterwards.
fn on_a_small_disk(rig: &Rig) -> Done {
    let script = "mkdir run && mount -t tmpfs -o size=1m none run && exec \"$@\" --dir run";
    let mut command = rig.sandbox.command("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script, "sh", BINARY]).args(&rig.args);
    rig.sandbox.finish(command)
}

#[test]
#[ignore = "needs root or user namespaces, to mount a small disk"]
fn output_that_is_lost_to_a_full_disk_is_an_error() {
    // The long line uses up the room in the log's last block. The pipe holds less than that, so
    // the log has been written to by the time that the disk is freed.
    let app = "echo ready; await go; cat /dev/zero > fill 2>&-; filler 400000; echo; show 7; \
               rm fill; echo; show 16; exec sleep 3600";
    let rig = Rig::new().set("app", app).set("inject", ": > go");
    on_a_small_disk(&rig).errs_with("lost: cannot write");
}

#[test]
#[ignore = "needs root or user namespaces, to mount a small disk"]
fn a_full_disk_is_an_error_though_only_a_components_own_log_needs_room() {
    // Only the error can end this run.
    let inject = "cat /dev/zero > fill 2>&-; show 7 >> app/a.log; exec sleep 3600";
    let rig = Rig::new().set("inject", inject);
    on_a_small_disk(&rig).errs_with("lines of the components' logs may be lost");
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let rig = Rig::new().edit(READY, "").set("app", "show 7; : > said; exec sleep 3600");
    let rig = rig.set("inject", "await said; show >> app/a.log");
    fs::create_dir_all(rig.sandbox.path("run/logs")).unwrap();
    symlink("/dev/full", rig.sandbox.path("run/logs/app.log")).unwrap();
    rig.run().errs_with("a component's output is lost").says("logs/app.log: No space left");
}

#[test]
fn a_log_that_reaches_the_limit_on_a_files_size_is_an_error() {
    for log in ["", ">> app/b.log"] {
        let app = format!(
            "trap '' XFSZ; echo ready; await go; {{ filler 200000; echo; show 7; }} {log} 2>&-; \
             show 16 >> app/a.log; exec sleep 3600"
        );
        let rig = Rig::new().set("app", &app).set("inject", ": > go");
        let done = rig.sandbox.finish(rig.shell("ulimit -f 128; exec \"$@\""));
        done.errs_with("lost: cannot write");
        rig.sandbox.resverify(["check", "run"]).errs_with("lost: cannot write");
    }
}

#[test]
fn a_component_that_reopens_its_output_loses_no_line() {
    let app = "echo ready; echo one > /dev/stderr; echo two > /dev/stdout; exec sleep 3600";
    let rig = Rig::new().set("app", app);
    let rig = rig.set("inject", "until grep -q two logs/app.log; do :; done; show >> app/a.log");
    assert_eq!(rig.run().passes().read("logs/app.log"), "ready\none\ntwo\n");
}

#[test]
fn the_components_of_a_kept_run_go_on_logging() {
    let app = "echo ready; await go; filler 3000000; exec sleep 3600";
    let rig = Rig::new().set("app", app).arg("--keep-running");
    rig.sandbox.done(rig.command().output().unwrap()).passes();
    rig.sandbox.write("run/go", "");
    let log = rig.sandbox.path("run/logs/app.log");
    eventually("all is in the log", || log.metadata().unwrap().len() == 3_000_006);
    rig.sandbox.resverify(["stop", "run"]).exits(0);
}
