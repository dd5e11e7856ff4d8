//! Each worker and each injection gets values of its own.

use crate::config::target::Target;
use crate::source::InputError;
use crate::source::testing::file;
use crate::values::Collector;
use crate::verdict::names::Names;

const TARGET: &str = r#"
units = { m = "1e-3", Gi = 1073741824 }
text = ["serial"]
allow.value_of.arch = 'x86|arm'
worker.inject.run = ["true"]
layers = [{ name = "a", poll.run = ["echo", "{{ resource }}"] }]
"#;

fn vary(name: &str, value: Option<&str>, offset: usize) -> Result<Option<String>, InputError> {
    let target = Target::parse("t", file(TARGET)).unwrap();
    let values = [(name.into(), value.map(Into::into))].into();
    let varied = Collector::new(&target).vary(&values, offset, &Names(vec!["fixed*".into()]))?;
    Ok(varied[name].as_deref().map(String::from))
}

#[test]
fn a_number_moves_on_exactly_in_its_own_unit_and_text_by_a_suffix() {
    for (name, value, varied) in [
        ("a", "8.5", "10.5"),
        ("a", "-2", "0"),
        ("a", "1e3", "1002"),
        ("a", "9007199254740993", "9007199254740995"),
        ("a", "500m", "502m"),
        ("a", "16Gi", "18Gi"),
        ("a", "16Xi", "16Xi-2"),
        ("a", "x86", "x86-2"),
        ("serial", "007", "007-2"),
        ("fixed-size", "4", "4"),
    ] {
        assert_eq!(vary(name, Some(value), 2).unwrap().unwrap(), varied);
    }
}

#[test]
fn the_first_worker_gets_the_text_as_typed_and_a_removal_stays_one() {
    assert_eq!(vary("a", Some("+1e3"), 0).unwrap().unwrap(), "+1e3");
    assert_eq!(vary("a", None, 2).unwrap(), None);
}

#[test]
fn a_varied_value_must_be_allowed_too() {
    assert!(vary("arch", Some("x86"), 1).unwrap_err().message.contains("`arch=x86-1`"));
}

/// The first `count` variations of `a=value`, which must not match each other.
fn series(tolerance: &str, value: &str, count: usize) -> Result<Vec<String>, InputError> {
    let text = format!("tolerance = {{ {tolerance} }}{TARGET}");
    let target = Target::parse("t", file(&text)).unwrap();
    let (collector, comparison) = (Collector::new(&target), target.comparison());
    let values = [("a".into(), Some(value.into()))].into();
    let at = |collector: &Collector, offset| {
        let varied = collector.vary(&values, offset, &Names(Vec::new()))?;
        Ok(varied["a"].as_deref().unwrap().to_owned())
    };
    let all =
        (0..count).map(|offset| at(&collector, offset)).collect::<Result<Vec<_>, InputError>>()?;
    for (offset, one) in all.iter().enumerate() {
        let matching = all.iter().filter(|other| comparison.matches("a", one, other));
        assert_eq!(matching.count(), 1, "{one} in {all:?}");
        assert_eq!(&at(&collector, offset)?, one, "an earlier offset starts anew");
    }
    assert_eq!(at(&Collector::new(&target), count - 1)?, all[count - 1]);
    Ok(all)
}

#[test]
fn no_two_varied_numbers_match_under_the_tolerance() {
    assert_eq!(series("fraction = 0.01", "16000", 3).unwrap(), ["16000", "16256", "16512"]);
    assert_eq!(series("fraction = 0.001, least = 1", "500m", 2).unwrap(), ["500m", "1524m"]);
    for tolerance in ["fraction = 0.01", "fraction = 0.5", "fraction = 0.1, least = 5"] {
        for value in ["90", "-1", "-300", "0", "1e30", "16Gi", "500m"] {
            series(tolerance, value, 30).unwrap();
        }
    }
}

#[test]
fn a_small_tolerance_leaves_the_step_at_one() {
    let small = "fraction = 0.001, greatest = 0.0005";
    assert_eq!(series(small, "16000", 3).unwrap(), ["16000", "16001", "16002"]);
    assert_eq!(series("fraction = 0.001, least = 1", "4", 3).unwrap(), ["4", "5", "6"]);
}

#[test]
fn a_tolerance_that_only_too_long_a_number_gets_past_is_refused() {
    assert_eq!(series("fraction = 1, greatest = 3", "4", 2).unwrap(), ["4", "8"]);
    let error = series("fraction = 1, greatest = '1e1000'", "4", 2).unwrap_err();
    assert!(error.message.contains("past a limit"), "{}", error.message);
}
