//! What a function's kernel is given, and short ways to go through its columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, StringViewArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{Float64Type, Int64Type, TimestampMicrosecondType};
use chrono::NaiveDateTime;

use crate::diagnostics::{Error, Result};
use crate::expr::Expr;
use crate::value::{Type, float, time};

pub struct KernelCall<'a> {
    pub args: &'a [ArrayRef],
    pub rows: usize,
    /// The type of the result.
    pub ty: &'a Type,
}

/// The arguments in one row, none of them null.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    args: &'a [ArrayRef],
    pub index: usize,
}

impl<'a> KernelCall<'a> {
    /// Each row, or `None` where an argument is null.
    pub fn rows(&self) -> impl Iterator<Item = Option<Row<'a>>> {
        let args = self.args;
        let nulls =
            args.iter().fold(None, |so_far, arg| NullBuffer::union(so_far.as_ref(), arg.logical_nulls().as_ref()));
        (0..self.rows)
            .map(move |index| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index)).then_some(Row { args, index }))
    }

    /// Computes each row in which no argument is null.
    pub fn each<A, T>(&self, mut compute: impl FnMut(Row<'a>) -> T) -> Result<ArrayRef>
    where
        A: Array + FromIterator<Option<T>> + 'static,
    {
        self.try_each::<A, T>(|row| Ok(Some(compute(row))))
    }

    pub fn try_each<A, T>(&self, mut compute: impl FnMut(Row<'a>) -> Result<Option<T>>) -> Result<ArrayRef>
    where
        A: Array + FromIterator<Option<T>> + 'static,
    {
        let values = self.rows().map(|row| row.map_or(Ok(None), &mut compute));
        Ok(Arc::new(values.collect::<Result<Vec<_>>>()?.into_iter().collect::<A>()))
    }

    pub fn texts<T: AsRef<str>>(&self, compute: impl FnMut(Row<'a>) -> T) -> Result<ArrayRef> {
        self.each::<StringViewArray, T>(compute)
    }

    /// A result that is not a number, such as the root of -1, is null. One that is too large is an error.
    pub fn doubles(&self, compute: impl Fn(Row<'a>) -> f64) -> Result<ArrayRef> {
        let results = self.try_each::<Float64Array, _>(|row| Ok(Some(compute(row)).filter(|value| !value.is_nan())))?;
        float::check_overflow(&results, self.args)?;
        Ok(results)
    }
}

impl<'a> Row<'a> {
    pub fn has(self, index: usize) -> bool {
        index < self.args.len()
    }

    pub fn text(self, index: usize) -> &'a str {
        self.args[index].as_string_view().value(self.index)
    }

    pub fn long(self, index: usize) -> i64 {
        self.args[index].as_primitive::<Int64Type>().value(self.index)
    }

    /// An argument that may be left out.
    pub fn text_or(self, index: usize, default: &'a str) -> &'a str {
        if self.has(index) { self.text(index) } else { default }
    }

    pub fn bytes(self, index: usize) -> &'a [u8] {
        self.args[index].as_binary::<i32>().value(self.index)
    }

    /// A negative count is none.
    pub fn count(self, index: usize) -> usize {
        self.long(index).max(0) as usize
    }

    pub fn double(self, index: usize) -> f64 {
        self.args[index].as_primitive::<Float64Type>().value(self.index)
    }

    pub fn micros(self, index: usize) -> i64 {
        self.args[index].as_primitive::<TimestampMicrosecondType>().value(self.index)
    }

    pub fn datetime(self, index: usize) -> Result<NaiveDateTime> {
        time::datetime(self.micros(index)).ok_or_else(|| overflow("a date"))
    }
}

pub fn overflow(what: &str) -> Error {
    Error::new(format!("overflow: {what} is too large"))
}

/// Compiles a pattern only when it differs from the last row's, which it seldom does.
pub fn memoized<K: PartialEq + Copy, T>(
    last: &mut Option<(K, T)>,
    pattern: K,
    compile: impl FnOnce(K) -> Result<T>,
) -> Result<&T> {
    let entry = match last.take().filter(|(known, _)| *known == pattern) {
        Some(entry) => entry,
        None => (pattern, compile(pattern)?),
    };
    Ok(&last.insert(entry).1)
}

/// Checks an argument that is written out with the flow, and not only when a row reaches it.
pub fn check_literal<T>(args: &[Expr], index: usize, compile: impl FnOnce(&str) -> Result<T>) -> Result<()> {
    args.get(index).and_then(Expr::literal_text).map(compile).transpose().map(drop)
}
