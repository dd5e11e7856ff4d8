//! Tells a reader when its folders may have changed.
//!
//! An event is only a hint to read. A slow poll covers what inotify cannot see: a network file
//! system, a file that was moved elsewhere, a user who has no watches left.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use inotify::{EventMask, Inotify, WatchDescriptor, WatchMask};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

const POLL: Duration = Duration::from_millis(250);
const CHANGES: WatchMask = WatchMask::MODIFY
    .union(WatchMask::ATTRIB)
    .union(WatchMask::CREATE)
    .union(WatchMask::DELETE)
    .union(WatchMask::MOVE)
    .union(WatchMask::DELETE_SELF)
    .union(WatchMask::MOVE_SELF);

/// One inotify instance for a whole run, since a user may have only a few.
#[derive(Clone)]
pub(crate) struct Wakeups {
    shared: Option<Rc<SharedInotify>>,
}

impl Wakeups {
    /// Must be called within a runtime. If inotify cannot be had, listeners only poll.
    pub(crate) fn new() -> Self {
        Self { shared: SharedInotify::new().map(Rc::new) }
    }

    pub(crate) fn listener(&self) -> ChangeListener {
        ChangeListener {
            shared: self.shared.clone(),
            notifier: Rc::default(),
            watches: HashSet::new(),
            next_poll: Instant::now() + POLL,
        }
    }
}

/// Waits for changes in the folders of one reader.
pub(crate) struct ChangeListener {
    shared: Option<Rc<SharedInotify>>,
    notifier: Rc<Notify>,
    watches: HashSet<WatchDescriptor>,
    /// Kept across calls, so that a caller who keeps cancelling still gets the poll.
    next_poll: Instant,
}

impl ChangeListener {
    /// Replaces the folders that are watched.
    pub(crate) fn watch(&mut self, folders: Vec<PathBuf>) {
        let Some(shared) = &self.shared else { return };
        let mut kernel = shared.inotify.borrow().watches();
        // A path may lead to a new folder by now. For the old one, the kernel gives the old watch.
        let watches: HashSet<_> =
            folders.iter().filter_map(|folder| kernel.add(folder, CHANGES).ok()).collect();
        let mut notifiers = shared.notifiers.borrow_mut();
        for added in watches.difference(&self.watches) {
            notifiers.entry(added.clone()).or_default().push(Rc::clone(&self.notifier));
            // The folder may have changed between the caller's last read and now.
            self.notifier.notify_one();
        }
        for removed in self.watches.difference(&watches) {
            let Some(listeners) = notifiers.get_mut(removed) else {
                continue;
            };
            listeners.retain(|notifier| !Rc::ptr_eq(notifier, &self.notifier));
            if listeners.is_empty() {
                notifiers.remove(removed);
                // This fails only if the folder is gone, and its watch with it.
                let _ = kernel.remove(removed.clone());
            }
        }
        self.watches = watches;
    }

    /// Returns once something may have changed since the last return. It is cancel-safe.
    pub(crate) async fn changed(&mut self) {
        let dispatch = async {
            if let Some(shared) = &self.shared {
                shared.dispatch().await;
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = self.notifier.notified() => {}
            () = sleep_until(self.next_poll) => {}
            () = dispatch => {}
        }
        self.next_poll = Instant::now() + POLL;
    }
}

impl Drop for ChangeListener {
    fn drop(&mut self) {
        self.watch(Vec::new());
    }
}

/// The inotify instance, and whom to notify for each of its watches.
struct SharedInotify {
    readiness: AsyncFd<OwnedFd>,
    inotify: RefCell<Inotify>,
    notifiers: RefCell<HashMap<WatchDescriptor, Vec<Rc<Notify>>>>,
}

impl SharedInotify {
    fn new() -> Option<Self> {
        let inotify = Inotify::init().ok()?;
        let descriptor = inotify.as_fd().try_clone_to_owned().ok()?;
        // SAFETY: an `OwnedFd` stays open, and the same, for as long as the `AsyncFd` owns it.
        let readiness = unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) };
        Some(Self {
            readiness: readiness.ok()?,
            inotify: RefCell::new(inotify),
            notifiers: RefCell::default(),
        })
    }

    /// Notifies the listeners of the folders that change, until inotify fails.
    ///
    /// Whichever listeners wait run this, so events cost nothing while nobody does.
    async fn dispatch(&self) {
        while let Ok(mut ready) = self.readiness.readable().await {
            match self.notify_listeners() {
                Ok(()) => tokio::task::yield_now().await,
                Err(error) if error.kind() == ErrorKind::WouldBlock => ready.clear_ready(),
                Err(_) => return,
            }
        }
    }

    fn notify_listeners(&self) -> std::io::Result<()> {
        let mut buffer = [0; 16 * 1024];
        let notifiers = self.notifiers.borrow();
        for event in self.inotify.borrow_mut().read_events(&mut buffer)? {
            if event.mask.contains(EventMask::Q_OVERFLOW) {
                notifiers.values().flatten().for_each(|notifier| notifier.notify_one());
            }
            notifiers
                .get(&event.wd)
                .into_iter()
                .flatten()
                .for_each(|notifier| notifier.notify_one());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    /// A listener that only an event can wake.
    async fn quiet_listener(wakeups: &Wakeups, folder: &tempfile::TempDir) -> ChangeListener {
        let mut listener = wakeups.listener();
        listener.watch(vec![folder.path().to_owned()]);
        listener.changed().await;
        listener.next_poll += Duration::from_secs(3600);
        listener
    }

    #[tokio::test]
    async fn a_write_wakes_only_the_listeners_of_its_folder() {
        let (here, there) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let wakeups = Wakeups::new();
        let mut first = quiet_listener(&wakeups, &here).await;
        let mut second = quiet_listener(&wakeups, &here).await;
        let mut other = quiet_listener(&wakeups, &there).await;
        drop(quiet_listener(&wakeups, &here).await);
        assert_eq!(first.changed().now_or_never(), None);

        std::fs::write(here.path().join("log"), "line\n").unwrap();
        tokio::time::timeout(Duration::from_secs(30), first.changed()).await.unwrap();
        assert_eq!(second.changed().now_or_never(), Some(()));
        assert_eq!(other.changed().now_or_never(), None);
    }

    #[tokio::test]
    async fn without_inotify_the_poll_comes_however_often_the_wait_is_cancelled() {
        let mut listener = Wakeups { shared: None }.listener();
        listener.watch(vec![PathBuf::from(".")]);
        let polled =
            async { while tokio::time::timeout(POLL / 10, listener.changed()).await.is_err() {} };
        tokio::time::timeout(Duration::from_secs(30), polled).await.unwrap();
    }
}
