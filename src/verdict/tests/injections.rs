//! Answers, removals, proof, and several injections and checks in one run.

use super::builder::{Run, db, layer, log, names, statuses};
use crate::verdict::Outcome;
use crate::verdict::event::{Event, LayerRules, Watch};
use crate::verdict::findings::{Answer, HELD_BEFORE, Injection, Problem};

#[test]
fn a_rejection_is_checked_at_no_layer_and_keeps_its_place() {
    let mut run = Run::new([db()]);
    run.prepare("a=1 x=1 b=1", &[]).mark("a=- x=- b=-").at(9).answer("w", &["x"]).check();
    let verdict = run.settle("db", "a=1 b=1").stands("MATCH REJECTED MATCH").end();
    assert_eq!((verdict.outcome(), verdict.resources(), verdict.rejected()), (Outcome::Fail, 3, 1));
    let cell = &verdict.findings.cells[1];
    assert_eq!((&*cell.layer, cell.step, cell.lost_here), ("injection", 1, true));
    let injection = Injection {
        worker: "w".into(),
        resource: "x".into(),
        value: Some("1".into()),
        answer: Answer::Rejected("rejected: no such".into()),
        step: 1,
        sent_us: Some(0),
        at_us: 9,
    };
    assert_eq!(verdict.findings.injections[1], injection);
}

#[test]
fn rejections_follow_the_order_given_and_not_that_of_the_answers() {
    let mut run = Run::new([db()]);
    run.prepare("a=1 w2/a=1", &[]).mark("").answer("w2", &["a"]).answer("w", &["a"]);
    let verdict = run.end();
    let workers: Vec<_> = verdict.findings.cells.iter().map(|cell| &*cell.worker).collect();
    assert_eq!((verdict.outcome(), workers), (Outcome::Fail, vec!["w", "w2"]));
}

#[test]
fn a_name_with_no_answer_is_an_error() {
    let mut run = Run::new([db()]);
    run.prepare("a=1 b=1", &[]).mark("a=- b=-");
    let unanswered = vec!["b".into()];
    run.push(Event::Answered { worker: "w".into(), rejected: [].into(), unanswered, sent: None });
    let verdict = run.check().settle("db", "a=1 b=1").end();
    assert_eq!(statuses(&verdict), "MATCH UNFINISHED");
    assert_eq!(verdict.to_string(), "[resverify] FAIL: the run ended before it could judge");
}

fn refusing(before: &str) -> Run {
    let mut run = Run::new([db(), log()]);
    run.prepare("a=9", &["a"]).mark(before).answer("w", &["a"]).check();
    run
}

#[test]
fn what_was_refused_as_required_must_stay_as_it_was() {
    for before in ["a=-", "a=4"] {
        let mut run = refusing(before);
        let verdict = run.settle("db", before).stands("REFUSED MATCH NOT_CHECKED").end();
        assert_eq!((verdict.outcome(), verdict.rejected()), (Outcome::Pass, 0));
        assert!(verdict.findings.cells.iter().all(|cell| !cell.unproven && !cell.lost_here));
        refusing(before).look(1000, "db", "a=9").stands("REFUSED MISMATCH NOT_CHECKED");
    }
}

#[test]
fn a_refusal_is_not_checked_where_nothing_is_known_of_before() {
    let verdict = refusing("a=?").stands("REFUSED NOT_CHECKED NOT_CHECKED").end();
    assert_eq!(verdict.outcome(), Outcome::Pass);
}

#[test]
fn a_refusal_leaves_the_earlier_value_to_check_at_every_layer() {
    let mut run = Run::new([db(), log()]);
    run.inject("a=1").look(0, "log", "a=1");
    run.prepare("a=9", &["a"]).mark("a=1").answer("w", &["a"]).check().settle("db", "a=1");
    run.look(1000, "log", "a=9").stands("REFUSED MATCH MISMATCH");
}

#[test]
fn accepting_what_must_be_refused_fails() {
    let mut run = Run::new([db()]);
    run.prepare("a=9", &["a"]).mark("a=-").answer("w", &[]).check().settle("db", "a=9");
    assert_eq!(run.stands("ACCEPTED MATCH").end().outcome(), Outcome::Fail);
}

#[test]
fn a_worker_that_leaves_need_not_prove_the_removal_of_what_was_refused() {
    let mut run = refusing("a=-");
    run.settle("db", "a=-").inject_over("a=-", "a=-").check().settle("db", "a=-");
    assert_eq!(run.end().outcome(), Outcome::Pass);
}

