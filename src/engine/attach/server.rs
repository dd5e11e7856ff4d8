//! The keeper's side: takes one client at a time, and passes messages between it and its run.

use std::fs::{self, Permissions};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use nix::poll::PollFlags;
use nix::sys::signal::Signal;
use nix::unistd::geteuid;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::OwnedWriteHalf;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;

use super::{AttachRequest, KeptSystem, Reply, line};
use crate::engine::error_verdict;
use crate::engine::orchestrator::Orchestrator;
use crate::process::guardian_link::{Interrupts, is_ready};
use crate::process::keeper;
use crate::report::progress::Progress;
use crate::source::InputError;
use crate::verdict::event::{About, RunError};

/// How long a client may take to send its request.
const REQUEST_TIME: Duration = Duration::from_secs(10);

/// How long a run gets to end once the keeper has been told to stop.
const STOP_TIME: Duration = Duration::from_secs(5);

/// The pause after a connection could not be accepted, as for lack of open files.
const RETRY_TIME: Duration = Duration::from_millis(100);

pub(in crate::engine) fn listen(dir: &Path) -> io::Result<UnixListener> {
    let listener = UnixListener::bind(keeper::socket(dir))?;
    fs::set_permissions(keeper::socket(dir), Permissions::from_mode(0o600))?;
    Ok(listener)
}

/// Waits for a client of the keeper's own user. A request can run any program as that user.
pub(in crate::engine) async fn accept(listener: Option<&UnixListener>) -> UnixStream {
    let Some(listener) = listener else {
        return std::future::pending().await;
    };
    let is_own =
        |client: &UnixStream| client.peer_cred().is_ok_and(|it| it.uid() == geteuid().as_raw());
    loop {
        match listener.accept().await {
            Ok((client, _)) if is_own(&client) => return client,
            Ok(_) => {}
            Err(_) => tokio::time::sleep(RETRY_TIME).await,
        }
    }
}

/// Makes the run that `client` asks for. Gives the next client, if one has been accepted already.
pub(in crate::engine) async fn serve(
    system: &mut KeptSystem,
    keeper: &Orchestrator,
    listener: &UnixListener,
    client: UnixStream,
) -> Option<UnixStream> {
    let connection = client.as_fd().try_clone_to_owned().ok();
    let (requests, replies) = client.into_split();
    let (mut requests, (replies, written)) = (BufReader::new(requests).lines(), writer(replies));
    let Ok(Ok(Some(request))) = tokio::time::timeout(REQUEST_TIME, requests.next_line()).await
    else {
        return None;
    };
    let Ok(request) = serde_json::from_str::<AttachRequest>(&request) else {
        let error = InputError::new("another version of resverify has kept this system");
        let _ = replies
            .send(Some(Reply::Refused(error.hint("stop it, and start it again").to_string())));
        let _ = replies.send(None);
        return None;
    };
    let (signals, interrupts) = Interrupts::channel();
    let interrupt = |signal| signals.send_modify(|all| all.push(signal));
    let (style, printer) =
        (request.style.clone().labelled(system.label().as_deref()), replies.clone());
    let print = Box::new(move |text| drop(printer.send(Some(Reply::Print(text)))));
    let orchestrator =
        keeper.on_behalf(interrupts, Progress::remote(style, request.verbosity, print));

    let pass_signals = async {
        while let Ok(Some(signal)) = requests.next_line().await {
            interrupt(signal.parse().unwrap_or(Signal::SIGTERM as i32));
        }
        // Like the death of a guardian.
        interrupt(Signal::SIGKILL as i32);
        std::future::pending().await
    };
    // Once the run is interrupted, the next client waits for its end in place of being turned away.
    let mut next = None;
    let turn_others_away = async {
        tokio::select! {
            biased;
            _ = orchestrator.interrupts.nth(0) => {}
            other = turn_away(listener, connection.as_ref()) => next = Some(other),
        }
        std::future::pending().await
    };
    let stopped = async {
        keeper.interrupts.signalled().await;
        interrupt(Signal::SIGTERM as i32);
        tokio::time::sleep(STOP_TIME).await;
    };
    let reply = tokio::select! {
        biased;
        done = system.run(&orchestrator, request) => Some(match done {
            Ok(verdict) => Reply::Verdict(verdict.to_json()),
            Err(error) => Reply::Refused(error.to_string()),
        }),
        () = pass_signals => None,
        () = turn_others_away => None,
        () = stopped => None,
    };
    let _ = (replies.send(reply), replies.send(None));
    // The keeper may be about to end, but a client that does not read must not hold it up.
    let _ = tokio::time::timeout(STOP_TIME, written).await;
    next
}

/// Turns clients away while the one at `connection` lives, and gives the first that comes after.
async fn turn_away(listener: &UnixListener, connection: Option<&OwnedFd>) -> UnixStream {
    // The kernel is asked, since a busy keeper may not have read that connection's end yet.
    let has_hung_up = |fd: &OwnedFd| is_ready(fd.as_fd(), PollFlags::POLLHUP, 0);
    loop {
        let other = accept(Some(listener)).await;
        if connection.is_some_and(has_hung_up) {
            return other;
        }
        let (replies, _) = writer(other.into_split().1);
        let error = RunError::new("another run is attached to this system");
        let verdict =
            error_verdict(&About::default(), error.with_detail(["wait for its end".into()]));
        let _ = replies.send(Some(Reply::Verdict(verdict.to_json())));
    }
}

/// Writes replies beside the run, up to a `None`, so that a client which does not read stops nothing.
fn writer(
    mut stream: OwnedWriteHalf,
) -> (mpsc::UnboundedSender<Option<Reply>>, tokio::task::JoinHandle<()>) {
    let (sender, mut replies) = mpsc::unbounded_channel();
    let task = tokio::task::spawn_local(async move {
        while let Some(Some(reply)) = replies.recv().await
            && stream.write_all(line(&reply).as_bytes()).await.is_ok()
        {}
    });
    (sender, task)
}
