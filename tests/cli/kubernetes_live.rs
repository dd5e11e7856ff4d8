//! `kubernetes-live`, against a control plane that each test starts for itself.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::support::{BINARY, Done, Sandbox, eventually, repository, run};

struct Cluster {
    sandbox: Sandbox,
    scheduler: Pid,
    /// Probe pods are slow enough without other clusters beside them.
    _turn: MutexGuard<'static, ()>,
}

impl Cluster {
    fn start(flags: &[&str]) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(BINARY);
        command.args(["-t", "kubernetes", "--keep-running", "--dir", "run"]).args(flags);
        let verdict = sandbox.done(command.output().unwrap()).passes().verdict();
        let mut instances = verdict["instances"].as_array().unwrap().iter();
        let scheduler = instances.find(|instance| instance["component"] == "scheduler").unwrap();
        let scheduler = Pid::from_raw(scheduler["pid"].as_i64().unwrap().try_into().unwrap());
        Self { sandbox, scheduler, _turn: turn }
    }

    fn kubectl(&self, args: &str) -> String {
        let mut command = self.sandbox.command("kubectl");
        command.env("KUBECONFIG", "run/kubeconfig").env("HOME", self.sandbox.path(""));
        command.arg("--context=resverify").args(args.split(' '));
        self.sandbox.done(command.output().unwrap()).exits(0).stdout.clone()
    }

    fn create(&self, manifest: &str) {
        self.sandbox.write("manifest.yaml", manifest);
        self.kubectl("create --validate=false --filename=manifest.yaml");
    }

    fn list(&self, what: &str) -> Vec<Value> {
        let list = self.kubectl(&format!("get {what} --all-namespaces --output=json"));
        serde_json::from_str::<Value>(&list).unwrap()["items"].as_array().unwrap().clone()
    }

    /// Which objects there are, and the version of each that is not renewed all the time.
    fn contents(&self) -> Vec<Value> {
        let summary = |object: &Value| {
            let (kind, metadata) = (&object["kind"], &object["metadata"]);
            let version = (kind != "Lease").then(|| &metadata["resourceVersion"]);
            json!([kind, metadata["name"], metadata["uid"], version])
        };
        self.list("nodes,leases,pods").iter().map(summary).collect()
    }

    /// A run from `sandbox`, which knows this cluster alone, by a relative path.
    fn command(&self, sandbox: &Sandbox, args: &str) -> Command {
        if !sandbox.path("kubeconfig").exists() {
            fs::copy(self.sandbox.path("run/kubeconfig"), sandbox.path("kubeconfig")).unwrap();
        }
        let mut command = sandbox.command(BINARY);
        command.env("KUBECONFIG", "kubeconfig").env("HOME", sandbox.path(""));
        command.args(["-t", "kubernetes-live", "--set", "context=resverify", "--dir", "run"]);
        command.args(args.split_whitespace());
        command
    }

    /// Makes a run, which must leave the cluster as it was.
    #[track_caller]
    fn run(&self, sandbox: &Sandbox, args: &str) -> Done {
        let before = self.contents();
        let done = sandbox.finish(self.command(sandbox, args));
        assert_eq!(self.contents(), before, "{done}");
        done
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.sandbox.resverify(["stop", "run"]).exits(0);
        }
    }
}

#[test]
fn the_context_must_be_named() {
    run("-t kubernetes-live").is_refused("this target needs `--set context=VALUE`");
    run("-t kubernetes-live --set context=").is_refused("it needs a value");
}

