//! A probe of several actions, which makes something, waits for the answer and clears it away.

use std::rc::Rc;
use std::time::Instant;

use crate::action::backoff::Backoff;
use crate::action::reply::{Reply, ReplyKind};
use crate::action::{Executor, PreparedAction, TRY_TIME};
use crate::clock;
use crate::deploy::Deployment;

pub(super) struct Sequence {
    pub(super) before: Vec<PreparedAction>,
    pub(super) answering: PreparedAction,
    pub(super) after: Vec<PreparedAction>,
}

impl Sequence {
    /// Gives the reply that decides, with its action. If the caller stops waiting, the actions
    /// still go on, since what a probe leaves behind would take the room of the next one.
    pub(super) async fn perform(
        self,
        deployment: &Rc<Deployment>,
    ) -> Option<(PreparedAction, Reply)> {
        let (running, deployment) =
            (deployment.probes.clone().read_owned().await, deployment.clone());
        let task = tokio::task::spawn_local(async move {
            let _running = running;
            self.perform_all(&deployment.executor).await
        });
        task.await.ok()
    }

    async fn perform_all(self, executor: &Executor) -> (PreparedAction, Reply) {
        let decisive = match first_not_good(self.before, executor).await {
            Some(decisive) => decisive,
            None => {
                let reply = await_answer(&self.answering, executor).await;
                (self.answering, reply)
            }
        };
        let is_answer =
            matches!(kind(&decisive.0, &decisive.1), ReplyKind::Good | ReplyKind::Refused(_));
        let mut failed = None;
        for action in self.after {
            failed = failed.or(first_not_good(vec![action], executor).await);
        }
        failed.filter(|_| is_answer).unwrap_or(decisive)
    }
}

async fn first_not_good(
    actions: Vec<PreparedAction>,
    executor: &Executor,
) -> Option<(PreparedAction, Reply)> {
    for action in actions {
        let reply = executor.perform(&action, TRY_TIME).await;
        if kind(&action, &reply) != ReplyKind::Good {
            return Some((action, reply));
        }
    }
    None
}

/// Repeats `action` while it succeeds with a reply that is neither a yes nor a no.
async fn await_answer(action: &PreparedAction, executor: &Executor) -> Reply {
    let (began, limit) = (Instant::now(), action.call.timeout.unwrap_or(TRY_TIME));
    loop {
        let reply = executor.perform(action, TRY_TIME).await;
        if reply.failure().is_some() || !matches!(kind(action, &reply), ReplyKind::Bad(_)) {
            return reply;
        }
        if clock::elapsed(began) >= limit {
            return reply.unanswered(limit);
        }
        Backoff::Usual.sleep(began).await;
    }
}

fn kind(action: &PreparedAction, reply: &Reply) -> ReplyKind {
    reply.kind(&action.call.patterns)
}
