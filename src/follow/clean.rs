//! Turns what a program wrote into plain text.

use std::borrow::Cow;

use memchr::memchr3;

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;

/// Decodes `bytes` as lossy UTF-8 without NULs, ANSI escape sequences or CR before LF.
///
/// Every LF is kept, so line numbers stay true.
pub(crate) fn clean(bytes: &[u8]) -> Cow<'_, str> {
    if next_control(bytes).is_none() {
        // The strict decoder is several times faster than the lossy one on ASCII.
        return str::from_utf8(bytes)
            .map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
    }
    let text = String::from_utf8(without_controls(bytes));
    Cow::Owned(text.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

fn next_control(bytes: &[u8]) -> Option<usize> {
    memchr3(0, b'\r', ESC, bytes)
}

fn without_controls(mut rest: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(rest.len());
    while let Some(at) = next_control(rest) {
        plain.extend_from_slice(&rest[..at]);
        rest = &rest[at..];
        // A whole run is taken at once, since a colour code may stand between CR and LF.
        let mut returns = 0;
        loop {
            let length = match rest {
                [ESC, tail @ ..] => 1 + escape_length(tail),
                [0, ..] => 1,
                [b'\r', ..] => {
                    returns += 1;
                    1
                }
                _ => break,
            };
            rest = &rest[length..];
        }
        if !rest.starts_with(b"\n") {
            plain.resize(plain.len() + returns, b'\r');
        }
    }
    plain.extend_from_slice(rest);
    plain
}

/// The length of the ECMA-48 sequence that follows an ESC. It never includes a newline.
fn escape_length(tail: &[u8]) -> usize {
    let up_to_final = |bytes: &[u8], first_final: u8| {
        let inner = bytes.iter().take_while(|byte| (0x20..first_final).contains(*byte)).count();
        let ended = bytes.get(inner).is_some_and(|byte| (first_final..0x7f).contains(byte));
        inner + usize::from(ended)
    };
    match tail {
        [b'[', body @ ..] => 1 + up_to_final(body, 0x40),
        [b']' | b'P' | b'X' | b'^' | b'_', body @ ..] => match memchr3(BEL, ESC, b'\n', body) {
            Some(end) if body[end] == BEL => end + 2,
            // The terminator, `ESC \`, is a sequence of its own.
            Some(end) if body[end] == ESC => end + 1,
            _ => 1,
        },
        _ => up_to_final(tail, 0x30),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaves_only_the_text() {
        let cases: [(&[u8], &str); 9] = [
            (b"a\r\nb\r\r\nc\rd\r", "a\nb\nc\rd\r"),
            (b"\x1b[1;31mmem\x1b[0m=8\r\x1b[K\n", "mem=8\n"),
            (b"\0\0\0mem=8\n", "mem=8\n"),
            (b"\x1b]0;title\x07a\x1b]8;;url\x1b\\b", "ab"),
            (b"\x1b(Ba\x1b=b", "ab"),
            (b"a\x1b[1\nb\x1b]c\nd\x1b\ne\x1b", "a\nbc\nd\ne"),
            (b"\xff mem=8", "\u{fffd} mem=8"),
            (b"\xff\r\n", "\u{fffd}\n"),
            ("\x1bé".as_bytes(), "é"),
        ];
        for (bytes, text) in cases {
            assert_eq!(clean(bytes), text);
        }
    }

    #[test]
    fn plain_text_is_not_copied() {
        assert!(matches!(clean("mem=8 é\n".as_bytes()), Cow::Borrowed(_)));
    }
}
