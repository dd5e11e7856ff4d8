//! What each form gives, and what it refuses.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::parse;
use super::parsed::Row;
use crate::source::encoding::{decode, read_text};

/// The rows of `text`, as `WORKER/NAME=VALUE` between bars.
fn values(text: &str) -> String {
    let rows = parse(text).unwrap_or_else(|error| panic!("{text:?}: {error:?}")).rows;
    let show = |row: &Row| {
        let worker = row.worker.as_ref().map_or(String::new(), |worker| format!("{worker}/"));
        format!("{worker}{}={}", row.name, row.value)
    };
    rows.iter().map(show).collect::<Vec<_>>().join("|")
}

#[test]
fn every_sample_gives_the_nine_values() {
    let nine = "r15m=1.5|pg=2.5|ls=3.5|it=4.5|swp=5.5|io=6.5|tmp=7.5|mem=8.5|cpuf=9.5";
    let of_worker = format!("w1/{}", nine.replace('|', "|w1/"));
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/values");
    let read = |name| values(&read_text(&folder.join(name)).unwrap());
    for name in [
        "plain.env",
        "plain.csv",
        "plain.tsv",
        "plain.json",
        "plain.yaml",
        "semicolons.csv",
        "bare.csv",
    ] {
        assert_eq!(read(name), nine, "{name}");
    }
    for name in ["workers.csv", "workers-wide.csv", "workers.json", "workers.yaml"] {
        assert_eq!(read(name), of_worker, "{name}");
    }
}

#[test]
fn the_examples_in_the_docs_give_what_the_docs_say() {
    let page = include_str!("../../../docs/values-files.md");
    let blocks = page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    let blocks = blocks.filter(|(language, _)| *language != "console");
    let given: Vec<_> = blocks.map(|(_, example)| values(example)).collect();
    let shared = "mem=8.5|Features=a,b";
    let per_worker = "w1/cpu=4|w1/mem=8|w2/cpu=2|w2/mem=16";
    assert_eq!(given, [[shared; 4], [per_worker; 4]].concat());
}

#[test]
fn untidy_files_give_the_values_of_the_clean_one() {
    let files = [
        "# top\n\n  export mem = 8 ; # GB\ntype='linux';\n",
        "\"mem\" = \"8\" // GB\n\u{feff}type=“linux”",
        "\"mem=8\"\ntype=linux,\n",
        "mem,8\ntype,linux",
        "```csv\nmem,8\ntype,linux\n```",
        "```json\n{\"mem\": 8, \"type\": \"linux\"}\n```",
        " mem ,\t\"8\" ,,\n,,,\n# a \"remark\n'type', 'linux'\n",
        ",mem,8\n,type,linux",
        "mem;8;\ntype;linux;",
        "Cluster: east\nOwner: ops\nname,value\nmem,8\ntype,linux",
        "name,value,note\nmem,8,\"a\n# b\"\n// \"c\ntype,linux",
        "mem\t,8\ntype\t,linux",
        "mem:\t8\ntype:\u{a0}linux",
        "// top\n---\n  mem : 8 # GB\n  \"type\": 'linux'\n---\n",
        "sep=|\nmem|8\ntype|linux",
        "Report 2024,,\n\nComment,Value,Resource Name\n\"two\nlines\",8,mem\n,linux,type",
        "Values for March, 2024\nname\tvalue\nmem\t=\"8\"\nname\tvalue\ntype\tlinux\t\t",
        ",name,value\n0,mem,8\n1,type,linux",
        "// top\n{\"mem\": 8, /* \"old\": 1, */ \"type\": \"linux\",\n}",
    ];
    for file in files {
        assert_eq!(values(file), "mem=8|type=linux", "{file:?}");
    }
}

