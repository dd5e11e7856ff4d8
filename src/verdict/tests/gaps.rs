//! Time in which a layer confirms nothing does not count towards `settle` or `hold`.

use super::builder::{Run, db, log};
use crate::verdict::event::LayerRules;

fn holding(rules: LayerRules, hold: u64) -> Run {
    let mut run = Run::new([rules]);
    run.inject("a=1").check_with(|terms| terms.hold = Some(hold));
    run
}

#[test]
fn a_hold_lasts_longer_by_each_gap() {
    let mut run = holding(db(), 5000);
    run.look(0, "db", "a=1").fail(1000, "db").fail(2000, "db").look(3000, "db", "");
    run.look(4000, "db", "a=?").look(4500, "db", "a=1").look(7499, "db", "").stands("UNFINISHED");
    assert_eq!(run.look(7500, "db", "").stands("MATCH").last_cell().gap_us, 2500);
}

#[test]
fn a_gap_before_the_value_came_does_not_count() {
    let mut run = Run::checking([db()], "a=1");
    run.fail(0, "db").look(100, "db", "a=-").fail(200, "db").at(900).settle("db", "a=1");
    assert_eq!(run.stands("MATCH").last_cell().gap_us, 0);
}

#[test]
fn a_gap_is_stored_only_where_there_was_one() {
    let stored = |run: &mut Run| run.look(5000, "db", "").end().to_json().contains("gap_us");
    assert!(!stored(Run::checking([db()], "a=1").look(0, "db", "a=1")));
    assert!(stored(Run::checking([db()], "a=1").look(0, "db", "a=1").fail(250, "db")));
}

#[test]
fn a_gap_as_long_as_the_timeout_is_unreachable_however_long_the_hold() {
    for hold in [250, 100_000] {
        let mut run = holding(db(), hold);
        run.look(0, "db", "a=1").fail(200, "db").fail(15_199, "db").stands("UNFINISHED");
        run.fail(15_200, "db").look(200_000, "db", "").stands("UNREACHABLE");
    }
}

#[test]
fn so_is_a_line_that_stays_unfinished_for_that_long() {
    let mut run = holding(log(), 100_000);
    run.look(0, "log", "a=1").torn(300, "", 200);
    let pending = run.checker.pending("log").unwrap();
    assert_eq!((pending.first, pending.settling), (15_200, 1));
    run.torn(15_199, "", 200).stands("UNFINISHED").torn(15_200, "", 200).stands("UNREACHABLE");
}
