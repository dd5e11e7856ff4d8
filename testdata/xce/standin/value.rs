//! XCE's resources. A number is a double, with all that a double loses.

use std::fmt;

use crate::switch;

const NUMBERS: [&str; 11] =
    ["r15m", "pg", "ls", "it", "swp", "io", "tmp", "mem", "cpuf", "r1m", "r15s"];

pub fn is_string(resource: &str) -> bool {
    matches!(resource, "type" | "model")
}

fn is_number(resource: &str) -> bool {
    let index = resource.strip_prefix("res").unwrap_or_default();
    NUMBERS.contains(&resource) || (!index.is_empty() && index.bytes().all(|b| b.is_ascii_digit()))
}

#[derive(Clone)]
pub enum Value {
    Number(f64),
    String(String),
}

impl Value {
    /// The value, or the reason for rejecting it.
    pub fn read(resource: &str, word: &str) -> Result<Self, &'static str> {
        if is_string(resource) {
            return Ok(Self::String(word.to_owned()));
        }
        if !is_number(resource) {
            return Err("unknown resource");
        }
        let number = word.parse().ok().filter(|number: &f64| number.is_finite());
        number.map(Self::Number).ok_or("value mismatch")
    }

    /// What `layer` makes of it, given the switches.
    pub fn seen_at(self, layer: &str, resource: &str) -> Option<Self> {
        if switch::hits("MISSING", layer, resource) {
            return None;
        }
        Some(match self {
            right if !switch::hits("WRONG", layer, resource) => right,
            Self::Number(number) => Self::Number(number + 100.0),
            Self::String(text) => Self::String(format!("wrong-{text}")),
        })
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::String(text) => text.fmt(f),
        }
    }
}
