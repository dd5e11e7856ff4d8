//! The `resverify` program.

fn main() -> std::process::ExitCode {
    resverify::__main()
}
