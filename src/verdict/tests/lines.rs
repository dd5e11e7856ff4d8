//! The exact lines that programs parse.

use super::builder::{Run, db, evidence, log};
use crate::verdict::condition::{Attempt, Condition};
use crate::verdict::event::{About, Event, RunError};
use crate::verdict::lines::{find_word, shell_words};
use crate::verdict::{Outcome, Record, Verdict};

fn failures(verdict: &Verdict) -> Vec<String> {
    verdict.failures().collect()
}

#[test]
fn a_pass_is_two_lines_behind_the_label() {
    let about = About { label: Some("xce".into()), workers: 1, ..About::default() };
    let mut run = Run::about(about, [db(), log()]);
    run.inject("a=1").check().settle("db", "a=1").settle("log", "a=1");
    assert_eq!(
        run.end().to_string(),
        "[xce] VERDICT resources=1 layers_checked=2 mismatches=0 unreachable=0 rejected=0 \
         result=PASS\n\
         [xce] PASS: 1 resource(s), 2 layers checked, zero mismatches, zero unreachable, \
         zero rejected"
    );
}

#[test]
fn failures_come_by_resource_and_then_by_layer() {
    let about = About { workers: 1, judging_steps: 1, ..About::default() };
    let mut run = Run::about(about, [db(), log()]);
    run.prepare("z=2.5 x=1 a=1", &[]).mark("z=- x=- a=-").answer("w", &["x"]).check();
    run.look(15_000, "log", "a=3").look(15_000, "db", "a=- z=2.600000");
    assert_eq!(
        run.end().to_string().replace("[resverify] ", "").lines().collect::<Vec<_>>(),
        [
            "FAILURE: resource=z layer=db status=MISMATCH injected=2.5 observed=2.600000",
            "FAILURE: resource=z layer=log status=UNREACHABLE injected=2.5 observed=<none>",
            "FAILURE: resource=x layer=injection status=REJECTED detail=\"rejected: no such\"",
            "FAILURE: resource=a layer=db status=MISMATCH injected=1 observed=",
            "FAILURE: resource=a layer=log status=MISMATCH injected=1 observed=3",
            "VERDICT resources=3 layers_checked=2 mismatches=3 unreachable=1 rejected=1 \
             result=FAIL",
            "FAIL: 3 resource(s), 2 layers checked, 3 mismatch(es), 1 unreachable, 1 rejected \
             -- see FAILURE lines above",
        ]
    );
}

#[test]
fn every_other_failure_has_a_line_with_the_fields_that_tell_it_apart() {
    let about = About { workers: 2, judging_steps: 2, name: Some("r1".into()), ..About::default() };
    let mut run = Run::about(about, [db()]);
    run.prepare("a=1 b=- c=1", &["a"]).mark("a=- b=1 c=1").answer("w", &[]).check();
    run.settle("db", "a=1 b=1 c=1").look(15_000, "db", "").start("db", "spare").exit("spare");
    run.step("expect").push(Event::ExpectStarted(Condition::default()));
    let failed = Some("no reply".into());
    let seen =
        Attempt { failed, last: true, evidence: evidence("GET /a", ""), ..Attempt::default() };
    assert_eq!(
        failures(&run.push(Event::Tried(seen)).end()),
        [
            "resource=a layer=injection status=ACCEPTED injected=1 worker=w step=1 run=r1",
            "resource=b layer=db status=MISMATCH injected=<none> observed=1 worker=w step=2 run=r1",
            "expect=\"GET /a\" status=UNMET detail=\"no reply\" step=3 run=r1",
            "resource=c layer=all status=UNPROVEN injected=1 worker=w step=2 run=r1",
            "component=spare status=EXITED detail=\"exit code 3\" run=r1",
        ]
    );
}

#[test]
fn an_exit_that_its_cells_tell_has_no_line_of_its_own() {
    assert_eq!(
        failures(&Run::checking([log()], "a=1").exit("log").end()),
        ["resource=a layer=log status=UNREACHABLE injected=1 observed=<none>"]
    );
}

#[test]
fn nothing_checked_has_its_line() {
    assert_eq!(failures(&Verdict::of([])), ["no resources were checked -- nothing to verify"]);
}

#[test]
fn an_error_shows_what_was_being_done_and_its_detail() {
    let error = RunError::new("no reply").with_detail(["one".into(), "\x1b[2J".into()]);
    assert_eq!(
        Verdict::of_error(About::default(), error.during("join")).to_string(),
        "[resverify] FAIL: join: no reply\n[resverify]   | one\n[resverify]   | \\u{1b}[2J"
    );
}

#[test]
fn no_text_can_break_a_line_or_a_quotation() {
    let verdict = Verdict::of([
        Record::accepted("a\nb", "é\u{202e}").observed("l\t", "\r\u{2028}\u{2066}"),
        Record::rejected("c", "1", "say \"no\\\"\n"),
    ]);
    assert_eq!(
        failures(&verdict),
        [
            r"resource=a\nb layer=l\t status=MISMATCH injected=é\u{202e} observed=\r\u{2028}\u{2066}",
            r#"resource=c layer=injection status=REJECTED detail="rejected: say \"no\\\"\n""#,
        ]
    );
}

#[test]
fn words_are_quoted_only_where_a_shell_needs_it() {
    assert_eq!(shell_words(&["a=1.5", "", "a b", "it's"]), r"a=1.5 '' 'a b' 'it'\''s'");
}

#[test]
fn a_word_is_not_found_inside_a_longer_word_or_number() {
    assert_eq!(find_word("value=85 x=18 y=1.8 z=8.5 is 8.", "8"), Some(29));
    assert_eq!(find_word("memory mem", "mem"), Some(7));
    assert_eq!(find_word("memory", "mem"), None);
    assert_eq!(find_word("= =", ""), None);
}

#[test]
fn an_error_after_the_verdict_replaces_its_lines() {
    let pass = Verdict::of([Record::accepted("mem", "1").observed("db", "1")]);
    assert_eq!(pass.clone().with_errors(None), pass);
    let erred = pass.with_errors([RunError::new("the disk is full")]);
    assert_eq!(erred.outcome(), Outcome::Error);
    assert_eq!(erred.to_string(), "[resverify] FAIL: the disk is full");
}

#[test]
fn the_cells_of_a_stored_verdict_still_make_one_row_for_each_resource() {
    let verdict =
        Verdict::of([Record::accepted("mem", "1").observed("db", "1").unreachable("log")]);
    let stored = Verdict::from_json(verdict.to_json().as_bytes()).unwrap();
    assert_eq!(stored.findings.rows().count(), 1);
}
