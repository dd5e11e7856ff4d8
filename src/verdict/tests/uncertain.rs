//! Injections with `may_fail` that got no answer.

use super::builder::{Run, audit, db, layer, lines, sum};
use crate::verdict::Outcome;
use crate::verdict::event::{LayerRules, Quantity, Watch};

/// `a` is 4 at `db` and at `second`, and 5 has had no answer.
fn in_doubt(second: LayerRules) -> Run {
    let (name, mut run) = (second.name.clone(), Run::new([db(), second]));
    run.inject("a=4").look(0, &name, "a=4").inject_unanswered("a=4", "a=5");
    run
}

#[test]
fn every_layer_must_end_on_the_value_that_the_first_shows() {
    for (first, second, statuses) in [
        ("a=4", "", "MATCH MATCH"),
        ("a=5", "a=5", "MATCH MATCH"),
        ("a=4 a=5", "a=5", "MATCH MATCH"),
        ("a=5", "", "MATCH UNREACHABLE"),
        ("a=4", "a=5", "MATCH MISMATCH"),
        ("a=6", "", "MISMATCH MATCH"),
        ("a=-", "", "MISMATCH MATCH"),
    ] {
        in_doubt(audit()).check().settle_all(&[first, second]).time_out().stands(statuses);
    }
}

#[test]
fn a_later_layer_may_be_seen_to_show_the_new_value_first() {
    let mut run = in_doubt(audit());
    run.check().look(1, "db", "a=4").look(2, "audit", "a=5").look(2000, "audit", "");
    assert_eq!(run.settle_all(&["a=5"]).end().outcome(), Outcome::Pass);
}

#[test]
fn the_first_layer_cannot_take_the_new_value_back() {
    let mut run = in_doubt(audit());
    run.check().look(1, "db", "a=5").settle_all(&["a=4", "a=5"]).stands("MISMATCH MATCH");
}

#[test]
fn a_cell_that_has_failed_stays_so_when_the_new_value_turns_out_to_hold() {
    let mut run = in_doubt(audit());
    run.check().look(1, "audit", "a=9 a=5").settle_all(&["a=5"]).stands("MATCH MISMATCH");
}

#[test]
fn a_first_value_may_leave_nothing_or_the_systems_own() {
    for (before, after, status) in
        [("a=-", "a=-", "MATCH"), ("a=1", "a=1", "MATCH"), ("a=1", "a=2", "MISMATCH")]
    {
        let mut run = Run::new([db(), audit()]);
        run.inject_unanswered(before, "a=5").check().settle_all(&[after]).time_out();
        run.stands(&format!("{status} NOT_CHECKED"));
        assert_eq!(run.end().findings.problems, []);
    }
}

#[test]
fn a_removal_may_have_happened_or_not() {
    for (shown, status) in [("a=4", "MISMATCH"), ("a=-", "MATCH")] {
        let mut run = Run::new([db(), audit()]);
        run.inject("a=4").inject_unanswered("a=4", "a=-").check();
        run.settle_all(&[shown, "a=4 a=-"]).time_out().stands(&format!("MATCH {status}"));
    }
}

#[test]
fn it_may_land_after_a_later_injection() {
    let mut run = in_doubt(audit());
    run.inject_over("a=4", "a=6").check().settle_all(&["a=6 a=5", "a=6 a=5"]);
    assert_eq!(run.stands("MATCH MATCH").last_cell().injected.as_deref(), Some("5"));

    let mut run = in_doubt(audit());
    run.inject_unanswered("a=4", "a=6").check();
    run.settle_all(&["a=6 a=5", "a=6 a=5"]).stands("MATCH MATCH");

    let mut run = in_doubt(audit());
    run.inject_over("a=4", "a=6").check();
    run.settle_all(&["a=6", "a=5"]).time_out().stands("MATCH MISMATCH");
}

