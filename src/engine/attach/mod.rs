//! `--attach`: a run on a system that `--keep-running` has left.
//!
//! The components are the keeper's children, in its network, so the keeper makes the run. The
//! command that the user typed only sends it a request over a socket in the run directory, passes
//! signals on, and prints what comes back. Each message is a line of JSON.

mod client;
mod fit;
mod plan;
mod server;
mod system;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub(crate) use self::client::attach;
pub(super) use self::server::{accept, listen, serve};
pub(super) use self::system::KeptSystem;
use crate::plan::RunOptions;
use crate::report::Verbosity;
use crate::report::terminal::style::Style;
use crate::values::ValuesFile;
use crate::verdict::event::About;

/// The client's first line. Each later one is the number of a signal that it got.
#[derive(Serialize, Deserialize)]
pub(crate) struct AttachRequest {
    /// What the paths in it are relative to.
    pub(crate) cwd: PathBuf,
    pub(crate) scenario: String,
    pub(crate) values_file: Option<ValuesFile>,
    pub(crate) pairs: Vec<String>,
    /// It has no values: only the keeper has the target to check them by.
    pub(crate) options: RunOptions,
    pub(crate) restart: Vec<String>,
    pub(crate) dir: Option<PathBuf>,
    pub(crate) about: About,
    /// Of the client's stderr.
    pub(crate) style: Style,
    pub(crate) verbosity: Verbosity,
}

#[derive(Serialize, Deserialize)]
enum Reply {
    /// Text for stderr.
    Print(String),
    /// The last line, with a mistake in the request. Nothing was changed.
    Refused(String),
    /// The last line, with the verdict as JSON.
    Verdict(String),
}

fn line(message: &impl Serialize) -> String {
    serde_json::to_string(message).unwrap_or_default() + "\n"
}
