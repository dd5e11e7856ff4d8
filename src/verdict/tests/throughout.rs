//! Checks that also judge what was shown since the check before.

use super::builder::{Run, audit, db, layer, lines, names, sum};
use crate::verdict::Outcome;
use crate::verdict::event::{LayerRules, Quantity, Watch};

/// Injects each of `sent`, and only then lets the layer show each of `shown`.
fn showing(rules: LayerRules, sent: &str, shown: &str) -> Run {
    let (name, mut run) = (rules.name.clone(), Run::watching([rules]));
    for value in lines(sent).split_whitespace() {
        run.inject(value);
    }
    run.step("do").look(0, &name, &lines(shown));
    run
}

#[test]
fn only_what_was_sent_may_show_and_only_in_that_order() {
    const BACK: &str = "it went back to this after it had shown 2";
    const UNSENT: &str = "it showed this, which was never sent";
    for (sent, shown, failure) in [
        ("1 2 3", "1 2 3", None),
        ("1 2 3", "- 0 2 2.0 3", None),
        ("1 2 1", "1 2 1", None),
        ("1 - 3", "1 - 0 3", None),
        ("1 0 3", "1 - 3", None),
        ("1 - 3", "1 9 - 3", None),
        ("1 2 3", "1 1|2 3", None),
        ("1 2 3", "2 1 3", Some(("1", BACK))),
        ("1 2 3", "2 0 3", Some(("0", BACK))),
        ("1 2 3", "2 - 2 3", Some(("", BACK))),
        ("1 2 - 3", "2 1 3", Some(("1", BACK))),
        ("1 - 3", "1 - 1 3", Some(("1", "it went back to this after it had shown its removal"))),
        ("1 2 3", "1 9 8 3", Some(("9", UNSENT))),
        ("1 - 3", "1 - 9 3", Some(("9", UNSENT))),
    ] {
        for rules in [audit(), db()] {
            let (name, last) = (rules.name.clone(), lines(&sent[sent.len() - 1..]));
            let cell =
                showing(rules, sent, shown).check_throughout().settle(&name, &last).last_cell();
            let observed = cell.observed.as_deref().unwrap_or_default();
            let found = cell.failed().then(|| (observed, cell.detail.as_deref().unwrap()));
            assert_eq!(found, failure, "{name}, {sent}: {shown}");
            assert_eq!(cell.on_the_way, failure.is_some());
        }
    }
}

#[test]
fn a_check_without_it_ends_the_span_and_judges_none_of_it() {
    let mut run = showing(audit(), "1 2", "2 1 2");
    run.check().settle("audit", "").check_throughout().settle("audit", "").stands("MATCH MATCH");
}

#[test]
fn a_check_of_other_layers_or_workers_does_not_end_the_span() {
    let mut run = showing(audit(), "1 2", "2 1 2");
    run.check_with(|terms| terms.layers.clear());
    run.inject("w2/a=1").check_with(|terms| terms.workers = vec!["w2".into()]);
    run.settle("audit", "w2/a=1").check_throughout().settle("audit", "");
    run.stands("MATCH MISMATCH MATCH");
}

#[test]
fn each_instance_has_its_own_order_and_one_that_has_ended_still_counts() {
    for (first, status) in [("1 2", "MATCH"), ("2 1", "MISMATCH")] {
        let mut run = showing(audit(), "1 2", first);
        run.stop("audit").start("audit", "audit-2").look(0, "audit", "a=- a=1 a=2");
        run.check_throughout().settle("audit", "").stands(status);
    }
}

#[test]
fn a_layer_with_no_component_starts_anew_with_any_instance() {
    let mut run = showing(db(), "1 2", "2");
    run.start("db", "db-2").look(0, "db", "a=-").check_throughout();
    run.settle("db", "a=2").stands("MATCH");
}

#[test]
fn the_systems_default_may_show_late_at_another_layer_or_worker() {
    let scaled = |mut rules: LayerRules| {
        rules.comparison.scale.insert("a".into(), "0.001".parse().unwrap());
        rules
    };
    for (first, status) in [("1000", "MATCH"), ("2000", "MISMATCH")] {
        let mut run = Run::watching([db(), scaled(audit())]);
        run.inject_over("a=1", "a=4").inject_over("", "w2/a=5").step("do");
        run.look(0, "audit", &format!("a={first} a=4000 w2/a={first} w2/a=5000"));
        run.check_throughout().settle_all(&["a=4 w2/a=5"]);
        run.stands(&format!("MATCH {status} MATCH {status}"));
    }
}

#[test]
fn a_value_that_showed_before_it_was_refused_fails() {
    let mut run = showing(audit(), "1", "1");
    run.prepare("a=8", &["a"]).mark("").look(0, "audit", "a=8").answer("w", &["a"]);
    run.inject("a=2").check_throughout().settle("audit", "a=2").stands("REFUSED MISMATCH");
}

#[test]
fn a_value_without_an_answer_may_come_out_of_order_once() {
    for (shown, status) in [("3 2 4", "MATCH"), ("2 3 2 4", "MISMATCH"), ("3 1 4", "MISMATCH")] {
        let mut run = Run::watching([db(), audit()]);
        run.inject("a=1").inject_unanswered("a=1", "a=2").inject_over("a=1", "a=3");
        run.inject_over("a=2", "a=4").step("do").look(0, "audit", &lines(shown));
        run.check_throughout().settle_all(&["a=4"]).stands(&format!("MATCH {status}"));
    }
}

#[test]
fn probes_sums_and_what_a_layer_does_not_hold_are_left_out() {
    let skipping = LayerRules { skip: names("a"), ..audit() };
    for (rules, last, status) in [
        (layer("fit", Watch::Probe), "a=2", "MATCH"),
        (sum(Quantity::Free), "a=2", "MATCH"),
        (skipping, "", "NOT_CHECKED"),
    ] {
        let name = rules.name.clone();
        showing(rules, "1 2", "9").check_throughout().settle(&name, last).stands(status);
    }
}

#[test]
fn it_is_an_error_if_nothing_was_watched() {
    let mut run = Run::new([db()]);
    assert_eq!(run.inject("a=1").check_throughout().end().outcome(), Outcome::Error);
}