#[test]
fn what_was_removed_must_be_absent_wherever_that_can_show() {
    let layers = [db(), log(), layer("audit", Watch::Tail { removals: true })];
    let mut run = Run::new(layers);
    run.inject("a=1").inject_over("a=1", "a=-").check().look(1, "audit", "a=1");
    run.settle("db", "a=-").look(14_999, "audit", "").stands("MATCH NOT_CHECKED UNFINISHED");
    assert_eq!(run.settle("audit", "a=-").end().outcome(), Outcome::Pass);

    let mut run = Run::new([layer("audit", Watch::Tail { removals: true })]);
    run.inject("a=1").inject("a=-").check().look(15_000, "audit", "a=1").stands("MISMATCH");
}

#[test]
fn a_value_that_a_query_showed_before_is_unproven_there() {
    let held = "the layer showed this before the injection";
    let failed = "the query before the injection failed";
    for (before, why) in [("a=1.0", held), ("a=2|1", held), ("a=?", failed), ("a=1 a=?", failed)] {
        let mut run = Run::new([db(), log()]);
        run.inject_over(before, "a=1").check().settle("db", "a=1").settle("log", "a=1");
        let verdict = run.end();
        let [db, log] = &verdict.findings.cells[..] else { panic!("{verdict:?}") };
        assert_eq!((db.unproven, db.detail.as_deref(), log.unproven), (true, Some(why), false));
        assert_eq!([db, log].map(|cell| cell.lacks_baseline()), [why == failed, false]);
        assert_eq!((verdict.outcome(), db.is_unvouched()), (Outcome::Pass, false));
    }
}

#[test]
fn any_other_value_before_proves_the_injection() {
    for before in ["a=-", "a=2", "a=2|3"] {
        let mut run = Run::new([db()]);
        run.inject_over(before, "a=1").check().settle("db", "a=1");
        assert_eq!(run.end().outcome(), Outcome::Pass, "{before}");
    }
}

#[test]
fn a_new_line_of_a_value_that_the_log_had_shown_is_unproven_but_passes() {
    let mut run = Run::new([log()]);
    run.look(0, "log", "a=1").inject("a=1").check().settle("log", "a=1");
    let verdict = run.end();
    let cell = &verdict.findings.cells[0];
    assert_eq!((verdict.outcome(), cell.unproven), (Outcome::Pass, true));
    assert_eq!(cell.detail.as_deref(), Some(HELD_BEFORE));
}

#[test]
fn an_absence_that_nothing_vouches_for_is_unproven_but_passes() {
    for unvouched in [false, true] {
        let mut run = Run::new([db()]);
        run.inject("a=1").inject_over("a=1", "a=-").check();
        run.look_with(0, "db", "a=-", |look| look.sightings[0].unvouched = unvouched);
        let verdict = run.look(250, "db", "").end();
        let cell = &verdict.findings.cells[0];
        assert_eq!((verdict.outcome(), cell.unproven), (Outcome::Pass, unvouched));
        assert_eq!((cell.is_unvouched(), cell.lacks_baseline()), (unvouched, false));
    }
}

#[test]
fn a_resource_that_is_proven_at_no_layer_fails_once() {
    let mut run = Run::new([db(), LayerRules { skip: names("*"), ..log() }]);
    run.inject_over("a=- b=1 c=-", "a=1 b=1 c=-").check().settle("db", "a=1 b=1 c=-");
    let verdict = run.check().settle("db", "a=1 b=1 c=-").end();
    let unproven = |resource: &str, injected: Option<&str>| Problem::Unproven {
        worker: "w".into(),
        resource: resource.into(),
        injected: injected.map(Into::into),
        step: 2,
    };
    assert_eq!(verdict.findings.problems, [unproven("b", Some("1")), unproven("c", None)]);
    assert_eq!(verdict.outcome(), Outcome::Fail);
}

#[test]
fn a_resource_that_no_layer_holds_fails() {
    let mut run = Run::checking([LayerRules { skip: names("b"), ..db() }], "a=1 b=1");
    let verdict = run.settle("db", "a=1").end();
    assert!(matches!(verdict.findings.problems[..], [Problem::Unproven { .. }]));
}

