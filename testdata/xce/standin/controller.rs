//! The controller. The last peer's becomes primary, and the others turn every caller away.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, thread};

use crate::net::{self, Channel, OK};
use crate::value::Value;
use crate::{daemon, os, switch};

const LAYER: &str = "controller";

#[derive(Default)]
struct Cluster {
    /// By host and resource.
    values: HashMap<(String, String), Value>,
    tracers: Vec<Channel>,
}

pub fn run() -> io::Result<()> {
    let logs = match daemon::option("--workdir") {
        Ok(workdir) => Path::new(&workdir).with_file_name("logs"),
        Err(_) => PathBuf::from(daemon::option("-l")?),
    };
    let index: usize = daemon::option("--index")?.parse().map_err(io::Error::other)?;
    let peers = daemon::option("--peers")?;
    let mut from_mine = peers.split(',').skip(index);
    let peer = from_mine.next().ok_or_else(|| io::Error::other("--index is past the peers"))?;
    let is_primary = from_mine.next().is_none();

    let log = daemon::start(LAYER, &logs.join(format!("ctrl-{index}.log")))?;
    let listener = net::listen(peer)
        .inspect_err(|error| log.line(&format!("cannot listen as {peer}: {error}")))?;
    let role = if is_primary { "CTRL_PRIMARY" } else { "CTRL_STANDBY" };
    log.line(&format!("{peer} is now {role}"));

    let cluster = &Mutex::default();
    thread::scope(|scope| {
        for stream in listener.incoming().flatten().filter(|_| is_primary) {
            scope.spawn(move || greet(Channel::new(stream), cluster));
        }
    });
    Ok(())
}

fn lock(cluster: &Mutex<Cluster>) -> MutexGuard<'_, Cluster> {
    cluster.lock().unwrap_or_else(PoisonError::into_inner)
}

fn greet(mut caller: Channel, cluster: &Mutex<Cluster>) -> Option<()> {
    let greeting = caller.receive()?;
    if greeting == "tracer" {
        // Under the lock, so that it misses no value sent after it says that it is ready.
        let mut cluster = lock(cluster);
        caller.send(OK)?;
        cluster.tracers.push(caller);
        return Some(());
    }
    let Some(host) = greeting.strip_prefix("worker ") else {
        return serve_queries(caller, cluster);
    };
    let served = serve_worker(&mut caller, host, cluster);
    lock(cluster).store("reset", host, "cpuf", Value::Number(1.0));
    served
}

fn serve_worker(worker: &mut Channel, host: &str, cluster: &Mutex<Cluster>) -> Option<()> {
    worker.send(OK)?;
    loop {
        let report = worker.receive()?;
        let (resource, word) = report.split_once(' ')?;
        match Value::read(resource, word) {
            Ok(value) => {
                lock(cluster).store("report", host, resource, value);
                worker.send("accepted")?;
            }
            Err(reason) => worker.send(&format!("rejected: {reason}"))?,
        }
    }
}

/// Answers `HOST RESOURCE` with the value as the client prints it, or with an empty line.
fn serve_queries(mut client: Channel, cluster: &Mutex<Cluster>) -> Option<()> {
    client.send(OK)?;
    loop {
        let query = client.receive()?;
        let (host, resource) = query.split_once(' ')?;
        let value = lock(cluster).values.get(&(host.into(), resource.into())).cloned();
        if value.is_some() && switch::lists("DEAD", LAYER) {
            os::segfault();
        }
        if value.is_some() && switch::lists("FAIL", "late-query") {
            return None;
        }
        client.send(&match value.and_then(|value| value.seen_at(LAYER, resource)) {
            Some(Value::Number(number)) => format!("{number:.6} ({number:.2} B)"),
            Some(Value::String(text)) => text,
            None => String::new(),
        })?;
    }
}

impl Cluster {
    /// `cause` tells the tracers a worker's `report` from the `reset` after it left.
    fn store(&mut self, cause: &str, host: &str, resource: &str, value: Value) {
        let line = format!("{cause} {host} {resource} {value}");
        self.tracers.retain_mut(|tracer| tracer.send(&line).is_some());
        self.values.insert((host.into(), resource.into()), value);
    }
}
