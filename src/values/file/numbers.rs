//! Recognises numbers that are not spelled plainly.

use super::text::{is_number, regex};

/// Why `value` could be more than one number, with the fix.
pub(super) fn ambiguity(value: &str) -> Option<String> {
    // Most values need no pattern, and so most runs compile none.
    if value.split('.').count() < 3 && value.chars().all(|c| c.is_ascii_alphanumeric() || c == '.')
    {
        return None;
    }
    let number = regex!(r"^([-+−]?)(.*?)(?:[eE][-+]?[0-9]+)? ?[A-Za-z%]{0,3}$").captures(value)?;
    let (_, [sign, digits]) = number.extract();
    // Two points at most, since three make an IP address.
    let grouped = regex!(concat!(
        r"^[1-9][0-9]{0,2}((,[0-9]{2})*([,'’\s][0-9]{3})+([.,][0-9]+)?",
        r"|(\.[0-9]{3})+,[0-9]+|(\.[0-9]{3}){2})$",
    ));
    let [with_point, joined] = [".", ""].map(|mark| value.replace(',', mark));
    let cause = match (regex!("^[0-9]*,[0-9]+$").is_match(digits), grouped.is_match(digits)) {
        (true, true) => {
            format!("a decimal comma or a thousands separator; write `{with_point}` or `{joined}`")
        }
        (true, false) => format!("a decimal comma; write `{with_point}`"),
        (false, true) => "thousands separators; leave them out, and use a decimal point".into(),
        _ if sign == "−" && is_number(digits) => "a typographic minus sign; write `-`".into(),
        _ if regex!("^[０-９]").is_match(digits) => "full-width digits; write `0` to `9`".into(),
        _ => return None,
    };
    Some(format!("seems to have {cause} (if it is text, give it on the command line)"))
}

/// A number, with or without a usual unit: `4`, `500m`, `8 GiB`.
pub(super) fn is_quantity(text: &str) -> bool {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '%');
    is_number(number.trim_end())
        && regex!("^(?i-u:[numkgtpe]?(i?b?|hz|s)|%)$").is_match(&text[number.len()..])
}

/// `1_000`
pub(super) fn is_grouped_by_underscores(text: &str) -> bool {
    text.contains('_') && regex!(r"^[-+]?[0-9]+(_[0-9]{3})+(\.[0-9_]+)?$").is_match(text)
}

/// A number as only a programming language spells it: `0x10`, `1_0`.
pub(super) fn is_code_literal(text: &str) -> bool {
    (text.contains('_') && is_number(&text.replace('_', "")))
        || ["0x", "0o", "0b"].iter().any(|base| text.starts_with(base))
}

/// `1.024`, which is 1024 where the comma marks decimals.
pub(super) fn may_be_grouped_by_point(text: &str) -> bool {
    regex!(r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$").is_match(text)
}
