//! The input of a kernel, which computes a function for a whole batch, and helpers to iterate over its rows.

use arrow::array::{
    Array, ArrayBuilder, ArrayRef, AsArray, BinaryArray, BinaryBuilder, BooleanArray, BooleanBuilder, Datum,
    Float64Array, PrimitiveArray, PrimitiveBuilder, StringViewArray, StringViewBuilder,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType,
};
use chrono::NaiveDateTime;

use super::KernelCache;
use crate::diagnostics::{Error, Result};
use crate::expr::Expr;
use crate::value::{Type, arrays, float, string_views, time};

/// One call of a kernel on a batch.
pub struct KernelCall<'a> {
    /// The arguments. Each has `rows` values, unless it is a scalar, whose one value stands for every row.
    pub args: &'a [ArrayRef],
    pub rows: usize,
    /// The type of the result.
    pub ty: &'a Type,
    pub(super) cache: &'a KernelCache,
    downcast: Vec<Argument<'a>>,
}

/// An argument that has been downcast once for all rows.
struct Argument<'a> {
    values: Values<'a>,
    /// The [`index_mask`] of the values.
    mask: usize,
}

enum Values<'a> {
    Texts(&'a StringViewArray),
    Bytes(&'a BinaryArray),
    /// Longs or timestamps.
    Longs(&'a [i64]),
    Doubles(&'a [f64]),
    Decimals(&'a [i128]),
    Other,
}

/// The arguments in one row, none of which is null. Its methods take the index of an argument.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    args: &'a [Argument<'a>],
    /// The row's index in the batch.
    pub index: usize,
}

/// The bits of a row's index that give its index in an argument: none for a scalar, and otherwise all.
pub fn index_mask(arg: &dyn Array) -> usize {
    if arg.len() == 1 { 0 } else { usize::MAX }
}

/// An argument in the form that Arrow's kernels take.
pub struct Operand<'a>(pub &'a ArrayRef);

impl Datum for Operand<'_> {
    fn get(&self) -> (&dyn Array, bool) {
        (self.0.as_ref(), self.0.len() == 1)
    }
}

impl<'a> Argument<'a> {
    fn new(array: &'a ArrayRef) -> Self {
        let values = match array.data_type() {
            DataType::Utf8View => Values::Texts(array.as_string_view()),
            DataType::Binary => Values::Bytes(array.as_binary()),
            DataType::Int64 => Values::Longs(array.as_primitive::<Int64Type>().values()),
            DataType::Timestamp(..) => Values::Longs(array.as_primitive::<TimestampMicrosecondType>().values()),
            DataType::Float64 => Values::Doubles(array.as_primitive::<Float64Type>().values()),
            DataType::Decimal128(..) => Values::Decimals(array.as_primitive::<Decimal128Type>().values()),
            _ => Values::Other,
        };
        Self { values, mask: index_mask(array) }
    }
}

impl<'a> KernelCall<'a> {
    pub fn new(args: &'a [ArrayRef], rows: usize, ty: &'a Type, cache: &'a KernelCache) -> Self {
        Self { args, rows, ty, cache, downcast: args.iter().map(Argument::new).collect() }
    }

    /// The same call with other arguments. Only these then make a row null.
    pub fn with_args(&self, args: &'a [ArrayRef]) -> Self {
        Self::new(args, self.rows, self.ty, self.cache)
    }

    /// Whether an argument has the same value in every row of every batch. It is false where that cannot be told.
    pub fn is_constant(&self, arg: usize) -> bool {
        self.args[arg].len() == 1 && self.rows > 1
    }

    /// An argument with a value for each row, even if it is a scalar.
    pub fn column(&self, arg: usize) -> Result<ArrayRef> {
        arrays::broadcast(&self.args[arg], self.rows)
    }

    /// Each row, or `None` where an argument is null.
    pub fn rows(&'a self) -> impl Iterator<Item = Option<Row<'a>>> + use<'a> {
        let args = &self.downcast[..];
        let nulls = self.nulls();
        (0..self.rows)
            .map(move |index| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index)).then_some(Row { args, index }))
    }

    /// The rows in which any argument is null.
    pub fn nulls(&self) -> Option<NullBuffer> {
        nulls_in_any(self.args, self.rows)
    }

    /// Computes each row in which no argument is null. The other rows give null.
    pub fn each<A: Output<T>, T>(&'a self, mut compute: impl FnMut(Row<'a>) -> T) -> Result<ArrayRef> {
        self.try_each::<A, T>(|row| Ok(Some(compute(row))))
    }

    /// As [`Self::each`], for a computation that can fail or give null.
    pub fn try_each<A: Output<T>, T>(
        &'a self,
        mut compute: impl FnMut(Row<'a>) -> Result<Option<T>>,
    ) -> Result<ArrayRef> {
        let mut builder = A::builder(self.rows);
        for row in self.rows() {
            let value = match row {
                Some(row) => compute(row)?,
                None => None,
            };
            A::append(&mut builder, value);
        }
        Ok(builder.finish())
    }

    /// As [`Self::each`], for text.
    pub fn texts<T: AsRef<str>>(&'a self, compute: impl FnMut(Row<'a>) -> T) -> Result<ArrayRef> {
        self.each::<StringViewArray, T>(compute)
    }

    /// As [`Self::texts`], for a computation that appends its result to a string that all rows share.
    pub fn write_texts(&'a self, mut write: impl FnMut(Row<'a>, &mut String)) -> Result<ArrayRef> {
        self.try_write_texts(|row, out| {
            write(row, out);
            Ok(())
        })
    }

    /// As [`Self::write_texts`], for a computation that can fail.
    pub fn try_write_texts(&'a self, mut write: impl FnMut(Row<'a>, &mut String) -> Result<()>) -> Result<ArrayRef> {
        let mut all = String::new();
        let mut ends = Vec::with_capacity(self.rows);
        for row in self.rows() {
            if let Some(row) = row {
                write(row, &mut all)?;
            }
            ends.push(all.len());
        }
        Ok(string_views::cut(all, &ends, self.nulls()))
    }

    /// As [`Self::each`], for doubles. A NaN result, such as the square root of -1, is null. An overflow is an error.
    pub fn doubles(&'a self, compute: impl Fn(Row<'a>) -> f64) -> Result<ArrayRef> {
        let results = self.try_each::<Float64Array, _>(|row| {
            let value = compute(row);
            Ok(if value.is_nan() { None } else { Some(value) })
        })?;
        float::check_overflow(&results, self.args)?;
        Ok(results)
    }
}

