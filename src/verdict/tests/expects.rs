//! The conditions of an `expect` step, and when the step can end.

use super::builder::{Run, evidence};
use crate::verdict::checker::Expecting;
use crate::verdict::condition::{Attempt, Condition};
use crate::verdict::event::{Event, RULES};
use crate::verdict::findings::Problem;
use crate::verdict::{Micros, Outcome};

fn matching(count: Option<u64>, hold: Micros) -> Condition {
    Condition { matches: vec!["x".into()], count, hold, timeout: 1000, ..Condition::default() }
}

fn found(count: u64) -> Attempt {
    Attempt { counts: vec![count], evidence: evidence("log", "answer"), ..Attempt::default() }
}

fn failed() -> Attempt {
    Attempt {
        failed: Some("timed out".into()),
        evidence: evidence("log", ""),
        ..Attempt::default()
    }
}

fn unmet(reason: &str) -> Expecting {
    Expecting::Unmet { reason: reason.into(), evidence: evidence("log", "answer") }
}

/// A step that starts at 100, and so has until 1100.
fn expecting(condition: Condition) -> Run {
    let mut run = Run::new([]);
    run.at(100).step("expect").push(Event::ExpectStarted(condition));
    run
}

fn tried(run: &mut Run, began: Micros, seen: Attempt) -> Expecting {
    run.at(began).push(Event::Tried(Attempt { began, ..seen })).checker.expecting().unwrap()
}

#[test]
fn each_part_of_a_condition_gives_its_own_reason() {
    let status = Condition { status: Some(200), ..Condition::default() };
    let equals = Condition { equals: Some("ok".into()), ..Condition::default() };
    let both = Condition { matches: vec!["x".into(), "y".into()], ..Condition::default() };
    let (any, two, never) = (matching(None, 0), matching(Some(2), 0), matching(Some(0), 0));
    let says = |text| Attempt { evidence: evidence("", text), ..Attempt::default() };
    let cases = [
        (&status, Attempt { status: Some(200), ..found(0) }, None),
        (&status, Attempt { status: Some(503), ..found(0) }, Some("the status is 503, not 200")),
        (&status, found(0), Some("the status is none, not 200")),
        (&equals, says(" ok\n"), None),
        (&equals, says("not ok"), Some("the answer is not `ok`")),
        (&equals, Attempt { masked: true, ..says("ok") }, Some("the answer is not `ok`")),
        (&both, Attempt { counts: vec![1, 5], ..found(0) }, None),
        (&both, Attempt { counts: vec![1, 0], ..found(0) }, Some("nothing matches `y`")),
        (&both, found(1), Some("nothing matches `y`")),
        (&any, Attempt { lossy: true, ..found(1) }, None),
        (&any, Attempt { empty: true, ..found(0) }, Some("nothing matches `x`")),
        (&two, found(2), None),
        (&two, found(1), Some("saw 1 of 2 for `x`")),
        (&two, found(3), Some("saw 3 of 2 for `x`")),
        (&never, found(0), None),
        (&never, Attempt { empty: true, ..found(0) }, Some("there was nothing to read")),
        (
            &never,
            Attempt { lossy: true, ..found(0) },
            Some("lines were lost, so no count is certain"),
        ),
        (&never, Attempt { counts: vec![0], ..failed() }, Some("timed out")),
    ];
    for (condition, seen, reason) in cases {
        assert_eq!(condition.unmet(&seen).as_deref(), reason, "{condition:?} {seen:?}");
    }
}

#[test]
fn a_met_expect_is_enough_for_a_pass() {
    let mut run = expecting(matching(None, 0));
    assert_eq!(run.checker.expecting(), Some(Expecting::Until(1100)));
    assert_eq!(tried(&mut run, 200, found(0)), Expecting::Until(1100));
    run.at(400).push(Event::Tried(Attempt { began: 300, ..found(1) }));
    assert_eq!(run.end().outcome(), Outcome::Pass);
}

