//! Counts the rows that a flatten would give, without making them.

use arrow::array::{ArrayRef, AsArray, RecordBatch};

use crate::value::arrays::{self, NamedArray};

/// The number of rows after unnesting each of `paths` in turn, which gives their cross product. An empty array still
/// gives one row. The count is a double because a cross product can overflow any integer.
pub fn rows_after_unnest(batch: &RecordBatch, paths: &[Vec<String>]) -> f64 {
    let paths: Vec<&[String]> = paths.iter().map(Vec::as_slice).collect();
    counts_of_columns(&arrays::columns(batch), &paths, batch.num_rows()).iter().sum()
}

/// For each row, the product of the rows that its columns give.
fn counts_of_columns(columns: &[NamedArray], paths: &[&[String]], row_count: usize) -> Vec<f64> {
    let mut counts = vec![1.0; row_count];
    for (name, column) in columns {
        let inner_paths: Vec<&[String]> =
            paths.iter().filter_map(|path| path.strip_prefix(std::slice::from_ref(name))).collect();
        if inner_paths.is_empty() {
            continue;
        }
        for (count, factor) in counts.iter_mut().zip(counts_of_array(column, &inner_paths)) {
            *count *= factor;
        }
    }
    counts
}

/// For each value of `array`, the rows that it gives. The `paths` are relative to the array.
fn counts_of_array(array: &ArrayRef, paths: &[&[String]]) -> Vec<f64> {
    if let Some(fields) = array.as_struct_opt() {
        return counts_of_columns(&arrays::struct_columns(fields), paths, array.len());
    }
    let Some((offsets, elements)) = arrays::elements(array) else { return vec![1.0; array.len()] };
    let element_paths: Vec<&[String]> = paths.iter().copied().filter(|path| !path.is_empty()).collect();
    let element_counts =
        if element_paths.is_empty() { vec![1.0; elements.len()] } else { counts_of_array(&elements, &element_paths) };
    let count_of_list = |ends: &[i32]| element_counts[ends[0] as usize..ends[1] as usize].iter().sum::<f64>().max(1.0);
    offsets.windows(2).map(count_of_list).collect()
}
