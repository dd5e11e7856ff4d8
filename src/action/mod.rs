//! Does one thing within its time limit: a command, a request, a line, a signal, a wait.
//!
//! Every action of a run goes through [`Executor::perform`], and gives a [`Reply`].

pub(crate) mod backoff;
pub(crate) mod command;
pub(crate) mod console;
pub(crate) mod http;
pub(crate) mod instance;
mod listen;
pub(crate) mod registry;
pub(crate) mod reply;
mod shared_address;
mod throttle;
mod trust;

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use self::command::Launcher;
use self::console::{Console, SharedConsole};
use self::instance::Instance;
use self::listen::Listening;
use self::registry::InstanceRegistry;
use self::reply::{Meaning, Reply};
use crate::config::action::Action;
use crate::config::file::is_inside;
use crate::config::target::Target;
use crate::plan::call::{Call, Work};
use crate::source::InputError;
use crate::template::scope::Scope;
use crate::verdict::event::{Event, RunError};
use crate::verdict::{Micros, Text};

/// How long an action may take that gives no `timeout`.
pub(crate) const ACTION_TIME: Duration = Duration::from_secs(60);

/// The same for one that is tried again and again.
pub(crate) const TRY_TIME: Duration = Duration::from_secs(10);

/// The most bytes in a reply.
pub(crate) const REPLY_LIMIT: usize = 256 << 20;

/// Where the parts of a run report what happens.
pub(crate) trait EventSink {
    fn record(&self, event: Event);

    /// `moment` as the history counts it.
    fn time(&self, moment: Instant) -> Micros;

    fn note(&self, message: String) {
        self.record(Event::Noted { message });
    }
}

/// What actions need of a deployment.
pub(crate) struct Executor {
    pub(crate) target: Rc<Target>,
    pub(crate) launcher: Rc<Launcher>,
    pub(crate) registry: InstanceRegistry,
    pub(crate) consoles: HashMap<String, SharedConsole>,
}

/// An action that is filled in and addressed. A `log` action is listening already.
pub(crate) struct PreparedAction {
    pub(crate) call: Call,
    instance: Option<Rc<Instance>>,
    console: Option<Rc<Console>>,
    listening: Option<Listening>,
    /// A 429 is the very answer that is looked for, and no reason to wait.
    pub(crate) wants_429: bool,
    /// When the request that got the reply was sent, if a 429 had held it back.
    pub(crate) held_until: Cell<Option<Instant>>,
}

/// Says of each new batch of whole lines whether the reply is now complete.
pub(crate) type Complete<'a> = &'a mut dyn FnMut(&str) -> bool;

impl Executor {
    /// Prepares `action` for the component that it names; `None` if its `when` is false.
    pub(crate) fn errand(
        &self,
        action: &Action,
        scope: &Scope,
    ) -> Result<Option<PreparedAction>, RunError> {
        let instance = self.target.addressee(action, None).map(|name| self.registry.find(name));
        PreparedAction::new(action, instance.transpose()?, scope)
    }

    /// Carries `errand` out, within its own `timeout` or else `usual`.
    pub(crate) async fn perform(&self, errand: &PreparedAction, usual: Duration) -> Reply {
        let patterns = &errand.call.patterns;
        self.perform_until(errand, usual, &mut |lines| {
            patterns.all().any(|pattern| reply::holds(lines, pattern))
        })
        .await
    }

    /// As [`Executor::perform`], where `complete` says when a `send` or `signal` has its reply.
    pub(crate) async fn perform_until(
        &self,
        errand: &PreparedAction,
        usual: Duration,
        complete: Complete<'_>,
    ) -> Reply {
        let call = &errand.call;
        let limit = call.timeout.unwrap_or(usual);
        let complete = call.patterns.ok.is_some().then_some(complete);
        match (&call.work, &errand.instance) {
            (Work::Run(program), _) => self.launcher.run(program, limit).await,
            (Work::Write { path, text }, _) => self.write(path, text),
            (Work::Send { lines, to: None }, _) if let Some(console) = &errand.console => {
                console.send(lines, complete, limit).await
            }
            (Work::Send { lines, to: Some(name) }, _)
                if let Some(console) = self.consoles.get(name) =>
            {
                console.send(lines, complete, limit).await
            }
            (Work::Http(request), Some(instance)) if let Some(endpoint) = &instance.endpoint => {
                let rivals = shared_address::rivals(&self.registry, instance, endpoint);
                let reply = endpoint.send(request, errand, limit).await;
                if !reply.is_complete() {
                    return reply;
                }
                let checked = shared_address::check(instance, endpoint, &rivals).await;
                checked.map_or_else(Reply::prevented, |()| reply)
            }
            (Work::Signal(signal), Some(instance)) => {
                listen::signal(instance, *signal, complete, limit).await
            }
            (Work::Log, Some(instance)) if let Some(listening) = &errand.listening => {
                listening.reply(instance, limit).await
            }
            _ => Reply::failed("there is no component or terminal to take it"),
        }
    }

    /// Carries out an errand that must succeed.
    pub(crate) async fn succeed(
        &self,
        errand: &PreparedAction,
        usual: Duration,
    ) -> Result<Reply, RunError> {
        let reply = self.perform(errand, usual).await;
        match reply.meaning(&errand.call.patterns) {
            Meaning::Good => Ok(reply),
            meaning => Err(reply.error(&errand.call, &meaning)),
        }
    }

    /// Reads every log up to now.
    pub(crate) async fn catch_up(&self) {
        for instance in self.registry.all() {
            instance.log.catch_up().await;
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
    pub(crate) fn new(
        action: &Action,
        instance: Option<Rc<Instance>>,
        scope: &Scope,
    ) -> Result<Option<Self>, RunError> {
        let Some(call) = action.fill(scope)? else {
            return Ok(None);
        };
        let listening = match (&call.work, &instance) {
            (Work::Log, Some(instance)) => {
                Some(Listening::new(&instance.log, call.patterns.clone()))
            }
            _ => None,
        };
        Ok(Some(Self {
            call,
            instance,
            console: None,
            listening,
            wants_429: false,
            held_until: Cell::new(None),
        }))
    }

    /// Names the terminal that a `send` without `to` goes to.
    pub(crate) fn on_console(self, console: Option<Rc<Console>>) -> Self {
        Self { console, ..self }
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
