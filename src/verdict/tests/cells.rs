//! When one cell can end, as what, and what it keeps.

use super::builder::{Run, TIMES, db, evidence, layer, log, names};
use crate::verdict::Outcome;
use crate::verdict::compare::Tolerance;
use crate::verdict::event::{LayerRules, Times, Watch};
use crate::verdict::findings::{Cell, Status};
use crate::verdict::latency::Arrival;

#[test]
fn the_value_matches_once_a_look_begun_settle_later_shows_it_too() {
    for (rules, name) in [(db(), "db"), (log(), "log")] {
        let mut run = Run::new([rules]);
        run.at(30).inject("a=8.5").check().look(40, name, "a=8.50").stands("UNFINISHED");
        run.look_with(900, name, "", |look| look.began = 289).stands("UNFINISHED");
        let verdict = run.look_with(900, name, "", |look| look.began = 290).end();
        let expected = Cell {
            worker: "w".into(),
            resource: "a".into(),
            layer: name.into(),
            status: Status::Match,
            injected: Some("8.5".into()),
            observed: Some("8.50".into()),
            step: 2,
            arrived_us: Some(40),
            latency_us: Some(10),
            arrival: Some(Arrival { sent_us: 30, after_us: 30, by_us: 40 }),
            evidence: Some(evidence(&format!("{name}@40"), "a=8.50")),
            ..Cell::default()
        };
        assert_eq!(verdict.findings.cells, [expected]);
        assert_eq!(verdict.outcome(), Outcome::Pass);
    }
}

#[test]
fn settling_runs_from_the_end_of_the_look_that_saw_the_value() {
    let mut run = Run::checking([db()], "a=1");
    run.look_with(500, "db", "a=1", |look| look.began = 1).look(749, "db", "");
    run.stands("UNFINISHED").look(750, "db", "").stands("MATCH");
}

#[test]
fn the_same_value_written_anew_goes_on_settling() {
    Run::checking([log()], "a=1").look(0, "log", "a=1").look(250, "log", "a=1.0").stands("MATCH");
}

#[test]
fn with_no_settle_one_look_is_enough() {
    let hasty = LayerRules { times: Times { settle: 0, ..TIMES }, ..db() };
    let mut run = Run::checking([hasty], "a=1");
    run.stands("UNFINISHED").look_with(9, "db", "a=1", |look| look.began = 0).stands("MATCH");
}

#[test]
fn zero_the_old_value_and_absence_have_until_the_timeout() {
    for (shown, observed) in [("a=0.0", Some("0.0")), ("a=7", Some("7")), ("a=-", None)] {
        let mut run = Run::new([db()]);
        run.inject_over("a=7", "a=1").check().look(1, "db", shown).look(14_999, "db", "");
        let cell = run.stands("UNFINISHED").look(15_000, "db", "").stands("MISMATCH").last_cell();
        assert_eq!(cell.observed.as_deref(), observed);
    }
}

#[test]
fn the_value_injected_before_has_until_the_timeout_even_if_it_came_late() {
    let mut run = Run::new([db()]);
    run.inject("a=4").inject("a=8").check().look(1, "db", "a=4.0").look(14_999, "db", "");
    run.stands("UNFINISHED").look(15_000, "db", "").stands("MISMATCH");
}

#[test]
fn any_other_value_has_only_grace() {
    for shown in ["2", "", "one", "1|2"] {
        let mut run = Run::checking([db()], "a=1");
        run.look(1, "db", &format!("a={shown}")).look(999, "db", "").stands("UNFINISHED");
        let cell = run.look(1000, "db", "").stands("MISMATCH").last_cell();
        assert_eq!(cell.observed.as_deref(), Some(shown));
    }
}

#[test]
fn grace_ends_at_the_timeout() {
    let mut run = Run::new([db()]);
    run.inject("a=1").check_with(|terms| terms.timeout = Some(400));
    run.look(399, "db", "a=2").stands("UNFINISHED").look(400, "db", "").stands("MISMATCH");
}

#[test]
fn absent_empty_and_zero_differ() {
    for (injected, shown) in [("a=0", "a=-"), ("a=0", "a="), ("a=-", "a=0"), ("a=-", "a=")] {
        let mut run = Run::new([db()]);
        run.inject_over("a=5", injected).check().look(15_000, "db", shown).stands("MISMATCH");
    }
}

#[test]
fn a_silent_log_is_unreachable_at_the_timeout() {
    let mut run = Run::checking([log()], "a=1");
    run.look(14_999, "log", "b=1 w2/a=1").stands("UNFINISHED").look(15_000, "log", "");
    let cell = run.stands("UNREACHABLE").last_cell();
    assert_eq!(cell.detail.as_deref(), Some("no line of the log shows it"));
    assert_eq!((cell.observed, cell.evidence), (None, None));
}

