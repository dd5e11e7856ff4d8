//! Following a log: how soon a line is recorded, what quiet costs, and a gigabyte of noise.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use inotify::{Inotify, WatchMask};
use tempfile::TempDir;

use crate::measure::{
    Result, Started, cpu_seconds, medians, percentile, report, report_ratio, resverify, time,
    until_file_has, usage,
};

const LINES: usize = 2000;
const QUIET: Duration = Duration::from_secs(5);
const BIG_LOG: &str = "big.log";
const NOISE_BYTES: usize = 1_000_000_000;

/// Writes a target that tails `app.log`, and injects with the command `inject`.
pub fn write_target(folder: &Path, inject: &[&str]) -> Result<String> {
    let path = folder.join("target.toml");
    let text = format!(
        "values = ['mem=8.5']\n\
         components.app.logs = ['app.log']\n\
         worker.inject.run = {inject:?}\n\
         [[layers]]\n\
         name = 'app'\n\
         tail = 'app'\n\
         read.regex = 'resval applied host=(?<worker>[^ ]+) resource=(?<resource>[^ ]+) value=(?<value>.*)'\n"
    );
    fs::write(&path, text)?;
    Ok(path.display().to_string())
}

pub fn line(resource: &str, value: impl std::fmt::Display) -> String {
    format!(
        "2026-01-01T00:00:00.000000Z resval applied host=resverify-worker resource={resource} value={value}\n"
    )
}

/// Each line has another wrong value, so each is recorded and none ends the check.
pub fn latency() -> Result<()> {
    let folder = TempDir::new()?;
    let (target, dir) = (write_target(folder.path(), &["true"])?, folder.path().join("run"));
    let mut command = resverify(&dir, &["-t", &target, "--grace", "1h", "--timeout", "1h"]);
    let mut run = Started(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
    let history = dir.join("history.jsonl");
    until_file_has(&history, "check_started")?;

    let mut log = File::create(dir.join("app.log"))?;
    let mut recorded = Inotify::init()?;
    recorded.watches().add(&history, WatchMask::MODIFY)?;
    let mut samples = Vec::new();
    for value in 100..100 + LINES {
        // The follower is asleep again by then, as it is when a real line comes.
        std::thread::sleep(Duration::from_millis(2));
        let (line, began) = (line("mem", value), Instant::now());
        log.write_all(line.as_bytes())?;
        recorded.read_events_blocking(&mut [0; 1024])?;
        samples.push(began.elapsed().as_secs_f64() * 1e3);
    }
    if fs::read_to_string(&history)?.matches("resval applied").count() != LINES {
        return Err("not every line was recorded".into());
    }
    let (median, worst) = (percentile(samples.clone(), 50), percentile(samples, 99));
    let figures = format!(
        "{median:.3} ms at the median and {worst:.3} ms at the 99th percentile of {LINES} lines"
    );
    report("a line is written, until it is recorded", &figures, "under 2 ms", worst < 2.0);

    let guardian = run.0.id();
    let orchestrator =
        fs::read_to_string(format!("/proc/{guardian}/task/{guardian}/children"))?.trim().parse()?;
    let used = || -> Result<f64> { Ok(cpu_seconds(guardian.into())? + cpu_seconds(orchestrator)?) };
    let before = used()?;
    std::thread::sleep(QUIET);
    let share = (used()? - before) / QUIET.as_secs_f64() * 100.0;
    report(
        "waiting on a quiet log",
        &format!("{share:.3} % of one core"),
        "under 0.5 %",
        share < 0.5,
    );

    log.write_all(line("mem", 8.5).as_bytes())?;
    if run.0.wait()?.success() { Ok(()) } else { Err("the run did not pass".into()) }
}

/// The injection links the finished log into place, so that writing it is no part of the time.
pub fn write_big_target(folder: &Path) -> Result<String> {
    let big = folder.join(BIG_LOG);
    let mut file = BufWriter::new(File::create(&big)?);
    let mut written = 0;
    while written < NOISE_BYTES {
        let noise = format!(
            "2026-01-01T00:00:00.{:06}Z job {written} dispatched to queue=normal resource=slots state=RUN\n",
            written % 999_983
        );
        file.write_all(noise.as_bytes())?;
        written += noise.len();
    }
    file.write_all(line("mem", 8.5).as_bytes())?;
    file.into_inner()?.sync_all()?;
    write_target(folder, &["ln", &big.display().to_string(), "app.log"])
}

pub fn big_log() -> Result<()> {
    let folder = TempDir::new()?;
    let target = write_big_target(folder.path())?;
    let run = |dir: &Path| resverify(dir, &["-t", &target, "--settle", "0"]);
    let mut grep = Command::new("grep");
    grep.env("LC_ALL", "C")
        .args(["-cE", "resval applied host=([^ ]+) resource=([^ ]+) value=(.*)"])
        .arg(folder.path().join(BIG_LOG));
    let [floor, ours, peak] = medians(
        7,
        [&mut |_| time(&mut grep, 0), &mut |dir| time(&mut run(dir), 0), &mut |dir| {
            Ok(usage(&mut run(dir), 0)?.megabytes)
        }],
    )?;
    report_ratio("1 GB of unrelated log before our line", ours, floor, 2.0);
    report("its memory", &format!("{peak:.1} MB resident"), "under 50 MB", peak < 50.0);
    Ok(())
}
