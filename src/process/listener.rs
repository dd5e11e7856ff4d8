//! Finds out whether the program that listens on a port is one of the run's.

use std::fs;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::path::Path;

use nix::libc;
use nix::sys::socket::{
    AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket,
};
use procfs::net::TcpState;

use super::identity::Identity;
use super::tree;

/// The type of both the request and its answer; see sock_diag(7).
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const REQUEST_LENGTH: u32 = 72;
const TYPE_IN_ANSWER: usize = 4;
const INODE_IN_ANSWER: usize = 84;

/// A listening socket, by its inode.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Listener(u64);

impl Listener {
    /// The socket that would take a connection to `port` on 127.0.0.1, if there is one.
    ///
    /// This is one look-up, where reading /proc/net/tcp would walk a table of every connection.
    pub(crate) fn at(port: u16) -> Option<Self> {
        let request = [
            // nlmsghdr: length, type, flags, sequence number and sender.
            &REQUEST_LENGTH.to_ne_bytes()[..],
            &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
            &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
            &[0; 8],
            // inet_diag_req_v2: family, protocol, no extensions, any state.
            &[libc::AF_INET as u8, libc::IPPROTO_TCP as u8, 0, 0],
            &[0xff; 4],
            // inet_diag_sockid: our port and address, no peer, any interface, no cookie.
            &port.to_be_bytes(),
            &[0; 2],
            &Ipv4Addr::LOCALHOST.octets(),
            &[0; 32],
            &[0xff; 8],
        ];
        let (flags, protocol) = (SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkSockDiag);
        let kernel = socket(AddressFamily::Netlink, SockType::Datagram, flags, protocol).ok()?;
        send(kernel.as_raw_fd(), &request.concat(), MsgFlags::empty()).ok()?;
        let mut answer = [0; 256];
        recv(kernel.as_raw_fd(), &mut answer, MsgFlags::MSG_DONTWAIT).ok()?;
        let kind = u16::from_ne_bytes(*answer[TYPE_IN_ANSWER..].first_chunk()?);
        let inode = u32::from_ne_bytes(*answer[INODE_IN_ANSWER..].first_chunk()?);
        (kind == SOCK_DIAG_BY_FAMILY && inode != 0).then_some(Self(inode.into()))
    }

    /// Every socket that may take a connection to one of `addresses`. Several can share a port.
    pub(crate) fn all_for(addresses: &[SocketAddr]) -> Vec<Self> {
        // A machine without IPv6 has no second table.
        let sockets = [procfs::net::tcp(), procfs::net::tcp6()].into_iter().flatten().flatten();
        let listening: Vec<_> = sockets
            .filter(|socket| socket.state == TcpState::Listen)
            .map(|socket| {
                let bound = socket.local_address;
                (SocketAddr::new(bound.ip().to_canonical(), bound.port()), Self(socket.inode))
            })
            .collect();
        let takers = |address: &SocketAddr| {
            let ip = match address.ip().to_canonical() {
                ip if ip.is_unspecified() => Ipv4Addr::LOCALHOST.into(),
                ip => ip,
            };
            let on_port = listening.iter().filter(|(bound, _)| bound.port() == address.port());
            let (exact, others): (Vec<_>, Vec<_>) =
                on_port.partition(|(bound, _)| bound.ip() == ip);
            let wildcards = others.into_iter().filter(|(bound, _)| bound.ip().is_unspecified());
            if exact.is_empty() { wildcards.collect() } else { exact }
        };
        addresses.iter().flat_map(takers).map(|(_, listener)| listener).collect()
    }

    /// Whether `process` has this socket open. False if that cannot be told.
    pub(crate) fn is_held_by(self, process: &Identity) -> bool {
        let link = format!("socket:[{}]", self.0);
        let open = fs::read_dir(format!("/proc/{}/fd", process.pid)).into_iter().flatten();
        open.flatten().any(|fd| fs::read_link(fd.path()).is_ok_and(|it| it == Path::new(&link)))
    }

    /// False only if it is certain that no descendant holds it. The `likely` ones are searched first.
    ///
    /// `procfs` skips a descriptor that it cannot read, so it cannot give that certainty.
    pub(crate) fn may_be_ours(self, likely: &[Identity]) -> bool {
        let link = format!("socket:[{}]", self.0);
        let may_hold = |process: &Identity| match fs::read_dir(format!("/proc/{}/fd", process.pid))
        {
            Ok(entries) => entries.flatten().any(|entry| match fs::read_link(entry.path()) {
                Ok(target) => target == Path::new(&link),
                Err(error) => error.kind() != ErrorKind::NotFound,
            }),
            // Such as a daemon that has become another user.
            Err(error) => error.kind() != ErrorKind::NotFound,
        };
        // A search can miss a socket that passes from a parent to its child meanwhile.
        likely.iter().any(may_hold) || (0..3).any(|_| tree::descendants().iter().any(may_hold))
    }
}
