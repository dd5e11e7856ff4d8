//! Short hunts on real systems.

use super::{findings, kinds};
use crate::support::run;

#[test]
#[ignore = "needs Kubernetes"]
fn kubernetes_survives_updates_and_jobs_behind_a_cut() {
    let args = "hunt -t kubernetes --seed 1 --trials 6 --only job,cut:scheduler-apiserver cpu=4";
    run(args).passes().prints("HUNT trials=6 judged=6 findings=0\n");
}

#[test]
#[ignore = "needs Slurm"]
fn slurm_loses_an_update_in_a_crash() {
    let args = "hunt -t slurm --seed 1 --trials 200 --only crash:controller CPUs=4 gpu=4";
    let done = run(args);
    assert!(kinds(done.exits(1))[0].starts_with("controller:"), "{done}");
    assert_eq!(findings(&done)[0]["operations"], serde_json::json!(["crash:controller"]));
}
