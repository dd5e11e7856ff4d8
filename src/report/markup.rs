//! Keeps text as text in HTML and XML.

use std::fmt::{self, Write};

use crate::verdict::lines::is_unprintable;

/// Displays text that is safe in an element and in a quoted attribute.
pub(super) struct Escaped<'a>(pub(super) &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            c if is_forbidden(c) && c != '\t' => write!(f, "{}", c.escape_default()),
            c => f.write_char(c),
        })
    }
}

/// What would break or disguise a line, and what XML cannot hold in any form.
pub(super) fn is_forbidden(c: char) -> bool {
    is_unprintable(c) || matches!(c, '\u{fffe}' | '\u{ffff}')
}
