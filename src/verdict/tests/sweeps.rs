//! The map of a sweep, and where it says to look next.

use super::builder::{Run, db, layer, names};
use crate::verdict::event::{About, Event, InjectionTerms, LayerRules, Watch};
use crate::verdict::findings::Problem;
use crate::verdict::number::Number;
use crate::verdict::sweep::{SweepTerms, Trials};
use crate::verdict::{Outcome, Verdict};

struct Sweep {
    run: Run,
    layers: Vec<LayerRules>,
    now: u64,
}

/// A layer that knows the unit `k`.
fn store(name: &str) -> LayerRules {
    let mut rules = layer(name, Watch::Poll);
    rules.comparison.units.insert("k".into(), 1000.into());
    rules
}

impl Sweep {
    fn new(layers: impl Into<Vec<LayerRules>>) -> Self {
        Self::with(layers, true)
    }

    fn with(layers: impl Into<Vec<LayerRules>>, confirms: bool) -> Self {
        let layers = layers.into();
        let mut run = Run::about(About { workers: 2, ..About::default() }, layers.clone());
        run.push(Event::SweepStarted(SweepTerms { command: vec!["resverify".into()], confirms }));
        run.terms = InjectionTerms::SWEEP;
        Self { run, layers, now: 0 }
    }

    /// Tries are written `INJECTED>SHOWN`, with a `SHOWN` for each layer, or as the value alone
    /// if it is held. `!` is a refusal, which a reason may follow, and `?` no answer.
    fn tries(&mut self, slot: &str, tries: &str) -> &mut Self {
        let (worker, resource) = slot.split_once('/').unwrap_or(("w", slot));
        for one in tries.split(' ') {
            let parts: Vec<_> = one.split('>').collect();
            let reason = parts.get(1).and_then(|it| it.strip_prefix('!'));
            let is_refused = reason.is_some();
            self.run.prepare(&format!("{slot}={}", parts[0]), &[]).mark(&format!("{slot}=-"));
            let reason = reason.map(|it| if it.is_empty() { "no such" } else { it });
            let rejected = reason.map(|it| (resource.into(), it.into())).into_iter().collect();
            self.run.push(Event::Answered {
                worker: worker.into(),
                rejected,
                unanswered: vec![],
                sent: None,
            });
            self.run.check();
            for at in [self.now, self.now + 15_000].into_iter().filter(|_| !is_refused) {
                for (index, layer) in self.layers.iter().enumerate() {
                    let shown = parts.get(index + 1).unwrap_or(&parts[0]);
                    self.run.look(at, &layer.name, &format!("{slot}={shown}"));
                }
            }
            self.now += 20_000;
            self.run.end_step().at(self.now);
        }
        self
    }

    fn trials(&self) -> Trials {
        Trials::new(&self.run.checker.findings().cells, &self.layers, true)
    }

    fn edges(&self) -> Vec<(u128, u128)> {
        self.trials().edges().iter().map(|edge| (edge.below, edge.above)).collect()
    }
}

fn swept(tries: &str) -> Sweep {
    let mut sweep = Sweep::new([store("db")]);
    sweep.tries("a", tries);
    sweep
}

fn spans(verdict: &Verdict) -> String {
    let spans = verdict.findings.sweep.iter();
    let told = spans.map(|span| format!("{:?} {}..{}", span.treatment, span.from, span.to));
    told.collect::<Vec<_>>().join(", ")
}

fn map(tries: &str) -> String {
    spans(&swept(tries).run.end())
}

fn shares(tries: &str) -> Vec<Option<(usize, usize)>> {
    let spans = swept(tries).run.end().findings.sweep;
    spans.iter().map(|span| span.share.map(|share| (share.alike, share.tried))).collect()
}

fn unstable(verdict: &Verdict) -> Vec<String> {
    let values = verdict.findings.unstable.iter();
    values
        .map(|it| format!("{} {} {:?} {}/{}", it.layer, it.value, it.treatment, it.times, it.tries))
        .collect()
}

#[test]
fn each_value_gets_its_treatment() {
    assert_eq!(
        map("7>? 6>- 2>! 1 5>1 3>-3 4>x 1.5>2"),
        "Held 1..1, Refused 2..2, Corrupted 3..4, Dropped 5..6, Unreachable 7..7, Rounded 1.5..1.5"
    );
}

#[test]
fn only_the_value_that_the_same_worker_had_held_is_an_old_one() {
    assert_eq!(map("1 5>1"), "Held 1..1, Dropped 5..5");
    assert_eq!(map("1 5>2 6>2"), "Held 1..1, Corrupted 5..6");
    assert_eq!(spans(&swept("1").tries("v/a", "5>1").run.end()), "Held 1..1, Corrupted 5..5");
}

