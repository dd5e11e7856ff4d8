//! `--known`.

use super::builder::{Run, db, layer, log, statuses};
use crate::verdict::event::{About, Event, LayerRules, RunError, Watch};
use crate::verdict::known::{Excuse, KnownEntry};
use crate::verdict::{Outcome, Verdict};

/// `fields` are written `layer=db observed=2`.
fn entry(fields: &str) -> KnownEntry {
    let pairs = fields.split(' ').map(|pair| pair.split_once('=').unwrap());
    let object = pairs.map(|(key, value)| (key.into(), value.into())).collect();
    KnownEntry {
        reason: "why".into(),
        ..serde_json::from_value(serde_json::Value::Object(object)).unwrap()
    }
}

fn knowing(entries: &[&str]) -> Run {
    let known = entries.iter().map(|fields| entry(fields)).collect();
    Run::about(About { known, scenario: Some("day".into()), ..About::default() }, [db(), log()])
}

/// `a=1` is right at `db`, and 2 at `log`.
fn corrupted(entries: &[&str]) -> Verdict {
    knowing(entries).inject("a=1").check().settle_all(&["a=1", "a=2"]).time_out().end()
}

#[test]
fn an_entry_fits_only_if_each_of_its_fields_does() {
    for fields in
        ["resource=a", "layer=l*", "status=MISMATCH", "injected=1.0 observed=2e0", "scenario=day"]
    {
        let verdict = corrupted(&[fields]);
        assert_eq!(
            (verdict.outcome(), &*statuses(&verdict)),
            (Outcome::Pass, "MATCH KNOWN"),
            "{fields}"
        );
        assert_eq!(verdict.findings.steps[1].result, Outcome::Pass, "the steps must go on");
    }
    let others = [
        "layer=db",
        "status=LATE",
        "injected=2",
        "observed=",
        "scenario=d",
        "component=log",
        "kind=*g",
    ];
    for fields in others {
        assert_eq!(
            statuses(&corrupted(&[&format!("resource=a {fields}")])),
            "MATCH MISMATCH",
            "{fields}"
        );
    }
}

#[test]
fn a_known_failure_has_a_line_of_its_own_and_is_in_no_count() {
    assert_eq!(
        Vec::from_iter(corrupted(&["layer=log"]).to_string().lines().take(2)),
        [
            "[resverify] KNOWN: resource=a layer=log status=MISMATCH injected=1 observed=2 reason=\"why\"",
            "[resverify] VERDICT resources=1 layers_checked=2 mismatches=0 unreachable=0 rejected=0 result=PASS"
        ]
    );
}

#[test]
fn a_known_loss_is_no_proof_for_the_other_layers() {
    let mut run = knowing(&["layer=log"]);
    let verdict =
        run.inject_over("a=1", "a=1").check().settle_all(&["a=1", "a=2"]).time_out().end();
    assert_eq!(
        Vec::from_iter(verdict.failures()),
        ["resource=a layer=all status=UNPROVEN injected=1"]
    );
}

#[test]
fn known_cells_excuse_neither_an_exit_nor_an_error() {
    let died =
        |entries| knowing(entries).inject("a=1").check().exit("log").settle("db", "a=1").end();
    let failures = Vec::from_iter(died(&["layer=log"]).failures());
    assert_eq!(failures, ["component=log status=EXITED detail=\"exit code 3\""]);
    assert_eq!(died(&["scenario=day"]).outcome(), Outcome::Fail);
    assert_eq!(died(&["layer=log", "component=log"]).outcome(), Outcome::Pass);

    let mut run = knowing(&["scenario=day"]);
    run.inject("a=1").check().settle_all(&["a=1", "a=1"]).step("do");
    assert_eq!(run.push(Event::Erred(RunError::new("no"))).end().outcome(), Outcome::Error);
}

#[test]
fn an_entry_that_fits_nothing_fails_only_under_strict_and_only_if_it_could_have() {
    let entries = ["layer=log", "resource=a", "layer=db", "scenario=night", "kind=db:stale"];
    let verdict = corrupted(&entries);
    assert_eq!(
        (verdict.outcome(), verdict.unused_known()),
        (Outcome::Pass, vec![&entry("layer=db")])
    );
    assert_eq!(Vec::from_iter(verdict.strict().failures()), ["known=\"layer=db\" status=UNUSED"]);
}

#[test]
fn the_entries_made_from_a_run_keep_the_used_ones_and_describe_the_new_failures() {
    let mut run = knowing(&["resource=a", "resource=z"]);
    let verdict =
        run.inject("a=1 b=1").check().settle_all(&["a=1 b=1", "a=2 b=3"]).time_out().end();
    assert_eq!(
        Vec::from_iter(verdict.known_entries().iter().map(ToString::to_string)),
        ["resource=a", "scenario=day resource=b layer=log status=MISMATCH injected=1 observed=3"]
    );
}

#[test]
fn a_known_kind_excuses_its_own_layer_and_those_that_it_feeds() {
    let beside = LayerRules { from: Some("db".into()), ..layer("beside", Watch::Poll) };
    let mut run = Run::new([db(), log(), layer("behind", Watch::Poll), beside]);
    let verdict =
        run.inject("a=1").check().settle_all(&["a=1", "a=2", "a=2", "a=2"]).time_out().end();
    let excuse = Excuse { entries: vec![0], reason: "why".into() };
    assert_eq!(
        statuses(&verdict.tolerated(&excuse, &[entry("kind=log:wrong")])),
        "MATCH KNOWN KNOWN MISMATCH"
    );
}
