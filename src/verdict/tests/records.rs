//! Verdicts on records.

use super::builder::{names, statuses};
use crate::verdict::compare::{Comparison, Tolerance};
use crate::verdict::event::{About, LayerRules};
use crate::verdict::{Outcome, Record, Verdict};

fn one() -> Record {
    Record::accepted("a", "1")
}

#[test]
fn a_layer_that_a_record_leaves_out_is_unreachable() {
    let verdict = Verdict::of([one().observed("x", "1.0"), one().observed("y", "2")]);
    assert_eq!(statuses(&verdict), "MATCH UNREACHABLE UNREACHABLE MISMATCH");
    let lost: Vec<_> = verdict.findings.cells.iter().map(|cell| cell.lost_here).collect();
    assert_eq!(lost, [false, true, true, false]);
    assert_eq!((verdict.resources(), verdict.layers_checked()), (2, 2));
}

#[test]
fn a_record_with_no_layer_checks_nothing() {
    assert_eq!(Verdict::of([one()]).outcome(), Outcome::Fail);
}

#[test]
fn a_failure_stands_where_a_layer_is_given_twice() {
    let verdict = Verdict::of([
        one().observed("x", "2").observed("x", "1"),
        one().observed("x", "1").unreachable("x"),
    ]);
    assert_eq!(statuses(&verdict), "MISMATCH UNREACHABLE");
}

#[test]
fn a_rejection_is_checked_at_no_layer_and_says_rejected_once() {
    for reason in ["full", "rejected: full"] {
        let verdict = Verdict::of([Record::rejected("a", "1", reason).observed("x", "1")]);
        assert_eq!(statuses(&verdict), "REJECTED");
        assert_eq!(verdict.findings.cells[0].detail.as_deref(), Some("rejected: full"));
    }
}

#[test]
fn a_target_brings_its_layers_and_their_comparisons() {
    let tolerance = Tolerance { fraction: "0.1".parse().unwrap(), least: None, greatest: None };
    let loose = Comparison { tolerance: Some(tolerance), ..Comparison::default() };
    let strict = Comparison { text: names("a"), ..Comparison::default() };
    let layers = [("x", loose), ("y", strict), ("z", Comparison::default())];
    let layers = layers
        .map(|(name, comparison)| LayerRules { comparison, ..LayerRules::plain(name.into()) });
    let record = one().observed("z", "1.0").observed("y", "1.0").observed("x", "1.01");
    let about = About { target: "mine".into(), ..About::default() };
    let verdict = Verdict::of_records(&[record], &layers, about.clone());
    assert_eq!(statuses(&verdict), "MATCH MISMATCH MATCH");
    let cells = verdict.findings.cells.iter();
    let cells: Vec<_> = cells.map(|cell| (cell.step, cell.inexact)).collect();
    assert_eq!((cells, verdict.findings.about), (vec![(1, true), (1, false), (1, false)], about));
}

#[test]
fn a_record_is_not_checked_at_a_layer_that_does_not_hold_it() {
    let skipping = LayerRules { skip: names("a"), ..LayerRules::plain("y".into()) };
    let layers = [LayerRules::plain("x".into()), skipping];
    let judge = |records: &[Record], layers| Verdict::of_records(records, layers, About::default());
    let verdict = judge(&[one().observed("x", "1").unreachable("y")], &layers);
    assert_eq!(
        (statuses(&verdict).as_str(), verdict.outcome()),
        ("MATCH NOT_CHECKED", Outcome::Pass)
    );

    let verdict = judge(&[one(), Record::accepted("b", "2").observed("y", "2")], &layers[1..]);
    assert_eq!(
        verdict.failures().collect::<Vec<_>>(),
        ["resource=a layer=all status=UNPROVEN injected=1"]
    );
}
