//! The links that a run's steps touch, each of which leads through a proxy.

use std::cell::Cell;
use std::net::{Ipv4Addr, TcpListener};
use std::rc::Rc;

use indexmap::IndexMap;

use super::ports::Port;
use crate::config::scenario::LinkChange;
use crate::plan::{Plan, Site};
use crate::proxy::Proxy;
use crate::verdict::event::RunError;

#[derive(Clone, Default)]
pub(crate) struct Links(IndexMap<String, Rc<ProxiedLink>>);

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
            let direct = link.port(&site.ports, &scope)?;
            let dialled =
                if plan.touches_link(name) { links.add_proxy(name, direct)? } else { direct };
            site.links.insert(name.clone(), dialled);
        }
        Ok(links)
    }

    /// Starts a proxy that leads to the port `upstream`, and gives its own.
    pub(super) fn add_proxy(&mut self, name: &str, upstream: u16) -> Result<u16, RunError> {
        let port = Port::reserve()?;
        let dialled = port.number;
        let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, dialled))
            .and_then(|listener| Proxy::start(listener, upstream))
            .map_err(|error| RunError::new(format!("cannot start the link {name}: {error}")))?;
        let link = ProxiedLink { proxy, _port: port, may_hang: Cell::new(false) };
        self.0.insert(name.into(), Rc::new(link));
        Ok(dialled)
    }

    /// The links that `plan` breaks, and that have no proxy yet.
    pub(crate) fn lacking<'a>(&self, plan: &'a Plan) -> Vec<&'a String> {
        let lacks = |name: &&String| plan.touches_link(name) && !self.0.contains_key(*name);
        plan.target.links.keys().filter(lacks).collect()
    }

    pub(crate) fn change(&self, name: &str, change: LinkChange) {
        let Some(ProxiedLink { proxy, may_hang, .. }) = self.0.get(name).map(Rc::as_ref) else {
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

    /// Resets the connections of the links that were orphaned, since a client may never notice that.
    pub(crate) fn end_orphans(&self) {
        for link in self.0.values().filter(|link| link.may_hang.replace(false)) {
            link.proxy.cut();
            link.proxy.heal();
        }
    }

    /// A link that `plan` breaks and nothing has connected through. That has tested nothing.
    pub(crate) fn unused(&self, plan: &Plan) -> Option<&str> {
        let unused = self.0.iter().filter(|(_, link)| !link.proxy.was_dialled());
        unused.map(|(name, _)| name.as_str()).find(|name| plan.touches_link(name))
    }
}
