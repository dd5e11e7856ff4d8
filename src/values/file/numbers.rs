//! Spots numbers that are written for people, and could be read in more than one way.

use std::sync::LazyLock;

use regex::Regex;

use super::text::excerpt;
use super::{ParseError, Row};

/// Matches a whole value: a sign, `digits`, and perhaps an exponent or a unit.
fn number(digits: &str) -> Regex {
    Regex::new(&format!(r"^[-+−]?(?:{digits})(?:[eE][-+]?[0-9]+)? ?[A-Za-z%]{{0,3}}$"))
        .expect("the pattern is fixed and valid")
}

static DECIMAL_COMMA: LazyLock<Regex> = LazyLock::new(|| number("[0-9]*,[0-9]+"));
static GROUPED: LazyLock<Regex> = LazyLock::new(|| {
    // Two points at most, since three make an IP address.
    number(concat!(
        r"[1-9][0-9]{0,2}(?:(?:,[0-9]{2})*(?:[,'’\s][0-9]{3})+(?:[.,][0-9]+)?",
        r"|(?:\.[0-9]{3})+,[0-9]+|(?:\.[0-9]{3}){2})",
    ))
});

/// Why `value` cannot be taken as it stands, with the fix.
pub(super) fn ambiguity(value: &str) -> Option<String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'.';
    // Most values need no pattern, and so most runs compile none.
    if value.bytes().all(is_plain) && value.matches('.').count() < 2 {
        return None;
    }
    let shown = excerpt(value);
    let (with_point, joined) = (shown.replace(',', "."), shown.replace(',', ""));
    let cause = match (DECIMAL_COMMA.is_match(value), GROUPED.is_match(value)) {
        (true, true) => {
            format!("a decimal comma or a thousands separator; write `{with_point}` or `{joined}`")
        }
        (true, false) => format!("a decimal comma; write `{with_point}`"),
        (false, true) => {
            "thousands separators; write the digits without them, and a point before decimals"
                .into()
        }
        (false, false) if value.strip_prefix('−').is_some_and(super::is_number) => {
            "a typographic minus sign; write `-`".into()
        }
        (false, false) if value.starts_with(|first| ('０'..='９').contains(&first)) => {
            "full-width digits; write them as `0` to `9`".into()
        }
        (false, false) => return None,
    };
    Some(format!("`{shown}` seems to have {cause} (if it is text, give it on the command line)"))
}

/// The error for two neighbouring cells that a comma may have made of one number.
pub(super) fn split_by_comma(left: &str, right: &str, line: usize) -> Option<ParseError> {
    let starts_with_digit = right.starts_with(|first: char| first.is_ascii_digit());
    let cause = starts_with_digit.then(|| ambiguity(&format!("{left},{right}")))??;
    Some(ParseError::new(line, cause))
}

/// Semicolons come from locales that write a thousand as `1.000`. Such a value is refused unless
/// another shows that this file uses the point for decimals.
pub(super) fn check_points(rows: &[Row]) -> Result<(), ParseError> {
    let could_be_grouped = |row: &Row| {
        let digits = row.value.trim_start_matches(['-', '+']);
        digits.split_once('.').is_some_and(|(whole, part)| {
            (1..=3).contains(&whole.len()) && !whole.starts_with('0') && part.len() == 3
        })
    };
    let mut with_point =
        rows.iter().filter(|row| row.value.contains('.') && super::is_number(&row.value));
    match with_point.clone().next() {
        Some(row) if with_point.all(could_be_grouped) => {
            let message = format!(
                "among semicolons, the point in `{0}` could be a thousands separator; \
                 write `{1}`, or `{0}0` if it is a decimal point",
                row.value,
                row.value.replace('.', "")
            );
            Err(ParseError::new(row.line, message))
        }
        _ => Ok(()),
    }
}
