//! The passes over a set of files.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::copies::COPY_WINDOW;
use super::cursor::{LineSink, ReadOutcome};
use super::file_set::FileSet;
use super::log_file::{Arrival, FileRole};
use super::relay::Relays;
use super::source::Listing;
use super::{Found, LogSource, PassStatus};

/// The bytes after which a call of [`Follower::read`] returns.
const BUDGET: usize = 1024 * 1024;

/// Reads each line of some files once, through renames, truncations and copies.
pub(crate) struct Follower {
    file_set: FileSet,
    /// When the pass that is under way began.
    pass: Option<Instant>,
    /// Flushed before each listing, or a line that is still in a pipe would seem to come later.
    relays: Relays,
}

impl Follower {
    /// Skips all that the files hold now, with the rest of a line that is unfinished now.
    /// A file that appears later is read from its start.
    pub(crate) fn from_end(sources: Vec<LogSource>) -> Self {
        Self::new(sources, Arrival::Skipped)
    }

    pub(crate) fn from_start(sources: Vec<LogSource>) -> Self {
        Self::new(sources, Arrival::Present)
    }

    fn new(sources: Vec<LogSource>, arrival: Arrival) -> Self {
        let mut file_set = FileSet::new(sources, arrival);
        file_set.update(COPY_WINDOW);
        Self { file_set, pass: None, relays: Relays::default() }
    }

    pub(super) fn fed_by(self, relays: Relays) -> Self {
        Self { relays, ..self }
    }

    /// Reads about 1 MiB at most, so that the caller can yield between calls.
    pub(crate) fn read(&mut self, sink: &mut dyn FnMut(Found<'_>)) -> PassStatus {
        self.advance(COPY_WINDOW, sink)
    }

    /// Every line that has been begun by now, read or not, is delivered with `before_mark`.
    pub(crate) fn mark(&mut self) {
        self.pass = None;
        self.relays.flush();
        self.file_set.update(COPY_WINDOW);
        self.file_set.mark();
    }

    /// For when the writer is gone: reads to the end, then gives each line that has no newline.
    pub(crate) fn finish(&mut self, sink: &mut dyn FnMut(Found<'_>)) {
        self.pass = None;
        while self.advance(Duration::ZERO, sink) == PassStatus::More {}
        for file in self.file_set.files.iter_mut().filter(|file| file.role == FileRole::Original) {
            let written_after = file.read_until;
            file.cursor.flush(&mut LineSink { file: &file.path, written_after, sink });
        }
    }

    /// The files that the sources match now.
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        self.file_set.sources.iter().flat_map(LogSource::paths).collect()
    }

    /// The folders to watch for wake-ups. A missing one is replaced by its nearest ancestor.
    pub(crate) fn folders(&self) -> Vec<PathBuf> {
        Listing::of(&self.file_set.sources).into_watchable()
    }

    fn advance(&mut self, hold_time: Duration, sink: &mut dyn FnMut(Found<'_>)) -> PassStatus {
        let began = *self.pass.get_or_insert_with(|| {
            let began = Instant::now();
            self.relays.flush();
            self.file_set.update(hold_time);
            began
        });
        self.report_losses(sink);
        if !self.read_files(sink) {
            return PassStatus::More;
        }
        self.pass = None;
        self.file_set.close_surplus();
        self.report_losses(sink);
        self.file_set.read_until = began;
        let files = self.file_set.files.iter_mut();
        let whole_until = files.map(|file| file.end_pass(began)).fold(began, Instant::min);
        PassStatus::Done { began, whole_until }
    }

    /// Reads within the budget, and says whether every file has reached its end.
    fn read_files(&mut self, sink: &mut dyn FnMut(Found<'_>)) -> bool {
        let mut buffer = Vec::new();
        let mut spent = 0;
        for index in 0..self.file_set.files.len() {
            while self.file_set.files[index].has_unread() {
                if spent >= BUDGET {
                    return false;
                }
                let file = &mut self.file_set.files[index];
                let mut output =
                    LineSink { file: &file.path, written_after: file.read_until, sink };
                match file.cursor.read_chunk(&file.handle, file.end, &mut buffer, &mut output) {
                    Ok(ReadOutcome::Read(bytes)) => spent += bytes,
                    Ok(ReadOutcome::End) => file.end = file.cursor.offset(),
                    Ok(ReadOutcome::Replaced) => {
                        self.pass = None;
                        return false;
                    }
                    Err(error) => self.file_set.fail(index, error),
                }
            }
        }
        true
    }

    fn report_losses(&mut self, sink: &mut dyn FnMut(Found<'_>)) {
        for (path, why) in self.file_set.losses.drain(..) {
            sink(Found::Lost { file: &path, why });
        }
    }
}
