//! Files that are renamed, deleted, copied and truncated.

use super::*;
use crate::follow::file_set::UNLISTED_LIMIT;

#[test]
fn a_renamed_log_is_read_on_before_its_successor() {
    for (pattern, old_name) in [("app.log", "app.log"), ("app.log*", "app.log.1")] {
        let logs = Logs::new();
        let mut writer = logs.append("app.log", "stale\n");
        let mut follower = Follower::from_end(logs.glob(pattern));
        logs.rename("app.log", "app.log.1");
        logs.append("app.log", "stale\n");
        writer.write_all(b"late\n").unwrap();
        assert_eq!(read(&mut follower), [&format!("{old_name}:2 late"), "app.log:1 stale"]);
        writer.write_all(b"later\n").unwrap();
        assert_eq!(read(&mut follower), [format!("{old_name}:3 later")]);
    }
}

#[test]
fn generations_that_were_never_seen_are_read_oldest_first() {
    let logs = Logs::new();
    let mut follower = Follower::from_start(logs.glob("app.log*"));
    for (name, line) in [("app.log.2", "a\n"), ("app.log", "c\n"), ("app.log.1", "b\n")] {
        logs.append(name, line);
    }
    assert_eq!(read(&mut follower), ["app.log.2:1 a", "app.log.1:1 b", "app.log:1 c"]);
}

#[test]
fn a_generation_that_one_listing_missed_keeps_its_place() {
    let logs = Logs::new();
    logs.append("being-renamed", "a\n");
    logs.append("app.log.1", "b\n");
    logs.append("app.log", "c\n");
    let mut follower = Follower::from_start(logs.glob("app.log*"));
    logs.rename("being-renamed", "app.log.2");
    assert_eq!(read(&mut follower), ["app.log.2:1 a", "app.log.1:1 b", "app.log:1 c"]);
}

#[test]
fn deleted_logs_are_read_on_but_only_so_many_stay_open() {
    let logs = Logs::new();
    let mut follower = Follower::from_start(logs.file("log"));
    let mut writers = Vec::new();
    for round in 0..UNLISTED_LIMIT + 3 {
        writers.push(logs.append("log", format!("{round}\n")));
        assert_eq!(read(&mut follower), [format!("log:1 {round}")]);
        fs::remove_file(logs.path("log")).unwrap();
    }
    assert_eq!(read(&mut follower), NOTHING);
    for writer in &mut writers {
        writer.write_all(b"more\n").unwrap();
    }
    assert_eq!(read(&mut follower), ["log:2 more"; UNLISTED_LIMIT]);
}

#[test]
fn a_refill_past_the_old_length_is_noticed_at_either_end() {
    let same = "x".repeat(2000);
    for (old, new) in [(["a", &same], ["b", &same]), ([&same, "a"], [&same, "b"])] {
        let logs = Logs::new();
        logs.append("log", old.concat() + "\n");
        let mut follower = Follower::from_end(logs.file("log"));
        logs.overwrite("log", &(new.concat() + "\nmore\n"));
        let first = format!("log:1 {}", new.concat());
        assert_eq!(read(&mut follower), ["lost log", &first, "log:2 more"]);
    }
}

#[test]
fn a_truncation_in_the_middle_of_a_pass_joins_no_lines() {
    let logs = Logs::new();
    let mut follower = Follower::from_start(logs.file("log"));
    logs.append("log", format!("{}\n", "a".repeat(999)).repeat(2000));
    assert_eq!(follower.read(&mut |_| {}), PassStatus::More);
    let line = "b".repeat(999);
    logs.overwrite("log", &format!("{line}\n").repeat(2000));
    let seen = read(&mut follower);
    assert_eq!((seen[0].as_str(), seen.len()), ("lost log", 2001));
    assert!(seen[1..].iter().all(|entry| entry.ends_with(&line)));
}

#[test]
fn the_hole_left_by_a_writer_that_does_not_append_is_no_line() {
    let logs = Logs::new();
    let mut writer = File::create(logs.path("log")).unwrap();
    writer.write_all("old\n".repeat(300_000).as_bytes()).unwrap();
    let mut follower = Follower::from_end(logs.file("log"));
    logs.overwrite("log", "");
    writer.write_all(b"mem=8\n").unwrap();
    assert_eq!(read(&mut follower), ["lost log", "log:1 mem=8"]);
}

#[test]
fn a_copy_gives_only_the_lines_that_its_original_did_not() {
    for copy in ["app.log.1", "app-old.log", "backup"] {
        let logs = Logs::new();
        logs.append("app.log", "stale\n");
        let mut follower = Follower::from_end(logs.glob("*"));
        logs.append("app.log", "unread\nhalf");
        logs.copy("app.log", copy);
        logs.overwrite("app.log", "new\n");
        assert_eq!(
            read(&mut follower),
            ["lost app.log", &format!("{copy}:2 unread"), "app.log:1 new"]
        );
        assert!(is_whole(&mut follower));
    }
}

