//! Encodes one column chunk: its pages, its statistics and its page index.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use bytes::Bytes;
use parquet::basic::{Compression, Encoding, Type as PhysicalType};
use parquet::column::page::{CompressedPage, Page, PageWriteSpec, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::dictionary::{self, Dictionary};
use super::levels::Shredded;
use super::{hybrid, values};
use crate::diagnostics::{Error, Result};
use crate::value::arrays;

/// A page ends at the first row's end after this many slots, or after about this many bytes.
const PAGE_SLOTS: usize = 1 << 15;
const PAGE_BYTES: usize = 1 << 20;

pub struct ColumnChunk {
    pub(super) pages: Bytes,
    pub(super) summary: ColumnCloseResult,
}

pub fn encode(column: &ColumnDescPtr, shredded: Shredded) -> Result<ColumnChunk> {
    let values = values::flatten(&shredded.values, column)?;
    let dictionary = if column.physical_type() == PhysicalType::BOOLEAN { None } else { dictionary::build(&values)? };
    let encoder = ChunkEncoder { column, shredded, values, dictionary };
    encoder.encode().map_err(|error| Error::data(format!("cannot write {}: {error}", column.path())))
}

struct ChunkEncoder<'a> {
    column: &'a ColumnDescPtr,
    shredded: Shredded,
    values: ArrayRef,
    dictionary: Option<Dictionary>,
}

/// The parts of a chunk that one page holds.
struct PageRanges {
    slots: Range<usize>,
    values: Range<usize>,
    rows: usize,
}

impl ChunkEncoder<'_> {
    fn encode(&self) -> ParquetResult<ColumnChunk> {
        let mut sink = PageSink::new();
        let mut encodings = vec![Encoding::PLAIN, Encoding::RLE];
        if let Some(Dictionary { entries, .. }) = &self.dictionary {
            values::write_plain(entries, self.column, &mut sink.body);
            let num_values = entries.len() as u32;
            sink.write(|buf| Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false })?;
            encodings.push(Encoding::RLE_DICTIONARY);
        }
        let data_offset = sink.out.bytes_written() as i64;
        let pages = self.pages();
        let mut offsets = OffsetIndexBuilder::new();
        for page in &pages {
            let written = self.write_page(page, &mut sink)?;
            offsets.append_row_count(page.rows as i64);
            offsets.append_offset_and_size(written.offset as i64, written.compressed_size as i32);
        }

        let slots = self.shredded.definitions.len();
        let distinct = self.dictionary.as_ref().map_or(&self.values, |dictionary| &dictionary.entries);
        let metadata = ColumnChunkMetaData::builder(self.column.clone())
            .set_compression(Compression::SNAPPY)
            .set_encodings(encodings)
            .set_num_values(slots as i64)
            .set_total_compressed_size(sink.out.bytes_written() as i64)
            .set_total_uncompressed_size(sink.uncompressed_bytes as i64)
            .set_dictionary_page_offset(self.dictionary.is_some().then_some(0))
            .set_data_page_offset(data_offset)
            .set_statistics(values::statistics(distinct, slots - self.values.len(), self.column))
            .build()?;
        let summary = ColumnCloseResult {
            bytes_written: sink.out.bytes_written() as u64,
            rows_written: pages.iter().map(|page| page.rows as u64).sum(),
            metadata,
            bloom_filter: None,
            column_index: self.column_index(&pages).map(ColumnIndexBuilder::build).transpose()?,
            offset_index: Some(offsets.build()),
        };
        Ok(ColumnChunk { pages: sink.out.into_inner()?.into(), summary })
    }

    fn pages(&self) -> Vec<PageRanges> {
        let Shredded { definitions, repetitions, .. } = &self.shredded;
        let mut page_slots = PAGE_SLOTS;
        if self.dictionary.is_none() {
            page_slots =
                (PAGE_BYTES / (arrays::value_bytes(&self.values) / definitions.len()).max(1)).clamp(1, PAGE_SLOTS);
        }
        let count = |levels: &[u16], wanted: u16| levels.iter().map(|level| u32::from(*level == wanted)).sum::<u32>();
        let mut pages = Vec::new();
        let mut start = 0;
        let mut first_value = 0;
        while start < definitions.len() {
            let mut end = definitions.len().min(start + page_slots);
            while repetitions.get(end).is_some_and(|level| *level > 0) {
                end += 1;
            }
            let present = count(&definitions[start..end], self.column.max_def_level() as u16) as usize;
            let rows = repetitions.get(start..end).map_or(end - start, |levels| count(levels, 0) as usize);
            pages.push(PageRanges { slots: start..end, values: first_value..first_value + present, rows });
            start = end;
            first_value += present;
        }
        pages
    }

    fn write_page(&self, page: &PageRanges, sink: &mut PageSink) -> ParquetResult<PageWriteSpec> {
        let out = &mut sink.body;
        if let Some(levels) = self.shredded.repetitions.get(page.slots.clone()) {
            write_levels(levels, self.column.max_rep_level(), out);
        }
        write_levels(&self.shredded.definitions[page.slots.clone()], self.column.max_def_level(), out);
        let encoding = if let Some(Dictionary { entries, indices }) = &self.dictionary {
            let width = hybrid::bit_width(entries.len() as u32 - 1);
            out.push(width as u8);
            hybrid::encode(&indices[page.values.clone()], width, out);
            Encoding::RLE_DICTIONARY
        } else {
            values::write_plain(&self.values_in(page), self.column, out);
            Encoding::PLAIN
        };
        sink.write(|buf| Page::DataPage {
            buf,
            num_values: page.slots.len() as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })
    }

    fn values_in(&self, page: &PageRanges) -> ArrayRef {
        self.values.slice(page.values.start, page.values.len())
    }

    /// The bounds of each page. They are left out where they would cost much or help no filter: for text, inside arrays,
    /// and for a chunk of one page.
    fn column_index(&self, pages: &[PageRanges]) -> Option<ColumnIndexBuilder> {
        let physical_type = self.column.physical_type();
        if physical_type == PhysicalType::BYTE_ARRAY || self.column.max_rep_level() > 0 || pages.len() == 1 {
            return None;
        }
        let mut index = ColumnIndexBuilder::new(physical_type);
        for page in pages {
            let nulls = page.slots.len() - page.values.len();
            let statistics = values::statistics(&self.values_in(page), nulls, self.column);
            let bound = |bytes: Option<&[u8]>| if page.values.is_empty() { Some(vec![]) } else { bytes.map(Vec::from) };
            let min = bound(statistics.min_bytes_opt())?;
            let max = bound(statistics.max_bytes_opt())?;
            let nans = statistics.nan_count_opt().map(|count| count as i64);
            index.append(page.values.is_empty(), min, max, nulls as i64, nans);
        }
        Some(index)
    }
}