#[test]
fn landing_late_between_equal_values_or_ahead_of_one_is_no_regress() {
    for (late, accepted, shown) in [("5", "0 0", "0 5 0"), ("-", "2 3 -", "2 - 3 -")] {
        let mut run = Run::new([db(), audit()]);
        run.inject("a=4").inject_unanswered("a=4", &lines(late));
        for value in lines(accepted).split_whitespace() {
            // The first layer shows the late value before the last injection.
            let is_last =
                run.checker.findings().injections.len() == accepted.split(' ').count() + 1;
            run.inject_over(&lines(if is_last { late } else { "4" }), value);
        }
        let last = lines(&shown[shown.len() - 1..]);
        run.check().settle_all(&[&last, &lines(shown)]).stands("MATCH MATCH");
    }
}

#[test]
fn once_it_was_seen_or_checked_it_excuses_no_lost_injection() {
    let mut run = in_doubt(audit());
    run.inject_over("a=5", "a=6").check();
    run.settle_all(&["a=5", "a=5"]).time_out().stands("MISMATCH MISMATCH");

    let mut run = in_doubt(audit());
    run.check().settle_all(&["a=4"]).inject_over("a=4", "a=6").check();
    run.settle_all(&["a=5", "a=5"]).time_out().stands("MATCH MATCH MISMATCH MISMATCH");

    let mut run = in_doubt(audit());
    run.inject_over("a=4", "a=6").check().settle_all(&["a=6", "a=6"]).check();
    run.settle_all(&["a=5", "a=5"]).time_out().stands("MATCH MATCH MISMATCH MISMATCH");
}

#[test]
fn a_probe_is_not_checked_until_one_value_is_certain() {
    let probe = || layer("fit", Watch::Probe);
    let mut run = in_doubt(probe());
    run.check().settle_all(&["a=5"]).stands("MATCH NOT_CHECKED");
    run.check().settle_all(&["a=5", "a=5"]).stands("MATCH NOT_CHECKED MATCH MATCH");

    let mut run = in_doubt(probe());
    run.inject_over("a=4", "a=6").check().settle_all(&["a=6", "a=6"]).stands("MATCH MATCH");

    let mut run = in_doubt(probe());
    run.inject_over("a=4", "a=6").check().look(1, "fit", "a=<6");
    run.settle_all(&["a=5"]).stands("MATCH NOT_CHECKED");
}

#[test]
fn a_sum_follows_the_value_that_holds() {
    for (free, status) in [("a=4 a=5", "MATCH"), ("a=4", "MISMATCH")] {
        let mut run = Run::checking([db(), sum(Quantity::Free)], "a=4");
        run.settle_all(&["a=4", "a=4"]).inject_unanswered("a=4", "a=5").check();
        run.look(250, "free", free).settle_all(&["a=5"]).time_out();
        run.stands(&format!("MATCH MATCH MATCH {status}"));
    }
}

#[test]
fn a_sum_is_not_checked_where_no_layer_can_say_which_value_holds() {
    let mut run = in_doubt(sum(Quantity::Free));
    run.check_with(|terms| drop(terms.layers.shift_remove("db"))).stands("NOT_CHECKED");

    let probe = LayerRules { watch: Watch::Probe, ..sum(Quantity::Free) };
    in_doubt(probe).check().settle_all(&["a=4"]).stands("MATCH NOT_CHECKED");

    let mut run = in_doubt(sum(Quantity::Total));
    run.inject("w2/a=1").check_with(|terms| terms.workers = vec!["w2".into()]);
    run.settle_all(&["w2/a=1"]).stands("MATCH NOT_CHECKED");
}

#[test]
fn sending_the_value_again_needs_no_proof() {
    let mut run = Run::new([db()]);
    run.inject_unanswered("a=-", "a=5").inject_over("a=5", "a=5").check();
    assert_eq!(run.settle("db", "a=5").end().outcome(), Outcome::Pass);
}
