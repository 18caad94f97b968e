//! One file on its way to a reader: decompressed, decoded and metered.

use std::io::{self, Cursor, Read};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use encoding_rs::Encoding;

use super::files::{Constant, InputFile};
use super::text::TextReader;
use crate::diagnostics::stats::{NoteKind, StatsCollector};
use crate::diagnostics::{Error, Fix, Result};
use crate::formats::xml::Prefixes;
use crate::formats::{Format, OnError, ReadOptions};

pub type Reader = Box<dyn Read + Send>;

/// Counts the bytes read from disk.
#[derive(Clone, Debug, Default)]
pub struct ByteCounter(Arc<AtomicU64>);

impl ByteCounter {
    pub fn add(&self, bytes: u64) {
        self.0.fetch_add(bytes, Ordering::Relaxed);
    }

    pub fn bytes(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// What a source's earlier files showed, so that the later ones are read alike.
#[derive(Default)]
pub struct EarlierFiles {
    pub first_table: OnceLock<FirstTable>,
    pub xml_prefixes: Mutex<Prefixes>,
}

pub struct FirstTable {
    pub display_name: String,
    pub names: Vec<String>,
    pub has_header: bool,
    pub keeps_empty_rows: bool,
}

/// One file to read, or one sheet of it.
#[derive(Clone)]
pub struct Input {
    pub file: Arc<InputFile>,
    /// What messages call it.
    pub display_name: String,
    /// Columns to add to each of its rows.
    pub constants: Vec<Constant>,
    pub format: Format,
    pub options: Arc<ReadOptions>,
    pub earlier: Arc<EarlierFiles>,
    pub chunk_bytes: usize,
    pub stats: StatsCollector,
    pub byte_counter: ByteCounter,
}

impl Input {
    pub fn note(&self, kind: NoteKind, text: impl std::fmt::Display) {
        self.stats.note(kind, format!("{}: {text}", self.display_name));
    }

    pub fn error_at(&self, line: u64, reason: impl std::fmt::Display) -> Error {
        Error::data(format!("{}, line {line}: {reason}", self.display_name))
    }

    /// For a second look at the file, which is neither reported nor counted as progress.
    pub fn unobserved(&self) -> Self {
        Self { byte_counter: ByteCounter::default(), stats: StatsCollector::default(), ..self.clone() }
    }

    pub fn rejects(&self) -> bool {
        self.options.on_error == OnError::Reject
    }

    /// To be called when the file has turned out to hold nothing, which a failed download or export also leaves.
    pub fn check_may_be_empty(&self) -> Result<()> {
        if self.options.allow_empty {
            return Ok(());
        }
        let fix = Fix::new("Take an empty file as having no rows", "allow_empty", true);
        Err(Error::data(format!("{} is empty", self.display_name)).with_fixes([fix]))
    }

    pub fn bytes(&self) -> Result<Reader> {
        let metered = |file| Box::new(Metered(file, self.byte_counter.clone()));
        let open = self.file.stream().and_then(|file| self.file.decompress(metered(file)));
        open.map_err(|error| self.file.unreadable(error))
    }

    /// `declared` is the encoding that the file names for itself.
    pub fn text(&self, bytes: Reader, declared: Option<&'static Encoding>) -> Reader {
        let input = self.clone();
        let report = move |guess: &'static Encoding| {
            input.note(NoteKind::Encoding, format!("read as {}", guess.name()));
            input.stats.update(|stats| stats.guessed_encodings.insert(input.display_name.clone(), guess));
        };
        Box::new(TextReader::new(bytes, self.options.encoding.or(declared)).on_guess(report))
    }

    /// Up to `limit` bytes from the start, and a reader that still gives everything.
    pub fn head(&self, mut reader: Reader, limit: usize) -> Result<(Vec<u8>, Reader)> {
        let mut head = Vec::new();
        reader.by_ref().take(limit as u64).read_to_end(&mut head).map_err(|error| self.file.unreadable(error))?;
        Ok((head.clone(), Box::new(Cursor::new(head).chain(reader))))
    }

    /// Refuses the start of a text that holds NUL characters, as binary files and unmarked UTF-16 do.
    pub fn check_is_text(&self, head: &[u8]) -> Result<()> {
        let fix = |encoding: &str| Fix::new("Read it as UTF-16", "encoding", encoding);
        let fixes = match head {
            [b'P', b'K', 3, 4, ..] => vec![Fix::new("Read it as a workbook", "format", "excel")],
            [1..=255, 0, 1..=255, 0, ..] => vec![fix("utf-16le")],
            [0, 1..=255, 0, 1..=255, ..] => vec![fix("utf-16be")],
            _ if head.len() > 32 && head[..8].contains(&0) => vec![],
            _ => return Ok(()),
        };
        Err(self.file.unreadable("it does not look like text").with_fixes(fixes))
    }
}

struct Metered(Reader, ByteCounter);

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|count| self.1.add(*count as u64))
    }
}
