//! The text report and the live line on a terminal.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;

use nix::fcntl::OFlag;
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};

use super::{WRONG_UNIT, assert_in_order};
use crate::support::{BINARY, Sandbox};

/// All that a run writes to a terminal of this width, with `variables` set.
fn on_terminal(columns: u16, variables: &[(&str, &str)], args: &str) -> String {
    let sandbox = Sandbox::new();
    // Closed on exec, or the processes of other tests would keep the terminal open.
    let mut master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let path = ptsname_r(&master).unwrap();
    let open =
        || File::options().write(true).custom_flags(OFlag::O_NOCTTY.bits()).open(&path).unwrap();
    let (out, err) = (open(), open());
    let mut stty = sandbox.command("stty");
    assert!(
        stty.args(["rows", "24", "cols", &columns.to_string()])
            .stdin(open())
            .status()
            .unwrap()
            .success()
    );

    let mut command = sandbox.command(BINARY);
    command.args(args.split(' ')).env_remove("NO_COLOR");
    command.envs([("TERM", "xterm"), ("LC_ALL", "C.UTF-8")]).envs(variables.iter().copied());
    command.stdout(out).stderr(err);
    let mut child = command.spawn().unwrap();
    // The output ends only when no one holds the terminal.
    drop((command, stty));
    let mut bytes = Vec::new();
    // On Linux, the end of a terminal's output is an error.
    let _ = master.read_to_end(&mut bytes);
    child.wait().unwrap();
    String::from_utf8(bytes).unwrap().replace("\r\n", "\n")
}

#[test]
fn the_report_is_coloured_but_never_the_lines_that_programs_parse() {
    let screen = on_terminal(100, &[], WRONG_UNIT);
    let (report, parsed) = screen.split_once("\n[resverify] FAILURE: ").unwrap();
    assert!(report.contains("\x1b[1m\x1b[31m✗") && !report.contains("[resverify]"), "{screen}");
    assert!(!parsed.contains('\x1b') && parsed.lines().count() == 3, "{screen}");
}

#[test]
fn a_wait_is_one_line_that_is_drawn_again_and_then_erased() {
    let args = "--set fault=apiserver:drop:mem --timeout 3s mem=1";
    let screen = on_terminal(80, &[("NO_COLOR", "1")], args);
    let (live, report) = screen.rsplit_once("\r\x1b[K").unwrap();
    assert_in_order(
        live,
        &[" s step 3 (check every layer): waiting for 1 value at apiserver\r\x1b[K"],
    );
    assert_eq!(live.matches('\n').count(), 1, "{screen}");
    assert!(report.contains("✗ (unreachable)") && !report.contains('\x1b'), "{screen}");
}

#[test]
fn a_narrow_and_dumb_terminal_gets_plain_stacked_rows() {
    let screen = on_terminal(40, &[("TERM", "dumb"), ("LC_ALL", "C")], WRONG_UNIT);
    assert!(screen.is_ascii() && !screen.contains(['\x1b', '\r']), "{screen}");
    assert_in_order(
        &screen,
        &["mem\n injected 8.5\n controller ok 8.500000\n scheduler !! 8500\n"],
    );
}
