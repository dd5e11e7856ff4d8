//! `resverify stop`.

use std::path::Path;

use super::FAILED;
use super::output::complain;
use crate::process::keeper::{self, Stopped};
use crate::report::HISTORY;
use crate::source::InputError;
use crate::verdict::lines::{Plain, prefix};

pub(super) fn main(dir: &Path) -> Result<u8, InputError> {
    let name = dir.to_string_lossy();
    let say = |line: &str| complain(format!("{}{}", prefix(None), Plain(line)));
    let (code, line) = match keeper::stop(dir) {
        Ok(Stopped::Now) => (0, format!("stopped the run in {name}")),
        Ok(Stopped::NothingRuns) if dir.join(HISTORY).exists() => {
            (0, format!("nothing of the run in {name} is running"))
        }
        Ok(Stopped::NothingRuns) => {
            return Err(InputError::new(format!("{name} is not the directory of a run")));
        }
        Ok(Stopped::Badly(failures)) => {
            failures.iter().for_each(|line| say(line));
            (FAILED, format!("FAIL: the run in {name} has ended, but may have left something"))
        }
        Err(error) => (FAILED, format!("FAIL: cannot stop the run in {name}: {error}")),
    };
    say(&line);
    Ok(code)
}
