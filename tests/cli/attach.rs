//! `--attach` and `--restart`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use serde_json::Value;

use crate::faults::pid;
use crate::support::{BINARY, Done, PATIENCE, Sandbox, eventually, repository};

/// A system that is kept running in the sandbox's run directory.
struct Kept(Sandbox);

impl Kept {
    fn new(args: &str) -> Self {
        Self::of(Sandbox::new(), args.split_whitespace())
    }

    fn of<'a>(sandbox: Sandbox, args: impl IntoIterator<Item = &'a str>) -> Self {
        let mut command = sandbox.command(BINARY);
        command.args(args).args(["--keep-running", "--dir", "run"]);
        sandbox.done(command.output().unwrap()).says("still running");
        Self(sandbox)
    }

    fn command(&self, args: &str) -> Command {
        let mut command = self.0.command(BINARY);
        command.arg("--attach").arg(self.0.dir()).args(args.split_whitespace());
        command
    }

    /// Its `dir` is the attached run's own, whose history must give its verdict.
    #[track_caller]
    fn finish(&self, command: Command) -> Done {
        let mut done =
            self.0.done(assert_cmd::Command::from_std(command).timeout(PATIENCE).output().unwrap());
        if let Some(line) = done.stderr.lines().find_map(|it| it.split_once("run directory: ")) {
            done.dir = line.1.into();
            let again =
                self.0.command(BINARY).args(["check", "--format", "json"]).arg(&done.dir).output();
            assert_eq!(self.0.done(again.unwrap()).stdout, done.read("verdict.json"));
        }
        done
    }

    #[track_caller]
    fn attach(&self, args: &str) -> Done {
        self.finish(self.command(args))
    }

    /// Starts a run that takes `steps`, and then waits for an hour.
    fn start_waiting(&self, steps: &str) -> Child {
        let steps =
            format!("steps = [{{ worker = 'join' }}, {steps}, {{ check = true, after = '1h' }}]");
        self.0.write("wait.toml", steps);
        let history = self.0.path("waiting/history.jsonl");
        let _ = fs::remove_file(&history);
        let mut command = self.command("-s wait.toml --dir waiting");
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let has_begun =
            || fs::read_to_string(&history).is_ok_and(|it| it.contains(r#""kind":"check""#));
        eventually("the last step has begun", has_begun);
        child
    }

    fn stop(self) {
        self.0.resverify(["stop", "run"]).exits(0);
        assert!(!self.0.path("run/keeper.sock").exists());
    }
}

fn pid_of(done: &Done, component: &str) -> Value {
    let verdict = done.verdict();
    let mut instances = verdict["instances"].as_array().unwrap().iter();
    instances.find(|it| it["component"] == component).unwrap()["pid"].clone()
}

#[test]
fn each_run_has_the_same_components_and_reports_of_its_own() {
    let kept = Kept::new("mem=8");
    let before = fs::read(kept.0.path("run/verdict.json")).unwrap();
    let (first, second) = (kept.attach("--strict"), kept.attach("pg=3 --workers 2 -s update"));
    assert_eq!(first.passes().cell("mem", "scheduler")["injected"], "8", "the kept run's values");
    second.passes().prints("resources=2 ").prints("attached to");
    assert_eq!(
        [&first.dir, &second.dir],
        ["1", "2"].map(|it| kept.0.path("run/attached").join(it)).each_ref()
    );
    assert_eq!(pid_of(&first, "scheduler"), pid_of(&second, "scheduler"));
    assert_eq!(fs::read(kept.0.path("run/verdict.json")).unwrap(), before);
    kept.stop();
}

#[test]
fn a_restart_swaps_one_component_and_the_swap_lasts() {
    let kept = Kept::new("--grace 100ms mem=8.5");
    let healthy = kept.attach("");
    let failure = ["resource=mem layer=scheduler status=MISMATCH injected=8.5 observed=8"];
    let broken = kept.attach("--restart scheduler --set fault=scheduler:wrap");
    broken.fails_with(&failure).prints("`--set` at controller and apiserver, which kept running");
    assert_eq!(pid_of(&healthy, "controller"), pid_of(&broken, "controller"));
    assert_ne!(pid_of(&healthy, "scheduler"), pid_of(&broken, "scheduler"));
    kept.attach("-q").fails_with(&failure).says("not covered: `--set` at controller and apiserver");
    kept.attach("--set fault=scheduler:wrap")
        .exits(2)
        .says("add `--restart controller --restart apiserver`");
    kept.attach("--restart scheduler --set fault=scheduler:wrap").fails_with(&failure);
    kept.attach("--restart scheduler --set interval=0").errs_with("cannot start scheduler again");
    kept.attach("").exits(2).says("add `--restart scheduler`");
    kept.attach("--restart scheduler --set interval=1 --set fault=").passes();
    kept.stop();
}

#[test]
fn a_run_that_the_components_do_not_fit_is_refused_and_changes_nothing() {
    let kept = Kept::new("mem=8");
    let cases = [
        ("--set fault=scheduler:wrap", "`--set` reaches a component only when it starts"),
        ("--restart apiserver --set scheduler_flags=-x", "add `--restart scheduler`"),
        ("-s cut-link", "--restart scheduler"),
        ("-s all", "makes a single run"),
        ("--restart schedulr", "did you mean `scheduler`?"),
        ("mem", "is not NAME=VALUE"),
        ("-t sim", "cannot be used with"),
    ];
    for (args, cause) in cases {
        kept.attach(args).exits(2).says(cause);
    }
    assert!(!kept.0.path("run/attached").exists());
    kept.attach("").passes();
    let Kept(sandbox) = kept;
    sandbox.resverify(["stop", "run"]).exits(0);
    sandbox.resverify(["--attach", "run"]).exits(2).says("no system is kept running in run");
}

#[test]
fn one_scenario_after_another_passes_on_one_system() {
    let kept = Kept::new("--settle 20ms mem=8");
    let with_links = "--restart scheduler --restart apiserver";
    for args in ["-s bad-rollout", "-s crash", &format!("-s cut-link {with_links}"), "-s remove"] {
        kept.attach(args).passes();
    }
    kept.stop();
}

#[test]
fn paths_are_those_of_the_command_that_attaches() {
    let kept = Kept::new("");
    kept.0.write("else/values.env", "pg=7\n");
    kept.0
        .write("else/own.toml", fs::read(repository("src/config/default_scenario.toml")).unwrap());
    let mut command = kept.command("-s own.toml --from values.env --dir out");
    command.current_dir(kept.0.path("else"));
    let done = kept.finish(command);
    assert_eq!(done.passes().cell("pg", "apiserver")["injected"], "7");
    assert_eq!(done.dir, kept.0.path("else/out"));
    kept.stop();
}

#[test]
fn one_run_attaches_at_a_time_and_an_interrupted_one_leaves_the_system_usable() {
    let kept = Kept::new("--timeout 30s mem=8");
    for (signal, code) in [(Signal::SIGINT, 130), (Signal::SIGKILL, -1)] {
        let waiting = kept.start_waiting(
            "{ inject = 'given' }, { pause = 'apiserver' }, { stop = 'controller' }",
        );
        kept.attach("").errs_with("another run is attached");
        kill(pid(&waiting), signal).unwrap();
        kept.0.done(waiting.wait_with_output().unwrap()).exits(code);
        kept.attach("--strict").passes();
    }
    kept.stop();
}

#[test]
fn stop_ends_an_attached_run_too() {
    let kept = Kept::new("mem=8");
    let waiting = kept.start_waiting("{ inject = 'given' }");
    assert!(kept.0.command(BINARY).args(["stop", "run"]).output().unwrap().status.success());
    kept.0.done(waiting.wait_with_output().unwrap()).exits(143);
    assert_eq!(kept.0.processes(), []);
}

/// Its log repeats for ever the first value that it was sent, and names no worker.
const STUCK: &str = r#"
values = ["mem=16"]
components.app.run = ["sh", "-c", "echo ready; while sleep 0.01; do cat first 2>/dev/null; done"]
components.app.ready.log = "ready"
worker.inject.run = ["sh", "-c", "[ -e first ] || echo mem=$0 > first", "{{ value }}"]
layers = [{ name = "app", tail = "app", read.regex = '^(?<resource>mem)=(?<value>.+)', grace = "0s" }]
"#;

#[test]
fn what_an_earlier_run_has_left_proves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("stuck.toml", STUCK);
    let kept = Kept::of(sandbox, ["-t", "stuck.toml", "--timeout", "1s"]);
    kept.attach("mem=16").fails_with(&["resource=mem layer=app status=UNPROVEN injected=16"]);
    kept.attach("mem=19").exits(1);
    kept.attach("").exits(1).prints("status=MISMATCH injected=20 observed=16");
    kept.stop();
}

