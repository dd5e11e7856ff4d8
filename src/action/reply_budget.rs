//! One limit on the bytes of all replies that are being read at one time.

use std::cell::Cell;
use std::rc::Rc;

use super::REPLY_LIMIT;

#[derive(Clone, Default)]
pub(crate) struct ReplyBudget(Rc<InFlight>);

#[derive(Default)]
struct InFlight {
    replies: Cell<usize>,
    bytes: Cell<usize>,
}

/// One reply's part of the budget. Dropping it gives that back.
pub(super) struct Reservation {
    all: Rc<InFlight>,
    bytes: usize,
}

impl ReplyBudget {
    pub(super) fn reserve(&self) -> Reservation {
        self.0.replies.update(|count| count + 1);
        Reservation { all: self.0.clone(), bytes: 0 }
    }
}

impl Reservation {
    /// Tells how long the reply now is. Past the limit, only one that has more than an equal share
    /// fails, so that an endless reply does not take a short one with it.
    pub(super) fn resize(&mut self, bytes: usize) -> Result<(), String> {
        let InFlight { replies, bytes: total } = &*self.all;
        total.set(total.get() - std::mem::replace(&mut self.bytes, bytes) + bytes);
        let limit = REPLY_LIMIT >> 20;
        if bytes > REPLY_LIMIT {
            Err(format!("the reply is longer than the limit of {limit} MiB"))
        } else if total.get() > REPLY_LIMIT && bytes > REPLY_LIMIT / replies.get() {
            Err(format!(
                "the replies in flight are together longer than the limit of {limit} MiB; \
                 ask for less, or lower `concurrency`"
            ))
        } else {
            Ok(())
        }
    }
}

/// Gives a long reply a mapping of its own, which goes back to the system when the reply is dropped.
/// The heap would keep each size that it has grown through.
pub(super) fn make_room(reply: &mut Vec<u8>) {
    if (1 << 20..64 << 20).contains(&reply.capacity()) {
        let _ = reply.try_reserve(64 << 20);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.all.replies.update(|count| count - 1);
        self.all.bytes.update(|total| total - self.bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_replies_share_the_limit_and_a_short_one_gets_through() {
        let budget = ReplyBudget::default();
        let [mut first, mut second, mut short] = [(); 3].map(|()| budget.reserve());
        assert_eq!(first.resize(REPLY_LIMIT / 2), Ok(()));
        assert_eq!(second.resize(REPLY_LIMIT / 2), Ok(()));
        assert_eq!(short.resize(1000), Ok(()));
        assert!(second.resize(REPLY_LIMIT / 2 + 1).unwrap_err().contains("together longer"));
        drop((second, short));
        assert_eq!(first.resize(REPLY_LIMIT), Ok(()));
        assert!(first.resize(REPLY_LIMIT + 1).unwrap_err().starts_with("the reply is longer"));
    }
}
