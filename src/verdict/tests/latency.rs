//! Between which moments a value arrived, and `--within`.

use super::builder::{Run, db, log, statuses};
use crate::verdict::event::About;
use crate::verdict::findings::Problem;
use crate::verdict::latency::Within;
use crate::verdict::{Micros, Outcome, Verdict};

/// The least and the most that each cell took, if it was timed.
fn latencies(verdict: &Verdict) -> Vec<Option<(Micros, Micros)>> {
    let latencies = verdict.findings.cells.iter().map(|cell| verdict.findings.latency(cell));
    latencies.map(|latency| latency.map(|it| (it.least, it.most))).collect()
}

impl Run {
    /// A poll outside a check, of which the one before began at `previous`.
    fn time(&mut self, at: Micros, values: &str, previous: Option<Micros>) -> &mut Self {
        self.look_with(at, "db", values, |look| {
            (look.timing_only, look.previous) = (true, previous)
        })
    }
}

#[test]
fn a_value_that_arrives_during_the_injection_is_timed_from_its_own_sending() {
    let mut run = Run::new([db()]);
    run.at(100).prepare("a=1", &[]).mark("a=-").time(110, "a=-", None).time(140, "a=1", Some(130));
    let verdict =
        run.at(900).answer("w", &[]).check().look(950, "db", "a=1").look(1200, "db", "").end();
    assert_eq!(latencies(&verdict), [Some((30, 40))]);
    assert_eq!(verdict.findings.cells[0].latency_us, Some(50), "that is from the answer");
}

#[test]
fn steps_between_the_injection_and_the_check_do_not_restart_the_clock() {
    let mut run = Run::new([log()]);
    run.inject("a=1").step("do").look_with(700, "log", "a=1", |look| look.quiet_until = Some(690));
    run.at(2000).check().look(2250, "log", "").check().look(2500, "log", "");
    assert_eq!(latencies(&run.end()), [Some((690, 700)), None], "only the first check times it");
}

#[test]
fn sending_a_value_again_does_not_make_it_younger() {
    let mut run = Run::new([db()]);
    run.inject("a=1").at(500).inject("a=1").check().look(600, "db", "a=1").look(850, "db", "");
    assert_eq!(latencies(&run.end()), [Some((500, 600))]);
}

#[test]
fn an_equal_value_from_before_is_not_the_arrival() {
    let mut run = Run::new([db()]);
    run.inject("a=1").inject("a=2").at(10).inject_over("a=1", "a=1").step("do");
    run.time(20, "a=1", None).time(50, "a=2", Some(40)).time(90, "a=1", Some(80));
    assert_eq!(latencies(&run.check().settle("db", "a=1").end()), [Some((70, 80))]);

    let mut run = Run::new([db()]);
    assert_eq!(latencies(&run.inject_over("a=1", "a=1").check().settle("db", "a=1").end()), [None]);
}

#[test]
fn a_look_that_only_times_is_not_judged() {
    let mut run = Run::watching([db()]);
    run.prepare("a=1", &[]).mark("a=-").time(5, "a=9", None).answer("w", &[]);
    assert_eq!(run.check_throughout().settle("db", "a=1").end().outcome(), Outcome::Pass);
}

/// A run under a limit of 100, whose workers' values each arrive between two moments.
fn within(percentile: &str, windows: &[(Micros, Micros)]) -> Verdict {
    let layers = [("db".into(), 100)].into();
    let within = Within { all_us: Some(1), layers, percentile: percentile.parse().unwrap() };
    let mut run = Run::about(About { within: Some(within), ..About::default() }, [db()]);
    run.inject(&String::from_iter((0..windows.len()).map(|it| format!("w{it}/a=1 ")))).check();
    for (worker, (after, by)) in windows.iter().enumerate() {
        run.look_with(*by, "db", &format!("w{worker}/a=1"), |look| look.previous = Some(*after));
    }
    run.look(5000, "db", "").end()
}

fn is_too_coarse(verdict: &Verdict) -> bool {
    verdict.outcome() == Outcome::Fail
        && matches!(verdict.findings.problems[..], [Problem::TooCoarse { .. }])
}

#[test]
fn only_a_value_that_is_surely_later_is_late_and_only_one_that_is_surely_not_passes() {
    assert_eq!(within("100", &[(90, 100)]).outcome(), Outcome::Pass);
    let late = within("100", &[(10, 20), (100, 300)]);
    assert_eq!((late.outcome(), &*statuses(&late)), (Outcome::Fail, "MATCH LATE"));
    assert!(late.findings.cells[1].lost_here && late.findings.steps[1].result == Outcome::Fail);
    let doubtful = within("100", &[(99, 101)]);
    assert!(is_too_coarse(&doubtful) && statuses(&doubtful) == "MATCH");
}

#[test]
fn a_percentile_allows_its_share_and_no_more() {
    let (quick, doubtful, slow) = ((10, 20), (50, 150), (200, 210));
    assert_eq!(within("75", &[quick, quick, quick, slow]).outcome(), Outcome::Pass);
    assert_eq!(statuses(&within("75.1", &[quick, quick, quick, slow])), "MATCH MATCH MATCH LATE");
    assert_eq!(within("50", &[quick, quick, doubtful, slow]).outcome(), Outcome::Pass);
    assert!(is_too_coarse(&within("75", &[quick, quick, doubtful, slow])));
}

#[test]
fn a_layer_that_held_every_value_before_cannot_pass_a_limit() {
    let within = Within { all_us: Some(9999), layers: [].into(), percentile: 100.into() };
    let mut run = Run::about(About { within: Some(within), ..About::default() }, [db(), log()]);
    run.inject_over("a=1", "a=1").check().settle_all(&["a=1", "a=1"]);
    assert!(is_too_coarse(&run.end()));
}

#[test]
fn nor_can_a_layer_that_the_limit_names_and_no_check_covers() {
    let within =
        Within { all_us: None, layers: [("log".into(), 9999)].into(), percentile: 100.into() };
    let mut run = Run::about(About { within: Some(within), ..About::default() }, [db(), log()]);
    run.inject("a=1").check_with(|terms| drop(terms.layers.pop())).settle("db", "a=1");
    assert!(is_too_coarse(&run.end()));
}
