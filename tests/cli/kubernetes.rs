//! The default run and the scenarios, on a real Kubernetes control plane.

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
fn rounded_and_capped_quantities_are_blamed_where_they_change() {
    let done =
        run("-t kubernetes cpu=0.0001 memory=0.1Gi ephemeral-storage=1000E hugepages-2Mi=16Ei");
    for (resource, layer, observed) in [
        ("cpu", "apiserver", "1m"),
        ("memory", "scheduler", "107374183"),
        ("ephemeral-storage", "apiserver", "1"),
        ("hugepages-2Mi", "apiserver", "9223372036854775807"),
    ] {
        let cell = done.exits(1).cell(resource, layer);
        assert_eq!((&cell["observed"], &cell["lost_here"]), (&observed.into(), &true.into()));
    }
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
fn more_workers_than_one_reply_of_etcd_holds_pass() {
    let long_names = (1..=20).map(|number| format!("{}.example.com/x{number}=1", "a".repeat(200)));
    let values = long_names.collect::<Vec<_>>().join(" ");
    run(&format!("-t kubernetes --workers 500 {values}")).passes().prints("resources=10000 ");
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

#[test]
#[ignore = "needs Kubernetes"]
fn the_scenarios_pass_for_several_workers() {
    for name in [
        "update",
        "remove",
        "rejoin",
        "restart",
        "reconfigure",
        "converge",
        "bad-rollout",
        "failover",
    ] {
        run(&format!("-t kubernetes -s {name} --workers 2")).passes();
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn after_etcd_is_wiped_the_scheduler_keeps_the_old_value() {
    let done = run("-t kubernetes -s etcd-wipe --timeout 5s cpu=2");
    done.fails_with(&[
        "resource=cpu layer=scheduler status=MISMATCH injected=3 observed=2000 step=7",
        "resource=cpu layer=controller-manager status=UNREACHABLE injected=3 observed=<none> step=7",
    ]);
    assert_eq!(done.cell("cpu", "scheduler")["lost_here"], true);
}

/// A scheduler that is the real one, but for `flags` after its arguments.
fn run_with_last_flags(flags: &str, args: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    let own = sandbox.write("own", format!("#!/bin/sh\nexec kube-scheduler \"$@\" {flags}\n"));
    std::fs::set_permissions(own, std::fs::Permissions::from_mode(0o755)).unwrap();
    let args = format!("-t kubernetes --set scheduler=./own --timeout 5s {args}");
    sandbox.run(args.split(' ')).exits(1).failures().into_iter().map(String::from).collect()
}

#[test]
#[ignore = "needs Kubernetes"]
fn bad_rollout_fails_if_the_setting_is_ignored() {
    assert_eq!(
        run_with_last_flags("--kube-api-burst=100", "-s bad-rollout"),
        ["expect=\"the exit of scheduler.2\" status=UNMET detail=\"it is still running\" step=6"]
    );
}

#[test]
#[ignore = "needs Kubernetes"]
fn reconfigure_fails_if_the_configuration_is_ignored() {
    let failures = run_with_last_flags("--config=", "-s reconfigure");
    assert!(
        matches!(&failures[..], [line] if line.contains("GET /configz") && line.ends_with("step=10")),
        "{failures:?}"
    );
}

#[test]
#[ignore = "needs Kubernetes"]
fn failover_fails_if_both_schedulers_lead() {
    let failures = run_with_last_flags("--leader-elect-resource-name=lease-$$", "-s failover");
    assert!(
        matches!(&failures[..], [line] if line.contains("saw 1 of 0") && line.ends_with("step=6")),
        "{failures:?}"
    );
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_scheduler_that_is_still_starting_survives_the_first_look() {
    let sandbox = Sandbox::new();
    let restart = "{ restart = 'scheduler', ready = false }";
    let steps = format!(
        "steps = [{{ worker = 'join' }}, {restart}, {{ inject = 'given' }}, {restart}, {{ check = true }}]"
    );
    sandbox.write("early.toml", steps);
    let done = sandbox.run(["-t", "kubernetes", "-s", "early.toml"]);
    assert!(!done.passes().read("history.jsonl").contains("no answer within"), "{done}");
}

#[test]
#[ignore = "needs Kubernetes"]
fn jobs_and_workers_come_back_under_their_names() {
    let sandbox = Sandbox::new();
    let steps = "workers = 2
        set = { used = true, watch_cache = true }
        steps = [
            { worker = 'join' }, { inject = 'given' },
            { place = 'Big_job', takes = ['cpu=500m', 'memory=1Gi', 'example.com/gpu=2'] },
            { place = 'small', takes = ['memory=1'], only = [1] }, { check = true },
            { worker = 'leave', only = [2] }, { finish = 'Big_job' }, { check = true },
            { worker = 'join', only = [2] }, { inject = 'next' },
            { place = 'Big_job', takes = ['memory=2Ki'] }, { check = true, only = [1] },
        ]";
    sandbox.write("jobs.toml", steps);
    let done = sandbox.run(["-t", "kubernetes", "-s", "jobs.toml"]);
    done.passes().prints("layers_checked=6");
    assert_eq!(done.cell("memory", "used")["observed"], "2049");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_stalled_link_keeps_values_from_its_own_layer_alone() {
    for (link, behind) in
        [("scheduler-apiserver", "scheduler"), ("manager-apiserver", "controller-manager")]
    {
        let sandbox = Sandbox::new();
        let steps = format!(
            "steps = [{{ worker = 'join' }}, {{ inject = ['cpu=1'] }}, {{ check = true }},
                {{ stall = '{link}' }}, {{ inject = ['cpu=2'] }}, {{ heal = '{link}' }},
                {{ check = true }}, {{ stall = '{link}' }}, {{ inject = ['cpu=3'] }},
                {{ check = true, timeout = '3s' }}]"
        );
        sandbox.write("stall.toml", steps);
        let done = sandbox.run(["-t", "kubernetes", "-s", "stall.toml"]);
        let is_behind =
            |line: &str| line.contains(&format!("layer={behind} ")) && line.ends_with("step=10");
        assert!(matches!(done.exits(1).failures()[..], [line] if is_behind(line)), "{done}");
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn without_the_managers_layer_a_worker_joins_during_faults() {
    let sandbox = Sandbox::new();
    let steps = "steps = [{ lag = 'apiserver-etcd', by = '1ms' }, { pause = 'scheduler' },
        { pause = 'controller-manager' }, { worker = 'join' }, { inject = 'given' },
        { resume = 'controller-manager' }, { resume = 'scheduler' },
        { check = true, throughout = true }]";
    sandbox.write("paused.toml", steps);
    let done = sandbox.run(["-t", "kubernetes", "-s", "paused.toml", "--set=manager=false"]);
    done.passes().prints("layers_checked=3");
}
