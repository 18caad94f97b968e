//! One column of the distinct keys of a hash table. It owns its bytes, so it keeps no batch alive.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryViewArray, ByteView, Decimal128Array, Int64Array};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::DataType;

use crate::diagnostics::Result;
use crate::value::flat::Flat;

/// The longest value that a view holds in itself.
const INLINE_BYTES: u32 = 12;
/// A new block is started past this size, since a view's offset has only 32 bits.
const BLOCK_BYTES: usize = 1 << 20;

pub(super) fn is_inline(view: u128) -> bool {
    view as u32 <= INLINE_BYTES
}

pub(super) struct KeyStore {
    values: Values,
    /// Whether each key is null. It ends at the last null, and so is usually empty.
    nulls: Vec<bool>,
}

enum Values {
    Longs(Vec<i64>),
    Decimals(Vec<i128>, DataType),
    Bytes(ByteStore),
}

#[derive(Default)]
struct ByteStore {
    views: Vec<u128>,
    blocks: Vec<Vec<u8>>,
}

impl KeyStore {
    pub fn like(column: &ArrayRef) -> Self {
        let values = match Flat::of(column) {
            Flat::Longs(_) => Values::Longs(Vec::new()),
            Flat::Decimals(_) => Values::Decimals(Vec::new(), column.data_type().clone()),
            Flat::Bytes(_) => Values::Bytes(ByteStore::default()),
        };
        Self { values, nulls: Vec::new() }
    }

    fn len(&self) -> usize {
        match &self.values {
            Values::Longs(longs) => longs.len(),
            Values::Decimals(decimals, _) => decimals.len(),
            Values::Bytes(bytes) => bytes.views.len(),
        }
    }

    pub fn bytes(&self) -> usize {
        let values = match &self.values {
            Values::Longs(longs) => longs.capacity() * size_of::<i64>(),
            Values::Decimals(decimals, _) => decimals.capacity() * size_of::<i128>(),
            Values::Bytes(bytes) => {
                bytes.views.capacity() * size_of::<u128>() + bytes.blocks.iter().map(Vec::capacity).sum::<usize>()
            }
        };
        values + self.nulls.capacity()
    }

    pub fn append(&mut self, column: &ArrayRef, rows: &[u32]) {
        let rows = rows.iter().map(|row| *row as usize);
        if let Some(nulls) = column.nulls() {
            for (number, row) in (self.len()..).zip(rows.clone()) {
                if nulls.is_null(row) {
                    self.nulls.resize(number, false);
                    self.nulls.push(true);
                }
            }
        }
        match (&mut self.values, Flat::of(column)) {
            (Values::Longs(stored), Flat::Longs(new)) => stored.extend(rows.map(|row| new.value(row))),
            (Values::Decimals(stored, _), Flat::Decimals(new)) => stored.extend(rows.map(|row| new.value(row))),
            (Values::Bytes(stored), Flat::Bytes(new)) => rows.for_each(|row| stored.push(new, row)),
            _ => unreachable!("a key has one type"),
        }
    }

    /// Adds to `unequal` the row of each pair in which the column's value is not the stored key with that number.
    pub fn find_unequal(&self, column: &ArrayRef, pairs: impl Iterator<Item = (usize, u32)>, unequal: &mut Vec<usize>) {
        let nulls = column.nulls();
        match (&self.values, Flat::of(column)) {
            (Values::Longs(stored), Flat::Longs(new)) => {
                let new: &[i64] = new.values();
                self.compare(nulls, pairs, unequal, |row, number| new[row] == stored[number]);
            }
            (Values::Decimals(stored, _), Flat::Decimals(new)) => {
                let new: &[i128] = new.values();
                self.compare(nulls, pairs, unequal, |row, number| new[row] == stored[number]);
            }
            (Values::Bytes(stored), Flat::Bytes(new)) => {
                let views: &[u128] = new.views();
                self.compare(nulls, pairs, unequal, |row, number| match stored.views[number] {
                    view if is_inline(view) => view == views[row],
                    view => stored.long_value(view) == new.value(row),
                });
            }
            _ => unreachable!("a key has one type"),
        }
    }

    fn compare(
        &self,
        nulls: Option<&NullBuffer>,
        pairs: impl Iterator<Item = (usize, u32)>,
        unequal: &mut Vec<usize>,
        values_are_equal: impl Fn(usize, usize) -> bool,
    ) {
        for (row, number) in pairs {
            let is_null = nulls.is_some_and(|nulls| nulls.is_null(row));
            let is_stored_null = self.nulls.get(number as usize) == Some(&true);
            if is_null != is_stored_null || (!is_null && !values_are_equal(row, number as usize)) {
                unequal.push(row);
            }
        }
    }

    pub fn into_array(self) -> Result<ArrayRef> {
        let is_valid = |number| self.nulls.get(number) != Some(&true);
        let nulls = (!self.nulls.is_empty()).then(|| (0..self.len()).map(is_valid).collect::<NullBuffer>());
        Ok(match self.values {
            Values::Longs(longs) => Arc::new(Int64Array::new(longs.into(), nulls)),
            Values::Decimals(decimals, ty) => Arc::new(Decimal128Array::new(decimals.into(), nulls).with_data_type(ty)),
            Values::Bytes(ByteStore { views, blocks }) => {
                let buffers: Vec<Buffer> = blocks.into_iter().map(Buffer::from_vec).collect();
                Arc::new(BinaryViewArray::try_new(views.into(), buffers, nulls)?)
            }
        })
    }
}

impl ByteStore {
    fn push(&mut self, column: &BinaryViewArray, row: usize) {
        let view = if column.is_null(row) { 0 } else { column.views()[row] };
        if is_inline(view) {
            return self.views.push(view);
        }
        let value = column.value(row);
        if self.blocks.last().is_none_or(|block| block.len() + value.len() > BLOCK_BYTES) {
            self.blocks.push(Vec::new());
        }
        let index = self.blocks.len() - 1;
        let block = &mut self.blocks[index];
        self.views.push(ByteView::from(view).with_buffer_index(index as u32).with_offset(block.len() as u32).as_u128());
        block.extend_from_slice(value);
    }

    fn long_value(&self, view: u128) -> &[u8] {
        let ByteView { length, buffer_index, offset, .. } = view.into();
        &self.blocks[buffer_index as usize][offset as usize..][..length as usize]
    }
}
