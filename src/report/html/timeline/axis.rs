//! The timeline's axis. Each step has a column, whose width grows with the logarithm of its time,
//! so that a step of 5 ms can be seen beside one of 30 s. Within a column, time runs evenly.

use serde::Serialize;

use super::caption;
use crate::report::document::parts::Mark;
use crate::report::document::story;
use crate::report::words::{count, duration};
use crate::verdict::Micros;
use crate::verdict::findings::{Findings, StepRecord};

/// The most steps that have a column of their own. A run stops at the step that fails.
const MAX_STEPS: usize = 200;

/// What a column has on either side of its time, so that no mark sits between two columns.
const PADDING: f64 = 0.5;

pub(super) struct Axis {
    pub(super) columns: Vec<Column>,
    /// Of all columns together. One that takes no time has 1.
    pub(super) width: f64,
    /// Moments in ascending order, each with its distance from the left.
    knots: Vec<(Micros, f64)>,
}

#[derive(Default, Serialize)]
pub(super) struct Column {
    label: String,
    verb: String,
    title: String,
    took: String,
    /// Only of a step that did not pass.
    mark: Option<Mark>,
    /// In hundredths of the narrowest column.
    width: u32,
}

impl Axis {
    pub(super) fn of(findings: &Findings) -> Self {
        let mut axis = Self { columns: Vec::new(), width: 0.0, knots: Vec::new() };
        let (steps, end) = (&findings.steps[..], findings.duration_us);
        let began = |steps: &[StepRecord]| steps.first().map_or(end, |step| step.began_us);
        let named = |label: String| Column { title: label.clone(), label, ..Column::default() };
        axis.push([0, began(steps)], named("start".into()));
        // A sweep's steps are all alike.
        let shown = if findings.sweep.is_empty() { MAX_STEPS } else { 0 };
        let (folded, steps) = steps.split_at(steps.len().saturating_sub(shown));
        if !folded.is_empty() {
            axis.push([began(folded), began(steps)], named(count(folded.len(), "step")));
        }
        for step in steps {
            let column = Column {
                label: step.step.to_string(),
                verb: story::verb(step).into(),
                title: caption(step),
                mark: Some(Mark::of(step.result)).filter(|mark| *mark != Mark::Right),
                ..Column::default()
            };
            axis.push([step.began_us, step.ended_us.unwrap_or(end)], column);
        }
        axis
    }

    fn push(&mut self, [from, to]: [Micros; 2], column: Column) {
        // A damaged file may have its times out of order.
        let from = from.max(self.knots.last().map_or(0, |(moment, _)| *moment));
        let time = to.saturating_sub(from);
        let stretch = 1.2 * (time as f64 / 4e3 + 1.0).log10();
        let width = ((stretch + 2.0 * PADDING) * 100.0).round() as u32;
        let left = self.width;
        self.width += f64::from(width) / 100.0;
        self.knots.extend([(from, left + PADDING), (from + time, self.width - PADDING)]);
        self.columns.push(Column { took: duration(time), width, ..column });
    }

    /// In percent of the width. All that comes after the last step is at the right edge.
    pub(super) fn at(&self, moment: Micros) -> f64 {
        let next = self.knots.partition_point(|(time, _)| *time < moment);
        let left = match (next.checked_sub(1).map(|last| self.knots[last]), self.knots.get(next)) {
            (Some((from, left)), Some((to, right))) => {
                left + (right - left) * (moment - from) as f64 / (to - from) as f64
            }
            (None, Some((_, first))) => *first,
            (_, None) => self.width,
        };
        left / self.width * 100.0
    }
}
