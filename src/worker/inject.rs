//! Reports each worker's values, once.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::Workers;
use super::actions::calls;
use super::answers::{Answers, completion};
use super::late_replies::OwedReply;
use crate::action::reply::ReplyKind;
use crate::action::{ACTION_TIME, PreparedAction};
use crate::config::action::{Action, ActionKind};
use crate::template::scope::{Holdings, Scope};
use crate::verdict::Text;
use crate::verdict::event::{Change, Event, RunError, SendTimes};

/// The prepared actions of a `log` action, by what each waits for.
type Listening = HashMap<String, PreparedAction>;

/// How one injection is sent.
pub(crate) struct Sending<'a> {
    pub(crate) must_refuse: &'a [Text],
    /// With `may_fail`: how long to wait for each answer, whose lack is then no error.
    pub(crate) patience: Option<Duration>,
}

/// Why an injection has no answer.
pub(super) struct Unanswered {
    pub(super) error: RunError,
    /// The action was carried out, and its reply was not fatal.
    pub(super) may_be_excused: bool,
}

impl From<RunError> for Unanswered {
    fn from(error: RunError) -> Self {
        Self { error, may_be_excused: false }
    }
}

impl Workers {
    /// Injects `changes` and records each answer. Nothing is ever sent twice.
    pub(crate) async fn inject(
        &self,
        changes: &[Change],
        sending: &Sending<'_>,
    ) -> Result<(), RunError> {
        let names: Vec<_> = changes.iter().map(|change| change.worker.clone()).collect();
        let scope = &self.actors(&names).scope;
        let at_once = self.target().concurrency();
        stream::iter(changes)
            .map(Ok)
            .try_for_each_concurrent(at_once, |change| self.inject_one(change, sending, scope))
            .await
    }

    async fn inject_one(
        &self,
        change: &Change,
        Sending { must_refuse, patience }: &Sending<'_>,
        scope: &Scope,
    ) -> Result<(), RunError> {
        let worker = &change.worker;
        let mut holdings = Holdings { values: change.values.clone(), before: self.held(worker) };
        let mut answers = Answers::default();
        let sent = match self.target().worker.injects_by_restart() {
            true => self.restart_with((worker, *patience), &mut holdings, &mut answers).await,
            false => self.send_all((worker, *patience), &mut holdings, scope, &mut answers).await,
        };
        // With `may_fail`, a later action may be the one that would have made the others count.
        if sent.is_err() && (answers.unanswered.is_empty() || patience.is_some()) {
            answers.unanswered = holdings.values.keys().cloned().collect();
        }
        if let Some(member) = self.members.borrow_mut().get_mut(worker) {
            member.held = holdings.after();
            let refused = must_refuse.iter().filter(|name| answers.rejected.contains_key(*name));
            member.leftovers.extend(refused.chain(&answers.unanswered).cloned());
        }
        let Answers { rejected, unanswered, sent: mut later } = answers;
        let times = later.values().copied().min().map(|first| {
            later.retain(|_, moment| *moment > first);
            SendTimes { first, later }
        });
        let worker = worker.clone();
        self.events.record(Event::Answered { worker, rejected, unanswered, sent: times });
        match sent {
            Err(Unanswered { may_be_excused: true, .. }) if patience.is_some() => Ok(()),
            sent => sent.map_err(|unanswered| unanswered.error),
        }
    }

    /// Carries out the `inject` actions. What one has had rejected is taken out of `holdings`,
    /// so that the next does not send it.
    async fn send_all(
        &self,
        (worker, patience): (&Text, Option<Duration>),
        holdings: &mut Holdings,
        scope: &Scope,
        answers: &mut Answers,
    ) -> Result<(), Unanswered> {
        let actions = &self.target().worker.inject;
        // A line may be written as soon as the action before it starts, so all listen from here.
        let mut listening = Vec::new();
        for action in actions.iter() {
            listening.push(self.listen(action, worker, holdings, scope).await?);
        }
        let mut any_sent = false;
        for (action, listening) in actions.iter().zip(&listening) {
            if holdings.values.is_empty() {
                break;
            }
            let sent =
                self.send(action, listening, (worker, patience), holdings, scope, answers).await;
            holdings.values.retain(|name, _| !answers.rejected.contains_key(name));
            any_sent |= sent?;
        }
        let unsent = "injection did not produce a result: the `when` of every action is false";
        if any_sent { Ok(()) } else { Err(RunError::new(unsent).into()) }
    }

