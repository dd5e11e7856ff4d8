//! A script around a component gets the signals that are meant for the program.

use super::Rig;

#[test]
fn a_wrapper_that_dies_of_a_polls_signal_is_told_to_use_exec() {
    let poll = "poll = { signal = 'USR2', ok = '^end$' }";
    let rig = Rig::new().edit("tail = \"app\"", poll).set("app", "echo ready; sleep 3600; :");
    let done = rig.run();
    let report = done.exits(1).read("report.html");
    for text in [format!("{done}"), report] {
        assert!(text.contains("resverify sent SIGUSR2") && text.contains("`exec`"), "{done}");
    }
}

#[test]
fn a_signal_from_elsewhere_is_not_said_to_be_ours() {
    let done =
        Rig::new().set("app", "echo ready; await go; kill -USR2 $$").set("inject", ": > go").run();
    let said = done.exits(1).to_string();
    assert!(said.contains("killed by SIGUSR2") && !said.contains("resverify sent"), "{done}");
}
