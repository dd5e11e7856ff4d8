//! More to check, or harsher times, never turn a failed cell into a match.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::builder::{Run, layer};
use crate::verdict::Micros;
use crate::verdict::event::{LayerRules, Times, Watch};
use crate::verdict::findings::Status;

/// The time between two looks.
const TICK: Micros = 100;

/// What a layer shows of one cell at each look; the last lasts. `?` is a query that fails, or a
/// line that is not finished.
type Timeline = Vec<&'static str>;

#[derive(Clone, Debug)]
struct Layer {
    is_tailed: bool,
    /// The values are `a`, `b` and `w2/a`, as far as the list goes.
    cells: Vec<Timeline>,
}

const CELLS: [&str; 3] = ["a", "b", "w2/a"];

fn timelines() -> impl Strategy<Value = Timeline> {
    let shown = select(&["1", "1", "1", "1.0", "-", "0", "7", "5", "999", "?"]);
    let stretches = vec((shown, select(&[1, 2, 6])), 0..5);
    (stretches, select(&["1", "1", "1", "-", "999", "?"])).prop_map(|(stretches, last)| {
        let stretches = stretches.into_iter().flat_map(|(shown, looks)| vec![shown; looks]);
        stretches.chain([last]).collect()
    })
}

fn times() -> impl Strategy<Value = Times> {
    (select(&[0, 100, 250, 900]), select(&[0, 150, 500]), select(&[100, 450, 1500]))
        .prop_map(|(settle, grace, timeout)| Times { settle, grace, timeout })
}

/// The status of `a` at the first layer, where 5 and 7 were injected before 1. With `to_the_end`
/// the check goes on for as long as anything changes, and otherwise only as long as a run's would.
fn status(layers: &[Layer], times: Times, hold: Option<Micros>, to_the_end: bool) -> Status {
    let rules = layers.iter().enumerate().map(|(index, Layer { is_tailed, .. })| {
        let watch = if *is_tailed { Watch::Tail { removals: true } } else { Watch::Poll };
        LayerRules { times, ..layer(&index.to_string(), watch) }
    });
    let mut run = Run::new(rules);
    let cells = &CELLS[..layers[0].cells.len()];
    for value in [5, 7, 1] {
        run.inject(&cells.iter().map(|cell| format!("{cell}={value} ")).collect::<String>());
    }
    run.check_with(|terms| terms.hold = hold);
    for tick in 0.. {
        if run.checker.check_can_end() && (!to_the_end || tick > 60) {
            break;
        }
        assert!(tick < 200, "the check does not end");
        for (index, layer) in layers.iter().enumerate() {
            look(&mut run, &index.to_string(), layer, tick);
        }
    }
    run.end().findings.cells[0].status
}

fn look(run: &mut Run, name: &str, layer: &Layer, tick: usize) {
    let at = |timeline: &Timeline, tick: usize| timeline[tick.min(timeline.len() - 1)];
    let now = tick as Micros * TICK;
    // A line that is not finished holds up the whole log, so only the first cell has those.
    let whole_until = (0..=tick).rev().take_while(|&tick| at(&layer.cells[0], tick) == "?").last();
    let whole_until = whole_until.filter(|_| layer.is_tailed).map(|tick| tick as Micros * TICK);
    let changed = CELLS.iter().zip(&layer.cells).filter(|(_, timeline)| {
        let is_new = tick == 0 || at(timeline, tick) != at(timeline, tick - 1);
        is_new && !(layer.is_tailed && at(timeline, tick) == "?")
    });
    let values: String = changed.map(|(cell, it)| format!("{cell}={} ", at(it, tick))).collect();
    run.look_with(now, name, &values, |look| look.whole_until = whole_until);
}

proptest! {
    #![proptest_config(Config {
        cases: 150,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn other_resources_workers_and_layers_healthy_or_not_hide_no_failure(
        is_tailed: bool,
        own in timelines(),
        neighbours in vec(timelines(), 2),
        other in (any::<bool>(), vec(timelines(), 3)),
        times in times(),
    ) {
        let alone = [Layer { is_tailed, cells: vec![own.clone()] }];
        let together = [
            Layer { is_tailed, cells: [vec![own], neighbours].concat() },
            Layer { is_tailed: other.0, cells: other.1 },
        ];
        let failed = status(&alone, times, None, false);
        if failed != Status::Match {
            prop_assert_eq!(status(&together, times, None, false), failed);
        }
        prop_assert_eq!(status(&together, times, None, true), status(&alone, times, None, true));
    }

    #[test]
    fn a_longer_settle_or_hold_and_a_shorter_grace_or_timeout_hide_no_failure(
        is_tailed: bool,
        own in timelines(),
        times in times(),
        other in times(),
        to_the_end: bool,
    ) {
        let layers = [Layer { is_tailed, cells: vec![own] }];
        prop_assume!(status(&layers, times, None, to_the_end) != Status::Match);
        for (times, hold) in [
            (Times { settle: times.settle.max(other.settle), ..times }, None),
            (times, Some(2000)),
            (Times { grace: times.grace.min(other.grace), ..times }, None),
            (Times { timeout: times.timeout.min(other.timeout), ..times }, None),
        ] {
            prop_assert_ne!(status(&layers, times, hold, to_the_end), Status::Match, "{:?}", times);
        }
    }

    #[test]
    fn a_layer_that_shows_what_was_sent_in_order_and_in_time_matches(
        is_tailed: bool,
        looks in proptest::array::uniform4(0..4_usize),
        times in times(),
    ) {
        let shown = ["-", "?", "5", "7"].into_iter().zip(looks);
        let own = shown.flat_map(|(shown, looks)| vec![shown; looks]).chain(["1"]).collect();
        let times = Times { timeout: 1500, ..times };
        let layers = [Layer { is_tailed, cells: vec![own] }];
        prop_assert_eq!(status(&layers, times, None, true), Status::Match);
    }
}
