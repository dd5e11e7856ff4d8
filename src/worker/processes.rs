//! Workers that are processes: starts them, gives them values by a restart, and ends them.

use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use regex::Regex;

use super::Workers;
use super::actions::Actors;
use super::answers::Answers;
use super::inject::Unanswered;
use crate::action::ACTION_TIME;
use crate::config::scenario::{Launch, Settings};
use crate::deploy::Readiness;
use crate::deploy::instance::Instance;
use crate::follow::{Found, Reader};
use crate::template::scope::{Holders, Holdings};
use crate::verdict::Text;
use crate::verdict::event::{Event, RunError, Values};

/// Why a process would not start with its values.
struct Refusal {
    reason: String,
    /// The one that it objects to, if it says.
    resource: Option<Text>,
}

struct RefusalWatch {
    patterns: Vec<Rc<Regex>>,
    found: Option<Refusal>,
}

impl Workers {
    /// Starts the process of each of `names`, with what that worker holds.
    pub(crate) async fn start(
        &self,
        names: &[Text],
        launch: &Launch,
        limit: Option<Duration>,
    ) -> Result<(), RunError> {
        let start = async |worker: &Text| {
            if self.process(worker).is_some_and(|it| !it.has_ended()) {
                return Err(RunError::new(format!("{worker} is running already")));
            }
            let readiness = self.launch(worker, self.held(worker), &launch.set)?;
            match launch.ready {
                true => self
                    .deployment
                    .await_ready(readiness, limit)
                    .await
                    .map_err(|it| it.during(worker)),
                false => Ok(()),
            }
        };
        stream::iter(names)
            .map(Ok)
            .try_for_each_concurrent(self.target().concurrency(), &start)
            .await
    }

    /// Reports `holdings` by starting the worker's process again. What it refuses is taken out, and
    /// it is started with the rest.
    pub(super) async fn restart_with(
        &self,
        (worker, patience): (&Text, Option<Duration>),
        holdings: &mut Holdings,
        answers: &mut Answers,
    ) -> Result<(), Unanswered> {
        let none = Settings::new();
        // A worker that has had nothing accepted yet has nothing to go back to.
        while !holdings.values.is_empty() || self.is_known(worker) {
            self.end_process(worker).await;
            let moment = self.events.time(Instant::now());
            answers.sent.extend(holdings.values.keys().map(|name| (name.clone(), moment)));
            let readiness = self.launch(worker, holdings.after(), &none)?;
            let instance = readiness.instance.clone();
            let Some(Refusal { reason, resource }) =
                self.ready_or_refusal(readiness, patience).await?
            else {
                return Ok(self.join_once(worker, &holdings.after()).await?);
            };
            if holdings.values.is_empty() {
                let error = format!("{worker} refuses the values that it had before: {reason}");
                return Err(RunError::new(error).into());
            }
            self.events.record(Event::ExitExpected { instance: instance.name.clone() });
            self.end_process(worker).await;
            let resource = resource.filter(|name| holdings.values.contains_key(name));
            let refused =
                holdings.values.extract_if(.., |name, _| resource.iter().all(|it| it == name));
            let reason = self.deployment.secrets().excerpt(&reason, "");
            answers.rejected.extend(refused.map(|(name, _)| (name, reason.clone())));
        }
        Ok(())
    }

    /// The `leave` actions up to the last that is for the process come before its end.
    pub(super) async fn leave_with_processes(&self, names: &[Text]) -> Result<(), RunError> {
        let (target, leave) = (self.target(), &self.target().worker.leave);
        let is_own = |action| target.addressee(action, None).is_some_and(|it| target.is_worker(it));
        let (before, after) =
            leave.split_at(leave.iter().rposition(is_own).map_or(0, |last| last + 1));
        let known = Vec::from_iter(names.iter().filter(|name| self.is_known(name)).cloned());
        // An action that names no worker would be carried out even for none.
        let [before, after] = [before, after].map(|it| if known.is_empty() { &[][..] } else { it });
        let told = self.act(before, &known, ACTION_TIME).await;
        join_all(names.iter().map(|name| self.end_process(name))).await;
        told?;
        self.act(after, &known, ACTION_TIME).await
    }

    fn process(&self, worker: &str) -> Option<Rc<Instance>> {
        self.deployment.registry.of_worker(worker)
    }

    async fn end_process(&self, worker: &str) {
        if let Some(instance) = self.process(worker) {
            self.deployment.end(&instance).await;
        }
    }

    /// The process keeps the variables that steps have `set` for it, until its worker leaves.
    fn launch(&self, worker: &Text, held: Values, set: &Settings) -> Result<Readiness, RunError> {
        let earlier = self.process(worker).filter(|_| self.is_known(worker));
        let mut settings = earlier.map(|it| self.deployment.settings_of(&it)).unwrap_or_default();
        settings.extend(set.clone());
        self.reserve_ports(worker)?;
        let scope = self.deployment.scope().with_worker(worker, &Holdings::at_rest(held));
        self.deployment.start_worker(worker, &self.with_variables(&scope, worker), settings)
    }

    async fn join_once(&self, worker: &Text, held: &Values) -> Result<(), RunError> {
        if self.is_known(worker) {
            return Ok(());
        }
        let actors = Actors { values: Some(held), ..self.actors(std::slice::from_ref(worker)) };
        self.make_known(actors).await.map_err(|error| error.during("worker join failed"))
    }

    /// Waits until a new process is ready, or logs a line that the `refused` of a `ready` action matches.
    async fn ready_or_refusal(
        &self,
        readiness: Readiness,
        patience: Option<Duration>,
    ) -> Result<Option<Refusal>, Unanswered> {
        let instance = readiness.instance.clone();
        let ready = self.target().worker.process.iter().flat_map(|process| process.ready.iter());
        let patterns =
            ready.filter_map(|it| Some(it.patterns.refused.as_ref()?.compile(&instance.scope)));
        let patterns = patterns.collect::<Result<_, _>>().map_err(RunError::from)?;
        let watch = instance.log.attach(RefusalWatch { patterns, found: None });
        let mut news = instance.log.news();
        let refused =
            async { while watch.borrow().found.is_none() && news.changed().await.is_ok() {} };
        let ready = tokio::select! {
            ready = self.deployment.await_ready(readiness, patience) => ready,
            () = refused => Ok(()),
        };
        instance.log.catch_up().await;
        let refusal = watch.borrow_mut().found.take();
        match ready {
            Err(error) if refusal.is_none() => Err(Unanswered {
                error: error
                    .during(format!("injection did not produce a result for {}", instance.name)),
                may_be_excused: !instance.processes.is_dead(),
            }),
            _ => Ok(refusal),
        }
    }
}

impl Reader for RefusalWatch {
    fn found(&mut self, found: &Found<'_>) {
        let (Found::Lines(block) | Found::Unfinished(block), None) = (found, &self.found) else {
            return;
        };
        self.found = self.patterns.iter().find_map(|pattern| {
            let (_, line) = block.matching(pattern).next()?;
            let groups = pattern.captures(line)?;
            let group = |name| groups.name(name).map(|group| group.as_str());
            let reason = group("reason").unwrap_or(line).trim().into();
            Some(Refusal { reason, resource: group("resource").map(Text::from) })
        });
    }
}
