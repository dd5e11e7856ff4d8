//! Large inputs, each at one size and at ten times that.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

use crate::logs::{line, write_target};
use crate::measure::{Result, medians, report, resverify, until_file_has, usage, usage_beside};

/// The limit on all replies in flight.
const REPLY_MEGABYTES: f64 = (256 << 20) as f64 / 1e6;

/// Both tables are refused: the small one for its last line, and the large one for its size.
pub fn table() -> Result<()> {
    let [small, large] = at_both_sizes(750, |rows, dir| {
        let names: String = (0..1000).map(|number| format!(",res{number}")).collect();
        let rows: String = (0..rows).map(|row| format!("w{row}{}\n", ",1".repeat(1000))).collect();
        fs::write(dir.join("table.csv"), format!("worker{names}\n{rows}last\n"))?;
        usage(resverify(dir, &["--from"]).arg(dir.join("table.csv")), 2)
    })?;
    let figures = format!("{large}, against {small} for 750,000");
    let holds = large.megabytes < 2.0 * small.megabytes && large.cpu < 2.0 * small.cpu;
    report("a table of 7,500,000 values is refused", &figures, "under twice", holds);
    Ok(())
}

pub fn json() -> Result<()> {
    let read = "json = '$.items[*]', resource = '$.name', value = '$.value'";
    for (path, code) in [("$.items[*]", 0), ("$..items[*]", 1)] {
        let [small, large] = at_both_sizes(10, |megabytes, dir| {
            let item = r#"{"name":"other","value":1},"#;
            let others = item.repeat(megabytes * 1_000_000 / item.len());
            let reply = format!(r#"{{"items":[{others}{{"name":"mem","value":8.5}}]}}"#);
            fs::write(dir.join("new"), reply)?;
            drop(others);
            let layer = format!("read = {{ {} }}", read.replace("$.items[*]", path));
            let target = polled(dir, "['mv', 'new', 'reply']", "['cat', 'reply']", &layer)?;
            fs::write(dir.join("reply"), "{}")?;
            usage(&mut resverify(dir, &["-t", &target, "--settle", "0", "--timeout", "0"]), code)
        })?;
        let figures = format!("{large} for 100 MB; {small} for 10 MB");
        let work = format!("a JSON reply is {} by {path}", ["read", "refused"][code as usize]);
        report(&work, &figures, "at most 4 times its size", large.megabytes <= 400.0);
    }
    Ok(())
}

pub fn replies() -> Result<()> {
    let [few, many] = at_both_sizes(8, |count, dir| {
        let layer = format!("concurrency = {count}\nread.regex = '(?<resource>mem)'");
        let target = polled(dir, "['true']", "['yes', '{{ worker }}']", &layer)?;
        let args = ["-t", &target, "--workers", &count.to_string(), "--timeout", "0"];
        usage(&mut resverify(dir, &args), 1)
    })?;
    let figures = format!("{many} for 80; {few} for 8");
    let holds = few.megabytes.max(many.megabytes) <= 1.5 * REPLY_MEGABYTES;
    report("endless replies at once", &figures, "at most 1.5 times the limit", holds);
    Ok(())
}

pub fn lines() -> Result<()> {
    let cpu = |count: usize, dir: &Path| {
        let values: String = (0..count).map(|number| format!("res{number}=1\n")).collect();
        fs::write(dir.join("values"), values)?;
        let mut command = resverify(dir, &["-t", &write_target(dir, &["true"])?, "--from"]);
        let used = usage_beside(command.arg(dir.join("values")), 0, || {
            until_file_has(&dir.join("history.jsonl"), "check_started")?;
            let mut log = File::create(dir.join("app.log"))?;
            (0..count).try_for_each(|number| {
                // Long enough for each line to be read on its own.
                std::thread::sleep(Duration::from_micros(500));
                Ok(log.write_all(line(&format!("res{number}"), 1).as_bytes())?)
            })
        });
        Ok(used?.cpu)
    };
    let [few, many] = medians(3, [&mut |dir| cpu(1000, dir), &mut |dir| cpu(10_000, dir)])?;
    let figures =
        format!("{many:.2} s of CPU against {few:.3} s for 1,000: {:.1} times", many / few);
    report("10,000 values, each logged on its own", &figures, "10 times", many / few <= 10.0);
    Ok(())
}

pub fn template() -> Result<()> {
    let [few, many] = at_both_sizes(20, |rounds, dir| {
        fs::write(dir.join("big.j2"), "{{ run }}\n".to_owned() + &"some text\n".repeat(100_000))?;
        let target = dir.join("target.toml");
        fs::write(&target, "extends = 'sim'\nfiles.big.template = 'big.j2'\n")?;
        let args = ["--settle", "0", "--repeat", &rounds.to_string(), "mem=8", "-t"];
        usage(resverify(dir, &args).arg(target), 0)
    })?;
    let figures = format!("{many} for 200 runs; {few} for 20");
    let holds = many.megabytes - few.megabytes < 18.0;
    report("a file template of 1 MB", &figures, "under 0.1 MB for each further run", holds);
    Ok(())
}

pub fn checks() -> Result<()> {
    let [few, many] = at_both_sizes(100, |count, dir| {
        let steps = "{ inject = 'next' }, { check = true },".repeat(count);
        fs::write(dir.join("steps.toml"), format!("steps = [{{ worker = 'join' }}, {steps}]"))?;
        usage(resverify(dir, &["--settle", "0", "-s"]).arg(dir.join("steps.toml")), 0)?;
        Ok(fs::metadata(dir.join("report.html"))?.len() as f64 / 1e6)
    })?;
    let figures = format!("{many:.2} MB, against {few:.2} MB for 100");
    report("report.html of 1,000 checks", &figures, "under 2 MB", many < 2.0);
    Ok(())
}

fn at_both_sizes<T>(size: usize, work: impl Fn(usize, &Path) -> Result<T>) -> Result<[T; 2]> {
    Ok([work(size, TempDir::new()?.path())?, work(10 * size, TempDir::new()?.path())?])
}

/// Writes a target with one polled layer. `inject` and `poll` are commands, in TOML.
fn polled(dir: &Path, inject: &str, poll: &str, more: &str) -> Result<String> {
    let path = dir.join("target.toml");
    let text = format!(
        "values = ['mem=8.5']\nworker.inject.run = {inject}\n\
         [[layers]]\nname = 'app'\npoll.run = {poll}\n{more}\n"
    );
    fs::write(&path, text)?;
    Ok(path.display().to_string())
}
