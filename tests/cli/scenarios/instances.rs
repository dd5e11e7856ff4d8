//! `start`, `stop`, `restart` and `as`: each log and each exit belongs to one instance.

use super::{JOIN_AND_INJECT, Own, steps, unmet};

const READY: &str = "{ expect = { log = 'daemon', matches = ['ready'] } }";

fn on_shell(steps: &str) -> Own {
    Own::on_shell(&format!("steps = [{steps}]"))
}

fn on_sim(steps: &str) -> Own {
    Own::on_sim(&format!("steps = [{JOIN_AND_INJECT}, {steps}]"))
}

#[test]
fn without_deploy_a_component_can_be_required_to_refuse() {
    let scenario = |status| {
        Own::on_shell(&format!(
            "deploy = false
            steps = [
                {{ start = 'daemon', set.script = 'echo no licence; exit 4', ready = false }},
                {{ expect = {{ exit = 'daemon', status = {status}, matches = ['no licence'] }}, timeout = '1h' }},
            ]"
        ))
    };
    let verdict = scenario(4).run("").passes().verdict();
    assert_eq!(verdict["instances"].as_array().unwrap().len(), 1);
    assert_eq!(verdict["steps"][1]["failed_tries"].as_u64().unwrap_or_default(), 0);
    scenario(1).run("").fails_with(&[&unmet("the exit of daemon", "the status is 4, not 1")]);
    Own::on_shell(&format!("deploy = false\nsteps = [{READY}]"))
        .run("")
        .errs_with("`daemon` has not been started");
}

#[test]
fn stop_sends_its_signal_and_gives_up_at_its_timeout() {
    let ends_with = |status| format!("{{ expect = {{ exit = 'daemon', status = {status} }} }}");
    on_shell(&format!("{{ stop = 'daemon' }}, {}", ends_with(143))).run("").passes();
    on_shell(&format!("{{ stop = 'daemon', signal = 'KILL' }}, {}", ends_with(137)))
        .run("")
        .passes();
    let deaf = "set.script = 'trap \"\" TERM; echo ready'";
    Own::on_shell(&format!("{deaf}\nsteps = [{{ stop = 'daemon', timeout = '50ms' }}, {READY}]"))
        .run("")
        .errs_with("daemon did not end within 50ms of SIGTERM");
}

#[test]
fn a_restart_keeps_the_variables_that_its_instance_had() {
    let text =
        "{ restart = 'daemon', set.script = 'echo second; echo ready' }, { restart = 'daemon' },
        { expect = { log = 'daemon', matches = ['second'], count = 1 } }";
    let own = on_shell(text);
    assert!(own.run("").passes().read("logs/daemon.3.log").contains("second"));
}

#[test]
fn a_restarted_component_that_stays_silent_in_its_old_log_is_not_ready() {
    let script = "set.script = '[ -e own.log ] || echo ready >> own.log'";
    Own::on_shell(&format!(
        "{script}\nsteps = [{READY}, {{ restart = 'daemon', timeout = '100ms' }}]"
    ))
    .run("")
    .errs_with("not ready within 100ms");
}

#[test]
fn an_older_instances_lines_are_not_the_new_ones() {
    let text = "{ restart = 'daemon', set.script = 'true', ready = false },
        { expect = { log = 'daemon', matches = ['ready'] }, timeout = '50ms' }";
    on_shell(text).run("").fails_with(&[&unmet("the log of daemon.2", "nothing matches `ready`")]);
}

#[test]
fn as_names_the_one_instance_whose_log_matches() {
    let own = on_shell(
        "{ start = 'daemon', set.script = 'echo leading; echo ready' }, { start = 'daemon' },
        { expect = { log = 'daemon', matches = ['leading'] }, as = 'leader' }, { stop = 'leader' }",
    );
    let verdict = own.run("").passes().verdict();
    let ended = verdict["instances"].as_array().unwrap().iter().map(|one| one["exit"].is_object());
    assert_eq!(ended.collect::<Vec<_>>(), [false, true, false]);
}

