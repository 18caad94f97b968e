//! Values as text and as JSON. Sinks, Stringify, `toString` and previews all print through here.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, LargeStringArray, MAX_INLINE_VIEW_LEN, StringViewArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::*;
use base64::Engine;

use super::bytes::push_prefix;
use super::time;

/// Whether JSON output includes the null fields of a struct.
#[derive(Clone, Copy, PartialEq)]
pub enum NullFields {
    Keep,
    Omit,
}

/// Prints the values of one array. The array is downcast once, rather than for each value.
pub struct Printer<'a> {
    nulls: Option<NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Null,
    Boolean(&'a BooleanArray),
    Byte(&'a [i8]),
    Short(&'a [i16]),
    Integer(&'a [i32]),
    Long(&'a [i64]),
    Float(&'a [f32]),
    Double(&'a [f64]),
    Decimal(&'a [i128], usize),
    Text(&'a StringViewArray),
    Date(&'a [i32]),
    Timestamp(&'a [i64]),
    Binary(&'a BinaryArray),
    List(&'a OffsetBuffer<i32>, Box<Printer<'a>>),
    Map(&'a OffsetBuffer<i32>, &'a StringViewArray, Box<Printer<'a>>),
    /// Each field, with its `"name":` already printed.
    Struct(Vec<(JsonKey, Printer<'a>)>),
}

/// A printed `"name":`, padded so that [`push_prefix`] can copy it as one block.
struct JsonKey {
    padded: Vec<u8>,
    length: usize,
}

impl<'a> Printer<'a> {
    /// The array must have a type that [`super::Type::to_arrow`] gives.
    pub fn new(array: &'a dyn Array) -> Self {
        let values = match array.data_type() {
            DataType::Null => Values::Null,
            DataType::Boolean => Values::Boolean(array.as_boolean()),
            DataType::Int8 => Values::Byte(array.as_primitive::<Int8Type>().values()),
            DataType::Int16 => Values::Short(array.as_primitive::<Int16Type>().values()),
            DataType::Int32 => Values::Integer(array.as_primitive::<Int32Type>().values()),
            DataType::Int64 => Values::Long(array.as_primitive::<Int64Type>().values()),
            DataType::Float32 => Values::Float(array.as_primitive::<Float32Type>().values()),
            DataType::Float64 => Values::Double(array.as_primitive::<Float64Type>().values()),
            DataType::Decimal128(_, scale) => {
                Values::Decimal(array.as_primitive::<Decimal128Type>().values(), *scale as usize)
            }
            DataType::Utf8View => Values::Text(array.as_string_view()),
            DataType::Date32 => Values::Date(array.as_primitive::<Date32Type>().values()),
            DataType::Timestamp(..) => Values::Timestamp(array.as_primitive::<TimestampMicrosecondType>().values()),
            DataType::Binary => Values::Binary(array.as_binary()),
            DataType::List(_) => {
                Values::List(array.as_list().offsets(), Self::new(array.as_list::<i32>().values()).into())
            }
            DataType::Map(..) => {
                let map = array.as_map();
                Values::Map(map.offsets(), map.keys().as_string_view(), Self::new(map.values()).into())
            }
            DataType::Struct(fields) => return Self::of_fields(fields, array.as_struct().columns(), array.nulls()),
            other => unreachable!("no column has the Arrow type {other}"),
        };
        Self { nulls: array.logical_nulls(), values }
    }

    /// Prints each row as an object.
    pub fn of_rows(batch: &'a arrow::array::RecordBatch) -> Self {
        Self::of_fields(batch.schema_ref().fields(), batch.columns(), None)
    }

    fn of_fields(fields: &[FieldRef], arrays: &'a [ArrayRef], nulls: Option<&NullBuffer>) -> Self {
        let printers = fields.iter().zip(arrays).map(|(field, array)| {
            let key = json_key(field.name());
            (JsonKey { length: key.len(), padded: [&key[..], &[0; 32]].concat() }, Self::new(array))
        });
        Self { nulls: nulls.cloned(), values: Values::Struct(printers.collect()) }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    pub fn to_text(&self, row: usize) -> Option<String> {
        if self.is_null(row) {
            return None;
        }
        let mut bytes = Vec::new();
        self.text(row, &mut bytes);
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Prints a value that is not null as plain text. A nested value is printed as JSON.
    #[inline]
    pub fn text(&self, row: usize, out: &mut Vec<u8>) {
        match &self.values {
            Values::Null => {}
            Values::Boolean(values) => out.extend_from_slice(if values.value(row) { b"true" } else { b"false" }),
            Values::Byte(values) => integer(values[row], out),
            Values::Short(values) => integer(values[row], out),
            Values::Integer(values) => integer(values[row], out),
            Values::Long(values) => integer(values[row], out),
            Values::Float(values) => floating(values[row], out),
            Values::Double(values) => double(values[row], out),
            Values::Decimal(values, scale) => decimal(values[row], *scale, out),
            Values::Text(values) => match values.views()[row] {
                // A short string is stored inline in its view, after four bytes of length.
                view if view as u32 <= MAX_INLINE_VIEW_LEN => {
                    out.extend_from_slice(&(view >> 32).to_le_bytes());
                    out.truncate(out.len() - 16 + view as u32 as usize);
                }
                _ => out.extend_from_slice(values.value(row).as_bytes()),
            },
            Values::Date(values) => out.extend(time::date_text(values[row]).bytes()),
            Values::Timestamp(values) => out.extend(time::timestamp_text(values[row]).bytes()),
            Values::Binary(values) => out.extend(base64::prelude::BASE64_STANDARD.encode(values.value(row)).bytes()),
            Values::List(..) | Values::Map(..) | Values::Struct(_) => self.json(row, NullFields::Omit, out),
        }
    }

    #[inline]
    pub fn json(&self, row: usize, null_fields: NullFields, out: &mut Vec<u8>) {
        if self.is_null(row) {
            return out.extend_from_slice(b"null");
        }
        match &self.values {
            Values::Text(values) => json_string(values.value(row), out),
            Values::Long(values) => integer(values[row], out),
            _ => self.nested_or_rare_json(row, null_fields, out),
        }
    }

    /// The part of [`Self::json`] that is not worth inlining.
    fn nested_or_rare_json(&self, row: usize, null_fields: NullFields, out: &mut Vec<u8>) {
        let span = |offsets: &OffsetBuffer<i32>| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.values {
            Values::List(offsets, elements) => {
                joined(b"[]", span(offsets), out, |element, out| elements.json(element, null_fields, out));
            }
            Values::Map(offsets, keys, values) => joined(b"{}", span(offsets), out, |entry, out| {
                json_string(keys.value(entry), out);
                out.push(b':');
                values.json(entry, null_fields, out);
            }),
            Values::Struct(fields) => {
                let printed = fields.iter().filter(|(_, field)| null_fields == NullFields::Keep || !field.is_null(row));
                joined(b"{}", printed, out, |(key, field), out| {
                    push_prefix(out, &key.padded, key.length);
                    field.json(row, null_fields, out);
                });
            }
            _ => {
                if self.is_json_literal(row) {
                    self.text(row, out);
                } else {
                    out.push(b'"');
                    self.text(row, out);
                    out.push(b'"');
                }
            }
        }
    }

    /// Whether a scalar's text is valid JSON without quotes.
    fn is_json_literal(&self, row: usize) -> bool {
        match &self.values {
            Values::Float(values) => values[row].is_finite(),
            Values::Double(values) => values[row].is_finite(),
            values => !matches!(values, Values::Date(_) | Values::Timestamp(_) | Values::Binary(_)),
        }
    }

    /// Builds a text array from what `print` writes for each value that is not null.
    #[expect(unsafe_code)]
    pub fn map(array: &dyn Array, mut print: impl FnMut(&Printer, usize, &mut Vec<u8>)) -> ArrayRef {
        let printer = Printer::new(array);
        let mut bytes = Vec::new();
        let end = |row: usize| {
            if !printer.is_null(row) {
                print(&printer, row, &mut bytes);
            }
            bytes.len() as i64
        };
        let ends = OffsetBuffer::new(std::iter::once(0).chain((0..array.len()).map(end)).collect());
        simdutf8::basic::from_utf8(&bytes).expect("printers write UTF-8");
        // SAFETY: the bytes are UTF-8, and no offset lies inside a character, since each value is printed in full.
        let texts = unsafe { LargeStringArray::new_unchecked(ends, bytes.into(), printer.nulls) };
        Arc::new(StringViewArray::from(&texts))
    }
}

/// Prints `items` between `brackets`, separated by commas.
fn joined<T>(brackets: &[u8; 2], items: impl Iterator<Item = T>, out: &mut Vec<u8>, print: impl Fn(T, &mut Vec<u8>)) {
    out.push(brackets[0]);
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        print(item, out);
    }
    out.push(brackets[1]);
}

/// Prints `"name":`.
pub fn json_key(name: &str) -> Vec<u8> {
    let mut key = Vec::new();
    json_string(name, &mut key);
    key.push(b':');
    key
}

#[inline]
pub fn json_string(text: &str, out: &mut Vec<u8>) {
    if text.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        return serde_json::to_writer(out, text).expect("writing to memory does not fail");
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

#[inline]
fn integer<T: itoa::Integer + TryInto<u32>>(value: T, out: &mut Vec<u8>) {
    let Ok(small @ ..100_000_000) = value.try_into() else {
        return out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
    };
    // All eight digits are computed in parallel in one word (SWAR): first halves, then quarters, then bytes.
    let halves = u64::from(small / 10_000) | u64::from(small % 10_000) << 32;
    let hundreds = ((halves * 10_486) >> 20) & 0x7f_0000_007f;
    let quarters = hundreds | (halves - hundreds * 100) << 16;
    let tens = ((quarters * 103) >> 10) & 0x000f_000f_000f_000f;
    let digits = tens | (quarters - tens * 10) << 8;
    let zeros = (digits.trailing_zeros() / 8).min(7);
    out.extend_from_slice(&((digits | u64::from_le_bytes([b'0'; 8])) >> (8 * zeros)).to_le_bytes());
    out.truncate(out.len() - zeros as usize);
}

/// Prints the shortest digits that round-trip. An exponent always has its sign, since `1e21` could be a code and would
/// be read back from CSV as text.
#[inline]
fn floating(value: impl zmij::Float, out: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    out.extend_from_slice(match buffer.format(value) {
        "inf" => b"Infinity",
        "-inf" => b"-Infinity",
        text => text.as_bytes(),
    });
}

/// A fast path for doubles that are amounts. If an integer number of ten-thousandths gives the value, those are its
/// shortest digits.
#[inline]
fn double(value: f64, out: &mut Vec<u8>) {
    const UNITS: u64 = 10_000;
    let units = (value.abs() * UNITS as f64 + 0.5) as u64;
    if !(1..100_000_000 * UNITS).contains(&units) || units as f64 / UNITS as f64 != value.abs() {
        return floating(value, out);
    }
    if value.is_sign_negative() {
        out.push(b'-');
    }
    integer(units / UNITS, out);
    let fraction = (units % UNITS) as u32;
    let digits = [fraction / 1000, fraction / 100 % 10, fraction / 10 % 10, fraction % 10].map(|digit| digit as u8);
    let zeros = (u32::from_be_bytes(digits).trailing_zeros() / 8).min(3) as usize;
    out.push(b'.');
    out.extend_from_slice(&digits.map(|digit| b'0' + digit));
    out.truncate(out.len() - zeros);
}

fn decimal(value: i128, scale: usize, out: &mut Vec<u8>) {
    if value < 0 {
        out.push(b'-');
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value.unsigned_abs()).as_bytes();
    let (integer, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.extend_from_slice(if integer.is_empty() { b"0" } else { integer });
    if scale > 0 {
        out.push(b'.');
        out.extend(std::iter::repeat_n(b'0', scale - fraction.len()));
        out.extend_from_slice(fraction);
    }
}
