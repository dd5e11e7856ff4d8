//! `--known`, and `check --format known`.

use crate::support::{BINARY, Done, Sandbox, run};

const CORRUPT: &str = "--set fault=scheduler:corrupt:mem --grace 100ms --settle 20ms mem=8 pg=2";
const ENTRY: &str =
    "[[known]]\nresource = 'mem'\nlayer = 'scheduler'\nreason = 'see <b>ticket</b> 7'\n";

fn run_knowing(sandbox: &Sandbox, known: &str, args: &str) -> Done {
    sandbox.write("known.toml", known);
    sandbox.run(args.split(' ').chain(["--known", "known.toml"]))
}

/// What `check --format known` makes of a command that fails.
fn entries_of(sandbox: &Sandbox, args: &str) -> String {
    sandbox.run(args.split(' ')).exits(1);
    sandbox.resverify(["check", "run", "--format", "known"]).exits(0).stdout.clone()
}

#[test]
fn a_known_failure_passes_and_shows_in_every_report() {
    let sandbox = Sandbox::new();
    let done = run_knowing(&sandbox, ENTRY, CORRUPT);
    done.passes().prints("] KNOWN: resource=mem layer=scheduler status=MISMATCH injected=8 ");
    done.prints("mem at scheduler (MISMATCH): see <b>ticket</b> 7");
    assert_eq!(done.cell("mem", "scheduler")["status"], "KNOWN");
    assert!(done.read("junit.xml").contains(r#"<skipped message="KNOWN: see &lt;b&gt;ticket"#));
    let page = done.read("report.html");
    assert!(page.contains("(KNOWN)") && page.contains("see &lt;b&gt;ticket"), "{page}");
}

#[test]
fn a_misspelt_name_gets_a_warning_from_every_command_that_reads_the_file() {
    let entries = [
        "layer = 'schedular'",
        "scenario = 'defualt'",
        "component = 'Apiserver'",
        "layer = 'totl'",
        "kind = 'usde:too-low'",
        // These may be meant as they are.
        "layer = 'etcd'",
        "layer = 'scheduler*'\nresource = 'pg'",
        "layer = 'used'\nscenario = 'update'",
    ];
    let known = entries.map(|keys| format!("[[known]]\n{keys}\nreason = 'r'\n")).concat();
    let sandbox = Sandbox::new();
    sandbox.write("known.toml", known);
    // These leave the kept processes running.
    let finish =
        |args: &str| sandbox.done(sandbox.command(BINARY).args(args.split(' ')).output().unwrap());
    finish("--keep-running --dir kept --settle 0").passes();
    for args in ["run", "--dry-run", "hunt --trials 1 --only inject mem=8", "--attach kept"] {
        let done = finish(&format!("{args} --known known.toml"));
        let lines = done.exits(0).stderr.lines();
        assert_eq!(
            Vec::from_iter(lines.filter_map(|line| Some(line.split_once("warning: a ")?.1))),
            [
                "`layer` of `--known` has `schedular`: did you mean `scheduler`?",
                "`scenario` of `--known` has `defualt`: did you mean `default`?",
                "`component` of `--known` has `Apiserver`: did you mean `apiserver`?",
                "`layer` of `--known` has `totl`: did you mean `total`?",
                "`kind` of `--known` has `usde`: did you mean `used`?",
            ],
            "{args}"
        );
    }
    sandbox.resverify(["stop", "kept"]).exits(0);
}

#[test]
fn a_scenario_that_is_given_by_its_path_is_no_typo_of_the_targets() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "crash2.toml",
        "steps = [{ worker = 'join' }, { inject = 'given' }, { check = true }]",
    );
    sandbox.write("known.toml", format!("{ENTRY}scenario = 'crash2'\n"));
    let warns = |args: &str| {
        let done = sandbox.resverify(args.split(' ').chain(["--dry-run", "--known", "known.toml"]));
        done.exits(0).stderr.contains("did you mean `crash`?")
    };
    assert_eq!(["-s default", "-s default -s ./crash2.toml"].map(warns), [true, false]);
}

#[test]
fn the_steps_go_on_after_it_and_a_later_failure_counts() {
    let fault = "-s update --timeout 1s --grace 100ms --set fault=scheduler:corrupt:mem+apiserver:freeze mem=8";
    let sandbox = Sandbox::new();
    let done = run_knowing(&sandbox, ENTRY, fault);
    assert!(
        matches!(done.exits(1).failures()[..], [only] if only.contains(" layer=apiserver ")),
        "{done}"
    );
}

#[test]
fn two_commands_make_a_gate_that_fails_only_on_what_is_new() {
    for more in ["", " --workers 3", " -s default -s update -j 2"] {
        let (sandbox, args) = (Sandbox::new(), format!("{CORRUPT}{more}"));
        let known = entries_of(&sandbox, &args);
        run_knowing(&sandbox, &known, &format!("{args} --strict")).passes();
        if !more.contains("update") {
            run_knowing(&sandbox, &known, &args.replace("corrupt", "scale")).exits(1);
        }
        let worse = args.replace("corrupt:mem", "corrupt:mem+scheduler:corrupt:pg");
        let done = run_knowing(&sandbox, &known, &worse);
        assert!(done.exits(1).failures().iter().all(|it| it.starts_with("resource=pg ")), "{done}");
    }
}

