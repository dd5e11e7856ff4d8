//! Random writes and rotations, on real files and on a model in memory.
//!
//! Every line has a text of its own, so the model can say of each one whether it may be given,
//! whether it must be, with which number, and on which side of the mark.

use std::collections::{HashMap, HashSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Clone, Debug)]
enum FileOperation {
    /// Finishes the open line, or else writes a whole one with this much padding.
    Write(usize),
    WritePart(usize),
    /// Writes through the handle of the file that was renamed or deleted last.
    WriteLate,
    Rename,
    Delete,
    Truncate,
    CopyTruncate {
        read_between: bool,
    },
    Mark,
    Read,
}

fn action() -> impl Strategy<Value = FileOperation> {
    let padding =
        || prop_oneof![8 => 0..20_usize, 3 => 500..3000_usize, 1 => 100_000..200_000_usize];
    prop_oneof![
        8 => padding().prop_map(FileOperation::Write),
        3 => padding().prop_map(FileOperation::WritePart),
        2 => Just(FileOperation::WriteLate),
        1 => Just(FileOperation::Rename),
        1 => Just(FileOperation::Delete),
        1 => Just(FileOperation::Truncate),
        2 => any::<bool>().prop_map(|read_between| FileOperation::CopyTruncate { read_between }),
        1 => Just(FileOperation::Mark),
        4 => Just(FileOperation::Read),
    ]
}

struct ModelLine {
    number: u64,
    marks_before: usize,
}

struct Writer {
    file: File,
    lines: u64,
    /// The whole lines in the file that count.
    held: Vec<String>,
    /// The text of the unfinished line, of which half has been written.
    open: Option<String>,
    /// The follower has had the chance to see the file, and to see something in it.
    seen: bool,
    seen_filled: bool,
}

impl Writer {
    fn new(logs: &Logs) -> Self {
        let file = logs.append("app.log", "");
        Self { file, lines: 0, held: Vec::new(), open: None, seen: false, seen_filled: false }
    }

    fn is_empty(&self) -> bool {
        self.lines == 0 && self.open.is_none()
    }
}

struct World {
    logs: Logs,
    follows_rotated: bool,
    follower: Follower,
    current: Writer,
    previous: Option<Writer>,
    serial: usize,
    marks: usize,
    /// The lines that may still be given.
    allowed: HashMap<String, ModelLine>,
    /// The whole lines that the next pass must give.
    due: HashSet<String>,
    losses_due: usize,
}

impl World {
    fn new(follows_rotated: bool, stale_lines: u64) -> Self {
        let logs = Logs::new();
        let mut current = Writer::new(&logs);
        for number in 0..stale_lines {
            writeln!(current.file, "stale {number}").unwrap();
        }
        current.lines = stale_lines;
        let pattern = if follows_rotated { "app.log*" } else { "app.log" };
        Self {
            follower: Follower::from_end(logs.glob(pattern)),
            logs,
            follows_rotated,
            current,
            previous: None,
            serial: 0,
            marks: 0,
            allowed: HashMap::new(),
            due: HashSet::new(),
            losses_due: 0,
        }
    }

    fn apply(&mut self, action: &FileOperation) {
        self.serial += 1;
        let rotated = format!("app.log.{}", self.serial);
        match *action {
            FileOperation::Write(padding) => self.write(false, padding, true),
            FileOperation::WritePart(padding) => self.write(false, padding, false),
            FileOperation::WriteLate => self.write(true, 0, true),
            FileOperation::Rename | FileOperation::Delete => {
                if !self.current.seen {
                    self.read();
                }
                self.logs.rename("app.log", &rotated);
                if matches!(action, FileOperation::Delete) {
                    fs::remove_file(self.logs.path(&rotated)).unwrap();
                }
                let next = Writer::new(&self.logs);
                self.previous = Some(std::mem::replace(&mut self.current, next));
            }
            FileOperation::Truncate | FileOperation::CopyTruncate { .. }
                if self.current.is_empty() => {}
            FileOperation::Truncate => {
                self.show_content();
                self.truncate(false);
            }
            FileOperation::CopyTruncate { read_between } => {
                self.show_content();
                self.logs.copy("app.log", &rotated);
                if read_between {
                    self.read();
                }
                self.truncate(self.follows_rotated);
            }
            FileOperation::Mark => {
                self.follower.mark();
                self.marks += 1;
            }
            FileOperation::Read => self.read(),
        }
    }

    fn write(&mut self, late: bool, padding: usize, whole: bool) {
        let writer = self.previous.as_mut().filter(|_| late).unwrap_or(&mut self.current);
        let text = writer.open.take().unwrap_or_else(|| {
            let text = format!("{0:04}{1}{0:04}", self.serial, "x".repeat(padding));
            let line = ModelLine { number: writer.lines + 1, marks_before: self.marks };
            self.allowed.insert(text.clone(), line);
            writer.file.write_all(&text.as_bytes()[..text.len() / 2]).unwrap();
            text
        });
        if whole {
            writeln!(writer.file, "{}", &text[text.len() / 2..]).unwrap();
            writer.lines += 1;
            writer.held.push(text.clone());
            self.due.insert(text);
        } else {
            writer.open = Some(text);
        }
    }

    /// Content that comes and goes between two passes leaves no trace, so that is not modelled.
    fn show_content(&mut self) {
        if !self.current.seen_filled {
            self.read();
        }
    }

    fn truncate(&mut self, copy_is_followed: bool) {
        self.current.file.set_len(0).unwrap();
        for text in self.current.held.drain(..).filter(|_| !copy_is_followed) {
            self.due.remove(&text);
        }
        (self.current.lines, self.current.open, self.current.seen_filled) = (0, None, false);
        self.losses_due += 1;
    }

    fn read(&mut self) {
        let mut losses = 0;
        let mut sink = |found: Found<'_>| match found {
            Found::Lines(block) => {
                for (number, text) in (block.first_line..).zip(block.text.lines()) {
                    let line = self.allowed.remove(text).expect("invented, split or given twice");
                    assert_eq!(number, line.number);
                    assert_eq!(block.before_mark, line.marks_before < self.marks);
                    self.due.remove(text);
                }
            }
            Found::Lost { .. } => losses += 1,
            other => panic!("unexpected {other:?}"),
        };
        let is_whole = loop {
            if let PassStatus::Done { began, whole_until } = self.follower.read(&mut sink) {
                break began == whole_until;
            }
        };
        assert_eq!(self.due.len(), 0, "lines were lost");
        assert_eq!(losses, std::mem::take(&mut self.losses_due));
        assert!(!(is_whole && self.current.open.is_some()), "an unfinished line was overlooked");
        self.current.seen = true;
        self.current.seen_filled = !self.current.is_empty();
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_line_is_invented_split_repeated_or_silently_lost(
        follows_rotated: bool,
        stale_lines in 0..3_u64,
        actions in prop::collection::vec(action(), 1..60),
    ) {
        let mut world = World::new(follows_rotated, stale_lines);
        for action in &actions {
            world.apply(action);
        }
        world.read();
    }
}
