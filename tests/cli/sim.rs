//! The default run on `sim`, and each fault in the values with its right verdict.
//!
//! Where a run must end early, its `--timeout` is an hour: waiting for that fails the test.

use std::collections::BTreeSet;

use crate::support::{Done, Sandbox, run};

const LAYERS: [&str; 3] = ["controller", "scheduler", "apiserver"];

/// `args` with `kind` switched on at each layer, side by side.
fn at_each_layer(kind: &str, args: &str, check: impl Fn(&str, Done) + Sync) {
    std::thread::scope(|threads| {
        for layer in LAYERS {
            let check = &check;
            threads.spawn(move || check(layer, run(&format!("--set fault={layer}:{kind} {args}"))));
        }
    });
}

/// The resource, layer and status of each FAILURE line.
fn blamed(done: &Done) -> Vec<String> {
    let start = |failure: &&str| failure.split(' ').take(3).collect::<Vec<_>>().join(" ");
    done.exits(1).failures().iter().map(start).collect()
}

fn failure(resource: &str, layer: &str, status: &str) -> String {
    format!("resource={resource} layer={layer} status={status}")
}

#[test]
fn the_default_run_passes_and_keeps_its_logs() {
    let done = run("");
    done.passes().prints(
        "[resverify] VERDICT resources=9 layers_checked=3 mismatches=0 unreachable=0 rejected=0 result=PASS\n\
         [resverify] PASS: 9 resource(s), 3 layers checked, zero mismatches, zero unreachable, zero rejected\n",
    );
    done.says(done.dir.to_str().unwrap());
    for layer in LAYERS {
        assert_eq!(done.cell("cpuf", layer)["status"], "MATCH");
        assert!(done.read(&format!("logs/{layer}.log")).contains("starting"));
    }
    let source = done.cell("mem", "scheduler")["evidence"]["source"].as_str().unwrap().to_owned();
    let line: usize = source.rsplit(':').next().unwrap().parse().unwrap();
    assert!(
        done.read("logs/scheduler.log")
            .lines()
            .nth(line - 1)
            .unwrap()
            .ends_with("resource=mem value=8.5")
    );
}

#[test]
fn a_corrupt_value_fails_after_grace() {
    at_each_layer("corrupt:mem", "--timeout 1h --grace 100ms", |layer, done| {
        let observed = if layer == "controller" { "108.500000" } else { "108.5" };
        done.fails_with(&[&format!(
            "{} injected=8.5 observed={observed}",
            failure("mem", layer, "MISMATCH")
        )]);
        assert_eq!(done.cell("mem", layer)["lost_here"], true);
    });
}

#[test]
fn a_dropped_value_is_unreachable_in_a_log_and_a_mismatch_in_a_query() {
    at_each_layer("drop:mem", "--timeout 1s mem=1", |layer, done| {
        let status = if layer == "controller" { "MISMATCH" } else { "UNREACHABLE" };
        assert_eq!(blamed(&done), [failure("mem", layer, status)]);
    });
}

#[test]
fn a_wrong_unit_shows_as_a_ratio() {
    at_each_layer("scale:mem", "--grace 50ms mem=2", |layer, done| {
        assert_eq!(blamed(&done), [failure("mem", layer, "MISMATCH")]);
        assert_eq!(done.cell("mem", layer)["ratio"], "1000");
    });
}

#[test]
fn lost_decimals_are_found() {
    at_each_layer("truncate", "--timeout 1s mem=0.00001 pg=0.12341 io=0.5", |layer, done| {
        assert_eq!(
            blamed(&done),
            [failure("mem", layer, "MISMATCH"), failure("pg", layer, "MISMATCH")]
        );
    });
}

#[test]
fn an_overflow_is_found_at_its_first_value() {
    at_each_layer("wrap", "--grace 50ms mem=2147483647 pg=2147483648", |layer, done| {
        assert_eq!(blamed(&done), [failure("pg", layer, "MISMATCH")]);
    });
}

#[test]
fn values_under_the_wrong_worker_fail_for_both() {
    at_each_layer("swap", "--workers 2 --grace 50ms mem=1", |layer, done| {
        assert_eq!(
            blamed(&done),
            [failure("mem", layer, "MISMATCH"), failure("mem", layer, "MISMATCH")]
        );
        done.prints(" worker=resverify-worker-1\n").prints(" worker=resverify-worker-2\n");
    });
}

#[test]
fn a_late_value_passes_until_the_timeout() {
    at_each_layer("delay:300", "--settle 0 mem=1", |layer, done| {
        let verdict = done.passes().verdict();
        let prepared = verdict["steps"][1]["began_us"].as_u64().unwrap();
        assert!(done.cell("mem", layer)["arrived_us"].as_u64().unwrap() >= prepared + 300_000);
    });
    at_each_layer("delay:600000", "--timeout 1s mem=1", |layer, done| {
        assert!(matches!(&blamed(&done)[..], [only] if only.contains(layer)), "{done}");
    });
}