#[test]
fn so_do_they_for_an_exit_a_rejection_and_an_unmet_expectation() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "unmet.toml",
        "[[steps]]\nexpect = { log = 'scheduler', matches = ['no'], count = 99 }\ntimeout = '50ms'",
    );
    for args in ["--set fault=scheduler:exit mem=8", "mem=8 bogus=1", "-s unmet.toml"] {
        let known = entries_of(&sandbox, args);
        run_knowing(&sandbox, &known, args).passes().prints("] KNOWN: ");
    }
}

#[test]
fn one_that_no_longer_occurs_is_reported_and_fails_under_strict() {
    let sandbox = Sandbox::new();
    run_knowing(&sandbox, ENTRY, "mem=8")
        .passes()
        .prints("no longer occurs  resource=mem layer=scheduler");
    assert!(!sandbox.resverify(["check", "run", "--format", "known"]).stdout.contains("[[known]]"));
    run_knowing(&sandbox, ENTRY, "mem=8 -q").passes().says("no longer occurs: resource=mem");
    let unused = [r#"known="resource=mem layer=scheduler" status=UNUSED"#];
    sandbox.resverify(["check", "run", "--strict"]).fails_with(&unused);
    run_knowing(&sandbox, ENTRY, "mem=8 --strict --repeat 2").fails_with(&unused);
}

#[test]
fn a_run_whose_only_value_is_a_known_rejection_has_checked_nothing() {
    let done =
        run_knowing(&Sandbox::new(), "known = [{ resource = 'mem', reason = 'x' }]", "mem=abc");
    done.fails_with(&["no resources were checked -- nothing to verify"]);
}

#[test]
#[ignore = "makes a hundred runs or so"]
fn a_known_finding_hides_no_other_loss_of_its_trial() {
    let hunt =
        "hunt --trials 2 --seed 1 --only inject --timeout 1s --set fault=scheduler:freeze mem=8";
    let (sandbox, known) = (Sandbox::new(), "known = [{ kind = 'scheduler:*', reason = 'x' }]");
    run_knowing(&sandbox, known, hunt).passes().prints("(KNOWN)");
    sandbox.resverify(["check", "run", "--strict"]).passes();
    let done = run_knowing(&sandbox, known, &hunt.replace("freeze", "freeze+apiserver:freeze"));
    done.exits(1).prints("finding 1: apiserver:");
}

#[test]
fn among_several_runs_one_occurrence_is_enough() {
    let args = "--strict --grace 100ms --matrix fault=,scheduler:corrupt:mem mem=8";
    run_knowing(&Sandbox::new(), ENTRY, args).passes();
}

#[test]
fn a_mistake_in_the_file_is_refused_with_its_place() {
    let cases = [
        ("reason = 'x'", "this entry would fit every failure"),
        ("reason = 'x'\nresource = '*'\nlayer = '**'", "this entry would fit every failure"),
        ("reason = 'x'\nkind = '*:*'", "this entry would fit every failure"),
        ("reason = 'x'\nstep = 3", "this entry would fit every failure"),
        ("resource = 'mem'", "`reason`"),
        ("resource = 'mem'\nreason = ' '", "the reason is empty"),
        ("status = 'ERROR'\nreason = 'x'", "no entry excuses an ERROR"),
        ("status = 'MISSMATCH'\nreason = 'x'", "did you mean `MISMATCH`?"),
        ("resorce = 'mem'\nreason = 'x'", "did you mean `resource`?"),
        ("kind = 'a:stale'\nlayer = 'a'\nreason = 'x'", "describes a finding by itself"),
    ];
    for (keys, cause) in cases {
        run_knowing(&Sandbox::new(), &format!("[[known]]\n{keys}"), "mem=8")
            .is_refused(cause)
            .says("known.toml:");
    }
}

#[test]
fn only_check_writes_such_a_file_and_not_of_an_error() {
    run("--format known").is_refused("only `check` has `--format known`");
    let sandbox = Sandbox::new();
    sandbox.run(["--set", "interval=0"]).exits(1);
    let done = sandbox.resverify(["check", "run", "--format", "known", "--error-exit", "3"]);
    assert_eq!(done.exits(3).stdout, "");
}

#[test]
#[ignore = "needs Kubernetes"]
fn the_rounded_memory_of_kubernetes_can_be_tolerated() {
    let (sandbox, args) = (Sandbox::new(), "-t kubernetes memory=0.1Gi cpu=2");
    let known = entries_of(&sandbox, args);
    run_knowing(&sandbox, &known, args).passes().prints("KNOWN: resource=memory layer=scheduler");
}
