//! `verdict.json`, and verdicts that cover several runs.

use serde_json::{Value, json};

use super::builder::{Run, db, log};
use crate::verdict::event::{About, RunError, Sighting};
use crate::verdict::findings::Findings;
use crate::verdict::{Outcome, Record, Verdict};

fn named(name: &str) -> About {
    About { name: Some(name.into()), ..About::default() }
}

fn passed() -> Verdict {
    Run::about(named("good"), [db()]).inject("a=1").check().settle("db", "a=1").end()
}

fn failed() -> Verdict {
    let mut run = Run::about(named("bad"), [db(), log()]);
    run.prepare("a=1 b=1", &[]).mark("a=- b=-").answer("w", &["b"]).check();
    run.look(15_000, "db", "a=1000").look(15_000, "log", "").end()
}

fn covering(runs: impl Into<Vec<Verdict>>) -> Verdict {
    let verdict = Verdict::new(Findings { runs: runs.into(), ..Findings::default() });
    assert_eq!(Verdict::from_json(verdict.to_json().as_bytes()).as_ref(), Ok(&verdict));
    verdict
}

#[test]
fn the_json_has_the_promised_fields() {
    let verdict = Verdict::of([Record::accepted("mem", "8.5").observed("scheduler", "8")]);
    let stored: Value = serde_json::from_str(&verdict.to_json()).unwrap();
    let promised = json!({
        "format": 1, "result": "FAIL", "resources": 1, "layers_checked": 1,
        "mismatches": 1, "unreachable": 0, "rejected": 0,
        "cells": [{
            "worker": "", "resource": "mem", "layer": "scheduler", "status": "MISMATCH",
            "injected": "8.5", "observed": "8", "step": 1, "lost_here": true,
        }],
    });
    for (key, value) in promised.as_object().unwrap() {
        assert_eq!(&stored[key], value, "{key}");
    }
}

#[test]
fn a_stored_verdict_is_refused_if_it_is_newer_damaged_or_at_odds_with_its_cells() {
    let read = |from, to| Verdict::from_json(failed().to_json().replace(from, to).as_bytes());
    assert!(read("\"format\":1", "\"format\":99").unwrap_err().contains("has format 99"));
    assert!(read("MISMATCH", "ODD").unwrap_err().starts_with("the verdict cannot be read"));
    for (from, to) in [("\"FAIL\"", "\"PASS\""), ("MISMATCH", "MATCH")] {
        assert!(read(from, to).unwrap_err().contains("do not follow from its cells"));
    }
}

#[test]
fn a_stored_pass_with_an_unfinished_cell_is_refused() {
    let json = passed().to_json().replace("\"MATCH\"", "\"UNFINISHED\"");
    assert!(Verdict::from_json(json.as_bytes()).unwrap_err().contains("do not follow"));
}

#[test]
fn several_runs_add_up_and_the_worst_decides() {
    assert_eq!(covering([passed(), passed()]).outcome(), Outcome::Pass);
    let verdict = covering([failed(), passed(), failed()]);
    assert_eq!((verdict.single_runs().len(), verdict.failures().count()), (3, 6));
    assert!(verdict.failures().all(|line| line.ends_with(" run=bad")));
    assert!(verdict.to_string().contains(
        "VERDICT resources=5 layers_checked=2 mismatches=2 unreachable=2 rejected=2 result=FAIL"
    ));
    let stored: Value = serde_json::from_str(&verdict.to_json()).unwrap();
    assert_eq!(stored["runs"][1]["result"], "PASS");
}

#[test]
fn one_run_that_erred_makes_an_error_of_all() {
    let erred = Verdict::of_error(named("odd"), RunError::new("no disk"));
    assert_eq!(erred.findings.problems, []);
    assert_eq!(covering([failed(), erred]).to_string(), "[resverify] FAIL: no disk run=odd");
}

#[test]
fn runs_within_runs_keep_their_lines() {
    let deep = |verdict| covering([covering([passed(), verdict])]);
    assert_eq!(deep(failed()).failures().count(), 3);
    let erred = Verdict::of_error(named("odd"), RunError::new("no disk"));
    assert_eq!(deep(erred).to_string(), "[resverify] FAIL: no disk run=odd");
}

#[test]
fn no_runs_at_all_is_a_failure() {
    assert_eq!(covering([]).outcome(), Outcome::Fail);
}

#[test]
fn a_sighting_of_the_wrong_shape_is_refused_with_the_right_one() {
    for (json, expected) in [(r#"{"worker": 1}"#, "a string"), (r#"{"shows": []}"#, "an object")] {
        let error = serde_json::from_str::<Sighting>(json).unwrap_err().to_string();
        assert!(error.contains(&format!("expected {expected}")), "{error}");
    }
}
