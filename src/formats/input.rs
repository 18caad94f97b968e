//! Opens a file as UTF-8 text: decompressed, decoded and metered.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::files::InputFile;
use super::{Compression, ReadOptions};
use crate::error::Result;
use crate::tally::{NoteKind, Tally};

pub type Reader = Box<dyn Read + Send>;

/// Counts the bytes read from disk.
#[derive(Clone, Debug, Default)]
pub struct Meter(Arc<AtomicU64>);

impl Meter {
    pub fn add(&self, bytes: u64) {
        self.0.fetch_add(bytes, Ordering::Relaxed);
    }

    pub fn bytes(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// One file to read.
#[derive(Clone)]
pub struct Input {
    pub file: Arc<InputFile>,
    pub options: ReadOptions,
    pub chunk_bytes: usize,
    pub tally: Tally,
    pub meter: Meter,
}

impl Input {
    pub fn note(&self, kind: NoteKind, text: impl std::fmt::Display) {
        self.tally.note(kind, format!("{}: {text}", self.file.shown));
    }

    pub fn bytes(&self) -> Result<Reader> {
        let open = || -> io::Result<Reader> {
            let file = Metered(self.file.stream()?, self.meter.clone());
            Ok(match super::extension(&self.file.path).1 {
                Some(Compression::Gzip) => Box::new(flate2::read::MultiGzDecoder::new(file)),
                Some(Compression::Zstd) => Box::new(zstd::Decoder::new(file)?),
                None => Box::new(file),
            })
        };
        open().map_err(|error| self.file.unreadable(error))
    }

    /// `declared` is the encoding that the file names for itself.
    pub fn text(&self, bytes: Reader, declared: Option<&'static Encoding>) -> Reader {
        match self.options.encoding.or(declared) {
            Some(encoding) => decoded(bytes, encoding),
            None => {
                Box::new(Undetected { bytes, is_decided: false, file: self.file.clone(), tally: self.tally.clone() })
            }
        }
    }

    /// Up to `limit` bytes from the start, and a reader that still gives everything.
    pub fn head(&self, mut reader: Reader, limit: usize) -> Result<(Vec<u8>, Reader)> {
        let mut head = Vec::new();
        reader.by_ref().take(limit as u64).read_to_end(&mut head).map_err(|error| self.file.unreadable(error))?;
        Ok((head.clone(), Box::new(Cursor::new(head).chain(reader))))
    }
}

struct Metered(Reader, Meter);

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|count| self.1.add(*count as u64))
    }
}

/// A byte order mark wins over `encoding`. Invalid UTF-8 passes through, to become a bad record with its line.
fn decoded(bytes: Reader, encoding: &'static Encoding) -> Reader {
    let encoding = (encoding != UTF_8).then_some(encoding);
    Box::new(
        DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes),
    )
}

/// ASCII reads the same in every encoding, so the guess waits for the first other byte, however late that is.
struct Undetected {
    bytes: Reader,
    is_decided: bool,
    file: Arc<InputFile>,
    tally: Tally,
}

impl Read for Undetected {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const EVIDENCE: usize = 1 << 16;
        let count = self.bytes.read(buffer)?;
        let ascii = if self.is_decided { count } else { Encoding::ascii_valid_up_to(&buffer[..count]) };
        if ascii == count {
            return Ok(count);
        }
        let mut rest = buffer[ascii..count].to_vec();
        self.bytes.by_ref().take(EVIDENCE.saturating_sub(rest.len()) as u64).read_to_end(&mut rest)?;
        let encoding = guess(&buffer[ascii.saturating_sub(16)..ascii], &rest[..rest.len().min(EVIDENCE)]);
        if encoding != UTF_8 {
            self.tally.note(NoteKind::Encoding, format!("{}: read as {}", self.file.shown, encoding.name()));
        }
        let later = std::mem::replace(&mut self.bytes, Box::new(io::empty()));
        self.bytes = decoded(Box::new(Cursor::new(rest).chain(later)), encoding);
        self.is_decided = true;
        if ascii == 0 { self.read(buffer) } else { Ok(ascii) }
    }
}

fn guess(before: &[u8], evidence: &[u8]) -> &'static Encoding {
    if simdutf8::basic::from_utf8(evidence).is_ok() {
        return UTF_8;
    }
    // One damaged byte must not turn every accent of a UTF-8 file into two other letters.
    let accents: usize = evidence.utf8_chunks().map(|run| run.valid().chars().filter(|c| !c.is_ascii()).count()).sum();
    if Encoding::for_bom(evidence).is_some()
        || accents >= evidence.utf8_chunks().filter(|run| !run.invalid().is_empty()).count()
    {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&[before, evidence].concat(), false);
    detector.guess(None, Utf8Detection::Deny)
}
