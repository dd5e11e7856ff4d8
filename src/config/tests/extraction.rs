//! The steps of `read`.

use crate::config::extract::Chain;
use crate::source::testing::parse;

/// Each fact as `WORKER/RESOURCE=VALUE`.
fn read(steps: &str, text: &str) -> Result<Vec<String>, String> {
    let mut facts = Vec::new();
    parse::<Chain>(steps).read(text, &mut |fact| {
        let (worker, resource) = (fact.worker.unwrap_or("?"), fact.resource.unwrap_or("?"));
        facts.push(format!("{worker}/{resource}={}", fact.value));
    })?;
    Ok(facts)
}

#[test]
fn each_step_reads_the_value_of_the_last_and_keeps_its_names() {
    let steps = r"[
        { regex = '^node (?<worker>\S+)(?<value>.*)$' },
        { regex = ' (?<resource>\w+)=(?<value>\S*)' },
        { regex = '(?<resource>[^,]+):(?<value>[^,]+)', only = 'gres' },
    ]";
    let facts = read(steps, "node a cpu=4 gres=gpu:2,nic:1\nnoise x=1\nnode b time=1:2 tag=");
    assert_eq!(facts.unwrap(), ["a/cpu=4", "a/gpu=2", "a/nic=1", "b/time=1:2", "b/tag="]);
}

#[test]
fn the_value_is_the_whole_match_only_where_there_is_no_group_for_it() {
    assert_eq!(read(r"{ regex = '\d+' }", "a 12").unwrap(), ["?/?=12"]);
    let optional = r"{ regex = '(?<resource>[a-z]+)(?:=(?<value>\d))?' }";
    assert_eq!(read(optional, "a b=1").unwrap(), ["?/b=1"]);
    assert_eq!(read("[]", "8.5").unwrap(), ["?/?=8.5"]);
}

#[test]
fn json_values_keep_their_digits_and_null_is_none() {
    let text =
        r#"{"a": 9007199254740993, "b": 0.10, "c": "007", "d": ["x", 1], "e": null, "f": ""}"#;
    let facts = read("{ members = '$' }", text).unwrap();
    assert_eq!(facts, ["?/a=9007199254740993", "?/b=0.10", "?/c=007", "?/d=x,1", "?/f="]);
}

#[test]
fn names_come_from_within_each_node() {
    let steps = "{ json = '$[*]', worker = '$.w', resource = '$.r', value = '$.v' }";
    let text =
        r#"[{"w": "a", "r": "cpu", "v": 1}, {"w": "b", "r": "cpu"}, {"w": 3, "r": "m", "v": 2}]"#;
    assert_eq!(read(steps, text).unwrap(), ["a/cpu=1", "3/m=2"]);
}

#[test]
fn json_may_hold_encoded_json() {
    let steps =
        "[{ json = '$.kvs[*]' }, { decode = 'base64' }, { members = '$.r', worker = '$.w' }]";
    let text = r#"{"kvs": ["eyJ3IjoiYSIsInIiOnsiY3B1Ijo0fX0="]}"#;
    assert_eq!(read(steps, text).unwrap(), ["a/cpu=4"]);
}

