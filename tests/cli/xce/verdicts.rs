//! Runs that reach a verdict: its lines, and the TSV files.

use std::fs;

use super::{Checkout, DEFAULTS, LAYERS, assert_fail, assert_pass, tsv};

fn for_defaults(row: impl Fn(&str, &str) -> String) -> Vec<String> {
    DEFAULTS.iter().map(|(name, value)| row(name, value)).collect()
}

fn unreachable_at(layer: &str) -> Vec<String> {
    for_defaults(|name, value| {
        format!("resource={name} layer={layer} status=UNREACHABLE injected={value} observed=<none>")
    })
}

#[test]
fn the_default_run_passes_with_four_starts_of_nix() {
    let checkout = Checkout::new();
    let log = checkout.path("nix.log");
    let checkout = checkout.switch("NIX_LOG", &log);
    let done = checkout.run("");
    assert_pass(&done, 9);

    let injected = for_defaults(|name, value| format!("{name}\t{value}\taccepted\n"));
    assert_eq!(tsv(&done, "injection"), Some(injected.concat()));
    for (layer, zeros) in LAYERS.into_iter().zip(["00000", "", ""]) {
        let rows = for_defaults(|name, value| format!("{name}\t{value}\t{value}{zeros}\tMATCH\n"));
        assert_eq!(tsv(&done, layer), Some(rows.concat()));
    }
    assert!(done.read("logs/scheduler.log").contains("host=resverify-worker resource=mem"));
    assert!(!done.dir.join("logs/worker.log").exists(), "a real worker started");

    let log = fs::read_to_string(log).unwrap();
    let (src, top) = (checkout.path("xce/src"), checkout.path("run"));
    let build = format!("{src}/xce.build/controller");
    assert_eq!(log.lines().count(), 4, "{log}");
    assert!(log.lines().all(|line| line.starts_with(&format!("develop {src} --command "))));
    for end in [
        "--command which bash\n".into(),
        format!("/bash {src}/tools/deploy-ha.sh {build}/xce_controller {top} localhost:9991\n"),
        format!("--command env ASAN_OPTIONS=detect_leaks=0 {build}/xce_test\n"),
    ] {
        assert!(log.contains(&end), "{log}");
    }
}

