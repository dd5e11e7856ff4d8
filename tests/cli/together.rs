//! `together`: one call of a probed layer for all of a worker's values.

use crate::support::{Done, Sandbox, run_target};

/// Each value is a file. `lose` names one that is stored too low, and `gain` one that is too high.
const TARGET: &str = r#"
values = ["a=4", "b=5", "c=6"]
vars = { lose.default = "", gain.default = "" }
files."fits.sh" = """
echo "$*" >> calls
[ -e a ] || { echo unknown; exit 1; }
while [ -n "$1" ]; do [ "$2" -le "$(cat "$1")" ] || { echo no; exit; }; shift 2; done
echo yes
"""
worker.inject = { write = "{{ resource }}", text = "{{ value | int - (resource == lose) | int + (resource == gain) | int }}" }
[[layers]]
name = "fit"
probe = { run = ["sh", "fits.sh", "{{ resource }}", "{{ value }}"], refused = '^no', missing = '^unknown' }
together = { run = ["sh", "fits.sh", "{{ values | items | map('join', ' ') | join(' ') | split | list }}"], ok = '^yes', missing = '^unknown' }
"#;

fn calls(done: &Done) -> Vec<String> {
    let mut calls = Vec::from_iter(done.read("calls").lines().map(String::from));
    calls.sort();
    calls
}

#[test]
fn one_call_stands_for_each_value_before_the_injection_and_after_it() {
    let done = run_target(TARGET, "", "--strict --settle 0");
    assert_eq!(calls(done.passes()), ["a 4 b 5 c 6", "a 4 b 5 c 6", "a 5", "b 6", "c 7"]);
}

#[test]
fn a_wrong_value_fails_alone() {
    run_target(TARGET, "", "--timeout 0 --set lose=b")
        .fails_with(&["resource=b layer=fit status=MISMATCH injected=5 observed=<5"]);
    run_target(TARGET, "", "--timeout 0 --set gain=c")
        .fails_with(&["resource=c layer=fit status=MISMATCH injected=6 observed=>6"]);
}

#[test]
fn a_target_that_changes_the_probe_does_not_inherit_it() {
    let sandbox = Sandbox::new();
    sandbox.write("base.toml", TARGET);
    let own = "extends = 'base.toml'\nlayers = [{ name = 'fit', probe.timeout = '5s' }]";
    let done = sandbox.run_target(own, "", "--settle 0");
    assert!(calls(done.passes()).iter().all(|call| call.len() == "a 4".len()), "{done}");
}

#[test]
fn without_an_answer_each_value_is_asked_for_alone() {
    let target = TARGET
        .replace(r#"together = { run = ["sh""#, r#"together = { run = ["sh", "-c", "kill $$""#);
    run_target(&target, "", "--strict --settle 0").passes();
}

#[test]
fn one_whose_yes_would_prove_nothing_is_refused() {
    for (old, new, why) in [
        ("{{ values | items", "{{ {resource: value} | items", "all of a worker's values"),
        ("ok = '^yes', ", "", "cannot tell a yes from a no"),
        (r#""{{ value }}"]"#, r#""{{ value }}", "", "{{ worker }}"]"#, "another worker could"),
    ] {
        run_target(&TARGET.replace(old, new), "", "").is_refused(why);
    }
}
