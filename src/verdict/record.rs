//! Verdicts on observations that were made elsewhere, such as in a unit test.

use indexmap::IndexSet;

use super::Text;
use super::compare::Equality;
use super::event::{About, LayerRules};
use super::findings::{Cell, Findings, INJECTION, Status, mark_loss};
use super::result::Verdict;

/// One injected resource, and what each layer finally showed of it.
///
/// Values compare as exact decimals where both are numbers, and as text otherwise.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Record {
    resource: Text,
    injected: Text,
    rejection: Option<Text>,
    /// `None` where the layer was unreachable.
    observations: Vec<(Text, Option<Text>)>,
}

impl Record {
    /// A value that the system accepted.
    pub fn accepted(resource: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        Self {
            resource: resource.as_ref().into(),
            injected: value.as_ref().into(),
            rejection: None,
            observations: Vec::new(),
        }
    }

    /// A value that the system refused, and its reason. It is checked at no layer.
    pub fn rejected(
        resource: impl AsRef<str>,
        value: impl AsRef<str>,
        reason: impl AsRef<str>,
    ) -> Self {
        Self::accepted(resource, value).with_rejection(rejection(reason.as_ref()))
    }

    /// Adds what `layer` showed.
    pub fn observed(mut self, layer: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.observations.push((layer.as_ref().into(), Some(value.as_ref().into())));
        self
    }

    /// Adds a layer that showed nothing.
    pub fn unreachable(mut self, layer: impl AsRef<str>) -> Self {
        self.observations.push((layer.as_ref().into(), None));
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
            resource: self.resource.clone(),
            injected: Some(self.injected.clone()),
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
        let judge = |layer: &LayerRules, observed: &Option<Text>| {
            let compare = |value| layer.comparison.compare(&self.resource, &self.injected, value);
            let equality = observed.as_deref().map(compare);
            let status = match equality {
                None => Status::Unreachable,
                Some(Equality::Different) => Status::Mismatch,
                Some(_) => Status::Match,
            };
            let inexact = equality == Some(Equality::Close);
            Cell { observed: observed.clone(), inexact, ..cell(layer.name.clone(), status) }
        };
        let at_layer = |layer: &LayerRules| {
            if !layer.can_show(&self.resource, Some(&self.injected)) {
                return cell(layer.name.clone(), Status::NotChecked);
            }
            // Where a layer is given twice, a failure stands.
            let given = self.observations.iter().filter(|(name, _)| *name == layer.name);
            let worst = given.map(|(_, value)| judge(layer, value)).max_by_key(Cell::failed);
            worst.unwrap_or_else(|| judge(layer, &None))
        };
        layers.iter().map(at_layer).collect()
    }
}

/// The detail of a REJECTED line.
pub(super) fn rejection(reason: &str) -> Text {
    format!("rejected: {}", reason.strip_prefix("rejected: ").unwrap_or(reason)).into()
}

impl Verdict {
    /// Judges records.
    ///
    /// The layers are all that the records name, in the order first named. A layer that an
    /// accepted record leaves out is unreachable for it. With nothing to check, the outcome
    /// is [`Outcome::Fail`](super::Outcome::Fail).
    pub fn of(records: impl IntoIterator<Item = Record>) -> Self {
        let records: Vec<_> = records.into_iter().collect();
        let named = records.iter().flat_map(|record| &record.observations);
        let names: IndexSet<_> = named.map(|(layer, _)| layer.clone()).collect();
        let layers: Vec<_> = names.into_iter().map(LayerRules::plain).collect();
        Self::of_records(&records, &layers, About::default())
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
