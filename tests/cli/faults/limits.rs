//! Past each stated limit, a refusal that names it.

use std::fs::File;

use super::Rig;
use crate::support::{Sandbox, run};

#[test]
fn a_name_a_value_and_a_number_have_limits() {
    let refused = |pair: String, limit| Rig::new().arg(pair).run().is_refused(limit).code;
    refused(format!("{}=1", "n".repeat(513)), "limit of 512 bytes");
    refused(format!("mem={}", "v".repeat(16_385)), "limit of 16384 bytes");
    refused(format!("mem={}", "9".repeat(1001)), "at most 1000 digits");
    for number in ["1e1001", "1e-1001", "1e999999999", "1e99999999999999999999999"] {
        refused(format!("mem={number}"), "an exponent of at most 1000");
    }
    let longest = format!("{}={}", "n".repeat(512), "v".repeat(16_384));
    Rig::new().arg(longest).args(&format!("a=1e1000 b={}", "9".repeat(1000))).run().passes();
}

#[test]
fn a_number_past_the_limit_in_a_log_is_only_a_wrong_value() {
    let rig = Rig::new().set("inject", "show 1e999999999 >> app/a.log").args("--grace 50ms");
    rig.run()
        .fails_with(&["resource=mem layer=app status=MISMATCH injected=16 observed=1e999999999"]);
}

#[test]
fn resources_workers_and_times_have_limits() {
    let sandbox = Sandbox::new();
    let values = |count| (0..count).map(|n| format!("res{n}=1\n")).collect::<String>();
    sandbox.write("many", values(10_001));
    sandbox.run(["--from", "many"]).is_refused("limit of 10000 resources");
    sandbox.write("some", values(21));
    sandbox.run(["--from", "some", "--workers", "50000"]).is_refused("limit of 1000000 values");
    run("--workers 50001").is_refused("limit of 50000");
    run("--timeout 8days").is_refused("limit of 7 days");
}

#[test]
fn files_have_limits() {
    let sandbox = Sandbox::new();
    let sparse = |name, length| File::create(sandbox.path(name)).unwrap().set_len(length).unwrap();
    sparse("big.toml", (16 << 20) + 1);
    for flag in ["--from", "--target", "--scenario"] {
        sandbox.run([flag, "big.toml"]).is_refused("limit of 16 MiB");
        sandbox.run([flag, "/dev/zero"]).is_refused("limit of 16 MiB");
    }
    sparse("big.jsonl", (2 << 30) + 1);
    sandbox.resverify(["check", "big.jsonl"]).is_refused("limit of 2 GiB");
}

#[test]
fn a_reply_has_a_limit() {
    Rig::new().set("inject", "exec yes").run().errs_with("longer than the limit of 256 MiB");
}

#[test]
fn replies_in_flight_share_that_limit() {
    // Each reply alone is within the limit, and none ends.
    let rig = Rig::new().set("inject", "head -c 100M /dev/zero; exec sleep 3600");
    rig.args("--workers 3").run().errs_with("together longer than the limit of 256 MiB");
}

#[test]
fn a_table_is_refused_at_the_row_that_passes_the_limit() {
    let sandbox = Sandbox::new();
    let names: String = (0..5000).map(|n| format!(",res{n}")).collect();
    let rows: String = (1..=201).map(|n| format!("w{n}{}\n", ",1".repeat(5000))).collect();
    sandbox.write("wide.csv", format!("worker{names}\n{rows}\"never closed\n"));
    let done = sandbox.run(["--from", "wide.csv"]);
    done.is_refused("wide.csv:202").says("limit of 1000000 values");
}

#[test]
fn a_template_cannot_go_on_for_ever() {
    for (template, limit) in [
        (
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            "limit of 1000000",
        ),
        (
            "{% set s = 'x' * 9999999 %}{% for a in range(99999) %}{{ s }}{% endfor %}",
            "limit of 256 MiB",
        ),
        (
            "{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
            "limit of steps",
        ),
        ("{{ range(999999999) | length }}", "too many"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", ""),
        ("{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}", "recursion limit"),
        (&format!("{{{{ {}1{} }}}}", "(".repeat(5000), ")".repeat(5000)), "recursion limit"),
    ] {
        let rig = Rig::new().edit("{{ password }}", template);
        rig.run().is_refused(limit).says("target.toml:");
    }
}