/// The rows in which any of these columns or scalars is null.
pub fn nulls_in_any(args: &[ArrayRef], rows: usize) -> Option<NullBuffer> {
    let mut nulls = None;
    for arg in args {
        let Some(own) = arg.logical_nulls().filter(|own| own.null_count() > 0) else { continue };
        if own.len() != rows {
            return Some(NullBuffer::new_null(rows));
        }
        nulls = NullBuffer::union(nulls.as_ref(), Some(&own));
    }
    nulls
}

/// An array that a kernel can build from values of the type `T`.
pub trait Output<T> {
    type Builder: ArrayBuilder;

    fn builder(rows: usize) -> Self::Builder;
    fn append(builder: &mut Self::Builder, value: Option<T>);
}

macro_rules! output {
    (impl[$($generics:tt)*] $array:ty, $value:ty, $builder:ty, $new:expr) => {
        impl<$($generics)*> Output<$value> for $array {
            type Builder = $builder;

            fn builder(rows: usize) -> $builder {
                $new(rows)
            }

            #[inline]
            fn append(builder: &mut $builder, value: Option<$value>) {
                builder.append_option(value);
            }
        }
    };
}

output!(impl[P: ArrowPrimitiveType] PrimitiveArray<P>, P::Native, PrimitiveBuilder<P>, PrimitiveBuilder::with_capacity);
output!(impl[] BooleanArray, bool, BooleanBuilder, BooleanBuilder::with_capacity);
output!(impl[T: AsRef<str>] StringViewArray, T, StringViewBuilder, StringViewBuilder::with_capacity);
output!(impl[T: AsRef<[u8]>] BinaryArray, T, BinaryBuilder, |rows| BinaryBuilder::with_capacity(rows, 0));

impl<'a> Row<'a> {
    /// Whether an optional argument was given.
    pub fn has(self, arg: usize) -> bool {
        arg < self.args.len()
    }

    /// This row's index in an argument.
    #[inline]
    pub fn index_in(self, arg: usize) -> usize {
        self.index & self.args[arg].mask
    }

    #[inline]
    pub fn text(self, arg: usize) -> &'a str {
        let Values::Texts(texts) = self.args[arg].values else { unreachable!("the argument is text") };
        texts.value(self.index_in(arg))
    }

    pub fn last_text(self) -> &'a str {
        self.text(self.args.len() - 1)
    }

    /// An optional text argument, or `default` if it was not given.
    pub fn text_or(self, arg: usize, default: &'a str) -> &'a str {
        if self.has(arg) { self.text(arg) } else { default }
    }

    /// A long argument, or a timestamp as microseconds since 1970.
    #[inline]
    pub fn long(self, arg: usize) -> i64 {
        let Values::Longs(longs) = self.args[arg].values else { unreachable!("the argument is a long") };
        longs[self.index_in(arg)]
    }

    /// A long argument as a count. A negative one counts as 0.
    #[inline]
    pub fn count(self, arg: usize) -> usize {
        self.long(arg).max(0) as usize
    }

    #[inline]
    pub fn bytes(self, arg: usize) -> &'a [u8] {
        let Values::Bytes(bytes) = self.args[arg].values else { unreachable!("the argument is binary") };
        bytes.value(self.index_in(arg))
    }

    #[inline]
    pub fn double(self, arg: usize) -> f64 {
        let Values::Doubles(doubles) = self.args[arg].values else { unreachable!("the argument is a double") };
        doubles[self.index_in(arg)]
    }

    /// A decimal or long argument without its point.
    #[inline]
    pub fn unscaled(self, arg: usize) -> i128 {
        match self.args[arg].values {
            Values::Decimals(decimals) => decimals[self.index_in(arg)],
            _ => self.long(arg).into(),
        }
    }

    #[inline]
    pub fn datetime(self, arg: usize) -> Result<NaiveDateTime> {
        time::datetime(self.long(arg)).ok_or_else(|| Error::overflow("a date"))
    }
}

/// Compiles the argument at `index` if it is a text literal, so that a mistake in it shows before any row is read.
pub fn check_literal<T>(args: &[Expr], index: usize, compile: impl FnOnce(&str) -> Result<T>) -> Result<()> {
    if let Some(text) = args.get(index).and_then(Expr::literal_text) {
        compile(text)?;
    }
    Ok(())
}
