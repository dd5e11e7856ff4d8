//! Verdicts on observations that were made elsewhere, such as in a unit test.

use indexmap::IndexSet;

use super::compare::{Comparison, Equality};
use super::event::{About, LayerRules, Shown};
use super::findings::{Cell, Findings, INJECTION, Status, mark_loss};
use super::result::Verdict;
use super::{IntoValue, Text};

/// One injected resource, and what each layer finally showed of it.
///
/// ```
/// use resverify::{Record, Verdict};
///
/// let verdict = Verdict::of([
///     Record::accepted("cpu", 4).worker("node-1").observed("store", "4.0").observed("cache", 4),
///     Record::removed("gpu").worker("node-2").absent("store").observed("cache", 2),
/// ]);
/// let lost = verdict.failed_cells().next().unwrap();
/// assert_eq!((lost.worker(), lost.layer()), (Some("node-2"), "cache"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Record {
    worker: Text,
    resource: Text,
    /// `None` for a removal.
    injected: Option<Text>,
    rejection: Option<Text>,
    observations: Vec<(Text, Shown)>,
}

impl Record {
    /// A value that the system accepted.
    pub fn accepted<K>(resource: impl AsRef<str>, value: impl IntoValue<K>) -> Self {
        Self { injected: Some(value.into_text().into()), ..Self::removed(resource) }
    }

    /// A value that the system refused, and its reason. It is checked at no layer.
    pub fn rejected<K>(
        resource: impl AsRef<str>,
        value: impl IntoValue<K>,
        reason: impl AsRef<str>,
    ) -> Self {
        Self::accepted(resource, value).with_rejection(rejection(reason.as_ref()))
    }

    /// A resource that was removed. It must be [absent](Self::absent) at every layer.
    pub fn removed(resource: impl AsRef<str>) -> Self {
        Self {
            worker: Text::default(),
            resource: resource.as_ref().into(),
            injected: None,
            rejection: None,
            observations: Vec::new(),
        }
    }

    /// Names the worker that reported it.
    pub fn worker(self, name: impl AsRef<str>) -> Self {
        Self { worker: name.as_ref().into(), ..self }
    }

    /// Adds what `layer` showed.
    pub fn observed<K>(self, layer: impl AsRef<str>, value: impl IntoValue<K>) -> Self {
        self.with(layer.as_ref(), Shown::Value(value.into_text().into()))
    }

    /// Adds a layer that said that it has no such resource.
    pub fn absent(self, layer: impl AsRef<str>) -> Self {
        self.with(layer.as_ref(), Shown::Absent)
    }

    /// Adds a layer that showed nothing.
    pub fn unreachable(self, layer: impl AsRef<str>) -> Self {
        self.with(layer.as_ref(), Shown::Unknown)
    }

    fn with(mut self, layer: &str, shown: Shown) -> Self {
        self.observations.push((layer.into(), shown));
        self
    }

    /// Makes it a rejection, with `detail` as the FAILURE line will show it.
    pub(crate) fn with_rejection(mut self, detail: Text) -> Self {
        self.rejection = Some(detail);
        self
    }

    /// `number` stands in for the step, and keeps two records of one name apart.
    fn cells(&self, number: usize, layers: &[LayerRules]) -> Vec<Cell> {
        let cell = |layer: Text, status| Cell {
            worker: self.worker.clone(),
            resource: self.resource.clone(),
            injected: self.injected.clone(),
            layer,
            status,
            step: number,
            ..Cell::default()
        };
        if let Some(detail) = &self.rejection {
            return vec![Cell {
                detail: Some(detail.clone()),
                ..cell(INJECTION.into(), Status::Rejected)
            }];
        }
        let judge = |layer: &LayerRules, shown: &Shown| {
            let equality = match (shown, &self.injected) {
                (Shown::Unknown, _) => None,
                (Shown::Value(shown), Some(injected)) => {
                    Some(layer.comparison.compare(&self.resource, injected, shown))
                }
                (Shown::Absent, None) => Some(Equality::Equal),
                _ => Some(Equality::Different),
            };
            let observed = if let Shown::Value(value) = shown { Some(value.clone()) } else { None };
            let status = match equality {
                None => Status::Unreachable,
                Some(Equality::Different) => Status::Mismatch,
                Some(_) => Status::Match,
            };
            let inexact = equality == Some(Equality::Close);
            Cell { observed, inexact, ..cell(layer.name.clone(), status) }
        };
        let at_layer = |layer: &LayerRules| {
            if !layer.can_show(&self.resource, self.injected.as_deref()) {
                return cell(layer.name.clone(), Status::NotChecked);
            }
            // Where a layer is given twice, a failure stands.
            let given = self.observations.iter().filter(|(name, _)| *name == layer.name);
            let worst = given.map(|(_, value)| judge(layer, value)).max_by_key(Cell::failed);
            worst.unwrap_or_else(|| judge(layer, &Shown::Unknown))
        };
        layers.iter().map(at_layer).collect()
    }
}

/// The detail of a REJECTED line.
pub(super) fn rejection(reason: &str) -> Text {
    format!("rejected: {}", reason.strip_prefix("rejected: ").unwrap_or(reason)).into()
}

impl Verdict {
    /// Judges records. Values compare as exact decimals where both are numbers, and as text
    /// otherwise; [`Rules`](crate::Rules) can say more.
    ///
    /// The layers are all that the records name, in the order first named. A layer that an
    /// accepted record leaves out is unreachable for it. With nothing to check, the outcome
    /// is [`Outcome::Fail`](super::Outcome::Fail).
    pub fn of(records: impl IntoIterator<Item = Record>) -> Self {
        Self::of_compared(records.into_iter().collect(), &Comparison::default())
    }

    pub(crate) fn of_compared(records: Vec<Record>, comparison: &Comparison) -> Self {
        let named = records.iter().flat_map(|record| &record.observations);
        let names: IndexSet<_> = named.map(|(layer, _)| layer.clone()).collect();
        let rules = |name| LayerRules { comparison: comparison.clone(), ..LayerRules::plain(name) };
        let layers: Vec<_> = names.into_iter().map(rules).collect();
        let workers: IndexSet<_> = records.iter().map(|record| &record.worker).collect();
        let workers = if workers.iter().all(|name| name.is_empty()) { 0 } else { workers.len() };
        Self::of_records(&records, &layers, About { workers, ..About::default() })
    }

    /// Judges records by a target's rules.
    pub(crate) fn of_records(records: &[Record], layers: &[LayerRules], about: About) -> Self {
        let (mut cells, mut problems) = (Vec::new(), Vec::new());
        for (index, record) in records.iter().enumerate() {
            let mut row = record.cells(index + 1, layers);
            mark_loss(&mut row);
            if row.iter().all(|cell| cell.status == Status::NotChecked) {
                problems.extend(row.first().map(Cell::unproven));
            }
            cells.append(&mut row);
        }
        let layers = layers.iter().map(|layer| layer.name.clone()).collect();
        Self::new(Findings { about, layers, cells, problems, ..Findings::default() })
    }
}
