//! Does one thing within its time limit: a command, a request, a line, a signal, a wait.
//!
//! Every action of a run goes through [`Executor::perform`], and gives a [`Reply`].

pub(crate) mod backoff;
pub(crate) mod command;
pub(crate) mod console;
pub(crate) mod http;
mod log_reply;
pub(crate) mod reply;
pub(crate) mod reply_budget;
pub(crate) mod stream;
mod throttle;
mod trust;

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use nix::sys::signal::Signal;

use self::command::Launcher;
use self::console::{Console, SharedConsole};
use self::http::Endpoint;
use self::log_reply::LineWait;
use self::reply::{Reply, ReplyKind};
use crate::config::action::Action;
use crate::config::file::is_inside;
use crate::follow::Log;
use crate::plan::call::{Call, Work};
use crate::source::InputError;
use crate::template::scope::Scope;
use crate::verdict::Text;
use crate::verdict::event::RunError;

/// How long an action may take that gives no `timeout`.
pub(crate) const ACTION_TIME: Duration = Duration::from_secs(60);

/// The same for an action that is repeated, such as a poll.
pub(crate) const TRY_TIME: Duration = Duration::from_secs(10);

/// The most bytes in a reply, and in all that are in flight together.
pub(crate) const REPLY_LIMIT: usize = 256 << 20;

/// What an action needs of the instance that it is for.
pub(crate) trait Recipient {
    fn name(&self) -> &str;

    fn log(&self) -> &Log;

    fn endpoint(&self) -> Option<&Endpoint>;

    fn signal_for_action(&self, signal: Signal) -> Result<(), String>;

    /// Waits for its end, and says how it ended.
    fn exit_status(&self) -> LocalBoxFuture<'_, String>;

    /// Call this before a request, and await it after the reply. It fails if another instance
    /// at the same address may have answered.
    fn confirm_reply(&self) -> LocalBoxFuture<'_, Result<(), String>>;
}

/// Carries out the actions of one run.
pub(crate) struct Executor {
    pub(crate) launcher: Rc<Launcher>,
    /// The target's `terminals`, by name.
    pub(crate) consoles: HashMap<String, SharedConsole>,
}

/// An action that is filled in and addressed. A `log` action is listening already.
pub(crate) struct PreparedAction {
    pub(crate) call: Call,
    instance: Option<Rc<dyn Recipient>>,
    /// The one worker that it is carried out for.
    pub(crate) worker: Option<Text>,
    console: Option<Rc<Console>>,
    listening: Option<LineWait>,
    /// An `expect` asks for status 429, so that status is an answer and no reason to wait.
    pub(crate) wants_429: bool,
    /// When the request that got the reply was sent, if a 429 had held it back.
    pub(crate) held_until: Cell<Option<Instant>>,
    /// When its turn came at a terminal that others use too.
    turn_came: Cell<Option<Instant>>,
}

/// Says of each new batch of whole lines whether the reply is now complete.
pub(crate) type Complete<'a> = &'a mut dyn FnMut(&str) -> bool;

impl Executor {
    /// Carries `prepared` out, within its own `timeout` or else `usual`.
    pub(crate) async fn perform(&self, prepared: &PreparedAction, usual: Duration) -> Reply {
        let patterns = &prepared.call.patterns;
        let mut logged = String::new();
        self.perform_until(prepared, usual, &mut |lines| {
            // A pattern may span lines that the component logs one by one.
            if matches!(prepared.call.work, Work::Signal(_)) {
                logged.push_str(lines);
                return patterns.all().any(|pattern| reply::has_match(&logged, pattern));
            }
            patterns.all().any(|pattern| reply::has_match(lines, pattern))
        })
        .await
    }

