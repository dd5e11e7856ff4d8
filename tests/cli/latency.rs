//! Latency, and `--within`. How exact the figures are is for the benchmarks to show.

use serde_json::Value;

use crate::support::{Sandbox, run};

/// The least and the most microseconds that a cell took.
fn latency(cell: &Value) -> [u64; 2] {
    let moment = |name: &str| cell["arrival"][name].as_u64().unwrap();
    [moment("after_us"), moment("by_us")].map(|it| it - moment("sent_us"))
}

#[test]
fn no_value_reads_as_quicker_than_it_was_whatever_steps_come_between() {
    let sandbox = Sandbox::new();
    let steps =
        "steps = [{ worker = 'join' }, { inject = 'given' }, { check = true, after = '1s' }]";
    sandbox.write("wait.toml", steps);
    let done =
        sandbox.run("-s wait.toml --workers 20 --set fault=controller:delay:300 mem=8".split(' '));
    let verdict = done.passes().verdict();
    for cell in verdict["cells"].as_array().unwrap().iter().filter(|it| it["layer"] == "controller")
    {
        // The clock leaves out any time in which the machine stood still, and `sim`'s does not.
        let stood_still = done.stderr.contains("stood still");
        assert!(
            latency(cell)[0] <= latency(cell)[1] && (latency(cell)[1] > 100_000 || stood_still),
            "{cell}"
        );
    }
    assert!(done.read("history.jsonl").contains(r#""timing_only":true"#), "{done}");
}

#[test]
fn a_value_that_is_surely_late_fails_at_a_log_and_at_a_poll() {
    for layer in ["scheduler", "controller"] {
        let done = run(&format!(
            "--within 1m --within {layer}=100ms --set fault={layer}:delay:1500 mem=8"
        ));
        let line = format!("resource=mem layer={layer} status=LATE injected=8 detail=\"it took ");
        assert!(
            matches!(done.exits(1).failures()[..], [only] if only.starts_with(&line)),
            "{done}"
        );
        done.prints(&format!("late at {layer}"))
            .prints(&format!("--within 1m --within {layer}=100ms"));
        assert!(done.read("junit.xml").contains(r#"type="LATE""#));
    }
}

#[test]
fn values_in_time_pass_and_a_limit_below_what_can_be_seen_does_not() {
    run("--within 1m --percentile 99.9 --workers 3").passes();
    let done = run("--within controller=1us mem=8");
    let failure = done.exits(1).failures()[0];
    assert!(failure.contains(" status=TOO_COARSE ") || failure.contains(" status=LATE "), "{done}");
}

#[test]
fn a_limit_that_could_never_fail_is_refused() {
    run("--within schedulr=1s").is_refused("controller, scheduler, apiserver");
    run("--within used=1s --set used=true").is_refused("cannot time `used`");
    run("--percentile 90").is_refused("--within");
    run("--within 1s --percentile 0").is_refused("above 0");
}
