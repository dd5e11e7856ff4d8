//! Moves the orchestrator, and so all that it starts, into a network of its own.

use std::net::Ipv4Addr;
use std::os::fd::AsRawFd;
use std::{fs, io};

use nix::libc;
use nix::sched::{CloneFlags, unshare};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::unistd::{getegid, geteuid};

/// What to do where no private network can be made.
pub(crate) const REMEDY: &str = "run it as root, or allow user namespaces; on Ubuntu 24.04, with \
                                 `sysctl kernel.apparmor_restrict_unprivileged_userns=0`";

/// Enters a new network namespace that has only loopback. The process must have one thread.
pub(crate) fn make_private() -> io::Result<()> {
    if unshare(CloneFlags::CLONE_NEWNET).is_err() {
        // An ordinary user may do it inside a user namespace, and stays who they are there.
        let (user, group) = (geteuid(), getegid());
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNET)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    configure("lo", libc::SIOCSIFFLAGS, |request| {
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    })?;
    // glibc resolves no IPv4 address on a host whose only one is 127.0.0.1.
    configure("lo:1", libc::SIOCSIFADDR, |request| {
        let mut sa_data = [0; 14];
        for (field, byte) in sa_data[2..].iter_mut().zip(Ipv4Addr::new(127, 0, 0, 2).octets()) {
            *field = byte as libc::c_char;
        }
        request.ifr_ifru.ifru_addr =
            libc::sockaddr { sa_family: libc::AF_INET as libc::sa_family_t, sa_data };
    })
}

fn configure(
    interface: &str,
    call: libc::c_ulong,
    fill: impl FnOnce(&mut libc::ifreq),
) -> io::Result<()> {
    let socket = socket(AddressFamily::Inet, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None)?;
    // SAFETY: `ifreq` is plain data, for which all zeroes are valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    for (field, byte) in request.ifr_name.iter_mut().zip(interface.bytes()) {
        *field = byte as libc::c_char;
    }
    fill(&mut request);
    // SAFETY: both calls read one `ifreq`, which outlives them. nix has no wrapper.
    let result =
        unsafe { libc::ioctl(socket.as_raw_fd(), call as libc::Ioctl, &raw const request) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
