//! A user's text stays data wherever it is inserted, and a template keeps to its limits.

use std::rc::Rc;

use minijinja::Value;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::source::InputError;
use crate::source::testing::parse;
use crate::template::argv::Argv;
use crate::template::scope::Scope;
use crate::template::tree::Tree;
use crate::template::{LinesTemplate, PatternTemplate, RequestTemplate, TextTemplate};

fn with(value: impl Into<Value>) -> Scope {
    Scope::default().with("value", value)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, InputError>, why: &str) {
    let message = result.unwrap_err().message;
    assert!(message.contains(why), "{message}");
}

#[test]
fn one_string_is_one_argument_and_a_list_is_spliced_in() {
    let argv: Argv = parse(r#"["p", "{{ value }}", "{{ flags }}", "{{ [] }}", "x={{ value }}"]"#);
    let scope = with("a b; $(c) {{ d }}").with("flags", vec!["-v", "e f"]);
    let expected = ["p", "a b; $(c) {{ d }}", "-v", "e f", "x=a b; $(c) {{ d }}"];
    assert_eq!(argv.render(&scope).unwrap(), expected);
}

#[test]
fn a_value_may_not_open_an_argument_as_an_option() {
    let mut scope = with("-rf");
    scope.option_like = ["-rf".into()].into();
    let render = |argv| parse::<Argv>(argv).render(&scope);
    assert_refused(render(r#"["p", "{{ value }}"]"#), "taken for an option");
    assert_refused(render(r#"["p", "{{ [value] }}"]"#), "taken for an option");
    assert_refused(render(r#"["p", "{{ value }}:1"]"#), "taken for an option");
    assert_eq!(render(r#"["p", "-rf", "--v={{ value }}"]"#).unwrap(), ["p", "-rf", "--v=-rf"]);
}

#[test]
fn json_gets_strings_unless_a_filter_makes_exact_numbers() {
    let tree: Tree =
        parse(r#"{ a = "{{ value }}", b = "{{ value | number }}", c = 0.10, d = "{{ none }}" }"#);
    assert_eq!(
        tree.to_json(&with("9007199254740993.5")).unwrap(),
        r#"{"a":"9007199254740993.5","b":9007199254740993.5,"c":0.10,"d":null}"#
    );
    assert_refused(tree.to_json(&with("1,\"e\":2")), "cannot send");
}

#[test]
fn a_url_gets_no_new_segment_or_parameter() {
    let request: RequestTemplate = parse("'GET /a/{{ value }}/b?c={{ value }}'");
    let encoded = "x%2F..%3F%26%23%20%C3%A9";
    assert_eq!(
        request.render(&with("x/..?&# é")).unwrap(),
        format!("GET /a/{encoded}/b?c={encoded}")
    );
    for segment in ["", ".", ".."] {
        assert_refused(request.render(&with(segment)), "cannot be a segment");
    }
    let in_query: RequestTemplate = parse("'GET /?c={{ value }}'");
    assert_eq!(in_query.render(&with("..")).unwrap(), "GET /?c=..");
}

#[test]
fn in_a_pattern_a_list_matches_its_longest_item_and_an_empty_one_nothing() {
    let pattern: PatternTemplate = parse("'{{ value }}'");
    let regex = pattern.compile(&with(vec!["a.", "a.b"])).unwrap();
    assert_eq!(regex.find("ax a.b").unwrap().as_str(), "a.b");
    assert!(!pattern.compile(&with(Vec::<&str>::new())).unwrap().is_match("anything"));
}

#[test]
fn a_line_takes_single_words_and_none_first() {
    let lines: LinesTemplate = parse(r#""set {{ value }}\nquit""#);
    assert_eq!(lines.render(&with("!a;b")).unwrap(), "set !a;b\nquit");
    assert_eq!(lines.render(&with(vec!["a", "b"])).unwrap(), "set a b\nquit");
    for word in ["", "a b", "a\nquit", "a\u{a0}b", "\u{1b}", "\u{1}"] {
        assert_refused(lines.render(&with(word)), "is not one word");
    }
    for first in ["'{{ value }}'", r#""open\n  {{ value }} now""#] {
        assert_refused(parse::<LinesTemplate>(first).render(&with("a")), "would be the command");
    }
}

#[test]
fn a_pattern_is_compiled_once_for_each_text_that_it_gives() {
    let pattern: PatternTemplate = parse("'{{ value }}'");
    let [first, other, again] = ["a", "b", "a"].map(|text| pattern.compile(&with(text)).unwrap());
    assert!(Rc::ptr_eq(&first, &again));
    assert_eq!(other.as_str(), "b");
}

#[test]
fn the_limit_of_range_is_for_all_calls_in_one_rendering() {
    let in_loop = "'{% for i in range(value) %}{{ range(100000) | length }}{% endfor %}'";
    let in_macro = "'{% macro m() %}{{ range(100000) | length }}{% endmacro %}\
                    {% for i in range(value) %}{{ m() }}{% endfor %}'";
    for text in [in_loop, in_macro] {
        let template: TextTemplate = parse(text);
        assert_refused(template.render(&with(11)), "numbers from `range`");
        for _ in 0..2 {
            assert_eq!(template.render(&with(9)).unwrap(), "100000".repeat(9));
        }
    }
}

#[test]
fn a_removed_value_is_never_written_as_a_word() {
    assert_refused(parse::<TextTemplate>("'v={{ value }}'").render(&with(())), "is none");
}

#[test]
fn a_bar_in_a_string_a_comment_or_raw_text_is_no_filter() {
    let text =
        r#"'''a|b {{ "}} |c" ~ '\'|d' | upper }} {# {{ 1|e }} #}{% raw %}{{ 1|f }}{% endraw %}'''"#;
    assert_eq!(parse::<TextTemplate>(text).render(&with(())).unwrap(), "a|b }} |c'|D {{ 1|f }}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default()
    })]

    #[test]
    fn any_text_comes_back_out_of_json_and_matches_only_itself(text in r#"[ -~é"\\]{1,12}"#) {
        let tree = parse::<Tree>(r#"{ "{{ value }}" = "{{ value }}" }"#);
        let json = tree.to_json(&with(&text)).unwrap();
        let json: serde_json::Value = serde_json::from_str(&json).unwrap();
        prop_assert_eq!(json, serde_json::json!({ &text: &text }));

        let regex = parse::<PatternTemplate>(r"'\A{{ value }}\z'").compile(&with(&text)).unwrap();
        prop_assert!(regex.is_match(&text) && !regex.is_match(&text.repeat(2)));
    }
}
