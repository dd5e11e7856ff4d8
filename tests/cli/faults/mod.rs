//! Breaks what a run watches, and what it runs on. Most tests script the targets in
//! testdata/faults with a few shell commands.

mod cleanup;
mod directory;
mod full_disk;
mod input;
mod keeper;
mod kill;
mod limits;
mod logs;
mod nonblocking;
mod outputs;
mod parallel;
mod processes;
mod reach;
mod reconnect;
mod signals;
mod slow_answers;
mod standstill;
mod unwritable_reports;
mod values_files;
mod wrapper;

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::support::{BINARY, Done, Sandbox, eventually, repository};

const READY: &str = "ready = { log = '^ready$', timeout = \"1h\" }";

/// The FAILURE line of a layer that never showed the default value.
const UNREACHABLE: &str = "resource=mem layer=app status=UNREACHABLE injected=16 observed=<none>";

/// A sandbox with a copy of a scripted target, and the arguments for its runs.
struct Rig {
    sandbox: Sandbox,
    args: Vec<String>,
}

impl Rig {
    fn new() -> Self {
        Self::of("target.toml")
    }

    fn of(target: &str) -> Self {
        let sandbox = Sandbox::new();
        let read = |name| fs::read(repository("testdata/faults").join(name)).unwrap();
        sandbox.write("do.sh", read("do.sh"));
        sandbox.write("target.toml", read(target));
        Self { sandbox, args: Vec::new() }.args("-t target.toml")
    }

    /// `args` are split at spaces.
    fn args(mut self, args: &str) -> Self {
        self.args.extend(args.split_whitespace().map(String::from));
        self
    }

    fn arg(mut self, arg: impl Into<String>) -> Self {
        self.args.push(arg.into());
        self
    }

    fn set(self, name: &str, value: &str) -> Self {
        self.arg("--set").arg(format!("{name}={value}"))
    }

    /// Changes the target's text.
    #[track_caller]
    fn edit(self, old: &str, new: &str) -> Self {
        let text = fs::read_to_string(self.sandbox.path("target.toml")).unwrap();
        assert!(text.contains(old), "the target lacks `{old}`");
        self.sandbox.write("target.toml", text.replacen(old, new, 1));
        self
    }

    /// The default steps, and then `more`.
    fn steps(self, more: &str) -> Self {
        let usual = fs::read_to_string(repository("src/config/default_scenario.toml")).unwrap();
        self.sandbox.write("steps.toml", format!("{usual}\n{more}"));
        self.args("-s steps.toml")
    }

    #[track_caller]
    fn run(&self) -> Done {
        self.sandbox.run(&self.args)
    }

    fn command(&self) -> Command {
        let mut command = self.sandbox.command(BINARY);
        command.args(&self.args).args(["--dir", "run"]);
        command
    }

    /// A shell that runs `script`, in which `"$@"` is the command.
    fn shell(&self, script: &str) -> Command {
        let mut command = self.sandbox.command("sh");
        command.args(["-c", script, "sh", BINARY]).args(&self.args).args(["--dir", "run"]);
        command
    }

    fn start(&self) -> Child {
        start(self.command())
    }

    /// Waits for a file in the run directory.
    #[track_caller]
    fn await_file(&self, name: &str) {
        eventually(&format!("{name} exists"), || self.sandbox.dir().join(name).exists());
    }

    /// Waits for the command's end, and checks that it left no process.
    #[track_caller]
    fn wait(&self, mut child: Child) -> Done {
        eventually("the command has ended", || child.try_wait().unwrap().is_some());
        assert_eq!(self.sandbox.processes(), [], "processes were left");
        self.sandbox.done(child.wait_with_output().unwrap())
    }

    #[track_caller]
    fn await_no_process(&self) {
        eventually("no process is left", || self.sandbox.processes().is_empty());
    }
}

/// Starts `command` as a shell starts a job: in a process group of its own.
fn start(mut command: Command) -> Child {
    command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().unwrap()
}

pub fn pid(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

fn send(child: &Child, signal: Signal) {
    kill(pid(child), signal).unwrap();
}

/// The command's only child, once it has one.
pub fn orchestrator(command: &Child) -> Option<Pid> {
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", command.id()));
    children.ok()?.trim().parse().ok().map(Pid::from_raw)
}

/// Each event of this `kind` in the history.
fn events(done: &Done, kind: &str) -> Vec<Value> {
    let event = |line| serde_json::from_str::<Value>(line).unwrap()["event"].get(kind).cloned();
    done.read("history.jsonl").lines().filter_map(event).collect()
}

fn notes(done: &Done) -> String {
    Value::from(events(done, "noted")).to_string()
}
