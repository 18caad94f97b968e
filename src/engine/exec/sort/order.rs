//! Finds the stable order of a table's rows, without moving them.
//!
//! The keys become a sequence of 64-bit digits. The row numbers are radix sorted by the first digit, and each run of ties
//! by the next, so a later digit is read only where it matters.

use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;

use super::radix::{self, CACHED_ENTRIES, Entry};
use super::texts::{self, DIGIT_BYTES, TextKey};
use super::words::{BitField, WordLayout};
use crate::diagnostics::Result;
use crate::engine::exec::table::Table;
use crate::engine::exec::workers::{Workers, split_by_lengths};
use crate::value::flat::flatten;

/// The index of a column, and how it is sorted.
pub type SortColumn = (usize, SortOptions);

pub struct RowOrder {
    /// Once an entry has its place, its key is the count of leading sort keys that it shares with the entry before it.
    entries: Vec<Entry>,
}

impl RowOrder {
    /// The bytes that finding the order takes for each row: two entries, and a copy of each key.
    pub fn bytes_per_row(key_count: usize) -> usize {
        2 * size_of::<Entry>() + key_count * size_of::<u64>()
    }

    pub fn new(table: &Table, keys: &[SortColumn], workers: &Workers) -> Result<Self> {
        let mut entries = vec![Entry::default(); table.row_count()];
        if !entries.is_empty() {
            let workers = workers.at_most(entries.len() / CACHED_ENTRIES);
            Digits::new(table, keys, &mut entries, &workers)?.sort(&mut entries, &workers)?;
        }
        Ok(Self { entries })
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn truncate(&mut self, len: usize) {
        self.entries.truncate(len);
    }

    /// The numbers of the rows at these positions of the order.
    pub fn rows(&self, positions: Range<usize>) -> impl ExactSizeIterator<Item = u32> {
        self.entries[positions].iter().map(|entry| entry.row)
    }

    /// For each of these positions, in how many leading keys its row equals the one before.
    pub fn shared_keys(&self, positions: Range<usize>) -> impl ExactSizeIterator<Item = u32> {
        self.entries[positions].iter().map(|entry| entry.key as u32)
    }
}

/// A source of digits.
enum Level<'a> {
    /// One digit for each row. Those of the first level are put straight into the entries instead.
    Words {
        words: Vec<u64>,
        keys_by_bit: Vec<usize>,
    },
    Text(TextKey<'a>),
}

/// Which digit: a level, and in a text the offset of its first byte.
#[derive(Clone, Copy, Default)]
struct Depth {
    level: usize,
    offset: usize,
}

struct Digits<'a> {
    levels: Vec<Level<'a>>,
    key_count: usize,
}

impl<'a> Digits<'a> {
    /// Also gives the entries their row numbers and their first digits.
    fn new(table: &'a Table, keys: &[SortColumn], entries: &mut [Entry], workers: &Workers) -> Result<Self> {
        let lengths = || table.batches().iter().map(RecordBatch::num_rows);
        let mut levels = Vec::new();
        let mut end_word = |layout: WordLayout, levels: &mut Vec<Level>| -> Result<()> {
            let keys_by_bit = layout.keys_by_bit();
            let mut words = Vec::new();
            if levels.is_empty() {
                start_entries(&layout, split_by_lengths(entries, lengths()), workers)?;
            } else if keys_by_bit.is_empty() {
                return Ok(());
            } else {
                words = vec![0; table.row_count()];
                workers.map(split_by_lengths(&mut words, lengths()).into_iter().enumerate(), |(batch, words)| {
                    layout.encode(batch, words);
                    Ok(())
                })?;
            }
            levels.push(Level::Words { words, keys_by_bit });
            Ok(())
        };

        let mut layout = WordLayout::default();
        for (key, (column, options)) in keys.iter().enumerate() {
            let mut arrays: Vec<ArrayRef> = workers.map(table.batches(), |batch| flatten(batch.column(*column)))?;
            if arrays[0].data_type() == &DataType::BinaryView {
                let Some(ranks) = texts::ranks(&arrays, workers)? else {
                    end_word(std::mem::take(&mut layout), &mut levels)?;
                    levels.push(Level::Text(TextKey::new(key, table, &arrays, *options)));
                    continue;
                };
                arrays = ranks;
            }
            for field in BitField::of_key(key, &arrays, *options, workers)? {
                if !layout.has_room_for(&field) {
                    end_word(std::mem::take(&mut layout), &mut levels)?;
                }
                layout.push(field);
            }
        }
        end_word(layout, &mut levels)?;
        Ok(Self { levels, key_count: keys.len() })
    }

