//! A real Slurm: its values, its scenarios and losses, and its isolation.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{BINARY, Done, Sandbox, run};

/// What the run sent, without the node's name and address.
fn commands(done: &Done) -> Vec<String> {
    let is_plain = |word: &&str| !word.starts_with("Node") && *word != "State=CLOUD";
    let plain = |line: &str| line.split(' ').skip(1).filter(is_plain).collect::<Vec<_>>().join(" ");
    done.read("logs/scontrol.log").lines().map(plain).collect()
}

fn run_steps(steps: &str) -> (Sandbox, Done) {
    let sandbox = Sandbox::new();
    sandbox.write("own.toml", format!("steps = [{{ worker = 'join' }}, {steps}]"));
    let done = sandbox.run(["-t", "slurm", "-s", "./own.toml"]);
    (sandbox, done)
}

/// Longer than a socket's path may be, with what slurm.conf and a shell give a meaning to.
fn odd_path() -> String {
    format!("déjà vu #1 %h \"$x\\ 日本 {}/", "x".repeat(200)).repeat(6)
}

#[test]
#[ignore = "needs Slurm"]
fn the_default_values_pass_at_three_layers() {
    let done = run("-t slurm");
    done.passes().prints("resources=7 layers_checked=3");
    let widget = |layer| done.cell("widget", layer)["observed"].clone();
    assert_eq!(["controller", "scheduler", "api"].map(widget), ["2K", "2048", "2K"]);
}

#[test]
#[ignore = "needs Slurm"]
fn every_node_field_passes() {
    let done = run("-t slurm --workers 2 CPUs=24 Boards=2 Sockets=4 CoresPerSocket=3 \
         ThreadsPerCore=2 CoreSpecCount=1 RealMemory=16000 MemSpecLimit=1000 TmpDisk=0");
    done.passes();
    assert_eq!(done.cell("RealMemory", "scheduler")["status"], "MATCH");
}

