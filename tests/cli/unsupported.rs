//! A component that cannot run in some versions, and a warning from `setup`.

use crate::support::{Sandbox, run_target};

const TARGET: &str = r#"
vars.v.default = "1"
worker.inject = { write = "{{ resource }}", text = "{{ value }}" }

[components.viewer]
run = ["tail", "-f", "/dev/null"]
version = { run = ["echo", "v{{ v }}"], ok = 'v(?<version>(?<major>\d+))' }
unsupported = { when = "{{ major | int > 1 }}", reason = "version {{ major }} needs a second user" }

[[layers]]
name = "file"
poll = { run = ["cat", "{{ resource }}"], missing = 'No such file' }

[[layers]]
name = "viewer"
poll = { run = ["cat", "{{ resource }}"], missing = 'No such file' }
"#;

const STEPS: &str =
    "{ worker = 'join' }, { restart = 'viewer' }, { inject = ['a=1'] }, { check = true }";

#[test]
fn its_layer_is_not_checked_and_says_why() {
    assert_eq!(run_target(TARGET, STEPS, "").passes().cell("a", "viewer")["status"], "MATCH");
    let done = run_target(TARGET, STEPS, "--set v=2");
    assert_eq!(done.passes().cell("a", "viewer")["status"], "NOT_CHECKED");
    done.prints("version 2 needs a second user");
    assert!(!done.read("history.jsonl").contains("instance_started"));
}

#[test]
fn without_the_first_layer_the_run_is_an_error_and_doctor_knows() {
    let target =
        TARGET.replace("name = \"file\"\npoll = {", "name = \"file\"\npoll = { on = 'viewer',");
    let sandbox = Sandbox::new();
    sandbox
        .run_target(&target, STEPS, "--set v=2")
        .errs_with("viewer cannot be started: version 2 needs");
    sandbox.resverify(["doctor", "target.toml"]).exits(0);
    sandbox.resverify(["doctor", "target.toml", "--set", "v=2"]).exits(1).prints("in version 2: ");
}

#[test]
fn a_warning_of_the_setup_is_told() {
    let setup = "setup = { run = ['echo', 'mind the cloud'], ok = '(?<warning>mind.*)' }";
    run_target(&[setup, TARGET].concat(), "", "a=1").passes().says("warning: mind the cloud");
}
