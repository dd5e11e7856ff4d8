//! The default run on Slurm, against a tuned script.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::measure::{Result, medians, report_ratio, resverify, time};

const FLOOR: &str = include_str!("slurm-floor.sh");

pub fn run() -> Result<()> {
    let run = |dir: &Path| time(&mut resverify(dir, &["-t", "slurm", "--settle", "0"]), 0);
    let seed = TempDir::new()?;
    run(seed.path())?;
    let config = fs::read_to_string(seed.path().join("slurm.conf"))?;
    let by_hand = |dir: &Path| {
        let state = format!("StateSaveLocation={0}\nSlurmctldPidFile={0}/pid\n", dir.display());
        let is_place = |line: &&str| {
            ["StateSaveLocation=", "SlurmctldPidFile="].iter().any(|key| line.starts_with(key))
        };
        let others: Vec<_> = config.lines().filter(|line| !is_place(line)).collect();
        fs::write(dir.join("slurm.conf"), state + &others.join("\n") + "\n")?;
        let as_user: &[_] =
            if nix::unistd::geteuid().is_root() { &[] } else { &["-Uc", "--keep-caps"] };
        time(
            Command::new("unshare")
                .arg("-n")
                .args(as_user)
                .args(["bash", "-c", FLOOR])
                .current_dir(dir),
            0,
        )
    };
    let [floor, ours] = medians(21, [&mut |dir| by_hand(dir), &mut |dir| run(dir)])?;
    report_ratio("-t slurm --settle 0", ours, floor, 1.2);
    Ok(())
}
