//! A probe of several actions, and a body in `json_text`.

use crate::support::{Sandbox, run_target};

/// A request is a file, which is answered at the second look. It takes all the room while it exists.
const TARGET: &str = r#"
worker.inject = { write = "held", text = "{{ value }}" }
[[layers]]
name = "fit"
grace = 0
[[layers.probe]]
run = ["sh", "-c", 'mkdir room && echo "$1" > "room/$0"', "{{ probe }}", "{{ value }}"]
[[layers.probe]]
run = ["sh", "-c", '''
    if mkdir "room/$0.seen"; then echo pending; elif [ "$(cat "room/$0")" -le "$(cat held || echo 0)" ]; then echo yes; else echo no; fi
''', "{{ probe }}"]
ok = '^yes'
refused = '^no'
[[layers.probe]]
run = ["rm", "-r", "room"]
"#;

#[test]
fn it_waits_for_the_answer_and_clears_away_before_the_next_question() {
    let steps = "{ worker = 'join' }, { inject = ['a=4'] }, { check = true }, { inject = ['a=6'] }, { check = true }";
    let done = run_target(TARGET, steps, "");
    let cell = done.passes().cell("a", "fit");
    assert_eq!([&cell["status"], &cell["observed"]], ["MATCH", "6"]);
    assert!(!done.read("history.jsonl").contains("cannot create directory 'room'"));
    run_target(&TARGET.replace("-le", "-lt"), "", "a=4 --timeout 0")
        .fails_with(&["resource=a layer=fit status=MISMATCH injected=4 observed=<4"]);
}

#[test]
fn no_answer_and_a_failed_clearing_prove_nothing() {
    let silent = TARGET.replace("ok = '^yes'", "ok = '^never'\ntimeout = '300ms'");
    let unclean = TARGET.replace(r#"["rm", "-r", "room"]"#, r#"["sh", "-c", "rm -r room; false"]"#);
    for target in [silent, unclean] {
        run_target(&target, "", "a=4 --timeout 200ms")
            .fails_with(&["resource=a layer=fit status=UNREACHABLE injected=4 observed=<none>"]);
    }
}

#[test]
fn a_value_stays_data_in_json_text() {
    let dry_run = |body: &str| {
        let target = format!(
            "components.api.url = 'http://127.0.0.1:1'
            worker.inject = {{ http = 'POST /', json_text = '''{body}''' }}
            layers = [{{ name = 'api', poll.http = 'GET /', read.members = '$' }}]"
        );
        let sandbox = Sandbox::new();
        sandbox.write("t.toml", target);
        sandbox.resverify(["-t", "t.toml", "--dry-run", r#"x:a=", "b"#, "y=1"])
    };
    dry_run(
        "[{% for it in values | with_prefix('x:') | items %}{{ it[0] }}, {{ it[1] }}{% endfor %}]",
    )
    .exits(0)
    .prints(r#"["a", "\", \"b"]"#);
    dry_run(r#"["{{ worker }}"]"#).is_refused("does not come out as JSON");
}
