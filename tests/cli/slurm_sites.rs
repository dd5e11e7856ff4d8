//! Slurm as sites have it: its newer versions, and node lines in all their spellings.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{Done, Sandbox, run};

const NODE_LINES: [&str; 4] = [
    "CPUs=2 Boards=1 SocketsPerBoard=1 CoresPerSocket=2 ThreadsPerCore=1",
    "CPUS=8 boards=2 SocketsPerBoard=2 CoresPerSocket=2 ThreadsPerCore=2 realmemory=9",
    "Procs=12 Feature=CPU_GEN:SKX,intel vram:no_consume=141G",
    "Gres=gpu:1g.10gb+me:1(S:0-1),shard:4",
];

/// Runs `-t slurm` with the programs of 24.11.
fn run_new(args: &str) -> Done {
    let name = "RESVERIFY_TEST_NEW_SLURM";
    let folder = std::env::var(name).expect(name);
    let set = ["slurmctld", "slurmrestd", "scontrol", "sbatch"]
        .map(|it| format!("--set={it}={folder}/{it}"));
    run(&format!("-t slurm {} {args}", set.join(" ")))
}

#[test]
#[ignore = "needs Slurm 22.05 and 24.11, and root"]
fn node_lines_pass_as_sites_write_them() {
    for line in NODE_LINES {
        let args = format!("--set declare_all=true --workers 2 {line} Weight=3");
        for done in [run(&format!("-t slurm {args}")), run_new(&args)] {
            let cells = done.passes().verdict()["cells"].clone();
            let checked = |cell: &&serde_json::Value| cell["status"] == "MATCH";
            let names = |cells: Vec<&serde_json::Value>| {
                std::collections::BTreeSet::from_iter(
                    cells.iter().map(|it| it["resource"].to_string()),
                )
            };
            let cells = cells.as_array().unwrap();
            assert_eq!(
                names(cells.iter().filter(checked).collect()),
                names(cells.iter().collect())
            );
        }
    }
}

#[test]
#[ignore = "needs Slurm 24.11, and root"]
fn on_24_11_all_scenarios_pass_at_three_layers() {
    let done = run_new("");
    assert_eq!(done.passes().verdict()["instances"][0]["program"]["version"], "24.11.5");
    assert_eq!(done.cell("Features", "api")["observed"], "a,b");
    run_new("-s all --workers 2").passes();
    run_new("CPUs=7 Sockets=2 CoresPerSocket=2 ThreadsPerCore=2")
        .exits(1)
        .prints("resource=CPUs layer=api status=MISMATCH injected=7 observed=8");
}

#[test]
#[ignore = "needs Slurm 24.11, and root"]
fn on_24_11_a_refused_injection_leaves_the_node_as_it_was() {
    let sandbox = Sandbox::new();
    let steps = "steps = [{ worker = 'join' }, { inject = ['CPUs=4', 'gpu=3'] },
        { inject = ['CPUs=abc'], rejected = ['CPUs'] }, { check = true }]";
    run_new(&format!("-s {}", sandbox.write("own.toml", steps).display())).passes();
}

#[test]
fn a_field_that_is_no_amount_is_refused() {
    run("-t slurm CPUs=2 Port=6818").is_refused("fields of a node that are no amounts");
    run("-t slurm gres=gpu:4,fpga").is_refused("each item of Gres needs its count");
    run("-t slurm vram=1 vram:no_consume=2").is_refused("both with and without no_consume");
    run("-t slurm CPUs=2 procs=4").is_refused("`CPUs` is given twice");
}

#[test]
#[ignore = "needs Slurm"]
fn doctor_tells_the_truth_about_a_version() {
    let doctor = |version: &str| {
        let sandbox = Sandbox::new();
        let program = sandbox.write("own", format!("#!/bin/sh\necho slurm {version}\n"));
        fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
        sandbox.resverify("doctor slurm --set slurmctld=./own --set slurmrestd=./own".split(' '))
    };
    doctor("21.08.5")
        .exits(1)
        .prints("slurm: not ready\n  controller cannot be started in version 21.08.5");
    assert_eq!(doctor("24.11.5").exits(0).stdout, "slurm: ready\n");
    doctor("26.05.5").exits(0).prints("slurm: ready, but not at every layer\n  api is left out");
}
