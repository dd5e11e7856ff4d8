//! `check` on a large history, against reading and parsing it.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::measure::{BINARY, Result, medians, report, report_ratio, time, usage};

/// The argument that makes this program the floor.
pub const PARSE: &str = "--parse";

const WORKER: &str = "resverify-worker";

/// The default run's nine resources at three layers.
const CELLS_PER_WORKER: usize = 27;

pub fn run() -> Result<()> {
    let folder = TempDir::new()?;
    let history = |cells| with_cells(BINARY.as_ref(), cells, folder.path());
    let (small, large) = (history(100_000)?, history(1_000_000)?);

    let check = |history: &Path| {
        let mut command = Command::new(BINARY);
        command.arg("check").arg(history);
        command
    };
    let [floor, large_time, small_time, large_peak, small_peak] = medians(
        5,
        [
            &mut |_| time(Command::new(std::env::current_exe()?).arg(PARSE).arg(&large), 0),
            &mut |_| time(&mut check(&large), 0),
            &mut |_| time(&mut check(&small), 0),
            &mut |_| Ok(usage(&mut check(&large), 0)?.megabytes),
            &mut |_| Ok(usage(&mut check(&small), 0)?.megabytes),
        ],
    )?;
    let megabytes = fs::metadata(&large)?.len() / 1_000_000;
    report_ratio(&format!("check on a million cells ({megabytes} MB)"), large_time, floor, 2.0);
    report_ratio("its time, against a tenth of the cells", large_time, small_time, 12.0);
    let growth = large_peak / small_peak;
    let figures = format!("{large_peak:.0} MB against {small_peak:.0} MB: {growth:.2} times");
    report(
        "its memory, against a tenth of the cells",
        &figures,
        "at most 12 times",
        growth <= 12.0,
    );
    Ok(())
}

/// The floor. It keeps nothing of a line.
pub fn parse(history: &Path) -> Result<()> {
    for line in fs::read_to_string(history)?.lines() {
        std::hint::black_box(serde_json::from_str::<Value>(line)?);
    }
    Ok(())
}

/// Writes the history that a default run of `program` would have had with enough workers for `cells`.
pub fn with_cells(program: &Path, cells: usize, folder: &Path) -> Result<PathBuf> {
    time(Command::new(program).arg("--dir").arg(folder.join("seed")), 0)?;
    let seed = fs::read_to_string(folder.join("seed/history.jsonl"))?;
    let workers = cells.div_ceil(CELLS_PER_WORKER);
    let for_all = |text: &str| {
        (1..=workers)
            .map(|number| text.replace(WORKER, &format!("{WORKER}-{number}")))
            .collect::<Vec<_>>()
    };
    let path = folder.join(format!("{cells}.jsonl"));
    let mut file = BufWriter::new(File::create(&path)?);
    let mut entries = 0;
    for line in seed.lines() {
        let entry: Value = serde_json::from_str(line)?;
        let event = &entry["event"];
        let is_query = event["looked"]["instance"].is_null();
        let bulk = event["injection_prepared"]
            .get("changes")
            .or(event["looked"].get("sightings").filter(|_| is_query));
        let lines = match bulk.map(Value::to_string) {
            Some(list) => {
                let items = &list[1..list.len() - 1];
                vec![line.replace(items, &for_all(items).join(","))]
            }
            None if line.contains(WORKER) => for_all(line),
            None if event.get("run_ended").is_some() => {
                vec![format!(
                    r#"{{"at":{},"event":{{"run_ended":{{"entries":{entries}}}}}}}"#,
                    entry["at"]
                )]
            }
            None => vec![line.replace(r#""workers":1,"#, &format!(r#""workers":{workers},"#))],
        };
        entries += lines.len();
        lines.iter().try_for_each(|line| writeln!(file, "{line}"))?;
    }
    file.flush()?;
    Ok(path)
}
