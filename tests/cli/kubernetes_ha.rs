//! A real Kubernetes with two apiservers.

use std::fs;

use crate::support::{Sandbox, repository, run};

#[test]
#[ignore = "needs Kubernetes and etcd 3.4.16"]
fn a_node_that_is_deleted_and_compacted_away_stays_in_the_watch_cache() {
    let done = run("-t kubernetes-ha -s ghost-node");
    let line = |layer, status, observed| {
        format!(
            "resource=cpu layer={layer} status={status} injected=<none> observed={observed} \
             worker=resverify-worker-1 step=13"
        )
    };
    done.fails_with(&[
        &line("watch-cache", "MISMATCH", "6"),
        &line("scheduler", "MISMATCH", "6000"),
        &line("controller-manager", "UNREACHABLE", "<none>"),
    ]);
    let verdict = done.verdict();
    let blamed = verdict["cells"].as_array().unwrap().iter().filter(|it| it["lost_here"] == true);
    assert_eq!(blamed.map(|cell| &cell["layer"]).collect::<Vec<_>>(), ["watch-cache"]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn without_the_compaction_the_node_goes() {
    let sandbox = Sandbox::new();
    let path = repository("harness/kubernetes-ha/scenarios/ghost-node.toml");
    let steps = fs::read_to_string(path).unwrap();
    sandbox.write("kept.toml", steps.replace("do = \"compact\"", "do.run = [\"true\"]"));
    sandbox.run(["-t", "kubernetes-ha", "-s", "kept.toml"]).passes();
}

#[test]
#[ignore = "needs Kubernetes"]
fn all_its_scenarios_pass() {
    // Together they may take longer than the limit of one run.
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(crate::support::BINARY);
    let output = command.args(["-t", "kubernetes-ha", "-s", "all"]).output().unwrap();
    sandbox.done(output).passes().prints("layers_checked=7").prints("partition");
    assert_eq!(sandbox.processes(), []);
}
