//! Components that die, stop and start again.

use super::builder::{Run, db, log};
use crate::verdict::Outcome;
use crate::verdict::event::Event;
use crate::verdict::findings::{ExitRecord, InstanceRecord, Problem};

fn exited(instance: &str, in_cells: bool) -> Problem {
    let (status, last_lines) = ("exit code 3".into(), vec!["bye".into()]);
    Problem::Exited { instance: instance.into(), status, last_lines, in_cells }
}

#[test]
fn a_death_ends_what_has_not_settled_at_once() {
    for shown in ["", "a=1", "a=0", "a=2"] {
        let mut run = Run::checking([db(), log()], "a=1");
        run.look(1, "db", shown).look(1, "log", shown).exit("log").stands("UNFINISHED UNREACHABLE");
        let verdict = run.exit("db").stands("UNREACHABLE UNREACHABLE").end();
        let detail = verdict.findings.cells[1].detail.as_deref().unwrap();
        assert!(detail.starts_with("log ended (exit code 3)"), "{detail}");
        assert_eq!(verdict.findings.problems, [exited("db", true), exited("log", true)]);
    }
}

#[test]
fn a_death_takes_nothing_from_what_had_ended() {
    let mut run = Run::checking([db()], "a=1 b=1 c=1");
    run.look(1, "db", "a=1 b=2 c=0").look(1000, "db", "").fail(1001, "db").exit("db");
    run.stands("MATCH MISMATCH UNREACHABLE");
}

#[test]
fn a_query_that_failed_on_the_way_down_ends_no_grace() {
    let mut run = Run::checking([db()], "a=1");
    run.look(1, "db", "a=2").fail(1000, "db").exit("db").stands("UNREACHABLE");
}

#[test]
fn nothing_counts_after_a_death() {
    let mut run = Run::checking([db(), log()], "a=1");
    run.exit("db").exit("log").settle("db", "a=1").settle("log", "a=1");
    run.stands("UNREACHABLE UNREACHABLE");
}

#[test]
fn an_exit_that_no_step_expects_fails_a_run_whose_cells_all_match() {
    let mut run = Run::checking([db(), log()], "a=1");
    let verdict =
        run.settle("db", "a=1").settle("log", "a=1").exit("log").stands("MATCH MATCH").end();
    assert_eq!(verdict.outcome(), Outcome::Fail);
    assert_eq!(verdict.findings.problems, [exited("log", false)]);
}

#[test]
fn an_exit_may_be_expected_after_it_came() {
    let mut run = Run::new([db()]);
    run.at(5).start("db", "db-2").inject("a=1").check().settle("db", "a=1").exit("db-2");
    let verdict = run.push(Event::ExitExpected { instance: "db-2".into() }).end();
    assert_eq!(verdict.outcome(), Outcome::Pass);
    let exit =
        ExitRecord { at_us: 255, status: "exit code 3".into(), last_lines: vec!["bye".into()] };
    let instance = InstanceRecord {
        worker: None,
        program: None,
        instance: "db-2".into(),
        component: "db".into(),
        pid: Some(7),
        started_us: 5,
        ready_us: Some(5),
        exit: Some(exit),
        exit_expected: true,
    };
    assert_eq!(verdict.findings.instances[1], instance);
}

#[test]
fn a_line_stands_only_until_its_instance_ends() {
    let mut run = Run::checking([log()], "a=1");
    run.settle("log", "a=1").stop("log").check().stands("MATCH UNREACHABLE");
    assert_eq!(run.last_cell().detail.as_deref(), Some("log ended (exit code 3)"));
}

#[test]
fn a_new_instance_must_show_the_value_itself() {
    let mut run = Run::checking([log()], "a=1");
    run.settle("log", "a=1").stop("log").start("log", "log-2").check();
    run.look(1000, "log", "").stands("MATCH UNFINISHED").settle("log", "a=1");
    assert_eq!(run.stands("MATCH MATCH").end().outcome(), Outcome::Pass);
}

#[test]
fn another_instance_neither_shows_nor_ends_anything() {
    let mut run = Run::new([log()]);
    run.start("log", "log-2").inject("a=1").check();
    run.look_with(0, "log", "a=1", |look| look.instance = Some("log".into()));
    run.look(250, "log", "").exit("log").stands("UNFINISHED");
}
