//! The controller's true state: it takes requests, and journals and passes on what they change.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, SystemTime};

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;

use super::Response;
use super::journal::Journal;
use super::view::QueryView;
use crate::sim::change::{ProcessId, State, StateChange};
use crate::sim::config::Mode;
use crate::sim::fault::{Fault, Faults};
use crate::sim::value::{self, Refusal, ResourceValue};
use crate::sim::wire::Revision;
use crate::sim::{daemon, wire};

/// How long a crash waits for a subscriber that does not read.
const FLUSH_LIMIT: Duration = Duration::from_secs(1);

const NOT_JOINED: Response = Response::Failed("host is not joined");

/// What a subscriber's thread is given.
pub(super) enum Feed {
    Text(Arc<str>),
    /// To be dropped once all before it is written.
    Flush(Sender<()>),
}

/// One client's connection.
pub(super) struct Session {
    id: u64,
    host: Option<String>,
}

impl Session {
    pub(super) fn new(id: u64) -> Self {
        Self { id, host: None }
    }
}

pub(super) struct Hub {
    state: State,
    revision: Revision,
    journal: Journal,
    /// The line of the latest change. Only with `torn` does it wait for the next, or for SIGTERM.
    unwritten: Option<Arc<str>>,
    is_torn: bool,
    view: QueryView,
    /// The session that owns each host. A host from the journal has none at first.
    owners: BTreeMap<String, u64>,
    subscribers: Vec<Sender<Feed>>,
    exits: bool,
    had_injection: bool,
}

impl Hub {
    pub(super) fn open(dir: &Path, faults: Faults, mode: Mode) -> io::Result<Self> {
        let (journal, state) = Journal::open(dir)?;
        let start = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        Ok(Self {
            revision: Revision { start, counter: 0 },
            unwritten: None,
            is_torn: faults.has(&Fault::Torn),
            exits: faults.has(&Fault::Exit),
            view: QueryView::new(faults, mode, state.clone()),
            state,
            journal,
            owners: BTreeMap::new(),
            subscribers: Vec::new(),
            had_injection: false,
        })
    }

    pub(super) fn answer(&mut self, session: &mut Session, request: &str) -> Response {
        let words: Vec<&str> = request.split_ascii_whitespace().collect();
        match *words.as_slice() {
            ["join", host, client] => {
                self.join(session, host, client.parse().ok());
                Response::Done("host join ok\n".into())
            }
            ["resume", host, client] => self.resume(session, host, client.parse().ok()),
            ["update", ref pairs @ ..] => self.update(session, pairs),
            ["remove", ref names @ ..] => self.remove(session, names),
            ["leave"] => {
                self.leave(session);
                Response::Done(String::new())
            }
            ["place" | "finish", ..] => match StateChange::parse(request) {
                Some(change) => {
                    self.commit(change);
                    Response::Done("job ok\n".into())
                }
                None => Response::Failed("job rejected"),
            },
            ["value", name, host] => self.view.value(host, name),
            ["all"] => self.view.all(),
            ["refresh"] => self.view.refresh(),
            _ => Response::Failed("unknown request"),
        }
    }

    /// Registers a subscriber, whose feed opens with the state as it is now.
    pub(super) fn subscribe(&mut self) -> Receiver<Feed> {
        let (sender, feed) = mpsc::channel();
        let lines = self.state.changes().map(|change| format!("{change}\n"));
        let text = format!("{}\n{}{}\n", self.revision, lines.collect::<String>(), wire::DONE);
        if sender.send(Feed::Text(text.into())).is_ok() {
            self.subscribers.push(sender);
        }
        feed
    }

    /// Removes the session's host, if it has one.
    pub(super) fn leave(&mut self, session: &mut Session) {
        if let Some(host) = self.host_of(session) {
            self.owners.remove(&host);
            self.commit(StateChange::Leave { host });
        }
        session.host = None;
    }

