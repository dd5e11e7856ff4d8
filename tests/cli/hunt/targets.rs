//! Hunts on targets that were not written for it, and the target's `[hunt]`.

use std::fs;

use serde_json::json;

use super::{findings, hunt, kinds, replay_arguments};
use crate::support::{Done, Sandbox, repository};

/// A sandbox with the small store of testdata/hunt, and `more` at the end of its target.
pub(super) fn store(more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let read = |name| fs::read_to_string(repository("testdata/hunt").join(name)).unwrap();
    sandbox.write("store/store.sh", read("store.sh"));
    sandbox.write("store/target.toml", read("target.toml") + more);
    sandbox
}

/// A value is there once its injection has been answered, so no time is too short.
fn hunt_store(sandbox: &Sandbox, args: &str) -> Done {
    hunt(sandbox, &format!("-t ./store --seed 1 --timeout 200ms {args}"))
}

#[test]
#[ignore = "makes a hundred runs or so"]
fn a_target_of_release_0_1_is_hunted_with_what_it_has() {
    let target = repository("testdata/release-0.1/user");
    let sandbox = Sandbox::new();
    let done = hunt(&sandbox, &format!("--seed 1 --trials 12 -t {}", target.display()));
    let record = &done.passes().verdict()["hunt"];
    assert!(record["operations"]["leave"].as_u64() > Some(0), "{done}");
    assert_eq!(record["unused"]["job"], "it needs `[jobs]`");
    assert_eq!(record["unused"]["cut"], "it needs `[links]`");
    assert!(!done.read("history.jsonl").contains("swordfish"));
}

#[test]
fn a_removal_that_the_target_cannot_send_is_left_out() {
    let sandbox = store("");
    let done = hunt_store(&sandbox, "--trials 4");
    done.passes().prints("remove:cpu and remove:mem: `inject` must handle a `value` that is none");
}

#[test]
fn a_system_that_takes_only_whole_reports_gets_only_those() {
    let sandbox = store("");
    let done = hunt_store(&sandbox, "--trials 8 --set flaw=replaces-all");
    done.passes().prints("a report replaces all that the worker held");
}

#[test]
#[ignore = "makes a hundred runs or so"]
fn a_default_for_zero_is_no_loss_but_an_ignored_zero_is() {
    let sandbox = store("");
    let done = hunt_store(&sandbox, "--trials 30 --set flaw=zero-is-default");
    done.passes().prints("cpu=0 and mem=0: even with no fault, store then shows 1");

    let sandbox = store("");
    let done = hunt_store(&sandbox, "--trials 100 --set flaw=ignores-zero");
    assert_eq!(kinds(done.exits(1)), ["store:stale"]);
    assert!(done.failures()[0].contains(" injected=0 "), "{done}");
}

#[test]
fn runs_that_share_their_state_go_one_at_a_time() {
    let sandbox = store("");
    let shared = sandbox.write("shared/.keep", "").with_file_name("");
    // With the flaw, the run that has failed leaves its value in the store.
    for more in ["--trials 3", "--trials 1 --set flaw=crowded mem=16"] {
        let done = hunt_store(&sandbox, &format!("-j 4 --set store={} {more}", shared.display()));
        done.says("trials run one at a time, since two runs side by side failed");
        fs::remove_dir_all(&shared).and_then(|()| fs::create_dir(&shared)).unwrap();
    }
}

#[test]
#[ignore = "makes a hundred runs or so"]
fn a_loss_that_never_comes_back_is_kept_and_marked() {
    let sandbox = store("");
    let done = hunt_store(&sandbox, "--trials 100 -j 1 --without inject:mem --set flaw=once");
    assert_eq!(findings(done.exits(1))[0]["replays"], json!({ "made": 10, "failed": 0 }), "{done}");
    done.prints("it never came back");
    assert_eq!(
        done.read("findings/1/scenario.toml").matches("[[steps]]").count(),
        done.read("findings/1/trial.toml").matches("[[steps]]").count()
    );
}

#[test]
fn too_few_judged_trials_are_an_error() {
    let sandbox = store("");
    let done = hunt_store(&sandbox, "--trials 10 -j 1 --set flaw=errs");
    done.errs_with(" of 10 trials could be judged").says("injection did not produce a result");
    assert!(done.read("unjudged/1/scenario.toml").contains("[[steps]]"));
}

#[test]
#[ignore = "makes a hundred runs or so"]
fn a_fault_of_the_targets_own_is_used_and_undone() {
    let fault = r#"
        [[hunt.faults]]
        name = "freeze"
        do.write = "{{ scratch }}/frozen"
        do.text = ""
        undo.run = ["rm", "{{ scratch }}/frozen"]"#;
    let sandbox = store(fault);
    let done = hunt_store(&sandbox, "--trials 100");
    assert_eq!(findings(done.exits(1))[0]["operations"], json!(["freeze"]), "{done}");
    assert!(done.read("findings/1/scenario.toml").contains("do.run = [\"rm\""), "{done}");
    sandbox.resverify(replay_arguments(&done)).prints(" result=FAIL\n");
    hunt_store(&sandbox, "--trials 10 --without freeze").passes();

    let sandbox = store(&format!("[hunt]\nwithout = ['freeze']\n{fault}"));
    hunt_store(&sandbox, "--trials 10")
        .passes()
        .prints("freeze: it is in the target's `hunt.without`");
    hunt_store(&sandbox, "--trials 100 --only freeze").exits(1);
}

