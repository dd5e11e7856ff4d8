//! Numbers, units, tolerance and names.

use super::builder::names;
use crate::verdict::compare::Equality::{self, Close, Different, Equal};
use crate::verdict::compare::{Comparison, Tolerance};
use crate::verdict::number::{NoNumber, Number, Units};

fn number(text: &str) -> Number {
    text.parse().unwrap()
}

fn units(pairs: &[(&str, &str)]) -> Units {
    pairs.iter().map(|(unit, factor)| ((*unit).into(), number(factor))).collect()
}

#[track_caller]
fn assert_all(comparison: &Comparison, equality: Equality, pairs: &[(&str, &str)]) {
    for (injected, observed) in pairs {
        assert_eq!(comparison.compare("a", injected, observed), equality, "{injected} {observed}");
    }
}

#[test]
fn numbers_compare_as_exact_decimals() {
    let plain = Comparison::default();
    for thousand in ["1e3", "+1000", "1000.0", "1000.", "01000", ".1E+4", "10000e-1"] {
        assert_all(&plain, Equal, &[("1000", thousand), (thousand, "1000")]);
    }
    assert_all(&plain, Equal, &[("-0", "0.0"), ("-.5", "-0.50")]);
    assert_all(
        &plain,
        Different,
        &[("9007199254740993", "9007199254740992"), ("0.1", "0.10000000000000001"), ("1", "-1")],
    );
}

#[test]
fn all_else_compares_as_text() {
    for text in
        ["", ".", "-", "e1", "1e", "1e+", "--1", "1.0.0", "1_0", " 1", "1 ", "0x1", "NaN", "١"]
    {
        assert_eq!(text.parse::<Number>(), Err(NoNumber::Text), "{text}");
        assert_all(&Comparison::default(), Equal, &[(text, text)]);
        assert_all(&Comparison::default(), Different, &[(text, "1"), ("0", text)]);
    }
}

#[test]
fn a_number_has_limits() {
    let digits = |count| "7".repeat(count);
    for text in ["1e1000", "1e-1000", &digits(1000)] {
        assert!(text.parse::<Number>().is_ok());
    }
    for text in ["1e1001", "1e-1001", "1e99999999999999999999", &digits(1001)] {
        assert_eq!(text.parse::<Number>(), Err(NoNumber::PastLimit));
    }
}

#[test]
fn every_number_is_stored_so_that_it_reads_back() {
    assert_eq!(serde_json::to_string(&number("1.50e-9")).unwrap(), "\"0.0000000015\"");
    assert_eq!(String::from(number("1e999")).len(), 1000);
    let long = "7".repeat(1000);
    let edges = ["1e1000", "1e-1000", "-120e1000", "0.012e-1000"].map(String::from);
    let full =
        ["e1000", "e-1000", "e5"].map(|end| [format!("{long}{end}"), format!(".{long}{end}")]);
    for text in edges.iter().chain(full.as_flattened()) {
        assert_eq!(Number::try_from(String::from(number(text))), Ok(number(text)), "{text}");
    }
}

#[test]
fn numbers_add_exactly() {
    assert_eq!(&number("0.1") + &number("0.2"), number("0.3"));
}

#[test]
fn units_multiply() {
    let units = units(&[("m", "0.001"), ("Mi", "1048576"), ("Gi", "1073741824"), ("E", "1e18")]);
    let comparison = Comparison { units, ..Comparison::default() };
    assert_all(
        &comparison,
        Equal,
        &[("0.5", "500m"), ("1.5Gi", "1536Mi"), ("2E", "2e18"), ("2E3", "2000"), ("1e3m", "1")],
    );
    assert_all(&comparison, Different, &[("1Gi", "1gi"), ("1", "1K"), ("Gi", "1Gi"), ("1m", "1")]);
}

#[test]
fn a_layer_may_have_its_own_units_or_scale() {
    let own_units = Comparison {
        units: units(&[("K", "1000")]),
        layer_units: Some(units(&[("K", "1024")])),
        ..Comparison::default()
    };
    assert_all(&own_units, Equal, &[("1.024K", "1K"), ("x", "x")]);
    assert_all(&own_units, Different, &[("1K", "1K")]);
    let scaled = Comparison { scale: units(&[("a", "0.001")]), ..Comparison::default() };
    assert_all(&scaled, Equal, &[("0.5", "500")]);
    assert_all(&scaled, Different, &[("500", "500")]);
    assert_eq!(scaled.compare("b", "500", "500.0"), Equal);
}