#[test]
fn strings_match_as_text() {
    let checkout = Checkout::new();
    let done = checkout.run(r#"type=true model=a"b\c=$(d)*é"#);
    assert_pass(&done, 2);
    let model = r#"a"b\c=$(d)*é"#;
    for layer in LAYERS {
        let rows = format!("type\ttrue\ttrue\tMATCH\nmodel\t{model}\t{model}\tMATCH\n");
        assert_eq!(tsv(&done, layer), Some(rows));
    }

    let done = checkout.switch("WRONG", "apiserver:type").run("--grace 0 type=X86_64");
    let failure =
        "resource=type layer=apiserver status=MISMATCH injected=X86_64 observed=wrong-X86_64";
    assert_fail(&done, &[failure], [1, 1, 0, 0]);
}

#[test]
fn numbers_match_however_they_are_written() {
    let checkout = Checkout::new();
    let done = checkout.run("mem=-3.25 io=0 pg=007 swp=9007199254740992 tmp=1e21 ls=0.12345678");
    assert_pass(&done, 6);
    let rows = "mem\t-3.25\t-3.250000\tMATCH\nio\t0\t0.000000\tMATCH\npg\t007\t7.000000\tMATCH\n\
                swp\t9007199254740992\t9007199254740992.000000\tMATCH\n\
                tmp\t1e21\t1000000000000000000000.000000\tMATCH\nls\t0.12345678\t0.123457\tMATCH\n";
    assert_eq!(tsv(&done, "controller").unwrap(), rows);
}

#[test]
fn a_number_that_a_double_cannot_hold_is_a_mismatch() {
    let failures = [("controller", ".000000"), ("scheduler", ""), ("apiserver", "")].map(
        |(layer, decimals)| {
            format!(
                "resource=mem layer={layer} status=MISMATCH injected=9007199254740993 \
                 observed=9007199254740992{decimals}"
            )
        },
    );
    assert_fail(&Checkout::new().run("--grace 0 mem=9007199254740993"), &failures, [1, 3, 0, 0]);
}

#[test]
fn two_hundred_resources_go_in_one_injection() {
    let pairs: String = (0..200).map(|n| format!(" res{n}=100000{n}.5")).collect();
    let checkout = Checkout::new();
    let done = checkout.run(&pairs);
    assert_pass(&done, 200);
    let rows = (0..200).map(|n| format!("res{n}\t100000{n}.5\t100000{n}.5\tMATCH\n"));
    assert_eq!(tsv(&done, "apiserver"), Some(rows.collect()));
}

#[test]
fn names_are_matched_whole_behind_any_prompt() {
    let failures = ["m", "xio", "r15"].map(|name| {
        format!(
            r#"resource={name} layer=injection status=REJECTED detail="rejected: unknown resource""#
        )
    });
    for (prompt, echo) in [("", "0"), ("worker", "0"), ("\x1b[1mme@xce:~$\x1b[0m ", "1")] {
        let checkout = Checkout::new().switch("PROMPT", prompt).switch("ECHO", echo);
        let done = checkout.run("r1m=1 m=2 r15m=3 xio=4 io=5 r15=6 res1=7 res11=8");
        assert_fail(&done, &failures, [8, 0, 0, 3]);
        let rows = "r1m\t1\t1\tMATCH\nr15m\t3\t3\tMATCH\nio\t5\t5\tMATCH\nres1\t7\t7\tMATCH\n\
                    res11\t8\t8\tMATCH\n";
        assert_eq!(tsv(&done, "scheduler").unwrap(), rows);
    }
}

#[test]
fn with_every_name_rejected_there_are_no_check_files() {
    let checkout = Checkout::new();
    assert_pass(&checkout.run("mem=1"), 1);
    let done = checkout.run("bogus=1 mem=lots");
    let failures = [
        r#"resource=bogus layer=injection status=REJECTED detail="rejected: unknown resource""#,
        r#"resource=mem layer=injection status=REJECTED detail="rejected: value mismatch""#,
    ];
    assert_fail(&done, &failures, [2, 0, 0, 2]);
    let rows = "bogus\t1\trejected: unknown resource\nmem\tlots\trejected: value mismatch\n";
    assert_eq!(tsv(&done, "injection").unwrap(), rows);
    assert_eq!(LAYERS.map(|layer| tsv(&done, layer)), [None, None, None]);
}

#[test]
fn wrong_and_missing_values_are_listed_by_resource_and_then_by_layer() {
    let checkout = Checkout::new()
        .switch("WRONG", "apiserver:pg,controller:pg,scheduler:io")
        .switch("MISSING", "apiserver:io,controller:swp,scheduler:swp");
    let done = checkout.run("--timeout 2s swp=1 pg=2.5 bogus=3 io=4 mem=5");
    let failures = [
        "resource=swp layer=controller status=MISMATCH injected=1 observed=",
        "resource=swp layer=scheduler status=UNREACHABLE injected=1 observed=<none>",
        "resource=pg layer=controller status=MISMATCH injected=2.5 observed=102.500000",
        "resource=pg layer=apiserver status=MISMATCH injected=2.5 observed=102.5",
        r#"resource=bogus layer=injection status=REJECTED detail="rejected: unknown resource""#,
        "resource=io layer=scheduler status=MISMATCH injected=4 observed=104",
        "resource=io layer=apiserver status=UNREACHABLE injected=4 observed=<none>",
    ];
    assert_fail(&done, &failures, [5, 4, 2, 1]);
    let files = [
        "swp\t1\t\tMISMATCH: controller returned no value (injected=1 observed=<none>)\n\
         pg\t2.5\t102.500000\tMISMATCH: injected=2.5 observed=102.500000\n\
         io\t4\t4.000000\tMATCH\n\
         mem\t5\t5.000000\tMATCH\n",
        "swp\t1\t\tUNREACHABLE: no scheduler trace-log line observed within bounded wait \
         (injected=1 observed=<none>)\n\
         pg\t2.5\t2.5\tMATCH\n\
         io\t4\t104\tMISMATCH: injected=4 observed=104\n\
         mem\t5\t5\tMATCH\n",
        "swp\t1\t1\tMATCH\n\
         pg\t2.5\t102.5\tMISMATCH: injected=2.5 observed=102.5\n\
         io\t4\t\tUNREACHABLE: no apiserver trace-log line observed within bounded wait \
         (injected=4 observed=<none>)\n\
         mem\t5\t5\tMATCH\n",
    ];
    assert_eq!(LAYERS.map(|layer| tsv(&done, layer).unwrap()), files);
}

#[test]
fn a_missing_value_is_not_given_the_next_one_with_or_without_a_header() {
    for header in ["1", "0"] {
        let checkout = Checkout::new().switch("MISSING", "controller:pg").switch("HEADER", header);
        let failure = "resource=pg layer=controller status=MISMATCH injected=2 observed=";
        assert_fail(&checkout.run("--timeout 1s pg=2 io=2"), &[failure], [2, 1, 0, 0]);
    }
}

#[test]
fn a_client_that_exits_with_1_over_a_missing_value_has_still_shown_the_others() {
    let checkout = Checkout::new().switch("MISSING", "controller:pg").switch("FAIL", "quit");
    let failure = "resource=pg layer=controller status=MISMATCH injected=2 observed=";
    assert_fail(&checkout.run("--timeout 1s pg=2 io=2"), &[failure], [2, 1, 0, 0]);
}

#[test]
fn any_separator_may_stand_before_the_apiservers_json() {
    assert_pass(&Checkout::new().switch("SEPARATOR", ": ").run("mem=1"), 1);
}

#[test]
fn the_value_is_found_among_the_other_lines_of_a_reply() {
    for layout in ["wordy", "inline"] {
        assert_pass(&Checkout::new().switch("LAYOUT", layout).run(""), 9);
    }
}

#[test]
fn a_client_that_crashes_has_not_said_that_a_value_is_missing() {
    let done = Checkout::new().switch("FAIL", "resval").run("--timeout 1s type=X86_64");
    let failure =
        "resource=type layer=controller status=UNREACHABLE injected=X86_64 observed=<none>";
    assert_fail(&done, &[failure], [1, 0, 1, 0]);
}

#[test]
fn a_dead_daemon_is_unreachable_at_once() {
    for (layer, cmdline) in [("scheduler", ""), ("apiserver", ""), ("controller", "short")] {
        let checkout = Checkout::new().switch("DEAD", layer).switch("CMDLINE", cmdline);
        assert_fail(&checkout.run("--timeout 1h"), &unreachable_at(layer), [9, 0, 9, 0]);
    }
}

#[test]
fn a_scheduler_that_dies_before_the_injection_is_unreachable() {
    let done = Checkout::new().switch("DEAD_EARLY", "scheduler").run("--timeout 2s");
    assert_fail(&done, &unreachable_at("scheduler"), [9, 0, 9, 0]);
}

#[test]
fn a_daemon_that_no_command_line_shows_is_waited_for_and_still_ended() {
    let checkout = Checkout::new().switch("CMDLINE", "relative").switch("DEAD", "scheduler");
    assert_fail(&checkout.run("--timeout 1s"), &unreachable_at("scheduler"), [9, 0, 9, 0]);
}

#[test]
fn the_traces_of_an_earlier_run_do_not_count() {
    let checkout = Checkout::new();
    assert_pass(&checkout.run(""), 9);
    let checkout = checkout.switch("TRUNCATE", "1");
    assert_pass(&checkout.run(""), 9);
    let checkout = checkout.switch("TRUNCATE", "0").switch("SILENT", "scheduler");
    assert_fail(&checkout.run("--timeout 1s"), &unreachable_at("scheduler"), [9, 0, 9, 0]);
}

#[test]
fn several_workers_each_have_their_own_values() {
    let checkout = Checkout::new();
    let done = checkout.run("--workers 3 mem=1.5");
    done.passes();
    let rows = |row: fn(u8) -> String| {
        (1..=3).map(|n| format!("{}\tresverify-worker-{n}\n", row(n))).collect::<String>()
    };
    let checked = rows(|n| format!("mem\t{n}.5\t{n}.500000\tMATCH"));
    assert_eq!(tsv(&done, "controller").unwrap(), checked);
    assert_eq!(tsv(&done, "injection").unwrap(), rows(|n| format!("mem\t{n}.5\taccepted")));
}
