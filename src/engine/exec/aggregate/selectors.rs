//! The accumulators that keep values of any type, and choose or order them by their rows' ordinals.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, UInt32Array, new_empty_array, new_null_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{filter, is_not_null};
use arrow::datatypes::{DataType, Int64Type};

use super::accumulators::{Accumulator, for_valid_rows};
use crate::diagnostics::Result;
use crate::value::arrays;
use crate::value::gather::{Location, gather};

/// The indices of the two fields of an entry.
const ORDINAL: usize = 0;
pub const VALUE: usize = 1;

/// Pairs each value with its ordinal. An entry that is null is skipped.
pub fn with_ordinals(values: &ArrayRef, ordinals: Int64Array, skip_nulls: bool) -> Result<ArrayRef> {
    let nulls = if skip_nulls { values.logical_nulls() } else { None };
    arrays::structs(vec![("ordinal".into(), Arc::new(ordinals)), ("value".into(), values.clone())], nulls, values.len())
}

fn ordinals(entries: &ArrayRef) -> &[i64] {
    entries.as_struct().column(ORDINAL).as_primitive::<Int64Type>().values()
}

/// Arrays of entries that keep no larger batch alive.
struct Entries {
    arrays: Vec<ArrayRef>,
    count: usize,
    bytes: usize,
}

impl Entries {
    fn starting_with(first: ArrayRef) -> Self {
        Self { count: first.len(), bytes: 0, arrays: vec![first] }
    }

    fn push(&mut self, entries: &ArrayRef) -> Result<()> {
        let entries = arrays::compact(entries)?;
        self.count += entries.len();
        self.bytes += entries.get_array_memory_size();
        self.arrays.push(entries);
        Ok(())
    }

    fn gather(&self, locations: &[Location]) -> Result<ArrayRef> {
        gather(&self.arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>(), locations)
    }
}

/// The entry with the lowest ordinal.
pub struct First {
    ordinals: Vec<i64>,
    /// For each group, the array and the row of its entry. The first array is one null, for the groups without any.
    locations: Vec<Location>,
    entries: Entries,
}

impl First {
    pub fn new(entry: &DataType) -> Self {
        Self { ordinals: Vec::new(), locations: Vec::new(), entries: Entries::starting_with(new_null_array(entry, 1)) }
    }

    /// Drops the entries that others have replaced.
    fn compact(&mut self) -> Result<()> {
        let current = self.entries.gather(&self.locations)?;
        self.entries = Entries::starting_with(self.entries.arrays[0].clone());
        self.entries.push(&current)?;
        self.locations = (0..current.len() as u32).map(|group| (1, group)).collect();
        Ok(())
    }
}

impl Accumulator for First {
    fn resize(&mut self, group_count: usize) {
        self.ordinals.resize(group_count, i64::MAX);
        self.locations.resize(group_count, (0, 0));
    }

    fn add(&mut self, groups: &[u32], entries: &ArrayRef) -> Result<()> {
        let ordinals = ordinals(entries);
        let new_array = self.entries.arrays.len() as u32;
        let mut winners = Vec::new();
        for_valid_rows(groups, entries.nulls(), |group, row| {
            if ordinals[row] >= self.ordinals[group] {
                return;
            }
            self.ordinals[group] = ordinals[row];
            let location = &mut self.locations[group];
            if location.0 == new_array {
                winners[location.1 as usize] = row as u32;
            } else {
                *location = (new_array, winners.len() as u32);
                winners.push(row as u32);
            }
        });
        if !winners.is_empty() {
            self.entries.push(&arrays::take(entries, &UInt32Array::from(winners))?)?;
        }
        if self.entries.count > self.locations.len() * 3 {
            self.compact()?;
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.ordinals.capacity() * size_of::<(i64, u32, u32)>() + self.entries.bytes
    }

    fn into_states(self: Box<Self>) -> Result<ArrayRef> {
        self.entries.gather(&self.locations)
    }
}

/// All the entries, as an array in the order of their ordinals.
pub struct Collect {
    entries: Entries,
    /// The group of each entry.
    groups: Vec<u32>,
    group_count: usize,
}

impl Collect {
    pub fn new(entry: &DataType) -> Self {
        Self { entries: Entries::starting_with(new_empty_array(entry)), groups: Vec::new(), group_count: 0 }
    }
}

impl Accumulator for Collect {
    fn resize(&mut self, group_count: usize) {
        self.group_count = group_count;
    }

    fn add(&mut self, groups: &[u32], values: &ArrayRef) -> Result<()> {
        if let Some(states) = values.as_list_opt::<i32>() {
            let offsets = states.offsets();
            for (group, length) in groups.iter().zip(offsets.lengths()) {
                self.groups.extend(std::iter::repeat_n(*group, length));
            }
            let (start, end) = (offsets[0] as usize, offsets[states.len()] as usize);
            return self.entries.push(&states.values().slice(start, end - start));
        }
        for_valid_rows(groups, values.nulls(), |group, _| self.groups.push(group as u32));
        self.entries.push(&filter(values, &is_not_null(values)?)?)
    }

    fn bytes(&self) -> usize {
        self.groups.capacity() * size_of::<u32>() + self.entries.bytes
    }

    /// A counting sort by group. Most groups are then in order already.
    fn into_states(self: Box<Self>) -> Result<ArrayRef> {
        arrays::offset(self.groups.len())?;
        let mut lengths = vec![0; self.group_count];
        for group in &self.groups {
            lengths[*group as usize] += 1;
        }
        let offsets = OffsetBuffer::<i32>::from_lengths(lengths);
        let mut next = offsets.to_vec();
        let mut order = vec![(0, 0); self.groups.len()];
        let mut groups = self.groups.iter();
        for (array, entries) in self.entries.arrays.iter().enumerate() {
            for (row, group) in (0..entries.len()).zip(&mut groups) {
                order[next[*group as usize] as usize] = (array as u32, row as u32);
                next[*group as usize] += 1;
            }
        }
        let ordinals: Vec<&[i64]> = self.entries.arrays.iter().map(ordinals).collect();
        for range in offsets.windows(2) {
            order[range[0] as usize..range[1] as usize]
                .sort_by_key(|(array, row)| ordinals[*array as usize][*row as usize]);
        }
        arrays::lists(offsets, self.entries.gather(&order)?, None)
    }
}
