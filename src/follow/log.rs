//! One instance's log, read once for everyone who waits on it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::path::PathBuf;
use std::rc::{Rc, Weak};
use std::time::Instant;

use tokio::sync::watch;

use super::relay::Relays;
use super::startup::StartupLines;
use super::{ChangeListener, Follower, Found, LogSource, LossReason, PassStatus};
use crate::secrets::Secrets;

const FIRST_LINES: usize = 3;
const LAST_LINES: usize = 10;
const KEPT_LINE_LIMIT: usize = 400;

/// The end of a pass; see [`PassStatus::Done`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pass {
    pub(crate) began: Instant,
    pub(crate) whole_until: Instant,
}

pub(crate) trait Reader {
    fn found(&mut self, found: &Found<'_>);

    fn passed(&mut self, _pass: Pass) {}
}

pub(crate) struct Log {
    follower: RefCell<Follower>,
    readers: RefCell<Vec<Weak<RefCell<dyn Reader>>>>,
    startup: RefCell<StartupLines>,
    first_lines: RefCell<Vec<String>>,
    last_lines: RefCell<VecDeque<String>>,
    /// Changes whenever the readers have been given something.
    news: watch::Sender<()>,
    closed: Cell<bool>,
    secrets: Secrets,
}

impl Log {
    /// Nothing that `sources` hold now is ever given to a reader.
    pub(crate) fn new(sources: Vec<LogSource>, relays: Relays, secrets: Secrets) -> Self {
        relays.flush();
        Self {
            follower: RefCell::new(Follower::from_end(sources).fed_by(relays)),
            readers: RefCell::default(),
            startup: RefCell::default(),
            first_lines: RefCell::default(),
            last_lines: RefCell::default(),
            news: watch::Sender::new(()),
            closed: Cell::new(false),
            secrets,
        }
    }

    /// Gives `reader` all that is read from now on, until the result is dropped.
    pub(crate) fn attach<R: Reader + 'static>(&self, reader: R) -> Rc<RefCell<R>> {
        let reader = Rc::new(RefCell::new(reader));
        self.readers.borrow_mut().push(Rc::downgrade(&(reader.clone() as Rc<RefCell<dyn Reader>>)));
        reader
    }

    /// Gives `reader` what was logged up to the first mark, as far as that has been read.
    pub(crate) fn replay_startup(&self, reader: &mut impl Reader) {
        self.startup.borrow().replay(reader);
    }

    /// Reads lines as they come. It never returns.
    pub(crate) async fn follow(&self, mut listener: ChangeListener) {
        loop {
            listener.watch(self.follower.borrow().folders());
            self.catch_up().await;
            listener.changed().await;
        }
    }

    /// Reads all that has been written up to now.
    pub(crate) async fn catch_up(&self) {
        let asked = Instant::now();
        while !self.closed.get() {
            let progress = self.follower.borrow_mut().read(&mut |found| self.hand_out(&found));
            match progress {
                PassStatus::More => tokio::task::yield_now().await,
                PassStatus::Done { began, whole_until } => {
                    self.each_reader(|reader| reader.passed(Pass { began, whole_until }));
                    // Otherwise we have only finished a pass that another task began.
                    if began >= asked {
                        break;
                    }
                }
            }
        }
    }

    /// What has been written so far is given out as `before_mark`.
    pub(crate) fn mark(&self) {
        self.startup.borrow_mut().end();
        self.follower.borrow_mut().mark();
    }

    /// Reads to the end, for the last time.
    pub(crate) async fn close(&self) {
        self.catch_up().await;
        if !self.closed.replace(true) {
            self.follower.borrow_mut().finish(&mut |found| self.hand_out(&found));
            self.news.send_replace(());
        }
    }

    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        self.follower.borrow().paths()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.closed.get()
    }

    pub(crate) fn news(&self) -> watch::Receiver<()> {
        self.news.subscribe()
    }

    pub(crate) fn last_lines(&self) -> Vec<String> {
        self.last_lines.borrow().iter().cloned().collect()
    }

    /// The first lines too: a program may print its error and then pages of usage.
    pub(crate) fn first_and_last_lines(&self) -> Vec<String> {
        let last = self.last_lines();
        let first = self.first_lines.borrow();
        let mut lines: Vec<_> = first.iter().filter(|line| !last.contains(line)).cloned().collect();
        if !lines.is_empty() {
            lines.push("...".into());
        }
        lines.extend(last);
        lines
    }

    fn hand_out(&self, found: &Found<'_>) {
        match found {
            Found::Lines(block) | Found::Unfinished(block) => {
                self.startup.borrow_mut().add(block);
                self.keep(block.text);
            }
            // A program that empties its old log when it starts has lost nothing of its own.
            Found::Lost { why: LossReason::Truncated, .. }
                if self.first_lines.borrow().is_empty() =>
            {
                return;
            }
            Found::Cut { .. } | Found::Lost { .. } => {}
        }
        self.each_reader(|reader| reader.found(found));
        self.news.send_replace(());
    }

    fn keep(&self, text: &str) {
        let clip = |line: &str| self.secrets.slice(line, 0..KEPT_LINE_LIMIT).to_owned();
        let mut first = self.first_lines.borrow_mut();
        let wanted = FIRST_LINES - first.len();
        first.extend(text.lines().take(wanted).map(clip));

        let mut last = self.last_lines.borrow_mut();
        let newest: Vec<_> = text.lines().rev().take(LAST_LINES).collect();
        last.extend(newest.into_iter().rev().map(clip));
        let surplus = last.len().saturating_sub(LAST_LINES);
        last.drain(..surplus);
    }

    fn each_reader(&self, mut give: impl FnMut(&mut dyn Reader)) {
        self.readers.borrow_mut().retain(|reader| {
            reader.upgrade().inspect(|reader| give(&mut *reader.borrow_mut())).is_some()
        });
    }
}
