//! Several scenarios, `--matrix` and `--repeat`.

use std::fs;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::support::{BINARY, Done, Sandbox, eventually, repository, run};

const STEPS: &str = "steps = [{ worker = 'join' }, { inject = 'given' }, { check = true }]";
const OWN_VALUES: &str = "steps = [{ worker = 'join' }, { inject = ['pg=7'] }, { check = true }]";

/// One field of each run's `about`.
fn each(done: &Done, field: &str) -> Value {
    let verdict = done.verdict();
    verdict["runs"].as_array().unwrap().iter().map(|run| run["about"][field].clone()).collect()
}

fn files(done: &Done, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(done.dir.join(folder)).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn words(command: &Value) -> Vec<&str> {
    command.as_array().unwrap().iter().skip(1).map(|word| word.as_str().unwrap()).collect()
}

/// `sim`, in the folder `own`, with these scenarios in place of its own.
fn own_target(scenarios: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    let sim = fs::read_to_string(repository("harness/sim/target.toml")).unwrap();
    sandbox.write("own/target.toml", sim.replace("in_all = ", "# in_all = "));
    for (name, text) in scenarios {
        sandbox.write(&format!("own/scenarios/{name}.toml"), text);
    }
    sandbox
}

#[test]
fn a_matrix_makes_every_combination_and_one_failure_fails_it() {
    let done = run("--matrix fault=,scheduler:wrap --matrix interval=1,2 mem=1.5 --grace 50ms");
    let failure = "resource=mem layer=scheduler status=MISMATCH injected=1.5 observed=1";
    done.fails_with(&[
        &format!("{failure} run=fault-scheduler-wrap_interval-1"),
        &format!("{failure} run=fault-scheduler-wrap_interval-2"),
    ]);
    assert_eq!(each(&done, "setting")[1], json!({"fault": "", "interval": "2"}));
    assert!(done.read("fault-empty_interval-2/scheduler.conf").contains("interval = 2"));

    let commands = each(&done, "command");
    let alone = "--set fault=scheduler:wrap --set interval=2 --grace 50ms mem=1.5";
    assert_eq!(words(&commands[3]).join(" "), alone);
    run(alone).fails_with(&[failure]);
}

#[test]
fn repeat_keeps_a_failing_run_whole_and_of_a_passing_one_its_history() {
    let sandbox = Sandbox::new();
    let once = "[[steps]]\nexpect = { reply.run = ['sh', '-c', 'mkdir ../flag'], status = 0 }\ntimeout = '500ms'";
    sandbox.write("once.toml", once);
    sandbox.write("run/round-1/notes.txt", "mine");
    let done = sandbox.run(["-s", "once.toml", "--repeat", "2"]);
    assert!(done.exits(1).failures()[0].ends_with(" run=round-2"), "{done}");
    assert_eq!(each(&done, "round"), json!([1, 2]));
    assert_ne!(each(&done, "id")[0], each(&done, "id")[1]);
    let mut kept = files(&done, "round-1");
    kept.sort();
    assert_eq!(kept, ["history.jsonl", "notes.txt"]);
    assert!(!done.read("report.html").contains("round-1/report.html"));
    assert!(files(&done, "round-2").contains(&"logs".into()));
}

#[test]
fn all_is_the_default_scenario_and_those_in_all_and_values_go_to_those_that_take_them() {
    let outside = format!("in_all = false\n{STEPS}");
    let sandbox = own_target(&[("a", STEPS), ("b", OWN_VALUES), ("c", &outside)]);
    let done = sandbox.run("-t own -s all -s a mem=3 --settle 0".split(' '));
    assert_eq!(each(done.passes(), "name"), json!(["default", "a", "b"]));
    let commands = each(&done, "command");
    assert_eq!(words(&commands[1]).join(" "), "-t own -s a --settle 0s mem=3");
    assert_eq!(words(&commands[2]).join(" "), "-t own -s b --settle 0s");
    assert_eq!(done.verdict()["runs"][1]["cells"][0]["injected"], "3");

    let script = sandbox.resverify("-t own -s all -s c --dry-run".split(' '));
    let titles: Vec<_> = script.stdout.lines().filter(|line| line.starts_with("run ")).collect();
    assert_eq!(titles, ["run default", "run a", "run b", "run c"]);
}

#[test]
fn names_are_short_safe_and_unique() {
    let sandbox = own_target(&[]);
    let target = fs::read_to_string(sandbox.path("own/target.toml")).unwrap();
    sandbox.write("own/target.toml", target + "[vars.x]\ndefault = ''\n");
    for file in ["a/s.toml", "b/s.toml", "...toml"] {
        sandbox.write(file, STEPS);
    }
    let names = |args: &str| -> Vec<String> {
        let done = sandbox.resverify(format!("-t own --dry-run {args}").split(' '));
        let lines = done.exits(0).stdout.lines();
        lines.filter_map(|line| Some(line.strip_prefix("run ")?.into())).collect()
    };
    assert_eq!(names(&format!("--matrix x=../a,{}", "/long".repeat(99))), ["x-1", "x-2"]);
    assert_eq!(names("--matrix x=a/b,a:b"), ["x-1", "x-2"]);
    assert_eq!(names(r"--matrix x=../a\,b,c"), ["x-a-b", "x-c"]);
    assert_eq!(names("-s a/s.toml -s b/s.toml -s ...toml"), ["s", "s-2", "run"]);
    assert_eq!(names("--repeat 10")[8..], ["round-09", "round-10"]);
}

#[test]
fn a_mistake_in_any_run_is_refused_before_the_first_starts() {
    let sandbox = own_target(&[("b", OWN_VALUES)]);
    let target = fs::read_to_string(sandbox.path("own/target.toml")).unwrap();
    sandbox.write("own/target.toml", target + "[vars.key]\ndefault = ''\nsecret = true\n");
    for (args, cause) in [
        ("--matrix fault=,nonsense", "cannot be `nonsense`"),
        ("--matrix faults=a,b", "faults"),
        ("--matrix fault", "VAR=A,B"),
        ("--matrix mode=a,a", "`a` is given twice"),
        ("--matrix mode=a --matrix mode=b", "`--matrix mode` is given twice"),
        ("--matrix key=a,b", "is a secret"),
        ("--repeat 0", "--repeat"),
        ("--repeat 6000 -s all", "limit of 10000 runs"),
        ("--repeat 2 --keep-running", "only a single run"),
        ("-s default -s missing", "missing"),
        ("-s all -s b mem=1", "`b` injects only values of its own"),
    ] {
        sandbox.run(format!("-t own {args}").split(' ')).is_refused(cause);
    }
}

#[test]
fn check_needs_each_planned_run_and_takes_no_other_in_its_place() {
    let sandbox = Sandbox::new();
    let args = ["--repeat", "2", "--settle", "0"];
    let earlier = sandbox.run(args).passes().read("round-2/history.jsonl");
    sandbox.run(args).passes();
    sandbox.resverify(["check", "run/history.jsonl"]).passes();
    sandbox.resverify(["check", "run/round-2"]).passes();
    sandbox.write("run/round-2/history.jsonl", earlier);
    sandbox.resverify(["check", "run"]).errs_with("another run's run=round-2");
    fs::remove_dir_all(sandbox.path("run/round-2")).unwrap();
    sandbox.resverify(["check", "run"]).errs_with("is missing run=round-2");
}

#[test]
fn a_command_that_is_ended_half_way_reports_what_it_has_and_never_passes() {
    for (signal, orchestrator, code) in
        [(Signal::SIGINT, false, 130), (Signal::SIGKILL, false, 137), (Signal::SIGKILL, true, 1)]
    {
        let sandbox = Sandbox::new();
        let hang = "[[steps]]\nexpect = { reply.run = ['sh', '-c', 'touch ../waits; false'], status = 0 }\ntimeout = '1h'";
        sandbox.write("b.toml", STEPS);
        sandbox.write("c.toml", STEPS);
        let args = "-s default -s b.toml -s c.toml --settle 0".split(' ');
        sandbox.run(args.clone()).passes();
        sandbox.write("b.toml", hang);

        let mut command = sandbox.command(BINARY);
        command.args(args).args(["--dir", "run"]).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.spawn().unwrap();
        eventually("the second run waits", || sandbox.path("run/waits").exists());
        let guardian = child.id().cast_signed();
        let is_orchestrator =
            |(pid, line): &(i32, String)| *pid != guardian && line.contains("b.toml");
        let below = sandbox.processes().into_iter().filter(is_orchestrator).map(|(pid, _)| pid);
        // A child that it has only just forked has the same command line.
        let parent_is_guardian = |pid: &i32| {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
            status.contains(&format!("PPid:\t{guardian}\n"))
        };
        let victim = if orchestrator {
            below.into_iter().find(parent_is_guardian).unwrap()
        } else {
            guardian
        };
        kill(Pid::from_raw(victim), signal).unwrap();
        let done = sandbox.done(child.wait_with_output().unwrap());
        eventually("nothing is left", || sandbox.processes().is_empty());

        let again = sandbox.resverify(["check", "run", "--format", "json"]);
        assert_eq!(again.exits(code).stdout, done.read("verdict.json"));
        let verdict = done.verdict();
        let results =
            [&verdict, &verdict["runs"][0], &verdict["runs"][1]].map(|run| &run["result"]);
        assert_eq!(results, ["ERROR", "PASS", "ERROR"]);
        again.prints("1 of 3 runs were not made");
        assert!(!done.dir.join("c/verdict.json").exists());
    }
}

#[test]
fn the_command_of_a_run_repeats_values_that_came_through_a_pipe() {
    for (input, tail) in [("mem=2\npg=3\n", "pg=3"), (r#"{"a":{"mem":2},"b":{"mem":3}}"#, ".json")]
    {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command("sh");
        let script = r#"printf %s "$1" | "$0" run --from - --settle 0 --format json --dir run"#;
        command.args(["-c", script, BINARY, input]);
        let first = sandbox.finish(command).exits(0).verdict();
        let again = words(&first["about"]["command"]);
        assert!(again.last().unwrap().ends_with(tail), "{again:?}");
        let second = sandbox.run(again).passes().verdict();
        let sent = |verdict: &Value| -> Vec<_> {
            let cells = verdict["cells"].as_array().unwrap().iter();
            cells
                .map(|cell| ["worker", "resource", "injected"].map(|key| cell[key].clone()))
                .collect()
        };
        assert_eq!(sent(&first), sent(&second));
    }
}

#[test]
#[ignore = "needs Kubernetes 1.30"]
fn two_versions_of_the_kubernetes_scheduler_run_side_by_side() {
    let old = crate::kubernetes_versions::programs_of("1.30").display().to_string();
    let old = std::path::Path::new(&old).join("kube-scheduler");
    let matrix = format!("scheduler={},kube-scheduler", old.display());
    let sandbox = Sandbox::new();
    let done = sandbox.run(["-t", "kubernetes", "--matrix", &matrix]);
    let is_old = |name: &Value| {
        let log = done.read(&format!("{}/logs/scheduler.log", name.as_str().unwrap()));
        log.contains("version=\"v1.30.")
    };
    let names = each(done.passes(), "name");
    assert_eq!([is_old(&names[0]), is_old(&names[1])], [true, false]);
}

#[test]
fn skip_leaves_scenarios_out_of_all() {
    let planned = |args: &str| {
        let done = Sandbox::new().resverify(format!("--dry-run -s all {args}").split_whitespace());
        Vec::from_iter(
            done.exits(0).stdout.lines().filter_map(|it| Some(it.strip_prefix("run ")?.to_owned())),
        )
    };
    let (all, fewer) = (planned(""), planned("--skip restart --skip default,update"));
    assert_eq!(
        Vec::from_iter(all.iter().filter(|name| !fewer.contains(name))),
        ["default", "restart", "update"]
    );
    run(&format!("-s all --skip {}", all[1..].join(","))).passes().prints("--skip has left out ");
    run(&format!("-s all --skip {}", all.join(","))).is_refused("leaves no scenario");
    run("-s all --skip restrat").is_refused("did you mean `restart`?");
    run("--skip restart").is_refused("add `-s all`");
}
