//! The scenarios that every target has.

use crate::support::{Sandbox, run_target};

/// A store that forgets all at its start if `forgets` is set, and a component that is turned off.
const TARGET: &str = r#"
values = ["cpu=4", "mem=8"]
vars.forgets.default = false
components.off = { run = ["false"], when = "{{ false }}" }
[components.db]
run = ["sh", "-c", 'if $0; then rm -f store; fi; touch store; echo up; exec tail -f store', "{{ forgets }}"]
ready.log = '^up'
[worker]
inject.run = ["sh", "-c", 'printf %s "$0" >new; mv new store', "{{ held | items | map('join', ' ') | join(';') }}"]
[[layers]]
name = "store"
poll.run = ["cat", "store"]
read.regex = '(?<resource>\w+) (?<value>\d+)'
"#;

#[test]
fn a_users_target_has_them_by_name_and_in_all_only_if_it_says() {
    for name in ["update", "remove", "restart"] {
        run_target(TARGET, "", &format!("-s {name} disk=1")).passes();
    }
    let runs = |target: &str| {
        let verdict = run_target(target, "", "-s all -j 3").passes().verdict();
        Vec::from_iter(
            verdict["runs"].as_array().unwrap().iter().map(|it| it["about"]["scenario"].clone()),
        )
    };
    assert_eq!(runs(TARGET), ["default"]);
    assert_eq!(runs(&format!("in_all = ['update', 'rejoin']\n{TARGET}")), ["default", "update"]);
    run_target(&format!("in_all = ['updat']\n{TARGET}"), "", "")
        .is_refused("did you mean `update`?");
}

#[test]
fn they_find_what_they_are_for() {
    run_target(TARGET, "", "-s restart --set forgets=true --timeout 300ms --settle 0 cpu=1")
        .exits(1)
        .prints("resource=cpu layer=store status=MISMATCH injected=1 observed= step=5");
    let appends = TARGET.replace(r#"printf %s "$0" >new; mv new store"#, r#"echo "$0" >>store"#);
    run_target(&appends, "", "-s remove --timeout 2s").fails_with(&[
        "resource=mem layer=store status=MISMATCH injected=<none> observed=8 step=6",
    ]);
}

#[test]
fn one_that_the_target_cannot_express_says_what_it_lacks() {
    run_target(TARGET, "", "-s rejoin").is_refused("needs `leave` in `[worker]`");
    let tailed = TARGET.replace(r#"poll.run = ["cat", "store"]"#, "tail = 'db'");
    run_target(&tailed, "", "-s remove").is_refused("a layer that can show an absence");
    let excused = format!("hunt.without = ['restart:db', 'restart:off']\n{TARGET}");
    run_target(&excused, "", "-s restart").is_refused("`hunt.without`");
}

#[test]
fn a_file_of_the_same_name_wins() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "scenarios/update.toml",
        "description = 'Mine'\nsteps = [{ expect.reply.run = ['true'] }]",
    );
    sandbox.run_target(TARGET, "", "-s update").exits(0).prints("resources=0");
    sandbox.resverify(["list", "target.toml"]).prints("Mine").prints("Restart each component");
}
