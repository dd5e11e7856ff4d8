//! Takes medians of alternating rounds, and prints each figure beside its goal.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, fs};

use nix::libc;
use tempfile::TempDir;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub const BINARY: &str = env!("CARGO_BIN_EXE_resverify");

/// Far longer than anything should take: it only turns a hang into an error.
const PATIENCE: Duration = Duration::from_secs(60);

/// Does its work in the empty folder that it is given, and says how many seconds that took.
pub type Contender<'a> = &'a mut dyn FnMut(&Path) -> Result<f64>;

/// Kills its process when it goes out of scope.
pub struct Started(pub Child);

impl Drop for Started {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The median of each contender. They take turns, so that a slow spell hits all alike.
pub fn medians<const N: usize>(
    rounds: usize,
    mut contenders: [Contender<'_>; N],
) -> Result<[f64; N]> {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (contender, samples) in contenders.iter_mut().zip(&mut samples) {
            samples.push(contender(TempDir::new()?.path())?);
        }
    }
    Ok(samples.map(|samples| percentile(samples, 50)))
}

pub fn percentile(mut samples: Vec<f64>, percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * percent / 100).min(samples.len() - 1)]
}

pub fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    work()?;
    Ok(began.elapsed().as_secs_f64())
}

/// A run in `dir`.
pub fn resverify(dir: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command.arg("--dir").arg(dir).args(args);
    command
}

/// Times `command`, which must exit with `code`.
pub fn time(command: &mut Command, code: i32) -> Result<f64> {
    seconds(|| {
        let output = command.output()?;
        if output.status.code() == Some(code) {
            return Ok(());
        }
        Err(format!("{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr))
            .into())
    })
}

/// What a command and its descendants used.
pub struct Usage {
    /// In seconds.
    pub cpu: f64,
    /// The most that any one process held.
    pub megabytes: f64,
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0} MB and {:.2} s of CPU", self.megabytes, self.cpu)
    }
}

/// Runs `command`, which must exit with `code`.
pub fn usage(command: &mut Command, code: i32) -> Result<Usage> {
    usage_beside(command, code, || Ok(()))
}

/// The same, with `work` done while it runs.
pub fn usage_beside(
    command: &mut Command,
    code: i32,
    work: impl FnOnce() -> Result<()>,
) -> Result<Usage> {
    // A child starts with its parent's peak, so that is set back to what is held now.
    fs::write("/proc/self/clear_refs", "5")?;
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let done = work().inspect_err(|_| drop(child.kill()));
    let (pid, mut status) = (child.id().cast_signed(), 0);
    // SAFETY: `rusage` is plain data, for which all zeroes are valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers outlive the call. nix has no wrapper.
    let ended = unsafe { libc::wait4(pid, &raw mut status, 0, &raw mut usage) };
    done?;
    let status = ExitStatus::from_raw(status);
    if ended != pid || status.code() != Some(code) {
        return Err(format!("{command:?}: {status}").into());
    }
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let cpu = seconds(usage.ru_utime) + seconds(usage.ru_stime);
    Ok(Usage { cpu, megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6 })
}

/// The processor time that all of a process's threads have used.
pub fn cpu_seconds(pid: i64) -> Result<f64> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    let pid = pid.try_into()?;
    // SAFETY: the pointers outlive the calls.
    let failed = unsafe {
        libc::clock_getcpuclockid(pid, &raw mut clock) != 0
            || libc::clock_gettime(clock, &raw mut time) != 0
    };
    if failed {
        return Err(format!("process {pid} has no clock").into());
    }
    Ok(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
}

/// Asks every `pause` until `is_done`.
pub fn until(pause: Duration, mut is_done: impl FnMut() -> bool) -> Result<()> {
    let began = Instant::now();
    while !is_done() {
        if began.elapsed() > PATIENCE {
            return Err("gave up waiting".into());
        }
        std::thread::sleep(pause);
    }
    Ok(())
}

pub fn until_file_has(path: &Path, text: &str) -> Result<()> {
    until(Duration::from_millis(1), || fs::read_to_string(path).is_ok_and(|it| it.contains(text)))
}

pub fn read_json(path: &Path) -> Result<serde_json::Value> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

pub fn report(work: &str, figures: &str, goal: &str, holds: bool) {
    println!("{work}\n    {figures}\n    goal: {goal}: {}", if holds { "holds" } else { "MISSED" });
}

/// Reports `time` against a floor that it may exceed by `allowed` seconds.
pub fn report_excess(work: &str, time: f64, floor: f64, allowed: f64) {
    let figures = format!("{}, {:+.1} ms", comparison(time, floor), (time - floor) * 1e3);
    report(work, &figures, &format!("at most {} ms more", allowed * 1e3), time - floor <= allowed);
}

pub fn report_ratio(work: &str, time: f64, floor: f64, allowed: f64) {
    report(
        work,
        &comparison(time, floor),
        &format!("at most {allowed} times"),
        time / floor <= allowed,
    );
}

fn comparison(time: f64, floor: f64) -> String {
    format!("{:.1} ms against {:.1} ms: {:.3} times", time * 1e3, floor * 1e3, time / floor)
}
