//! Workers that are processes, on a small system in shell.

use crate::support::{BINARY, Done, Sandbox, repository, run_target};

const START: &str = "{ worker = 'join' }, { inject = 'given' }";

/// The target in `testdata/daemon`, with `more` laid over it.
fn daemon(more: &str) -> String {
    format!("extends = '{}'\n{more}", repository("testdata/daemon").display())
}

fn instances(done: &Done) -> Vec<String> {
    let verdict = done.verdict();
    let all = verdict["instances"].as_array().unwrap().iter();
    all.map(|it| it["instance"].as_str().unwrap().replace("resverify-worker", "w")).collect()
}

#[test]
fn each_worker_starts_with_its_own_values_and_is_asked_for_by_its_id() {
    let done = run_target(&daemon(""), "", "--workers 3 --strict");
    done.passes().prints("resources=6 layers_checked=3");
    assert_eq!(instances(&done), ["w-1", "w-2", "w-3"]);
    assert!(
        done.cell("mem", "store")["evidence"]["source"].as_str().unwrap().ends_with("worker-3")
    );
    assert_eq!(done.verdict()["format"], 2);

    run_target(&daemon(""), "", "--set cut=true --grace 0").fails_with(&[
        "resource=mem layer=store status=MISMATCH injected=8.5 observed=8",
        "resource=mem layer=journal status=MISMATCH injected=8.5 observed=8",
    ]);
}

#[test]
fn the_generic_scenarios_pass_though_the_values_vanish_in_each_restart() {
    let done = run_target(&daemon(""), "", "-s all -j 5 --workers 2");
    done.passes().prints("5 runs");
    let steps = format!(
        "{START}, {{ inject = ['cpu=7'], only = [1] }}, {{ restart = 'worker', only = [2] }},
        {{ check = true, throughout = true }}"
    );
    let done = run_target(&daemon(""), &steps, "--workers 2");
    done.passes().prints("restart resverify-worker-2");
    assert_eq!(instances(&done), ["w-1", "w-2", "w-1.2", "w-2.2"]);
}

#[test]
fn a_worker_that_is_killed_fails_the_run_at_once_and_is_named() {
    let kill = "{ do.run = ['kill', '-KILL', '{{ first_pid }}'], only = [2] }";
    let steps = format!("{START}, {kill}, {{ check = true }}");
    let done = run_target(&daemon(""), &steps, "--workers 2 --timeout 1h --settle 1s mem=2");
    done.fails_with(&[
        "resource=mem layer=agent status=UNREACHABLE injected=3 observed=<none> worker=resverify-worker-2",
        r#"component=resverify-worker-2 status=EXITED detail="killed by SIGKILL""#,
    ]);
    done.prints("the worker's process has ended");

    // A later start does not make up for it.
    let steps = format!("{START}, {kill}, {{ inject = 'next' }}, {{ check = true }}");
    let done = run_target(&daemon(""), &steps, "--workers 2");
    assert!(done.exits(1).failures()[0].starts_with("component=resverify-worker-2 status=EXITED"));
}

#[test]
fn what_a_worker_refuses_at_its_start_is_rejected_and_the_rest_arrives() {
    let done = run_target(&daemon(""), "", "cpu=-1 mem=3");
    done.fails_with(&[
        r#"resource=cpu layer=injection status=REJECTED detail="rejected: it is negative""#,
    ]);
    assert_eq!(done.cell("mem", "store")["status"], "MATCH");

    let steps =
        format!("{START}, {{ inject = ['cpu=-1'], rejected = ['cpu'] }}, {{ check = true }}");
    let done = run_target(&daemon(""), &steps, "");
    assert_eq!(done.passes().cell("cpu", "store")["observed"], "4");

    let stays = daemon(
        r#"files."agent.sh" = "echo bad cpu: no; exec tail -f /dev/null"
        worker.ready = { run = ["false"], timeout = "1h", refused = '^bad ' }"#,
    );
    run_target(&stays, "", "cpu=1").exits(1).prints("status=REJECTED");

    let unknown = daemon("worker.ready.refused = 'never'");
    run_target(&unknown, "", "cpu=-1").errs_with("it ended before it was ready").says("bad cpu");
}

