//! Hashes and generated values. A hash is taken of its arguments' concatenated bytes, as in ADF.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryBuilder, Int64Array};
use arrow::datatypes::{DataType, TimestampMicrosecondType};
use sha2::Digest;

use super::Param::{self, Any, Integer};
use super::kernel::index_mask;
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
            .kernel(|call| digests(call, 0, |_, bytes, out| append_digest::<md5::Md5>(bytes, out))),
        digest(Func::Sha1, &[Any], "The SHA-1 of the values, in hex")
            .example("left(sha1('abc'), 8)", "\"a9993e36\"")
            .kernel(|call| digests(call, 0, |_, bytes, out| append_digest::<sha1::Sha1>(bytes, out))),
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
                let mut input = HashInput::new(call.args);
                call.with_args(&[]).each::<Int64Array, _>(|row| i64::from(crc32fast::hash(input.bytes(row.index))))
            }),
        function(Func::Uuid, &[], "A random UUID, which is new for each row in each run")
            .example("length(uuid())", "36")
            .volatility(Volatility::Volatile)
            .typing(|this, _| this.build(vec![row_number()], Type::String))
            .kernel(|call| {
                call.write_texts(|_, out| out.push_str(uuid::Uuid::new_v4().hyphenated().encode_lower(&mut [0; 36])))
            }),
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

/// Appends the bytes of a row's value.
type ByteWriter<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// Gives the concatenated bytes of some arguments. Numbers and dates are little-endian, a timestamp counts milliseconds,
/// null has no bytes, and anything else is its text.
pub(super) struct HashInput<'a> {
    writers: Vec<ByteWriter<'a>>,
    bytes: Vec<u8>,
}

impl<'a> HashInput<'a> {
    pub fn new(args: &'a [ArrayRef]) -> Self {
        let skipping_nulls = |array: &'a ArrayRef| -> ByteWriter<'a> {
            let write = byte_writer(array);
            let nulls = array.logical_nulls();
            let mask = index_mask(array);
            Box::new(move |row, out| {
                if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row & mask)) {
                    write(row & mask, out);
                }
            })
        };
        Self { writers: args.iter().map(skipping_nulls).collect(), bytes: Vec::new() }
    }

    pub fn bytes(&mut self, row: usize) -> &[u8] {
        self.bytes.clear();
        for write in &self.writers {
            write(row, &mut self.bytes);
        }
        &self.bytes
    }
}

fn byte_writer(array: &ArrayRef) -> ByteWriter<'_> {
    match array.data_type() {
        DataType::Binary => Box::new(|row, out| out.extend_from_slice(array.as_binary::<i32>().value(row))),
        DataType::Boolean => Box::new(|row, out| out.push(array.as_boolean().value(row).into())),
        DataType::Timestamp(..) => {
            let micros = array.as_primitive::<TimestampMicrosecondType>().values();
            Box::new(|row, out| out.extend(micros[row].div_euclid(1000).to_le_bytes()))
        }
        other if let Some(width @ ..=8) = other.primitive_width() => {
            let data = array.to_data();
            Box::new(move |row, out| {
                out.extend_from_slice(&data.buffers()[0][(data.offset() + row) * width..][..width])
            })
        }
        _ => {
            let printer = Printer::new(array);
            Box::new(move |row, out| printer.text(row, out))
        }
    }
}

/// Hashes the arguments from `first` on. An argument before them gives the number of bits.
fn digests(
    call: &KernelCall,
    first: usize,
    append: fn(i64, &[u8], &mut BinaryBuilder) -> Result<()>,
) -> Result<ArrayRef> {
    let mut input = HashInput::new(&call.args[first..]);
    let mut digests = BinaryBuilder::with_capacity(call.rows, 0);
    for row in call.with_args(&call.args[..first]).rows() {
        match row {
            Some(row) => append(if row.has(0) { row.long(0) } else { 0 }, input.bytes(row.index), &mut digests)?,
            None => digests.append_null(),
        }
    }
    Ok(Arc::new(digests.finish()))
}

fn append_digest<D: Digest>(bytes: &[u8], out: &mut BinaryBuilder) -> Result<()> {
    out.append_value(D::digest(bytes));
    Ok(())
}

fn sha2(bits: i64, bytes: &[u8], out: &mut BinaryBuilder) -> Result<()> {
    match bits {
        224 => append_digest::<sha2::Sha224>(bytes, out),
        0 | 256 => append_digest::<sha2::Sha256>(bytes, out),
        384 => append_digest::<sha2::Sha384>(bytes, out),
        512 => append_digest::<sha2::Sha512>(bytes, out),
        _ => fail!("sha2 has 224, 256, 384 or 512 bits, not {bits}"),
    }
}

fn blake2b(bits: i64, bytes: &[u8], out: &mut BinaryBuilder) -> Result<()> {
    if !(8..=512).contains(&bits) || bits % 8 != 0 {
        fail!("blake2b has 8 to 512 bits, in steps of 8, not {bits}");
    }
    out.append_value(blake2b_simd::Params::new().hash_length(bits as usize / 8).hash(bytes).as_bytes());
    Ok(())
}
