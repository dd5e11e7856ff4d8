//! `worker` and `inject` steps.

use super::{JOIN_AND_INJECT, Own};

fn refusing(pairs: &str, rejected: &str) -> Own {
    Own::on_sim(&format!(
        "steps = [{JOIN_AND_INJECT}, {{ inject = [{pairs}], rejected = [{rejected}] }}, {{ check = true }}]"
    ))
}

#[test]
fn what_is_refused_as_required_must_be_unchanged() {
    let own = refusing("'mem=much', 'bogus=1', 'io=2'", "'mem', 'bogus'");
    let done = own.run("mem=4");
    assert_eq!(done.passes().cell("mem", "injection")["status"], "REFUSED");
    assert_eq!(done.cell("mem", "scheduler")["observed"], "4");
    assert_eq!(done.cell("io", "scheduler")["observed"], "2");
    assert_eq!(done.cell("bogus", "controller")["status"], "MATCH");
}

#[test]
fn an_acceptance_or_a_refusal_that_was_not_asked_for_fails() {
    refusing("'io=2'", "'io'")
        .run("mem=4")
        .fails_with(&["resource=io layer=injection status=ACCEPTED injected=2"]);
    refusing("'bogus=1'", "").run("mem=4").fails_with(&[
        "resource=bogus layer=injection status=REJECTED detail=\"rejected: unknown resource\"",
    ]);
}

#[test]
fn a_leave_also_removes_the_systems_own_value_of_a_refused_name() {
    let own = Own::on_shell(&format!(
        "steps = [
            {JOIN_AND_INJECT}, {{ do = {{ write = '{{{{ worker }}}}.b', text = '9' }} }},
            {{ inject = ['b=bad'], rejected = ['b'] }}, {{ check = true }},
            {{ worker = 'leave' }}, {{ check = true, timeout = '1s' }},
        ]"
    ));
    let cell = own.run("").passes().cell("b", "store");
    assert_eq!((&cell["step"], cell["observed"].as_str()), (&7.into(), None));
}

#[test]
fn silence_ends_the_keep_alives_and_resume_brings_them_back() {
    let beats = "{ expect = { files = 'beats', matches = ['worker'] } }";
    // A keep-alive that is under way may still land, which starts the hold anew.
    let quiet = "{ each.run = ['sh', '-c', 'wc -l < beats > count; : > beats'], hold = '200ms', \
                 timeout = '1s', expect = { reply.run = ['cat', 'count'], equals = '0' } }";
    let scenario = |middle: &str| {
        Own::on_shell(&format!("steps = [{{ worker = 'join' }}, {beats}, {middle}]"))
    };
    scenario(&format!("{{ worker = 'silence' }}, {quiet}, {{ worker = 'resume' }}, {beats}"))
        .run("")
        .passes();
    let never = beats.replace("} }", "}, timeout = '200ms' }");
    scenario(&format!("{{ worker = 'silence' }}, {quiet}, {never}"))
        .run("")
        .exits(1)
        .prints("step=5");
}

#[test]
fn a_failed_keep_alive_costs_no_other_worker_its_turn() {
    let two_rounds = "reply.run = ['cat', 'beats'], matches = ['(?s)worker-2.*worker-2']";
    Own::on_shell(&format!("steps = [{{ worker = 'join' }}, {{ expect = {{ {two_rounds} }} }}]"))
        .run("--workers 2 --set refuse_beats_of=resverify-worker-1")
        .passes()
        .says("a keep-alive failed");
}

#[test]
fn a_step_out_of_order_is_refused() {
    let cases = [
        ("{ inject = 'given' }", "the workers have not joined"),
        ("{ worker = 'join' }, { worker = 'join' }", "have joined already"),
        ("{ worker = 'join' }, { worker = 'leave' }, { worker = 'resume' }", "have not joined"),
    ];
    for (steps, cause) in cases {
        Own::on_sim(&format!("steps = [{steps}, {{ check = true }}]")).run("").is_refused(cause);
    }
}

#[test]
fn a_pass_names_the_layers_that_no_check_covered() {
    let run = |check: &str| Own::on_sim(&format!("steps = [{JOIN_AND_INJECT}, {check}]")).run("-q");
    run("{ check = true, layers = ['controller'] }")
        .passes()
        .says("not covered: No value was checked at scheduler and apiserver.\n");
    assert!(!run("{ check = true }").passes().stderr.contains("not covered"));
}
