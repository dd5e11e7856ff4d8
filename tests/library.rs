//! The public API, as a crate that depends on the library alone sees it.

use resverify::{Cell, Error, Outcome, Problem, Record, Rules, Run, Status, Verdict};

/// Every later release must go on reading this file as it is.
const HISTORY: &str = include_str!("../testdata/history/format-1.jsonl");

fn counts(verdict: &Verdict) -> [usize; 4] {
    [verdict.resources(), verdict.mismatches(), verdict.unreachable(), verdict.rejected()]
}

#[test]
fn records_that_match_everywhere_pass() {
    let verdict = Verdict::of([("cpu", "1e3", "1000.0"), ("model", "a100", "a100")].map(
        |(name, injected, shown)| {
            Record::accepted(name, injected).observed("store", injected).observed("cache", shown)
        },
    ));
    assert_eq!((verdict.outcome(), counts(&verdict)), (Outcome::Pass, [2, 0, 0, 0]));
}

#[test]
fn a_failure_is_counted_and_displayed() {
    let verdict = Verdict::of(vec![
        Record::accepted(String::from("mem"), "8.5").observed("store", "8").unreachable("cache"),
        Record::rejected("bogus", "1", "unknown resource"),
    ]);
    assert_eq!((verdict.outcome(), counts(&verdict)), (Outcome::Fail, [2, 1, 1, 1]));
    assert_eq!(
        verdict.to_string(),
        "\
[resverify] FAILURE: resource=mem layer=store status=MISMATCH injected=8.5 observed=8
[resverify] FAILURE: resource=mem layer=cache status=UNREACHABLE injected=8.5 observed=<none>
[resverify] FAILURE: resource=bogus layer=injection status=REJECTED detail=\"rejected: unknown resource\"
[resverify] VERDICT resources=2 layers_checked=2 mismatches=1 unreachable=1 rejected=1 result=FAIL
[resverify] FAIL: 2 resource(s), 2 layers checked, 1 mismatch(es), 1 unreachable, 1 rejected -- see FAILURE lines above"
    );
}

#[test]
fn no_records_is_a_failure() {
    assert_eq!(Verdict::of([]).outcome(), Outcome::Fail);
}

#[test]
fn a_stored_history_is_judged_by_what_it_holds() {
    let verdict = Verdict::from_history(HISTORY);
    assert_eq!((verdict.outcome(), counts(&verdict)), (Outcome::Pass, [1, 0, 0, 0]), "{verdict}");

    // The scheduler's value is wrong, and the history goes on for long enough to say so.
    let wrapped = HISTORY.replace("2147483648", "-2147483648").replace("271000", "1015000");
    let verdict = Verdict::from_history(wrapped.into_bytes());
    assert_eq!((verdict.outcome(), counts(&verdict)), (Outcome::Fail, [1, 1, 0, 0]), "{verdict}");

    assert_eq!(Verdict::from_history(HISTORY.trim_end()).outcome(), Outcome::Error);
}

#[test]
fn the_json_holds_each_cell_with_its_evidence() {
    let json: serde_json::Value =
        serde_json::from_str(&Verdict::from_history(HISTORY).to_json()).unwrap();
    assert_eq!(json["result"], "PASS");
    assert_eq!(json["cells"][1]["latency_us"], 6000);
    assert_eq!(json["cells"][1]["evidence"]["source"], "logs/scheduler.log:3");
}

#[test]
fn an_outcome_displays_as_its_word() {
    let words = [Outcome::Pass, Outcome::Fail, Outcome::Error].map(|word| format!("{word:5}"));
    assert_eq!(words, ["PASS ", "FAIL ", "ERROR"]);
}

#[test]
fn the_types_can_cross_threads() {
    fn shareable<T: Send + Sync + Clone + std::fmt::Debug + 'static>() {}
    shareable::<(Outcome, Record, Verdict, Status, Rules, Run, Error)>();
    shareable::<(Cell<'static>, Problem<'static>)>();
}

#[test]
fn whatever_was_a_value_in_release_0_1_still_is() {
    struct OnlyAsRef;
    impl AsRef<str> for OnlyAsRef {
        fn as_ref(&self) -> &str {
            "1"
        }
    }
    fn generic(value: impl AsRef<str>) -> Record {
        Record::accepted("a", &value).observed("b", value)
    }
    let pointer: fn(String, String) -> Record = Record::accepted;
    assert_eq!(generic(OnlyAsRef), pointer("a".into(), "1".into()).observed("b", 1_u8));
}

#[test]
fn absence_is_a_mismatch_for_a_value_and_a_match_for_a_removal() {
    let verdict = Verdict::of([
        Record::accepted("cpu", 0).worker("a").absent("store"),
        Record::removed("cpu").worker("b").absent("store"),
        Record::removed("cpu").worker("c").observed("store", 0),
    ]);
    assert_eq!(
        Vec::from_iter(verdict.failed_cells().map(|cell| cell.to_string())),
        [
            "resource=cpu layer=store status=MISMATCH injected=0 observed= worker=a",
            "resource=cpu layer=store status=MISMATCH injected=<none> observed=0 worker=c",
        ]
    );
}

#[test]
fn a_rule_that_cannot_work_is_refused() {
    let units = [("m", "0"), ("m", "-1"), ("m", "x"), ("", "1"), ("e3", "1"), ("5", "1")];
    for (suffix, factor) in units {
        assert!(Rules::new().unit(suffix, factor).is_err(), "{suffix} {factor}");
    }
    assert!(Rules::new().tolerance(f64::NAN).is_err() && Rules::new().unit("E", "1e18").is_ok());
}

#[test]
fn several_runs_give_the_cells_of_all() {
    let verdict = Verdict::from_dir("testdata/release-0.1/several").unwrap();
    let failed = verdict.runs().iter().filter(|run| run.outcome() == Outcome::Fail);
    let names = ["fault-scheduler-wrap_round-1", "fault-scheduler-wrap_round-2"];
    assert_eq!(Vec::from_iter(failed.filter_map(Verdict::name)), names);
    assert_eq!(verdict.failed_cells().count(), verdict.mismatches());
}

#[test]
#[should_panic(expected = "mem is right at store and wrong at cache")]
fn the_assertion_fails_with_the_diagnosis() {
    Verdict::of([Record::accepted("mem", 8.5).observed("store", 8.5).observed("cache", 8)])
        .assert_pass();
}
