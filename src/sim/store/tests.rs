use std::time::Duration;

use super::*;
use crate::sim::fault::SimLayer;
use crate::sim::trace::Trace;

/// A store with a clock that the test moves.
struct Bench {
    store: Store,
    now: Instant,
}

impl Bench {
    /// `kinds` is a fault list without its layers.
    fn new(kinds: &str) -> Self {
        let items = kinds.split_terminator('+').map(|kind| format!("scheduler:{kind}"));
        let faults = Faults::parse(&items.collect::<Vec<_>>().join("+"), SimLayer::Scheduler);
        Self { store: Store::new(faults.unwrap()), now: Instant::now() }
    }

    /// Sends changes, joined by `;`, and gives the trace.
    fn send(&mut self, script: &str) -> Vec<String> {
        let inputs = changes(script).map(StoreInput::Change);
        traced(inputs.flat_map(|input| self.store.receive(input, self.now)).collect())
    }

    fn sync(&mut self, script: &str) -> Vec<String> {
        let mut state = State::default();
        changes(script).for_each(|change| state.apply(change));
        traced(self.store.receive(StoreInput::State(state), self.now))
    }

    /// What the layer holds `ms` later.
    fn after(&mut self, ms: u64) -> String {
        self.now += Duration::from_millis(ms);
        self.store.advance(self.now);
        let cells = self.store.iter();
        let cells = cells.map(|(host, name, value)| format!("{host}.{name}={}", value.as_str()));
        cells.collect::<Vec<_>>().join(" ")
    }
}

fn changes(script: &str) -> impl Iterator<Item = StateChange> {
    script.split(';').map(|line| StateChange::parse(line).unwrap())
}

fn traced(events: Vec<StoreEvent>) -> Vec<String> {
    events.iter().map(|event| Trace::Scheduler.line(event)).collect()
}

fn held(kinds: &str, script: &str) -> String {
    let mut bench = Bench::new(kinds);
    bench.send(script);
    bench.after(0)
}

#[test]
fn each_untimed_fault_spoils_what_a_healthy_layer_gets_right() {
    let two = "update a io 1 mem 8.5";
    for (kinds, script, healthy, faulty) in [
        ("corrupt:mem", two, "a.io=1 a.mem=8.5", "a.io=1 a.mem=108.5"),
        ("corrupt:type", "update a type x", "a.type=x", "a.type=x+100"),
        ("drop:mem", two, "a.io=1 a.mem=8.5", "a.io=1"),
        ("scale:mem", two, "a.io=1 a.mem=8.5", "a.io=1 a.mem=8500"),
        ("scale:mem+corrupt:mem", "update a mem 1", "a.mem=1", "a.mem=1100"),
        ("freeze", "update a mem 4; update a mem 8", "a.mem=8", "a.mem=4"),
        ("add", "update a mem 4; update a mem 4", "a.mem=4", "a.mem=8"),
        ("reorder", "update a mem 8; update a mem 0", "a.mem=0", "a.mem=8"),
        ("linger", "update a io 1 mem 2; remove a io", "a.mem=2", "a.io=1 a.mem=2"),
        ("inherit", "update a cpuf 8; leave a; join a", "", "a.cpuf=8"),
        ("inherit", "update a mem 8; leave a; join a; update a mem 2", "a.mem=2", "a.mem=8"),
    ] {
        assert_eq!(held("", script), healthy, "{script}");
        assert_eq!(held(kinds, script), faulty, "{kinds}");
    }
}

#[test]
fn faults_that_need_a_scenario_spare_a_single_injection() {
    for kinds in ["freeze", "add", "reorder", "linger", "forget", "inherit", "revive", "swap"] {
        assert_eq!(held(kinds, "join a; update a mem 4"), "a.mem=4", "{kinds}");
    }
}

