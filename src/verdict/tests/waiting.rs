//! What the checker tells a live run: what to ask, when to look, and what to store.

use super::builder::{Run, db, log, names};
use crate::verdict::Micros;
use crate::verdict::event::{LayerRules, Times};

/// `first`, `look_at`, `settling` and `waiting`.
fn pending(run: &Run) -> Option<(Micros, Micros, usize, usize)> {
    let pending = run.checker.pending("db")?;
    Some((pending.first, pending.look_at, pending.settling, pending.waiting))
}

fn stores(run: &mut Run, look: impl FnOnce(&mut Run) -> &mut Run) -> bool {
    let before = run.checker.entries();
    look(run).checker.entries() > before
}

#[test]
fn one_look_serves_deadlines_that_are_close_together() {
    let rules = LayerRules { times: Times::default(), ..db() };
    let mut run = Run::checking([rules], "a=1 b=1 c=1 d=1");
    assert_eq!(pending(&run), Some((15_000_000, 15_000_000, 0, 4)));
    run.look(0, "db", "a=1").look(50_000, "db", "b=1").look(50_001, "db", "c=1");
    assert_eq!(pending(&run), Some((250_000, 300_000, 3, 1)));
    run.look(400_000, "db", "d=2");
    assert_eq!(pending(&run), Some((1_000_000, 1_000_000, 0, 1)));
    assert_eq!(pending(run.look(1_000_000, "db", "")), None);
}

#[test]
fn a_look_that_can_fail_a_cell_is_hardly_put_off_for_another() {
    let rules = LayerRules { times: Times::default(), ..db() };
    for (right_at, look_at) in [(752_000, 1_002_000), (752_001, 1_000_000)] {
        let mut run = Run::checking([rules.clone()], "a=1 b=1");
        run.look(0, "db", "a=2").look(right_at, "db", "b=1");
        assert_eq!(pending(&run), Some((1_000_000, look_at, 1, 1)));
    }
}

#[test]
fn a_log_is_read_at_the_end_of_grace() {
    let mut run = Run::checking([log()], "a=1");
    assert_eq!(run.look(999, "log", "a=0").checker.pending("log").unwrap().first, 1000);
    assert_eq!(run.look(1000, "log", "").checker.pending("log").unwrap().first, 15_000);
}

#[test]
fn a_value_whose_second_look_was_in_vain_waits_for_the_timeout() {
    let mut run = Run::checking([db()], "a=1");
    assert_eq!(pending(run.look(0, "db", "a=1").fail(1, "db")), Some((15_001, 15_001, 0, 1)));

    let mut run = Run::checking([log()], "a=1");
    let pending = run.torn(0, "a=1", 0).torn(250, "", 0).checker.pending("log").unwrap();
    assert_eq!((pending.look_at, pending.settling), (15_000, 0));
}

#[test]
fn a_layer_is_asked_about_its_own_cells() {
    let mut run = Run::new([log(), LayerRules { skip: names("c"), ..db() }]);
    assert!(run.inject("a=1 c=1 w2/b=-").checker.questions("db").is_empty());
    assert_eq!(run.checker.findings().injections.len(), 3);
    let questions = run.check().checker.questions("db");
    let asked: Vec<_> =
        questions.iter().map(|ask| (&*ask.worker, &*ask.resource, ask.value.as_deref())).collect();
    assert_eq!(asked, [("w", "a", Some("1")), ("w2", "b", None)]);
}

#[test]
fn the_history_keeps_changes_confirming_looks_and_deadlines() {
    let run = &mut Run::checking([db()], "a=1");
    assert!(stores(run, |run| run.look(1, "db", "a=0")));
    assert!(!stores(run, |run| run.look(2, "db", "")));
    assert!(stores(run, |run| run.fail(3, "db")));
    assert!(!stores(run, |run| run.fail(4, "db")));
    assert!(stores(run, |run| run.look(5, "db", "")));
    assert!(stores(run, |run| run.look(10, "db", "a=1")));
    assert!(!stores(run, |run| run.look(259, "db", "")));
    assert!(stores(run, |run| run.look(260, "db", "")));
    assert!(!stores(run, |run| run.look(20_000, "db", "")));
}

#[test]
fn the_history_keeps_where_an_unfinished_line_begins_moves_and_ends() {
    let run = &mut Run::checking([log()], "a=1");
    assert!(stores(run, |run| run.torn(1, "", 0)));
    assert!(!stores(run, |run| run.torn(2, "", 0)));
    assert!(stores(run, |run| run.torn(3, "", 2)));
    assert!(stores(run, |run| run.look(4, "log", "")));
}
