//! A real Ray.

use crate::nomad::KILL;
use crate::support::{run, run_target};

#[test]
#[ignore = "needs Ray"]
fn three_workers_pass() {
    run("-t ray --workers 3").passes().prints(" layers_checked=4 ");
}

#[test]
#[ignore = "needs Ray"]
fn all_scenarios_pass() {
    run("-t ray -s all -j 2").passes().prints("5 runs");
}

#[test]
#[ignore = "needs Ray"]
fn a_large_amount_gains_a_fraction_and_a_fraction_is_refused() {
    let steps = "{ worker = 'join' }, { inject = ['g6=1.5'], rejected = ['g6'] }, { inject = 'given' }, { check = true }";
    let done = run_target("extends = 'ray'", steps, "--timeout 3s g5=14411518807587");
    done.exits(1)
        .prints("layer=gcs status=MISMATCH injected=14411518807587 observed=14411518807587.002\n");
    assert_eq!(done.cell("g6", "injection")["status"], "REFUSED");
}

#[test]
#[ignore = "needs Ray"]
fn a_raylet_that_is_killed_is_named() {
    let steps =
        format!("{{ worker = 'join' }}, {{ inject = 'given' }}, {KILL}, {{ check = true }}");
    let done = run_target("extends = 'ray'", &steps, "--workers 2 --timeout 3s");
    done.exits(1).prints(" result=FAIL").prints("component=resverify-worker-2 status=EXITED");
}