#[test]
fn what_an_earlier_check_saw_is_no_proof_when_the_query_before_fails() {
    let mut run = Run::checking([db()], "a=1");
    run.settle("db", "a=1").prepare("a=2", &[]).push(Event::Marked {}).answer("w", &[]);
    assert_eq!(run.check().settle("db", "a=2").end().outcome(), Outcome::Fail);

    let mut run = Run::new([db()]);
    run.prepare("a=1", &[]).look(0, "db", "a=-").fail(0, "db").push(Event::Marked {});
    assert!(run.answer("w", &[]).check().settle("db", "a=1").last_cell().unproven);
}

#[test]
fn proof_may_come_in_another_check() {
    for order in [["db", "log"], ["log", "db"]] {
        let mut run = Run::new([db(), log()]);
        run.inject_over("a=1", "a=1");
        for name in order {
            run.check_with(|terms| terms.layers.retain(|layer, _| &**layer == name));
            run.settle(name, "a=1");
        }
        assert_eq!(run.stands("MATCH MATCH").end().outcome(), Outcome::Pass);
    }
}

#[test]
fn injecting_the_same_again_keeps_the_proof() {
    let mut rules = db();
    rules.comparison.lists = names("l");
    for (first, again) in [("a=4", "a=4.0"), ("a=x", "a=x"), ("a=-", "a=-"), ("l=x,y", "l=y,x")] {
        let mut run = Run::new([rules.clone()]);
        run.inject_over("a=9 l=9", first).inject_over(first, again).check().settle("db", first);
        let verdict = run.end();
        assert_eq!(verdict.outcome(), Outcome::Pass, "{again}");
        assert!(!verdict.findings.cells[0].unproven);
    }
}

#[test]
fn the_same_again_is_proven_if_the_layer_had_lost_it() {
    for before in ["a=4", "a=-"] {
        let mut run = Run::new([db()]);
        run.inject_over(before, "a=4").inject("a=4").check().settle("db", "a=4");
        assert_eq!(run.end().outcome(), Outcome::Pass);
    }
}

#[test]
fn another_value_needs_its_own_proof() {
    for next in ["a=8", "a=-"] {
        let mut run = Run::checking([db()], "a=4");
        run.settle("db", "a=4").inject_over(next, next).check().settle("db", next);
        assert_eq!(run.stands("MATCH MATCH").end().outcome(), Outcome::Fail);
    }
}

#[test]
fn a_later_check_asks_again_and_is_timed_from_its_start() {
    let mut run = Run::checking([db()], "a=1");
    run.settle("db", "a=1").at(5000).check().look(5250, "db", "").stands("MATCH UNFINISHED");
    run.look(5999, "db", "a=2").stands("MATCH UNFINISHED").look(6000, "db", "");
    let verdict = run.stands("MATCH MISMATCH").end();
    let steps: Vec<_> = verdict.findings.steps.iter().map(|s| (s.ended_us, s.result)).collect();
    let (pass, fail) = (Outcome::Pass, Outcome::Fail);
    assert_eq!(steps, [(Some(0), pass), (Some(5000), pass), (Some(6000), fail)]);
    assert_eq!((verdict.resources(), verdict.findings.duration_us), (1, 6000));
}

#[test]
fn a_check_that_passes_is_not_blamed_for_an_earlier_one() {
    let mut run = Run::checking([db()], "a=1");
    let verdict = run.look(1000, "db", "a=2").check().settle("db", "a=1").end();
    assert_eq!(
        (verdict.outcome(), verdict.findings.steps[2].result),
        (Outcome::Fail, Outcome::Pass)
    );
}

#[test]
fn each_worker_is_timed_from_its_own_answer_and_an_older_injection_from_the_check() {
    let mut run = Run::new([db()]);
    run.inject("old=1").prepare("a=1 w2/a=1", &[]).mark("a=- w2/a=-");
    run.at(100).answer("w", &[]).at(200).answer("w2", &[]).at(300).check();
    run.look(1100, "db", "old=2 a=2 w2/a=2").stands("UNFINISHED MISMATCH UNFINISHED");
    run.look(1200, "db", "").stands("UNFINISHED MISMATCH MISMATCH").look(1300, "db", "");
    assert_eq!(run.stands("MISMATCH MISMATCH MISMATCH").end().resources(), 3);
}

#[test]
fn a_run_that_checked_nothing_fails() {
    for verdict in [Run::new([db()]).inject("a=1").end(), Run::new([db()]).check().end()] {
        assert_eq!(verdict.findings.problems, [Problem::NothingChecked {}]);
        assert_eq!(verdict.outcome(), Outcome::Fail);
    }
}
