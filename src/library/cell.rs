//! A cell of a verdict, and its evidence.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use crate::verdict::findings::{self, Status};
use crate::verdict::{Verdict, event};

/// One resource of one worker at one layer, in one check. It displays as the text of its FAILURE line.
///
/// ```
/// use resverify::{Record, Status, Verdict};
///
/// let verdict = Verdict::of([Record::accepted("mem", 8.5).observed("store", 8).absent("cache")]);
/// let lost = verdict.cells().find(|cell| cell.is_lost_here()).unwrap();
/// assert_eq!((lost.layer(), lost.status(), lost.observed()), ("store", Status::Mismatch, Some("8")));
/// assert_eq!(lost.to_string(), "resource=mem layer=store status=MISMATCH injected=8.5 observed=8");
/// ```
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub(super) run: &'a Verdict,
    pub(super) cell: &'a findings::Cell,
}

/// Where something was seen, and what.
///
/// ```
/// let verdict = resverify::Verdict::from_dir("testdata/history/format-1.jsonl")?;
/// let evidence = verdict.cells().last().and_then(|cell| cell.evidence()).unwrap();
/// assert_eq!(evidence.source(), "logs/scheduler.log:3");
/// assert!(evidence.text().contains("2147483648"));
/// # Ok::<(), resverify::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Evidence<'a>(pub(super) &'a event::Evidence);

impl<'a> Cell<'a> {
    /// `None` for a total over all workers, and for a record that names none.
    pub fn worker(&self) -> Option<&'a str> {
        Some(&*self.cell.worker).filter(|name| !name.is_empty())
    }

    /// The name of the resource.
    pub fn resource(&self) -> &'a str {
        &self.cell.resource
    }

    /// The name of the layer. It is `injection` for the system's answer to the worker.
    pub fn layer(&self) -> &'a str {
        &self.cell.layer
    }

    /// How it has ended.
    pub fn status(&self) -> Status {
        self.cell.status
    }

    /// The value as it was given, or the sum that the layer must show. `None` if there must be no
    /// value, or no change.
    pub fn injected(&self) -> Option<&'a str> {
        self.cell.injected.as_deref()
    }

    /// The value as the layer showed it. `None` if it has none, or did not say.
    pub fn observed(&self) -> Option<&'a str> {
        self.cell.observed.as_deref()
    }

    /// The number of the step, or of the record, from 1.
    pub fn step(&self) -> usize {
        self.cell.step
    }

    /// Whether it has failed although the layer that feeds this one has not.
    pub fn is_lost_here(&self) -> bool {
        self.cell.lost_here
    }

    /// For people: the reason for a rejection, or more on why it has failed or was not checked.
    pub fn detail(&self) -> Option<&'a str> {
        self.cell.detail.as_deref()
    }

    /// The log line or the reply that the status rests on. A record has none.
    pub fn evidence(&self) -> Option<Evidence<'a>> {
        self.cell.evidence.as_ref().map(Evidence)
    }

    /// The least and the most time from the value's sending to its arrival, if it was timed.
    pub fn latency(&self) -> Option<RangeInclusive<Duration>> {
        let latency = self.cell.arrival?.latency();
        Some(Duration::from_micros(latency.least)..=Duration::from_micros(latency.most))
    }
}

impl<'a> Evidence<'a> {
    /// A file with the number of a line, or a query.
    pub fn source(&self) -> &'a str {
        &self.0.source
    }

    /// The line, or the part of the reply that matters.
    pub fn text(&self) -> &'a str {
        &self.0.text
    }
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.run.cell_failure(self.cell))
    }
}

impl fmt::Debug for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cell.fmt(f)
    }
}

impl PartialEq for Cell<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cell == other.cell
    }
}
