//! `resverify sweep`.

use std::fs;

use serde_json::Value;

use crate::support::{Done, Sandbox, repository, run};

/// A store of one file for each value. `$v` goes through FILTER on its way in.
const STORE: &str = r#"
values = ["size=50", "name=x"]
units.k = 1000

[allow]
value = '[0-9]{1,18}k?|x'

[worker.inject]
run = ["sh", "-c", '''v=$3; case $v in *k) v=${v%k}000; esac; FILTER
    echo "$1 $2 $v" > "new-$1"; mv "new-$1" "held-$1-$2"''', "sh", "{{ worker }}", "{{ resource }}", "{{ value }}"]
refused = 'too \w+.*'

[[layers]]
name = "store"
poll.run = ["sh", "-c", "cat held-* 2>/dev/null; true"]
read.regex = '^(?<worker>\S+) (?<resource>\S+) (?<value>\S+)'
"#;

/// Without seeded numbers, which take most of a sweep's time.
fn sweep_store(filter: &str, args: &str) -> (Sandbox, Done) {
    sweep_with(&STORE.replace("FILTER", filter), &format!("--workers 20 --samples 0 {args}"))
}

fn sweep_with(target: &str, args: &str) -> (Sandbox, Done) {
    let sandbox = Sandbox::new();
    sandbox.write("store.toml", target);
    let args = format!("sweep -t store.toml --settle 0 --grace 10ms {args}");
    let done = sandbox.run(args.split_whitespace());
    (sandbox, done)
}

fn spans(done: &Done) -> Vec<Value> {
    done.verdict()["sweep"].as_array().unwrap().clone()
}

fn map(done: &Done, layer: &str, series: &str) -> Vec<String> {
    let told = |span: &Value| {
        ["treatment", "from", "to"].map(|key| span[key].as_str().unwrap().to_owned()).join(" ")
    };
    let wanted = |span: &&Value| span["layer"] == layer && span["series"] == series;
    spans(done).iter().filter(wanted).map(told).collect()
}