#[test]
#[ignore = "needs Slurm"]
fn an_undeclared_name_fails_without_waiting_for_the_timeout() {
    run("-t slurm --timeout 1h CPUs=4 nope=3").fails_with(&[
        "resource=nope layer=controller status=MISMATCH injected=3 observed=",
        "resource=nope layer=scheduler status=MISMATCH injected=3 observed=",
        "resource=nope layer=api status=MISMATCH injected=3 observed=",
    ]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_declared_name_passes_even_if_a_field_has_it_too() {
    run("-t slurm --set gres=nope,cores,State nope=3 cores=5 State=6").passes();
}

#[test]
#[ignore = "needs Slurm"]
fn a_corrected_count_is_a_mismatch() {
    run("-t slurm CPUs=7 Sockets=2 CoresPerSocket=2 ThreadsPerCore=2").fails_with(&[
        "resource=CPUs layer=controller status=MISMATCH injected=7 observed=8",
        "resource=CPUs layer=scheduler status=MISMATCH injected=7 observed=>7",
        "resource=CPUs layer=api status=MISMATCH injected=7 observed=8",
    ]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_count_that_is_no_number_is_rejected() {
    run("-t slurm CPUs=abc").fails_with(&[
        "resource=CPUs layer=injection status=REJECTED detail=\"rejected: Failed to parse nodeline\"",
    ]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_weight_is_not_checked_at_the_scheduler() {
    let done = run("-t slurm Weight=7");
    let status = |layer| done.passes().cell("Weight", layer)["status"].clone();
    assert_eq!(["controller", "scheduler", "api"].map(status), ["MATCH", "NOT_CHECKED", "MATCH"]);
}

#[test]
#[ignore = "needs Slurm"]
fn two_hundred_workers_pass() {
    run("-t slurm --workers 200 --settle 0").passes().prints("resources=1400 ");
}

#[test]
#[ignore = "needs Slurm"]
fn a_probe_that_fails_is_no_answer() {
    let sandbox = Sandbox::new();
    // The value fits, and the question about the next one is lost.
    let script = "#!/bin/sh\ncase $* in *=5) echo 'Socket timed out' >&2; exit 1;; esac\nexec sbatch \"$@\"\n";
    fs::set_permissions(sandbox.write("own", script), fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.run("-t slurm --set sbatch=./own --timeout 200ms CPUs=4".split(' ')).fails_with(&[
        "resource=CPUs layer=scheduler status=UNREACHABLE injected=4 observed=<none>",
    ]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_that_asks_for_several_values_needs_each_of_them() {
    for (name, flag) in [
        ("CPUs", "task="),
        ("RealMemory", "mem="),
        ("TmpDisk", "tmp="),
        ("gpu:a100", "a100:"),
        ("widget", "widget:"),
    ] {
        let sandbox = Sandbox::new();
        // It asks for ten times as much of one, as if the scheduler held a tenth.
        let script =
            format!("#!/bin/sh\nexec sbatch $(echo \"$@\" | sed -E 's/{flag}[0-9]+/&0/')\n");
        fs::set_permissions(sandbox.write("own", script), fs::Permissions::from_mode(0o755))
            .unwrap();
        let done = sandbox.run("-t slurm --set sbatch=./own --timeout 0".split(' '));
        let [failure] = done.exits(1).failures()[..] else { panic!("{done}") };
        assert!(
            failure.starts_with(&format!("resource={name} layer=scheduler status=MISMATCH")),
            "{done}"
        );
    }
}

#[test]
#[ignore = "needs Slurm"]
fn a_later_injection_sends_no_more_than_it_must() {
    let (_sandbox, done) = run_steps(
        "{ inject = ['CPUs=4', 'gpu=1', 'widget=2', 'Features=a', 'Weight=3'] },
         { inject = ['Weight=4'] }, { inject = ['CPUs=4', 'gpu=5'] }, { check = true },
         { inject = ['CPUs=6'] }, { check = true }",
    );
    let replacement = "create CPUs=6 Gres=gpu:5,widget:2 Features=a Weight=4";
    assert_eq!(
        commands(done.passes()),
        [
            "create CPUs=4 Gres=gpu:1,widget:2 Features=a Weight=3",
            "update Weight=4",
            "update Gres=gpu:5,widget:2",
            replacement,
            "delete",
            replacement,
        ]
    );
}

#[test]
#[ignore = "needs Slurm"]
fn a_refused_injection_leaves_the_node_as_it_was() {
    let (_sandbox, done) = run_steps(
        "{ inject = ['CPUs=4', 'Weight=3'] }, { inject = ['CPUs=abc'], rejected = ['CPUs'] },
         { inject = ['Weight=-1'], rejected = ['Weight'] }, { check = true }",
    );
    assert_eq!(done.passes().cell("CPUs", "controller")["observed"], "4");
}

#[test]
#[ignore = "needs Slurm"]
fn a_node_that_holds_nothing_takes_values_again() {
    let (_sandbox, done) = run_steps(
        "{ inject = ['gpu=4'] }, { remove = ['gpu'] }, { inject = ['gpu=5'] }, { check = true }",
    );
    done.passes();
}

#[test]
#[ignore = "needs Slurm"]
fn features_that_are_available_but_not_active_do_not_match() {
    let (_sandbox, done) = run_steps(
        "{ inject = ['Features=a,b'] },
         { do.run = ['scontrol', 'update', 'NodeName={{ worker }}', 'ActiveFeatures='] },
         { check = true }",
    );
    done.fails_with(&[
        "resource=Features layer=controller status=MISMATCH injected=a,b observed=a,b|",
        "resource=Features layer=api status=MISMATCH injected=a,b observed=a,b|",
    ]);
}

#[test]
#[ignore = "needs Slurm"]
fn the_shipped_scenarios_pass() {
    let done = run("-t slurm -s all --workers 2");
    for scenario in ["update", "remove", "rejoin", "restart"] {
        done.passes().says(&format!("{scenario}: PASS"));
    }
}

#[test]
#[ignore = "needs Slurm"]
fn a_restart_undoes_an_update_of_the_weight() {
    run("-t slurm -s weight-after-restart").fails_with(&[
        "resource=Weight layer=controller status=MISMATCH injected=50 observed=7 step=6",
        "resource=Weight layer=api status=MISMATCH injected=50 observed=7 step=6",
    ]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_node_turns_unusable_after_a_restart() {
    run("-t slurm -s unusable-after-restart").fails_with(&[
        "resource=CPUs layer=scheduler status=MISMATCH injected=4 observed=<4 step=6",
    ]);
}

#[test]
#[ignore = "needs Slurm"]
fn power_saving_keeps_a_node_usable_after_a_restart() {
    run("-t slurm -s unusable-after-restart --set power_saving=true").passes();
}

#[test]
#[ignore = "needs Slurm"]
fn a_crash_loses_an_update() {
    run("-t slurm -s update-before-crash").fails_with(&[
        "resource=gpu layer=controller status=MISMATCH injected=6 observed=4 step=7",
        "resource=gpu layer=scheduler status=MISMATCH injected=6 observed=<6 step=7",
        "resource=gpu layer=api status=MISMATCH injected=6 observed=4 step=7",
    ]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_crash_brings_a_deleted_node_back() {
    run("-t slurm -s delete-before-crash").fails_with(&[
        "resource=CPUs layer=controller status=MISMATCH injected=<none> observed=4 step=6",
        "resource=CPUs layer=scheduler status=MISMATCH injected=<none> observed=>0 step=6",
        "resource=CPUs layer=api status=MISMATCH injected=<none> observed=4 step=6",
    ]);
}

#[test]
#[ignore = "needs Slurm"]
fn an_undeclared_update_is_blamed_on_the_scheduler_alone() {
    run("-t slurm -s undeclared-update")
        .fails_with(&["resource=nope layer=scheduler status=MISMATCH injected=1 observed= step=5"]);
    run("-t slurm -s undeclared-update --set gres=gpu,nope").passes();
}

#[test]
#[ignore = "needs Slurm"]
fn a_restart_frees_memory_that_was_set_aside() {
    run("-t slurm -s restart --timeout 1s RealMemory=16000 MemSpecLimit=1000").fails_with(&[
        "resource=RealMemory layer=scheduler status=MISMATCH injected=16000 observed=>16000 step=5",
        "resource=MemSpecLimit layer=controller status=MISMATCH injected=1000 observed= step=5",
    ]);
}

#[test]
#[ignore = "needs Slurm"]
fn an_injection_that_ends_the_controller_is_an_error() {
    let done = run("-t slurm gpu=4 gpu:a100=5");
    let log = done.errs_with("injection did not produce a result").read("logs/controller.log");
    assert!(log.contains("have a type while others do not"), "{log}");
}

#[test]
#[ignore = "needs Slurm"]
fn any_directory_will_do_and_can_be_used_again() {
    let sandbox = Sandbox::new();
    // The second run's values would be unproven if it found the first one's node.
    for _ in 0..2 {
        sandbox.resverify(["-t", "slurm", "--dir", &odd_path()]).passes();
    }
}

#[test]
#[ignore = "needs root"]
fn an_ordinary_user_can_run_it() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command_as_nobody();
    command.env("PATH", "/usr/bin:/bin");
    command.args(["-t", "slurm", "-s", "restart", "--dir", &odd_path()]);
    sandbox.finish(command).passes();
}

#[test]
#[ignore = "needs Slurm"]
fn the_machines_network_and_settings_are_not_used() {
    let sandbox = Sandbox::new();
    let foreign = sandbox.write("foreign.conf", "Nonsense=1\n");
    let mut command = sandbox.command(BINARY);
    command.env("SLURM_CONF", foreign).env("SBATCH_PARTITION", "foreign");
    command.args(["-t", "slurm", "--dir", "run", "--keep-running"]);
    let done = sandbox.done(command.output().unwrap());
    let network = |process: &str| fs::read_link(format!("/proc/{process}/ns/net")).unwrap();
    let instances = done.passes().verdict()["instances"].clone();
    for instance in [&instances[0], &instances[1]] {
        assert_ne!(network(&instance["pid"].to_string()), network("self"));
    }
    sandbox.resverify(["stop", "run"]).exits(0);
}

#[test]
#[ignore = "needs Slurm"]
fn nothing_starts_where_no_namespace_can_be_made() {
    let sandbox = Sandbox::new();
    // The limit is that of the new user namespace alone.
    let script = "echo 0 >/proc/sys/user/max_net_namespaces && exec \"$0\" -t slurm --dir run";
    let mut command = sandbox.command("unshare");
    command.args(["--user", "--map-root-user", "sh", "-c", script, BINARY]);
    let done = sandbox.finish(command);
    done.errs_with("only in a private network namespace, and none can be made");
    assert!(!done.read("history.jsonl").contains("instance_started"));
}

#[test]
fn text_that_scontrol_would_take_for_more_is_refused() {
    for pair in ["CPUs=4 State=DOWN", "gpu=1,widget:2", "a,b=1", "Features=a b", "gpu=[1-2]"] {
        Sandbox::new().run(["-t", "slurm", pair]).is_refused("this target cannot carry");
    }
}

#[test]
fn a_count_that_could_be_echoed_but_not_probed_is_refused() {
    run("-t slurm gpu=1Ki").is_refused("this target cannot carry `gpu=1Ki`");
}

#[test]
fn a_missing_program_comes_with_how_to_get_it() {
    let sandbox = Sandbox::new();
    sandbox
        .resverify(["-t", "slurm", "--set", "slurmctld=no-such-slurmctld"])
        .errs_with("no-such-slurmctld not found on PATH")
        .says("apt-get install slurmctld");
}
