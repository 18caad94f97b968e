//! Character encodings, Base64, hex, escaping and bit sets.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Int32Array, Int64Builder, LargeStringArray, ListBuilder,
    StringViewArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Int8Type, Int64Type};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::Param::{self, Any, Binary, Integer, Text};
use super::collection::{element_range, elements};
use super::kernel::{Row, check_literal};
use super::{Func, Function, KernelCall, call, function};
use crate::diagnostics::stats::NullCause::Conversion;
use crate::diagnostics::{Error, ErrorKind, Result, fail};
use crate::expr::Expr;
use crate::value::Type;

/// The formats of `escape` and `unescape`.
const ESCAPE_FORMATS: [&str; 5] = ["json", "java", "ecmascript", "xml", "html"];
/// The size limit of a bit set.
const MAX_BITS: usize = 1 << 24;

pub fn functions() -> Vec<Function> {
    let escaping = |id, help| {
        function(id, &[Text, Text], help).typing(|this, args| {
            check_literal(&args, 1, escape_format)?;
            this.build(args, Type::String)
        })
    };
    vec![
        function(
            Func::Encode,
            &[Text, Text],
            "A text's bytes in UTF-8 or the given encoding. Null if the encoding lacks a character",
        )
        .optional(1)
        .example("hex(encode('é', 'ISO-8859-1'))", "\"e9\"")
        .typing(|this, args| charset_typing(this, args, Type::Binary))
        .null_on(Conversion)
        .kernel(|call| call.try_each::<BinaryArray, _>(|row| encode(row.text(0), row.text_or(1, "UTF-8")))),
        function(
            Func::Decode,
            &[Any, Text],
            "The text in bytes of UTF-8 or the given encoding. Null if the bytes are not valid",
        )
        .optional(1)
        .example("decode(unhex('c3a9'))", "\"é\"")
        .typing(|this, mut args| {
            args[0] = call(Func::ToBinary, vec![args[0].clone()])?;
            charset_typing(this, args, Type::String)
        })
        .null_on(Conversion)
        .kernel(|call| call.try_each::<StringViewArray, _>(|row| decode(row.bytes(0), row.text_or(1, "UTF-8")))),
        function(Func::ToBase64, &[Text, Text], "A text's bytes as Base64")
            .optional(1)
            .example("toBase64('mill')", "\"bWlsbA==\"")
            .typing(|this, args| this.build(vec![call(Func::Encode, args)?], Type::String))
            .kernel(|call| call.write_texts(|row, out| BASE64_STANDARD.encode_string(row.bytes(0), out))),
        function(Func::FromBase64, &[Text, Text], "Decodes Base64 to text")
            .optional(1)
            .example("fromBase64('bWlsbA==')", "\"mill\"")
            .typing(|this, mut args| {
                args[0] = this.build(vec![args[0].clone()], Type::Binary)?;
                call(Func::Decode, args)
            })
            .null_on(Conversion)
            .kernel(|call| call.try_each::<BinaryArray, _>(|row| Ok(decode_base64(row.text(0))))),
        function(
            Func::ToBinary,
            &[Any],
            "The bytes of a text or of an array of bytes. Numbers and dates are little-endian",
        )
        .example("hex(toBinary(258))", "\"02010000\"")
        .typing(to_binary_typing)
        .kernel(to_binary),
        function(Func::Hex, &[Binary], "Bytes as hex digits")
            .example("hex(encode('A'))", "\"41\"")
            .returns(Type::String)
            .kernel(to_hex),
        function(Func::Unhex, &[Text], "Decodes hex digits to bytes")
            .example("decode(unhex('4142'))", "\"AB\"")
            .returns(Type::Binary)
            .null_on(Conversion)
            .kernel(|call| call.try_each::<BinaryArray, _>(|row| Ok(hex::decode(row.text(0)).ok()))),
        function(Func::Ascii, &[Text], "The code point of the first character, or 0 for empty text")
            .example("ascii('Zü')", "90")
            .returns(Type::Integer)
            .kernel(|call| {
                call.each::<Int32Array, _>(|row| row.text(0).chars().next().map_or(0, |first| first as i32))
            }),
        function(Func::Char, &[Integer], "The character with this code, modulo 256")
            .example("char(90)", "\"Z\"")
            .returns(Type::String)
            .kernel(|call| {
                call.texts(|row| if row.long(0) < 0 { String::new() } else { char::from(row.long(0) as u8).into() })
            }),
        escaping(Func::Escape, "Escapes a text for json, java, ecmascript, xml or html")
            .example("escape('a < b', 'xml')", "\"a &lt; b\"")
            .kernel(|call| {
                call.try_each::<StringViewArray, _>(|row| Ok(Some(escape(row.text(0), escape_format(row.text(1))?))))
            }),
        escaping(Func::Unescape, "Reverses escape").example(r"unescape(`caf\u00e9`, 'java')", "\"café\"").kernel(
            |call| {
                call.try_each::<StringViewArray, _>(|row| match escape_format(row.text(1))? {
                    "xml" | "html" => Ok(Some(html_escape::decode_html_entities(row.text(0)))),
                    _ => Ok(Some(unescape_backslashes(row.text(0)))),
                })
            },
        ),
        function(
            Func::ToBitSet,
            &[Param::Array],
            "A bit set, as an array of longs, with the bits at these positions from 0",
        )
        .example("toBitSet([0, 2, 64])", "[5,1]")
        .typing(|_, args| call(Func::SetBitSet, [vec![call(Func::Array, vec![])?], args].concat())),
        function(Func::SetBitSet, &[Param::Array, Param::Array], "A bit set with the bits at these positions added")
            .example("setBitSet([1], [3])", "[9]")
            .typing(|this, args| {
                this.build(
                    args.into_iter().map(|arg| as_longs(this, arg)).collect::<Result<_>>()?,
                    Type::array(Type::Long),
                )
            })
            .kernel(set_bits),
        function(Func::IsBitSet, &[Param::Array, Integer], "Whether the bit at this position is set")
            .example("isBitSet([5], 2)", "true")
            .typing(|this, args| this.build(vec![as_longs(this, args[0].clone())?, args[1].clone()], Type::Boolean))
            .kernel(is_bit_set),
    ]
}

