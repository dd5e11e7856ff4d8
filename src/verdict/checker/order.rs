//! Tells whether a layer shows the values of one slot in the order in which they were sent.

use super::expected_state::Slot;
use crate::verdict::Text;
use crate::verdict::compare::Comparison;
use crate::verdict::event::Shown;

/// Where a value that a layer shows stands among those that were sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    /// It was sent after all that the layer has shown so far.
    Later,
    /// It is the latest that the layer has shown.
    Same,
    /// It is out of order, or was never sent.
    Neither,
}

impl Order {
    /// A value counts as sent until its refusal is recorded, and a log may show it before that.
    pub(super) fn unless_refused(
        self,
        shown: &Shown,
        slot: &Slot,
        comparison: &Comparison,
    ) -> Self {
        let fits = |sent: &Option<Text>| match sent {
            Some(_) => shows(shown, sent, slot, comparison),
            None => is_nothing(shown, &slot.resource, comparison),
        };
        let was_sent = || slot.sent.iter().rev().any(fits);
        if self == Self::Neither || was_sent() { self } else { Self::Neither }
    }
}

/// How far a layer has come among the sent values. Of several equal ones, the earliest is assumed.
#[derive(Default)]
pub(super) struct Position {
    /// How many of the sent values it has shown or skipped.
    passed: usize,
    last: Option<Shown>,
}

impl Position {
    pub(super) fn advance(&mut self, shown: &Shown, slot: &Slot, comparison: &Comparison) -> Order {
        let last = self.last.replace(shown.clone());
        let is_unchanged = last.as_ref() == Some(shown);
        // Most slots only ever get one value, and comparing costs time: see `before_sending`.
        if slot.sent.len() < 2 {
            return Order::Neither;
        }
        let is_shown = |sent: &Option<Text>| shows(shown, sent, slot, comparison);
        let (passed, ahead) = slot.sent.split_at(self.passed.min(slot.sent.len()));
        // A zero may have been a sent one without moving the position: see below.
        let ends_zero = |zero: &Shown| {
            let mut since = ahead.iter().skip_while(|sent| !shows(zero, sent, slot, comparison));
            is_nothing(zero, &slot.resource, comparison) && since.any(Option::is_none)
        };
        if *shown == Shown::Absent
            && !is_unchanged
            && is_between(passed)
            && last.as_ref().is_some_and(ends_zero)
        {
            return Order::Later;
        }
        if passed.last().is_some_and(is_shown) {
            return Order::Same;
        }
        // Every layer starts without the resource, so absence at first is no sign of a removal.
        if is_unchanged || (passed.is_empty() && *shown == Shown::Absent) {
            return Order::Neither;
        }
        // What may have landed late is no sign of an equal value that was sent since.
        if slot.overtaken.iter().any(|late| is_shown(late) && passed.contains(late)) {
            return Order::Neither;
        }
        // Some layers show zero for a worker that has joined and not reported yet. So a zero is
        // taken for the earliest moment at which it could be that.
        let is_zero = *shown != Shown::Absent && is_nothing(shown, &slot.resource, comparison);
        let last_value = ahead.iter().rposition(Option::is_some);
        if is_zero && last_value.is_some() && is_between(passed) {
            let is_on_the_way = ahead.last() == Some(&None) || ahead.iter().any(is_shown);
            return if is_on_the_way { Order::Later } else { Order::Neither };
        }
        let fits = |(index, sent): (usize, &Option<Text>)| {
            is_shown(sent) || (is_zero && sent.is_none() && Some(index) < last_value)
        };
        ahead.iter().enumerate().position(fits).map_or(Order::Neither, |skipped| {
            self.passed = passed.len() + skipped + 1;
            Order::Later
        })
    }

    /// Comes before a value is added to those sent.
    pub(super) fn before_sending(&mut self, slot: &Slot, comparison: &Comparison) {
        // The layer may have shown a value that was then refused.
        self.passed = self.passed.min(slot.sent.len());
        // Makes up for the comparisons that were saved while the slot had a single value.
        if let ([only], Some(last)) = (&slot.sent[..], &self.last) {
            self.passed = usize::from(shows(last, only, slot, comparison));
        }
    }
}

/// Whether a layer that has `passed` these holds no value that was sent.
fn is_between(passed: &[Option<Text>]) -> bool {
    passed.last().is_none_or(Option::is_none)
}

/// Whether `shown` is absence or zero.
pub(super) fn is_nothing(shown: &Shown, resource: &str, comparison: &Comparison) -> bool {
    match shown {
        Shown::Absent => true,
        Shown::Value(value) => comparison.shows_zero(resource, value),
        Shown::Conflict(_) | Shown::Unknown => false,
    }
}

pub(super) fn shows(
    shown: &Shown,
    sent: &Option<Text>,
    slot: &Slot,
    comparison: &Comparison,
) -> bool {
    match (sent, shown) {
        (Some(sent), Shown::Value(shown)) => comparison.matches(&slot.resource, sent, shown),
        (None, Shown::Absent) => true,
        _ => false,
    }
}
