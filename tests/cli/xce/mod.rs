//! The `xce` target, through its drop-in script, on the stand-in checkout of `testdata/xce`.

mod errors;
mod invocation;
mod sourced;
mod verdicts;

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use crate::support::{BINARY, Done, Sandbox, repository};

const SCRIPT: &str = "skills/xce-test-resources/run-resource-verify.sh";
const PREFIX: &str = "[xce-test-resources] ";
const LAYERS: [&str; 3] = ["controller", "scheduler", "apiserver"];

const DEFAULTS: [(&str, &str); 9] = [
    ("r15m", "1.5"),
    ("pg", "2.5"),
    ("ls", "3.5"),
    ("it", "4.5"),
    ("swp", "5.5"),
    ("io", "6.5"),
    ("tmp", "7.5"),
    ("mem", "8.5"),
    ("cpuf", "9.5"),
];

/// Where a checkout has its four programs, each with its name in messages and its variable.
const PROGRAMS: [(&str, &str, &str); 4] = [
    ("controller", "XCE_RESVERIFY_BIN", "xce/src/xce.build/controller/xce_controller"),
    ("scheduler", "XCE_RESVERIFY_SCHED_BIN", "xce/src/xce.build/scheduler/xce_scheduler"),
    ("apiserver", "XCE_RESVERIFY_APISERVER_BIN", "bin/apiserver"),
    ("xce_test", "XCE_RESVERIFY_XT", "xce/src/xce.build/controller/xce_test"),
];

static STANDIN: LazyLock<PathBuf> = LazyLock::new(|| {
    // It is moved into place whole, since another test process may be running it.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (built, path) =
        (folder.path().join("standin"), folder.path().with_file_name("xce-standin"));
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition", "2024", "-o"]).arg(&built).arg("testdata/xce/standin/main.rs");
    assert!(rustc.current_dir(repository("")).status().unwrap().success());
    fs::rename(built, &path).unwrap();
    path
});

/// A built XCE checkout in the folder `xce` of a sandbox, with the script in its place.
struct Checkout {
    sandbox: Sandbox,
    env: Vec<(String, String)>,
}

impl Checkout {
    fn new() -> Self {
        let checkout = Self { sandbox: Sandbox::new(), env: Vec::new() };
        checkout.link("xce/src/tools", &repository("testdata/xce/src/tools"));
        checkout.link(&format!("xce/.claude/{SCRIPT}"), &repository(SCRIPT));
        checkout.link("bin/nix", &repository("testdata/xce/bin/nix"));
        checkout.link("bin/resverify", Path::new(BINARY));
        for (.., path) in PROGRAMS {
            checkout.link(path, &STANDIN);
        }
        let bin = checkout.path("bin");
        checkout
            .with("PATH", &format!("{bin}:{}", env::var("PATH").unwrap()))
            .with("XCE_RESVERIFY_APISERVER_BIN", &format!("{bin}/apiserver"))
            .switch("NET", &bin)
    }

    fn with(mut self, variable: &str, value: &str) -> Self {
        self.env.push((variable.into(), value.into()));
        self
    }

    /// Sets one of the stand-in's switches.
    fn switch(self, name: &str, value: &str) -> Self {
        self.with(&format!("XCE_STANDIN_{name}"), value)
    }

    fn path(&self, name: &str) -> String {
        self.sandbox.path(name).display().to_string()
    }

    fn link(&self, name: &str, original: &Path) {
        let path = self.sandbox.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        symlink(original, path).unwrap();
    }

    /// The script with `args`, which are split at spaces.
    fn command(&self, args: &str) -> Command {
        self.command_of(&self.path(&format!("xce/.claude/{SCRIPT}")), args)
    }

