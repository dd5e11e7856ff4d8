//! The script's arguments, variables and signals.

use std::fs;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Checkout, PROGRAMS, assert_error, assert_pass, tsv};
use crate::support::{BINARY, eventually};

#[track_caller]
fn assert_runs_in(checkout: &Checkout, args: &[&str], dir: &str) {
    let mut command = checkout.command("mem=1");
    command.args(args);
    assert_pass(&checkout.sandbox.finish(command), 1);
    let results = checkout.path(&format!("{dir}/logs/injection-results.tsv"));
    assert_eq!(fs::read_to_string(results).unwrap(), "mem\t1\taccepted\n");
}

#[test]
fn the_directory_comes_from_the_flag_and_then_the_variable() {
    let checkout = Checkout::new().with("XCE_RESVERIFY_TOP", "top");
    assert_runs_in(&checkout, &["--dir", "new/relative/"], "new/relative");
    assert_runs_in(&checkout, &["--dir", &checkout.path("absolute")], "absolute");
    assert_runs_in(&checkout, &["--dir=a (b) [c]*=$d"], "a (b) [c]*=$d");
    assert!(!checkout.sandbox.path("top").exists());
    assert_runs_in(&checkout, &[], "top");
}

#[test]
fn empty_variables_mean_their_defaults() {
    let names = ["REPO", "TOP", "BUILD_DIR", "BIN", "SCHED_BIN", "XT", "PEERS"];
    let checkout =
        names.iter().fold(Checkout::new().with("RESVERIFY_BIN", ""), |checkout, name| {
            checkout.with(&format!("XCE_RESVERIFY_{name}"), "")
        });
    let done = checkout.sandbox.finish(checkout.command("mem=1"));
    assert_pass(&done, 1);
    let (_, top) = done.stderr.lines().find_map(|it| it.split_once("run directory: ")).unwrap();
    let has_logs = fs::exists(format!("{top}/logs/scheduler.log")).unwrap();
    fs::remove_dir_all(top).unwrap();
    assert_eq!(top.strip_prefix("/tmp/xce-resverify.").map(str::len), Some(6));
    assert!(has_logs);
}

#[test]
fn each_program_can_be_elsewhere() {
    let mut checkout = Checkout::new();
    for (name, variable, path) in PROGRAMS {
        let moved = format!("my-{name}");
        fs::rename(checkout.path(path), checkout.path(&moved)).unwrap();
        checkout = checkout.with(variable, &moved);
    }
    assert_pass(&checkout.run("mem=1"), 1);
}

#[test]
fn the_checkout_and_its_build_can_be_elsewhere() {
    let checkout = Checkout::new()
        .with("XCE_RESVERIFY_REPO", "other checkout")
        .with("XCE_RESVERIFY_BUILD_DIR", "build");
    fs::create_dir(checkout.path("other checkout")).unwrap();
    fs::rename(checkout.path("xce/src/xce.build"), checkout.path("build")).unwrap();
    fs::rename(checkout.path("xce/src"), checkout.path("other checkout/src")).unwrap();
    assert_pass(&checkout.run("mem=1"), 1);
}

#[test]
fn without_the_script_the_checkout_is_the_current_directory() {
    let checkout = Checkout::new();
    let mut command = checkout.command_of(BINARY, "-t xce mem=1");
    command.current_dir(checkout.path("xce"));
    assert_pass(&checkout.sandbox.finish(command), 1);
}

#[test]
fn any_of_several_peers_can_be_primary() {
    let checkout = Checkout::new().with("XCE_RESVERIFY_PEERS", "a:1,b:2,c:3");
    let done = checkout.run("mem=1");
    assert_pass(&done, 1);
    assert!(done.read("logs/ctrl-2.log").contains("c:3 is now CTRL_PRIMARY"));
}

#[test]
fn resverify_is_found_by_its_variable_before_the_path() {
    let checkout = Checkout::new().with("RESVERIFY_BIN", "elsewhere");
    let done = checkout.run("");
    assert_error(done.says("cargo install"), "resverify binary missing: elsewhere");

    let bin = checkout.path("bin");
    fs::remove_file(checkout.path("bin/resverify")).unwrap();
    let checkout = checkout.with("RESVERIFY_BIN", BINARY);
    assert_pass(&checkout.run("mem=1"), 1);

    checkout.link("bin/bash", "/bin/bash".as_ref());
    let done = checkout.with("RESVERIFY_BIN", "").with("PATH", &bin).run("");
    assert_error(done.says("cargo install"), "resverify not found on PATH");
}

#[test]
fn help_names_every_variable_and_needs_no_binary() {
    let target = fs::read_to_string(crate::support::repository("harness/xce/target.toml")).unwrap();
    let variables: Vec<_> = target.lines().filter_map(|line| line.strip_prefix("env = ")).collect();
    assert_eq!(variables.len(), 8);
    let checkout = Checkout::new().with("RESVERIFY_BIN", "elsewhere");
    for flag in ["-h", "mem=1 --help"] {
        let done = checkout.sandbox.finish(checkout.command(flag));
        done.exits(0).prints("--keep-running").prints("--dir DIR");
        for variable in &variables {
            done.prints(variable.trim_matches('"'));
        }
    }
}

#[test]
fn bad_arguments_are_refused_before_the_deployment() {
    let checkout = Checkout::new();
    for (args, cause) in [
        (&["mem"][..], "not NAME=VALUE"),
        (&["mem="], "is empty"),
        (&["=1"], "is empty"),
        (&["mem=1", "mem=2"], "given twice"),
        (&["type=a b"], "cannot carry"),
        (&["a b=1"], "cannot carry"),
        (&["type=a\nquit"], "line break"),
        (&["--typo=x"], "--typo"),
        (&["--dir"], "--dir"),
    ] {
        let mut command = checkout.command("--dir run");
        command.args(args);
        checkout.sandbox.finish(command).is_refused(cause);
    }
}

#[test]
fn keep_running_leaves_only_the_daemons_until_stop() {
    let checkout = Checkout::new();
    let sandbox = &checkout.sandbox;
    let done = sandbox.done(checkout.command("--keep-running --dir run").output().unwrap());
    assert_pass(&done, 9);
    assert!(tsv(&done, "apiserver").is_some());
    let running = |name: &str| sandbox.processes().iter().any(|(_, line)| line.contains(name));
    assert!(running("xce_controller") && running("xce_scheduler") && running("bin/apiserver"));
    assert!(!running("xce_test"), "{:?}", sandbox.processes());
    sandbox.command(BINARY).args(["stop", "run"]).output().unwrap();
    eventually("the daemons are gone", || sandbox.processes().is_empty());
}

#[test]
fn a_signal_ends_everything_and_keeps_the_logs() {
    for (signal, code, switch, value, line) in [
        (Signal::SIGINT, 130, "HANG", "scheduler", "scheduler is starting"),
        (Signal::SIGTERM, 143, "SILENT", "apiserver", "resource=cpuf"),
    ] {
        let checkout = Checkout::new().switch(switch, value);
        let mut command = checkout.command("--dir run --timeout 1h");
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let log = || fs::read_to_string(checkout.path("run/logs/scheduler.log"));
        eventually("the run is waiting", || log().is_ok_and(|log| log.contains(line)));
        kill(Pid::from_raw(child.id().try_into().unwrap()), signal).unwrap();
        let done = checkout.sandbox.done(child.wait_with_output().unwrap());
        assert!(!done.exits(code).stdout.contains("VERDICT"), "{done}");
        assert_eq!(checkout.sandbox.processes(), []);
        assert!(log().unwrap().contains(line));
    }
}
