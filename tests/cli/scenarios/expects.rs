//! `expect`: its subjects, its conditions, and `each`.

use super::{Own, side_by_side, unmet};

const LOG: &str = "the log of daemon";

/// The daemon runs `script` and gets ready. Then the scenario takes `steps`.
fn after(script: &str, steps: &str) -> Own {
    Own::on_shell(&format!("set.script = '''{script}\necho ready'''\nsteps = [{steps}]"))
}

fn count(subject: &str, count: u32, timeout: &str) -> String {
    format!(
        "{{ expect = {{ {subject}, matches = ['^hit'], count = {count} }}, timeout = '{timeout}' }}"
    )
}

fn in_log(times: u32, timeout: &str) -> String {
    count("log = 'daemon'", times, timeout)
}

fn in_files(times: u32, timeout: &str) -> String {
    count("files = 'other.log*'", times, timeout)
}

#[test]
fn a_reply_is_judged_by_status_patterns_text_and_count() {
    let cases = [
        ("status = 3", None),
        ("status = 3, matches = ['one', 'two'], equals = 'one two two'", None),
        ("status = 3, matches = ['two'], count = 2", None),
        ("status = 0", Some("the status is 3, not 0")),
        ("matches = ['one']", Some("exit status 3")),
        ("status = 3, matches = ['one', 'three']", Some("nothing matches `three`")),
        ("status = 3, equals = 'one two'", Some("the answer is not `one two`")),
        ("status = 3, matches = ['two'], count = 1", Some("saw 2 of 1 for `two`")),
    ];
    side_by_side(cases, |(condition, reason)| {
        let reply = "reply.run = ['sh', '-c', 'echo one two two; exit 3']";
        let own =
            after("", &format!("{{ expect = {{ {reply}, {condition} }}, timeout = '50ms' }}"));
        let done = own.run("");
        match reason {
            None => done.passes(),
            Some(reason) => done.exits(1).prints(&format!("status=UNMET detail=\"{reason}\"")),
        };
    });
}

#[test]
fn a_right_status_does_not_excuse_a_reply_that_lacks_its_ok() {
    let run = |script: &str, status: u8| {
        let reply = format!("reply = {{ run = ['sh', '-c', '{script}'], ok = 'healthy' }}");
        let step = format!("{{ expect = {{ {reply}, status = {status} }}, timeout = '50ms' }}");
        after("", &step).run("")
    };
    run("echo healthy", 0).passes();
    run("echo broken", 0).exits(1).prints("detail=\"the reply does not match `healthy`\"");
    run("echo broken; exit 3", 3).passes();
}

#[test]
fn the_last_newline_of_a_reply_begins_no_empty_line() {
    let cases = [
        (r"reply.run = ['echo', 'abc'], matches = ['^\d*$']", 1),
        (r"reply = { run = ['echo', 'abc'], ok = '^\d*$' }", 1),
        (r"reply.run = ['echo', 'abc'], matches = ['^$'], count = 0", 0),
        (r"reply.run = ['printf', 'abc\n\n'], matches = ['^$', 'c\n'], count = 1", 0),
        (r"reply = { run = ['echo', 'abc'], fatal = '^$', refused = '^$', missing = '^$' }", 0),
    ];
    side_by_side(cases, |(expect, code)| {
        let timeout = if code == 0 { "1h" } else { "50ms" };
        after("", &format!("{{ expect = {{ {expect} }}, timeout = '{timeout}' }}"))
            .run("")
            .exits(code);
    });
}

#[test]
fn one_secret_does_not_equal_another() {
    let run = |reply: &str| {
        let expect = format!("reply.run = ['echo', '{reply}'], equals = '{{{{ token }}}}'");
        after("", &format!("{{ expect = {{ {expect} }}, timeout = '50ms' }}")).run("")
    };
    run("{{ token }}").passes();
    run("[secret]").exits(1).prints("detail=\"the answer is not `[secret]`\"");
}

#[test]
fn a_pattern_that_is_found_everywhere_is_refused() {
    for pattern in ["", "{{ refuse_beats_of }}", "x*", "ready|"] {
        after("", &format!("{{ expect = {{ log = 'daemon', matches = ['{pattern}'] }} }}"))
            .run("")
            .is_refused("matches any text");
    }
    after("echo", "{ expect = { log = 'daemon', matches = ['^$', '^[^!]*$'] } }").run("").passes();
}

#[test]
fn one_line_is_not_two() {
    after("echo hit; echo hit", &in_log(2, "1h")).run("").passes();
    after("echo hit", &in_log(2, "50ms"))
        .run("")
        .fails_with(&[&unmet(LOG, "saw 1 of 2 for `^hit`")]);
}

#[test]
fn a_line_too_many_in_a_log_fails_at_once() {
    after("echo hit", &in_log(0, "1h")).run("").fails_with(&[&unmet(LOG, "saw 1 of 0 for `^hit`")]);
}

