//! Keeps one instance's answer from passing for another's, where two have the same address.
//!
//! Sharing is no fault in itself: the second may be a standby, or be about to exit. So the kernel
//! is asked who listens there.

use std::fs;
use std::net::SocketAddr;
use std::rc::Rc;

use super::instance::{Instance, Processes};
use crate::action::http::{Address, Endpoint};
use crate::process::listener::Listener;

/// Another live instance that a request may reach.
pub(super) struct Sharer {
    instance: Rc<Instance>,
    is_older: bool,
}

/// Those of `all` that share an address with `asked`. Instances that the run did not start are
/// left out: two of them may be two names for one server.
pub(super) fn sharers(all: Vec<Rc<Instance>>, asked: &Instance) -> Vec<Sharer> {
    let Some(endpoint) = &asked.endpoint else {
        return Vec::new();
    };
    let is_ours = |instance: &Instance| !matches!(instance.processes, Processes::Outside);
    let mut is_older = true;
    let sharer = |instance: Rc<Instance>| {
        if instance.name == asked.name {
            is_older = false;
            return None;
        }
        let is_live = is_ours(asked) && is_ours(&instance) && !instance.has_ended();
        let shares = is_live && may_meet(&endpoint.address, &instance.endpoint.as_ref()?.address);
        shares.then_some(Sharer { instance, is_older })
    };
    all.into_iter().filter_map(sharer).collect()
}

/// Fails if the answer that has just come may be a sharer's.
pub(super) async fn check(asked: &Instance, sharers: &[Sharer]) -> Result<(), String> {
    let Some(endpoint) = asked.endpoint.as_ref().filter(|_| !sharers.is_empty()) else {
        return Ok(());
    };
    let servers = Servers::at(endpoint).await;
    let may_have_answered = |Sharer { instance, is_older }: &&Sharer| {
        // Where another service listens for them, as Docker does, the first has the address.
        let was_first = || {
            let theirs = instance.endpoint.iter().flat_map(|other| resolve(&other.address));
            let ours = resolve(&endpoint.address);
            *is_older && (ours.is_empty() || { theirs }.any(|address| ours.contains(&address)))
        };
        servers.include(instance) || (!servers.include(asked) && was_first())
    };
    let Some(Sharer { instance: other, .. }) = sharers.iter().find(may_have_answered) else {
        return Ok(());
    };
    let fix = if other.component == asked.component {
        "stop one before the other starts, or give each its own: in `url`, use a port from the \
         component's own `ports`, or `{{ instance }}` in a socket's path"
    } else {
        "give each a `url` of its own, or name the one that listens in the action's `on`"
    };
    let (asked, other) = (&asked.name, &other.name);
    Err(format!("{asked} shares an address with {other}, which may have answered for it; {fix}"))
}

/// The host plays no part, since one socket can listen for many. Paths that differ are taken
/// for the routes of a gateway.
fn may_meet(one: &Address, other: &Address) -> bool {
    match (one, other) {
        (Address::Tcp { url: one, .. }, Address::Tcp { url: other, .. }) => {
            let route = |url| {
                let url = reqwest::Url::parse(url).ok()?;
                Some((url.port_or_known_default(), url.path().to_owned()))
            };
            route(one).is_some_and(|one| route(other) == Some(one))
        }
        (Address::Unix(one), Address::Unix(other)) => {
            let real = |path| fs::canonicalize(path).ok();
            one == other || real(one).is_some_and(|one| real(other) == Some(one))
        }
        _ => false,
    }
}

/// None for a unix socket.
fn resolve(address: &Address) -> Vec<SocketAddr> {
    let Address::Tcp { url, .. } = address else {
        return Vec::new();
    };
    let url = reqwest::Url::parse(url).ok();
    url.and_then(|url| url.socket_addrs(|| None).ok()).unwrap_or_default()
}

/// What takes the connections to an address.
enum Servers {
    Sockets(Vec<Listener>),
    Process(Option<i32>),
}

impl Servers {
    async fn at(endpoint: &Endpoint) -> Self {
        match &endpoint.address {
            Address::Unix(_) => Self::Process(endpoint.socket_owner().await),
            tcp => Self::Sockets(Listener::all_for(&resolve(tcp))),
        }
    }

    fn include(&self, instance: &Instance) -> bool {
        let mut family = instance.processes.with_family().into_iter();
        family.any(|process| match self {
            Self::Sockets(sockets) => sockets.iter().any(|socket| socket.is_held_by(&process)),
            Self::Process(pid) => *pid == Some(process.pid),
        })
    }
}
