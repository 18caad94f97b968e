//! Values as text and as JSON. Sinks, Stringify, `toString` and previews all print through here.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray, StringViewArray, StringViewBuilder};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::*;
use base64::Engine;

use super::time;

/// What JSON does with a struct's null fields.
#[derive(Clone, Copy, PartialEq)]
pub enum NullFields {
    Keep,
    Omit,
}

/// Prints the values of one array, whose type is looked at once.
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
    /// Each field with its `"name":` ready.
    Struct(Vec<(Vec<u8>, Printer<'a>)>),
}

impl<'a> Printer<'a> {
    /// The array has a type that [`super::Type::to_arrow`] gives.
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
        let each = fields.iter().zip(arrays).map(|(field, array)| {
            let mut label = Vec::new();
            json_string(field.name(), &mut label);
            label.push(b':');
            (label, Self::new(array))
        });
        Self { nulls: nulls.cloned(), values: Values::Struct(each.collect()) }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    pub fn to_text(&self, row: usize) -> Option<String> {
        (!self.is_null(row)).then(|| {
            let mut bytes = Vec::new();
            self.text(row, &mut bytes);
            String::from_utf8_lossy(&bytes).into_owned()
        })
    }

    /// A value that is not null, as plain text. A nested value is JSON.
    #[inline]
    pub fn text(&self, row: usize, out: &mut Vec<u8>) {
        match &self.values {
            Values::Null => {}
            Values::Boolean(values) => out.extend_from_slice(if values.value(row) { b"true" } else { b"false" }),
            Values::Byte(values) => whole(values[row], out),
            Values::Short(values) => whole(values[row], out),
            Values::Integer(values) => whole(values[row], out),
            Values::Long(values) => whole(values[row], out),
            Values::Float(values) => floating(values[row], out),
            Values::Double(values) => floating(values[row], out),
            Values::Decimal(values, scale) => decimal(values[row], *scale, out),
            Values::Text(values) => out.extend_from_slice(values.value(row).as_bytes()),
            Values::Date(values) => out.extend(time::date_text(values[row]).bytes()),
            Values::Timestamp(values) => out.extend(time::timestamp_text(values[row]).bytes()),
            Values::Binary(values) => out.extend(base64::prelude::BASE64_STANDARD.encode(values.value(row)).bytes()),
            Values::List(..) | Values::Map(..) | Values::Struct(_) => self.json(row, NullFields::Omit, out),
        }
    }

    pub fn json(&self, row: usize, null_fields: NullFields, out: &mut Vec<u8>) {
        if self.is_null(row) {
            return out.extend_from_slice(b"null");
        }
        let span = |offsets: &OffsetBuffer<i32>| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.values {
            Values::Text(values) => json_string(values.value(row), out),
            Values::List(offsets, elements) => {
                joined(b"[]", span(offsets), out, |element, out| elements.json(element, null_fields, out));
            }
            Values::Map(offsets, keys, values) => joined(b"{}", span(offsets), out, |entry, out| {
                json_string(keys.value(entry), out);
                out.push(b':');
                values.json(entry, null_fields, out);
            }),
            Values::Struct(fields) => {
                let shown = fields.iter().filter(|(_, field)| null_fields == NullFields::Keep || !field.is_null(row));
                joined(b"{}", shown, out, |(label, field), out| {
                    out.extend_from_slice(label);
                    field.json(row, null_fields, out);
                });
            }
            _ if self.is_json_literal(row) => self.text(row, out),
            _ => {
                out.push(b'"');
                self.text(row, out);
                out.push(b'"');
            }
        }
    }

    fn is_json_literal(&self, row: usize) -> bool {
        match &self.values {
            Values::Float(values) => values[row].is_finite(),
            Values::Double(values) => values[row].is_finite(),
            values => !matches!(values, Values::Date(_) | Values::Timestamp(_) | Values::Binary(_)),
        }
    }

    /// A text array with what `print` writes for each value that is not null.
    pub fn map(array: &dyn Array, mut print: impl FnMut(&Printer, usize, &mut Vec<u8>)) -> ArrayRef {
        let printer = Printer::new(array);
        let mut texts = StringViewBuilder::with_capacity(array.len());
        let mut bytes = Vec::new();
        for row in 0..array.len() {
            if printer.is_null(row) {
                texts.append_null();
                continue;
            }
            bytes.clear();
            print(&printer, row, &mut bytes);
            texts.append_value(simdutf8::basic::from_utf8(&bytes).expect("printers write UTF-8"));
        }
        Arc::new(texts.finish())
    }
}

fn joined<T>(brackets: &[u8; 2], items: impl Iterator<Item = T>, out: &mut Vec<u8>, print: impl Fn(T, &mut Vec<u8>)) {
    out.push(brackets[0]);
    for (place, item) in items.enumerate() {
        if place > 0 {
            out.push(b',');
        }
        print(item, out);
    }
    out.push(brackets[1]);
}

pub fn json_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("writing to memory does not fail");
}

fn whole(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn floating(value: impl ryu::Float, out: &mut Vec<u8>) {
    let mut buffer = ryu::Buffer::new();
    let text = match buffer.format(value) {
        "inf" => "Infinity",
        "-inf" => "-Infinity",
        text => text,
    };
    match text.bytes().position(|byte| byte == b'e') {
        // `1e21` could be a code and would read back from CSV as text. `1e+21` is plainly a number.
        Some(place) if !text[place..].contains('-') => _ = write!(out, "{}e+{}", &text[..place], &text[place + 1..]),
        _ => out.extend_from_slice(text.as_bytes()),
    }
}

fn decimal(value: i128, scale: usize, out: &mut Vec<u8>) {
    if value < 0 {
        out.push(b'-');
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value.unsigned_abs()).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.extend(std::iter::repeat_n(b'0', scale - fraction.len()));
        out.extend_from_slice(fraction);
    }
}