#[test]
fn a_count_must_last_for_its_hold() {
    // The first try sees no line, and the second sees one.
    let each = "each.run = ['sh', '-c', '[ -e tried ] && echo hit >> own.log; touch tried']";
    let step = |hold| {
        format!(
            "{{ expect = {{ log = 'daemon', matches = ['^hit'], count = 0 }}, {each}, hold = '{hold}' }}"
        )
    };
    after("", &step("0s")).run("").passes();
    after("", &step("1h")).run("").fails_with(&[&unmet(LOG, "saw 1 of 0 for `^hit`")]);
}

#[test]
fn a_count_covers_rotated_files() {
    // The lines differ, since two equal files of one age could be a log and its copy.
    let rotate = |log| format!("echo hit 1 > {log}; mv {log} {log}.1; echo hit 2 > {log}");
    after(&rotate("own.log"), &in_log(2, "1h")).run("").passes();
    after(&rotate("other.log"), &in_files(2, "1h")).run("").passes();
    after("echo hit > other.log.1; echo fine > other.log", &in_files(0, "50ms"))
        .run("")
        .fails_with(&[&unmet("the files other.log*", "saw 1 of 0 for `^hit`")]);
}

#[test]
fn never_is_not_shown_by_files_that_cannot_be_read_in_full() {
    let cases = [
        ("", "there was nothing to read"),
        (": > other.log", "there was nothing to read"),
        ("(echo fine; head -c 600000 /dev/zero | tr '\\0' x; echo) > other.log", "lines were lost"),
        (
            "echo fine > other.log; printf '\\037\\213x' > other.log.1.gz",
            "other.log.1.gz is compressed",
        ),
    ];
    side_by_side(cases, |(script, reason)| {
        after(script, &in_files(0, "50ms")).run("").exits(1).prints("status=UNMET").prints(reason);
    });
}

#[test]
fn never_is_not_shown_by_a_log_with_lost_or_unfinished_lines() {
    after("head -c 600000 /dev/zero | tr '\\0' x; echo", &in_log(0, "1h"))
        .run("")
        .fails_with(&[&unmet(LOG, "lines were lost, so no count is certain")]);
    after("printf hit > own.log", &in_log(0, "50ms"))
        .run("")
        .fails_with(&[&unmet(LOG, "the log ends in an unfinished line")]);
}

#[test]
fn the_files_of_an_earlier_run_are_nothing_to_read() {
    let own = after("", &in_files(1, "50ms"));
    let old = std::fs::File::open(own.sandbox.write("run/other.log", "hit\n")).unwrap();
    old.set_modified(std::time::UNIX_EPOCH).unwrap();
    own.run("").fails_with(&[&unmet("the files other.log*", "there was nothing to read")]);
}

#[test]
fn each_comes_before_every_try_and_its_failures_are_recorded() {
    let each = "each.run = ['sh', '-c', 'echo x >> calls; [ $(wc -l < calls) -gt 2 ]']";
    let expect = "expect = { reply.run = ['sh', '-c', 'wc -l < calls'], equals = '5' }";
    let own = after("", &format!("{{ {expect}, {each}, timeout = '1h' }}"));
    assert_eq!(own.run("").passes().verdict()["steps"][0]["failed_tries"], 2);
}

#[test]
fn tries_that_hang_go_on_until_the_deadline_and_the_last_answer_is_shown() {
    let script = "[ -e answered ] && exec sleep infinity; echo 41; touch answered";
    let reply = format!("reply = {{ run = ['sh', '-c', '{script}'], timeout = '1s' }}");
    let own = after("", &format!("{{ expect = {{ {reply}, equals = '42' }}, timeout = '500ms' }}"));
    let done = own.run("");
    let verdict = done.exits(1).prints("detail=\"no answer within 1s\"").verdict();
    assert_eq!(verdict["problems"][0]["unmet"]["evidence"]["text"], "41", "{verdict}");
    assert!(verdict["steps"][0]["failed_tries"].as_u64().unwrap() >= 1);
}

#[test]
fn a_fatal_reply_is_an_error_at_once() {
    let reply = "reply = { run = ['echo', 'disk gone'], fatal = 'gone' }";
    after("", &format!("{{ expect = {{ {reply}, equals = 'x' }}, timeout = '1h' }}"))
        .run("")
        .errs_with("disk gone");
    let each = reply.replace("reply", "each");
    after("", &format!("{{ expect.reply.run = ['false'], {each}, timeout = '1h' }}"))
        .run("")
        .errs_with("disk gone");
}

#[test]
fn a_scenario_that_would_judge_nothing_is_refused() {
    let start = "{ worker = 'join' }, { inject = 'given' }";
    let cases = [
        (format!("steps = [{start}]"), "this scenario judges nothing"),
        (
            format!("steps = [{start}]\nfinally = [{{ check = true }}]"),
            "this scenario judges nothing",
        ),
        ("steps = [{ check = true }]".into(), "nothing has been injected"),
        (format!("steps = [{start}, {{ check = true, layers = [] }}]"), "would check nothing"),
        (format!("steps = [{start}, {{ check = true, layers = ['sched'] }}]"), "`sched`"),
    ];
    for (text, cause) in cases {
        Own::on_sim(&text).run("").is_refused(cause);
    }
    crate::support::run("-s no-such").is_refused("`no-such`");
}
