//! The controller's network side: a thread for each connection, around one [`Hub`].

mod hub;
mod journal;
mod lazy;
mod view;

use std::convert::Infallible;
use std::io::{self, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{mem, thread};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::{Backlog, listen};

use super::config::Mode;
use super::fault::Faults;
use super::{daemon, wire};
use hub::{Feed, Hub, Session};

/// Small, because every joined worker has a thread.
const STACK_BYTES: usize = 256 * 1024;

/// How long to pause after a failed `accept`, as the lack of files or threads may last.
const SHORTAGE_PAUSE: Duration = Duration::from_millis(50);

/// How often to look for the clients that have not come back since a restart.
const CLIENT_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// The result of a request.
#[derive(Debug, PartialEq, Eq)]
enum Response {
    /// Lines for the client to print.
    Done(String),
    /// One line for the client to print before it gives up.
    Failed(&'static str),
    /// The client is left waiting.
    Never,
}

pub(super) fn run(port: u16, dir: &Path, faults: Faults, mode: Mode) -> Result<Infallible, String> {
    let listener = bind(port).map_err(|error| format!("cannot listen on port {port}: {error}"))?;
    let hub = Hub::open(dir, faults, mode)
        .map_err(|error| format!("cannot use the state in {}: {error}", dir.display()))?;
    let hub = Arc::new(Mutex::new(hub));
    let stopping = Arc::clone(&hub);
    daemon::before_stop(move || {
        let mut hub = lock(&stopping);
        hub.write_journal();
        // The lock is kept to the end, so that no more is taken.
        mem::forget(hub);
    });
    watch_clients(Arc::clone(&hub)).map_err(|error| format!("cannot start a thread: {error}"))?;
    daemon::log(format_args!("CTRL_PRIMARY port={port}"));

    let mut last_id = 0;
    loop {
        last_id += 1;
        let (hub, session) = (Arc::clone(&hub), Session::new(last_id));
        let started = listener.accept().and_then(|(stream, _)| {
            stream.set_nodelay(true)?;
            let builder = thread::Builder::new().stack_size(STACK_BYTES);
            builder.spawn(move || serve(&stream, session, &hub))
        });
        if let Err(error) = started {
            daemon::log(format_args!("cannot take a connection: {error}"));
            thread::sleep(SHORTAGE_PAUSE);
        }
    }
}

/// Listens with room for thousands of workers, which the usual limits do not leave.
fn bind(port: u16) -> io::Result<TcpListener> {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    // A small cluster does well without.
    let _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    listen(&listener, Backlog::MAXCONN)?;
    Ok(listener)
}

/// A client that ends before it has come back has no connection whose end would tell of that.
fn watch_clients(hub: Arc<Mutex<Hub>>) -> io::Result<()> {
    if lock(&hub).drop_ended_clients() {
        thread::Builder::new().spawn(move || {
            while lock(&hub).drop_ended_clients() {
                thread::sleep(CLIENT_CHECK_INTERVAL);
            }
        })?;
    }
    Ok(())
}

fn serve(mut stream: &TcpStream, mut session: Session, hub: &Mutex<Hub>) {
    let mut reader = BufReader::with_capacity(1024, stream);
    while let Ok(request) = wire::read_line(&mut reader) {
        let mut hub = lock(hub);
        if request == wire::SUBSCRIBE {
            let feed = hub.subscribe();
            drop(hub);
            pass_on(&feed, stream);
            break;
        }
        let reply = match hub.answer(&mut session, &request) {
            Response::Done(lines) => format!("{lines}{}\n", wire::DONE),
            Response::Failed(line) => format!("{line}\n{}\n", wire::FAILED),
            Response::Never => continue,
        };
        // A controller that is about to crash keeps the lock, so that no query gets in first.
        let crashing = hub.must_crash().then_some(hub);
        let sent = stream.write_all(reply.as_bytes());
        if let Some(hub) = crashing {
            hub.flush();
            daemon::crash();
        }
        if sent.is_err() {
            break;
        }
    }
    lock(hub).leave(&mut session);
}

/// Writes from the subscriber's own thread, so that a paused one holds up nobody else.
fn pass_on(feed: &Receiver<Feed>, mut stream: &TcpStream) {
    loop {
        let text = match feed.recv_timeout(wire::PING_INTERVAL) {
            Ok(Feed::Text(text)) => text,
            Ok(Feed::Flush(waiter)) => {
                drop(waiter);
                continue;
            }
            Err(RecvTimeoutError::Timeout) => format!("{}\n", wire::PING).into(),
            Err(RecvTimeoutError::Disconnected) => return,
        };
        if stream.write_all(text.as_bytes()).is_err() {
            return;
        }
    }
}

fn lock(hub: &Mutex<Hub>) -> MutexGuard<'_, Hub> {
    hub.lock().unwrap_or_else(PoisonError::into_inner)
}
