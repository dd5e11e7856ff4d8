//! Each term of an injection changes one rule, with or without a sweep.

use super::builder::{Run, db, jsonl};
use crate::verdict::event::{Event, InjectionTerms};
use crate::verdict::sweep::SweepTerms;
use crate::verdict::{Outcome, Verdict};

fn under(terms: InjectionTerms) -> Run {
    let mut run = Run::new([db()]);
    run.terms = terms;
    run
}

/// Whether each rule is changed, in the order of the fields.
fn changed_rules(terms: InjectionTerms) -> [bool; 4] {
    let passes = |run: &mut Run| run.end().outcome() == Outcome::Pass;
    [
        under(terms).inject("a=1").inject("b=1").check().checker.questions("db").len() == 1,
        passes(under(terms).prepare("a=1", &[]).mark("a=-").answer("w", &["a"]).check()),
        under(terms)
            .inject_over("a=5", "a=8")
            .check()
            .look(1000, "db", "a=0")
            .checker
            .check_can_end(),
        passes(under(terms).inject_over("a=1", "a=1").check().settle("db", "a=1")),
    ]
}

#[test]
fn each_term_changes_its_own_rule_and_no_other() {
    let none = InjectionTerms::default();
    for (terms, changed) in [
        (none, [false; 4]),
        (InjectionTerms { judged_alone: true, ..none }, [true, false, false, false]),
        (InjectionTerms { may_be_refused: true, ..none }, [false, true, false, false]),
        (InjectionTerms { change_to_zero_is_wrong: true, ..none }, [false, false, true, false]),
        (InjectionTerms { may_be_unproven: true, ..none }, [false, false, false, true]),
        (InjectionTerms::SWEEP, [true; 4]),
    ] {
        assert_eq!(changed_rules(terms), changed, "{terms:?}");
    }
}

#[test]
fn only_a_sweep_of_0_1_is_given_the_terms_that_it_did_not_record() {
    for (confirms, outcome) in [(false, Outcome::Pass), (true, Outcome::Fail)] {
        let mut run = under(InjectionTerms::default());
        run.push(Event::SweepStarted(SweepTerms { command: Vec::new(), confirms }));
        run.inject("a=1").check().settle("db", "a=1");
        run.prepare("a=2", &[]).mark("a=1").answer("w", &["a"]).check().settle("db", "a=1");
        let entries = run.end_step().checker.entries();
        let history = jsonl(&run.push(Event::RunEnded { entries }).entries);
        assert!(!history.contains("terms"), "{history}");
        assert_eq!(Verdict::from_history(history).outcome(), outcome);
    }
}
