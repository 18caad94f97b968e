//! Text functions. Positions and lengths count characters, and positions start at 1.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, ListBuilder, StringViewArray, StringViewBuilder,
};
use unicode_normalization::UnicodeNormalization;

use super::Param::{self, Integer, Text};
use super::kernel::Row;
use super::{Func, Function, KernelCall, call, function};
use crate::diagnostics::{Error, Result};
use crate::value::Type;

/// The most characters that `lpad` and `rpad` may produce.
const MAX_PADDED: usize = 1 << 20;

pub fn functions() -> Vec<Function> {
    let text = |id, params: &'static [Param], help| function(id, params, help).returns(Type::String);
    let test = |id, help| function(id, &[Text, Text], help).returns(Type::Boolean);
    let integer = |id, params: &'static [Param], help| function(id, params, help).returns(Type::Integer);
    let splitter = |id, help| function(id, &[Text, Text], help).returns(Type::array(Type::String));
    vec![
        text(Func::Concat, &[Text], "Joins texts. A null makes the result null")
            .variadic()
            .example("concat('mill', 'pond')", "\"millpond\"")
            .kernel(|call| call.texts(|row| (0..call.args.len()).map(|index| row.text(index)).collect::<String>())),
        text(Func::ConcatWS, &[Text, Text], "Joins texts with the first as the separator, and skips nulls")
            .variadic()
            .example("concatWS('-', 'a', null, 'b')", "\"a-b\"")
            .kernel(concat_with_separator),
        text(Func::Upper, &[Text], "Converts to upper case")
            .example("upper('Åre')", "\"ÅRE\"")
            .kernel(|call| call.texts(|row| row.text(0).to_uppercase())),
        text(Func::Lower, &[Text], "Converts to lower case")
            .example("lower('ÅRE')", "\"åre\"")
            .kernel(|call| call.texts(|row| row.text(0).to_lowercase())),
        text(Func::InitCap, &[Text], "Capitalises each word").example("initCap('old MILL')", "\"Old Mill\"").kernel(
            |call| {
                call.texts(|row| row.text(0).split_inclusive(char::is_whitespace).map(capitalised).collect::<String>())
            },
        ),
        text(Func::Trim, &[Text, Text], "Removes white space, or the given characters, from both ends")
            .optional(1)
            .example("trim('  a b ')", "\"a b\"")
            .kernel(|call| call.texts(|row| row.text(0).trim_matches(is_trimmed(row)))),
        text(Func::Ltrim, &[Text, Text], "Like trim, at the start only")
            .optional(1)
            .example("ltrim('0070', '0')", "\"70\"")
            .kernel(|call| call.texts(|row| row.text(0).trim_start_matches(is_trimmed(row)))),
        text(Func::Rtrim, &[Text, Text], "Like trim, at the end only")
            .optional(1)
            .example("rtrim('0070', '0')", "\"007\"")
            .kernel(|call| call.texts(|row| row.text(0).trim_end_matches(is_trimmed(row)))),
        text(Func::Left, &[Text, Integer], "The first n characters")
            .example("left('Zürich', 2)", "\"Zü\"")
            .kernel(|call| call.texts(|row| split_after(row.text(0), row.count(1)).0)),
        text(Func::Right, &[Text, Integer], "The last n characters")
            .example("right('Zürich', 4)", "\"rich\"")
            .kernel(|call| call.texts(|row| split_before_last(row.text(0), row.count(1)).1)),
        text(Func::DropLeft, &[Text, Integer], "Removes the first n characters")
            .example("dropLeft('SKU-12', 4)", "\"12\"")
            .kernel(|call| call.texts(|row| split_after(row.text(0), row.count(1)).1)),
        text(Func::DropRight, &[Text, Integer], "Removes the last n characters")
            .example("dropRight('12 kg', 3)", "\"12\"")
            .kernel(|call| call.texts(|row| split_before_last(row.text(0), row.count(1)).0)),
        text(
            Func::Substring,
            &[Text, Integer, Integer],
            "The text from a position on, up to an optional length. A negative position counts from the end",
        )
        .optional(1)
        .example("substring('2024-03-01', 6, 2)", "\"03\"")
        .kernel(|call| call.texts(substring)),
        text(Func::Replace, &[Text, Text, Text], "Replaces or removes every occurrence of a text")
            .optional(1)
            .example("replace('1 234 567', ' ')", "\"1234567\"")
            .kernel(|call| {
                call.texts(|row| match row.text(1) {
                    "" => row.text(0).to_owned(),
                    search => row.text(0).replace(search, row.text_or(2, "")),
                })
            }),
        text(Func::Reverse, &[Text], "The characters in reverse order")
            .example("reverse('flow')", "\"wolf\"")
            .kernel(|call| call.texts(|row| row.text(0).chars().rev().collect::<String>())),
        text(Func::Lpad, &[Text, Integer, Text], "Pads at the start to a length, or cuts to that length")
            .example("lpad('7', 3, '0')", "\"007\"")
            .kernel(|call| pad(call, |kept, padding| padding + kept)),
        text(Func::Rpad, &[Text, Integer, Text], "Pads at the end to a length, or cuts to that length")
            .example("rpad('a', 4, '.-')", "\"a.-.\"")
            .kernel(|call| pad(call, |kept, padding| kept.to_owned() + &padding)),
        integer(Func::Length, &[Text], "The number of characters")
            .example("length('Zürich')", "6")
            .kernel(|call| call.each::<Int32Array, _>(|row| row.text(0).chars().count() as i32)),
        integer(
            Func::Locate,
            &[Text, Text, Integer],
            "The position of the first text in the second, searching from an optional position. 0 if it is not found",
        )
        .optional(1)
        .example("locate('a', 'banana', 3)", "4")
        .kernel(|call| call.each::<Int32Array, _>(locate)),
        integer(Func::Instr, &[Text, Text], "The position of the second text in the first. 0 if it is not found")
            .example("instr('banana', 'n')", "3")
            .typing(|_, args| call(Func::Locate, args.into_iter().rev().collect())),
        test(Func::StartsWith, "Whether a text starts with another")
            .example("startsWith('SKU-12', 'SKU')", "true")
            .kernel(|call| call.each::<BooleanArray, _>(|row| row.text(0).starts_with(row.text(1)))),
        test(Func::EndsWith, "Whether a text ends with another")
            .example("endsWith('a.json', '.csv')", "false")
            .kernel(|call| call.each::<BooleanArray, _>(|row| row.text(0).ends_with(row.text(1)))),
        text(
            Func::SubstringIndex,
            &[Text, Text, Integer],
            "The text before the nth delimiter. For a negative n, the text after the nth from the end",
        )
        .example("substringIndex('a.b.c', '.', -2)", "\"b.c\"")
        .kernel(|call| call.texts(substring_index)),
        text(
            Func::Translate,
            &[Text, Text, Text],
            "Replaces each character of the second text by the one at the same position in the third, or removes it",
        )
        .example("translate('1.234,5', ',.', '.')", "\"1234.5\"")
        .kernel(|call| call.texts(translate)),
        text(Func::Normalize, &[Text], "Separates accents from their letters (Unicode NFD)")
            .example(r"regexReplace(normalize('Évora'), `\p{M}`, '')", "\"Evora\"")
            .kernel(|call| call.texts(|row| row.text(0).nfd().collect::<String>())),
        text(Func::Soundex, &[Text], "The Soundex code, which is shared by English names that sound alike")
            .example("soundex('Ashcraft')", "\"A261\"")
            .kernel(|call| call.texts(|row| soundex(row.text(0)))),
        integer(Func::Levenshtein, &[Text, Text], "The edit distance between two texts")
            .example("levenshtein('flour', 'flower')", "2")
            .kernel(|call| call.each::<Int32Array, _>(|row| strsim::levenshtein(row.text(0), row.text(1)) as i32)),
        function(Func::JaroWinkler, &[Text, Text], "The Jaro-Winkler similarity of two texts, from 0 to 1")
            .example("round(jaroWinkler('mill', 'milk'), 2)", "0.88")
            .returns(Type::Double)
            .kernel(|call| call.doubles(|row| strsim::jaro_winkler(row.text(0), row.text(1)))),
        splitter(Func::Split, "Splits a text at each occurrence of a separator")
            .example("split('a;b;', ';')", r#"["a","b",""]"#)
            .kernel(|call| {
                split(call, |row| match row.text(1) {
                    "" => Ok(row.text(0).split_inclusive(|_| true).collect()),
                    separator => Ok(row.text(0).split(separator).collect()),
                })
            }),
    ]
}

fn substring_index(row: Row<'_>) -> &str {
    let text = row.text(0);
    let delimiter = row.text(1);
    let count = row.long(2);
    if count == 0 || delimiter.is_empty() {
        return "";
    }
    let nth = count.unsigned_abs() as usize - 1;
    if count > 0 {
        text.match_indices(delimiter).nth(nth).map_or(text, |(offset, _)| &text[..offset])
    } else {
        text.rmatch_indices(delimiter).nth(nth).map_or(text, |(offset, _)| &text[offset + delimiter.len()..])
    }
}

fn translate(row: Row) -> String {
    let replacement = |ch| match row.text(1).chars().position(|from| from == ch) {
        Some(index) => row.text(2).chars().nth(index),
        None => Some(ch),
    };
    row.text(0).chars().filter_map(replacement).collect()
}

/// The American Soundex code. A text that does not start with a Latin letter has no code, and is returned as it is.
fn soundex(text: &str) -> String {
    const DIGITS: &[u8; 26] = b"0123012-02245501262301-202";
    if !text.starts_with(|first: char| first.is_ascii_alphabetic()) {
        return text.to_owned();
    }
    let mut digits: Vec<u8> = text
        .bytes()
        .filter(u8::is_ascii_alphabetic)
        .map(|letter| DIGITS[usize::from(letter.to_ascii_uppercase() - b'A')])
        .collect();
    // Unlike vowels, H and W (the dashes above) do not separate two letters with the same code.
    digits.dedup_by(|later, earlier| later == earlier || *later == b'-');
    let code = digits.into_iter().skip(1).filter(|digit| *digit != b'0').chain([b'0'; 3]).take(3);
    text[..1].to_uppercase() + &code.map(char::from).collect::<String>()
}

fn concat_with_separator(call: &KernelCall) -> Result<ArrayRef> {
    call.with_args(&call.args[..1]).texts(|row| {
        let items = call.args[1..].iter().filter(|arg| arg.is_valid(row.index));
        items.map(|arg| arg.as_string_view().value(row.index)).collect::<Vec<_>>().join(row.text(0))
    })
}

fn capitalised(word: &str) -> String {
    let (first, rest) = split_after(word, 1);
    first.to_uppercase() + &rest.to_lowercase()
}

fn is_trimmed(row: Row) -> impl Fn(char) -> bool {
    move |ch| if row.has(1) { row.text(1).contains(ch) } else { ch.is_whitespace() }
}

/// Splits a text after its first `count` characters.
fn split_after(text: &str, count: usize) -> (&str, &str) {
    text.split_at(text.char_indices().nth(count).map_or(text.len(), |(offset, _)| offset))
}

/// Splits a text before its last `count` characters.
fn split_before_last(text: &str, count: usize) -> (&str, &str) {
    split_after(text, text.chars().count().saturating_sub(count))
}

fn substring(row: Row<'_>) -> &str {
    let position = row.long(1);
    let (_, rest) = if position < 0 {
        split_before_last(row.text(0), position.unsigned_abs() as usize)
    } else {
        split_after(row.text(0), (position as usize).saturating_sub(1))
    };
    if row.has(2) { split_after(rest, row.count(2)).0 } else { rest }
}

fn locate(row: Row) -> i32 {
    let text = row.text(1);
    let (skipped, rest) = split_after(text, if row.has(2) { row.count(2).saturating_sub(1) } else { 0 });
    rest.find(row.text(0)).map_or(0, |offset| text[..skipped.len() + offset].chars().count() as i32 + 1)
}

/// Cuts or pads each text to a length. `join` puts the padding before or after the text.
fn pad(call: &KernelCall, join: fn(&str, String) -> String) -> Result<ArrayRef> {
    call.try_each::<StringViewArray, _>(|row| {
        let length = row.count(1);
        if length > MAX_PADDED {
            return Err(Error::overflow("the length to pad to"));
        }
        let (kept, _) = split_after(row.text(0), length);
        let padding = row.text(2).chars().cycle().take(length - kept.chars().count()).collect();
        Ok(Some(join(kept, padding)))
    })
}

/// Builds an array of texts for each row from the pieces that `pieces` returns.
pub(super) fn split<'a>(
    call: &KernelCall<'a>,
    mut pieces: impl FnMut(Row<'a>) -> Result<Vec<&'a str>>,
) -> Result<ArrayRef> {
    let mut lists = ListBuilder::new(StringViewBuilder::new());
    for row in call.rows() {
        match row {
            Some(row) => lists.append_value(pieces(row)?.into_iter().map(Some)),
            None => lists.append_null(),
        }
    }
    Ok(Arc::new(lists.finish()))
}