#[test]
fn narrow_numbers_break_at_their_edges() {
    for (kinds, given, kept) in [
        ("truncate", "0.5", "0.5"),
        ("truncate", "0.00001", "0"),
        ("truncate", "0.12349", "0.1234"),
        ("truncate", "-0.12349", "-0.1234"),
        ("wrap", "2147483647", "2147483647"),
        ("wrap", "2147483648", "-2147483648"),
        ("wrap", "-2147483648", "-2147483648"),
        ("wrap", "-2147483649", "2147483647"),
        ("wrap", "4294967296", "0"),
        ("wrap", "-1.9", "-1"),
    ] {
        assert_eq!(held(kinds, &format!("update a mem {given}")), format!("a.mem={kept}"));
    }
}

#[test]
fn swap_misfiles_every_worker_in_any_order() {
    for script in [
        "join a; join b; join c; update a mem 1; update b mem 2; update c mem 3",
        "join c; join a; join b; update b mem 2; update c mem 3; update a mem 1",
    ] {
        assert_eq!(held("swap", script), "a.mem=3 b.mem=1 c.mem=2");
    }
    let mut restarted = Bench::new("swap");
    restarted.sync("update a mem 1; update b mem 2");
    assert_eq!(restarted.after(0), "a.mem=2 b.mem=1");
}

#[test]
fn timed_faults_change_the_value_on_time() {
    for (kinds, script, before, from_then) in [
        ("delay:50", "update a mem 1", "", "a.mem=1"),
        ("blip:50", "update a mem 1", "a.mem=101", "a.mem=1"),
        ("regress:50", "update a mem 1", "a.mem=1", "a.mem=101"),
        ("blip:20+regress:30", "update a mem 1", "a.mem=1", "a.mem=101"),
        ("revive:50", "update a cpuf 8; leave a", "", "a.cpuf=8"),
    ] {
        let mut bench = Bench::new(kinds);
        bench.send(script);
        assert_eq!(bench.after(49), before, "{kinds}");
        assert_eq!(bench.after(1), from_then, "{kinds}");
        assert_eq!(bench.store.next_due(), None, "{kinds}");
    }
}

#[test]
fn a_blip_does_not_undo_a_later_change() {
    let mut bench = Bench::new("blip:50");
    bench.send("update a io 1 mem 1");
    bench.after(30);
    bench.send("update a mem 2; remove a io");
    assert_eq!(bench.after(30), "a.mem=102");
    assert_eq!(bench.after(30), "a.mem=2");
}

#[test]
fn a_leave_resets_cpuf_and_then_removes_everything() {
    let mut bench = Bench::new("");
    bench.send("join a; update a cpuf 9.5 mem 2");
    assert_eq!(
        bench.send("leave a"),
        [
            "resval applied host=a resource=cpuf value=1",
            "resval removed host=a resource=cpuf",
            "resval removed host=a resource=mem",
            "host removed host=a",
        ]
    );
}

#[test]
fn a_leave_brings_back_no_cpuf_that_was_removed() {
    let mut bench = Bench::new("");
    bench.send("join a; update a cpuf 9.5; remove a cpuf");
    assert_eq!(bench.send("leave a"), ["host removed host=a"]);
}

#[test]
fn a_reconnection_traces_the_whole_state_and_what_went_meanwhile() {
    let mut bench = Bench::new("");
    bench.sync("update a io 1 mem 2; update b mem 3; place old a mem 1");
    assert_eq!(
        bench.sync("update a mem 2; place new a mem 1"),
        [
            "resval applied host=a resource=mem value=2",
            "resval removed host=a resource=io",
            "resval removed host=b resource=mem",
            "host removed host=b",
            "job finished job=old",
            "job placed host=a job=new",
        ]
    );
}

#[test]
fn forget_loses_what_was_there_at_the_start() {
    let mut bench = Bench::new("forget");
    assert_eq!(bench.sync("update a mem 2"), [""; 0]);
    bench.send("update a io 1");
    assert_eq!(bench.after(0), "a.io=1");
}

#[test]
fn exit_late_waits_for_each_value_of_the_first_injection() {
    let mut bench = Bench::new("exit-late");
    bench.send("update a io 1 mem 2; update b mem 3");
    let shown = [("a", "io"), ("b", "mem"), ("a", "io"), ("a", "mem"), ("a", "mem")];
    let last = shown.map(|(host, name)| bench.store.is_last_to_show(host, name));
    assert_eq!(last, [false, false, false, true, false]);
}
