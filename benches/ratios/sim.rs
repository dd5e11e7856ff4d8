//! The default run, against the same processes driven with no harness.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{ChildStderr, Command, Stdio};

use crate::measure::{
    BINARY, Result, Started, medians, percentile, read_json, report, report_excess, report_ratio,
    resverify, seconds, time,
};

const ROUNDS: usize = 41;
const SETTLE: f64 = 0.25;
const NAMES: [&str; 9] = ["r15m", "pg", "ls", "it", "swp", "io", "tmp", "mem", "cpuf"];

pub fn run() -> Result<()> {
    let [floor, unsettled, default, dead] = medians(
        ROUNDS,
        [
            &mut |dir| seconds(|| by_hand(dir)),
            &mut |dir| time(&mut resverify(dir, &["--settle", "0"]), 0),
            &mut |dir| time(&mut resverify(dir, &[]), 0),
            &mut |dir| time(&mut resverify(dir, &["--set", "fault=scheduler:exit"]), 1),
        ],
    )?;
    report_excess("the default run with --settle 0", unsettled, floor, 0.03);
    report_excess("the default run", default, floor + SETTLE, 0.03);
    report_ratio("a dead scheduler", dead, default, 1.0);
    Ok(())
}

pub fn parallel() -> Result<()> {
    let all = |dir: &Path, count| time(&mut resverify(dir, &["-s", "all", "-j", count]), 0);
    let [one, four] = medians(5, [&mut |dir| all(dir, "1"), &mut |dir| all(dir, "4")])?;
    report_ratio("-s all with -j 4", four, one, 0.5);
    Ok(())
}

/// What a run reads for a layer that takes 300 ms. The controller is polled, and the scheduler tailed.
pub fn delay() -> Result<()> {
    for (layer, workers) in
        ["controller", "scheduler"].into_iter().flat_map(|it| [(it, "1"), (it, "200")])
    {
        let dir = tempfile::TempDir::new()?;
        let fault = format!("fault={layer}:delay:300");
        time(&mut resverify(dir.path(), &["--set", &fault, "--workers", workers]), 0)?;
        let verdict = read_json(&dir.path().join("verdict.json"))?;
        let cells =
            verdict["cells"].as_array().into_iter().flatten().filter(|it| it["layer"] == layer);
        let [least, most] = ["after_us", "by_us"].map(|end| {
            let took = |it: &serde_json::Value| Some(it[end].as_f64()? - it["sent_us"].as_f64()?);
            percentile(cells.clone().filter_map(|cell| took(&cell["arrival"])).collect(), 50) / 1e3
        });
        let work = format!("{layer}:delay:300 with --workers {workers}");
        let figures = format!("the median reads {least:.0}-{most:.0} ms");
        report(&work, &figures, "both ends within 10%", least >= 270.0 && most <= 330.0);
    }
    Ok(())
}

fn by_hand(dir: &Path) -> Result<()> {
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
    fs::write(dir.join("conf"), "interval = 1\nmode = eager\n")?;
    let daemon = |args: &[&str]| -> Result<(Started, BufReader<ChildStderr>)> {
        let mut command = Command::new(BINARY);
        command.arg("__sim").args(args).args(["--fault", "", "--config", "conf"]);
        let mut child = command.current_dir(dir).stderr(Stdio::piped()).spawn()?;
        let log = BufReader::new(child.stderr.take().ok_or("no pipe")?);
        Ok((Started(child), log))
    };
    let mut controller = daemon(&["controller", "--port", &port, "--state", "state"])?;
    let mut worker = client()?;
    await_lines(&mut controller.1, "CTRL_PRIMARY", 1)?;
    let mut scheduler = daemon(&["scheduler", "--controller", &port])?;
    let mut apiserver = daemon(&["apiserver", "--controller", &port])?;
    await_lines(&mut scheduler.1, "joined cluster", 1)?;
    await_lines(&mut apiserver.1, "connection registered", 1)?;

    let pairs: String = NAMES.iter().map(|name| format!(" -n {name} -v 1.5")).collect();
    let commands =
        format!("set masters 127.0.0.1:{port}\nset myname w\nworker\njoin\nresupdate{pairs}\n");
    talk(&mut worker, &commands, "accepted")?;
    await_lines(&mut scheduler.1, "resval applied", NAMES.len())?;
    await_lines(&mut apiserver.1, "resource-location stored", NAMES.len())?;
    talk(&mut client()?, &format!("set masters 127.0.0.1:{port}\nclient\nresall\n"), "value: 1.5")
}

fn client() -> Result<Started> {
    Ok(Started(
        Command::new(BINARY)
            .args(["__sim", "client"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?,
    ))
}

/// Sends `commands`, and waits for `reply` once for each resource.
fn talk(client: &mut Started, commands: &str, reply: &str) -> Result<()> {
    client.0.stdin.as_mut().ok_or("no pipe")?.write_all(commands.as_bytes())?;
    await_lines(&mut BufReader::new(client.0.stdout.as_mut().ok_or("no pipe")?), reply, NAMES.len())
}

fn await_lines(lines: &mut BufReader<impl Read>, text: &str, count: usize) -> Result<()> {
    let found = lines
        .lines()
        .map_while(std::io::Result::ok)
        .filter(|line| line.contains(text))
        .take(count)
        .count();
    if found == count {
        Ok(())
    } else {
        Err(format!("saw {found} of {count} lines with `{text}`").into())
    }
}
