//! `--from`, with files as people keep them.

use std::fs;

use crate::support::{BINARY, Done, Sandbox, repository};

/// Each `NAME=VALUE` that reached the scheduler, behind its worker if there are several.
fn arrived(done: &Done) -> Vec<String> {
    let verdict = done.passes().verdict();
    let cells = verdict["cells"].as_array().unwrap().iter();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let pair = |cell: &serde_json::Value| {
        let worker = format!("{} ", text(&cell["worker"])).replace("resverify-worker ", "");
        format!("{worker}{}={}", text(&cell["resource"]), text(&cell["observed"]))
    };
    cells.filter(|cell| cell["layer"] == "scheduler").map(pair).collect()
}

fn run_from(sandbox: &Sandbox, contents: impl AsRef<[u8]>) -> Done {
    sandbox.write("values", contents);
    sandbox.run(["--from", "values", "--settle", "0"])
}

#[test]
fn every_form_gives_the_values_of_the_clean_file() {
    let utf16 = "\u{feff}name\tvalue\r\nmem\t8.5\r\npg\t2\r\n".encode_utf16();
    let forms: [Vec<u8>; 8] = [
        "mem=8.5\npg=2".into(),
        "\u{feff}# limits\r\n\r\n export mem = \"8.5\"  # GiB\r\npg='2';\r\n".into(),
        "Nightly run,\n,\nName,Value\nmem,8.5\n\"pg\", 2\n".into(),
        "sep=;\nresource;amount\nmem;8.5\npg;2\n".into(),
        "mem: 8.5\r\npg:\t2\r\n".into(),
        "mem,8.5\rpg,2\r".into(),
        "{\"mem\": 8.5, \"pg\": \"2\",}".into(),
        utf16.flat_map(u16::to_le_bytes).collect(),
    ];
    for form in forms {
        assert_eq!(arrived(&run_from(&Sandbox::new(), form)), ["mem=8.5", "pg=2"]);
    }
}

#[test]
fn each_worker_may_have_its_own_values() {
    let sandbox = Sandbox::new();
    let mut pairs = arrived(&run_from(&sandbox, "host,mem,pg\nw1,1,2\nw2,3,4\n"));
    pairs.sort();
    assert_eq!(pairs, ["w1 mem=1", "w1 pg=2", "w2 mem=3", "w2 pg=4"]);
}

#[test]
fn a_worker_lacks_the_resource_whose_cell_is_empty() {
    let mut pairs = arrived(&run_from(&Sandbox::new(), "host,mem,pg\nw1,1,\nw2,3,4\nw3,,5\n"));
    pairs.sort();
    assert_eq!(pairs, ["w1 mem=1", "w2 mem=3", "w2 pg=4", "w3 pg=5"]);
}

#[test]
fn standard_error_says_how_a_doubtful_line_was_read() {
    let sandbox = Sandbox::new();
    let done = run_from(&sandbox, "Nightly run\nname,value\nmem,4\n");
    assert_eq!(arrived(&done), ["mem=4"]);
    done.says("warning: values:1: `Nightly run` was skipped as a title");
}

#[test]
fn values_may_come_from_standard_input_and_be_added_to() {
    let sandbox = Sandbox::new();
    let file = repository("testdata/values/plain.env");
    let mut shell = sandbox.command("sh");
    shell
        .args(["-c", "cat \"$1\" | \"$0\" --from - --dir run --settle 0 res1=7", BINARY])
        .arg(&file);
    let expected = fs::read_to_string(file).unwrap() + "res1=7";
    assert_eq!(arrived(&sandbox.finish(shell)), expected.lines().collect::<Vec<_>>());
}

#[test]
fn a_file_that_is_ambiguous_or_no_text_is_refused_with_the_cause() {
    let cases: [(&[u8], &str); 7] = [
        (b"name;value\nmem;8,5\n", "decimal comma"),
        (b"mem=1\npg=2\nmem=3\n", "values:3: `mem` is given twice"),
        (b"{\"mem\": 1,\n\"mem\": 2}", "values:2: `mem` is given twice"),
        (b"mem: 1\nmem: 2\n", "values:2: `mem` is given twice"),
        (b"mem=1\nmodel=gr\xf6\xdfe\n", "line 2 is not UTF-8"),
        (b"PK\x03\x04\x14\0\0\0", "workbook"),
        (b"{\"mem\": null}", "mem"),
    ];
    for (contents, cause) in cases {
        run_from(&Sandbox::new(), contents).is_refused(cause);
    }
    Sandbox::new().run(["--from", "absent.csv"]).is_refused("there is no such file");
}