/// Levels come after their length in bytes.
fn write_levels(levels: &[u16], max_level: i16, out: &mut Vec<u8>) {
    let start = out.len() + size_of::<u32>();
    out.resize(start, 0);
    hybrid::encode(levels, hybrid::bit_width(max_level as u32), out);
    let length = (out.len() - start) as u32;
    out[start - size_of::<u32>()..start].copy_from_slice(&length.to_le_bytes());
}

/// Compresses pages and appends them with their headers.
struct PageSink {
    /// The next page, before compression.
    body: Vec<u8>,
    compressor: snap::raw::Encoder,
    out: TrackedWrite<Vec<u8>>,
    uncompressed_bytes: usize,
}

impl PageSink {
    fn new() -> Self {
        let out = TrackedWrite::new(Vec::new());
        Self { body: Vec::new(), compressor: snap::raw::Encoder::new(), out, uncompressed_bytes: 0 }
    }

    fn write(&mut self, page: impl FnOnce(Bytes) -> Page) -> ParquetResult<PageWriteSpec> {
        if i32::try_from(snap::raw::max_compress_len(self.body.len())).is_err() {
            return Err(ParquetError::General("the values of one row take more than a page can hold".into()));
        }
        let compressed = self.compressor.compress_vec(&self.body)?;
        let page = CompressedPage::new(page(compressed.into()), self.body.len());
        let written = SerializedPageWriter::new(&mut self.out).write_page(page)?;
        self.uncompressed_bytes += written.uncompressed_size;
        self.body.clear();
        Ok(written)
    }
}