#[test]
fn a_component_that_a_step_of_the_kept_run_has_changed_must_be_restarted() {
    let sandbox = Sandbox::new();
    let steps = "{ restart = 'scheduler', set.fault = '' }, { worker = 'join' }, { inject = 'given' }, { check = true }";
    sandbox.write("mend.toml", format!("steps = [{steps}]"));
    let kept = Kept::of(
        sandbox,
        "-s mend.toml --set fault=scheduler:wrap --grace 100ms mem=8.5".split(' '),
    );
    kept.attach("").exits(2).says("add `--restart scheduler`");
    kept.attach("--restart scheduler").exits(1).prints("layer=scheduler status=MISMATCH");
    kept.stop();
}

#[test]
fn a_new_build_is_pointed_out_and_a_bad_one_of_the_only_component_ends_nothing() {
    let sandbox = Sandbox::new();
    let target = "values = ['a=1']\nworker.inject.run = ['sh', '-c', 'echo $0 > a', '{{ value }}']\n\
                  layers = [{ name = 'file', poll.run = ['sh', '-c', 'cat $0', '{{ resource }}'], poll.missing = 'No such' }]\n\
                  components.app = { run = ['{{ here }}/app', '3600'] }";
    sandbox.write("one.toml", target);
    let build = |sandbox: &Sandbox, program: &str| {
        let _ = fs::remove_file(sandbox.path("app"));
        std::os::unix::fs::symlink(program, sandbox.path("app")).unwrap();
    };
    build(&sandbox, "/bin/sleep");
    let kept = Kept::of(sandbox, ["-t", "one.toml"]);
    build(&kept.0, "/nowhere");
    kept.attach("").passes().prints("The new build of app, which kept running");
    kept.attach("--restart app").errs_with("cannot start app again");
    build(&kept.0, "/bin/sleep");
    assert!(!kept.attach("--restart app").passes().stdout.contains("not covered"));
    kept.stop();
}

