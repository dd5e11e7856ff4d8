//! Evidence that is easy to misread: two logs, near values, long numbers and a failed first query.

use crate::support::{Sandbox, run};

const INJECT: &str = r#"
[worker.inject]
run = ["sh", "-c", 'echo "$1 $2 $3" >> store', "-", "{{ worker }}", "{{ resource }}", "{{ value }}"]
[[layers]]
name = "store"
read.regex = '^(?<worker>\S+) (?<resource>\S+) (?<value>\S+)'
"#;

#[test]
fn a_wrong_value_in_one_log_is_not_hidden_by_an_earlier_line_of_another() {
    for (first, second) in [("a", "b"), ("b", "a")] {
        let sandbox = Sandbox::new();
        let target = format!(
            r#"
            [components.daemon]
            run = ["sh", "-c", ": > a.log; : > b.log; echo up; exec sleep 600"]
            logs = ["a.log", "b.log"]
            ready.log = "up"
            [worker.inject]
            run = ["sh", "-c", 'echo "mem $1" >> {first}.log; echo "mem 9" >> {second}.log', "-", "{{{{ value }}}}"]
            [[layers]]
            name = "log"
            tail = "daemon"
            read.regex = '^(?<resource>mem) (?<value>\S+)'
            "#
        );
        sandbox.write("t.toml", target);
        let done = sandbox.run(["-t", "t.toml", "--timeout", "300ms", "mem=8"]);
        assert_eq!(done.exits(1).cell("mem", "log")["status"], "MISMATCH", "{done}");
    }
}

#[test]
fn swapped_workers_fail_under_a_wide_tolerance() {
    let sandbox = Sandbox::new();
    let swap = r#"poll.run = ["sh", "-c", "sed 's/-1 /-x /;s/-2 /-1 /;s/-x /-2 /' store; true"]"#;
    sandbox.write("t.toml", format!("tolerance.fraction = 0.01{INJECT}{swap}"));
    let done = sandbox.run(["-t", "t.toml", "--workers", "2", "--timeout", "300ms", "mem=16000"]);
    assert_eq!(done.exits(1).verdict()["mismatches"], 2, "{done}");
}

#[test]
fn the_largest_and_smallest_numbers_pass() {
    for value in ["1e995", "1e1000", "1e-1000"] {
        run(&format!("mem={value}")).passes();
    }
}

#[test]
fn a_failed_query_before_the_injection_is_named_with_its_remedy() {
    let sandbox = Sandbox::new();
    sandbox.write("t.toml", format!(r#"{INJECT}poll.run = ["cat", "store"]"#));
    let done = sandbox.run(["-t", "t.toml", "cpu=4"]);
    let both = format!("{}{}", done.exits(1).stdout, done.stderr);
    let said = both.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(said.contains("The query before the injection failed"), "{done}");
    assert!(said.contains("cpu at store: the query before the injection failed"), "{done}");
    assert!(said.contains("`missing`"), "{done}");
    assert!(!said.contains("held th"), "{done}");
}