    /// Removes each host from the journal whose client has ended. True if others have yet to resume.
    pub(super) fn drop_ended_clients(&mut self) -> bool {
        let awaited =
            self.state.clients.iter().filter(|(host, _)| !self.owners.contains_key(*host));
        let (ended, alive): (Vec<_>, Vec<_>) = awaited
            .map(|(host, client)| (host.clone(), Pid::from_raw(*client)))
            .partition(|(_, client)| kill(*client, None) == Err(Errno::ESRCH));
        for (host, _) in ended {
            self.commit(StateChange::Leave { host });
        }
        !alive.is_empty()
    }

    pub(super) fn write_journal(&mut self) {
        if let Some(Err(error)) = self.unwritten.take().map(|line| self.journal.append(&line)) {
            daemon::exit(1, format_args!("cannot write the journal: {error}"));
        }
    }

    /// Whether the time has come for the fault `exit`.
    pub(super) fn must_crash(&self) -> bool {
        self.exits && self.had_injection
    }

    /// Waits until every subscriber has been sent every change.
    pub(super) fn flush(&self) {
        let (waiter, all_dropped) = mpsc::channel();
        for subscriber in &self.subscribers {
            let _ = subscriber.send(Feed::Flush(waiter.clone()));
        }
        drop(waiter);
        let _ = all_dropped.recv_timeout(FLUSH_LIMIT);
    }

    /// The newest client of a name wins: the old one may be dead without our knowing yet.
    fn join(&mut self, session: &mut Session, host: &str, client: Option<ProcessId>) {
        self.leave(session);
        if self.state.hosts.contains_key(host) {
            self.commit(StateChange::Leave { host: host.into() });
        }
        self.commit(StateChange::Join { host: host.into(), client });
        self.bind(session, host);
    }

    /// Takes back a client that joined an earlier controller.
    fn resume(&mut self, session: &mut Session, host: &str, client: Option<ProcessId>) -> Response {
        if self.owners.contains_key(host) {
            return NOT_JOINED;
        }
        if !self.state.hosts.contains_key(host) {
            self.commit(StateChange::Join { host: host.into(), client });
        }
        self.bind(session, host);
        Response::Done(String::new())
    }

    fn bind(&mut self, session: &mut Session, host: &str) {
        self.owners.insert(host.into(), session.id);
        session.host = Some(host.into());
    }

    fn host_of(&self, session: &Session) -> Option<String> {
        let host = session.host.clone();
        host.filter(|host| self.owners.get(host) == Some(&session.id))
    }

    fn update(&mut self, session: &Session, pairs: &[&str]) -> Response {
        let Some(host) = self.host_of(session) else {
            return NOT_JOINED;
        };
        let (mut lines, mut values) = (String::new(), Vec::new());
        for &[name, text] in pairs.as_chunks().0 {
            let taken =
                ResourceValue::parse(name, text).map(|value| values.push((name.into(), value)));
            lines += &result_line(name, taken.err());
        }
        if !values.is_empty() {
            self.had_injection = true;
            self.commit(StateChange::Update { host, values });
        }
        Response::Done(lines)
    }

    fn remove(&mut self, session: &Session, asked: &[&str]) -> Response {
        let Some(host) = self.host_of(session) else {
            return NOT_JOINED;
        };
        let (mut lines, mut names) = (String::new(), Vec::new());
        for &name in asked {
            let refusal = (!value::is_known(name)).then_some(Refusal::UnknownResource);
            if refusal.is_none() {
                names.push(name.into());
            }
            lines += &result_line(name, refusal);
        }
        if !names.is_empty() {
            self.commit(StateChange::Remove { host, names });
        }
        Response::Done(lines)
    }

    fn commit(&mut self, change: StateChange) {
        let line: Arc<str> = format!("{change}\n").into();
        self.write_journal();
        self.unwritten = Some(Arc::clone(&line));
        if !self.is_torn {
            self.write_journal();
        }
        self.revision.counter += 1;
        let is_listening = |feed: &Sender<Feed>| feed.send(Feed::Text(Arc::clone(&line))).is_ok();
        self.subscribers.retain(is_listening);
        self.view.receive(change.clone());
        self.state.apply(change);
    }
}

