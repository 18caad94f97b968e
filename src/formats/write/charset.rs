//! Writes text in an encoding other than plain UTF-8.

use std::io;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::diagnostics::{Error, Result, messages};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Charset {
    encoding: &'static Encoding,
    /// The library takes ASCII and Latin-1 for Windows-1252, which has more characters than they do.
    last: char,
}

impl Charset {
    /// `None` for UTF-8.
    pub fn named(label: &str) -> Result<Option<Self>> {
        let encoding = crate::formats::encoding_named(label)?;
        let last = match label.to_lowercase() {
            _ if encoding != WINDOWS_1252 => char::MAX,
            label if label.contains("1252") => char::MAX,
            label if label.contains("ascii") => '\u{7f}',
            _ => '\u{ff}',
        };
        if !encoding.is_ascii_compatible() && encoding.output_encoding() != UTF_8 {
            return Err(Error::invalid(format!("{} can be read but not written", encoding.name())));
        }
        Ok((encoding != UTF_8).then_some(Self { encoding, last }))
    }

    /// UTF-16 starts with a byte order mark, without which few programs read it.
    pub fn needs_bom(self) -> bool {
        self.encoding == UTF_16LE || self.encoding == UTF_16BE
    }

    pub fn encode(self, text: &str) -> io::Result<Vec<u8>> {
        if self.needs_bom() {
            let to_bytes = if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Ok(text.encode_utf16().flat_map(to_bytes).collect());
        }
        self.encode_lossless(text).ok_or_else(|| {
            let line = text.lines().find(|line| self.encode_lossless(line).is_none()).unwrap_or(text);
            let ch = line.chars().find(|it| self.encode_lossless(&it.to_string()).is_none()).unwrap_or_default();
            io::Error::other(format!("the encoding has no \"{ch}\", which is in {}", messages::quoted(line)))
        })
    }

    /// `None` unless the bytes read back as the text, since some encodings write one character for another.
    fn encode_lossless(self, text: &str) -> Option<Vec<u8>> {
        let (bytes, _, _) = self.encoding.encode(text);
        let is_exact = self.encoding.decode_without_bom_handling(&bytes).0 == text
            && (self.last == char::MAX || text.chars().all(|ch| ch <= self.last));
        is_exact.then(|| bytes.into_owned())
    }
}
