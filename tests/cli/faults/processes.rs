//! Components, commands and clients that fail to start, will not end, or are not who they seem.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};

use super::{READY, Rig, UNREACHABLE, events, notes, orchestrator};
use crate::support::run;

const APP: &str = r#"run = ["sh", "{{ here }}/do.sh", "{{ app }}"]"#;
const TELL_PORT: &str = "echo $PORT > port.new; mv port.new port";

/// Listens on the run's port, as a program that the run did not start.
fn take_port(rig: &Rig) -> TcpListener {
    rig.await_file("port");
    let port = fs::read_to_string(rig.sandbox.dir().join("port")).unwrap();
    TcpListener::bind(("127.0.0.1", port.trim().parse().unwrap())).unwrap()
}

fn with_url(ready: &str) -> Rig {
    Rig::new().edit(READY, &format!("url = 'http://127.0.0.1:{{{{ port.app }}}}'\n{ready}"))
}

fn adopting(app: &str) -> Rig {
    Rig::new().edit(APP, &format!("{APP}\nadopt = '^sleep 3599$'")).set("app", app)
}

#[test]
fn a_missing_component_is_an_error() {
    let rig = Rig::new().edit(APP, "run = ['./absent']");
    let done = rig.run();
    done.errs_with("deployment failed at step app: cannot run ./absent: No such file");
    assert_eq!(events(&done, "instance_ready").len(), 1);
    Rig::new().edit(APP, "run = ['no-such-program']").run().errs_with("no-such-program not found");
}

#[test]
fn a_component_that_exits_at_its_start_is_an_error_at_once() {
    for (end, status) in [("exit 3", "exit status 3"), ("exit 0", "exit status 0")] {
        let rig = Rig::new().set("app", &format!("echo no licence >&2; {end}"));
        let cause =
            format!("deployment failed at step app: it ended before it was ready: {status}");
        rig.run().errs_with(&cause).says("| no licence");
    }
}

#[test]
fn a_component_that_never_gets_ready_shows_what_was_awaited_and_seen() {
    let rig = Rig::new()
        .set("first", "echo loading > app/a.log; serve")
        .set("app", "echo still loading; exec sleep 3600")
        .edit("\"1h\"", "\"2s\"");
    rig.run().errs_with("not ready within 2s").says("`^ready$`").says("| still loading");
}

#[test]
fn a_component_is_ended_however_it_resists() {
    for app in [
        "trap '' TERM INT HUP; serve",
        "daemon; serve",
        "(trap '' TERM; exec sleep 3600) & serve",
        "echo ready; kill -STOP $$",
        // It starts another whenever one ends.
        "(while :; do setsid sleep 3600; done &); serve",
    ] {
        Rig::new().set("app", app).run().passes();
    }
}

#[test]
fn a_stop_signal_that_is_ignored_only_delays_the_end() {
    let rig = Rig::new().edit(APP, &format!("{APP}\nstop = 'TERM'"));
    let rig = rig.set(
        "app",
        "trap ': > asked' TERM; daemon; echo ready; sleep 3600 & while :; do wait; done",
    );
    rig.run().passes().read("asked");
}

#[test]
fn a_stopped_components_child_is_ended_with_it() {
    let rig =
        Rig::new().set("app", "(trap '' TERM; exec sleep 3600) & echo $! > child; serve").steps(
            "[[steps]]\nstop = 'app'\n\
             [[steps]]\ndo.run = ['sh', '-c', '! grep -q sleep /proc/$(cat child)/cmdline']",
        );
    rig.run().passes();
}

#[test]
fn a_command_may_leave_a_child_that_holds_its_output() {
    for child in ["sleep 3600 &", "daemon;", "while echo chatter; do sleep 0.01; done &"] {
        Rig::new().set("inject", &format!("{child} show >> app/a.log")).run().passes();
    }
}

#[test]
fn a_command_that_hangs_is_an_error() {
    let rig = Rig::new().edit("[worker.inject]", "[worker.inject]\ntimeout = '200ms'");
    rig.set("inject", "daemon; sleep 3600").run().errs_with("no answer within 200ms");
}

#[test]
fn a_daemons_death_is_noticed_whether_or_not_its_launcher_stays() {
    for launcher in ["exit", "exec sleep 3600"] {
        let rig = adopting(&format!("(sleep 3599 & echo $! > pid); echo ready; {launcher}"));
        rig.run().passes();
        let rig = rig.set("inject", "kill $(cat pid)").args("--timeout 1h");
        rig.run().fails_with(&[UNREACHABLE]);
    }
}

#[test]
fn a_daemon_that_is_never_found_is_judged_by_its_log_with_a_note() {
    let rig = adopting("echo ready");
    assert!(notes(rig.run().passes()).contains("no process of the run fits `adopt` of app"));
}

