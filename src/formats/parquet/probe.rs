//! Late materialisation: reads just a predicate's columns first, so that the others are decoded only around its matches.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, AsArray, Scalar};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp;
use parquet::arrow::arrow_reader::{RowSelection, RowSelector};

use super::decoder::Decoder;
use crate::value::arrays::{self, NamedArray};
use crate::value::cast::cast_lossless;
use crate::value::{Predicate, Type, float};

/// Rows are kept or skipped this many at a time, since a shorter skip costs more than it saves.
const BLOCK_ROWS: usize = 64;
/// A comparison with a longer list rules nothing out.
const MAX_VALUES: usize = 16;

/// Which of the rows of `decoder` may meet `predicate`. It gives up if many do, or if they cannot be read.
pub fn select(decoder: &Decoder, predicate: &Predicate) -> Option<RowSelection> {
    let mut selectors = Vec::new();
    let mut kept = 0;
    let mut seen = 0;
    for index in 0..decoder.batch_count() {
        let (columns, rows) = decoder.batch(index).ok()?;
        let matches = matches(predicate, &columns, rows);
        for (start, bits) in (0..rows).step_by(BLOCK_ROWS).zip(matches.bit_chunks().iter_padded()) {
            let row_count = BLOCK_ROWS.min(rows - start);
            kept += if bits == 0 { 0 } else { row_count };
            selectors.push(RowSelector { row_count, skip: bits == 0 });
        }
        seen += rows;
        if kept > seen / 2 && kept > decoder.row_count / 8 {
            return None;
        }
    }
    Some(selectors.into())
}

fn matches(predicate: &Predicate, columns: &[NamedArray], rows: usize) -> BooleanBuffer {
    let of_part = |part| matches(part, columns, rows);
    let known = match predicate {
        Predicate::And(parts) => parts.iter().map(of_part).reduce(|a, b| &a & &b),
        Predicate::Or(parts) => parts.iter().map(of_part).reduce(|a, b| &a | &b),
        Predicate::IsNull(path) => column_at(columns, path).map(|column| !&validity(&column)),
        Predicate::IsNotNull(path) => column_at(columns, path).map(|column| validity(&column)),
        Predicate::Compare { path, ty, orders, values } => {
            column_at(columns, path).and_then(|column| compare(&column, ty, orders, values))
        }
    };
    known.unwrap_or_else(|| BooleanBuffer::new_set(rows))
}

fn column_at(columns: &[NamedArray], path: &[String]) -> Option<ArrayRef> {
    let mut column = columns.iter().find(|(name, _)| *name == path[0])?.1.clone();
    for name in &path[1..] {
        column = arrays::child(column.as_struct_opt()?, name).ok()??;
    }
    Some(column)
}

fn validity(column: &ArrayRef) -> BooleanBuffer {
    column.logical_nulls().map_or_else(|| BooleanBuffer::new_set(column.len()), |nulls| nulls.into_inner())
}

fn compare(column: &ArrayRef, ty: &Type, orders: &[Ordering], values: &ArrayRef) -> Option<BooleanBuffer> {
    if values.len() > MAX_VALUES || ty.is_nested() {
        return None;
    }
    let test = match orders {
        [Ordering::Less] => cmp::lt,
        [Ordering::Equal] => cmp::eq,
        [Ordering::Greater] => cmp::gt,
        _ if !orders.contains(&Ordering::Less) => cmp::gt_eq,
        _ if !orders.contains(&Ordering::Greater) => cmp::lt_eq,
        _ => cmp::neq,
    };
    let column = float::canonical(&cast_lossless(column, ty).ok()?).ok()?;
    let values = float::canonical(values).ok()?;
    let mut any = BooleanBuffer::new_unset(column.len());
    for index in 0..values.len() {
        any = &any | test(&column, &Scalar::new(values.slice(index, 1))).ok()?.values();
    }
    Some(&any & &validity(&column))
}
