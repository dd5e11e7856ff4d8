//! Checks that a value a worker reports arrives, unchanged, at every layer of a scheduler.
//!
//! The `resverify` program runs a system and judges it. This library brings that to unit tests:
//!
//! - [`Verdict::of`] and [`Rules`] judge [`Record`]s of what a test has observed itself.
//! - [`Run`] has the program make a whole verification.
//! - [`Verdict::from_dir`] reads what a run stored.
//!
//! With `default-features = false` it needs no runtime and builds on any platform.
//!
//! ```
//! use resverify::{Outcome, Record, Verdict};
//!
//! let verdict = Verdict::of([
//!     Record::accepted("mem", "8.5").observed("controller", "8.500000").unreachable("scheduler"),
//!     Record::rejected("bogus", "1", "unknown resource"),
//! ]);
//! assert_eq!(verdict.outcome(), Outcome::Fail);
//! assert_eq!((verdict.mismatches(), verdict.unreachable(), verdict.rejected()), (0, 1, 1));
//! println!("{verdict}"); // the FAILURE, VERDICT and closing lines
//! ```

// Part of the checker's interface serves only a live run.
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
mod verdict;
// And the library needs only the plain text of the reports.
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
mod report;

mod library;

pub use library::{Cell, Error, ErrorKind, Evidence, Problem, ProblemKind, Rules, Run};
pub use verdict::{IntoValue, Outcome, Record, Status, Verdict};

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryPage;

#[cfg(feature = "cli")]
mod action;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod clock;
#[cfg(feature = "cli")]
mod config;
#[cfg(feature = "cli")]
mod deploy;
#[cfg(feature = "cli")]
mod engine;
#[cfg(feature = "cli")]
mod follow;
#[cfg(feature = "cli")]
mod observe;
#[cfg(feature = "cli")]
mod plan;
#[cfg(feature = "cli")]
mod process;
#[cfg(feature = "cli")]
mod proxy;
#[cfg(feature = "cli")]
mod search;
#[cfg(feature = "cli")]
mod secrets;
#[cfg(feature = "cli")]
mod sim;
#[cfg(feature = "cli")]
mod source;
#[cfg(feature = "cli")]
mod stdio;
#[cfg(feature = "cli")]
mod template;
#[cfg(feature = "cli")]
mod values;
#[cfg(feature = "cli")]
mod worker;

/// The program's entry point. It is no part of the library's API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub fn __main() -> std::process::ExitCode {
    let mut args = std::env::args_os().skip(1);
    match args.next().as_deref().and_then(|first| first.to_str()) {
        Some("__sim") => {
            let args: Vec<String> = args.map(|arg| arg.to_string_lossy().into()).collect();
            sim::main(&args)
        }
        Some(engine::subprocess::ARGUMENT) => engine::subprocess::main().into(),
        _ => cli::main(),
    }
}
