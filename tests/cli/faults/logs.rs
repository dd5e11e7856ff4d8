//! Logs that are written in pieces, rotated, stale, huge or not quite text.

use super::{READY, Rig, UNREACHABLE, events, notes};
use crate::support::Done;

/// The values of `mem` that were read, in order. A line that is read twice shows twice.
fn read(done: &Done) -> Vec<String> {
    let looks = events(done, "looked");
    let sightings = looks.iter().filter_map(|look| look["sightings"].as_array()).flatten();
    sightings.filter_map(|seen| Some(seen["shows"]["mem"]["value"].as_str()?.into())).collect()
}

#[track_caller]
fn passes_reading(inject: &str, values: &[&str]) -> String {
    let rig = Rig::new().set("inject", inject);
    let done = rig.run();
    assert_eq!(read(done.passes()), values, "{done}");
    notes(&done)
}

/// The most memory that the orchestrator has had, in KiB.
fn peak_memory(inject: &str) -> (u64, String) {
    let rig = Rig::new().set("inject", inject).set("cleanup", "cat /proc/$PPID/status > status");
    let done = rig.run();
    let status = done.passes().read("status");
    let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    (peak.parse().unwrap(), notes(&done))
}

#[test]
fn half_a_line_is_no_value() {
    // The other log shows when the first half has been read.
    let halves = "printf %s \"$(show 1)\" >> app/a.log; show 7 >> app/b.log; seen 7; \
                  echo 6 >> app/a.log";
    passes_reading(halves, &["7", "16"]);
    let rig = Rig::new().set("inject", halves).args("--grace 50ms mem=1");
    rig.run().fails_with(&["resource=mem layer=app status=MISMATCH injected=1 observed=16"]);
}

#[test]
fn a_line_that_never_ends_confirms_nothing() {
    let rig = Rig::new().set("inject", "printf %s \"$(show)\" >> app/a.log");
    rig.args("--timeout 200ms").run().fails_with(&[UNREACHABLE]);
}

#[test]
fn a_renamed_log_and_its_successor_are_read_once_each() {
    for renamed in ["app/a.log.1", "elsewhere"] {
        let inject = format!(
            "show 1 >> app/a.log; show 2 >> app/a.log; seen 2; mv app/a.log {renamed}; \
             show 3 >> {renamed}; show > app/a.log"
        );
        assert_eq!(passes_reading(&inject, &["1", "2", "3", "16"]), "[]");
    }
}

#[test]
fn a_copied_and_truncated_log_gives_each_line_once() {
    let inject = "show 1 >> app/a.log; show 2 >> app/a.log; seen 2; show 3 >> app/a.log; \
                  cp app/a.log app/a.log.1; : > app/a.log; show >> app/a.log";
    assert!(passes_reading(inject, &["1", "2", "3", "16"]).contains("may be lost"));
}

#[test]
fn a_log_that_is_refilled_past_its_old_length_is_read_from_its_start() {
    let inject = "show 1 >> app/a.log; seen 1; { show 2; show 3; show; } > new; \
                  kill -STOP $PPID; cat new > app/a.log; kill -CONT $PPID";
    assert!(passes_reading(inject, &["1", "2", "3", "16"]).contains("may be lost"));
}

#[test]
fn a_log_that_appears_later_is_picked_up() {
    passes_reading("show 1 > app/a.log; seen 1; show > app/new.log", &["1", "16"]);
    passes_reading("rmdir app; mkdir app; show > app/a.log", &["16"]);
}

#[test]
fn an_earlier_runs_logs_satisfy_nothing() {
    let rig = Rig::new().set("inject", "show >> app/a.log; show >> logs/app.log");
    rig.run().passes();
    let rig = rig.set("inject", ":").args("--timeout 200ms");
    rig.run().fails_with(&[UNREACHABLE]);
    let rig = rig.set("app", "exec sleep 3600").edit("\"1h\"", "\"200ms\"");
    rig.run().errs_with("not ready within 200ms");
}

#[test]
fn a_log_that_a_second_run_fills_with_the_same_lines_counts() {
    let rig = Rig::new().set("app", "echo ready > app/a.log; exec sleep 3600");
    rig.run().passes();
    rig.run().passes();
}

