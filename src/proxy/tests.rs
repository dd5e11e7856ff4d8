use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use super::Proxy;

struct Link {
    proxy: Proxy,
    port: u16,
    server: TcpListener,
}

impl Link {
    fn new() -> Self {
        let [front, server] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let port = front.local_addr().unwrap().port();
        let proxy = Proxy::start(front, server.local_addr().unwrap().port()).unwrap();
        Self { proxy, port, server }
    }

    fn dial(&self) -> TcpStream {
        patient(TcpStream::connect(("127.0.0.1", self.port)).unwrap())
    }

    /// Both ends of a connection that has carried a byte each way.
    fn connect(&self) -> [TcpStream; 2] {
        let ends = [self.dial(), patient(self.server.accept().unwrap().0)];
        assert_carries(&ends);
        ends
    }
}

fn patient(stream: TcpStream) -> TcpStream {
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    stream
}

fn next(mut stream: &TcpStream) -> Result<Option<u8>, ErrorKind> {
    let mut byte = [0];
    stream.read(&mut byte).map(|read| (read > 0).then_some(byte[0])).map_err(|error| error.kind())
}

fn assert_carries([client, server]: &[TcpStream; 2]) {
    for (mut from, to) in [(client, server), (server, client)] {
        from.write_all(b"x").unwrap();
        assert_eq!(next(to), Ok(Some(b'x')));
    }
}

fn is_silent(stream: &TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    let is_silent = next(stream) == Err(ErrorKind::WouldBlock);
    stream.set_nonblocking(false).unwrap();
    is_silent
}

#[test]
fn every_byte_passes_in_order_and_each_direction_ends_on_its_own() {
    let link = Link::new();
    assert!(!link.proxy.was_dialled());
    let [mut client, mut server] = link.connect();
    let sent: Vec<u8> = (0..3_000_000u32).map(|index| (index % 251) as u8).collect();
    let mut got = Vec::new();
    std::thread::scope(|threads| {
        threads.spawn(|| {
            client.write_all(&sent).unwrap();
            client.shutdown(Shutdown::Write).unwrap();
        });
        server.read_to_end(&mut got).unwrap();
    });
    assert!(got == sent && link.proxy.was_dialled());
    server.write_all(b"y").unwrap();
    assert_eq!(next(&client), Ok(Some(b'y')));
}

#[test]
fn a_cut_resets_old_and_new_connections_however_soon_it_is_healed() {
    let link = Link::new();
    let ends = link.connect();
    link.proxy.cut();
    link.proxy.heal();
    assert_eq!(ends.each_ref().map(next), [Err(ErrorKind::ConnectionReset); 2]);

    link.proxy.cut();
    let dialled = TcpStream::connect(("127.0.0.1", link.port)).map_err(|error| error.kind());
    assert_eq!(dialled.and_then(|it| next(&patient(it))), Err(ErrorKind::ConnectionReset));
    link.proxy.heal();
    link.connect();
}

#[test]
fn a_stall_holds_bytes_and_the_end_back_and_loses_neither() {
    let link = Link::new();
    let [mut client, server] = link.connect();
    link.proxy.stall();
    client.write_all(b"a").unwrap();
    drop(client);
    // Another proxy's round trips give this one the time to pass the byte on, if it would.
    Link::new().connect();
    assert!(is_silent(&server) && link.proxy.is_blocked());
    link.proxy.heal();
    assert_eq!([next(&server), next(&server)], [Ok(Some(b'a')), Ok(None)]);
}

#[test]
fn an_orphaned_connection_stays_open_and_silent_while_new_ones_work() {
    let link = Link::new();
    let [mut client, server] = link.connect();
    link.proxy.orphan();
    client.write_all(b"a").unwrap();
    drop(client);
    link.connect();
    link.proxy.cut();
    link.proxy.heal();
    link.connect();
    assert!(is_silent(&server));
}

#[test]
fn a_lag_delays_each_direction_until_it_is_healed() {
    let link = Link::new();
    let ends = link.connect();
    let (lag, began) = (Duration::from_millis(30), Instant::now());
    link.proxy.lag(lag);
    assert_carries(&ends);
    assert!(began.elapsed() >= 2 * lag);

    link.proxy.lag(Duration::from_secs(3600));
    (&ends[0]).write_all(b"a").unwrap();
    link.proxy.heal();
    (&ends[0]).write_all(b"b").unwrap();
    assert_eq!([next(&ends[1]), next(&ends[1])], [Ok(Some(b'a')), Ok(Some(b'b'))]);
}

#[test]
fn a_server_that_is_down_resets_the_client() {
    let Link { proxy: _proxy, port, server } = Link::new();
    // Another test may be forking, and so hold a copy of the socket for a moment.
    nix::sys::socket::shutdown(
        std::os::fd::AsRawFd::as_raw_fd(&server),
        nix::sys::socket::Shutdown::Both,
    )
    .unwrap();
    let dialled = TcpStream::connect(("127.0.0.1", port)).map_err(|error| error.kind());
    assert_eq!(dialled.and_then(|it| next(&patient(it))), Err(ErrorKind::ConnectionReset));
}
