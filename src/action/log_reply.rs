//! Actions whose reply is in a log: waiting for a line, and signalling.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use regex::Regex;

use super::reply::{Reply, timed_out};
use super::reply_budget::ReplyBudget;
use super::{Complete, REPLY_LIMIT, Recipient};
use crate::clock;
use crate::config::action::Patterns;
use crate::config::extract::has_group;
use crate::follow::{Found, Log, Reader};
use crate::verdict::Text;

/// Waits for a line that is written after it was made.
pub(super) struct LineWait(Rc<RefCell<LineWatch>>);

struct LineWatch {
    patterns: Patterns<Rc<Regex>>,
    /// The workers about which a line is still needed.
    workers: HashSet<Text>,
    found: Option<String>,
}

/// Keeps the lines that follow a signal.
#[derive(Default)]
struct Transcript {
    text: String,
    has_gap: bool,
}

impl LineWait {
    pub(super) fn new(log: &Log, patterns: Patterns<Rc<Regex>>) -> Self {
        Self(log.attach(LineWatch { patterns, workers: HashSet::new(), found: None }))
    }

    pub(super) fn await_each<'a>(&self, workers: impl IntoIterator<Item = &'a Text>) {
        let watch = &mut *self.0.borrow_mut();
        if watch.patterns.ok.as_ref().is_some_and(|ok| has_group(ok, "worker")) {
            watch.workers.extend(workers.into_iter().cloned());
        }
    }

    pub(super) async fn reply(&self, instance: &dyn Recipient, limit: Duration) -> Reply {
        match wait(instance, limit, || self.0.borrow().found.clone().map(Ok)).await {
            Ok(line) => Reply::done(line),
            Err(why) => Reply::cut_short(instance.log().last_lines().join("\n"), why),
        }
    }
}

impl Reader for LineWatch {
    fn found(&mut self, found: &Found<'_>) {
        let (Found::Lines(block), None) = (found, &self.found) else {
            return;
        };
        let Patterns { ok, refused, missing, fatal } = &self.patterns;
        let others = [fatal, refused, missing].into_iter().flatten();
        let other = others.filter_map(|pattern| block.matching(pattern).next()).min();
        let awaited = ok.as_ref().and_then(|ok| {
            block.matching(ok).find(|(_, line)| {
                if let Some(worker) = ok.captures(line).and_then(|groups| groups.name("worker")) {
                    self.workers.remove(worker.as_str());
                }
                self.workers.is_empty()
            })
        });
        self.found = other.into_iter().chain(awaited).min().map(|(_, line)| line.to_owned());
    }
}

impl Reader for Transcript {
    fn found(&mut self, found: &Found<'_>) {
        match found {
            Found::Lines(block) if self.text.len() <= REPLY_LIMIT => self.text.push_str(block.text),
            Found::Lines(_) | Found::Unfinished(_) => {}
            Found::Cut { .. } | Found::Lost { .. } => self.has_gap = true,
        }
    }
}

/// Sends `signal`, and collects what the instance logs next until that is `complete`.
pub(super) async fn signal(
    instance: &dyn Recipient,
    signal: Signal,
    complete: Option<Complete<'_>>,
    limit: Duration,
    budget: &ReplyBudget,
) -> Reply {
    instance.log().catch_up().await;
    let transcript = instance.log().attach(Transcript::default());
    if let Err(why) = instance.signal_for_action(signal) {
        return Reply::failed(why);
    }
    let Some(complete) = complete else {
        return Reply::done(String::new());
    };
    let (mut checked, mut reservation) = (0, budget.reserve());
    let ended = wait(instance, limit, || {
        let transcript = transcript.borrow();
        let new = &transcript.text[std::mem::replace(&mut checked, transcript.text.len())..];
        if transcript.has_gap {
            Some(Err("lines of the reply were cut or lost".into()))
        } else if let Err(why) = reservation.resize(transcript.text.len()) {
            Some(Err(why))
        } else {
            (!new.is_empty() && complete(new)).then_some(Ok(()))
        }
    });
    let ended = ended.await;
    let text = std::mem::take(&mut transcript.borrow_mut().text);
    match ended {
        Ok(()) => Reply::done(text),
        Err(why) => Reply::cut_short(text, why),
    }
}

/// Asks `result` whenever the log has news.
async fn wait<T>(
    instance: &dyn Recipient,
    limit: Duration,
    mut result: impl FnMut() -> Option<Result<T, String>>,
) -> Result<T, String> {
    let mut news = instance.log().news();
    let began = Instant::now();
    loop {
        if let Some(result) = result() {
            return result;
        }
        if instance.log().is_closed() {
            return Err(format!("{} has ended: {}", instance.name(), instance.exit_status().await));
        }
        if clock::timeout(limit.saturating_sub(clock::elapsed(began)), news.changed())
            .await
            .is_err()
        {
            // The line may be there, and we late in reading it.
            instance.log().catch_up().await;
            return result().unwrap_or_else(|| Err(timed_out(limit)));
        }
    }
}
