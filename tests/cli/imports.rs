//! `--from` with a cluster's own description. `testdata/imports/README.md` says how each was made.

use std::fs;

use crate::support::{Done, Sandbox, repository};

fn input(name: &str) -> String {
    fs::read_to_string(repository("testdata/imports").join(name)).unwrap()
}

/// What `target` would inject for `file`: a line for each worker, of its name and its values.
fn import(target: &str, file: impl AsRef<[u8]>) -> (Vec<String>, Done) {
    let sandbox = Sandbox::new();
    let own = fs::read_to_string(repository("harness").join(target).join("target.toml")).unwrap();
    let mut own: toml::Table = own.parse().unwrap();
    own.retain(|key, _| ["import", "aliases", "allow"].contains(&key));
    let rest = r#"
        vars.declare_all.default = false
        worker.inject = { write = "{{ worker }}.txt", text = "{{ values | dictsort | map('join', '=') | join(' ') }}" }
        layers = [{ name = "any", poll.run = ["true", "{{ worker }}", "{{ resource }}"] }]"#;
    own.extend(rest.parse::<toml::Table>().unwrap());
    sandbox.write("nodes", file);
    let steps = "{ worker = 'join' }, { inject = 'given' }, { check = true }";
    let done = sandbox.run_target(&own.to_string(), steps, "--from nodes --timeout 1ms");
    let files = glob::glob(&format!("{}/*.txt", done.dir.display())).unwrap().flatten();
    let line = |path: std::path::PathBuf| {
        format!("{} {}", path.file_stem().unwrap().display(), fs::read_to_string(&path).unwrap())
    };
    (files.map(line).collect(), done)
}

const GPU: &str =
    "gpu-1.example.com cpu=63500m hugepages-1Gi=0 memory=527946524Ki nvidia.com/gpu=8 pods=110";
const SMALL: &str = "small cpu=2 memory=4Gi pods=58";

#[test]
fn each_form_that_kubectl_prints_gives_the_same_workers() {
    for name in ["nodes.json", "nodes.yaml", "describe.txt"] {
        let windows = format!("\u{feff}{}", input(name).replace('\n', "\r\n"));
        let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
        for file in [input(name).into_bytes(), windows.into_bytes(), utf16] {
            let (workers, done) = import("kubernetes", file);
            assert_eq!(workers, [GPU, SMALL], "{name}\n{done}");
            done.says("nodes: read 2 worker(s) as ").says("nodes: left out: ");
            done.says("nodes: left out, as they have no values: unregistered\n");
        }
    }
}

#[test]
fn one_node_or_its_allocatable_lines_will_do() {
    assert_eq!(import("kubernetes", input("node.yaml")).0, [SMALL]);
    let lines = "Allocatable:\n  cpu:     2\n  memory:  4Gi";
    assert_eq!(import("kubernetes", lines).0, ["resverify-worker cpu=2 memory=4Gi"]);
}

#[test]
fn a_description_that_is_cut_off_is_refused() {
    let json = input("nodes.json");
    import("kubernetes", &json[..json.len() / 2]).1.is_refused("not valid JSON");
}

#[test]
fn an_ordinary_values_file_is_still_read() {
    assert_eq!(import("kubernetes", "w1: {cpu: 4}").0, ["w1 cpu=4"]);
    assert_eq!(import("slurm", "procs=4\n").0, ["resverify-worker CPUs=4"]);
}

#[test]
fn node_lines_take_ranges_defaults_and_any_spelling() {
    let (workers, done) = import("slurm", input("slurm.conf"));
    let gpu = "CoresPerSocket=8 CPUs=16 Features=CPU_GEN:SKX,ib gpu:a100=4 RealMemory=191000 \
               Sockets=2 ThreadsPerCore=2 vram:no_consume=80G";
    let plain = "CPUs=8 RealMemory=64000";
    assert_eq!(
        workers,
        [
            format!("c09 {plain}"),
            format!("c10 {plain}"),
            format!("g1 {gpu}"),
            "login CPUs=4 RealMemory=32000".into()
        ]
    );
    done.says("read 4 worker(s) as `NodeName=` lines").says("left out: State and NodeAddr\n");
}

#[test]
fn a_nodes_own_list_replaces_the_whole_default() {
    let lines = "NodeName=DEFAULT CPUs=8 Gres=gpu:a100:4,fpga:1\nNodeName=\"a\" gres=gpu:v100:2\n\
                 NodeName=b Gres=\"\"\nNodeName=DEFAULT Gres=fpga:3\nNodeName=c";
    assert_eq!(import("slurm", lines).0, ["a CPUs=8 gpu:v100=2", "b CPUs=8", "c CPUs=8 fpga=3"]);
}

#[test]
fn what_slurms_programs_print_is_read() {
    let machine =
        "vm Boards=1 CoresPerSocket=2 CPUs=2 RealMemory=24102 SocketsPerBoard=1 ThreadsPerCore=1";
    assert_eq!(import("slurm", input("slurmd-C.txt")).0, [machine]);
    let shown = [
        "n1 Boards=1 CoresPerSocket=4 CPUs=8 Features=a,b gpu:a100=4 RealMemory=16000 Sockets=2 \
         ThreadsPerCore=1 TmpDisk=0 Weight=7 widget=2K",
        "n2 Boards=1 CoresPerSocket=1 CPUs=2 RealMemory=1 Sockets=2 ThreadsPerCore=1 TmpDisk=0 Weight=1",
    ];
    for name in ["scontrol-22.05.txt", "scontrol-24.11.txt", "scontrol-oneliner-26.05.txt"] {
        let (workers, done) = import("slurm", input(name));
        assert_eq!(workers, shown, "{name}\n{done}");
        done.says("as the output of `scontrol show node`").says("State");
    }
}

#[test]
fn a_mistake_names_the_file_and_the_node() {
    for (lines, message) in [
        (
            "NodeName=a CPUs=1\nNodeName=b CPUs=1\nNodeName=a CPUs=2",
            "nodes: `a` is described twice",
        ),
        ("NodeName=n[1-3 CPUs=1", "nodes: `n[1-3` is no list of names"),
        ("NodeName=a Features=\"x y\"", "nodes: a: this target cannot carry `Features=x y`"),
        ("NodeName=DEFAULT CPUs=1", "nodes: it has only defaults"),
    ] {
        import("slurm", lines).1.is_refused(message);
    }
}

#[test]
#[ignore = "needs Slurm and Kubernetes"]
fn imported_nodes_pass_on_the_real_systems() {
    for (target, name, count) in [
        ("slurm", "slurm.conf", 14),
        ("slurm", "scontrol-24.11.txt", 19),
        ("slurm", "slurmd-C.txt", 6),
        ("kubernetes", "nodes.json", 8),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("nodes", input(name));
        sandbox
            .run(["-t", target, "--from", "nodes"])
            .passes()
            .prints(&format!("resources={count} "));
    }
}
