//! One connection through the proxy.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;

use nix::sys::socket;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::Instant;

use super::{Ending, State};

const CHUNK_BYTES: usize = 64 << 10;

/// How much is held for one direction before the sender has to wait.
const QUEUE_BYTES: usize = 16 << 20;

/// What one side has sent, and the other has yet to get.
enum Item {
    Bytes(Vec<u8>),
    End,
    Reset,
}

struct Connection {
    state: watch::Receiver<State>,
    /// How many of the state's endings came before it.
    born: usize,
}

pub(super) fn start(client: TcpStream, server: SocketAddr, state: watch::Receiver<State>) {
    let (is_cut, born) = {
        let state = state.borrow();
        (state.is_cut, state.endings.len())
    };
    if is_cut {
        let _ = client.set_zero_linger();
    } else {
        tokio::spawn(Connection { state, born }.run(client, server));
    }
}

impl Connection {
    async fn run(self, client: TcpStream, address: SocketAddr) {
        let mut server = None;
        let relayed = async {
            // A stall also hides that the server is down.
            let _ = self.state.clone().wait_for(|state| !state.is_stalled).await;
            let server = server.insert(TcpStream::connect(address).await?);
            [&client, server].iter().try_for_each(|side| side.set_nodelay(true))?;
            tokio::try_join!(self.copy(&client, server), self.copy(server, &client))
        };
        let ending = tokio::select! {
            biased;
            ending = self.ending() => ending,
            relayed = relayed => match relayed {
                Ok(_) => return,
                Err(_) => Ending::Reset,
            },
        };
        let sides = [Some(&client), server.as_ref()].into_iter().flatten();
        match ending {
            Ending::Reset => sides.for_each(|side| drop(side.set_zero_linger())),
            // Neither side learns that the other has closed.
            Ending::Silence => drop(futures_util::future::join_all(sides.map(discard)).await),
        }
    }

    async fn ending(&self) -> Ending {
        let mut state = self.state.clone();
        let state = state.wait_for(|state| state.endings.len() > self.born).await;
        state.map_or(Ending::Reset, |state| state.endings[self.born])
    }

    /// Copies one direction, in order, until it ends.
    async fn copy(&self, from: &TcpStream, to: &TcpStream) -> io::Result<()> {
        let mut changes = self.state.clone();
        let mut queue = VecDeque::<(Instant, Item)>::new();
        let (mut queued, mut is_open) = (0, true);
        let mut chunk = vec![0; CHUNK_BYTES];
        loop {
            let due = self.due(&changes.borrow_and_update(), queue.front());
            let can_write = async {
                if let Some(due) = due.filter(|due| *due > Instant::now()) {
                    tokio::time::sleep_until(due).await;
                }
                to.writable().await
            };
            tokio::select! {
                biased;
                Ok(()) = changes.changed() => {}
                writable = can_write, if due.is_some() => {
                    writable?;
                    let state = self.state.borrow();
                    let is_due = self.due(&state, queue.front()).is_some_and(|due| due <= Instant::now());
                    match queue.front_mut().filter(|_| is_due) {
                        Some((_, Item::Bytes(bytes))) => {
                            let written = unless_blocked(to.try_write(bytes))?.unwrap_or_default();
                            bytes.drain(..written);
                            queued -= written;
                            if bytes.is_empty() {
                                queue.pop_front();
                            }
                        }
                        Some((_, Item::End)) => return shut_down(to),
                        Some((_, Item::Reset)) => return Err(ErrorKind::ConnectionReset.into()),
                        None => {}
                    }
                }
                _ = from.readable(), if is_open && queued < QUEUE_BYTES => {
                    let item = match unless_blocked(from.try_read(&mut chunk)) {
                        Ok(None) => continue,
                        Ok(Some(0)) => Item::End,
                        Ok(Some(read)) => {
                            queued += read;
                            Item::Bytes(chunk[..read].to_vec())
                        }
                        Err(_) => Item::Reset,
                    };
                    is_open = matches!(item, Item::Bytes(_));
                    queue.push_back((Instant::now(), item));
                }
                // The proxy is gone, and its runtime is about to be.
                else => return Ok(()),
            }
        }
    }

    /// When `next` may be passed on. `None` while it is held back.
    fn due(&self, state: &State, next: Option<&(Instant, Item)>) -> Option<Instant> {
        let flows = !state.is_stalled && state.endings.len() == self.born;
        next.filter(|_| flows).map(|(read, _)| *read + state.lag)
    }
}

fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}

/// tokio's own `shutdown` needs the stream to itself.
fn shut_down(stream: &TcpStream) -> io::Result<()> {
    Ok(socket::shutdown(stream.as_raw_fd(), socket::Shutdown::Write)?)
}

/// Drops all that comes, until the stream ends.
async fn discard(stream: &TcpStream) {
    let mut chunk = vec![0; CHUNK_BYTES];
    while stream.readable().await.is_ok()
        && unless_blocked(stream.try_read(&mut chunk)).is_ok_and(|read| read != Some(0))
    {}
}
