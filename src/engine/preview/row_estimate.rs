//! How many rows a flatten would give, counted without making them.

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use indexmap::IndexMap;

use crate::value::arrays::{self, Named};

/// The rows that unrolling every pairing of `paths` makes of a batch, with no row lost.
pub fn rows_after_unrolling(batch: &RecordBatch, paths: &[Vec<String>]) -> f64 {
    let paths: Vec<&[String]> = paths.iter().map(Vec::as_slice).collect();
    product(&arrays::columns(batch), &paths, batch.num_rows()).iter().sum()
}

fn product(columns: &[Named], paths: &[&[String]], rows: usize) -> Vec<f64> {
    let mut by_column: IndexMap<&String, Vec<&[String]>> = IndexMap::new();
    paths
        .iter()
        .filter_map(|path| path.split_first())
        .for_each(|(first, rest)| by_column.entry(first).or_default().push(rest));
    let mut counts = vec![1.0; rows];
    for (column, rests) in columns.iter().filter_map(|(name, column)| Some((column, by_column.get(name)?))) {
        counts.iter_mut().zip(factors(column, rests)).for_each(|(count, factor)| *count *= factor);
    }
    counts
}

fn factors(array: &ArrayRef, rests: &[&[String]]) -> Vec<f64> {
    if let Some(fields) = array.as_struct_opt() {
        return product(&arrays::struct_columns(fields), rests, array.len());
    }
    let Some((offsets, elements)) = arrays::elements(array) else { return vec![1.0; array.len()] };
    let deeper: Vec<&[String]> = rests.iter().copied().filter(|rest| !rest.is_empty()).collect();
    let each = if deeper.is_empty() { vec![1.0; elements.len()] } else { factors(&elements, &deeper) };
    offsets.windows(2).map(|span| each[span[0] as usize..span[1] as usize].iter().sum::<f64>().max(1.0)).collect()
}
