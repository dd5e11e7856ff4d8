//! The subcommands that start no system, mistakes in files, and the pages about them.

mod doctor;
mod init;
mod mistakes;
mod pages;
mod rehearsal;
mod shown;

use std::fs;

use crate::support::repository;

/// The least that a target needs. Keys of the top go before it, and other tables after it.
const SMALLEST: &str = r#"
[worker.inject]
run = ["sh", "-c", 'echo "$1" >"held-$0"', "{{ resource }}", "{{ value }}"]

[[layers]]
name = "file"
poll.run = ["cat", "held-{{ resource }}"]
poll.missing = 'No such file'
"#;

fn built_in_targets() -> Vec<String> {
    let folders = fs::read_dir(repository("harness")).unwrap();
    folders.map(|folder| folder.unwrap().file_name().into_string().unwrap()).collect()
}

fn read(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap()
}
