//! Each case in `testdata/mistakes/*.txt` spoils one of the sound files beside it:
//!
//! ```text
//! === FILE: what is wrong
//! - text to take out
//! + text to put in its place
//! all that is printed
//! ```

use super::read;
use crate::support::{Done, Sandbox};

const FILES: [&str; 3] = ["target.toml", "scenario.toml", "app.conf"];

fn rehearse(spoil: impl Fn(&str, String) -> String) -> Done {
    let sandbox = Sandbox::new();
    for name in FILES {
        sandbox.write(name, spoil(name, read(&format!("testdata/mistakes/{name}"))));
    }
    sandbox.resverify(["-t", "target.toml", "-s", "scenario.toml", "--dry-run"])
}

fn check(group: &str) {
    let cases = read(&format!("testdata/mistakes/{group}.txt"));
    for case in cases.strip_prefix("=== ").unwrap().split("\n=== ") {
        let (head, message) = case.split_at(case.find("\nerror: ").unwrap() + 1);
        let marked = |mark| {
            head.lines().filter_map(|line| line.strip_prefix(mark)).collect::<Vec<_>>().join("\n")
        };
        let (file, old, new) = (head.split(':').next().unwrap(), marked("- "), marked("+ "));
        let done =
            rehearse(|name, text| if name == file { text.replacen(&old, &new, 1) } else { text });
        assert!(
            done.code == 2 && done.stderr == message,
            "{head}--- expected\n{message}--- got {done}"
        );
    }
}

#[test]
fn the_files_are_sound_as_they_are() {
    rehearse(|_, text| text).exits(0);
}

#[test]
fn in_the_form_of_a_file() {
    check("files");
}

#[test]
fn in_patterns() {
    check("patterns");
}

#[test]
fn in_templates() {
    check("templates");
}

#[test]
fn in_names() {
    check("names");
}
