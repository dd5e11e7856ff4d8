//! Which lines of a log count, and when a log confirms a value.

use super::builder::{Run, TIMES, log};
use crate::verdict::event::{LayerRules, Observation, Times};

fn begun_before_the_mark(look: &mut Observation) {
    look.sightings.iter_mut().for_each(|sighting| sighting.before_mark = true);
}

#[test]
fn a_line_from_before_the_mark_does_not_count() {
    let mut run = Run::new([log()]);
    run.look(0, "log", "a=1").inject("a=1").check();
    run.look_with(1, "log", "a=1", begun_before_the_mark).look(15_000, "log", "");
    assert_eq!(run.stands("UNREACHABLE").last_cell().evidence, None);
}

#[test]
fn a_line_begun_before_the_mark_still_counts_for_an_earlier_injection() {
    let mut run = Run::new([log()]);
    run.inject("a=1").inject("b=1").check().look_with(0, "log", "a=1 b=1", begun_before_the_mark);
    run.look(250, "log", "").stands("MATCH UNFINISHED");
}

#[test]
fn a_line_begun_before_the_mark_displaces_no_later_one() {
    let mut run = Run::new([log()]);
    run.inject("a=1").look(0, "log", "a=1").look_with(1, "log", "a=7", begun_before_the_mark);
    run.check().look(250, "log", "").stands("MATCH");
}

#[test]
fn a_line_ahead_of_the_answer_counts_and_settles_from_the_answer() {
    let mut run = Run::new([log()]);
    run.prepare("a=1", &[]).mark("").look(5, "log", "a=1").at(100).answer("w", &[]);
    run.at(120).check().look(349, "log", "").stands("UNFINISHED").look(350, "log", "");
    assert_eq!(run.stands("MATCH").last_cell().latency_us, Some(0));
}

#[test]
fn a_log_of_no_known_instance_keeps_its_lines_too() {
    let mut run = Run::new([log()]);
    run.instances.insert("log".into(), None);
    run.inject("a=1").look(0, "log", "a=1").check().look(250, "log", "").stands("MATCH");
}

#[test]
fn the_last_line_stands_in_later_checks_once_the_log_is_read_again() {
    let mut run = Run::checking([log()], "a=1");
    run.settle("log", "a=1").at(1000).inject("b=2").check().look(1000, "log", "b=2");
    run.look(1249, "log", "").stands("MATCH UNFINISHED UNFINISHED");
    run.look(1250, "log", "").stands("MATCH MATCH MATCH");
}

#[test]
fn with_no_settle_a_later_check_still_reads_the_log() {
    let hasty = LayerRules { times: Times { settle: 0, ..TIMES }, ..log() };
    let mut run = Run::checking([hasty], "a=1");
    run.look(1, "log", "a=1").at(100).check().stands("MATCH UNFINISHED");
    run.torn(100, "", 1).stands("MATCH MATCH");
}

#[test]
fn what_a_log_showed_before_the_mark_has_until_the_timeout_and_is_no_wrong_value() {
    let mut run = Run::new([log()]);
    run.look(0, "log", "a=5 a=6 a=7").inject("a=1").check().look(14_999, "log", "a=7");
    let cell = run.stands("UNFINISHED").settle("log", "a=1").stands("MATCH").last_cell();
    assert_eq!(cell.wrong_values, []);
}

#[test]
fn an_unfinished_line_confirms_nothing_until_it_ends() {
    let mut run = Run::checking([log()], "a=1");
    run.torn(0, "a=1", 0).torn(250, "", 0).stands("UNFINISHED");
    run.look(300, "log", "").stands("MATCH");
}

#[test]
fn a_line_that_never_ends_is_unreachable_at_the_timeout() {
    let mut run = Run::checking([log()], "a=1");
    run.torn(0, "a=1", 0).torn(14_999, "", 0).stands("UNFINISHED").torn(15_000, "", 0);
    assert_eq!(
        run.stands("UNREACHABLE").last_cell().detail.as_deref(),
        Some("the log ends in an unfinished line; the last value, never confirmed, was 1")
    );
}

#[test]
fn a_busy_log_confirms_up_to_where_its_unfinished_line_began() {
    let mut run = Run::checking([log()], "a=1");
    run.torn(0, "a=1", 0).torn(260, "", 249).stands("UNFINISHED");
    run.torn(270, "", 250).stands("MATCH");
}

#[test]
fn a_mismatch_stands_when_the_log_ends_in_half_a_line_and_its_writer_dies() {
    let mut run = Run::checking([log()], "a=1");
    run.torn(1, "a=2", 0).torn(1000, "", 0).stands("MISMATCH").exit("log").stands("MISMATCH");
}
