//! The files that a target generates, and the file that a mistake is shown in.

use std::fs;

use crate::config::file::{File, Files};
use crate::source::testing::parse;
use crate::source::{Node, SourceFile, TableBuilder};
use crate::template::scope::Scope;

#[test]
fn a_report_keeps_its_lines_and_columns() {
    let file: File = parse(r#""{{ value }}\tend\n""#);
    let scope = Scope::default().with("value", "a\tb\nc");
    assert_eq!(file.render_report("r", &scope).unwrap(), "a\\tb\\nc\tend\n");
}

#[test]
fn in_a_tree_of_several_files_each_value_belongs_to_its_own() {
    let top = tempfile::tempdir().unwrap();
    let document = |folder: &str, text: &str| {
        let dir = top.path().join(folder);
        fs::create_dir(&dir).unwrap();
        fs::write(dir.join("app.conf"), format!("in {folder}")).unwrap();
        fs::write(dir.join("file.toml"), text).unwrap();
        Node::parse(SourceFile::open(&dir.join("file.toml")).unwrap(), &[]).unwrap()
    };
    let both = |first: &Node, second: &Node| {
        TableBuilder::default().key("first", first).key("second", second).build().read::<Files>()
    };
    let [a, b] = ["a", "b"].map(|folder| document(folder, "template = 'app.conf'"));
    let texts = both(&a, &b).unwrap().into_values().map(|file| file.render(&Scope::default()));
    assert_eq!(texts.map(Result::unwrap).collect::<Vec<_>>(), ["in a", "in b"]);

    let error = both(&a, &document("c", "\ntemplat = 'app.conf'")).unwrap_err().to_string();
    assert!(error.contains("c/file.toml:2:1") && error.contains("`template`?"), "{error}");
}
