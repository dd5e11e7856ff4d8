//! The end of a run whose clean-up fails, whose directory has gone, or whose component is paused.

use std::fs;

use nix::sys::signal::{Signal, kill};

use super::{READY, Rig, orchestrator};
use crate::support::BINARY;

/// Each leaves no directory, or an empty one, at `run`.
const MISHAPS: [&str; 5] = [
    "rm -r run",
    "rm -r run/*",
    "mv run moved",
    "mv run moved; mkdir run",
    "mkdir moved; mv run/* moved",
];

/// Its clean-up needs generated files, by relative and absolute paths, and what the set-up did.
fn needy() -> Rig {
    let keys = r#"
        files."undo.sh" = "[ -e untouched ] || cat {{ dir }}/etc/name \"$1\" >> {{ here }}/cleaned"
        files."etc/name" = "node-"
        files.untouched = ""
        setup.run = ["sh", "-c", "rm untouched; printf 7 > id"]
        cleanup.run = ["sh", "undo.sh", "{{ dir }}/id"]
        #"#;
    Rig::new().edit("cleanup = ", keys)
}

#[track_caller]
fn assert_cleaned(rig: &Rig, mishap: &str) {
    let cleaned = fs::read_to_string(rig.sandbox.path("cleaned")).unwrap_or_default();
    assert!(cleaned.ends_with("node-7"), "after `{mishap}`: `{cleaned}`");
    let mut names = fs::read_dir(rig.sandbox.path("")).unwrap().map(|it| it.unwrap().file_name());
    assert!(!names.any(|name| name.to_string_lossy().starts_with("resverify-")));
}

fn keep(rig: Rig) -> Rig {
    let rig = rig.arg("--keep-running");
    rig.sandbox.done(rig.command().output().unwrap()).passes();
    rig
}

fn shell(rig: &Rig, script: &str) {
    assert!(rig.sandbox.command("sh").args(["-c", script]).status().unwrap().success());
}

#[test]
fn stop_tells_of_a_cleanup_that_fails() {
    let rig = Rig::new().set("cleanup", "echo no $PASSWORD; exit 3").set("password", "swordfish");
    let rig = keep(rig);
    for _ in 0..2 {
        let done = rig.sandbox.resverify(["stop", "run"]);
        done.exits(1).says("clean-up failed").says("exit status 3").says("no [secret]");
    }
    rig.sandbox.resverify(["--dir", "run"]).passes();
    rig.sandbox.resverify(["stop", "run"]).exits(0);
}

#[test]
fn stop_tells_of_a_cleanup_that_failed_earlier() {
    let stay = "echo ready; await go";
    let rig = keep(Rig::new().set("cleanup", "exit 3").set("first", stay).set("app", stay));
    rig.sandbox.write("run/go", "");
    rig.await_no_process();
    rig.sandbox.resverify(["stop", "run"]).exits(1).says("clean-up failed");
}

#[test]
fn stop_tells_of_a_keeper_that_dies_in_its_cleanup() {
    let rig = keep(Rig::new().set("cleanup", "kill -9 $PPID"));
    let stop = rig.sandbox.command(BINARY).args(["stop", "run"]).output().unwrap();
    rig.sandbox.done(stop).exits(1).says("the keeper died");
    rig.await_no_process();
}

#[test]
fn a_kept_run_that_loses_its_files_cleans_up_and_ends() {
    for mishap in ["rm -r run/*", "rm -r run", "mkdir to; mv run/* to", "mv run to; rm -r to"] {
        let rig = keep(needy());
        shell(&rig, mishap);
        rig.await_no_process();
        assert_cleaned(&rig, mishap);
    }
}

#[test]
fn a_kept_run_is_stopped_by_its_new_name() {
    let rig = keep(needy());
    shell(&rig, "mv run moved");
    rig.sandbox.resverify(["stop", "moved"]).exits(0).says("stopped the run");
    assert_cleaned(&rig, "mv");
    assert!(!rig.sandbox.path("moved/keeper.json").exists());
}

#[test]
fn a_run_that_loses_its_directory_midway_cleans_up() {
    for mishap in MISHAPS {
        let rig = needy().set("inject", &format!("cd ..; {mishap}; exit 1"));
        rig.sandbox.finish(rig.command()).errs_with("history.jsonl");
        assert_cleaned(&rig, mishap);
    }
}

#[test]
fn the_guardian_cleans_up_without_the_directory() {
    for mishap in MISHAPS {
        let rig = needy().set("inject", ": > waiting; exec sleep 3600");
        let command = rig.start();
        rig.await_file("waiting");
        shell(&rig, mishap);
        kill(orchestrator(&command).unwrap(), Signal::SIGKILL).unwrap();
        rig.wait(command).errs_with("the orchestrator died");
        assert_cleaned(&rig, mishap);
        assert_eq!(fs::read_to_string(rig.sandbox.path("cleaned")).unwrap(), "node-7");
    }
}

#[test]
fn a_paused_component_gets_to_act_on_its_stop_signal() {
    let app = "trap 'echo farewell; exit' TERM; echo $$ > pid; echo ready; sleep 3600 & wait";
    let paused = || {
        Rig::new()
            .edit(READY, &format!("{READY}\nstop = 'TERM'"))
            .set("app", app)
            .set("inject", "kill -STOP $(cat pid); show >> app/a.log")
    };
    let rig = paused();
    assert!(rig.run().passes().read("logs/app.log").contains("farewell"));
    let rig = keep(paused());
    let done = rig.sandbox.resverify(["stop", "run"]);
    assert!(done.exits(0).read("logs/app.log").contains("farewell"));
}
