//! Which injection a line of a log counts for.

use crate::support::Sandbox;

const TARGET: &str = r#"
components.store.run = ["sleep", "1000"]
worker.inject.run = ["true"]

[[layers]]
name = "store"
tail = "store"
read.regex = '(?<resource>\w+)=(?<value>\d+)'
"#;

const BEGIN_A_LINE: &str = "{ do.run = ['sh', '-c', 'printf a=1 >> logs/store.log'] }";
const INJECT: &str = "{ inject = ['a=1'] }";

#[test]
fn a_line_that_ends_after_a_later_injection_counts_only_if_it_began_after_its_own() {
    for (first, second, code) in [(INJECT, BEGIN_A_LINE, 0), (BEGIN_A_LINE, INJECT, 1)] {
        let sandbox = Sandbox::new();
        sandbox.write("store.toml", TARGET);
        let end = "{ do.run = ['sh', '-c', '(echo; echo b=2) >> logs/store.log'] }";
        let steps =
            ["{ worker = 'join' }", first, second, "{ inject = ['b=2'] }", end, "{ check = true }"];
        sandbox.write("steps.toml", format!("steps = [{}]", steps.join(", ")));
        let done = sandbox.run("-t store.toml -s steps.toml --settle 0 --timeout 200ms".split(' '));
        assert_eq!(done.exits(code).cell("a", "store")["status"] == "MATCH", code == 0);
    }
}
