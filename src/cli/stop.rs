//! `resverify stop`.

use std::path::Path;

use super::FAILED;
use super::output::complain;
use crate::process::keeper;
use crate::report::HISTORY;
use crate::spec::source::SpecError;
use crate::verdict::lines::{Plain, prefix};

pub(super) fn main(dir: &Path) -> Result<u8, SpecError> {
    let name = dir.to_string_lossy();
    let (code, line) = match keeper::stop(dir) {
        Ok(true) => (0, format!("stopped the run in {name}")),
        Ok(false) if dir.join(HISTORY).exists() => {
            (0, format!("nothing of the run in {name} is running"))
        }
        Ok(false) => return Err(SpecError::new(format!("{name} is not the directory of a run"))),
        Err(error) => (FAILED, format!("FAIL: cannot stop the run in {name}: {error}")),
    };
    complain(format!("{}{}", prefix(None), Plain(&line)));
    Ok(code)
}