/// Encodes the bytes of all rows at once, in a loop that is vectorised.
fn to_hex(call: &KernelCall) -> Result<ArrayRef> {
    let values = call.args[0].as_binary::<i32>();
    let offsets = values.value_offsets();
    let bytes = &values.value_data()[offsets[0] as usize..offsets[values.len()] as usize];
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
    let pairs: Vec<[u8; 2]> = bytes.iter().map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect();
    let ends = OffsetBuffer::new(offsets.iter().map(|offset| 2 * i64::from(offset - offsets[0])).collect());
    let texts = LargeStringArray::try_new(ends, pairs.into_flattened().into(), values.nulls().cloned())?;
    Ok(Arc::new(StringViewArray::from(&texts)))
}

fn charset_typing(this: &'static Function, args: Vec<Expr>, ty: Type) -> Result<Expr> {
    check_literal(&args, 1, |charset| encode("", charset))?;
    this.build(args, ty)
}

/// Decodes Base64 that may have line breaks, and may lack its padding.
fn decode_base64(text: &str) -> Option<Vec<u8>> {
    let decode = |text: &str| BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok();
    decode(text).or_else(|| decode(&text.replace(['\r', '\n'], "")))
}

fn to_binary_typing(this: &'static Function, args: Vec<Expr>) -> Result<Expr> {
    let ty = &args[0].ty;
    if ty.is_nested() && *ty != Type::array(Type::Byte) {
        return Err(this.unsupported_type("text, number or byte[]", ty));
    }
    this.build(args, Type::Binary)
}

fn to_binary(call: &KernelCall) -> Result<ArrayRef> {
    let values = &call.args[0];
    if matches!(values.data_type(), DataType::List(_)) {
        let bytes = elements(call, 0).as_primitive::<Int8Type>().values();
        return call.each::<BinaryArray, Vec<u8>>(|row| {
            bytes[element_range(values, row.index)].iter().map(|byte| byte.cast_unsigned()).collect()
        });
    }
    let mut input = super::hash::HashInput::new(call.args);
    call.each::<BinaryArray, _>(|row| input.bytes(row.index).to_vec())
}

/// The highest code point of ASCII or Latin-1, whose bytes are Unicode code points. They are handled here because
/// `encoding_rs` follows the web standard, which takes both names to mean Windows-1252.
fn max_code_point(charset: &str) -> Option<u8> {
    if charset.eq_ignore_ascii_case("US-ASCII") {
        Some(0x7f)
    } else if charset.eq_ignore_ascii_case("ISO-8859-1") {
        Some(0xff)
    } else {
        None
    }
}

fn encoding(charset: &str) -> Result<&'static Encoding> {
    if charset == "UTF-8" {
        return Ok(UTF_8);
    }
    // Plain UTF-16 is big-endian in Java, and little-endian on the web.
    if charset.eq_ignore_ascii_case("UTF-16") {
        return Ok(UTF_16BE);
    }
    Encoding::for_label_no_replacement(charset.as_bytes()).ok_or_else(|| {
        Error::new(format!("no encoding \"{charset}\"")).with_hint("Try UTF-8, UTF-16LE or Windows-1252")
    })
}

