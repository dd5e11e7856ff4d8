//! Runs that cannot do their work: a message on stderr, exit 1 and no VERDICT.

use std::fs;

use super::{Checkout, LAYERS, PROGRAMS, assert_error, assert_pass, tsv};

#[test]
fn a_missing_binary_is_named_before_anything_starts() {
    for (name, _, path) in PROGRAMS {
        let checkout = Checkout::new();
        fs::remove_file(checkout.path(path)).unwrap();
        if name == "scheduler" {
            checkout.sandbox.write(path, "not executable");
        }
        let done = checkout.run("");
        assert_error(&done, &format!("{name} binary missing: {}\n", checkout.path(path)));
        assert!(!done.dir.join("scripts").exists());
    }
}

#[test]
fn nix_must_be_on_the_path() {
    let checkout = Checkout::new();
    let bin = checkout.path("bin");
    fs::remove_file(checkout.path("bin/nix")).unwrap();
    checkout.link("bin/bash", "/bin/bash".as_ref());
    assert_error(&checkout.with("PATH", &bin).run(""), "nix not found on PATH\n");
}

#[test]
fn a_script_that_fails_names_its_step() {
    for (switch, value, step, cause) in [
        ("FAIL", "nix", "deploy-ha.sh", "cannot build the development shell"),
        ("FAIL", "deploy-ha.sh", "deploy-ha.sh", "failing on purpose"),
        ("NOT_EXECUTABLE", "start-all.sh", "deploy-ha.sh", "start-all.sh"),
        ("NOT_EXECUTABLE", "start-scheduler.sh", "deploy-ha.sh", "start-scheduler.sh"),
        ("NOT_EXECUTABLE", "start-apiserver.sh", "deploy-ha.sh", "start-apiserver.sh"),
        ("FAIL", "start-all.sh", "start-all.sh", "failing on purpose"),
    ] {
        let done = Checkout::new().switch(switch, value).run("");
        assert_error(done.says(cause), &format!("deployment failed at step {step}"));
    }
}

#[test]
fn a_daemon_that_exits_as_it_starts_names_its_step() {
    for layer in LAYERS {
        let checkout = Checkout::new().switch("FAIL", layer).switch("READY_MS", "300");
        let done = checkout.run("");
        assert_error(&done, &format!("deployment failed at step {layer}"));
        done.says("failing on purpose");
    }
}

/// An earlier run has left the line in the log.
fn never_gets_ready(layer: &str) {
    let checkout = Checkout::new();
    assert_pass(&checkout.run("mem=1"), 1);
    let checkout = checkout.switch("HANG", layer);
    let done = checkout.run_impatiently(&format!("[components.{layer}]"), "300ms", "mem=1");
    assert_error(&done, &format!("deployment failed at step {layer}"));
    assert_eq!(tsv(&done, "injection"), None);
}

#[test]
fn the_controller_must_get_ready_in_this_run() {
    never_gets_ready("controller");
}

#[test]
fn the_scheduler_must_get_ready_in_this_run() {
    never_gets_ready("scheduler");
}

#[test]
fn the_apiserver_must_get_ready_in_this_run() {
    never_gets_ready("apiserver");
}

#[test]
fn a_failed_join_shows_what_the_client_printed() {
    let done = Checkout::new().switch("FAIL", "xce_test").run("");
    assert_error(done.says("xce_test is failing on purpose"), "worker join failed");

    let done = Checkout::new().switch("FAIL", "join").run_impatiently("[worker.join]", "2s", "");
    assert_error(done.says("host join refused"), "worker join failed");
}

#[test]
fn a_name_with_no_reply_is_an_error_and_no_rejection() {
    let checkout = Checkout::new().switch("NO_REPLY", "res1");
    let done = checkout.run_impatiently("[worker.inject]", "2s", "res11=1 res1=2 xres1=3");
    assert_error(done.says("res11: accepted"), "injection did not produce");
    let rows = "res11\t1\taccepted\nres1\t2\trejected: no result line observed\n\
                xres1\t3\trejected: unknown resource\n";
    assert_eq!(tsv(&done, "injection").unwrap(), rows);
    assert_eq!(LAYERS.map(|layer| tsv(&done, layer)), [None, None, None]);
}

#[test]
fn a_client_that_crashes_on_a_string_is_an_error() {
    let checkout = Checkout::new().switch("SEGV", "1");
    let done = checkout.run("mem=1 type=X86_64");
    assert_error(done.says("SIGSEGV"), "injection did not produce");
    let rows = "mem\t1\taccepted\ntype\tX86_64\trejected: no result line observed\n";
    assert_eq!(tsv(&done, "injection").unwrap(), rows);
}

#[test]
fn a_query_that_cannot_connect_is_an_error_after_the_injection() {
    for step in ["query", "late-query"] {
        let checkout = Checkout::new().switch("FAIL", step);
        let done = checkout.run("mem=1");
        assert_error(done.says("| enter_ctx: invalid"), "controller check failed");
        assert_eq!(tsv(&done, "injection").unwrap(), "mem\t1\taccepted\n");
        assert_eq!(tsv(&done, "controller"), None);
    }
}