#[test]
fn a_value_from_before_the_injection_satisfies_nothing() {
    let rig = Rig::new().set("app", "show 16; serve").set("inject", ":").args("--timeout 200ms");
    rig.run().fails_with(&[UNREACHABLE]);
}

#[test]
fn a_restarted_component_that_stays_silent_is_not_ready() {
    let rig = Rig::new()
        .set("app", "[ -e once ] || { : > once; echo ready >> app/a.log; }; exec sleep 3600")
        .steps("[[steps]]\nrestart = 'app'\ntimeout = '1s'");
    rig.run().errs_with("not ready within 1s");
}

#[test]
fn memory_does_not_grow_with_a_line_or_a_log() {
    let (usual, _) = peak_memory("show >> app/a.log");
    for (filler, is_cut) in [
        ("filler 1048576", true),
        ("filler 104857600", true),
        ("yes \"$(filler 200)\" | head -c 104857600", false),
    ] {
        let (peak, notes) = peak_memory(&format!("{{ {filler}; echo; show; }} >> app/a.log"));
        assert!(peak < usual + 8 * 1024, "{filler}: {peak} KiB, against {usual}");
        assert_eq!(notes.contains("longer than the limit of 512 KiB"), is_cut, "{notes}");
    }
}

#[test]
fn a_line_counts_through_bad_bytes_colours_and_crlf() {
    let inject = r#"printf '\377\376\0\n\033[1m%s\033[0m\r\n' "$(show)" >> app/a.log"#;
    passes_reading(inject, &["16"]);
}

#[test]
fn a_character_may_be_split_over_two_writes() {
    let inject = r#"printf '%s\303' "$(show caf)" >> app/a.log; show 7 >> app/b.log; seen 7;
                    printf '\251\n' >> app/a.log"#;
    let rig = Rig::new().set("inject", inject).arg("mem=café");
    assert_eq!(read(rig.run().passes()), ["7", "café"]);
}

#[test]
fn the_last_words_of_a_component_are_in_the_evidence() {
    for words in ["echo farewell", "printf farewell"] {
        let rig = Rig::new()
            .set("app", &format!("echo ready; await go; {words}; exit 3"))
            .set("inject", ": > go")
            .args("--timeout 1h");
        let done = rig.run();
        let exit = &done.fails_with(&[UNREACHABLE]).verdict()["problems"][0]["exited"];
        assert_eq!(exit["last_lines"], serde_json::json!(["ready", "farewell"]));
    }
}

#[test]
fn lines_about_others_match_no_cell() {
    let inject = "exec >> app/a.log; (WORKER=other; show); (WORKER=$WORKER-2; show); \
                  (RESOURCE=memory; show); (RESOURCE=vmem; show); line=$(show); \
                  RESOURCE=note; show \"$line\"";
    Rig::new().set("inject", inject).args("--timeout 200ms").run().fails_with(&[UNREACHABLE]);
}

#[test]
fn one_line_is_not_two() {
    let expect = "[[steps]]\nexpect = { log = 'app', matches = ['^ready$'], count = 2 }\n\
                  timeout = '200ms'";
    Rig::new().steps(expect).run().exits(1).prints("status=UNMET").prints("saw 1 of 2");
}

#[test]
fn a_log_that_is_no_file_is_noted_and_never_waited_on() {
    let rig = Rig::new()
        .set("first", "mkfifo app/a.log; serve")
        .set("inject", "show >> logs/app.log")
        .edit(READY, "");
    assert!(notes(rig.run().passes()).contains("it is not a regular file"));
}

#[test]
fn an_injection_hears_a_line_that_its_earlier_action_caused() {
    let confirm = "[[worker.inject]]\nlog = 'name={{ resource }} '\non = 'app'\ntimeout = '5s'";
    let rig = Rig::new()
        .edit("[worker.inject]", "[[worker.inject]]")
        .edit("[[layers]]", &format!("{confirm}\n[[layers]]"))
        .set("inject", "show >> app/a.log; seen 16");
    rig.run().passes();
}
