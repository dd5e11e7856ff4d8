//! Runs a program in the run directory, with the target's environment.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::memfd::{MFdFlags, memfd_create};
use serde::{Deserialize, Serialize};
use tokio::net::unix::pipe;

use super::reply::{End, Reply, timed_out};
use super::reply_budget::{ReplyBudget, make_room};
use crate::clock;
use crate::follow::{Relays, clean};
use crate::plan::call::{Pairs, Program};
use crate::process::children::{Child, Children};
use crate::secrets::Secrets;
use crate::verdict::names::Names;

/// Where the output goes of processes that a command leaves behind.
const BACKGROUND_LOG: &str = "logs/background.out";

/// How many of the last bytes are kept of the standard error of a command that goes on.
const KEPT_ERRORS: usize = 4096;

/// Starts the programs of one run.
pub(crate) struct Launcher {
    pub(crate) children: Children,
    pub(crate) dir: PathBuf,
    pub(crate) environment: Environment,
    pub(crate) relays: Relays,
    pub(crate) secrets: Secrets,
    pub(crate) reply_budget: ReplyBudget,
}

/// How the environment of a run's programs differs from resverify's own.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Environment {
    pub(crate) set: Pairs,
    pub(crate) unset: Names,
}

/// Kills a command that is given up on.
struct Running(Child);

/// One of a command's two outputs.
struct Output {
    pipe: Option<pipe::Receiver>,
    bytes: Vec<u8>,
}

/// A command whose output is read as it comes.
pub(crate) struct Piped(Running, Output, Output);

impl Piped {
    /// What it has printed since. An error says how it has ended, with its standard error.
    pub(super) async fn next(&mut self) -> Result<Vec<u8>, Reply> {
        let Self(running, out, errors) = self;
        while out.bytes.is_empty() {
            tokio::select! {
                biased;
                () = out.read() => {}
                () = errors.read() => drop(errors.bytes.drain(..errors.bytes.len().saturating_sub(KEPT_ERRORS))),
                ending = running.0.ended() => {
                    out.drain();
                    errors.drain();
                    if out.bytes.is_empty() {
                        let why = format!("the command has ended: {ending}");
                        return Err(Reply::cut_short(clean(&errors.bytes).into_owned(), why));
                    }
                }
            }
        }
        Ok(std::mem::take(&mut out.bytes))
    }
}

impl Launcher {
    pub(super) fn pipe(&self, program: &Program) -> Result<Piped, Reply> {
        let started = self.start(program).map(|(running, out, errors)| Piped(running, out, errors));
        started.map_err(|error| Reply::not_started(&format!("run {}", program.name()), &error))
    }

    pub(crate) fn command(&self, program: &Program) -> Command {
        let mut command = Command::new(program.name());
        command.args(program.argv.iter().skip(1)).current_dir(&self.dir).env("PWD", &self.dir);
        if !self.environment.unset.is_empty() {
            for (name, _) in std::env::vars_os() {
                if self.environment.unset.contains(&name.to_string_lossy()) {
                    command.env_remove(name);
                }
            }
        }
        command.envs(
            self.environment.set.iter().chain(&program.env).map(|(name, value)| (name, value)),
        );
        command
    }

    /// Runs `program` to its exit, even if something that it started keeps its output open.
    pub(crate) async fn run(&self, program: &Program, limit: Duration) -> Reply {
        let (running, mut out, mut errors) = match self.start(program) {
            Ok(started) => started,
            Err(error) => return Reply::not_started(&format!("run {}", program.name()), &error),
        };
        let mut expiry = std::pin::pin!(clock::sleep(limit));
        let mut reservation = self.reply_budget.reserve();
        let end = loop {
            tokio::select! {
                biased;
                ending = running.0.ended() => match ending.code() {
                    Some(code) => break End::Exited(code),
                    None => break End::Failed(ending.to_string()),
                },
                () = &mut expiry => {
                    // If it was we who were late, the command has ended in time.
                    self.children.reap();
                    if running.0.ending().is_none() {
                        break End::Failed(timed_out(limit));
                    }
                }
                () = out.read() => {}
                () = errors.read() => {}
            }
            if let Err(why) = reservation.resize(out.bytes.len() + errors.bytes.len()) {
                return Reply::failed(why);
            }
        };
        drop(running);
        let log = self.dir.join(BACKGROUND_LOG);
        Reply::new(out.finish(&log), end)
            .with_errors(errors.finish(&log))
            .with_secrets(&self.secrets)
    }

    fn start(&self, program: &Program) -> io::Result<(Running, Output, Output)> {
        // The program may read a component's log.
        self.relays.flush();
        let ((out, out_writer), (errors, errors_writer)) = (Output::new()?, Output::new()?);
        let input = program.input.as_deref().map(memory_file).transpose()?;
        let mut command = self.command(program);
        command
            .stdin(input.map_or_else(Stdio::null, Stdio::from))
            .stdout(out_writer)
            .stderr(errors_writer);
        Ok((Running(self.children.spawn(&mut command)?), out, errors))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill();
    }
}

impl Output {
    fn new() -> io::Result<(Self, io::PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let pipe = pipe::Receiver::from_owned_fd(OwnedFd::from(reader))?;
        Ok((Self { pipe: Some(pipe), bytes: Vec::new() }, writer))
    }

    /// Waits for more, and for ever once the pipe has ended.
    async fn read(&mut self) {
        use tokio::io::AsyncReadExt;

        let Some(pipe) = &mut self.pipe else {
            return std::future::pending().await;
        };
        make_room(&mut self.bytes);
        self.bytes.reserve(8192);
        if !pipe.read_buf(&mut self.bytes).await.is_ok_and(|count| count > 0) {
            self.pipe = None;
        }
    }

    /// Takes what is in the pipe now.
    fn drain(&mut self) {
        let mut chunk = [0; 16384];
        // As much as the largest pipe holds.
        for _ in 0..64 {
            match self.pipe.as_ref().map(|pipe| nix::unistd::read(pipe, &mut chunk)) {
                Some(Ok(0)) => self.pipe = None,
                Some(Ok(count)) => self.bytes.extend_from_slice(&chunk[..count]),
                Some(Err(_)) | None => break,
            }
        }
    }

    /// Takes what is still in the pipe. If a daemon holds it open, what comes later goes to
    /// `log`: closing the pipe could kill the daemon, and not reading would block it.
    fn finish(mut self, log: &Path) -> String {
        self.drain();
        let text = clean(&std::mem::take(&mut self.bytes)).into_owned();
        if self.pipe.is_some() {
            let log = log.to_owned();
            tokio::task::spawn_local(async move {
                while self.pipe.is_some() {
                    self.read().await;
                    if !self.bytes.is_empty() {
                        let _ = append(&log).and_then(|mut file| file.write_all(&self.bytes));
                        self.bytes.clear();
                    }
                }
            });
        }
        text
    }
}

/// A file for a standard input. Unlike a pipe, it needs no task that writes to it.
pub(crate) fn memory_file(text: &str) -> io::Result<File> {
    use std::os::unix::fs::FileExt;

    let file = File::from(memfd_create("stdin", MFdFlags::MFD_CLOEXEC)?);
    file.write_all_at(text.as_bytes(), 0)?;
    Ok(file)
}

pub(crate) fn append(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).open(path)
}

/// Replaces the file with one that only its owner can read, since it may hold a token.
pub(crate) fn write_file(path: &Path, text: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let _ = fs::remove_file(path);
    OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?
        .write_all(text.as_bytes())
}
