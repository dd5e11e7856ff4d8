//! Decides whether what a layer shows is the value that was injected.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::names::Names;
use super::number::{NoNumber, Number, NumberSource, Units};

/// How one layer's values compare with the injected ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Comparison {
    /// The units of injected values.
    pub(crate) units: Units,
    /// The units of the layer's values, where they are others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) layer_units: Option<Units>,
    /// What the layer's number must be multiplied by, for each resource.
    pub(crate) scale: IndexMap<String, Number>,
    /// Resources that are text even where they look like a number.
    pub(crate) text: Names,
    /// The only resources that are not, if there is such a limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) numbers: Option<Names>,
    /// Resources that are comma-separated lists in any order.
    pub(crate) lists: Names,
    pub(crate) tolerance: Option<Tolerance>,
}

/// Numbers match when they differ by less than `fraction` of the injected one, an amount
/// that is kept between `least` and `greatest`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tolerance {
    pub(crate) fraction: Number,
    pub(crate) least: Option<Number>,
    pub(crate) greatest: Option<Number>,
}

/// The result of comparing an observed value with an injected one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Equality {
    Equal,
    /// Within the tolerance.
    Close,
    Different,
}

impl Comparison {
    pub(crate) fn compare(&self, resource: &str, injected: &str, observed: &str) -> Equality {
        let as_injected = self.layer_units.is_none() && !self.scale.contains_key(resource);
        if as_injected && injected == observed {
            return Equality::Equal;
        }
        let equal = match self.numbers(resource, injected, observed) {
            Some((injected, observed)) => {
                if self.tolerance.as_ref().is_some_and(|t| t.is_close(&injected, &observed)) {
                    return Equality::Close;
                }
                injected == observed
            }
            None if self.lists.contains(resource) => items(injected) == items(observed),
            None => injected == observed,
        };
        if equal { Equality::Equal } else { Equality::Different }
    }

    pub(crate) fn matches(&self, resource: &str, injected: &str, observed: &str) -> bool {
        self.compare(resource, injected, observed) != Equality::Different
    }

    /// Whether two injected values are one, however they are written.
    pub(crate) fn same(&self, resource: &str, one: &str, other: &str) -> bool {
        let number = |value| self.injected(resource, value).ok();
        one == other
            || number(one).is_some_and(|one| Some(one) == number(other))
            || (self.lists.contains(resource) && items(one) == items(other))
    }

    /// The number that an injected value stands for.
    pub(crate) fn injected(&self, resource: &str, value: &str) -> Result<Number, NoNumber> {
        self.number(resource, value, &self.units, NumberSource::Given)
    }

    /// The number that a layer's value stands for, in the scale of the injected one.
    pub(crate) fn observed(&self, resource: &str, value: &str) -> Option<Number> {
        let units = self.layer_units.as_ref().unwrap_or(&self.units);
        let number = self.number(resource, value, units, NumberSource::Observed).ok()?;
        Some(match self.scale.get(resource) {
            Some(scale) => &number * scale,
            None => number,
        })
    }

    /// Whether a layer's value is the number zero.
    pub(crate) fn shows_zero(&self, resource: &str, value: &str) -> bool {
        self.observed(resource, value).is_some_and(|number| number.is_zero())
    }

    /// Observed over injected, where that looks like a mistaken unit.
    pub(crate) fn ratio(&self, resource: &str, injected: &str, observed: &str) -> Option<Number> {
        let (injected, observed) = self.numbers(resource, injected, observed)?;
        observed.unit_ratio(&injected)
    }

    fn numbers(&self, resource: &str, injected: &str, observed: &str) -> Option<(Number, Number)> {
        Some((self.injected(resource, injected).ok()?, self.observed(resource, observed)?))
    }

    fn number(
        &self,
        resource: &str,
        value: &str,
        units: &Units,
        source: NumberSource,
    ) -> Result<Number, NoNumber> {
        let is_left_out = self.numbers.as_ref().is_some_and(|all| !all.contains(resource));
        if is_left_out || self.text.contains(resource) || self.lists.contains(resource) {
            return Err(NoNumber::Text);
        }
        Number::with_unit(value, units, source)
    }
}

impl Tolerance {
    /// Whether two numbers differ, but by little enough. No other number is close to zero.
    fn is_close(&self, injected: &Number, observed: &Number) -> bool {
        if injected == observed || injected.is_zero() || observed.is_zero() {
            return false;
        }
        self.is_within(injected, observed)
    }

    /// Whether each number is outside what is allowed around the other.
    pub(crate) fn tells_apart(&self, one: &Number, other: &Number) -> bool {
        !self.is_within(one, other) && !self.is_within(other, one)
    }

    fn is_within(&self, injected: &Number, observed: &Number) -> bool {
        let allowed = &injected.abs() * &self.fraction;
        let allowed = self.least.iter().fold(&allowed, Ord::max);
        let allowed = self.greatest.iter().fold(allowed, Ord::min);
        injected.distance(observed) < *allowed
    }
}

fn items(list: &str) -> Vec<&str> {
    let mut items: Vec<_> = list.split(',').collect();
    items.sort_unstable();
    items
}
