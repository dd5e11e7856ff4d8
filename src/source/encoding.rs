//! Reads a user's text file, in UTF-8 or UTF-16 and with any line ending.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::source::InputError;

/// The most bytes in a target, scenario or values file.
pub(crate) const FILE_LIMIT: u64 = 16 * 1024 * 1024;

/// Reads and [`decode`]s the file at `path`, or standard input for `-`.
pub(crate) fn read_text(path: &Path) -> Result<String, InputError> {
    let mut bytes = Vec::new();
    let mut read = |reader: &mut dyn Read| reader.take(FILE_LIMIT + 1).read_to_end(&mut bytes);
    let length = if path == Path::new("-") {
        read(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| read(&mut file))
    };
    let text = match length {
        Ok(length) if length as u64 <= FILE_LIMIT => decode(&bytes),
        Ok(_) => Err(format!(
            "it is larger than the limit of {} MiB; check the path, or split it",
            FILE_LIMIT >> 20
        )),
        Err(error) => Err(match error.kind() {
            io::ErrorKind::NotFound => "there is no such file; check the path".into(),
            io::ErrorKind::IsADirectory => "it is a folder; name a file in it".into(),
            _ => error.to_string(),
        }),
    };
    text.map_err(|cause| InputError::new(format!("cannot read {}: {cause}", display_name(path))))
}

/// What a message calls the file at `path`.
pub(crate) fn display_name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// Decodes UTF-8 or UTF-16, with or without a byte order mark. Every line ends in LF alone.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, String> {
    // A byte order mark overrides the encoding that is asked for.
    let (text, _, is_malformed) = unmarked_encoding(bytes).decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if let Some(at) = text.find(|c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER))
    {
        let line = text[..at].split('\n').count();
        return Err(format!(
            "line {line} is not UTF-8 text; save the file as UTF-8, or a workbook as CSV"
        ));
    }
    // Some Windows tools write the mark twice, or end a file with Ctrl-Z.
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}').to_owned())
}

/// In UTF-16, ASCII characters put a NUL in every other place; UTF-8 text has none.
fn unmarked_encoding(bytes: &[u8]) -> &'static Encoding {
    let nuls = |first| bytes.iter().skip(first).step_by(2).filter(|byte| **byte == 0).count();
    let (even, odd) = (nuls(0), nuls(1));
    if even.max(odd) <= bytes.len() / 8 {
        UTF_8
    } else if odd > even {
        UTF_16LE
    } else {
        UTF_16BE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_supported_encoding_gives_the_same_text() {
        for mark in ["", "\u{feff}"] {
            let text = format!("{mark}a=é\r\nb=2\rc=3\n");
            let little = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [little, big, text.into_bytes()] {
                assert_eq!(decode(&bytes).unwrap(), "a=é\nb=2\nc=3\n");
            }
        }
    }

    #[test]
    fn what_is_not_text_is_refused_with_its_line() {
        let cases: [(&[u8], _); 6] = [
            (b"a=1\r\nb=caf\xe9\n", 2),
            (b"\xff\xfea\0=", 1),
            (b"\xff\xfe\0\0a\0\0\0", 1),
            (b"a\0\0\0=\0\0\0", 1),
            (b"pg=1\nmem=8\0cpu=4\n", 2),
            (b"PK\x03\x04\x14\0\0\0", 1),
        ];
        for (bytes, line) in cases {
            assert!(decode(bytes).unwrap_err().starts_with(&format!("line {line} is not UTF-8")));
        }
    }

    #[test]
    fn errors_name_the_file_and_the_fix() {
        let message = |path| read_text(Path::new(path)).unwrap_err().message;
        assert_eq!(
            message("/dev/zero"),
            "cannot read /dev/zero: it is larger than the limit of 16 MiB; \
             check the path, or split it"
        );
        assert_eq!(message("/"), "cannot read /: it is a folder; name a file in it");
        assert_eq!(message("nope"), "cannot read nope: there is no such file; check the path");
    }
}