#[test]
fn a_name_that_fits_several_is_an_error() {
    let ready = "expect = { log = 'scheduler', matches = ['joined cluster'] }";
    for step in [
        format!("{{ {ready} }}"),
        format!("{{ {ready}, as = 'one' }}"),
        "{ stop = 'scheduler' }".into(),
        "{ do = { on = 'scheduler', signal = 'CONT' } }".into(),
        "{ check = true }".into(),
    ] {
        let own = on_sim(&format!("{{ start = 'scheduler' }}, {step}, {{ check = true }}"));
        let done = own.run("");
        done.errs_with("`scheduler` fits several instances (scheduler, scheduler.2)");
        assert_eq!(steps(&done).last().unwrap(), "4 ERROR");
    }
}

#[test]
fn a_check_watches_the_instance_that_it_names() {
    let starts = "{ start = 'scheduler', as = 'good' },
        { start = 'scheduler', as = 'bad', set.fault = 'scheduler:corrupt:mem' }";
    let check = |keys| on_sim(&format!("{starts}, {{ check = true, {keys} }}"));
    check("instances = ['good']").run("mem=4").passes();
    check("layers = ['controller']").run("mem=4").passes();
    check("instances = ['bad']")
        .run("mem=4 --grace 500ms")
        .fails_with(&["resource=mem layer=scheduler status=MISMATCH injected=4 observed=104"]);
    check("instances = ['good', 'bad']").run("").is_refused("watches one instance of `scheduler`");
    check("instances = ['bad'], layers = ['controller']")
        .run("")
        .is_refused("no layer of this check");
}

#[test]
fn an_exit_that_no_step_names_fails_the_run() {
    let own = on_shell(
        "{ start = 'daemon', set.script = 'echo bye; exit 0', ready = false, as = 'brief' },
        { expect = { log = 'brief', matches = ['bye'], count = 1 }, hold = '1h' }",
    );
    own.run("").fails_with(&["component=daemon.2 status=EXITED detail=\"exit status 0\""]);
}

#[test]
fn a_stopped_layer_is_unreachable_at_once() {
    on_sim("{ check = true }, { stop = 'apiserver' }, { check = true }")
        .run("mem=4 --timeout 1h")
        .fails_with(&[
            "resource=mem layer=apiserver status=UNREACHABLE injected=4 observed=<none> step=5",
        ]);
}

#[test]
fn a_paused_layer_has_a_value_only_once_it_goes_on() {
    let pause = "{ do = { on = 'scheduler', signal = 'STOP' } }, { inject = 'next' }";
    let resume = "{ do = { on = 'scheduler', signal = 'CONT' }, after = '100ms' }";
    let own = on_sim(&format!("{pause}, {resume}, {{ check = true }}"));
    let step = own.run("mem=4").passes().verdict()["steps"][4].clone();
    assert!(step["ended_us"].as_u64().unwrap() - step["began_us"].as_u64().unwrap() >= 100_000);
    on_sim(&format!("{pause}, {{ check = true, layers = ['scheduler'], timeout = '100ms' }}"))
        .run("mem=4")
        .fails_with(&[
            "resource=mem layer=scheduler status=UNREACHABLE injected=5 observed=<none>",
        ]);
}

#[test]
fn a_query_by_signal_waits_for_an_instance_that_is_still_starting() {
    let mut own = Own::on_sim(&format!(
        "steps = [{JOIN_AND_INJECT}, {{ restart = 'daemon', ready = false }}, {{ check = true }}]"
    ));
    let target = r#"
        [components.daemon]
        # The second instance sets its trap only after the check has begun.
        run = ["sh", "-c", """
            if [ -e held ]; then
                until grep -q 'check_[s]tarted' history.jsonl; do sleep 0.01; done
            fi
            trap 'cat held; echo end' USR1; echo ready; sleep 3600 & while :; do wait; done"""]
        ready.log = 'ready'
        [worker]
        inject = { write = "held", text = "{{ resource }}={{ value }}\n" }
        [[layers]]
        name = "daemon"
        poll = { signal = "USR1", ok = '^end$' }
        read.regex = '^(?<resource>\w+)=(?<value>\d+)$'
    "#;
    own.target = own.sandbox.write("dumps.toml", target).to_str().unwrap().into();
    own.run("a=1").passes();
}