    /// All threads sort a long run of ties together. The short runs that come of it are each refined by one thread.
    fn sort(&self, entries: &mut [Entry], workers: &Workers) -> Result<()> {
        let long_run = radix::task_size(entries.len(), workers);
        let mut long_runs = vec![(entries, Depth::default())];
        while let Some((entries, mut depth)) = long_runs.pop() {
            let mut shared_keys = 0;
            if depth.level > 0 {
                shared_keys = entries[0].key;
                let model = entries[0].row;
                let prefixes = workers.map(entries.chunks(long_run), |it| Ok(self.common_prefix(model, it, depth)))?;
                depth.offset += prefixes.into_iter().min().unwrap_or(0);
                workers.map(entries.chunks_mut(CACHED_ENTRIES), |stripe| {
                    self.load(stripe, depth);
                    Ok(())
                })?;
            }
            radix::sort_in_parallel(entries, workers)?;
            let found = workers.map(self.stripes_of_whole_runs(entries, depth, shared_keys), |(stripe, shared)| {
                let mut found = Vec::new();
                let mut scratch = Vec::new();
                self.mark_runs(stripe, depth, shared, |run, next| {
                    if run.len() > long_run { found.push((run, next)) } else { self.refine(run, next, &mut scratch) }
                });
                Ok(found)
            })?;
            long_runs.extend(found.into_iter().flatten());
        }
        Ok(())
    }

    /// Cuts sorted entries between runs. Each stripe comes with the count of keys that its first entry shares.
    fn stripes_of_whole_runs<'e>(
        &self,
        mut entries: &'e mut [Entry],
        depth: Depth,
        mut shared_keys: u64,
    ) -> Vec<(&'e mut [Entry], u64)> {
        let mut stripes = Vec::new();
        while !entries.is_empty() {
            let last_digit = entries[CACHED_ENTRIES.min(entries.len()) - 1].key;
            let stripe;
            (stripe, entries) = entries.split_at_mut(entries.partition_point(|entry| entry.key <= last_digit));
            stripes.push((stripe, shared_keys));
            if let Some(next) = entries.first() {
                shared_keys = self.differing_key(depth, last_digit, next.key);
            }
        }
        stripes
    }

    /// Sorts entries that tie before `depth`, on this thread.
    fn refine(&self, entries: &mut [Entry], mut depth: Depth, scratch: &mut Vec<Entry>) {
        let shared_keys = entries[0].key;
        depth.offset += self.common_prefix(entries[0].row, &entries[1..], depth);
        self.load(entries, depth);
        radix::sort(entries, scratch);
        self.mark_runs(entries, depth, shared_keys, |run, next| self.refine(run, next, scratch));
    }

    /// Replaces the digits of sorted entries by their counts of shared keys, of which the first entry's is given. A run of
    /// ties that has further digits gets only its first count, and is passed to `refine`.
    fn mark_runs<'e>(
        &self,
        entries: &'e mut [Entry],
        depth: Depth,
        shared_keys: u64,
        mut refine: impl FnMut(&'e mut [Entry], Depth),
    ) {
        let mut previous = None;
        for run in entries.chunk_by_mut(|a, b| a.key == b.key) {
            let digit = run[0].key;
            run[0].key = previous.map_or(shared_keys, |previous| self.differing_key(depth, previous, digit));
            previous = Some(digit);
            if run.len() == 1 {
                continue;
            }
            match self.next_depth(depth, digit) {
                Some(next) => refine(run, next),
                None => run[1..].iter_mut().for_each(|entry| entry.key = self.key_count as u64),
            }
        }
    }

    fn common_prefix(&self, model: u32, entries: &[Entry], depth: Depth) -> usize {
        match &self.levels[depth.level] {
            Level::Words { .. } => 0,
            Level::Text(text) => text.common_prefix(model, entries, depth.offset),
        }
    }

    fn load(&self, entries: &mut [Entry], depth: Depth) {
        match &self.levels[depth.level] {
            Level::Words { words, .. } => entries.iter_mut().for_each(|entry| entry.key = words[entry.row as usize]),
            Level::Text(text) => text.load(entries, depth.offset),
        }
    }

    /// The index of the first key in which two unequal digits differ.
    #[inline]
    fn differing_key(&self, depth: Depth, a: u64, b: u64) -> u64 {
        match &self.levels[depth.level] {
            Level::Words { keys_by_bit, .. } => keys_by_bit[(a ^ b).ilog2() as usize] as u64,
            Level::Text(text) => text.key as u64,
        }
    }

    #[inline]
    fn next_depth(&self, depth: Depth, digit: u64) -> Option<Depth> {
        if matches!(&self.levels[depth.level], Level::Text(text) if text.continues_after(digit)) {
            return Some(Depth { offset: depth.offset + DIGIT_BYTES, ..depth });
        }
        (depth.level + 1 < self.levels.len()).then_some(Depth { level: depth.level + 1, offset: 0 })
    }
}

/// Gives each batch's entries their row numbers, and their first words as keys.
fn start_entries(layout: &WordLayout, entries_by_batch: Vec<&mut [Entry]>, workers: &Workers) -> Result<()> {
    let mut tasks = Vec::new();
    let mut first_row = 0;
    for (batch, entries) in entries_by_batch.into_iter().enumerate() {
        let rows = first_row..first_row + entries.len() as u32;
        first_row = rows.end;
        tasks.push((batch, entries, rows));
    }
    workers.map(tasks, |(batch, entries, rows)| {
        let mut words = vec![0; entries.len()];
        layout.encode(batch, &mut words);
        for ((entry, key), row) in entries.iter_mut().zip(words).zip(rows) {
            *entry = Entry { key, row };
        }
        Ok(())
    })?;
    Ok(())
}
