//! A stable most-significant-digit radix sort of 64-bit keys with row numbers.
//!
//! Each bucket takes its digit from the range that its own keys span, so gaps and skew cost at most a pass, and a bucket
//! that is already in order costs one read.

use crate::diagnostics::Result;
use crate::engine::exec::workers::{Workers, split_by_lengths};

/// Up to this many entries are left to an insertion sort.
const FEW_ENTRIES: usize = 24;
/// About this many entries fit in a core's cache, with their scratch space.
pub const CACHED_ENTRIES: usize = 1 << 15;
/// No task is longer than this, so that a cancelled sort soon stops.
const MAX_TASK_ENTRIES: usize = 1 << 20;
const MAX_BITS_IN_CACHE: u32 = 12;
const MAX_BITS_IN_MEMORY: u32 = 10;

#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
pub struct Entry {
    pub key: u64,
    pub row: u32,
}

/// How many of `count` entries one thread should take at a time.
pub fn task_size(count: usize, workers: &Workers) -> usize {
    count.div_ceil(workers.threads() * 2).clamp(CACHED_ENTRIES, MAX_TASK_ENTRIES)
}

/// The bits of a key that choose its bucket.
#[derive(Clone, Copy)]
struct Digit {
    min: u64,
    shift: u32,
    bucket_count: usize,
}

impl Digit {
    fn new((min, max): (u64, u64), bits: u32) -> Self {
        let shift = (u64::BITS - (max - min).leading_zeros()).saturating_sub(bits);
        Self { min, shift, bucket_count: ((max - min) >> shift) as usize + 1 }
    }

    #[inline]
    fn of(self, entry: &Entry) -> usize {
        ((entry.key - self.min) >> self.shift) as usize
    }

    fn histogram(self, entries: &[Entry]) -> Vec<u32> {
        let mut counts = vec![0; self.bucket_count];
        for entry in entries {
            counts[self.of(entry)] += 1;
        }
        counts
    }
}

fn is_sorted(entries: &[Entry]) -> bool {
    entries.is_sorted_by_key(|entry| entry.key)
}

fn union(a: (u64, u64), b: (u64, u64)) -> (u64, u64) {
    (a.0.min(b.0), a.1.max(b.1))
}

fn key_range(entries: &[Entry]) -> (u64, u64) {
    entries.iter().fold((u64::MAX, 0), |range, entry| union(range, (entry.key, entry.key)))
}

pub fn sort_in_parallel(entries: &mut [Entry], workers: &Workers) -> Result<()> {
    if entries.len() <= CACHED_ENTRIES {
        sort(entries, &mut Vec::new());
    } else if !is_sorted(entries) {
        partition_and_sort(entries, &mut vec![Entry::default(); entries.len()], workers)?;
    }
    Ok(())
}

/// Sorts on this thread. `scratch` is only kept to save allocations.
pub fn sort(entries: &mut [Entry], scratch: &mut Vec<Entry>) {
    if scratch.len() < entries.len() {
        scratch.resize(entries.len(), Entry::default());
    }
    sort_bucket(entries, &mut scratch[..entries.len()]);
}

/// All threads distribute the entries to buckets, and then each sorts whole buckets.
fn partition_and_sort(entries: &mut [Entry], scratch: &mut [Entry], workers: &Workers) -> Result<()> {
    let task_size = task_size(entries.len(), workers);
    let ranges = workers.map(entries.chunks(task_size), |stripe| Ok(key_range(stripe)))?;
    let bits = (entries.len() * 16 / CACHED_ENTRIES).ilog2().min(MAX_BITS_IN_MEMORY);
    let digit = Digit::new(ranges.into_iter().fold((u64::MAX, 0), union), bits);
    let histograms = workers.map(entries.chunks(task_size), |stripe| Ok(digit.histogram(stripe)))?;
    let counts = |bucket: usize| histograms.iter().map(move |counts| counts[bucket] as usize);
    let sizes: Vec<usize> = (0..digit.bucket_count).map(|bucket| counts(bucket).sum()).collect();

    // Each stripe has its own part of every bucket.
    let mut targets: Vec<Vec<_>> = histograms.iter().map(|_| Vec::new()).collect();
    for (index, part) in split_by_lengths(scratch, (0..digit.bucket_count).flat_map(counts)).into_iter().enumerate() {
        targets[index % histograms.len()].push(part.iter_mut());
    }
    workers.map(entries.chunks(task_size).zip(targets), |(stripe, mut targets)| {
        for entry in stripe {
            *targets[digit.of(entry)].next().expect("the entry was counted") = *entry;
        }
        Ok(())
    })?;

    let buckets = split_by_lengths(entries, sizes.clone()).into_iter().zip(split_by_lengths(scratch, sizes));
    let too_large = workers.map(buckets, |(bucket, scratch)| {
        bucket.copy_from_slice(scratch);
        if bucket.len() > task_size && !is_sorted(bucket) {
            return Ok(Some((bucket, scratch)));
        }
        sort_bucket(bucket, scratch);
        Ok(None)
    })?;
    too_large.into_iter().flatten().try_for_each(|(bucket, scratch)| partition_and_sort(bucket, scratch, workers))
}

fn sort_bucket(entries: &mut [Entry], scratch: &mut [Entry]) {
    if entries.len() <= FEW_ENTRIES {
        return insertion_sort(entries);
    }
    if is_sorted(entries) {
        return;
    }
    let digit = Digit::new(key_range(entries), (entries.len().ilog2() + 1).min(MAX_BITS_IN_CACHE));
    let mut offsets = digit.histogram(entries);
    let mut start = 0;
    for offset in &mut offsets {
        start += std::mem::replace(offset, start);
    }
    scratch.copy_from_slice(entries);
    for entry in scratch.iter() {
        let offset = &mut offsets[digit.of(entry)];
        entries[*offset as usize] = *entry;
        *offset += 1;
    }
    if digit.shift == 0 {
        return;
    }
    // Neighbouring small buckets share one insertion sort, in which no entry leaves its bucket.
    let mut sorted_until = 0;
    let mut start = 0;
    for end in offsets {
        let end = end as usize;
        if end - start > FEW_ENTRIES {
            insertion_sort(&mut entries[sorted_until..start]);
            sort_bucket(&mut entries[start..end], &mut scratch[start..end]);
            sorted_until = end;
        }
        start = end;
    }
    insertion_sort(&mut entries[sorted_until..]);
}

fn insertion_sort(entries: &mut [Entry]) {
    for next in 1..entries.len() {
        let entry = entries[next];
        let mut index = next;
        while index > 0 && entries[index - 1].key > entry.key {
            entries[index] = entries[index - 1];
            index -= 1;
        }
        entries[index] = entry;
    }
}