#[test]
#[ignore = "needs Kubernetes"]
fn values_pass_and_fail_as_they_should() {
    let (cluster, sandbox) = (Cluster::start(&[]), Sandbox::new());
    let done = cluster.run(&sandbox, "");
    done.passes().prints("resources=3 layers_checked=2");
    let widget = done.cell("example.com/resverify-widget", "scheduler");
    assert_eq!(widget["observed"], "9007199254740993");

    // The cluster's own Node has more of each, so a probe that strayed there would fit.
    let values = "cpu=1500m hugepages-2Mi=4Mi example.com/gpu=1 pods=110";
    cluster.run(&sandbox, &format!("--settle 0 --workers 2 {values}")).passes();

    cluster
        .run(&sandbox, "--timeout 1h cpu=2 gpu=1")
        .fails_with(&["resource=gpu layer=scheduler status=MISMATCH injected=1 observed="]);
    cluster.run(&sandbox, "cpu=-1").fails_with(&[
        "resource=cpu layer=injection status=REJECTED detail=\"rejected: must be greater than or equal to 0\"",
    ]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn the_shipped_scenarios_pass() {
    let (cluster, sandbox) = (Cluster::start(&[]), Sandbox::new());
    for scenario in ["update", "remove", "rejoin"] {
        cluster.run(&sandbox, &format!("--settle 0 -s {scenario}")).passes();
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_kuberc_that_makes_delete_ask_changes_nothing() {
    let (cluster, sandbox) = (Cluster::start(&[]), Sandbox::new());
    sandbox.write(
        ".kube/kuberc",
        "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n\
         defaults: [{ command: delete, options: [{ name: interactive, default: 'true' }] }]",
    );
    cluster.run(&sandbox, "--settle 0 a.example/gpu=4").passes();
}

#[test]
#[ignore = "needs Kubernetes"]
fn what_a_delete_leaves_in_silence_is_an_error() {
    let (cluster, sandbox) = (Cluster::start(&[]), Sandbox::new());
    let script =
        "#!/bin/sh\ncase $* in *'delete nodes --selector'*) exit; esac\nexec kubectl \"$@\"";
    let kubectl = sandbox.write("kubectl", script);
    fs::set_permissions(&kubectl, fs::Permissions::from_mode(0o700)).unwrap();
    let args = format!("--settle 0 --set kubectl={} a.example/gpu=4", kubectl.display());
    let done = sandbox.finish(cluster.command(&sandbox, &args));
    done.errs_with("still in the cluster: node/resverify-");
}

#[test]
#[ignore = "needs Kubernetes"]
fn all_goes_when_the_run_directory_is_deleted() {
    let (cluster, sandbox) = (Cluster::start(&[]), Sandbox::new());
    let step = "{ do.run = ['rm', '-r', '{{ dir }}'] }";
    sandbox.write(
        "own.toml",
        format!(
            "steps = [{{ worker = 'join' }}, {step}, {{ inject = 'given' }}, {{ check = true }}]"
        ),
    );
    let done = cluster.run(&sandbox, "-s ./own.toml");
    assert!(!done.errs_with("was removed").stderr.contains("clean-up failed"), "{done}");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_probe_sees_a_value_that_is_one_off() {
    let (cluster, sandbox) = (Cluster::start(&[]), Sandbox::new());
    let scenario = r#"
        steps = [
            { worker = "join" },
            { inject = ["a.example/less=5", "a.example/more=5"] },
            { do.run = ["kubectl", "--context=resverify", "patch", "nodes/{{ worker }}", "--subresource=status",
                "--type=merge", '--patch={"status": {"allocatable": {"a.example/less": 4, "a.example/more": 6} } }'] },
            { check = true, layers = ["scheduler"], timeout = "1s" },
        ]"#;
    sandbox.write("own.toml", scenario);
    cluster.run(&sandbox, "-s ./own.toml").fails_with(&[
        "resource=a.example/less layer=scheduler status=MISMATCH injected=5 observed=<5",
        "resource=a.example/more layer=scheduler status=MISMATCH injected=5 observed=>5",
    ]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_probe_pod_that_was_left_does_not_take_the_next_ones_room() {
    let (cluster, sandbox) = (Cluster::start(&[]), Sandbox::new());
    // 925323735 is the checksum of the resource's name.
    let scenario = r#"
        [[steps]]
        worker = "join"
        [[steps]]
        inject = ["a.example/gpu=5"]
        [[steps]]
        do.run = ["kubectl", "--context=resverify", "create", "--validate=false", "--filename=-"]
        do.json.apiVersion = "v1"
        do.json.kind = "Pod"
        do.json.metadata.name = "{{ worker }}-925323735"
        do.json.spec.nodeName = "{{ worker }}"
        do.json.spec.containers = [{ name = "a", image = "a", resources.limits."a.example/gpu" = 5 }]
        [[steps]]
        check = true"#;
    sandbox.write("own.toml", scenario);
    cluster.run(&sandbox, "--settle 0 -s ./own.toml").passes();
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_paused_scheduler_is_unreachable() {
    let (cluster, sandbox) = (Cluster::start(&[]), Sandbox::new());
    kill(cluster.scheduler, Signal::SIGSTOP).unwrap();
    let done = cluster.run(&sandbox, "--timeout 1s --set probe_timeout=1s a.example/gpu=4");
    done.fails_with(&[
        "resource=a.example/gpu layer=scheduler status=UNREACHABLE injected=4 observed=<none>",
    ]);
    let evidence = done.cell("a.example/gpu", "scheduler")["evidence"]["text"].to_string();
    assert!(evidence.contains("the scheduler did not look at the pod"), "{evidence}");
}

#[test]
#[ignore = "needs Kubernetes"]
fn all_is_labelled_and_goes_when_the_run_is_killed() {
    let cluster = Cluster::start(&[]);
    let before = cluster.contents();
    // The probe pods then stay until the signal comes.
    kill(cluster.scheduler, Signal::SIGSTOP).unwrap();
    for (is_command, signal) in
        [(true, Signal::SIGKILL), (false, Signal::SIGKILL), (true, Signal::SIGINT)]
    {
        let sandbox = Sandbox::new();
        let mut command = cluster.command(&sandbox, "--set probe_timeout=59s a.example/gpu=4");
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("there is a probe pod", || !cluster.list("pods").is_empty());

        let ours = cluster.list("nodes,leases,pods --selector=resverify/run");
        assert_eq!(cluster.contents().len(), before.len() + ours.len());
        let [node, _lease, pod] = &ours[..] else { panic!("{ours:?}") };
        let id = &node["metadata"]["labels"]["resverify/run"];
        assert_eq!(node["metadata"]["name"], format!("resverify-{}", id.as_str().unwrap()));
        let taint = json!({ "key": "resverify/run", "value": id, "effect": "NoSchedule" });
        assert!(node["spec"]["taints"].as_array().unwrap().contains(&taint), "{node}");
        assert_eq!(pod["spec"]["nodeSelector"], json!({ "resverify/run": id }));

        let id = child.id();
        let orchestrator = fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap();
        let victim = if is_command { id.to_string() } else { orchestrator };
        kill(Pid::from_raw(victim.trim().parse().unwrap()), signal).unwrap();
        assert!(!child.wait().unwrap().success());
        eventually("the run's processes are gone", || sandbox.processes().is_empty());
        assert_eq!(cluster.contents(), before, "after {signal}");
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn the_documented_permissions_are_enough_in_a_strict_namespace() {
    let cluster = Cluster::start(&["--set", "apiserver_flags=--authorization-mode=RBAC"]);
    let sandbox = Sandbox::new();
    let admin = fs::read_to_string(cluster.sandbox.path("run/kubeconfig")).unwrap();
    let user = admin.replace("      token:", "      as: resverify-user\n      token:");
    sandbox.write("kubeconfig", user);
    let args = "--settle 0 --set namespace=resverify a.example/gpu=4";
    cluster.run(&sandbox, args).errs_with("permission to delete nodes");

    let page = fs::read_to_string(repository("docs/kubernetes-live.md")).unwrap();
    cluster.create(page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap());
    cluster.create(
        "apiVersion: v1\nkind: LimitRange\nmetadata: { name: usual, namespace: resverify }\n\
         spec: { limits: [{ type: Container, default: { cpu: 1, memory: 1Gi } }] }",
    );
    cluster.run(&sandbox, &format!("{args} -s rejoin")).passes();

    // The Lease is renewed too.
    let steps = "steps = [{ worker = 'join' }, { inject = 'given' }, { check = true },
        { expect = { reply.run = ['kubectl', '--context=resverify', '--namespace=kube-node-lease', 'get',
            'leases/{{ worker }}', '--output=jsonpath={.metadata.managedFields[*].manager}',
            '--show-managed-fields'], matches = ['kubectl-patch'] }, timeout = '1m' }]";
    sandbox.write("own.toml", steps);
    cluster.run(&sandbox, &format!("{args} -s ./own.toml")).passes();

    // A pod that may not be made says nothing of what fits.
    cluster.kubectl("--namespace=resverify create quota none --hard=pods=0");
    cluster.kubectl(
        r#"--namespace=resverify patch quota none --subresource=status --type=merge --patch={"status":{"hard":{"pods":0},"used":{"pods":0}}}"#,
    );
    cluster.run(&sandbox, args).errs_with("exceeded quota");
}

#[test]
#[ignore = "needs Kubernetes"]
fn it_warns_where_its_node_could_stall_the_autoscaler() {
    let (cluster, sandbox) = (Cluster::start(&[]), Sandbox::new());
    for (name, id, warns) in [("a", "aws:///eu-west-1a/i-0a", false), ("g", "gce://p/z/g", true)] {
        cluster.create(&format!(
            "{{apiVersion: v1, kind: Node, metadata: {{name: {name}}}, spec: {{providerID: '{id}'}}}}"
        ));
        let done = sandbox.finish(cluster.command(&sandbox, "--settle 0 example.com/gpu=1"));
        assert_eq!(done.passes().stderr.contains("cluster-autoscaler may not scale up"), warns);
    }
}
