//! Counts the distinct values of columns, and the repeated rows, over all the rows of a relation.

use std::hash::Hasher;

use arrow::array::Array;
use indexmap::IndexMap;
use siphasher::sip128::{Hasher128, SipHasher13};

use crate::compile::CompiledFlow;
use crate::diagnostics::Result;
use crate::engine::{Control, Engine};
use crate::plan::RelationId;
use crate::value::print::{NullFields, Printer};

/// Once the distinct values take this much memory, further ones are not listed.
const MAX_BYTES: usize = 512 << 20;
/// What a value takes besides its text.
const BYTES_PER_VALUE: usize = 64;
/// The first results are of this many rows.
const FIRST_ROWS: usize = 2_000;
/// The hashes of this many distinct rows take about as much as [`MAX_BYTES`].
const MAX_DISTINCT_ROWS: usize = 14_000_000;

#[derive(Clone, Debug, Default)]
pub struct ValueCounts {
    /// Each value as it is printed, with its count. The most common comes first, and ties keep the order of the rows.
    pub values: IndexMap<String, u64, foldhash::fast::RandomState>,
    pub nulls: u64,
    /// How many cells hold a value that there was no room to list.
    pub unlisted: u64,
    /// Whether only the first rows have been counted so far.
    pub is_partial: bool,
    bytes: usize,
}

impl ValueCounts {
    pub fn listed(&self) -> Vec<(&str, u64)> {
        self.values.iter().map(|(text, count)| (text.as_str(), *count)).collect()
    }

    fn add(&mut self, array: &dyn Array) {
        let printer = Printer::new(array);
        let mut bytes = Vec::new();
        for row in 0..array.len() {
            if printer.is_null(row) {
                self.nulls += 1;
                continue;
            }
            bytes.clear();
            printer.text(row, &mut bytes);
            let text = String::from_utf8_lossy(&bytes);
            if let Some(count) = self.values.get_mut(&*text) {
                *count += 1;
            } else if self.bytes < MAX_BYTES {
                self.bytes += text.len() + BYTES_PER_VALUE;
                self.values.insert(text.into_owned(), 1);
            } else {
                self.unlisted += 1;
            }
        }
    }

    fn sorted(mut self) -> Self {
        self.values.sort_by(|_, first, _, second| second.cmp(first));
        self
    }
}

impl Engine {
    /// Counts the values of some columns together. `publish` gets the counts of the first rows, if there are more.
    /// `compiled` must be exact.
    pub(crate) fn count_values(
        &self,
        compiled: &CompiledFlow,
        relation: RelationId,
        columns: &[String],
        control: &Control,
        publish: &dyn Fn(ValueCounts),
    ) -> Result<ValueCounts> {
        let mut counts = ValueCounts::default();
        let mut rows = 0;
        self.each_batch(compiled, relation, control, |batch| {
            let arrays: Vec<_> = columns.iter().filter_map(|name| batch.column_by_name(name)).collect();
            let first_rows = FIRST_ROWS.saturating_sub(rows).min(batch.num_rows());
            for array in &arrays {
                counts.add(&array.slice(0, first_rows));
            }
            if rows <= FIRST_ROWS && rows + batch.num_rows() > FIRST_ROWS {
                publish(ValueCounts { is_partial: true, ..counts.clone() }.sorted());
            }
            for array in &arrays {
                counts.add(&array.slice(first_rows, batch.num_rows() - first_rows));
            }
            rows += batch.num_rows();
            control.check()
        })?;
        Ok(counts.sorted())
    }

    /// How many rows repeat an earlier one in every column, or `None` if there are too many rows to tell.
    pub(crate) fn count_duplicates(
        &self,
        compiled: &CompiledFlow,
        relation: RelationId,
        control: &Control,
    ) -> Result<Option<u64>> {
        let columns = &compiled.plan[relation].columns;
        let mut seen = foldhash::HashSet::default();
        let mut duplicates = 0;
        let mut bytes = Vec::new();
        self.each_batch(compiled, relation, control, |batch| {
            if seen.len() > MAX_DISTINCT_ROWS {
                return Ok(());
            }
            let arrays = columns.names().filter_map(|name| batch.column_by_name(name));
            let printers: Vec<Printer> = arrays.map(|array| Printer::new(array)).collect();
            for row in 0..batch.num_rows() {
                bytes.clear();
                for printer in &printers {
                    printer.json(row, NullFields::Keep, &mut bytes);
                    bytes.push(b',');
                }
                let mut hasher = SipHasher13::new();
                hasher.write(&bytes);
                duplicates += u64::from(!seen.insert(hasher.finish128().as_u128()));
            }
            control.check()
        })?;
        Ok((seen.len() <= MAX_DISTINCT_ROWS).then_some(duplicates))
    }
}
