//! Bytes to Arrow and back, a module a format. Knows no nodes and no window.
//!
//! A reader only cuts its input into chunks of records. What the values in them are, and how they become columns, is
//! the same for every format and lives in [`schema`].

pub mod chunk;
pub mod delimited;
pub mod excel;
mod feed;
pub mod files;
pub mod habits;
mod heading;
mod input;
mod json;
mod parquet;
pub mod parse;
pub mod schema;
pub mod write;
mod xml;

use std::path::Path;
use std::sync::Arc;

use chunk::Chunk;
use files::InputFile;
use input::Input;
pub use input::Meter;
use schema::Typing;

use crate::error::Result;
use crate::tally::Tally;

/// Arrays, objects or elements inside one another.
pub const MAX_NESTING: usize = 256;
pub const MAX_COLUMNS: usize = 20_000;
pub const MAX_RECORD_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Json,
    Delimited,
    Xml,
    Excel,
    Parquet,
}

impl Format {
    pub const ALL: [Self; 5] = [Self::Json, Self::Delimited, Self::Xml, Self::Excel, Self::Parquet];

    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Delimited => "delimited",
            Self::Xml => "xml",
            Self::Excel => "excel",
            Self::Parquet => "parquet",
        }
    }

    pub fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Json => &["json", "jsonl", "ndjson"],
            Self::Delimited => &["csv", "tsv", "txt"],
            Self::Xml => &["xml"],
            Self::Excel => &["xlsx", "xlsm", "xlsb", "xls", "ods"],
            Self::Parquet => &["parquet"],
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|format| format.name() == name)
    }

    pub fn of_path(path: &Path) -> Option<Self> {
        let (extension, _) = extension(path);
        Self::ALL.into_iter().find(|format| format.extensions().contains(&extension.as_str()))
    }

    pub fn typing(self) -> Typing {
        match self {
            Self::Json | Self::Parquet => Typing::Json,
            Self::Delimited => Typing::Delimited,
            Self::Xml => Typing::Xml,
            Self::Excel => Typing::Excel,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Compression {
    Gzip,
    Zstd,
}

/// The extension in small letters, looking through `.gz` and `.zst`.
pub fn extension(path: &Path) -> (String, Option<Compression>) {
    let lower = |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match lower(path).as_str() {
        "gz" => (lower(&path.with_extension("")), Some(Compression::Gzip)),
        "zst" => (lower(&path.with_extension("")), Some(Compression::Zstd)),
        plain => (plain.to_owned(), None),
    }
}

fn is_json_lines(path: &Path) -> bool {
    matches!(extension(path).0.as_str(), "jsonl" | "ndjson")
}

/// What is `None` here is detected.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ReadOptions {
    pub records: Vec<String>,
    /// A huge document may come as several, each with part of the first array on this path.
    pub pieces: Vec<String>,
    pub sheet: Option<String>,
    pub range: Option<excel::CellRange>,
    pub fill_merged: bool,
    pub skip: Option<usize>,
    pub header: Option<bool>,
    /// The columns of a table without a header, from the left.
    pub names: Vec<String>,
    pub delimiter: Option<String>,
    pub quoting: Option<crate::value::cells::Quoting>,
    pub encoding: Option<&'static encoding_rs::Encoding>,
    pub lenient: bool,
    pub allow_nan: bool,
    /// Bad records are set aside and do not stop the reading.
    pub reject: bool,
}

/// Files to read, as they were when they were listed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub files: Vec<Arc<InputFile>>,
    pub format: Format,
    pub options: ReadOptions,
}

pub type Chunks = Box<dyn Iterator<Item = Result<Chunk>> + Send>;

impl Source {
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }

    fn input(&self, file: &Arc<InputFile>, chunk_bytes: usize) -> Input {
        Input {
            file: file.clone(),
            options: self.options.clone(),
            chunk_bytes,
            tally: Tally::default(),
            meter: Meter::default(),
        }
    }

    fn first_input(&self, format: Format, chunk_bytes: usize) -> Option<Input> {
        Some(self.input(self.files.first().filter(|_| self.format == format)?, chunk_bytes))
    }

    /// The sheets of the first file, if it is a workbook.
    pub fn sheets(&self) -> Vec<String> {
        self.first_input(Format::Excel, 0).and_then(|input| excel::sheet_names(&input).ok()).unwrap_or_default()
    }

    /// The same files for a reader that unrolls `path`, if they are documents too large to be read as one row each.
    pub fn in_pieces(&self, path: &[String], chunk_bytes: usize) -> Option<Arc<Self>> {
        let may_be_cut = !path.is_empty() && self.options.records.is_empty() && !self.options.reject;
        self.first_input(Format::Json, chunk_bytes).filter(|input| may_be_cut && json::is_huge_document(input))?;
        Some(Arc::new(Self { options: ReadOptions { pieces: path.to_vec(), ..self.options.clone() }, ..self.clone() }))
    }

    /// Each file's chunks in turn. A file is opened only when its turn comes.
    pub fn chunks(self: &Arc<Self>, chunk_bytes: usize, tally: Tally, meter: Meter) -> Chunks {
        let source = self.clone();
        Box::new(self.files.clone().into_iter().flat_map(move |file| {
            let options = source.options.clone();
            let input = Input { file: file.clone(), options, chunk_bytes, tally: tally.clone(), meter: meter.clone() };
            let opened = match source.format {
                Format::Json => json::chunks(input),
                Format::Delimited => delimited::chunks(input),
                Format::Xml => xml::chunks(input),
                Format::Excel => excel::chunks(input),
                Format::Parquet => parquet::chunks(input),
            };
            let chunks = opened.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
            chunks.chain(std::iter::once_with(move || file.check_unchanged().err().map(Err)).flatten())
        }))
    }
}
