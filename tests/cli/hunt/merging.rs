//! `resverify check` on several hunts.

use std::fs;

use serde_json::Value;

use super::targets::store;
use crate::support::Sandbox;

fn hunt_into(sandbox: &Sandbox, dir: &str, args: &str) -> i32 {
    let args = format!("hunt -t ./store --timeout 200ms --dir {dir} {args}");
    sandbox.resverify(args.split(' ')).code
}

#[test]
#[ignore = "makes a hundred runs or so"]
fn hunts_merge_with_each_kind_once_wherever_they_lie_now() {
    let sandbox = store("");
    assert_eq!(hunt_into(&sandbox, "a", "--seed 1 --trials 100 --set flaw=ignores-zero"), 1);
    assert_eq!(hunt_into(&sandbox, "b", "--seed 2 --trials 100 --set flaw=ignores-zero"), 1);
    assert_eq!(hunt_into(&sandbox, "c", "--seed 3 --trials 5"), 0);
    fs::rename(sandbox.path("a"), sandbox.path("moved")).unwrap();

    sandbox.resverify(["check", "moved"]).exits(1).prints(" ./moved/findings/1/scenario.toml\n");
    let done = sandbox.resverify(["check", "moved", "b", "c/verdict.json", "c"]);
    done.exits(1).prints(" findings=1\n").prints("store, 3 hunts");
    assert_eq!(done.failures().len(), 1, "{done}");
    sandbox.resverify(super::replay_arguments(&done)).prints(" result=FAIL\n");

    let json = |dirs: &[&str]| -> Value {
        let done = sandbox.resverify(["check", "--format", "json"].iter().chain(dirs));
        serde_json::from_str::<Value>(&done.stdout).unwrap()["hunt"].take()
    };
    let (all, each) = (json(&["moved", "b", "c"]), ["moved", "b", "c"].map(|dir| json(&[dir])));
    assert_eq!(all["trials"], each.iter().map(|it| it["trials"].as_u64().unwrap()).sum::<u64>());
    assert_eq!((&all["seeds"], &all["findings"][0]["seen"]), (&[1, 2, 3].into(), &2.into()));

    // A finding whose evidence is gone must not turn into a PASS.
    fs::remove_file(sandbox.path("b/findings/1/history.jsonl")).unwrap();
    sandbox.resverify(["check", "b"]).errs_with("the history in the finding's folder is missing");
    sandbox.write("b/history.jsonl", "");
    sandbox.resverify(["check", "c", "b"]).errs_with("b: the history is cut short");
    let done = sandbox.resverify(["check", "moved", "b", "--error-exit", "3"]);
    done.exits(1).prints(" result=FAIL\n").prints("b: the history is cut short");

    sandbox.resverify(["-t", "./store", "--dir", "plain"]).passes();
    sandbox.resverify(["check", "c", "plain"]).exits(2).says("plain holds no hunt");
}
