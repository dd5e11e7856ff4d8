//! What a target or a user can do to the run directory, and to what lies outside the run.

use std::fs;

use crate::support::{BINARY, Sandbox, eventually};

/// `more` goes before a layer that reads back what was injected.
fn target(more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let layer = r#"
        values = ["mem=1"]
        worker.inject = { write = "held", text = "mem={{ values.mem }}\n" }
        [[layers]]
        name = "file"
        poll.run = ["sh", "-c", "cat held 2>&-; true"]
        read.regex = '(?<resource>\w+)=(?<value>.+)'
    "#;
    sandbox.write("target.toml", format!("{more}\n{layer}"));
    sandbox
}

#[test]
fn a_target_cannot_name_a_file_of_resverifys_own() {
    for key in [r#"files."./history.jsonl""#, r#"reports."verdict.json""#] {
        target(&format!("{key} = 'x'")).run(["-t", "."]).is_refused("itself");
    }
}

#[test]
fn a_run_whose_history_was_spoilt_does_not_pass() {
    for spoil in ["rm history.jsonl", "printf %099999d 0 >>history.jsonl"] {
        let sandbox = target(&format!("setup.run = ['sh', '-c', '{spoil}']"));
        let done = sandbox.resverify(["-t", ".", "--settle", "0"]);
        done.errs_with("history.jsonl was removed or changed during the run");
    }
}

#[test]
fn workers_leave_a_system_that_is_partly_outside_the_run() {
    let sandbox = target(
        "components.forward.run = ['sleep', '3600']\n\
         components.outside = {}\n\
         worker.leave = { write = 'left', text = '{{ worker }}' }",
    );
    assert_eq!(sandbox.run(["-t", ".", "--settle", "0"]).passes().read("left"), "resverify-worker");
}

#[test]
fn a_kept_run_ends_when_its_directory_is_deleted() {
    let sandbox = Sandbox::new();
    let kept = sandbox.command(BINARY).args(["--keep-running", "--dir", "run"]).output().unwrap();
    sandbox.done(kept).passes();
    assert_ne!(sandbox.processes(), []);
    fs::remove_dir_all(sandbox.dir()).unwrap();
    eventually("its processes have ended", || sandbox.processes().is_empty());
}

#[test]
fn values_that_no_check_follows_get_a_note() {
    let sandbox = target("");
    let steps = "{ worker = 'join' }, { inject = 'given' }, { check = true }, { inject = 'next' }";
    sandbox.write("late.toml", format!("steps = [{steps}]"));
    let done = sandbox.run(["-t", ".", "-s", "late.toml", "--settle", "0"]);
    let notes = done.passes().verdict()["notes"].to_string();
    assert_eq!(notes, r#"["no `check` follows step 4, so no layer is checked for its values"]"#);
}
