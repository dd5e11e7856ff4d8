//! Lines, marks and passes, in files that stay where they are.

use super::*;
use crate::follow::LINE_LIMIT;

#[test]
fn a_line_written_in_parts_is_given_whole_and_holds_back_the_clock() {
    let logs = Logs::new();
    let mut follower = Follower::from_start(logs.file("log"));
    let (_, before_the_line, _) = pass(&mut follower);
    logs.append("log", "value=1");
    for _ in 0..2 {
        let (seen, _, whole_until) = pass(&mut follower);
        assert_eq!((seen, whole_until), (vec![], before_the_line));
    }
    logs.append("log", "6\n");
    let (seen, began, whole_until) = pass(&mut follower);
    assert_eq!(seen, ["log:1 value=16"]);
    assert_eq!(whole_until, began);
}

#[test]
fn old_content_counts_only_for_line_numbers() {
    let logs = Logs::new();
    logs.append("log", "ready\n".repeat(500_000) + "mem=");
    let mut follower = Follower::from_end(logs.file("log"));
    assert_eq!(read(&mut follower), NOTHING);
    assert!(is_whole(&mut follower));
    logs.append("log", "8\nnew\n");
    assert_eq!(read(&mut follower), ["log:500002 new"]);
}

#[test]
fn lines_begun_before_the_mark_say_so_whether_or_not_they_were_read() {
    let logs = Logs::new();
    let mut follower = Follower::from_start(logs.glob("*"));
    logs.append("a", "one");
    read(&mut follower);
    logs.append("b", "unread\nhal");
    follower.mark();
    logs.append("a", "\ntwo\n");
    logs.append("b", "f\nlate\n");
    assert_eq!(
        read(&mut follower),
        ["early a:1 one", "a:2 two", "early b:1 unread", "early b:2 half", "b:3 late"]
    );
}

#[test]
fn an_overlong_line_is_reported_once_and_the_next_counts() {
    let logs = Logs::new();
    let mut follower = Follower::from_start(logs.file("log"));
    logs.append("log", "x".repeat(3 * LINE_LIMIT));
    assert_eq!(read(&mut follower), ["cut log:1"]);
    assert!(!is_whole(&mut follower));
    logs.append("log", "x".repeat(LINE_LIMIT) + "mem=8\nnext\n");
    assert_eq!(read(&mut follower), ["log:2 next"]);

    let longest = "y".repeat(LINE_LIMIT);
    logs.append("log", format!("{longest}\n{longest}y\n{longest}y"));
    let expected = [&format!("log:3 {longest}"), "cut log:4", "cut log:5"];
    assert!(finish(&mut follower) == expected);
}

#[test]
fn odd_bytes_do_not_stop_a_line_from_counting() {
    let logs = Logs::new();
    let mut follower = Follower::from_start(logs.file("log"));
    let mut seen = Vec::new();
    for byte in b"\xff \x1b[32mcaf\xc3\xa9\x1b[0m=8\r\n" {
        logs.append("log", [*byte]);
        seen.extend(read(&mut follower));
    }
    assert_eq!(seen, ["log:1 \u{fffd} café=8"]);
}

#[test]
fn the_last_line_is_given_once_the_writer_is_gone() {
    let logs = Logs::new();
    let mut follower = Follower::from_start(logs.file("log"));
    logs.append("log", "whole\npanic");
    assert_eq!(finish(&mut follower), ["log:1 whole", "unfinished log:2 panic"]);
    assert_eq!(finish(&mut follower), NOTHING);
}

#[test]
fn a_call_is_bounded_and_a_busy_writer_cannot_starve_a_pass() {
    let logs = Logs::new();
    let megabyte = format!("{}\n", "x".repeat(1023)).repeat(1024);
    let mut follower = Follower::from_start(logs.file("log"));
    logs.append("log", megabyte.repeat(3));
    let progress = [(); 3].map(|()| {
        let progress = follower.read(&mut |_| {});
        logs.append("log", megabyte.repeat(2));
        progress
    });
    assert!(matches!(progress, [PassStatus::More, PassStatus::More, PassStatus::Done { .. }]));
}

#[test]
fn files_and_folders_that_appear_later_are_picked_up() {
    let logs = Logs::new();
    let mut follower = Follower::from_end(logs.glob("run/*/**/*.log"));
    assert_eq!(follower.folders(), [logs.0.path()]);
    logs.append("run/w1/a.log", "one\n");
    logs.append("run/w1/a.txt", "other\n");
    assert_eq!(read(&mut follower), ["a.log:1 one"]);
    logs.append("run/w2/deep/b.log", "two\n");
    assert_eq!(read(&mut follower), ["b.log:1 two"]);
    assert_eq!(
        follower.folders(),
        ["run", "run/w1", "run/w2", "run/w2/deep"].map(|name| logs.path(name))
    );
    assert_eq!(
        logs.glob("run/**")[0].paths(),
        ["run/w1/a.log", "run/w1/a.txt", "run/w2/deep/b.log"].map(|name| logs.path(name))
    );
}

#[test]
fn a_file_with_two_names_is_read_once() {
    let logs = Logs::new();
    let mut follower = Follower::from_end(logs.glob("*"));
    logs.append("a", "one\n");
    std::os::unix::fs::symlink("a", logs.path("latest")).unwrap();
    assert_eq!(read(&mut follower), ["a:1 one"]);
}

#[test]
fn what_cannot_be_read_is_reported_once_and_never_blocks() {
    let logs = Logs::new();
    nix::unistd::mkfifo(&logs.path("fifo"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    // Unlike a file's mode, a loop of links also stops root.
    std::os::unix::fs::symlink("loop", logs.path("loop")).unwrap();
    let mut follower = Follower::from_end([logs.file("fifo"), logs.glob("*")].concat());
    assert_eq!(read(&mut follower), ["lost fifo", "lost loop"]);
    assert_eq!(read(&mut follower), NOTHING);
}

#[test]
fn a_line_that_is_unfinished_at_two_marks_says_so() {
    let logs = Logs::new();
    let mut follower = Follower::from_start(logs.glob("*"));
    for name in ["old", "new"] {
        logs.append(name, name);
        follower.mark();
        read(&mut follower);
    }
    logs.append("old", "\nnext\n");
    logs.append("new", "\n");
    let mut lines = read(&mut follower);
    lines.sort();
    assert_eq!(lines, ["early new:1 new", "old:2 next", "stale old:1 old"]);
}
