//! `resverify doctor`.

use super::{SMALLEST, built_in_targets};
use crate::support::{BINARY, Sandbox};

const NEEDY: &str = r#"
[vars.site]
env = "RESVERIFY_TEST_SITE"
help = "Where it is"

[vars.tool]
default = "{{ site }}/tool"
program = "build it"

[vars.daemon]
default = "resverify-no-daemon"
program = "get it from its makers"

[vars.extra]
default = false

[components.app]
run = ["{{ daemon }}"]
ready = { run = ["resverify-no-client"], when = "{{ extra }}" }
"#;

#[test]
fn it_checks_programs_though_a_variable_is_not_set() {
    let sandbox = Sandbox::new();
    sandbox.write("needy.toml", [SMALLEST, NEEDY].concat());
    let doctor =
        |more: &str| sandbox.resverify(format!("doctor needy.toml {more}").split_whitespace());
    assert_eq!(
        doctor("").exits(1).stdout,
        "needy: not ready\n  resverify-no-daemon not found on PATH\n    get it from its makers\n  \
         a run needs --set site=VALUE or $RESVERIFY_TEST_SITE: Where it is\n"
    );
    doctor("--set daemon=sh").exits(0).prints("needy: ready, as far as");
    assert_eq!(
        doctor("--set daemon=sh --set site=/nowhere --set extra=true").exits(1).stdout,
        "needy: not ready\n  tool binary missing: /nowhere/tool\n    build it\n  \
         resverify-no-client not found on PATH\n    install it, or put its folder on PATH\n"
    );
    assert_eq!(
        doctor("--set daemon=sh --set site=/ --set tool=sh").exits(0).stdout,
        "needy: ready\n"
    );
    doctor("--set demon=sh").is_refused("did you mean `daemon`?");
}

#[test]
fn it_runs_none_of_the_programs() {
    let sandbox = Sandbox::new();
    let mark = sandbox.path("ran");
    sandbox.write("t.toml", format!("setup.run = ['touch', {mark:?}]\n{SMALLEST}"));
    sandbox.resverify(["doctor", "t.toml"]).exits(0);
    assert!(!mark.exists());
}

#[test]
fn without_a_target_it_tells_of_all_and_succeeds() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(BINARY);
    command.arg("doctor").env("PATH", "");
    let done = sandbox.finish(command);
    done.exits(0).prints("sim: ready\n").prints("xce: not ready\n");
    for name in built_in_targets() {
        done.prints(&format!("{name}: "));
    }
}

#[test]
#[ignore = "needs root"]
fn it_finds_out_whether_a_network_namespace_can_be_made() {
    let sandbox = Sandbox::new();
    sandbox.write("t.toml", format!("network = 'private'\n{SMALLEST}"));
    sandbox.resverify(["doctor", "t.toml"]).exits(0);

    // In a user namespace that maps no user, a process can make neither kind of namespace.
    let mut command = sandbox.command("unshare");
    command.args(["--user", BINARY, "doctor", "t.toml"]);
    sandbox.finish(command).exits(1).prints("no private network namespace can be made");
}
