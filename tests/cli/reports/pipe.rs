//! The text report where stdout and stderr are no terminal.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{WRONG_UNIT, assert_in_order, echo, hostile};
use crate::support::{BINARY, Sandbox, run};

#[test]
fn a_failure_reads_as_a_diagnosis() {
    let done = run(WRONG_UNIT);
    assert_in_order(
        &done.stdout,
        &[
            "resource injected controller scheduler apiserver\n",
            "mem 8.5 ok 8.500000 !! 8500 ok 8.5\n",
            "pg 2 ok 2.000000 ok 2 ok 2\n",
            "mem is right at controller and wrong at scheduler\n",
            "1000 times the injected value",
            " logs/scheduler.log:",
            "resource=mem value=8500\n",
            "repeat resverify ",
            "run/report.html\n",
            "] FAILURE: ",
            "] VERDICT ",
            "] FAIL: ",
        ],
    );
    for line in done.stdout.lines().chain(done.stderr.lines()) {
        assert!(
            line.starts_with("[resverify] ") && line.is_ascii() && !line.contains('\x1b'),
            "{done}"
        );
    }
}

#[test]
fn the_command_that_is_shown_repeats_the_run() {
    let sandbox = Sandbox::new();
    let first = sandbox.run([
        "--set",
        "fault=scheduler:corrupt:mem",
        "--grace=50ms",
        "mem=1",
        "type=it's$x",
    ]);
    let line = first.stdout.lines().find_map(|line| line.split_once(" repeat  resverify "));
    let mut shell = sandbox.command("sh");
    shell.args(["-c", &format!("\"$0\" {}", line.unwrap().1), BINARY]);
    sandbox.finish(shell).fails_with(&first.failures()).prints(" ok it's$x");
}

#[test]
fn that_command_has_the_variables_that_the_environment_set_but_for_secrets() {
    let sandbox = Sandbox::new();
    let variables = "vars.open.env = 'OPEN'\nvars.shut = { env = 'SHUT', secret = true }";
    let rest = "worker.inject.run = ['true']\n[[layers]]\nname = 'l'\npoll.run = ['true', '{{ resource }}']";
    sandbox.write("t.toml", format!("{variables}\n{rest}"));
    let mut command = sandbox.command(BINARY);
    command.args(["-t", "t.toml", "--timeout=0", "a=1"]).env("OPEN", "x y").env("SHUT", "hush");
    let done = sandbox.finish(command);
    done.exits(1).prints(" repeat  env 'OPEN=x y' resverify -t t.toml --timeout 0s a=1\n");
}

#[test]
fn no_text_of_a_log_passes_for_a_verdict() {
    let done = hostile(&Sandbox::new());
    done.prints("alert(1)");
    let output = [&*done.stdout, &done.stderr].concat();
    let counts = ["FAILURE: ", "VERDICT r", "result=PASS", "PASS: "]
        .map(|word| output.matches(word).count());
    assert_eq!(counts, [1, 1, 0, 0], "{done}");
    assert!(!output.contains(['\u{7}', '\u{9b}', '\u{202e}']), "{done}");
}

#[test]
fn a_pattern_that_matches_nothing_shows_the_nearest_lines() {
    let sandbox = Sandbox::new();
    let log = format!("memory is low\nstored mem: 8.5\n{}", "idle\n".repeat(20));
    let done = echo(&sandbox, &log, r"stored (?<resource>\w+)=(?<value>.+)");
    for report in [&done.stdout, &sandbox.resverify(["check", "run"]).stdout] {
        assert_in_order(report, &["come nearest", "logs/echo.log:3\n", "| stored mem: 8.5\n"]);
        assert!(!report.contains("idle") && !report.contains("memory"), "{report}");
    }
    assert!(done.read("report.html").contains("stored mem: 8.5"));
}

#[test]
fn an_exit_is_one_diagnosis_and_is_on_stderr_however_quiet() {
    let done = run("--set fault=scheduler:exit");
    assert_in_order(
        &done.stdout,
        &["scheduler ended: exit status 3", "| ", "The same goes for pg, "],
    );
    assert_eq!(done.stdout.matches("is right at").count(), 1, "{done}");

    let quiet = run("--set fault=scheduler:exit -q mem=1");
    quiet.says("scheduler ended: exit status 3").says("crashing").says(quiet.dir.to_str().unwrap());
    assert_eq!(quiet.stdout.lines().count(), 3, "{quiet}");
}

