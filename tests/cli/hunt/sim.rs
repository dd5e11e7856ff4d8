//! Hunts for the faults of `sim`.

use super::{entries, findings, hunt, kinds, replay_arguments};
use crate::support::{Done, Sandbox, run};

/// The finding is short, and its scenario fails with `fault` and passes without it.
#[track_caller]
fn assert_found(sandbox: &Sandbox, fault: &str, more: &str) -> Done {
    let done = hunt(sandbox, &format!("--seed 1 --trials 300 --set fault={fault} {more}"));
    let [finding] = &findings(done.exits(1))[..] else {
        panic!("{fault}: not one finding\n{done}")
    };
    assert!(finding["steps"].as_u64().unwrap() <= 8, "{fault}\n{done}");
    assert!(finding["replays"]["failed"].as_u64().unwrap() > 0, "{fault}\n{done}");

    let replay = replay_arguments(&done);
    sandbox.resverify(&replay).prints(" result=FAIL\n");
    sandbox.resverify(replay.iter().map(String::as_str).chain(["--set", "fault="])).passes();
    done
}

#[test]
#[ignore = "makes a hundred runs or so"]
fn a_frozen_value_shrinks_to_two_reports() {
    let sandbox = Sandbox::new();
    let done = assert_found(&sandbox, "controller:freeze", "--timeout 2s mem=8 io=3");
    assert_eq!(kinds(&done), ["controller:stale"]);
    assert_eq!(findings(&done)[0]["steps"], 4, "{done}");
    done.prints("HUNT trials=").prints(" run=findings/1\n");

    let scenario = done.read("findings/1/scenario.toml");
    assert!(scenario.contains("# the worker joins\n[[steps]]\nworker = \"join\"\n"), "{scenario}");
    assert!(!scenario.contains("workers") && !scenario.contains("after"), "{scenario}");
    assert!(done.read("findings/1/trial.toml").contains("[[steps]]"));
    // The run was made elsewhere, and has been moved.
    assert!(!done.read("findings/1/history.jsonl").contains("/trials-"));
    sandbox.resverify(["check", "run/findings/1"]).exits(1).prints("run/findings/1/report.html");
    assert!(done.read("junit.xml").contains("<failure "));
    assert!(done.read("report.html").contains("findings/1/scenario.toml"));

    // Another hunt in the same place leaves no finding of this one.
    let healthy = hunt(&sandbox, "--seed 1 --trials 1");
    assert_eq!(
        entries(healthy.passes()),
        ["history.jsonl", "junit.xml", "report.html", "verdict.json"]
    );
}

#[test]
#[ignore = "makes a hundred runs or so"]
fn a_layer_that_stays_deaf_needs_the_cut() {
    let sandbox = Sandbox::new();
    let done = assert_found(&sandbox, "apiserver:deaf", "--timeout 2s --only cut mem=8");
    assert_eq!(findings(&done)[0]["operations"], serde_json::json!(["cut:apiserver-controller"]));
}

#[test]
fn a_healthy_system_passes_and_the_hunt_says_what_it_tried() {
    let done = run("hunt --seed 7 --trials 8 --without lag,crash:apiserver");
    done.passes().prints("HUNT trials=8 judged=8 findings=0\n");
    done.prints("silence: it needs `keepalive` in `[worker]`");
    let record = &done.verdict()["hunt"];
    assert_eq!((&record["seed"], &record["operations"]["inject"]), (&7.into(), &8.into()));
    assert!(record["operations"].get("lag").is_none(), "{record}");
    assert!(
        record["pairs"].as_object().unwrap().values().any(|it| it["inject"].is_u64()),
        "{record}"
    );
}

#[test]
fn a_system_that_fails_with_no_fault_is_an_error() {
    let done = run("hunt --set fault=scheduler:corrupt:mem --error-exit 3");
    done.exits(3).says("the system fails with no fault at all");
    done.says("resource=mem layer=scheduler status=MISMATCH injected=8.5");
    assert!(done.read("plain/verdict.json").contains(r#""result":"FAIL""#));
}

#[test]
fn a_run_that_fails_beside_another_and_alone_is_no_conflict() {
    // The plain run's check is over before the value goes wrong, and the longer one's is not.
    let done = run("hunt --settle 0 --set fault=apiserver:regress:300 -j 2 --trials 1 mem=8");
    done.errs_with("the system fails with no fault at all");
}

#[test]
#[ignore = "makes a hundred runs or so"]
fn a_slow_layer_is_no_finding() {
    let done = run("hunt --seed 1 --trials 6 --set fault=scheduler:delay:1200 mem=8");
    done.passes();
}

#[test]
fn mistakes_in_the_operations_are_refused() {
    let refused = |args: &str, cause: &str| _ = run(&format!("hunt {args}")).is_refused(cause);
    refused("--only crsh", "did you mean `crash`?");
    refused("--without pause:sheduler", "did you mean `scheduler`?");
    refused("--only cut:scheduler", "unknown link `scheduler`");
    refused("--without remove:cpu", "unknown resource `cpu`");
    refused("--only leave:w1", "`leave` is for any worker");
    refused("--timeout 0", "no time to recover");
    refused("--only silence", "it needs `keepalive` in `[worker]`");
    refused("--without inject:mem mem=8", "every resource is left out");
}

#[test]
#[ignore = "takes a minute"]
fn keep_going_lists_each_kind_once() {
    let faults = "fault=scheduler:forget-jobs+apiserver:linger";
    let done = run(&format!("hunt --seed 1 --trials 80 --keep-going --set {faults} mem=8"));
    let kinds = kinds(done.exits(1));
    assert!(kinds.contains(&"used:too-low".into()), "{done}");
    assert!(kinds.iter().any(|kind| kind.starts_with("apiserver:")), "{done}");
    assert!(kinds.windows(2).all(|pair| pair[0] != pair[1]) && kinds.len() <= 4, "{done}");
    assert_eq!(done.verdict()["hunt"]["trials"], 80);
}

#[test]
#[ignore = "takes minutes"]
fn faults_that_need_an_outage_or_a_sum_are_found() {
    for fault in
        ["scheduler:no-ping", "apiserver:missed-leave", "controller:torn", "scheduler:stale-total"]
    {
        assert_found(&Sandbox::new(), fault, "--timeout 3s mem=8 io=3");
    }
}
