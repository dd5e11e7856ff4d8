//! Checks that leave out some workers, or a layer that the system cannot show.

use super::builder::{Run, db, log, sum};
use crate::verdict::Outcome;
use crate::verdict::event::{CheckTerms, Quantity};

fn for_w2(terms: &mut CheckTerms) {
    terms.workers = vec!["w2".into()];
}

fn without_log(terms: &mut CheckTerms) {
    terms.layers.shift_remove("log");
    terms.unavailable.insert("log".into(), "too old".into());
}

#[test]
fn other_workers_are_neither_asked_about_nor_judged() {
    let mut run = Run::new([db(), log()]);
    run.inject("a=1 w2/a=2").check_with(for_w2);
    assert_eq!(run.checker.questions("db").len(), 1);
    run.settle_all(&["w2/a=2", "a=9 w2/a=2"]).stands("MATCH MATCH");
    assert_eq!(run.end().outcome(), Outcome::Pass);
}

#[test]
fn every_total_is_judged_and_is_of_all_workers() {
    let mut run = Run::new([sum(Quantity::Total)]);
    run.inject("a=1 b=1 w2/a=2").check_with(for_w2);
    run.settle("total", "/a=3 /b=0").time_out().stands("MATCH MISMATCH");
}

#[test]
fn the_sums_of_other_workers_may_still_be_on_their_way() {
    let mut run = Run::new([sum(Quantity::Used)]);
    run.inject("a=4 w2/a=4").place("job", "a=1").finish("job").check_with(for_w2);
    run.settle("used", "w2/a=0").check().settle("used", "a=0 a=1 a=0 w2/a=0");
    run.stands("MATCH MATCH MATCH");
}

#[test]
fn an_unavailable_layer_is_not_checked_and_says_why() {
    let mut run = Run::new([db(), log()]);
    let verdict = run.inject("a=1").check_with(without_log).settle("db", "a=1").end();
    let cell = &verdict.findings.cells[1];
    assert_eq!(format!("{} {:?}", cell.status, cell.detail), r#"NOT_CHECKED Some("too old")"#);
    assert_eq!(verdict.outcome(), Outcome::Pass);
    assert_eq!(verdict.strict().outcome(), Outcome::Fail);
}

#[test]
fn a_run_whose_layers_are_all_unavailable_fails() {
    let mut run = Run::new([log()]);
    assert_eq!(run.inject("a=1").check_with(without_log).end().outcome(), Outcome::Fail);
}

#[test]
fn an_unavailable_layer_does_not_decide_which_value_holds() {
    let mut run = Run::new([log(), db()]);
    run.inject("a=1").inject_unanswered("a=1", "a=2").check_with(without_log);
    run.settle("db", "a=2").stands("NOT_CHECKED MATCH");
}
