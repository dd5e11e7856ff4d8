//! Tests of the follower on real files.

mod lines;
mod model;
mod rotation;

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::{Follower, Found, LogSource, PassStatus};

/// A folder of logs, whose own name would be a pattern if it were not taken literally.
struct Logs(tempfile::TempDir);

impl Logs {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("é [a]* ").tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(&self, name: &str) -> Vec<LogSource> {
        vec![LogSource::File(self.path(name))]
    }

    fn glob(&self, pattern: &str) -> Vec<LogSource> {
        vec![LogSource::Glob { base: self.0.path().to_owned(), pattern: pattern.to_owned() }]
    }

    /// Appends to the file, and gives the handle for later writes.
    fn append(&self, name: &str, bytes: impl AsRef<[u8]>) -> File {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = OpenOptions::new().append(true).create(true).open(path).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
        file
    }

    fn overwrite(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn copy(&self, from: &str, to: &str) {
        fs::copy(self.path(from), self.path(to)).unwrap();
    }
}

const NOTHING: [&str; 0] = [];

/// Describes what was found, with one entry for each line.
fn describe(found: Found<'_>, into: &mut Vec<String>) {
    let name = |path: &Path| path.file_name().unwrap().display().to_string();
    let (block, kind) = match found {
        Found::Lines(block) => (block, ""),
        Found::Unfinished(block) => (block, "unfinished "),
        Found::Cut { file, line } => return into.push(format!("cut {}:{line}", name(file))),
        Found::Lost { file, .. } => return into.push(format!("lost {}", name(file))),
    };
    let early = if block.before_mark { "early " } else { "" };
    let early = if block.before_two_marks { "stale " } else { early };
    for (number, line) in (block.first_line..).zip(block.text.lines()) {
        into.push(format!("{early}{kind}{}:{number} {line}", name(block.file)));
    }
}

/// Runs one pass, and gives what it found and how it ended.
fn pass(follower: &mut Follower) -> (Vec<String>, Instant, Instant) {
    let mut seen = Vec::new();
    loop {
        if let PassStatus::Done { began, whole_until } =
            follower.read(&mut |found| describe(found, &mut seen))
        {
            return (seen, began, whole_until);
        }
    }
}

fn read(follower: &mut Follower) -> Vec<String> {
    pass(follower).0
}

fn is_whole(follower: &mut Follower) -> bool {
    let (_, began, whole_until) = pass(follower);
    began == whole_until
}

fn finish(follower: &mut Follower) -> Vec<String> {
    let mut seen = Vec::new();
    follower.finish(&mut |found| describe(found, &mut seen));
    seen
}
