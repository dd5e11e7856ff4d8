//! Exact decimal numbers, with or without a unit.

use std::fmt;
use std::ops::{Add, Mul, Sub};
use std::str::FromStr;

use bigdecimal::{BigDecimal, RoundingMode, Zero};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// The largest exponent, of either sign. Arithmetic on a larger one could fill the memory.
pub(crate) const EXPONENT_LIMIT: u32 = 1000;

/// The most digits that a number may have.
pub(crate) const DIGIT_LIMIT: usize = 1000;

/// The most digits, and the largest exponent, of a number that a layer shows. An injected one has
/// up to 2000 digits when written out, a unit and a scale can each add as many, and a layer may pad it.
const OBSERVED_LIMIT: u32 = 10_000;

/// Where a number comes from, which sets how large it may be.
#[derive(Clone, Copy, Debug)]
pub(crate) enum NumberSource {
    Given,
    Observed,
}

/// What each suffix multiplies by.
pub(crate) type Units = IndexMap<String, Number>;

/// A decimal that never passes through a float.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Number(BigDecimal);

/// Why a text does not compare as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NoNumber {
    #[error("it is not a number")]
    Text,
    #[error(
        "a number may have at most {DIGIT_LIMIT} digits and an exponent of at most {EXPONENT_LIMIT}"
    )]
    PastLimit,
}

impl Number {
    /// Reads `text` as a number followed by one of `units` or by nothing.
    pub(crate) fn with_unit(
        text: &str,
        units: &Units,
        source: NumberSource,
    ) -> Result<Self, NoNumber> {
        let (digits, unit) = Self::split(text);
        if unit.is_empty() {
            return Self::read(digits, source);
        }
        let factor = units.get(unit).ok_or(NoNumber::Text)?;
        Ok(&Self::read(digits, source)? * factor)
    }

    fn read(text: &str, source: NumberSource) -> Result<Self, NoNumber> {
        let (digit_limit, exponent_limit) = match source {
            NumberSource::Given => (DIGIT_LIMIT, EXPONENT_LIMIT),
            NumberSource::Observed => (OBSERVED_LIMIT as usize, OBSERVED_LIMIT),
        };
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let digits = mantissa.bytes().filter(u8::is_ascii_digit).count();
        if digits == 0 || !Self::split(text).1.is_empty() {
            return Err(NoNumber::Text);
        }
        let in_range = unsigned(exponent).parse().is_ok_and(|size: u32| size <= exponent_limit);
        if digits > digit_limit || !in_range {
            return Err(NoNumber::PastLimit);
        }
        text.parse().map(Self).map_err(|_| NoNumber::Text)
    }

    /// Splits `text` after its longest start that has the form of a number.
    pub(crate) fn split(text: &str) -> (&str, &str) {
        let digit = |c: char| c.is_ascii_digit();
        let mut rest = unsigned(text).trim_start_matches(digit);
        if let Some(fraction) = rest.strip_prefix('.') {
            rest = fraction.trim_start_matches(digit);
        }
        // An `E` with no digit after it is a unit: exa.
        if let Some(exponent) = rest.strip_prefix(['e', 'E']).map(unsigned)
            && exponent.starts_with(digit)
        {
            rest = exponent.trim_start_matches(digit);
        }
        text.split_at(text.len() - rest.len())
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.0.is_zero()
    }

    pub(crate) fn abs(&self) -> Self {
        Self(self.0.abs())
    }

    pub(crate) fn distance(&self, other: &Self) -> Self {
        Self((&self.0 - &other.0).abs())
    }

    /// Whether `shown` is this number with its last decimals, or all past five digits, rounded
    /// up or down.
    pub(crate) fn rounds_to(&self, shown: &Self) -> bool {
        let decimals = shown.0.normalized().fractional_digit_count().max(0);
        let distance = self.distance(shown).0;
        distance < BigDecimal::new(1.into(), decimals) || distance * 100_000 <= self.0.abs()
    }

    /// The next whole number, if this is none.
    pub(crate) fn rounded_up(&self) -> Self {
        Self(self.0.with_scale_round(0, RoundingMode::Ceiling))
    }

    /// `self / other`, if that is a power of ten or of 1024: the sign of a wrong unit.
    pub(crate) fn unit_ratio(&self, other: &Self) -> Option<Self> {
        let powers = |base: u64, most: u32| (1..=most).map(move |power| base.pow(power));
        powers(10, 18)
            .chain(powers(1024, 6))
            .find_map(|factor| {
                let factor = Self::from(factor);
                if *self == other * &factor {
                    Some(factor)
                } else {
                    (self * &factor == *other).then(|| Self(BigDecimal::from(1) / factor.0))
                }
            })
            .or_else(|| Self::binary_mixups().map(|it| it.1).find(|ratio| *self == other * ratio))
    }

    /// The ratios that come from taking a unit such as `G` for `Gi` or the reverse, each with its letter.
    pub(crate) fn binary_mixups() -> impl Iterator<Item = (char, Self)> {
        "KMGTPE".chars().zip(1..).flat_map(|(letter, power)| {
            let [decimal, binary] = [1000_u64, 1024].map(|base| BigDecimal::from(base.pow(power)));
            [&decimal / &binary, binary / decimal].map(|ratio| (letter, Self(ratio)))
        })
    }
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

impl FromStr for Number {
    type Err = NoNumber;

    fn from_str(text: &str) -> Result<Self, NoNumber> {
        Self::read(text, NumberSource::Given)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.normalized().write_plain_string(f)
    }
}

impl From<u64> for Number {
    fn from(whole: u64) -> Self {
        Self(whole.into())
    }
}

impl TryFrom<String> for Number {
    type Error = NoNumber;

    fn try_from(text: String) -> Result<Self, NoNumber> {
        text.parse()
    }
}

impl From<Number> for String {
    /// With an exponent where the plain form would be too long to read back.
    fn from(number: Number) -> Self {
        let plain = number.to_string();
        if plain.len() <= DIGIT_LIMIT {
            return plain;
        }
        let (digits, scale) = number.0.normalized().into_bigint_and_exponent();
        let limit = i64::from(EXPONENT_LIMIT);
        let shift = scale.clamp(-limit, limit);
        let mantissa = BigDecimal::new(digits, scale - shift).to_plain_string();
        // A zero before the point would count as a digit.
        format!("{}e{}", mantissa.replacen("-0.", "-.", 1).trim_start_matches('0'), -shift)
    }
}

impl Add for &Number {
    type Output = Number;

    fn add(self, other: Self) -> Number {
        Number(&self.0 + &other.0)
    }
}

impl Sub for &Number {
    type Output = Number;

    fn sub(self, other: Self) -> Number {
        Number(&self.0 - &other.0)
    }
}

impl Mul for &Number {
    type Output = Number;

    fn mul(self, other: Self) -> Number {
        Number(&self.0 * &other.0)
    }
}
