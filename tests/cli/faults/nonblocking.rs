//! Outputs that the caller has made non-blocking, and reads slowly.

use std::fs;
use std::io::{self, Read, Write};
use std::process::Stdio;

use nix::fcntl::{FcntlArg, OFlag, fcntl};

use crate::support::{BINARY, Sandbox, eventually};

/// The exit code and what is written to a pipe that is full until the command waits, or ends.
fn through_a_full_pipe(sandbox: &Sandbox, args: &str, is_stdout: bool) -> (i32, String) {
    let (mut reader, mut writer) = io::pipe().unwrap();
    fcntl(&writer, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
    while writer.write(&[0; 4096]).is_ok() {}
    let mut command = sandbox.command(BINARY);
    command.args(args.split(' ')).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child =
        if is_stdout { command.stdout(writer) } else { command.stderr(writer) }.spawn().unwrap();
    drop(command);
    eventually("the command has come to its output", || {
        let stat = fs::read_to_string(format!("/proc/{}/stat", child.id())).unwrap();
        let has_concluded = !args.contains("--dir") || sandbox.path("run/verdict.json").exists();
        has_concluded && (stat.contains(") S ") || stat.contains(") Z "))
    });
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    (child.wait().unwrap().code().unwrap(), text.trim_start_matches('\0').into())
}

#[test]
fn all_of_a_verdict_arrives() {
    let sandbox = Sandbox::new();
    for args in ["--settle 0 --workers 100 --format json --dir run", "check run --format json"] {
        let (code, text) = through_a_full_pipe(&sandbox, args, true);
        assert_eq!(code, 0, "{args}");
        assert!(text.len() > 128 << 10);
        assert!(text == fs::read_to_string(sandbox.path("run/verdict.json")).unwrap(), "{args}");
    }
}

#[test]
fn every_subcommand_waits_for_its_reader() {
    let sandbox = Sandbox::new();
    let results = ["--help", "-V", "list", "schema", "man", "completions bash", "--dry-run -q"];
    let errors = ["--no-such-flag", "stop .", "check nowhere", "-t nothing"];
    for (args, is_stdout) in
        results.map(|it| (it, true)).into_iter().chain(errors.map(|it| (it, false)))
    {
        let usual = sandbox.resverify(args.split(' '));
        let usual_text = if is_stdout { &usual.stdout } else { &usual.stderr };
        let (code, text) = through_a_full_pipe(&sandbox, args, is_stdout);
        assert_ne!(text, "", "{args}");
        // A dry run has random names.
        assert_eq!(
            (code, text.lines().count()),
            (usual.code, usual_text.lines().count()),
            "{args}"
        );
    }
}
