//! The history of a command that makes several runs.

use super::builder::{Run, db, jsonl};
use crate::verdict::event::{About, Event};
use crate::verdict::history::Replay;
use crate::verdict::{Outcome, Verdict};

fn about(name: &str) -> About {
    About { name: Some(name.into()), id: format!("id-{name}"), ..About::default() }
}

/// A run that injects 1, and whose layer shows `shown`.
fn history(about: About, shown: &str) -> Option<String> {
    let mut run = Run::about(about, [db()]);
    run.inject("a=1").check().look(0, "db", &format!("a={shown}")).look(1000, "db", "").end();
    Some(jsonl(&run.entries))
}

fn good(name: &str) -> Option<String> {
    history(about(name), "1")
}

fn command(planned: impl IntoIterator<Item = About>, begun: &[&str]) -> Run {
    let mut outer = Run::new([]);
    outer.push(Event::RunsPlanned { runs: planned.into_iter().collect() });
    for name in begun {
        outer.push(Event::NextRun { name: (*name).into() });
    }
    outer
}

fn judge(mut outer: Run, read: impl Fn(&str) -> Option<String>) -> Verdict {
    outer.end();
    let mut replay = Replay::default();
    for line in jsonl(&outer.entries).split_inclusive('\n') {
        assert!(replay.take(line.as_bytes()).is_continue());
    }
    replay.finish(|name| read(name).map(Verdict::from_history))
}

fn both(read: impl Fn(&str) -> Option<String>) -> Verdict {
    judge(command(["a", "b"].map(about), &["a", "b"]), read)
}

#[test]
fn it_passes_only_if_every_run_does() {
    let verdict = both(good);
    assert_eq!((verdict.outcome(), verdict.resources()), (Outcome::Pass, 2));
    let verdict = both(|name| history(about(name), if name == "b" { "2" } else { "1" }));
    let outcomes: Vec<_> = verdict.single_runs().iter().map(Verdict::outcome).collect();
    assert_eq!((verdict.outcome(), outcomes), (Outcome::Fail, vec![Outcome::Pass, Outcome::Fail]));
}

#[test]
fn a_missing_or_stale_history_is_an_error() {
    let verdict = both(|name| good(name).filter(|_| name == "a"));
    assert!(verdict.to_string().ends_with("folder is missing run=b"), "{verdict}");
    let verdict = both(|name| history(About { id: "id-a".into(), ..about(name) }, "1"));
    assert!(verdict.to_string().ends_with("another run's run=b"), "{verdict}");
    assert_eq!(verdict.single_runs()[0].outcome(), Outcome::Pass);
}

#[test]
fn the_outer_history_alone_never_passes() {
    assert_eq!(command([about("a")], &["a"]).end().outcome(), Outcome::Error);
}

#[test]
fn runs_that_had_no_turn_are_an_error_whatever_their_folders_hold() {
    let verdict = judge(command(["a", "b", "c"].map(about), &["a"]), good);
    assert_eq!(verdict.to_string(), "[resverify] FAIL: 2 of 3 runs were not made");
    assert_eq!(verdict.findings.runs.len(), 1);
}

#[test]
fn an_interrupted_run_interrupts_the_command() {
    let mut run = Run::about(about("a"), [db()]);
    run.push(Event::Interrupted { signal: 15 }).end();
    let verdict = both(|name| if name == "a" { Some(jsonl(&run.entries)) } else { good(name) });
    assert_eq!(verdict.findings.interrupted, Some(15));
}

#[test]
fn a_plan_that_makes_no_sense_is_damage() {
    let mut twice = command([about("a")], &["a"]);
    twice.push(Event::RunsPlanned { runs: vec![about("a")] });
    for (outer, damage) in [
        (twice, "planned twice"),
        (command(["a", "b"].map(about), &["b", "a"]), "out of turn"),
        (command([about("a")], &["a", "a"]), "out of turn"),
        (command([about("..")], &[".."]), "no folder's"),
        (command([about("a/b")], &["a/b"]), "no folder's"),
        (command([About { id: String::new(), ..about("a") }], &["a"]), "no id"),
    ] {
        let verdict = judge(outer, good);
        assert!(verdict.to_string().contains(damage), "{verdict}");
    }
}
