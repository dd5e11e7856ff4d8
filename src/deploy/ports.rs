//! Chooses free TCP ports, and keeps other runs from choosing them too.

use std::cell::Cell;
use std::net::{Ipv4Addr, TcpListener};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use crate::process::identity::Identity;
use crate::process::listener::Listener;
use crate::verdict::event::RunError;

/// Below the range from which Linux gives ports to outgoing connections.
const RANGE: std::ops::Range<u16> = 15_000..32_000;

const TRIES: usize = 1000;

/// No other resverify takes the port while this lives.
pub(super) struct Port {
    pub(super) number: u16,
    /// An abstract socket named after the port. It leaves nothing behind, however we end.
    _reservation: UnixDatagram,
    /// The listener that was there at the last check.
    checked: Cell<Option<Listener>>,
}

impl Port {
    pub(super) fn reserve() -> Result<Self, RunError> {
        let attempt = |_| {
            let number = RANGE.start + (getrandom::u32().ok()? % RANGE.len() as u32) as u16;
            let name = SocketAddr::from_abstract_name(format!("resverify-port-{number}")).ok()?;
            let reservation = UnixDatagram::bind_addr(&name).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _reservation: reservation, checked: Cell::new(None) })
        };
        (0..TRIES)
            .find_map(attempt)
            .ok_or_else(|| RunError::new("no free TCP port was found on 127.0.0.1"))
    }

    /// Fails if a program that the run did not start listens here, and would be taken for a
    /// component. `likely` are the processes to ask first.
    pub(super) fn check(&self, likely: &[Identity]) -> Result<(), RunError> {
        let now = Listener::at(self.number);
        let is_new = self.checked.replace(now) != now;
        // One that has closed meanwhile is held by no one.
        if now.is_some_and(|listener| is_new && !listener.may_be_ours(likely))
            && Listener::at(self.number) == now
        {
            let error =
                format!("port {} is taken by a program that this run did not start", self.number);
            let hint = "run again, for new ports; if another service listens for the component, \
                        as Docker does, give it a port of your own choice in place of `ports`";
            return Err(RunError::new(error).with_detail([hint.into()]));
        }
        Ok(())
    }
}
