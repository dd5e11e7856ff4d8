//! A layer that is still catching up shows, in order, what was sent.

use super::builder::{Run, audit, db, lines};

/// Injects each of `sent` for `a`, while a log shows nothing, and then checks it.
fn after_sending(sent: &str) -> Run {
    let mut run = Run::new([audit()]);
    for value in sent.split(' ') {
        run.inject(&format!("a={value}"));
    }
    run.check();
    run
}

#[test]
fn only_the_order_that_was_sent_excuses_leaving_the_right_value() {
    for (sent, shown, status) in [
        ("4 8 4", "4 8 4", "MATCH"),
        ("4 8 6 4", "4 6 4", "MATCH"),
        ("4 8 6 4", "4.0 8 8.0 6 4", "MATCH"),
        ("4 - 4", "4 - 4", "MATCH"),
        ("4 -", "- 4 -", "MATCH"),
        // A worker that has joined and not reported yet may show as zero.
        ("4 -", "- 0 4 -", "MATCH"),
        ("4 0", "0 4 0", "MATCH"),
        ("4 - 8 0", "4 0 8 0", "MATCH"),
        ("0 - 0", "0 - 0", "MATCH"),
        ("4 - 0 - 0", "4 - 0 - 0", "MATCH"),
        ("4 - 0", "4 - 0 - 0", "MISMATCH"),
        ("4 0", "4 0 4 0", "MISMATCH"),
        ("4 8 4", "4 0 4", "MISMATCH"),
        ("4 8 4", "8 4 8 4", "MISMATCH"),
        ("4 8 4", "4 8 4 8 4", "MISMATCH"),
        ("4 8 4", "4 9 4", "MISMATCH"),
        ("4 8 4", "4 - 4", "MISMATCH"),
        ("4 8", "8 4 8", "MISMATCH"),
        ("4 -", "4 - 4 -", "MISMATCH"),
    ] {
        let mut run = after_sending(sent);
        run.look(1, "audit", &lines(shown)).settle("audit", "");
        assert_eq!(run.last_cell().status.to_string(), status, "{sent}: {shown}");
    }
}

#[test]
fn an_older_value_in_order_has_until_the_timeout_and_one_out_of_order_only_grace() {
    let mut run = after_sending("1 2 3 4");
    run.look(1, "audit", "a=1 a=1.0").look(14_999, "audit", "").stands("UNFINISHED");
    run.look(15_000, "audit", "").stands("MISMATCH");

    after_sending("1 2 3 4").look(1000, "audit", "a=2 a=1").stands("MISMATCH");
}

#[test]
fn a_value_that_was_refused_was_never_sent() {
    let mut run = Run::new([audit()]);
    run.inject("a=4").prepare("a=8", &["a"]).mark("").answer("w", &["a"]).inject("a=4").check();
    run.look(1, "audit", "a=4 a=8").stands("REFUSED MISMATCH");
}

#[test]
fn showing_a_refused_value_does_not_move_a_layer_past_the_next_one() {
    let mut run = Run::new([audit()]);
    run.inject("a=2").inject("a=4").prepare("a=8", &["a"]).mark("").look(0, "audit", "a=8 a=4");
    run.answer("w", &["a"]).inject("a=6").inject("a=4").check();
    run.look(1, "audit", "a=4 a=6").settle("audit", "a=4").stands("REFUSED MATCH");
}

/// A queried layer that has followed `4` and `8`, before `4` is injected again.
fn caught_up() -> Run {
    let mut run = Run::new([db()]);
    run.inject("a=4").inject_over("a=4", "a=8").inject_over("a=8", "a=4");
    run
}

fn replays(run: &mut Run) -> &mut Run {
    run.check().look(1, "db", "a=4").look(2, "db", "a=8").settle("db", "a=4")
}

#[test]
fn what_a_layer_showed_before_the_check_counts_for_its_order() {
    replays(&mut caught_up()).stands("MISMATCH");

    let mut run = Run::new([db()]);
    run.inject("a=4").inject_over("a=4", "a=-").check().look(1, "db", "a=-").look(2, "db", "a=4");
    run.stands("MISMATCH");
}

#[test]
fn what_a_layer_held_before_anything_was_sent_is_not_taken_for_a_later_value() {
    let mut run = Run::new([db()]);
    run.inject_over("a=4", "a=8").inject_over("a=4", "a=4");
    replays(&mut run).stands("MATCH");
}

#[test]
fn a_new_instance_may_start_from_the_beginning() {
    replays(caught_up().start("db", "db-2")).stands("MATCH");
}

#[test]
fn each_instance_of_a_queried_layer_has_its_own_order() {
    for (second, status) in [("db", "MATCH MISMATCH"), ("db-2", "MATCH MATCH")] {
        let mut run = Run::new([db()]);
        run.start("db", "db-2").instances.insert("db".into(), Some("db".into()));
        run.inject("a=4").inject_over("a=4", "a=8").inject_over("a=8", "a=4");
        run.check().settle("db", "a=4").at(0).instances.insert("db".into(), Some(second.into()));
        replays(&mut run).stands(status);
    }
}

#[test]
fn a_log_keeps_its_order_while_another_is_checked() {
    let mut run = Run::new([audit()]);
    run.start("audit", "other").inject("a=4").look(0, "audit", "a=4");
    run.inject("a=8").look(0, "audit", "a=8").inject("a=4").look(0, "audit", "a=4");
    run.instances.insert("audit".into(), Some("audit".into()));
    run.check().settle("audit", "a=4").instances.insert("audit".into(), Some("other".into()));
    run.check().look(300, "audit", "a=8").stands("MATCH MISMATCH");
}