#[test]
fn an_expect_counts_the_start_of_a_log_and_not_what_earlier_runs_added() {
    let kept = Kept::new("mem=8");
    let expect = |line: &str| {
        format!(
            "steps = [{{ expect = {{ log = 'scheduler', matches = ['{line}'] }}, timeout = '50ms' }}]"
        )
    };
    kept.0.write("start.toml", expect("joined cluster"));
    kept.0.write("value.toml", expect("value=8"));
    kept.attach("-s start.toml").passes();
    kept.attach("-s value.toml").exits(1).prints("status=UNMET");
    kept.stop();
}

#[test]
#[ignore = "needs root"]
fn only_the_owner_can_attach() {
    const NOBODY: u32 = 65534;
    let kept = Kept::new("mem=8");
    for folder in ["", "run"] {
        fs::set_permissions(kept.0.path(folder), fs::Permissions::from_mode(0o755)).unwrap();
    }
    fs::copy(BINARY, kept.0.path("resverify")).unwrap();
    let as_nobody = || {
        let mut command = kept.0.command(kept.0.path("resverify"));
        command.args(["--attach", "run"]).uid(NOBODY).gid(NOBODY);
        kept.finish(command)
    };
    as_nobody().exits(2).says("only the owner of run can attach");
    // Owning the directory is not enough: the keeper would run programs as another user.
    for name in ["run", "run/keeper.sock"] {
        std::os::unix::fs::chown(kept.0.path(name), Some(NOBODY), None).unwrap();
    }
    as_nobody().exits(2).says("kept by another user");
    kept.stop();
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_kept_kubernetes_takes_reruns_a_new_scheduler_and_scenarios() {
    let kept = Kept::new("-t kubernetes");
    kept.attach("--strict").passes().prints("resources=8 layers_checked=4");
    kept.attach("memory=0.1Gi").exits(1).prints("layer=scheduler status=MISMATCH");
    let wrapper = kept.0.write("my-build", "#!/bin/sh\nexec kube-scheduler \"$@\"\n");
    fs::set_permissions(wrapper, fs::Permissions::from_mode(0o755)).unwrap();
    kept.attach("--restart scheduler --set scheduler=./my-build --strict")
        .passes()
        .prints("my-build in ");
    for scenario in ["rejoin", "rejoin-with-jobs", "bad-rollout", "update"] {
        kept.attach(&format!("-s {scenario}")).passes();
    }
    kept.stop();
}

#[test]
#[ignore = "needs Slurm"]
fn a_kept_slurm_takes_reruns_in_its_own_network() {
    let kept = Kept::new("-t slurm");
    kept.attach("--strict").passes().prints("controller and api 22.05");
    kept.attach("--restart controller CPUs=4").passes();
    kept.stop();
}
