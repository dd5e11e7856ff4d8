//! A whole verification from a test. The engine forks, so it runs in the `resverify` program.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;
use std::{env, io};

use super::{Error, ErrorKind};
use crate::verdict::{IntoValue, Outcome, Verdict};

const PROGRAM_VARIABLE: &str = "RESVERIFY_BIN";

/// The program's exit code for a bad argument or file.
const REFUSED: i32 = 2;

/// Starts a system, injects values and checks every layer, as the `resverify` program does.
///
/// It needs that program: the one in the environment variable `RESVERIFY_BIN`, or else the one on
/// `PATH`. Each run has a directory of its own, so tests can make theirs side by side.
///
/// ```no_run
/// use resverify::Run;
///
/// Run::new("sim").scenario("restart").workers(3).value("mem", 8).verify()?.assert_pass();
/// # Ok::<(), resverify::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "nothing runs until `verify` is called"]
pub struct Run {
    flags: Vec<OsString>,
    values: Vec<(String, String)>,
    dir: Option<PathBuf>,
    program: Option<PathBuf>,
}

impl Run {
    /// `target` is the name of a built-in target, or the path of your own.
    pub fn new(target: impl AsRef<Path>) -> Self {
        let run = Self { flags: Vec::new(), values: Vec::new(), dir: None, program: None };
        run.flag("--target", target.as_ref())
    }

    /// Sets a variable of the target, as `--set` does.
    pub fn set<K>(self, variable: impl AsRef<str>, value: impl IntoValue<K>) -> Self {
        self.flag("--set", format!("{}={}", variable.as_ref(), value.into_text()))
    }

    /// Adds a value to inject. With none, the run has those of the scenario or the target.
    pub fn value<K>(mut self, resource: impl AsRef<str>, value: impl IntoValue<K>) -> Self {
        self.values.push((resource.as_ref().into(), value.into_text()));
        self
    }

    /// Adds a scenario of the target, a file, or `all`.
    pub fn scenario(self, scenario: impl AsRef<Path>) -> Self {
        self.flag("--scenario", scenario.as_ref())
    }

    /// Joins this many workers, each with values of its own.
    pub fn workers(self, count: usize) -> Self {
        self.flag("--workers", count.to_string())
    }

    /// How long a value may take to show.
    pub fn timeout(self, time: Duration) -> Self {
        self.flag("--timeout", format!("{}ns", time.as_nanos()))
    }

    /// Adds any other argument of `resverify run`, such as `--strict`.
    pub fn arg(mut self, arg: impl Into<OsString>) -> Self {
        self.flags.push(arg.into());
        self
    }

    /// Leaves the logs and the reports in `dir`. Otherwise they are in a new temporary directory,
    /// which is removed after a PASS.
    pub fn dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { dir: Some(dir.into()), ..self }
    }

    /// Names the `resverify` program, in place of `RESVERIFY_BIN` and `PATH`.
    pub fn program(self, program: impl Into<PathBuf>) -> Self {
        Self { program: Some(program.into()), ..self }
    }

    /// Makes the run, and waits for its verdict. A FAIL or an ERROR is a verdict too.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::ProgramMissing`] if there is no program, [`ErrorKind::InvalidInput`] if it
    /// refuses an argument or a file, and [`ErrorKind::Io`] if it gives no verdict.
    pub fn verify(&self) -> Result<Verdict, Error> {
        if let Some((name, _)) = self.values.iter().find(|(name, _)| name.contains('=')) {
            let message =
                format!("the name `{name}` has `=` in it: give it in a file, with `--from`");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        if let Some(dir) = &self.dir {
            return self.verify_in(dir);
        }
        let dir = tempfile::Builder::new().prefix("resverify-").tempdir().map_err(|error| {
            Error::new(ErrorKind::Io, format!("cannot make a run directory: {error}"))
        })?;
        // The program makes this one, and lets no other user in.
        let verdict = self.verify_in(&dir.path().join("run"))?;
        if verdict.outcome() != Outcome::Pass {
            let _ = dir.keep();
        }
        Ok(verdict)
    }

    /// With `=`, a value that starts with a dash is no flag.
    fn flag(self, name: &str, value: impl Into<OsString>) -> Self {
        self.arg(OsString::from_iter([format!("{name}=").into(), value.into()]))
    }

    fn verify_in(&self, dir: &Path) -> Result<Verdict, Error> {
        let named =
            || env::var_os(PROGRAM_VARIABLE).filter(|path| !path.is_empty()).map(Into::into);
        let program = self.program.clone().or_else(named).unwrap_or("resverify".into());
        let mut command = Command::new(&program);
        command
            .args(["run", "--quiet", "--format=json"])
            .args(self.clone().flag("--dir", dir).flags);
        command.arg("--").args(self.values.iter().map(|(name, value)| format!("{name}={value}")));
        // A test may expect a FAIL, which is then no news for the CI's summary.
        command.env_remove("GITHUB_STEP_SUMMARY").stdin(Stdio::null());
        let Output { status, stdout, stderr } =
            command.output().map_err(|it| not_started(&program, &it))?;
        Verdict::from_json(&stdout).map_err(|why| {
            let said = String::from_utf8_lossy(&stderr).trim_end().to_owned();
            match status.code() {
                Some(REFUSED) => Error::new(ErrorKind::InvalidInput, said),
                _ => {
                    let message =
                        format!("{} gave no verdict ({status}): {why}\n{said}", program.display());
                    Error::new(ErrorKind::Io, message.trim_end().into())
                }
            }
        })
    }
}

fn not_started(program: &Path, error: &io::Error) -> Error {
    let program = program.display();
    if error.kind() != io::ErrorKind::NotFound {
        return Error::new(ErrorKind::Io, format!("cannot run `{program}`: {error}"));
    }
    let message = format!(
        "the program `{program}` was not found: install resverify with `cargo install`, or set \
         {PROGRAM_VARIABLE} to its path"
    );
    Error::new(ErrorKind::ProgramMissing, message)
}
