//! The timeline: a lane for each worker, component, link and layer, under a column for each step.
//!
//! Faults are spans, and what happens at one moment is a mark. Positions are percentages, so the
//! timeline fits any window and its text keeps its size.

mod axis;
mod layers;
mod system;
mod workers;

use std::io;

use indexmap::IndexSet;
use minijinja::value::Serde;
use minijinja::{Value, context};

use self::axis::Axis;
use crate::report::document::parts::SizeLimits;
use crate::report::document::story;
use crate::report::templates;
use crate::verdict::findings::{Findings, StepRecord};
use crate::verdict::{Micros, Outcome};

/// The end of a span that lasts as long as the run.
const FOREVER: Micros = Micros::MAX;

#[derive(Default)]
struct Lane {
    name: String,
    /// Stands under the name.
    note: String,
    /// Of a layer, in the tree of the layers.
    depth: usize,
    items: Vec<Item>,
}

struct Item {
    shape: Shape,
    from: Micros,
    /// `None` for a mark.
    to: Option<Micros>,
    /// What a span says, if it is wide enough.
    label: String,
    /// What the pointer shows.
    title: String,
}

/// Later shapes are drawn over earlier ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Shape {
    Present,
    Starting,
    Running,
    Orphaned,
    Fault,
    Crashed,
    Seen,
    Joins,
    Reports,
    Unanswered,
    JobBegins,
    JobEnds,
    Leaves,
    Stopped,
    Failed,
    Lost,
}

impl Shape {
    /// Its CSS classes, its symbol, and its meaning for the legend.
    fn look(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Present => ("span present", "", ""),
            Self::Starting => ("span starting", "", "starting"),
            Self::Running => ("span running", "", "running"),
            Self::Orphaned => ("span orphaned", "", "old connections are silent"),
            Self::Fault => ("span fault", "", "fault"),
            Self::Crashed => ("span fault wrong", "", "ended by itself"),
            Self::Seen => ("sign seen", "", "right value seen"),
            Self::Joins => ("sign", "►", "joins"),
            Self::Reports => ("sign act", "◆", "reports"),
            Self::Unanswered => ("sign act", "◇", "gets no answer"),
            Self::JobBegins => ("sign act", "▲", "job begins"),
            Self::JobEnds => ("sign act", "▽", "job ends"),
            Self::Leaves => ("sign", "◄", "leaves"),
            Self::Stopped => ("sign stopped", "■", "stopped by a step"),
            Self::Failed => ("sign wrong", "✗", "failed"),
            Self::Lost => ("sign lost wrong", "✗ lost", "wrong, though its feeder is right"),
        }
    }
}

impl Item {
    fn mark(shape: Shape, at: Micros, title: String) -> Self {
        Self { shape, from: at, to: None, label: String::new(), title }
    }

    fn span(shape: Shape, [from, to]: [Micros; 2], label: &str, title: String) -> Self {
        Self { shape, from, to: Some(to), label: label.into(), title }
    }
}

/// The timeline of one run, for a page that has `style.css`. Empty if nothing was started.
pub(in crate::report) fn render(findings: &Findings) -> io::Result<Value> {
    if findings.instances.is_empty() && findings.steps.is_empty() {
        return Ok(Value::from(""));
    }
    let axis = Axis::of(findings);
    let mut groups =
        vec![("components", system::components(findings)), ("links", system::links(findings))];
    // A sweep keeps only a few of its values.
    if findings.sweep.is_empty() {
        groups.insert(0, ("workers", workers::lanes(findings)));
        groups.push(("layers", layers::lanes(findings)));
    }
    groups.retain(|(_, lanes)| !lanes.is_empty());
    let mut shapes = IndexSet::new();
    let groups: Vec<_> = (groups.iter())
        .map(|(name, lanes)| {
            let shown = &lanes[..lanes.len().min(SizeLimits::PAGE.rows)];
            shapes.extend(shown.iter().flat_map(|lane| &lane.items).map(|item| item.shape));
            let left_out = lanes.len() - shown.len();
            let lanes = Value::from_iter(shown.iter().map(|it| lane(&axis, it)));
            context! { name => *name, lanes, left_out }
        })
        .collect();
    shapes.sort();
    let legend = shapes.iter().map(|shape| shape.look()).filter(|look| !look.2.is_empty());
    let legend = legend.map(|(class, symbol, meaning)| context! { class, symbol, meaning });
    let timeline = context! {
        columns => Serde(&axis.columns),
        width => format!("{:.1}", axis.width),
        groups,
        legend => Value::from_iter(legend),
    };
    templates::render("timeline.html", timeline).map(Value::from_safe_string)
}

/// Marks of one shape that would overlap are drawn once, which keeps the page small.
fn lane(axis: &Axis, lane: &Lane) -> Value {
    let mut items = Vec::from_iter(&lane.items);
    items.sort_by_key(|item| (item.shape, item.from));
    let slot = |item: &Item| (axis.at(item.from) * axis.width / 12.0) as u64;
    items.dedup_by(|a, b| a.to.is_none() && a.shape == b.shape && slot(a) == slot(b));
    let items = items.into_iter().map(|item| {
        let ((class, symbol, _), left) = (item.shape.look(), axis.at(item.from));
        let width = item.to.map(|to| format!(";width:{:.2}%", (axis.at(to) - left).max(0.0)));
        let style = format!("left:{left:.2}%{}", width.unwrap_or_default());
        context! { class, style, text => [symbol, &item.label].concat(), title => &item.title }
    });
    let Lane { name, note, depth, .. } = lane;
    context! { name, note, depth => *depth, items => Value::from_iter(items) }
}

/// The steps that did their work, each with the moment by which it was done. Its start will not
/// do, since a step may first wait for its `after`.
fn effects(findings: &Findings) -> impl Iterator<Item = (&StepRecord, Micros)> + Clone {
    let done = findings.steps.iter().filter(|step| step.result != Outcome::Error);
    done.filter_map(|step| Some((step, step.ended_us?)))
}

fn caption(step: &StepRecord) -> String {
    format!("step {}: {}", step.step, story::sentence(step))
}