#[test]
fn values_keep_their_text() {
    let cases = [
        (
            "Features=a,b\ncpus=0,1,2\nip=10.100.100.100",
            "Features=a,b|cpus=0,1,2|ip=10.100.100.100",
        ),
        ("a=x#y\nb=http://h/?q=1\nc=Xeon Gold", "a=x#y|b=http://h/?q=1|c=Xeon Gold"),
        (r##"a="$(id) \"#\" ; \n""##, r##"a=$(id) "#" ; \n"##),
        ("sep=x\nexport=1\ngpu:a100=007", "sep=x|export=1|gpu:a100=007"),
        ("res,val\nmem,8", "mem=8"),
        ("Attribute;Qty\nmem;8", "mem=8"),
        ("type,linux\nname,box\nFeatures,a;b\nopt,k=v", "type=linux|name=box|Features=a;b|opt=k=v"),
        ("a,1\nf,\"x,name,value,y\"", "a=1|f=x,name,value,y"),
        ("Features;a,b", "Features=a,b"),
        ("a,\"5\"\" disk\"", "a=5\" disk"),
        ("a;1.125\nb;2.5", "a=1.125|b=2.5"),
        (r#"{"a": 1.50, "a": 1E3, "b": 9007199254740993}"#, "a=1.50|a=1E3|b=9007199254740993"),
        (r#"{"a": true, "b": "\u00e9 // ,}"}"#, "a=true|b=é // ,}"),
        ("node,type,linux\nnode,mem,8", "node/type=linux|node/mem=8"),
        ("w1,type,node\nw2,mem,8", "w1/type=node|w2/mem=8"),
        ("1,mem,8\n2,mem,9", "1/mem=8|2/mem=9"),
        ("value;host;name\n8;w1;mem", "w1/mem=8"),
        ("mem,Node,notes\n8,w1,spare", "w1/mem=8"),
        ("worker,mem\nw1,8", "w1/mem=8"),
        ("worker,cpu,gpu\nw1,4,\nw2,,1", "w1/cpu=4|w2/gpu=1"),
        ("w1,cpu,4\nw1,gpu,\nw2,gpu,1", "w1/cpu=4|w2/gpu=1"),
        (
            "a: 1.50\nb: 007\nc: no\nd: 1E3\ne: 'null'\nf: a,b",
            "a=1.50|b=007|c=no|d=1E3|e=null|f=a,b",
        ),
        ("w1: {cpu: 4}\nw2:\n  gpu:a100: 2", "w1/cpu=4|w2/gpu:a100=2"),
        ("10G=2\nid='1_000'\nf='[1]'", "10G=2|id=1_000|f=[1]"),
        ("name,value\n10G,2\na, \"x, \"\"y\"\"\"\nb,\"'z'\"", "10G=2|a=x, \"y\"|b='z'"),
    ];
    for (file, expected) in cases {
        assert_eq!(values(file), expected);
    }
}

#[test]
fn rows_know_their_lines() {
    let files = [
        "#\na=1\n\n\nb=2",
        "name,value,note\na,1,\"x\ny\"\n\nb,2",
        "---\na: 1\n//\n\nb: 2",
        "sep=;\na;1\n#\n;\nb;2",
        "{\n\"a\": 1, /*\n\n*/\n\"b\": 2}",
    ];
    for file in files {
        let lines: Vec<_> = parse(file).unwrap().rows.iter().map(|row| row.line).collect();
        assert_eq!(lines, [2, 5], "{file:?}");
    }
}

#[test]
fn what_is_unclear_is_refused_with_its_line_and_cause() {
    let cases = [
        ("a=1\nmem=8,5", 2, "decimal comma; write `8.5`"),
        ("mem;8,5", 1, "decimal comma"),
        ("mem,8,5", 1, "decimal comma"),
        ("mem,\"1,5Gi\"", 1, "decimal comma"),
        ("name,value\nmem,8,5", 2, "decimal comma"),
        ("name,value,comment\nmem,8,5", 2, "decimal comma"),
        ("worker,cpu,mem\nw1,4,8,5", 2, "decimal comma"),
        ("mem=1,024", 1, "write `1.024` or `1024`"),
        ("mem=1,024.5", 1, "thousands"),
        ("mem=1\u{a0}024", 1, "thousands"),
        ("mem=1.024.000", 1, "thousands"),
        ("cpu;4\nmem;1.024", 2, "thousands"),
        ("mem=８", 1, "full-width"),
        ("cpu,4\nmem,8\nTotal,12", 3, "sum of the rows"),
        ("Free disk space,8\ncpu,4", 1, "title or a value"),
        ("Free disk space: 8\ncpu=4", 1, "title or a value"),
        ("model Xeon Gold\ncpu=4", 1, "title or a value"),
        ("mem=−1", 1, "minus"),
        ("mem 8\ncpu=4", 1, "title or a value"),
        ("Values\ncpu,4", 1, "title or a value"),
        ("mem,8\nname,value\ncpu,4", 1, "title or a value"),
        ("mem;8\nname,value\ncpu,4", 1, "title or a value"),
        ("swap 8\nname,value\nmem,4", 1, "title or a value"),
        ("Nightly run\nSwap 8 GiB,\nname,value\nmem,4", 2, "title or a value"),
        ("swap\t8\nname,value\nmem,4", 1, "title or a value"),
        ("swap: 8\nname,value\nmem,4", 1, "title or a value"),
        ("cpu: 4 mem: 8", 1, "not valid YAML"),
        ("cpu,memory\n500m,8Gi", 2, "quantity, where a name belongs"),
        ("cpu;memory;gpu\n2;8GB;1", 2, "quantity, where a name belongs"),
        ("mem\t8\ncpu:\t4", 2, "is no name"),
        ("mem = 1_000", 1, "thousands"),
        ("mem: 1_000.5", 1, "thousands"),
        ("f = [\"a\",\"b\"]", 1, "list"),
        ("f = [1, 2] # two", 1, "list"),
        ("f = {a = 1}", 1, "one value or more"),
        ("mem: 8,5", 1, "decimal comma"),
        ("mem: 8,\ncpu: 4", 1, "separator after its number"),
        ("mem: 8\n  cpu 4", 1, "next line"),
        ("a: 1\nf:\n  - a", 2, "list"),
        ("- mem: 8", 1, "one YAML map"),
        ("a: 1\n---\nb: 2", 3, "one YAML map"),
        ("a: &x 1\nb: *x", 2, "aliases"),
        ("a: !env HOME", 1, "tags"),
        ("a:\nb: 1", 1, "null"),
        ("a: 1\nb: ~", 2, "null"),
        ("w1:\n  a: 1\nb: 2", 3, "mixes"),
        ("w1:\n  a: 1\nw1:\n  b: 2", 3, "twice"),
        ("{\"w1\": {\"a\": 1},\n\"w1\": {\"b\": 2}}", 2, "twice"),
        ("{\"a\": 1}\n{\"b\": 2}", 2, "not valid JSON"),
        ("a,\"8\"5", 1, "not closed"),
        ("name,value,note\ncpu,4,\"x\nmem,8,\"y\"", 2, "not closed"),
        ("cpu=4\nmem,8", 2, "not NAME=VALUE"),
        ("[w1]\ncpu=4", 1, "title or a value"),
        ("cpu=4 mem=8", 1, "one value or more"),
        ("cpu=4;mem=8", 1, "one value or more"),
        ("cpu='4' mem=8", 1, "follows the closing quote"),
        ("cpu=\"4\nmem=8", 1, "no closing"),
        ("name,value,note\ncpu,4,\"x\nmem,8,", 2, "not closed"),
        ("cpu,4 # cores", 1, "remark"),
        ("name,value,unit\nmem,8,GB", 1, "unit column"),
        ("name,value (GB)\nmem,8", 1, "looks like a header"),
        ("name,value,amount\nmem,8,9", 1, "keep one"),
        ("host,alpha\nmem,8", 1, "column of workers or"),
        ("cpu,mem\n4,8", 2, "where a name belongs"),
        ("mem,8,spare", 1, "neither name,value nor"),
        ("cpu,4\nFeatures,a,b", 2, "more cells"),
        ("w1,cpu,4\nmem,8", 2, "fewer cells"),
        ("worker,name,value\nw1,cpu,4\n,mem,8", 3, "no worker"),
        ("mem= # later", 1, "empty value"),
        ("cpu,4\nmem,", 2, "empty value"),
        ("worker,cpu,mem\nw1,4,8\nw2,,", 3, "no values"),
        ("worker,cpu,mem\nw1,8", 2, "fewer cells"),
        ("{\n\"mem\": 8,5}", 2, "not valid JSON"),
        (r#"{"mem": null}"#, 1, "null"),
        (r#"{"mem": [1]}"#, 1, "list"),
        (r#"[{"mem": 1}]"#, 1, "one JSON object"),
        (r#"{"mem": 8, "w1": {"cpu": 4}}"#, 1, "mixes"),
        (r#"{"w1": {"cpu": 4}, "w2": {}}"#, 1, "`w2` has no values"),
        (r#"{"w1": {"cpu": {"a": 1}}}"#, 1, "too deeply"),
        ("", 1, "no values"),
        ("# later\nname,value\n", 1, "no values"),
        ("{}", 1, "no values"),
    ];
    for (file, line, cause) in cases {
        let error = parse(file).expect_err(file);
        assert!(error.line == line && error.message.contains(cause), "{file:?}: {error:?}");
    }
}

#[test]
fn a_doubtful_line_is_read_with_a_warning_that_says_how() {
    let cases = [
        ("type,model\nx86,epyc", "type=model|x86=epyc", 1, "taken as a value"),
        ("NAME,CPU\nnode01,48", "NAME=CPU|node01=48", 1, "start the table with `name,value`"),
        ("#\nresource;capacity\nmem;4", "resource=capacity|mem=4", 2, "taken as a value"),
        ("box,item,size\nw1,mem,4", "box/item=size|w1/mem=4", 1, "`worker,name,value`"),
        ("host,item,size\nw1,mem,4", "w1/item=mem|w1/size=4", 1, "taken as a resource"),
        ("model epyc\nname,value\nmem,4", "mem=4", 1, "skipped as a title"),
        ("name,value,limit\nmem,4,8", "mem=4", 1, "`limit` heads a column that was ignored"),
        ("worker,mem,notes\nw1,4,x", "w1/mem=4", 1, "`notes` heads a column that was ignored"),
        (",name,value\nw1,mem,4", "mem=4", 1, "column 1, which was ignored"),
        ("a = 1\nmask = 0x10", "a=1|mask=0x10", 2, "this very text"),
        ("build: 2024_01", "build=2024_01", 1, "this very text"),
        ("nodes=[1-4]", "nodes=[1-4]", 1, "this very text"),
        ("mem,1_000", "mem=1_000", 1, "as text"),
        (r#"a = "caf\u00e9""#, r"a=caf\u00e9", 1, "keeps its backslash"),
    ];
    for (file, expected, line, reading) in cases {
        assert_eq!(values(file), expected);
        let warnings = parse(file).unwrap().warnings;
        let is_right =
            matches!(&warnings[..], [it] if it.line == line && it.message.contains(reading));
        assert!(is_right, "{file:?}: {warnings:?}");
    }
    for clean in ["mem,8\ntype,linux", "name,value,comment\ntype,linux,x", "a='0x10'", "a: b"] {
        assert!(parse(clean).unwrap().warnings.is_empty(), "{clean:?}");
    }
}

fn file_of_likely_parts() -> impl Strategy<Value = Vec<u8>> {
    let parts = "name value worker unit note mem é 8 1.000 , , ; \t \n \n \r = \" ' “ ” \
                 # // /* */ \\ \
                 { } [ : : --- - &a *a ? null sep=; export \u{a0} \"a\":";
    let parts: Vec<_> = parts.split(' ').chain([" "]).collect();
    prop::collection::vec(prop::sample::select(parts), 0..24)
        .prop_map(|parts| parts.concat().into())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_bytes_give_rows_or_an_error(
        bytes in prop_oneof![1 => any::<Vec<u8>>(), 4 => file_of_likely_parts()]
    ) {
        if let Ok(text) = decode(&bytes) {
            let lines = 1..=text.split('\n').count();
            match parse(&text) {
                Ok(parsed) => for row in &parsed.rows {
                    prop_assert!(lines.contains(&row.line) && !row.value.is_empty());
                    prop_assert_eq!(row.worker.is_some(), parsed.rows[0].worker.is_some());
                },
                Err(error) => prop_assert!(lines.contains(&error.line)),
            }
        }
    }
}
