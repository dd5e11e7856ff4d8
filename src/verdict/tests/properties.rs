//! What must hold of every history, tried on seeded random ones.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::builder::{Run, db, jsonl, layer, log, replay, seeded, statuses};
use crate::verdict::compare::{Comparison, Equality};
use crate::verdict::event::{Event, LayerRules, Watch};
use crate::verdict::{Micros, Outcome, Record, Verdict};

const LAYERS: [&str; 3] = ["db", "log", "whole"];

fn checking() -> Run {
    let whole = LayerRules { whole: true, ..layer("whole", Watch::Poll) };
    Run::checking([db(), log(), whole], "a=1 b=1")
}

/// What one layer does at one moment.
#[derive(Clone, Debug)]
enum Act {
    Shows(&'static str),
    /// A query fails, or a log ends in a line that began this long ago.
    Falters(Micros),
    Exits,
}

/// Pauses, each followed by one act of every layer.
type Script = Vec<(Micros, [Act; 3])>;

fn scripts() -> impl Strategy<Value = Script> {
    let shown = select(&["a=1 b=1", "a=1", "b=1", "a=0", "b=2", "a=- b=1", "a=2 a=1", "b=?"]);
    let act = prop_oneof![
        12 => Just(Act::Shows("")),
        12 => shown.prop_map(Act::Shows),
        5 => select(&[1, 200, 20_000]).prop_map(Act::Falters),
        1 => Just(Act::Exits),
    ];
    vec((select(&[1, 100, 250, 900, 7000]), proptest::array::uniform3(act)), 0..10)
}

fn play(run: &mut Run, script: &Script, order: &[usize]) -> Micros {
    let mut now = 0;
    for (pause, acts) in script {
        now += pause;
        for (layer, act) in order.iter().map(|&index| (LAYERS[index], &acts[index])) {
            match act {
                // One reply gives a cell one value.
                Act::Shows("a=2 a=1") if layer != "log" => run.look(now, layer, "a=1"),
                Act::Shows(values) => run.look(now, layer, values),
                Act::Falters(ago) if layer == "log" => run.torn(now, "", now.saturating_sub(*ago)),
                Act::Falters(_) => run.fail(now, layer),
                Act::Exits => run.at(now).exit(layer),
            };
        }
    }
    now
}

/// A run that passes, but that one layer shows `shown` for `b`.
fn showing(odd: &str, shown: &str) -> Run {
    let mut run = checking();
    for layer in LAYERS {
        run.look(1, layer, "a=1").look(1, layer, if layer == odd { shown } else { "b=1" });
    }
    for layer in LAYERS {
        run.look(300, layer, "");
    }
    run
}

#[test]
fn no_history_cut_at_any_byte_passes() {
    let mut run = Run::checking([log()], "a=1");
    assert_eq!(run.settle("log", "a=1").end().outcome(), Outcome::Pass);
    let history = jsonl(&run.entries);
    for end in 0..history.len() {
        let verdict = Verdict::from_history(&history.as_bytes()[..end]);
        assert_eq!(verdict.outcome(), Outcome::Error, "cut at {end}");
        assert!(verdict.to_string().contains("cut short"), "cut at {end}: {verdict}");
    }
}

#[test]
fn spoiling_any_one_cell_of_a_pass_never_passes() {
    assert_eq!(showing("", "").end().outcome(), Outcome::Pass);
    let spoilt =
        ["", "b=0", "b=-", "b=", "b=?", "b=1.0001", "b=1|2", "w2/b=1", "b=1 b=2", "b=1 b=?"];
    for (odd, shown) in LAYERS.into_iter().flat_map(|layer| spoilt.map(|shown| (layer, shown))) {
        assert_ne!(showing(odd, shown).end().outcome(), Outcome::Pass, "{odd} {shown}");
        let verdict = showing(odd, shown).look(15_001, odd, "").end();
        let failed = verdict.findings.cells.iter().filter(|cell| cell.failed());
        let failed: Vec<_> = failed.map(|cell| (&*cell.resource, &*cell.layer)).collect();
        assert_eq!((verdict.outcome(), failed), (Outcome::Fail, vec![("b", odd)]), "{shown}");
    }
}

fn texts() -> impl Strategy<Value = String> {
    let parts = select(&["0", "1", "999", ".", "-", "+", "e", "E", "m", ",", " ", "\n", "é", "_"]);
    prop_oneof![4 => vec(parts, 0..7).prop_map(|parts| parts.concat()), 1 => any::<String>()]
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn the_order_in_which_layers_report_changes_nothing(
        script in scripts(),
        order in Just(vec![0, 1, 2]).prop_shuffle(),
    ) {
        let [one, other] = [&[0, 1, 2], &order[..]].map(|order| {
            let mut run = checking();
            play(&mut run, &script, order);
            replay(&run.entries)
        });
        prop_assert_eq!(one, other);
    }

    #[test]
    fn leaving_out_what_is_not_needed_changes_no_status(script in scripts()) {
        let [some, all] = [false, true].map(|keeps_all| {
            let mut run = checking();
            run.keeps_all = keeps_all;
            play(&mut run, &script, &[0, 1, 2]);
            statuses(&replay(&run.entries))
        });
        prop_assert_eq!(some, all);
    }

    #[test]
    fn every_check_ends_if_the_run_looks_when_it_is_told_to(
        before in scripts(), after in scripts()
    ) {
        let mut run = checking();
        let mut now = play(&mut run, &before, &[0, 1, 2]).max(15_000);
        let mut acts = after.iter().flat_map(|(_, acts)| acts).cycle();
        for _ in 0..30 {
            for layer in LAYERS {
                let Some(pending) = run.checker.pending(layer) else { continue };
                now = pending.first.max(now + 1);
                match acts.next() {
                    Some(Act::Shows(values)) => run.look(now, layer, values),
                    _ if layer == "log" => run.torn(now, "", 0),
                    _ => run.fail(now, layer),
                };
            }
        }
        prop_assert!(run.checker.check_can_end());
        prop_assert!(!statuses(&replay(&run.entries)).contains("UNFINISHED"));
    }

    #[test]
    fn any_text_equals_itself_and_prints_on_one_line(one in texts(), other in texts()) {
        let units = [("m".into(), "0.001".parse().unwrap())].into();
        let comparison = Comparison { units, ..Comparison::default() };
        prop_assert_eq!(comparison.compare("a", &one, &format!("{one}!")), Equality::Different);
        prop_assert!(comparison.matches("a", &one, &one));
        let equal = comparison.matches("a", &one, &other);
        prop_assert_eq!(comparison.matches("a", &other, &one), equal);
        prop_assert!(equal || comparison.ratio("a", &one, &other) != Some(1.into()));
        let verdict = Verdict::of([Record::accepted(&one, &one).observed(&other, &other)]);
        prop_assert_eq!(verdict.to_string().lines().count(), 2 + verdict.mismatches());
    }

    #[test]
    fn a_shuffled_history_gives_a_verdict_that_can_be_stored(
        edits in vec((0..4, any::<Index>(), any::<Index>()), 1..5),
    ) {
        let mut run = showing("", "");
        run.prepare("a=- c=1", &["c"]).mark("a=1 c=-").answer("w", &["c"]).check().exit("db").end();
        let mut entries = run.entries;
        for (edit, one, other) in edits {
            let (one, other) = (one.index(entries.len()), other.index(entries.len()));
            match (edit, &mut entries[one].event) {
                (0, _) => entries.swap(one, other),
                (1, _) => entries.insert(one, entries[other].clone()),
                (2, Event::Looked(look)) => look.began = Micros::MAX,
                (2, _) => entries[one].at = Micros::MAX,
                _ => drop(entries.remove(one)),
            }
        }
        let verdict = replay(&entries);
        prop_assert_ne!(verdict.outcome(), Outcome::Pass);
        prop_assert_eq!(Verdict::from_json(verdict.to_json().as_bytes()), Ok(verdict));
    }

    #[test]
    fn a_history_with_a_wrong_byte_gives_a_verdict(place in any::<Index>(), byte in any::<u8>()) {
        let mut run = Run::checking([log()], "a=1");
        let mut history = jsonl(&run.look(1, "log", "a=1").entries).into_bytes();
        *place.get_mut(&mut history) = byte;
        prop_assert_eq!(Verdict::from_history(history).outcome(), Outcome::Error);
    }
}
