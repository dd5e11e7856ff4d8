//! An `expect`: try again and again, until the checker says that the step can end.

use std::rc::Rc;

use regex::Regex;

use super::ScenarioRun;
use crate::action::backoff::{Backoff, LONGEST_PAUSE};
use crate::config::scalar::Time;
use crate::config::scenario::{Expect, Subject};
use crate::deploy::EventSink;
use crate::plan::step::PlannedStep;
use crate::verdict::checker::Expecting;
use crate::verdict::condition::{Attempt, Condition};
use crate::verdict::event::{Event, RULES, RunError};

impl ScenarioRun<'_> {
    pub(super) async fn expect(&self, step: &PlannedStep, expect: &Expect) -> Result<(), RunError> {
        let patterns = self.testbed.logs.patterns(step, expect)?;
        let condition = self.condition(step, expect, &patterns)?;
        let registry = self.testbed.instances();
        let candidates = match &expect.subject {
            Subject::Log(name) if expect.alias.is_some() && !registry.matching(name).is_empty() => {
                registry.matching(name)
            }
            Subject::Log(name) | Subject::Exit(name) => {
                vec![self.testbed.deployment.find(name, self.plan().workers_of(step).first())?]
            }
            Subject::Reply(_) | Subject::Files(_) => Vec::new(),
        };
        if let (Subject::Exit(_), [instance]) = (&expect.subject, &candidates[..]) {
            self.recorder.record(Event::ExitExpected { instance: instance.name.clone() });
        }

        let began = self.recorder.now();
        self.recorder.record(Event::ExpectStarted(condition.clone()));
        // Until then, each try would only record that it is still running.
        if let (Subject::Exit(_), [instance], None) =
            (&expect.subject, &candidates[..], &expect.each)
        {
            let deadline = self.recorder.now().saturating_add(condition.timeout);
            tokio::select! {
                _ = instance.ended() => {}
                () = self.recorder.sleep_until(deadline) => {}
            }
        }
        let mut matched = None;
        loop {
            let mut changes = self.recorder.changes();
            let round_began = self.recorder.now();
            let ready = match &expect.each {
                Some(each) => self.before_attempt(step, each).await?,
                None => true,
            };
            if ready {
                let try_began = self.recorder.now();
                let seen = match &expect.subject {
                    Subject::Reply(actions) => {
                        self.try_reply(
                            step,
                            self.plan().target.resolve(actions)?,
                            &condition,
                            &patterns,
                        )
                        .await?
                    }
                    Subject::Files(files) => self.try_files(
                        &files.render(&self.testbed.logs.scope_of(step))?,
                        &condition,
                        &patterns,
                    ),
                    Subject::Exit(_) => self.try_exit(&candidates[0], &patterns),
                    Subject::Log(name) => {
                        let (instance, seen) =
                            self.try_logs(name, &candidates, &patterns, &condition, began).await?;
                        matched = instance;
                        seen
                    }
                };
                self.recorder.record(Event::Tried(Attempt { began: try_began, ..seen }));
            }
            let Some(Expecting::Until(due)) = self.recorder.checker().expecting() else {
                break;
            };
            let now = self.recorder.now();
            // A try that hung has cost the step enough of its time already.
            let pause = Backoff::Usual.pause(now - began, now - round_began).min(LONGEST_PAUSE);
            changes.mark_unchanged();
            tokio::select! {
                () = self.recorder.sleep_until(due.min(now + pause)) => {}
                _ = changes.changed(), if !candidates.is_empty() => {}
            }
        }
        self.recorder.record(Event::ExpectEnded {});

        if let Some((alias, instance)) = expect.alias.as_ref().zip(matched) {
            registry.add_alias(alias, instance);
        }
        if let (Subject::Exit(_), [instance]) = (&expect.subject, &candidates[..]) {
            instance.stopped_by_step.set(instance.has_ended());
        }
        Ok(())
    }

    fn condition(
        &self,
        step: &PlannedStep,
        expect: &Expect,
        patterns: &[Rc<Regex>],
    ) -> Result<Condition, RunError> {
        let times = self.plan().times;
        let equals =
            expect.equals.as_ref().map(|text| text.render(&self.testbed.logs.scope_of(step)));
        // A count that is right now may be about to grow.
        let usual_hold = if expect.count.is_some() { times.settle } else { 0 };
        Ok(Condition {
            status: expect.status,
            matches: patterns.iter().map(|pattern| pattern.to_string()).collect(),
            equals: equals.transpose()?,
            count: expect.count,
            hold: expect.hold.map_or(usual_hold, Time::micros),
            timeout: step.spec.timeout.map_or(times.timeout, Time::micros),
            rules: RULES,
        })
    }
}
