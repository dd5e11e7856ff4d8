//! Chooses free TCP ports, and keeps other runs from choosing them too.

use std::net::{Ipv4Addr, TcpListener};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use crate::verdict::event::RunError;

/// Below the range from which Linux gives ports to outgoing connections.
const RANGE: std::ops::Range<u16> = 15_000..32_000;

const TRIES: usize = 1000;

/// No other resverify takes the port while this lives.
pub(super) struct Port {
    pub(super) number: u16,
    /// An abstract socket named after the port. It leaves nothing behind, however we end.
    _reservation: UnixDatagram,
}

impl Port {
    pub(super) fn reserve() -> Result<Self, RunError> {
        let attempt = |_| {
            let number = RANGE.start + (getrandom::u32().ok()? % RANGE.len() as u32) as u16;
            let name = SocketAddr::from_abstract_name(format!("resverify-port-{number}")).ok()?;
            let reservation = UnixDatagram::bind_addr(&name).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _reservation: reservation })
        };
        (0..TRIES)
            .find_map(attempt)
            .ok_or_else(|| RunError::new("no free TCP port was found on 127.0.0.1"))
    }
}
