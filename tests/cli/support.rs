//! Runs the binary in a folder of its own, and checks after every run what must always hold.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

/// Every process that a test starts inherits this, which is how leftovers are found.
const MARK: &str = "RESVERIFY_TEST_SANDBOX";

/// Far longer than anything should take: it only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(120);

const NOBODY: u32 = 65534;

pub const BINARY: &str = env!("CARGO_BIN_EXE_resverify");

pub struct Sandbox {
    root: TempDir,
}

/// A command that has ended.
pub struct Done {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    pub dir: PathBuf,
    /// Keeps the folder, where no one else does.
    _sandbox: Option<Sandbox>,
}

/// [`Sandbox::run`] in a new sandbox. `args` are split at spaces.
pub fn run(args: &str) -> Done {
    let sandbox = Sandbox::new();
    let done = sandbox.run(args.split_whitespace());
    Done { _sandbox: Some(sandbox), ..done }
}

/// [`Sandbox::run_target`] in a new sandbox.
#[track_caller]
pub fn run_target(target: &str, steps: &str, args: &str) -> Done {
    let sandbox = Sandbox::new();
    let done = sandbox.run_target(target, steps, args);
    Done { _sandbox: Some(sandbox), ..done }
}

/// The path of a file in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Waits for something that gives no notice, such as a file or another's process.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self { root: TempDir::with_prefix("resverify-test-").unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// The run directory that [`Sandbox::run`] uses.
    pub fn dir(&self) -> PathBuf {
        self.path("run")
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// `program`, with the sandbox as its current and temporary folder.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.root.path())
            .env("TMPDIR", self.root.path())
            .env(MARK, self.root.path());
        command.env_remove("GITHUB_ACTIONS").env_remove("GITHUB_STEP_SUMMARY");
        command
    }

    /// A copy of the binary, as an ordinary user who then owns the sandbox.
    pub fn command_as_nobody(&self) -> Command {
        // Another thread's child could inherit a file that we write, and make it busy.
        assert!(self.command("cp").args([BINARY, "resverify"]).status().unwrap().success());
        chown(self.path(""), Some(NOBODY), Some(NOBODY)).unwrap();
        let mut command = self.command(self.path("resverify"));
        command.uid(NOBODY).gid(NOBODY);
        command
    }

    /// Runs `command` to its end, and checks that it left no process.
    #[track_caller]
    pub fn finish(&self, command: Command) -> Done {
        let done =
            self.done(assert_cmd::Command::from_std(command).timeout(PATIENCE).output().unwrap());
        assert_eq!(self.processes(), [], "processes were left\n{done}");
        done
    }

    /// Runs the binary with `args` as they are.
    #[track_caller]
    pub fn resverify(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Done {
        let mut command = self.command(BINARY);
        command.args(args);
        self.finish(command)
    }

    /// Makes a run in [`Sandbox::dir`]. Unless it was refused,
    /// `check` must give the same verdict and exit code.
    #[track_caller]
    pub fn run(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Done {
        let mut command = self.command(BINARY);
        command.args(args).arg("--dir").arg(self.dir());
        let done = self.finish(command);
        if done.code != 2 {
            let again = self.resverify(["check", "run", "--format", "json"]);
            assert_eq!(again.stdout, done.read("verdict.json"), "`check` differs\n{done}");
            assert_eq!(again.code == 0, done.code == 0, "`check` differs\n{done}");
        }
        done
    }

    /// [`Sandbox::run`] of `target`, with `steps` as its scenario unless that is empty. `args` are
    /// split at spaces.
    #[track_caller]
    pub fn run_target(&self, target: &str, steps: &str, args: &str) -> Done {
        self.write("target.toml", target);
        self.write("steps.toml", format!("steps = [{steps}]"));
        let scenario = if steps.is_empty() { "" } else { "-s steps.toml" };
        self.run(format!("-t target.toml {scenario} {args}").split_whitespace())
    }

    pub fn done(&self, output: Output) -> Done {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let (stdout, stderr) = (text(output.stdout), text(output.stderr));
        assert!(!stderr.contains("panicked"), "{stderr}");
        Done {
            code: output.status.code().unwrap_or(-1),
            stdout,
            stderr,
            dir: self.dir(),
            _sandbox: None,
        }
    }

    /// The id and command line of each running process that comes from this sandbox.
    pub fn processes(&self) -> Vec<(i32, String)> {
        let mark = format!("{MARK}={}\0", self.root.path().display());
        let text = |path: PathBuf| {
            String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
        };
        let marked = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            let is_ours = text(entry.path().join("environ")).contains(&mark);
            is_ours.then(|| (pid, text(entry.path().join("cmdline")).replace('\0', " ")))
        });
        marked.collect()
    }
}

impl Drop for Sandbox {
    /// A test that fails must not leave processes either.
    fn drop(&mut self) {
        if std::thread::panicking() {
            for (pid, _) in self.processes() {
                let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
            }
        }
    }
}

impl Done {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, code, "{self}");
        self
    }

    #[track_caller]
    pub fn passes(&self) -> &Self {
        assert!(self.stdout.lines().last().is_some_and(|line| line.contains("] PASS: ")), "{self}");
        self.exits(0)
    }

    /// A FAIL with exactly these lines after `FAILURE: `.
    #[track_caller]
    pub fn fails_with(&self, failures: &[&str]) -> &Self {
        assert_eq!(self.failures(), failures, "{self}");
        assert!(self.stdout.contains(" result=FAIL\n"), "{self}");
        self.exits(1)
    }

    /// An ERROR whose message holds `cause`.
    #[track_caller]
    pub fn errs_with(&self, cause: &str) -> &Self {
        assert!(!self.stdout.contains("VERDICT"), "{self}");
        self.says(cause).exits(1)
    }

    /// A refusal that names `cause`, before anything was started.
    #[track_caller]
    pub fn is_refused(&self, cause: &str) -> &Self {
        assert!(!self.dir.exists(), "a run directory was made\n{self}");
        self.says(cause).exits(2)
    }

    /// `text` is on stderr.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "stderr lacks `{text}`\n{self}");
        self
    }

    /// `text` is on stdout.
    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "stdout lacks `{text}`\n{self}");
        self
    }

    pub fn failures(&self) -> Vec<&str> {
        self.stdout.lines().filter_map(|line| Some(line.split_once("] FAILURE: ")?.1)).collect()
    }

    /// A file in the run directory.
    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.dir.join(name))
            .unwrap_or_else(|error| panic!("{name}: {error}\n{self}"))
    }

    #[track_caller]
    pub fn verdict(&self) -> Value {
        serde_json::from_str(&self.read("verdict.json")).unwrap()
    }

    /// The last such cell of the verdict.
    #[track_caller]
    pub fn cell(&self, resource: &str, layer: &str) -> Value {
        let verdict = self.verdict();
        let mut cells = verdict["cells"].as_array().unwrap().iter();
        let cell = cells.rfind(|cell| cell["resource"] == resource && cell["layer"] == layer);
        cell.unwrap_or_else(|| panic!("no cell {resource} at {layer}\n{self}")).clone()
    }
}

impl std::fmt::Display for Done {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "exit {}\n--- stdout\n{}--- stderr\n{}", self.code, self.stdout, self.stderr)
    }
}
