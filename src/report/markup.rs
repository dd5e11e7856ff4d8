//! Keeps text as text in HTML and XML.

use std::fmt;

use crate::verdict::lines::is_unprintable;

/// Displays text that is safe in an element and in a quoted attribute.
pub(super) struct Escaped<'a>(pub(super) &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Text between two escapes is written in one call, which is faster on a large page.
        let mut written = 0;
        for (at, c) in self.0.char_indices() {
            let entity = match c {
                '&' => Some("&amp;"),
                '<' => Some("&lt;"),
                '>' => Some("&gt;"),
                '"' => Some("&quot;"),
                ' '..='~' | '\t' => continue,
                c if is_forbidden(c) => None,
                _ => continue,
            };
            f.write_str(&self.0[written..at])?;
            match entity {
                Some(entity) => f.write_str(entity)?,
                None => write!(f, "{}", c.escape_default())?,
            }
            written = at + c.len_utf8();
        }
        f.write_str(&self.0[written..])
    }
}

/// What would break or disguise a line, and what XML cannot hold in any form.
pub(super) fn is_forbidden(c: char) -> bool {
    is_unprintable(c) || matches!(c, '\u{fffe}' | '\u{ffff}')
}
