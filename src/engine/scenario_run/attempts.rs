//! One attempt of an `expect`, for each of its subjects: a reply, a log, an exit, files.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::rc::Rc;

use regex::Regex;

use super::ScenarioRun;
use crate::action::TRY_TIME;
use crate::action::http::TOO_MANY_REQUESTS;
use crate::action::reply::{ReplyKind, matches};
use crate::config::action::Action;
use crate::deploy::EventSink;
use crate::deploy::directory::log_source;
use crate::deploy::instance::Instance;
use crate::deploy::registry::exactly_one;
use crate::follow::{Block, Follower, Found, LogSource, Reader};
use crate::observe::nearest::nearest_part;
use crate::plan::step::PlannedStep;
use crate::secrets::EVIDENCE_LIMIT;
use crate::verdict::Micros;
use crate::verdict::condition::{Attempt, Condition};
use crate::verdict::event::RunError;

/// A terminal shows a reply of this many lines whole.
const SHOWN_LINES: usize = 6;

impl ScenarioRun<'_> {
    pub(super) async fn try_reply(
        &self,
        step: &PlannedStep,
        actions: &[Action],
        condition: &Condition,
        patterns: &[Rc<Regex>],
    ) -> Result<Attempt, RunError> {
        let names = self.plan().workers_of(step);
        let prepared =
            actions.first().map(|action| self.testbed.workers.prepare_for_first(action, &names));
        let mut prepared = prepared
            .transpose()?
            .flatten()
            .ok_or_else(|| RunError::new("the `when` of its action is false"))?;
        prepared.wants_429 = condition.status == Some(TOO_MANY_REQUESTS.into());
        let reply = self.testbed.deployment.executor.perform(&prepared, TRY_TIME).await;
        let failed = match reply.kind(&prepared.call.patterns) {
            kind @ ReplyKind::Fatal(_) => return Err(reply.error(&prepared.call, &kind)),
            ReplyKind::Good => None,
            // The action's own `ok` still holds for a reply that is a success.
            ReplyKind::Bad(why) if reply.failure().is_none() => Some(why),
            // The condition says which status is the right one.
            _ if condition.status.is_some() && reply.is_complete() => None,
            kind => Some(kind.why().to_owned()),
        };
        let all = reply.all();
        let counts = patterns.iter().map(|pattern| matches(pattern, &all).count() as u64).collect();
        let mut seen = Attempt {
            failed,
            status: reply.status(),
            counts,
            empty: all.trim().is_empty(),
            ..Attempt::default()
        };
        let answer = all.trim();
        let equals = condition.equals.as_deref();
        let is_short = equals.is_some_and(|text| answer.len() <= text.len());
        let is_right =
            |(_, count): &(_, &u64)| condition.count.map_or(**count > 0, |it| it == **count);
        let unmet =
            patterns.iter().zip(&seen.counts).find(|it| !is_right(it)).map(|(it, _)| it.as_str());
        let is_long = answer.len() > EVIDENCE_LIMIT || answer.lines().count() > SHOWN_LINES;
        let secrets = self.testbed.deployment.secrets();
        let wanted = unmet.filter(|_| is_long && seen.failed.is_none());
        seen.evidence.text = match wanted.and_then(|it| nearest_part(answer, it, secrets)) {
            _ if is_short => answer.into(),
            Some(part) => format!("[...] {part} [...]").into(),
            None => reply.excerpt(answer, "").into(),
        };
        seen.evidence.source = reply.excerpt(&prepared.call.to_string(), "").into();
        Ok(seen)
    }

    /// Tries each of `candidates`. No more than one may meet the condition.
    pub(super) async fn try_logs(
        &self,
        name: &str,
        candidates: &[Rc<Instance>],
        patterns: &[Rc<Regex>],
        condition: &Condition,
        step_began: Micros,
    ) -> Result<(Option<Rc<Instance>>, Attempt), RunError> {
        let mut tries = Vec::new();
        for instance in candidates {
            instance.log.catch_up().await;
            let mut seen = self.try_log(instance, patterns);
            // A line that was begun before the step may be the very one that must not be there.
            let unfinished = self
                .testbed
                .logs
                .counter(instance, patterns)
                .and_then(|counter| counter.borrow().unfinished_since());
            let is_uncounted =
                unfinished.is_some_and(|since| self.recorder.time(since) < step_began);
            if condition.count.is_some()
                && is_uncounted
                && !seen.last
                && !condition.is_hopeless(&seen)
            {
                seen.failed = Some("the log ends in an unfinished line".into());
            }
            tries.push((instance.clone(), seen));
        }
        let (met, unmet): (Vec<_>, Vec<_>) =
            tries.into_iter().partition(|(_, seen)| condition.unmet(seen).is_none());
        if let Some((_, seen)) = met.first() {
            return Ok((
                Some(exactly_one(
                    name,
                    met.iter().map(|(instance, _)| instance.clone()).collect(),
                )?),
                seen.clone(),
            ));
        }
        let best_unmet =
            unmet.into_iter().map(|(_, seen)| seen).min_by_key(|seen| condition.is_hopeless(seen));
        Ok((None, best_unmet.unwrap_or_default()))
    }

    fn try_log(&self, instance: &Instance, patterns: &[Rc<Regex>]) -> Attempt {
        let counter = self.testbed.logs.counter(instance, patterns);
        let mut seen = counter
            .map(|counter| counter.borrow().to_attempt(|| instance.log.last_lines().join("\n")))
            .unwrap_or_default();
        seen.evidence.source = format!("the log of {}", instance.name).into();
        Attempt { growing: true, last: instance.log.is_closed(), ..seen }
    }

    pub(super) fn try_exit(&self, instance: &Instance, patterns: &[Rc<Regex>]) -> Attempt {
        let mut seen = self.try_log(instance, patterns);
        seen.evidence.source = format!("the exit of {}", instance.name).into();
        match instance.exit.borrow().as_ref() {
            Some(exit) => Attempt { status: exit.code, ..seen },
            None => Attempt {
                failed: Some("it is still running".into()),
                growing: false,
                last: false,
                ..seen
            },
        }
    }

    /// Reads the files as they are now, but for what an earlier run left in them.
    pub(super) fn try_files(
        &self,
        pattern: &str,
        condition: &Condition,
        patterns: &[Rc<Regex>],
    ) -> Attempt {
        let separator = self.testbed.deployment.separator();
        let mut failed = None;
        let mut total = self.testbed.logs.new_counter(patterns);
        let paths = log_source(self.testbed.deployment.dir(), pattern).paths();
        for path in paths.into_iter().filter(|path| self.testbed.has_written(path)) {
            if is_compressed(&path) {
                failed = Some(format!(
                    "{} is compressed, so its lines cannot be counted",
                    path.display()
                ));
                continue;
            }
            let mut counter = self.testbed.logs.new_counter(patterns);
            Follower::from_start(vec![LogSource::File(path)]).finish(&mut |found| match found {
                Found::Lines(block) if let Some((old, new)) = block.text.split_once(&separator) => {
                    counter = self.testbed.logs.new_counter(patterns);
                    let first_line = block.first_line + old.matches('\n').count() as u64 + 1;
                    let text = new.strip_prefix('\n').unwrap_or(new);
                    if !text.is_empty() {
                        counter.found(&Found::Lines(Block { text, first_line, ..block }));
                    }
                }
                found => counter.found(&found),
            });
            total.add(counter);
        }
        let mut seen = total.to_attempt(String::new);
        seen.evidence.source = format!("the files {pattern}").into();
        Attempt { failed: failed.filter(|_| condition.count.is_some()), ..seen }
    }
}

/// Whether it starts as a file of gzip, zstd, xz or bzip2 does, as a rotated log may.
fn is_compressed(path: &Path) -> bool {
    const STARTS: [&[u8]; 4] = [b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh"];
    let mut start = Vec::new();
    let _ = fs::File::open(path).and_then(|file| file.take(5).read_to_end(&mut start));
    STARTS.iter().any(|known| start.starts_with(known))
}