#[test]
fn a_client_that_dies_is_an_error_that_names_the_signal() {
    let rig = Rig::of("client.toml").set("first", "kill -SEGV $$");
    rig.run().errs_with("killed by SIGSEGV");
}

#[test]
fn a_client_may_prompt_chatter_and_take_a_long_line() {
    Rig::of("client.toml").set("prompt", "> ").args("a=1 b=2 c=3").run().passes();
    Rig::of("client.toml").set("first", "filler 3000000").run().passes();
    Rig::of("client.toml").arg(format!("model={}", "x".repeat(16_000))).run().passes();
}

#[test]
fn an_answer_from_a_stranger_on_our_port_is_an_error() {
    let rig = with_url("ready = { http = 'GET /', timeout = '1h' }");
    let rig = rig.set("app", &format!("{TELL_PORT}; serve"));
    let command = rig.start();
    let stranger = take_port(&rig);
    std::thread::spawn(move || {
        for connection in stranger.incoming().flatten() {
            let lines = BufReader::new(&connection).lines().map_while(Result::ok);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            let _ = (&connection).write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
        }
    });
    rig.wait(command).errs_with("is taken by a program that this run did not start");
}

#[test]
fn a_silent_stranger_on_our_port_is_an_error_at_once() {
    let rig = with_url("ready = { http = 'GET /', timeout = '1h' }");
    let rig = rig.set("app", &format!("{TELL_PORT}; serve"));
    let command = rig.start();
    let _stranger = take_port(&rig);
    rig.wait(command).errs_with("is taken by a program that this run did not start");
}

#[test]
fn a_stranger_that_takes_our_port_after_the_start_is_an_error() {
    let rig = with_url(READY).set("inject", &format!("{TELL_PORT}; await go; show >> app/a.log"));
    let command = rig.start();
    let _stranger = take_port(&rig);
    rig.sandbox.write("run/go", "");
    rig.wait(command).errs_with("is taken by a program that this run did not start");
}

#[test]
fn twenty_runs_at_once_each_see_their_own_value() {
    std::thread::scope(|threads| {
        for value in 1..=20 {
            threads.spawn(move || {
                let done = run(&format!("--timeout 1h mem={value}"));
                assert_eq!(done.passes().cell("mem", "scheduler")["observed"], value.to_string());
            });
        }
    });
}

#[test]
fn a_second_run_in_one_directory_is_refused_and_harms_nothing() {
    let rig = Rig::new().set("inject", ": > waiting; await go; show >> app/a.log");
    let first = rig.start();
    rig.await_file("waiting");
    let second = rig.sandbox.done(rig.command().output().unwrap());
    second.errs_with("another run is using it");
    rig.sandbox.write("run/go", "");
    rig.wait(first).passes();
    rig.sandbox.resverify(["check", "run"]).passes();
}

#[test]
fn our_own_pause_fails_no_cell() {
    const TIMEOUT: Duration = Duration::from_secs(2);
    let pause = "(checking; kill -STOP $PPID; show >> app/a.log; : > paused) &";
    let rig = Rig::new().set("inject", pause).args(&format!("--timeout {}s", TIMEOUT.as_secs()));
    let command = rig.start();
    rig.await_file("paused");
    // The check began before the pause, so its deadline has passed after this.
    std::thread::sleep(TIMEOUT);
    kill(orchestrator(&command).unwrap(), Signal::SIGCONT).unwrap();
    rig.wait(command).passes();
}

#[test]
fn too_few_open_files_for_the_workers_is_said_plainly() {
    let rig = Rig::of("client.toml").args("--workers 60");
    let done = rig.sandbox.finish(rig.shell("ulimit -n 48; exec \"$@\""));
    done.errs_with("the limit of 48 open files (`ulimit -n`) is reached").says("fewer `--workers`");
}

#[test]
fn a_query_that_we_cannot_start_blames_no_layer() {
    // Each query leaves a child that holds its output, and so two of our files.
    let poll = "poll.run = ['sh', '-c', 'sleep 3600 &']";
    let rig = Rig::new().edit("tail = \"app\"", poll).args("--timeout 1h");
    let done = rig.sandbox.finish(rig.shell("ulimit -n 40; exec \"$@\""));
    done.errs_with("the limit of 40 open files");
}

#[test]
fn a_run_that_fails_before_its_deployment_leaves_no_scratch_folder() {
    let rig = Rig::new().edit("[vars]", "[files]\n'taken/key' = '{{ tls.key }}'\n[vars]");
    rig.sandbox.write("run/taken", "");
    rig.run().errs_with("cannot write");
    let names = fs::read_dir(rig.sandbox.dir()).unwrap().map(|entry| entry.unwrap().file_name());
    let names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
    assert!(!names.iter().any(|name| name.starts_with("scratch")), "{names:?}");
}
