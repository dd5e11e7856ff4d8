//! The commands that resverify 0.1 had, against a build of that release.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::measure::{BINARY, Result, medians, report_ratio, time};
use crate::{history, logs};

const COMMIT: &str = "70dbc09";

/// The arguments, the exit code and the number of rounds.
type Case<'a> = (&'a str, i32, usize);

/// They run in a folder that holds their inputs.
const ON_SIM: [Case; 12] = [
    ("list", 0, 101),
    ("--dry-run", 0, 101),
    ("--settle 0", 0, 101),
    ("run", 0, 11),
    ("--set fault=scheduler:exit", 1, 11),
    ("--workers 200", 0, 11),
    ("--settle 0 --repeat 20", 0, 11),
    ("-s all", 0, 1),
    ("sweep mem --samples 0", 0, 5),
    ("sweep mem", 0, 1),
    ("check 100000.jsonl", 0, 11),
    ("-t ./target.toml --settle 0", 0, 11),
];

const ON_REAL_SYSTEMS: [Case; 5] = [
    ("-t slurm --settle 0", 0, 31),
    ("-t slurm", 0, 7),
    ("-t slurm --workers 1000", 0, 1),
    ("-t kubernetes", 0, 11),
    ("-t kubernetes --workers 1000", 0, 7),
];

pub fn sim() -> Result<()> {
    let (old, inputs) = (build()?, TempDir::new()?);
    history::with_cells(&old, 100_000, inputs.path())?;
    logs::write_big_target(inputs.path())?;
    ON_SIM.iter().try_for_each(|case| compare(&old, case, inputs.path()))
}

pub fn real_systems() -> Result<()> {
    let (old, inputs) = (build()?, TempDir::new()?);
    ON_REAL_SYSTEMS.iter().try_for_each(|case| compare(&old, case, inputs.path()))
}

fn compare(old: &Path, &(args, code, rounds): &Case, inputs: &Path) -> Result<()> {
    let run = |program: &Path, args: &str, dir: &Path| {
        let mut command = Command::new(program);
        time(command.args(args.split(' ')).current_dir(inputs).env("TMPDIR", dir), code)
    };
    // 0.1 had no seeded numbers, and no flag for them.
    let old_args = args.replace(" --samples 0", "");
    let [floor, ours] = medians(
        rounds,
        [&mut |dir| run(old, &old_args, dir), &mut |dir| run(BINARY.as_ref(), args, dir)],
    )?;
    report_ratio(&format!("resverify {args}, against 0.1"), ours, floor, 1.05);
    Ok(())
}

/// Builds it from this checkout's history, the first time.
fn build() -> Result<PathBuf> {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("release-0.1");
    let program = root.join("bin/resverify");
    if !program.exists() {
        let source = concat!("file://", env!("CARGO_MANIFEST_DIR"));
        let args = ["install", "--locked", "--git", source, "--rev", COMMIT, "--root"];
        time(Command::new(env!("CARGO")).args(args).arg(root), 0)?;
    }
    Ok(program)
}