/// Runs the command of each span that is not held, which must show what the span says.
fn repeat_findings(sandbox: &Sandbox, done: &Done) {
    for span in spans(done).iter().filter(|span| span["treatment"] != "held") {
        let command = span["command"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
        let _ = fs::remove_dir_all(sandbox.dir());
        // A plain run waits for a zero to change.
        let again = sandbox.run(command.skip(1).chain(["--timeout", "2s"]));
        let resource = span["resource"].as_str().unwrap();
        let (layer, field) = match span["treatment"] == "refused" {
            true => ("injection", "detail"),
            false => (span["layer"].as_str().unwrap(), "observed"),
        };
        let cell = again.exits(1).cell(resource, layer);
        assert_eq!([&cell["injected"], &cell[field]], [&span["from"], &span["observed"]]);
    }
}

#[test]
fn it_finds_where_a_32_bit_layer_wraps_and_waits_for_no_timeout() {
    let sandbox = Sandbox::new();
    let args =
        "sweep mem --set fault=scheduler:wrap --timeout 1h --grace 100ms --settle 0 --samples 3";
    let done = sandbox.run(args.split(' '));
    let mut failures = done.exits(1).failures();
    failures.sort_unstable();
    assert_eq!(
        failures,
        [
            "resource=mem layer=scheduler status=MISMATCH injected=0.5 observed=0",
            "resource=mem layer=scheduler status=MISMATCH injected=2147483648 observed=-2147483648",
        ]
    );
    assert_eq!(
        map(&done, "scheduler", "whole numbers"),
        ["held 0 2147483647", "corrupted 2147483648 100000000000000000000"]
    );
    assert_eq!(map(&done, "apiserver", "whole numbers"), ["held 0 100000000000000000000"]);
    assert_eq!(sandbox.resverify(["check", "run"]).exits(1).stdout, done.stdout);
    repeat_findings(&sandbox, &done);
}

#[test]
#[ignore = "takes seconds of CPU"]
fn a_healthy_system_passes_with_every_default_resource() {
    let done = run("sweep --settle 0 --samples 1 --format json");
    assert_eq!(done.exits(0).stdout, done.read("verdict.json"));
    assert_eq!(done.verdict()["resources"], 9);
    assert!(spans(&done).iter().all(|span| span["treatment"] == "held"));
}

#[test]
fn it_finds_the_last_decimal_that_is_kept() {
    let done = run("sweep pg --set fault=controller:truncate --settle 0 --grace 100ms --samples 0");
    assert_eq!(
        map(done.exits(1), "controller", "fractions"),
        ["held 0.5 1.1111", "rounded 1.11111 1.111111111111111111"]
    );
}

#[test]
fn limits_that_no_guess_hits_are_narrowed_together() {
    let filter =
        "[ $v -le 77777777777 ] || { echo too much; exit 1; }; [ $v -le 54321 ] || v=54321";
    let (sandbox, done) = sweep_store(filter, "--timeout 1h");
    assert_eq!(
        map(done.exits(1), "store", "whole numbers"),
        ["held 0 54321", "corrupted 54322 77777777777", "refused 77777777778 9007199254740993"]
    );
    assert_eq!(map(&done, "store", "units"), ["held 1k 1k"]);
    done.says("19 value(s) were not tried");
    repeat_findings(&sandbox, &done);
}

#[test]
fn a_layer_that_rounds_every_other_number_is_one_finding() {
    let (_sandbox, done) = sweep_store("[ $v -le 7654321 ] || v=$((v - v % 2))", "--timeout 1h");
    done.fails_with(&[
        "resource=size layer=store status=MISMATCH injected=7654323 observed=7654322",
    ]);
    assert_eq!(map(&done, "store", "whole numbers")[0], "held 0 7654322");
}

#[test]
fn a_stray_failure_is_unstable_in_every_report_and_moves_no_limit() {
    // The ordinary value goes wrong once, and so does one that the sweep chose.
    let filter = "case $v in 50|16777216) mkdir once-$v 2>/dev/null && v=77; esac
        [ $v -le 4294967295 ] || v=5";
    let (sandbox, done) = sweep_store(filter, "--timeout 1h");
    assert_eq!(
        map(done.exits(1), "store", "whole numbers"),
        ["held 0 4294967295", "corrupted 4294967296 9007199254740993"]
    );
    let unstable = &done.verdict()["unstable"];
    assert_eq!([&unstable[0]["value"], &unstable[1]["value"]], ["50", "16777216"]);
    for report in
        [done.stdout.clone() + &done.stderr, done.read("report.html"), done.read("junit.xml")]
    {
        for text in ["unstable values", "1 of 2 tries", "16777216 shows as 77"] {
            assert!(report.contains(text), "{text}\n{report}");
        }
    }
    assert_eq!(sandbox.resverify(["check", "run"]).exits(1).stdout, done.stdout);
}

#[test]
fn a_stray_failure_alone_fails_the_sweep() {
    let filter = "[ $v = 16777216 ] && mkdir once 2>/dev/null && v=77";
    let (_sandbox, done) = sweep_store(filter, "--timeout 1h");
    done.fails_with(&["resource=size layer=store status=MISMATCH injected=16777216 observed=77"]);
    assert_eq!(map(&done, "store", "whole numbers"), ["held 0 9007199254740993"]);
    assert!(done.read("junit.xml").contains("message=\"16777216 is unstable\""), "{done}");
    assert!(done.read("report.html").contains("unstable at 16777216"));
}

#[test]
fn a_worker_that_gets_everything_wrong_confirms_nothing() {
    let (_sandbox, done) = sweep_store("[ $1 != sweep-1 ] || v=77", "--timeout 200ms");
    assert_eq!(map(done.exits(1), "store", "whole numbers"), ["held 0 9007199254740993"]);
}

#[test]
fn seeded_numbers_find_a_layer_that_alters_one_in_ten_of_a_range() {
    let filter = "[ $v -ge 20000000000000 ] && [ $v -lt 100000000000000 ] &&
        [ $((v % 9973 % 10)) = 4 ] && v=$v.01";
    // With few other magnitudes, to be quick.
    let target = STORE.replace("FILTER", filter).replace("{1,18}k?", "{1,2}|[0-9]{14,16}");
    let (_sandbox, done) = sweep_with(&target, "--workers 24 --timeout 1h");
    let spans = spans(done.exits(1));
    let treatments: Vec<_> = spans.iter().map(|span| &span["treatment"]).collect();
    assert_eq!(treatments, ["held", "rounded", "held"], "{done}");
    for end in ["from", "to"] {
        let number: u64 = spans[1][end].as_str().unwrap().parse().unwrap();
        assert!((20_000_000_000_000..100_000_000_000_000).contains(&number), "{done}");
    }
    let [alike, tried] = ["alike", "tried"].map(|key| spans[1]["share"][key].as_u64().unwrap());
    assert!(alike > 1 && tried > 3 * alike, "{done}");
    assert!(done.read("report.html").contains(&format!("({alike} of {tried} tried)")));
}

#[test]
fn a_number_that_is_rounded_up_to_the_ceiling_is_rounded() {
    let (_sandbox, done) =
        sweep_store("[ $v -lt 2147483584 ] || v=2.147483648e+09", "--timeout 1h");
    assert_eq!(
        map(done.exits(1), "store", "whole numbers"),
        [
            "held 0 2147483583",
            "rounded 2147483584 2147483647",
            "held 2147483648 2147483648",
            "corrupted 2147483649 9007199254740993"
        ]
    );
}

#[test]
fn two_reasons_for_refusing_are_two_spans() {
    let filter = "[ $v -le 4294967295 ] || { echo too long: $v; exit 1; }
        [ $v -le 16777216 ] || { echo too much for $1: $v; exit 1; }";
    let (_sandbox, done) = sweep_store(filter, "");
    assert_eq!(
        map(done.passes(), "store", "whole numbers"),
        ["held 0 16777216", "refused 16777217 4294967295", "refused 4294967296 9007199254740993"]
    );
}

#[test]
fn a_lone_worker_keeps_its_name() {
    let target = STORE
        .replace("FILTER", "[ $1 = localhost ] || { echo too strange; exit 1; }")
        .replace("[worker.inject]", "[worker]\nname = 'localhost'\n[worker.inject]")
        .replace("{1,18}", "{1,2}");
    let (_sandbox, done) = sweep_with(&target, "--workers 1");
    assert_eq!(done.passes().cell("size", "store")["worker"], "localhost");
    done.says("only 2 seeded numbers of each magnitude were tried");
}

#[test]
fn a_sweep_that_the_first_release_stored_keeps_its_lines() {
    let history = repository("testdata/history/format-1-sweep.jsonl");
    let done = Sandbox::new().resverify(["check".as_ref(), history.as_os_str()]);
    done.fails_with(&["resource=size layer=store status=MISMATCH injected=49 observed=7"]);
    done.prints("resources=1 layers_checked=1 mismatches=1 unreachable=0 rejected=0 result=FAIL");
}

#[test]
fn a_refusal_is_no_failure() {
    let (_sandbox, done) = sweep_store("[ $v -ge 5 ] || { echo too much; exit 1; }", "");
    assert_eq!(map(done.passes(), "store", "whole numbers")[0], "refused 0 4");
}

#[test]
fn a_value_that_is_ignored_is_dropped() {
    let (_sandbox, done) = sweep_store("[ $v != 4294967295 ] || exit 0", "--timeout 200ms");
    done.fails_with(&["resource=size layer=store status=MISMATCH injected=4294967295 observed=50"]);
    assert_eq!(
        map(&done, "store", "whole numbers"),
        ["held 0 4294967294", "dropped 4294967295 4294967295", "held 4294967296 9007199254740993"]
    );
}

#[test]
fn a_sweep_that_sees_nothing_held_or_a_layer_gone_fails() {
    let done = run("sweep mem bogus --settle 0 --samples 0");
    assert!(done.read("junit.xml").contains("<failure"), "{done}");
    done.fails_with(&[
        "resource=bogus layer=injection status=REJECTED detail=\"rejected: unknown resource\"",
    ]);
    run("sweep mem --set fault=scheduler:exit --timeout 1h").fails_with(&[
        "resource=mem layer=scheduler status=UNREACHABLE injected=9 observed=<none>",
    ]);
    let done = run("sweep mem --set fault=apiserver:drop:mem --timeout 1s --workers 2");
    done.says("mem is swept no further").exits(1);
    assert_eq!(map(&done, "apiserver", "whole numbers"), ["unreachable 9 9"]);
}

#[test]
fn what_cannot_be_swept_is_refused() {
    run("sweep type").is_refused("`type` is text");
    run("sweep mem=1").is_refused("give names alone");
    run("sweep mem mem").is_refused("given twice");
    run("sweep --samples 1001").exits(2).says("--samples");
    run("sweep --workers 0").is_refused("at least one worker");
    run("sweep --workers 99999999999").is_refused("limit");
    let sandbox = Sandbox::new();
    let sim = fs::read_to_string(repository("harness/sim/target.toml")).unwrap();
    sandbox.write("text.toml", sim.replace("text = [", "text = ['*', "));
    sandbox.run(["sweep", "-t", "text.toml"]).is_refused("name the resources");
}

#[test]
#[ignore = "needs Kubernetes"]
fn it_finds_the_last_whole_cpu_that_the_kubernetes_scheduler_holds() {
    let done = run("sweep -t kubernetes cpu --timeout 1h");
    let scheduler = map(done.exits(1), "scheduler", "whole numbers");
    assert_eq!(scheduler[0], "held 0 9223372036854775");
    assert!(scheduler[1].starts_with("corrupted 9223372036854776 "), "{done}");
}