#[test]
fn queries_that_fail_are_unreachable_at_the_timeout_whatever_came_before() {
    for first in ["", "a=1", "a=0", "a=2"] {
        let mut run = Run::checking([db()], "a=1");
        run.look(0, "db", first).fail(0, "db").fail(14_999, "db").stands("UNFINISHED");
        let cell = run.fail(15_000, "db").stands("UNREACHABLE").last_cell();
        assert_eq!((cell.observed, cell.evidence), (None, Some(evidence("query", "refused"))));
    }
}

#[test]
fn a_query_that_fails_for_one_cell_confirms_only_the_others() {
    for first in ["a=1", "a=0", "a=2"] {
        let mut run = Run::checking([db()], "b=1 a=1");
        run.look(0, "db", "b=1").look(0, "db", first).look(0, "db", "a=?").look(14_999, "db", "");
        let cell = run.stands("MATCH UNFINISHED").look(15_000, "db", "").last_cell();
        let detail =
            format!("the query fails; the last value, never confirmed, was {}", &first[2..]);
        assert_eq!((cell.status, cell.detail), (Status::Unreachable, Some(detail.into())));
        assert_eq!(cell.evidence, Some(evidence("db@0", "a=?")));
    }
}

#[test]
fn a_settled_value_is_lost_while_queries_fail_and_back_when_they_succeed() {
    let mut run = Run::checking([db()], "a=1");
    run.settle("db", "a=1").stands("MATCH").fail(300, "db").stands("UNFINISHED");
    run.look(400, "db", "").stands("MATCH").look(500, "db", "a=?").stands("UNFINISHED");
    run.look(600, "db", "a=1").stands("MATCH");
}

#[test]
fn a_query_begun_before_the_check_does_not_count() {
    let mut run = Run::new([db()]);
    run.inject("a=1").look(5, "db", "a=1").at(10).check();
    run.look_with(20, "db", "a=1", |look| look.began = 9).look(500, "db", "").stands("UNFINISHED");
    run.look_with(500, "db", "a=1", |look| look.began = 10).look(750, "db", "").stands("MATCH");
}

#[test]
fn a_query_counts_whichever_instance_it_names() {
    let mut run = Run::checking([db()], "a=1");
    run.look_with(0, "db", "a=1", |look| look.instance = Some("db".into()));
    run.look_with(250, "db", "", |look| look.instance = Some("db".into())).stands("MATCH");
}

#[test]
fn a_slow_look_runs_no_time_out() {
    for shown in ["a=2", "a=0", ""] {
        let mut run = Run::checking([log()], "a=1");
        run.look_with(90_000, "log", shown, |look| look.began = 999).stands("UNFINISHED");
        run.settle("log", "a=1").stands("MATCH");
    }
}

#[test]
fn a_right_value_may_settle_past_the_timeout_and_outlast_a_failed_query() {
    let mut run = Run::checking([db()], "a=1");
    run.look(14_990, "db", "a=1").look(15_100, "db", "").stands("UNFINISHED");
    run.fail(15_240, "db").fail(30_239, "db").stands("UNFINISHED");
    run.look(30_240, "db", "").stands("MATCH");
}

#[test]
fn wrong_values_on_the_way_are_kept_once_each() {
    let mut run = Run::new([db()]);
    run.inject_over("a=7", "a=1").check().look(1, "db", "a=7 a=2 a=3 a=2 a=1.0");
    assert_eq!(run.settle("db", "a=1").last_cell().wrong_values, ["2".into(), "3".into()]);

    let cell = Run::checking([log()], "a=1").look(1000, "log", "a=2 a=3 a=2").last_cell();
    assert_eq!(cell.wrong_values, ["3".into()]);
}

#[test]
fn no_more_than_eight_wrong_values_are_kept() {
    let many: String = (2..50).map(|value| format!("a={value} ")).collect();
    let cell = Run::checking([log()], "a=1").look(1000, "log", &many).last_cell();
    assert_eq!(cell.wrong_values.len(), 8);
}

#[test]
fn a_mismatch_gives_the_ratio_of_a_mistaken_unit() {
    let ratio = |shown| Run::checking([db()], "a=2").look(1000, "db", shown).last_cell().ratio;
    assert_eq!(ratio("a=2000").unwrap().to_string(), "1000");
    assert_eq!(ratio("a=102"), None);
}

