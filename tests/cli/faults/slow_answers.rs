//! A component that takes its time to tell its version, or to answer a signal.

use super::{READY, Rig};

/// `app` runs `script`, and then tells the version 1.7, of which the group `minor` is 7.
fn with_version(script: &str) -> Rig {
    let run = format!(r#"["sh", "{{{{ here }}}}/do.sh", "{script}; echo v1.7"]"#);
    let version = format!(r"version = {{ run = {run}, ok = 'v1\.(?<minor>\d+)' }}");
    Rig::new().edit(READY, &format!("{READY}\n{version}"))
}

#[test]
fn a_version_holds_back_no_other_component() {
    let rig = with_version("await began")
        .edit("depends_on", "env.MINOR = '{{ minor }}'\ndepends_on")
        .set("first", ": > began; serve")
        .set("app", "echo minor=$MINOR; serve");
    assert!(rig.run().passes().read("logs/app.log").starts_with("minor=7\n"));
}

#[test]
fn a_component_that_uses_the_version_of_another_waits_for_it() {
    let rig = with_version(":")
        .edit("[components.first]", "[components.first]\nenv.MINOR = '{{ minor }}'")
        .set("first", "echo minor=$MINOR; serve");
    assert!(rig.run().passes().read("logs/first.log").starts_with("minor=7\n"));
}

#[test]
fn the_pattern_of_a_signals_reply_may_span_lines_that_come_apart() {
    let poll = "poll = { signal = 'USR1', ok = '(?s)^begin$.*^end$' }";
    // The rest follows once the first lines are in the log.
    let dump = "dump() { n=$((n + 1)); printf 'begin\\n%s.\\n' $n; \
                until grep -qxF $n. logs/app.log; do sleep 0.01; done; cat app/a.log; echo end; }";
    let app = format!("{dump}; trap dump USR1; echo ready; sleep 3600 & while :; do wait; done");
    let rig = Rig::new().edit("tail = \"app\"", poll).edit("logs = [\"app/a.log\", \"app/*\"]", "");
    rig.set("app", &app).run().passes();
}
