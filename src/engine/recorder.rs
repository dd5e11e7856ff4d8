//! The one writer of the history. It feeds the checker exactly what it writes.

use std::cell::{Ref, RefCell};
use std::fs::{File, Metadata};
use std::io::{Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::watch;

use super::RecoveryTask;
use super::error_verdict;
use super::orchestrator::Orchestrator;
use super::redaction::Redactor;
use crate::clock;
use crate::deploy::EventSink;
use crate::report::HISTORY;
use crate::report::progress::Progress;
use crate::secrets::Secrets;
use crate::verdict::checker::Checker;
use crate::verdict::event::{About, Change, Entry, Event, LayerRules, RunError};
use crate::verdict::{Micros, Verdict};

pub(crate) struct Recorder {
    path: PathBuf,
    /// `None` once the run has ended.
    file: RefCell<Option<File>>,
    began: Instant,
    checker: Rc<RefCell<Checker>>,
    redactor: RefCell<Redactor>,
    progress: Rc<Progress>,
    /// The first failure to write an entry. It also wakes its receivers at every entry.
    write_error: watch::Sender<Option<RunError>>,
}

impl Recorder {
    /// Starts the history in `dir`. If that fails, the error is the run's verdict.
    pub(crate) fn start(
        orchestrator: &Orchestrator,
        dir: &Path,
        about: About,
        layers: &[LayerRules],
        secrets: &Secrets,
    ) -> Result<Self, Box<Verdict>> {
        let started = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let about = About { dir: dir.to_string_lossy().into(), started, ..about };
        let path = dir.join(HISTORY);
        let file = File::create(&path)
            .map_err(|error| error_verdict(&about, RunError::cannot_write(&path, &error)))?;
        orchestrator.set_recovery(&RecoveryTask::Report(dir.into()));
        let checker = Rc::default();
        orchestrator.progress.follow(Rc::downgrade(&checker));
        let recorder = Self {
            path,
            file: RefCell::new(Some(file)),
            began: Instant::now(),
            checker,
            redactor: RefCell::new(Redactor::new(secrets.clone())),
            progress: orchestrator.progress.clone(),
            write_error: watch::Sender::new(None),
        };
        recorder.record(Event::RunStarted { about: Box::new(about), layers: layers.to_vec() });
        Ok(recorder)
    }

    /// Names values that will be injected, so that redaction leaves them as a layer shows them.
    pub(super) fn expect_values(&self, changes: &[Change]) {
        self.redactor.borrow_mut().expect_values(changes);
    }

    pub(crate) fn checker(&self) -> Ref<'_, Checker> {
        self.checker.borrow()
    }

    pub(super) fn now(&self) -> Micros {
        self.time(Instant::now())
    }

    pub(super) async fn sleep_until(&self, moment: Micros) {
        clock::sleep_from(self.began, Duration::from_micros(moment)).await;
    }

    /// Tells of each new entry.
    pub(super) fn changes(&self) -> watch::Receiver<Option<RunError>> {
        self.write_error.subscribe()
    }

    /// Waits until the history cannot be written. There is no use in going on then.
    pub(super) async fn write_fails(&self) {
        let _ = self.changes().wait_for(Option::is_some).await;
    }

    /// Ends the history, and judges it.
    pub(crate) fn finish(&self) -> Verdict {
        self.finish_with(|_| None)
    }

    /// For a history that lists several runs: `judge` gives the verdict of each by its name.
    pub(crate) fn finish_with(&self, judge: impl FnMut(&str) -> Option<Verdict>) -> Verdict {
        if let seconds @ 1.. = clock::standstill(self.began).as_secs() {
            self.note(format!("the machine stood still for {seconds} s, which no time counts"));
        }
        let entries = self.checker().entries();
        self.record(Event::RunEnded { entries });
        let lost = self.file.take().and_then(|file| self.check_intact(file).err());
        self.checker.take().finish(self.write_error.borrow().clone().or(lost), judge)
    }

    /// Fails unless the history's path still leads to what was written.
    fn check_intact(&self, mut file: File) -> Result<(), RunError> {
        let shape = |file: Metadata| (file.dev(), file.ino(), file.len());
        let written = file.stream_position().ok();
        let (ours, there) = (file.metadata().map(shape), self.path.metadata().map(shape));
        match (ours, there) {
            (Ok(ours), Ok(there)) if ours == there && written == Some(ours.2) => Ok(()),
            _ => Err(RunError::new(format!(
                "{} was removed or changed during the run",
                self.path.display()
            ))),
        }
    }
}

impl EventSink for Recorder {
    fn record(&self, mut event: Event) {
        self.redactor.borrow_mut().redact(&mut event);
        let mut file = self.file.borrow_mut();
        let Some(file) = file.as_mut().filter(|_| self.checker().needs(&event)) else {
            return;
        };
        let format = match &event {
            Event::RunStarted { about, .. } => Some(about.format()),
            _ => None,
        };
        let entry = Entry { format, at: self.now(), event };
        let written = serde_json::to_string(&entry).map_err(Into::into).and_then(|line| {
            self.progress.event(&entry.event);
            self.checker.borrow_mut().apply(entry);
            // After a gap, further lines could only mislead.
            match *self.write_error.borrow() {
                None => file.write_all((line + "\n").as_bytes()),
                Some(_) => Ok(()),
            }
        });
        self.write_error.send_modify(|failure| {
            if let (None, Err(error)) = (&failure, written) {
                *failure = Some(RunError::cannot_write(&self.path, &error));
            }
        });
    }

    fn time(&self, moment: Instant) -> Micros {
        clock::between(self.began, moment).as_micros().try_into().unwrap_or(Micros::MAX)
    }
}
