//! Runs that could not do their work, and histories that make no sense.

use super::builder::{Run, db, jsonl, statuses};
use crate::verdict::condition::Condition;
use crate::verdict::event::{CheckTerms, Event, RunError};
use crate::verdict::{Outcome, Verdict};

fn passed() -> Run {
    let mut run = Run::checking([db()], "a=1");
    run.settle("db", "a=1").end_step();
    run
}

fn history() -> String {
    let mut run = passed();
    assert_eq!(run.end().outcome(), Outcome::Pass);
    jsonl(&run.entries)
}

#[track_caller]
fn assert_error(verdict: &Verdict, part: &str) {
    assert_eq!(verdict.outcome(), Outcome::Error, "{verdict}");
    let text = verdict.to_string();
    assert!(text.contains(part) && !text.contains("VERDICT"), "{text}");
}

#[test]
fn an_error_outranks_a_failure_and_lets_later_steps_run() {
    let mut run = Run::checking([db()], "a=1 b=1");
    run.look(1000, "db", "a=2").push(Event::Erred(RunError::new("no disk")));
    run.prepare("c=1", &[]).push(Event::Erred(RunError::new("no answer")));
    run.step("expect").push(Event::ExpectStarted(Condition::default()));
    let verdict = run.push(Event::Interrupted { signal: 2 }).check().exit("db").end();
    assert_eq!(statuses(&verdict), "MISMATCH UNFINISHED UNREACHABLE UNREACHABLE");
    assert_eq!(
        verdict.to_string(),
        "[resverify] FAIL: no disk\n\
         [resverify] FAIL: no answer\n\
         [resverify] FAIL: interrupted by signal 2"
    );
    assert_eq!(verdict.findings.interrupted, Some(2));
    assert_eq!(verdict.findings.steps[1].result, Outcome::Error);
}

#[test]
fn a_note_decides_nothing() {
    let verdict = passed().push(Event::Noted { message: "a line was cut".into() }).end();
    assert_eq!(verdict.outcome(), Outcome::Pass);
    assert_eq!(verdict.findings.notes, ["a line was cut"]);
}

#[test]
fn a_run_that_ends_inside_its_work_is_an_error() {
    let unended = [
        Event::CheckStarted(CheckTerms::default()),
        Event::ExpectStarted(Condition::default()),
        Event::StepStarted {
            step: 3,
            kind: "do".into(),
            name: None,
            description: Default::default(),
        },
    ];
    for event in unended {
        assert_error(&passed().push(event).end(), "the run ended before it could judge");
    }
    assert_error(&passed().prepare("a=2", &[]).end(), "before it could judge");
    assert_error(&Run::checking([db()], "a=1").end(), "before it could judge");
}

#[test]
fn a_step_that_was_cut_short_did_not_pass() {
    let verdict = Verdict::from_history(jsonl(&passed().step("do").entries));
    assert_error(&verdict, "the history is cut short: the run did not end");
    let results: Vec<_> = verdict.findings.steps.iter().map(|step| step.result).collect();
    assert_eq!(results, [Outcome::Pass, Outcome::Pass, Outcome::Error]);
}

#[test]
fn events_out_of_place_are_damage() {
    let expect = || Event::ExpectStarted(Condition::default());
    let check = || Event::CheckStarted(CheckTerms::default());
    let prepare = || Event::InjectionPrepared {
        unasked: Vec::new(),
        changes: Vec::new(),
        must_refuse: Vec::new(),
        terms: Default::default(),
    };
    let damaged = |run: &mut Run, why| assert_error(&run.end(), why);
    damaged(passed().push(Event::StepEnded {}), "at line 16: a step ends that did not start");
    damaged(passed().exit("other"), "an instance is named that did not start");
    damaged(passed().start("db", "db"), "two instances have one name");
    damaged(passed().look(300, "other", ""), "a look names an unknown layer");
    damaged(passed().answer("w", &[]), "an answer has no injection");
    damaged(passed().prepare("a=2", &[]).answer("w", &[]), "an answer has no injection");
    damaged(passed().prepare("a=2", &[]).push(prepare()), "an injection starts inside another");
    damaged(passed().prepare("a=2", &[]).push(check()), "a check starts inside another step");
    damaged(passed().check().push(check()), "a check starts inside another step");
    damaged(passed().check().push(Event::Marked {}), "an injection is inside a check");
    damaged(passed().push(Event::ExpectEnded {}), "an expect ends before it can");
    damaged(passed().step("expect").push(expect()), "an expect ends before it can");
    damaged(passed().push(expect()).push(expect()), "an expect starts inside another");
    let other_layer = |terms: &mut CheckTerms| terms.layers = [("other".into(), None)].into();
    damaged(passed().check_with(other_layer), "a check names an unknown layer");
}

#[test]
fn nothing_comes_before_the_start_or_after_the_end() {
    let note = r#"{"format":1,"at":0,"event":{"noted":{"message":""}}}"#;
    let history = history();
    let start = history.lines().next().unwrap();
    for text in
        [format!("{note}\n{history}"), format!("{start}\n{history}"), format!("{history}{note}\n")]
    {
        assert_error(&Verdict::from_history(text), "an event is outside the run");
    }
}

#[test]
fn a_line_that_is_missing_or_added_is_noticed() {
    let history = history();
    let lines: Vec<_> = history.split_inclusive('\n').collect();
    for index in 0..lines.len() {
        let (mut fewer, mut more) = (lines.clone(), lines.clone());
        more.insert(index, fewer.remove(index));
        assert_error(&Verdict::from_history(fewer.concat()), "history");
        assert_error(&Verdict::from_history(more.concat()), "history");
    }
}

#[test]
fn a_history_that_cannot_be_read_says_why() {
    let history = history();
    let read = |text: &str| Verdict::from_history(text);
    assert_error(&read(""), "the history is cut short");
    assert_error(&read(history.trim_end()), "the history is cut short in line 16");
    assert_error(&read(&history.replace("marked", "marred")), "line 7 of the history is damaged");
    assert_error(&read("hello\n"), "the file is no history or verdict of resverify");
    assert_error(
        &read("{\"format\":3}\n"),
        "the file has format 3, and this resverify reads only up to format 2: use a newer one",
    );
}

#[test]
fn a_history_that_could_not_be_written_is_an_error() {
    let mut run = passed();
    run.push(Event::RunEnded { entries: run.checker.entries() });
    assert_error(
        &run.checker.finish(Some(RunError::new("the disk is full")), |_| None),
        "the disk is full",
    );
}
