//! Keeps a layer's stream open, and copies its lines to a file that is read like a log.

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::tail::Tail;
use crate::action::backoff::Backoff;
use crate::action::command::append;
use crate::action::reply::{Reply, ReplyKind, has_match};
use crate::action::{PreparedAction, Recipient};
use crate::config::layer::Layer;
use crate::deploy::directory::LOGS;
use crate::deploy::{Deployment, EventSink};
use crate::follow::{LINE_LIMIT, Log, clean};
use crate::verdict::Text;
use crate::verdict::event::{Event, Evidence, Observation, RunError};
use crate::verdict::latency::duration;

/// How many gaps get a note each.
const GAP_NOTES: usize = 5;

/// A stream that breaks sooner than this is not opened again at once.
const STEADY_TIME: Duration = Duration::from_secs(1);

/// What a stream sends up to its first pause of this length is the state from before it was opened.
const QUIET_TIME: Duration = Duration::from_millis(250);

/// The same for a stream that never pauses so long.
const LONGEST_START: Duration = Duration::from_secs(2);

/// How often a stream that keeps sending is given time to pause, before it counts as read.
const DRAIN_ROUNDS: usize = 8;

pub(crate) struct Stream {
    layer: Text,
    path: PathBuf,
    pub(crate) log: Log,
    pub(crate) tail: Rc<RefCell<Tail>>,
    events: Rc<dyn EventSink>,
    /// Why it is not open. `None` while it is.
    failure: watch::Sender<Option<Evidence>>,
    /// The one that it was last opened on.
    instance: RefCell<Option<Text>>,
    openings: Cell<usize>,
    /// When it was opened, until it has been given time to tell the state of before.
    opened_at: Cell<Option<Instant>>,
    last_piece_at: Cell<Instant>,
    /// When it last broke, and why.
    last_break: RefCell<(Instant, String)>,
}

impl Stream {
    pub(crate) fn new(
        layer: &Text,
        tail: Tail,
        deployment: &Deployment,
        events: Rc<dyn EventSink>,
    ) -> Self {
        let path = deployment.dir().join(LOGS).join(format!("{layer}.stream"));
        let log = deployment.follow_file(path.clone());
        let failure = Evidence { source: layer.clone(), text: "it is not open yet".into() };
        Self {
            layer: layer.clone(),
            path,
            tail: log.attach(tail),
            log,
            events,
            failure: watch::Sender::new(Some(failure)),
            instance: RefCell::default(),
            openings: Cell::new(0),
            opened_at: Cell::new(None),
            last_piece_at: Cell::new(Instant::now()),
            last_break: RefCell::new((Instant::now(), String::new())),
        }
    }

    pub(crate) fn failure(&self) -> Option<Evidence> {
        self.failure.borrow().clone()
    }

    /// Waits until it is open, and has paused since. It may begin with the state so far, which must
    /// not be taken for the answer to an injection.
    pub(crate) async fn opened(&self) {
        let _ = self.failure.subscribe().wait_for(Option::is_none).await;
        while let Some(opened_at) = self.opened_at.get() {
            let quiet_at = opened_at.max(self.last_piece_at.get()) + QUIET_TIME;
            match quiet_at.min(opened_at + LONGEST_START).checked_duration_since(Instant::now()) {
                Some(rest) => tokio::time::sleep(rest).await,
                None => self.opened_at.set(None),
            }
            self.catch_up().await;
        }
    }

    /// Reads all that had come when it was called. No call tells what a connection has yet to hand
    /// over, so this lets the runtime poll until two rounds in a row bring nothing.
    pub(crate) async fn catch_up(&self) {
        for _ in 0..DRAIN_ROUNDS {
            let before = self.last_piece_at.get();
            for _ in 0..2 {
                tokio::time::sleep(Duration::from_micros(1)).await;
            }
            if self.last_piece_at.get() == before {
                break;
            }
        }
        self.log.catch_up().await;
    }

    /// Opens it again whenever it breaks. It ends only with an error of the run.
    pub(crate) async fn keep_open(&self, layer: &Layer, deployment: &Deployment) -> RunError {
        let mut unsteady_since = Instant::now();
        loop {
            let began = Instant::now();
            let failure = match self.read_once(layer, deployment).await {
                Ok(failure) => failure,
                Err(error) => return error.during(format!("the stream of {} failed", self.layer)),
            };
            let why = failure.text.lines().next().unwrap_or_default().to_owned();
            if self.failure.send_replace(Some(failure)).is_none() {
                self.last_break.replace((Instant::now(), why));
                self.record_state();
                if began.elapsed() > STEADY_TIME {
                    unsteady_since = Instant::now();
                }
            }
            Backoff::Usual.sleep(unsteady_since).await;
        }
    }

