//! Histories of resverify 0.1, which stopped looking by its own rules.

use super::builder::{Run, TIMES, db, log};
use crate::verdict::event::{LayerRules, Times};
use crate::verdict::findings::Status::{self, Match, Mismatch, Unfinished, Unreachable};

fn old(rules: LayerRules) -> Run {
    let mut run = Run::new([rules]);
    run.rules = 0;
    // 0.1 stored looks that today's rules have no use for.
    run.keeps_all = true;
    run
}

fn checking(rules: LayerRules) -> Run {
    let mut run = old(rules);
    run.inject("a=1").check();
    run
}

fn status(run: &mut Run) -> Status {
    run.last_cell().status
}

/// The status after `play`, and then a look at `at` that fails or shows nothing new.
fn after(play: impl Fn(&mut Run) -> &mut Run, at: u64, fails: bool) -> Status {
    let mut run = old(db());
    play(&mut run);
    status(if fails { run.fail(at, "db") } else { run.look(at, "db", "") })
}

#[test]
fn a_gap_counted_towards_settle() {
    fn play(run: &mut Run) -> &mut Run {
        run.inject("a=1").check().look(0, "db", "a=1").fail(1, "db")
    }
    assert_eq!([after(play, 249, false), after(play, 250, false)], [Unfinished, Match]);
}

#[test]
fn a_gap_was_unreachable_at_the_timeout_or_after_grace() {
    fn early(run: &mut Run) -> &mut Run {
        run.inject("a=1").check().settle("db", "a=1").fail(9000, "db")
    }
    assert_eq!([after(early, 14_999, true), after(early, 15_000, true)], [Unfinished, Unreachable]);
    fn late(run: &mut Run) -> &mut Run {
        run.inject("a=1").check().look(14_990, "db", "a=1")
    }
    assert_eq!([after(late, 16_239, true), after(late, 16_240, true)], [Unfinished, Unreachable]);
}

#[test]
fn an_older_value_had_only_grace() {
    fn play(run: &mut Run) -> &mut Run {
        run.inject("a=1").inject("a=2").inject("a=3").check().look(1, "db", "a=1")
    }
    assert_eq!([after(play, 999, false), after(play, 1000, false)], [Unfinished, Mismatch]);
    assert_eq!(after(play, 1000, true), Unfinished);
}

#[test]
fn a_failure_keeps_the_evidence_that_it_had_then() {
    let mut run = checking(db());
    let cell = run.look(1000, "db", "a=2").look(1001, "db", "a=3").last_cell();
    assert_eq!((cell.status, cell.observed.as_deref()), (Mismatch, Some("3")));

    let mut run = checking(db());
    assert_eq!(status(run.look(1000, "db", "a=2").fail(15_000, "db")), Unreachable);

    let mut run = checking(db());
    assert_eq!(status(run.look(1, "db", "a=1 a=2").exit("db")), Unreachable);

    let mut run = checking(db());
    assert_eq!(status(run.look(1, "db", "a=2").fail(1000, "db").exit("db")), Unreachable);
}

#[test]
fn with_no_settle_a_look_from_before_the_cell_did_not_count() {
    let mut run = old(LayerRules { times: Times { settle: 0, ..TIMES }, ..log() });
    run.inject("a=1").look(1, "log", "a=1").at(100).step("do").check();
    assert_eq!(status(&mut run), Unfinished);

    let mut run = checking(LayerRules { times: Times { settle: 0, ..TIMES }, ..log() });
    assert_eq!(status(run.look_with(5, "log", "a=1", |look| look.began = 1).exit("log")), Match);
}

#[test]
fn a_pass_whose_own_evidence_shows_a_loss_is_corrected() {
    let mut run = checking(log());
    assert_eq!(status(run.look(1000, "log", "a=2").settle("log", "a=1")), Mismatch);

    let mut run = checking(db());
    assert_eq!(status(run.look(1, "db", "a=1 a=-").settle("db", "a=1")), Mismatch);
}
