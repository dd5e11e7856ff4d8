//! Weak evidence is marked, and `--strict` refuses it.

use crate::support::{Sandbox, run};

/// The injection does nothing, and both layers show the value all along.
const ALL_ALONG: &str = r#"
values = ["cpu=4"]
worker.inject.run = ["true"]
components.scheduler.run = ["sh", "-c", "while echo cpu=4; do sleep 0.05; done"]
components.scheduler.ready.log = 'cpu'

[[layers]]
name = "store"
poll.run = ["echo", "cpu=4"]
read.regex = '(?<resource>\w+)=(?<value>\S+)'

[[layers]]
name = "scheduler"
tail = "scheduler"
read.regex = '(?<resource>\w+)=(?<value>\S+)'
"#;

/// Once `cpu` is removed, the store answers with `vars.reply`.
const REMOVAL: &str = r#"
vars.reply = {}
worker.inject = { write = "store", text = "{{ reply if values.cpu is none else 'cpu=4' }}" }
files.store = "other=1"

[[layers]]
name = "store"
poll.run = ["cat", "store"]
read.regex = '(?<resource>\w+)=(?<value>\S+)'
"#;

#[test]
fn a_log_that_showed_the_value_all_along_is_unproven_and_fails_only_under_strict() {
    let sandbox = Sandbox::new();
    sandbox.write("all.toml", ALL_ALONG);
    let done = sandbox.run(["-t", "all.toml"]);
    for layer in ["store", "scheduler"] {
        assert_eq!(done.passes().cell("cpu", layer)["unproven"], true);
    }
    let failures = ["store", "scheduler"]
        .map(|layer| format!("resource=cpu layer={layer} status=UNPROVEN injected=4"));
    let failures = failures.each_ref().map(String::as_str);
    sandbox.resverify(["check", "run", "--strict"]).fails_with(&failures);
    sandbox.resverify(["check", "run/verdict.json", "--strict"]).fails_with(&failures);
    let done = sandbox.run(["-t", "all.toml", "--strict"]);
    done.fails_with(&failures).prints("resverify -t all.toml --strict");
    assert!(done.read("junit.xml").contains("cpu is proven at scheduler"));
}

#[test]
fn an_absence_is_proven_only_by_other_records_or_by_a_pattern() {
    for (reply, pattern, is_unproven) in [
        ("backend unavailable", "", true),
        ("other=1", "", false),
        ("none", "poll.ok = 'none|='", false),
        ("none", "poll.missing = 'none'", false),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("store.toml", format!("{REMOVAL}{pattern}"));
        let steps =
            "{ inject = ['cpu=4'] }, { check = true }, { remove = ['cpu'] }, { check = true }";
        sandbox.write("remove.toml", format!("steps = [{{ worker = 'join' }}, {steps}]"));
        let set = format!("reply={reply}");
        let done = sandbox.run(["-t", "store.toml", "-s", "remove.toml", "--set", &set]);
        assert_eq!(done.passes().cell("cpu", "store")["unproven"] == true, is_unproven, "{done}");
        assert_eq!(done.stdout.contains("vouches"), is_unproven);
        sandbox.resverify(["check", "run", "--strict"]).exits(is_unproven.into());
    }
}

#[test]
fn strict_refuses_a_pass_that_left_a_layer_out() {
    let sandbox = Sandbox::new();
    let check = "{ check = true, layers = ['controller', 'apiserver'] }";
    sandbox.write(
        "some.toml",
        format!("steps = [{{ worker = 'join' }}, {{ inject = 'given' }}, {check}]"),
    );
    sandbox.run(["-s", "some.toml"]).passes();
    let done = sandbox.run(["-s", "some.toml", "-s", "default", "--strict"]);
    done.fails_with(&["layer=scheduler status=NOT_CHECKED run=some"]);
}

#[test]
fn only_a_run_that_uses_something_new_takes_a_newer_format() {
    for (args, format) in [("", 1), ("--repeat 1", 1), ("--strict", 2), ("--strict --repeat 1", 2)]
    {
        let done = run(args);
        let start = format!("{{\"format\":{format},");
        assert!(done.passes().read("history.jsonl").starts_with(&start), "{args}");
        assert!(done.read("verdict.json").starts_with(&start), "{args}");
    }
}
