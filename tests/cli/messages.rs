//! Failures whose report must show the cause.

use crate::support::{Done, run, run_target};

/// A reply of 401 lines, with what is injected in its middle.
fn long_reply(line: &str, read: &str) -> String {
    format!(
        r#"units = {{ G = 1e9, Gi = 1073741824 }}
        files.reply = ""
        [worker.inject]
        write = "reply"
        text = "{{% for n in range(400) %}}other{{{{ n }}}} 1\n{{% if n == 150 %}}{line}\n{{% endif %}}{{% endfor %}}"
        [[layers]]
        name = "list"
        poll.run = ["cat", "reply"]
        rename.Memory = "mem"
        grace = 0
        {read}"#
    )
}

const PAIRS: &str = r"read.regex = '^(?<resource>\w+) (?<value>\S+)$'";

#[track_caller]
fn quotes(done: &Done, text: &str) {
    assert!(done.stdout.lines().any(|line| line.contains(" | ") && line.contains(text)), "{done}");
}

#[test]
fn a_long_reply_is_quoted_at_its_cause_its_value_or_its_nearest_match() {
    let unreadable =
        run_target(&long_reply("{{ value }}", "read.members = '$'"), "", "--timeout 0 mem=8");
    quotes(&unreadable, "the reply cannot be read");

    let wrong = long_reply("Memory {{ value }}7", PAIRS);
    quotes(&run_target(&wrong, "", "mem=8"), "Memory 87");

    let steps = r"{ worker = 'join' }, { inject = 'given' },
        { expect = { reply.run = ['cat', 'reply'], matches = ['^Memory\s+8$'] }, timeout = 0 }";
    quotes(&run_target(&wrong, steps, "mem=8"), "Memory 87");
}

#[test]
fn a_decimal_unit_for_a_binary_one_gets_a_hint() {
    let target = long_reply("Memory {{ value | replace('i', '') }}", PAIRS);
    run_target(&target, "", "mem=1Gi").exits(1).prints("the units G and Gi mixed up");
}

#[test]
fn a_component_that_does_not_get_ready_shows_its_last_lines() {
    let target = r#"extends = "sim"
        [components.slow]
        run = ["sh", "-c", "echo waiting for the licence; exec tail -f /dev/null"]
        ready = [{ log = 'waiting' }, { run = ["false"], timeout = "50ms" }]"#;
    run_target(target, "", "").errs_with("not ready within 50ms").says("waiting for the licence");
}

#[test]
fn a_log_that_is_behind_gives_its_last_value() {
    let steps =
        "{ worker = 'join' }, { inject = 'given' }, { check = true }, { pause = 'scheduler' },
        { inject = 'next' }, { check = true, layers = ['scheduler'], timeout = '100ms' }";
    let done = run_target("extends = 'sim'", steps, "mem=8");
    let cell = done.exits(1).cell("mem", "scheduler");
    assert_eq!(cell["status"], "UNREACHABLE");
    assert!(
        cell["detail"].as_str().unwrap().contains("from before the injection, was 8"),
        "{cell}"
    );
}

#[test]
fn an_ambiguous_name_in_the_workers_table_is_placed_there() {
    let target = r#"worker = { on = "db", inject = { signal = "CONT" } }
        components.db.run = ["tail", "-f", "/dev/null"]
        layers = [{ name = "file", poll.run = ["true"], read.members = '$' }]"#;
    let steps = "{ worker = 'join' }, { start = 'db', as = 'second' }, { inject = 'given' }, { check = true }";
    run_target(target, steps, "a=1").errs_with("`on` in `[worker]`");
}

#[test]
fn the_top_of_a_junit_file_has_only_attributes_that_jenkins_takes() {
    let xml = run("--settle 0").read("junit.xml");
    let top = xml.lines().find(|line| line.starts_with("<testsuites ")).unwrap();
    let names = top.split(' ').filter_map(|word| Some(word.split_once('=')?.0));
    assert_eq!(Vec::from_iter(names), ["name", "tests", "failures", "errors", "time"]);
}
