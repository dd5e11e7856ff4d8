//! The side of the command that the user typed.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::geteuid;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::{AttachRequest, Reply, line};
use crate::deploy::directory::path_of;
use crate::engine::error_verdict;
use crate::engine::recovery::block_on;
use crate::process::guardian_link::Interrupts;
use crate::process::keeper;
use crate::source::InputError;
use crate::stdio;
use crate::verdict::Verdict;
use crate::verdict::event::RunError;

/// Has the keeper of the run in `dir` make a run, and gives its verdict, or else the text of
/// a refusal.
pub(crate) fn attach(dir: &Path, request: &AttachRequest) -> Result<Verdict, String> {
    let stream = connect(dir).map_err(|error| error.to_string())?;
    block_on(converse(stream, request)).unwrap_or_else(|error| {
        let error =
            RunError::new(format!("the kept run in {} gave no verdict: {error}", dir.display()));
        Ok(error_verdict(&request.about, error))
    })
}

fn connect(dir: &Path) -> Result<std::os::unix::net::UnixStream, InputError> {
    let name = dir.display();
    let cannot = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound
        | io::ErrorKind::ConnectionRefused
        | io::ErrorKind::NotADirectory => {
            InputError::new(format!("no system is kept running in {name}"))
                .hint("start one with `resverify --keep-running --dir DIR`")
        }
        _ => InputError::new(format!("cannot attach to {name}: {error}")),
    };
    if dir.metadata().map_err(cannot)?.uid() != geteuid().as_raw() {
        let error = InputError::new(format!("only the owner of {name} can attach to it"));
        return Err(error.hint("run the command as that user, or keep a system of your own"));
    }
    // The path of a socket must be short.
    let folder = File::open(dir).map_err(cannot)?;
    std::os::unix::net::UnixStream::connect(keeper::socket(&path_of(&folder))).map_err(cannot)
}

async fn converse(
    stream: std::os::unix::net::UnixStream,
    request: &AttachRequest,
) -> io::Result<Result<Verdict, String>> {
    stream.set_nonblocking(true)?;
    let stream = UnixStream::from_std(stream)?;
    // The request may hold secrets.
    if stream.peer_cred()?.uid() != geteuid().as_raw() {
        return Ok(Err(InputError::new("the system there was kept by another user").to_string()));
    }
    let (signals, interrupts) = Interrupts::channel();
    Interrupts::take_signals(&signals)?;
    let (replies, mut requests) = stream.into_split();
    let send = async {
        // If this fails, the keeper's reply or its end tells why.
        let _ = requests.write_all(line(request).as_bytes()).await;
        let signal = interrupts.nth(0).await;
        let _ = requests.write_all(line(&signal).as_bytes()).await;
        interrupts.nth(1).await;
        let error = "interrupted; the kept run goes on putting its system back in order";
        let mut verdict = error_verdict(&request.about, RunError::new(error));
        verdict.findings.interrupted = Some(signal);
        Ok(Ok(verdict))
    };
    let receive = async {
        let mut lines = BufReader::new(replies).lines();
        while let Some(reply) = lines.next_line().await? {
            match serde_json::from_str(&reply)? {
                Reply::Print(text) => stdio::tell(&text),
                Reply::Refused(text) => return Ok(Err(text)),
                Reply::Verdict(json) => {
                    return Verdict::from_json(json.as_bytes()).map(Ok).map_err(io::Error::other);
                }
            }
        }
        Err(io::Error::other("it has ended"))
    };
    tokio::select! {
        biased;
        done = receive => done,
        done = send => done,
    }
}