#[test]
fn many_workers_get_a_summary_and_every_failure_line() {
    let args = "--workers 20 --set fault=scheduler:swap --grace 50ms mem=1 pg=100";
    let done = run(args);
    assert_in_order(
        &done.stdout,
        &[
            "mem 1 20 !! 20 of 20 failed\n",
            "layer fed by match mismatch p50 p90 p99 max\n",
            "scheduler controller !! 40\n",
            "The first 8 of 40 failed values",
            "that is what resverify-worker-",
        ],
    );
    assert_eq!(done.failures().len(), 40);
}

#[test]
fn an_unmet_expectation_shows_its_step_and_what_was_seen() {
    let sandbox = Sandbox::new();
    let scenario = "description = 'd'\nnot_covered = 'Any other day.'\n\
        [[steps]]\nname = 'it is Friday'\ntimeout = '50ms'\n\
        expect = { reply.run = ['echo', 'Thurs', 'day'], equals = 'Friday' }";
    sandbox.write("day.toml", scenario);
    let done = sandbox.run(["-s", "./day.toml"]);
    assert_in_order(
        &done.stdout,
        &[
            "!! 1 ",
            "expect a reply: run echo Thurs day: it is Friday\n",
            "(it is Friday) was not met",
            "| Thurs day\n",
            "not covered Any other day.",
        ],
    );
    assert_in_order(&done.read("junit.xml"), &["Any other day.", "type=\"UNMET\"", "| Thurs day"]);
    sandbox.resverify(["check", "run", "-q"]).says("not covered: Any other day.");
}

#[test]
fn a_matrix_shows_what_differs() {
    let done = run("--matrix fault=,scheduler:corrupt:mem --repeat 2 --grace 50ms mem=1 pg=2");
    assert_in_order(
        &done.stdout,
        &[
            "round-2 !! FAIL",
            "passed 2 of 4 runs\n",
            "resource layer fault= fault=scheduler:corrupt:mem\n",
            "ok 2 of 2 passed !! 0 of 2 passed\n",
            "mem scheduler ok 1 !! 101\n",
            "5 other rows",
        ],
    );
    let cases = done.read("junit.xml");
    assert_eq!([cases.matches("<testsuite ").count(), cases.matches("<failure ").count()], [4, 2]);
    let page = done.read("report.html");
    for link in page.split("href=\"").skip(1) {
        let path = link.split('"').next().unwrap();
        assert!(done.dir.join(path).exists(), "{path}");
    }
}

#[test]
fn verbose_tells_of_each_step() {
    let done = run("-v --settle 0 mem=1");
    assert_in_order(
        &done.stderr,
        &["started controller, pid ", "ready: controller", "step 3: check every layer"],
    );
    assert_in_order(&done.stdout, &["ok 2 ", "the worker reports mem=1\n", "mem 1 ok "]);
}

#[test]
fn a_long_wait_says_what_it_is_for_and_an_interruption_leaves_the_reports() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(BINARY);
    command.args("--dir run --set fault=apiserver:drop:mem --timeout 2m mem=1".split(' '));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
    let told = lines.find(|line| {
        line.ends_with(" s, step 3 (check every layer): waiting for 1 value at apiserver")
    });
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    let done = sandbox.done(child.wait_with_output().unwrap());

    assert!(told.is_some_and(|line| line.starts_with("[resverify] after ")));
    assert_in_order(&done.exits(130).stdout, &["mem 1 ok 1.000000 ok 1 ?? (unfinished)"]);
    assert!(!done.stdout.contains("VERDICT"), "{done}");
    assert!(done.read("report.html").contains("The run was interrupted"));
    assert_in_order(&done.read("junit.xml"), &["<error message=\"interrupted", "<skipped "]);
}

#[test]
fn records_name_a_layer_that_holds_none_of_them() {
    let sandbox = Sandbox::new();
    sandbox.write("records", "Weight|7|accepted|1|7|0||1|7\n".replace('|', "\u{1f}"));
    let done = sandbox.resverify(["check", "-t", "slurm", "--records", "records"]);
    done.passes().says("not covered: No value was checked at scheduler.");
}
