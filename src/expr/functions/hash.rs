//! Hashes and generated values. A hash is taken of its arguments' concatenated bytes, as in ADF.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, Int64Array};
use arrow::datatypes::{DataType, TimestampMicrosecondType};
use sha2::Digest;

use super::Param::{self, Any, Integer};
use super::{Func, Function, KernelCall, Volatility, call, function};
use crate::diagnostics::{Result, fail};
use crate::expr::{Expr, ExprKind};
use crate::value::Type;
use crate::value::print::Printer;

pub fn functions() -> Vec<Function> {
    let digest = |id, params: &'static [Param], help| {
        function(id, params, help)
            .variadic()
            .typing(|this, args| call(Func::Hex, vec![this.build(args, Type::Binary)?]))
    };
    vec![
        digest(Func::Md5, &[Any], "The MD5 of the values, in hex. Nulls are skipped, and there is no separator")
            .example("left(md5('a', null, 'bc'), 8)", "\"90015098\"")
            .kernel(|call| digests(call, 0, |_, bytes| Ok(md5::Md5::digest(bytes).to_vec()))),
        digest(Func::Sha1, &[Any], "The SHA-1 of the values, in hex")
            .example("left(sha1('abc'), 8)", "\"a9993e36\"")
            .kernel(|call| digests(call, 0, |_, bytes| Ok(sha1::Sha1::digest(bytes).to_vec()))),
        digest(Func::Sha2, &[Integer, Any], "The SHA-2 of the values, in hex, with 224, 256, 384 or 512 bits")
            .example("left(sha2(256, 'abc'), 8)", "\"ba7816bf\"")
            .kernel(|call| digests(call, 1, sha2)),
        digest(Func::Blake2b, &[Integer, Any], "The BLAKE2b of the values, in hex, with 8 to 512 bits")
            .example("left(blake2b(512, 'abc'), 8)", "\"ba80a53f\"")
            .kernel(|call| digests(call, 1, blake2b)),
        function(Func::Blake2bBinary, &[Integer, Any], "Like blake2b, as bytes")
            .variadic()
            .example("length(hex(blake2bBinary(16, 'abc')))", "4")
            .returns(Type::Binary)
            .kernel(|call| digests(call, 1, blake2b)),
        function(Func::Crc32, &[Any], "The CRC-32 of the values")
            .variadic()
            .example("crc32('123456789')", "3421780262")
            .returns(Type::Long)
            .kernel(|call| {
                let concatenated = concatenated(call.args);
                call.with_args(&[]).each::<Int64Array, _>(|row| i64::from(crc32fast::hash(&concatenated(row.index))))
            }),
        function(Func::Uuid, &[], "A random UUID, which is new for each row in each run")
            .example("length(uuid())", "36")
            .volatility(Volatility::Volatile)
            .typing(|this, _| this.build(vec![row_number()], Type::String))
            .kernel(|call| call.texts(|_| uuid::Uuid::new_v4().to_string())),
        function(Func::Random, &[Integer], "A random number from 0 up to 1. With a seed, every run gives the same")
            .optional(1)
            .example("random(7) == random(7)", "true")
            .volatility(Volatility::VolatileWithoutSeed)
            .typing(|this, args| this.build([vec![row_number()], args].concat(), Type::Double))
            .kernel(|call| {
                call.doubles(|row| if row.has(1) { seeded_random(row.long(1), row.long(0)) } else { fastrand::f64() })
            }),
        function(Func::NextSequence, &[], "The row's number, from 1")
            .example("nextSequence()", "4")
            .typing(|_, _| Ok(row_number())),
        function(Func::PartitionId, &[], "Always 0, since all rows are one partition")
            .example("partitionId()", "0")
            .typing(|_, _| Ok(Expr::long(0).widened(&Type::Integer))),
    ]
}

/// The row number. A generator takes it as its first argument, so that it is evaluated for each row and is never taken
/// for a constant.
fn row_number() -> Expr {
    Expr::new(ExprKind::RowNumber, vec![], Type::Long)
}

/// A random number that depends only on the seed and the row number, and so not on batches or threads.
fn seeded_random(seed: i64, row_number: i64) -> f64 {
    let scramble = |value: i64| fastrand::Rng::with_seed(value as u64).u64(..);
    fastrand::Rng::with_seed(scramble(seed) ^ scramble(row_number).rotate_left(32)).f64()
}

/// Returns a function from a row to its value's bytes. Numbers and dates are little-endian, a timestamp counts
/// milliseconds, null has no bytes, and anything else is its text.
pub(super) fn bytes_of<'a>(array: &'a ArrayRef) -> impl Fn(usize) -> Cow<'a, [u8]> {
    let printer = Printer::new(array);
    let data = array.to_data();
    move |row| {
        if printer.is_null(row) {
            return Cow::default();
        }
        match array.data_type() {
            DataType::Utf8View => array.as_string_view().value(row).as_bytes().into(),
            DataType::Binary => array.as_binary::<i32>().value(row).into(),
            DataType::Boolean => vec![array.as_boolean().value(row).into()].into(),
            DataType::Timestamp(..) => {
                let millis = array.as_primitive::<TimestampMicrosecondType>().value(row).div_euclid(1000);
                millis.to_le_bytes().to_vec().into()
            }
            other => match other.primitive_width() {
                Some(width @ ..=8) => data.buffers()[0][(data.offset() + row) * width..][..width].to_vec().into(),
                _ => printer.to_text(row).unwrap_or_default().into_bytes().into(),
            },
        }
    }
}

fn concatenated(args: &[ArrayRef]) -> impl Fn(usize) -> Vec<u8> {
    let readers: Vec<_> = args.iter().map(bytes_of).collect();
    move |row| readers.iter().map(|bytes| bytes(row)).collect::<Vec<_>>().concat()
}

/// Hashes the arguments from `first` on. An argument before them gives the number of bits.
fn digests(call: &KernelCall, first: usize, digest: fn(i64, &[u8]) -> Result<Vec<u8>>) -> Result<ArrayRef> {
    let concatenated = concatenated(&call.args[first..]);
    call.with_args(&call.args[..first]).try_each::<BinaryArray, _>(|row| {
        digest(if row.has(0) { row.long(0) } else { 0 }, &concatenated(row.index)).map(Some)
    })
}

fn sha2(bits: i64, bytes: &[u8]) -> Result<Vec<u8>> {
    Ok(match bits {
        224 => sha2::Sha224::digest(bytes).to_vec(),
        0 | 256 => sha2::Sha256::digest(bytes).to_vec(),
        384 => sha2::Sha384::digest(bytes).to_vec(),
        512 => sha2::Sha512::digest(bytes).to_vec(),
        _ => fail!("sha2 has 224, 256, 384 or 512 bits, not {bits}"),
    })
}

fn blake2b(bits: i64, bytes: &[u8]) -> Result<Vec<u8>> {
    if !(8..=512).contains(&bits) || bits % 8 != 0 {
        fail!("blake2b has 8 to 512 bits, in steps of 8, not {bits}");
    }
    Ok(blake2b_simd::Params::new().hash_length(bits as usize / 8).hash(bytes).as_bytes().to_vec())
}