    async fn listen(
        &self,
        action: &Action,
        worker: &Text,
        holdings: &Holdings,
        scope: &Scope,
    ) -> Result<Listening, RunError> {
        let mut listening = Listening::new();
        if matches!(action.kind, ActionKind::Log) {
            self.deployment.read_logs().await;
            for (scope, _) in calls(action, scope, worker, holdings) {
                let prepared = self.prepare(action, &scope, Some(worker))?;
                listening.extend(prepared.map(|prepared| (prepared.call.to_string(), prepared)));
            }
        }
        Ok(listening)
    }

    /// Carries out one of the `inject` actions, and says whether its `when` let it.
    async fn send(
        &self,
        action: &Action,
        listening: &Listening,
        (worker, patience): (&Text, Option<Duration>),
        holdings: &Holdings,
        scope: &Scope,
        answers: &mut Answers,
    ) -> Result<bool, Unanswered> {
        let mut sent = false;
        for (scope, names) in calls(action, scope, worker, holdings) {
            let Some(mut prepared) = self.prepare(action, &scope, Some(worker))? else {
                continue;
            };
            prepared.call.timeout = prepared.call.timeout.into_iter().chain(patience).min();
            sent = true;
            // A rejection since then may have changed the pattern.
            let prepared = match action.kind {
                ActionKind::Log => listening.get(&prepared.call.to_string()).unwrap_or(&prepared),
                _ => &prepared,
            };
            let patterns = &prepared.call.patterns;
            // With `serial`, the patterns tell a late reply from this one by themselves.
            let may_mix_up = matches!(action.kind, ActionKind::Send { to: None, .. })
                && !action.uses(&["serial"]);
            let mut owed =
                if may_mix_up { self.await_owed(worker, patience).await } else { Vec::new() };
            let begun = Instant::now();
            let reply = self
                .deployment
                .executor
                .perform_until(
                    prepared,
                    patience.unwrap_or(ACTION_TIME),
                    &mut completion(patterns, &names),
                )
                .await;
            let moment = self.events.time(prepared.sent_late().unwrap_or(begun));
            for name in &names {
                answers.sent.entry(name.clone()).or_insert(moment);
            }
            if may_mix_up && !reply.is_complete() {
                owed.push(OwedReply { patterns: patterns.clone(), names: names.clone() });
                self.owe(worker, owed);
            }
            let Answers { rejected, unanswered, .. } = Answers::read(&reply, patterns, &names);
            answers.rejected.extend(rejected);
            if let Some(first) = unanswered.first() {
                let more = if unanswered.len() > 1 {
                    format!(" and {} more", unanswered.len() - 1)
                } else {
                    String::new()
                };
                let why = match reply.kind(patterns) {
                    ReplyKind::Good | ReplyKind::Refused(_) => "the reply does not name it".into(),
                    kind => kind.why().to_owned(),
                };
                let error = RunError::new(format!(
                    "injection did not produce a result for {first}{more}: {why}"
                ));
                // Names that were to be sent one by one after this have no answer either.
                let later = holdings
                    .values
                    .keys()
                    .skip_while(|name| !names.contains(name))
                    .skip(names.len());
                answers.unanswered = unanswered.iter().chain(later).cloned().collect();
                let may_be_excused = !matches!(reply.kind(patterns), ReplyKind::Fatal(_));
                return Err(Unanswered {
                    error: error.with_detail(reply.last_lines()),
                    may_be_excused,
                });
            }
        }
        Ok(sent)
    }
}
