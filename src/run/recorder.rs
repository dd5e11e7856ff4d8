//! The one writer of the history. It feeds the checker exactly what it writes.

use std::cell::{Ref, RefCell};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::action::Journal;
use crate::report::HISTORY;
use crate::report::progress::Progress;
use crate::secrets::{self, Hidden};
use crate::verdict::checker::Checker;
use crate::verdict::event::{Entry, Event, RunError};
use crate::verdict::{FORMAT, Micros, Verdict};

/// A shorter secret could be a number that a layer rightly shows, in another spelling.
const UNMISTAKABLE: usize = 16;

pub(crate) struct Recorder {
    path: PathBuf,
    /// `None` once the run has ended.
    file: RefCell<Option<File>>,
    began: Instant,
    checker: Rc<RefCell<Checker>>,
    hidden: RefCell<Vec<Hidden>>,
    /// The secrets that the user injects as values, and that the layers must therefore show.
    injected: RefCell<Vec<String>>,
    progress: Rc<Progress>,
    /// Changes with each entry, and holds the first failure to write one.
    entries: watch::Sender<Option<RunError>>,
}

impl Recorder {
    pub(crate) fn create(dir: &Path, progress: Rc<Progress>) -> Result<Self, RunError> {
        let path = dir.join(HISTORY);
        let file = File::create(&path).map_err(|error| cannot_write(&path, &error))?;
        let checker = Rc::default();
        progress.follow(Rc::downgrade(&checker));
        Ok(Self {
            path,
            file: RefCell::new(Some(file)),
            began: Instant::now(),
            checker,
            hidden: RefCell::default(),
            injected: RefCell::default(),
            progress,
            entries: watch::Sender::new(None),
        })
    }

    /// Keeps `secrets` out of all later entries.
    pub(crate) fn hide(&self, secrets: &[String]) {
        self.hidden.borrow_mut().push(secrets::hide(secrets));
    }

    pub(crate) fn checker(&self) -> Ref<'_, Checker> {
        self.checker.borrow()
    }

    pub(super) fn now(&self) -> Micros {
        self.time(Instant::now())
    }

    pub(super) async fn sleep_until(&self, moment: Micros) {
        tokio::time::sleep_until((self.began + Duration::from_micros(moment)).into()).await;
    }

    /// Tells of each new entry.
    pub(super) fn changes(&self) -> watch::Receiver<Option<RunError>> {
        self.entries.subscribe()
    }

    /// Waits until the history cannot be written. There is no use in going on then.
    pub(super) async fn broken(&self) {
        let _ = self.changes().wait_for(Option::is_some).await;
    }

    /// Ends the history, and judges it.
    pub(crate) fn finish(&self) -> Verdict {
        self.finish_with(|_| None)
    }

    /// For a history that lists several runs: `judge` gives the verdict of each by its name.
    pub(crate) fn finish_with(&self, judge: impl FnMut(&str) -> Option<Verdict>) -> Verdict {
        let entries = self.checker().entries();
        self.record(Event::RunEnded { entries });
        self.file.take();
        self.checker.take().finish(self.entries.borrow().clone(), judge)
    }

    /// The entry's line, and the entry as it will be read from that line.
    fn encode(&self, entry: Entry) -> serde_json::Result<(String, Entry)> {
        let line = serde_json::to_string(&entry)?;
        let mut found = secrets::all();
        found.retain(|secret| {
            let json = serde_json::Value::from(secret.as_str()).to_string();
            line.contains(&json[1..json.len() - 1])
        });
        if found.is_empty() {
            return Ok((line, entry));
        }
        let mut injected = self.injected.borrow_mut();
        if matches!(entry.event, Event::InjectionPrepared { .. }) {
            injected.extend_from_slice(&found);
        }
        let mut in_values = found.clone();
        in_values.retain(|secret| secret.len() >= UNMISTAKABLE && !injected.contains(secret));
        let mut json = serde_json::to_value(entry)?;
        redact(&mut json, &found, &in_values);
        let line = json.to_string();
        let entry = serde_json::from_str(&line)?;
        Ok((line, entry))
    }
}

impl Journal for Recorder {
    fn record(&self, event: Event) {
        let mut file = self.file.borrow_mut();
        let Some(file) = file.as_mut().filter(|_| self.checker().needs(&event)) else {
            return;
        };
        let format = (self.checker().entries() == 0).then_some(FORMAT);
        let written = self
            .encode(Entry { format, at: self.now(), event })
            .map_err(Into::into)
            .and_then(|(line, entry)| {
                self.progress.event(&entry.event);
                self.checker.borrow_mut().apply(entry);
                // After a gap, further lines could only mislead.
                match *self.entries.borrow() {
                    None => file.write_all((line + "\n").as_bytes()),
                    Some(_) => Ok(()),
                }
            });
        self.entries.send_modify(|failure| {
            *failure =
                failure.take().or(written.err().map(|error| cannot_write(&self.path, &error)));
        });
    }

    fn time(&self, moment: Instant) -> Micros {
        moment.saturating_duration_since(self.began).as_micros().try_into().unwrap_or(Micros::MAX)
    }
}

fn cannot_write(path: &Path, error: &std::io::Error) -> RunError {
    RunError::new(format!("cannot write {}: {error}", path.display()))
}

/// Names and values decide the verdict. So `secrets` are taken only out of free text, and out of
/// what a layer shows, only those `in_values`, which no right value holds.
fn redact(json: &mut serde_json::Value, secrets: &[String], in_values: &[String]) {
    const FREE_TEXT: [&str; 11] = [
        "command",
        "detail",
        "equals",
        "evidence",
        "failed",
        "last_lines",
        "matches",
        "message",
        "rejected",
        "status",
        "text",
    ];
    match json {
        serde_json::Value::Array(items) => {
            items.iter_mut().for_each(|item| redact(item, secrets, in_values))
        }
        serde_json::Value::Object(members) => {
            for (key, value) in members {
                match key.as_str() {
                    "values" => {}
                    "shows" => redact_all(value, in_values),
                    key if FREE_TEXT.contains(&key) => redact_all(value, secrets),
                    _ => redact(value, secrets, in_values),
                }
            }
        }
        _ => {}
    }
}

fn redact_all(json: &mut serde_json::Value, secrets: &[String]) {
    match json {
        serde_json::Value::String(text) => *text = secrets::replace(text, secrets),
        serde_json::Value::Array(items) => {
            items.iter_mut().for_each(|item| redact_all(item, secrets))
        }
        serde_json::Value::Object(members) => {
            members.values_mut().for_each(|value| redact_all(value, secrets))
        }
        _ => {}
    }
}
