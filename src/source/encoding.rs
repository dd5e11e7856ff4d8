//! Reads a user's text file, however an editor or a spreadsheet saved it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::source::InputError;

/// The most bytes in a target, scenario or values file.
pub(crate) const FILE_LIMIT: u64 = 16 * 1024 * 1024;

/// A file could not be read as text.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {file}: {kind}")]
pub(crate) struct ReadError {
    file: String,
    kind: ReadErrorKind,
}

#[derive(Debug, thiserror::Error)]
enum ReadErrorKind {
    #[error("there is no such file; check the path")]
    Missing,
    #[error("it is a folder; name a file in it")]
    Folder,
    #[error("{0}")]
    Io(io::Error),
    #[error("it is larger than the limit of {} MiB; check the path, or split it", FILE_LIMIT >> 20)]
    TooLarge,
    #[error(transparent)]
    Decode(#[from] DecodeError),
}

impl From<ReadError> for InputError {
    fn from(error: ReadError) -> Self {
        Self::new(error.to_string())
    }
}

impl From<io::Error> for ReadErrorKind {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing,
            io::ErrorKind::IsADirectory => Self::Folder,
            _ => Self::Io(error),
        }
    }
}

/// Some bytes are no text in a supported encoding.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum DecodeError {
    #[error("line {line} is not UTF-8 (it may be Latin-1 or Windows-1252); save the file as UTF-8")]
    NotUtf8 { line: usize },
    #[error("it is damaged or incomplete UTF-16; save it as UTF-8")]
    BrokenUtf16,
    #[error("it is UTF-32; save it as UTF-8")]
    Utf32,
    #[error("it is a workbook or an archive; save its content as UTF-8 text, such as CSV")]
    Packed,
    #[error("it holds NUL bytes, so it is not text; save it as UTF-8")]
    Binary,
}

/// Reads and [`decode`]s the file at `path`, or standard input for `-`.
pub(crate) fn read_text(path: &Path) -> Result<String, ReadError> {
    let (file, text) = if path == Path::new("-") {
        ("standard input".to_owned(), read_limited(io::stdin()))
    } else {
        (path.display().to_string(), File::open(path).map_err(Into::into).and_then(read_limited))
    };
    text.map_err(|kind| ReadError { file, kind })
}

fn read_limited(reader: impl Read) -> Result<String, ReadErrorKind> {
    let mut bytes = Vec::new();
    if reader.take(FILE_LIMIT + 1).read_to_end(&mut bytes)? as u64 > FILE_LIMIT {
        return Err(ReadErrorKind::TooLarge);
    }
    Ok(decode(&bytes)?)
}

/// Decodes UTF-8 or UTF-16, with or without a byte order mark. Every line ends in LF alone.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    let encoding = match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => return Err(DecodeError::Utf32),
        // Zip (also .xlsx and .ods), .xls and gzip.
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] | [0x1f, 0x8b, ..] => {
            return Err(DecodeError::Packed);
        }
        _ => Encoding::for_bom(bytes).map_or_else(|| unmarked_encoding(bytes), |(found, _)| found),
    };
    if encoding == UTF_8 && bytes.contains(&0) {
        return Err(DecodeError::Binary);
    }
    let Some(text) = encoding.decode_without_bom_handling_and_without_replacement(bytes) else {
        if encoding != UTF_8 {
            return Err(DecodeError::BrokenUtf16);
        }
        let valid = String::from_utf8_lossy(&bytes[..Encoding::utf8_valid_up_to(bytes)]);
        return Err(DecodeError::NotUtf8 { line: with_lf(&valid).split('\n').count() });
    };
    if text.contains('\0') {
        return Err(DecodeError::Binary);
    }
    // Some Windows tools end a file with Ctrl-Z.
    Ok(with_lf(text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}')))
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

fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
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
    fn other_bytes_are_refused_with_their_cause() {
        let cases: [(&[u8], _); 6] = [
            (b"a=1\r\nb=caf\xe9\n", DecodeError::NotUtf8 { line: 2 }),
            (b"\xff\xfea\0=", DecodeError::BrokenUtf16),
            (b"\xff\xfe\0\0a\0\0\0", DecodeError::Utf32),
            (b"a\0\0\0=\0\0\0", DecodeError::Binary),
            (b"mem=8\0cpu=4\n", DecodeError::Binary),
            (b"PK\x03\x04", DecodeError::Packed),
        ];
        for (bytes, error) in cases {
            assert_eq!(decode(bytes), Err(error));
        }
    }

    #[test]
    fn errors_name_the_file_and_the_fix() {
        let message = |path| read_text(Path::new(path)).unwrap_err().to_string();
        assert_eq!(
            message("/dev/zero"),
            "cannot read /dev/zero: it is larger than the limit of 16 MiB; \
             check the path, or split it"
        );
        assert_eq!(message("/"), "cannot read /: it is a folder; name a file in it");
        assert_eq!(message("nope"), "cannot read nope: there is no such file; check the path");
    }
}
