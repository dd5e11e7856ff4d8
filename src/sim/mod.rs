//! The built-in reference cluster: processes of this binary that talk over loopback TCP, in XCE's
//! dialect. It is what the verifier is tested against, so it shares no code with the verifier.
//!
//! `resverify __sim ROLE ...` runs one of them:
//!
//! | role | options | job |
//! |---|---|---|
//! | `controller` | `--port P --state DIR` | takes, journals, passes on and serves values |
//! | `scheduler`, `apiserver` | `--controller PORT` | subscribe, and trace each change |
//! | `client` | | a worker or a query client, driven through stdin |
//!
//! The three daemons also take `--fault SPEC` and `--config FILE`, and log to stderr. With
//! `--sums on`, the scheduler also traces what is used and the totals.
//!
//! The client's commands are `set masters HOST:PORT`, `set myname NAME`, `worker`, `join`,
//! `resupdate -n NAME -v VALUE ...`, `resremove -n NAME ...`, `client`, `resval -n NAME -m HOST`,
//! `resall`, `refresh`, `jobplace JOB -m HOST -n NAME -v VALUE ...`, `jobfinish JOB`, `tag WORD`
//! and `quit`.

mod change;
mod client;
mod config;
mod controller;
mod daemon;
mod fault;
mod options;
mod store;
mod subscriber;
mod subscription;
mod sums;
mod trace;
mod value;
mod wire;

use std::io::{self, Write};
use std::process::ExitCode;

use options::SimRole;

const USAGE_ERROR: u8 = 2;

/// Runs the role that `args`, the words after `__sim`, ask for.
pub(crate) fn main(args: &[String]) -> ExitCode {
    match SimRole::parse(args) {
        Ok(SimRole::Controller { port, state, setup }) => {
            daemon::run(setup, |faults, config| controller::run(port, &state, faults, config.mode))
        }
        Ok(SimRole::Subscriber { port, trace, traces_sums, setup }) => {
            daemon::run(setup, |faults, _| subscriber::run(port, trace, traces_sums, faults))
        }
        Ok(SimRole::Client) => client::run(),
        Err(message) => {
            let _ = writeln!(io::stderr(), "{message}");
            ExitCode::from(USAGE_ERROR)
        }
    }
}
