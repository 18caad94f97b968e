//! Text as bytes and back, Base64, hex, escapes and sets of bits.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Int32Array, Int64Builder, ListBuilder, StringViewArray,
};
use arrow::datatypes::{DataType, Int8Type, Int64Type};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use super::Param::{self, Any, Binary, Integer, Text};
use super::collection::element_range;
use super::kernel::{Row, check_literal};
use super::{Func, Function, KernelCall, call, function};
use crate::diagnostics::stats::NullCause::Conversion;
use crate::diagnostics::{Error, ErrorKind, Result, fail};
use crate::expr::Expr;
use crate::value::Type;

const ESCAPES: [&str; 5] = ["json", "java", "ecmascript", "xml", "html"];
const MAX_BITS: usize = 1 << 24;

pub fn functions() -> Vec<Function> {
    let escaping = |name, help| {
        function(name, &[Text, Text], help)
            .typing(|this, args| check_literal(&args, 1, escape_format).and_then(|()| this.build(args, Type::String)))
    };
    vec![
        function(
            Func::Encode,
            &[Text, Text],
            "A text's bytes, in UTF-8 or the encoding given. Null where that lacks a character",
        )
        .optional(1)
        .example("hex(encode('é', 'ISO-8859-1'))", "\"e9\"")
        .typing(|this, args| with_charset(this, args, Type::Binary))
        .null_on(Conversion)
        .kernel(|call| call.try_each::<BinaryArray, _>(|row| encode(row.text(0), row.text_or(1, "UTF-8")))),
        function(
            Func::Decode,
            &[Any, Text],
            "The text that bytes hold, in UTF-8 or the encoding given. Null where they are not valid",
        )
        .optional(1)
        .example("decode(unhex('c3a9'))", "\"é\"")
        .typing(|this, mut args| {
            args[0] = call(Func::ToBinary, vec![args[0].clone()])?;
            with_charset(this, args, Type::String)
        })
        .null_on(Conversion)
        .kernel(|call| call.try_each::<StringViewArray, _>(|row| decode(row.bytes(0), row.text_or(1, "UTF-8")))),
        function(Func::ToBase64, &[Text, Text], "A text's bytes as Base64")
            .optional(1)
            .example("toBase64('mill')", "\"bWlsbA==\"")
            .typing(|this, args| this.build(vec![call(Func::Encode, args)?], Type::String))
            .kernel(|call| call.texts(|row| BASE64_STANDARD.encode(row.bytes(0)))),
        function(Func::FromBase64, &[Text, Text], "The text whose bytes are given as Base64")
            .optional(1)
            .example("fromBase64('bWlsbA==')", "\"mill\"")
            .typing(|this, mut args| {
                args[0] = this.build(vec![args[0].clone()], Type::Binary)?;
                call(Func::Decode, args)
            })
            .null_on(Conversion)
            .kernel(|call| {
                call.try_each::<BinaryArray, _>(|row| {
                    Ok(BASE64_STANDARD_NO_PAD.decode(row.text(0).replace(['\r', '\n'], "").trim_end_matches('=')).ok())
                })
            }),
        function(
            Func::ToBinary,
            &[Any],
            "The bytes of a text, an array of bytes, or a number or date from its lowest byte",
        )
        .example("hex(toBinary(258))", "\"02010000\"")
        .typing(|this, args| match &args[0].ty {
            ty if ty.is_nested() && *ty != Type::array(Type::Byte) => {
                Err(this.type_mismatch("text, number or byte[]", ty))
            }
            _ => this.build(args, Type::Binary),
        })
        .kernel(|call| {
            let bytes = super::hash::bytes_of(&call.args[0]);
            call.each::<BinaryArray, _>(|row| match call.args[0].data_type() {
                DataType::List(_) => {
                    let all = call.args[0].as_list::<i32>().values().as_primitive::<Int8Type>().values();
                    all[element_range(&call.args[0], row.index)].iter().map(|byte| byte.cast_unsigned()).collect()
                }
                _ => bytes(row.index).into_owned(),
            })
        }),
        function(Func::Hex, &[Binary], "Bytes as hex digits")
            .example("hex(encode('A'))", "\"41\"")
            .returns(Type::String)
            .kernel(|call| call.texts(|row| hex::encode(row.bytes(0)))),
        function(Func::Unhex, &[Text], "The bytes that hex digits stand for")
            .example("decode(unhex('4142'))", "\"AB\"")
            .returns(Type::Binary)
            .null_on(Conversion)
            .kernel(|call| call.try_each::<BinaryArray, _>(|row| Ok(hex::decode(row.text(0)).ok()))),
        function(Func::Ascii, &[Text], "The code of the first character; 0 for empty text")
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
        escaping(Func::Unescape, "Undoes escape").example(r"unescape(`caf\u00e9`, 'java')", "\"café\"").kernel(
            |call| {
                call.try_each::<StringViewArray, _>(|row| match escape_format(row.text(1))? {
                    "xml" | "html" => Ok(Some(html_escape::decode_html_entities(row.text(0)))),
                    _ => Ok(Some(without_backslashes(row.text(0)).into())),
                })
            },
        ),
        function(Func::ToBitSet, &[Param::Array], "Longs in which the bits at these places, from 0, are set")
            .example("toBitSet([0, 2, 64])", "[5,1]")
            .typing(|_, args| call(Func::SetBitSet, [vec![call(Func::Array, vec![])?], args].concat())),
        function(Func::SetBitSet, &[Param::Array, Param::Array], "A set of bits with these too")
            .example("setBitSet([1], [3])", "[9]")
            .typing(|this, args| {
                this.build(
                    args.into_iter().map(|arg| longs(this, arg)).collect::<Result<_>>()?,
                    Type::array(Type::Long),
                )
            })
            .kernel(set_bits),
        function(Func::IsBitSet, &[Param::Array, Integer], "Whether the bit at this place is set")
            .example("isBitSet([5], 2)", "true")
            .typing(|this, args| this.build(vec![longs(this, args[0].clone())?, args[1].clone()], Type::Boolean))
            .kernel(|call| {
                call.each::<BooleanArray, _>(|row| {
                    row.long(1) >= 0
                        && words_in(call, 0, row)
                            .nth(row.count(1) / 64)
                            .is_some_and(|word| word >> (row.count(1) % 64) & 1 == 1)
                })
            }),
    ]
}

