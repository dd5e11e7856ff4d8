//! Which values a sweep tries: a fixed set, seeded numbers, and those that narrow each edge.

use std::collections::BTreeSet;

use crate::verdict::number::Units;

/// Where the usual types end: a float's digits, and integers with and without a sign.
const POWERS: [u32; 6] = [24, 31, 32, 53, 63, 64];

/// Far past all of them, to tell a ceiling from rounding.
const HUGE: u128 = 10_u128.pow(20);

/// How many decimals the fractions have.
const DECIMALS: [usize; 11] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 18];

/// So many numbers of one magnitude miss a fault in one of ten in less than 1% of cases.
pub(super) const THOROUGH: u16 = 48;

/// The values that every resource gets.
pub(super) fn first(units: &Units) -> Vec<String> {
    let limits = POWERS.iter().map(|power| 1_u128 << power);
    let whole = [0, 1].into_iter().chain(limits.flat_map(around)).chain([HUGE]);
    // They grow with their decimals, so that a span ends at the last one that is kept.
    let fractions = DECIMALS.map(|count| format!("1.{}", "1".repeat(count)));
    whole
        .map(|number| number.to_string())
        .chain(["0.5".into()])
        .chain(fractions)
        .chain(units.keys().map(|unit| format!("1{unit}")))
        .collect()
}

/// How many seeded numbers of each magnitude fit into about forty rounds.
pub(super) fn affordable(workers: usize, resources: usize) -> u16 {
    u16::try_from(2 * workers / resources.max(1)).unwrap_or(THOROUGH).clamp(2, THOROUGH)
}

/// Up to `count` numbers for each count of digits below [`HUGE`], the same in every sweep. Each is
/// from its own part of the magnitude, and they end in each digit in turn.
pub(super) fn seeded(count: u16) -> BTreeSet<u128> {
    // Lehmer's generator. Its own few lines, since a crate may change its sequence.
    let mut state: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
    let mut numbers = BTreeSet::new();
    for least in (0..HUGE.ilog10()).map(|power| 10_u128.pow(power)) {
        for part in 0..u128::from(count) {
            state = state.wrapping_mul(0xda94_2042_e4dd_58b5);
            let width = 9 * least;
            let number = least + (width * part + (state >> 48) % width) / u128::from(count);
            numbers.insert(if least < 100 {
                number
            } else {
                number / 10 * 10 + (part * 3 + 1) % 10
            });
        }
    }
    numbers
}

/// Up to `count` numbers between `below` and `above`. At least half cut the gap into equal
/// parts. The others are guesses, which can save every further round.
pub(super) fn between(below: u128, above: u128, count: usize) -> BTreeSet<u128> {
    let inside = |number: &u128| below < *number && *number < above;
    let mut numbers: BTreeSet<_> = guesses().filter(inside).take(count / 2).collect();
    let parts = (count - numbers.len()) as u128 + 1;
    // In two terms, since the gap times `part` may not fit.
    let (step, rest) = ((above - below) / parts, (above - below) % parts);
    let cuts = (1..parts).map(|part| below + step * part + rest * part / parts);
    // An odd number is the first to be rounded, in any base that is in use.
    numbers.extend(cuts.filter_map(|cut| [cut | 1, cut, cut + 1].into_iter().find(inside)));
    numbers
}

/// The last numbers of a type, which often stand for "none" or "no limit"; each limit as it
/// looks through a smaller unit; and round numbers of either kind.
fn guesses() -> impl Iterator<Item = u128> {
    let reserved = |power| [2, 3, 16, 15].map(|short| (1_u128 << power) - short);
    let scaled = |power| [1_000, 1_000_000, 1_000_000_000].map(|unit| (1_u128 << power) / unit);
    let round = (1..64).map(|power| 1 << power).chain((1..20).map(|power| 10_u128.pow(power)));
    let others = POWERS.into_iter().flat_map(scaled).chain(round).flat_map(around);
    POWERS.into_iter().flat_map(reserved).chain(others)
}

fn around(number: u128) -> [u128; 3] {
    [number.saturating_sub(1), number, number + 1]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::{THOROUGH, affordable, between, seeded};

    #[test]
    fn seeded_numbers_cover_every_magnitude_evenly_and_with_every_last_digit() {
        let numbers = seeded(THOROUGH);
        for least in (3..20).map(|power| 10_u128.pow(power)) {
            assert_eq!(numbers.range(least..10 * least).count(), 48, "{least}");
            let upper = || numbers.range(2 * least..10 * least);
            assert!(upper().count() >= 42, "{least}");
            assert!((0..10).all(|digit| upper().any(|number| number % 10 == digit)), "{least}");
        }
        assert_eq!(seeded(0).len(), 0);
        assert_eq!([affordable(64, 2), affordable(64, 9), affordable(1, 9)], [48, 14, 2]);
    }

    #[test]
    fn the_widest_gap_is_cut_without_overflow() {
        assert_eq!(between(1 << 70, u128::MAX, 8).len(), 8);
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
        })]

        #[test]
        fn any_limit_is_found_exactly_and_about_as_fast_as_by_halving(
            limit: u64, count in 1..100_usize
        ) {
            let (mut below, mut above) = (0, 1 << 64);
            for _ in 0..66 {
                let numbers = between(below, above, count);
                prop_assert!(numbers.len() <= count);
                below = numbers.range(..=u128::from(limit)).last().copied().unwrap_or(below);
                above = numbers.range(u128::from(limit) + 1..).next().copied().unwrap_or(above);
            }
            prop_assert_eq!((below, above), (limit.into(), below + 1));
        }
    }
}
