//! What a fault excuses: a log that missed two changes, and a layer that could not be asked.

use super::builder::{Run, audit, db};
use crate::verdict::Outcome;

/// The log shows `logged` after the first injection, and nothing of the two that follow.
fn missing_two(logged: &str, [first, second, third]: [&str; 3], after_fault: bool) -> Run {
    let mut run = Run::new([audit()]);
    run.inject(first).look(0, "audit", logged).inject(second).inject(third);
    run.check_with(|terms| terms.after_fault = after_fault);
    run
}

#[test]
fn a_log_may_miss_changes_that_cancel_each_other() {
    for (logged, sent) in [("", ["a=4", "a=8", "a=-"]), ("a=4", ["a=4", "a=8", "a=4"])] {
        missing_two(logged, sent, false).time_out().stands("UNREACHABLE");
        let mut run = missing_two(logged, sent, true);
        run.stands("UNFINISHED").settle("audit", "").stands("NOT_CHECKED");
    }
}

#[test]
fn it_may_not_miss_only_the_second() {
    let sent = ["a=4", "a=8", "a=-"];
    missing_two("a=4", sent, true).time_out().stands("UNREACHABLE");
    missing_two("", sent, true).look(1, "audit", "a=8").time_out().stands("MISMATCH");
    missing_two("", sent, true).settle("audit", "a=8 a=-").stands("MATCH");
}

#[test]
fn what_a_log_may_have_missed_needs_no_proof() {
    let mut run = Run::new([audit()]);
    run.inject("a=4 b=1").inject("a=-").check_with(|terms| terms.after_fault = true);
    assert_eq!(run.settle("audit", "b=1").end().outcome(), Outcome::Pass);
}

#[test]
fn a_value_that_the_system_had_anyway_still_needs_proof() {
    let mut run = Run::new([db(), audit()]);
    run.look(0, "audit", "a=4").inject_over("a=4", "a=4");
    run.check_with(|terms| terms.after_fault = true).settle_all(&["a=4"]);
    assert_eq!(run.end().outcome(), Outcome::Fail);
}

#[test]
fn a_layer_that_was_not_asked_before_is_judged_and_its_match_is_unproven() {
    for (shown, outcome) in [("a=4", Outcome::Pass), ("a=-", Outcome::Fail)] {
        let mut run = Run::new([db()]);
        run.unasked = vec!["db".into()];
        let verdict = run.inject("a=4").check().settle("db", shown).time_out().end();
        assert_eq!(verdict.outcome(), outcome);
        assert_eq!(verdict.strict().outcome(), Outcome::Fail);
    }
}

#[test]
fn what_such_a_layer_last_showed_stands_for_what_it_held() {
    let mut run = Run::checking([db()], "a=4");
    run.settle("db", "a=4").unasked = vec!["db".into()];
    assert!(!run.inject("a=8").check().settle("db", "a=8").last_cell().unproven);
}