#[test]
fn a_target_names_its_text_and_its_lists() {
    let text = Comparison { text: names("a"), ..Comparison::default() };
    assert_all(&text, Different, &[("007", "7"), ("x,y", "y,x")]);
    assert_eq!(text.compare("b", "007", "7"), Equal);
    let lists = Comparison { lists: names("a"), ..Comparison::default() };
    assert_all(&lists, Equal, &[("x,y,z", "z,x,y")]);
    assert_all(&lists, Different, &[("x,y", "x"), ("x,x,y", "x,y"), ("1", "1.0"), ("x", "y")]);
    assert!(!text.same("a", "x,y", "y,x") && !lists.same("a", "x,y", "x,z"));
}

fn tolerant(least: Option<&str>, greatest: Option<&str>) -> Comparison {
    let (fraction, least, greatest) = (number("0.001"), least.map(number), greatest.map(number));
    Comparison { tolerance: Some(Tolerance { fraction, least, greatest }), ..Comparison::default() }
}

#[test]
fn the_tolerance_is_a_fraction_of_the_injected_number() {
    let comparison = tolerant(None, None);
    assert_all(&comparison, Equal, &[("1000", "1000.0"), ("0", "0.0")]);
    assert_all(
        &comparison,
        Close,
        &[("1000", "1000.999"), ("1000", "999.001"), ("-1000", "-1000.9")],
    );
    assert_all(&comparison, Different, &[("1000", "1001"), ("1000", "999"), ("1000", "-1000")]);
}

#[test]
fn the_tolerance_stays_between_its_bounds_and_never_reaches_zero() {
    let comparison = tolerant(Some("0.000001"), Some("0.0005"));
    assert_all(&comparison, Close, &[("8", "8.00049"), ("0.0001", "0.0001009")]);
    assert_all(
        &comparison,
        Different,
        &[("8", "8.0005"), ("0.0001", "0.000101"), ("0.0000001", "0"), ("0", "0.0000001")],
    );
}

#[test]
fn numbers_are_told_apart_only_if_neither_would_match_the_other() {
    let tolerance = Tolerance { fraction: number("0.5"), least: None, greatest: None };
    let apart = |one, other| tolerance.tells_apart(&number(one), &number(other));
    assert_eq!([apart("10", "20"), apart("10", "16"), apart("16", "10")], [true, false, false]);
}

#[test]
fn a_ratio_is_a_power_of_ten_or_of_1024() {
    let ratio = |observed| Comparison::default().ratio("a", "2", observed).map(String::from);
    let powers =
        [("20", "10"), ("2e18", "1000000000000000000"), ("0.002", "0.001"), ("2048", "1024")];
    for (observed, expected) in powers.into_iter().chain([("0.001953125", "0.0009765625")]) {
        assert_eq!(ratio(observed).as_deref(), Some(expected));
    }
    assert_eq!(["2", "4", "0", "-20", "x"].map(ratio), [const { None }; 5]);
}

#[test]
fn a_star_in_a_name_is_any_run_of_characters() {
    let fitting =
        [("a", "a"), ("*", ""), ("a*", "a"), ("*/gpu", "x.io/gpu"), ("a*b*c*d", "a-bc-d")];
    for (pattern, name) in fitting {
        assert!(names(pattern).contains(name), "{pattern} {name}");
    }
    for (pattern, name) in [("a", "ab"), ("a*a", "a"), ("a.", "ab"), ("*b*c*", "cb"), ("", "a")] {
        assert!(!names(pattern).contains(name), "{pattern} {name}");
    }
    assert!(names("").is_empty() && !names("a").is_empty());
}

#[test]
fn a_layer_may_write_out_any_number_that_can_be_injected() {
    let (zeros, sevens) = (|count| "0".repeat(count), "7".repeat(1000));
    let plain = Comparison::default();
    for (injected, observed) in [
        ("1e1000".to_owned(), format!("1{}.000000", zeros(1000))),
        ("1e-1000".to_owned(), format!("0.{}1", zeros(999))),
        (format!("{sevens}e1000"), format!("{sevens}{}", zeros(1000))),
        (format!("{sevens}e1000"), format!("0.{sevens}e2000")),
        (format!(".{sevens}e-1000"), format!("0.{}{sevens}", zeros(1000))),
    ] {
        assert_all(&plain, Equal, &[(&injected, &observed)]);
        assert_all(&plain, Different, &[(&injected, &format!("1{observed}"))]);
    }
}

#[test]
fn an_observed_number_has_wider_limits_than_an_injected_one() {
    let comparison = Comparison { units: units(&[("k", "1000")]), ..Comparison::default() };
    for unit in ["", "k"] {
        for (within, past) in [
            ("7".repeat(10_000), "7".repeat(10_001)),
            ("1e10000".into(), "1e10001".into()),
            ("1e-10000".into(), "1e-10001".into()),
        ] {
            assert!(comparison.observed("a", &format!("{within}{unit}")).is_some());
            assert_eq!(comparison.observed("a", &format!("{past}{unit}")), None);
        }
        assert_eq!(comparison.injected("a", &format!("1e1001{unit}")), Err(NoNumber::PastLimit));
    }
}