    /// Opens it, reads it until it breaks, and says why it did.
    async fn read_once(
        &self,
        layer: &Layer,
        deployment: &Deployment,
    ) -> Result<Evidence, RunError> {
        let component = layer.component(deployment.target());
        let instance = match component.map(|name| deployment.registry.find(name)).transpose() {
            Ok(instance) => instance.map(|instance| instance as Rc<dyn Recipient>),
            Err(error) => {
                return Ok(Evidence { source: self.layer.clone(), text: error.message.into() });
            }
        };
        self.instance.replace(instance.as_ref().map(|instance| instance.name().into()));
        let prepare = |action| PreparedAction::new(action, instance, &deployment.scope());
        let prepared = layer.observer.action().map(prepare).transpose()?.flatten();
        let prepared = prepared.ok_or_else(|| RunError::new("its `when` is false"))?;
        let call = &prepared.call;
        let reply = self.copy(&prepared, deployment).await?.with_secrets(deployment.secrets());
        match reply.kind(&call.patterns) {
            kind @ ReplyKind::Fatal(_) => Err(reply.error(call, &kind)),
            kind => Ok(Evidence {
                source: reply.excerpt(&call.to_string(), "").into(),
                text: reply.excerpt(format!("{}\n{}", kind.why(), reply.all()).trim(), "").into(),
            }),
        }
    }

    /// Gives the reply with which it ends. A last line that is cut short is dropped.
    async fn copy(
        &self,
        prepared: &PreparedAction,
        deployment: &Deployment,
    ) -> Result<Reply, RunError> {
        let mut reply = match deployment.executor.open(prepared).await {
            Ok(reply) => reply,
            Err(reply) => return Ok(reply),
        };
        let (patterns, mut bytes) = (&prepared.call.patterns, Vec::new());
        match &patterns.ok {
            None => self.begin_opening(),
            // Why it broke before says more.
            Some(_) if self.openings.get() > 0 => {}
            Some(ok) => self.failure.send_modify(|failure| {
                let text = format!("no line of it has matched `{ok}` yet");
                failure
                    .iter_mut()
                    .for_each(|it| it.text = deployment.secrets().excerpt(&text, "").into());
            }),
        }
        loop {
            match reply.next().await {
                Ok(piece) => bytes.extend(piece),
                Err(end) => return Ok(end),
            }
            self.last_piece_at.set(Instant::now());
            // The log makes a note of a line that is too long.
            let whole = memchr::memrchr(b'\n', &bytes).map(|newline| newline + 1);
            let Some(length) = whole.or((bytes.len() > LINE_LIMIT).then_some(bytes.len())) else {
                continue;
            };
            let lines = Vec::from_iter(bytes.drain(..length));
            let written = append(&self.path).and_then(|mut file| file.write_all(&lines));
            written.map_err(|error| RunError::cannot_write(&self.path, &error))?;
            let text = clean(&lines);
            if patterns.fatal.iter().any(|fatal| has_match(&text, fatal)) {
                return Ok(Reply::done(text.into_owned()));
            }
            if self.failure.borrow().is_some() && patterns.ok.iter().any(|ok| has_match(&text, ok))
            {
                self.begin_opening();
            }
            if self.failure.borrow().is_none() {
                self.log.catch_up().await;
            }
        }
    }

    fn begin_opening(&self) {
        let earlier = self.openings.replace(self.openings.get() + 1);
        self.tail.borrow_mut().reopen(self.instance.borrow().clone(), earlier + 1);
        self.opened_at.set(Some(Instant::now()));
        self.failure.send_replace(None);
        if (1..=GAP_NOTES).contains(&earlier) {
            let (broke_at, why) = &*self.last_break.borrow();
            let gap = self.events.time(Instant::now()) - self.events.time(*broke_at);
            self.events.note(format!(
                "the stream of {} was broken for {}: {why}",
                self.layer,
                duration(gap)
            ));
        }
        self.record_state();
    }

    fn record_state(&self) {
        self.events.record(Event::Looked(Observation {
            layer: self.layer.clone(),
            instance: self.instance.borrow().clone(),
            began: self.events.time(Instant::now()),
            failed: self.failure(),
            ..Observation::default()
        }));
    }
}
