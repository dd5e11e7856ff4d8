//! A real Kubernetes with a user's own configuration, wrappers, layers and scenarios.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::Sandbox;

fn with_script(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let path = sandbox.write("own", format!("#!/bin/sh\n{text}\n"));
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
    sandbox
}

#[test]
#[ignore = "needs Kubernetes"]
fn the_schedulers_scenarios_pass_with_a_configuration_file() {
    let sandbox = Sandbox::new();
    let config = sandbox.write(
        "own.yaml",
        "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n\
         clientConnection: {kubeconfig: kubeconfig}\nparallelism: 7\n",
    );
    let set = format!("--set=scheduler_flags=--config={}", config.display());
    for name in ["bad-rollout", "reconfigure", "failover"] {
        sandbox.run(["-t", "kubernetes", "-s", name, &set]).passes();
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn the_first_apiserver_does_not_answer_for_a_second() {
    let sandbox = with_script(
        "[ -e started ] && exec sleep 3600\n[ $1 = --version ] || : > started\nexec kube-apiserver \"$@\"",
    );
    let steps =
        "steps = [{ worker = 'join' }, { inject = 'given' }, { start = 'apiserver', as = 'new' },
        { check = true, layers = ['apiserver'], instances = ['new'] }]";
    sandbox.write("second.toml", steps);
    sandbox
        .run(["-t", "kubernetes", "-s", "second.toml", "--set=apiserver=./own"])
        .errs_with("apiserver.2 shares an address with apiserver");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_scheduler_in_a_wrapper_without_exec_gets_a_hint() {
    let sandbox = with_script("kube-scheduler \"$@\"\nexit");
    let done = sandbox.run(["-t", "kubernetes", "--set=scheduler=./own"]);
    assert!(done.exits(1).to_string().contains("resverify sent SIGUSR2"), "{done}");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_target_of_a_few_lines_adds_a_fifth_layer() {
    let sandbox = Sandbox::new();
    let target = r#"extends = "kubernetes"

        [[layers]]
        name = "capacity"
        from = "etcd"
        poll.http = "GET /api/v1/nodes/{{ worker }}"
        read.members = "$.status.capacity"
    "#;
    sandbox.write("mine.toml", target);
    let done = sandbox.run(["-t", "mine.toml"]);
    done.passes().prints("resources=8 layers_checked=5");
    assert_eq!(done.cell("memory", "capacity")["observed"], "16Gi");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_build_with_no_release_number_is_taken_for_a_new_one() {
    let sandbox = with_script(
        "[ $1 = --version ] && exec echo Kubernetes v0.0.0-master\nexec kube-scheduler \"$@\"",
    );
    let done = sandbox.run(["-t", "kubernetes", "--set=scheduler=./own"]);
    assert!(done.passes().read("verdict.json").contains("\"0.0.0-master\""), "{done}");
}
