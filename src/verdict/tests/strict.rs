//! What `--strict` adds to a PASS.

use super::builder::{Run, db, log, names};
use crate::verdict::event::{About, LayerRules};
use crate::verdict::findings::Findings;
use crate::verdict::{Outcome, Verdict};

fn failures(verdict: Verdict) -> Vec<String> {
    assert_eq!(verdict.outcome(), Outcome::Pass);
    let verdict = verdict.strict();
    assert_eq!(Verdict::from_json(verdict.to_json().as_bytes()).as_ref(), Ok(&verdict));
    assert_eq!(verdict.clone().strict(), verdict);
    assert_eq!(verdict.outcome() == Outcome::Pass, verdict.failures().next().is_none());
    verdict.failures().collect()
}

fn without_the_log(about: About) -> Verdict {
    let mut run = Run::about(about, [db(), LayerRules { skip: names("a"), ..log() }]);
    run.inject("a=1").check().settle("db", "a=1").end()
}

#[test]
fn proof_at_every_layer_passes() {
    let mut run = Run::checking([db(), log()], "a=1");
    assert!(failures(run.settle("db", "a=1").settle("log", "a=1").end()).is_empty());
}

#[test]
fn a_layer_at_which_no_value_was_checked_fails() {
    assert_eq!(failures(without_the_log(About::default())), ["layer=log status=NOT_CHECKED"]);

    let mut run = Run::new([db()]);
    run.inject_over("a=1", "a=-").check().settle("db", "a=-");
    assert_eq!(failures(run.end()), ["layer=db status=NOT_CHECKED"]);
}

#[test]
fn each_unproven_cell_fails() {
    let mut run = Run::new([db(), log()]);
    run.inject_over("a=1 b=-", "a=1 b=1").check().settle("db", "a=1 b=1").settle("log", "a=1 b=1");
    assert_eq!(failures(run.end()), ["resource=a layer=db status=UNPROVEN injected=1"]);
}

#[test]
fn a_run_that_fails_anyway_gets_no_further_line() {
    let mut run = Run::checking([db(), LayerRules { skip: names("a"), ..log() }], "a=1");
    assert_eq!(run.look(1000, "db", "a=2").end().strict().failures().count(), 1);
}

#[test]
fn each_of_several_runs_is_held_to_it() {
    let run = without_the_log(About { name: Some("one".into()), ..About::default() });
    let all = Verdict::new(Findings { runs: vec![run], ..Findings::default() });
    assert_eq!(failures(all), ["layer=log status=NOT_CHECKED run=one"]);
}

#[test]
fn a_history_says_that_it_is_strict_and_takes_the_newer_format() {
    for (strict, outcome, format) in [(false, Outcome::Pass, 1), (true, Outcome::Fail, 2)] {
        let verdict = without_the_log(About { strict, ..About::default() });
        assert_eq!(verdict.outcome(), outcome);
        assert!(verdict.to_json().starts_with(&format!("{{\"format\":{format},")));
    }
}
