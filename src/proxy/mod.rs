//! A TCP proxy on loopback that can cut, stall, orphan and delay what passes through it.
//!
//! It copies bytes without looking at them, so TLS passes untouched. Each proxy has a thread of
//! its own, which never waits for the one that reads logs.

mod connection;
#[cfg(test)]
mod tests;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::sys::signal::{SigSet, SigmaskHow};
use tokio::net::TcpListener;
use tokio::sync::watch;

/// How long to pause after a failed `accept`, since a lack of descriptors may last.
const SHORTAGE_PAUSE: Duration = Duration::from_millis(10);

/// Dropping it closes the port and every connection.
pub(crate) struct Proxy {
    state: watch::Sender<State>,
    was_dialled: Arc<AtomicBool>,
}

/// Bytes are written only while this is borrowed, so a change holds from the moment it is made.
#[derive(Default)]
struct State {
    is_cut: bool,
    is_stalled: bool,
    lag: Duration,
    /// Each ends the connections that were open when it was added.
    endings: Vec<Ending>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Reset,
    Silence,
}

impl Proxy {
    /// Passes what comes to `listener` on to `port` of 127.0.0.1.
    pub(crate) fn start(listener: std::net::TcpListener, port: u16) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        listener.set_nonblocking(true)?;
        let listener = {
            let _inside = runtime.enter();
            TcpListener::from_std(listener)?
        };
        let (state, changes) = watch::channel(State::default());
        let was_dialled = Arc::<AtomicBool>::default();
        let server = (Ipv4Addr::LOCALHOST, port).into();
        let serving = serve(listener, server, changes, was_dialled.clone());

        // The new thread inherits the blocked signals, so all of them go to the main thread.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let spawned = std::thread::Builder::new().spawn(move || runtime.block_on(serving));
        mask.thread_set_mask()?;
        spawned.map(|_| Self { state, was_dialled })
    }

    /// Resets every connection, and every new one until [`Proxy::heal`].
    pub(crate) fn cut(&self) {
        self.state.send_modify(|state| {
            state.is_cut = true;
            state.endings.push(Ending::Reset);
        });
    }

    /// Holds back all bytes, and the news that a side has closed, until [`Proxy::heal`].
    pub(crate) fn stall(&self) {
        self.state.send_modify(|state| state.is_stalled = true);
    }

    /// The connections that are open now never pass anything on again.
    pub(crate) fn orphan(&self) {
        self.state.send_modify(|state| state.endings.push(Ending::Silence));
    }

    pub(crate) fn lag(&self, by: Duration) {
        self.state.send_modify(|state| state.lag = by);
    }

    pub(crate) fn heal(&self) {
        self.state.send_modify(|state| {
            *state = State { endings: std::mem::take(&mut state.endings), ..State::default() };
        });
    }

    /// Whether nothing gets through, on old connections or new.
    pub(crate) fn is_blocked(&self) -> bool {
        let state = self.state.borrow();
        state.is_cut || state.is_stalled
    }

    /// Whether anything has ever connected to it.
    pub(crate) fn was_dialled(&self) -> bool {
        self.was_dialled.load(Ordering::SeqCst)
    }
}

async fn serve(
    listener: TcpListener,
    server: SocketAddr,
    mut state: watch::Receiver<State>,
    was_dialled: Arc<AtomicBool>,
) {
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((client, _)) => {
                    was_dialled.store(true, Ordering::SeqCst);
                    connection::start(client, server, state.clone());
                }
                Err(_) => tokio::time::sleep(SHORTAGE_PAUSE).await,
            },
            changed = state.changed() => if changed.is_err() {
                return;
            },
        }
    }
}
