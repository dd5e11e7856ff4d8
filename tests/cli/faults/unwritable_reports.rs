//! A report that cannot be written makes an ERROR of all that the run leaves.

use super::Rig;
use crate::support::{Done, Sandbox};

/// Makes a run with a folder in the place of the report `name`.
#[track_caller]
fn blocked(sandbox: &Sandbox, args: &str, name: &str) -> Done {
    sandbox.write(&format!("run/{name}/in-the-way"), "");
    let done = sandbox.resverify(args.split_whitespace().chain(["--dir", "run"]));
    done.errs_with("cannot write").says(name);
    sandbox.resverify(["check", "run"]).errs_with("cannot write").says(name);
    if name != "verdict.json" {
        let again = sandbox.resverify(["check", "run", "--format", "json"]);
        assert_eq!(again.stdout, done.read("verdict.json"));
        sandbox.resverify(["check", "run/verdict.json"]).errs_with("cannot write");
    }
    done
}

#[test]
fn check_agrees_with_a_run_several_runs_and_a_sweep() {
    for args in
        ["--settle 0", "--settle 0 --repeat 2", "sweep --settle 0 --samples 0 --workers 8 mem"]
    {
        for name in ["report.html", "junit.xml", "verdict.json"] {
            blocked(&Sandbox::new(), args, name);
        }
    }
}

#[test]
fn check_agrees_with_one_of_several_runs() {
    let sandbox = Sandbox::new();
    blocked(&sandbox, "--settle 0 -s default -s update", "update/report.html");
    sandbox.resverify(["check", "run/default"]).passes();
    sandbox.resverify(["check", "run/update"]).errs_with("cannot write");
}

#[test]
fn a_round_that_passes_writes_no_report_but_must_be_able_to_make_the_targets_own() {
    let sandbox = Sandbox::new();
    sandbox.write("run/round-2/report.html/in-the-way", "");
    sandbox.resverify(["--settle", "0", "--repeat", "2", "--dir", "run"]).passes();

    let rig = Rig::new().edit("[vars]", "reports.first = '{{ result }}'\n[vars]");
    blocked(&rig.sandbox, "-t target.toml --repeat 2", "round-2/first");
}

#[test]
fn the_targets_own_reports_agree_too() {
    for name in ["first", "report.html"] {
        let reports = "reports = { first = '{{ result }}', second = '{{ result }}' }\n[vars]";
        let rig = Rig::new().edit("[vars]", reports);
        assert_eq!(blocked(&rig.sandbox, "-t target.toml", name).read("second").trim(), "ERROR");
    }
}
