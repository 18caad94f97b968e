//! Bytes to Arrow and back, a module a format. Knows no nodes and no window.
//!
//! A reader only cuts its input into chunks of records. What the values in them are, and how they become columns, is
//! the same for every format and lives in [`schema`]. Where a table lies among other lines is found by [`table`].

pub mod delimited;
mod description;
pub mod detected;
pub mod excel;
mod format;
pub mod infer;
pub mod io;
mod json;
mod options;
mod parquet;
pub mod parse;
mod table;
mod vocabulary;
pub mod write;
mod xml;

use std::sync::Arc;

pub use description::SourceDescription;
use format::is_json_lines;
pub use format::{Compression, Format, extension};
use io::chunk::Chunk;
use io::files::InputFile;
pub use io::input::ByteCounter;
use io::input::{EarlierFiles, Input};
pub use io::text::encoding_named;
pub use options::{OnError, ParseOptions, ReadOptions, TableOptions};
pub use xml::to_json as xml_to_json;

use crate::diagnostics::Result;
use crate::diagnostics::stats::StatsCollector;

/// Arrays, objects or elements inside one another.
pub const MAX_NESTING: usize = 256;
pub const MAX_COLUMNS: usize = 20_000;
pub const MAX_RECORD_BYTES: usize = 1 << 30;

/// Files to read, as they were when they were listed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub files: Vec<Arc<InputFile>>,
    pub format: Format,
    pub options: ReadOptions,
    /// Only so many records from the start are wanted.
    pub limit: Option<usize>,
}

pub type Chunks = Box<dyn Iterator<Item = Result<Chunk>> + Send>;

/// The chunks, or the error as the only item.
fn chunks_or_error(opened: Result<Chunks>) -> Chunks {
    opened.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
}

impl Source {
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }

    /// Each file, ready to be read in turn.
    fn inputs(
        &self,
        chunk_bytes: usize,
        stats: StatsCollector,
        byte_counter: ByteCounter,
    ) -> impl Iterator<Item = Input> + use<> {
        let options = Arc::new(self.options.clone());
        let earlier = Arc::new(EarlierFiles::default());
        let format = self.format;
        self.files.clone().into_iter().map(move |file| Input {
            constants: file.partitions.clone(),
            display_name: file.display_name.clone(),
            file,
            format,
            options: options.clone(),
            earlier: earlier.clone(),
            chunk_bytes,
            stats: stats.clone(),
            byte_counter: byte_counter.clone(),
        })
    }

    fn first_input(&self, chunk_bytes: usize) -> Option<Input> {
        self.inputs(chunk_bytes, StatsCollector::default(), ByteCounter::default()).next()
    }

    /// The sheets of the first file, if it is a workbook.
    pub fn sheets(&self) -> Vec<String> {
        let input = self.first_input(0).filter(|_| matches!(self.format, Format::Excel | Format::Html));
        input.and_then(|input| io::panics::catch(&input.file, || excel::sheet_names(&input)).ok()).unwrap_or_default()
    }

    /// The same files for a reader that unrolls `path`, if they are documents too large to be read as one row each.
    pub fn split_along(&self, path: &[String], chunk_bytes: usize) -> Option<Self> {
        let may_be_cut = self.format == Format::Json
            && !path.is_empty()
            && self.options.records.is_empty()
            && self.options.on_error != OnError::Reject;
        if !may_be_cut || !json::is_huge_document(&self.first_input(chunk_bytes)?) {
            return None;
        }
        Some(Self { options: ReadOptions { pieces: path.to_vec(), ..self.options.clone() }, ..self.clone() })
    }

    /// The same files in pieces, if they are large documents and `records` says nothing of them.
    pub fn split_large_documents(&self, chunk_bytes: usize) -> Option<Self> {
        self.split_along(&self.options.pieces, chunk_bytes)
    }

    /// The path of the array along which documents are split. It is empty if they are not.
    pub fn split_path(&self) -> &[String] {
        &self.options.pieces
    }

    /// Each file's chunks in turn. A file is opened only when its turn comes.
    pub fn chunks(&self, chunk_bytes: usize, stats: StatsCollector, byte_counter: ByteCounter) -> Chunks {
        Box::new(self.inputs(chunk_bytes, stats, byte_counter).flat_map(|input| {
            let file = input.file.clone();
            let opened = io::panics::catch(&file, || match input.format {
                Format::Json => json::chunks(input),
                Format::Delimited => delimited::chunks(input),
                Format::Xml => xml::chunks(input),
                Format::Excel | Format::Html => excel::chunks(input),
                Format::Parquet => parquet::chunks(input),
            });
            let chunks = io::panics::catch_each(file.clone(), chunks_or_error(opened));
            chunks.chain(std::iter::once_with(move || file.check_unchanged().err().map(Err)).flatten())
        }))
    }
}