#[test]
fn rounding_loses_only_the_last_digits() {
    let rounds = |value: &str, shown: &str| {
        value.parse::<Number>().unwrap().rounds_to(&shown.parse().unwrap())
    };
    for (value, shown) in [
        ("0.5", "0"),
        ("1.111", "1.110"),
        ("1e-9", "0.001"),
        ("100000", "100001"),
        ("-1e6", "-999999"),
    ] {
        assert!(rounds(value, shown), "{value} {shown}");
    }
    for (value, shown) in [("1", "0"), ("1.1", "1.2"), ("95", "100"), ("99999", "100000")] {
        assert!(!rounds(value, shown), "{value} {shown}");
    }
    assert_eq!(
        ["8.1", "8"].map(|it| it.parse::<Number>().unwrap().rounded_up()),
        [9.into(), 8.into()]
    );
}

#[test]
fn a_ceiling_is_no_rounding() {
    assert_eq!(
        map("999999 1000000>999999.0 2000000>999999.0 1.5>1 9>1"),
        "Corrupted 9..9, Held 999999..999999, Corrupted 1000000..2000000, Rounded 1.5..1.5"
    );
    assert_eq!(
        map("1000001>1000000 5000000>7"),
        "Rounded 1000001..1000001, Corrupted 5000000..5000000"
    );
    assert_eq!(map("7 3 5000000>7"), "Held 3..7, Corrupted 5000000..5000000");
}

#[test]
fn a_finding_takes_in_the_values_that_came_through_by_chance() {
    assert_eq!(map("1 2>9 3 4>9 5"), "Held 1..1, Corrupted 2..4, Held 5..5");
    assert_eq!(map("2>9 3 4>9"), "Corrupted 2..2, Held 3..3, Corrupted 4..4");
    assert_eq!(map("1 2>! 3 4>!"), "Held 1..1, Refused 2..2, Held 3..3, Refused 4..4");
    assert_eq!(map("1 2>9 3 4>-"), "Held 1..1, Corrupted 2..2, Held 3..3, Dropped 4..4");
    assert_eq!(
        map("0>! 1 2>9 3>! 4>9"),
        "Refused 0..0, Held 1..1, Corrupted 2..2, Refused 3..3, Corrupted 4..4"
    );
}

#[test]
fn only_a_number_that_is_cut_down_with_all_above_it_has_met_a_ceiling() {
    assert_eq!(
        map("2147483584>2.147483648e+09 2147483649>2.147483648e+09 4294967296>2.147483648e+09"),
        "Rounded 2147483584..2147483584, Corrupted 2147483649..4294967296"
    );
    // A layer that wraps comes by the same number again.
    assert_eq!(
        map("1000001>1000000 2000005>5 3000000>1000000"),
        "Rounded 1000001..1000001, Corrupted 2000005..3000000"
    );
}

#[test]
fn a_value_that_fails_only_once_is_unstable_and_fails_but_is_not_on_the_map() {
    for tries in ["1 5>8 9 5 20>3 20>3 10>7 10", "1 5 9 5>8 20>3 20>3 10 10>7"] {
        let verdict = swept(tries).run.end();
        assert_eq!(spans(&verdict), "Held 1..10, Corrupted 20..20");
        assert_eq!(unstable(&verdict), ["db 5 Corrupted 1/2", "db 10 Corrupted 1/2"]);
        assert_eq!(
            verdict.failures().collect::<Vec<_>>(),
            [
                "resource=a layer=db status=MISMATCH injected=5 observed=8",
                "resource=a layer=db status=MISMATCH injected=20 observed=3"
            ]
        );
    }
    for stray in ["5>8 5", "5>- 5", "5>? 5", "5>8 5>!", "5.5>5 5.5"] {
        let verdict = swept(&format!("1 {stray}")).run.end();
        assert_eq!((verdict.outcome(), unstable(&verdict).len()), (Outcome::Fail, 1), "{stray}");
    }
    assert_eq!(map("1 5>8 5>- 5>- 5>!"), "Held 1..1, Dropped 5..5");
}

#[test]
fn a_refusal_that_does_not_come_again_is_listed_once_and_is_no_failure() {
    let verdict = Sweep::new([store("db"), store("cache")]).tries("a", "1 5>! 9 5").run.end();
    assert_eq!(
        (spans(&verdict).as_str(), verdict.outcome()),
        ("Held 1..9, Held 1..9", Outcome::Pass)
    );
    assert_eq!(unstable(&verdict), ["injection 5 Refused 1/2"]);
}

