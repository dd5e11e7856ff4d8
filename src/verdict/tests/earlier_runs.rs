//! A run on a system in which earlier runs may have left values.

use super::builder::{Run, db, log};
use crate::verdict::event::Event;

/// The failures of a run that injects `value` where `db` shows `before`. An earlier run sent 1.
fn failures(shared_layer: &str, before: &str, value: &str) -> Vec<String> {
    let mut run = Run::new([db(), log()]);
    let values = [("a".into(), vec!["1.0".into()])].into();
    run.push(Event::SentEarlier { layers: vec![shared_layer.into()], values });
    run.inject_over(before, value).check().settle_all(&[value, value]).end().failures().collect()
}

#[test]
fn a_value_that_was_sent_before_needs_proof_at_each_layer_that_may_have_kept_it() {
    assert_eq!(failures("db", "a=1", "a=1"), ["resource=a layer=db status=UNPROVEN injected=1"]);
    assert_eq!(failures("log", "a=-", "a=1"), ["resource=a layer=log status=UNPROVEN injected=1"]);
}

#[test]
fn a_new_value_is_proven_and_so_is_one_that_the_layer_was_seen_to_lack() {
    assert_eq!(failures("log", "a=1", "a=2"), [""; 0]);
    assert_eq!(failures("db", "a=-", "a=1"), [""; 0]);
}
