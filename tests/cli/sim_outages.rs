//! A healthy `sim` loses nothing, whatever breaks.

use crate::support::{Done, Sandbox};

/// Takes `steps` between a first check and a last one, with two workers and every layer.
#[track_caller]
fn with_steps(steps: &str, check: impl FnOnce(Done)) {
    let sandbox = Sandbox::new();
    let scenario = format!(
        r#"
        workers = 2
        values = ["mem=4", "cpuf=2"]
        set = {{ used = true, total = true }}
        steps = [
            {{ worker = "join" }}, {{ inject = "given" }}, {{ check = true }},
            {steps}
            {{ check = true, throughout = true }},
        ]"#
    );
    sandbox.write("own.toml", scenario);
    check(sandbox.run(["-s", "own.toml"]));
}

#[track_caller]
fn passes(steps: &str) {
    with_steps(steps, |done| {
        done.passes();
    });
}

#[test]
fn faults_that_overlap_lose_no_value_and_no_job() {
    passes(
        r#"
        { place = "old", takes = ["mem=1"] },
        { stall = "scheduler-controller" },
        { pause = "apiserver" },
        { inject = "next" },
        { finish = "old" },
        { place = "new", takes = ["mem=2"], only = [1] },
        { orphan = "scheduler-controller" },
        { worker = "leave", only = [1] },
        { restart = "controller", signal = "KILL" },
        { worker = "join", only = [1] },
        { cut = "apiserver-controller" },
        { resume = "apiserver" },
        { inject = ["mem=3"] },
        { remove = ["cpuf"], only = [2] },
        { heal = "scheduler-controller" },
        { heal = "apiserver-controller" },
        "#,
    );
}

#[test]
fn a_link_that_is_slower_than_the_pings_allow_still_carries_values() {
    passes(r#"{ lag = "scheduler-controller", by = "600ms" }, { inject = "next" },"#);
}

#[test]
fn one_worker_leaves_and_one_outlives_a_controller_that_is_stopped() {
    passes(
        r#"
        { stop = "controller" },
        { worker = "leave", only = [1] },
        { inject = ["mem=6"], only = [2], may_fail = true, timeout = "1h" },
        { start = "controller" },
        { inject = ["cpuf=7"], only = [2] },
        "#,
    );
}

#[test]
fn an_injection_that_must_not_fail_is_an_error_without_a_controller() {
    with_steps(r#"{ stop = "controller" }, { inject = "next", timeout = "1h" },"#, |done| {
        done.exits(1).says("injection did not produce a result").says("enter_ctx: invalid");
    });
}
