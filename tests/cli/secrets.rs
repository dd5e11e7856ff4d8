//! Hiding a secret changes no verdict.

use crate::support::Sandbox;

const LONG: &str = "correct-horse-battery-staple";

const TARGET: &str = r#"
text = ["postgres_version"]
lists = ["tags"]
vars.password = { default = "hunter2", secret = true }
vars.shown = {}
worker.inject = { write = "store", text = "{% for name in values %}{{ name }} {{ shown }}{% endfor %}" }
files.store = ""
components.idle.run = ["sh", "-c", "exec sleep 3600", "--password={{ password }}"]

[[layers]]
name = "store"
poll.run = ["cat", "store"]
read.regex = '^(?<resource>\S+) (?<value>\S+)$'
"#;

#[test]
fn a_run_ends_the_same_whatever_the_secret_is() {
    let reordered = format!("b,{LONG}");
    for (secret, value, shown, code) in [
        ("postgres", "postgres_version=16.10", "16.1", 1),
        ("store", "cpu=4", "4", 0),
        ("e", "cpu=4", "4.0", 0),
        ("10000000000000000", "cpu=1e16", "10000000000000000", 0),
        (&reordered, &format!("tags={LONG},b"), &reordered, 0),
        (LONG, "name=[secret]", LONG, 1),
        (LONG, &format!("name=x{LONG}"), &format!("x{LONG}"), 0),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("store.toml", TARGET);
        for password in ["unrelated", secret] {
            let sets = [format!("--set=password={password}"), format!("--set=shown={shown}")];
            let done = sandbox.run(["-t", "store.toml", "--grace", "0", &sets[0], &sets[1], value]);
            done.exits(code).prints("VERDICT");
            if code == 1 && password == LONG {
                assert!(!done.read("history.jsonl").contains(LONG));
            }
        }
    }
}

#[test]
fn a_dry_run_hides_the_secrets_that_steps_set() {
    let sandbox = Sandbox::new();
    sandbox.write("store.toml", TARGET);
    let steps =
        "{ restart = 'idle', set.password = 'Xyzzy-{{ shown }}' }, { expect.exit = 'idle' }";
    sandbox.write("steps.toml", format!("steps = [{steps}]"));
    let done = sandbox.resverify("-t store.toml -s steps.toml --set shown=1 --dry-run".split(' '));
    assert_eq!(done.exits(0).stdout.matches("--password=[secret]").count(), 2, "{done}");
    assert!(!done.stdout.contains("Xyzzy"), "{done}");
}
