//! What a restart of a worker's process excuses, and what a stream that is opened again does.

use super::builder::{Run, db, log};
use crate::verdict::event::{Event, LayerRules, Observation, Source};

fn start(run: &mut Run, instance: &str) {
    let (instance, component, worker) = (instance.into(), "worker".into(), Some("w".into()));
    run.push(Event::InstanceStarted { instance, component, worker, pid: None, program: None });
}

fn restarted() -> Run {
    let mut run = Run::new([db()]);
    start(&mut run, "agent");
    start(run.inject("a=1").stop("agent"), "agent.2");
    run
}

#[test]
fn a_value_may_vanish_for_a_while_after_a_restart_but_not_change() {
    let mut run = restarted();
    run.check().look(1, "db", "a=1").look(2, "db", "a=0").stands("UNFINISHED");
    run.settle("db", "a=1").stands("MATCH");
    restarted().check().look(1, "db", "a=1").look(2, "db", "a=2").stands("MISMATCH");
    restarted().check().look(1, "db", "a=1").look(2, "db", "a=0").time_out().stands("MISMATCH");
}

#[test]
fn what_only_the_new_process_has_sent_must_not_vanish() {
    let mut run = Run::watching([db()]);
    start(&mut run, "agent");
    run.inject("a=1 b=1").prepare("a=2", &[]).mark("").stop("agent");
    start(&mut run, "agent.2");
    run.answer("w", &[]).check_throughout().look(1, "db", "a=1 b=1").look(2, "db", "a=- b=-");
    run.look(3, "db", "a=2 b=1").stands("UNFINISHED UNFINISHED");
    run.look(4, "db", "a=- b=-").settle("db", "a=2 b=1").stands("MISMATCH MATCH");
}

#[test]
fn that_ends_with_the_next_check_and_needs_a_restart() {
    let mut run = restarted();
    run.check().settle("db", "a=1").check().settle("db", "a=1").settle("db", "a=0");
    run.stands("MATCH MISMATCH");

    let mut run = Run::new([db()]);
    start(&mut run, "agent");
    run.inject("a=1").check().look(1, "db", "a=1").look(2, "db", "a=0").stands("MISMATCH");
}

#[test]
fn a_new_process_must_log_the_value_again() {
    let mut run = Run::new([LayerRules { source: Source::Workers, ..log() }]);
    start(&mut run, "agent");
    start(run.inject("a=1").check().settle("log", "a=1").stop("agent"), "agent.2");
    run.check().time_out().stands("MATCH UNREACHABLE");
}

#[test]
fn the_other_workers_confirm_nothing_for_one_that_has_died() {
    let mut run = Run::new([LayerRules { source: Source::Workers, ..log() }]);
    start(&mut run, "agent");
    run.inject("a=1 other/a=2").check().look(1, "log", "a=1 other/a=2").exit("agent");
    run.settle("log", "").stands("UNREACHABLE MATCH");
    run.check().settle("log", "").stands("UNREACHABLE MATCH UNREACHABLE MATCH");
}

#[test]
fn only_a_stream_that_was_opened_again_may_go_back() {
    for (opening, status) in [(2, "MATCH"), (1, "MISMATCH")] {
        let mut run = Run::new([LayerRules { source: Source::Stream, ..log() }]);
        let from = |look: &mut Observation| look.opening = Some(opening);
        run.inject("a=1")
            .inject("a=2")
            .check()
            .look_with(1, "log", "a=2", |it| it.opening = Some(1));
        run.look_with(2, "log", "a=1", from).look_with(3, "log", "a=2", from);
        run.settle("log", "").stands(status);
    }
}
