//! What the controller shows to queries. Its faults live here, away from what it passes on.

use std::time::Instant;

use super::Response;
use super::lazy::Lazy;
use crate::sim::change::{State, StateChange};
use crate::sim::config::Mode;
use crate::sim::daemon;
use crate::sim::fault::{Fault, Faults};
use crate::sim::store::{Store, StoreInput};
use crate::sim::value::ResourceValue;

pub(super) struct QueryView {
    faults: Faults,
    store: Store,
    lazy: Option<Lazy>,
    has_shown_a_value: bool,
}

impl QueryView {
    pub(super) fn new(faults: Faults, mode: Mode, restored: State) -> Self {
        let mut store = Store::new(faults.clone());
        store.receive(StoreInput::State(restored), Instant::now());
        let lazy = (mode == Mode::Lazy).then(Lazy::default);
        Self { faults, store, lazy, has_shown_a_value: false }
    }

    pub(super) fn receive(&mut self, change: StateChange) {
        let admitted = match &mut self.lazy {
            Some(lazy) => lazy.admit(change),
            None => Some(change),
        };
        self.apply(admitted);
    }

    pub(super) fn refresh(&mut self) -> Response {
        match self.lazy.as_mut().map(Lazy::refresh) {
            Some(Err(answer)) => return answer,
            Some(Ok(due)) if !self.faults.has(&Fault::Stuck) => self.apply(due),
            _ => {}
        }
        Response::Done("refreshed\n".into())
    }

    pub(super) fn value(&mut self, host: &str, name: &str) -> Response {
        if !self.begin_query() {
            return Response::Never;
        }
        let value = self.store.get(host, name);
        let lines = entry(host, name, value);
        if value.is_some() {
            self.has_shown_a_value = true;
            self.note_shown(host, name);
        }
        Response::Done(lines)
    }

    pub(super) fn all(&mut self) -> Response {
        if !self.begin_query() {
            return Response::Never;
        }
        let entries = self.store.iter().map(|(host, name, value)| entry(host, name, Some(value)));
        let lines: String = entries.collect();
        self.has_shown_a_value |= !lines.is_empty();
        if self.faults.has(&Fault::ExitLate) {
            let cells = self.store.iter().map(|(host, name, _)| (host.to_owned(), name.to_owned()));
            for (host, name) in cells.collect::<Vec<_>>() {
                self.note_shown(&host, &name);
            }
        }
        Response::Done(lines + "end of list\n")
    }

    fn apply(&mut self, changes: impl IntoIterator<Item = StateChange>) {
        for change in changes {
            self.store.receive(StoreInput::Change(change), Instant::now());
        }
    }

    /// Brings the store up to date, which needs no timer, as only queries see it. False if hung.
    fn begin_query(&mut self) -> bool {
        self.store.advance(Instant::now());
        !(self.has_shown_a_value && self.faults.has(&Fault::Hang))
    }

    fn note_shown(&mut self, host: &str, name: &str) {
        if self.store.is_last_to_show(host, name) {
            daemon::crash_soon();
        }
    }
}

fn entry(host: &str, name: &str, value: Option<&ResourceValue>) -> String {
    match value {
        None => format!("resource {name}@{host}:\n  no value\n"),
        Some(ResourceValue::Text(text)) => format!("resource {name}@{host}:\n  value: {text}\n"),
        Some(ResourceValue::Number(digits)) => {
            let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
            format!(
                "resource {name}@{host}:\n  value: {whole}.{fraction:0<6} \
                 ({whole}.{fraction:0<2.2} B)\n"
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::fault::SimLayer;

    fn view(spec: &str, mode: Mode) -> QueryView {
        QueryView::new(Faults::parse(spec, SimLayer::Controller).unwrap(), mode, State::default())
    }

    fn send(view: &mut QueryView, line: &str) {
        view.receive(StateChange::parse(line).unwrap());
    }

    fn done(lines: &str) -> Response {
        Response::Done(lines.into())
    }

    #[test]
    fn numbers_have_six_decimals_or_as_many_as_they_need() {
        let mut view = view("", Mode::Eager);
        send(&mut view, "update a io 1e-9 mem 8.5 type 007");
        assert_eq!(
            view.all(),
            done(
                "resource io@a:\n  value: 0.000000001 (0.00 B)\n\
                 resource mem@a:\n  value: 8.500000 (8.50 B)\n\
                 resource type@a:\n  value: 007\n\
                 end of list\n"
            )
        );
    }

    #[test]
    fn hang_begins_after_the_first_answer_with_a_value() {
        let mut view = view("controller:hang", Mode::Eager);
        assert_eq!(view.all(), done("end of list\n"));
        send(&mut view, "update a type x");
        assert_eq!(view.value("a", "io"), done("resource io@a:\n  no value\n"));
        assert_eq!(view.value("a", "type"), done("resource type@a:\n  value: x\n"));
        assert_eq!((view.value("a", "type"), view.all()), (Response::Never, Response::Never));
    }

    #[test]
    fn a_lazy_value_shows_after_three_good_refreshes_unless_stuck() {
        let shown = "resource type@a:\n  value: x\nend of list\n";
        for (spec, at_last) in [("", shown), ("controller:stuck", "end of list\n")] {
            let mut view = view(spec, Mode::Lazy);
            send(&mut view, "update a type x io 1");
            send(&mut view, "remove a io");
            send(&mut view, "update gone io 1");
            send(&mut view, "leave gone");
            assert_eq!(view.refresh(), Response::Never);
            assert_eq!(view.refresh(), Response::Failed("refresh failed: busy"));
            for _ in 0..3 {
                assert_eq!(view.all(), done("end of list\n"));
                assert_eq!(view.refresh(), done("refreshed\n"));
                send(&mut view, "update later io 1");
            }
            assert_eq!(view.all(), done(at_last));
        }
    }
}