#[test]
fn a_match_within_the_tolerance_is_inexact() {
    let mut rules = db();
    let fraction = "0.01".parse().unwrap();
    rules.comparison.tolerance = Some(Tolerance { fraction, least: None, greatest: None });
    let mut run = Run::checking([rules], "a=100 b=100");
    let verdict = run.look(0, "db", "a=100 b=100.5").look(250, "db", "a=100.5 b=100").end();
    let inexact: Vec<_> = verdict.findings.cells.iter().map(|cell| cell.inexact).collect();
    assert_eq!((verdict.outcome(), inexact), (Outcome::Pass, vec![true, false]));
}

#[test]
fn each_failed_resource_names_the_first_layer_that_lost_it() {
    let mut run = Run::checking([db(), log()], "a=1 b=1 c=1");
    run.look(1000, "log", "a=2 b=2 c=1").settle("db", "a=2 b=1 c=1").look(1250, "log", "");
    let cells = run.end().findings.cells;
    let lost = cells.iter().filter(|cell| cell.lost_here);
    let lost: Vec<_> = lost.map(|cell| (&*cell.resource, &*cell.layer)).collect();
    assert_eq!(lost, [("a", "db"), ("b", "log")]);
}

#[test]
fn each_layer_has_its_own_times() {
    let quick = LayerRules { times: Times { timeout: 100, ..TIMES }, ..log() };
    let mut run = Run::checking([db(), quick], "a=1");
    run.look(100, "db", "a=-").look(100, "log", "").stands("UNFINISHED UNREACHABLE");
}

#[test]
fn hold_lengthens_settle_and_never_shortens_it() {
    for (hold, settled) in [(20_000, 20_000), (5, 250)] {
        let mut run = Run::new([db()]);
        run.inject("a=1").check_with(|terms| terms.hold = Some(hold)).look(0, "db", "a=1");
        run.look(settled - 1, "db", "")
            .stands("UNFINISHED")
            .look(settled, "db", "")
            .stands("MATCH");
    }
}

#[test]
fn what_a_layer_does_not_hold_is_not_checked_there() {
    let some = LayerRules { only: Some(names("a*")), skip: names("ab"), ..log() };
    let mut run = Run::checking([db(), some], "a=1 ab=1 b=1");
    run.settle("db", "a=1 ab=1 b=1").settle("log", "a=1 ab=9 b=1");
    run.stands("MATCH MATCH MATCH NOT_CHECKED MATCH NOT_CHECKED");
    assert_eq!(run.end().outcome(), Outcome::Pass);
}

#[test]
fn a_probe_is_asked_about_numbers_only() {
    let mut run = Run::checking([layer("fit", Watch::Probe)], "a=x b=4 c=4");
    run.look(1000, "fit", "b=<4 c=4").look(1250, "fit", "").stands("NOT_CHECKED MISMATCH MATCH");
}

fn whole() -> LayerRules {
    LayerRules { whole: true, ..db() }
}

#[test]
fn at_a_whole_layer_one_proven_value_leaves_the_others_only_grace() {
    let mut run = Run::checking([whole()], "a=1 b=1 c=1 d=1");
    run.look(100, "db", "a=1 b=-").look(500, "db", "d=1").look(1099, "db", "");
    run.stands("MATCH UNFINISHED UNFINISHED MATCH");
    run.look(1100, "db", "").stands("MATCH MISMATCH UNREACHABLE MATCH");
}

#[test]
fn whole_speaks_only_for_a_proven_value_of_the_same_worker_and_injection() {
    let waits = |run: &mut Run, shown| {
        run.check().look(1, "db", shown).look(14_999, "db", "");
        assert!(!run.checker.check_can_end(), "{shown}");
    };
    waits(Run::new([db()]).inject("a=1 b=1"), "a=1 b=-");
    waits(Run::new([whole()]).inject("a=1 w2/b=1"), "a=1 w2/b=-");
    waits(Run::new([whole()]).inject("b=1").inject("a=1"), "a=1 b=-");
    waits(Run::new([whole()]).inject_over("a=1 b=-", "a=1 b=1"), "a=1 b=-");
    waits(Run::new([whole()]).inject("a=1").inject_over("a=1 b=-", "a=1 b=1"), "a=1 b=-");
}

#[test]
fn a_refused_value_that_stays_away_says_nothing_of_the_whole() {
    let mut run = Run::new([whole()]);
    run.prepare("a=1 b=1", &["a"]).mark("a=- b=-").answer("w", &["a"]).check();
    run.look(1, "db", "a=- b=-").look(14_999, "db", "").stands("REFUSED MATCH UNFINISHED");
}

#[test]
fn whole_does_not_shorten_the_wait_for_a_query_that_fails() {
    let mut run = Run::checking([whole()], "a=1 b=1");
    run.look(1, "db", "a=1 b=?").look(14_999, "db", "").stands("MATCH UNFINISHED");
}