/// Encodes a text, or gives `None` if the encoding lacks one of its characters.
fn encode(text: &str, charset: &str) -> Result<Option<Vec<u8>>> {
    if let Some(max) = max_code_point(charset) {
        return Ok(text.chars().map(|ch| u8::try_from(ch).ok().filter(|code| *code <= max)).collect());
    }
    let encoding = encoding(charset)?;
    if encoding == UTF_16BE {
        let byte_order_mark = charset.eq_ignore_ascii_case("UTF-16").then_some(0xfeff);
        return Ok(Some(byte_order_mark.into_iter().chain(text.encode_utf16()).flat_map(u16::to_be_bytes).collect()));
    }
    if encoding == UTF_16LE {
        return Ok(Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect()));
    }
    let (bytes, _, had_errors) = encoding.encode(text);
    Ok(if had_errors { None } else { Some(bytes.into()) })
}

/// Decodes bytes, or gives `None` if they are not valid in the encoding.
fn decode<'a>(bytes: &'a [u8], charset: &str) -> Result<Option<Cow<'a, str>>> {
    if let Some(max) = max_code_point(charset) {
        return Ok(bytes.iter().map(|code| (*code <= max).then(|| char::from(*code))).collect());
    }
    let (text, _, had_errors) = encoding(charset)?.decode(bytes);
    Ok(if had_errors { None } else { Some(text) })
}

fn escape_format(name: &str) -> Result<&'static str> {
    ESCAPE_FORMATS
        .into_iter()
        .find(|format| format.eq_ignore_ascii_case(name))
        .ok_or_else(|| Error::unknown(ErrorKind::Flow, "format", name, ESCAPE_FORMATS))
}

fn escape(text: &str, format: &str) -> String {
    if matches!(format, "xml" | "html") {
        return html_escape::encode_quoted_attribute(text).into();
    }
    let json = serde_json::to_string(text).expect("any text is valid in JSON");
    match format {
        "ecmascript" => json[1..json.len() - 1].replace('\'', "\\'").replace('/', "\\/"),
        _ => json[1..json.len() - 1].to_owned(),
    }
}

/// Resolves backslash escapes. It works in UTF-16, so that two `\u` escapes can form a surrogate pair.
fn unescape_backslashes(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let mut units = Vec::new();
    let mut chars = text.chars();
    while let Some(mut ch) = chars.next() {
        if ch == '\\'
            && let Some(escaped) = chars.next()
        {
            if escaped == 'u'
                && let Some((digits, rest)) = chars.as_str().split_at_checked(4)
                && let Ok(unit) = u16::from_str_radix(digits, 16)
            {
                units.push(unit);
                chars = rest.chars();
                continue;
            }
            ch = match escaped {
                'n' => '\n',
                't' => '\t',
                'r' => '\r',
                'b' => '\u{8}',
                'f' => '\u{c}',
                other => other,
            };
        }
        units.extend_from_slice(ch.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16_lossy(&units).into()
}

/// Coerces an array of integers to an array of longs.
fn as_longs(this: &Function, array: Expr) -> Result<Expr> {
    let element = array.ty.element();
    if !element.is_integral() && element != Type::Null {
        return Err(this.type_mismatch(Integer, &element));
    }
    Ok(array.widened(&Type::array(Type::Long)))
}

/// The elements of a row's array of longs in the argument `arg`, without nulls.
fn array_of_longs<'a>(call: &KernelCall<'a>, arg: usize, row: Row) -> impl Iterator<Item = i64> + 'a {
    let values = elements(call, arg).as_primitive::<Int64Type>();
    element_range(&call.args[arg], row.index).filter(|index| values.is_valid(*index)).map(|index| values.value(index))
}

fn is_bit_set(call: &KernelCall) -> Result<ArrayRef> {
    call.each::<BooleanArray, _>(|row| {
        let Ok(bit) = usize::try_from(row.long(1)) else { return false };
        array_of_longs(call, 0, row).nth(bit / 64).is_some_and(|word| (word >> (bit % 64)) & 1 == 1)
    })
}

fn set_bits(call: &KernelCall) -> Result<ArrayRef> {
    let mut sets = ListBuilder::new(Int64Builder::new());
    for row in call.rows() {
        let Some(row) = row else {
            sets.append_null();
            continue;
        };
        let mut words: Vec<i64> = array_of_longs(call, 0, row).collect();
        for position in array_of_longs(call, 1, row) {
            let Ok(bit @ ..MAX_BITS) = usize::try_from(position) else {
                fail!("a bit's position is from 0 to {}, not {position}", MAX_BITS - 1)
            };
            words.resize(words.len().max(bit / 64 + 1), 0);
            words[bit / 64] |= 1 << (bit % 64);
        }
        sets.append_value(words.into_iter().map(Some));
    }
    Ok(Arc::new(sets.finish()))
}