    fn command_of(&self, program: &str, args: &str) -> Command {
        let mut command = self.sandbox.command(program);
        // Whoever runs the tests may have a real XCE.
        for (name, _) in env::vars().filter(|(name, _)| name.starts_with("XCE_")) {
            command.env_remove(name);
        }
        command.env_remove("RESVERIFY_BIN").envs(self.env.clone()).args(args.split_whitespace());
        command
    }

    /// Makes a run in the folder `run`.
    #[track_caller]
    fn run(&self, args: &str) -> Done {
        let done = self.sandbox.finish(self.command(&format!("--dir run {args}")));
        let mut lines = done.stdout.lines().chain(done.stderr.lines());
        assert!(done.code == 2 || lines.all(|line| line.starts_with(PREFIX)), "{done}");
        done
    }

    /// Makes a run on a copy of the target, in which the first time limit after `place` is `limit`.
    #[track_caller]
    fn run_impatiently(&self, place: &str, limit: &str, args: &str) -> Done {
        for file in fs::read_dir(repository("harness/xce")).unwrap().flatten() {
            let name = format!("impatient/{}", file.file_name().display());
            self.sandbox.write(&name, fs::read(file.path()).unwrap());
        }
        let mut text = fs::read_to_string(repository("harness/xce/target.toml")).unwrap();
        let after = |from: usize, part: &str| from + text[from..].find(part).unwrap() + part.len();
        let start = after(after(0, place), "timeout = \"");
        let end = after(start, "\"") - 1;
        text.replace_range(start..end, limit);
        self.sandbox.write("impatient/target.toml", text);
        self.run(&format!("-t ./impatient {args}"))
    }
}

/// `lines` as the script prints them.
fn printed(lines: &[impl AsRef<str>]) -> String {
    lines.iter().map(|line| format!("{PREFIX}{}\n", line.as_ref())).collect()
}

/// Standard output ends with exactly `lines`, and has no other line of their kinds.
#[track_caller]
fn assert_ends(done: &Done, lines: &[impl AsRef<str>]) {
    let before = done.stdout.strip_suffix(&printed(lines));
    let before = before.unwrap_or_else(|| panic!("stdout must end\n{}{done}", printed(lines)));
    for kind in ["FAILURE:", "VERDICT", "PASS:", "FAIL:"] {
        assert!(!before.contains(&format!("{PREFIX}{kind}")), "{done}");
    }
}

#[track_caller]
fn assert_pass(done: &Done, resources: usize) {
    let lines = [
        format!(
            "VERDICT resources={resources} layers_checked=3 mismatches=0 unreachable=0 rejected=0 \
             result=PASS"
        ),
        format!(
            "PASS: {resources} resource(s), 3 layers checked, zero mismatches, zero unreachable, \
             zero rejected"
        ),
    ];
    assert_ends(done.exits(0), &lines);
}

/// The counts are of resources, mismatches, unreachable cells and rejections.
#[track_caller]
fn assert_fail(done: &Done, failures: &[impl AsRef<str>], [n, m, u, r]: [usize; 4]) {
    let mut lines: Vec<_> =
        failures.iter().map(|failure| format!("FAILURE: {}", failure.as_ref())).collect();
    lines.push(format!(
        "VERDICT resources={n} layers_checked=3 mismatches={m} unreachable={u} rejected={r} \
         result=FAIL"
    ));
    lines.push(format!(
        "FAIL: {n} resource(s), 3 layers checked, {m} mismatch(es), {u} unreachable, {r} rejected \
         -- see FAILURE lines above"
    ));
    assert_ends(done.exits(1), &lines);
}

/// An error of the run, whose line starts with `message`.
#[track_caller]
fn assert_error(done: &Done, message: &str) {
    done.errs_with(&format!("{PREFIX}FAIL: {message}"));
}

/// The injection file, or a layer's check file, if there is one.
fn tsv(done: &Done, name: &str) -> Option<String> {
    let check = if name == "injection" { "" } else { "-check" };
    fs::read_to_string(done.dir.join(format!("logs/{name}{check}-results.tsv"))).ok()
}
