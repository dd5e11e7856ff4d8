//! The resources that the cluster knows, and their values: exact decimals, or text.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, ToPrimitive};

const NUMERIC: [&str; 9] = ["r15m", "pg", "ls", "it", "swp", "io", "tmp", "mem", "cpuf"];
const TEXTUAL: [&str; 2] = ["type", "model"];

/// Numbers are held written out, so an exponent costs as many bytes as it says.
const MAX_EXPONENT: u64 = 10_000;

pub(super) fn is_known(name: &str) -> bool {
    let is_index = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
    NUMERIC.contains(&name)
        || TEXTUAL.contains(&name)
        || name.strip_prefix("res").is_some_and(is_index)
}

/// Why a value is not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    UnknownResource,
    ValueMismatch,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum ResourceValue {
    /// In its shortest spelling without an exponent, which is also valid JSON.
    Number(String),
    Text(String),
}

impl ResourceValue {
    /// Reads `text` as a value of the resource `name`.
    pub(super) fn parse(name: &str, text: &str) -> Result<Self, Refusal> {
        if TEXTUAL.contains(&name) {
            Ok(Self::Text(text.to_owned()))
        } else if is_known(name) {
            decimal(text).map(Self::number).ok_or(Refusal::ValueMismatch)
        } else {
            Err(Refusal::UnknownResource)
        }
    }

    pub(super) fn number(number: BigDecimal) -> Self {
        Self::Number(number.normalized().to_plain_string())
    }

    pub(super) fn as_str(&self) -> &str {
        let (Self::Number(text) | Self::Text(text)) = self;
        text
    }

    /// The sum. Text is joined by `+`, so that a fault shows in it too.
    pub(super) fn plus(&self, other: &Self) -> Self {
        match (self.as_decimal(), other.as_decimal()) {
            (Some(left), Some(right)) => Self::number(left + right),
            _ => Self::Text(format!("{}+{}", self.as_str(), other.as_str())),
        }
    }

    pub(super) fn corrupted(&self) -> Self {
        self.plus(&Self::number(100.into()))
    }

    pub(super) fn scaled(&self) -> Self {
        match self.as_decimal() {
            Some(number) => Self::number(number * BigDecimal::from(1000)),
            None => Self::Text(format!("{}*1000", self.as_str())),
        }
    }

    pub(super) fn truncated(&self) -> Self {
        self.map_number(|number| number.with_scale(4))
    }

    /// What is left of the whole part in a signed 32-bit integer.
    pub(super) fn wrapped(&self) -> Self {
        self.map_number(|number| {
            let (whole, _) = number.with_scale(0).into_bigint_and_exponent();
            let low_bits = (whole & BigInt::from(u32::MAX)).to_u32();
            low_bits.unwrap_or_default().cast_signed().into()
        })
    }

    fn map_number(&self, change: impl FnOnce(BigDecimal) -> BigDecimal) -> Self {
        let changed = self.as_decimal().map(change);
        changed.map_or_else(|| self.clone(), Self::number)
    }

    pub(super) fn as_decimal(&self) -> Option<BigDecimal> {
        match self {
            Self::Number(text) => decimal(text),
            Self::Text(_) => None,
        }
    }
}

/// Stricter than `BigDecimal`'s own parser, which takes `1_000` and any exponent.
fn decimal(text: &str) -> Option<BigDecimal> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let exponent: i64 = exponent.parse().ok()?;
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = [whole, fraction].concat();
    if exponent.unsigned_abs() > MAX_EXPONENT || !digits.bytes().all(|b| b.is_ascii_digit()) {
        return None;
    }
    let scale = i64::try_from(fraction.len()).ok()? - exponent;
    let size = BigDecimal::new(digits.parse().ok()?, scale);
    Some(if mantissa.starts_with('-') { -size } else { size })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_number_is_held_exactly() {
        for (typed, held) in [
            ("1e3", "1000"),
            ("+5", "5"),
            (".5", "0.5"),
            ("5.", "5"),
            ("007", "7"),
            ("-0.0", "0"),
            ("0e9", "0"),
            ("-1.50E-9", "-0.0000000015"),
            ("9007199254740993", "9007199254740993"),
        ] {
            assert_eq!(ResourceValue::parse("res7", typed), Ok(ResourceValue::Number(held.into())));
        }
    }

    #[test]
    fn a_numeric_resource_refuses_anything_else() {
        for typed in ["abc", ".", "-", "1e", "e3", "1_0", "--1", "1.2.3", "NaN", "1e999999999"] {
            assert_eq!(ResourceValue::parse("mem", typed), Err(Refusal::ValueMismatch), "{typed}");
        }
    }

    #[test]
    fn names_decide_the_type() {
        assert_eq!(ResourceValue::parse("model", "007"), Ok(ResourceValue::Text("007".into())));
        for name in ["res", "resx", "res1x", "MEM", "nosuch"] {
            assert_eq!(ResourceValue::parse(name, "1"), Err(Refusal::UnknownResource), "{name}");
        }
    }
}
