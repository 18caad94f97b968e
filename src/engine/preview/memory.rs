//! Counts the memory that cached batches hold.
//!
//! A node passes most of its columns on without copying them, so the batches of different nodes share buffers. Each
//! buffer is counted once, for as long as any batch refers to it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use arrow::array::{Array, ArrayData, RecordBatch};

/// One allocation behind an Arrow buffer.
#[derive(Clone, Copy)]
pub struct Allocation {
    address: usize,
    bytes: usize,
}

pub fn allocations(batch: &RecordBatch) -> Vec<Allocation> {
    let mut found = Vec::new();
    for column in batch.columns() {
        add_allocations(&column.to_data(), &mut found);
    }
    found
}

fn add_allocations(data: &ArrayData, found: &mut Vec<Allocation>) {
    for buffer in data.buffers().iter().chain(data.nulls().map(|nulls| nulls.buffer())) {
        let bytes = buffer.capacity().max(buffer.len());
        if bytes > 0 {
            found.push(Allocation { address: buffer.data_ptr().addr().get(), bytes });
        }
    }
    for child in data.child_data() {
        add_allocations(child, found);
    }
}

/// Reference counts of allocations, and their total size.
#[derive(Default)]
pub struct MemoryLedger {
    /// The size and the number of references of each allocation, by its address.
    allocations: HashMap<usize, (usize, usize), foldhash::fast::RandomState>,
    bytes: usize,
}

impl MemoryLedger {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn add(&mut self, allocations: &[Allocation]) {
        for allocation in allocations {
            let (bytes, references) = self.allocations.entry(allocation.address).or_insert((allocation.bytes, 0));
            if *references == 0 {
                self.bytes += *bytes;
            }
            *references += 1;
        }
    }

    pub fn remove(&mut self, allocations: &[Allocation]) {
        for allocation in allocations {
            let Entry::Occupied(mut entry) = self.allocations.entry(allocation.address) else { continue };
            let (bytes, references) = entry.get_mut();
            *references -= 1;
            if *references == 0 {
                self.bytes -= *bytes;
                entry.remove();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Int64Array, RecordBatch};

    use super::{MemoryLedger, allocations};

    #[test]
    fn a_shared_column_counts_once_and_until_its_last_batch_goes() {
        let column = || Arc::new(Int64Array::from(vec![0; 1000])) as ArrayRef;
        let shared = column();
        let input = RecordBatch::try_from_iter([("a", shared.clone())]).unwrap();
        let derived = RecordBatch::try_from_iter([("a", shared), ("b", column())]).unwrap().slice(10, 20);
        let mut ledger = MemoryLedger::default();
        ledger.add(&allocations(&input));
        ledger.add(&allocations(&derived));
        assert_eq!(ledger.bytes(), 16_000);
        ledger.remove(&allocations(&derived));
        assert_eq!(ledger.bytes(), 8_000);
        ledger.remove(&allocations(&input));
        assert_eq!(ledger.bytes(), 0);
    }
}
