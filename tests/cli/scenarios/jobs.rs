//! `place` and `finish`, `workers` and `only`.

use serde_json::Value;

use super::{JOIN_AND_INJECT, Own};
use crate::support::Done;

/// What each cell of `layer` in the check `step` has observed, by its worker's number.
fn observed(done: &Done, step: u64, layer: &str) -> Vec<String> {
    let verdict = done.verdict();
    let cells = verdict["cells"].as_array().unwrap().iter();
    let describe = |cell: &Value| {
        let worker = cell["worker"].as_str().unwrap().trim_start_matches("resverify-worker-");
        format!("{worker}={}", cell["observed"].as_str().unwrap_or_default())
    };
    cells.filter(|cell| cell["step"] == step && cell["layer"] == layer).map(describe).collect()
}

#[test]
fn jobs_add_up_on_their_workers_until_they_finish() {
    let own = Own::on_sim(&format!(
        "workers = 2
        set = {{ used = true, total = true }}
        steps = [
            {JOIN_AND_INJECT}, {{ place = 'both', takes = ['mem=0.5'] }},
            {{ place = 'big', takes = ['mem=2'], only = [2] }}, {{ check = true }},
            {{ finish = 'both', only = [2] }}, {{ check = true }},
        ]"
    ));
    let done = own.run("mem=4");
    assert_eq!(observed(done.passes(), 5, "used"), ["1=0.5", "2=2.5"]);
    assert_eq!(observed(&done, 7, "used"), ["1=0.5", "2=2"]);
    assert_eq!(observed(&done, 7, "total"), ["=9"]);
    let history = done.read("history.jsonl");
    for id in ["both-resverify-worker-1", "both-resverify-worker-2", "big"] {
        assert!(history.contains(&format!(r#"{{"job_placed":{{"job":"{id}","#)), "{history}");
    }
}

#[test]
fn a_job_that_the_system_does_not_count_fails_and_one_that_it_refuses_is_an_error() {
    let placing = |action: &str| {
        Own::on_sim(&format!(
            "set.used = true
            steps = [{JOIN_AND_INJECT}, {{ check = true }},
                {{ place = 'job', takes = ['mem=1'] }}, {{ check = true, timeout = '200ms' }}]"
        ))
        .extended(&format!("jobs.place = [{{ run = ['{action}'] }}]"))
    };
    placing("true").run("mem=4").exits(1).prints("layer=used status=UNREACHABLE injected=1 ");
    placing("false").run("mem=4").errs_with("step 4 (job) failed");
}

#[test]
fn only_picks_workers_by_number_or_name() {
    let own = Own::on_sim(&format!(
        "workers = 3
        steps = [
            {JOIN_AND_INJECT}, {{ inject = ['mem=9'], only = [2] }},
            {{ worker = 'leave', only = ['resverify-worker-3'] }}, {{ check = true }},
            {{ do = {{ write = '{{{{ worker }}}}.mark', text = '' }}, only = [1] }},
            {{ check = true, only = [2, 1] }},
        ]"
    ));
    let done = own.run("mem=4");
    assert_eq!(observed(done.passes(), 5, "scheduler"), ["1=4", "2=9", "3="]);
    assert_eq!(observed(&done, 7, "scheduler"), ["1=4", "2=9"]);
    let is_marked = |number| done.dir.join(format!("resverify-worker-{number}.mark")).exists();
    assert_eq!([1, 2, 3].map(is_marked), [true, false, false]);
}

#[test]
fn the_command_line_wins_over_workers() {
    let own = Own::on_sim(&format!("workers = 2\nsteps = [{JOIN_AND_INJECT}, {{ check = true }}]"));
    own.run("mem=4").passes().prints("resources=2 ");
    own.run("mem=4 --workers 3").passes().prints("resources=3 ");
}
