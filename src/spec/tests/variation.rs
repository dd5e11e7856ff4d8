//! Each worker and each injection gets values of its own.

use super::source;
use crate::spec::source::SpecError;
use crate::spec::target::Target;
use crate::spec::values::Collector;
use crate::verdict::names::Names;

const TARGET: &str = r#"
units = { m = "1e-3", Gi = 1073741824 }
text = ["serial"]
allow.value_of.arch = 'x86|arm'
worker.inject.run = ["true"]
layers = [{ name = "a", poll.run = ["echo", "{{ resource }}"] }]
"#;

fn vary(name: &str, value: Option<&str>, offset: usize) -> Result<Option<String>, SpecError> {
    let target = Target::parse("t", source(TARGET)).unwrap();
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