#[test]
fn mistakes_in_the_targets_hunt_are_shown_at_their_place() {
    let refused = |table: &str, cause: &str| {
        hunt_store(&store(&format!("[hunt]\n{table}")), "")
            .is_refused(cause)
            .says("store/target.toml:");
    };
    refused("without = ['crash:store']", "unknown component `store`");
    refused("faults = [{ do = 'compact' }]", "unknown action `compact`");
    refused("faults = [{ undo = 'compact' }]", "missing key `do`");
    refused("faults = [{ name = 'cut', do.run = ['true'] }]", "`cut` cannot name this fault");
    refused("faults = [{ do.run = ['{{ nope }}'] }]", "unknown variable `nope`");
    refused("set.flow = 'once'", "did you mean `flaw`?");
}

#[test]
#[ignore = "makes a hundred runs or so"]
fn an_ordered_layer_gives_the_same_finding_with_no_spare_worker_in_it() {
    let sandbox = store("ordered = true");
    let done = hunt_store(&sandbox, "--trials 100 --set flaw=ignores-zero");
    assert_eq!(findings(done.exits(1))[0]["steps"], 4, "{done}");
    for file in ["scenario.toml", "history.jsonl"] {
        assert!(!done.read(&format!("findings/1/{file}")).contains("spare"), "{file}");
    }
}

#[test]
fn a_loss_is_a_finding_although_the_clean_up_fails_after_it() {
    // The runs before the trials lose the zero, so no trial has to find it.
    let sandbox = store("[cleanup]\nrun = ['sh', '-c', 'test ! -e ignored']");
    let done = hunt_store(&sandbox, "--trials 1 --without inject:mem --set flaw=ignores-zero");
    assert_eq!(kinds(done.prints(" result=FAIL\n")), ["store:stale"]);
    done.prints("before the first trial");
    assert!(done.read("findings/1/verdict.json").contains(r#""result":"ERROR""#));
}

#[test]
fn a_hunt_gives_up_when_no_trial_can_be_judged_any_more() {
    let sandbox = store("");
    let done = hunt_store(&sandbox, "--for 1h -j 1 --set flaw=errs");
    done.errs_with("the hunt gave up, since 20 trials in a row could not be judged");
}

#[test]
#[ignore = "makes a hundred runs or so"]
fn a_component_that_does_not_come_back_is_a_finding() {
    let sandbox = store(
        r#"
        [components.log]
        run = ["sh", "-c", 'mkdir started && echo up; touch log; exec tail -n 0 -f log']
        ready = { log = '^up$', timeout = "2s" }

        [[layers]]
        name = "log"
        poll.on = "log"
        poll.run = ["sh", "-c", '[ ! -e logs/log.2.log ] && sh store.sh show']
        read.regex = '^(?<worker>\S+) (?<resource>\S+) (?<value>\S+)$'"#,
    );
    let done = hunt_store(&sandbox, "--trials 30 --only crash");
    assert_eq!(kinds(done.exits(1)), ["log:unreachable:after-fault"]);
    assert!(done.read("findings/1/scenario.toml").contains("ready = false"));
}

/// The layer is a log, so the spoiled value is seen even where the next write replaces it at once.
#[test]
fn a_wrong_value_that_a_later_write_mends_is_handed_over_as_one_that_stays() {
    let spoil = "echo >> count; [ $(wc -l < count) != 2 ] || VALUE=999; show >> app/a.log";
    let (target, set) = (repository("testdata/faults/target.toml"), format!("inject={spoil}"));
    let args = "hunt --seed 4 --only inject -j 1 --timeout 200ms --set".split(' ');
    let sandbox = Sandbox::new();
    let done = sandbox.run(args.chain([&set, "-t", target.to_str().unwrap()]));
    assert_eq!(kinds(done.exits(1)), ["app:wrong"]);
}

#[test]
#[ignore = "makes a hundred runs or so"]
fn a_hunt_goes_on_past_what_is_known() {
    let sandbox = store("");
    let flaw = "--trials 12 --set flaw=ignores-zero";
    assert_eq!(kinds(hunt_store(&sandbox, flaw).exits(1)), ["store:stale"]);
    let by_kind = sandbox.resverify(["check", "run", "--format", "known"]).stdout;
    let by_cell = "[[known]]\nlayer = 'store'\ninjected = 0\nreason = 'zero is ignored'";
    for known in [&by_kind, by_cell] {
        sandbox.write("known.toml", known);
        let done = hunt_store(&sandbox, &format!("{flaw} --known known.toml"));
        done.passes().prints("KNOWN").prints("HUNT trials=12 ");
        sandbox.resverify(["check", "run", "--strict"]).passes();
    }
    sandbox.write("known.toml", by_kind.replace("store:stale", "store:stale:after-fault"));
    let done = hunt_store(&sandbox, "--trials 1000 --set flaw=ignores-zero --known known.toml");
    assert!(done.exits(1).verdict()["hunt"]["trials"].as_u64() < Some(1000), "{done}");
}
