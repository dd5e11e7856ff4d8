//! A model of a sound system under faults: its store takes or drops each write, and the other
//! layers follow late and skip states. No such history may fail, and each spoilt one must.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::builder::{Run, audit, db, layer, seeded, sum};
use crate::verdict::Verdict;
use crate::verdict::event::{Quantity, Watch};
use crate::verdict::findings::Cell;

const FOLLOWERS: [&str; 3] = ["audit", "cache", "total"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Accepted,
    /// The others get no answer.
    Dropped,
    Taken,
    TakenAfterTheNext,
}

#[derive(Clone, Debug)]
struct Write {
    /// `None` for a value that no other write has.
    value: Option<&'static str>,
    fate: Fate,
    /// A fault keeps the layers from being asked before it.
    is_blind: bool,
    /// How many states each follower moves on after it, of which it shows the last.
    strides: [usize; 3],
}

fn writes() -> impl Strategy<Value = Write> {
    let value = prop_oneof![3 => Just(None), 1 => Just(Some("0")), 1 => Just(Some("-"))];
    let fate = prop_oneof![
        3 => Just(Fate::Accepted),
        1 => Just(Fate::Dropped),
        1 => Just(Fate::Taken),
        1 => Just(Fate::TakenAfterTheNext),
    ];
    (value, fate, any::<bool>(), proptest::array::uniform3(0..3usize))
        .prop_map(|(value, fate, is_blind, strides)| Write { value, fate, is_blind, strides })
}

struct Model {
    run: Run,
    /// All that the store has held.
    states: Vec<String>,
    /// The state that each follower has come to.
    reached: [usize; 3],
}

impl Model {
    fn after(writes: &[Write]) -> Self {
        let layers = [db(), audit(), layer("cache", Watch::Poll), sum(Quantity::Total)];
        let mut model =
            Self { run: Run::watching(layers), states: vec!["-".into()], reached: [0; 3] };
        let mut late = None;
        for (index, write) in writes.iter().enumerate() {
            let value = write.value.map_or((index + 1).to_string(), String::from);
            let (before, sent) = (model.stored(), format!("a={value}"));
            // Only the store is asked, since the builder gives all layers one answer.
            model.run.unasked = ["cache", "db"][..=usize::from(write.is_blind)]
                .iter()
                .map(|it| (*it).into())
                .collect();
            match write.fate {
                Fate::Accepted => model.run.inject_over(&before, &sent),
                _ => model.run.inject_unanswered(&before, &sent),
            };
            if matches!(write.fate, Fate::Accepted | Fate::Taken) {
                model.states.push(value.clone());
            }
            model.states.extend(late.take());
            late = (write.fate == Fate::TakenAfterTheNext).then_some(value);
            (0..3).for_each(|follower| model.advance(follower, write.strides[follower]));
        }
        model.states.extend(late);
        model
    }

    fn stored(&self) -> String {
        format!("a={}", self.states.last().unwrap())
    }

    fn advance(&mut self, follower: usize, stride: usize) {
        let old = &self.states[self.reached[follower]];
        self.reached[follower] = (self.reached[follower] + stride).min(self.states.len() - 1);
        let (layer, new) = (FOLLOWERS[follower], &self.states[self.reached[follower]]);
        // A log tells only of changes.
        if layer != "audit" || new != old {
            let worker = if layer == "total" { "/" } else { "" };
            self.run.look(0, layer, &format!("{worker}a={new}"));
        }
    }

    /// The followers catch up during the check, one state at a time.
    fn verdict(mut self, store_is_asked_first: bool) -> Verdict {
        let stored = self.stored();
        self.run.check_throughout().look(0, "db", if store_is_asked_first { &stored } else { "" });
        for _ in 0..self.states.len() {
            (0..3).for_each(|follower| self.advance(follower, 1));
        }
        self.run.settle_all(&[&stored]).time_out().end()
    }
}

fn failed(verdict: &Verdict) -> Vec<&Cell> {
    verdict.findings.cells.iter().filter(|cell| cell.failed()).collect()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_sound_system_never_fails(writes in vec(writes(), 1..7), store_first in any::<bool>()) {
        let verdict = Model::after(&writes).verdict(store_first);
        prop_assert!(failed(&verdict).is_empty(), "{:?}", failed(&verdict));
        prop_assert_eq!(verdict.findings.errors, []);
        prop_assert_eq!(verdict.findings.problems, []);
    }

    #[test]
    fn one_value_that_was_not_sent_or_is_out_of_order_always_fails(
        writes in vec(writes(), 2..7),
        follower in 0..2usize,
        older in proptest::option::of(any::<Index>()),
    ) {
        let plain = |write| Write { value: None, fate: Fate::Accepted, ..write };
        let mut model = Model::after(&Vec::from_iter(writes.into_iter().map(plain)));
        model.advance(follower, model.states.len());
        let earlier = &model.states[..model.states.len() - 1];
        let wrong = format!("a={}", older.map_or("99", |older| older.get(earlier).as_str()));
        let right = model.stored();
        model.run.step("do").look(0, FOLLOWERS[follower], &format!("{wrong} {right}"));
        let verdict = model.verdict(true);
        let layers = Vec::from_iter(failed(&verdict).iter().map(|cell| &*cell.layer));
        prop_assert_eq!(layers, [FOLLOWERS[follower]]);
    }
}
