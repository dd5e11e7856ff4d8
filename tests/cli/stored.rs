//! Files that an earlier version wrote still open, and files written for it still work.

use std::fs;

use serde_json::Value;

use crate::support::{Sandbox, repository};

/// A later version may add fields, but must keep each that `stored` has.
fn assert_keeps(stored: &Value, now: &Value, place: &str) {
    match stored {
        Value::Object(fields) => {
            for (key, field) in fields {
                assert_keeps(field, &now[key], &format!("{place}.{key}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{place}");
            for (index, item) in items.iter().enumerate() {
                assert_keeps(item, &now[index], &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(now, stored, "{place}"),
    }
}

#[test]
fn a_history_and_a_verdict_of_format_1_open_whole() {
    let dir = repository("testdata/history/format-1-fail");
    let stored: Value =
        serde_json::from_slice(&fs::read(dir.join("verdict.json")).unwrap()).unwrap();
    assert_eq!(stored["format"], 1);
    let sandbox = Sandbox::new();
    for name in ["history.jsonl", "verdict.json"] {
        sandbox.write(name, fs::read(dir.join(name)).unwrap());
        sandbox.resverify(["check", name]).fails_with(&[
            r#"resource=cpu layer=injection status=REJECTED detail="rejected: unknown resource""#,
            "resource=mem layer=scheduler status=MISMATCH injected=8.5 observed=108.5",
        ]);
        let done = sandbox.resverify(["check", name, "--format", "json"]);
        assert_keeps(&stored, &serde_json::from_str(&done.exits(1).stdout).unwrap(), name);
    }
}

fn released(path: &str) -> String {
    repository("testdata/release-0.1").join(path).to_str().unwrap().into()
}

#[test]
fn what_the_first_release_stored_gives_the_verdict_that_it_gave_then() {
    let sandbox = Sandbox::new();
    for name in ["pass", "fail", "error", "scenario", "several", "sweep", "gap"] {
        let read = |file| fs::read_to_string(released(&format!("{name}/{file}"))).unwrap();
        let stored: Value = serde_json::from_str(&read("verdict.json")).unwrap();
        for file in ["history.jsonl", "verdict.json"] {
            let path = released(&format!("{name}/{file}"));
            let done = sandbox.resverify(["check", "-q", &path]);
            done.exits((stored["result"] != "PASS").into());
            assert_eq!((done.stdout, done.stderr), (read("stdout"), read("stderr")), "{path}");
            let done = sandbox.resverify(["check", &path, "--format", "json"]);
            assert_keeps(&stored, &serde_json::from_str(&done.stdout).unwrap(), &path);
        }
    }
}

#[test]
fn a_wrong_pass_of_the_first_release_is_corrected_by_its_history() {
    let sandbox = Sandbox::new();
    sandbox.resverify(["check", &released("wrong-pass/verdict.json")]).passes();
    sandbox
        .resverify(["check", &released("wrong-pass")])
        .fails_with(&["resource=mem layer=scheduler status=MISMATCH injected=8 observed=108"]);
}

#[test]
fn a_target_and_a_scenario_for_the_first_release_print_what_they_did() {
    let (sandbox, target) = (Sandbox::new(), released("user"));
    let done = sandbox.run(["-t", &target, "-s", "day", "-q"]);
    assert_eq!(done.exits(0).stdout, fs::read_to_string(released("scenario/stdout")).unwrap());
    assert_eq!(done.verdict()["format"], 1);
    assert!(done.read("summary.txt").starts_with("PASS: "));

    let flags = "-s all --workers 2 -q --set drop=os --timeout 2s".split(' ');
    let done = Sandbox::new().run(["-t", &target].into_iter().chain(flags));
    let printed = fs::read_to_string(released("user/stdout-dropping-os")).unwrap();
    assert_eq!(done.exits(1).stdout, printed);
}
