//! `may_fail` and `throughout`, and the format that a run needs.

use super::{JOIN_AND_INJECT, Own, side_by_side};

/// After `a=1`, the injection of `a=2` runs `script` with the value's file as `$0`.
fn second_injection(script: &str, keys: &str) -> Own {
    Own::on_shell(&format!(
        "steps = [{JOIN_AND_INJECT}, {{ inject = ['a=2'], {keys} }}, {{ check = true, timeout = '200ms' }}]"
    ))
    .extended(&format!(
        r#"worker.inject.fatal = 'broken'
        worker.inject.run = ['sh', '-c', 'if [ $1 = 1 ]; then echo 1 > $0; else {script}; fi',
            '{{{{ worker }}}}.{{{{ resource }}}}', '{{{{ value }}}}']"#
    ))
}

#[test]
fn an_injection_without_an_answer_may_have_happened_or_not() {
    let cases = [("false", "1"), ("echo 2 > $0; false", "2"), ("sleep 3600", "1")];
    side_by_side(cases, |(script, value)| {
        let own = second_injection(script, "may_fail = true");
        let done = own.run("");
        assert_eq!(done.passes().cell("a", "store")["injected"], value);
        assert_eq!(done.verdict()["injections"][1]["answer"], "unanswered");
    });
}

#[test]
fn may_fail_excuses_nothing_else() {
    let run = |script| second_injection(script, "may_fail = true, timeout = '1h'").run("");
    run("true").fails_with(&["resource=a layer=store status=MISMATCH injected=2 observed=1"]);
    run("echo 3 > $0; false")
        .fails_with(&["resource=a layer=store status=MISMATCH injected=1 observed=3"]);
    run("echo no").exits(1).prints("status=REJECTED");
    run("echo broken").errs_with("broken");
    second_injection("false", "may_fail = false").run("").errs_with("did not produce a result");
}

#[test]
fn injections_into_a_paused_system_reach_every_layer_or_none() {
    let doubtful = "{ inject = 'next', may_fail = true, timeout = '50ms' }";
    let own = Own::on_sim(&format!(
        "set.total = true
        steps = [
            {JOIN_AND_INJECT}, {{ pause = 'controller' }}, {doubtful}, {doubtful},
            {{ resume = 'controller' }}, {{ check = true, throughout = true }},
        ]"
    ));
    assert_eq!(own.run("mem=4").passes().verdict()["injections"][2]["answer"], "unanswered");
}

#[test]
fn a_late_reply_on_a_terminal_does_not_answer_the_next_injection() {
    let own = Own::on_shell(
        "steps = [
            { worker = 'join' }, { inject = ['a=1'], may_fail = true, timeout = '50ms' },
            { inject = ['a=2'], may_fail = true, timeout = '1h' }, { check = true },
        ]",
    );
    // It accepts the first value once the second injection has had time to be typed, and refuses
    // the second only if that has waited.
    let target = r#"
        worker.inject = [{ send = "set {{ value }}", ok = '^yes$', refused = '^no$' }]
        worker.terminal = ["bash", "-c", '''
            read value
            until [ $(grep -c '"marked"' history.jsonl) = 2 ]; do sleep 0.01; done
            if read -t 0.2 value; then echo yes; else echo yes; read value; echo no; fi
            exec cat''']"#;
    own.extended(target)
        .run("")
        .fails_with(&["resource=a layer=injection status=REJECTED detail=\"rejected: no\""]);
}

#[test]
fn throughout_fails_a_wrong_value_that_a_log_showed_within_grace() {
    let run = |throughout| {
        let check = format!("{{ check = true, throughout = {throughout} }}");
        Own::on_sim(&format!("steps = [{JOIN_AND_INJECT}, {check}]"))
            .run("mem=4 --grace 1h --set fault=scheduler:blip:20")
    };
    run(false).passes();
    run(true).fails_with(&["resource=mem layer=scheduler status=MISMATCH injected=4 observed=104"]);
}

#[test]
fn throughout_polls_a_layer_between_the_checks() {
    let store = |value| {
        format!("{{ do.run = ['sh', '-c', 'echo {value} > new; mv new resverify-worker.a'] }}")
    };
    let seen = r#"{ expect = { files = 'history.jsonl', matches = ['"value":"9{2}"'] } }"#;
    let (wrong, right, check) = (store(99), store(1), "{ check = true, throughout = true }");
    let own =
        Own::on_shell(&format!("steps = [{JOIN_AND_INJECT}, {wrong}, {seen}, {right}, {check}]"));
    let done = own.run("");
    done.fails_with(&["resource=a layer=store status=MISMATCH injected=1 observed=99 step=6"]);
    assert_eq!(done.cell("a", "store")["on_the_way"], true);
}

#[test]
fn a_run_is_stored_in_format_1_unless_it_needs_the_newer_rules() {
    let cases = [
        ("{ restart = 'scheduler' }", "", 1),
        ("{ inject = 'next', only = [1] }", "", 1),
        ("{ inject = 'next', may_fail = true }", "", 2),
        ("{ check = true, throughout = true }", "", 2),
        ("{ check = true, only = [1] }", "", 2),
        ("{ pause = 'scheduler' }, { resume = 'scheduler' }", "", 2),
        ("{ lag = 'scheduler-controller', by = '1ms' }", "", 2),
        ("{ place = 'job', takes = ['mem=1'] }", "", 2),
        ("{ check = true }", "--set total=true", 2),
    ];
    side_by_side(cases, |(step, flags, format)| {
        let own = Own::on_sim(&format!("steps = [{JOIN_AND_INJECT}, {step}, {{ check = true }}]"));
        let done = own.run(&format!("mem=4 --settle 0s {flags}"));
        assert_eq!(done.passes().verdict()["format"], format, "{step}");
        assert!(
            done.read("history.jsonl").starts_with(&format!("{{\"format\":{format},")),
            "{step}"
        );
    });
}