#[test]
fn only_a_try_begun_at_the_deadline_fails_it_and_the_last_answer_is_shown() {
    let mut run = expecting(matching(None, 0));
    tried(&mut run, 200, found(0));
    assert_eq!(tried(&mut run, 1098, failed()), Expecting::Until(1100));
    assert_eq!(tried(&mut run, 1099, failed()), Expecting::Until(1100));
    assert_eq!(tried(&mut run, 1100, failed()), unmet("timed out"));
    let verdict = run.end();
    let (reason, evidence) = ("timed out".into(), evidence("log", "answer"));
    assert_eq!(verdict.findings.problems, [Problem::Unmet { step: 1, reason, evidence }]);
    let step = &verdict.findings.steps[0];
    assert_eq!(
        (verdict.outcome(), step.result, step.failed_tries),
        (Outcome::Fail, Outcome::Fail, 3)
    );
}

#[test]
fn a_condition_must_last_for_hold_even_past_the_deadline() {
    let mut run = expecting(matching(Some(1), 500));
    assert_eq!(tried(&mut run, 200, found(1)), Expecting::Until(700));
    assert_eq!(tried(&mut run, 300, found(2)), Expecting::Until(1100));
    assert_eq!(tried(&mut run, 900, found(1)), Expecting::Until(1400));
    assert_eq!(tried(&mut run, 1200, failed()), Expecting::Until(1400));
    assert_eq!(tried(&mut run, 1399, found(1)), Expecting::Until(1400));
    assert_eq!(tried(&mut run, 1400, found(1)), Expecting::Met);
}

#[test]
fn time_in_which_tries_fail_does_not_count_towards_hold() {
    let mut run = expecting(Condition { rules: RULES, ..matching(None, 500) });
    assert_eq!(tried(&mut run, 200, found(1)), Expecting::Until(700));
    tried(&mut run, 300, failed());
    tried(&mut run, 600, failed());
    assert_eq!(tried(&mut run, 800, found(1)), Expecting::Until(1200));
    assert_eq!(tried(&mut run, 1200, found(1)), Expecting::Met);
}

#[test]
fn tries_may_fail_for_the_timeout_wherever_in_the_hold_they_do() {
    for hold in [2000, 100_000] {
        let mut run = expecting(Condition { rules: RULES, ..matching(None, hold) });
        tried(&mut run, 200, found(1));
        assert_eq!(tried(&mut run, 2200, failed()), Expecting::Until(3200));
        assert_eq!(tried(&mut run, 3199, failed()), Expecting::Until(3200));
        assert_eq!(tried(&mut run, 3200, failed()), unmet("timed out"));
    }
}

#[test]
fn it_ends_at_once_when_no_later_try_can_differ() {
    let first = |count, seen| tried(&mut expecting(matching(count, 500)), 200, seen);
    let growing = |count| Attempt { growing: true, ..found(count) };
    assert_eq!(first(Some(1), growing(2)), unmet("saw 2 of 1 for `x`"));
    assert_eq!(first(Some(2), growing(1)), Expecting::Until(1100));
    assert_eq!(first(Some(0), Attempt { empty: true, ..growing(0) }), Expecting::Until(1100));
    assert!(matches!(
        first(Some(1), Attempt { lossy: true, ..growing(1) }),
        Expecting::Unmet { .. }
    ));
    assert_eq!(first(None, Attempt { lossy: true, ..growing(0) }), Expecting::Until(1100));
    assert_eq!(first(None, Attempt { last: true, ..found(0) }), unmet("nothing matches `x`"));
    assert_eq!(first(Some(0), Attempt { last: true, ..found(0) }), Expecting::Met);
}

#[test]
fn a_try_that_changes_nothing_is_not_stored() {
    let mut run = expecting(matching(None, 0));
    tried(&mut run, 200, found(0));
    let needs = |began, seen| run.checker.needs(&Event::Tried(Attempt { began, ..seen }));
    assert!(!needs(1099, found(0)));
    assert!(needs(1100, found(0)) && needs(300, found(1)) && needs(300, failed()));
}