#[test]
fn steps_pause_stop_and_start_the_process_of_one_worker() {
    let steps = format!(
        "{START}, {{ pause = 'worker', only = [1] }},
        {{ expect = {{ reply.run = ['cat', '/proc/{{{{ first_pid }}}}/status'], matches = ['State:.T'] }}, only = [1] }},
        {{ expect = {{ reply.run = ['cat', '/proc/{{{{ first_pid }}}}/status'], matches = ['State:.S'] }}, only = [2] }},
        {{ resume = 'worker', only = [1] }}, {{ stop = 'worker', only = [2] }},
        {{ expect = {{ exit = 'worker', status = 0 }}, only = [2] }},
        {{ start = 'worker', only = [2], set.cut = true }}, {{ check = true, layers = ['store'] }}"
    );
    run_target(&daemon(""), &steps, "--workers 2 --grace 0").fails_with(&[
        "resource=mem layer=store status=MISMATCH injected=9.5 observed=9 worker=resverify-worker-2 step=10",
    ]);
    let twice = format!("{START}, {{ start = 'worker' }}, {{ check = true }}");
    run_target(&daemon(""), &twice, "").errs_with("resverify-worker is running already");
}

#[test]
fn a_process_that_takes_its_values_by_actions_starts_at_the_join() {
    let target = daemon(
        r#"worker.inject = [
            { write = "{{ worker }}.conf", text = "{% for n, v in held | items %}{{ n }} {{ v }}\n{% endfor %}" },
            { signal = "HUP", ok = '^reloaded' },
        ]"#,
    );
    let done = run_target(&target, "", "-s update --workers 2");
    assert_eq!(instances(done.passes()), ["w-1", "w-2"]);
}

#[test]
fn mistakes_are_refused_before_anything_starts() {
    for (more, steps, args, cause) in [
        ("", "", "--workers 5", "at most 4 worker(s)"),
        ("worker.files.shared = ''", "", "--workers 2", "all workers would share this file"),
        ("worker.files.'../{{ worker }}' = ''", "", "", "inside the run directory"),
        ("worker.inject = 'reboot'", "", "", "`reboot` is no way to inject"),
        ("worker.env.ID = '{{ id }}'", "", "", "variable `id`"),
        ("components.worker.run = ['true']", "", "", "give this component another name"),
        ("components.a.depends_on = ['worker']", "", "", "cannot be a worker's process"),
        (
            "",
            "{ worker = 'join' }, { stop = 'worker' }, { check = true }",
            "",
            "has no process yet",
        ),
    ] {
        run_target(&daemon(more), steps, args).is_refused(cause);
    }
    run_target("extends = 'sim'\nworker.url = 'x'", "", "").is_refused("give `[worker]` a `run`");
}

#[test]
#[ignore = "takes seconds of CPU"]
fn a_hunt_hits_the_workers_and_a_sweep_keeps_to_the_most() {
    let sandbox = Sandbox::new();
    sandbox.write("t.toml", daemon(""));
    let done = sandbox.run("hunt -t t.toml --seed 1 --trials 16".split(' '));
    let operations =
        done.passes().prints("judged=16 findings=0").verdict()["hunt"]["operations"].clone();
    for name in ["restart", "crash", "pause", "leave"] {
        assert!(operations[name].as_u64() > Some(0), "{name}: {operations}");
    }
    let done = sandbox.run("sweep -t t.toml --samples 0 --settle 0 cpu".split(' '));
    assert_eq!(done.passes().verdict()["about"]["workers"], 4);
}

#[test]
fn a_run_that_attaches_ends_the_processes_of_the_run_before() {
    let sandbox = Sandbox::new();
    sandbox.write("t.toml", daemon(""));
    let resverify =
        |args: &str| sandbox.done(sandbox.command(BINARY).args(args.split(' ')).output().unwrap());
    let agents = || {
        Vec::from_iter(sandbox.processes().into_iter().filter(|(_, it)| it.contains("agent.sh")))
    };
    resverify("-t t.toml --workers 2 --keep-running --dir run").passes();
    let first = agents();
    resverify("--attach run").passes();
    assert_eq!((first.len(), agents().len()), (2, 2));
    assert!(agents().iter().all(|agent| !first.contains(agent)));
    sandbox.resverify(["stop", "run"]).exits(0);
}