fn with_charset(this: &'static Function, args: Vec<Expr>, ty: Type) -> Result<Expr> {
    check_literal(&args, 1, |charset| encode("", charset))?;
    this.build(args, ty)
}

/// The web takes both of these names for Windows-1252. Each is the first so many characters of Unicode.
fn highest_code(charset: &str) -> Option<u8> {
    [("US-ASCII", 0x7f), ("ISO-8859-1", 0xff)]
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(charset))
        .map(|(_, highest)| *highest)
}

fn encoding(charset: &str) -> Result<&'static Encoding> {
    let named = if charset.eq_ignore_ascii_case("UTF-16") {
        Some(UTF_16BE)
    } else {
        Encoding::for_label_no_replacement(charset.as_bytes())
    };
    named.ok_or_else(|| Error::new(format!("no encoding \"{charset}\". Try UTF-8, UTF-16LE or Windows-1252")))
}

fn encode(text: &str, charset: &str) -> Result<Option<Vec<u8>>> {
    let mark = charset.eq_ignore_ascii_case("UTF-16").then_some(0xfeff);
    Ok(match (highest_code(charset), encoding(charset)?) {
        (Some(highest), _) => text.chars().map(|ch| u8::try_from(ch).ok().filter(|code| *code <= highest)).collect(),
        (_, wide) if wide == UTF_16BE => {
            Some(mark.into_iter().chain(text.encode_utf16()).flat_map(u16::to_be_bytes).collect())
        }
        (_, wide) if wide == UTF_16LE => Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        (_, other) => {
            Some(other.encode(text)).filter(|(.., has_lost_some)| !has_lost_some).map(|(bytes, ..)| bytes.into())
        }
    })
}

fn decode<'a>(bytes: &'a [u8], charset: &str) -> Result<Option<Cow<'a, str>>> {
    Ok(match highest_code(charset) {
        Some(highest) => bytes.iter().map(|code| (*code <= highest).then(|| char::from(*code))).collect(),
        None => {
            Some(encoding(charset)?.decode(bytes)).filter(|(.., has_lost_some)| !has_lost_some).map(|(text, ..)| text)
        }
    })
}

fn escape_format(name: &str) -> Result<&'static str> {
    ESCAPES
        .into_iter()
        .find(|format| format.eq_ignore_ascii_case(name))
        .ok_or_else(|| Error::unknown(ErrorKind::Flow, "format", name, ESCAPES))
}

fn escape(text: &str, format: &str) -> String {
    let in_quotes = serde_json::Value::from(text).to_string();
    match format {
        "xml" | "html" => html_escape::encode_quoted_attribute(text).into(),
        "ecmascript" => in_quotes[1..in_quotes.len() - 1].replace('\'', "\\'").replace('/', "\\/"),
        _ => in_quotes[1..in_quotes.len() - 1].to_owned(),
    }
}

fn without_backslashes(text: &str) -> String {
    let (mut units, mut chars) = (Vec::new(), text.chars());
    while let Some(ch) = chars.next() {
        let escaped = if ch == '\\' { chars.next() } else { None };
        let code = chars
            .as_str()
            .get(..4)
            .filter(|_| escaped == Some('u'))
            .and_then(|digits| u16::from_str_radix(digits, 16).ok());
        let control =
            escaped.and_then(|letter| "ntrbf".find(letter)).map(|index| ['\n', '\t', '\r', '\u{8}', '\u{c}'][index]);
        match code {
            Some(code) => units.extend(chars.nth(3).map(|_| code)),
            None => units.extend_from_slice(control.or(escaped).unwrap_or(ch).encode_utf16(&mut [0; 2])),
        }
    }
    String::from_utf16_lossy(&units)
}

fn longs(this: &Function, array: Expr) -> Result<Expr> {
    match array.ty.element() {
        element if element.is_integral() || element == Type::Null => Ok(array.widened(&Type::array(Type::Long))),
        other => Err(this.type_mismatch("whole", &other)),
    }
}

fn words_in<'a>(call: &KernelCall<'a>, index: usize, row: Row) -> impl Iterator<Item = i64> + 'a {
    let all = call.args[index].as_list::<i32>().values().as_primitive::<Int64Type>();
    element_range(&call.args[index], row.index).filter(|index| all.is_valid(*index)).map(|index| all.value(index))
}

fn set_bits(call: &KernelCall) -> Result<ArrayRef> {
    let mut sets = ListBuilder::new(Int64Builder::new());
    let set = |row: Row| {
        let mut words: Vec<i64> = words_in(call, 0, row).collect();
        for index in words_in(call, 1, row) {
            let Some(index) = usize::try_from(index).ok().filter(|index| *index < MAX_BITS) else {
                fail!("a bit's place is from 0 to {MAX_BITS}, not {index}")
            };
            words.resize(words.len().max(index / 64 + 1), 0);
            words[index / 64] |= 1 << (index % 64);
        }
        Ok(words.into_iter().map(Some))
    };
    call.rows().try_for_each(|row| row.map(set).transpose().map(|words| sets.append_option(words)))?;
    Ok(Arc::new(sets.finish()))
}
