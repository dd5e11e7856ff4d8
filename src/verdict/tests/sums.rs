//! Layers that show what is used, what is free, or a total.

use super::builder::{Run, audit, db, layer, lines, log, sum};
use crate::verdict::Outcome;
use crate::verdict::event::Quantity::{Free, Total, Used};
use crate::verdict::event::{About, LayerRules, Watch};
use crate::verdict::findings::Problem;

fn with_all_sums() -> Run {
    Run::new([db(), sum(Used), sum(Free), sum(Total)])
}

/// What a check would expect of each sum now, and `?` where it expects nothing.
fn expected(run: &mut Run) -> String {
    let cells = run.check().end().findings.cells;
    let sums = cells.iter().filter(|cell| &*cell.layer != "db");
    Vec::from_iter(sums.map(|cell| cell.injected.as_deref().unwrap_or("?"))).join(" ")
}

#[test]
fn they_are_worked_out_exactly() {
    let mut run = with_all_sums();
    run.inject("a=0.3 w2/a=9007199254740993").place("one", "a=0.1").place("two", "a=0.2");
    run.place("three", "w2/a=1").place("four", "w2/a=5").finish("four");
    assert_eq!(expected(&mut run), "0.3 0 1 9007199254740992 9007199254740993.3");
}

#[test]
fn one_that_systems_count_differently_is_not_checked() {
    assert_eq!(expected(with_all_sums().inject("a=4").place("job", "a=5")), "5 ? 4");
    assert_eq!(expected(with_all_sums().inject("a=x86")), "? ? ?");
    let mut run = with_all_sums();
    assert_eq!(expected(run.inject("a=4").place("job", "a=1").inject("a=-")), "? ? 0");
}

#[test]
fn jobs_count_again_once_the_resource_is_back() {
    let mut run = with_all_sums();
    run.inject("a=4").place("job", "a=1").inject("a=-").inject("a=6");
    assert_eq!(expected(&mut run), "1 5 6");
}

#[test]
fn a_value_of_the_systems_own_leaves_them_unknown() {
    assert_eq!(expected(with_all_sums().inject_unanswered("a=1", "a=4")), "? ? ?");
    assert_eq!(expected(with_all_sums().inject_unanswered("a=-", "a=4")), "0 0 0");
}

#[test]
fn absence_is_zero() {
    let mut run = Run::checking([db(), sum(Used), sum(Free)], "a=4");
    run.settle_all(&["a=4", "a=-", "a=-"]).time_out().stands("MATCH MATCH MISMATCH");
}

#[test]
fn no_value_is_wrong_before_the_timeout() {
    let mut run = Run::checking([sum(Free)], "a=4");
    run.look(1, "free", "a=9").look(14_999, "free", "").stands("UNFINISHED");
    run.look(15_000, "free", "").stands("MISMATCH");
}

#[test]
fn it_may_leave_the_right_value_once_less_than_it_has_changed() {
    for (shown, status) in [("4 3 4", "MATCH"), ("4 3 4 3 4", "MISMATCH")] {
        let mut run = Run::checking([sum(Free)], "a=4");
        run.settle("free", "a=4").place("job", "a=1").finish("job").check();
        run.settle("free", &lines(shown)).stands(&format!("MATCH {status}"));
    }
    let mut run = Run::checking([sum(Free)], "a=4");
    run.settle("free", "a=4 a=3 a=4").stands("MISMATCH");
}

#[test]
fn a_job_that_came_and_went_may_reach_the_layer_after_a_check() {
    let mut run = Run::checking([sum(Free)], "a=4");
    run.settle("free", "a=4").place("job", "a=1").finish("job").check().settle("free", "a=4");
    run.check().settle("free", "a=4 a=3 a=4").stands("MATCH MATCH MATCH");
}

