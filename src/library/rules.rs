//! How the values of records compare.

use super::{Error, ErrorKind};
use crate::verdict::compare::{Comparison, Tolerance};
use crate::verdict::number::Number;
use crate::verdict::{IntoValue, Record, Verdict};

/// How an observed value must compare with the injected one: what a target's `units`, `text`,
/// `lists` and `tolerance` say for a run.
///
/// ```
/// use resverify::{Record, Rules};
///
/// let rules = Rules::new().unit("Gi", 1 << 30)?.text("rack").list("features").tolerance(1e-6)?;
/// let verdict = rules.judge([
///     Record::accepted("memory", "2Gi").observed("cache", 2_147_483_648_u64),
///     Record::accepted("load", 0.1).observed("cache", f64::from(0.1_f32)),
///     Record::accepted("features", "ssd,gpu").observed("cache", "gpu,ssd"),
///     Record::accepted("rack", "007").observed("cache", 7),
/// ]);
/// assert_eq!(verdict.failed_cells().map(|cell| cell.resource()).collect::<Vec<_>>(), ["rack"]);
/// # Ok::<(), resverify::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Rules(Comparison);

impl Rules {
    /// Values compare as exact decimals where both are numbers, and as text otherwise.
    pub fn new() -> Self {
        Self::default()
    }

    /// A number that ends in `suffix` counts `factor` times.
    ///
    /// # Errors
    ///
    /// If `factor` is no number above zero, or `suffix` is empty or would be read as part of a number.
    pub fn unit<K>(
        mut self,
        suffix: impl AsRef<str>,
        factor: impl IntoValue<K>,
    ) -> Result<Self, Error> {
        let suffix = suffix.as_ref();
        if suffix.is_empty() || Number::split(&format!("1{suffix}")).1 != suffix {
            let message =
                format!("`{suffix}` cannot be a unit, since it would be part of the number");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let factor = positive(&format!("the factor of the unit `{suffix}`"), &factor.into_text())?;
        self.0.units.insert(suffix.into(), factor);
        Ok(self)
    }

    /// The values of `resource` are text, even where they look like numbers. In the name, `*` is
    /// any run of characters.
    pub fn text(mut self, resource: impl AsRef<str>) -> Self {
        self.0.text.0.push(resource.as_ref().into());
        self
    }

    /// The values of `resource` are lists with commas between the items, in any order. In the name,
    /// `*` is any run of characters.
    pub fn list(mut self, resource: impl AsRef<str>) -> Self {
        self.0.lists.0.push(resource.as_ref().into());
        self
    }

    /// Numbers match if they differ by less than this fraction of the injected one. Zero still
    /// matches only zero.
    ///
    /// # Errors
    ///
    /// If `fraction` is no number above zero.
    pub fn tolerance<K>(mut self, fraction: impl IntoValue<K>) -> Result<Self, Error> {
        let fraction = positive("a tolerance", &fraction.into_text())?;
        self.0.tolerance = Some(Tolerance { fraction, least: None, greatest: None });
        Ok(self)
    }

    /// As [`Verdict::of`], by these rules.
    pub fn judge(&self, records: impl IntoIterator<Item = Record>) -> Verdict {
        Verdict::of_compared(records.into_iter().collect(), &self.0)
    }
}

fn positive(what: &str, text: &str) -> Result<Number, Error> {
    text.parse().ok().filter(|number| *number > Number::from(0)).ok_or_else(|| {
        let message = format!("{what} must be a number above zero, not `{text}`");
        Error::new(ErrorKind::InvalidInput, message)
    })
}
