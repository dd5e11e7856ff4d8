//! A real Nomad.

use crate::support::{Sandbox, run, run_target};

/// A step that kills the process of the second worker, by the id that the history has for it.
pub const KILL: &str = r#"{ do.run = ["sh", "-c", '''
    kill -KILL "$(sed -n 's/.*"instance":"resverify-worker-2".*"pid":\([0-9]*\).*/\1/p' history.jsonl)"'''] }"#;

#[test]
#[ignore = "needs Nomad"]
fn three_workers_and_all_scenarios_pass() {
    run("-t nomad --workers 3").passes().prints("resources=12 layers_checked=5");
    run("-t nomad -s all -j 2").passes().prints("5 runs");
}

#[test]
#[ignore = "needs Nomad"]
fn an_ordinary_user_can_run_it_and_meta_stays_text() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command_as_nobody();
    command.args(["-t", "nomad", "--dir", "it's \"mine\" ${x}", "cpu=100"]);
    command.args([r#"rack=a"b"#, r"row=c\d ${e} %{f} é", "slot=007", "MemoryMB=5"]);
    sandbox.finish(command).passes().prints("resources=5 ");
}

#[test]
#[ignore = "needs Nomad"]
fn memory_wraps_to_zero_and_a_fraction_is_refused() {
    let done = run("-t nomad --timeout 3s memory=8796093022208");
    done.exits(1)
        .prints("resource=memory layer=server status=MISMATCH injected=8796093022208 observed=0\n");
    run("-t nomad cpu=1.5").exits(1).prints("resource=cpu layer=injection status=REJECTED");
}

#[test]
#[ignore = "needs Nomad"]
fn an_agent_that_is_killed_is_named() {
    let steps =
        format!("{{ worker = 'join' }}, {{ inject = 'given' }}, {KILL}, {{ check = true }}");
    let done = run_target("extends = 'nomad'", &steps, "--workers 2 --timeout 3s");
    done.exits(1).prints(" result=FAIL").prints("component=resverify-worker-2 status=EXITED");
}
