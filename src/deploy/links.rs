//! The links that a run's steps touch, each of which leads through a proxy.

use std::cell::Cell;
use std::net::{Ipv4Addr, TcpListener};

use indexmap::IndexMap;

use super::ports::Port;
use crate::config::scenario::LinkChange;
use crate::plan::{Plan, Site};
use crate::proxy::Proxy;
use crate::verdict::event::RunError;

#[derive(Default)]
pub(crate) struct Links(IndexMap<String, ProxiedLink>);

struct ProxiedLink {
    proxy: Proxy,
    _port: Port,
    /// It was orphaned, and its client may not have noticed yet.
    may_hang: Cell<bool>,
}

impl Links {
    /// Starts the proxies, and gives `site` the port to dial for every link.
    pub(super) fn start(plan: &Plan, site: &mut Site) -> Result<Self, RunError> {
        let (mut links, scope) = (Self::default(), plan.scope_at(site));
        for (name, link) in &plan.target.links {
            let mut dialled = link.port(&site.ports, &scope)?;
            if plan.touches_link(name) {
                let port = Port::reserve()?;
                let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, port.number))
                    .and_then(|listener| Proxy::start(listener, dialled))
                    .map_err(|error| {
                        RunError::new(format!("cannot start the link {name}: {error}"))
                    })?;
                dialled = port.number;
                let proxied = ProxiedLink { proxy, _port: port, may_hang: Cell::new(false) };
                links.0.insert(name.clone(), proxied);
            }
            site.links.insert(name.clone(), dialled);
        }
        Ok(links)
    }

    pub(crate) fn change(&self, name: &str, change: LinkChange) {
        let Some(ProxiedLink { proxy, may_hang, .. }) = self.0.get(name) else {
            return;
        };
        match change {
            LinkChange::Cut => proxy.cut(),
            LinkChange::Stall => proxy.stall(),
            LinkChange::Lag(by) => proxy.lag(by.0),
            LinkChange::Heal => proxy.heal(),
            LinkChange::Orphan => {
                proxy.orphan();
                may_hang.set(true);
            }
        }
    }

    pub(crate) fn heal_all(&self) {
        self.0.values().for_each(|link| link.proxy.heal());
    }

    /// The links on which a request may get no answer now.
    pub(crate) fn broken(&self) -> impl Iterator<Item = &str> {
        let broken =
            self.0.iter().filter(|(_, link)| link.may_hang.get() || link.proxy.is_blocked());
        broken.map(|(name, _)| name.as_str())
    }

    /// A check has waited for the layers, so their clients have left the orphaned connections.
    pub(crate) fn forget_orphans(&self) {
        self.0.values().for_each(|link| link.may_hang.set(false));
    }

    /// A link that nothing has connected through. Breaking it has tested nothing.
    pub(crate) fn unused(&self) -> Option<&str> {
        self.0.iter().find(|(_, link)| !link.proxy.was_dialled()).map(|(name, _)| name.as_str())
    }
}
