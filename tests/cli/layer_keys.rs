//! `reads`, a layer's own `tolerance`, `range` and `concurrency`, probes of text, and `quote`.

use crate::support::{Sandbox, run_target};

/// Each value is in a file of its own.
const STORE: &str = r#"
worker.inject = { write = "{{ worker }}-{{ resource }}", text = "{{ value or '' }}" }
[[layers]]
name = "file"
poll = { run = ["cat", "{{ worker }}-{{ resource }}"], missing = 'No such file' }
read.regex = '.+'
"#;

/// A layer that asks with the shell's `script`, whose `$1` is the value and `$2` what is stored.
fn probe(script: &str, keys: &str) -> String {
    format!(
        r#"{STORE}[[layers]]
        name = "fit"
        probe.run = ["sh", "-c", '''set -- "$1" "$(cat "$2")"; {script} || echo no''', "-", "{{{{ value }}}}", "{{{{ worker }}}}-{{{{ resource }}}}"]
        probe.refused = '^no'
        grace = 0
        {keys}"#
    )
}

#[test]
fn a_probe_is_not_asked_for_what_is_outside_its_range() {
    let script = r#"[ "$1" -ge 10 ] && [ "$1" -le 100 ] || exit 9; [ "$1" -le "${2:-0}" ]"#;
    let target =
        probe(script, "range = { least = 10, greatest = 100, d.least = 60, f.least = 60 }");
    let done = run_target(&target, "", "a=9 b=10 c=99 d=50 e=100 f=100");
    let status = |name| done.passes().cell(name, "fit")["status"].clone();
    assert_eq!(
        ["a", "b", "c", "d", "e"].map(status),
        ["NOT_CHECKED", "MATCH", "MATCH", "NOT_CHECKED", "NOT_CHECKED"]
    );
    done.prints("the probe cannot ask for this value");
    let removal =
        "{ worker = 'join' }, { inject = ['b=10'] }, { remove = ['b'] }, { check = true }";
    assert_eq!(run_target(&target, removal, "").passes().cell("b", "fit")["status"], "MATCH");
    run_target(&probe(script, "range.lowest = 1"), "", "a=1").is_refused("lowest");
}

#[test]
fn a_text_must_fit_and_another_must_not() {
    let equal = r#"[ "$1" = "$2" ]"#;
    let steps = "{ worker = 'join' }, { inject = 'given' }, { check = true }, { remove = ['rack'] }, { check = true }";
    let run = |script, keys| run_target(&probe(script, keys), steps, "--timeout 1s rack=r1");
    assert_eq!(run(equal, "text = true").passes().cell("rack", "fit")["status"], "MATCH");
    let line = |injected, observed, step| {
        format!(
            "resource=rack layer=fit status=MISMATCH injected={injected} observed={observed} step={step}"
        )
    };
    run("true", "text = true").fails_with(&[&line("r1", "r1|resverify-other", 3)]);
    run("false", "text = true").fails_with(&[&line("r1", "!=r1", 3)]);
    run(r#"[ "$1" = r1 ]"#, "text = true").fails_with(&[&line("<none>", "r1", 5)]);
    // A probe that was written for numbers is not asked.
    assert_eq!(
        run_target(&probe("exit 9", ""), "", "rack=r1").passes().cell("rack", "fit")["status"],
        "NOT_CHECKED"
    );
}

#[test]
fn only_what_numbers_names_is_a_number() {
    let target = format!("numbers = ['cpu']\n{}", STORE.replace("value or ''", "value | int"));
    run_target(&target, "", "--grace 0 cpu=07 rack=07")
        .fails_with(&["resource=rack layer=file status=MISMATCH injected=07 observed=7"]);
}

#[test]
fn a_layers_concurrency_keeps_its_queries_apart() {
    let alone =
        r#"mkdir lock || { touch clash; exit 9; }; sync "$0"; rmdir lock; [ "$1" -le "${2:-0}" ]"#;
    let done = run_target(&probe(alone, "concurrency = 1"), "", "--workers 8 a=1 b=2");
    assert!(!done.passes().dir.join("clash").exists());
}

#[test]
fn a_layers_tolerance_is_its_own_and_values_are_varied_past_it() {
    let rounded = |keys| {
        format!(
            "{STORE}[[layers]]\nname = 'rounded'\ngrace = 0\n{keys}
            poll = {{ run = ['sed', 's/.$/0/', '{{{{ worker }}}}-{{{{ resource }}}}'], missing = 'No such' }}"
        )
    };
    let done = run_target(&rounded("tolerance.fraction = 0.01"), "", "--workers 2 a=1001");
    assert_eq!(done.passes().cell("a", "rounded")["inexact"], true);
    assert_eq!(done.cell("a", "file")["injected"], "1017");
    run_target(&rounded(""), "", "a=1001")
        .fails_with(&["resource=a layer=rounded status=MISMATCH injected=1001 observed=1000"]);
}

#[test]
fn each_of_reads_gets_the_whole_reply() {
    let target = |second: &str| {
        format!(
            r#"files.node = "{{}}"
            worker.inject = {{ write = "node", text = '{{"cpu": {{{{ held.cpu }}}}, "meta": {{"rack": {{{{ held.rack | quote }}}}}}}}' }}
            [[layers]]
            name = "node"
            poll.run = ["cat", "node"]
            reads = [{{ regex = '"(?<resource>cpu)": (?<value>\d+)' }}, {second}]"#
        )
    };
    let sandbox = Sandbox::new();
    let done =
        sandbox.run_target(&target("{ members = '$.meta' }"), "", r#"cpu=4 rack=a"b\${c}%{d}é"#);
    assert_eq!(
        done.passes().read("node"),
        r#"{"cpu": 4, "meta": {"rack": "a\"b\\\u0024{c}\u0025{d}é"}}"#
    );
    run_target(&target("{ json = '$.meta' }"), "", "cpu=4 rack=a").is_refused("which resource");
}
