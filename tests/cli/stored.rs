//! Files that an earlier version wrote still open. They are never to be made anew.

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
