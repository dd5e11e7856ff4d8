//! One try of an `expect`, for each of its subjects: a reply, a log, an exit, files.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use regex::Regex;

use super::Run;
use crate::action::http::TOO_MANY_REQUESTS;
use crate::action::instance::Instance;
use crate::action::registry::the_one;
use crate::action::reply::{Meaning, clip, matches};
use crate::action::{EventSink, TRY_TIME};
use crate::config::action::Action;
use crate::deploy::directory::log_source;
use crate::follow::{Block, Follower, Found, LogSource, Reader};
use crate::observe::tally::Tally;
use crate::verdict::Micros;
use crate::verdict::condition::{Attempt, Condition};
use crate::verdict::event::RunError;

impl Run {
    pub(super) async fn try_reply(
        &self,
        actions: &[Action],
        condition: &Condition,
        patterns: &[Rc<Regex>],
    ) -> Result<Attempt, RunError> {
        let errand = actions
            .first()
            .map(|action| self.workers.errand_for_first(action, &self.deployment.scope()));
        let mut errand = errand
            .transpose()?
            .flatten()
            .ok_or_else(|| RunError::new("the `when` of its action is false"))?;
        errand.wants_429 = condition.status == Some(TOO_MANY_REQUESTS.into());
        let reply = self.deployment.executor.perform(&errand, TRY_TIME).await;
        let failed = match reply.meaning(&errand.call.patterns) {
            meaning @ Meaning::Fatal(_) => return Err(reply.error(&errand.call, &meaning)),
            Meaning::Good => None,
            // The action's own `ok` still holds for a reply that is a success.
            Meaning::Bad(why) if reply.failure().is_none() => Some(why),
            // The condition says which status is the right one.
            _ if condition.status.is_some() && reply.is_complete() => None,
            meaning => Some(meaning.why().to_owned()),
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
        seen.evidence.text = if is_short { answer.into() } else { clip(answer, "").into() };
        seen.evidence.source = clip(&errand.call.to_string(), "").into();
        Ok(seen)
    }

    /// Tries each of `candidates`. No more than one may meet the condition.
    pub(super) async fn try_logs(
        &self,
        name: &str,
        candidates: &[Rc<Instance>],
        step: usize,
        condition: &Condition,
        step_began: Micros,
    ) -> Result<(Option<Rc<Instance>>, Attempt), RunError> {
        let mut tries = Vec::new();
        for instance in candidates {
            instance.log.catch_up().await;
            let mut seen = self.try_log(instance, step);
            // A line that was begun before the step may be the very one that must not be there.
            let unfinished = self
                .readers
                .tally(instance, step)
                .and_then(|tally| tally.borrow().unfinished_since());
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
                Some(the_one(name, met.iter().map(|(instance, _)| instance.clone()).collect())?),
                seen.clone(),
            ));
        }
        let hopeful =
            unmet.into_iter().map(|(_, seen)| seen).min_by_key(|seen| condition.is_hopeless(seen));
        Ok((None, hopeful.unwrap_or_default()))
    }

    fn try_log(&self, instance: &Instance, step: usize) -> Attempt {
        let tally = self.readers.tally(instance, step);
        let mut seen = tally
            .map(|tally| tally.borrow().to_try(|| instance.log.last_lines().join("\n")))
            .unwrap_or_default();
        seen.evidence.source = format!("the log of {}", instance.name).into();
        Attempt { growing: true, last: instance.log.is_closed(), ..seen }
    }

    pub(super) fn try_exit(&self, instance: &Instance, step: usize) -> Attempt {
        let mut seen = self.try_log(instance, step);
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
        let first_line = self.deployment.first_line();
        let is_ours = |path: &PathBuf| {
            fs::metadata(path).and_then(|file| file.modified()).is_ok_and(|time| time >= self.began)
        };
        let mut failed = None;
        let mut total = Tally::new(patterns.to_vec());
        let paths = log_source(&self.deployment.executor.launcher.dir, pattern).paths();
        for path in paths.into_iter().filter(is_ours) {
            if is_compressed(&path) {
                failed = Some(format!(
                    "{} is compressed, so its lines cannot be counted",
                    path.display()
                ));
                continue;
            }
            let mut tally = Tally::new(patterns.to_vec());
            Follower::from_start(vec![LogSource::File(path)]).finish(&mut |found| match found {
                Found::Lines(block)
                    if let Some((old, new)) = block.text.split_once(&first_line) =>
                {
                    tally = Tally::new(patterns.to_vec());
                    let first_line = block.first_line + old.matches('\n').count() as u64 + 1;
                    let text = new.strip_prefix('\n').unwrap_or(new);
                    if !text.is_empty() {
                        tally.found(&Found::Lines(Block { text, first_line, ..block }));
                    }
                }
                found => tally.found(&found),
            });
            total.add(tally);
        }
        let mut seen = total.to_try(String::new);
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