#[test]
fn a_copy_is_not_read_while_it_is_being_made() {
    let logs = Logs::new();
    logs.append("app.log", "stale\nmem=8\n");
    let mut follower = Follower::from_end(logs.glob("app.log*"));
    for part in ["", "sta", "le\nmem=8\n"] {
        logs.append("app.log.1", part);
        assert_eq!(finish(&mut follower), NOTHING);
    }
    logs.append("app.log", "not copied\n");
    assert_eq!(read(&mut follower), ["app.log:3 not copied"]);
    logs.overwrite("app.log", "new\n");
    assert_eq!(finish(&mut follower), ["lost app.log", "app.log:1 new"]);
}

#[test]
fn a_copy_begun_before_the_follower_brings_no_old_lines() {
    let logs = Logs::new();
    logs.append("app.log", "stale\nmem=8\n");
    logs.append("app.log.1", "stale\n");
    let mut follower = Follower::from_end(logs.glob("app.log*"));
    logs.append("app.log.1", "mem=8\n");
    logs.overwrite("app.log", "");
    assert_eq!(finish(&mut follower), ["lost app.log"]);
}

#[test]
fn copies_over_earlier_copies_bring_no_old_lines() {
    let logs = Logs::new();
    for name in ["app.log", "app.log.1", "app.log.2"] {
        logs.append(name, format!("stale in {name}\n"));
    }
    let mut follower = Follower::from_end(logs.glob("app.log*"));
    logs.copy("app.log.1", "app.log.2");
    logs.copy("app.log", "app.log.1");
    logs.overwrite("app.log", "new\n");
    let mut seen = finish(&mut follower);
    seen.retain(|entry| !entry.starts_with("lost"));
    assert_eq!(seen, ["app.log:1 new"]);
}

#[test]
fn a_new_log_that_starts_like_another_is_read_after_a_moment() {
    let logs = Logs::new();
    logs.append("run-1.log", "ready\n");
    let mut follower = Follower::from_end(logs.glob("*.log"));
    logs.append("run-2.log", "ready\n");
    let written = Instant::now();
    let (seen, _, whole_until) = pass(&mut follower);
    assert_eq!(seen, NOTHING);
    assert!(whole_until < written);
    assert_eq!(finish(&mut follower), ["run-2.log:1 ready"]);
}

/// Makes `app.log`, after `old` was last written by the file system's coarse clock. It says
/// whether the file system tells when a file was made.
fn succeed(logs: &Logs, old: &File) -> bool {
    let written = old.metadata().unwrap().modified().unwrap();
    loop {
        match logs.append("app.log", "").metadata().unwrap().created() {
            Ok(made) if made <= written => fs::remove_file(logs.path("app.log")).unwrap(),
            made => return made.is_ok(),
        }
    }
}

#[test]
fn a_predecessor_that_was_never_seen_is_no_copy_of_a_log_that_repeats_it() {
    let logs = Logs::new();
    let mut follower = Follower::from_end(logs.glob("app.log*"));
    let knows_ages = succeed(&logs, &logs.append("app.log.1", "hit\n"));
    logs.append("app.log", "hit\n");
    let first = if knows_ages { "app.log.1:1 hit" } else { "lost app.log.1" };
    assert_eq!(read(&mut follower), [first, "app.log:1 hit"]);
}

#[test]
fn a_copy_into_an_older_file_gives_no_line_twice() {
    let logs = Logs::new();
    let mut follower = Follower::from_end(logs.glob("app.log*"));
    succeed(&logs, &logs.append("app.log.1", ""));
    logs.append("app.log", "hit\n");
    logs.copy("app.log", "app.log.1");
    assert_eq!(read(&mut follower), ["lost app.log.1", "app.log:1 hit"]);
    assert_eq!(read(&mut follower), NOTHING);
}

#[test]
fn a_file_that_may_be_a_predecessor_or_a_copy_is_never_passed_over_in_silence() {
    for _ in 0..20 {
        let logs = Logs::new();
        let mut follower = Follower::from_end(logs.glob("app.log*"));
        logs.append("app.log.1", "hit\n");
        logs.append("app.log", "hit\n");
        let seen = read(&mut follower);
        assert!(["app.log.1:1 hit", "lost app.log.1"].contains(&&*seen[0]), "{seen:?}");
        assert_eq!(seen[1..], ["app.log:1 hit"]);
        assert_eq!(read(&mut follower), NOTHING);
    }
}
