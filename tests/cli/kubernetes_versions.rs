//! Old versions of Kubernetes, and the bugs that they are known to have.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Done, Sandbox, run};

const PROGRAMS: [(&str, &str); 3] = [
    ("apiserver", "kube-apiserver"),
    ("scheduler", "kube-scheduler"),
    ("controller_manager", "kube-controller-manager"),
];

/// The folder with the programs of a minor version, such as `1.18`.
pub fn programs_of(version: &str) -> PathBuf {
    let name = "RESVERIFY_TEST_KUBERNETES_VERSIONS";
    Path::new(&std::env::var(name).expect(name)).join(version).join("bin")
}

/// Runs `-t kubernetes` with the programs of `version`.
fn run_on(version: &str, sandbox: &Sandbox, args: &str) -> Done {
    let folder = programs_of(version);
    let set =
        PROGRAMS.map(|(name, program)| format!("--set={name}={}", folder.join(program).display()));
    let args = ["-t", "kubernetes"].into_iter().chain(args.split(' '));
    let done = sandbox.run(args.chain(set.iter().map(String::as_str)));
    assert_ran_on(version, &done);
    done
}

fn instances(done: &Done) -> Vec<Value> {
    done.verdict()["instances"].as_array().unwrap().clone()
}

#[track_caller]
fn assert_ran_on(version: &str, done: &Done) {
    let is_right = |instance: &&Value| {
        instance["program"]["version"].as_str().is_some_and(|it| it.starts_with(version))
    };
    let instances = instances(done);
    let others = instances.iter().filter(|it| !is_right(it)).map(|it| &it["component"]);
    assert_eq!(others.collect::<Vec<_>>(), ["etcd"], "{done}");
}

#[test]
#[ignore = "needs Kubernetes 1.18.8"]
fn on_1_18_a_scheduler_with_a_dead_connection_keeps_the_old_value() {
    let sandbox = Sandbox::new();
    let done = run_on("1.18", &sandbox, "-s dead-connection");
    done.fails_with(&[
        "resource=cpu layer=scheduler status=MISMATCH injected=5 observed=4000 step=6",
    ]);
    assert_eq!(done.cell("cpu", "scheduler")["lost_here"], true);
}

#[test]
#[ignore = "needs Kubernetes 1.18.8"]
fn on_1_18_nothing_is_in_use_on_a_node_that_has_joined_again() {
    let sandbox = Sandbox::new();
    let done = run_on("1.18", &sandbox, "-s rejoin-with-jobs");
    done.fails_with(&["resource=cpu layer=used status=MISMATCH injected=3 observed=0 step=9"]);
    assert_eq!(done.cell("cpu", "used")["lost_here"], true);
}

#[test]
#[ignore = "needs Kubernetes 1.18.8"]
fn on_1_18_a_scheduler_with_a_pod_of_no_node_crashes_when_it_is_asked() {
    let sandbox = Sandbox::new();
    let done = run_on("1.18", &sandbox, "-s job-without-node");
    done.fails_with(&[
        "resource=cpu layer=scheduler status=UNREACHABLE injected=<none> observed=<none>",
    ]);
    assert!(done.read("logs/scheduler.2.log").contains("(*CacheDumper).printNodeInfo"), "{done}");
}

#[test]
#[ignore = "needs Kubernetes 1.20.1 and 1.34"]
fn later_versions_have_none_of_these_bugs() {
    for args in ["-s dead-connection", "-s rejoin-with-jobs", "-s job-without-node"] {
        run_on("1.20", &Sandbox::new(), args).passes();
        assert_ran_on("1.34", run(&format!("-t kubernetes {args}")).passes());
    }
}

#[test]
#[ignore = "needs Kubernetes 1.18.8 and 1.20.1, and ss"]
fn old_versions_show_every_layer_and_open_no_port_of_their_own() {
    for version in ["1.18", "1.20"] {
        let sandbox = Sandbox::new();
        let steps = "set = { used = true, watch_cache = true }
            values = ['cpu=3500m', 'memory=16Gi', 'example.com/gpu=1k', 'pods=0']
            steps = [{ worker = 'join' }, { inject = 'given' }, { check = true },
                { remove = ['example.com/gpu'] }, { check = true },
                { do.run = ['sh', '-c', 'ss -Hltnp > listeners'] },
                { worker = 'leave' }, { check = true }]";
        sandbox.write("every.toml", steps);
        let done = run_on(version, &sandbox, "-s every.toml");
        done.passes().prints("layers_checked=6");
        assert!(!done.read("verdict.json").contains("NOT_CHECKED"), "{done}");

        let listeners = done.read("listeners");
        let ports = |it: &Value| listeners.matches(&format!("pid={},", it["pid"])).count();
        // etcd, the apiserver, and the two that serve nothing.
        assert_eq!(instances(&done).iter().map(ports).collect::<Vec<_>>(), [2, 1, 0, 0]);
    }
}

#[test]
#[ignore = "needs Kubernetes 1.30"]
fn values_and_the_schedulers_scenarios_work_on_1_30() {
    for name in ["rejoin", "reconfigure", "bad-rollout"] {
        run_on("1.30", &Sandbox::new(), &format!("-s {name}")).passes();
    }
}
