//! Checks that a value a worker reports arrives, unchanged, at every layer of a scheduler.

/// The program's entry point. It is no part of the library's API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub fn __main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
