//! What a real scheduler decides: pods by amounts and labels, and claims by a device's capacity.

use crate::support::{Done, Sandbox, run};

/// Runs with a scheduler whose `plugin` is off.
fn run_without(plugin: &str, args: &str) -> Done {
    let sandbox = Sandbox::new();
    let config = format!(
        "---\n{{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration,
          clientConnection: {{kubeconfig: kubeconfig}}, leaderElection: {{leaderElect: false}},
          profiles: [{{plugins: {{multiPoint: {{disabled: [{{name: {plugin}}}]}}}}}}]}}"
    );
    let config = sandbox.write("config.yaml", config);
    run(&format!("{args} --set scheduler_flags=--config={}", config.display()))
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_scheduler_without_its_filters_fails_at_the_placement_alone() {
    let args = "-t kubernetes --set placement=true cpu=2 label:gpu=H100";
    run_without("NodeResourcesFit", args)
        .fails_with(&["resource=cpu layer=placement status=MISMATCH injected=2 observed=>2"]);
    run_without("NodeAffinity", args).fails_with(&[
        "resource=label:gpu layer=placement status=MISMATCH injected=H100 observed=H100|resverify-other",
    ]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn amounts_and_labels_are_followed_to_the_placement_until_they_are_gone() {
    let sandbox = Sandbox::new();
    let steps = "steps = [{ worker = 'join' }, { inject = 'given' }, { check = true },
        { remove = ['label:zone', 'example.com/gpu'] }, { check = true },
        { worker = 'leave', only = [1] }, { check = true }, { worker = 'leave', only = [2, 3] }, { check = true }]";
    let steps = sandbox.write("own.toml", steps);
    let values = "cpu=1500m hugepages-2Mi=4Mi example.com/gpu=1 label:zone=007 capacity:cpu=64 hugepages-16Gi=32Gi";
    let done = run(&format!(
        "-t kubernetes --set placement=true --workers 3 -s {} {values}",
        steps.display()
    ));
    for (resource, layer) in
        [("label:zone", "placement"), ("cpu", "placement"), ("capacity:cpu", "etcd")]
    {
        assert_eq!(done.passes().cell(resource, layer)["status"], "MATCH");
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_layer_that_takes_the_capacity_shows_only_where_that_differs() {
    let sandbox = Sandbox::new();
    let target = "extends = 'kubernetes'
        [[layers]]
        name = 'wrong'
        poll.http = 'GET /api/v1/nodes'
        read = [{ json = '$.items[*]' }, { members = '$.status.capacity' }]
        skip = ['capacity:*']";
    sandbox
        .run_target(target, "", "cpu=2 memory=1Gi capacity:cpu=8")
        .fails_with(&["resource=cpu layer=wrong status=MISMATCH injected=2 observed=8"]);
}

#[test]
fn placement_and_used_do_not_go_together() {
    run("-t kubernetes --set placement=true --set used=true").is_refused("Turn on only one");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_devices_capacity_is_followed_to_an_allocation() {
    let done = run("-t kubernetes-dra --workers 2");
    assert_eq!(done.passes().cell("gpu-0:multiprocessors", "allocation")["observed"], "133");
    run("-t kubernetes-dra -s all gpu-0:memory=1Gi gpu-1:memory=3Gi").passes();
    run("-t kubernetes-dra gpu-0:memory=much").exits(1).prints("status=REJECTED");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_scheduler_that_ignores_claims_fails_at_the_allocation() {
    run_without("DynamicResources", "-t kubernetes-dra gpu-0:memory=8").fails_with(&[
        "resource=gpu-0:memory layer=allocation status=MISMATCH injected=8 observed=>8",
    ]);
}
