//! Steps for faults, jobs and single workers that are refused before anything starts.

use super::{JOIN_AND_INJECT, Own};

fn scenario(steps: &str) -> String {
    format!("workers = 2\nsteps = [{JOIN_AND_INJECT}, {steps}, {{ check = true }}]")
}

#[test]
fn each_says_what_is_wrong_and_what_to_do() {
    let job = "{ place = 'job', takes = ['mem=1'], only = [1] }";
    let both = "{ place = 'a', takes = ['mem=1'] }";
    for (steps, cause, hint) in [
        ("{ cut = 'scheduler-controler' }", "unknown link", "did you mean `scheduler-controller`"),
        ("{ heal = 'scheduler-controller' }", "no step before this has broken", "was cut"),
        ("{ lag = 'scheduler-controller' }", "`lag` needs `by`", "by = \"200ms\""),
        ("{ cut = 'scheduler-controller', by = '1s' }", "`by` has no meaning", "remove it"),
        ("{ cut = 'a', stall = 'a' }", "exactly one thing", "`orphan`"),
        ("{ pause = 'schedular' }", "unknown component", "did you mean `scheduler`"),
        ("{ resume = 'scheduler' }", "no step before this pauses", "worker = \"resume\""),
        ("{ pause = 'scheduler', only = [1] }", "`only` has no meaning", "remove it"),
        ("{ check = true, only = [] }", "`only` is empty", "name a worker"),
        ("{ check = true, only = [0] }", "numbered from 1", "the first is `1`"),
        ("{ check = true, only = [3] }", "there is no worker 3", "workers = 3"),
        ("{ check = true, only = ['resverify-worker-22'] }", "unknown worker", "did you mean"),
        ("{ worker = 'join', only = [2] }", "worker-2 has joined already", "leave"),
        ("{ check = true, may_fail = true }", "`may_fail` has no meaning", "remove it"),
        ("{ inject = 'next', throughout = true }", "`throughout` has no meaning", "remove it"),
        ("{ inject = 'next', may_fail = true, rejected = ['mem'] }", "no answer", "a step each"),
        ("{ place = 'job' }", "`place` needs `takes`", "takes = ["),
        ("{ place = 'a job', takes = ['mem=1'] }", "cannot name a job", "use letters"),
        ("{ place = 'job', takes = ['res1=1'] }", "no step injects `res1`", "a worker reports"),
        ("{ place = 'job', takes = ['mem=-1'] }", "a job takes an amount", "zero or more"),
        (&format!("{job}, {job}"), "`job` is running already", "finish it first"),
        (&format!("{job}, {{ finish = 'jop' }}"), "unknown job", "`job`"),
        (&format!("{job}, {{ finish = 'job', only = [2] }}"), "not running here", "another worker"),
        (&format!("{{ worker = 'leave', only = [1] }}, {job}"), "worker-1 has not joined", "join"),
        (
            &format!("{both}, {}", job.replace("job", "a-resverify-worker-1")),
            "`a-resverify-worker-1` is running already",
            "another name",
        ),
    ] {
        Own::on_sim(&scenario(steps)).run("mem=4").is_refused(cause).says(hint).says("own.toml:2");
    }
}

#[test]
fn a_check_for_workers_that_have_reported_nothing_is_refused() {
    let steps =
        "{ worker = 'join' }, { inject = 'given', only = [1] }, { check = true, only = [2] }";
    Own::on_sim(&format!("workers = 2\nsteps = [{steps}]"))
        .run("")
        .is_refused("nothing has been injected for the workers of this check");
}

#[test]
fn a_target_must_have_what_a_step_needs() {
    let link = "links.own = { from = 'daemon', to = 'daemon', port = 1 }";
    for (step, added, cause) in [
        ("{ cut = 'own' }", "", "declare it in the target"),
        ("{ cut = 'own' }", link, "nothing dials the link `own`"),
        ("{ place = 'job', takes = ['a=1'] }", "", "this target cannot run jobs"),
        ("{ pause = 'other' }", "components.other.logs = ['other.log']", "has no process to pause"),
    ] {
        Own::on_shell(&scenario(step)).extended(added).run("").is_refused(cause);
    }
}
