//! The rules of a verdict on the real binary, with layers that follow a script.
//!
//! A timeline lists what a layer shows of `cpu`: `ok`, `wrong`, `zero`, `gone`, or `down` for a
//! query that fails. A polled layer takes one step for each query, and a log for each line that
//! resverify has recorded, so no test depends on the machine's speed. The last step lasts.

use crate::support::{Done, Sandbox, run};

const TARGET: &str = r#"
values = ["cpu=4"]
vars.timeline.default = "ok"
env.TIMELINE = "{{ timeline }}"
components.store.run = ["sh", "{{ here }}/store.sh", "KIND"]

[worker.inject]
run = ["sh", "-c", 'echo "$0 $1" >> store', "{{ resource }}", "{{ value }}"]

[[layers]]
name = "store"
read.regex = '^(?<resource>\w+) (?<value>\d+)$'
"#;

const POLLED: &str = "poll.run = ['sh', '{{ here }}/store.sh', 'query']";
const TAILED: &str = "tail = 'store'\nremoved.regex = '^(?<resource>\\w+) gone$'";

const STORE: &str = r#"
show() {
    case $1 in
    ok) echo 'cpu 4' ;;
    wrong) echo 'cpu 999' ;;
    zero) echo 'cpu 0' ;;
    gone) echo 'cpu gone' ;;
    down) exit 1 ;;
    esac
}
checking() { grep -q check_started history.jsonl; }
case $1 in
query)
    checking || exit 0
    echo >> queries
    show "$(echo "$TIMELINE" | tr ' ' '\n' | head -n "$(wc -l < queries)" | tail -n 1)"
    grep -v '^cpu' store || true
    ;;
log)
    until checking; do sleep 0.01; done
    for step in $TIMELINE; do
        lines=$(grep -c sightings history.jsonl)
        show "$step"
        until [ "$(grep -c sightings history.jsonl)" -gt "$lines" ]; do sleep 0.01; done
    done
    grep -v '^cpu' store
    exec sleep 3600
    ;;
*) exec sleep 3600 ;;
esac
"#;

/// Runs `timeline` with `args` at a polled or a tailed layer.
fn play(is_tailed: bool, timeline: &str, args: &str, check: impl Fn(&Done)) {
    let sandbox = Sandbox::new();
    let (kind, observer) = if is_tailed { ("log", TAILED) } else { ("idle", POLLED) };
    sandbox.write("store.toml", TARGET.replace("KIND", kind) + observer);
    sandbox.write("store.sh", STORE);
    // No poll goes to time a value at an instance that is not known to be ready. One would take a step.
    let first = "{ start = 'store', ready = false }, { worker = 'join' }, { inject = 'given' }";
    for (file, hold) in [("scenarios/default.toml", ""), ("hold.toml", ", hold = '1h'")] {
        sandbox.write(file, format!("deploy = false\nsteps = [{first}, {{ check = true{hold} }}]"));
    }
    let set = format!("timeline={timeline}");
    check(&sandbox.run(["-t", "store.toml", "--set", &set].into_iter().chain(args.split(' '))));
}

fn at_both(timeline: &str, args: &str, check: impl Fn(&Done) + Copy) {
    play(false, timeline, args, check);
    play(true, timeline, args, check);
}

fn mismatch(observed: &str) -> String {
    format!("resource=cpu layer=store status=MISMATCH injected=4 observed={observed}")
}

#[test]
fn a_value_that_leaves_within_a_hold_fails_though_it_comes_back() {
    for (step, observed) in [("wrong", "999"), ("zero", "0"), ("gone", "")] {
        at_both(&format!("ok {step} ok"), "-s hold.toml --grace 1h --timeout 1h", |done| {
            done.fails_with(&[&mismatch(observed)]).prints("it was right before this");
        });
    }
}

#[test]
fn a_healthy_resource_that_keeps_the_check_open_hides_nothing() {
    at_both("ok wrong ok", "cpu=4 mem=8 --settle 3s --grace 1h --timeout 1h", |done| {
        done.fails_with(&[&mismatch("999")]);
        assert_eq!(done.cell("mem", "store")["status"], "MATCH");
    });
}

#[test]
fn what_comes_before_the_right_value_is_forgiven_within_grace_and_never_without() {
    at_both("gone zero wrong ok", "--grace 1h --timeout 1h", |done| {
        assert_eq!(done.passes().cell("cpu", "store")["wrong_values"][1], "999");
    });
    at_both("gone zero wrong ok", "--grace 0 --timeout 1h", |done| {
        done.fails_with(&[&mismatch("999")]);
    });
}

#[test]
fn time_in_which_queries_fail_is_added_to_settle_and_shown() {
    play(false, "ok down down ok", "--settle 2s --timeout 1h", |done| {
        let cell = done.passes().prints("gap").cell("cpu", "store");
        let time = |value: &serde_json::Value| value.as_u64().unwrap();
        let watched = time(&done.verdict()["steps"][3]["ended_us"]) - time(&cell["arrived_us"]);
        assert!(
            time(&cell["gap_us"]) > 0 && watched >= 2_000_000 + time(&cell["gap_us"]),
            "{cell}"
        );
        assert!(done.read("report.html").contains("(gap of "));
        assert!(done.read("junit.xml").contains("queries failed for that long"));
    });
}

#[test]
fn queries_that_never_come_back_end_even_a_long_hold() {
    play(false, "ok down", "-s hold.toml --timeout 300ms", |done| {
        done.fails_with(&[
            "resource=cpu layer=store status=UNREACHABLE injected=4 observed=<none>",
        ]);
    });
}

#[test]
fn a_second_fault_that_outlasts_the_first_does_not_hide_it() {
    let done =
        run("--grace 0 --timeout 1h --set fault=scheduler:blip:50+apiserver:delay:600 mem=8");
    done.fails_with(&["resource=mem layer=scheduler status=MISMATCH injected=8 observed=108"]);

    let done = run("--grace 100ms --set fault=scheduler:blip:2500+apiserver:delay:3000 mem=8");
    done.fails_with(&["resource=mem layer=scheduler status=MISMATCH injected=8 observed=108"]);
}

#[test]
fn a_longer_settle_does_not_hide_a_late_value() {
    let done = run("--timeout 500ms --settle 3500ms --set fault=scheduler:delay:3000 mem=8");
    done.fails_with(&[
        "resource=mem layer=scheduler status=UNREACHABLE injected=8 observed=<none>",
    ]);
}