#[test]
fn what_cannot_be_parsed_is_an_error_and_what_is_not_there_is_not() {
    for (steps, text, why) in [
        ("{ members = '$' }", r#"{"a": 1"#, "it is not JSON"),
        ("{ members = '$' }", "", "it is not JSON"),
        ("{ members = '$.r' }", r#"{"r": [1]}"#, "is not an object"),
        ("{ members = '$.r', worker = '$.w' }", r#"{"r": {}}"#, "exactly one name"),
        ("{ json = '$', resource = '$.*' }", r#"{"a": 1, "b": 2}"#, "exactly one name"),
        ("{ decode = 'base64' }", "!", "it is not base64"),
    ] {
        assert!(read(steps, text).unwrap_err().contains(why), "{steps} on {text}");
    }
    for text in ["{}", r#"{"r": null}"#, r#"{"r": {}}"#] {
        assert_eq!(read("{ members = '$.r' }", text).unwrap(), [""; 0]);
    }
}

#[test]
fn a_repeated_key_gives_every_value_that_it_has() {
    let nested = r#"{"r": {"a": 8, "a": 9}, "r": {"a": 8}}"#;
    for (steps, text, facts) in [
        ("{ members = '$' }", r#"{"a": 9, "b": 1, "a": 8}"#, &["?/a=9", "?/b=1", "?/a=8"][..]),
        ("{ members = '$' }", r#"{"a": 8, "\u0061": 9, "a": 8}"#, &["?/a=8", "?/a=9"]),
        ("{ members = '$.r' }", nested, &["?/a=8", "?/a=9"]),
        ("{ json = '$[*].v' }", r#"[{"v": 1, "v": 0.10}]"#, &["?/?=1", "?/?=0.10"]),
        ("{ members = '$.r' }", r#"{"t": "\":", "t": 2, "r": {"a": 8}}"#, &["?/a=8"]),
    ] {
        assert_eq!(read(steps, text).unwrap(), facts, "{text}");
    }
}

#[test]
fn a_value_that_a_repeated_key_takes_away_is_also_empty() {
    for text in [r#"{"r": {"a": 8}, "r": {}}"#, r#"{"r": {"a": null, "a": 8}}"#] {
        assert_eq!(read("{ members = '$.r' }", text).unwrap(), ["?/a=8", "?/a="], "{text}");
    }
    let flood = format!("{{{}}}", [r#""a": 8"#; 65].join(","));
    assert!(read("{ members = '$' }", &flood).unwrap_err().contains("repeats its keys"));
}

#[test]
fn a_step_can_branch_and_rename() {
    let steps = "[{ members = '$' }, { reads = [
        { members = '$.a', rename = '{outer}:{name}' }, { json = '$.b', rename = 'b of {name}' },
    ] }, { regex = '[0-9]+' }]";
    let facts = read(steps, r#"{"gpu": {"a": {"{outer}": "8x"}, "b": 2}}"#);
    assert_eq!(facts.unwrap(), ["?/gpu:{outer}=8", "?/b of gpu=2"]);
}

#[test]
fn yaml_keeps_each_spelling_and_refuses_a_repeated_key() {
    let steps = "[{ decode = 'yaml' }, { members = '$' }]";
    let facts = read(steps, "a: 1.50\nb: no\nc: ~\n---\nd: [010, x]\n");
    assert_eq!(facts.unwrap(), ["?/a=1.50", "?/b=no", "?/d=010,x"]);
    assert!(read(steps, "a: 1\na: 2").unwrap_err().contains("repeats a key"));
    assert!(read(steps, &"- ".repeat(200)).unwrap_err().contains("too deeply"));
}

#[test]
fn a_list_that_is_read_item_by_item_gives_what_the_whole_document_does() {
    let item = r#"{"r": "cpu", "v": [1, {"r": "mem", "v": 2}]}"#;
    for text in [
        format!(r#" {{"x": 1, "a": {{"b": [{item}, 7, "[]", null, [{item}]]}}}} "#),
        format!(r#"{{"a": {{"b": {{"c": {item}}}}}}}"#),
        format!(r#"{{"a": {{"b": [{item}], "b": [{{"r": "cpu", "v": 3}}]}}}}"#),
        format!(r#"{{"a": {{"b": [{item}]}}}} more"#),
        r#"{"a": {"b": []}}"#.into(),
        r#"{"a": null}"#.into(),
    ] {
        for within in ["", ".v", ".v[*].v", "..v", ".v[?@ == $.x]"] {
            // Only the first form is read item by item.
            let [by_item, whole] = ["$.a.b[*]", "$.a.b.*"]
                .map(|list| read(&format!("{{ json = '{list}{within}' }}"), &text));
            assert_eq!(by_item, whole, "{within} of {text}");
        }
    }
}

#[test]
fn the_limit_on_values_is_for_one_item_of_a_list() {
    let half = format!(r#"{{"v": 7, "pad": [{}0]}}"#, "0,".repeat(500_000));
    let text = format!(r#"{{"a": {{"b-c": [{half}, {half}]}}}}"#);
    assert_eq!(read(r#"{ json = "$.a['b-c'][*].v" }"#, &text).unwrap(), ["?/?=7", "?/?=7"]);
    assert!(read("{ json = '$..v' }", &text).unwrap_err().contains("limit of 1000000 values"));
}
