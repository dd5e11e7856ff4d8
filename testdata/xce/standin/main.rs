//! Stand-ins for XCE's four programs. The name that this one is run under says which it is.

mod client;
mod controller;
mod daemon;
mod net;
mod os;
mod switch;
mod tracer;
mod value;

use std::path::Path;
use std::process::ExitCode;
use std::{env, io};

use tracer::Tracer;

fn main() -> ExitCode {
    let program = env::args().next().unwrap_or_default();
    let name = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
    let result = if name.contains("controller") {
        controller::run()
    } else if name.contains("scheduler") {
        Tracer::Scheduler.run()
    } else if name.contains("apiserver") {
        Tracer::Apiserver.run()
    } else if name.contains("xce_test") {
        client::run()
    } else {
        Err(io::Error::other("run me as xce_controller, xce_scheduler, apiserver or xce_test"))
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{name}: {error}");
            ExitCode::FAILURE
        }
    }
}
