//! Keeps one instance's answer from passing for another's, where two have the same address.
//!
//! Sharing is no fault in itself: the second may be a standby, or be about to exit. So the kernel
//! is asked who listens there.

use std::fs;
use std::net::SocketAddr;
use std::rc::Rc;

use super::http::{Address, Endpoint};
use super::instance::{Body, Instance};
use super::registry::InstanceRegistry;
use crate::process::listener::Listener;
use crate::process::tree;

/// Another live instance that a request may reach.
pub(super) struct Rival {
    instance: Rc<Instance>,
    is_older: bool,
}

/// What has no processes of the run cannot be told from another name for the same server.
pub(super) fn rivals(
    registry: &InstanceRegistry,
    asked: &Instance,
    endpoint: &Endpoint,
) -> Vec<Rival> {
    let is_ours = |instance: &Instance| !matches!(instance.body, Body::Outside);
    let mut is_older = true;
    let rival = |instance: Rc<Instance>| {
        if instance.name == asked.name {
            is_older = false;
            return None;
        }
        let is_live = is_ours(asked) && is_ours(&instance) && !instance.has_ended();
        let shares = is_live && may_meet(&endpoint.address, &instance.endpoint.as_ref()?.address);
        shares.then_some(Rival { instance, is_older })
    };
    registry.all().into_iter().filter_map(rival).collect()
}

/// Fails if the answer that has just come may be a rival's.
pub(super) async fn check(
    asked: &Instance,
    endpoint: &Endpoint,
    rivals: &[Rival],
) -> Result<(), String> {
    if rivals.is_empty() {
        return Ok(());
    }
    let servers = Servers::at(endpoint).await;
    let may_have_answered = |Rival { instance, is_older }: &&Rival| {
        // Where another service listens for them, as Docker does, the first has the address.
        let was_first = || {
            let theirs = instance.endpoint.iter().flat_map(|other| resolve(&other.address));
            let ours = resolve(&endpoint.address);
            *is_older && (ours.is_empty() || { theirs }.any(|address| ours.contains(&address)))
        };
        servers.include(instance) || (!servers.include(asked) && was_first())
    };
    let Some(Rival { instance: other, .. }) = rivals.iter().find(may_have_answered) else {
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
        let leaders = instance.body.processes().into_iter();
        let mut family =
            leaders.flat_map(|leader| [vec![leader], tree::family_of(leader.pid)].concat());
        family.any(|process| match self {
            Self::Sockets(sockets) => sockets.iter().any(|socket| socket.is_held_by(&process)),
            Self::Process(pid) => *pid == Some(process.pid),
        })
    }
}
