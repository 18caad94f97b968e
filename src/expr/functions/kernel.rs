//! The input of a kernel, which computes a function for a whole batch, and helpers to iterate over its rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, StringViewArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{Float64Type, Int64Type, TimestampMicrosecondType};
use chrono::NaiveDateTime;

use crate::diagnostics::{Error, Result};
use crate::expr::Expr;
use crate::value::{Type, float, time};

/// One call of a kernel on a batch.
pub struct KernelCall<'a> {
    /// The arguments, each with `rows` values.
    pub args: &'a [ArrayRef],
    pub rows: usize,
    /// The type of the result.
    pub ty: &'a Type,
}

/// The arguments in one row, none of which is null. Its methods take the index of an argument.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    args: &'a [ArrayRef],
    /// The row's index in the batch.
    pub index: usize,
}

impl<'a> KernelCall<'a> {
    /// The same call with other arguments. Only these then make a row null.
    pub fn with_args(&self, args: &'a [ArrayRef]) -> Self {
        Self { args, ..*self }
    }

    /// Each row, or `None` where an argument is null.
    pub fn rows(&self) -> impl Iterator<Item = Option<Row<'a>>> + use<'a> {
        let args = self.args;
        let nulls = self.nulls();
        (0..self.rows)
            .map(move |index| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index)).then_some(Row { args, index }))
    }

    /// The rows in which any argument is null.
    pub fn nulls(&self) -> Option<NullBuffer> {
        self.args.iter().fold(None, |nulls, arg| NullBuffer::union(nulls.as_ref(), arg.logical_nulls().as_ref()))
    }

    /// Computes each row in which no argument is null. The other rows give null.
    pub fn each<A, T>(&self, mut compute: impl FnMut(Row<'a>) -> T) -> Result<ArrayRef>
    where
        A: Array + FromIterator<Option<T>> + 'static,
    {
        self.try_each::<A, T>(|row| Ok(Some(compute(row))))
    }

    /// As [`Self::each`], for a computation that can fail or give null.
    pub fn try_each<A, T>(&self, mut compute: impl FnMut(Row<'a>) -> Result<Option<T>>) -> Result<ArrayRef>
    where
        A: Array + FromIterator<Option<T>> + 'static,
    {
        let values = self.rows().map(|row| row.map_or(Ok(None), &mut compute));
        Ok(Arc::new(values.collect::<Result<Vec<_>>>()?.into_iter().collect::<A>()))
    }

    /// As [`Self::each`], for text.
    pub fn texts<T: AsRef<str>>(&self, compute: impl FnMut(Row<'a>) -> T) -> Result<ArrayRef> {
        self.each::<StringViewArray, T>(compute)
    }

    /// As [`Self::each`], for doubles. A NaN result, such as the square root of -1, is null. An overflow is an error.
    pub fn doubles(&self, compute: impl Fn(Row<'a>) -> f64) -> Result<ArrayRef> {
        let results = self.try_each::<Float64Array, _>(|row| {
            let value = compute(row);
            Ok(if value.is_nan() { None } else { Some(value) })
        })?;
        float::check_overflow(&results, self.args)?;
        Ok(results)
    }
}

impl<'a> Row<'a> {
    /// Whether an optional argument was given.
    pub fn has(self, arg: usize) -> bool {
        arg < self.args.len()
    }

    pub fn text(self, arg: usize) -> &'a str {
        self.args[arg].as_string_view().value(self.index)
    }

    /// An optional text argument, or `default` if it was not given.
    pub fn text_or(self, arg: usize, default: &'a str) -> &'a str {
        if self.has(arg) { self.text(arg) } else { default }
    }

    pub fn long(self, arg: usize) -> i64 {
        self.args[arg].as_primitive::<Int64Type>().value(self.index)
    }

    /// A long argument as a count. A negative one counts as 0.
    pub fn count(self, arg: usize) -> usize {
        self.long(arg).max(0) as usize
    }

    pub fn bytes(self, arg: usize) -> &'a [u8] {
        self.args[arg].as_binary::<i32>().value(self.index)
    }

    pub fn double(self, arg: usize) -> f64 {
        self.args[arg].as_primitive::<Float64Type>().value(self.index)
    }

    /// A timestamp argument as microseconds since 1970.
    pub fn micros(self, arg: usize) -> i64 {
        self.args[arg].as_primitive::<TimestampMicrosecondType>().value(self.index)
    }

    pub fn datetime(self, arg: usize) -> Result<NaiveDateTime> {
        time::datetime(self.micros(arg)).ok_or_else(|| Error::overflow("a date"))
    }
}

/// Returns the compiled `pattern` from the one-entry cache `last`. A pattern seldom differs from the previous row's.
pub fn memoized<K: PartialEq + Copy, T>(
    last: &mut Option<(K, T)>,
    pattern: K,
    compile: impl FnOnce(K) -> Result<T>,
) -> Result<&T> {
    let entry = match last.take() {
        Some(entry) if entry.0 == pattern => entry,
        _ => (pattern, compile(pattern)?),
    };
    Ok(&last.insert(entry).1)
}

/// Compiles the argument at `index` if it is a text literal, so that a mistake in it shows before any row is read.
pub fn check_literal<T>(args: &[Expr], index: usize, compile: impl FnOnce(&str) -> Result<T>) -> Result<()> {
    if let Some(text) = args.get(index).and_then(Expr::literal_text) {
        compile(text)?;
    }
    Ok(())
}
