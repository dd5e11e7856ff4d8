//! The script as a library. Each test is a function of `testdata/xce/sourced.bash`.

use super::{Checkout, SCRIPT, assert_fail, assert_pass};
use crate::support::{BINARY, Done, Sandbox, repository};

#[track_caller]
fn call(sandbox: &Sandbox, test: &str) -> Done {
    let mut bash = sandbox.command("bash");
    bash.arg(repository("testdata/xce/sourced.bash")).arg(repository(SCRIPT)).arg(test);
    bash.env("RESVERIFY_BIN", BINARY);
    sandbox.finish(bash)
}

#[test]
fn sourcing_runs_nothing_and_changes_no_option() {
    let done = call(&Sandbox::new(), "quiet");
    assert_eq!((&*done.exits(0).stdout, &*done.stderr), ("", ""));
}

#[test]
fn the_old_scripts_other_arrays_and_its_messages_are_there() {
    let done = call(&Sandbox::new(), "old_helpers");
    assert_eq!(done.exits(1).stdout, "[xce-test-resources] mem is 8.5 %s\\n\n");
    assert_eq!(done.stderr, "[xce-test-resources] FAIL: it is accepted\n");
}

#[test]
fn values_match_by_the_rules_of_the_target() {
    assert_eq!(call(&Sandbox::new(), "matching").exits(0).stdout, "");
}

#[test]
fn a_record_keeps_its_empty_fields() {
    let records = "mem|8.5|accepted|1||0||1|a *\n||||||||\n".replace('|', "\u{1f}");
    assert_eq!(call(&Sandbox::new(), "records").exits(0).stdout, records);
}

#[test]
fn a_verdict_is_printed_and_kept_in_variables() {
    let failures = [
        "resource=io layer=controller status=MISMATCH injected=2 observed=",
        "resource=io layer=scheduler status=UNREACHABLE injected=2 observed=<none>",
        "resource=io layer=apiserver status=MISMATCH injected=2 observed=3",
        r#"resource=a[*] layer=injection status=REJECTED detail="rejected: unknown resource""#,
    ];
    assert_fail(&call(&Sandbox::new(), "failing"), &failures, [3, 2, 1, 1]);
}

#[test]
fn a_verdict_resets_the_one_before() {
    assert_pass(&call(&Sandbox::new(), "passing"), 1);
}

#[test]
fn no_records_is_a_failure() {
    let failure = "no resources were checked -- nothing to verify";
    assert_fail(&call(&Sandbox::new(), "nothing"), &[failure], [0; 4]);
}

#[test]
fn records_are_built_from_an_injection_file() {
    call(&Sandbox::new(), "from_tsv").exits(0);
}

#[test]
fn the_files_of_a_run_give_its_verdict_again() {
    let checkout = Checkout::new().switch("WRONG", "controller:pg").switch("DEAD", "apiserver");
    let done = checkout.run("--grace 0 pg=1 bogus=2 mem=3");
    let again = call(&checkout.sandbox, "replay");
    assert_eq!(again.exits(1).failures().len(), 4, "{again}");
    assert!(done.stdout.ends_with(&again.stdout), "{done}{again}");
}

#[test]
fn without_an_answer_from_the_binary_nothing_matches_or_passes() {
    let done = call(&Sandbox::new(), "no_binary");
    assert_eq!(done.exits(0).says("cargo install").says("gave no verdict").stdout, "");
}

#[test]
fn the_example_in_the_docs_prints_what_they_show() {
    let page = std::fs::read_to_string(repository("docs/xce.md")).unwrap();
    let blocks: Vec<_> = page.split_once("```bash\n").unwrap().1.split("```").collect();
    let sandbox = Sandbox::new();
    let mut bash = sandbox.command("bash");
    bash.current_dir(repository("")).env("RESVERIFY_BIN", BINARY).args(["-ec", blocks[0]]);
    assert_eq!(format!("text\n{}", sandbox.finish(bash).exits(0).stdout), blocks[2]);
}