    /// As [`Executor::perform`], where `complete` says when a `send` or `signal` has its reply.
    pub(crate) async fn perform_until(
        &self,
        prepared: &PreparedAction,
        usual: Duration,
        complete: Complete<'_>,
    ) -> Reply {
        let call = &prepared.call;
        let limit = call.timeout.unwrap_or(usual);
        let complete = call.patterns.ok.is_some().then_some(complete);
        let budget = &self.launcher.reply_budget;
        let reply = match (&call.work, prepared.instance.as_deref()) {
            (Work::Run(program), _) => self.launcher.run(program, limit).await,
            (Work::Write { path, text }, _) => self.write(path, text),
            (Work::Send { lines, to: None }, _) if let Some(console) = &prepared.console => {
                console.send(lines, complete, limit).await
            }
            (Work::Send { lines, to: Some(name) }, _)
                if let Some(console) = self.consoles.get(name) =>
            {
                console.send(lines, complete, limit, &prepared.turn_came).await
            }
            (Work::Http(request), Some(instance)) if let Some(endpoint) = instance.endpoint() => {
                let confirmation = instance.confirm_reply();
                match endpoint.send(request, prepared, limit, budget).await {
                    reply if reply.is_complete() => {
                        confirmation.await.map_or_else(Reply::prevented, |()| reply)
                    }
                    reply => reply,
                }
            }
            (Work::Signal(signal), Some(instance)) => {
                log_reply::signal(instance, *signal, complete, limit, budget).await
            }
            (Work::Log, Some(instance)) if let Some(listening) = &prepared.listening => {
                listening.reply(instance, limit).await
            }
            _ => Reply::failed("there is no component or terminal to take it"),
        };
        reply.with_secrets(&self.launcher.secrets)
    }

    /// Carries out a prepared action that must succeed.
    pub(crate) async fn succeed(
        &self,
        prepared: &PreparedAction,
        usual: Duration,
    ) -> Result<Reply, RunError> {
        let reply = self.perform(prepared, usual).await;
        match reply.kind(&prepared.call.patterns) {
            ReplyKind::Good => Ok(reply),
            kind => Err(reply.error(&prepared.call, &kind)),
        }
    }

    fn write(&self, path: &str, text: &str) -> Reply {
        let dir = &self.launcher.dir;
        let inside = dir.join(path).strip_prefix(dir).is_ok_and(is_inside);
        if !inside {
            return Reply::failed("the path is outside the run directory");
        }
        command::write_file(&dir.join(path), text)
            .map_or_else(Reply::failed, |()| Reply::done(String::new()))
    }
}

impl PreparedAction {
    /// `None` if its `when` is false.
    pub(crate) fn new(
        action: &Action,
        instance: Option<Rc<dyn Recipient>>,
        scope: &Scope,
    ) -> Result<Option<Self>, RunError> {
        let Some(call) = action.fill(scope)? else {
            return Ok(None);
        };
        let listening = match (&call.work, &instance) {
            (Work::Log, Some(instance)) => {
                Some(LineWait::new(instance.log(), call.patterns.clone()))
            }
            _ => None,
        };
        Ok(Some(Self {
            call,
            instance,
            worker: None,
            console: None,
            listening,
            wants_429: false,
            held_until: Cell::new(None),
            turn_came: Cell::new(None),
        }))
    }

    /// When it was really sent, if it had to wait for that.
    pub(crate) fn sent_late(&self) -> Option<Instant> {
        self.held_until.get().or(self.turn_came.get())
    }

    /// `console` is the terminal that a `send` without `to` goes to.
    pub(crate) fn of_worker(self, worker: Option<&Text>, console: Option<Rc<Console>>) -> Self {
        Self { worker: worker.cloned(), console, ..self }
    }

    /// Makes a `log` pattern that has a group `worker` wait for a line about each of `workers`.
    pub(crate) fn for_each_of<'a>(self, workers: impl IntoIterator<Item = &'a Text>) -> Self {
        if let Some(listening) = &self.listening {
            listening.await_each(workers);
        }
        self
    }
}

impl From<InputError> for RunError {
    fn from(error: InputError) -> Self {
        Self::new(error.message.clone())
            .with_detail(error.to_string().lines().skip(1).map(String::from))
    }
}
