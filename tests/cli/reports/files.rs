//! `junit.xml`, `report.html` and the job summary.

use std::fs;

use super::{WRONG_UNIT, assert_in_order, hostile};
use crate::support::{BINARY, Done, Sandbox, run};

fn with_summary(sandbox: &Sandbox, path: &str, args: &str) -> Done {
    let mut command = sandbox.command(BINARY);
    command.args(args.split(' ')).env("GITHUB_STEP_SUMMARY", sandbox.path(path));
    sandbox.finish(command)
}

#[test]
fn junit_tells_a_failure_from_an_error() {
    let faults =
        |done: &Done| ["<failure ", "<error "].map(|tag| done.read("junit.xml").contains(tag));
    assert_eq!(faults(run("--settle 0 mem=1").passes()), [false, false]);

    let failed = run(WRONG_UNIT);
    assert_eq!(faults(&failed), [true, false]);
    assert_in_order(
        &failed.read("junit.xml"),
        &["name=\"mem\" classname=\"sim.default.scheduler\"", "type=\"MISMATCH\"", "value=8500\n"],
    );

    let erred = run("--set interval=0");
    assert_in_order(
        &erred.read("junit.xml"),
        &["<error message=\"deployment failed", "refusing to start"],
    );
    assert_in_order(
        &erred.read("report.html"),
        &["<title>ERROR", "deployment failed", "refusing to start"],
    );
}

#[test]
#[ignore = "needs xmllint"]
fn junit_is_well_formed_whatever_a_log_holds() {
    let sandbox = Sandbox::new();
    hostile(&sandbox);
    let mut xmllint = sandbox.command("xmllint");
    xmllint.args(["--xpath", "string(//failure)", "run/junit.xml"]);
    sandbox.finish(xmllint).exits(0).prints("]]></pre>").prints("&amp; ").prints(r"\u{ffff}");
}

#[test]
fn the_job_summary_is_added_once_for_a_command() {
    let sandbox = Sandbox::new();
    let summary = sandbox.write("summary.md", "earlier\n");
    with_summary(&sandbox, "summary.md", &format!("{WRONG_UNIT} --repeat 2")).exits(1);
    let summary = fs::read_to_string(summary).unwrap();
    assert_in_order(&summary, &["earlier\n", "resverify: FAIL", "2 of 2 runs", "value=8500"]);
    assert_eq!(summary.matches("<h3>").count(), 1, "{summary}");
}

#[test]
fn text_stays_text_in_the_job_summary() {
    let sandbox = Sandbox::new();
    hostile(&sandbox);
    with_summary(&sandbox, "summary.md", "check run");
    let summary = fs::read_to_string(sandbox.path("summary.md")).unwrap();
    assert_in_order(
        &summary,
        &["<code>&lt;b&gt;&quot;</code>", "<pre>", "&lt;img", "@someone", "</pre>"],
    );
    assert_eq!(summary.matches("</pre>").count(), 1, "{summary}");
}

#[test]
fn a_job_summary_that_cannot_be_written_changes_no_verdict() {
    let done = with_summary(&Sandbox::new(), "missing/summary.md", "--settle 0 mem=1");
    done.passes().says("cannot write the job summary");
}

#[test]
fn every_report_says_which_programs_were_tested() {
    let (sandbox, folder) = (Sandbox::new(), BINARY.rsplit_once('/').unwrap().0);
    for args in ["mem=8", "--repeat 2 mem=8", "hunt --trials 1 --only inject mem=8"] {
        let mut command = sandbox.command(BINARY);
        command
            .args(args.split(' '))
            .args(["--dir", "run"])
            .env("GITHUB_STEP_SUMMARY", "run/summary");
        let done = sandbox.finish(command);
        let files = ["report.html", "junit.xml", "summary"].map(|name| done.read(name));
        for report in files.iter().chain([&done.stdout]) {
            assert!(report.contains(&format!("resverify in {folder}")), "{args}: {report}");
        }
        std::fs::remove_dir_all(done.dir).unwrap();
    }
}
