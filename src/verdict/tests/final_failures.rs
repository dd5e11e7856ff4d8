//! A cell that could end as a failure has failed, whatever the layer shows later.

use super::builder::{Run, TIMES, db, evidence, layer, log};
use crate::verdict::event::{LayerRules, Times, Watch};
use crate::verdict::findings::{Cell, Status};

fn both() -> [(LayerRules, &'static str); 2] {
    [(db(), "db"), (log(), "log")]
}

/// The first cell of the run, which is ended.
fn first_cell(run: &mut Run) -> Cell {
    run.end().findings.cells.remove(0)
}

#[test]
fn a_wrong_value_that_outlasts_grace_has_failed_while_another_cell_waits() {
    for (rules, name) in both() {
        let mut run = Run::checking([rules], "a=1 b=1");
        run.look(1, name, "a=2").look(1000, name, "").stands("MISMATCH UNFINISHED");
        let cell = first_cell(run.at(3000).settle(name, "a=1 b=1").stands("MISMATCH MATCH"));
        assert_eq!(cell.observed.as_deref(), Some("2"));
        assert_eq!(cell.evidence, Some(evidence(&format!("{name}@1"), "a=2")));
        assert_eq!(cell.detail.as_deref(), Some("the right value came too late"));
    }
}

#[test]
fn a_value_that_comes_after_the_timeout_has_failed() {
    let mut run = Run::checking([db(), log()], "a=1");
    run.look(15_000, "db", "a=-").look(15_000, "log", "").settle("db", "a=1").settle("log", "a=1");
    let cells = run.stands("MISMATCH UNREACHABLE").end().findings.cells;
    assert_eq!(cells[1].detail.as_deref(), Some("no line of the log showed it in time"));
    assert_eq!((&cells[0].observed, &cells[1].evidence), (&None, &None));
}

#[test]
fn a_mismatch_that_stays_needs_no_explanation() {
    let mut run = Run::checking([db()], "a=1");
    let cell = run.look(1000, "db", "a=2").look(1001, "db", "a=3").last_cell();
    assert_eq!((cell.observed.as_deref(), cell.detail), (Some("2"), None));
}

#[test]
fn queries_that_come_back_after_the_timeout_undo_nothing() {
    let mut run = Run::checking([db()], "a=1");
    let cell = run.fail(15_000, "db").settle("db", "a=1").stands("UNREACHABLE").last_cell();
    assert_eq!(cell.evidence, Some(evidence("query", "refused")));

    let mut run = Run::checking([db()], "a=1");
    let cell = run.look(15_000, "db", "a=?").settle("db", "a=1").stands("UNREACHABLE").last_cell();
    assert_eq!(cell.evidence, Some(evidence("db@15000", "a=?")));
}

#[test]
fn queries_that_start_to_fail_undo_no_mismatch() {
    let mut run = Run::checking([db()], "a=1 b=1");
    run.look(1000, "db", "a=2").fail(1001, "db").stands("MISMATCH UNFINISHED");
}

#[test]
fn a_line_that_ends_after_the_timeout_undoes_nothing() {
    let mut run = Run::checking([log()], "a=1");
    run.torn(0, "a=1", 0).torn(15_000, "", 0).torn(15_001, "", 15_000);
    let detail = run.stands("UNREACHABLE").last_cell().detail.unwrap();
    assert!(detail.starts_with("the log ends in an unfinished line"), "{detail}");
}

#[test]
fn right_and_then_not_right_fails_at_once() {
    for (rules, name) in both() {
        for (next, observed) in [("a=2", Some("2")), ("a=0", Some("0")), ("a=-", None)] {
            let mut run = Run::checking([rules.clone()], "a=1");
            let cell = run.look(1, name, "a=1").look(2, name, next).stands("MISMATCH").last_cell();
            assert_eq!(cell.observed.as_deref(), observed);
            assert_eq!(cell.detail.as_deref(), Some("it was right before this"));
        }
    }
}

#[test]
fn right_and_then_not_right_fails_even_if_it_comes_back() {
    let mut run = Run::checking([log()], "a=1");
    let cell = run.look(1, "log", "a=1 a=3 a=1").settle("log", "").stands("MISMATCH").last_cell();
    assert_eq!(cell.observed.as_deref(), Some("3"));
    assert_eq!(cell.detail.as_deref(), Some("it was right before this, and again later"));
}

#[test]
fn a_value_that_has_settled_can_still_fail_until_the_check_ends() {
    let mut run = Run::checking([db()], "a=1 b=1");
    run.settle("db", "a=1 b=-").stands("MATCH UNFINISHED").look(2000, "db", "a=-");
    run.settle("db", "a=1 b=1").stands("MISMATCH MATCH");
}

#[test]
fn a_removed_value_that_comes_back_fails() {
    let mut run = Run::new([db()]);
    run.inject("a=1").inject_over("a=1", "a=-").check().look(1, "db", "a=-").look(2, "db", "a=1");
    run.stands("MISMATCH");
}

#[test]
fn no_grace_forgives_not_even_one_line() {
    let rules = LayerRules { times: Times { grace: 0, ..TIMES }, ..log() };
    let mut run = Run::new([rules.clone()]);
    run.prepare("a=1", &[]).mark("").look(1, "log", "a=2 a=1").at(5).answer("w", &[]).check();
    assert_eq!(run.stands("MISMATCH").last_cell().observed.as_deref(), Some("2"));

    Run::checking([rules], "a=1").look(1, "log", "a=- a=0").settle("log", "a=1").stands("MATCH");
}

#[test]
fn a_wrong_line_is_forgiven_unless_it_is_known_to_be_from_after_grace() {
    for (quiet_until, status) in [(None, "MATCH"), (Some(999), "MATCH"), (Some(1000), "MISMATCH")] {
        let mut run = Run::checking([log()], "a=1");
        run.look_with(5000, "log", "a=2 a=1", |look| look.quiet_until = quiet_until);
        run.settle("log", "").stands(status);
    }
    let mut run = Run::checking([log()], "a=1");
    run.look(1000, "log", "").look(5000, "log", "a=2 a=1").settle("log", "").stands("MISMATCH");
}

/// Worker `w` is answered at once, and `w2` only after `lines` have been read.
fn slow_injection(lines: &[(u64, &str)]) -> Run {
    let mut run = Run::new([log()]);
    run.prepare("a=1 w2/a=1", &[]).mark("").answer("w", &[]);
    for (at, line) in lines {
        run.look(*at, "log", line);
    }
    run.answer("w2", &[]);
    run
}

#[test]
fn lines_that_come_while_other_workers_inject_are_judged_like_later_ones() {
    for (lines, status) in [
        (&[(1, "a=2"), (999, "w2/a=1"), (3000, "a=1")][..], Status::Match),
        (&[(1, "a=2"), (1000, "w2/a=1"), (3000, "a=1")], Status::Mismatch),
        (&[(15_000, "w2/a=1"), (15_001, "a=1")], Status::Unreachable),
        (&[(1, "a=1 w2/a=1"), (2, "a=0"), (3, "a=1")], Status::Mismatch),
    ] {
        let cell = first_cell(slow_injection(lines).check().settle("log", ""));
        assert_eq!(cell.status, status, "{lines:?}");
    }
}

#[test]
fn a_check_that_does_not_follow_the_injection_starts_from_the_last_line() {
    let lines = [(1, "a=1 w2/a=1"), (2, "a=0"), (3, "a=1")];
    slow_injection(&lines).step("do").check().settle("log", "").stands("MATCH MATCH");

    let mut run = slow_injection(&lines);
    run.check_with(|terms| terms.follows_injection = false).settle("log", "").stands("MATCH MATCH");
}

#[test]
fn the_lines_of_one_injection_say_nothing_of_the_next() {
    let mut run = Run::new([layer("log", Watch::Tail { removals: true })]);
    run.inject("a=1").look(0, "log", "a=1 a=- a=1").inject("b=1").check();
    run.settle("log", "b=1").stands("MATCH MATCH");
}

#[test]
fn a_line_begun_before_the_mark_does_not_replace_one_begun_after_it() {
    let mut run = Run::checking([log()], "a=1");
    run.look(1, "log", "a=1").look_with(2, "log", "a=2", |it| it.sightings[0].before_mark = true);
    assert_eq!(run.settle("log", "").stands("MATCH").last_cell().observed.as_deref(), Some("1"));
}

#[test]
fn of_the_lines_begun_before_the_mark_only_the_last_is_judged() {
    let mut run = Run::new([log()]);
    run.inject("a=1").inject("b=1").look_with(1, "log", "a=1 a=0 a=1", |look| {
        look.sightings.iter_mut().for_each(|sighting| sighting.before_mark = true);
    });
    run.check().settle("log", "b=1").stands("MATCH MATCH");
}

/// The last cell of `a`, which is right until `lines` come, before or after the answer to `next`.
fn disturbed(next: &str, refused: &[&str], lines: &str, before_the_answer: bool) -> Status {
    let mut run = Run::new([log()]);
    run.inject("a=1").check().settle("log", "a=1").prepare(next, refused).mark("");
    if before_the_answer {
        run.look(300, "log", lines).answer("w", refused).check();
    } else {
        run.answer("w", refused).check().look(300, "log", lines);
    }
    let cells = run.settle("log", "").end().findings.cells;
    cells.iter().rfind(|cell| &*cell.resource == "a").unwrap().status
}

#[test]
fn a_value_that_another_injection_disturbs_fails_however_slow_that_injection_is() {
    for before_the_answer in [false, true] {
        let status = |lines| disturbed("b=1", &[], lines, before_the_answer);
        assert_eq!(status("a=0 a=1 b=1"), Status::Mismatch, "{before_the_answer}");
        assert_eq!(status("a=1 b=1"), Status::Match, "{before_the_answer}");
    }
}

#[test]
fn a_refused_value_that_shows_for_a_moment_fails_however_slow_the_refusal_is() {
    for before_the_answer in [false, true] {
        for lines in ["a=8 a=1", "a=1 a=8 a=1"] {
            let status = disturbed("a=8", &["a"], lines, before_the_answer);
            assert_eq!(status, Status::Mismatch, "{lines} {before_the_answer}");
        }
    }
}
