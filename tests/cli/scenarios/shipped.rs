//! The scenarios of `sim` pass, and each fails for the faults that it is there to find.
//!
//! A stale value fails only at the timeout, so one test waits that out for several faults at once.

use super::{JOIN_AND_INJECT, Own, side_by_side, steps, unmet};
use crate::support::{Done, repository, run};

const LAYERS: [&str; 3] = ["controller", "scheduler", "apiserver"];

/// The time that the healthy layers have, and that a stale value is waited out for.
const SHORT: &str = "--timeout 2s --grace 500ms";

fn shipped() -> Vec<String> {
    let files = repository("harness/sim/scenarios").read_dir().unwrap();
    let mut names: Vec<String> = files
        .map(|file| file.unwrap().path().file_stem().unwrap().to_str().unwrap().into())
        .chain(["rejoin", "update"].map(String::from))
        .collect();
    names.sort();
    names
}

/// Runs with `kind` at each layer, and checks that the one failure is `mem` there.
/// `expected` gives its status, the value observed, and the step.
fn fails_at_each_layer(
    kind: &str,
    run: impl Fn(&str) -> Done + Sync,
    expected: impl Fn(&str) -> (&'static str, Option<f64>, u64) + Sync,
) {
    side_by_side(LAYERS, |layer| {
        let done = run(&format!("--set fault={layer}:{kind} {SHORT} mem=4"));
        let (status, observed, step) = expected(layer);
        assert_eq!(done.exits(1).failures().len(), 1, "{done}");
        done.prints(&format!("FAILURE: resource=mem layer={layer} status={status} "));
        let cell = done.cell("mem", layer);
        let seen = cell["observed"].as_str().map(|text| text.parse().unwrap());
        assert_eq!(
            (seen, &cell["step"], &cell["lost_here"]),
            (observed, &step.into(), &true.into()),
            "{done}"
        );
        assert_eq!(steps(&done).last().unwrap(), &format!("{step} FAIL"));
    });
}

fn scenario(name: &str) -> impl Fn(&str) -> Done + Sync {
    move |args| run(&format!("-s {name} {args}"))
}

#[test]
fn each_passes_and_says_what_it_leaves_out() {
    let names = shipped();
    assert_eq!(
        names,
        [
            "bad-rollout",
            "converge",
            "crash",
            "cut-link",
            "dead-connection",
            "leave-while-cut",
            "reconfigure",
            "rejoin",
            "rejoin-with-jobs",
            "remove",
            "restart",
            "shrink",
            "update"
        ]
    );
    side_by_side(names, |name| {
        let done = run(&format!("-s {name}"));
        assert!(done.passes().read("verdict.json").contains("\"not_covered\""), "{name}");
    });
}

#[test]
fn each_takes_the_users_values_for_several_workers() {
    side_by_side(shipped(), |name| {
        let done = run(&format!("-s {name} --workers 2 res1=0.125 type=x86"));
        let injections = done.passes().verdict()["injections"].to_string();
        for value in ["0.125", "1.125", "x86", "x86-1"] {
            assert!(injections.contains(&format!("\"{value}\"")), "{name} lacks {value}");
        }
    });
}

#[test]
fn faults_in_updates_and_removals_fail() {
    side_by_side(
        [
            update_finds_a_layer_that_takes_only_the_first_value,
            update_finds_a_layer_that_adds,
            update_finds_a_layer_that_reorders,
            the_same_value_twice_passes_unless_it_is_added,
            a_zero_that_is_overtaken_fails,
            remove_finds_a_resource_that_lingers,
        ],
        |case| case(),
    );
}

fn update_finds_a_layer_that_takes_only_the_first_value() {
    fails_at_each_layer("freeze", scenario("update"), |layer| match layer {
        "controller" => ("MISMATCH", Some(4.0), 5),
        _ => ("UNREACHABLE", None, 5),
    });
}

fn update_finds_a_layer_that_adds() {
    fails_at_each_layer("add", scenario("update"), |_| ("MISMATCH", Some(9.0), 5));
}

fn update_finds_a_layer_that_reorders() {
    fails_at_each_layer("reorder", scenario("update"), |_| ("MISMATCH", Some(4.0), 5));
}

fn the_same_value_twice_passes_unless_it_is_added() {
    let text =
        format!(r#"steps = [{JOIN_AND_INJECT}, {{ inject = "given" }}, {{ check = true }}]"#);
    Own::on_sim(&text).run("mem=4").passes();
    for layer in LAYERS {
        let own = Own::on_sim(&text);
        let done = own.run(&format!("--set fault={layer}:add --timeout 1h --grace 500ms mem=4"));
        assert_eq!(done.exits(1).failures().len(), 1, "{done}");
        done.prints(&format!("resource=mem layer={layer} status=MISMATCH injected=4 observed=8"));
    }
}

fn a_zero_that_is_overtaken_fails() {
    let text =
        format!(r#"steps = [{JOIN_AND_INJECT}, {{ inject = ["mem=0"] }}, {{ check = true }}]"#);
    side_by_side(LAYERS, |layer| {
        let own = Own::on_sim(&text);
        let done = own.run(&format!("--set fault={layer}:reorder {SHORT} mem=8"));
        assert_eq!(done.exits(1).failures().len(), 1, "{done}");
        done.prints(&format!("resource=mem layer={layer} status=MISMATCH injected=0 observed=8"));
    });
}

fn remove_finds_a_resource_that_lingers() {
    side_by_side(LAYERS, |layer| {
        let failure = match layer {
            "controller" => "MISMATCH injected=<none> observed=7.000000",
            _ => "UNREACHABLE injected=<none> observed=<none>",
        };
        run(&format!("-s remove --set fault={layer}:linger {SHORT} mem=4"))
            .fails_with(&[&format!("resource=res999 layer={layer} status={failure} step=6")]);
    });
}

#[test]
fn faults_in_restarts_and_rejoins_fail() {
    side_by_side(
        [
            restart_finds_a_layer_that_forgets,
            rejoin_finds_inherited_values,
            rejoin_finds_a_worker_that_comes_back,
            only_a_hold_finds_a_worker_that_comes_back_after_settle,
        ],
        |case| case(),
    );
}

fn restart_finds_a_layer_that_forgets() {
    fails_at_each_layer("forget", scenario("restart"), |layer| match layer {
        "controller" => ("MISMATCH", None, 5),
        "scheduler" => ("UNREACHABLE", None, 9),
        _ => ("UNREACHABLE", None, 13),
    });
}

fn rejoin_finds_inherited_values() {
    fails_at_each_layer("inherit", scenario("rejoin"), |_| ("MISMATCH", Some(4.0), 8));
}

fn rejoin_finds_a_worker_that_comes_back() {
    fails_at_each_layer("revive:20", scenario("rejoin"), |_| ("MISMATCH", Some(4.0), 5));
}

fn only_a_hold_finds_a_worker_that_comes_back_after_settle() {
    let text = format!(
        r#"steps = [{JOIN_AND_INJECT}, {{ check = true }}, {{ worker = "leave" }}, {{ check = true, hold = "2s" }}]"#
    );
    side_by_side(LAYERS, |layer| {
        let own = Own::on_sim(&text);
        let done = own.run(&format!("--set fault={layer}:revive:500 --settle 0s {SHORT} mem=4"));
        assert_eq!(done.exits(1).failures().len(), 1, "{done}");
        done.prints(&format!("layer={layer} status=MISMATCH injected=<none> observed=4"));
    });
}

/// Each fault that needs a link, a crash or a job: its scenario, and where and how that fails.
const HIDDEN_FAULTS: [(&str, &str, &str, &str); 11] = [
    ("scheduler:deaf", "cut-link", "scheduler", "injected=5 observed=<none> step=9"),
    ("apiserver:deaf", "cut-link", "apiserver", "injected=5 observed=<none> step=9"),
    ("scheduler:no-ping", "dead-connection", "scheduler", "injected=5 observed=<none> step=7"),
    ("apiserver:no-ping", "dead-connection", "apiserver", "injected=5 observed=<none> step=7"),
    ("scheduler:missed-leave", "leave-while-cut", "scheduler", "observed=<none> step=9"),
    ("apiserver:missed-leave", "leave-while-cut", "apiserver", "observed=<none> step=9"),
    ("scheduler:rewind", "restart", "scheduler", "injected=5 observed=<none> step=7"),
    ("apiserver:rewind", "restart", "apiserver", "injected=5 observed=<none> step=7"),
    ("controller:torn", "crash", "controller", "injected=5 observed=4.000000 step=6"),
    ("scheduler:stale-total", "shrink", "total", "injected=4 observed=5 step=7"),
    ("scheduler:forget-jobs", "rejoin-with-jobs", "used", "injected=3 observed=0 step=10"),
];

#[test]
fn faults_in_links_crashes_and_jobs_pass_the_default_run() {
    side_by_side(HIDDEN_FAULTS, |(fault, ..)| {
        run(&format!("--set fault={fault} --set used=true --set total=true"))
            .passes()
            .prints("layers_checked=5 ");
    });
}

#[test]
fn faults_in_links_crashes_and_jobs_fail_their_scenarios() {
    side_by_side(HIDDEN_FAULTS, |(fault, scenario, layer, ending)| {
        let done = run(&format!("-s {scenario} --set fault={fault} --timeout 3s mem=4"));
        assert!(done.exits(1).failures()[0].ends_with(ending), "{done}");
        let verdict = done.verdict();
        let cells = verdict["cells"].as_array().unwrap().iter();
        let blamed: Vec<_> =
            cells.filter(|cell| cell["lost_here"] == true).map(|cell| &cell["layer"]).collect();
        assert_eq!(blamed, [layer], "{done}");
    });
}

#[test]
fn a_torn_journal_outlives_an_orderly_restart() {
    run("-s restart --set fault=controller:torn mem=4").passes();
}

#[test]
fn faults_in_settings_fail() {
    side_by_side(
        [
            reconfigure_fails_at_the_step_that_each_fault_breaks_and_cleans_up,
            converge_fails_at_its_deadline_with_the_last_answer,
            bad_rollout_judges_the_new_instance_alone,
            bad_rollout_fails_if_the_old_instance_takes_no_more_values,
        ],
        |case| case(),
    );
}

fn reconfigure_fails_at_the_step_that_each_fault_breaks_and_cleans_up() {
    let files = "the files logs/scheduler*.log*";
    let cases = [
        (
            "stale-config",
            "the log of scheduler.2",
            "nothing matches `config loaded interval=2 `",
            9,
        ),
        ("double-start", files, "saw 4 of 2 for `starting scheduler`", 11),
        ("noisy", files, "saw 2 of 0 for `FATAL`", 13),
    ];
    side_by_side(cases, |(kind, source, reason, step)| {
        let done = run(&format!("-s reconfigure --set fault=scheduler:{kind} {SHORT}"));
        done.fails_with(&[&format!("{} step={step}", unmet(source, reason))]);
        assert_eq!(steps(&done).last().unwrap(), "14 PASS");
        assert!(!done.dir.join("new.conf").exists());
    });
}

#[test]
fn reconfigure_does_not_count_the_logs_of_an_earlier_run() {
    let own = Own::on_sim("");
    own.sandbox.run(["-s", "reconfigure"]).passes();
    own.sandbox.run(["-s", "reconfigure"]).passes();
}

#[test]
fn converge_records_the_refreshes_that_hang_and_fail() {
    let done = run("-s converge");
    assert!(done.passes().verdict()["steps"][2]["failed_tries"].as_u64().unwrap() >= 2);
    assert!(done.read("history.jsonl").contains("no answer within 250ms"));
}

fn converge_fails_at_its_deadline_with_the_last_answer() {
    let done = run(&format!("-s converge --set fault=controller:stuck {SHORT} mem=4"));
    done.fails_with(&["resource=mem layer=controller status=MISMATCH injected=4 observed="]);
    assert_eq!(done.cell("mem", "controller")["evidence"]["text"], "end of list");
}

fn bad_rollout_judges_the_new_instance_alone() {
    let cases = [
        ("lenient --timeout 2s", "it is still running"),
        ("terse --timeout 1h", "nothing matches `refusing to start`"),
    ];
    side_by_side(cases, |(fault, reason)| {
        run(&format!("-s bad-rollout --set fault=scheduler:{fault}"))
            .fails_with(&[&format!("{} step=6", unmet("the exit of scheduler.2", reason))]);
    });
}

fn bad_rollout_fails_if_the_old_instance_takes_no_more_values() {
    run(&format!("-s bad-rollout --set fault=scheduler:freeze {SHORT} mem=4")).fails_with(&[
        "resource=mem layer=scheduler status=UNREACHABLE injected=5 observed=<none> step=8",
    ]);
}
