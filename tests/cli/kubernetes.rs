//! The default run on a real Kubernetes control plane.

use std::os::unix::fs::PermissionsExt;

use crate::support::{BINARY, Sandbox, run};

const LAYERS: [&str; 4] = ["apiserver", "etcd", "scheduler", "controller-manager"];

#[test]
#[ignore = "needs Kubernetes"]
fn the_default_values_pass_at_four_layers() {
    let done = run("-t kubernetes");
    done.passes().prints("resources=8 layers_checked=4");
    for layer in LAYERS {
        assert_eq!(done.cell("example.com/widget", layer)["observed"], "9007199254740993");
        assert!(!done.read(&format!("logs/{layer}.log")).is_empty());
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn one_quantity_passes_in_every_spelling() {
    let done = run("-t kubernetes cpu=0.5 memory=1.5Gi");
    let observed = |resource, layer| done.cell(resource, layer)["observed"].clone();
    done.passes();
    assert_eq!([observed("cpu", "apiserver"), observed("cpu", "scheduler")], ["500m", "500"]);
    assert_eq!(
        [observed("memory", "etcd"), observed("memory", "scheduler")],
        ["1536Mi", "1610612736"]
    );
}

#[test]
#[ignore = "needs Kubernetes"]
fn an_overflow_is_blamed_on_the_scheduler_alone() {
    run("-t kubernetes cpu=9223372036854776").fails_with(&[
        "resource=cpu layer=scheduler status=MISMATCH injected=9223372036854776 observed=-9223372036854775616",
    ]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_dropped_name_fails_without_waiting_for_the_timeout() {
    run("-t kubernetes --timeout 1h cpu=2 gpu=1")
        .fails_with(&["resource=gpu layer=scheduler status=MISMATCH injected=1 observed="]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_rejection_gives_the_servers_reason() {
    let rejected = |reason| {
        format!("resource=cpu layer=injection status=REJECTED detail=\"rejected: {reason}\"")
    };
    run("-t kubernetes cpu=-1").fails_with(&[&rejected("must be greater than or equal to 0")]);
    run("-t kubernetes cpu=1K").fails_with(&[&rejected("unable to parse quantity's suffix")]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn two_hundred_workers_pass() {
    run("-t kubernetes --workers 200").passes().prints("resources=1600 ");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_users_own_build_and_flags_are_used() {
    let sandbox = Sandbox::new();
    let own =
        sandbox.write("own", "#!/bin/sh\necho \"own build: $*\"\nexec kube-scheduler \"$@\"\n");
    std::fs::set_permissions(own, std::fs::Permissions::from_mode(0o755)).unwrap();
    let done = sandbox.run([
        "-t",
        "kubernetes",
        "--set",
        "scheduler=./own",
        "--set",
        "scheduler_flags=-v=2 --profiling=false",
    ]);
    let log = done.passes().read("logs/scheduler.log");
    assert!(
        log.starts_with("own build: ")
            && log.lines().next().unwrap().ends_with(" -v=2 --profiling=false")
    );

    run("-t kubernetes --set scheduler_flags=--nope")
        .errs_with("deployment failed at step scheduler: it ended before it was ready")
        .says("unknown flag: --nope");
}

#[test]
fn a_missing_program_comes_with_how_to_get_it() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(BINARY);
    command.args(["-t", "kubernetes", "--set", "etcd=no-such-etcd"]);
    sandbox
        .finish(command)
        .errs_with("FAIL: no-such-etcd not found on PATH")
        .says("conda-forge kubernetes-server etcd");
}
