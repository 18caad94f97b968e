//! Hashes, and values that are made up. A hash is of its arguments' bytes one after another, as in ADF.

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
    let digest = |name, params: &'static [Param], help| {
        function(name, params, help)
            .variadic()
            .typing(|this, args| call(Func::Hex, vec![this.build(args, Type::Binary)?]))
    };
    vec![
        digest(Func::Md5, &[Any], "The MD5 of the values, in hex. A null adds nothing, and nothing parts the values")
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
        function(Func::Blake2bBinary, &[Integer, Any], "As blake2b, as bytes")
            .variadic()
            .example("length(hex(blake2bBinary(16, 'abc')))", "4")
            .returns(Type::Binary)
            .kernel(|call| digests(call, 1, blake2b)),
        function(Func::Crc32, &[Any], "The CRC-32 of the values")
            .variadic()
            .example("crc32('123456789')", "3421780262")
            .returns(Type::Long)
            .kernel(|call| {
                let joined = joined(call.args);
                KernelCall { args: &[], ..*call }
                    .each::<Int64Array, _>(|row| i64::from(crc32fast::hash(&joined(row.index))))
            }),
        function(Func::Uuid, &[], "A new random id for each row, in each run")
            .example("length(uuid())", "36")
            .volatility(Volatility::Volatile)
            .typing(|this, _| this.build(vec![row_number()], Type::String))
            .kernel(|call| call.texts(|_| uuid::Uuid::new_v4().to_string())),
        function(Func::Random, &[Integer], "A number from 0 up to 1. With a seed, each run gives the same ones")
            .optional(1)
            .example("random(7) == random(7)", "true")
            .volatility(Volatility::VolatileWithoutSeed)
            .typing(|this, args| this.build([vec![row_number()], args].concat(), Type::Double))
            .kernel(|call| {
                let first = |seed: u64| fastrand::Rng::with_seed(seed).u64(..);
                call.doubles(|row| {
                    if row.has(1) {
                        fastrand::Rng::with_seed(first(row.long(1) as u64) ^ first(row.long(0) as u64).rotate_left(32))
                            .f64()
                    } else {
                        fastrand::f64()
                    }
                })
            }),
        function(Func::NextSequence, &[], "The row's number, from 1")
            .example("nextSequence()", "4")
            .typing(|_, _| Ok(row_number())),
        function(Func::PartitionId, &[], "Always 0, since all rows are one partition")
            .example("partitionId()", "0")
            .typing(|_, _| Ok(Expr::long(0).widened(&Type::Integer))),
    ]
}

fn row_number() -> Expr {
    Expr::new(ExprKind::RowNumber, vec![], Type::Long)
}

/// Numbers and dates from their lowest byte, a timestamp as its milliseconds, and anything else as its text.
pub(super) fn bytes_of<'a>(array: &'a ArrayRef) -> impl Fn(usize) -> Cow<'a, [u8]> {
    let (printer, data) = (Printer::new(array), array.to_data());
    move |row| match array.data_type() {
        _ if printer.is_null(row) => Cow::default(),
        DataType::Utf8View => array.as_string_view().value(row).as_bytes().into(),
        DataType::Binary => array.as_binary::<i32>().value(row).into(),
        DataType::Boolean => vec![array.as_boolean().value(row).into()].into(),
        DataType::Timestamp(..) => {
            array.as_primitive::<TimestampMicrosecondType>().value(row).div_euclid(1000).to_le_bytes().to_vec().into()
        }
        ty => match ty.primitive_width().filter(|width| *width <= 8) {
            Some(width) => data.buffers()[0][(data.offset() + row) * width..][..width].to_vec().into(),
            None => printer.to_text(row).unwrap_or_default().into_bytes().into(),
        },
    }
}

fn joined(args: &[ArrayRef]) -> impl Fn(usize) -> Vec<u8> {
    let each: Vec<_> = args.iter().map(bytes_of).collect();
    move |row| each.iter().map(|bytes| bytes(row)).collect::<Vec<_>>().concat()
}

/// The arguments before `first` give the number of bits.
fn digests(call: &KernelCall, first: usize, digest: fn(i64, &[u8]) -> Result<Vec<u8>>) -> Result<ArrayRef> {
    let joined = joined(&call.args[first..]);
    KernelCall { args: &call.args[..first], ..*call }.try_each::<BinaryArray, _>(|row| {
        digest(if row.has(0) { row.long(0) } else { 0 }, &joined(row.index)).map(Some)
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
