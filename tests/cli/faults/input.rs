//! Mistakes in files and arguments, and texts that must stay data.

use std::fs;

use resverify::{Outcome, Verdict};

use super::{READY, Rig};
use crate::support::{Sandbox, run};

#[test]
fn a_mistake_in_a_target_is_refused_with_its_line() {
    for (old, new, message) in [
        ("depends_on", "depend_on", "did you mean `depends_on`?"),
        ("tail = \"app\"", "name = \"again\"", "`name` is given twice"),
        ("ready.log = '^ready$'", "ready.log = '(ready'", "bad pattern: unclosed group"),
        ("{{ inject }}", "{{ injcet }}", "did you mean `inject`?"),
        ("tail = \"app\"", "tail = \"apq\"", "did you mean `app`?"),
    ] {
        let rig = Rig::new();
        let text = fs::read_to_string(rig.sandbox.path("target.toml")).unwrap();
        let line = 1 + text.lines().position(|line| line.contains(old)).unwrap();
        rig.edit(old, new).run().is_refused(message).says(&format!("target.toml:{line}:"));
    }
}

#[test]
fn an_unknown_layer_is_refused_with_the_nearest() {
    let rig = Rig::new().steps("[[steps]]\ncheck = true\nlayers = ['apq']");
    rig.run().is_refused("did you mean `app`?").says("steps.toml:");
}

#[test]
fn a_run_that_would_judge_nothing_never_succeeds() {
    let rig = Rig::new().args("--from empty");
    rig.sandbox.write("empty", "# nothing\n");
    rig.run().is_refused("no values");

    let rig = Rig::new().args("-s idle.toml");
    rig.sandbox.write("idle.toml", "[[steps]]\nworker = 'join'");
    rig.run().is_refused("`check`");

    Rig::new().args("-s nosuch").run().is_refused("unknown scenario `nosuch`");
    assert_ne!(Rig::new().edit("name = \"app\"", "name = 'app'\nonly = ['cpu']").run().code, 0);
}

#[test]
fn a_value_stays_data() {
    let values = [
        "$(touch made)`touch made`; touch made",
        "\"a\" 'b' \\ %s",
        "{{ token }}{% if %}",
        "</td><script>alert(1)</script>]]>&",
        ".*[(",
        "7 name=other value=8",
    ];
    let pairs = values.iter().enumerate().map(|(index, value)| format!("r{index}={value}"));
    let rig = pairs.fold(Rig::new(), Rig::arg);
    let done = rig.run();
    for (index, value) in values.into_iter().enumerate() {
        assert_eq!(done.passes().cell(&format!("r{index}"), "app")["observed"], value);
    }
    assert!(!done.dir.join("made").exists());
}

#[test]
fn a_value_that_the_target_cannot_carry_is_refused() {
    Rig::new().arg("mem=1\nready").run().is_refused("holds a line break");
    Rig::new().arg("mem=\u{1b}[2J").run().is_refused("control character");
    Rig::of("client.toml").arg("mem=1 2").run().is_refused("is not one word");
}

#[test]
fn a_history_cut_at_any_byte_is_an_error() {
    let rig = Rig::new();
    let history = rig.run().passes().read("history.jsonl").into_bytes();
    for length in 0..history.len() {
        assert_eq!(Verdict::from_history(&history[..length]).outcome(), Outcome::Error, "{length}");
    }
    let last_line = history[..history.len() - 1].iter().rposition(|byte| *byte == b'\n').unwrap();
    for length in [1, history.len() - 1, last_line + 1] {
        rig.sandbox.write("cut.jsonl", &history[..length]);
        rig.sandbox.resverify(["check", "cut.jsonl"]).errs_with("cut short");
    }
}

#[test]
fn a_history_of_a_newer_format_is_an_error() {
    let rig = Rig::new();
    let history = rig.run().read("history.jsonl").replacen("\"format\":1", "\"format\":99", 1);
    rig.sandbox.write("newer.jsonl", history);
    rig.sandbox.resverify(["check", "newer.jsonl"]).errs_with("has format 99");
}

#[test]
fn the_directory_may_have_any_name() {
    let dir = "my runs/größe [1]* $(x) {{ y }} 日本";
    Sandbox::new().resverify(["--dir", dir, "--settle", "0"]).passes();
    Rig::new().sandbox.resverify(["-t", "target.toml", "--dir", dir]).passes();
    run("--settle 0 model=größe").passes();
}

#[test]
fn a_target_may_be_saved_on_windows() {
    let rig = Rig::new().edit(READY, "ready.log = '''\n^ready$'''");
    let text = fs::read_to_string(rig.sandbox.path("target.toml")).unwrap();
    rig.sandbox.write("target.toml", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    rig.run().passes();
}