fn result_line(name: &str, refusal: Option<Refusal>) -> String {
    let result = match refusal {
        None => "accepted",
        Some(Refusal::UnknownResource) => "rejected: unknown resource",
        Some(Refusal::ValueMismatch) => "rejected: value mismatch",
    };
    format!("{name}: {result}\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::fault::SimLayer;

    fn open(dir: &Path, spec: &str) -> Hub {
        let faults = Faults::parse(spec, SimLayer::Controller).unwrap();
        Hub::open(dir, faults, Mode::Eager).unwrap()
    }

    /// Without the revision.
    fn sent(feed: &Receiver<Feed>) -> String {
        let texts = feed.try_iter().map(|item| match item {
            Feed::Text(text) => text.to_string(),
            Feed::Flush(_) => String::new(),
        });
        texts.collect::<String>().split_once('\n').unwrap().1.into()
    }

    #[test]
    fn a_fault_spoils_queries_but_not_what_is_passed_on() {
        let dir = tempfile::tempdir().unwrap();
        let mut hub = open(dir.path(), "controller:corrupt:mem");
        let (feed, worker) = (hub.subscribe(), &mut Session::new(1));
        hub.answer(worker, "join a 7");
        assert_eq!(
            hub.answer(worker, "update mem 1e1 io x nosuch 1"),
            Response::Done(
                "mem: accepted\nio: rejected: value mismatch\nnosuch: rejected: unknown resource\n"
                    .into()
            )
        );
        assert_eq!(sent(&feed), ".\njoin a 7\nupdate a mem 10\n");
        assert_eq!(
            hub.answer(worker, "value mem a"),
            Response::Done("resource mem@a:\n  value: 110.000000 (110.00 B)\n".into())
        );
    }

    #[test]
    fn a_host_resumes_with_its_values_after_a_restart() {
        let dir = tempfile::tempdir().unwrap();
        let (mut hub, worker) = (open(dir.path(), ""), &mut Session::new(1));
        hub.answer(worker, "join a 7");
        hub.answer(worker, "update mem 1");
        drop(hub);

        let (mut hub, worker) = (open(dir.path(), ""), &mut Session::new(1));
        assert_eq!(hub.answer(worker, "update io 2"), NOT_JOINED);
        hub.answer(worker, "resume a 7");
        hub.answer(worker, "update io 2");
        assert_eq!(sent(&hub.subscribe()), "update a io 2 mem 1\n.\n");
    }

    #[test]
    fn a_restart_keeps_the_jobs_and_drops_a_host_whose_client_has_ended() {
        let dir = tempfile::tempdir().unwrap();
        let mut hub = open(dir.path(), "");
        hub.answer(&mut Session::new(1), &format!("join alive {}", std::process::id()));
        hub.answer(&mut Session::new(2), &format!("join ended {}", ProcessId::MAX));
        hub.answer(&mut Session::new(3), "place j ended mem 2");
        drop(hub);

        let mut hub = open(dir.path(), "");
        assert!(hub.drop_ended_clients());
        assert_eq!(sent(&hub.subscribe()), "update alive\nplace j ended mem 2\n.\n");
        hub.answer(&mut Session::new(1), "resume alive 7");
        assert!(!hub.drop_ended_clients());
    }

    #[test]
    fn a_replaced_client_cannot_take_its_successor_along() {
        let dir = tempfile::tempdir().unwrap();
        let mut hub = open(dir.path(), "");
        let (old, new) = (&mut Session::new(1), &mut Session::new(2));
        hub.answer(old, "join a 7");
        hub.answer(old, "update io 1");
        hub.answer(new, "join a 7");
        hub.answer(new, "update mem 2");
        hub.leave(old);
        assert_eq!(sent(&hub.subscribe()), "update a mem 2\n.\n");
    }
}