#[test]
fn the_ends_of_what_is_not_held_are_tried_again_and_all_of_it_after_a_stray() {
    let again = |tries: &str| {
        let pairs = swept(tries).trials().unconfirmed();
        pairs.iter().map(|(_, value)| &**value).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(again("0>! 1 5>2 6>2 7>2 1.5>9"), "0 5 7 1.5");
    assert_eq!(again("1 5>2 6>2 7>2 5>2 7>2"), "");
    assert_eq!(again("1>3 1 5>2 6>2 7>2 5>2 7>2 7>2 7>2"), "5 6");
    assert_eq!(again("1>3 1 5>2 6>2 7>2 5>2 6>2 7>2"), "5 7");
}

#[test]
fn each_reason_for_refusing_has_its_span_and_its_edge() {
    let tries = "1 10>!10:too-big,w-1 20>!2e1:too-big,w-2 30>!not-an-int32 40>!not-an-int32";
    assert_eq!(map(tries), "Held 1..1, Refused 10..20, Refused 30..40");
    assert_eq!(swept(tries).edges(), [(1, 10), (20, 30)]);
    let random: Vec<_> = (10..).zip('a'..='z').map(|(at, id)| format!("{at}>!see-{id}")).collect();
    assert_eq!(map(&format!("1 {}", random.join(" "))), "Held 1..1, Refused 10..35");
}

#[test]
fn a_wide_range_that_is_held_parts_two_findings_and_both_are_narrowed() {
    let tries = "1 5>2 6 7>2 10 20 30 40 50 60 70 80 90 100 200>2";
    assert_eq!(map(tries), "Held 1..1, Corrupted 5..7, Held 10..100, Corrupted 200..200");
    assert_eq!(swept(tries).edges(), [(1, 5), (7, 10), (100, 200)]);
    assert_eq!(shares(tries), [None, Some((2, 3)), None, None]);
    assert_eq!(map(&tries.replace("100", "99")), "Held 1..1, Corrupted 5..200");
}

#[test]
fn treatments_that_keep_alternating_get_one_span_each() {
    let tries = "1 2>! 3 4>! 5 6>! 7 8>! 9";
    assert_eq!(map(tries), "Held 1..1, Refused 2..8, Held 3..9");
    assert_eq!(shares(tries), [None, Some((4, 7)), Some((4, 7))]);
    let verdict = swept("1 2>0 3>- 4>0 5>- 6>0 7>- 8>0 9>-").run.end();
    assert_eq!(spans(&verdict), "Held 1..1, Corrupted 2..8, Dropped 3..9");
    assert_eq!(verdict.mismatches(), 2);
}

#[test]
fn seeded_numbers_go_where_a_layer_holds_and_none_would_wait_for_its_timeout() {
    let mut sweep = Sweep::new([store("db"), store("cache")]);
    sweep.tries("a", "10 20>20>3 30>30>3 40>40>- 50>50>- 60>! 70>! 80>3>3 90>3>3");
    let trials = sweep.trials();
    let worth = [5, 15, 25, 45, 65, 85].map(|number| trials.is_worth_sampling("a", number));
    assert_eq!(worth, [true, true, true, false, false, false]);
}

#[test]
fn a_sweep_that_did_not_confirm_keeps_the_map_that_it_had() {
    for (tries, map) in [
        ("1 1>8 1>9 1", "Corrupted 1..1"),
        ("999999>1000000 5000000>1000000", "Corrupted 999999..5000000"),
        ("1 2>!big 3>!odd", "Held 1..1, Refused 2..3"),
        ("1 5>2 10 20 30 40 50 60 70 80 90 100 200>2", "Held 1..1, Corrupted 5..200"),
    ] {
        let verdict = Sweep::with([db()], false).tries("a", tries).run.end();
        assert_eq!((spans(&verdict).as_str(), unstable(&verdict).len()), (map, 0));
    }
    let alternating = "1 2>0 3>- 4>0 5>- 6>0 7>- 8>0 9>-";
    assert_eq!(Sweep::with([db()], false).tries("a", alternating).run.end().mismatches(), 8);
}

#[test]
fn a_finding_has_one_line_and_a_command() {
    let mut sweep = Sweep::new([store("db"), store("cache")]);
    sweep.tries("-a", "1 0>! 30>30>-2 1k 0.5").tries("v/-a", "20>20>-4").tries("b", "1");
    let verdict = sweep.run.end();
    assert_eq!(
        verdict.failures().collect::<Vec<_>>(),
        ["resource=-a layer=cache status=MISMATCH injected=20 observed=-4"]
    );
    assert_eq!((verdict.resources(), verdict.mismatches(), verdict.rejected()), (2, 1, 0));
    assert_eq!(verdict.findings.injections.len(), 6);
    let told = verdict.findings.sweep.iter().map(|span| {
        let observed = span.observed.as_deref().unwrap();
        format!("{}, {}, {observed}: {}", span.layer, span.series, span.command[1..].join(" "))
    });
    assert_eq!(
        told.skip(4).collect::<Vec<_>>(),
        [
            "cache, whole numbers, rejected: no such: -- -a=0",
            "cache, whole numbers, 1: -- -a=1",
            "cache, whole numbers, -4: -- -a=20",
            "cache, fractions, 0.5: -- -a=0.5",
            "cache, units, 1k: -- -a=1k",
            "db, whole numbers, 1: b=1",
            "cache, whole numbers, 1: b=1",
        ]
    );
}

#[test]
fn a_refusal_is_no_failure_unless_nothing_was_held() {
    assert_eq!(swept("1 2>!").run.end().outcome(), Outcome::Pass);
    let verdict = swept("1 2>!").tries("b", "2>! 1>!").run.end();
    assert_eq!(
        verdict.failures().collect::<Vec<_>>(),
        ["resource=b layer=injection status=REJECTED detail=\"rejected: no such\""]
    );
    assert_eq!(&*verdict.findings.sweep[2].layer, "injection");
    assert_eq!(swept("1>! 2>9").run.end().rejected(), 0);
}

#[test]
fn a_sweep_that_proves_nothing_fails() {
    assert_eq!(Sweep::new([db()]).run.end().outcome(), Outcome::Fail);
    assert_eq!(swept("1 x>y").run.end().mismatches(), 1);
    let mut blind = Sweep::new([LayerRules { skip: names("b"), ..db() }]);
    let problems = blind.tries("a", "1").tries("b", "1 2").run.end().findings.problems;
    assert!(matches!(&problems[..], [Problem::Unproven { resource, .. }] if &**resource == "b"));
    let mut stuck = Sweep::new([db()]);
    let verdict = stuck.run.inject_over("a=1", "a=1").check().settle("db", "a=1").end();
    assert_eq!((spans(&verdict).as_str(), verdict.outcome()), ("Held 1..1", Outcome::Fail));
}

#[test]
fn a_check_judges_only_the_latest_injection_and_a_change_to_zero_has_only_grace() {
    for (before, can_end) in [("a=5", true), ("a=0", false), ("a=-", false)] {
        let mut sweep = swept("1");
        sweep.tries("b", "1>-").run.inject_over(before, "a=8").check();
        sweep.run.look(sweep.now + 1000, "db", "a=0");
        assert_eq!(sweep.run.checker.check_can_end(), can_end, "{before}");
    }
}

#[test]
fn only_the_first_edge_of_each_kind_is_narrowed() {
    assert_eq!(
        swept("0>! 10 20 30>1 40 50>1 60>! 1.5>9 1k>!").edges(),
        [(0, 10), (20, 30), (50, 60)]
    );
    assert_eq!(swept("0>7 10 11>1 20 30>1").edges(), [(0, 10)]);
    assert_eq!(swept("0 10>! 12").edges(), [(0, 10), (10, 12)]);
    let mut sweep = Sweep::new([store("db"), store("cache")]);
    assert_eq!(sweep.tries("a", "1 10>10>3 20>3>3 30>!").edges(), [(10, 20), (20, 30), (1, 10)]);
}

#[test]
fn rounding_is_narrowed_from_the_last_odd_number_that_is_held() {
    let edges = |held: &str| swept(&format!("{held} 1000007>1000006")).edges();
    assert_eq!(edges("1 1000003 1000004 1000006"), [(1000003, 1000007)]);
    assert_eq!(edges("1000005 1000006"), []);
    assert_eq!(edges("1000005"), [(1000005, 1000007)]);
    assert_eq!(edges("1 2>! 3>! 4 6"), [(6, 1000007)]);
}

#[test]
fn a_value_is_lost_if_a_layer_shows_nothing_of_it_twice_running() {
    let trials = swept("1>- 2>9 2>9 3 3>- 3>- 4>? 4>? 5>- 5 5>-").trials();
    assert!(!trials.is_lost("a", "5"));
    assert_eq!(["1", "2", "3", "4"].map(|it| trials.is_lost("a", it)), [false, false, true, true]);
    assert!(!trials.is_lost("b", "3"));
}