#[test]
fn a_new_instance_may_go_through_all_changes_again() {
    for (restarts, status) in [(true, "MATCH"), (false, "MISMATCH")] {
        let mut run = Run::new([sum(Free)]);
        run.inject("a=4").place("job", "a=4").check().settle("free", "a=0");
        if restarts {
            run.stop("free").start("free", "free-2");
        }
        run.check().settle("free", "a=- a=4 a=0").stands(&format!("MATCH {status}"));
    }
}

#[test]
fn a_log_need_not_show_zero_and_its_last_line_counts_however_old() {
    let mut run = Run::checking([db(), LayerRules { shows: Used, ..log() }], "a=4");
    run.settle_all(&["a=4"]).stands("MATCH NOT_CHECKED");
    run.place("job", "a=1").look(250, "log", "a=1").inject_over("a=4", "a=8").check();
    run.settle_all(&["a=8"]).stands("MATCH NOT_CHECKED MATCH MATCH");
}

#[test]
fn only_a_log_that_tells_of_removals_must_forget_what_a_removed_resource_left_free() {
    for (rules, status) in [(log(), "NOT_CHECKED"), (audit(), "MISMATCH")] {
        let mut run = Run::checking([db(), LayerRules { shows: Free, ..rules }], "a=4");
        run.settle_all(&["a=4", "a=4"]).inject_over("a=4", "a=-").check();
        run.settle_all(&["a=-"]).time_out().stands(&format!("MATCH MATCH MATCH {status}"));
    }
}

#[test]
fn a_probe_asks_for_the_sum_and_for_nothing_once_the_resource_is_gone() {
    let asked = |run: &mut Run| run.check().checker.questions("fit").remove(0).value;
    let mut run = Run::new([LayerRules { shows: Free, ..layer("fit", Watch::Probe) }]);
    assert_eq!(asked(run.inject("a=4").place("job", "a=1")).as_deref(), Some("3"));
    assert_eq!(asked(run.finish("job").inject("a=-")), None);
}

#[test]
fn only_a_sum_that_the_injection_has_changed_proves_it() {
    for (shows, value, before, after, is_proven) in [
        (Free, "a=4", "a=-", "a=4", true),
        (Total, "a=4", "/a=0", "/a=4", true),
        (Free, "a=4", "a=4", "a=4", false),
        (Free, "a=0", "a=-", "a=-", false),
        (Used, "a=4", "a=-", "a=0", false),
    ] {
        let (name, mut run) = (sum(shows).name, Run::new([sum(shows)]));
        run.prepare(value, &[]).look(0, &name, before).mark("").answer("w", &[]);
        let problems = run.check().settle(&name, after).stands("MATCH").end().findings.problems;
        assert_eq!(
            !matches!(problems[..], [Problem::Unproven { .. }]),
            is_proven,
            "{name} {before}"
        );
    }
}

#[test]
fn a_total_has_one_line_with_no_worker_and_counts_as_no_resource() {
    let mut run = Run::about(About { workers: 2, ..About::default() }, [db(), sum(Total)]);
    run.inject("a=4 w2/a=5").check().settle_all(&["a=4 w2/a=5", "/a=4"]).time_out();
    let verdict = run.end();
    let printed = verdict.to_string();
    assert_eq!((verdict.outcome(), verdict.resources()), (Outcome::Fail, 2));
    let failure = "FAILURE: resource=a layer=total status=MISMATCH injected=9 observed=4\n";
    assert!(printed.contains(failure), "{printed}");
}

#[test]
fn a_job_out_of_place_is_damage() {
    let outcome = |run: &mut Run| run.check().settle_all(&["a=4"]).end().outcome();
    let placed = || {
        let mut run = Run::new([db()]);
        run.inject("a=4").place("job", "a=1");
        run
    };
    assert_eq!(outcome(placed().finish("job")), Outcome::Pass);
    assert_eq!(outcome(placed().place("job", "a=1")), Outcome::Error);
    assert_eq!(outcome(placed().finish("other")), Outcome::Error);
}
