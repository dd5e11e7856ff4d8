//! The passes over a set of files.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::copies::COPY_WINDOW;
use super::cursor::{Output, Step};
use super::log_file::{Arrival, Role};
use super::relay::Relays;
use super::source::Listing;
use super::survey::Survey;
use super::{Found, Progress, Source};

/// The bytes after which a call of [`Follower::read`] returns.
const BUDGET: usize = 1024 * 1024;

/// Reads each line of some files once, through renames, truncations and copies.
pub(crate) struct Follower {
    survey: Survey,
    /// When the pass that is under way began.
    pass: Option<Instant>,
    /// Flushed before each listing, or a line that is still in a pipe would seem to come later.
    relays: Relays,
}

impl Follower {
    /// Skips all that the files hold now, with the rest of a line that is unfinished now.
    /// A file that appears later is read from its start.
    pub(crate) fn from_end(sources: Vec<Source>) -> Self {
        Self::new(sources, Arrival::Skipped)
    }

    pub(crate) fn from_start(sources: Vec<Source>) -> Self {
        Self::new(sources, Arrival::Present)
    }

    fn new(sources: Vec<Source>, arrival: Arrival) -> Self {
        let mut survey = Survey::new(sources, arrival);
        survey.update(COPY_WINDOW);
        Self { survey, pass: None, relays: Relays::default() }
    }

    pub(super) fn fed_by(self, relays: Relays) -> Self {
        Self { relays, ..self }
    }

    /// Reads about 1 MiB at most, so that the caller can yield between calls.
    pub(crate) fn read(&mut self, sink: &mut dyn FnMut(Found<'_>)) -> Progress {
        self.advance(COPY_WINDOW, sink)
    }

    /// Every line that has been begun by now, read or not, is delivered with `before_mark`.
    pub(crate) fn mark(&mut self) {
        self.pass = None;
        self.relays.flush();
        self.survey.update(COPY_WINDOW);
        self.survey.mark();
    }

    /// For when the writer is gone: reads to the end, then gives each line that has no newline.
    pub(crate) fn finish(&mut self, sink: &mut dyn FnMut(Found<'_>)) {
        self.pass = None;
        while self.advance(Duration::ZERO, sink) == Progress::More {}
        for file in self.survey.files.iter_mut().filter(|file| file.role == Role::Original) {
            let written_after = file.read_until;
            file.cursor.flush(&mut Output { file: &file.path, written_after, sink });
        }
    }

    /// The files that the sources match now.
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        self.survey.sources.iter().flat_map(Source::paths).collect()
    }

    /// The folders to watch for wake-ups. A missing one is replaced by its nearest ancestor.
    pub(crate) fn folders(&self) -> Vec<PathBuf> {
        Listing::of(&self.survey.sources).into_watchable()
    }

    fn advance(&mut self, patience: Duration, sink: &mut dyn FnMut(Found<'_>)) -> Progress {
        let began = *self.pass.get_or_insert_with(|| {
            let began = Instant::now();
            self.relays.flush();
            self.survey.update(patience);
            began
        });
        self.report_losses(sink);
        if !self.read_files(sink) {
            return Progress::More;
        }
        self.pass = None;
        self.survey.close_surplus();
        self.report_losses(sink);
        self.survey.read_until = began;
        let files = self.survey.files.iter_mut();
        let whole_until = files.map(|file| file.end_pass(began)).fold(began, Instant::min);
        Progress::Done { began, whole_until }
    }

    /// Reads within the budget, and says whether every file has reached its end.
    fn read_files(&mut self, sink: &mut dyn FnMut(Found<'_>)) -> bool {
        let mut buffer = Vec::new();
        let mut spent = 0;
        for index in 0..self.survey.files.len() {
            while self.survey.files[index].has_unread() {
                if spent >= BUDGET {
                    return false;
                }
                let file = &mut self.survey.files[index];
                let mut output = Output { file: &file.path, written_after: file.read_until, sink };
                match file.cursor.step(&file.handle, file.end, &mut buffer, &mut output) {
                    Ok(Step::Read(bytes)) => spent += bytes,
                    Ok(Step::End) => file.end = file.cursor.offset(),
                    Ok(Step::Replaced) => {
                        self.pass = None;
                        return false;
                    }
                    Err(error) => self.survey.fail(index, &error),
                }
            }
        }
        true
    }

    fn report_losses(&mut self, sink: &mut dyn FnMut(Found<'_>)) {
        for (path, why) in self.survey.losses.drain(..) {
            sink(Found::Lost { file: &path, why });
        }
    }
}