#[test]
fn a_wrong_value_on_the_way_is_listed() {
    at_each_layer("blip:1000", "--grace 1h --timeout 1h --settle 0 mem=1", |layer, done| {
        let wrong = done.passes().cell("mem", layer)["wrong_values"].to_string();
        assert!(wrong.starts_with("[\"101"), "{wrong}");
    });
}

#[test]
fn a_value_that_turns_wrong_fails() {
    at_each_layer("regress:50", "--settle 1s --grace 50ms mem=1", |layer, done| {
        assert_eq!(blamed(&done), [failure("mem", layer, "MISMATCH")]);
    });
}

#[test]
fn a_dead_component_is_unreachable_at_once() {
    at_each_layer("exit", "--timeout 1h", |layer, done| {
        let blamed = blamed(&done);
        assert_eq!(blamed.len(), 9);
        assert!(
            blamed.iter().all(|line| line.ends_with(&format!("layer={layer} status=UNREACHABLE")))
        );
        done.prints("mismatches=0 unreachable=9").says("exit status 3");
        assert_ne!(
            done.verdict()["problems"][0]["exited"]["last_lines"].as_array().unwrap().len(),
            0
        );
    });
}

#[test]
fn a_component_that_dies_after_showing_everything_fails_the_run() {
    at_each_layer("exit-late", "--settle 1s mem=1", |layer, done| {
        assert_eq!(blamed(&done), [failure("mem", layer, "UNREACHABLE")]);
    });
}

#[test]
fn a_layer_that_stops_answering_is_never_a_match() {
    let done = run("--set fault=controller:hang --timeout 100ms --grace 0 mem=1");
    done.fails_with(&[
        "resource=mem layer=controller status=UNREACHABLE injected=1 observed=<none>",
    ]);
}

#[test]
fn a_rejected_name_does_not_stop_the_others() {
    let done = run("nosuch=1 mem=2");
    done.fails_with(&[
        "resource=nosuch layer=injection status=REJECTED detail=\"rejected: unknown resource\"",
    ]);
    assert!(LAYERS.iter().all(|layer| done.cell("mem", layer)["status"] == "MATCH"));
}

#[test]
fn numbers_compare_exactly_and_text_as_it_is() {
    run("mem=1e3 pg=+5 io=.5 ls=-007 it=0 res1=9007199254740993 type=007 model=\"$(x)\"").passes();
}

#[test]
fn json_output_is_the_stored_verdict() {
    let done = run("--format json --settle 0");
    assert_eq!(done.exits(0).stdout, done.read("verdict.json"));
}

#[test]
fn an_error_can_have_its_own_exit_code() {
    let done = run("--set interval=0 --error-exit 7");
    done.exits(7).says("FAIL: deployment failed at step controller").says("invalid setting");
    run("--error-exit 7 nosuch=1").exits(1);
}

#[test]
fn bad_arguments_are_refused_before_anything_starts() {
    run("mem=").is_refused("the value of `mem` is empty");
    run("mem=1 mem=2").is_refused("`mem` is given twice");
    run("mem").is_refused("`mem` is not NAME=VALUE");
    run("-t nosuch").is_refused("unknown target `nosuch`");
    run("--set falt=x").is_refused("did you mean `fault`?");
    run("--set fault=scheduler:nosuch").is_refused("the variable `fault` cannot be");
    run("--timeout soon").is_refused("is not a time");
    run("--from a --from b").is_refused("cannot be used multiple times");
    run("-q chek").is_refused("a subcommand comes first, as in `resverify check ...`");
    run("--repeat 0").is_refused("a whole number above zero");
    run("--workers 0").is_refused("at least one worker");
}

#[test]
fn a_poll_in_batches_asks_for_each_worker_once_in_the_order_of_names() {
    let sandbox = Sandbox::new();
    let target = r#"
        values = ["mem=1"]
        worker.inject = { write = "{{ worker }}", text = "{{ worker }} mem {{ values.mem }}\n" }
        [[layers]]
        name = "files"
        poll.run = ["sh", "-c", 'echo "$*" >>asked; cat "$@" 2>&-; true', "sh", "{{ workers }}"]
        read.regex = '(?<worker>\S+) (?<resource>\S+) (?<value>.+)'
        batch = 2
    "#;
    sandbox.write("batch.toml", target);
    sandbox.write("values.csv", "worker,mem\nc,3\na,1\nb,2\n");
    let done = sandbox.run(["-t", "batch.toml", "--from", "values.csv"]);
    let asked = done.passes().read("asked");
    assert_eq!(asked.lines().collect::<BTreeSet<_>>(), ["a b", "c"].into());
}
